//! Induction variables and trip counts.

use super::arithmetic::apply;
use super::point::LONGEST_RECURRENCE;
use super::{Cause, Cond, Kind, Level, Model, Operation, Point, Poly, Range, Variation};
use crate::flow::LoopId;
use crate::ir::{BlockId, ValueId};

/// A loop's body is followed twice, so the work doubles with each level.
const DEEPEST_INDUCTION: usize = 8;

pub(crate) struct LoopForm {
    /// When the loop is reached, within an iteration of the loop around it.
    pub entered: Cond,
    /// When an iteration is followed by another.
    pub continues: Cond,
    /// Each phi of the header.
    pub variables: Vec<(ValueId, Progress)>,
    /// How many iterations are followed by another, if the affine exit tests are all there is.
    pub repeats: Option<Poly>,
    /// Whether `continues` holds nothing but those tests.
    pub counted: bool,
    /// Whether the last, failing test comes before the body, as in `for` and `while`.
    pub tests_first: bool,
    /// The most and the fewest times that the body runs, in any thread.
    pub most_trips: Option<i128>,
    pub fewest_trips: Option<i128>,
    /// When an iteration gets past the first test, to the body.
    body_runs: Cond,
    /// How often the body runs, on the same terms as `repeats`.
    trips: Option<Poly>,
    /// Whether the last, failing test makes accesses.
    tests_touch_memory: bool,
}

/// How a variable changes from one iteration to the next.
#[derive(Clone)]
pub(crate) enum Progress {
    Linear { step: Poly },
    Recurrence,
    Unknown,
}

impl Default for LoopForm {
    fn default() -> Self {
        Self {
            entered: Cond::TRUE,
            continues: Cond::TRUE,
            variables: Vec::new(),
            repeats: None,
            counted: false,
            tests_first: false,
            most_trips: None,
            fewest_trips: None,
            body_runs: Cond::TRUE,
            trips: None,
            tests_touch_memory: false,
        }
    }
}

impl Model<'_> {
    /// How often the body runs at a point outside the loop, where that is known exactly.
    pub(crate) fn trips_at(&self, id: LoopId, point: &Point) -> Option<i128> {
        let mut last = point.clone();
        last.iterations.push((id, self.repeats_at(id, point)?));
        Some(last.iterations.last()?.1 + i128::from(last.holds(&self.loops[id].body_runs)?))
    }

    /// How many iterations are followed by another, where that is known exactly.
    pub(crate) fn repeats_at(&self, id: LoopId, point: &Point) -> Option<i128> {
        let form = &self.loops[id];
        if let Some(repeats) = form.repeats.as_ref().filter(|_| form.counted) {
            return point.value(repeats);
        }
        let mut inside = point.clone();
        for iteration in 0..LONGEST_RECURRENCE {
            inside.iterations.push((id, iteration));
            if !inside.holds(&form.continues)? {
                return Some(iteration);
            }
            inside.iterations.pop();
        }
        None
    }

    /// `(start, slope)` if a test is `start + slope*iteration >= 0`.
    pub(crate) fn linear_test(&self, id: LoopId, test: &Cond) -> Option<(Poly, Poly)> {
        let (Cond::NonNegative(poly), level) = (test, self.level(id)) else { return None };
        let (slope, start) = poly.linear_in(&Kind::Iteration(level), level.variation())?;
        Some((start, slope))
    }

    pub(super) fn follow_loop(&mut self, id: LoopId) {
        let (level, header) = (self.level(id), self.flow.loops[id].header);
        let outer = self.flow.loops[id].nest.iter().nth_back(1).copied();
        let phis = self.phis(header);
        let mut variables: Vec<_> = phis.iter().map(|&phi| (phi, Progress::Unknown)).collect();
        let mut formulas = vec![None; phis.len()];
        let mut spread = Variation::everything(level.depth + 1);

        if level.depth < DEEPEST_INDUCTION && !self.flow.tangled && !phis.is_empty() {
            // A first pass, in terms of the values that the iteration starts with.
            phis.iter().for_each(|&phi| {
                self.formulas[phi.0] = Some(Kind::Previous { of: level, phi }.into())
            });
            self.follow_region(Some(id));
            spread = level.variation();
            for (index, &phi) in phis.iter().enumerate() {
                let start = self.merge(phi, outer, |from| !self.flow.contains(id, from));
                let next = self.merge(phi, Some(id), |from| self.flow.contains(id, from));
                spread = spread | start.variation() | next.variation();
                if let Some((progress, formula)) = self.classify(level, phi, start, next) {
                    (variables[index].1, formulas[index]) = (progress, Some(formula));
                }
            }
        }
        for (phi, formula) in phis.into_iter().zip(formulas) {
            self.formulas[phi.0] =
                formula.or_else(|| Some(self.opaque(phi, Cause::Carried(id), spread)));
        }
        self.follow_region(Some(id));
        self.loops[id].variables = variables;
        self.count(id);
    }

    /// What decides in which iteration, and by which exit, a loop ends.
    pub(super) fn ending(&self, id: LoopId) -> Variation {
        let exits = self.flow.loops[id]
            .exits
            .iter()
            .map(|&(from, to)| self.edge(from, to, Some(id)).variation());
        let variation = self.loops[id].continues.variation() | exits.collect();
        variation.without(Variation::levels_from(self.level(id).depth))
    }

    /// The formula of a value of the last iteration.
    pub(super) fn after_loop(&self, value: ValueId, formula: Poly, id: LoopId) -> Poly {
        let (level, form) = (self.level(id), &self.loops[id]);
        if !formula.variation().meets(level.variation()) {
            return formula;
        }
        let last = formula
            .linear_in(&Kind::Iteration(level), level.variation())
            .zip(form.repeats.as_ref());
        let last = last.map(|((slope, start), repeats)| start + slope * repeats);
        last.filter(|last| form.counted && !last.is_unwieldy()).unwrap_or_else(|| {
            let variation = formula.variation().without(Variation::levels_from(level.depth));
            self.opaque(value, Cause::LeftBy(id), variation | self.ending(id))
        })
    }

    fn classify(
        &self,
        of: Level,
        phi: ValueId,
        start: Poly,
        next: Poly,
    ) -> Option<(Progress, Poly)> {
        let (bits, previous) = (self.bits(phi)?, Kind::Previous { of, phi });
        let step = next.clone() - previous.clone();
        let (progress, formula) = if !step.variation().meets(of.variation()) {
            (Progress::Linear { step: step.clone() }, start + step * Kind::Iteration(of))
        } else {
            let foreign = |kind: &Kind| match kind {
                Kind::Previous { .. } => *kind != previous,
                Kind::Loaded { .. } | Kind::Opaque { .. } | Kind::Recurrence { .. } => true,
                _ => false,
            };
            if next.contains(foreign) {
                return None;
            }
            (Progress::Recurrence, Kind::Recurrence { of, start, next, bits }.into())
        };
        (!formula.is_unwieldy()).then_some((progress, formula))
    }

    fn count(&mut self, id: LoopId) {
        let shape = &self.flow.loops[id];
        let back_edges =
            shape.latches.iter().map(|&latch| self.edge(latch, shape.header, Some(id)));
        let mut continues = Cond::any(back_edges);
        if let [(from, to)] = shape.exits[..]
            && self.flow.innermost(from) == Some(id)
            && shape.latches.iter().all(|&latch| self.flow.dominates(from, latch))
            && !self.flow.tangled
        {
            // With one exit, the branches of the body do not matter.
            let stays = !self.edge(from, to, Some(id)).beyond(&self.reached[from]);
            continues = self.as_inequality(id, stays);
        }
        let first_test = self.first_test(id);
        let body_runs = match first_test {
            Some(_) if shape.exits.len() == 1 => continues.clone(),
            Some((from, to)) => !self.edge(from, to, Some(id)),
            None => Cond::TRUE,
        };
        let limits =
            |cond: &Cond| cond.conjuncts().iter().map(|test| self.limit(id, test)).collect();
        let (passes, starts): (Vec<_>, Vec<_>) = (limits(&continues), limits(&body_runs));
        let repeats = least(passes.iter().flatten().cloned());
        // An iteration that leaves from the middle of the body still counts as a trip.
        let later_tests = continues
            .conjuncts()
            .iter()
            .zip(&passes)
            .filter(|it| !body_runs.conjuncts().contains(it.0));
        let trips = least(
            later_tests
                .filter_map(|it| Some(it.1.clone()? + 1))
                .chain(starts.iter().flatten().cloned()),
        );
        let tests_touch_memory = first_test.is_some_and(|(from, _)| {
            let tests = self.flow.position(shape.header)..=self.flow.position(from);
            self.memory.sites.iter().any(|site| tests.contains(&self.flow.position(site.block)))
        });
        self.loops[id] = LoopForm {
            counted: repeats.is_some()
                && trips.is_some()
                && passes.iter().chain(&starts).all(Option::is_some),
            tests_first: first_test.is_some(),
            continues,
            body_runs,
            repeats,
            trips,
            tests_touch_memory,
            ..std::mem::take(&mut self.loops[id])
        };
    }

    /// Outer loops must be bounded first, since inner bounds may depend on their variables.
    pub(super) fn bound_trips(&mut self, id: LoopId) {
        let (form, exact) = (&self.loops[id], self.trips_at(id, &Point::default()));
        let unknowns = Variation::DATA | Variation::SYMBOLS;
        let known = form.trips.as_ref().filter(|trips| !trips.variation().meets(unknowns));
        let range =
            known.map(|trips| self.bounded_range(trips)).filter(|range| range.high < 1 << 40);
        let fewest = range.filter(|_| form.counted).map(|range| range.low);
        self.loops[id].most_trips = exact.or(range.map(|range| range.high));
        self.loops[id].fewest_trips = exact.or(fewest);
    }

    /// The range of a formula in an access or a bound, given how often each loop can run.
    pub(crate) fn bounded_range(&self, poly: &Poly) -> Range {
        poly.range_given(&|kind| {
            let Kind::Iteration(of) = kind else { return None };
            let form = &self.loops[of.id];
            Some(Range::new(0, (form.most_trips? - i128::from(!form.tests_touch_memory)).max(0)))
        })
    }

    /// How many iterations pass a test, if it is affine and fails in the end.
    fn limit(&self, id: LoopId, test: &Cond) -> Option<Poly> {
        if *test == Cond::FALSE {
            return Some(0.into());
        }
        let (start, slope) = self.linear_test(id, test)?;
        // A symbolic step such as `blockDim.x*gridDim.x` is positive, or the loop would not end.
        let falls = slope.terms().next().is_some() && slope.terms().all(|term| term.1 < 0);
        falls.then(|| apply(Operation::Max, apply(Operation::Floor, start, -slope) + 1, 0.into()))
    }

    /// A loop that ends only at `i == n` does reach it, so `i != n` means `i < n`.
    fn as_inequality(&self, id: LoopId, test: Cond) -> Cond {
        let (Cond::NonZero(poly), level) = (&test, self.level(id)) else { return test };
        let slope = poly.linear_in(&Kind::Iteration(level), level.variation());
        match slope.and_then(|(slope, _)| slope.as_constant()) {
            Some(1..) => Cond::non_negative(-poly.clone() - 1),
            Some(..=-1) => Cond::non_negative(poly.clone() - 1),
            _ => test,
        }
    }

    /// The exit that a `for` or a `while` tests before its body.
    fn first_test(&self, id: LoopId) -> Option<(BlockId, BlockId)> {
        let (shape, blocks) = (&self.flow.loops[id], &self.kernel.blocks);
        let from_source = shape.latches.iter().any(|&latch| blocks[latch].loop_place.is_some());
        let comes_first = |from: BlockId| {
            let mut onward = self.flow.successors[from].iter().filter(|&&it| it != shape.header);
            match onward.find(|&&it| self.flow.contains(id, it)).map(|&it| blocks[it].starts_body) {
                _ if !from_source => from == shape.header,
                Some(Some(starts_body)) => starts_body,
                // clang puts that test at the loop's keyword.
                _ => blocks[from].exit_place == shape.place,
            }
        };
        let is_own = |from| self.flow.innermost(from) == Some(id) && !shape.latches.contains(&from);
        shape.exits.iter().copied().find(|&(from, _)| is_own(from) && comes_first(from))
    }
}

fn least(counts: impl Iterator<Item = Poly>) -> Option<Poly> {
    counts.reduce(|a, b| apply(Operation::Min, a, b)).filter(|least| !least.is_unwieldy())
}
