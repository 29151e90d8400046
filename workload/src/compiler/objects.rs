//! The host objects of a program's units, which register their symbols as the joined PTX names them.

use std::fs;
use std::path::{Path, PathBuf};

use super::link::{Renames, link};
use super::program::compile_host_code;
use super::units::Mode;
use super::{Compiler, read_output};
use crate::process::{child_command, run_tool};
use crate::{Error, Sources};

const REGISTRATION: &str = include_str!("../../runtime/registration.c");
const REGISTERING_CALLS: [&str; 3] =
    ["__cudaRegisterFunction", "__cudaRegisterVar", "__cudaRegisterManagedVar"];
/// A relocatable unit calls this, with its id appended, and NVIDIA's linker would define it.
const LINKED_BINARY: &str = "__cudaRegisterLinkedBinary_";

struct Object {
    bytes: Vec<u8>,
    ptx: String,
}

impl Compiler {
    /// Writes the units' objects into `folder`. Gives the files to link, and the joined PTX.
    pub(super) fn unit_objects(
        &self,
        folder: &Path,
        sources: &Sources,
    ) -> Result<(Vec<PathBuf>, String), Error> {
        let compile = |unit: &Sources, mode| self.object(unit, mode);
        let objects = self.compile_units(&self.units(sources), compile, |it| &it.ptx)?;
        let linked = link(&objects.iter().map(|it| &*it.ptx).collect::<Vec<_>>());

        let (mut files, mut registration) = (Vec::new(), String::new());
        for (unit, (object, renames)) in objects.iter().zip(&linked.renames).enumerate() {
            let file = PathBuf::from(format!("unit{unit}.o"));
            fs::write(folder.join(&file), &object.bytes)?;
            if let Some(id) = linked_binary_id(&object.bytes) {
                registration += &format!("RELOCATABLE_UNIT({LINKED_BINARY}{id})\n");
            }
            if !renames.is_empty() {
                registration += &renaming(unit, renames);
                self.redirect_registration(&folder.join(&file), unit)?;
            }
            files.push(file);
        }
        if !registration.is_empty() {
            fs::write(folder.join("registration.c"), format!("{REGISTRATION}\n{registration}"))?;
            files.push("registration.c".into());
        }
        Ok((files, linked.ptx))
    }

    fn object(&self, unit: &Sources, mode: Mode) -> Result<Object, Error> {
        let folder = self.build_folder()?;
        let ptx_name = Path::new(unit.main.file_name().unwrap_or_default()).with_extension("ptx");
        let outputs = ["main.o", &ptx_name.to_string_lossy()];
        compile_host_code(|level| {
            let action = [&["-c", level, "--keep", "-o", "main.o"], mode.flags()].concat();
            self.compile(folder.path(), unit, (&action, &outputs), self.time_limit())
        })?;
        let ptx = read_output(folder.path(), &ptx_name)?;
        // Candidates leave most units as they are.
        self.keep_ptx(unit, mode, &ptx);
        Ok(Object { bytes: fs::read(folder.path().join("main.o"))?, ptx })
    }

    fn redirect_registration(&self, object: &Path, unit: usize) -> Result<(), Error> {
        let mut objcopy = child_command("objcopy");
        objcopy.args(REGISTERING_CALLS.map(|call| format!("--redefine-sym={call}={call}_{unit}")));
        run_tool(objcopy.arg(object), self.time_limit()).map(drop)
    }
}

fn renaming(unit: usize, renames: &Renames) -> String {
    let pairs: String =
        renames.iter().map(|(old, new)| format!("\"{old}\", \"{new}\", ")).collect();
    format!("RENAMING_UNIT({unit}, {pairs}NULL)\n")
}

fn linked_binary_id(object: &[u8]) -> Option<&str> {
    let mut strings = object.split(|&byte| byte == 0);
    strings.find_map(|string| str::from_utf8(string.strip_prefix(LINKED_BINARY.as_bytes())?).ok())
}
