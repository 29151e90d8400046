//! Recipes for a block's prefix sum.

use super::Context;
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::{Kernel, Reader};
use crate::builtin::primitives::blocks::split_threads;
use crate::builtin::primitives::interleave::interleave;
use crate::builtin::primitives::jam::Jam;
use crate::builtin::primitives::reduction::BlockScan;
use crate::builtin::study::Study;

/// The first is tried first.
const ITEM_COUNTS: [i64; 3] = [4, 8, 2];

pub(super) fn with_shuffles(
    kernel: Kernel,
    reader: &Reader<'_>,
    context: &Context<'_>,
) -> Attempt<Kernel> {
    let (kernel, scan) = BlockScan::recognize(&kernel, reader)?;
    let mut kernel = with_neighbours(&kernel, context, false).unwrap_or(kernel);
    scan.finish(&mut kernel)?;
    kernel.record(Move::Interchange, "scan with shuffles");
    Ok(kernel)
}

pub(super) fn with_vectors(
    kernel: Kernel,
    reader: &Reader<'_>,
    context: &Context<'_>,
) -> Attempt<Kernel> {
    let (kernel, scan) = BlockScan::recognize(&kernel, reader)?;
    let mut kernel = with_neighbours(&kernel, context, true)?;
    scan.finish(&mut kernel)?;
    kernel.record(Move::Vectorize, "scan with shuffles, and move vectors");
    Ok(kernel)
}

/// Gives each thread several neighbouring elements.
fn with_neighbours(kernel: &Kernel, context: &Context<'_>, uses_vectors: bool) -> Attempt<Kernel> {
    let (mut kernel, width) = (kernel.clone(), Study::of(kernel).block()[0]);
    let counts = ITEM_COUNTS.into_iter().filter(|count| width % (32 * count) == 0);
    let choices = Vec::from_iter(counts.map(|count| width / count));
    require!(
        !choices.is_empty() && Move::Coarsen.is_allowed_by(context.only),
        "each thread must keep one element"
    );
    let threads = kernel.constant("BLOCK_THREADS", choices[0], &choices, "threads per block");
    let (id, turns) = split_threads(&mut kernel, 0, &threads, true)?;
    if uses_vectors {
        let jammed = Jam { turns, uses_vectors }.apply(&mut kernel, id)?;
        require!(jammed.vectors > 0, "neighbouring threads do not use neighbouring elements");
    } else {
        interleave(&mut kernel, id, turns)?;
    }
    kernel.launch_bounds =
        Some(kernel.threads().to_string()).filter(|_| kernel.setting.has_launch_bounds());
    kernel.makes(Move::Coarsen);
    Ok(kernel)
}
