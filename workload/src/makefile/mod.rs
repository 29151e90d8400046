//! A file's flags, and the other files of its program, from a Makefile.

mod dry_run;
mod steps;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::flags::FlagSource;
use crate::process::child_command;
use crate::sources::{refuse_shell_characters, without_dots};
use crate::{Error, Flags};
use dry_run::dry_run;
use steps::Step;

/// In the order in which make looks for them.
const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

impl Flags {
    /// The file that `make` would read in `folder`.
    #[doc(hidden)]
    pub fn makefile_in(folder: &Path) -> Option<PathBuf> {
        NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
    }

    /// Adds the flags that compile `file`. Gives the other files of its program, or `None` if the
    /// Makefile does not compile it.
    pub(crate) fn add_from_makefile(
        &mut self,
        makefile: &Path,
        file: &Path,
    ) -> Result<Option<Vec<PathBuf>>, Error> {
        let real = |path: &Path| {
            path.canonicalize().map_err(|cause| Error::Read { path: path.to_owned(), cause })
        };
        real(makefile)?;
        let folder = real(&std::path::absolute(makefile)?.with_file_name(""))?;
        let full_path = folder.join(makefile.file_name().unwrap_or_default());
        let file = real(file)?;

        // A folder of small programs often has a goal for each, and a default that builds only some.
        let object = file.with_extension("o");
        let mut complaint = None;
        for goal in [None, file.file_stem(), object.file_name()] {
            let run = dry_run(&full_path, goal)?;
            let steps = Step::all_in(&run.printed, &folder);
            if let Some(own) = steps.iter().find(|step| includes(&step.inputs, &file)) {
                return self.add_from_steps(&steps, own, &file).map(Some);
            }
            if goal.is_none() {
                complaint = run.complaint;
            }
        }
        match complaint {
            Some(why) => {
                Err(Error::Input(format!("a dry run of {} failed: {why}", makefile.display())))
            }
            None => Ok(None),
        }
    }

    fn add_from_steps(
        &mut self,
        steps: &[Step],
        own: &Step,
        file: &Path,
    ) -> Result<Vec<PathBuf>, Error> {
        self.add_from_build(&own.arguments, &own.folder)?;
        let mut programs = steps.iter().filter(|it| it.links).map(|it| (it, sources_of(steps, it)));
        let Some((link, mut others)) = programs.find(|(_, sources)| includes(sources, file)) else {
            return Ok(Vec::new());
        };
        others.retain(|other| other.canonicalize().is_ok_and(|other| other != file));

        let compiles_another = |step: &&Step| step.inputs.iter().any(|it| others.contains(it));
        for step in steps.iter().filter(compiles_another) {
            for dir in step.values_of("-I") {
                self.add(&[format!("-I{dir}")], &step.folder, FlagSource::Database)?;
            }
        }
        let mut seen = HashSet::new();
        self.include_dirs.retain(|dir| seen.insert(dir.clone()));
        self.add_libraries(link)?;
        Ok(others)
    }

    /// Those that are installed. The link names whatever the program needs from the rest.
    fn add_libraries(&mut self, link: &Step) -> Result<(), Error> {
        let mut folders = library_folders(link);
        folders.retain(|folder| {
            let is_toolkit = folder.join("libcudart_static.a").exists();
            folder.is_dir() && !is_toolkit && refuse_shell_characters(folder).is_ok()
        });
        let mut words: Vec<String> =
            folders.iter().map(|it| format!("-L{}", it.display())).collect();
        for name in link.values_of("-l") {
            let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_+-.".contains(c));
            let is_installed = |file: String| {
                folders.iter().any(|folder| folder.join(&file).exists()) || is_system_library(&file)
            };
            if is_plain && ["so", "a"].iter().any(|end| is_installed(format!("lib{name}.{end}"))) {
                words.push(format!("-l{name}"));
            }
        }
        if link.arguments.iter().any(|word| word.contains("-fopenmp")) {
            words.push("-Xcompiler=-fopenmp".to_owned());
        }
        self.add_nvcc_flags(&words)
    }
}

fn includes(files: &[PathBuf], real_path: &Path) -> bool {
    files.iter().any(|file| file.canonicalize().is_ok_and(|file| file == real_path))
}

/// What `link` joins, with each object and library that the build makes replaced by its sources.
fn sources_of(steps: &[Step], link: &Step) -> Vec<PathBuf> {
    let made_from = |file: &Path| -> Vec<PathBuf> {
        steps.iter().flat_map(|step| step.inputs_for(file)).cloned().collect()
    };
    let mut pending = link.inputs.clone();
    for folder in library_folders(link) {
        for name in link.values_of("-l") {
            pending.extend(made_from(&folder.join(format!("lib{name}.a"))));
            pending.extend(made_from(&folder.join(format!("lib{name}.so"))));
        }
    }
    pending.reverse();

    let (mut sources, mut seen) = (Vec::new(), HashSet::new());
    while let Some(file) = pending.pop() {
        if !seen.insert(file.clone()) {
            continue;
        }
        let inputs = made_from(&file);
        if inputs.is_empty() {
            sources.push(file);
        }
        pending.extend(inputs.into_iter().rev());
    }
    sources
}

fn library_folders(link: &Step) -> Vec<PathBuf> {
    link.values_of("-L").iter().map(|dir| without_dots(&link.folder.join(dir))).collect()
}

fn is_system_library(file: &str) -> bool {
    let answer = child_command("g++").arg(format!("-print-file-name={file}")).output();
    answer.is_ok_and(|answer| answer.stdout.starts_with(b"/"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const MAKEFILE: &str = "\
FLAGS = -std=c++20 -O3 -DN=$(shell echo 7) -arch=sm_60
app: k.o main.o library
\tnvcc k.o main.o -Llib -lparts -lm -lnot_installed -o $@
%.o: %.cu
\t+touch marked
\tnvcc $(FLAGS) -c $< -o $@
library:
\ttouch beside && $(MAKE) --version
\tcd lib && $(MAKE)
alone: alone.cu
\tnvcc -DALONE $< -o $@
%.d: %.cu
\ttouch $@
include k.d
";

    #[test]
    fn a_dry_run_gives_flags_and_sources_and_writes_nothing() {
        let folder = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
        let at = |name: &str| folder.path().canonicalize().unwrap().join(name);
        fs::create_dir(at("lib")).unwrap();
        for name in ["k.cu", "main.cu", "alone.cu", "unused.cu", "lib/part.cpp"] {
            fs::write(at(name), "").unwrap();
        }
        fs::write(at("Makefile"), MAKEFILE).unwrap();
        fs::write(at("lib/Makefile"), "libparts.a: part.o\n\tar rcs $@ $^\n").unwrap();
        let read = |name: &str| {
            let mut flags = Flags::default();
            let others = flags.add_from_database(folder.path(), &at(name));
            others.map(|others| (flags, others))
        };

        let (flags, others) = read("k.cu").unwrap();
        assert_eq!(others, Some(vec![at("main.cu"), at("lib/part.cpp")]));
        assert_eq!((flags.standard(), &flags.defines[..]), (Some(20), &["N=7".to_owned()][..]));
        assert_eq!(flags.nvcc_flags.last().unwrap(), "-l=m");
        let (flags, others) = read("alone.cu").unwrap();
        assert_eq!((flags.defines, others), (vec!["ALONE".to_owned()], Some(Vec::new())));
        assert_eq!(read("lib/Makefile").unwrap().1, None);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 6);
        assert_eq!(fs::read_dir(at("lib")).unwrap().count(), 2);

        fs::write(at("Makefile"), "$(error set CUDA_DIR)").unwrap();
        assert!(read("k.cu").unwrap_err().to_string().contains("set CUDA_DIR"));
    }
}
