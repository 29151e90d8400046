//! Runs a candidate's probe on the emulator, and reads the plan of launches that it computes.

use warpsmith_bench::{Build, Call, LaunchPlan, PlannedLaunch, Reason, ReasonKind};
use warpsmith_emulator::{Coverage, Detail, End, Launch, Options, Region, Source};
use warpsmith_rewrite::{Plan, PlanLayout, ProbeLayout};
use warpsmith_workload::Fill;

use super::symbols::{self, Instance};

/// Outside the range of recorded buffers.
const OUTPUT_ADDRESS: u64 = 0x1000_0000;
const MOST_INSTRUCTIONS: u64 = 1_000_000;
const MOST_SCRATCH_BYTES: u64 = 8 << 30;

pub(super) struct Probe<'a> {
    pub(super) build: &'a Build,
    pub(super) plan: &'a Plan,
    pub(super) instance: &'a Instance,
    pub(super) sm_count: u32,
    pub(super) replaced: &'a [Call],
}

impl Probe<'_> {
    pub(super) fn launch_plan(&self) -> Result<LaunchPlan, Reason> {
        let (plan, layout) = (self.plan, PlanLayout::of(self.plan));
        let mut result = LaunchPlan::default();
        let mut words = vec![0; layout.words()];
        if !plan.is_unchanged() {
            // Sizes do not depend on where the scratch is, and arguments do.
            let coverage;
            (words, coverage) = self.run(&vec![0; plan.scratch.len()])?;
            result.boundaries.extend(plan.when.iter().flat_map(|_| compared_integers(&coverage)));
        }
        if words[layout.is_fallback()] != 0 {
            result.is_fallback = true;
            result.steps = self.original_launches()?;
            return Ok(result);
        }
        let mut addresses = Vec::new();
        for (position, scratch) in plan.scratch.iter().enumerate() {
            let bytes = words[layout.scratch_bytes(position)];
            if bytes as u64 > MOST_SCRATCH_BYTES {
                let name = &scratch.name;
                return Err(failed(format!(
                    "the scratch `{name}` has {bytes} bytes, which is out of range"
                )));
            }
            addresses.push(result.add_scratch(&scratch.name, bytes as u64, scratch.is_zeroed));
        }
        if !addresses.is_empty() {
            words = self.run(&addresses)?.0;
        }
        for position in 0..plan.steps.len() {
            result.steps.push(self.step(position, &words)?);
        }
        let fill = |position| Fill {
            address: words[layout.head.zero(position)] as u64,
            bytes: words[layout.head.zero(position) + 1] as u64,
            value: 0,
        };
        result.steps[0].call.fills = (0..layout.head.zeroed).map(fill).collect();
        Ok(result)
    }

    fn inputs(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.replaced.iter().flat_map(|call| &call.launch.args)
    }

    fn run(&self, scratch: &[u64]) -> Result<(Vec<i64>, Coverage), Reason> {
        let (module, first) = (&self.build.module, &self.replaced[0].launch);
        let unknown = || failed("the launch comments cannot be evaluated".into());
        let probe =
            self.instance.probe.as_ref().and_then(|it| module.kernel(it)).ok_or_else(unknown)?;
        let dim3 = |sizes: [u32; 3]| sizes.map(u32::to_le_bytes).concat();
        let mut args = vec![
            OUTPUT_ADDRESS.to_le_bytes().to_vec(),
            dim3(first.grid),
            dim3(first.block),
            self.sm_count.to_le_bytes().to_vec(),
        ];
        args.extend(self.inputs().cloned());
        args.extend(scratch.iter().map(|address| address.to_le_bytes().to_vec()));
        let launch = Launch { grid: [1; 3], block: [1; 3], dynamic_shared_bytes: 0, args };
        let mut bytes = vec![0; 8 * PlanLayout::of(self.plan).words()];
        let output = Region {
            address: OUTPUT_ADDRESS,
            bytes: &mut bytes,
            name: "the launch".into(),
            symbol: None,
        };
        let options = Options { instruction_limit: Some(MOST_INSTRUCTIONS), ..Options::default() };
        let detail = if self.plan.when.is_some() { Detail::Values } else { Detail::Branches };
        let (outcome, coverage) =
            warpsmith_emulator::cover(module, probe, &launch, &mut [output], &options, detail);
        if outcome.end != End::Completed {
            return Err(unknown());
        }
        Ok((bytes.as_chunks().0.iter().map(|word| i64::from_le_bytes(*word)).collect(), coverage))
    }

    fn original_launches(&self) -> Result<Vec<PlannedLaunch>, Reason> {
        let (mut steps, mut first) = (Vec::new(), 0);
        for Call { symbol, launch, .. } in self.replaced {
            let symbol = symbols::counterpart(self.build, symbol, 0)?;
            let call = Call { symbol, launch: launch.clone(), fills: Vec::new() };
            steps.push(PlannedLaunch::new(
                call,
                (first..first + launch.args.len()).map(Some).collect(),
            ));
            first += launch.args.len();
        }
        Ok(steps)
    }

    fn step(&self, position: usize, words: &[i64]) -> Result<PlannedLaunch, Reason> {
        let (step, layout) = (&self.plan.steps[position], PlanLayout::of(self.plan));
        let mut launch = self.replaced[0].launch.clone();
        let size = |word: usize| {
            let value = words[layout.geometry(position) + word];
            let out_of_range =
                |_| failed(format!("a launch comment gives {value}, which is out of range"));
            u32::try_from(value).map_err(out_of_range)
        };
        for (first, declared, sizes) in [
            (ProbeLayout::GRID, &step.grid, &mut launch.grid),
            (ProbeLayout::BLOCK, &step.block, &mut launch.block),
        ] {
            if !declared.is_empty() {
                *sizes = [size(first)?, size(first + 1)?, size(first + 2)?];
            }
        }
        if step.shared.is_some() {
            launch.dynamic_shared_bytes = size(ProbeLayout::SHARED)?;
        }

        let (template_values, mut rest): (&[i64], &[i64]) = if self.plan.is_in_place {
            (&[], &words[layout.head.arg(0)..])
        } else {
            launch.args.clear();
            let own = &words[layout.arguments(position)..];
            own.split_at_checked(step.kernel.template_parameters().len()).unwrap_or_default()
        };
        let symbol = self.instance.kernel_of(self.plan, position, template_values)?;
        let params = self.build.module.kernel(symbol).into_iter().flat_map(|it| &it.params);
        for param in params.skip(launch.args.len()) {
            let Some((own, after)) = rest.split_at_checked(param.size.div_ceil(8)) else {
                return Err(failed(format!("the arguments of {} are too large", step.kernel.name)));
            };
            launch
                .args
                .push(own.iter().flat_map(|word| word.to_le_bytes()).take(param.size).collect());
            rest = after;
        }
        let inputs: Vec<&Vec<u8>> = self.inputs().collect();
        // An input that is converted on its way is no longer the same argument.
        let repeats = self.plan.repeats(step).into_iter().zip(&launch.args);
        let repeats =
            repeats.map(|(input, arg)| input.filter(|&at| inputs.get(at) == Some(&arg))).collect();
        Ok(PlannedLaunch::new(Call { symbol: symbol.clone(), launch, fills: Vec::new() }, repeats))
    }
}

/// What the probe compared its arguments with.
fn compared_integers(coverage: &Coverage) -> Vec<i64> {
    let mut integers = Vec::new();
    for comparison in coverage.comparisons.iter().filter(|it| !it.is_float) {
        let are_given = comparison.sources.map(|source| matches!(source, Source::Parameter { .. }));
        let others = (0..2).filter(|&side| !are_given[side] || are_given[1 - side]);
        integers.extend(others.map(|side| comparison.ranges[side][0] as i64));
    }
    integers.sort_unstable();
    integers.dedup();
    integers
}

fn failed(why: String) -> Reason {
    Reason::new(ReasonKind::Launch, why)
}
