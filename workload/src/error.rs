//! Why a file could not be built or run.

use std::fmt;
use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{0}")]
    Input(String),
    #[error("the file does not compile:\n{}\n{}", .0, .0.advice())]
    Compile(Diagnostics),
    #[error("the file has no `main`")]
    NoMain,
    #[error("the program uses {0}, which warpsmith's stand-in CUDA runtime lacks")]
    Unsupported(String),
    #[error(
        "the program does not link, because nothing in it defines {0}; `--link FILE` adds its other files"
    )]
    Undefined(String),
    #[error("the program does not link, because two of its files define {0}")]
    Clash(String),
    #[error("the program {0}")]
    Run(String),
    #[error("{}: {message}", path.display())]
    Spec { path: PathBuf, message: String },
    #[error("cannot run {tool}: {cause}")]
    Tool { tool: String, cause: io::Error },
    #[error(transparent)]
    Ptx(#[from] warpsmith_emulator::ParseError),
    #[error("{}", describe_scratch(.0))]
    Scratch(#[from] io::Error),
}

impl Error {
    pub(crate) fn absent_header(&self) -> Option<String> {
        let Self::Compile(diagnostics) = self else { return None };
        diagnostics
            .errors()
            .find_map(|(_, message)| message.strip_suffix(": No such file or directory"))
            .map(str::to_owned)
    }
}

fn describe_scratch(cause: &io::Error) -> String {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => format!(
            "the disk of the temporary folder {} is full; free some space, or set TMPDIR to another folder",
            std::env::temp_dir().display()
        ),
        io::ErrorKind::OutOfMemory => "out of memory or of addresses; device memory reserves 256 GiB of addresses, which `ulimit -v` must allow".to_owned(),
_ => format!("cannot use a temporary file: {cause}"),
    }
}

/// A compiler's complaints, with the user's own paths.
#[derive(Debug, Clone)]
pub struct Diagnostics(pub(crate) String);

impl Diagnostics {
    /// Each error's file, line and message, without the source text that the compiler quotes.
    pub fn errors(&self) -> impl Iterator<Item = (Option<(&str, u32)>, &str)> {
        self.0.lines().filter(|line| !line.starts_with(' ')).filter_map(|line| {
            let markers =
                [": error", ": fatal error", ": catastrophic error", " error   :", " fatal   :"];
            let (at, marker) = markers.iter().find_map(|m| Some((line.find(m)?, m)))?;
            let rest = &line[at + marker.len()..];
            let message = if marker.ends_with(':') { rest } else { rest.split_once(':')?.1 };
            Some((parse_place(&line[..at]), message.trim()))
        })
    }

    /// The flags that the errors ask for, as in "requires --extended-lambda nvcc flag".
    fn named_flags(&self) -> Vec<&str> {
        let mut flags = Vec::new();
        for (_, message) in self.errors() {
            if !["require", "can be used", "enable", "use "].iter().any(|it| message.contains(it)) {
                continue;
            }
            let words =
                message.split([' ', '\'', '"', '`', ',']).map(|it| it.trim_end_matches('.'));
            for word in words {
                let is_long_flag = word
                    .strip_prefix("--")
                    .is_some_and(|name| name.starts_with(|c: char| c.is_ascii_lowercase()));
                let is_ours = word == "--compile-seconds";
                if (is_long_flag || word.starts_with("-std=c++"))
                    && !is_ours
                    && !flags.contains(&word)
                {
                    flags.push(word);
                }
            }
        }
        flags
    }

    fn advice(&self) -> String {
        match &self.named_flags()[..] {
            [] => "If it builds for you, give warpsmith the same flags: `-D`, `-I`, `--gpu`, or any of nvcc's after `--`".to_owned(),
            flags => format!("nvcc asks for a flag: end the command with `-- {}`", flags.join(" ")),
        }
    }

    /// What the linker did not find, each once.
    pub(crate) fn undefined_symbols(&self) -> Vec<&str> {
        let references = self.0.split("undefined reference to `").skip(1);
        let mut symbols: Vec<&str> =
            references.filter_map(|rest| rest.split('\'').next()).collect();
        symbols.sort_unstable();
        symbols.dedup();
        symbols
    }
}

/// Reads nvcc's `file(line)` and the host compiler's `file:line:column`.
fn parse_place(place: &str) -> Option<(&str, u32)> {
    let (file, line) = match place.strip_suffix(')') {
        Some(place) => place.rsplit_once('(')?,
        None => place.rsplit_once(':')?.0.rsplit_once(':')?,
    };
    Some((file, line.parse().ok()?))
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<&str> = self.0.lines().filter(|line| !line.trim().is_empty()).collect();
        let first_error = lines.iter().position(|line| line.contains("error")).unwrap_or(0);
        let shown: Vec<&str> = lines[first_error..].iter().take(30).copied().collect();
        f.write_str(&shown.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_errors_of_each_tool_and_leaves_out_quoted_source() {
        let text = "/a (1)/k.cu(7): error: identifier \"x\" is undefined\n    secret: error: text\n\
                    /a/k.cu(9): warning #177-D: unused\n/a/k.cu:3:10: fatal error: b.h: No such file\n\
                    ptxas error   : Entry function uses too much shared data\n";
        let diagnostics = Diagnostics(text.into());
        assert_eq!(
            diagnostics.errors().collect::<Vec<_>>(),
            [
                (Some(("/a (1)/k.cu", 7)), "identifier \"x\" is undefined"),
                (Some(("/a/k.cu", 3)), "b.h: No such file"),
                (None, "Entry function uses too much shared data"),
            ]
        );
    }

    #[test]
    fn repeats_the_flags_that_nvcc_names() {
        let text = "k.cu(3): error: __host__ or __device__ annotation on lambda requires --extended-lambda nvcc flag\n\
                    k.cu(4): error: calling a constexpr __host__ function(\"f\") is not allowed. The \
                    experimental flag '--expt-relaxed-constexpr' can be used to allow this.\n    --i;\n";
        let message = Error::Compile(Diagnostics(text.into())).to_string();
        assert!(message.ends_with("`-- --extended-lambda --expt-relaxed-constexpr`"), "{message}");
    }
}
