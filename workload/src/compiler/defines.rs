//! The macros of `-D`. They reach the user's code but not the toolkit's headers, in whose templates
//! `N`, `T` and `BLOCK_SIZE` are parameters.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::Compiler;
use super::includes::included_names;
use crate::Sources;

/// The folder of headers that hide the user's macros from the toolkit's headers of the same names.
pub(super) const SHIELDS: &str = "shields";
/// Macros that begin so are meant for the toolkit and the standard library.
const FOR_LIBRARIES: [&str; 8] =
    ["_", "CU", "NV", "NDEBUG", "THRUST", "CCCL", "LIBCU", "DISABLE_CU"];

/// Macros travel in files, because nvcc splits -D at commas and hands it to a shell. `macros.h` has
/// all, and `library_macros.h` those that must come before `cuda_runtime.h`.
pub(super) fn write_headers(folder: &Path, defines: &[String]) -> io::Result<()> {
    let definition = |define: &String| {
        let (head, value) = define.split_once('=').unwrap_or((define, "1"));
        let value = value.lines().next().unwrap_or_default();
        format!("#undef {}\n#define {head} {value}\n", name_of(define))
    };
    let for_libraries = defines.iter().filter(|define| is_for_libraries(define));
    fs::write(folder.join("library_macros.h"), for_libraries.map(definition).collect::<String>())?;
    fs::write(folder.join("macros.h"), defines.iter().map(definition).collect::<String>())
}

impl Compiler {
    /// For other compilers to search first, once the file is loaded.
    #[doc(hidden)]
    pub fn shield_folder(&self) -> PathBuf {
        self.headers.path().join(SHIELDS)
    }

    /// Writes a shield under `folder` for each header of the toolkit that `sources` include.
    pub(super) fn write_shields(&self, folder: &Path, sources: &Sources) -> io::Result<()> {
        let hidden = self.flags.defines.iter().filter(|define| !is_for_libraries(define));
        let (mut hide, mut restore) = (String::new(), String::new());
        for name in hidden.map(|define| name_of(define)) {
            hide += &format!("#pragma push_macro(\"{name}\")\n#undef {name}\n");
            restore += &format!("#pragma pop_macro(\"{name}\")\n");
        }
        if hide.is_empty() {
            return Ok(());
        }
        for header in sources.files.values().flat_map(|text| included_names(text)).flatten() {
            if self.is_toolkit_header(Path::new(&header), sources) {
                let shield = folder.join(SHIELDS).join(&header);
                fs::create_dir_all(shield.with_file_name(""))?;
                fs::write(shield, format!("{hide}#include_next <{header}>\n{restore}"))?;
            }
        }
        Ok(())
    }

    fn is_toolkit_header(&self, header: &Path, sources: &Sources) -> bool {
        let root = self.toolchain.header_root();
        header.components().all(|part| matches!(part, Component::Normal(_)))
            && !sources.files.keys().any(|own| own.ends_with(header))
            && ["include", "include/cccl"].iter().any(|dir| root.join(dir).join(header).is_file())
    }
}

fn name_of(define: &str) -> &str {
    define.split(['=', '(']).next().unwrap_or(define)
}

fn is_for_libraries(define: &str) -> bool {
    FOR_LIBRARIES.iter().any(|prefix| define.starts_with(prefix))
}
