//! Hints for accesses whose lanes lie far apart in global memory.

use super::{Advisor, arrays, hint, is_scattered, total, traffic, traffic_at};
use crate::analysis::listing;
use crate::facts::{Access, Carries, Hint, HintKind, Space};

/// Swapping axes must mend this much more than it breaks.
const CLEAR_GAIN: f64 = 1.5;

impl Advisor<'_> {
    /// The cheapest remedy that fits: other axes, a loop across the lanes, or shared memory.
    pub(super) fn coalesce(&self) -> Option<Hint> {
        let global: Vec<_> =
            self.facts.accesses.iter().filter(|it| it.space == Space::Global).collect();
        let scattered: Vec<_> = global.iter().copied().filter(|it| is_scattered(it)).collect();
        let worst = scattered.iter().rev().max_by(|a, b| a.weight().total_cmp(&b.weight()))?;

        let changed_by_swap = global.iter().filter(|it| is_scattered(it) == is_dense_along_y(it));
        let (mended, broken): (Vec<_>, Vec<_>) =
            changed_by_swap.partition(|it| is_dense_along_y(it));
        let weight = |accesses: &[&Access]| accesses.iter().map(|it| it.weight()).sum::<f64>();
        let reads_y = self.analysis.model.used_axes()[1];
        if reads_y && weight(&mended) > CLEAR_GAIN * weight(&broken) {
            return Some(self.swap_axes(worst, &global));
        }
        self.spread_loop(worst, &scattered).or_else(|| {
            let why = format!(
                "{}; swapping the axes would scatter {}, so turn a tile around in shared memory",
                evidence(worst),
                arrays(&broken)
            );
            let applies = reads_y && is_dense_along_y(worst);
            applies.then(|| {
                hint(HintKind::Tile, worst.line, why, self.regrouping_threads(), waste(&mended))
            })
        })
    }

    fn swap_axes(&self, worst: &Access, global: &[&Access]) -> Hint {
        let why = format!(
            "{}; along threadIdx.y it is contiguous, so swap the x and y axes",
            evidence(worst)
        );
        let sectors_after = |access: &Access| {
            let bytes_apart =
                access.thread_strides[1].map(|it| it as f64 * f64::from(access.element_bytes));
            bytes_apart.map_or(32.0, |bytes| bytes.abs().clamp(1.0, 32.0))
        };
        let before = |access| traffic(access).or(traffic_at(access, 32.0));
        let saves = total(global, |it| Some(before(it)? - traffic_at(it, sectors_after(it))?));
        hint(HintKind::Interchange, worst.line, why, self.regrouping_threads(), saves)
    }

    fn spread_loop(&self, worst: &Access, scattered: &[&Access]) -> Option<Hint> {
        let mut strides = worst.loops.iter().zip(&worst.loop_strides);
        let (&position, _) = strides.rfind(|(_, stride)| matches!(stride, Some(1 | -1)))?;
        let about = &self.facts.loops[position];
        let why = format!(
            "{}; it is contiguous along {}, so spread that loop over the lanes of a warp",
            evidence(worst),
            self.loop_name(position)
        );
        let (legal, reason) = match about.carries {
            Carries::Dependence => {
                (Some(false), format!("it carries {}", listing(about.carried.clone())))
            }
            _ if about.has_barrier => (None, "it holds a barrier".to_owned()),
            Carries::None => (Some(true), "its iterations are independent".to_owned()),
            Carries::Reduction => (
                Some(true),
                "it only accumulates, though a new order rounds differently".to_owned(),
            ),
            Carries::Unknown => (None, "its iterations may depend on each other".to_owned()),
        };
        let inside: Vec<_> =
            scattered.iter().copied().filter(|it| it.loops.contains(&position)).collect();
        Some(hint(HintKind::Interchange, about.line, why, (legal, reason), waste(&inside)))
    }
}

fn is_dense_along_y(access: &Access) -> bool {
    matches!(access.thread_strides[1], Some(-1..=1))
}

fn evidence(access: &Access) -> String {
    let text = access.text();
    match access.sectors_per_request.zip(access.sectors_per_request_ideal) {
        Some((sectors, ideal)) => {
            format!("{text} takes {sectors} sectors a request where {ideal} would do")
        }
        None => {
            let stride = access.lane_stride_formula.as_deref().unwrap_or("many");
            format!("neighbouring lanes of {text} lie {stride} elements apart")
        }
    }
}

/// The bytes moved beyond the ideal.
fn waste(accesses: &[&Access]) -> Option<f64> {
    total(accesses, |it| Some(traffic(it)? - traffic_at(it, it.sectors_per_request_ideal?.into())?))
}
