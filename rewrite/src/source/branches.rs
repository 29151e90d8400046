//! Which branches of a program's `#if`s its build takes. The real preprocessor decides: each branch gets
//! a macro of its own, and those that end up defined were taken.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

use warpsmith_syntax::tokens::{self, Token, line_number};

use crate::{Files, KernelSource};

const MARK: &str = "WARPSMITH_BRANCH_";

/// A program as its build sees it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ActiveCode {
    /// Without conditions, and without the branches that are not taken. All else keeps its place.
    pub files: Files,
    /// The replacement text of every macro, the toolkit's and the command line's too.
    pub macros: BTreeMap<String, String>,
    inactive: Vec<(PathBuf, Range<usize>)>,
}

impl ActiveCode {
    /// `preprocess` gives the macros that are defined after some files, or `None` if it cannot tell.
    pub fn of(
        files: &Files,
        preprocess: impl FnOnce(Files) -> Option<BTreeMap<String, String>>,
    ) -> Self {
        let Some(defined) = preprocess(with_marks(files)) else {
            return Self { files: files.clone(), ..Self::default() };
        };
        let mut active = Self::default();
        for (number, (path, source)) in files.iter().enumerate() {
            let (mut text, conditions) = (source.clone(), conditions(source));
            for (directive, next) in conditions.iter().zip(conditions.iter().skip(1)) {
                let is_taken = defined.contains_key(&mark(number, directive));
                if opens_branch(directive) && !is_taken {
                    let end = branch_end(&conditions, directive).unwrap_or(next.start);
                    blank(&mut text[directive.end..end]);
                    active.inactive.push((path.clone(), directive.end..end));
                }
            }
            conditions.iter().for_each(|it| blank(&mut text[it.start..it.end]));
            active.files.insert(path.clone(), text);
        }
        for (head, body) in defined.into_iter().filter(|(head, _)| !head.starts_with(MARK)) {
            active.macros.insert(head.split('(').next().unwrap_or_default().to_owned(), body);
        }
        active
    }

    /// The lines of the file, within `kernel`, that the build leaves out.
    pub fn inactive_lines(&self, kernel: &KernelSource) -> Vec<RangeInclusive<u32>> {
        let mut lines: Vec<RangeInclusive<u32>> = Vec::new();
        for (path, range) in &self.inactive {
            if *path == kernel.file && kernel.range.contains(&range.start) {
                let line = |offset| line_number(&self.files[path], offset);
                let own = line(range.start) + 1..=line(range.end) - 1;
                if !own.is_empty() && !lines.iter().any(|outer| outer.contains(own.start())) {
                    lines.push(own);
                }
            }
        }
        lines
    }
}

fn with_marks(files: &Files) -> Files {
    let marked = |(number, (path, source)): (usize, (&PathBuf, &Vec<u8>))| {
        let mut text = source.clone();
        for directive in conditions(source).iter().rev().filter(|it| opens_branch(it)) {
            let definition = format!("\n#define {} 1", mark(number, directive));
            text.splice(directive.end..directive.end, definition.bytes());
        }
        (path.clone(), text)
    };
    files.iter().enumerate().map(marked).collect()
}

fn mark(file: usize, directive: &Token<'_>) -> String {
    format!("{MARK}{file}_{}", directive.start)
}

/// The word after a directive's `#`; empty for any other token.
pub(crate) fn keyword<'a>(token: &Token<'a>) -> &'a str {
    token.directive_parts().first().map_or("", |word| word.text)
}

fn conditions(source: &[u8]) -> Vec<Token<'_>> {
    let mut tokens = tokens::code(source);
    tokens.retain(|token| opens_branch(token) || keyword(token) == "endif");
    tokens
}

fn opens_branch(token: &Token<'_>) -> bool {
    ["if", "ifdef", "ifndef", "elif", "elifdef", "elifndef", "else"].contains(&keyword(token))
}

fn branch_end(conditions: &[Token<'_>], opening: &Token<'_>) -> Option<usize> {
    let mut depth = 0;
    for later in &conditions[conditions.partition_point(|it| it.start <= opening.start)..] {
        match keyword(later) {
            "if" | "ifdef" | "ifndef" => depth += 1,
            _ if depth == 0 => return Some(later.start),
            "endif" => depth -= 1,
            _ => {}
        }
    }
    None
}

fn blank(text: &mut [u8]) {
    text.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_branches_whose_marks_are_defined_stay() {
        let source = "#if A\none;\n#else\ntwo;\n#endif\n__global__ void k() {\n#ifdef B\nthree;\n#if C\nfour;\n#endif\n#endif\n}";
        let files = Files::from([("/k.cu".into(), source.into())]);
        let active = ActiveCode::of(&files, |marked| {
            let text = String::from_utf8(marked.into_values().next()?).ok()?;
            let taken = text.split_once("#else\n#define ")?.1.split(' ').next()?;
            Some([(taken.to_owned(), "1".into()), ("F(x)".into(), "x".into())].into())
        });
        let text = String::from_utf8_lossy(active.files.values().next().unwrap());
        assert_eq!(
            Vec::from_iter(text.split_whitespace()).join(" "),
            "two; __global__ void k() { }"
        );
        assert_eq!(Vec::from_iter(active.macros.keys()), ["F"]);
        assert_eq!(
            active.inactive_lines(&KernelSource::find(&files, "k", None).unwrap()),
            [8..=11]
        );
    }
}
