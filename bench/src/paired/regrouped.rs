//! The plan of a program that makes other launches than the original, read from its recording.

use warpsmith_emulator::Launch;
use warpsmith_workload::{Buffer, Fill, KernelName, LaunchRecord, Recording};

use super::alignment::Group;
use crate::case::{Call, Geometry, Origin, pointer};
use crate::oracle::host::{Site, Variation};
use crate::plan::{LaunchPlan, LeadGeometry, PlannedLaunch, follow_geometry, integer};
use crate::{Reason, ReasonKind};

/// One group of launches, and the case that is made of the original's.
pub(super) struct Regrouped<'a> {
    pub(super) original: &'a Recording,
    pub(super) candidate: &'a Recording,
    pub(super) group: &'a Group,
    pub(super) origin: Origin,
    pub(super) replaced: &'a [Call],
    pub(super) variation: &'a Variation,
}

impl Regrouped<'_> {
    /// `sites` has one for each of the candidate's launches. `None` if these are unknown in this case.
    pub(super) fn plan(&self, sites: &[Option<&dyn Site>]) -> Result<Option<LaunchPlan>, Reason> {
        let records = &self.candidate.launches[self.group.candidate.clone()];
        let lead = LeadGeometry {
            recorded: &self.original.launches[self.group.original.start].launch,
            now: &self.replaced[0].launch,
            source: self.origin.geometry,
        };
        let mut plan = LaunchPlan::default();
        let scratch = self.add_scratch(&mut plan)?;
        let has_grown =
            self.arguments().any(|(old, new)| old.len() == 4 && integer(new) > integer(old));
        let is_larger = has_grown || self.variation.lengths.iter().any(|(_, [old, new])| new > old);
        // Nothing says how the candidate's host would size its scratch.
        if is_larger && !scratch.is_empty() {
            return Ok(None);
        }
        for (record, &site) in records.iter().zip(sites) {
            let args = record.launch.args.iter().enumerate();
            let args = args.map(|(position, arg)| self.argument((position, arg), &scratch, &plan));
            let Some((args, repeats)) = args.collect::<Option<(Vec<_>, Vec<_>)>>() else {
                return Ok(None);
            };
            let is_cleared_by_both = |fill: &&Fill| {
                plan.steps.is_empty()
                    && self.original.launches[self.group.original.start].fills.contains(fill)
                    && !scratch.iter().any(|(buffer, _)| buffer.holds(fill.address))
            };
            // The rest are for other launches.
            let is_reached = |fill: &&Fill| {
                in_scratch(fill.address, &scratch).is_some()
                    || self.arguments().any(|(old, _)| pointer(old) == Some(fill.address))
            };
            let fills =
                record.fills.iter().filter(is_reached).filter(|fill| !is_cleared_by_both(fill));
            let fills: Option<Vec<Fill>> = fills.map(|&fill| self.fill(fill, &scratch)).collect();
            let launch =
                follow_geometry(&record.launch, site, (args, &self.variation.other_sizes), lead);
            let (Some(launch), Some(fills)) = (launch, fills) else { return Ok(None) };
            let call = Call { symbol: record.symbol.to_string(), launch, fills };
            plan.steps.push(PlannedLaunch::new(call, repeats));
        }
        Ok(Some(plan))
    }

    /// Each argument of the original's launches, as recorded and in this case.
    fn arguments(&self) -> impl Iterator<Item = (&Vec<u8>, &Vec<u8>)> {
        let recorded = self.original.launches[self.group.original.clone()].iter();
        let now = self.replaced.iter().flat_map(|call| &call.launch.args);
        recorded.flat_map(|record| &record.launch.args).zip(now)
    }

    /// The candidate's buffers that the original's launches are not given, each with its address in `plan`.
    fn add_scratch(&self, plan: &mut LaunchPlan) -> Result<Vec<(&Buffer, u64)>, Reason> {
        let (launches, mut scratch) = (&self.candidate.launches, Vec::<(&Buffer, u64)>::new());
        for record in &launches[self.group.candidate.clone()] {
            for (position, address) in record.launch.args.iter().map(|arg| pointer(arg)).enumerate()
            {
                let Some(address) =
                    address.filter(|&it| scratch.iter().all(|(known, _)| !known.holds(it)))
                else {
                    continue;
                };
                let Some(buffer) = self.buffer_at(address) else { continue };
                let is_in =
                    |arg: &Vec<u8>| arg.chunks(8).filter_map(pointer).any(|it| buffer.holds(it));
                if self.arguments().any(|(recorded, _)| is_in(recorded)) {
                    continue;
                }
                let name = format!(
                    "argument {} of {}",
                    position + 1,
                    KernelName::of(&record.symbol).plain
                );
                let is_passed = |record: &LaunchRecord| record.launch.args.iter().any(is_in);
                let is_filled =
                    |record: &LaunchRecord| record.fills.iter().any(|it| buffer.holds(it.address));
                let refuse =
                    |why: &str| Err(Reason::new(ReasonKind::Unsupported, format!("{name} {why}")));
                if self.original.launches.iter().any(is_passed) {
                    return refuse(
                        "is a buffer that the original uses elsewhere; the two must allocate alike, with new scratch last",
                    );
                }
                if launches[..self.group.candidate.start].iter().any(is_filled)
                    && !launches[self.group.candidate.clone()].iter().any(is_filled)
                {
                    return refuse(
                        "is scratch that keeps its contents from earlier launches, which cannot be checked",
                    );
                }
                scratch.push((buffer, plan.add_scratch(&name, buffer.bytes.len() as u64, false)));
            }
        }
        Ok(scratch)
    }

    /// As the nearest of the candidate's samples has it.
    fn buffer_at(&self, address: u64) -> Option<&Buffer> {
        let held = self.candidate.samples.iter().filter_map(|sample| {
            Some((sample.launch, sample.buffers.iter().find(|it| it.holds(address))?))
        });
        held.min_by_key(|(launch, _)| launch.abs_diff(self.group.candidate.start)).map(|(_, it)| it)
    }

    /// Its value in this case, and which of the original's it repeats.
    fn argument(
        &self,
        (position, arg): (usize, &Vec<u8>),
        scratch: &[(&Buffer, u64)],
        plan: &LaunchPlan,
    ) -> Option<(Vec<u8>, Option<usize>)> {
        if let Some(address) = pointer(arg).and_then(|it| in_scratch(it, scratch)) {
            return Some((address.to_le_bytes().to_vec(), None));
        }
        let equal: Vec<(usize, &Vec<u8>)> = self
            .arguments()
            .enumerate()
            .filter(|(_, (old, _))| *old == arg)
            .map(|(place, (_, new))| (place, new))
            .collect();
        if let Some(&(place, new)) = equal.first() {
            // Two sizes may be equal only by chance.
            let is_plain = equal.iter().all(|(_, other)| *other == new);
            let chosen = equal.iter().find(|(place, _)| *place == position);
            return match chosen {
                _ if is_plain => Some((new.clone(), Some(place))),
                Some(&(place, new)) if plan.steps.is_empty() && self.keeps_places() => {
                    Some((new.clone(), Some(place)))
                }
                _ => None,
            };
        }
        let is_pointer = pointer(arg).is_some_and(|it| self.buffer_at(it).is_some());
        let is_moved = self.arguments().any(|(old, new)| old.len() >= 8 && old != new);
        if self.origin.geometry == Geometry::Recorded && !(is_pointer && is_moved) {
            // What the host worked out from a float or a flag is unknown at other values.
            let is_as_recorded = self.arguments().all(|(old, new)| old == new || old.len() == 8);
            let is_grid = self.earlier_grid(arg, plan).is_some();
            return (is_as_recorded || is_grid).then(|| (arg.clone(), None));
        }
        let blocks = self.earlier_grid(arg, plan)?;
        Some((u64::from(blocks).to_le_bytes().get(..arg.len())?.to_vec(), None))
    }

    /// Whether the candidate's first launch starts with the arguments of the original's.
    fn keeps_places(&self) -> bool {
        let own = &self.candidate.launches[self.group.candidate.start].launch.args;
        own.starts_with(&self.original.launches[self.group.original.start].launch.args)
    }

    /// If `arg` was the number of blocks of an earlier launch in the group, that number now.
    fn earlier_grid(&self, arg: &[u8], plan: &LaunchPlan) -> Option<u32> {
        let recorded = self.candidate.launches[self.group.candidate.clone()].iter();
        let was_it = |launch: &Launch| u64::from(launch.grid[0]) == integer(arg);
        let (_, now) = recorded.zip(plan.calls()).find(|(old, _)| was_it(&old.launch))?;
        Some(now.launch.grid[0])
    }

    fn fill(&self, fill: Fill, scratch: &[(&Buffer, u64)]) -> Option<Fill> {
        if let Some(address) = in_scratch(fill.address, scratch) {
            return Some(Fill { address, ..fill });
        }
        let (_, new) = self.arguments().find(|(old, _)| pointer(old) == Some(fill.address))?;
        self.variation.moved_fill(fill, pointer(new)?)
    }
}

fn in_scratch(address: u64, scratch: &[(&Buffer, u64)]) -> Option<u64> {
    let (buffer, moved) = scratch.iter().find(|(buffer, _)| buffer.holds(address))?;
    Some(moved + (address - buffer.address))
}
