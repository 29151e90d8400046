//! Lays out a patch's own lines as the project's `.clang-format` asks, or in the usual style that the file has.

use std::io::{self, ErrorKind, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use warpsmith_rewrite::{ChangedLines, Files};

const PROGRAMS: [&str; 2] = ["clang-format-22", "clang-format"];
/// Editors apply one of these where there is no such file.
const USUAL_STYLES: [&str; 3] = ["LLVM", "Google", "Microsoft"];
/// A file has a style if that changes less than one place in this many lines.
const LINES_PER_EXCEPTION: usize = 25;
const STYLE_FILES: [&str; 2] = [".clang-format", "_clang-format"];

/// Formats the lines of `patched` that `original` lacks. The error says why a file was left as it is.
pub fn format_changed_lines(original: &Files, patched: &mut Files) -> Result<(), String> {
    let mut outcome = Ok(());
    for (path, source) in patched {
        let Some(old) = original.get(path).filter(|old| *old != source) else { continue };
        let Some(file) = style_file(path) else {
            let style = USUAL_STYLES.into_iter().find(|style| has_style(path, old, style));
            if let Some(text) = style.and_then(|style| formatted(path, [old, source], style).ok()) {
                *source = text;
            }
            continue;
        };
        match formatted(path, [old, source], "file") {
            Ok(text) => *source = text,
            Err(why) => {
                outcome = Err(format!("the patch does not follow {}: {why}", file.display()))
            }
        }
    }
    outcome
}

fn style_file(source: &Path) -> Option<PathBuf> {
    let folders = source.ancestors().skip(1);
    folders.flat_map(|folder| STYLE_FILES.map(|name| folder.join(name))).find(|it| it.is_file())
}

fn has_style(path: &Path, source: &[u8], style: &str) -> bool {
    let lines = source.split(|&byte| byte == b'\n').count();
    replacements(path, source, style, &[]).is_ok_and(|it| it.len() < lines / LINES_PER_EXCEPTION)
}

fn formatted(path: &Path, [old, new]: [&[u8]; 2], style: &str) -> Result<Vec<u8>, String> {
    let changed = ChangedLines::of(old, new);
    let lines: Vec<String> =
        changed.runs().iter().map(|run| format!("--lines={}:{}", run.start(), run.end())).collect();
    if lines.is_empty() {
        return Ok(new.to_vec());
    }
    Ok(changed.with_replacements(replacements(path, new, style, &lines)?))
}

fn replacements(
    path: &Path,
    source: &[u8],
    style: &str,
    lines: &[String],
) -> Result<Vec<(Range<usize>, String)>, String> {
    let options = [&[format!("--style={style}")], lines].concat();
    let mut attempts = PROGRAMS.iter().map(|program| run(program, path, source, &options));
    let output = attempts
        .find(|it| !it.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound))
        .ok_or("clang-format was not found; install clang-format-22")?
        .map_err(|error| format!("clang-format did not start: {error}"))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        return Err(format!("clang-format says: {}", errors.lines().next().unwrap_or_default()));
    }
    let listing = String::from_utf8_lossy(&output.stdout);
    Ok(listing.lines().filter_map(replacement).collect())
}

/// Asks for replacements, since the formatted text would also change the old lines of a statement.
fn run(program: &str, path: &Path, source: &[u8], options: &[String]) -> io::Result<Output> {
    let mut input = tempfile::tempfile()?;
    input.write_all(source)?;
    input.rewind()?;
    Command::new(program)
        .args(["--fallback-style=none", "--sort-includes=false"])
        .args(["--output-replacements-xml", "--assume-filename"])
        .arg(path)
        .args(options)
        .stdin(input)
        .output()
}

/// Reads `<replacement offset='7' length='1'>&#10;  </replacement>`.
fn replacement(line: &str) -> Option<(Range<usize>, String)> {
    let (offset, rest) = line.strip_prefix("<replacement offset='")?.split_once("' length='")?;
    let (length, text) = rest.strip_suffix("</replacement>")?.split_once("'>")?;
    let (offset, length): (usize, usize) = (offset.parse().ok()?, length.parse().ok()?);
    let escapes = [("&#10;", "\n"), ("&#13;", "\r"), ("&lt;", "<"), ("&amp;", "&")];
    let text = escapes.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to));
    Some((offset..offset + length, text))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const OLD: &[u8] = b"// caf\xE9\r\nvoid f(int a) {\r\n  g( a ,\r\n     1 );  \r\n}\r\n";
    const NEW: &[u8] =
        b"// caf\xE9\r\nvoid f(int a) {\r\n  g( a ,\r\n     2+a );  \r\n    if(a<1){a++;a--;}\r\n}\r\n";

    fn format_with(style: Option<&str>) -> (Vec<u8>, Result<(), String>) {
        let folder = tempfile::tempdir().unwrap();
        if let Some(style) = style {
            fs::write(folder.path().join(".clang-format"), style).unwrap();
        }
        let path = folder.path().join("kernels/k.cu");
        let [old, mut new] = [OLD, NEW].map(|text| Files::from([(path.clone(), text.to_vec())]));
        let outcome = format_changed_lines(&old, &mut new);
        (new.remove(&path).unwrap(), outcome)
    }

    #[test]
    fn only_changed_lines_follow_the_nearest_style() {
        let (text, outcome) =
            format_with(Some("BasedOnStyle: LLVM\nColumnLimit: 0\nLineEnding: LF"));
        let expected = b"// caf\xE9\r\nvoid f(int a) {\r\n  g( a ,\r\n    2 + a);\r\n  if (a < 1) {\r\n    a++;\r\n    a--;\r\n  }\r\n}\r\n";
        assert_eq!(text.escape_ascii().to_string(), expected.escape_ascii().to_string());
        assert_eq!(outcome, Ok(()));
    }

    #[test]
    fn a_file_in_a_usual_style_keeps_it_with_no_style_file() {
        let folder = tempfile::tempdir().unwrap();
        let function =
            |body: &str| format!("void f(int a) {{\n{}{body}}}\n", "  g(a);\n".repeat(30));
        let file = |body| Files::from([(folder.path().join("k.cu"), function(body).into_bytes())]);
        let mut patched = file("    if(a<1){a++;}\n");
        format_changed_lines(&file(""), &mut patched).unwrap();
        assert_eq!(patched, file("  if (a < 1) {\n    a++;\n  }\n"));
    }

    #[test]
    fn a_missing_or_broken_style_changes_nothing() {
        assert_eq!(format_with(None), (NEW.to_vec(), Ok(())));
        let (text, outcome) = format_with(Some("NoSuchOption: 1"));
        assert_eq!(text, NEW);
        assert!(outcome.unwrap_err().contains("NoSuchOption"));
    }
}
