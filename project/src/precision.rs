//! Refuses a candidate that trades precision for speed unasked.

use warpsmith_bench::{Reason, ReasonKind};
use warpsmith_rewrite::Files;
use warpsmith_workload::Sources;

use crate::context::Context;

/// A fast intrinsic's error is small on the checked values and grows outside them, so it needs the
/// user's own `--tolerance`, or a build that uses those intrinsics anyway.
pub(crate) fn new_fast_intrinsic(
    context: &Context<'_>,
    original: &Sources,
    candidate: &Files,
) -> Option<Reason> {
    let (name, file, line) = warpsmith_rewrite::new_fast_intrinsic(&original.files, candidate)?;
    let is_allowed = context.rules.tolerance.is_some() || context.compiler.flags.has_fast_math();
    (!is_allowed).then(|| Reason {
        kind: ReasonKind::Mismatch,
        file: Some(file.display().to_string()),
        line: Some(line),
        message: format!(
            "`{name}` is less precise than what the original uses; `--tolerance`, or a build with `--use_fast_math`, allows that"
        ),
    })
}
