//! Runs a compiler as the build asked, and gathers what it can say without changing its outputs.

mod clang;
mod file_names;
mod nvcc;
mod ptxas;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Instant, UNIX_EPOCH};

use crate::{Entry, Unit};

const SOURCE_EXTENSIONS: [&str; 8] = ["c", "cc", "cpp", "cxx", "c++", "C", "cu", "cppm"];
/// With one of these, no code is generated.
const QUERIES: [&str; 8] =
    ["-E", "-M", "-MM", "-fsyntax-only", "-###", "--dryrun", "-dryrun", "--preprocess"];
/// The word after one of these is no source.
const TAKE_A_PATH: [&str; 7] = ["-o", "-include", "-imacros", "-MF", "-MT", "-MQ", "-I"];

pub struct Compile<'a> {
    pub program: &'a OsStr,
    pub args: &'a [OsString],
}

pub struct Compiled {
    pub status: ExitStatus,
    /// One for each source, if the compile succeeded.
    pub entries: Vec<Entry>,
}

impl Compile<'_> {
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        command.args(self.args);
        command
    }

    /// The project's files that this command compiles. A build system's probes do not count.
    pub fn sources(&self) -> Vec<&Path> {
        if self.has(|arg| QUERIES.contains(&arg)) {
            return Vec::new();
        }
        let is_probe = |path: &Path| {
            let absolute = std::path::absolute(path).unwrap_or_default();
            absolute.iter().any(|part| part == "CMakeFiles")
                || path.file_stem().is_some_and(|it| it == "conftest")
        };
        let is_source = |path: &&Path| {
            SOURCE_EXTENSIONS.iter().any(|known| path.extension().is_some_and(|it| it == *known))
                && path.is_file()
                && !is_probe(path)
        };
        let is_free = |&(at, _): &(usize, _)| {
            at == 0 || !TAKE_A_PATH.iter().any(|flag| self.args[at - 1] == *flag)
        };
        self.args
            .iter()
            .enumerate()
            .filter(is_free)
            .map(|(_, arg)| Path::new(arg))
            .filter(is_source)
            .collect()
    }

    /// `Err` means that the compiler did not start.
    pub fn run(&self) -> io::Result<Compiled> {
        let (status, units) = self.run_for_units()?;
        Ok(Compiled { status, entries: units.into_iter().map(|unit| unit.entry).collect() })
    }

    #[doc(hidden)]
    pub fn run_for_units(&self) -> io::Result<(ExitStatus, Vec<Unit>)> {
        let words = std::iter::once(self.program).chain(self.args.iter().map(|arg| &**arg));
        let blank = Entry {
            command: words.map(|word| word.to_string_lossy().into_owned()).collect(),
            started: UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
            ..Entry::default()
        };
        let entry = |source: &&Path| Entry {
            source: source.to_string_lossy().into_owned(),
            ..blank.clone()
        };
        let entries: Vec<Entry> = self.sources().iter().map(entry).collect();
        let began = Instant::now();
        let (status, mut units) = match tempfile::tempdir() {
            Ok(scratch) if self.is("nvcc") => nvcc::run(self, scratch.path(), entries)?,
            Ok(scratch) if self.is("clang") => clang::run(self, scratch.path(), entries)?,
            Ok(_) => {
                let why = format!(
                    "{} gives warpsmith no remarks; build with clang or nvcc",
                    self.program.display()
                );
                self.run_plainly(entries, &why)?
            }
            Err(error) => self.run_plainly(
                entries,
                &format!("no remarks, for lack of a temporary folder: {error}"),
            )?,
        };
        let each = began.elapsed().as_secs_f64() / units.len() as f64;
        units.iter_mut().for_each(|unit| unit.entry.seconds = each);
        units.retain(|_| status.success());
        Ok((status, units))
    }

    fn run_plainly(&self, entries: Vec<Entry>, note: &str) -> io::Result<(ExitStatus, Vec<Unit>)> {
        let noted = |entry| Unit::from(Entry { note: Some(note.to_owned()), ..entry });
        Ok((self.command().status()?, entries.into_iter().map(noted).collect()))
    }

    /// The compiler's file, with links followed, since `c++` may be either compiler.
    fn resolved(&self) -> Option<PathBuf> {
        which::which(self.program).ok()?.canonicalize().ok()
    }

    fn is(&self, name: &str) -> bool {
        let is_named =
            |path: &Path| path.file_name().is_some_and(|it| it.to_string_lossy().contains(name));
        is_named(Path::new(self.program)) || self.resolved().is_some_and(|path| is_named(&path))
    }

    fn has(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.args.iter().filter_map(|arg| arg.to_str()).any(is_wanted)
    }

    fn value_of(&self, prefix: &str) -> Option<&str> {
        self.args.iter().rev().find_map(|arg| arg.to_str()?.strip_prefix(prefix))
    }
}

/// The steps that a driver prints when `command` holds its flag for a dry run.
fn planned_steps(command: &mut Command) -> Vec<Vec<String>> {
    let printed = command.stdin(Stdio::null()).output().map(|it| it.stderr).unwrap_or_default();
    String::from_utf8_lossy(&printed)
        .lines()
        .filter_map(|line| shlex::split(line.trim_start_matches("#$")))
        .collect()
}

fn word_after<'a>(step: &'a [String], flag: &str) -> Option<&'a str> {
    step.windows(2).find(|pair| pair[0] == flag).map(|pair| &*pair[1])
}
