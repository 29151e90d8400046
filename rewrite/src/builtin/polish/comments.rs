//! Drops the author's comments that a step has made false.
//!
//! ```text
//! // The global thread ID
//! int row = blockIdx.x * blockDim.x + threadIdx.x;        int row = blockIdx.x;
//! ```

use crate::builtin::ir::{Body, Builtin, Kernel, Kind, Op, Space, Stmt};
use crate::builtin::study::Study;

const LEAST_WRAPPED_LINE: usize = 56;

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with("//")
}

pub(super) fn drop_false_ones(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    let is_shared = |stmt: &&Stmt| stmt.declared().is_some_and(|it| it.space == Space::Shared);
    let has_lost_shared =
        kernel.setting.mentions("__shared__") && !kernel.body.all().iter().any(is_shared);
    kernel.edit_lists(|list| {
        for stmt in list {
            let is_blocks_index = |value| {
                let sources = study.sources(value);
                let reads = |builtin| {
                    sources.iter().any(|it| matches!(it.op, Op::Builtin(own, _) if own == builtin))
                };
                reads(Builtin::BlockIdx) && !reads(Builtin::ThreadIdx)
            };
            let has_lost_thread = stmt.has_changed()
                && matches!(&stmt.kind, Kind::Declare(_, Some(value)) if is_blocks_index(value));
            let is_false = |comment: &String| {
                let prose = comment.to_lowercase();
                has_lost_shared && prose.contains("shared")
                    || has_lost_thread && prose.contains("thread")
            };
            // A long line may go on in the next, so they go together.
            let goes_on = |line: &String, next: &String| {
                is_comment(line) && is_comment(next) && line.trim().len() >= LEAST_WRAPPED_LINE
            };
            let sentences = stmt.above.chunk_by(goes_on);
            let is_kept =
                |lines: &&[String]| !lines.iter().any(|it| is_comment(it) && is_false(it));
            stmt.above = sentences.filter(is_kept).flatten().cloned().collect();
            if is_false(&stmt.beside) {
                stmt.beside.clear();
            }
        }
    });
}
