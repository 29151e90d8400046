//! The facts about each loop: its bounds in the user's words, its shape, and what it carries.

use super::Analysis;
use super::accesses::is_affine;
use super::wording::Sum;
use crate::dependence::{Distance, Doubt, Found, reduction};
use crate::facts::{Carries, Direction, Loop, LoopShape};
use crate::flow::{Flow, LoopId};
use crate::ir::{Binary, Exit, Op, Predicate, Type, Value, ValueId};
use crate::symbolic::{Cond, Kind, LoopForm, Poly, Progress, Variation};

/// The exit test that bounds a loop's own variable.
struct Control {
    phi: ValueId,
    test: Cond,
    upper: Option<Sum>,
}

impl Analysis<'_> {
    pub(super) fn describe_loop(&self, id: LoopId, dependences: &[Found]) -> Loop {
        let (model, wording) = (self.model, self.wording);
        let (shape, form, symbolic) =
            (&model.flow.loops[id], &model.loops[id], &wording.0.loops[id]);
        let control = self.control(id);
        let phi = control.as_ref().map(|control| control.phi).or_else(|| self.first_counter(id));
        let nest = self.listed_nest(shape.header);
        let affine = symbolic.counted && symbolic.continues.polys().into_iter().all(is_affine);
        let (carries, carried) = self.carries(id, dependences);
        let has_barrier = self.any_in_loop(id, |value| value.op == Op::Barrier);
        let count = |trips: Option<i128>| trips.and_then(|trips| u64::try_from(trips).ok());
        let trip_count = count(form.most_trips.filter(|_| form.most_trips == form.fewest_trips));
        let thread_bound = form.continues.variation().meets(Variation::AXES);
        Loop {
            line: shape.place.line,
            column: shape.place.column,
            call_line: Some(shape.place.kernel_line).filter(|&line| line != shape.place.line),
            depth: nest.len() as u32,
            parent: nest.iter().nth_back(1).copied(),
            var: phi.and_then(|phi| Some(model.kernel[phi].variable.as_ref()?.name.clone())),
            lower: phi
                .and_then(|phi| self.position_text(phi, self.value_of(wording.start(id, phi)?))),
            upper: control.as_ref().and_then(|it| self.position_text(it.phi, it.upper.clone()?)),
            step: phi.and_then(|phi| self.step_text(id, phi)),
            trip_count,
            trip_count_max: count(form.most_trips)
                .filter(|_| model.launch.is_some() || !thread_bound),
            affine,
            shape: control.as_ref().map_or(LoopShape::Irregular, |control| self.shape(id, control)),
            early_exit: shape.exits.len() > 1 || control.is_some() && self.has_second_test(id),
            parallel: carries == Carries::None
                && symbolic.counted
                && !has_barrier
                && !self.any_in_loop(id, |it| it.is_warp_exchange()),
            has_barrier,
            carries,
            carried,
        }
    }

    pub(super) fn any_in_loop(&self, id: LoopId, test: impl Fn(&Value) -> bool) -> bool {
        let kernel = self.model.kernel;
        Flow::values_in(kernel, &self.model.flow.loops[id].blocks).any(|value| test(&kernel[value]))
    }

    /// `i < n && j < m` reaches its one exit through a phi.
    fn has_second_test(&self, id: LoopId) -> bool {
        let kernel = self.model.kernel;
        let mut tests = self.model.flow.loops[id]
            .exits
            .iter()
            .filter_map(|exit| kernel.blocks[exit.0].exit.operand());
        tests.any(|test| !matches!(kernel[test].op, Op::Compare(_)))
    }

    fn first_counter(&self, id: LoopId) -> Option<ValueId> {
        let variables = self.wording.0.loops[id].variables.iter();
        variables
            .filter(|(_, progress)| !matches!(progress, Progress::Unknown))
            .map(|it| it.0)
            .next()
    }

    /// An integer as it is, and a pointer as its distance from its array's start.
    fn value_of(&self, id: ValueId) -> Sum {
        match self.model.kernel[id].ty {
            Type::Pointer if self.model.kernel[id].is_phi() => Sum::of(id, "pointer".to_owned()),
            Type::Pointer => match &self.model.kernel[id].op {
                Op::Offset { scales, bytes } if scales.is_empty() => {
                    self.value_of(self.model.kernel[id].operands[0]).plus(Sum::constant(*bytes))
                }
                _ => self.wording.offset(id),
            },
            _ => self.wording.sum(id),
        }
    }

    /// The size of what a pointer variable steps over; 1 for an integer.
    fn unit(&self, phi: ValueId) -> i128 {
        let (kernel, flow) = (self.model.kernel, &self.model.flow);
        let size = flow.users[phi.0].iter().find_map(|&user| match &kernel[user].op {
            Op::Load(width) | Op::Store(width) => Some(width.bytes.into()),
            Op::Offset { scales, .. } => scales.last().copied(),
            _ => None,
        });
        size.filter(|&size| size > 0 && kernel[phi].ty == Type::Pointer).unwrap_or(1)
    }

    fn position_text(&self, phi: ValueId, position: Sum) -> Option<String> {
        let position = position.divided(self.unit(phi)).ok()?;
        match self.model.kernel[phi].ty {
            Type::Pointer => Sum::of(phi, self.wording.array(phi)).plus(position).text(),
            _ => position.text(),
        }
    }

    fn step_text(&self, id: LoopId, phi: ValueId) -> Option<String> {
        if let Some(step) = self.wording.step(id, phi) {
            return step.divided(self.unit(phi)).ok()?.text();
        }
        let kernel = self.model.kernel;
        let next = &kernel[kernel.without_casts(self.wording.next(id, phi)?)];
        let (Op::Binary(operator), &[a, b]) = (&next.op, &next.operands[..]) else { return None };
        let (a, b) =
            if *operator == Binary::Mul && kernel.constant(a).is_some() { (b, a) } else { (a, b) };
        match (operator, kernel.constant(b).filter(|_| kernel.without_casts(a) == phi)?) {
            (Binary::Mul, factor) => Some(format!("*{factor}")),
            (Binary::Div { .. }, divisor) => Some(format!("/{divisor}")),
            (Binary::Shl, bits @ 0..64) => Some(format!("*{}", 1u64 << bits)),
            (Binary::Shr { .. }, bits @ 0..64) => Some(format!("/{}", 1u64 << bits)),
            _ => None,
        }
    }

    /// Finds the first comparison that an exit depends on and that names a variable of the loop.
    fn control(&self, id: LoopId) -> Option<Control> {
        let model = self.wording.0;
        let (kernel, shape) = (model.kernel, &model.flow.loops[id]);
        let own_blocks =
            shape.blocks.iter().filter(|&&block| model.flow.innermost(block) == Some(id));
        let mut compares = own_blocks
            .flat_map(|&block| kernel.blocks[block].values.iter().map(move |&it| (block, it)));
        compares.find_map(|(block, compare)| {
            let Op::Compare(predicate) = kernel[compare].op else { return None };
            let holds = Cond::non_zero(model.formula(compare, block));
            let stays_if_true = self.stays_if_true(id, block, compare, &holds)?;
            let [left, right] = [0, 1].map(|side| self.value_of(kernel[compare].operands[side]));
            // The loop goes on while `margin` is positive, or for `!=`, while it is not zero.
            let margin = right.plus(left.times(-1));
            let margin = match (predicate, stays_if_true) {
                (Predicate::Less { .. }, true)
                | (Predicate::NotEqual, true)
                | (Predicate::Equal, false) => margin,
                (Predicate::LessOrEqual { .. }, true) => margin.plus(Sum::constant(1)),
                (Predicate::Less { .. }, false) => margin.times(-1).plus(Sum::constant(1)),
                (Predicate::LessOrEqual { .. }, false) => margin.times(-1),
                _ => return None,
            };
            let test = if stays_if_true { holds } else { !holds };
            self.solve_for_variable(id, margin).map(|(phi, upper)| Control { phi, test, upper })
        })
    }

    fn stays_if_true(
        &self,
        id: LoopId,
        block: usize,
        compare: ValueId,
        holds: &Cond,
    ) -> Option<bool> {
        let model = self.wording.0;
        if let Exit::Branch { condition, then, otherwise } = model.kernel.blocks[block].exit
            && condition == compare
            && model.flow.contains(id, then) != model.flow.contains(id, otherwise)
            && model.flow.loops[id].latches.iter().all(|&latch| model.flow.dominates(block, latch))
        {
            return Some(model.flow.contains(id, then));
        }
        let tests = model.loops[id].continues.conjuncts();
        [true, false]
            .into_iter()
            .find(|&sense| tests.contains(&if sense { holds.clone() } else { !holds.clone() }))
    }

    /// The variable in `margin`, and its first value that makes `margin` 0.
    fn solve_for_variable(&self, id: LoopId, mut margin: Sum) -> Option<(ValueId, Option<Sum>)> {
        let (model, kernel) = (self.wording.0, self.model.kernel);
        let is_own =
            |value: ValueId| model.loops[id].variables.iter().any(|variable| variable.0 == value);
        let own = margin.terms.iter().position(|term| is_own(kernel.without_casts(term.value)))?;
        let term = margin.terms.remove(own);
        let phi = kernel.without_casts(term.value);
        let moving = margin
            .terms
            .iter()
            .any(|it| self.wording.variation(it.value).meets(model.level(id).variation()));
        let upper = (term.factor.abs() == 1 && !moving).then(|| margin.times(-term.factor));
        // A test at the bottom sees the value that the next iteration will have.
        let ahead = if model.loops[id].tests_first {
            Some(Sum::default())
        } else {
            self.wording.step(id, phi)
        };
        Some((phi, upper.zip(ahead).map(|(upper, ahead)| upper.plus(ahead))))
    }

    fn shape(&self, id: LoopId, control: &Control) -> LoopShape {
        let (model, symbolic) = (self.model, self.wording.0);
        let progress = |form: &LoopForm| {
            form.variables.iter().find(|it| it.0 == control.phi).map(|it| it.1.clone())
        };
        let (Some(Progress::Linear { step }), true) =
            (progress(&symbolic.loops[id]), control.upper.is_some() || symbolic.loops[id].counted)
        else {
            let geometric =
                self.step_text(id, control.phi).is_some_and(|step| step.starts_with(['*', '/']));
            return if geometric { LoopShape::Geometric } else { LoopShape::Irregular };
        };
        let start = symbolic.formula(control.phi, model.flow.loops[id].header).variation();
        let bounds = control.test.variation().without(model.level(id).variation());
        let steps_by_grid = step.contains(|kind| matches!(kind, Kind::Extent { axis: 3.. }));
        let steps_by_block = step.contains(|kind| matches!(kind, Kind::Extent { .. }))
            || step.as_constant().is_some_and(|step| step >= 16);
        match () {
            _ if start.meets(Variation::AXES) && steps_by_grid => LoopShape::GridStride,
            _ if start.meets(Variation::THREADS) && steps_by_block => LoopShape::BlockStride,
            _ if bounds.meets(Variation::AXES | Variation::LOOPS)
                && !bounds.meets(Variation::DATA) =>
            {
                LoopShape::Triangular
            }
            _ => LoopShape::Counted,
        }
    }

    fn carries(&self, id: LoopId, dependences: &[Found]) -> (Carries, Vec<String>) {
        let (model, level) = (self.model, self.model.level(id));
        let mut carried: Vec<(Carries, String)> = Vec::new();
        for (phi, progress) in &model.loops[id].variables {
            if matches!(progress, Progress::Unknown) {
                let name = model.kernel[*phi].variable.as_ref().map_or("a value", |it| &it.name);
                let reduces = reduction::accumulates(model, id, *phi);
                carried.push((
                    if reduces { Carries::Reduction } else { Carries::Dependence },
                    name.to_owned(),
                ));
            }
        }
        // Threads that wait for each other inside the loop also hand values from one iteration to the next.
        let in_step =
            self.any_in_loop(id, |value| value.op == Op::Barrier || value.is_warp_exchange());
        let accumulates = |update: &Found| {
            let mut own = dependences.iter().filter(|it| it.from == update.from);
            own.any(|it| it.reduction && !it.between_threads && it.doubt.is_none())
        };
        for found in dependences.iter().filter(|found| in_step || !found.between_threads) {
            let [from, to] = [found.from, found.to].map(|site| &model.memory.sites[site]);
            let may_be_zero =
                |it: &Distance| !matches!(it.direction, Direction::Positive | Direction::Negative);
            if model.flow.common_nest(from.block, to.block).get(level.depth) == Some(&id)
                && found.distance[..level.depth].iter().all(may_be_zero)
                && found.distance[level.depth].direction != Direction::Zero
            {
                let kind = match (found.reduction, &found.doubt) {
                    // `row[x] *= 2` accumulates only if rows overlap.
                    (true, Some(Doubt::RowLength | Doubt::Sizes)) if !accumulates(found) => {
                        Carries::Unknown
                    }
                    (true, _) => Carries::Reduction,
                    (false, None) => Carries::Dependence,
                    (false, Some(_)) => Carries::Unknown,
                };
                carried.push((
                    kind,
                    from.pointer.map_or("unknown".to_owned(), |it| self.wording.array(it)),
                ));
            }
        }
        let changing = |poly: &&Poly| {
            poly.atoms().any(|atom| {
                atom.variation().meets(Variation::DATA) && atom.variation().meets(level.variation())
            })
        };
        if model.flow.tangled || model.loops[id].continues.polys().iter().any(changing) {
            carried.push((Carries::Unknown, "the exit test".to_owned()));
        }
        let worst = [Carries::Dependence, Carries::Unknown, Carries::Reduction]
            .into_iter()
            .find(|&kind| carried.iter().any(|it| it.0 == kind));
        let names =
            super::distinct(carried.into_iter().filter(|it| Some(it.0) == worst).map(|it| it.1));
        (worst.unwrap_or(Carries::None), names)
    }
}
