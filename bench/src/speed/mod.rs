//! A candidate's speedup over all of a kernel's launches: measured if a real GPU timed them.

pub(crate) mod kernel_costs;

use std::sync::PoisonError;

use crate::case::Build;
use crate::gpu::{Job, Outcome, Purpose, Timing};
use crate::judge::{Judge, Stop};
use crate::oracle::Case;
use crate::plan::LaunchPlan;
use crate::{
    CandidateBuild, Depth, DeviceInfo, Error, Estimate, L2, Reason, Source, Speedup, Target, cost,
};

/// Launches whose time and instructions differ by less are alike.
const ALIKE_SHARE: f64 = 0.03;
/// Below this share of its peak clock, a GPU is being throttled.
const THROTTLED_SHARE: f64 = 0.75;
/// A pool gives its memory back when the host synchronizes, and took this long to get it again on an H200.
const SCRATCH_HOST_US: f64 = 50.0;
/// A context takes up to about half of this.
const MOST_UNSHARED_BYTES: u64 = 1536 << 20;

/// How fast a candidate should be, if it is right. Nothing about it has been checked.
#[derive(Debug, Clone)]
pub struct Forecast {
    pub speedup: Option<Speedup>,
    pub estimate: Option<Estimate>,
}

/// One recorded launch that stands for `weight` of them.
pub(crate) struct Timed {
    /// Its position among the pairs.
    pub(crate) pair: usize,
    weight: f64,
    original: Estimate,
    candidate: Estimate,
    has_scratch: bool,
    pub(crate) measured: Option<Timing>,
}

impl Timed {
    fn total_us(&self) -> f64 {
        self.weight * self.candidate.estimated_us
    }
}

impl Judge<'_> {
    /// By the cost model. The inner error is the candidate's fault.
    pub fn forecast(
        &self,
        candidate: &dyn CandidateBuild,
    ) -> Result<Result<Forecast, Reason>, Error> {
        Stop::sort(self.validate_launches(candidate).and_then(|()| {
            let pairs = self.pair(candidate, Depth::Quick)?;
            let timed = estimate_pairs(self, candidate.build(), &pairs, Depth::Quick)?;
            Ok(Forecast { speedup: speedup(self.target, &timed), estimate: costliest(timed) })
        }))
    }

    /// Times each candidate briefly, with no check. Where no real GPU is at hand, none gets a figure.
    pub fn rank(
        &self,
        candidates: &[&dyn CandidateBuild],
    ) -> Result<Vec<Result<Option<Speedup>, Reason>>, Error> {
        let mut results = vec![Ok(None); candidates.len()];
        let mut left: Vec<usize> = (0..candidates.len()).collect();
        while !left.is_empty() {
            match self.time_briefly(&left.iter().map(|&at| candidates[at]).collect::<Vec<_>>())? {
                Ok(speedups) => {
                    left.drain(..)
                        .zip(speedups.into_iter().skip(1))
                        .for_each(|(at, speedup)| results[at] = Ok(speedup));
                }
                // The full check says what is wrong with the original.
                Err((0, _)) => break,
                Err((version, reason)) => results[left.remove(version - 1)] = Err(reason),
            }
        }
        Ok(results)
    }

    /// The original's own time, as a speedup of 1.
    pub fn baseline(&self) -> Result<Option<Speedup>, Error> {
        if let Some(measured) = self.time_briefly(&[])?.ok().and_then(|mut all| all.pop()?) {
            return Ok(Some(measured));
        }
        let pairs: Vec<_> =
            self.oracle.cases.iter().map(|case| (case, case.plan.clone())).collect();
        let timed =
            Stop::sort(estimate_pairs(self, self.oracle.original.build, &pairs, Depth::Full))?;
        Ok(timed.ok().and_then(|timed| speedup(self.target, &timed)))
    }

    /// The speedup of the original and of each candidate, or which of them failed.
    fn time_briefly(&self, candidates: &[&dyn CandidateBuild]) -> Result<Briefly, Error> {
        let Some((worker, device)) = self.target.card() else { return Ok(Ok(Vec::new())) };
        let oracle = &self.oracle;
        let mut known_us = oracle.timed_us.lock().unwrap_or_else(PoisonError::into_inner);
        let mut job = Job::new(
            std::iter::once(oracle.original.build)
                .chain(candidates.iter().map(|each| each.build())),
        );
        job.purpose = Purpose::Rank;
        let cases: Vec<_> =
            oracle.cases.iter().filter_map(|case| Some((case, oracle.weight(case)?))).collect();
        for (case, _) in &cases {
            let mut plans = Vec::new();
            for (candidate, version) in candidates.iter().zip(1..) {
                match case.plan_of(*candidate) {
                    Ok(Some(plan)) => plans.push(plan),
                    Ok(None) => return Ok(Ok(Vec::new())),
                    Err(reason) => return Ok(Err((version, reason))),
                }
            }
            let added = job.add((&oracle.original, case), &plans, false);
            (added.timing, added.original_us) = (
                Some(oracle.l2(case, &self.target.model)),
                known_us.get(&case.origin.launch).copied(),
            );
        }
        let mut parts = vec![Vec::new(); candidates.len() + 1];
        job.add_machine_code(self.compiler);
        let Some(results) = worker.run_if_able(&job)? else { return Ok(Ok(Vec::new())) };
        for (result, (case, weight)) in results.into_iter().zip(cases) {
            let times = match result {
                Ok(Outcome::Ranked(times)) if times.len() == parts.len() => times,
                Ok(_) => return Err(Error::Worker("it did not time every version".into())),
                Err((version, reason)) => {
                    return Ok(Err((
                        version,
                        reason.in_case(&format!("{}, on the GPU", case.label)),
                    )));
                }
            };
            known_us.insert(case.origin.launch, times[0]);
            for (parts, us) in parts.iter_mut().zip(&times).filter(|_| !device.is_stand_in) {
                parts.push(measured(
                    self.target,
                    device,
                    oracle.l2(case, &self.target.model),
                    [weight * times[0], weight * us],
                ));
            }
        }
        Ok(Ok(parts.iter().map(|parts| Speedup::total(parts.iter())).collect()))
    }
}

type Briefly = Result<Vec<Option<Speedup>>, (usize, Reason)>;

pub(crate) fn costliest(timed: Vec<Timed>) -> Option<Estimate> {
    timed
        .into_iter()
        .max_by(|a, b| a.total_us().total_cmp(&b.total_us()))
        .map(|timed| timed.candidate)
}

/// Short of a full check, launches that are alike in the original share one estimate of the candidate.
pub(crate) fn estimate_pairs(
    judge: &Judge<'_>,
    build: &Build,
    pairs: &[(&Case, LaunchPlan)],
    depth: Depth,
) -> Result<Vec<Timed>, Stop> {
    let oracle = &judge.oracle;
    let mut timed: Vec<Timed> = Vec::new();
    for (pair, (case, plan)) in pairs.iter().enumerate() {
        let Some(weight) = oracle.weight(case) else { continue };
        let original = estimate(judge, oracle.original.build, case, &case.plan)?;
        // A loop's first, middle and last launch often differ only in their data.
        let is_alike = |earlier: &&Timed| {
            let (own_case, own_plan) = &pairs[earlier.pair];
            depth == Depth::Quick
                && own_case.call.symbol == case.call.symbol
                && own_plan.is_fallback == plan.is_fallback
                && own_plan.geometries() == plan.geometries()
                && is_near(&earlier.original, &original)
        };
        let candidate = match timed.iter().find(is_alike) {
            Some(earlier) => Estimate {
                estimated_us: earlier.candidate.estimated_us * original.estimated_us
                    / earlier.original.estimated_us,
                ..earlier.candidate.clone()
            },
            None => estimate(judge, build, case, plan)?,
        };
        let has_scratch = !plan.scratch.is_empty();
        timed.push(Timed { pair, weight, original, candidate, has_scratch, measured: None });
    }
    Ok(timed)
}

fn is_near(a: &Estimate, b: &Estimate) -> bool {
    let measures = |it: &Estimate| [it.estimated_us, it.counters.warp_instructions as f64];
    let mut pairs = measures(a).into_iter().zip(measures(b));
    a.grid == b.grid && pairs.all(|(a, b)| (a - b).abs() <= ALIKE_SHARE * a)
}

/// That of the plan's costliest launch, with the time of all that the plan does.
fn estimate(
    judge: &Judge<'_>,
    build: &Build,
    case: &Case,
    plan: &LaunchPlan,
) -> Result<Estimate, Stop> {
    let (oracle, gpu) = (&judge.oracle, &judge.target.model);
    let profiles = build.profile(plan, &case.inputs, oracle.original.limit)?;
    let mut launches: Vec<Estimate> = Vec::new();
    for (call, profile) in plan.calls().zip(&*profiles) {
        let resources = build.resources(judge.compiler, &call.symbol)?;
        launches.push(Estimate::of(gpu, &call.launch, resources, profile, oracle.l2(case, gpu)));
    }
    let fills =
        plan.calls().flat_map(|call| &call.fills).map(|fill| cost::fill_us(gpu, fill.bytes));
    let scratch = plan.scratch.iter().map(|it| cost::scratch_us(gpu, it.bytes, it.is_zeroed));
    let estimated_us = launches.iter().map(|it| it.estimated_us).chain(fills).chain(scratch).sum();
    launches.sort_by(|a, b| b.estimated_us.total_cmp(&a.estimated_us));
    Ok(Estimate { estimated_us, ..launches.swap_remove(0) })
}

pub(crate) fn speedup(target: &Target, timed: &[Timed]) -> Option<Speedup> {
    let real_device =
        target.gpu.as_ref().map(|(_, device)| device).filter(|device| !device.is_stand_in);
    let device = real_device.filter(|_| timed.iter().all(|timed| timed.measured.is_some()));
    let part = |timed: &Timed| match device.zip(timed.measured) {
        None => {
            let Timed { weight, original, candidate, .. } = timed;
            let times = [original, candidate].map(|it| weight * it.estimated_us);
            let mut warnings = [original, candidate].map(|it| it.untested(&target.model)).concat();
            let given_up = target.gpu.as_ref().and_then(|(worker, _)| worker.why_given_up());
            warnings.extend(given_up);
            Speedup {
                interval: Some(original.likely_speedup(candidate)),
                warnings,
                ..estimated(target, times)
            }
        }
        Some((device, timing)) => {
            let times = [timing.original_us, timing.candidate_us].map(|us| timed.weight * us);
            let mut speedup = measured(target, device, timing.l2, times);
            let [low, high] = timing.ratio_interval;
            speedup.interval = Some([low.min(speedup.value), high.max(speedup.value)]);
            if timing.clock_mhz < THROTTLED_SHARE * f64::from(device.peak_mhz) {
                speedup.warnings.push(format!(
                    "the GPU ran well below its {} MHz, as when it is throttled; `nvidia-smi -q -d PERFORMANCE` says why",
                    device.peak_mhz
                ));
            }
            speedup
        }
    };
    let with_warning = |timed: &Timed| {
        let mut speedup = part(timed);
        let saved_us = (speedup.original_us - speedup.candidate_us) / timed.weight;
        if timed.has_scratch && saved_us < 5.0 * SCRATCH_HOST_US {
            speedup.warnings.push(format!(
                "the host's time for the patch's scratch memory is not counted: about {SCRATCH_HOST_US} µs after each synchronization, unless you raise the memory pool's cudaMemPoolAttrReleaseThreshold"
            ));
        }
        speedup
    };
    Speedup::total(timed.iter().map(with_warning).collect::<Vec<_>>().iter())
}

fn estimated(target: &Target, [original_us, candidate_us]: [f64; 2]) -> Speedup {
    Speedup {
        value: original_us / candidate_us,
        source: Source::Estimated,
        gpu: target.model.id.clone(),
        device: None,
        interval: None,
        original_us,
        candidate_us,
        l2: None,
        warnings: Vec::new(),
    }
}

fn measured(target: &Target, device: &DeviceInfo, l2: L2, times: [f64; 2]) -> Speedup {
    let shared = (device.used_bytes > MOST_UNSHARED_BYTES).then(|| {
        "other programs hold memory on this GPU, and may disturb timings; CUDA_VISIBLE_DEVICES picks another".to_owned()
    });
    Speedup {
        source: Source::Measured,
        device: Some(device.name.clone()),
        l2: Some(l2),
        warnings: shared.into_iter().collect(),
        ..estimated(target, times)
    }
}
