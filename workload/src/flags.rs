//! How the user builds and runs the program. It applies to the original and every candidate alike.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Error;

const DATABASE: &str = "compile_commands.json";
pub(crate) const LINKABLE: [&str; 7] = ["cu", "c", "cc", "cpp", "cxx", "o", "a"];

/// nvcc's long name and its short one, for the flags whose value may be the next word.
const WITH_VALUE: [(&str, &str); 24] = [
    ("include-path", "I"),
    ("system-include", "isystem"),
    ("define-macro", "D"),
    ("undefine-macro", "U"),
    ("pre-include", "include"),
    ("library", "l"),
    ("library-path", "L"),
    ("options-file", "optf"),
    ("std", "std"),
    ("ftz", "ftz"),
    ("prec-div", "prec-div"),
    ("prec-sqrt", "prec-sqrt"),
    ("fmad", "fmad"),
    ("maxrregcount", "maxrregcount"),
    ("compiler-options", "Xcompiler"),
    ("ptxas-options", "Xptxas"),
    ("output-file", "o"),
    ("gpu-architecture", "arch"),
    ("gpu-code", "code"),
    ("generate-code", "gencode"),
    ("x", "x"),
    ("relocatable-device-code", "rdc"),
    ("compiler-bindir", "ccbin"),
    ("optimize", "O"),
];
/// warpsmith decides these itself.
const OWN: [&str; 18] = [
    "o",
    "arch",
    "code",
    "gencode",
    "x",
    "rdc",
    "O",
    "c",
    "dc",
    "g",
    "G",
    "lineinfo",
    "generate-line-info",
    "device-debug",
    "debug",
    "compile",
    "device-c",
    "cudart",
];
/// The options of ptxas that change the code which it makes. The rest are dropped.
const PTXAS_OPTIONS: [&str; 12] = [
    "O",
    "opt-level",
    "maxrregcount",
    "dlcm",
    "def-load-cache",
    "dscm",
    "def-store-cache",
    "flcm",
    "fscm",
    "fmad",
    "allow-expensive-optimizations",
    "register-usage-level",
];
/// What a database may pass on: the flags that change what the source means.
const MEANINGFUL: [&str; 12] = [
    "U",
    "std",
    "ftz",
    "prec-div",
    "prec-sqrt",
    "fmad",
    "maxrregcount",
    "use_fast_math",
    "expt-relaxed-constexpr",
    "extended-lambda",
    "expt-extended-lambda",
    "restrict",
];
/// How the names start of the libraries whose place the stand-in runtime takes.
const CUDA_LIBRARIES: [&str; 10] = [
    "cudart",
    "cudadevrt",
    "cublas",
    "curand",
    "cusparse",
    "cufft",
    "cusolver",
    "culibos",
    "nvToolsExt",
    "nvtx",
];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    pub include_dirs: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// The program's other sources, objects and archives.
    pub linked: Vec<PathBuf>,
    pub forced_includes: Vec<PathBuf>,
    /// For nvcc as they are, each in one word.
    pub nvcc_flags: Vec<String>,
    /// Where the program runs.
    pub working_folder: Option<PathBuf>,
    pub limits: Limits,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    /// Of each file.
    pub source_mib: u32,
    pub device_memory_gib: u32,
    /// Of each file that the program writes, its output among them.
    pub disk_mib: u32,
    pub compile_seconds: u32,
}

impl Limits {
    pub const DEFAULT: Self =
        Self { source_mib: 16, device_memory_gib: 8, disk_mib: 4096, compile_seconds: 300 };
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

#[derive(Deserialize)]
struct DatabaseEntry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    #[serde(default)]
    arguments: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FlagSource {
    User,
    Database,
}

impl Flags {
    /// Adds flags as the user would give them to nvcc.
    pub fn add_nvcc_flags(&mut self, words: &[String]) -> Result<(), Error> {
        self.add(words, Path::new(""), FlagSource::User)
    }

    /// The `compile_commands.json` in a folder above `file`, or in the `build` of one.
    pub fn database_near(file: &Path) -> Option<PathBuf> {
        let file = std::path::absolute(file).ok()?;
        let places = file
            .ancestors()
            .skip(1)
            .flat_map(|folder| [folder.join(DATABASE), folder.join("build").join(DATABASE)]);
        places.into_iter().find(|path| path.is_file())
    }

    /// Adds the flags that compile `file`, from a compilation database, a Makefile, or a folder with
    /// either. Gives the other sources of its program, or `None` if the build lacks the file.
    pub fn add_from_database(
        &mut self,
        database: &Path,
        file: &Path,
    ) -> Result<Option<Vec<PathBuf>>, Error> {
        let mut path =
            if database.is_dir() { database.join(DATABASE) } else { database.to_owned() };
        if !path.exists() {
            path = Self::makefile_in(database).unwrap_or(path);
        }
        let text = read(&path)?;
        let text = text.trim_start_matches('\u{feff}');
        if path.extension().is_none_or(|it| it != "json") && !text.trim_start().starts_with('[') {
            return self.add_from_makefile(&path, file);
        }
        let entries: Vec<DatabaseEntry> = serde_json::from_str(text).map_err(|why| {
            Error::Input(format!("{} is no compilation database: {why}", path.display()))
        })?;
        let folder = |entry: &DatabaseEntry| path.with_file_name("").join(&entry.directory);
        let source = |entry: &DatabaseEntry| folder(entry).join(&entry.file).canonicalize().ok();
        let wanted = file.canonicalize().ok();
        let Some(own) = entries.iter().find(|entry| wanted.is_some() && source(entry) == wanted)
        else {
            return Ok(None);
        };
        self.add_from_build(own.words().get(1..).unwrap_or_default(), &folder(own))?;
        let target = own.cmake_target();
        let siblings = entries.iter().filter(|it| {
            target.is_some() && it.directory == own.directory && it.cmake_target() == target
        });
        Ok(Some(siblings.filter_map(source).filter(|it| Some(it) != wanted.as_ref()).collect()))
    }

    /// Adds what matters in a build's command. The macros that the user gave stay last, and win.
    pub(crate) fn add_from_build(&mut self, words: &[String], folder: &Path) -> Result<(), Error> {
        let given = std::mem::take(&mut self.defines);
        self.add(words, folder, FlagSource::Database)?;
        self.defines.extend(given);
        Ok(())
    }

    /// The number of the C++ standard that the flags ask for.
    pub fn standard(&self) -> Option<u32> {
        self.nvcc_flags.iter().rev().find_map(|flag| flag.strip_prefix("-std=c++")?.parse().ok())
    }

    #[doc(hidden)]
    pub fn has_fast_math(&self) -> bool {
        self.nvcc_flags.iter().any(|flag| flag.trim_start_matches('-') == "use_fast_math")
    }

    /// Those that change what device code means. They hold no paths.
    #[doc(hidden)]
    pub fn meaningful(&self) -> impl Iterator<Item = &String> {
        self.nvcc_flags.iter().filter(|flag| {
            MEANINGFUL.contains(&flag.trim_start_matches('-').split('=').next().unwrap_or_default())
        })
    }

    /// What nvcc would pass on to ptxas.
    pub(crate) fn ptxas_flags(&self) -> impl Iterator<Item = &str> {
        self.nvcc_flags.iter().filter_map(|flag| {
            let is_shared = flag.starts_with("-maxrregcount=") || flag.starts_with("-fmad=");
            if is_shared { Some(flag.as_str()) } else { flag.strip_prefix("-Xptxas=") }
        })
    }

    /// What `-maxrregcount` gives.
    #[doc(hidden)]
    pub fn most_registers(&self) -> Option<u32> {
        self.ptxas_flags()
            .filter_map(|flag| flag.split_once("maxrregcount=")?.1.parse().ok())
            .last()
    }

    pub(crate) fn add(
        &mut self,
        words: &[String],
        folder: &Path,
        source: FlagSource,
    ) -> Result<(), Error> {
        let mut words: Vec<String> = words.iter().rev().cloned().collect();
        let mut files_read = Vec::new();
        while let Some(word) = words.pop() {
            if !word.starts_with('-') {
                let is_file = LINKABLE
                    .iter()
                    .any(|it| Path::new(&word).extension().is_some_and(|own| own == *it));
                match self.nvcc_flags.last_mut() {
                    _ if source == FlagSource::Database => {}
                    Some(flag) if !is_file && !flag.contains('=') => *flag += &format!("={word}"),
                    _ => self.linked.push(word.into()),
                }
                continue;
            }
            let (name, value) = split_flag(&word, &mut words)?;
            match name {
                "I" | "isystem" => {
                    let dirs = value.split(',').map(|dir| folder.join(dir));
                    // Compilers pass over a folder that is not there, and the toolkit's own is chosen elsewhere.
                    self.include_dirs.extend(
                        dirs.filter(|dir| dir.is_dir() && !dir.join("cuda_runtime.h").exists()),
                    );
                }
                "D" => self.defines.push(value),
                "include" => self.forced_includes.push(folder.join(value)),
                "optf" if files_read.contains(&value) => {}
                "optf" => {
                    words.extend(
                        shlex::split(&read(&folder.join(&value))?)
                            .unwrap_or_default()
                            .into_iter()
                            .rev(),
                    );
                    files_read.push(value);
                }
                "Xptxas" => {
                    let options = value.split([',', ' ']).filter(|it| changes_machine_code(it));
                    self.nvcc_flags.extend(options.map(|option| format!("-Xptxas={option}")));
                }
                "ffast-math" => self.nvcc_flags.push("--use_fast_math".into()),
                "l" if source == FlagSource::User => {
                    let own = value.split(',').filter(|library| !is_stood_in_for(library));
                    self.nvcc_flags.extend(own.map(|library| format!("-l={library}")));
                }
                _ if OWN.contains(&name) => {}
                _ if source == FlagSource::Database
                    && !(MEANINGFUL.contains(&name)
                        && value.chars().all(|c| c.is_alphanumeric() || "_+".contains(c))) => {}
                "L" => {
                    self.nvcc_flags.push(format!("-L={}", std::path::absolute(&value)?.display()))
                }
                _ if value.is_empty() => self.nvcc_flags.push(word.clone()),
                _ => self.nvcc_flags.push(format!("-{name}={}", value.replace("gnu++", "c++"))),
            }
        }
        Ok(())
    }
}

/// Whether ptxas's `option` is one of those, with its value in the same word.
fn changes_machine_code(option: &str) -> bool {
    let bare = option.trim_start_matches('-');
    let (name, value) = bare
        .split_once('=')
        .or(bare.strip_prefix('O').map(|level| ("O", level)))
        .unwrap_or_default();
    bare != option
        && PTXAS_OPTIONS.contains(&name)
        && !value.is_empty()
        && value.chars().all(char::is_alphanumeric)
}

fn is_stood_in_for(library: &str) -> bool {
    library == "cuda" || CUDA_LIBRARIES.iter().any(|name| library.starts_with(name))
}

/// A flag's short name and its value. An unknown flag's value stays in its name.
fn split_flag<'a>(word: &'a str, rest: &mut Vec<String>) -> Result<(&'a str, String), Error> {
    let bare = word.trim_start_matches('-');
    let (name, value) =
        bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value.to_owned())));
    if let Some((_, short)) =
        WITH_VALUE.iter().find(|(long, short)| name == *long || name == *short)
    {
        let value = value
            .or_else(|| rest.pop())
            .ok_or_else(|| Error::Input(format!("the flag {word} needs a value")))?;
        return Ok((short, value));
    }
    let joined = ["isystem", "I", "D", "U", "L", "O", "l"]
        .into_iter()
        .find(|short| word[1..].starts_with(short) && !OWN.contains(&bare));
    Ok(joined.map_or((bare, String::new()), |short| (short, bare[short.len()..].to_owned())))
}

impl DatabaseEntry {
    fn words(&self) -> Vec<String> {
        self.command.as_deref().and_then(shlex::split).unwrap_or_else(|| self.arguments.clone())
    }

    /// CMake puts a target's objects under `CMakeFiles/TARGET.dir`.
    fn cmake_target(&self) -> Option<String> {
        self.words().windows(2).find_map(|pair| {
            Some(pair[1].split_once(".dir/").filter(|_| pair[0] == "-o")?.0.to_owned())
        })
    }
}

fn read(path: &Path) -> Result<String, Error> {
    let bytes = fs::read(path).map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn flags(line: &str, source: FlagSource) -> Result<Flags, Error> {
        let mut flags = Flags::default();
        flags.add(&shlex::split(line).unwrap(), Path::new("/"), source).map(|()| flags)
    }

    #[test]
    fn a_database_passes_on_only_what_changes_the_meaning() {
        let line = "-O3 -DA=1 -D B -Iusr --std c++20 --use_fast_math -ccbin g++ -arch sm_70 -lineinfo -lcurand,m -lcudart -lcublasLt --fmad=false --threads 2 b.cu";
        let [user, database] =
            [FlagSource::User, FlagSource::Database].map(|source| flags(line, source).unwrap());
        assert_eq!(
            user.nvcc_flags,
            ["-std=c++20", "--use_fast_math", "-ccbin=g++", "-l=m", "-fmad=false", "--threads=2"]
        );
        assert_eq!(database.nvcc_flags, ["-std=c++20", "--use_fast_math", "-fmad=false"]);
        assert_eq!(
            (user.standard(), &user.defines[..]),
            (Some(20), &["A=1".to_owned(), "B".to_owned()][..])
        );
        assert_eq!(
            (user.linked, database.include_dirs),
            (vec!["b.cu".into()], vec!["/usr".into()])
        );
    }

    #[test]
    fn ptxas_gets_only_the_options_that_change_its_code() {
        let line = "-Xptxas -v,-O1,-dlcm=cg -Xptxas=-o=/x --ptxas-options '--maxrregcount=40' --fmad=false";
        let flags = flags(line, FlagSource::Database).unwrap();
        assert_eq!(
            Vec::from_iter(flags.ptxas_flags()),
            ["-O1", "-dlcm=cg", "--maxrregcount=40", "-fmad=false"]
        );
        assert_eq!(flags.most_registers(), Some(40));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_flag_of_a_database_can_reach_a_shell(line in "(-|-|I|D|U|std|ccbin|=|;|é| ){0,12}") {
            prop_assert!(flags(&line, FlagSource::Database).iter().flat_map(|it| &it.nvcc_flags).all(|it| !it.contains(';')));
        }
    }
}
