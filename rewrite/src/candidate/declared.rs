//! Separates a reply's code from the comments that declare its launches and its tuning.

use warpsmith_syntax::tokens::{self, Kind};

use super::launch::{DeclaredLaunch, Tunable};
use super::plan_lines::{KEYS, PlanLines};
use crate::Refusal;

/// The kernels that the `// replaces:` lines of `code` name, if they are several.
pub fn fused_kernels(code: &str) -> Vec<String> {
    let declared = Declared::of(code, "");
    let names = declared.map(|it| it.lines.replaces).unwrap_or_default();
    if names.len() > 1 { names } else { Vec::new() }
}

/// A reply's code, and what its comments declare.
pub(super) struct Declared {
    /// Without those comments.
    pub(super) code: String,
    pub(super) launch: DeclaredLaunch,
    pub(super) lines: PlanLines,
    pub(super) tunables: Vec<Tunable>,
}

impl Declared {
    /// A comment that the `original` has too declares nothing.
    pub(super) fn of(code: &str, original: &str) -> Result<Self, Refusal> {
        let code = &code.replace("\r\n", "\n");
        let whole = Self::read(code, original, &KEYS);
        let is_plan = whole.as_ref().is_ok_and(|Self { lines, .. }| {
            lines.launches.len() > 1 || !lines.scratch.is_empty() || lines.replaces.len() > 1
        });
        // Beside `// grid:` or `// block:` and one kernel, a lone `// launch:` only illustrates them.
        let kernels = tokens::code(code.as_bytes()).iter().filter(|it| it.is("__global__")).count();
        match Self::read(code, original, &["when"]) {
            Ok(plain) if !is_plan && kernels == 1 && plain.has_geometry() => Ok(plain),
            _ => whole,
        }
    }

    fn has_geometry(&self) -> bool {
        !self.launch.grid.is_empty() || !self.launch.block.is_empty()
    }

    /// Of the lines of a plan, only those with these `keys` count.
    fn read(code: &str, original: &str, keys: &[&str]) -> Result<Self, Refusal> {
        let (mut launch, mut lines, mut tunables) =
            (DeclaredLaunch::default(), PlanLines::default(), Vec::new());
        let (mut rest, mut copied, mut depth) = (String::new(), 0, 0);
        for token in tokens::with_comments(code.as_bytes()) {
            depth += tokens::depth_change(&token);
            if token.kind != Kind::Comment {
                continue;
            }
            let line_start = tokens::line_start(code.as_bytes(), token.start);
            let is_own_line = code[line_start..token.start].trim().is_empty();
            if !is_own_line || original.contains(token.text) {
                continue;
            }
            // With a capital, or inside a function, a comment that is no valid declaration is prose.
            let may_be_prose = depth > 0
                || token.text.trim_start_matches(['/', ' ']).starts_with(char::is_uppercase);
            let key = token.text.trim_start_matches('/').split(':').next().unwrap_or_default();
            let may_be_plan = depth == 0 && keys.contains(&&*key.trim().to_lowercase());
            let read =
                launch.read_comment(token.text, &mut tunables, may_be_plan.then_some(&mut lines));
            if if may_be_prose { read.unwrap_or(false) } else { read? } {
                rest += &code[copied..line_start];
                copied = (token.end + 1).min(code.len());
            }
        }
        Ok(Self { code: rest + &code[copied..], launch, lines, tunables })
    }
}
