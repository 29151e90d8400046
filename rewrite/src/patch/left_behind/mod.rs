//! What a patch made dead or false: it is removed where that is plainly safe, and named otherwise.

mod comments;
mod functions;
mod printed;
mod unused;

use std::path::Path;

use warpsmith_syntax::tokens::line_number;

use crate::source::edit;
use crate::{Files, host};

/// Each round frees what only the last one's removals used.
const MOST_ROUNDS: usize = 8;

/// A sentence, with its file and its line in `after`, for each name that only `before` uses, each
/// comment that likely tells of the old kernel, and each old size of a launch that is still printed.
pub fn left_behind(before: &Files, after: &Files) -> Vec<String> {
    let unused = unused::find(before, after).into_iter().map(|it| (it.file, it.at, it.sentence));
    let mut found: Vec<(&Path, usize, String)> = unused
        .chain(comments::outdated(before, after))
        .chain(printed::old_sizes(before, after))
        .collect();
    found.sort();
    found.dedup();
    let located = |(file, at, sentence): (&Path, usize, String)| {
        let name = file.file_name().unwrap_or_default().display();
        format!("{name}:{}: {sentence}", line_number(&after[file], at))
    };
    found.into_iter().map(located).collect()
}

/// `after` without the declarations that only `before` uses, where nothing else can need them.
/// Names that `other_user`, such as a spec, mentions stay.
pub fn without_dead_code(before: &Files, after: &Files, other_user: &str) -> Files {
    let mut files = after.clone();
    for _ in 0..MOST_ROUNDS {
        let mut unused = unused::find(before, &files);
        unused.retain(|it| !other_user.contains(it.name));
        let pruned = files.iter().map(|(path, source)| {
            let own = unused.iter().filter(|it| it.file == path);
            let edits = host::removals(source, own.filter_map(|it| it.removable.clone()).collect());
            (path.clone(), edit::apply(source, edits).unwrap_or_else(|_| source.clone()))
        });
        let pruned: Files = pruned.collect();
        if pruned == files {
            break;
        }
        files = pruned;
    }
    files
}
