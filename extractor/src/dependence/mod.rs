//! Finds every pair of accesses that may touch one address, one of them writing.

mod encode;
mod isl;
mod layout;
mod notation;
mod pair;
mod phases;
pub(crate) mod reduction;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::facts::{AccessKind, DependenceKind, Direction, Order, Space};
use crate::ir::Op;
use crate::memory::{Allocation, Root, Site};
use crate::symbolic::{Cause, Model, Poly, Range, gcd};
use encode::Statement;
use layout::Layout;
use notation::Notation;
use pair::{Conflict, Question, Solver};
use phases::Phases;

/// Limits on isl's work, which unlike a timer give the same answer on every machine. A launch's
/// answers decide what may be rewritten, so they may take longer.
const OPERATIONS_PER_PAIR: u32 = 300_000;
const OPERATIONS_WITH_LAUNCH: u32 = 2_000_000;
const OPERATIONS_WITHOUT_LAUNCH: u32 = 400_000;

/// Whether a relation in isl's notation holds for any integers. `None` if isl cannot tell.
pub fn has_integer_point(relation: &str) -> Option<bool> {
    let context = isl::Context::new();
    context.start_over(OPERATIONS_PER_PAIR);
    let is_empty = context.parse(relation)?.is_empty()?;
    Some(!is_empty)
}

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
    /// Without a launch: holds only for large indices or small sizes, as when `j` passes 512 in `i*512 + j`.
    Sizes,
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
    let context = isl::Context::new();
    let mut search = Search::new(model, &context);
    let (sites, updates) = (&model.memory.sites, reduction::updates(model));
    let exchanges = model.kernel.values.iter().any(|value| value.is_warp_exchange());
    let fences = model.kernel.values.iter().any(|value| value.may_order_threads());
    let mut found = Vec::new();
    for (rank, &a) in positions.iter().enumerate() {
        for &b in positions[rank..].iter().filter(|&&b| sites[a].writes() || sites[b].writes()) {
            for conflict in search.conflicts(a, b, false) {
                let order = match conflict.order {
                    Order::Program | Order::Barrier => conflict.order,
                    _ if [a, b].iter().all(|&it| sites[it].kind == AccessKind::Atomic) => {
                        Order::Atomic
                    }
                    _ if fences => Order::Unknown,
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

/// Whether running two neighbouring loops as one would turn some dependence around. The lists hold
/// each loop's sites. `None` if that can be neither shown nor ruled out.
pub(crate) fn fusion_reverses_one(
    model: &Model,
    first: &[usize],
    second: &[usize],
) -> Option<bool> {
    let context = isl::Context::new();
    let (mut search, sites) = (Search::new(model, &context), &model.memory.sites);
    search.operations_left /= 4;
    let pairs = first.iter().flat_map(|&a| second.iter().map(move |&b| (a, b)));
    let mut answer = Some(false);
    for (a, b) in pairs.filter(|&(a, b)| sites[a].writes() || sites[b].writes()) {
        let conflicts = search.conflicts(a, b, true).into_iter();
        for conflict in conflicts.filter(|conflict| conflict.order == Order::Program) {
            let common = model.flow.common_nest(sites[a].block, sites[b].block).len();
            let same_round = conflict.distance[..common]
                .iter()
                .all(|it| matches!(it.direction, Direction::Zero | Direction::Any));
            match conflict.doubt {
                _ if conflict.forward || !same_round => {}
                None => return Some(true),
                Some(_) => answer = None,
            }
        }
    }
    answer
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
    bytes: i128,
    span: Range,
    /// Divides all that varies in the offset.
    period: i128,
}

/// The accesses to one allocation.
struct Group<'c, 'a> {
    solver: Solver<'c, 'a>,
    statements: Vec<Statement>,
    /// For each site met so far, its position in `statements`, which holds no repeats.
    statement_of: HashMap<usize, usize>,
    answers: HashMap<(usize, usize, Question), Option<Vec<Conflict>>>,
}

struct Search<'c, 'a> {
    model: &'a Model<'a>,
    context: &'c isl::Context,
    phases: Phases<'a>,
    addresses: Vec<Option<Address>>,
    groups: BTreeMap<Allocation, Group<'c, 'a>>,
    operations_left: u32,
}

impl<'c, 'a> Search<'c, 'a> {
    fn new(model: &'a Model<'a>, context: &'c isl::Context) -> Self {
        Search {
            model,
            context,
            phases: Phases::new(model),
            addresses: model.memory.sites.iter().map(|site| Address::of(model, site)).collect(),
            groups: BTreeMap::new(),
            operations_left: if model.launch.is_some() {
                OPERATIONS_WITH_LAUNCH
            } else {
                OPERATIONS_WITHOUT_LAUNCH
            },
        }
    }

    /// With `fused`, the first loops that the two do not share count as one.
    fn conflicts(&mut self, a: usize, b: usize, fused: bool) -> Vec<Conflict> {
        let (model, sites) = (self.model, &self.model.memory.sites);
        let Some(reach) = self.reach(&sites[a], &sites[b]) else { return Vec::new() };
        let shared = match (&self.addresses[a], &self.addresses[b]) {
            (Some(first), Some(second)) if first.allocation == second.allocation => {
                if first.misses(second) {
                    return Vec::new();
                }
                Some(first.allocation)
            }
            _ => None,
        };
        let common =
            model.flow.common_nest(sites[a].block, sites[b].block).len() + usize::from(fused);
        let reach = if fused { Reach::Thread } else { reach };
        let question = Question { common, reach, together: self.phases.together(a, b) };
        let solved =
            shared.filter(|_| !model.flow.tangled).and_then(|it| self.solve([a, b], it, &question));
        let mut conflicts = solved.unwrap_or_else(|| self.assume_the_worst(&question));
        if shared.is_none() || sites[a].roots.contains(&Root::Unknown) {
            conflicts.iter_mut().for_each(|conflict| conflict.doubt = Some(Doubt::Pointer));
        }
        // An access meets itself only in another thread or iteration, and in one direction.
        let is_itself = |it: &Conflict| {
            matches!(it.order, Order::Program | Order::Barrier)
                && it.distance.iter().all(|it| *it == Distance::ZERO)
        };
        conflicts.retain(|it| a != b || it.forward && (model.flow.tangled || !is_itself(it)));
        conflicts
    }

    fn solve(
        &mut self,
        sites: [usize; 2],
        allocation: Allocation,
        question: &Question,
    ) -> Option<Vec<Conflict>> {
        if !self.groups.contains_key(&allocation) {
            self.groups.insert(allocation, self.group(allocation, question.reach));
        }
        let group = self.groups.get_mut(&allocation)?;
        let [first, second] = sites.map(|site| {
            Some(group.statement(
                site,
                &self.model.memory.sites[site],
                &self.addresses[site].as_ref()?.offset,
            ))
        });
        let key = (first?, second?, question.clone());
        if let Some(answer) = group.answers.get(&key) {
            return answer.clone();
        }
        if self.operations_left == 0 {
            return None;
        }
        let pair = [key.0, key.1].map(|position| &group.statements[position]);
        // An operation takes longer on a larger tableau.
        let size = (pair[0].locals + pair[1].locals).min(1000) as u32;
        let cost = 1 + size * size / 100;
        self.context.start_over(self.operations_left.min(OPERATIONS_PER_PAIR) / cost);
        let answer = group.solver.conflicts(pair, question);
        self.operations_left =
            self.operations_left.saturating_sub(self.context.finish().saturating_mul(cost));
        group.answers.insert(key, answer.clone());
        answer
    }

    fn group(&self, allocation: Allocation, reach: Reach) -> Group<'c, 'a> {
        let model = self.model;
        let (mut accesses, mut formulas) = (Vec::new(), BTreeSet::new());
        for (site, address) in model.memory.sites.iter().zip(&self.addresses) {
            let Some(address) = address.as_ref().filter(|it| it.allocation == allocation) else {
                continue;
            };
            accesses.push((address.offset.clone(), address.bytes));
            let tests = model
                .flow
                .nest(site.block)
                .iter()
                .flat_map(|&id| model.loops[id].continues.polys());
            let guard = model.guard(site.block);
            formulas.extend(tests.chain(guard.polys()).chain([&address.offset]).cloned());
        }
        let cooperates =
            model.kernel.values.iter().any(|it| it.op == Op::Barrier || it.is_warp_exchange());
        let notation = Notation::new(
            model,
            Layout::new(&accesses),
            reach,
            cooperates,
            &Vec::from_iter(formulas),
        );
        Group {
            solver: Solver::new(self.context, notation),
            statements: Vec::new(),
            statement_of: HashMap::new(),
            answers: HashMap::new(),
        }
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
            for forward in [true, false].into_iter().filter(|&forward| forward || either_way) {
                let distance = vec![Distance::UNKNOWN; question.common];
                conflicts.push(Conflict { forward, distance, order, doubt: Some(Doubt::Limit) });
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

impl Group<'_, '_> {
    fn statement(&mut self, position: usize, site: &Site, offset: &Poly) -> usize {
        *self.statement_of.entry(position).or_insert_with(|| {
            let new = Statement::new(&mut self.solver.notation, site, offset);
            self.statements.iter().position(|old| *old == new).unwrap_or_else(|| {
                self.statements.push(new);
                self.statements.len() - 1
            })
        })
    }
}

impl Address {
    fn of(model: &Model, site: &Site) -> Option<Self> {
        let (allocation, start) = model.memory.allocation(site.sole_root()?);
        let (offset, bytes) = (model.offset(site)? + start, i128::from(site.width?.bytes));
        let span = model.bounded_range(&offset) + Range::new(0, bytes - 1);
        let period = (offset.clone() - offset.constant_term()).content();
        Some(Address { allocation, offset, bytes, span, period })
    }

    /// The cheap tests: two ranges that do not meet, or two fields of one struct.
    fn misses(&self, other: &Self) -> bool {
        let (period, gap) = (
            gcd(self.period, other.period),
            other.offset.constant_term() - self.offset.constant_term(),
        );
        !self.span.meets(other.span)
            || period > 0 && (self.bytes..=period - other.bytes).contains(&gap.rem_euclid(period))
    }
}
