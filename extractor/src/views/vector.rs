//! A kernel as a fixed list of named numbers, for tables and learned models.

use crate::facts::*;

type Column = (&'static str, fn(&KernelFacts) -> Option<f64>);

/// New columns go at the end.
const COLUMNS: [Column; 48] = [
    ("threads", |it| extent(it, "")),
    ("threads_per_block", |it| extent(it, "threadIdx")),
    ("axes_used", |it| count(&it.axes, |axis| axis.used)),
    ("loops", |it| count(&it.loops, |_| true)),
    ("loop_depth", |it| Some(it.loops.iter().map(|it| it.depth).max().unwrap_or(0).into())),
    ("loops_affine", |it| count(&it.loops, |it| it.affine)),
    ("loops_parallel", |it| count(&it.loops, |it| it.parallel)),
    ("loops_reduction", |it| count(&it.loops, |it| it.carries == Carries::Reduction)),
    ("loops_dependence", |it| count(&it.loops, |it| it.carries == Carries::Dependence)),
    ("loops_unknown", |it| count(&it.loops, |it| it.carries == Carries::Unknown)),
    ("loops_early_exit", |it| count(&it.loops, |it| it.early_exit)),
    ("trip_count_max", |it| Some(it.loops.iter().filter_map(|it| it.trip_count_max).max()? as f64)),
    ("global_loads", |it| accesses(it, Space::Global, AccessKind::Load)),
    ("global_stores", |it| accesses(it, Space::Global, AccessKind::Store)),
    ("shared_loads", |it| accesses(it, Space::Shared, AccessKind::Load)),
    ("shared_stores", |it| accesses(it, Space::Shared, AccessKind::Store)),
    ("local_accesses", |it| count(&it.accesses, |it| it.space == Space::Local)),
    ("constant_loads", |it| accesses(it, Space::Constant, AccessKind::Load)),
    ("atomics", |it| count(&it.accesses, |it| it.kind == AccessKind::Atomic)),
    ("accesses_static", |it| Some(it.summary.static_addresses.into())),
    ("accesses_affine", |it| count(&it.accesses, |it| it.affine)),
    ("accesses_broadcast", |it| count(&it.accesses, |it| it.lane_stride == Some(0))),
    ("accesses_unit_stride", |it| count(&it.accesses, |it| matches!(it.lane_stride, Some(1 | -1)))),
    ("sectors_per_request_mean", |it| mean(it, |it| it.sectors_per_request)),
    ("sectors_per_request_ideal_mean", |it| mean(it, |it| it.sectors_per_request_ideal)),
    ("bank_ways_mean", |it| mean(it, |it| it.bank_ways)),
    ("reuse_in_thread_max", |it| {
        Some(it.accesses.iter().filter_map(|it| it.reuse_in_thread).max()? as f64)
    }),
    ("reuse_in_block_max", |it| {
        Some(it.accesses.iter().filter_map(|it| it.reuse_in_block).max()? as f64)
    }),
    ("dependences_in_thread", |it| count(&it.dependences, |it| !it.between_threads)),
    ("dependences_between_threads", |it| count(&it.dependences, |it| it.between_threads)),
    ("dependences_uncertain", |it| count(&it.dependences, |it| !it.certain)),
    ("thread_safe", |it| match it.thread_safety {
        ThreadSafety::Unknown => None,
        known => Some(f64::from(known == ThreadSafety::Safe)),
    }),
    ("barriers", |it| count(&it.summary.barriers, |_| true)),
    ("uses_warp_exchange", |it| Some(it.summary.uses_warp_exchange.into())),
    ("static_shared_bytes", |it| Some(it.summary.static_shared_bytes as f64)),
    ("local_bytes", |it| Some(it.summary.local_bytes as f64)),
    ("flops", |it| Some(it.summary.flops? as f64)),
    ("global_bytes", |it| Some(it.summary.global_bytes? as f64)),
    ("footprint_bytes", |it| Some(it.summary.footprint_bytes? as f64)),
    ("arithmetic_intensity", |it| it.summary.arithmetic_intensity),
    ("hints_tile", |it| hints(it, HintKind::Tile)),
    ("hints_interchange", |it| hints(it, HintKind::Interchange)),
    ("hints_vectorize", |it| hints(it, HintKind::Vectorize)),
    ("hints_fuse", |it| hints(it, HintKind::Fuse)),
    ("hints_unroll", |it| hints(it, HintKind::Unroll)),
    ("hints_pad", |it| hints(it, HintKind::Pad)),
    ("hints_restrict", |it| hints(it, HintKind::Restrict)),
    ("hints_accumulate", |it| hints(it, HintKind::Accumulate)),
];

impl KernelFacts {
    /// The columns of [`KernelFacts::feature_vector`].
    pub fn feature_names() -> [&'static str; COLUMNS.len()] {
        COLUMNS.map(|column| column.0)
    }

    /// NaN stands for unknown.
    pub fn feature_vector(&self) -> [f64; COLUMNS.len()] {
        COLUMNS.map(|column| column.1(self).unwrap_or(f64::NAN))
    }
}

fn count<T>(items: &[T], test: fn(&T) -> bool) -> Option<f64> {
    Some(items.iter().filter(|item| test(item)).count() as f64)
}

fn accesses(facts: &KernelFacts, space: Space, kind: AccessKind) -> Option<f64> {
    Some(facts.accesses.iter().filter(|it| (it.space, it.kind) == (space, kind)).count() as f64)
}

fn hints(facts: &KernelFacts, kind: HintKind) -> Option<f64> {
    Some(facts.hints.iter().filter(|it| it.kind == kind && it.legal != Some(false)).count() as f64)
}

fn extent(facts: &KernelFacts, prefix: &str) -> Option<f64> {
    let axes = facts.axes.iter().filter(|axis| axis.name.starts_with(prefix));
    let known = facts.axes.iter().any(|axis| axis.extent.is_some());
    known.then(|| axes.filter_map(|axis| axis.extent).map(|extent| extent as f64).product())
}

/// Weighted by executions, where they are known.
fn mean(facts: &KernelFacts, of: fn(&Access) -> Option<u32>) -> Option<f64> {
    let weighted =
        |access: &Access| Some((f64::from(of(access)?), access.executions.unwrap_or(1) as f64));
    let (sum, weight) = (facts.accesses.iter().filter_map(weighted))
        .fold((0.0, 0.0), |(sum, all), (value, weight)| (sum + value * weight, all + weight));
    (weight > 0.0).then(|| sum / weight)
}
