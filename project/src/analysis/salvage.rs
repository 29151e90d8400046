//! Reads the device code of a file whose host code needs what is not installed: a library's header,
//! or a name that CUDA has dropped.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use warpsmith_extractor::{Error, Program, Request};
use warpsmith_rewrite::{PRUNED_MARK, without_host_code};

/// A missing header takes a round, and so does each step from a cut to what used it.
const MOST_ROUNDS: usize = 24;
const TEXTURE_REFERENCES: &str = include_str!("texture_references.cuh");

/// How clang's errors begin when a name is missing. Any other error is the file's own fault.
const MISSING_NAME: [&str; 4] =
    ["use of undeclared identifier", "unknown type name", "no member named", "no template named"];

struct Complaint<'a> {
    file: &'a Path,
    line: u32,
    column: u32,
    message: &'a str,
}

/// Compiles `request`, editing it if that helps. The text is the first error that was so avoided.
pub(super) fn compile(request: &mut Request) -> Result<(Program, Option<String>), String> {
    let refusal = match Program::compile(request) {
        Ok(program) => return Ok((program, None)),
        Err(refusal) => refusal,
    };
    let salvaged = match &refusal {
        Error::Refused(diagnostics) => salvage(request, diagnostics),
        _ => None,
    };
    salvaged.map(|(program, why)| (program, Some(why))).ok_or_else(|| refusal.to_string())
}

fn salvage(request: &mut Request, first_diagnostics: &str) -> Option<(Program, String)> {
    let first = complaints(first_diagnostics).next()?;
    if !first.is_about_a_header() && !MISSING_NAME.iter().any(|it| first.message.starts_with(it)) {
        return None;
    }
    let preamble = request.forced_includes.first()?.clone();
    append(request, &preamble, &format!("\nvoid {PRUNED_MARK}();\n"))?;
    let (mut diagnostics, mut has_textures) = (first_diagnostics.to_owned(), false);
    for _ in 0..MOST_ROUNDS {
        if !has_textures && diagnostics.contains("no template named 'texture'") {
            append(request, &preamble, TEXTURE_REFERENCES)?;
            has_textures = true;
        } else {
            cut(request, &diagnostics)?;
        }
        diagnostics = match Program::compile(request) {
            Ok(program) => {
                let why = format!("{}:{}: {}", first.file.display(), first.line, first.message);
                return Some((program, why));
            }
            Err(Error::Refused(diagnostics)) => diagnostics,
            Err(_) => return None,
        };
    }
    None
}

/// `None` if an error is in device code, or about a header that `-I` should have found.
fn cut(request: &mut Request, diagnostics: &str) -> Option<()> {
    let mut places: BTreeMap<PathBuf, Vec<(u32, u32)>> = BTreeMap::new();
    for complaint in complaints(diagnostics) {
        let file = complaint.file.canonicalize().ok()?;
        if complaint.is_about_a_header() {
            let source = text_of(request, &file)?;
            let line =
                source.split(|&byte| byte == b'\n').nth(complaint.line.max(1) as usize - 1)?;
            line.get(complaint.column.max(1) as usize - 1).filter(|&&bracket| bracket == b'<')?;
        }
        places.entry(file).or_default().push((complaint.line, complaint.column));
    }
    places.first_key_value()?;
    for (file, places) in places {
        let pruned = without_host_code(&text_of(request, &file)?, &places)?;
        request.edited.insert(file, pruned);
    }
    Some(())
}

fn append(request: &mut Request, file: &Path, text: &str) -> Option<()> {
    let longer = [&text_of(request, file)?, text.as_bytes()].concat();
    request.edited.insert(file.to_owned(), longer);
    Some(())
}

fn text_of(request: &Request, file: &Path) -> Option<Vec<u8>> {
    request.edited.get(file).cloned().or_else(|| fs::read(file).ok())
}

fn complaints(diagnostics: &str) -> impl Iterator<Item = Complaint<'_>> {
    diagnostics.lines().filter(|line| !line.starts_with(' ')).filter_map(|line| {
        let (place, message) =
            line.split_once(": error: ").or_else(|| line.split_once(": fatal error: "))?;
        let mut parts = place.rsplitn(3, ':');
        let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        Some(Complaint { file: Path::new(parts.next()?), line, column, message })
    })
}

impl Complaint<'_> {
    fn is_about_a_header(&self) -> bool {
        self.message.ends_with("file not found")
    }
}
