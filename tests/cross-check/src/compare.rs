//! Compares one kernel's facts with its trace, and keeps the score.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result};
use serde::Serialize;
use warpsmith_extractor::facts::{
    Access, AccessKind, Dependence, DependenceKind, KernelFacts, Order, Space,
};
use warpsmith_workload::stable_name;

use crate::dependences::Threads;
use crate::observation::{Observation, Site};
use crate::statements::Statements;

#[derive(Serialize)]
pub(crate) struct Report {
    pub counts: Counts,
    disagreements: Vec<Disagreement>,
    /// Why each kernel that was not compared was not.
    dropped: BTreeMap<String, String>,
    program_failure: Option<String>,
}

#[derive(Default, Serialize)]
pub(crate) struct Counts {
    kernels_recorded: usize,
    kernels_synthetic: usize,
    kernels_cut_short: usize,
    kernels_dropped: usize,
    dependences_seen: usize,
    pub dependences_missing: usize,
    /// Affine accesses to global memory that ran.
    accesses_compared: usize,
    accesses_agreeing: usize,
    /// Those agreeing whose requests all have the same count.
    accesses_agreeing_in_every_request: usize,
    /// Affine accesses to global memory with no instruction in the trace.
    accesses_not_run: usize,
    /// Traced instructions with no access in the analysis.
    instructions_unlisted: usize,
    /// Loads that only unoptimized code makes, whose dependences are not counted.
    loads_of_assigned_values: usize,
    /// Loops for which LLVM's scalar evolution has a constant.
    trip_counts_compared: usize,
    trip_counts_agreeing: usize,
    /// Loops of kernels that have more in the toolkit's headers, so that the lists do not pair up.
    loops_unpaired: usize,
}

#[derive(Serialize)]
struct Disagreement {
    kernel: String,
    file: String,
    #[serde(flatten)]
    about: About,
}

#[derive(Serialize)]
#[serde(tag = "about", rename_all = "snake_case")]
enum About {
    MissingDependence {
        kind: DependenceKind,
        array: String,
        from_line: u32,
        to_line: u32,
        threads: Threads,
        /// Whether the analysis has the two accesses themselves.
        are_ends_listed: bool,
    },
    Sectors {
        line: u32,
        column: u32,
        array: String,
        kind: AccessKind,
        predicted: Option<u32>,
        requests_by_sectors: BTreeMap<u32, u64>,
    },
    TripCount {
        line: u32,
        predicted: Option<u64>,
        by_llvm: u64,
    },
    UnlistedInstruction {
        line: u32,
        array: String,
        kind: AccessKind,
    },
}

impl Report {
    pub(crate) fn new(program_failure: Option<String>, dropped: BTreeMap<String, String>) -> Self {
        let counts = Counts { kernels_dropped: dropped.len(), ..Counts::default() };
        Self { counts, disagreements: Vec::new(), dropped, program_failure }
    }

    pub(crate) fn drop_kernel(&mut self, symbol: &str, why: &str) {
        self.counts.kernels_dropped += 1;
        self.dropped.insert(stable_name(symbol), why.to_owned());
    }

    pub(crate) fn add(&mut self, observation: &Observation, facts: &KernelFacts) -> Result<()> {
        let text = fs::read(&facts.file).with_context(|| format!("reading {}", facts.file))?;
        let statements = Statements::of(&String::from_utf8_lossy(&text));
        let (comparison, counts) =
            (Comparison { observation, facts, statements }, &mut self.counts);
        counts.kernels_recorded += usize::from(!observation.is_synthetic);
        counts.kernels_synthetic += usize::from(observation.is_synthetic);
        counts.kernels_cut_short += usize::from(observation.is_cut_short);
        let found = [
            comparison.dependences(counts),
            comparison.sectors(counts),
            comparison.unlisted(counts),
        ];
        self.disagreements.extend(found.into_iter().flatten().map(|about| Disagreement {
            kernel: stable_name(&observation.symbol),
            file: facts.file.clone(),
            about,
        }));
        Ok(())
    }

    pub(crate) fn add_trips(&mut self, facts: &KernelFacts, by_llvm: &[Option<u64>]) {
        if by_llvm.len() != facts.loops.len() {
            self.counts.loops_unpaired += facts.loops.len();
            return;
        }
        for (about, &by_llvm) in facts.loops.iter().zip(by_llvm) {
            let Some(by_llvm) = by_llvm else { continue };
            self.counts.trip_counts_compared += 1;
            if about.trip_count == Some(by_llvm) {
                self.counts.trip_counts_agreeing += 1;
            } else {
                self.disagreements.push(Disagreement {
                    kernel: stable_name(&facts.symbol),
                    file: facts.file.clone(),
                    about: About::TripCount {
                        line: about.line,
                        predicted: about.trip_count,
                        by_llvm,
                    },
                });
            }
        }
    }
}

struct Comparison<'a> {
    observation: &'a Observation,
    facts: &'a KernelFacts,
    statements: Statements,
}

impl Comparison<'_> {
    fn dependences(&self, counts: &mut Counts) -> Vec<About> {
        let (mut distinct, mut missing) = (BTreeSet::new(), Vec::new());
        for seen in &self.observation.dependences {
            let [from, to] = [seen.from, seen.to].map(|it| &self.observation.sites[it as usize]);
            if self.is_assigned_value(from) || self.is_assigned_value(to) {
                continue;
            }
            let [from_line, to_line] = [from, to].map(|it| self.statements.first_line(it.line));
            for kind in kinds(from.kind, to.kind) {
                if !distinct.insert((kind as u8, &from.array, from_line, to_line, seen.threads)) {
                    continue;
                }
                let covers = |listed: &Dependence| {
                    listed.kind == kind
                        && allows(listed, seen.threads)
                        && self.is_at(&self.facts.accesses[listed.from_access], from)
                        && self.is_at(&self.facts.accesses[listed.to_access], to)
                };
                if !self.facts.dependences.iter().any(covers) {
                    let (array, threads) = (array_of(from), seen.threads);
                    let are_ends_listed = self.is_listed(from) && self.is_listed(to);
                    let about = About::MissingDependence {
                        kind,
                        array,
                        from_line,
                        to_line,
                        threads,
                        are_ends_listed,
                    };
                    missing.push(about);
                }
            }
        }
        counts.dependences_seen += distinct.len();
        counts.dependences_missing += missing.len();
        missing
    }

    /// An instruction answers for one access only. Where a statement has several on one array, they
    /// choose in turn: those that agree, then those that should run, then those that should not.
    fn sectors(&self, counts: &mut Counts) -> Vec<About> {
        let mut free: Vec<_> = self.observation.sites.iter().filter(|it| !it.is_shared).collect();
        let mut waiting: Vec<_> =
            self.facts.accesses.iter().filter(|it| it.space == Space::Global).collect();
        waiting.sort_by_key(|access| !access.affine);
        let mut pairs = Vec::new();
        for (should_run, must_agree) in [(true, true), (true, false), (false, true), (false, false)]
        {
            waiting.retain(|&access| {
                let fits = |site: &&Site| {
                    should_run == (access.executions != Some(0))
                        && self.may_be(access, site)
                        && (!must_agree || access.affine && agrees(access, site))
                };
                let position = free.iter().position(fits);
                pairs.extend(position.map(|position| (access, free.remove(position))));
                position.is_none()
            });
        }
        counts.accesses_not_run += waiting.iter().filter(|access| access.affine).count();
        let mut differing = Vec::new();
        for (access, site) in pairs.into_iter().filter(|(access, _)| access.affine) {
            counts.accesses_compared += 1;
            if agrees(access, site) {
                counts.accesses_agreeing += 1;
                counts.accesses_agreeing_in_every_request +=
                    usize::from(site.requests_by_sectors.len() == 1);
            } else {
                differing.push(About::Sectors {
                    line: access.line,
                    column: access.column,
                    array: access.array.clone(),
                    kind: access.kind,
                    predicted: access.sectors_per_request,
                    requests_by_sectors: site.requests_by_sectors.clone(),
                });
            }
        }
        differing
    }

    fn is_listed(&self, site: &Site) -> bool {
        self.facts.accesses.iter().any(|access| self.may_be(access, site))
    }

    /// In `a = b = c`, unoptimized nvcc loads `b` after it stores it, and clang keeps the value.
    fn is_assigned_value(&self, site: &Site) -> bool {
        site.reads_back && !self.is_listed(site)
    }

    fn unlisted(&self, counts: &mut Counts) -> Vec<About> {
        let sites = self.observation.sites.iter();
        let (assigned, others): (Vec<_>, Vec<_>) = sites.partition(|it| self.is_assigned_value(it));
        counts.loads_of_assigned_values += assigned.len();
        let unlisted: Vec<_> = (others.into_iter().filter(|site| !self.is_listed(site)))
            .map(|site| About::UnlistedInstruction {
                line: site.line,
                array: array_of(site),
                kind: site.kind,
            })
            .collect();
        counts.instructions_unlisted += unlisted.len();
        unlisted
    }

    fn may_be(&self, access: &Access, site: &Site) -> bool {
        access.kind == site.kind
            && self.is_one_statement(access.call_line.unwrap_or(access.line), site.call_line)
            && self.is_at(access, site)
    }

    /// Whether the statement and the array are the same. A name that the trace cannot place, such as
    /// a pointer loaded from memory, may be any array.
    fn is_at(&self, access: &Access, site: &Site) -> bool {
        let in_space = access.space == Space::Global
            || access.space == if site.is_shared { Space::Shared } else { Space::Constant };
        self.is_one_statement(access.line, site.line)
            && access.array.split(" or ").any(|name| {
                site.names.contains(name)
                    || in_space && !self.observation.array_names.contains(name)
            })
    }

    fn is_one_statement(&self, a: u32, b: u32) -> bool {
        self.statements.first_line(a) == self.statements.first_line(b)
    }
}

fn kinds(from: AccessKind, to: AccessKind) -> impl Iterator<Item = DependenceKind> {
    let (reads, writes) = (|it| it != AccessKind::Store, |it| it != AccessKind::Load);
    let candidates = [
        (writes(from) && reads(to), DependenceKind::Raw),
        (reads(from) && writes(to), DependenceKind::War),
        (writes(from) && writes(to), DependenceKind::Waw),
    ];
    candidates.into_iter().filter_map(|(holds, kind)| holds.then_some(kind))
}

fn allows(listed: &Dependence, threads: Threads) -> bool {
    match threads {
        Threads::Same => !listed.between_threads,
        Threads::AcrossBarrier => listed.between_threads,
        Threads::Concurrent => listed.between_threads && listed.ordered_by != Order::Barrier,
    }
}

/// Whether no count of sectors is more common in the trace than the predicted one.
fn agrees(access: &Access, site: &Site) -> bool {
    let requests = access.sectors_per_request.and_then(|it| site.requests_by_sectors.get(&it));
    requests == site.requests_by_sectors.values().max()
}

fn array_of(site: &Site) -> String {
    Vec::from_iter(site.names.iter().map(String::as_str)).join(", ")
}
