//! Turns a kernel's formulas into its facts.

mod accesses;
mod hints;
mod loops;
mod sample;
mod subscripts;
mod summary;
mod thread;
mod warp;
mod wording;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::LaunchValues;
use crate::dependence::{self, Doubt, Found};
use crate::facts::{Access, Dependence, Hint, KernelFacts, Order, ThreadAddresses, ThreadSafety};
use crate::flow::LoopId;
use crate::ir::{BlockId, Kernel};
use crate::memory::{Root, Site};
use crate::symbolic::{Cond, Model};
use wording::Wording;

struct Analysis<'a> {
    model: &'a Model<'a>,
    wording: Wording<'a>,
    /// For each loop, its position in the facts. Those inside the toolkit's headers have none.
    listed_loops: Vec<Option<usize>>,
    /// The site behind each access in the facts. The compiler's own temporaries are left out.
    listed_sites: Vec<usize>,
    executions: RefCell<BTreeMap<Schedule, Option<f64>>>,
}

/// Blocks with the same innermost loop and guard run equally often.
type Schedule = (Option<LoopId>, Cond);

pub(crate) fn facts(kernel: &Kernel, launch: Option<&LaunchValues>) -> KernelFacts {
    with_analysis(kernel, launch, |analysis| analysis.facts())
}

/// `None` if the launch has no such thread. `index` is `threadIdx`, then `blockIdx`.
pub(crate) fn thread_addresses(
    kernel: &Kernel,
    launch: &LaunchValues,
    index: [i128; 6],
    most: usize,
) -> Option<ThreadAddresses> {
    with_analysis(kernel, Some(launch), |analysis| {
        let exists =
            index.iter().zip(analysis.model.extents()?).all(|(&index, extent)| index < extent);
        exists.then(|| analysis.thread_addresses(index, most))
    })
}

pub(crate) fn fusion_hint(
    producer: (&Kernel, &LaunchValues),
    consumer: (&Kernel, &LaunchValues),
) -> Option<Hint> {
    with_analysis(producer.0, Some(producer.1), |first| {
        with_analysis(consumer.0, Some(consumer.1), |second| {
            hints::fuse::launches((first, &first.facts()), (second, &second.facts()))
        })
    })
}

fn with_analysis<T>(
    kernel: &Kernel,
    launch: Option<&LaunchValues>,
    work: impl FnOnce(&Analysis) -> T,
) -> T {
    let symbolic = Model::new(kernel, None);
    let numeric = launch.map(|launch| Model::new(kernel, Some(launch)));
    let model = numeric.as_ref().unwrap_or(&symbolic);

    let loops = &model.flow.loops;
    let mut written: Vec<LoopId> =
        (0..loops.len()).filter(|&id| !loops[id].place.in_toolkit).collect();
    written.sort_by_key(|&id| model.flow.position(loops[id].header));
    let listed_loops = (0..loops.len()).map(|id| written.iter().position(|&it| it == id)).collect();

    let has_names = kernel.line > 0;
    let is_temporary = |&root: &Root| match root {
        Root::Local(_) => has_names && model.memory.root_name(root).is_none(),
        // Where clang keeps the values that a local array starts with.
        Root::Global(index) => kernel.globals[index].name.starts_with("__const."),
        _ => false,
    };
    let sites = model.memory.sites.iter().enumerate();
    let listed_sites =
        sites.filter(|(_, site)| !site.roots.iter().all(is_temporary)).map(|it| it.0).collect();
    work(&Analysis {
        model,
        wording: Wording(&symbolic),
        listed_loops,
        listed_sites,
        executions: RefCell::default(),
    })
}

impl Analysis<'_> {
    fn facts(&self) -> KernelFacts {
        let kernel = self.model.kernel;
        let found = dependence::find(self.model, &self.listed_sites);
        let accesses: Vec<_> = self.listed_sites.iter().map(|&site| self.access(site)).collect();
        let mut facts = KernelFacts {
            name: kernel.name.clone(),
            symbol: kernel.symbol.clone(),
            file: kernel.file.clone(),
            line: kernel.line,
            loops: self.loop_ids().into_iter().map(|id| self.describe_loop(id, &found)).collect(),
            dependences: self.dependences(&found, &accesses),
            hints: Vec::new(),
            assumptions: self.assumptions(&accesses),
            axes: self.axes(),
            thread_safety: thread_safety(&found),
            summary: self.summary(&accesses),
            accesses,
        };
        facts.hints = self.hints(&facts);
        facts
    }

    /// The loop behind each one in the facts.
    fn loop_ids(&self) -> Vec<LoopId> {
        let mut ids: Vec<_> =
            (0..self.listed_loops.len()).filter(|&id| self.listed_loops[id].is_some()).collect();
        ids.sort_by_key(|&id| self.listed_loops[id]);
        ids
    }

    fn listed_nest(&self, block: BlockId) -> Vec<usize> {
        self.model.flow.nest(block).iter().filter_map(|&id| self.listed_loops[id]).collect()
    }

    fn listed_sites(&self) -> impl Iterator<Item = &Site> {
        self.listed_sites.iter().map(|&position| &self.model.memory.sites[position])
    }

    /// Entries that would read the same are given once, for the first pair of accesses.
    fn dependences(&self, found: &[Found], accesses: &[Access]) -> Vec<Dependence> {
        let mut seen = HashSet::new();
        let describe = |found: &Found| {
            let [from_access, to_access] = [found.from, found.to]
                .map(|site| self.listed_sites.partition_point(|&it| it < site));
            let (from, to) = (&accesses[from_access], &accesses[to_access]);
            let nest = self.model.flow.nest(self.model.memory.sites[found.from].block);
            let listed =
                found.distance.iter().zip(nest).filter(|(_, id)| self.listed_loops[**id].is_some());
            let (distance, direction): (Vec<_>, Vec<_>) =
                listed.map(|(it, _)| (it.iterations, it.direction)).unzip();
            let place = (&from.array, &to.array, from.line, to.line, &from.loops, &to.loops);
            let nature = (found.kind, found.order, found.reduction, found.doubt.is_some());
            seen.insert((place, nature, distance.clone(), direction.clone())).then(|| Dependence {
                kind: found.kind,
                array: from.array.clone(),
                from_line: from.line,
                to_line: to.line,
                distance,
                between_threads: found.between_threads,
                certain: found.doubt.is_none(),
                cause: found.doubt.map(|doubt| self.doubt(doubt)),
                from_access,
                to_access,
                direction,
                ordered_by: found.order,
                reduction: found.reduction,
            })
        };
        found.iter().filter_map(describe).collect()
    }

    fn doubt(&self, doubt: Doubt) -> String {
        match doubt {
            Doubt::Address(Some(cause)) => format!("an address {}", self.wording.cause(cause)),
            Doubt::Address(None) => "an address is not affine".to_owned(),
            Doubt::Condition => "an access runs under a condition that is not affine".to_owned(),
            Doubt::RowLength => "a subscript is not known to stay inside its row".to_owned(),
            Doubt::Sizes => "it arises only at some sizes, which a launch would settle".to_owned(),
            Doubt::Pointer => "it is not known where a pointer leads".to_owned(),
            Doubt::Limit => "the question was too hard for the limit on work".to_owned(),
        }
    }

    /// The pointer arguments that the kernel uses, in order.
    fn argument_roots(&self) -> BTreeSet<Root> {
        let roots = self.listed_sites().flat_map(|site| site.roots.iter().copied());
        roots.filter(|root| matches!(root, Root::Argument(_))).collect()
    }

    fn assumptions(&self, accesses: &[Access]) -> Vec<String> {
        let (memory, roots) = (&self.model.memory, self.argument_roots());
        let mut groups: Vec<Vec<Root>> = Vec::new();
        for &root in &roots {
            match groups.iter_mut().find(|group| memory.may_overlap(group[0], root)) {
                Some(group) => group.push(root),
                None => groups.push(vec![root]),
            }
        }
        let names =
            |roots: &[Root]| listing(roots.iter().filter_map(|&root| memory.root_name(root)));
        let mut assumptions = Vec::new();
        if groups.len() > 1 && roots.iter().any(|&root| !memory.is_read_only(root)) {
            let firsts: Vec<_> = groups.iter().map(|group| group[0]).collect();
            assumptions.push(format!("{} do not overlap", names(&firsts)));
        }
        for group in groups.iter().filter(|group| group.len() > 1) {
            assumptions.push(format!(
                "{} point into one allocation, as far apart as in this launch",
                names(group)
            ));
        }
        if self.model.launch.is_none() && !accesses.is_empty() {
            let warp =
                if self.model.used_axes()[0] { ", and blockDim.x is at least 32" } else { "" };
            assumptions.push(format!("sizes are positive{warp}"));
            assumptions.push(
                "the launch has one thread or block along each axis that the kernel does not read"
                    .to_owned(),
            );
        }
        assumptions
    }
}

fn thread_safety(found: &[Found]) -> ThreadSafety {
    if found.iter().any(|it| it.order == Order::Nothing && it.doubt.is_none()) {
        ThreadSafety::Race
    } else if found.iter().any(|it| matches!(it.order, Order::Nothing | Order::Unknown)) {
        ThreadSafety::Unknown
    } else {
        ThreadSafety::Safe
    }
}

/// Without repeats, in order of first appearance.
fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// "A, B and C".
fn listing(names: impl IntoIterator<Item = String>) -> String {
    match distinct(names).as_slice() {
        [] => String::new(),
        [only] => only.clone(),
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}
