//! A candidate that brings its own host code: its launches are paired with the original's in order.

mod alignment;
mod drift;
mod regrouped;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use warpsmith_emulator::Launch;
use warpsmith_emulator::parameter_bytes_read;
use warpsmith_workload::{Buffer, Fill, KernelName, LaunchRecord, Recording, Sample};

use crate::case::{Build, Call, Geometry, Origin, pointer};
use crate::judge::kept_state::is_as_compiled;
use crate::oracle::host::{Site, Variation};
use crate::plan::{LaunchPlan, integer};
use crate::{CandidateBuild, Followed, Host, Reason, ReasonKind};
use alignment::{Group, align};
pub use drift::first_drift;
use regrouped::Regrouped;

type KnownSite = Option<Arc<dyn Site>>;

pub struct PairedProgram<'a> {
    build: &'a Build,
    host: &'a dyn Host,
    original_host: &'a dyn Host,
    /// For each run: the original's recording, and the candidate's.
    runs: Vec<(&'a Recording, &'a Recording)>,
    /// For each run, which launches replace which.
    groups: Vec<Vec<Group>>,
    /// The candidate's, by run and launch.
    sites: Mutex<HashMap<(usize, usize), KnownSite>>,
}

impl<'a> PairedProgram<'a> {
    /// Kernels can be compared one launch at a time only if both programs launch them alike.
    pub fn new(
        (build, host): (&'a Build, &'a dyn Host),
        (originals, original_host): (&'a [Recording], &'a dyn Host),
        candidates: &'a [Recording],
    ) -> Result<Self, Reason> {
        Self::aligned((build, host), (None, originals, original_host), candidates)
    }

    /// The two may also make different numbers of launches, which the original's build helps to match.
    #[doc(hidden)]
    pub fn aligned(
        (build, host): (&'a Build, &'a dyn Host),
        (original_build, originals, original_host): (Option<&Build>, &'a [Recording], &'a dyn Host),
        candidates: &'a [Recording],
    ) -> Result<Self, Reason> {
        let runs: Vec<_> = originals.iter().zip(candidates).collect();
        let mut groups: Vec<Vec<Group>> = Vec::new();
        for &(original, candidate) in &runs {
            if candidate.refused > original.refused {
                return Err(Reason::new(
                    ReasonKind::Launch,
                    "the candidate launches with a grid or block that CUDA refuses",
                ));
            }
            let (expected, found) = (original.launches.len(), candidate.launches.len());
            let own = match original_build {
                _ if expected == found => (0..found)
                    .map(|at| Group { original: at..at + 1, candidate: at..at + 1 })
                    .collect(),
                Some(original_build) => align([(original_build, original), (build, candidate)])?,
                None => {
                    return Err(Reason::unsupported(format!(
                        "the original makes {expected} launches and the candidate {found}, so they cannot be compared one by one"
                    )));
                }
            };
            for group in groups.push_mut(own).iter() {
                let number = group.original.start;
                let (ours, theirs) =
                    (&original.launches[number], &candidate.launches[group.candidate.start]);
                if ours.fills.iter().any(|fill| !theirs.fills.contains(fill)) {
                    return Err(Reason::unsupported(format!(
                        "before launch {}, the original calls a cudaMemset that the candidate does not",
                        number + 1
                    )));
                }
            }
            let variables = |recording: &'a Recording| {
                recording
                    .samples
                    .iter()
                    .flat_map(|sample| &sample.buffers)
                    .filter(|buffer| buffer.variable.is_some())
            };
            // What its kernels put there later is judged with them.
            let mut seen: HashSet<_> = variables(original).map(|old| &old.variable).collect();
            if let Some(new) = variables(candidate)
                .find(|new| seen.insert(&new.variable) && !is_as_compiled(build, new))
            {
                let name = new.variable.as_deref().unwrap_or_default();
                return Err(Reason::unsupported(format!(
                    "the candidate fills a new variable, {name}, for which the original's inputs have no value"
                )));
            }
        }
        Ok(Self { build, host, original_host, runs, groups, sites: Mutex::default() })
    }

    /// Each distinct way in which launches are replaced: the original's symbols, and the candidate's.
    #[doc(hidden)]
    pub fn replacements(&self) -> Vec<[Vec<String>; 2]> {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for (&(original, candidate), groups) in self.runs.iter().zip(&self.groups) {
            for group in groups {
                let records = [
                    &original.launches[group.original.clone()],
                    &candidate.launches[group.candidate.clone()],
                ];
                let symbols =
                    records.map(|records| Vec::from_iter(records.iter().map(|it| &*it.symbol)));
                if seen.insert(symbols.clone()) {
                    all.push(
                        symbols.map(|symbols| symbols.into_iter().map(str::to_owned).collect()),
                    );
                }
            }
        }
        all
    }

    fn group_at(&self, origin: Origin) -> Option<&Group> {
        let groups = &self.groups[origin.run];
        let at = groups.binary_search_by_key(&origin.launch, |group| group.original.start).ok()?;
        groups.get(at)
    }

    /// The site of the candidate's launch `at`, whose first `given` arguments will change.
    fn site(&self, (run, at): (usize, usize), given: usize, variation: &Variation) -> KnownSite {
        let mut sites = self.sites.lock().unwrap_or_else(PoisonError::into_inner);
        let site = sites.entry((run, at)).or_insert_with(|| {
            let others: Vec<i64> = variation.other_sizes.iter().map(|size| size.old).collect();
            self.host
                .site(&Call::from(&self.runs[run].1.launches[at]), given, &others)
                .map(Arc::from)
        });
        site.clone()
    }
}

/// Whether two programs give their first launch the same data. Later inputs come from kernels, and
/// so differ by rounding.
pub fn start_alike(original: &Recording, candidate: &Recording) -> bool {
    let Some((ours, theirs)) = original.samples.first().zip(candidate.samples.first()) else {
        return true;
    };
    let cleared = extra_fills(&original.launches[0], &candidate.launches[0]);
    let is_same = |a: &Buffer, b: &Buffer| {
        a.variable == b.variable && (a.variable.is_some() || a.address == b.address)
    };
    let differs = |a: &&Buffer| {
        theirs
            .buffers
            .iter()
            .any(|b| is_same(a, b) && a.bytes.iter().zip(b.bytes.iter()).any(|(x, y)| x != y))
    };
    ours.buffers
        .iter()
        .filter(differs)
        .all(|buffer| cleared.iter().any(|fill| buffer.holds(fill.address)))
}

/// Adds samples to `original` for launches that `candidate` treats unlike any sampled one, with the
/// buffers of another launch of the kernel.
pub fn sample_odd_launches(original: &mut Recording, candidate: &Recording) {
    const MOST_ADDED: usize = 8;
    if original.launches.len() != candidate.launches.len() {
        return;
    }
    let launches = &original.launches;
    let geometries = |at: usize| {
        Some(
            [&launches[at], candidate.launches.get(at)?]
                .map(|record| (&record.symbol, record.launch.grid, record.launch.block)),
        )
    };
    let mut seen: HashSet<_> =
        original.samples.iter().map(|sample| geometries(sample.launch)).collect();
    let is_changed = |at: &usize| {
        geometries(*at).is_some_and(|[ours, theirs]| (ours.1, ours.2) != (theirs.1, theirs.2))
    };
    let odd: Vec<usize> =
        (0..launches.len()).filter(is_changed).filter(|&at| seen.insert(geometries(at))).collect();
    let lent = |&at: &usize| {
        let pointers = || launches[at].launch.args.iter().filter_map(|arg| pointer(arg));
        let holds = |sample: &Sample, address: u64| {
            sample.buffers.iter().any(|buffer| buffer.holds(address))
        };
        let has_all = |sample: &&Sample| {
            pointers().all(|address| {
                holds(sample, address)
                    || !original.samples.iter().any(|other| holds(other, address))
            })
        };
        let own = original
            .samples
            .iter()
            .filter(|sample| launches[sample.launch].symbol == launches[at].symbol)
            .filter(has_all);
        own.min_by_key(|sample| sample.launch.abs_diff(at)).map(|sample| Sample {
            launch: at,
            synthetic: true,
            ..sample.clone()
        })
    };
    let added: Vec<Sample> =
        odd.iter().step_by(odd.len().div_ceil(MOST_ADDED).max(1)).filter_map(lent).collect();
    original.samples.extend(added);
    original.samples.sort_by_key(|sample| sample.launch);
}

impl CandidateBuild for PairedProgram<'_> {
    fn build(&self) -> &Build {
        self.build
    }

    fn must_fit_default_shared(&self) -> bool {
        let raises_limit = |source: &Vec<u8>| {
            String::from_utf8_lossy(source).contains("cudaFuncAttributeMaxDynamicSharedMemorySize")
        };
        !self.build.sources.files.values().any(raises_limit)
    }

    fn call(&self, origin: Origin, original: &Call) -> Result<Option<Call>, Reason> {
        self.call_varied(origin, original, &Variation::default())
    }

    fn plan(
        &self,
        origin: Origin,
        replaced: &[Call],
        variation: &Variation,
    ) -> Result<Option<LaunchPlan>, Reason> {
        let Some(group) = self.group_at(origin).filter(|it| it.original.len() == replaced.len())
        else {
            return Ok(None);
        };
        if let ([only], 1) = (replaced, group.candidate.len()) {
            return Ok(self.call_varied(origin, only, variation)?.map(LaunchPlan::from));
        }
        let (original, candidate) = self.runs[origin.run];
        let is_resized = origin.geometry != Geometry::Recorded;
        let site = |at: usize| {
            is_resized.then(|| {
                self.site((origin.run, at), candidate.launches[at].launch.args.len(), variation)
            })?
        };
        let sites: Vec<KnownSite> = group.candidate.clone().map(site).collect();
        let regrouped = Regrouped { original, candidate, group, origin, replaced, variation };
        regrouped.plan(&Vec::from_iter(sites.iter().map(Option::as_deref)))
    }

    fn call_varied(
        &self,
        origin: Origin,
        original: &Call,
        variation: &Variation,
    ) -> Result<Option<Call>, Reason> {
        let (original_run, candidate_run) = self.runs[origin.run];
        let Some(at) = self.group_at(origin).map(|group| group.candidate.start) else {
            return Ok(None);
        };
        let (recorded, own) = (&original_run.launches[origin.launch], &candidate_run.launches[at]);
        let shared_args = recorded.launch.args.len();
        let is_same = |(position, (ours, theirs)): (usize, (&Vec<u8>, &Vec<u8>))| {
            let read = || {
                parameter_bytes_read(&self.build.ptx, &own.symbol, position)
                    .filter(|_| ours.len() == theirs.len())
            };
            ours == theirs
                || read().is_some_and(|read| {
                    read.into_iter().all(|range| ours.get(range.clone()) == theirs.get(range))
                })
        };
        if own.launch.args.len() < shared_args
            || !recorded.launch.args.iter().zip(&own.launch.args).enumerate().all(is_same)
        {
            let (ours, theirs) =
                (KernelName::of(&recorded.symbol).plain, KernelName::of(&own.symbol).plain);
            let number = origin.launch + 1;
            return Err(Reason::new(
                ReasonKind::Unsupported,
                format!(
                    "launch {number} gives {theirs} other arguments than the original gives {ours}; the two must allocate alike, and may only append parameters"
                ),
            ));
        }
        let args =
            original.launch.args.iter().chain(&own.launch.args[shared_args..]).cloned().collect();
        let moved = |fill: Fill| {
            let position =
                recorded.launch.args.iter().position(|arg| pointer(arg) == Some(fill.address))?;
            variation.moved_fill(fill, pointer(&original.launch.args[position])?)
        };
        let Some(fills) = extra_fills(recorded, own).into_iter().map(moved).collect() else {
            return Ok(None);
        };
        let mut call = Call {
            symbol: own.symbol.to_string(),
            launch: Launch { args, ..own.launch.clone() },
            fills,
        };
        let has_same_args = own.launch.args.len() == shared_args;
        if matches!(origin.geometry, Geometry::Recorded | Geometry::OneLess) {
            let is_known = origin.geometry == Geometry::Recorded
                || has_same_args && keeps_geometry(&own.launch, &original.launch);
            return Ok(is_known.then_some(call));
        }
        let geometry = |launch: &Launch| (launch.grid, launch.block, launch.dynamic_shared_bytes);
        let is_alike = has_same_args && geometry(&own.launch) == geometry(&recorded.launch);
        let launch = match (origin.geometry, self.follow((origin.run, at), original, variation)) {
            (Geometry::Followed, Followed::Launch(launch) | Followed::RoundedDown(launch)) => {
                Some(launch)
            }
            (_, Followed::Elsewhere) if self.runs.len() == 1 => {
                return Err(Reason::unsupported(
                    "the candidate's host code takes a path that did not run; a `--run` that takes it would check it",
                ));
            }
            // The original's host code can be followed, so the candidate's is another.
            (_, Followed::Elsewhere) | (Geometry::Followed, Followed::Unknown) => None,
            (
                Geometry::Guessed { .. },
                Followed::Launch(launch) | Followed::RoundedDown(launch),
            ) => Some(launch),
            // Equal geometries may come from other formulas, as with swapped axes on a square.
            (_, Followed::Launch(launch) | Followed::RoundedDown(launch)) => {
                let ours = self.original_host.follow(&Call::from(recorded), &original.launch.args);
                let agree = !matches!(ours, Followed::Launch(ours) if ours.grid != launch.grid);
                (is_alike && agree).then(|| original.launch.clone())
            }
            (_, Followed::Unknown) => is_alike.then(|| original.launch.clone()),
        };
        Ok(launch.map(|launch| {
            call.launch = launch;
            call
        }))
    }
}

impl PairedProgram<'_> {
    /// What the candidate's host code would launch in place of `original`.
    fn follow(
        &self,
        (run, at): (usize, usize),
        original: &Call,
        variation: &Variation,
    ) -> Followed {
        let (recorded, mut args) =
            (Call::from(&self.runs[run].1.launches[at]), original.launch.args.clone());
        match self.site((run, at), args.len(), variation) {
            Some(site) => site.follow(&mut args, &variation.other_sizes),
            None if variation.other_sizes.iter().all(|size| size.old == size.new) => {
                self.host.follow(&recorded, &args)
            }
            None => Followed::Unknown,
        }
    }
}

fn extra_fills(original: &LaunchRecord, candidate: &LaunchRecord) -> Vec<Fill> {
    let is_reachable =
        |fill: &&Fill| original.launch.args.iter().any(|arg| *arg == fill.address.to_le_bytes());
    // The original may clear a buffer once as it allocates it, and the candidate again for its launch.
    let count =
        |launch: &LaunchRecord, fill: &Fill| launch.fills.iter().filter(|it| *it == fill).count();
    candidate
        .fills
        .iter()
        .filter(|fill| count(candidate, fill) > count(original, fill))
        .filter(is_reachable)
        .copied()
        .collect()
}

/// Whether the host would still launch `recorded`'s geometry at the sizes of `one_less`. It would not
/// if it gives each row its own block, or each column its own thread of one block.
fn keeps_geometry(recorded: &Launch, one_less: &Launch) -> bool {
    let mut old_sizes = recorded
        .args
        .iter()
        .zip(&one_less.args)
        .filter(|(old, new)| integer(old).checked_sub(1) == Some(integer(new)))
        .map(|(old, _)| integer(old));
    old_sizes.all(|size| {
        let follows = |axis: usize| {
            let (blocks, threads) =
                (u64::from(recorded.grid[axis]), u64::from(recorded.block[axis]));
            blocks.abs_diff(size) <= 8 || blocks % size == 0 || threads == size
        };
        !(0..3).any(follows)
    })
}
