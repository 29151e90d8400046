//! The recipe for a chain of elementwise launches.

use super::block_shapes::{launch, launch_as_before};
use super::independent::independent_threads;
use super::{Context, finish};
use crate::builtin::ir::Kernel;
use crate::builtin::primitives::axes::Threads;
use crate::builtin::primitives::{fuse, tidy};
use crate::builtin::study::Study;
use crate::builtin::{Attempt, Proposal};
use crate::{Files, consecutive_launches};

pub(crate) fn elementwise(mut kernel: Kernel, context: &Context<'_>) -> Attempt<Threads> {
    tidy::localize(&mut kernel);
    tidy::nest_jumps(&mut kernel);
    let threads = independent_threads(&kernel, context)?;
    require!(threads.axes.len() == 1, "the threads have several indices");
    let returns = Study::of(&threads.kernel).footprint(&threads.kernel.body).returns;
    require!(!returns, "a thread can return from within a loop or a nested branch");
    Ok(threads)
}

/// `parts` are in the order of their launches.
pub(crate) fn fuse_launches(
    parts: &[Threads],
    files: &Files,
    context: &Context<'_>,
) -> Attempt<Proposal> {
    let names: Vec<String> = parts.iter().map(|it| it.kernel.setting.name.clone()).collect();
    let sites = consecutive_launches(files, &names).map_err(|refusal| refusal.0)?;
    let fused = fuse::fuse(parts, &sites.same_arguments)?;
    let is_covered = fused.axes[0].has_thread_for_each_index();
    let (mut kernel, _) = match is_covered && parts.iter().all(|it| it.kernel.has_old_block()) {
        true => launch_as_before(fused, None, false)?,
        false => launch(fused, None)?,
    };
    if kernel.has_old_block() {
        kernel.grid.clone_from(&parts[0].kernel.grid);
    }
    let kernel = finish(kernel, context)?;
    require!(!kernel.needs_old_launch(), "the fused kernel would depend on an old launch");
    Ok(kernel.proposal())
}
