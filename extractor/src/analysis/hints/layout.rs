//! Hints about how lanes lie in memory: bank conflicts, wide loads and aliasing.

use super::{Advisor, arrays, hint, is_scattered, total, traffic};
use crate::analysis::{distinct, listing};
use crate::facts::{Access, AccessKind, Hint, HintKind, Space};
use crate::memory::Root;
use crate::symbolic::{Kind, Model};

const WAVEFRONT_BYTES: f64 = 128.0;
const WIDEST_ACCESS_BYTES: u32 = 16;

impl Advisor<'_> {
    pub(super) fn pad(&self) -> Vec<Hint> {
        let conflicted: Vec<_> =
            self.facts.accesses.iter().filter(|access| access.bank_ways > Some(1)).collect();
        let advise = |array: &String| {
            let own: Vec<_> =
                conflicted.iter().copied().filter(|access| access.array == *array).collect();
            let worst = own.iter().rev().max_by_key(|access| access.bank_ways)?;
            let remedy = match worst.row_lengths.last().filter(|_| worst.thread_strides[0].is_some_and(|it| it > 2 && it % 2 == 0)) {
                Some(length) if length.parse::<u32>().is_ok_and(|it| it % 2 == 0) => format!("add one element to each row of {length}"),
                _ => "skip one element after every 32, or let neighbouring lanes use neighbouring words".to_owned(),
            };
            let why =
                format!("{} has {}-way bank conflicts; {remedy}", worst.text(), worst.bank_ways?);
            let alike = |it: &Access| {
                it.element_bytes == worst.element_bytes
                    && (it.row_lengths.is_empty() || it.row_lengths == worst.row_lengths)
            };
            let legality =
                match self.facts.accesses.iter().filter(|it| it.array == *array).all(alike) {
                    true => (
                        Some(true),
                        format!("every access to {array} uses the same rows and element size"),
                    ),
                    false => (
                        None,
                        format!("{array} is also used with other rows or another element size"),
                    ),
                };
            let saves = total(&own, |it| {
                Some(it.executions? as f64 / 32.0 * f64::from(it.bank_ways? - 1) * WAVEFRONT_BYTES)
            });
            Some(hint(HintKind::Pad, worst.line, why, legality, saves))
        };
        distinct(conflicted.iter().map(|access| &access.array))
            .into_iter()
            .filter_map(advise)
            .collect()
    }

    /// Wide accesses make fewer requests for the same bytes.
    pub(super) fn vectorize(&self) -> Vec<Hint> {
        let global: Vec<_> =
            self.facts.accesses.iter().filter(|it| it.space == Space::Global).collect();
        let narrow = |it: &Access| {
            it.kind != AccessKind::Atomic
                && it.element_bytes < WIDEST_ACCESS_BYTES
                && it.element_bytes.is_power_of_two()
        };
        let width = |accesses: &[&Access]| {
            accesses.iter().map(|it| WIDEST_ACCESS_BYTES / it.element_bytes).min().unwrap_or(1)
        };
        let streams = |it: &&Access| {
            it.thread_strides[0] == Some(1)
                && narrow(it)
                && it.reuse_in_thread.is_none_or(|it| it <= 1)
                // A sliding window is a stencil, and its start is aligned in one step of four.
                && !it.loop_strides.iter().any(|stride| matches!(stride, Some(1 | -1)))
        };
        let (streaming, others): (Vec<&Access>, Vec<&Access>) =
            global.iter().copied().partition(streams);
        let mut hints = Vec::new();
        if let Some(first) = streaming.first().filter(|_| {
            self.facts.summary.barriers.is_empty()
                && others.iter().all(|it| it.thread_strides[0] == Some(0) && it.loops.is_empty())
        }) {
            let why = format!(
                "lanes stream through {} an element at a time; let each thread take {} in one 16-byte access",
                arrays(&streaming),
                width(&streaming)
            );
            let legality = match (
                self.regrouping_threads(),
                streaming.iter().find(|it| !self.warps_start_aligned(it)),
            ) {
                ((Some(true), _), Some(access)) => {
                    (None, format!("{} is not known to start on 16 bytes", access.text()))
                }
                ((Some(true), why), None) => (
                    Some(true),
                    format!(
                        "{why} and the rows start on 16 bytes; the last elements need a scalar path"
                    ),
                ),
                (doubtful, _) => doubtful,
            };
            hints.push(hint(HintKind::Vectorize, first.line, why, legality, None));
        }
        for (position, about) in self.facts.loops.iter().enumerate() {
            let walks = |it: &&Access| {
                it.kind == AccessKind::Load
                    && narrow(it)
                    && is_scattered(it)
                    && it.loop_strides.last() == Some(&Some(1))
            };
            let walking: Vec<_> = self.directly_in(position).filter(walks).collect();
            let Some(first) = walking.first().filter(|_| about.affine) else { continue };
            let count = width(&walking);
            let why = format!(
                "each thread walks through {} along {}; load {count} elements at once",
                arrays(&walking),
                self.loop_name(position)
            );
            let legality = match self.reading_early(&walking) {
                (Some(true), _) if !walking.iter().all(|it| self.loop_starts_aligned(it)) => {
                    (None, "a thread's run is not known to start on 16 bytes".to_owned())
                }
                legality => legality,
            };
            let saves = total(&walking, |it| Some(traffic(it)? * (1.0 - 1.0 / f64::from(count))));
            hints.push(hint(HintKind::Vectorize, first.line, why, legality, saves));
        }
        hints
    }

    pub(super) fn restrict(&self) -> Vec<Hint> {
        let (model, roots) = (self.analysis.model, self.analysis.argument_roots());
        let is_plain = |root: &&Root| matches!(root, Root::Argument(slot) if !model.kernel.params[slot.param].restrict && model.kernel.params[slot.param].fields.is_none());
        let (read, written): (Vec<Root>, Vec<Root>) =
            roots.iter().filter(is_plain).partition(|&&it| model.memory.is_read_only(it));
        if read.is_empty() || written.is_empty() {
            return Vec::new();
        }
        let names =
            |roots: &[Root]| listing(roots.iter().filter_map(|&root| model.memory.root_name(root)));
        let why = format!(
            "the compiler must assume that a store to {} changes {}; mark the pointers __restrict__",
            names(&written),
            names(&read)
        );
        let shared = written
            .iter()
            .any(|&a| roots.iter().any(|&b| a != b && model.memory.may_overlap(a, b)));
        let legality = match model.launch {
            None => (None, "it holds only if no caller passes overlapping arrays".to_owned()),
            Some(_) if shared => {
                (Some(false), "two of them point into one allocation in this launch".to_owned())
            }
            Some(_) => (Some(true), "they are separate allocations in this launch".to_owned()),
        };
        vec![hint(HintKind::Restrict, self.facts.line, why, legality, None)]
    }

    fn warps_start_aligned(&self, access: &Access) -> bool {
        self.aligned_without(access, |model, _| Some(model.index(0)))
    }

    fn loop_starts_aligned(&self, access: &Access) -> bool {
        self.aligned_without(access, |model, block| {
            Some(Kind::Iteration(model.level(model.flow.innermost(block)?)))
        })
    }

    /// Whether an address is a multiple of 16 wherever one of its variables is 0.
    fn aligned_without(
        &self,
        access: &Access,
        variable: impl Fn(&Model, usize) -> Option<Kind>,
    ) -> bool {
        let model = self.analysis.model;
        let start = || {
            let site = self.site(access)?;
            let variable = variable(model, site.block)?;
            let start =
                model.offset(site)?.substitute(|atom| (*atom.kind() == variable).then(|| 0.into()));
            Some(start + model.memory.misalignment(site.sole_root()?))
        };
        start().is_some_and(|start| start.content() % i128::from(WIDEST_ACCESS_BYTES) == 0)
    }
}
