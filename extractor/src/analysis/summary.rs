//! Totals for a whole launch, and the thread and block axes.

use std::collections::BTreeMap;

use super::Analysis;
use crate::facts::{Access, Axis, Space, Summary};
use crate::flow::Flow;
use crate::ir::{Binary, BlockId, Builtin, Effect, Op, Type, Value};
use crate::memory::Root;
use crate::symbolic::{Cond, Kind, Point, Poly, Range, Variation};

const SAMPLES: u32 = 256;

impl Analysis<'_> {
    /// How often a block runs in the whole launch.
    pub(super) fn executions(&self, block: BlockId) -> Option<f64> {
        let extents = self.model.extents()?;
        let key = (self.model.flow.innermost(block), self.model.guard(block));
        if let Some(&known) = self.executions.borrow().get(&key) {
            return known;
        }
        let threads: f64 = extents.iter().map(|&extent| extent as f64).product();
        let count = self.mean_per_thread(block, &key.1, extents).map(|mean| mean * threads);
        self.executions.borrow_mut().insert(key, count);
        count
    }

    /// Averages over evenly spread threads and iterations.
    fn mean_per_thread(&self, block: BlockId, guard: &Cond, extents: [i128; 6]) -> Option<f64> {
        let (model, nest) = (self.model, self.model.flow.nest(block));
        let lengths_differ =
            nest.iter().any(|&id| model.loops[id].most_trips != model.loops[id].fewest_trips);
        let samples = if lengths_differ || *guard != Cond::TRUE { SAMPLES } else { 1 };
        let mut total = 0.0;
        for sample in 0..samples {
            let pick =
                |dimension: usize, count: i128| (spread(sample, dimension) * count as f64) as i128;
            let index = std::array::from_fn(|axis| pick(axis, extents[axis]));
            let (mut point, mut weight) = (Point { index: Some(index), ..Point::default() }, 1.0);
            for (depth, &id) in nest.iter().enumerate() {
                let form = &model.loops[id];
                let same_everywhere =
                    form.most_trips.filter(|_| form.most_trips == form.fewest_trips);
                let trips =
                    same_everywhere.or_else(|| model.trips_at(id, &point)).or(form.most_trips)?;
                weight *= trips as f64;
                point.iterations.push((id, pick(6 + depth, trips)));
            }
            total += if point.holds(guard) == Some(false) { 0.0 } else { weight };
        }
        Some(total / f64::from(samples))
    }

    pub(super) fn summary(&self, accesses: &[Access]) -> Summary {
        let (kernel, flow) = (self.model.kernel, &self.model.flow);
        let values = || Flow::values_in(kernel, &flow.order).map(|id| &kernel[id]);
        let shared = || kernel.globals.iter().filter(|global| global.space == Space::Shared);
        let flops = flow.order.iter().try_fold(0.0, |sum, &block| {
            match kernel.blocks[block].values.iter().filter(|&&id| is_flop(&kernel[id])).count() {
                0 => self.model.launch.map(|_| sum),
                count => Some(sum + self.executions(block)? * count as f64),
            }
        });
        let mut global = accesses.iter().filter(|access| access.space == Space::Global);
        let global_bytes =
            global.try_fold(0, |sum: u64, access| Some(sum.saturating_add(bytes_moved(access)?)));
        let global_bytes = self.model.launch.and(global_bytes);
        let footprint_bytes = global_bytes.and_then(|_| self.footprint(accesses));
        let per = |bytes: Option<u64>| Some(flops? / bytes.filter(|&bytes| bytes > 0)? as f64);
        let local = |value: &Value| match value.op {
            Op::Alloca { bytes } if value.variable.is_some() => bytes,
            _ => 0,
        };
        Summary {
            static_addresses: accesses.iter().filter(|access| access.static_address).count() as u32,
            static_shared_bytes: shared().map(|global| global.bytes).fold(0, u64::saturating_add),
            uses_dynamic_shared: shared().any(|global| global.bytes == 0),
            local_bytes: values().map(local).fold(0, u64::saturating_add),
            barriers: values()
                .filter(|value| value.op == Op::Barrier)
                .map(|value| value.place.line)
                .collect(),
            uses_warp_exchange: values().any(Value::is_warp_exchange),
            flops: flops.map(|flops| flops.round() as u64),
            global_bytes,
            footprint_bytes,
            arithmetic_intensity: per(global_bytes),
            peak_arithmetic_intensity: per(footprint_bytes),
        }
    }

    /// For each array, read and written: the least of its span, its size and the bytes moved.
    fn footprint(&self, accesses: &[Access]) -> Option<u64> {
        let mut arrays: BTreeMap<(Root, bool), (Range, u64)> = BTreeMap::new();
        for (site, access) in
            self.listed_sites().zip(accesses).filter(|it| it.1.space == Space::Global)
        {
            let offset =
                self.model.offset(site).map_or(Range::ANY, |it| self.model.bounded_range(&it));
            let span = offset + Range::new(0, i128::from(access.element_bytes) - 1);
            let reuse = access
                .reuse_in_thread
                .unwrap_or(1)
                .saturating_mul(access.reuse_in_block.unwrap_or(1));
            let entry = arrays.entry((*site.roots.first()?, site.writes())).or_insert((span, 0));
            *entry =
                (entry.0.hull(span), entry.1.saturating_add(bytes_moved(access)? / reuse.max(1)));
        }
        let bytes = arrays.into_iter().map(|((root, _), (span, moved))| {
            let span = u64::try_from(span.high - span.low + 1).unwrap_or(u64::MAX);
            moved.min(span).min(self.model.memory.allocation_bytes(root).unwrap_or(u64::MAX))
        });
        Some(bytes.fold(0, u64::saturating_add))
    }

    pub(super) fn axes(&self) -> Vec<Axis> {
        let used = self.model.used_axes();
        let axis = |axis: usize| {
            let extent = self.model.extents().map(|extents| extents[axis] as u64);
            let name =
                if axis < 3 { Builtin::ThreadIdx(axis) } else { Builtin::BlockIdx(axis - 3) }
                    .name();
            (used[axis] || extent > Some(1)).then(|| Axis {
                name,
                extent,
                var: self.axis_variable(axis),
                used: used[axis],
            })
        };
        (0..6).rev().filter_map(axis).collect()
    }

    /// Prefers the variable that joins a block's and a thread's index to one that copies either.
    fn axis_variable(&self, axis: usize) -> Option<String> {
        let model = self.wording.0;
        let pair = Variation::axis(axis % 3) | Variation::axis(axis % 3 + 3);
        let named = Flow::values_in(model.kernel, &model.flow.order).filter_map(|id| {
            let value = &model.kernel[id];
            let variable = value.variable.as_ref().filter(|_| matches!(value.ty, Type::Int(_)))?;
            let formula: Poly = model.formula(id, value.block?);
            let variation = formula.variation().without(Variation::SYMBOLS);
            let plain = formula
                .atoms()
                .all(|atom| matches!(atom.kind(), Kind::Index { .. } | Kind::Extent { .. }));
            (plain && (variation == pair || variation == Variation::axis(axis)))
                .then_some((variation != pair, &variable.name))
        });
        named.min_by_key(|candidate| candidate.0).map(|candidate| candidate.1.clone())
    }
}

pub(super) fn bytes_moved(access: &Access) -> Option<u64> {
    Some(access.executions?.saturating_mul(access.element_bytes.into()))
}

fn is_flop(value: &Value) -> bool {
    let computes = match &value.op {
        Op::Binary(_) | Op::Atomic { combines: Some(Binary::Add), .. } => true,
        Op::Call { name, effect: Effect::Pure } => {
            name.starts_with("__nv_") || name.starts_with("llvm.")
        }
        _ => false,
    };
    computes && matches!(value.ty, Type::Float(_))
}

/// A point of a low-discrepancy sequence in `[0, 1)`: multiples of the roots of primes.
fn spread(sample: u32, dimension: usize) -> f64 {
    const PRIMES: [f64; 12] = [2., 3., 5., 7., 11., 13., 17., 19., 23., 29., 31., 37.];
    (f64::from(sample) * PRIMES[dimension % PRIMES.len()].sqrt()).fract()
}
