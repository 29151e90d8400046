//! Consecutive launches of the original, taken as one call so that its cases are found like any other's.
//! That call has the first launch's symbol and geometry, and each distinct argument of them all.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use warpsmith_emulator::Launch;
use warpsmith_workload::{Element, KernelName, LaunchRecord, Recording, Sample};

use super::{HostReads, LaunchPlan, LeadGeometry, PlannedLaunch, follow_geometry};
use crate::case::{Call, Origin, pointer};
use crate::oracle::host::{OtherSize, Promise, Site, SiteFacts, StructLayout};
use crate::{Followed, Host, Reason};

/// `None` where the host code cannot be followed.
type Sites = Vec<Option<Box<dyn Site>>>;

/// Smaller integers are often equal by chance.
const SMALLEST_SIZE: u64 = 16;

/// What the source says of launches that follow each other.
#[doc(hidden)]
#[non_exhaustive]
pub struct Chain {
    /// Plain names, in order.
    pub kernels: Vec<String>,
    /// For each kernel.
    pub parameter_names: Vec<Vec<String>>,
    /// Pairs of positions, among all the kernels' parameters, that get the same expression.
    pub same_arguments: Vec<[usize; 2]>,
    /// For each run.
    pub host_reads: Vec<HostReads>,
}

/// A chain, as it was recorded.
pub(crate) struct Chained {
    pub(crate) kernels: Vec<String>,
    /// For each argument of each launch, laid end to end.
    arguments: Vec<Argument>,
    /// For each argument of the one call, its first place among those.
    places: Vec<usize>,
    pub(crate) parameter_names: Vec<String>,
    /// By run and first launch.
    groups: BTreeMap<(usize, usize), Vec<Call>>,
    /// For the sampled groups, the site of each launch.
    sites: HashMap<(usize, usize), Sites>,
    /// The pointer arguments to whose memory nothing but the chain has access.
    pub(crate) private_arguments: Vec<usize>,
    /// What the recordings show and the source does not.
    pub(crate) assumptions: Vec<String>,
}

/// Where a launch's argument comes from, by the positions in the one call.
#[derive(Debug, Clone, Copy)]
enum Argument {
    Given(usize),
    Product(usize, usize),
    /// The number of blocks of the first launch.
    FirstGrid,
}

impl Chain {
    pub fn new(kernels: Vec<String>, parameter_names: Vec<Vec<String>>) -> Self {
        Self { kernels, parameter_names, same_arguments: Vec::new(), host_reads: Vec::new() }
    }

    /// Where `recording` has the chain's first launch.
    pub fn starts(&self, recording: &Recording) -> Vec<usize> {
        let mut names: HashMap<&str, String> = HashMap::new();
        let (mut starts, mut at) = (Vec::new(), 0);
        while let Some(records) = recording.launches.get(at..at + self.kernels.len()) {
            let is_chain = records.iter().zip(&self.kernels).all(|(record, kernel)| {
                names.entry(&record.symbol).or_insert_with(|| KernelName::of(&record.symbol).plain)
                    == kernel
            });
            starts.extend(is_chain.then_some(at));
            at += if is_chain { records.len() } else { 1 };
        }
        starts
    }
}

impl Chained {
    /// With the recordings in which each group's first launch stands for it, and is sampled nowhere else.
    pub(crate) fn of(
        chain: &Chain,
        recordings: &[Recording],
        host: &dyn Host,
    ) -> Result<(Self, Vec<Recording>), Reason> {
        let mut groups = BTreeMap::new();
        for (run, recording) in recordings.iter().enumerate() {
            for at in chain.starts(recording) {
                let records = &recording.launches[at..][..chain.kernels.len()];
                if records[1..].iter().any(|record| !record.fills.is_empty()) {
                    return Err(Reason::unsupported("a cudaMemset stands between the launches"));
                }
                groups.insert((run, at), Vec::from_iter(records.iter().map(Call::from)));
            }
        }
        let counts = || chain.parameter_names.iter().map(Vec::len);
        let has_named_args =
            |calls: &Vec<Call>| calls.iter().map(|it| it.launch.args.len()).eq(counts());
        if groups.is_empty() || !groups.values().all(has_named_args) {
            let names = chain.kernels.join(", ");
            return Err(Reason::unsupported(format!("no run launches {names} one after another")));
        }
        let mut chained = Self {
            kernels: chain.kernels.clone(),
            arguments: Vec::new(),
            places: Vec::new(),
            parameter_names: Vec::new(),
            groups,
            sites: HashMap::new(),
            private_arguments: Vec::new(),
            assumptions: Vec::new(),
        };
        chained.merge_arguments(chain);
        let joined: Vec<Recording> =
            recordings.iter().enumerate().map(|(run, it)| chained.join(run, it)).collect();
        for (run, recording) in joined.iter().enumerate() {
            for key in recording.samples.iter().map(|sample| (run, sample.launch)) {
                let sites =
                    chained.groups[&key].iter().map(|it| host.site(it, it.launch.args.len(), &[]));
                chained.sites.insert(key, sites.collect());
            }
        }
        if joined.iter().all(|recording| recording.samples.is_empty()) {
            return Err(Reason::unsupported("the memory before those launches was not recorded"));
        }
        let is_private =
            |&position: &usize| chained.is_private(position, chain, recordings, &joined);
        chained.private_arguments = (0..chained.places.len()).filter(is_private).collect();
        Ok((chained, joined))
    }

    fn merge_arguments(&mut self, chain: &Chain) {
        let groups: Vec<(u32, Vec<&Vec<u8>>)> = self
            .groups
            .values()
            .map(|calls| (calls[0].launch.grid[0], all_args(calls).collect()))
            .collect();
        let types = self.groups.values().next().map(|calls| all_types(calls)).unwrap_or_default();
        let kernels = chain.kernels.iter().zip(&chain.parameter_names);
        let names: Vec<(&String, &String)> = kernels
            .flat_map(|(kernel, names)| names.iter().map(move |name| (kernel, name)))
            .collect();
        let is_size = |place: usize| {
            let element =
                types.get(place).filter(|it| !it.contains('*')).and_then(|it| Element::of_type(it));
            element.is_some_and(|(element, lanes)| !element.is_float() && lanes == 1)
                && groups.iter().any(|(_, args)| integer(args[place]) >= SMALLEST_SIZE)
        };
        for (place, &(kernel, name)) in names.iter().enumerate() {
            let is_later = place >= chain.parameter_names[0].len();
            let is_always = |value: &dyn Fn(u32, &[&Vec<u8>]) -> u64| {
                is_later
                    && is_size(place)
                    && groups.iter().all(|(grid, args)| value(*grid, args) == integer(args[place]))
            };
            let is_written_alike = |&earlier: &usize| {
                chain.same_arguments.iter().any(|it| it.contains(&earlier) && it.contains(&place))
                    && groups.iter().all(|(_, args)| args[earlier].len() == args[place].len())
            };
            let sizes = || (0..self.places.len()).filter(|&at| is_size(self.places[at]));
            let size = |args: &[&Vec<u8>], at: usize| integer(args[self.places[at]]);
            let mut pairs =
                sizes().flat_map(|a| sizes().filter(move |&b| a <= b).map(move |b| (a, b)));
            let own = &self.parameter_names;
            let (argument, rule) =
                if let Some(earlier) = (0..place).find(is_written_alike).filter(|_| is_later) {
                    (self.arguments[earlier], None)
                } else if let Some(at) = sizes().find(|&at| is_always(&|_, args| size(args, at))) {
                    (Argument::Given(at), Some(own[at].clone()))
                } else if let Some((a, b)) = pairs
                    .find(|&(a, b)| is_always(&|_, args| size(args, a).wrapping_mul(size(args, b))))
                {
                    (Argument::Product(a, b), Some(format!("{} * {}", own[a], own[b])))
                } else if is_always(&|grid, _| grid.into()) {
                    (Argument::FirstGrid, Some(format!("the grid of {}", chain.kernels[0])))
                } else {
                    let is_taken = self.parameter_names.contains(name);
                    self.parameter_names.push(if is_taken {
                        format!("{kernel}.{name}")
                    } else {
                        name.clone()
                    });
                    self.places.push(place);
                    (Argument::Given(self.places.len() - 1), None)
                };
            self.arguments.push(argument);
            self.assumptions.extend(
                rule.map(|rule| {
                    format!("{kernel}.{name} equals {rule}, as in every recorded launch")
                }),
            );
        }
    }

    /// The one call that stands for the launches from `launch` on.
    pub(crate) fn call_at(&self, run: usize, launch: usize) -> Option<Call> {
        let calls = self.groups.get(&(run, launch))?;
        let all: Vec<&Vec<u8>> = all_args(calls).collect();
        let args = self.places.iter().map(|&place| all[place].clone()).collect();
        Some(Call { launch: Launch { args, ..calls[0].launch.clone() }, ..calls[0].clone() })
    }

    fn join(&self, run: usize, recording: &Recording) -> Recording {
        let record = |(at, record): (usize, &LaunchRecord)| match self.call_at(run, at) {
            Some(call) => LaunchRecord { launch: call.launch, ..record.clone() },
            None => LaunchRecord { symbol: "".into(), ..record.clone() },
        };
        let sample = |first: &Sample| {
            let mut joined = first.clone();
            for (step, call) in self.groups.get(&(run, first.launch))?.iter().enumerate().skip(1) {
                // What only a later launch reaches is still as it was before the first.
                let at = first.launch + step;
                let own = recording
                    .samples
                    .iter()
                    .filter(|it| *recording.launches[it.launch].symbol == call.symbol);
                let like = own.filter(|it| {
                    recording.launches[it.launch].launch.args == call.launch.args || it.launch == at
                });
                let nearest = like.min_by_key(|it| it.launch.abs_diff(at)).or_else(|| {
                    recording
                        .samples
                        .iter()
                        .filter(|it| holds_all(recording, &[first, it], call))
                        .min_by_key(|it| it.launch.abs_diff(at))
                })?;
                for buffer in &nearest.buffers {
                    if joined.buffers.iter().all(|known| known.address != buffer.address) {
                        joined.synthetic |= nearest.synthetic || nearest.launch != at;
                        joined.buffers.push(buffer.clone());
                    }
                }
            }
            joined.buffers.sort_by_key(|buffer| buffer.address);
            Some(joined)
        };
        Recording {
            launches: recording.launches.iter().enumerate().map(record).collect(),
            samples: recording.samples.iter().filter_map(sample).collect(),
            ..*recording
        }
    }

    /// Whether in every group the argument points to an allocation that neither the host, nor another
    /// launch, nor another argument leads to.
    fn is_private(
        &self,
        position: usize,
        chain: &Chain,
        recordings: &[Recording],
        joined: &[Recording],
    ) -> bool {
        let is_private_in = |run: usize| {
            let (recording, length) = (&recordings[run], chain.kernels.len());
            let groups = || self.groups.range((run, 0)..(run + 1, 0)).map(|(&(_, at), _)| at);
            let inside: BTreeSet<usize> = groups().flat_map(|at| at..at + length).collect();
            let addresses: BTreeSet<Option<u64>> = groups()
                .map(|at| pointer(&joined[run].launches[at].launch.args[position]))
                .collect();
            addresses.into_iter().all(|address| {
                let mut buffers = joined[run].samples.iter().flat_map(|sample| &sample.buffers);
                let Some(buffer) = buffers.find(|it| address.is_some_and(|at| it.holds(at))) else {
                    return false;
                };
                let leads_there = |bytes: &Vec<u8>| {
                    bytes.chunks(8).filter_map(pointer).any(|at| buffer.holds(at))
                };
                let is_passed = |(at, record): (usize, &LaunchRecord)| {
                    let mut args = record.launch.args.iter().enumerate();
                    match self.groups.contains_key(&(run, at)) {
                        true => args.any(|(own, arg)| own != position && leads_there(arg)),
                        false => !inside.contains(&at) && args.any(|(_, arg)| leads_there(arg)),
                    }
                };
                let is_reached = |sample: &Sample| {
                    !inside.contains(&sample.launch)
                        && sample.buffers.iter().any(|it| it.address == buffer.address)
                };
                buffer.variable.is_none()
                    && chain
                        .host_reads
                        .get(run)
                        .is_some_and(|reads| !reads.reach(buffer.address..buffer.address + 1))
                    && !joined[run].launches.iter().enumerate().any(is_passed)
                    && !recording.samples.iter().any(is_reached)
            })
        };
        (0..recordings.len()).all(is_private_in)
    }

    /// The launches that the one `call` stands for. `None` if the host's grids are unknown at its sizes.
    pub(crate) fn plan(&self, origin: Origin, call: &Call) -> Option<LaunchPlan> {
        let key = (origin.run, origin.launch);
        let (recorded, given) = (self.groups.get(&key)?, &call.launch.args);
        let lead = LeadGeometry {
            recorded: &recorded[0].launch,
            now: &call.launch,
            source: origin.geometry,
        };
        let (mut plan, mut arguments) = (LaunchPlan::default(), self.arguments.iter());
        for (number, old) in recorded.iter().enumerate() {
            let (mut args, mut repeats) = (Vec::new(), Vec::new());
            for (old, &argument) in old.launch.args.iter().zip(&mut arguments) {
                let value = match argument {
                    Argument::Given(at) if given[at].len() == old.len() => {
                        args.push(given[at].clone());
                        repeats.push(Some(at));
                        continue;
                    }
                    Argument::Given(at) => integer(&given[at]),
                    Argument::Product(a, b) => {
                        integer(&given[a]).checked_mul(integer(&given[b]))?
                    }
                    Argument::FirstGrid => call.launch.grid[0].into(),
                };
                (value >> (8 * old.len() - 1) == 0).then_some(())?;
                args.push(value.to_le_bytes()[..old.len()].to_vec());
                repeats.push(None);
            }
            let launch = if number == 0 {
                Launch { args, ..call.launch.clone() }
            } else {
                let site = self.sites.get(&key).and_then(|sites| sites[number].as_deref());
                follow_geometry(&old.launch, site, (args, &[]), lead)?
            };
            plan.steps.push(PlannedLaunch::new(Call { launch, ..old.clone() }, repeats));
        }
        Some(plan)
    }

    /// For each argument of the one call with this symbol: the kernel that takes it, and its position there.
    pub(crate) fn parameters(&self, symbol: &str) -> Vec<(&str, usize)> {
        let calls =
            self.groups.values().find(|calls| calls[0].symbol == symbol).into_iter().flatten();
        let all: Vec<(&str, usize)> = calls
            .flat_map(|call| (0..call.launch.args.len()).map(|at| (call.symbol.as_str(), at)))
            .collect();
        self.places.iter().filter_map(|&place| all.get(place).copied()).collect()
    }

    fn first_argument_count(&self) -> usize {
        self.groups.values().next().map_or(0, |calls| calls[0].launch.args.len())
    }
}

fn all_args(calls: &[Call]) -> impl Iterator<Item = &Vec<u8>> {
    calls.iter().flat_map(|call| &call.launch.args)
}

/// Those of an `extern "C"` kernel are empty.
fn all_types(calls: &[Call]) -> Vec<String> {
    let types = |call: &Call| {
        let mut types = KernelName::of(&call.symbol).parameter_types;
        types.resize(call.launch.args.len(), String::new());
        types
    };
    calls.iter().flat_map(types).collect()
}

pub(crate) fn integer(arg: &[u8]) -> u64 {
    arg.iter().take(8).rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Whether `samples` have each recorded buffer that `call` points to.
fn holds_all(recording: &Recording, samples: &[&Sample], call: &Call) -> bool {
    let holds = |sample: &Sample, address: u64| sample.buffers.iter().any(|it| it.holds(address));
    let is_recorded = |address: &u64| recording.samples.iter().any(|it| holds(it, *address));
    let addresses = call.launch.args.iter().flat_map(|arg| arg.chunks(8)).filter_map(pointer);
    addresses.filter(is_recorded).all(|address| samples.iter().any(|it| holds(it, address)))
}

/// The host, asked about the one call: the first launch's site answers for it.
pub(crate) struct ChainHost<'a> {
    host: &'a dyn Host,
    /// How many arguments the first launch has.
    count: usize,
}

struct FirstSite {
    site: Box<dyn Site>,
    count: usize,
}

impl<'a> ChainHost<'a> {
    pub(crate) fn new(host: &'a dyn Host, chained: &Chained) -> Self {
        Self { host, count: chained.first_argument_count() }
    }
}

impl Host for ChainHost<'_> {
    fn follow(&self, recorded: &Call, args: &[Vec<u8>]) -> Followed {
        let site = self.site(recorded, args.len(), &[]);
        site.map_or(Followed::Unknown, |site| site.follow(&mut args.to_vec(), &[]))
    }

    fn site(&self, recorded: &Call, given: usize, other_sizes: &[i64]) -> Option<Box<dyn Site>> {
        let mut first = recorded.clone();
        first.launch.args.truncate(self.count);
        let site = self.host.site(&first, given.min(self.count), other_sizes)?;
        Some(Box::new(FirstSite { site, count: self.count }))
    }

    fn promises(&self) -> Vec<Arc<dyn Promise>> {
        self.host.promises()
    }

    fn stored_special_values(&self) -> Vec<f64> {
        self.host.stored_special_values()
    }

    fn layout(&self, struct_name: &str) -> StructLayout {
        self.host.layout(struct_name)
    }
}

impl Site for FirstSite {
    fn facts(&self) -> SiteFacts {
        self.site.facts()
    }

    fn follow(&self, args: &mut [Vec<u8>], others: &[OtherSize]) -> Followed {
        let mut followed = self.site.follow(&mut args[..self.count], others);
        if let Followed::Launch(launch) | Followed::RoundedDown(launch) = &mut followed {
            launch.args = args.to_vec();
        }
        followed
    }
}
