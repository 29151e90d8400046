//! Which of a program's files a unit may read, from their `#include` lines alone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use warpsmith_syntax::tokens::{self, Kind};

use crate::Sources;

/// `roots`, and all that they may include. Conditions are not evaluated and files go by their last
/// name, so it errs towards too many.
pub(super) fn reached<'a>(sources: &'a Sources, roots: &[&PathBuf]) -> BTreeSet<&'a PathBuf> {
    let paths = || sources.files.keys();
    let mut pending: Vec<&PathBuf> = paths().filter(|path| roots.contains(path)).collect();
    let mut reached = BTreeSet::new();
    while let Some(file) = pending.pop() {
        if !reached.insert(file) {
            continue;
        }
        for name in included_names(&sources.files[file]) {
            let Some(name) = name else { return paths().collect() };
            pending.extend(paths().filter(|path| path.file_name() == Path::new(&name).file_name()));
        }
    }
    reached
}

/// The name in each `#include`, or `None` where a macro gives it.
pub(super) fn included_names(source: &[u8]) -> Vec<Option<String>> {
    let directives = tokens::code(source).into_iter().filter(|it| it.kind == Kind::Directive);
    let operands = directives
        .filter_map(|it| it.text.trim_start_matches(['#', ' ', '\t']).strip_prefix("include"));
    let name = |operand: &str| {
        let rest = operand.trim_start().strip_prefix(['"', '<'])?;
        Some(rest.split_once(['"', '>'])?.0.to_owned())
    };
    operands.map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_includes_and_takes_all_for_a_macro() {
        let files = [
            ("/a.cu", "# include \"x/a.h\" // b.cu\n/* #include \"b.cu\" */"),
            ("/x/a.h", "#include <a.h>\n#include <cstdio>"),
            ("/b.cu", "#include HEADER"),
        ];
        let files = files.map(|(path, text)| (path.into(), text.into())).into();
        let sources = Sources { main: "/a.cu".into(), files };
        assert_eq!(Vec::from_iter(reached(&sources, &[&sources.main])), ["/a.cu", "/x/a.h"]);
        assert_eq!(reached(&sources, &[&"/b.cu".into()]).len(), 3);
    }
}
