//! Hints to fuse neighbouring loops, and a launch with the one that consumes its output.

use std::collections::HashSet;

use super::{Advisor, Legality, arrays, hint, total, traffic};
use crate::analysis::{Analysis, distinct};
use crate::dependence;
use crate::facts::{Access, AccessKind, Hint, HintKind, KernelFacts, Space};
use crate::flow::{Flow, LoopId};
use crate::ir::Op;
use crate::memory::{Allocation, Site};
use crate::symbolic::{Poly, Variation};

/// Each candidate has a dependence search of its own.
const MOST_FUSIONS: usize = 4;

impl Advisor<'_> {
    /// Two loops in a row, of one length, where the second reads what the first touched.
    pub(super) fn fuse_loops(&self) -> Vec<Hint> {
        let (loops, ids, model) =
            (&self.facts.loops, self.analysis.loop_ids(), self.analysis.model);
        let advise = |first: usize| {
            let second =
                (first + 1..loops.len()).find(|&next| loops[next].depth <= loops[first].depth)?;
            let [a, b] = [first, second].map(|position| &model.loops[ids[position]]);
            let alike = loops[first].parent == loops[second].parent && a.counted && b.counted;
            if !alike
                || (&a.repeats, &a.entered, a.tests_first)
                    != (&b.repeats, &b.entered, b.tests_first)
            {
                return None;
            }
            let inside = |position| {
                self.facts
                    .accesses
                    .iter()
                    .filter(move |it| it.space == Space::Global && it.loops.contains(&position))
            };
            let again = |load: &&Access| {
                inside(first).any(|it| {
                    (&it.array, &it.loop_strides, it.thread_strides)
                        == (&load.array, &load.loop_strides, load.thread_strides)
                })
            };
            let reloaded: Vec<_> =
                inside(second).filter(|it| it.kind == AccessKind::Load).filter(again).collect();
            reloaded.first()?;
            let why = format!(
                "the loop at line {} passes over {} again; fuse the two loops, and keep the values in registers",
                loops[second].line,
                arrays(&reloaded)
            );
            Some(hint(
                HintKind::Fuse,
                loops[first].line,
                why,
                self.fusing(ids[first], ids[second]),
                total(&reloaded, traffic),
            ))
        };
        (0..loops.len()).filter_map(advise).take(MOST_FUSIONS).collect()
    }

    fn fusing(&self, first: LoopId, second: LoopId) -> Legality {
        let model = self.analysis.model;
        let (kernel, flow) = (model.kernel, &model.flow);
        let start = |id: LoopId| flow.position(flow.loops[id].header);
        let stretch = &flow.order[start(first)..start(second) + flow.loops[second].blocks.len()];
        let mut results: HashSet<_> = Flow::values_in(kernel, &flow.loops[first].blocks).collect();
        for id in Flow::values_in(kernel, &stretch[flow.loops[first].blocks.len()..]) {
            if kernel[id].operands.iter().any(|operand| results.contains(operand)) {
                if kernel[id].block.is_some_and(|block| flow.contains(second, block)) {
                    return (
                        Some(false),
                        "the second loop needs a value that the first has only at its end"
                            .to_owned(),
                    );
                }
                results.insert(id);
            }
        }
        if Flow::values_in(kernel, stretch)
            .any(|id| kernel[id].op == Op::Barrier || kernel[id].is_warp_exchange())
        {
            return (None, "threads wait for each other in or between the loops".to_owned());
        }
        let sites = self
            .analysis
            .listed_sites
            .iter()
            .copied()
            .filter(|&it| stretch.contains(&model.memory.sites[it].block));
        let (early, late): (Vec<usize>, Vec<usize>) =
            sites.partition(|&it| flow.contains(first, model.memory.sites[it].block));
        let (late, between): (Vec<usize>, Vec<usize>) =
            late.iter().partition(|&&it| flow.contains(second, model.memory.sites[it].block));
        let in_the_way = |&it: &usize| {
            let site = &model.memory.sites[it];
            site.writes() || site.roots.iter().any(|&root| !model.memory.is_read_only(root))
        };
        match dependence::fusion_reverses_one(model, &early, &late) {
            Some(true) => (
                Some(false),
                "the second loop touches elements that the first reaches only later".to_owned(),
            ),
            Some(false) if between.iter().any(in_the_way) => {
                (None, "the statements between the loops must move first".to_owned())
            }
            Some(false) => (Some(true), "no dependence is reversed".to_owned()),
            None => (
                None,
                "the second loop may touch elements that the first reaches only later".to_owned(),
            ),
        }
    }
}

/// A global access of one of two launches.
struct Use<'a> {
    analysis: &'a Analysis<'a>,
    facts: &'a KernelFacts,
    site: &'a Site,
    access: &'a Access,
    buffer: Allocation,
    /// From the buffer's start.
    offset: Option<Poly>,
}

/// The hint stands at the consumer's first load of what the producer stored.
pub(in crate::analysis) fn launches(
    producer: (&Analysis, &KernelFacts),
    consumer: (&Analysis, &KernelFacts),
) -> Option<Hint> {
    let (before, after) = (uses(producer), uses(consumer));
    let produced = |load: &&Use| {
        load.site.reads() && before.iter().any(|it| it.site.writes() && it.buffer == load.buffer)
    };
    let handed_over: Vec<&Access> = after.iter().filter(produced).map(|it| it.access).collect();
    let line = handed_over.first()?.line;
    let why = format!(
        "{} reads {} right after {} writes it; one kernel could keep it in registers and save a launch",
        consumer.1.name,
        arrays(&handed_over),
        producer.1.name
    );

    let pairs = before.iter().flat_map(|a| after.iter().map(move |b| (a, b)));
    let conflicts =
        pairs.filter(|(a, b)| a.buffer == b.buffer && (a.site.writes() || b.site.writes()));
    let verdicts: Vec<_> =
        conflicts.map(|(a, b)| (stays_in_thread(a, b), &b.access.array)).collect();
    let untraced = |(analysis, facts): (&Analysis, &KernelFacts), uses: &[Use]| {
        let global = facts.accesses.iter().filter(|access| access.space == Space::Global).count();
        global != uses.len() || analysis.model.flow.tangled
    };
    let legality =
        match verdicts.iter().filter(|it| it.0 != Some(true)).max_by_key(|it| it.0.is_some()) {
            Some((Some(false), array)) => (
                Some(false),
                format!("a thread needs elements of {array} that other threads handle"),
            ),
            Some((_, array)) => (
                None,
                format!("it is not known that each element of {array} stays with one thread"),
            ),
            None if untraced(producer, &before) || untraced(consumer, &after) => {
                (None, "not every access could be traced to a buffer".to_owned())
            }
            None => (Some(true), "both launches give each element to the same thread".to_owned()),
        };
    Some(hint(HintKind::Fuse, line, why, legality, total(&handed_over, traffic)))
}

fn uses<'a>((analysis, facts): (&'a Analysis<'a>, &'a KernelFacts)) -> Vec<Use<'a>> {
    let model = analysis.model;
    let describe = |(site, access): (&'a Site, &'a Access)| {
        let (buffer, start) = model.memory.allocation(site.sole_root()?);
        let offset =
            model.offset(site).map(|offset| offset + start).filter(|_| access.static_address);
        matches!(buffer, Allocation::Buffer(_) | Allocation::Address(_)).then_some(Use {
            analysis,
            facts,
            site,
            access,
            buffer,
            offset,
        })
    };
    analysis.listed_sites().zip(&facts.accesses).filter_map(describe).collect()
}

/// Whether an element that both touch is touched by one thread alone.
fn stays_in_thread(a: &Use, b: &Use) -> Option<bool> {
    let extents = a
        .analysis
        .model
        .extents()
        .filter(|&extents| Some(extents) == b.analysis.model.extents())?;
    let (writer, other) = if a.site.writes() { (a, b) } else { (b, a) };
    let (written, touched) = (writer.offset.as_ref()?, other.offset.as_ref()?);
    let [writes_if, touches_if] = [writer, other].map(|it| it.analysis.model.guard(it.site.block));
    if written != touched {
        let step = (written.clone() - touched)
            .as_constant()
            .map(|bytes| bytes / i128::from(other.access.element_bytes));
        let is_a_neighbour = step.is_some_and(|step| {
            other.access.thread_strides.contains(&i64::try_from(step.abs()).ok()) && step != 0
        });
        let follows = |offset: &Poly| {
            distinct((0..6).filter(|&axis| {
                extents[axis] > 1 && offset.variation().meets(Variation::axis(axis))
            }))
        };
        return (is_a_neighbour || follows(touched).len() < follows(written).len())
            .then_some(false);
    }
    let own_alone = writer
        .facts
        .dependences
        .iter()
        .all(|it| !it.between_threads || it.array != writer.access.array);
    let plain_loops = [a, b]
        .iter()
        .all(|it| it.access.loops.iter().all(|&position| it.facts.loops[position].affine));
    let same_threads = !writes_if.variation().meets(Variation::DATA)
        && writes_if.beyond(&touches_if).conjuncts().is_empty();
    (own_alone && plain_loops && same_threads && a.access.element_bytes == b.access.element_bytes)
        .then_some(true)
}
