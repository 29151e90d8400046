//! Turns a statistic that each turn updates into two plain folds, whose turns can then be shared out.
//!
//! ```text
//! for (k …) {                                         for (k …) m = fmax(m, x[k]);
//!     next = fmaxf(m, x[k]);                          for (k …) s += expf(x[k] - m);
//!     s = s * expf(m - next) + expf(x[k] - next);
//!     m = next;
//! }
//! ```
//!
//! The same goes for Welford's mean and variance. Both have many spellings, so a loop is recognized by
//! running it on numbers. It may name no constant but 0 and 1, so it has no threshold for those to miss.

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_extractor::syntax::TypeKind;

use super::spelled_type;
use super::teams::is_zero_after;
use crate::builtin::ir::{Body, Effects, Expr, Kernel, Kind, NodeId, Op, Stmt, Var};
use crate::builtin::study::{Counted, Study};

/// They rise, fall, repeat and change sign, so that each way through a comparison is taken.
const TERMS: [f64; 9] = [-0.7, 0.4, -1.9, 0.4, 2.3, 1.1, 3.6, -0.2, 3.6];
const FIRST_MAXIMUM: f64 = -1.3;

pub(crate) fn split_running_statistics(kernel: &mut Kernel) {
    for id in super::counters::loops(kernel) {
        if let Some(next) = in_two_passes(kernel, id) {
            *kernel = next;
        }
    }
}

fn in_two_passes(kernel: &Kernel, id: NodeId) -> Option<Kernel> {
    let (study, stmt) = (Study::of(kernel), kernel.statement(id).ok()?);
    let counted = study.counted(&stmt)?;
    let inside = study.footprint(&counted.body);
    let [one, other] = Vec::from_iter(inside.carried())[..] else { return None };
    let only_computes = inside.stores().next().is_none() && !inside.jumps();
    (only_computes && is_float(&one.into()) && is_float(&other.into())).then_some(())?;
    let (earlier, _) = kernel.around(id)?;

    let mut next = kernel.clone();
    let passes = [[one, other], [other, one]].into_iter().find_map(|[centre, sum]| {
        is_zero_after(earlier, sum).then_some(())?;
        let has_no_mean_yet = is_zero_after(earlier, centre);
        softmax(&study, &counted, [centre, sum]).or_else(|| {
            has_no_mean_yet.then(|| variance(&mut next, &study, &counted, [centre, sum]))?
        })
    })?;
    let over_terms = |body: Vec<Stmt>| {
        let mut pass = stmt.clone();
        *pass.bodies_mut()[0] = body;
        pass.alone().duplicate()
    };
    let Passes { first, between, second } = passes;
    let mut code = [over_terms(first), between, over_terms(second)].concat();
    code.iter_mut().skip(1).for_each(|it| it.above.clear());
    next.splice(id, code).ok()?;
    next.steps.push(format!("make two passes of the loop on line {}", counted.line));
    Some(next)
}

struct Passes {
    first: Vec<Stmt>,
    between: Vec<Stmt>,
    second: Vec<Stmt>,
}

fn softmax(study: &Study, counted: &Counted, [largest, sum]: [&Var; 2]) -> Option<Passes> {
    let run = Run::of(study, counted, [(largest, FIRST_MAXIMUM), (sum, 0.0)], |terms| {
        let top = terms.iter().copied().fold(FIRST_MAXIMUM, f64::max);
        [top, terms.iter().map(|term| (term - top).exp()).sum()]
    })?;
    let (term, exp) = (run.term?, run.exp?);
    let call = |name: &str, args| Expr::call(name, Effects::empty(), args, &largest.ty);
    let larger = call("fmax", vec![largest.into(), term.clone()]);
    let weight = call(&exp, vec![term.binary("-", largest)]);
    Some(Passes {
        first: vec![Stmt::eval(Expr::from(largest).assign(None, larger))],
        between: Vec::new(),
        second: vec![Stmt::eval(Expr::from(sum).assign(Some("+"), weight))],
    })
}

fn variance(
    kernel: &mut Kernel,
    study: &Study,
    counted: &Counted,
    [mean, squares]: [&Var; 2],
) -> Option<Passes> {
    (counted.first.is_zero() && counted.step.op == Op::Int(1)).then_some(())?;
    let run = Run::of(study, counted, [(mean, 0.0), (squares, 0.0)], |terms| {
        let mean = terms.iter().sum::<f64>() / terms.len() as f64;
        [mean, terms.iter().map(|term| (term - mean).powi(2)).sum()]
    })?;
    let (term, count) = (run.term?, counted.bound.clone());
    let spelled = format!("const {}", spelled_type(kernel, &mean.into()));
    let deviation = kernel.local("deviation", &spelled, &mean.ty);
    let square = Expr::from(&deviation).binary("*", &deviation);
    let divide = Stmt::eval(Expr::from(mean).assign(Some("/"), count.clone()));
    Some(Passes {
        first: vec![Stmt::eval(Expr::from(mean).assign(Some("+"), term.clone()))],
        between: vec![Stmt::when(count.binary(">", 0), vec![divide])],
        second: vec![
            Stmt::declare(&deviation, term.binary("-", mean)),
            Stmt::eval(Expr::from(squares).assign(Some("+"), square)),
        ],
    })
}

fn is_float(expr: &Expr) -> bool {
    matches!(expr.ty.kind, TypeKind::Float { bytes: 4 | 8 })
}

/// A loop's body, run with one number for all that a turn loads.
struct Run<'a> {
    study: &'a Study,
    counted: &'a Counted,
    declared: BTreeSet<Var>,
    /// The two that the loop carries, and the variables that come from them.
    values: BTreeMap<Var, f64>,
    turn: usize,
    /// What the number stands for, in terms of what is outside the body.
    term: Option<Expr>,
    /// The exponential function that it calls.
    exp: Option<String>,
}

impl<'a> Run<'a> {
    /// `None` unless, after each turn, the two variables are as `expected` from the terms so far.
    fn of(
        study: &'a Study,
        counted: &'a Counted,
        start: [(&Var, f64); 2],
        expected: impl Fn(&[f64]) -> [f64; 2],
    ) -> Option<Self> {
        let values = start.into_iter().map(|(var, value)| (var.clone(), value)).collect();
        let declared = study.footprint(&counted.body).declared;
        let mut run = Self { study, counted, declared, values, turn: 0, term: None, exp: None };
        for turn in 0..TERMS.len() {
            run.turn = turn;
            run.list(&counted.body)?;
            let mut pairs = start.iter().zip(expected(&TERMS[..=turn]));
            pairs.all(|((var, _), right)| (run.values[*var] - right).abs() < 1e-9).then_some(())?;
        }
        Some(run)
    }

    fn list(&mut self, list: &[Stmt]) -> Option<()> {
        for stmt in list.iter().filter(|it| !it.is_inert()) {
            match &stmt.kind {
                Kind::Declare(var, Some(value))
                    if !self.is_running(value) && self.study.definition(var).is_some() => {}
                Kind::Declare(var, Some(value)) if is_float(&var.into()) => self.set(var, value)?,
                Kind::Eval(expr) => match expr.parts() {
                    (Op::Assign(None), [target, value]) => self.set(target.as_var()?, value)?,
                    (Op::Assign(Some(operator)), [target, _]) => {
                        let value = Expr::new(Op::Binary(operator), expr.args.clone(), &target.ty);
                        self.set(target.as_var()?, &value)?;
                    }
                    _ => return None,
                },
                Kind::If { test, then, otherwise } => {
                    let holds = self.value(test)? != 0.0;
                    self.list(if holds { then } else { otherwise })?;
                }
                Kind::Block(inner) => self.list(inner)?,
                _ => return None,
            }
        }
        Some(())
    }

    fn set(&mut self, var: &Var, value: &Expr) -> Option<()> {
        let value = self.value(value)?;
        self.values.insert(var.clone(), value);
        Some(())
    }

    fn is_running(&self, expr: &Expr) -> bool {
        expr.vars().any(|var| self.values.contains_key(var))
    }

    fn value(&mut self, expr: &Expr) -> Option<f64> {
        let is_load = |node: &&Expr| matches!(node.op, Op::Index | Op::Deref);
        if !self.is_running(expr) && is_float(expr) && self.study.sources(expr).iter().any(is_load)
        {
            let term = self.study.resolve(expr, &|var| self.declared.contains(var))?;
            return (*self.term.get_or_insert(term.clone()) == term).then_some(TERMS[self.turn]);
        }
        match expr.parts() {
            (Op::Var(var), _) if let Some(&value) = self.values.get(var) => Some(value),
            (Op::Var(var), _) if *var == self.counted.counter => Some(self.turn as f64),
            (Op::Var(var), _) => self.value(self.study.stable_definition(var)?),
            (Op::Int(_) | Op::Literal { .. }, _) => {
                let number = expr.to_string().trim_end_matches(['f', 'F']).parse::<f64>().ok();
                number.filter(|&it| it == 0.0 || it == 1.0)
            }
            (Op::Cast(_), [inner]) if is_float(expr) => self.value(inner),
            (Op::Unary("-"), [inner]) => Some(-self.value(inner)?),
            (Op::Conditional, [test, yes, no]) => {
                let holds = self.value(test)? != 0.0;
                self.value(if holds { yes } else { no })
            }
            (Op::Binary(operator), [left, right]) => {
                let (a, b) = (self.value(left)?, self.value(right)?);
                let are_floats = is_float(left) && is_float(right);
                match *operator {
                    "+" => Some(a + b),
                    "-" => Some(a - b),
                    "*" => Some(a * b),
                    "/" if is_float(expr) => Some(a / b),
                    "<" if are_floats => Some(f64::from(a < b)),
                    ">" if are_floats => Some(f64::from(a > b)),
                    "<=" if are_floats => Some(f64::from(a <= b)),
                    ">=" if are_floats => Some(f64::from(a >= b)),
                    _ => None,
                }
            }
            (Op::Call(name, _), args) => {
                let args: Vec<f64> = args.iter().map(|it| self.value(it)).collect::<Option<_>>()?;
                match (name.as_str(), &args[..]) {
                    ("exp" | "expf" | "__expf", &[power]) => {
                        self.exp = Some(name.clone());
                        Some(power.exp())
                    }
                    ("max" | "fmax" | "fmaxf", &[a, b]) => Some(a.max(b)),
                    ("fma" | "fmaf", &[a, b, c]) => Some(a * b + c),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
