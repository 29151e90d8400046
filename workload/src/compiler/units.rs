//! Compiles each `.cu` file of a program by itself, as its own build does.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rayon::prelude::*;

use super::Compiler;
use super::includes::reached;
use super::link::{calls_another_unit, link};
use crate::{Error, Sources};

/// nvcc's words for an `extern` device variable in code that is not relocatable.
const EXTERN_VARIABLE: &str = "is treated as a static definition";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Mode {
    /// The program has one unit.
    Only,
    /// No unit's device code uses another's.
    Apart,
    Relocatable,
}

impl Mode {
    pub(super) fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Only => &[],
            Self::Apart => &["--diag-error=20044"],
            Self::Relocatable => &["-rdc=true"],
        }
    }
}

impl Compiler {
    /// Each unit with only the files that it may read, so that an edit elsewhere leaves it as it was.
    /// The main file's comes first.
    #[doc(hidden)]
    pub fn units(&self, sources: &Sources) -> Vec<Sources> {
        let mains = self.unit_files(&sources.main);
        if mains.len() == 1 {
            return vec![sources.clone()];
        }
        let read_by = |main: &PathBuf| {
            let roots: Vec<&PathBuf> = self.flags.forced_includes.iter().chain([main]).collect();
            reached(sources, &roots)
        };
        let read: Vec<_> = mains.iter().map(read_by).collect();
        let is_unclaimed = |path: &PathBuf| read.iter().all(|own| !own.contains(path));
        let mut units = Vec::new();
        for (main, own) in mains.into_iter().zip(&read) {
            let files = sources.files.iter().filter(|(it, _)| own.contains(it) || is_unclaimed(it));
            let files = files.map(|(path, text)| (path.clone(), text.clone())).collect();
            units.push(Sources { main, files });
        }
        units
    }

    /// The unit that is `file`, or else the first that may include it.
    #[doc(hidden)]
    pub fn unit_reading(&self, sources: &Sources, file: &Path) -> PathBuf {
        let units = self.units(sources);
        let own = units.iter().find(|unit| unit.main == file);
        let unit = own.or_else(|| units.iter().find(|unit| unit.files.contains_key(file)));
        unit.unwrap_or(sources).main.clone()
    }

    /// Whether the device code of one unit has been found to use another's.
    #[doc(hidden)]
    pub fn is_relocatable(&self) -> bool {
        self.is_relocatable.load(Relaxed)
    }

    pub(super) fn unit_files(&self, main: &Path) -> Vec<PathBuf> {
        let others = self.flags.linked.iter().filter(|file| is_cuda(file) && *file != main);
        [main.to_owned()].into_iter().chain(others.cloned()).collect()
    }

    pub(super) fn mode(&self, units: &[Sources]) -> Mode {
        match units {
            [_] => Mode::Only,
            _ if self.is_relocatable() => Mode::Relocatable,
            _ => Mode::Apart,
        }
    }

    /// Compiles the user's own units. They are relocatable from the moment that one needs another's
    /// device code. A proposal never decides that, since the user's build would not follow.
    pub(super) fn compile_units<T: Send>(
        &self,
        units: &[Sources],
        compile: impl Fn(&Sources, Mode) -> Result<T, Error> + Sync,
        ptx_of: impl Fn(&T) -> &str,
    ) -> Result<Vec<T>, Error> {
        let compile_all =
            |mode| units.par_iter().map(|unit| compile(unit, mode)).collect::<Vec<_>>();
        let needs_another = |result: &Result<T, Error>| match result {
            Ok(compiled) => calls_another_unit(ptx_of(compiled)),
            Err(Error::Compile(why)) => {
                why.0.contains(EXTERN_VARIABLE) || why.0.contains("Unresolved extern")
            }
            Err(_) => false,
        };
        let mode = self.mode(units);
        let mut results = compile_all(mode);
        if mode == Mode::Apart && results.iter().any(needs_another) {
            self.is_relocatable.store(true, Relaxed);
            results = compile_all(Mode::Relocatable);
        }
        results.into_iter().collect()
    }

    pub(super) fn own_ptx(&self, sources: &Sources, limit: Duration) -> Result<String, Error> {
        let compile = |unit: &Sources, mode| self.ptx_within(unit, mode, limit);
        Ok(joined(&self.compile_units(&self.units(sources), compile, String::as_str)?))
    }

    pub(super) fn edited_ptx(&self, sources: &Sources, limit: Duration) -> Result<String, Error> {
        let units = self.units(sources);
        let mode = self.mode(&units);
        let compiled = units.iter().map(|unit| self.ptx_within(unit, mode, limit));
        Ok(joined(&compiled.collect::<Result<Vec<_>, _>>()?))
    }
}

pub(super) fn is_cuda(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "cu")
}

pub(super) fn joined(units: &[String]) -> String {
    link(&units.iter().map(String::as_str).collect::<Vec<_>>()).ptx
}
