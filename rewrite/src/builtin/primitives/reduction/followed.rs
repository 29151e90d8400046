//! Follows each value that threads pass among them, and takes out the code that only folds it.

use std::collections::BTreeSet;

use super::common_lists;
use super::machine::{self, Portion, Reduction, Wanted};
use crate::builtin::ir::{Body, Effects, Expr, Kernel, Kind, NodeId, Op, Reader, Stmt, Var};
use crate::builtin::primitives::spelled_type;
use crate::builtin::study::{Source, Study, Variance};

/// A value of each thread, which the code from `start` on only folds.
pub(super) struct Followed {
    pub(super) kernel: Kernel,
    pub(super) input: Expr,
    pub(super) found: Reduction,
    /// The specifiers of a constant of the input's type.
    spelled: String,
    start: NodeId,
}

impl Followed {
    pub(super) fn all<'a>(
        kernel: &'a Kernel,
        reader: &'a Reader<'a>,
        wanted: Wanted,
    ) -> impl Iterator<Item = Self> {
        let study = Study::of(kernel);
        let variance = Variance::of(&study, &kernel.body, Source::Threads);
        let mut seeds = Vec::new();
        for list in common_lists(&variance, &kernel.body) {
            for (at, stmt) in list.iter().enumerate() {
                seeds.extend(
                    inputs(&study, &list[..at], stmt).into_iter().map(|input| (stmt.id, input)),
                );
            }
        }

        seeds.into_iter().filter_map(move |(start, input)| {
            Self::of(kernel.clone(), reader, wanted, start, &input)
        })
    }

    fn of(
        mut kernel: Kernel,
        reader: &Reader<'_>,
        wanted: Wanted,
        start: NodeId,
        input: &Expr,
    ) -> Option<Self> {
        let spelled = format!("const {}", spelled_type(&kernel, input));
        let mut stmt = kernel.statement(start).ok()?;
        let mut input = input.clone();
        if input.as_var().is_none() && !matches!(stmt.kind, Kind::Barrier) {
            let term = kernel.local("term", &spelled, &input.ty);
            std::slice::from_mut(&mut stmt)
                .replace(&mut |node| (*node == input).then(|| Expr::from(&term)));
            kernel
                .splice(
                    start,
                    vec![Stmt::declare(&term, std::mem::replace(&mut input, (&term).into())), stmt],
                )
                .ok()?;
        }
        let study = Study::of(&kernel);
        let bodies = kernel.body.all().into_iter().flat_map(Stmt::bodies);
        let list = [&kernel.body]
            .into_iter()
            .chain(bodies)
            .find(|list| list.iter().any(|it| it.id == start))?;
        let rest = &list[list.iter().position(|it| it.id == start)?..];
        let found = machine::run(&study, reader, (kernel.fixed_block()?, wanted), rest, &input)?;

        // What the reduction overwrites must not be needed after the list that was followed.
        let count =
            |list: &[Stmt], var| list.nodes().iter().filter(|it| it.as_var() == Some(var)).count();
        if found.overwritten.iter().any(|var| count(&kernel.body, var) != count(list, var)) {
            return None;
        }
        Some(Self { kernel, input, found, spelled, start })
    }

    /// A new constant of the input's type.
    pub(super) fn local(&mut self, wish: &str) -> Var {
        self.kernel.local(wish, &self.spelled, &self.input.ty)
    }

    /// The kernel with `new` in the place of the old steps. `new` declares each `result`.
    pub(super) fn replaced_by<'v>(
        self,
        mut new: Vec<Stmt>,
        result: impl Fn(Portion) -> &'v Var,
    ) -> Option<Kernel> {
        let Self { mut kernel, found, start, .. } = self;
        let mut edited = BTreeSet::new();
        kernel.edit_lists(|list| {
            for stmt in list.iter_mut() {
                let id = stmt.id;
                for read in found.uses.iter().filter(|it| it.statement == id) {
                    let result = result(read.portion);
                    for expr in stmt.exprs_mut() {
                        replace_reads(expr, &read.spelled, result);
                        edited.extend(expr.vars().any(|it| it == result).then_some(id));
                    }
                }
                if let (Kind::Declare(var, value), true) =
                    (&mut stmt.kind, found.steps.contains(&stmt.id))
                {
                    *value = None;
                    edited.extend((!var.has_specifier("auto")).then_some(stmt.id));
                }
            }
            if let Some(at) = list.iter().position(|it| it.id == start) {
                list.splice(at..at, new.drain(..));
            }
            list.retain(|stmt| {
                let is_step = found.steps.contains(&stmt.id) && stmt.declared().is_none();
                edited.extend(is_step.then_some(stmt.id));
                !is_step
            });
        });
        let is_unused = |id: &NodeId| {
            kernel
                .body
                .find(*id)
                .and_then(Stmt::declared)
                .is_some_and(|it| !kernel.body.mentions(it))
        };
        let mut touched = found.steps.iter().chain(found.uses.iter().map(|it| &it.statement));
        touched.all(|id| edited.contains(id) || is_unused(id)).then_some(kernel)
    }
}

/// A place that is also assigned to keeps its name there: `sum /= n` becomes `sum = total / n`.
fn replace_reads(expr: &mut Expr, read: &Expr, result: &Var) {
    expr.replace(&mut |node| match node.parts() {
        (Op::Assign(operator), [target, value]) if target == read => {
            let mut value = value.clone();
            replace_reads(&mut value, read, result);
            let value = operator.map_or(value.clone(), |it| Expr::from(result).binary(it, value));
            Some(target.clone().assign(None, value))
        }
        _ => (node == read).then(|| Expr::from(result)),
    });
}

/// The values that `stmt` may be the first to pass between threads.
fn inputs(study: &Study, before: &[Stmt], stmt: &Stmt) -> Vec<Expr> {
    let mut inputs: Vec<&Expr> = Vec::new();
    if let Kind::Barrier = stmt.kind {
        let since = before.iter().rposition(|it| matches!(it.kind, Kind::Barrier)).unwrap_or(0);
        let earlier = study.footprint(&before[since..]);
        inputs.extend(
            earlier.stores().filter(|it| it.root.shared().is_some()).filter_map(|it| it.place),
        );
    } else if let Kind::Eval(expr) = &stmt.kind
        && let (Op::Assign(None), [target, value]) = expr.parts()
        && value.as_var().is_some_and(|it| it.ty == target.ty)
        && study.object(target).iter().any(|root| root.shared().is_some())
    {
        inputs.push(value);
    }
    for node in stmt.alone().nodes() {
        let Op::Call(name, effects) = &node.op else { continue };
        if effects.intersects(Effects::WARP | Effects::BARRIER) {
            let mut numbers = node
                .args
                .iter()
                .skip(name.starts_with("__shfl").into())
                .filter(|it| it.ty.is_number());
            inputs.extend(
                numbers.next().filter(|it| it.as_var().is_some() || stmt.bodies().is_empty()),
            );
        }
    }
    inputs.retain(|it| it.ty.is_number() && it.ty.bytes() >= Some(4));
    inputs.dedup();
    inputs.into_iter().cloned().collect()
}
