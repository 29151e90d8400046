//! Makes the cases of each recorded launch: the launch itself, and variations on it.

use warpsmith_emulator::{Counters, Kernel, Options};
use warpsmith_workload::Sample;

use super::Scope;
use super::reference::{CHEAP_INSTRUCTIONS, Case, Coverage, Extent, Reference, Subject};
use super::sizes::{Integers, Resize};
use super::values::{self, Contents, Values};
use crate::case::{Build, Call, Inputs, LARGEST_SCALAR_BYTES, Origin, Sizes, stopped};
use crate::{Followed, Reason, ReasonKind};

/// The kinds of value that only one small case of each kernel gets.
const UNUSUAL_VALUES: [Values; 6] = [
    Values::Positive,
    Values::Large,
    Values::Negative,
    Values::Tied,
    Values::Offset,
    Values::Spiked,
];
/// Past this much made-up data, a kernel gets no more large cases than its first.
const MOST_FRESH_BYTES: usize = 1 << 30;
const LARGE_CASE_BYTES: usize = 16 << 20;
const LAST_RESORT_BUDGETS: u64 = 4;
/// A launch this small is its own best base for many variations.
pub(super) const TINY_INSTRUCTIONS: u64 = CHEAP_INSTRUCTIONS / 10;

pub(super) struct Builder<'a> {
    pub(super) build: &'a Build,
    pub(super) scope: Scope<'a>,
    /// The most warp instructions that one launch may take to run whole, and that all still may.
    pub(super) budget: u64,
    pub(super) budget_left: u64,
    /// The most for a sample of blocks.
    pub(super) limit: u64,

    pub(super) cases: Vec<Case>,
}

/// What the variations of one launch share.
#[derive(Clone)]
struct Seed<'a> {
    kernel: &'a Kernel,
    origin: Origin,
    call: Call,
    inputs: Inputs,
    contents: Vec<Contents>,
    /// How many faults the original has on the recorded inputs.
    known_faults: usize,
    /// Of the recorded launch.
    counters: Counters,
    /// About how many warp instructions `call` takes.
    instructions: u64,
    /// Whether spare blocks do nothing. A grid in which they would fault then falls short.
    is_guarded: bool,
}

impl Seed<'_> {
    /// Made-up data can make a loop very long, and is then not worth the wait.
    fn cheap_extent(&self, expected_instructions: u64) -> Extent {
        let (budget, counters) = (CHEAP_INSTRUCTIONS, self.counters);
        Extent { expected_instructions, budget, limit: 4 * budget, counters }
    }
}

impl Builder<'_> {
    pub(super) fn add_launch(
        &mut self,
        origin: Origin,
        place: &str,
        call: Call,
        sample: &Sample,
    ) -> Result<(), Reason> {
        let inputs = Inputs::named(&call, sample, self.scope.parameter_names);
        let is_first = self.cases.iter().all(|case| case.call.symbol != call.symbol);
        let counters = self.build.profile(&call, &inputs, self.limit)?.counters;
        let reference = self.reference(&call, &inputs, self.full_extent(counters))?;
        let is_tiny = reference.warp_instructions <= TINY_INSTRUCTIONS;
        let seed = Seed {
            kernel: self.build.kernel(&call.symbol)?,
            origin,
            call: call.clone(),
            inputs: inputs.clone(),
            contents: reference.contents.clone(),
            known_faults: reference.faults.len(),
            counters,
            instructions: reference.warp_instructions,
            is_guarded: false,
        };
        let label =
            format!("{place}{} inputs", if sample.synthetic { "synthetic" } else { "recorded" });
        self.push(Case { label, origin, is_recorded: true, call, inputs, reference });
        if (is_first || self.has_room(&seed.inputs, &[]))
            && let Some(case) =
                self.ordinary(&seed, &seed.call, &seed.inputs, self.full_extent(counters))
        {
            self.push(Case { label: format!("{place}{}", case.label), ..case });
        }
        if is_first {
            self.add_variations(seed.clone(), is_tiny);
            self.add_last_resort(&seed);
        }
        Ok(())
    }

    fn add_variations(&mut self, mut seed: Seed<'_>, is_tiny: bool) {
        let integers = Integers::of(seed.kernel, &seed.call, &seed.inputs);
        let mut cases: Vec<Case> = integers
            .shrunken()
            .iter()
            .filter_map(|resize| self.resized(&seed, resize, None))
            .collect();
        seed.is_guarded = cases.iter().any(|case| {
            let mut wider = case.call.clone();
            for (size, old) in wider.launch.grid.iter_mut().zip(seed.call.launch.grid) {
                *size = size.saturating_mul(old.min(2));
            }
            wider != case.call && self.differs(case, &wider) == Some(false)
        });
        // An original with no guards, or a grid that rounds down, runs only at round sizes.
        if cases.iter().all(|case| case.origin.sizes != Sizes::Lifted) {
            cases.extend(integers.rounded().iter().find_map(|resize| self.lifted(&seed, resize)));
        }
        let small = cases
            .iter()
            .find(|case| matches!(case.origin.sizes, Sizes::Other | Sizes::Lifted))
            .filter(|_| !is_tiny && !self.scope.has_fixed_grid);
        let small = small.map(|case| {
            (case.origin, case.call.clone(), case.inputs.clone(), case.reference.warp_instructions)
        });
        cases.extend(
            integers
                .grown()
                .iter()
                .filter_map(|sizes| sizes.iter().find_map(|size| self.grown(&seed, size))),
        );
        cases.extend(
            integers
                .one_less()
                .filter(|_| self.scope.has_fixed_grid)
                .and_then(|resize| self.one_less(&seed, &resize)),
        );

        let seed = small.into_iter().fold(seed, |seed, (origin, call, inputs, instructions)| {
            Seed { instructions, origin, call, inputs, ..seed }
        });
        for values in UNUSUAL_VALUES {
            if !self.has_room(&seed.inputs, &cases) {
                break;
            }
            // A candidate may well give a number where the original overflows.
            let case = self.fresh(
                &seed,
                &seed.call,
                &seed.inputs,
                values,
                seed.cheap_extent(seed.instructions),
            );
            cases.extend(case.filter(|case| case.reference.coverage == Coverage::Results));
        }
        cases.extend(integers.nudged().iter().filter_map(|resize| self.nudged(&seed, resize)));
        cases.into_iter().for_each(|case| self.push(case));
    }

    /// Whether one more case like `inputs` fits in memory, beside those that are kept or `pending`.
    fn has_room(&self, inputs: &Inputs, pending: &[Case]) -> bool {
        let bytes =
            |inputs: &Inputs| inputs.buffers.iter().map(|buffer| buffer.bytes.len()).sum::<usize>();
        let fresh = self.cases.iter().chain(pending).filter(|case| !case.is_recorded);
        bytes(inputs) < LARGE_CASE_BYTES
            || fresh.fold(bytes(inputs), |sum, case| sum + bytes(&case.inputs)) <= MOST_FRESH_BYTES
    }

    /// Where sizes cannot be varied and no GPU runs the launch, it is worth more than the budget.
    fn add_last_resort(&mut self, seed: &Seed<'_>) {
        let budget = self.budget.saturating_mul(LAST_RESORT_BUDGETS);
        let is_whole =
            |case: &Case| case.call.symbol == seed.call.symbol && case.reference.is_whole;
        if self.scope.has_gpu || seed.instructions > budget || self.cases.iter().any(is_whole) {
            return;
        }
        let extent =
            Extent { budget, limit: budget.saturating_mul(2), ..self.full_extent(seed.counters) };
        if let Some(case) = self.ordinary(seed, &seed.call, &seed.inputs, extent) {
            self.push(case);
        }
    }

    fn reference(&self, call: &Call, inputs: &Inputs, extent: Extent) -> Result<Reference, Reason> {
        let Scope { rules, parameter_names, .. } = self.scope;
        Reference::of(Subject { build: self.build, inputs, rules, parameter_names }, call, extent)
    }

    fn push(&mut self, case: Case) {
        self.budget_left = self
            .budget_left
            .saturating_sub(u64::from(case.reference.is_whole) * case.reference.warp_instructions);
        self.cases.push(case);
    }

    fn full_extent(&self, counters: Counters) -> Extent {
        Extent {
            expected_instructions: counters.warp_instructions,
            budget: self.budget.min(self.budget_left.max(CHEAP_INSTRUCTIONS)),
            limit: self.limit.saturating_mul(4),
            counters,
        }
    }

    /// For a launch at other sizes, if it ends soon and with no fault.
    fn whole_extent(
        &self,
        seed: &Seed<'_>,
        call: &Call,
        inputs: &Inputs,
    ) -> Result<Extent, Reason> {
        let options = Options { instruction_limit: Some(CHEAP_INSTRUCTIONS), ..Options::default() };
        let outcome = self.build.run(call, inputs, &options)?.outcome;
        stopped(&outcome).map_or(Ok(seed.cheap_extent(outcome.warp_instructions)), Err)
    }

    /// A case with new values, if the original has no new fault on it and gives numbers.
    fn fresh(
        &self,
        seed: &Seed<'_>,
        call: &Call,
        inputs: &Inputs,
        values: Values,
        extent: Extent,
    ) -> Option<Case> {
        let mut tried: Option<(Call, Inputs)> = None;
        [true, false].into_iter().find_map(|boldly| {
            let (call, inputs) =
                values::refresh(seed.kernel, (call, inputs), &seed.contents, values, boldly);
            let is_same = |(old_call, old): (Call, Inputs)| {
                old_call == call
                    && old.buffers.iter().zip(&inputs.buffers).all(|(a, b)| a.bytes == b.bytes)
            };
            if tried.replace((call.clone(), inputs.clone())).is_some_and(is_same) {
                return None;
            }
            let reference = self
                .reference(&call, &inputs, extent)
                .inspect_err(|why| tracing::debug!(%why, "dropping a case"))
                .ok()?;
            let is_usable = reference.faults.len() <= seed.known_faults
                && reference.coverage != Coverage::MostlyNotFinite;
            is_usable.then(|| Case {
                label: values.label().to_owned(),
                origin: seed.origin,
                is_recorded: false,
                call,
                inputs,
                reference,
            })
        })
    }

    fn ordinary(
        &self,
        seed: &Seed<'_>,
        call: &Call,
        inputs: &Inputs,
        extent: Extent,
    ) -> Option<Case> {
        [Values::Signed, Values::Positive]
            .into_iter()
            .find_map(|values| self.fresh(seed, call, inputs, values, extent))
    }

    /// With no `extent`, only a launch that is cheap to run whole.
    fn fitted(
        &self,
        seed: &Seed<'_>,
        resize: &Resize,
        grid: [u32; 3],
        extent: Option<Extent>,
    ) -> Option<Case> {
        let mut call = resize.applied(&seed.call);
        call.launch.grid = grid;
        let case = [true, false].into_iter().find_map(|exactly| {
            let (call, inputs) = resize.inputs(&call, &seed.inputs, &seed.contents, exactly);
            match extent.map_or_else(|| self.whole_extent(seed, &call, &inputs), Ok) {
                Ok(extent) => self.ordinary(seed, &call, &inputs, extent).map(Some),
                // Other buffers would not make it shorter.
                Err(reason) => (reason.kind == ReasonKind::Timeout).then_some(None),
            }
        });
        let case = case.flatten().filter(Case::has_results)?;
        Some(Case { label: resize.label(self.scope.parameter_names), ..case })
    }

    fn resized(&self, seed: &Seed<'_>, resize: &Resize, grown_axis: Option<usize>) -> Option<Case> {
        match self.in_spare_grid(seed, resize, grown_axis) {
            Some(mut case) if case.origin.sizes == Sizes::Other => {
                let own = &case.call.launch;
                let followed = self.followed(seed, &case.call);
                let Some(call) = followed.filter(|call| call.launch.block == own.block) else {
                    return Some(case);
                };
                if self.differs(&case, &call) == Some(false) {
                    (case.call, case.origin.sizes) = (call, Sizes::Lifted);
                } else if call.launch.grid.iter().zip(own.grid).any(|(&host, own)| host > own) {
                    return self.lifted(seed, resize);
                }
                // Otherwise the host's grid falls short, as one that swaps its axes does.
                Some(case)
            }
            other => self.lifted(seed, resize).or(other),
        }
    }

    /// Blocks that the grid has to spare must do nothing, or else the sizes do not define the result.
    fn in_spare_grid(
        &self,
        seed: &Seed<'_>,
        resize: &Resize,
        grown_axis: Option<usize>,
    ) -> Option<Case> {
        let grid = |slack| resize.grid(seed.call.launch.grid, grown_axis, slack);
        let mut case = self.fitted(seed, resize, grid(2), None)?;
        let mut snug = case.call.clone();
        snug.launch.grid = grid(1);
        // One size may run along several axes, and a grid that grew along one then falls short.
        let falls_short = |axis: usize| {
            let mut wider = case.call.clone();
            wider.launch.grid[axis] = wider.launch.grid[axis].saturating_mul(2);
            resize.grows()
                && seed.call.launch.grid[axis] > 1
                && self.differs(&case, &wider) != Some(false)
        };
        case.origin.sizes = if self.differs(&case, &snug) == Some(false) && !(0..3).any(falls_short)
        {
            Sizes::Other
        } else {
            Sizes::OtherInSameGrid
        };
        Some(case)
    }

    /// Whether the original gives another result with `call`; `None` if it faults or takes far longer.
    fn differs(&self, case: &Case, call: &Call) -> Option<bool> {
        let limit = 4 * case.reference.warp_instructions + CHEAP_INSTRUCTIONS;
        let options = Options { instruction_limit: Some(limit), ..Options::default() };
        let run = self.build.run(&case.reference.defined(call), &case.inputs, &options).ok()?;
        stopped(&run.outcome)
            .is_none()
            .then(|| case.reference.mismatch(&case.inputs, &run.outputs, false).is_some())
    }

    /// `call` in the geometry that the host would give it.
    fn followed(&self, seed: &Seed<'_>, call: &Call) -> Option<Call> {
        let Followed::Launch(launch) = self.scope.host.follow(&seed.call, &call.launch.args) else {
            return None;
        };
        // A tree in shared memory is seldom meant for any block, whatever the host would launch.
        let is_tree_safe = launch.block == seed.call.launch.block
            || launch.block.iter().all(|size| size.is_power_of_two())
            || seed.kernel.static_shared_bytes + launch.dynamic_shared_bytes == 0;
        is_tree_safe.then(|| Call { launch, ..call.clone() })
    }

    /// For an original whose result depends on its geometry.
    fn lifted(&self, seed: &Seed<'_>, resize: &Resize) -> Option<Case> {
        let (call, inputs) =
            resize.inputs(&resize.applied(&seed.call), &seed.inputs, &seed.contents, true);
        let call = self.followed(seed, &call)?;
        let extent = self.whole_extent(seed, &call, &inputs).ok()?;
        let mut case = self.ordinary(seed, &call, &inputs, extent).filter(Case::has_results)?;
        // In a buffer that is too long, the original may write past its real end unseen.
        let is_cut = |at: usize| {
            let old_bytes = seed.inputs.buffers[at].bytes.len();
            case.reference.outputs[at] == case.inputs.buffers[at].bytes
                || old_bytes <= LARGEST_SCALAR_BYTES
                || seed.contents[at]
                    .element
                    .is_some_and(|element| resize.new_length(old_bytes, element).is_some())
        };
        // A host's grid falls short if more blocks along an axis would do more work with no fault.
        let falls_short = |axis: usize| {
            let mut wider = case.call.clone();
            wider.launch.grid[axis] = wider.launch.grid[axis].saturating_mul(2);
            seed.call.launch.grid[axis].max(call.launch.grid[axis]) > 1
                && self.differs(&case, &wider).unwrap_or(seed.is_guarded && resize.grows())
        };
        let is_defined = (0..inputs.buffers.len()).all(is_cut) && !(0..3).any(falls_short);
        case.origin.sizes = if is_defined { Sizes::Lifted } else { Sizes::OtherInSameGrid };
        case.label = resize.label(self.scope.parameter_names);
        Some(case)
    }

    /// Which axis, if any, the size runs along is found by trial: along the right one, the original
    /// does about twice the work as at half the size.
    fn grown(&self, seed: &Seed<'_>, [resize, half]: &[Resize; 2]) -> Option<Case> {
        let axes = (0..3).filter(|&axis| axis == 0 || seed.call.launch.grid[axis] > 1).map(Some);
        std::iter::once(None).chain(axes).find_map(|axis| {
            let case = self
                .resized(seed, resize, axis)
                .filter(|case| case.origin.sizes != Sizes::OtherInSameGrid)?;
            if case.origin.sizes == Sizes::Lifted {
                return Some(case);
            }
            let work = |call: &Call| {
                let options = Options {
                    count: true,
                    instruction_limit: Some(self.limit),
                    ..Options::default()
                };
                let counters = self.build.run(call, &case.inputs, &options).ok()?.outcome.counters;
                Some(counters.global_sectors_ideal + counters.global_atomic_lanes)
            };
            (10 * work(&case.call)? >= 14 * work(&half.applied(&case.call))?).then_some(case)
        })
    }

    fn one_less(&self, seed: &Seed<'_>, resize: &Resize) -> Option<Case> {
        let mut case = self.fitted(
            seed,
            resize,
            seed.call.launch.grid,
            Some(self.full_extent(seed.counters)),
        )?;
        let is_guarded = case
            .inputs
            .buffers
            .iter()
            .zip(&seed.inputs.buffers)
            .all(|(new, old)| new.bytes.len() < old.bytes.len());
        case.origin.sizes = Sizes::OneLess { is_guarded };
        case.label += " in the same grids";
        Some(case)
    }

    fn nudged(&self, seed: &Seed<'_>, resize: &Resize) -> Option<Case> {
        let mut case = self
            .ordinary(
                seed,
                &resize.applied(&seed.call),
                &seed.inputs,
                seed.cheap_extent(seed.instructions),
            )
            .filter(Case::has_results)?;
        let launch = &seed.call.launch;
        // A count of channels or batches may be the grid's only source, and 0 of them is no launch.
        let may_set_geometry = resize.0.iter().any(|change| {
            launch.grid.iter().chain(&launch.block).any(|&size| u64::from(size) == change.old)
        });
        case.origin.sizes = if may_set_geometry { Sizes::OtherInSameGrid } else { Sizes::Other };
        case.label = resize.label(self.scope.parameter_names);
        Some(case)
    }
}
