//! The comments that a patch kept, although they likely tell of the old kernel or its launch.

use std::ops::Range;
use std::path::Path;

use warpsmith_syntax::tokens::{self, Kind, Token, closing, one_line, span};

use super::functions::each_changed;
use crate::Files;
use crate::host::Site;
use crate::patch::splice::start_with_comment;
use crate::source::items::function_name;

/// These say how much a thread or a block does.
const LAYOUT_PHRASES: [&str; 9] = [
    "one thread",
    "thread per",
    "thread for each",
    "one block",
    "block per",
    "one element per",
    "one output per",
    "single thread",
    "naive",
];
const LONGEST_QUOTE: usize = 60;

/// A kernel that the patch changed.
struct Change<'t, 'a> {
    old: &'t [Token<'a>],
    new: &'t [Token<'a>],
    has_new_launch: bool,
}

/// Each with its file, its offset in `after`, and a sentence.
pub(super) fn outdated<'a>(before: &Files, after: &'a Files) -> Vec<(&'a Path, usize, String)> {
    let mut found = Vec::new();
    each_changed(before, after, |file, old, new| {
        let is_kernel = new.iter().any(|it| it.is("__global__"));
        let Some(name) = function_name(new).filter(|_| is_kernel) else { return };
        let (old_launches, new_launches) = (launches(before, name), launches(after, name));
        let has_new_launch = !old_launches
            .iter()
            .map(|it| &it.launcher)
            .eq(new_launches.iter().map(|it| &it.launcher));
        let change = Change { old, new, has_new_launch };

        let own = start_with_comment(&after[file], new[0].start)..span(new).end;
        let at_launches = new_launches.into_iter().map(|it| (it.file, it.paragraph));
        for (place, range) in [(file, own)].into_iter().chain(at_launches) {
            for comment in kept_comments(before, after, place, range) {
                let is_inside = place == file && span(new).contains(&comment.start);
                let Some(why) = change.contradicts(comment.text, is_inside) else { continue };
                let quote = quoted(comment.text);
                found.push((place, comment.start, format!("the comment \"{quote}\" {why}")));
            }
        }
    });
    found
}

struct Launch<'a> {
    file: &'a Path,
    /// The code of the function that makes it, since a size may keep its variable's name and get another value.
    launcher: String,
    /// From the blank line or brace above the launch to the end of its line.
    paragraph: Range<usize>,
}

fn launches<'a>(files: &'a Files, kernel: &str) -> Vec<Launch<'a>> {
    let mut found = Vec::new();
    for (file, source) in files {
        let tokens = tokens::code(source);
        let named = tokens.iter().filter(|it| it.is(kernel));
        for site in named.filter_map(|it| Site::at(&tokens, it.start)) {
            let own = span(&site.function[site.extent.clone()]);
            let rest = source[own.end..].iter().take_while(|&&byte| byte != b'\n').count();
            let above =
                source[..tokens::line_start(source, own.start)].split_inclusive(|&it| it == b'\n');
            let is_about_launch = |line: &&[u8]| {
                let line = line.trim_ascii();
                let starts: [&[u8]; 7] =
                    [b"//", b"/*", b"*", b"dim3", b"const", b"int", b"unsigned"];
                starts.iter().any(|start| line.starts_with(start)) && !line.ends_with(b"{")
            };
            let length: usize = above.rev().take_while(is_about_launch).map(<[u8]>::len).sum();
            let paragraph = tokens::line_start(source, own.start) - length..own.end + rest;
            found.push(Launch { file, launcher: one_line(site.function), paragraph });
        }
    }
    found
}

fn kept_comments<'a>(
    before: &Files,
    after: &'a Files,
    file: &Path,
    range: Range<usize>,
) -> Vec<Token<'a>> {
    let old = before.get(file).map(|source| tokens::with_comments(source)).unwrap_or_default();
    let mut comments = tokens::with_comments(&after[file]);
    comments.retain(|it| {
        it.kind == Kind::Comment
            && range.contains(&it.start)
            && old.iter().any(|old| old.is(it.text))
    });
    comments
}

impl Change<'_, '_> {
    /// The rest of a sentence that starts with the comment.
    fn contradicts(&self, comment: &str, is_inside: bool) -> Option<String> {
        let words = Vec::from_iter(comment.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let is_like_code =
            |word: &str| word.contains('_') || word.chars().skip(1).any(char::is_uppercase);
        let gone = words.iter().find(|word| is_like_code(word) && self.has_lost(word));
        if let Some(name) = gone.filter(|name| !name.ends_with("Dim")) {
            return Some(format!("names `{name}`, which the kernel no longer has"));
        }
        let prose = comment.to_lowercase().replace('-', " ");
        if prose.contains("shared mem") && self.has_lost("__shared__") {
            return Some("tells of shared memory that the kernel no longer declares".to_owned());
        }
        let (old_loops, new_loops) = (loop_heads(self.old), loop_heads(self.new));
        let spaced = format!(" {} ", words.join(" ").to_lowercase());
        let tells_of_layout = LAYOUT_PHRASES.iter().any(|it| spaced.contains(&format!(" {it} ")));
        let tells_of_old_loop = words.windows(3).any(|it| {
            let is_over = |head: &&String| tokens::mentions(head.as_bytes(), it[2]);
            let mut own = old_loops.iter().filter(is_over).peekable();
            // Inside the kernel, such a comment is still true of a loop that only got another stride.
            it[0].to_lowercase().starts_with("loop")
                && it[1] == "over"
                && own.peek().is_some()
                && !own.any(|head| new_loops.contains(head))
                && !(is_inside && new_loops.iter().any(|head| is_over(&head)))
        });
        let has_new_layout = self.has_new_launch && old_loops != new_loops;
        (has_new_layout && (tells_of_layout || tells_of_old_loop))
            .then(|| "may be out of date".to_owned())
    }

    fn has_lost(&self, word: &str) -> bool {
        tokens::words(self.old).any(|it| it == word)
            && !tokens::words(self.new).any(|it| it == word)
    }
}

fn loop_heads(kernel: &[Token<'_>]) -> Vec<String> {
    let head = |at: usize| Some(one_line(kernel.get(at..=closing(kernel, at + 1)?)?));
    (0..kernel.len()).filter(|&at| kernel[at].is_any(&["for", "while"])).filter_map(head).collect()
}

fn quoted(comment: &str) -> String {
    let words = comment.split_whitespace().map(|word| word.trim_matches(['/', '*']));
    let text = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text,
    }
}
