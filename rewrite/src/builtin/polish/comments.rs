//! Drops the author's comments that a step has made false.
//!
//! ```text
//! // The global thread ID
//! int row = blockIdx.x * blockDim.x + threadIdx.x;        int row = blockIdx.x;
//! ```

use crate::builtin::ir::{Body, Builtin, Kernel, Kind, Op, Space, Stmt};
use crate::builtin::study::Study;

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
            // A sentence may run over several lines, so they go together.
            let is_comment = |line: &String| line.trim_start().starts_with("//");
            if stmt.above.iter().any(|line| is_comment(line) && is_false(line)) {
                stmt.above.retain(|line| !is_comment(line));
            }
            if is_false(&stmt.beside) {
                stmt.beside.clear();
            }
        }
    });
}
