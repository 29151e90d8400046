//! Finds every pair of accesses that may touch one address, one of them writing.

mod encode;
mod isl;
mod pair;
mod phases;
pub(crate) mod reduction;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use crate::facts::{AccessKind, DependenceKind, Direction, Order, Space};
use crate::memory::{Allocation, Root, Site};
use crate::symbolic::{Cause, Model, Poly, Range};
use encode::{Layout, Notation, Statement};
use pair::{Conflict, Question, Solver};
use phases::Phases;

const OPERATIONS_PER_PAIR: u32 = 100_000;
/// Each failure costs a whole pair's operations, so it counts as many questions.
const QUESTIONS_PER_KERNEL: i32 = 600;
const QUESTIONS_PER_FAILURE: i32 = 60;

pub(crate) struct Found {
    pub kind: DependenceKind,
    /// Positions among the sites.
    pub from: usize,
    pub to: usize,
    /// For each loop around both.
    pub distance: Vec<Distance>,
    pub between_threads: bool,
    pub order: Order,
    pub reduction: bool,
    pub doubt: Option<Doubt>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Distance {
    pub iterations: Option<i64>,
    pub direction: Direction,
}

/// Why a dependence may not be real.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Doubt {
    /// An address is not affine; without a cause, it multiplies variables.
    Address(Option<Cause>),
    Condition,
    /// Holds only if a subscript runs over its row's symbolic length.
    RowLength,
    Pointer,
    Limit,
}

/// Who can see the memory that two accesses share.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Reach {
    Thread,
    Block,
    Grid,
}

impl Distance {
    const ZERO: Self = Self { iterations: Some(0), direction: Direction::Zero };
    const UNKNOWN: Self = Self { iterations: None, direction: Direction::Any };

    fn reversed(&self) -> Self {
        let direction = match self.direction {
            Direction::Positive => Direction::Negative,
            Direction::Negative => Direction::Positive,
            Direction::NonNegative => Direction::NonPositive,
            Direction::NonPositive => Direction::NonNegative,
            same => same,
        };
        Self { iterations: self.iterations.and_then(i64::checked_neg), direction }
    }
}

/// The dependences among the sites at `positions`, which are in program order.
pub(crate) fn find(model: &Model, positions: &[usize]) -> Vec<Found> {
    let context = isl::Context::new(OPERATIONS_PER_PAIR);
    let mut search = Search::new(model, &context);
    let (sites, updates) = (&model.memory.sites, reduction::updates(model));
    let exchanges = model.kernel.values.iter().any(|value| value.is_warp_exchange());
    let mut found = Vec::new();
    for (rank, &a) in positions.iter().enumerate() {
        for &b in positions[rank..].iter().filter(|&&b| sites[a].writes() || sites[b].writes()) {
            for conflict in search.conflicts(a, b) {
                let order = match conflict.order {
                    Order::Program | Order::Barrier => conflict.order,
                    _ if [a, b].iter().all(|&it| sites[it].kind == AccessKind::Atomic) => {
                        Order::Atomic
                    }
                    Order::Unknown if exchanges || search.phases.may_be_separated(a, b) => {
                        Order::Unknown
                    }
                    _ => Order::Nothing,
                };
                let (from, to) = if conflict.forward { (a, b) } else { (b, a) };
                let between_threads = order != Order::Program;
                let repeats =
                    between_threads || conflict.distance.iter().any(|it| *it != Distance::ZERO);
                found.extend(kinds(&sites[from], &sites[to]).map(|kind| Found {
                    kind,
                    from,
                    to,
                    distance: conflict.distance.clone(),
                    between_threads,
                    order,
                    reduction: repeats && updates[a].is_some() && updates[a] == updates[b],
                    doubt: conflict.doubt,
                }));
            }
        }
    }
    found
}

fn kinds(from: &Site, to: &Site) -> impl Iterator<Item = DependenceKind> {
    let candidates = [
        (from.writes() && to.reads(), DependenceKind::Raw),
        (from.reads() && to.writes(), DependenceKind::War),
        (from.writes() && to.writes(), DependenceKind::Waw),
    ];
    candidates.into_iter().filter_map(|(holds, kind)| holds.then_some(kind))
}

/// Where a site points, if that is one known place.
struct Address {
    allocation: Allocation,
    /// In bytes from the allocation's start.
    offset: Poly,
    bytes: Range,
}

struct Search<'c, 'a> {
    model: &'a Model<'a>,
    solver: Solver<'c, 'a>,
    phases: Phases<'a>,
    addresses: Vec<Option<Address>>,
    layouts: BTreeMap<Allocation, Layout>,
    /// By site, and by whether the address is in it. Equal statements have equal numbers.
    statements: HashMap<(usize, bool), (usize, Rc<Statement>)>,
    answers: HashMap<(usize, usize, Question), Option<Vec<Conflict>>>,
    questions_left: i32,
}

impl<'c, 'a> Search<'c, 'a> {
    fn new(model: &'a Model<'a>, context: &'c isl::Context) -> Self {
        let addresses: Vec<_> =
            model.memory.sites.iter().map(|site| address(model, site)).collect();
        let mut accesses: BTreeMap<Allocation, Vec<(Poly, u32)>> = BTreeMap::new();
        for (site, address) in model.memory.sites.iter().zip(&addresses) {
            if let Some((address, width)) = address.as_ref().zip(site.width) {
                accesses
                    .entry(address.allocation)
                    .or_default()
                    .push((address.offset.clone(), width.bytes));
            }
        }
        Search {
            model,
            solver: Solver::new(context, Notation::new(model)),
            phases: Phases::new(model),
            addresses,
            layouts: accesses
                .into_iter()
                .map(|(allocation, it)| (allocation, Layout::new(&it)))
                .collect(),
            statements: HashMap::new(),
            answers: HashMap::new(),
            questions_left: QUESTIONS_PER_KERNEL,
        }
    }

    fn conflicts(&mut self, a: usize, b: usize) -> Vec<Conflict> {
        let (model, sites) = (self.model, &self.model.memory.sites);
        let Some(reach) = self.reach(&sites[a], &sites[b]) else { return Vec::new() };
        let shared = match (&self.addresses[a], &self.addresses[b]) {
            (Some(first), Some(second)) if first.allocation == second.allocation => {
                if !first.bytes.meets(second.bytes) {
                    return Vec::new();
                }
                Some(first.allocation)
            }
            _ => None,
        };
        let common = model.flow.common_nest(sites[a].block, sites[b].block).len();
        let question =
            Question { common, distinct: a != b, reach, together: self.phases.together(a, b) };
        let solved = if model.flow.tangled { None } else { self.solve(a, b, shared, &question) };
        let mut conflicts = solved.unwrap_or_else(|| self.assume_the_worst(&question));
        if shared.is_none() || sites[a].roots.contains(&Root::Unknown) {
            conflicts.iter_mut().for_each(|conflict| conflict.doubt = Some(Doubt::Pointer));
        }
        conflicts
    }

    fn solve(
        &mut self,
        a: usize,
        b: usize,
        shared: Option<Allocation>,
        question: &Question,
    ) -> Option<Vec<Conflict>> {
        let [first, second] = [a, b].map(|site| self.statement(site, shared.is_some()));
        let key = (first.0, second.0, question.clone());
        if let Some(answer) = self.answers.get(&key) {
            return answer.clone();
        }
        if self.questions_left <= 0 {
            return None;
        }
        let rows = shared.map_or(&[][..], |allocation| &self.layouts[&allocation].rows);
        let answer = self.solver.conflicts([&first.1, &second.1], rows, question);
        self.questions_left -= if answer.is_some() { 1 } else { QUESTIONS_PER_FAILURE };
        self.answers.insert(key, answer.clone());
        answer
    }

    fn statement(&mut self, site: usize, with_address: bool) -> (usize, Rc<Statement>) {
        if let Some(known) = self.statements.get(&(site, with_address)) {
            return known.clone();
        }
        let address = self.addresses[site].as_ref().filter(|_| with_address);
        let address = address.map(|address| (&address.offset, &self.layouts[&address.allocation]));
        let new = self.solver.notation.statement(&self.model.memory.sites[site], address);
        let equal = |(_, old): &&(usize, Rc<Statement>)| {
            (&old.text, &old.unknowns, old.doubt) == (&new.text, &new.unknowns, new.doubt)
        };
        let entry = self.statements.values().find(equal).cloned();
        let entry = entry.unwrap_or_else(|| (self.statements.len(), Rc::new(new)));
        self.statements.insert((site, with_address), entry.clone());
        entry
    }

    fn assume_the_worst(&self, question: &Question) -> Vec<Conflict> {
        let repeats = question.common > 0 || self.model.flow.tangled;
        let between = match question.reach {
            Reach::Thread => None,
            Reach::Block if question.together.is_empty() => Some(Order::Barrier),
            Reach::Block => Some(Order::Unknown),
            Reach::Grid => Some(Order::Nothing),
        };
        let mut conflicts = Vec::new();
        for order in [Order::Program].into_iter().chain(between) {
            let either_way = repeats || !matches!(order, Order::Program | Order::Barrier);
            for (forward, happens) in
                [(true, question.distinct || either_way), (false, question.distinct && either_way)]
            {
                let distance = vec![Distance::UNKNOWN; question.common];
                conflicts.extend(happens.then_some(Conflict {
                    forward,
                    distance,
                    order,
                    doubt: Some(Doubt::Limit),
                }));
            }
        }
        conflicts
    }

    /// `None` if the two cannot overlap.
    fn reach(&self, a: &Site, b: &Site) -> Option<Reach> {
        let memory = &self.model.memory;
        let pairs = a.roots.iter().flat_map(|&a| b.roots.iter().map(move |&b| (a, b)));
        let reach = |(a, b): (Root, Root)| match memory.space(a.min(b)) {
            Space::Local => Reach::Thread,
            Space::Shared => Reach::Block,
            Space::Global | Space::Constant => Reach::Grid,
        };
        pairs.filter(|&(a, b)| memory.may_overlap(a, b)).map(reach).max()
    }
}

fn address(model: &Model, site: &Site) -> Option<Address> {
    let (allocation, start) = model.memory.allocation(site.sole_root()?);
    let offset = model.offset(site)? + start;
    let bytes = model.bounded_range(&offset) + Range::new(0, i128::from(site.width?.bytes) - 1);
    Some(Address { allocation, offset, bytes })
}
