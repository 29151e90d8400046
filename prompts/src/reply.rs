//! Finds the proposed change in a model's reply.

const MAX_SUMMARY_CHARS: usize = 160;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    /// The reply's first line of prose.
    pub summary: String,
    pub change: Change,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    Whole(String),
    /// Pairs of old and new lines, from a unified diff or SEARCH/REPLACE blocks.
    Edits(Vec<(String, String)>),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("the reply holds no fenced code block with the kernel in it")]
    NoCode,
    #[error("a SEARCH/REPLACE block in the reply is incomplete")]
    BrokenEdit,
}

impl Reply {
    pub fn read(text: &str) -> Result<Self, Unreadable> {
        let text = without_reasoning(text);
        let (prose, blocks) = split_fences(text);
        let first_line = prose
            .iter()
            .map(|line| line.trim_matches(['#', '*', ' ']))
            .find(|line| !line.is_empty() && !line.starts_with("<<<"));
        let summary =
            shortened(&first_line.unwrap_or("no description").replace(char::is_control, ""));

        let is_diff = |block: &&Vec<&str>| block.iter().any(|line| line.starts_with("@@"));
        let has_kernel = |block: &&Vec<&str>| {
            block
                .iter()
                .any(|line| line.split("//").next().is_some_and(|code| code.contains("__global__")))
        };
        // A plan may launch only kernels that the program has already.
        let has_plan = |block: &&Vec<&str>| {
            block.iter().any(|it| it.starts_with("// launch:") && it.contains("<<<"))
        };
        // A model that shows the old kernel or a draft first puts its answer last.
        let change = if text.lines().any(is_search_marker) {
            Change::Edits(search_and_replace(text)?)
        } else if let Some(block) = blocks
            .iter()
            .rfind(|block| is_diff(block) || has_kernel(block))
            .or_else(|| blocks.iter().rfind(has_plan))
        {
            if is_diff(&block) {
                Change::Edits(blocks.iter().filter(is_diff).flat_map(|b| hunks(b)).collect())
            } else {
                let is_launch = |later: &&Vec<&str>| {
                    later
                        .iter()
                        .any(|line| line.split("//").next().is_some_and(|it| it.contains("<<<")))
                };
                // The host's launch often follows in a block of its own.
                let later = blocks.iter().skip_while(|it| !std::ptr::eq(*it, block)).skip(1);
                let lines = block.iter().chain(later.filter(is_launch).take(1).flatten());
                Change::Whole(Vec::from_iter(lines.copied()).join("\n"))
            }
        } else {
            return Err(Unreadable::NoCode);
        };
        Ok(Self { summary, change })
    }
}

/// Cut between words, if it is too long.
fn shortened(line: &str) -> String {
    if line.chars().count() <= MAX_SUMMARY_CHARS {
        return line.to_owned();
    }
    let start: String = line.chars().take(MAX_SUMMARY_CHARS - 1).collect();
    let words = start.rsplit_once(' ').map_or(&*start, |(words, _)| words);
    format!("{}…", words.trim_end_matches([',', ';', ':', ' ']))
}

/// Some servers leave out the opening tag of inline reasoning.
pub fn without_reasoning(text: &str) -> &str {
    let text = text.rsplit("</think>").next().unwrap_or(text);
    if text.trim_start().starts_with("<think>") { "" } else { text }
}

/// The lines outside fences, and those of each closed block without the fence's indentation.
pub(crate) fn split_fences(text: &str) -> (Vec<&str>, Vec<Vec<&str>>) {
    let (mut prose, mut blocks) = (Vec::new(), Vec::new());
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        let body = line.trim_start();
        let ticks = body.len() - body.trim_start_matches('`').len();
        if ticks < 3 || body[ticks..].contains('`') {
            prose.push(line);
            continue;
        }
        let indent = &line[..line.len() - body.len()];
        let mut block = Vec::new();
        for line in lines.by_ref() {
            if line.trim().len() >= ticks && line.trim().bytes().all(|byte| byte == b'`') {
                blocks.push(block);
                break;
            }
            block.push(line.strip_prefix(indent).unwrap_or(line));
        }
    }
    (prose, blocks)
}

fn is_search_marker(line: &str) -> bool {
    line.starts_with("<<<<<") && line.trim_end().ends_with("SEARCH")
}

fn search_and_replace(text: &str) -> Result<Vec<(String, String)>, Unreadable> {
    let lines: Vec<&str> = text.lines().collect();
    let edit = |block: &[&str]| {
        let middle = block.iter().position(|line| line.starts_with("====="))?;
        let end = block.iter().position(|line| line.starts_with(">>>>>"))?;
        Some((block[..middle].join("\n"), block.get(middle + 1..end)?.join("\n")))
    };
    lines
        .split(|line| is_search_marker(line))
        .skip(1)
        .map(|block| edit(block).ok_or(Unreadable::BrokenEdit))
        .collect()
}

/// Hunks are placed by their content; models miscount lines.
fn hunks(diff: &[&str]) -> Vec<(String, String)> {
    let side = |hunk: &[&str], other: char| {
        let lines = hunk.iter().filter(|line| !line.starts_with([other, '\\']));
        lines
            .map(|line| line.strip_prefix([' ', '+', '-']).unwrap_or(line))
            .collect::<Vec<_>>()
            .join("\n")
    };
    diff.split(|line| line.starts_with("@@"))
        .skip(1)
        .map(|hunk| (side(hunk, '+'), side(hunk, '-')))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn change(text: &str) -> Result<Change, Unreadable> {
        Reply::read(text).map(|reply| reply.change)
    }

    #[test]
    fn takes_the_last_kernel_and_skips_reasoning() {
        let text = "draft\n```\n__global__ a\n```\n</think>\n**Tiled.**\r\n```cuda\n__global__ old\n```\n  ```cuda\n  __global__ new\n  ```\n```sh\nnvcc k.cu\n```";
        assert_eq!(
            Reply::read(text),
            Ok(Reply { summary: "Tiled.".into(), change: Change::Whole("__global__ new".into()) })
        );
    }

    #[test]
    fn unfinished_code_is_no_code() {
        assert_eq!(change("```cuda\n__global__ void k() {"), Err(Unreadable::NoCode));
        assert_eq!(change("<think>\n```\n__global__ a\n```"), Err(Unreadable::NoCode));
        assert_eq!(change("<<<<<<< SEARCH\na\n=======\nb"), Err(Unreadable::BrokenEdit));
    }

    #[test]
    fn both_kinds_of_edit_give_old_and_new_lines() {
        let expected = Ok(Change::Edits(vec![("x\nold".into(), "x\nnew".into())]));
        assert_eq!(
            change("```diff\n--- a/k.cu\n+++ b/k.cu\n@@ -9,2 +9,7 @@\n x\n-old\n+new\n```"),
            expected
        );
        assert_eq!(
            change("```\n<<<<<<< SEARCH\nx\nold\n=======\nx\nnew\n>>>>>>> REPLACE\n```"),
            expected
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn fenced_code_comes_back_whole(prose in "[a-z é#*\n]{0,40}", body in "[a-z {};é+\n-]{0,60}x") {
            let code = format!("__global__ {body}");
            prop_assert_eq!(change(&format!("{prose}\n```cuda\n{code}\n```\n{prose}")), Ok(Change::Whole(code)));
        }

        #[test]
        fn any_mix_of_markers_gives_a_short_summary(parts in prop::collection::vec(prop::sample::select(vec!["```", "\n", "@@", "<<<<<<< SEARCH", "=======", ">>>>>>>", "__global__", " é", "\u{1b}"]), 0..30)) {
            if let Ok(reply) = Reply::read(&parts.concat()) {
                prop_assert!(reply.summary.chars().count() <= MAX_SUMMARY_CHARS && !reply.summary.contains(char::is_control));
            }
        }
    }
}
