//! Runs one block through the rest of a kernel with symbols for its data, to see where one value of each
//! thread goes. It is a reduction if all that is ever made of those values is one fold of them all.

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_extractor::syntax::TypeKind;

use super::value::{Members, Value};
use crate::builtin::ir::{
    Body, Builtin, Effects, Expr, Fold, Kind, NodeId, Op, Reader, Space, Stmt, Var,
};
use crate::builtin::study::{Study, apply, fold_of_call, fold_of_operator};

const MAX_STATEMENTS: usize = 20_000;
const MAX_CALL_DEPTH: usize = 4;
const WARP: usize = 32;
/// Keeps the rows of a shared array apart, whatever their length.
const ROW: i64 = 1 << 12;

#[derive(Default)]
pub(super) struct Found {
    /// The statements that only build the total.
    pub(super) steps: BTreeSet<NodeId>,
    /// Where the total is used, and how it is spelled there.
    pub(super) uses: Vec<(NodeId, Expr)>,
    pub(super) overwritten: BTreeSet<Var>,
    total: Option<Box<Members>>,
}

pub(super) struct Reduction {
    pub(super) steps: BTreeSet<NodeId>,
    pub(super) uses: Vec<(NodeId, Expr)>,
    pub(super) overwritten: BTreeSet<Var>,
    pub(super) fold: Fold,
    pub(super) limit: Option<Expr>,
}

impl Reduction {
    pub(super) fn is_extreme(&self) -> bool {
        matches!(self.fold, Fold::Max | Fold::Min)
    }
}

/// `input` is a variable, or each thread's own element of a shared array.
pub(super) fn run(
    study: &Study,
    reader: &Reader<'_>,
    block: [i64; 3],
    rest: &[Stmt],
    input: &Expr,
) -> Option<Reduction> {
    let threads = block.iter().product::<i64>() as usize;
    let mut machine = Machine {
        study,
        reader,
        block,
        threads,
        registers: BTreeMap::new(),
        shared: BTreeMap::new(),
        found: Found::default(),
        current: rest.first()?.id,
        fuel: MAX_STATEMENTS,
        frames: Vec::new(),
        is_unsure: false,
    };
    let all: Vec<usize> = (0..threads).collect();
    match input.as_var() {
        Some(var) => drop(
            machine.registers.insert(var.clone(), all.iter().map(|&it| Value::Input(it)).collect()),
        ),
        None => {
            for (thread, address) in machine.address(input, &all)?.into_iter().enumerate() {
                let Value::Pointer(array, at) = address else { return None };
                let earlier = machine.shared.insert((array, at), Value::Input(thread).passed());
                earlier.is_none().then_some(())?;
            }
        }
    }
    machine.list(rest, &mut all.clone())?;
    let Found { steps, uses, overwritten, total } = machine.found;
    let is_both = uses.iter().any(|(id, _)| steps.contains(id));
    let total = total.filter(|_| !is_both)?;
    Some(Reduction { steps, uses, overwritten, fold: total.fold?, limit: total.limit })
}

/// Values come in the order of the active threads. `None` means that this is no reduction.
struct Machine<'a> {
    study: &'a Study,
    reader: &'a Reader<'a>,
    block: [i64; 3],
    threads: usize,
    registers: BTreeMap<Var, Vec<Value>>,
    shared: BTreeMap<(Var, i64), Value>,
    found: Found,
    /// The kernel's own statement that is running.
    current: NodeId,
    fuel: usize,
    /// What each thread has returned from each helper that is running.
    frames: Vec<Vec<Value>>,
    /// Whether data decides if the code runs.
    is_unsure: bool,
}

impl Machine<'_> {
    /// Threads that return leave `active`.
    fn list(&mut self, list: &[Stmt], active: &mut Vec<usize>) -> Option<()> {
        for stmt in list {
            if active.is_empty() {
                break;
            }
            self.fuel = self.fuel.checked_sub(1)?;
            if self.frames.is_empty() {
                self.current = stmt.id;
            }
            self.statement(stmt, active)?;
        }
        Some(())
    }

    fn statement(&mut self, stmt: &Stmt, active: &mut Vec<usize>) -> Option<()> {
        if self.frames.is_empty() && !stmt.bodies().is_empty() && !self.is_involved(stmt) {
            self.forget(stmt);
            return Some(());
        }
        match &stmt.kind {
            Kind::Declare(var, Some(value)) if var.space == Space::Register => {
                self.registers.remove(var);
                let values = self.eval(value, active)?;
                self.store(&var.into(), value, values, active)?;
            }
            Kind::Eval(expr) => {
                let values = self.eval(expr, active)?;
                if values.iter().any(Value::is_derived) && self.frames.is_empty() {
                    self.found.steps.insert(self.current);
                }
            }
            Kind::Reduce { value, .. } => drop(self.plain(value, active)?),
            Kind::Block(inner) | Kind::Sealed { inner, .. } => self.list(inner, active)?,
            Kind::If { test, then, otherwise } => self.branch(test, [then, otherwise], active)?,
            Kind::For { start, test, step, body } => {
                self.list(start, active)?;
                self.repeat(stmt, test.as_ref()?, step.as_ref(), body, active)?;
            }
            Kind::While { test, body, tests_last: false } => {
                self.repeat(stmt, test, None, body, active)?
            }
            Kind::Return(value) => {
                if let Some(value) = value {
                    (!self.is_unsure).then_some(())?;
                    for (&thread, value) in active.iter().zip(self.eval(value, active)?) {
                        self.frames.last_mut()?[thread] = value;
                    }
                }
                active.retain(|_| self.is_unsure);
            }
            Kind::Break | Kind::Continue => self.is_unsure.then_some(())?,
            Kind::While { .. } => return None,
            Kind::Declare(..) | Kind::Barrier => {}
        }
        Some(())
    }

    fn is_involved(&self, stmt: &Stmt) -> bool {
        let holds_input = |var: &Var| {
            let values = self.registers.get(var).into_iter().flatten();
            values.into_iter().any(|it| it.is_derived() || matches!(it, Value::Input(_)))
        };
        let own = self.study.footprint(stmt.alone());
        stmt.alone().nodes().iter().filter_map(|it| it.as_var()).any(holds_input)
            || own.accesses.iter().filter_map(|it| it.root.shared()).any(|it| self.is_used(it))
    }

    fn is_used(&self, array: &Var) -> bool {
        self.shared.iter().any(|((own, _), value)| own == array && value.is_derived())
    }

    fn forget(&mut self, stmt: &Stmt) {
        for var in self.study.footprint(stmt.alone()).written {
            let values =
                self.registers.entry(var).or_insert_with(|| vec![Value::Other; self.threads]);
            values.iter_mut().filter(|it| !it.is_derived()).for_each(|it| *it = Value::Other);
        }
    }

    fn branch(
        &mut self,
        test: &Expr,
        branches: [&[Stmt]; 2],
        active: &mut Vec<usize>,
    ) -> Option<()> {
        let id = self.current;
        // `if (a > b) b = a;` folds.
        if let ([Stmt { kind: Kind::Eval(assignment), .. }], []) = (branches[0], branches[1])
            && let (Op::Assign(None), [target, term]) = assignment.parts()
            && let Some(fold) = chosen_extreme(test, term, target)
        {
            let values = self.fold(fold, target, term, active)?;
            return self.store(target, assignment, values, active);
        }
        let tests = self.plain(test, active)?;
        let was_unsure = self.is_unsure;
        self.is_unsure |= tests.iter().any(|it| it.int().is_none());
        let mut going_on = BTreeSet::new();
        for (branch, holds) in branches.into_iter().zip([true, false]) {
            let takes =
                |(_, test): &(&usize, &Value)| test.int().is_none_or(|it| (it != 0) == holds);
            let mut own: Vec<usize> =
                active.iter().zip(&tests).filter(takes).map(|it| *it.0).collect();
            self.list(branch, &mut own)?;
            going_on.extend(own);
        }
        (self.is_unsure, self.current, *active) = (was_unsure, id, going_on.into_iter().collect());
        Some(())
    }

    fn repeat(
        &mut self,
        whole: &Stmt,
        test: &Expr,
        step: Option<&Expr>,
        body: &[Stmt],
        active: &[usize],
    ) -> Option<()> {
        let (id, mut running) = (self.current, active.to_vec());
        let may_leave = self.study.footprint(body).jumps();
        while !running.is_empty() {
            self.current = id;
            self.fuel = self.fuel.checked_sub(1)?;
            let tests = self.plain(test, &running)?;
            if may_leave || tests.iter().any(|it| it.int().is_none()) {
                self.forget(whole);
                let was_unsure = std::mem::replace(&mut self.is_unsure, true);
                self.list(body, &mut running)?;
                self.is_unsure = was_unsure;
                break;
            }
            running = running
                .iter()
                .zip(tests)
                .filter(|(_, it)| it.int() != Some(0))
                .map(|it| *it.0)
                .collect();
            self.list(body, &mut running)?;
            self.current = id;
            step.map_or(Some(Vec::new()), |step| self.plain(step, &running))?;
        }
        Some(())
    }

    /// The values of an expression that goes into something other than a fold. It may be the total.
    fn plain(&mut self, expr: &Expr, active: &[usize]) -> Option<Vec<Value>> {
        let values = self.eval(expr, active)?;
        let values = self.used(expr, values);
        (!values.iter().any(Value::is_derived)).then_some(values)
    }

    /// Notes a use if every thread has the total, which is then like any other data.
    fn used(&mut self, expr: &Expr, values: Vec<Value>) -> Vec<Value> {
        let total = |value: &Value| match value {
            Value::Part(all) if all.count() == self.threads => Some(all.clone()),
            _ => None,
        };
        let totals: Option<Vec<_>> = values.iter().map(total).collect();
        let Some(all) = totals.and_then(|mut it| it.pop()).filter(|_| self.frames.is_empty())
        else {
            let own = |value| if let Value::Input(_) = value { Value::Other } else { value };
            return values.into_iter().map(own).collect();
        };
        if self.found.total.as_ref().is_some_and(|known| known.fold != all.fold) {
            return vec![Value::Junk; values.len()];
        }
        self.found.total = Some(all);
        self.found.uses.push((self.current, expr.clone()));
        vec![Value::Other; values.len()]
    }

    fn eval(&mut self, expr: &Expr, active: &[usize]) -> Option<Vec<Value>> {
        let all = |value: Value| Some(vec![value; active.len()]);
        let [width, height, _] = self.block;
        match expr.parts() {
            (Op::Int(value), _) => all(Value::Int(*value)),
            _ if is_literal(expr) => all(Value::Literal(Box::new(expr.clone()))),
            (Op::Builtin(Builtin::BlockDim, axis), _) => all(Value::Int(self.block[*axis])),
            (Op::Builtin(Builtin::ThreadIdx, axis), _) => {
                let position = |&it: &usize| {
                    [it as i64 % width, it as i64 / width % height, it as i64 / width / height]
                        [*axis]
                };
                Some(active.iter().map(position).map(Value::Int).collect())
            }
            _ if expr.ty.is_array() => self.address(expr, active),
            (Op::AddressOf, [place]) if self.is_shared(place) => self.address(place, active),
            (Op::Var(var), _) if var.space != Space::Shared => self.variable(var, active),
            (Op::Var(_) | Op::Index | Op::Deref, _) => {
                let addresses = self.address(expr, active)?;
                let load = |address| match address {
                    Value::Pointer(array, at) => {
                        self.shared.get(&(array, at)).cloned().unwrap_or(Value::Other)
                    }
                    _ => Value::Other,
                };
                Some(addresses.into_iter().map(load).collect())
            }
            (Op::Cast(_), [inner]) if inner.ty.kind == expr.ty.kind => self.eval(inner, active),
            (Op::Assign(operator), [target, value]) => {
                let values = match operator {
                    Some(operator) => self.binary(operator, target, value, active)?,
                    None => self.eval(value, active)?,
                };
                self.store(target, if operator.is_some() { expr } else { value }, values, active)?;
                self.eval(target, active)
            }
            (Op::Increment { by, .. }, [target]) => {
                let values = self.binary("+", target, &Expr::int(*by), active)?;
                self.store(target, expr, values, active)?;
                all(Value::Other)
            }
            (Op::Binary(operator), [left, right]) => self.binary(operator, left, right, active),
            (Op::Conditional, [test, yes, no]) => self.choice(test, yes, no, active),
            (Op::Call(name, effects), args) => self.call(name, *effects, args, active),
            (op, args) => self.other(args, active, |ints| match (op, ints) {
                (Op::Cast(_), &[value]) if expr.ty.is_index() => Some(value),
                (Op::Unary("-"), &[value]) => value.checked_neg(),
                (Op::Unary("!"), &[value]) => Some((value == 0).into()),
                _ => None,
            }),
        }
    }

    fn variable(&mut self, var: &Var, active: &[usize]) -> Option<Vec<Value>> {
        if let Some(values) = self.registers.get(var) {
            return Some(active.iter().map(|&thread| values[thread].clone()).collect());
        }
        let constant = if var.name == "warpSize" { Some(WARP as i64) } else { var.value };
        let is_constant = var.space != Space::Parameter && var.space != Space::Tunable;
        let is_index = var.ty.is_integer() || var.is_pointer();
        match (constant.filter(|_| is_constant), self.study.initial(var)) {
            (Some(value), _) => Some(vec![Value::Int(value); active.len()]),
            (_, Some(value)) if is_literal(value) && !self.study.is_changed(var) => {
                self.eval(value, active)
            }
            (_, Some(value))
                if is_index
                    && !self.study.is_changed(var)
                    && self.study.stable_definition(var).is_some() =>
            {
                self.eval(value, active)
            }
            _ => Some(vec![Value::Other; active.len()]),
        }
    }

    /// An operation that folds nothing.
    fn other(
        &mut self,
        args: &[Expr],
        active: &[usize],
        of_ints: impl Fn(&[i64]) -> Option<i64>,
    ) -> Option<Vec<Value>> {
        let mut operands = Vec::new();
        for arg in args {
            let values = self.eval(arg, active)?;
            operands.push(self.used(arg, values));
        }
        Some(
            (0..active.len())
                .map(|at| result(&Vec::from_iter(operands.iter().map(|it| &it[at])), &of_ints))
                .collect(),
        )
    }

    fn binary(
        &mut self,
        operator: &str,
        left: &Expr,
        right: &Expr,
        active: &[usize],
    ) -> Option<Vec<Value>> {
        if let Some(fold) = fold_of_operator(operator).filter(|_| left.ty.is_number()) {
            return self.fold(fold, left, right, active);
        }
        let mut sides = Vec::new();
        for side in [left, right] {
            let values = self.eval(side, active)?;
            sides.push(self.used(side, values));
        }
        let one = |(a, b): (&Value, &Value)| match (a, b, operator) {
            (Value::Pointer(array, at), Value::Int(more), "+") => {
                Value::Pointer(array.clone(), at + more)
            }
            (Value::Int(0), _, "&&") | (_, Value::Int(0), "&&") => Value::Int(0),
            _ => result(&[a, b], |ints| apply(operator, ints[0], ints[1])),
        };
        Some(sides[0].iter().zip(&sides[1]).map(one).collect())
    }

    fn fold(
        &mut self,
        fold: Fold,
        left: &Expr,
        right: &Expr,
        active: &[usize],
    ) -> Option<Vec<Value>> {
        let (mut a, mut b) = (self.eval(left, active)?, self.eval(right, active)?);
        let is_data = |values: &[Value]| values.iter().all(|it| matches!(it, Value::Other));
        let is_derived = a.iter().chain(&b).any(Value::is_derived);
        if !is_derived
            || is_data(&a)
            || is_data(&b)
            || left.ty.kind != right.ty.kind && !is_literal(right)
        {
            (a, b) = (self.used(left, a), self.used(right, b));
            let of_ints = |ints: &[i64]| match fold {
                Fold::Max => ints.iter().copied().max(),
                Fold::Min => ints.iter().copied().min(),
                Fold::Sum => ints[0].checked_add(ints[1]),
                Fold::And => Some(ints[0] & ints[1]),
                Fold::Or => Some(ints[0] | ints[1]),
                Fold::Xor => Some(ints[0] ^ ints[1]),
            };
            return Some(a.iter().zip(&b).map(|(a, b)| result(&[a, b], of_ints)).collect());
        }
        Some(a.into_iter().zip(b).map(|(a, b)| a.folded(fold, b)).collect())
    }

    fn choice(
        &mut self,
        test: &Expr,
        yes: &Expr,
        no: &Expr,
        active: &[usize],
    ) -> Option<Vec<Value>> {
        if let Some(fold) = chosen_extreme(test, yes, no) {
            return self.fold(fold, yes, no, active);
        }
        let tests = self.eval(test, active)?;
        let tests = self.used(test, tests);
        if tests.iter().any(|it| it.int().is_none()) {
            return self.other(&[test.clone(), yes.clone(), no.clone()], active, |_| None);
        }
        let mut values = BTreeMap::new();
        for (branch, holds) in [(yes, true), (no, false)] {
            let own: Vec<usize> = active
                .iter()
                .zip(&tests)
                .filter(|(_, it)| (it.int() != Some(0)) == holds)
                .map(|it| *it.0)
                .collect();
            values.extend(own.iter().copied().zip(self.eval(branch, &own)?));
        }
        Some(values.into_values().collect())
    }

    fn call(
        &mut self,
        name: &str,
        effects: Effects,
        args: &[Expr],
        active: &[usize],
    ) -> Option<Vec<Value>> {
        if let (Some(fold), [left, right]) = (fold_of_call(name), args) {
            return self.fold(fold, left, right, active);
        }
        if let (Some(kind), [_, value, rest @ ..]) = (name.strip_prefix("__shfl_"), args) {
            return self.shuffle(kind, value, rest, active);
        }
        let mut values = Vec::new();
        for arg in args {
            let is_object = arg.nodes().iter().any(|it| it.ty.name.contains("BlockReduce"));
            values.push(if is_object {
                vec![Value::Other; active.len()]
            } else {
                self.eval(arg, active)?
            });
        }
        if let Some(fold) = fold_of_library(name, args).filter(|_| active.len() == self.threads)
            && values[1].iter().all(|it| matches!(it, Value::Input(_)))
        {
            let total = Value::Part(Members::of(0..self.threads, Some(fold)));
            return Some([vec![total], vec![Value::Junk; self.threads - 1]].concat());
        }
        let carries = |value: &Value| match value {
            Value::Pointer(array, _) => self.is_used(array),
            Value::Input(_) => effects.intersects(Effects::WARP | Effects::BARRIER),
            other => {
                other.is_derived()
                    && (effects.intersects(Effects::WARP | Effects::BARRIER)
                        || !self.frames.is_empty())
            }
        };
        if values.iter().flatten().any(carries) {
            return self.enter(name, values, active);
        }
        let values: Vec<Vec<Value>> =
            args.iter().zip(values).map(|(arg, values)| self.used(arg, values)).collect();
        let is_junk = values.iter().flatten().any(Value::is_derived);
        (!is_junk || effects.is_empty())
            .then(|| vec![if is_junk { Value::Junk } else { Value::Other }; active.len()])
    }

    fn enter(&mut self, name: &str, args: Vec<Vec<Value>>, active: &[usize]) -> Option<Vec<Value>> {
        let helper = self.reader.helper(name).filter(|_| self.frames.len() < MAX_CALL_DEPTH)?;
        (helper.parameters.len() == args.len()).then_some(())?;
        for (parameter, values) in helper.parameters.iter().zip(args) {
            (!parameter.is_reference() || parameter.ty.name.starts_with("const ")).then_some(())?;
            let mut all = vec![Value::Other; self.threads];
            active.iter().zip(values).for_each(|(&thread, value)| all[thread] = value.passed());
            self.registers.insert(parameter.clone(), all);
        }
        // The call goes away, so it must do nothing else.
        let own = self.study.footprint(&helper.body);
        (!own.has(Effects::ATOMIC | Effects::OUTPUT | Effects::WRITES_ELSEWHERE)).then_some(())?;
        self.frames.push(vec![Value::Junk; self.threads]);
        self.list(&helper.body, &mut active.to_vec())?;
        let returned = self.frames.pop()?;
        Some(active.iter().map(|&thread| returned[thread].clone().stored_by_step()).collect())
    }

    fn shuffle(
        &mut self,
        kind: &str,
        value: &Expr,
        rest: &[Expr],
        active: &[usize],
    ) -> Option<Vec<Value>> {
        let values = self.eval(value, active)?;
        if !values.iter().any(|it| it.is_derived() || matches!(it, Value::Input(_))) {
            return Some(vec![Value::Other; active.len()]);
        }
        let amounts = self.plain(rest.first()?, active)?;
        let width =
            rest.get(1).map_or(Some(WARP as i64), |it| self.plain(it, active)?.first()?.int())?;
        (width > 0).then_some(())?;
        let one = |(&thread, amount): (&usize, Value)| {
            let (lane, amount) = (thread as i64 % width, amount.int()?);
            let source = match kind {
                "down_sync" => lane + amount,
                "up_sync" => lane - amount,
                "xor_sync" => lane ^ amount,
                "sync" => amount.rem_euclid(width),
                _ => return None,
            };
            let source = if (0..width).contains(&source) {
                thread as i64 - lane + source
            } else {
                thread as i64
            };
            let at = active.binary_search(&(source as usize));
            Some(at.map_or(Value::Junk, |at| values[at].clone().stored_by_step()))
        };
        active.iter().zip(amounts).map(one).collect()
    }

    fn is_shared(&self, place: &Expr) -> bool {
        self.study.object(place).iter().any(|root| root.shared().is_some())
    }

    /// `Other` for what is not in shared memory.
    fn address(&mut self, place: &Expr, active: &[usize]) -> Option<Vec<Value>> {
        let addresses = match place.parts() {
            (Op::Var(var), _) if var.space == Space::Shared => {
                vec![Value::Pointer(var.clone(), 0); active.len()]
            }
            (Op::Deref, [pointer]) => self.plain(pointer, active)?,
            (Op::Index, [whole, index]) => {
                let scale = if place.ty.is_array() { ROW } else { 1 };
                let moved = |(start, index)| match (start, index) {
                    (Value::Pointer(array, at), Value::Int(index)) => {
                        Value::Pointer(array, at + index * scale)
                    }
                    _ => Value::Other,
                };
                self.plain(whole, active)?
                    .into_iter()
                    .zip(self.plain(index, active)?)
                    .map(moved)
                    .collect()
            }
            (_, parts) => {
                self.other(parts, active, |_| None)?.iter().map(|_| Value::Other).collect()
            }
        };
        let is_lost = addresses.iter().any(|it| matches!(it, Value::Other));
        let roots = self.study.object(place);
        (!is_lost || !roots.iter().filter_map(|it| it.shared()).any(|it| self.is_used(it)))
            .then_some(addresses)
    }

    /// `source` is the expression that the values came from.
    fn store(
        &mut self,
        target: &Expr,
        source: &Expr,
        mut values: Vec<Value>,
        active: &[usize],
    ) -> Option<()> {
        let register =
            target.as_var().filter(|it| matches!(it.space, Space::Register | Space::Parameter));
        let addresses = if register.is_some() { Vec::new() } else { self.address(target, active)? };
        let is_shared = addresses.iter().any(|it| matches!(it, Value::Pointer(..)));
        let is_copy = matches!(source.op, Op::Var(_) | Op::Index | Op::Call(..))
            && !self.found.steps.contains(&self.current);
        let is_fold_call = matches!(&source.op, Op::Call(name, _) if fold_of_call(name).is_some());
        if !is_shared && (register.is_none() || is_copy && !is_fold_call) {
            values = self.used(source, values);
        }
        let is_step =
            values.iter().any(|it| it.is_derived() || is_shared && matches!(it, Value::Input(_)));
        if is_step {
            let is_same_type =
                target.ty.kind == source.ty.kind || source.ty.kind == TypeKind::Other;
            (!self.is_unsure && (is_shared || register.is_some()) && is_same_type).then_some(())?;
            values = values.into_iter().map(Value::stored_by_step).collect();
            if self.frames.is_empty() {
                self.found.steps.insert(self.current);
                self.found.overwritten.extend(register.cloned());
            }
        } else if !self.frames.is_empty() && register.is_none() && !is_shared {
            return None;
        }
        let is_unsure = self.is_unsure;
        let set = |old: &mut Value, new: Value| {
            let is_own = matches!(new, Value::Input(_));
            *old = match (is_unsure, old.is_derived()) {
                (true, true) => Value::Junk,
                _ if is_unsure || is_own => Value::Other,
                _ => new,
            };
        };
        if let Some(var) = register {
            let all = self
                .registers
                .entry(var.clone())
                .or_insert_with(|| vec![Value::Other; self.threads]);
            active.iter().zip(values).for_each(|(&thread, value)| set(&mut all[thread], value));
            return Some(());
        }
        for (address, value) in addresses.into_iter().zip(values) {
            if let Value::Pointer(array, at) = address {
                self.found
                    .overwritten
                    .extend(Some(array.clone()).filter(|_| is_step && self.frames.is_empty()));
                set(self.shared.entry((array, at)).or_insert(Value::Other), value);
            }
        }
        Some(())
    }
}

fn result(operands: &[&Value], of_ints: impl Fn(&[i64]) -> Option<i64>) -> Value {
    if operands.iter().any(|it| it.is_derived()) {
        return Value::Junk;
    }
    let ints: Option<Vec<i64>> = operands.iter().map(|it| it.int()).collect();
    ints.and_then(|ints| of_ints(&ints)).map_or(Value::Other, Value::Int)
}

/// A floating-point value that is fixed when compiling, or a zero of any type.
fn is_literal(expr: &Expr) -> bool {
    let is_fixed = |node: &&Expr| match &node.op {
        Op::Call(name, _) => name.starts_with("__builtin_"),
        op => matches!(op, Op::Int(_) | Op::Literal { .. } | Op::Cast(_) | Op::Unary("-")),
    };
    (matches!(expr.ty.kind, TypeKind::Float { .. }) || expr.is_zero())
        && expr.nodes().iter().all(is_fixed)
}

/// What `test ? yes : no` is, if it picks the larger or the smaller of the two.
fn chosen_extreme(test: &Expr, yes: &Expr, no: &Expr) -> Option<Fold> {
    let (Op::Binary(operator @ ("<" | "<=" | ">" | ">=")), [left, right]) = test.parts() else {
        return None;
    };
    let is_in_order = (left, right) == (yes, no);
    let fold = if is_in_order == operator.starts_with('>') { Fold::Max } else { Fold::Min };
    (is_in_order || (right, left) == (yes, no)).then_some(fold)
}

/// The fold that a call of `cub::BlockReduce` leaves in the first thread.
fn fold_of_library(name: &str, args: &[Expr]) -> Option<Fold> {
    let is_cub = args.first()?.nodes().iter().any(|it| it.ty.name.starts_with("cub::BlockReduce"));
    match (name, args) {
        ("Sum", [_, _]) if is_cub => Some(Fold::Sum),
        ("Reduce", [_, _, operator]) if is_cub => {
            let functor =
                operator.nodes().into_iter().map(|it| &it.ty.name).find(|it| !it.is_empty())?;
            let known = [
                ("cuda::maximum", Fold::Max),
                ("cuda::minimum", Fold::Min),
                ("cuda::std::plus", Fold::Sum),
            ];
            known.into_iter().find(|(name, _)| functor.starts_with(name)).map(|(_, fold)| fold)
        }
        _ => None,
    }
}
