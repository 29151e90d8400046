//! What to change, on what evidence, whether it is legal, and what it should save.

mod coalesce;
pub(super) mod fuse;
mod layout;
mod loops;
mod reuse;

use super::Analysis;
use super::warp::SECTOR_BYTES;
use crate::facts::{Access, Hint, HintKind, KernelFacts, Loop, Space, ThreadSafety};
use crate::memory::Site;

/// Whether a change is legal, and why.
type Legality = (Option<bool>, String);

struct Advisor<'a> {
    analysis: &'a Analysis<'a>,
    facts: &'a KernelFacts,
}

impl Analysis<'_> {
    /// The largest saving first.
    pub(super) fn hints(&self, facts: &KernelFacts) -> Vec<Hint> {
        let advisor = Advisor { analysis: self, facts };
        let mut hints = [
            Vec::from_iter(advisor.coalesce()),
            advisor.tile_loops(),
            advisor.tile_stencils(),
            advisor.accumulate(),
            advisor.pad(),
            advisor.interchange_loops(),
            advisor.fuse_loops(),
            advisor.vectorize(),
            advisor.unroll(),
            advisor.restrict(),
        ]
        .concat();
        for hint in hints.iter_mut().filter(|hint| hint.kind != HintKind::Pad) {
            hint.saves_bytes = hint.saves_bytes.min(facts.sector_bytes().or(hint.saves_bytes));
        }
        hints.sort_by_key(|hint| std::cmp::Reverse(hint.saves_bytes));
        super::distinct(hints)
    }
}

impl Advisor<'_> {
    /// For a change that gives the same work to other threads.
    fn regrouping_threads(&self) -> Legality {
        let summary = &self.facts.summary;
        let cooperates = !summary.barriers.is_empty()
            || summary.uses_warp_exchange
            || summary.static_shared_bytes > 0;
        match self.facts.thread_safety {
            _ if cooperates => {
                (None, "the threads of a block cooperate, and must stay together".to_owned())
            }
            ThreadSafety::Safe => (Some(true), "no thread depends on another".to_owned()),
            ThreadSafety::Race => (None, "threads already race".to_owned()),
            ThreadSafety::Unknown => (None, "threads may depend on each other".to_owned()),
        }
    }

    /// For a change that reads an array earlier, or fewer times.
    fn reading_early(&self, accesses: &[&Access]) -> Legality {
        let written = accesses.iter().find(|access| !self.is_read_only(access));
        match written {
            Some(access) => (None, format!("the kernel may also write {}", access.array)),
            None => (Some(true), format!("the kernel never writes {}", arrays(accesses))),
        }
    }

    fn is_read_only(&self, access: &Access) -> bool {
        let memory = &self.analysis.model.memory;
        self.site(access)
            .is_some_and(|site| site.roots.iter().all(|&root| memory.is_read_only(root)))
    }

    /// The site behind one of the facts' own accesses.
    fn site(&self, access: &Access) -> Option<&Site> {
        let position = self.facts.accesses.element_offset(access)?;
        Some(&self.analysis.model.memory.sites[self.analysis.listed_sites[position]])
    }

    /// The accesses whose innermost loop is at `position`.
    fn directly_in(&self, position: usize) -> impl Iterator<Item = &Access> {
        self.facts.accesses.iter().filter(move |access| access.loops.last() == Some(&position))
    }

    fn loop_name(&self, position: usize) -> String {
        match &self.facts.loops[position] {
            Loop { var: Some(var), .. } => format!("the {var} loop"),
            unnamed => format!("the loop at line {}", unnamed.line),
        }
    }
}

fn hint(
    kind: HintKind,
    line: u32,
    why: String,
    (legal, legality): Legality,
    saves: Option<f64>,
) -> Hint {
    Hint {
        kind,
        line,
        why,
        legal,
        legality,
        saves_bytes: saves.map(|bytes| bytes.max(0.0).round() as u64),
    }
}

fn arrays(accesses: &[&Access]) -> String {
    super::listing(accesses.iter().map(|access| access.array.clone()))
}

/// The bytes that an access moves in whole sectors.
fn traffic(access: &Access) -> Option<f64> {
    traffic_at(access, access.sectors_per_request?.into())
}

fn traffic_at(access: &Access, sectors_per_request: f64) -> Option<f64> {
    Some(access.executions? as f64 / 32.0 * sectors_per_request * SECTOR_BYTES as f64)
}

fn total<'a>(accesses: &[&'a Access], each: impl Fn(&'a Access) -> Option<f64>) -> Option<f64> {
    accesses.iter().map(|access| each(access)).sum()
}

/// Whether neighbouring lanes are known to lie far apart.
fn is_scattered(access: &Access) -> bool {
    match access.sectors_per_request.zip(access.sectors_per_request_ideal) {
        Some((sectors, ideal)) => sectors >= 2 * ideal && sectors > ideal + 2,
        None => {
            access.space == Space::Global
                && access.lane_stride_formula.is_some()
                && access.thread_strides[0].is_none()
        }
    }
}
