//! A candidate's speedup over all of a kernel's launches: measured if a real GPU timed them.

use crate::case::{Build, Call};
use crate::gpu::Timing;
use crate::judge::{Judge, Stop};
use crate::oracle::Case;
use crate::profile::profile;
use crate::{Estimate, Source, Speedup, Target, cost};

/// One recorded launch that stands for `weight` of them.
pub(crate) struct Timed {
    /// Its position among the pairs.
    pub(crate) pair: usize,
    weight: f64,
    original_us: f64,
    pub(crate) candidate: Estimate,
    pub(crate) measured: Option<Timing>,
}

impl Timed {
    pub(crate) fn total_us(&self) -> f64 {
        self.weight * self.candidate.estimated_us
    }
}

pub(crate) fn estimate_pairs(
    judge: &Judge<'_>,
    build: &Build,
    pairs: &[(&Case, Call)],
) -> Result<Vec<Timed>, Stop> {
    let (oracle, gpu) = (&judge.oracle, &judge.target.model);
    // A later run is timed only if the first never launches the kernel.
    let first_run = pairs.iter().map(|(case, _)| case.origin.run).min();
    let mut timed = Vec::new();
    for (pair, (case, call)) in pairs.iter().enumerate() {
        if !(case.is_recorded && Some(case.origin.run) == first_run) {
            continue;
        }
        let original_resources = oracle.build.resources(judge.compiler, &case.call.symbol)?;
        let original =
            cost::estimate(gpu, &case.call.launch, original_resources, &case.reference.profile);
        let profile = profile(build, call, &case.inputs, oracle.limit)?;
        let mut candidate = cost::estimate(
            gpu,
            &call.launch,
            build.resources(judge.compiler, &call.symbol)?,
            &profile,
        );
        candidate.estimated_us +=
            call.fills.iter().map(|fill| cost::fill_us(gpu, fill.bytes)).sum::<f64>();
        let weight = oracle
            .weights
            .get(&case.origin.launch)
            .filter(|_| first_run == Some(0))
            .map_or(1.0, |&count| count as f64);
        timed.push(Timed {
            pair,
            weight,
            original_us: original.estimated_us,
            candidate,
            measured: None,
        });
    }
    Ok(timed)
}

pub(crate) fn speedup(target: &Target, timed: &[Timed]) -> Option<Speedup> {
    let real_device =
        target.gpu.as_ref().map(|(_, device)| device).filter(|device| !device.is_stand_in);
    let device = real_device.filter(|_| timed.iter().all(|timed| timed.measured.is_some()));
    let part = |timed: &Timed| {
        let timing = timed.measured.filter(|_| device.is_some());
        let estimated = (timed.original_us, timed.candidate.estimated_us);
        let (original_us, candidate_us) =
            timing.map_or(estimated, |timing| (timing.original_us, timing.candidate_us));
        let value = original_us / candidate_us;
        Speedup {
            value,
            source: if timing.is_some() { Source::Measured } else { Source::Estimated },
            gpu: target.model.id.clone(),
            device: device.map(|device| device.name.clone()),
            interval: timing.map(|Timing { ratio_interval: [low, high], .. }| {
                [low.min(value), high.max(value)]
            }),
            original_us: timed.weight * original_us,
            candidate_us: timed.weight * candidate_us,
        }
    };
    Speedup::total(timed.iter().map(part).collect::<Vec<_>>().iter())
}
