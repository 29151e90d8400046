//! When exchanging two axes of the launch is right, and worth it.
//!
//! The exchange renames threads and keeps their blocks, so only code that depends on which threads
//! share a warp can tell.

use warpsmith_extractor::facts::{Access, AccessKind, KernelFacts, Space};
use warpsmith_extractor::syntax::{Expression, ExpressionKind as Kind};

use crate::builtin::Attempt;
use crate::builtin::analysis::Analysis;

const SECTOR_BYTES: f64 = 32.0;
/// A partly written sector costs more than a partly read one, which L1 keeps for other warps.
const STORE_WEIGHT: f64 = 2.0;
const UNKNOWN_TRIPS: u64 = 64;
const WORTHWHILE_SHARE: f64 = 0.75;

pub(crate) struct Swap<'a> {
    /// The axis that takes the place of `x`.
    pub axis: usize,
    /// Every use of either axis.
    pub builtins: Vec<&'a Expression>,
}

pub(crate) fn check<'a>(analysis: &Analysis<'a>) -> Attempt<Swap<'a>> {
    let (facts, launch) = (analysis.facts, analysis.launch);
    let nodes = analysis.kernel.body.expressions();
    let is_used =
        |axis| nodes.iter().any(|node| matches!(node.kind, Kind::Builtin(_, used) if used == axis));
    let others = (1..3).filter(|&axis| is_used(axis) && launch.block[axis] > 1);
    let Some(axis) = others.min_by(|&a, &b| traffic(facts, a).total_cmp(&traffic(facts, b))) else {
        decline!("the block's threads differ along one axis only");
    };
    require!(
        traffic(facts, axis) < WORTHWHILE_SHARE * traffic(facts, 0),
        "no other axis walks memory more closely than x"
    );
    require!(!analysis.has_block_memory(), "its shared memory is laid out for the present axes");
    for node in &nodes {
        if let Kind::Call { name, is_pure: false } = &node.kind {
            require!(name.starts_with("atomic"), "{name} may depend on how threads form warps");
        }
        require!(!node.ty.is_volatile, "volatile memory may depend on how threads form warps");
    }
    let is_swapped = |node: &&Expression| match node.kind {
        Kind::Builtin(_, used) => used == 0 || used == axis,
        _ => false,
    };
    Ok(Swap { axis, builtins: nodes.into_iter().filter(is_swapped).collect() })
}

/// The bytes that a thread makes its warp fetch, if the warp's lanes lie along `axis`.
fn traffic(facts: &KernelFacts, axis: usize) -> f64 {
    let bytes = |access: &Access| {
        let stride = access.thread_strides[axis].map_or(SECTOR_BYTES, |stride| {
            (stride.unsigned_abs() as f64 * f64::from(access.element_bytes)).min(SECTOR_BYTES)
        });
        let loops = access.loops.iter().filter_map(|&at| facts.loops.get(at));
        let trips: f64 = loops.map(|it| it.trip_count.unwrap_or(UNKNOWN_TRIPS) as f64).product();
        stride * trips * if access.kind == AccessKind::Load { 1.0 } else { STORE_WEIGHT }
    };
    facts.accesses.iter().filter(|access| access.space == Space::Global).map(bytes).sum()
}
