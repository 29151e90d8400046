//! The compiler's, linker's and archiver's commands among those that make prints.

use std::path::{Path, PathBuf};

use crate::flags::LINKABLE;
use crate::sources::without_dots;

/// Programs that only start the command after them.
const LAUNCHERS: [&str; 5] = ["ccache", "sccache", "distcc", "env", "time"];
const COMPILE_ONLY: [&str; 6] = ["-c", "--compile", "-dc", "--device-c", "-dw", "--device-w"];
/// With one of these, no object or program comes out.
const OTHER_OUTPUTS: [&str; 9] =
    ["-E", "-M", "-MM", "-S", "-ptx", "--ptx", "-cubin", "--cubin", "-fatbin"];

#[derive(Debug)]
pub(super) struct Step {
    pub(super) folder: PathBuf,
    /// After the tool's name.
    pub(super) arguments: Vec<String>,
    pub(super) inputs: Vec<PathBuf>,
    output: Option<PathBuf>,
    pub(super) links: bool,
}

impl Step {
    /// make began in `folder`.
    pub(super) fn all_in(printed: &str, folder: &Path) -> Vec<Self> {
        let mut folders = vec![folder.to_owned()];
        let mut steps = Vec::new();
        for line in printed.replace("\\\n", " ").lines() {
            if let Some((_, entered)) = line.split_once(": Entering directory ") {
                folders.push(entered.trim_matches(['\'', '`']).into());
            } else if line.contains(": Leaving directory ") {
                folders.pop();
            } else {
                let mut folder = folders.last().map_or(folder, PathBuf::as_path).to_owned();
                for command in commands(line) {
                    match &command[..] {
                        [cd, to] if cd == "cd" => folder = without_dots(&folder.join(to)),
                        words => steps.extend(Self::of(words, &folder)),
                    }
                }
            }
        }
        steps
    }

    fn of(words: &[String], folder: &Path) -> Option<Self> {
        let start = words
            .iter()
            .position(|word| !word.contains('=') && !LAUNCHERS.contains(&name(word)))?;
        let (tool, arguments) = (name(&words[start]), &words[start + 1..]);
        let is_archiver = tool == "ar" || tool.ends_with("-ar");
        let has_any = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&&**word));
        if !(is_archiver || is_compiler(tool)) || has_any(&OTHER_OUTPUTS) {
            return None;
        }

        let path = |word: &String| without_dots(&folder.join(word));
        let named_output =
            arguments.windows(2).find(|it| it[0] == "-o" || it[0] == "--output-file");
        let mut output = named_output.map(|pair| path(&pair[1]));
        let files = arguments.iter().filter(|word| !word.starts_with('-')).map(path);
        let mut inputs: Vec<PathBuf> =
            files.filter(|file| is_linkable(file) && Some(file) != output.as_ref()).collect();
        if is_archiver && !inputs.is_empty() {
            output = Some(inputs.remove(0));
        }
        let makes_archive = is_archiver || has_any(&["-lib", "--lib"]);
        let links = !makes_archive && !has_any(&COMPILE_ONLY) && !has_any(&["-dlink"]);
        Some(Self {
            folder: folder.to_owned(),
            arguments: arguments.to_vec(),
            inputs,
            output,
            links,
        })
    }

    /// The inputs from which this step makes `file`.
    pub(super) fn inputs_for(&self, file: &Path) -> Vec<&PathBuf> {
        let default_output = |input: &Path| {
            self.folder.join(input.file_name().unwrap_or_default()).with_extension("o")
        };
        let makes_file = |input: &&PathBuf| match &self.output {
            Some(output) => output == file,
            None => !self.links && default_output(input) == file,
        };
        self.inputs.iter().filter(makes_file).collect()
    }

    /// The value of each flag such as `-L`, whether it is joined or the next word.
    pub(super) fn values_of(&self, flag: &str) -> Vec<&str> {
        let mut values = Vec::new();
        let mut words = self.arguments.iter();
        while let Some(word) = words.next() {
            match word.strip_prefix(flag) {
                Some("") => values.extend(words.next().map(String::as_str)),
                Some(value) => values.push(value.trim_start_matches('=')),
                None => {}
            }
        }
        values
    }
}

/// The words of each simple command in a line for the shell.
fn commands(line: &str) -> Vec<Vec<String>> {
    let mut texts = vec![String::new()];
    let (mut quote, mut is_escaped) = (None, false);
    for c in line.chars() {
        match (c, quote) {
            _ if is_escaped => is_escaped = false,
            ('\\', None | Some('"')) => is_escaped = true,
            ('\'' | '"', None) => quote = Some(c),
            (_, Some(open)) if c == open => quote = None,
            (';' | '&' | '|' | '(' | ')', None) => {
                texts.push(String::new());
                continue;
            }
            _ => {}
        }
        if let Some(text) = texts.last_mut() {
            text.push(c);
        }
    }
    texts.iter().filter_map(|text| shlex::split(text)).collect()
}

fn name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// `nvcc`, `g++-12`, `clang`, `mpicxx` and the like.
fn is_compiler(tool: &str) -> bool {
    let tool = tool.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
    ["cc", "++", "cxx", "CC", "clang"].iter().any(|end| tool.ends_with(end))
}

fn is_linkable(file: &Path) -> bool {
    file.extension().is_some_and(|own| LINKABLE.iter().any(|known| own == *known))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn follows_folders_and_passes_over_other_commands() {
        let printed = "echo nvcc -c a.cu\nmake[1]: Entering directory '/p/lib'\n\
            cd src && A=1 ccache /opt/nvcc -DS='a;b' \\\n -c a.cu; g++-12 -MM b.cpp\n\
            make[1]: Leaving directory '/p/lib'\nar rcs liba.a lib/src/a.o\n";
        let steps = Step::all_in(printed, Path::new("/p"));
        let [compile, archive] = &steps[..] else { panic!("{steps:?}") };
        assert_eq!(compile.values_of("-D"), ["S=a;b"]);
        assert_eq!(compile.inputs_for(Path::new("/p/lib/src/a.o")), ["/p/lib/src/a.cu"]);
        assert_eq!(archive.inputs_for(Path::new("/p/liba.a")), ["/p/lib/src/a.o"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_output_gives_only_absolute_inputs(
            printed in "(nvcc |ar |cd |-o |-c |a\\.cu |\\.\\. |é|'|\"|\\\\|;|\n|: Leaving directory ){0,16}"
        ) {
            let steps = Step::all_in(&printed, Path::new("/p/q/r/s/t/u/v/w/x"));
            prop_assert!(steps.iter().flat_map(|it| &it.inputs).all(|it| it.is_absolute()));
        }
    }
}
