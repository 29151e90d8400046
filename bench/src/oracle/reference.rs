//! Runs the original on one case: what it gives, whether that is defined, and how exactly.

use std::sync::{Arc, OnceLock};

use warpsmith_emulator::{Counters, Fault, FaultKind, Options, RegionUse, Rounding, Schedule};
use warpsmith_workload::Element;

use super::Original;
use super::contents::Contents;
use crate::case::{Build, Call, Inputs, Origin, Window, pointer, stopped};
use crate::compare::{
    Evidence, Memory, Mismatch, Precise, Rule, STRETCH_BYTES, Tolerance, Yardstick,
};
use crate::oracle::host::Variation;
use crate::plan::{LaunchPlan, Run};
use crate::profile::{affordable_blocks, block_count, corner_and_spread_blocks, is_thinned};
use crate::{Reason, ReasonKind, Rules};

/// A launch below this many warp instructions takes a moment.
pub(crate) const CHEAP_INSTRUCTIONS: u64 = 10_000_000;
/// The race check takes several times the memory that it watches, so a launch runs whole only if its
/// buffers have up to half a byte for each instruction of the budget, or this many.
const LEAST_WHOLE_BYTES: u64 = 128 << 20;
/// A run in higher precision is dozens of times slower than a plain one.
const MOST_PRECISE_INSTRUCTIONS: u64 = 3 * CHEAP_INSTRUCTIONS;

pub(crate) struct Case {
    pub(crate) label: String,
    pub(crate) origin: Origin,
    /// Whether the values are the program's own.
    pub(crate) is_recorded: bool,
    /// Whether they differ from a real run's, as a recording's do after a launch that was skipped.
    pub(crate) is_synthetic: bool,
    pub(crate) variation: Variation,
    pub(crate) call: Call,
    /// The original's launches, for which `call` stands.
    pub(crate) plan: LaunchPlan,
    pub(crate) inputs: Inputs,
    pub(crate) reference: Reference,
}

pub(crate) struct Reference {
    /// Of the whole launch.
    pub(crate) warp_instructions: u64,
    /// Whether every block ran. If not, `outputs` hold only what a sample of blocks wrote.
    pub(crate) is_whole: bool,
    pub(crate) outputs: Vec<Arc<Vec<u8>>>,
    /// The parts of large buffers that `outputs` then hold.
    window: Option<Arc<Window>>,
    /// With no tolerance.
    exact: Yardstick,
    /// `None` if it computes nothing with floats.
    noise: Option<Noise>,
    /// Where threads race only by duplicating each other's work, the block that has each just once.
    /// It gives `outputs`, as the whole block does in lockstep.
    pub(crate) single_block: Option<[u32; 3]>,
    /// The original's own races and uninitialized reads, each with the text of its line.
    pub(crate) faults: Vec<(Fault, Option<String>)>,
    pub(crate) has_atomics: bool,
    pub(crate) results: Results,
    pub(crate) counters: Counters,
    /// For each buffer, whether the original reads it.
    pub(crate) reads: Vec<bool>,
    /// The buffers that only pass data from one launch of the case to another.
    droppable: Vec<usize>,
    /// Made once a candidate's floats differ.
    precise: OnceLock<Option<Precise>>,
}

/// How far rounding moves the original's results. It takes two more runs, which a candidate with the
/// same bits does not need.
struct Noise {
    options: Options,
    /// Whether `options` run fewer blocks than gave the outputs.
    is_sampled: bool,
    /// For each buffer.
    is_written: Vec<bool>,
    yardstick: OnceLock<Yardstick>,
}

/// What a match with the outputs would show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Results {
    Finite,
    None,
    SomeNotFinite,
    MostlyNotFinite,
}

/// How much of a launch to run, in warp instructions.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// About how many the whole launch takes.
    pub(crate) expected_instructions: u64,
    /// Past this, only a sample of blocks runs.
    pub(crate) budget: u64,
    /// Past this, the run counts as endless.
    pub(crate) limit: u64,
    /// Of the recorded launch. They tell whether the kernel computes with floats.
    pub(crate) counters: Counters,
}

/// The original, and the inputs of one case.
#[derive(Clone, Copy)]
struct Subject<'a> {
    build: &'a Build,
    inputs: &'a Inputs,
    rules: &'a Rules,
    parameter_names: &'a [String],
}

impl Reference {
    pub(crate) fn of(
        original: &Original<'_>,
        (call, plan): (&Call, &LaunchPlan),
        inputs: &Inputs,
        extent: Extent,
    ) -> Result<Self, Reason> {
        let Original { build, rules, parameter_names, .. } = original;
        let Extent { expected_instructions, budget, limit, mut counters } = extent;
        let sample_size = affordable_blocks(&call.launch, expected_instructions);
        let kernel = build.kernel(&call.symbol)?;
        let only_first_warp = expected_instructions > budget
            && is_thinned(&build.module, kernel, &call.launch, expected_instructions);
        let is_whole = fits_whole(expected_instructions, inputs, budget)
            || (sample_size == block_count(&call.launch) && !only_first_warp);
        let sample = corner_and_spread_blocks(&call.launch, sample_size);
        let base = Options {
            blocks: (!is_whole).then(|| sample.clone()),
            only_first_warp,
            instruction_limit: Some(limit),
            ..Options::default()
        };

        let mut inputs = inputs.clone();
        if !is_whole && inputs.has_large_buffer() && rules.unordered.is_empty() {
            let options = Options { count: true, watched: sample.clone(), ..base.clone() };
            let run = build.run(plan, &inputs.seen_where_written(&[]), &options)?;
            inputs = inputs.seen_where_written(&run.outcome.records);
        }
        let inputs = &inputs;
        let subject = Subject { build, inputs, rules, parameter_names };
        // Only whether it has float arithmetic matters, which may be known already.
        let count = expected_instructions <= CHEAP_INSTRUCTIONS && counters.flops == 0;
        let mut exact = subject.run(plan, &Options { check: true, count, ..base.clone() })?;
        counters += exact.outcome.counters;
        let faults = std::mem::take(&mut exact.outcome.faults);
        let warp_instructions =
            if is_whole { exact.outcome.warp_instructions } else { expected_instructions };
        let (mut plan, mut single_block) = (plan.clone(), None);
        if has_race(&faults)
            && let Some((single, run)) =
                plan.only_call().and_then(|only| subject.without_duplicates(only, &base))
        {
            (single_block, plan, exact) = (Some(single.launch.block), single.into(), run);
        }
        let types = original.parameter_types(call)?;
        let contents = Contents::of_buffers(
            (call, &types),
            inputs,
            &exact.outcome.regions,
            counters.flops > 0,
        );
        let has_atomics = exact.outcome.regions.iter().any(|region| region.atomic);
        let yardstick = subject.yardstick((call, &types), &contents);
        // Blocks are alike, so a sample shows the noise, unless atomics sum it over all of them.
        let is_sampled = is_whole
            && !has_atomics
            && plan.steps.len() == 1
            && expected_instructions > CHEAP_INSTRUCTIONS;
        let noise =
            (counters.flops + counters.special_instructions > 0 || has_atomics).then(|| Noise {
                options: Options {
                    blocks: is_sampled.then_some(sample).or(base.blocks.clone()),
                    ..base.clone()
                },
                is_sampled,
                is_written: exact.outcome.regions.iter().map(|it| it.stored.any()).collect(),
                yardstick: OnceLock::new(),
            });

        let private = original.chain.iter().flat_map(|chain| &chain.private_arguments);
        let addresses = private.filter_map(|&position| pointer(&call.launch.args[position]));
        let buffers =
            addresses.filter_map(|address| inputs.buffers.iter().position(|it| it.holds(address)));
        let reference = Self {
            droppable: buffers.filter(|&at| exact.intermediates[at]).collect(),
            warp_instructions,
            is_whole,
            results: results(inputs, &exact, &yardstick),
            faults: faults.iter().map(|fault| (fault.clone(), build.line_of(fault))).collect(),
            outputs: exact.outputs,
            window: inputs.window.clone(),
            exact: yardstick,
            noise,
            single_block,
            has_atomics,
            counters,
            reads: contents.iter().map(|it| it.is_read).collect(),
            precise: OnceLock::new(),
        };
        if has_atomics || reference.is_racy() {
            let backward = subject.run(&plan, &Options { schedule: Schedule::Backward, ..base })?;
            // What a race changes is not noise, however little it is.
            let reordered = (!reference.is_racy()).then_some(&backward.outputs[..]);
            let difference =
                reference.mismatch(original, (&plan, inputs), &backward.outputs, reordered);
            // The order of a float sum is a matter of rounding, however much that comes to.
            let is_rounding =
                |reason: &Reason| reason.kind == ReasonKind::Unsupported && !reference.is_racy();
            if let Some(difference) = difference.filter(|reason| !is_rounding(reason)) {
                let race = faults.iter().find(|fault| fault.kind == FaultKind::Race);
                let message = format!(
                    "its result depends on the order of its threads: run backwards, {}. If that does not matter, name the buffer with `--unordered` or `--ignore`",
                    difference.message
                );
                return Err(Reason::new(ReasonKind::Race, message)
                    .at(race.and_then(|fault| fault.location.as_ref())));
            }
        }
        Ok(reference)
    }

    /// Whether a race leaves `outputs` in doubt.
    pub(crate) fn is_racy(&self) -> bool {
        self.single_block.is_none() && has_race(self.faults.iter().map(|(fault, _)| fault))
    }

    /// `plan` of the original, with no thread that duplicates another.
    pub(crate) fn defined(&self, plan: &LaunchPlan) -> LaunchPlan {
        let mut plan = plan.clone();
        let launch = &mut plan.steps[0].call.launch;
        launch.block = self.single_block.unwrap_or(launch.block);
        plan
    }

    /// Gives the original's results to each buffer that a candidate may leave alone, and does. Returns those.
    pub(crate) fn excuse_dropped_stores(&self, run: &mut Run) -> Vec<usize> {
        let mut dropped = self.droppable.clone();
        dropped.retain(|&at| run.outcome.regions.get(at) == Some(&RegionUse::default()));
        dropped.iter().for_each(|&at| run.outputs[at] = self.outputs[at].clone());
        dropped
    }

    /// With the tolerance that rounding calls for. `plan` gave the outputs from `inputs`, and
    /// `reordered` when run backwards. Only the first call derives it.
    fn yardstick(
        &self,
        original: &Original<'_>,
        (plan, inputs): (&LaunchPlan, &Inputs),
        reordered: Option<&Memory>,
    ) -> &Yardstick {
        let Some(noise) = &self.noise else { return &self.exact };
        noise.yardstick.get_or_init(|| {
            let outputs = |rounding| {
                let run = original.build.run(
                    plan,
                    inputs,
                    &Options { rounding, ..noise.options.clone() },
                );
                run.ok().filter(|run| stopped(&run.outcome).is_none()).map(|run| run.outputs)
            };
            let sampled = noise.is_sampled.then(|| outputs(noise.options.rounding)).flatten();
            let undisturbed = sampled.as_ref().unwrap_or(&self.outputs);
            let [jittered, inflated] = [Rounding::Jittered, Rounding::Inflated].map(|rounding| {
                self.exact.arranged(outputs(rounding).as_ref().unwrap_or(undisturbed))
            });
            let (before, undisturbed) = (inputs.memory(), self.exact.arranged(undisturbed));
            let reordered = reordered.map(|it| self.exact.arranged(it));
            let reordered = reordered.as_ref().unwrap_or(&undisturbed);
            let mut yardstick = self.exact.clone();
            for (at, Rule { tolerance, .. }) in
                yardstick.buffers.iter_mut().enumerate().filter(|(at, _)| noise.is_written[*at])
            {
                let evidence = Evidence {
                    input: &before[at],
                    exact: &undisturbed[at],
                    jittered: &jittered[at],
                    inflated: &inflated[at],
                    reordered: &reordered[at],
                };
                *tolerance =
                    Tolerance::derive(tolerance.element, &evidence, original.rules.tolerance)
                        .mixed(tolerance.is_mixed);
            }
            yardstick
        })
    }

    /// The first buffer of `found` that differs from the original's by more than rounding.
    fn mismatch(
        &self,
        original: &Original<'_>,
        run: (&LaunchPlan, &Inputs),
        found: &Memory,
        reordered: Option<&Memory>,
    ) -> Option<Reason> {
        let memories = [&run.1.memory()[..], &self.outputs, found];
        self.exact.mismatch(memories, false)?;
        self.yardstick(original, run, reordered).mismatch(memories, false)
    }
}

impl Case {
    /// The inputs for a run whose outputs are to be compared with the reference.
    pub(crate) fn compared_inputs(&self) -> Inputs {
        Inputs { window: self.reference.window.clone(), ..self.inputs.clone() }
    }

    fn yardstick(&self, original: &Original<'_>) -> &Yardstick {
        self.reference.yardstick(
            original,
            (&self.reference.defined(&self.plan), &self.compared_inputs()),
            None,
        )
    }

    /// How `found` differs from the original's results, and from those in higher precision too.
    pub(crate) fn compare(&self, original: &Original<'_>, found: &Memory) -> Option<Mismatch> {
        let (reference, inputs) = (&self.reference, self.compared_inputs().memory());
        let memories = [&inputs[..], &reference.outputs, found];
        reference.exact.compare(memories, !reference.is_whole, None)?;
        let compare =
            |precise| self.yardstick(original).compare(memories, !reference.is_whole, precise);
        let mismatch = compare(None)?;
        let is_affordable =
            reference.is_whole && reference.warp_instructions <= MOST_PRECISE_INSTRUCTIONS;
        if !is_affordable || mismatch.needed_tolerance.is_infinite() {
            return Some(mismatch);
        }
        compare(reference.precise.get_or_init(|| self.precise(original)).as_ref())
    }

    fn precise(&self, original: &Original<'_>) -> Option<Precise> {
        let limit = Some(4 * self.reference.warp_instructions + CHEAP_INSTRUCTIONS);
        let options = Options { instruction_limit: limit, ..Options::default() };
        let run = original
            .build
            .run_precisely(&self.reference.defined(&self.plan), &self.inputs, &options)
            .ok()?;
        stopped(&run.outcome).is_none().then(|| {
            Precise::new(
                self.yardstick(original),
                &self.inputs.memory(),
                run.outputs,
                run.rounding_errors,
            )
        })
    }

    /// Whether `original` gives the same results in a grid that is twice as long along `axis`.
    pub(crate) fn ignores_spare_blocks(&self, original: &Original<'_>, axis: usize) -> bool {
        let plan = self.reference.defined(&self.plan);
        let mut wider = plan.clone();
        let grid = &mut wider.steps[0].call.launch.grid;
        grid[axis] = grid[axis].saturating_mul(2);
        let options = Options {
            instruction_limit: Some(4 * self.reference.warp_instructions + CHEAP_INSTRUCTIONS),
            ..Options::default()
        };
        let inputs = self.compared_inputs();
        original.build.run(&wider, &inputs, &options).is_ok_and(|run| {
            stopped(&run.outcome).is_none()
                && self.reference.mismatch(original, (&plan, &inputs), &run.outputs, None).is_none()
        })
    }

    /// Whether it has taken the results in higher precision to judge a candidate.
    pub(crate) fn has_needed_precision(&self) -> bool {
        self.reference.precise.get().is_some()
    }

    pub(crate) fn gpu_yardstick(&self, original: &Original<'_>) -> Yardstick {
        let (yardstick, precise) =
            (self.yardstick(original), self.reference.precise.get().and_then(Option::as_ref));
        precise.map_or_else(|| yardstick.clone(), |precise| precise.widened(yardstick))
    }
}

impl Subject<'_> {
    fn run(&self, plan: &LaunchPlan, options: &Options) -> Result<Run, Reason> {
        let run = self.build.run(plan, self.inputs, options)?;
        stopped(&run.outcome).map_or(Ok(run), Err)
    }

    /// The call with one thread along each axis that the kernel ignores, if that ends all races and
    /// gives what lockstep does.
    fn without_duplicates(&self, call: &Call, options: &Options) -> Option<(Call, Run)> {
        let (mut single, is_read) =
            (call.clone(), self.build.kernel(&call.symbol).ok()?.reads_thread_axes);
        single.launch.block =
            std::array::from_fn(|axis| if is_read[axis] { call.launch.block[axis] } else { 1 });
        if single == *call {
            return None;
        }
        let run =
            self.run(&single.clone().into(), &Options { check: true, ..options.clone() }).ok()?;
        let lockstep = self
            .run(&call.clone().into(), &Options { schedule: Schedule::Lockstep, ..options.clone() })
            .ok()?;
        (!has_race(&run.outcome.faults) && run.outputs == lockstep.outputs).then_some((single, run))
    }

    /// With no tolerance yet.
    fn yardstick(&self, (call, types): (&Call, &[String]), contents: &[Contents]) -> Yardstick {
        let (inputs, args) = (self.inputs, &call.launch.args);
        let parameter = |name: &String| self.parameter_names.iter().position(|own| own == name);
        let buffer = |name: &String| match parameter(name) {
            Some(at) => inputs.buffers.iter().position(|buffer| {
                args.get(at).and_then(|arg| pointer(arg)).is_some_and(|p| buffer.holds(p))
            }),
            None => inputs.names.iter().position(|own| own == name),
        };
        let rule = |(at, (contents, name)): (usize, (&Contents, &String))| Rule {
            name: name.clone(),
            tolerance: Tolerance::exact(contents.element.unwrap_or(Element::U32))
                .mixed(contents.is_mixed),
            is_ignored: self.rules.ignored.iter().any(|name| buffer(name) == Some(at)),
            excerpt: inputs.window.as_ref().and_then(|window| window.excerpts[at].clone()),
        };
        let buffers: Vec<Rule> = contents.iter().zip(&inputs.names).enumerate().map(rule).collect();
        let entries = |name: &String, bytes: Option<usize>| {
            let at = buffer(name)?;
            let declared =
                parameter(name).and_then(|position| Element::of_type(types.get(position)?));
            let (element, lanes) = declared.unwrap_or((buffers[at].tolerance.element, 1));
            Some((at, bytes.unwrap_or(element.bytes() * lanes)))
        };
        let groups = self.rules.unordered.iter().map(|group| {
            group.names.iter().filter_map(|name| entries(name, group.entry_bytes)).collect()
        });
        let words =
            args.iter().filter_map(|arg| arg.first_chunk().filter(|_| !inputs.is_pointer(arg)));
        Yardstick {
            unordered: groups.collect(),
            widths: words.map(|word| u32::from_le_bytes(*word) as usize).collect(),
            buffers,
        }
    }
}

/// Whether `budget` allows a launch of so many warp instructions to run whole.
pub(super) fn fits_whole(instructions: u64, inputs: &Inputs, budget: u64) -> bool {
    let fits_in_memory = instructions <= CHEAP_INSTRUCTIONS
        || inputs.bytes() as u64 <= (budget / 2).max(LEAST_WHOLE_BYTES);
    instructions <= budget && fits_in_memory
}

pub(crate) fn has_race<'a>(faults: impl IntoIterator<Item = &'a Fault>) -> bool {
    faults.into_iter().any(|fault| fault.kind == FaultKind::Race)
}

fn results(inputs: &Inputs, run: &Run, yardstick: &Yardstick) -> Results {
    let (mut changed, mut finite) = (0_u64, 0_u64);
    for ((before, after), rule) in inputs.memory().iter().zip(&run.outputs).zip(&yardstick.buffers)
    {
        if !rule.is_ignored && !Arc::ptr_eq(before, after) {
            let Tolerance { element, is_mixed, .. } = rule.tolerance;
            for (old, new) in differing(before, after, STRETCH_BYTES) {
                for (_, value) in differing(old, new, element.bytes()) {
                    changed += 1;
                    finite += u64::from(is_mixed || element.read(value).is_finite());
                }
            }
        }
    }
    match changed {
        0 => Results::None,
        _ if 2 * finite < changed => Results::MostlyNotFinite,
        _ if finite < changed => Results::SomeNotFinite,
        _ => Results::Finite,
    }
}

fn differing<'a>(
    old: &'a [u8],
    new: &'a [u8],
    size: usize,
) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    old.chunks(size).zip(new.chunks(size)).filter(|(old, new)| old != new)
}
