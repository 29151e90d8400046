//! The values of expressions, in all active threads at once.

use std::collections::BTreeMap;

use warpsmith_extractor::syntax::TypeKind;

use crate::builtin::ir::{Builtin, Effects, Expr, Fold, Helper, Op, Space, Var, is_warp_tile};
use crate::builtin::primitives::reduction::value::{Members, Value};
use crate::builtin::study::{apply, chosen_extreme, fold_of_call, fold_of_operator};

use super::{MAX_CALL_DEPTH, Machine, WARP};

impl Machine<'_> {
    pub(super) fn eval(&mut self, expr: &Expr, active: &[usize]) -> Option<Vec<Value>> {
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
    pub(super) fn other(
        &mut self,
        args: &[Expr],
        active: &[usize],
        of_ints: impl Fn(&[i64]) -> Option<i64>,
    ) -> Option<Vec<Value>> {
        let mut operands = Vec::new();
        for arg in args {
            let values = self.eval(arg, active)?;
            operands.push(self.used(arg, values, active));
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
            sides.push(self.used(side, values, active));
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

    pub(super) fn fold(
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
            (a, b) = (self.used(left, a, active), self.used(right, b, active));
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
        let tests = self.used(test, tests, active);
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
        if let ("reduce", [group, value, functor]) = (name, args)
            && group.vars().any(|it| is_warp_tile(&it.ty))
            && let Some(fold) = fold_of_functor(functor, value)
        {
            return self.reduce_warps(fold, value, active);
        }
        let mut values = Vec::new();
        for arg in args {
            let is_object = arg
                .nodes()
                .iter()
                .any(|it| it.ty.name.contains("BlockReduce") || it.ty.name.contains("WarpReduce"));
            values.push(if is_object {
                vec![Value::Other; active.len()]
            } else {
                self.eval(arg, active)?
            });
        }
        if let Some(fold) =
            fold_of_library(name, args, self.threads).filter(|_| active.len() == self.threads)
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
            return self.enter(&*self.reader.overload(name, args)?, values, active);
        }
        let values: Vec<Vec<Value>> =
            args.iter().zip(values).map(|(arg, values)| self.used(arg, values, active)).collect();
        let is_junk = values.iter().flatten().any(Value::is_derived);
        (!is_junk || effects.is_empty())
            .then(|| vec![if is_junk { Value::Junk } else { Value::Other }; active.len()])
    }

    /// `cooperative_groups::reduce`, which gives the result to every lane.
    fn reduce_warps(&mut self, fold: Fold, value: &Expr, active: &[usize]) -> Option<Vec<Value>> {
        let values = self.eval(value, active)?;
        if !values.iter().any(|it| it.is_derived() || matches!(it, Value::Input(_))) {
            return Some(vec![Value::Other; active.len()]);
        }
        let mut results = Vec::new();
        for (threads, lanes) in active.chunks(WARP).zip(values.chunks(WARP)) {
            let is_whole =
                threads[0] % WARP == 0 && threads.get(WARP - 1) == Some(&(threads[0] + WARP - 1));
            let total = lanes.iter().cloned().reduce(|all, next| all.folded(fold, next));
            results.extend(std::iter::repeat_n(total.filter(|_| is_whole)?, WARP));
        }
        Some(results)
    }

    fn enter(
        &mut self,
        helper: &Helper,
        args: Vec<Vec<Value>>,
        active: &[usize],
    ) -> Option<Vec<Value>> {
        (self.frames.len() < MAX_CALL_DEPTH && helper.parameters.len() == args.len())
            .then_some(())?;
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

/// The fold that a call of CUB's leaves in the first of a block's `threads`.
fn fold_of_library(name: &str, args: &[Expr], threads: usize) -> Option<Fold> {
    let is_for_block = |class: &str| match class.strip_prefix("cub::WarpReduce<") {
        Some(rest) => {
            threads == WARP
                && rest
                    .split('>')
                    .next()
                    .is_some_and(|it| !it.contains(',') || it.ends_with(", 32"))
        }
        None => class.starts_with("cub::BlockReduce"),
    };
    let is_cub = args.first()?.nodes().iter().any(|it| is_for_block(&it.ty.name));
    match (name, args) {
        ("Sum", [_, _]) if is_cub => Some(Fold::Sum),
        ("Reduce", [_, _, operator]) if is_cub => {
            let functor =
                operator.nodes().into_iter().map(|it| &it.ty.name).find(|it| !it.is_empty())?;
            let (path, name) = functor.split('<').next()?.rsplit_once("::")?;
            match name {
                _ if !path.starts_with("cub") && !path.starts_with("cuda") => None,
                "maximum" | "Max" => Some(Fold::Max),
                "minimum" | "Min" => Some(Fold::Min),
                "plus" | "Sum" => Some(Fold::Sum),
                _ => None,
            }
        }
        _ => None,
    }
}

/// The fold of a functor of cooperative groups, if it works in the type of `value`.
fn fold_of_functor(functor: &Expr, value: &Expr) -> Option<Fold> {
    let (path, argument) = functor.ty.name.strip_suffix('>')?.split_once('<')?;
    (path.starts_with("cooperative_groups::") && argument == value.ty.name).then_some(())?;
    match path.rsplit("::").next()? {
        "plus" => Some(Fold::Sum),
        "greater" => Some(Fold::Max),
        "less" => Some(Fold::Min),
        "bit_and" => Some(Fold::And),
        "bit_or" => Some(Fold::Or),
        "bit_xor" => Some(Fold::Xor),
        _ => None,
    }
}
