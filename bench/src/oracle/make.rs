//! Turns a recipe into a case. It is kept only if the original runs on it with no new fault.

use std::sync::Arc;

use warpsmith_emulator::{Coverage, Fault, FaultKind, Options};

use super::recipe::{Change, Recipe};
use super::reference::{CHEAP_INSTRUCTIONS, Extent, Reference, Results};
use super::seed::{WATCHED_INSTRUCTIONS, watch};
use super::sized::SizedCall;
use super::values::Values;
use super::{Case, Original, Seed};
use crate::ReasonKind;
use crate::case::{Call, Inputs, pointer};
use crate::oracle::host::Variation;
use crate::plan::Run;

/// Filling, copying and comparing this many bytes takes about as long as a warp instruction.
const BYTES_PER_INSTRUCTION: usize = 16;
/// What a case costs however small it is.
const LEAST_COST: u64 = 10_000;
/// What a buffer of unknown shape starts with at other sizes.
const FIRST_TRIED_BYTES: usize = 256 << 10;
const MOST_GROWTHS: usize = 12;

/// A case that is not the program's own.
pub(crate) struct MadeUp {
    pub(crate) case: Case,
    pub(crate) recipe: Recipe,
    pub(crate) sizes: Vec<i64>,
    /// The original's.
    pub(crate) coverage: Coverage,
    /// Whether the original stops short of the end of a buffer that it covered in the recording.
    pub(crate) is_short: bool,
    /// In warp instructions.
    pub(crate) cost: u64,
    /// Whether the original does all of its work there, once that was asked.
    pub(super) is_sound: std::sync::OnceLock<bool>,
}

impl MadeUp {
    /// The label, and each float argument that fresh values gave another sign.
    pub(crate) fn full_label(&self, seed: &Seed) -> String {
        let values =
            seed.float_values(&seed.call).into_iter().zip(seed.float_values(&self.case.call));
        let mut label = self.case.label.clone();
        for (scalar, (old, new)) in seed.floats.iter().zip(values) {
            if old * new < 0.0 && !label.contains(&format!("{} = ", scalar.name)) {
                label += &format!(", {} = {}", scalar.name, new as f32);
            }
        }
        label
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unfit {
    /// It would cost more than this.
    Costly(u64),
    /// The original faults or gives no numbers, the host would not launch it, or a promise forbids it.
    Invalid,
}

/// A launch whose buffers are as long as its sizes ask.
struct Fitted {
    call: Call,
    inputs: Inputs,
    lengths: Vec<usize>,
    run: Run,
    is_short: bool,
}

impl Seed {
    /// `most` bounds its cost at other sizes, and the instructions for it to run whole at the recorded ones.
    pub(super) fn make(
        &self,
        original: &Original<'_>,
        recipe: &Recipe,
        most: u64,
    ) -> Result<MadeUp, Unfit> {
        let (mut short, mut unfit) = (None, Unfit::Invalid);
        for sized in self.sized_calls(recipe).into_iter().filter(|sized| self.admits(&sized.sizes))
        {
            match self.fit(original, recipe, &sized, most) {
                Ok(fitted) if fitted.is_short => {
                    // What the host does with its own input stands, even if it leaves work undone.
                    let is_meant = self
                        .sizes
                        .iter()
                        .zip(&sized.sizes)
                        .any(|(size, value)| size.is_input && *value > size.recorded);
                    short.get_or_insert((sized, fitted));
                    if is_meant {
                        break;
                    }
                }
                Ok(fitted) => match self.with_reference(original, recipe, (sized, fitted), most) {
                    Ok(made) => return Ok(made),
                    Err(why) => unfit = why,
                },
                Err(Unfit::Invalid) => {}
                Err(costly) => return Err(costly),
            }
        }
        self.with_reference(original, recipe, short.ok_or(unfit)?, most)
    }

    fn fit(
        &self,
        original: &Original<'_>,
        recipe: &Recipe,
        sized: &SizedCall,
        most: u64,
    ) -> Result<Fitted, Unfit> {
        let is_resized = self.is_resized(&sized.sizes);
        let formulas: Vec<Vec<usize>> =
            self.arrays.iter().map(|array| array.lengths(&self.sizes, &sized.sizes)).collect();
        let first_length = |(at, array): (usize, &super::arrays::Array)| match array.lead {
            Some(lead) if !is_resized => self.inputs.buffers[at].bytes.len() - lead,
            Some(_) if array.has_fixed_length => array.length,
            Some(_) if array.reach.is_indexed_by_data => {
                formulas[at].last().copied().unwrap_or(array.length)
            }
            Some(_) => formulas[at].first().copied().unwrap_or(array.length.min(FIRST_TRIED_BYTES)),
            None => array.length,
        };
        let mut tried: Vec<usize> = self.arrays.iter().enumerate().map(first_length).collect();
        for _ in 0..MOST_GROWTHS + self.arrays.len() {
            let bytes = tried.iter().fold(0_usize, |sum, length| sum.saturating_add(*length));
            let left = most.checked_sub((bytes / BYTES_PER_INSTRUCTION) as u64);
            let left =
                if is_resized { left.ok_or(Unfit::Costly(most))? } else { CHEAP_INSTRUCTIONS };
            let (call, inputs) = self.filled(recipe, sized, &tried).ok_or(Unfit::Invalid)?;
            let launches = original.plan(sized.origin, &call).ok_or(Unfit::Invalid)?;
            if !is_resized && self.instructions > WATCHED_INSTRUCTIONS {
                // Other data can make a loop run on and on.
                let limit = original.limit.min(self.watched_instructions + WATCHED_INSTRUCTIONS);
                let run = watch(original.build, (&launches, &inputs), self.instructions, limit)
                    .map_err(|why| match why.kind {
                        ReasonKind::Timeout => Unfit::Costly(most),
                        _ => Unfit::Invalid,
                    })?;
                return Ok(Fitted { call, inputs, lengths: tried, run, is_short: false });
            }
            let options = Options { instruction_limit: Some(left), ..Options::default() };
            let run =
                original.build.cover(&launches, &inputs, &options).map_err(|_| Unfit::Invalid)?;
            match run.outcome.faults.last() {
                _ if run.outcome.end == warpsmith_emulator::End::Completed => {
                    let fitted = Fitted { call, inputs, lengths: tried, run, is_short: false };
                    return self.trimmed(fitted, (recipe, sized), &formulas, most);
                }
                Some(fault) if fault.kind == FaultKind::Timeout => return Err(Unfit::Costly(most)),
                Some(fault) => {
                    tracing::trace!(fault.message, ?tried, "the original faults");
                    let (at, length) = self
                        .grown(fault, (recipe, is_resized), &formulas, &tried)
                        .ok_or(Unfit::Invalid)?;
                    tried[at] = length;
                }
                None => break,
            }
        }
        Err(Unfit::Invalid)
    }

    /// The buffer that `fault` overran and the next length to try, if it may be longer.
    fn grown(
        &self,
        fault: &Fault,
        (recipe, is_resized): (&Recipe, bool),
        formulas: &[Vec<usize>],
        tried: &[usize],
    ) -> Option<(usize, usize)> {
        let at =
            self.inputs.names.iter().position(|name| Some(name) == fault.culprit.array.as_ref())?;
        let array = &self.arrays[at];
        if fault.kind != FaultKind::OutOfBounds
            || array.lead.is_none()
            || array.has_fixed_length
            || !(is_resized || array.is_placeholder)
        {
            return None;
        }
        let needed =
            usize::try_from(fault.culprit.offset?).ok()?.checked_sub(self.lead(at, recipe))? + 1;
        let is_longer = |length: &usize| *length > tried[at] && *length >= needed;
        // A table does not grow to fit made-up indices.
        let may_grow = !(recipe.has_other_indices() && array.reach.is_indexed_by_data);
        if !formulas[at].is_empty() {
            let mut lengths = formulas[at].iter().copied().chain(may_grow.then_some(array.length));
            return Some((at, lengths.find(is_longer)?));
        }
        may_grow.then_some((at, (3 * needed.max(tried[at])).next_multiple_of(256)))
    }

    /// Cuts the buffers to the sizes. The case is invalid if the original went past the end of one.
    fn trimmed(
        &self,
        mut fitted: Fitted,
        (recipe, sized): (&Recipe, &SizedCall),
        formulas: &[Vec<usize>],
        most: u64,
    ) -> Result<Fitted, Unfit> {
        let is_resized = self.is_resized(&sized.sizes);
        for (at, array) in self
            .arrays
            .iter()
            .enumerate()
            .filter(|(_, it)| it.lead.is_some() && (is_resized || it.is_placeholder))
        {
            let (lead, reach) = (self.lead(at, recipe), fitted.run.coverage.regions[at]);
            let used = reach.end.max(recipe.least_end_of(at)).saturating_sub(lead);
            let length = array
                .fitted_length(
                    &formulas[at],
                    used,
                    fitted.lengths[at].max(used),
                    reach.is_indexed_by_data,
                )
                .ok_or(Unfit::Invalid)?;
            if (length / BYTES_PER_INSTRUCTION) as u64 > most && length > fitted.lengths[at] {
                return Err(Unfit::Costly(most));
            }
            fitted.is_short |= array.is_left_short(&formulas[at], used);
            if length > fitted.lengths[at] {
                // What the original does not touch still has to be there.
                fitted.lengths[at] = length;
                let (call, inputs) =
                    self.filled(recipe, sized, &fitted.lengths).ok_or(Unfit::Invalid)?;
                (fitted.call, fitted.inputs) = (call, inputs);
            } else if length < fitted.lengths[at] && !array.holds_offsets() {
                fitted.lengths[at] = length;
                Arc::make_mut(&mut fitted.inputs.buffers[at].bytes).truncate(lead + length);
            }
        }
        Ok(fitted)
    }

    fn with_reference(
        &self,
        original: &Original<'_>,
        recipe: &Recipe,
        (sized, fitted): (SizedCall, Fitted),
        most: u64,
    ) -> Result<MadeUp, Unfit> {
        let Fitted { call, inputs, lengths, run, is_short } = fitted;
        let is_sampled = !self.is_resized(&sized.sizes) && self.instructions > WATCHED_INSTRUCTIONS;
        let growth = run.outcome.warp_instructions as f64 / self.watched_instructions as f64;
        let expected_instructions = if is_sampled {
            (self.instructions as f64 * growth.max(1.0)) as u64
        } else {
            run.outcome.warp_instructions
        };
        let budget = if is_sampled { most } else { u64::MAX };
        let limit = original
            .limit
            .max(most)
            .min(expected_instructions + CHEAP_INSTRUCTIONS)
            .saturating_mul(4);
        let extent = Extent { expected_instructions, budget, limit, counters: self.counters };
        let launches = original.plan(sized.origin, &call).ok_or(Unfit::Invalid)?;
        let reference = Reference::of(original, (&call, &launches), &inputs, extent)
            .inspect_err(|why| tracing::debug!(%why, "dropping a case"))
            .map_err(|_| Unfit::Invalid)?;
        let is_known =
            |(fault, _): &(Fault, _)| self.known_faults.iter().any(|(kind, _)| *kind == fault.kind);
        let has_new_fault = reference.faults.len() > self.known_faults.len()
            || !reference.faults.iter().all(is_known);
        // A candidate may well give a number where the original overflows.
        let has_odd_floats = recipe.all_values().any(|it| !Values::ORDINARY.contains(&it))
            || recipe.changes.iter().any(|change| match *change {
                Change::Plant { buffer, .. }
                | Change::Peak { buffer, .. }
                | Change::Keys { buffer, .. }
                | Change::Layout { buffer, .. } => self.arrays[buffer].integers.is_none(),
                Change::Between { .. }
                | Change::SharedLayout(_)
                | Change::Beyond { .. }
                | Change::Float { .. } => true,
                _ => false,
            });
        let gives_numbers = match reference.results {
            _ if recipe.special_value().is_some() => true,
            Results::MostlyNotFinite => false,
            Results::SomeNotFinite => !has_odd_floats,
            Results::Finite | Results::None => true,
        };
        if has_new_fault || !gives_numbers {
            return Err(Unfit::Invalid);
        }
        let ran = if reference.is_whole {
            reference.warp_instructions
        } else {
            run.outcome.warp_instructions.max(WATCHED_INSTRUCTIONS)
        };
        let by_argument = self.pointers.iter().filter(|pointer| pointer.offset == 0);
        let lengths = by_argument
            .filter_map(|it| {
                Some((
                    pointer(&call.launch.args[it.position])?,
                    [self.arrays[it.buffer].length, lengths[it.buffer]],
                ))
            })
            .collect();
        Ok(MadeUp {
            is_sound: Default::default(),
            cost: LEAST_COST + ran + (inputs.bytes() / BYTES_PER_INSTRUCTION) as u64,
            case: Case {
                label: recipe.label(self),
                origin: sized.origin,
                variation: Variation { lengths, ..sized.variation },
                is_recorded: false,
                is_synthetic: true,
                call,
                plan: launches,
                inputs,
                reference,
            },
            recipe: recipe.clone(),
            sizes: sized.sizes,
            coverage: run.coverage,
            is_short,
        })
    }
}
