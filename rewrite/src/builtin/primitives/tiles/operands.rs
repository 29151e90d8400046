//! The values in a loop that a whole row or column of threads has in common.

use crate::builtin::ir::{Body, Expr, Kind, Op, Stmt, Var};
use crate::builtin::primitives::axes::Threads;
use crate::builtin::primitives::domain::Domain;
use crate::builtin::primitives::element::Element;
use crate::builtin::primitives::spelled_type;
use crate::builtin::primitives::stage::always_evaluated;
use crate::builtin::study::{Counted, Study};

/// A function of the counter and of one index, which the loop evaluates in every turn.
pub(crate) struct Operand {
    /// As the loop spells it: a load, perhaps with arithmetic around it.
    pub(super) value: Expr,
    /// The same, and its load, in terms of the domain's names and the counter.
    pub(super) resolved: Expr,
    pub(super) load: Expr,
    /// 0 if it depends on the column, 1 if on the row.
    pub axis: usize,
    /// Whether successive turns read successive elements.
    pub(super) follows_counter: bool,
    pub element: Element,
}

/// Loads among a macro's arguments, as in `MIN(best, a[k] + b[k])`, can then be replaced.
pub(super) fn with_macros_written_out(study: &Study, body: &[Stmt]) -> Vec<Stmt> {
    let mut body = body.to_vec();
    body.replace(&mut |node| {
        node.written_out().filter(|it| !study.footprint_of(it).accesses.is_empty())
    });
    body
}

pub(super) fn always_evaluated_in(body: &[Stmt]) -> Vec<&Expr> {
    let mut certain = Vec::new();
    body.iter().flat_map(Stmt::exprs).for_each(|it| always_evaluated(it, &mut certain));
    certain
}

/// `axes` are those of the columns and the rows.
pub(super) fn find(
    threads: &Threads,
    study: &Study,
    domain: &Domain,
    counted: &Counted,
    axes: [usize; 2],
) -> Vec<Operand> {
    let search = Search {
        threads,
        study,
        domain,
        counted,
        indices: axes.map(|axis| &threads.axes[axis].index),
    };
    let (grown, bare) = (search.collect(true), search.collect(false));
    // Growing must not cost a second tile of one array, or leave a use of it in global memory.
    let mut rest = counted.body.clone();
    rest.replace(&mut |node| grown.iter().any(|it| it.value == *node).then(|| 0.into()));
    let is_left = |operand: &Operand| rest.nodes().contains(&&operand.value);
    if grown.len() == bare.len() && !bare.iter().any(is_left) { grown } else { bare }
}

struct Search<'a> {
    threads: &'a Threads,
    study: &'a Study,
    domain: &'a Domain,
    counted: &'a Counted,
    indices: [&'a Var; 2],
}

impl Search<'_> {
    fn collect(&self, may_grow: bool) -> Vec<Operand> {
        let mut found = Vec::new();
        self.counted
            .body
            .iter()
            .flat_map(Stmt::exprs)
            .for_each(|it| self.visit(it, may_grow, &mut found));
        let nodes = self.counted.body.nodes();
        found.retain(|it| {
            !nodes.iter().any(|node| node.op == Op::AddressOf && node.args[0] == it.value)
        });
        found
    }

    fn visit(&self, node: &Expr, may_grow: bool, found: &mut Vec<Operand>) {
        if found.iter().any(|known| known.value == *node) {
            return;
        }
        if let Some(operand) = self.operand(node, may_grow) {
            return found.push(operand);
        }
        let certain = match node.op {
            _ if node.is_sealed() => 0,
            Op::AddressOf | Op::Member(_) => 0,
            Op::Conditional | Op::Binary("&&" | "||") => 1,
            _ => node.args.len(),
        };
        node.args[..certain].iter().for_each(|it| self.visit(it, may_grow, found));
    }

    fn operand(&self, value: &Expr, may_grow: bool) -> Option<Operand> {
        let Self { study, threads, .. } = self;
        let (counter, kernel) = (&self.counted.counter, &threads.kernel);
        let leaves = if may_grow { arithmetic_leaves(value) } else { vec![value] };
        let is_load = |node: &Expr| {
            let mut places =
                study.footprint_of(node).accesses.into_iter().filter_map(|it| it.place);
            places.any(|place| std::ptr::eq(place, node))
        };
        let axes_of = |node: &Expr| {
            Vec::from_iter((0..2).filter(|&axis| study.depends_on(node, self.indices[axis])))
        };
        let moves = |leaf: &&&Expr| {
            is_load(leaf) && study.depends_on(leaf, counter) && !axes_of(leaf).is_empty()
        };
        let [&load] = Vec::from_iter(leaves.iter().filter(moves))[..] else { return None };
        let [axis] = axes_of(value)[..] else { return None };
        let element = Element::of(kernel, study, load)?;
        // Only if all are of one type is the result of that type in every build.
        let has_type = |leaf: &&Expr| match leaf.op {
            Op::Var(_) => spelled_type(kernel, leaf) == element.spelled,
            _ => {
                is_load(leaf)
                    && Element::of(kernel, study, leaf)
                        .is_some_and(|it| it.spelled == element.spelled)
            }
        };
        let keeps_type = leaves.len() == 1 || leaves.iter().all(has_type) && element.bytes >= 4;
        (keeps_type && study.is_repeatable(value)).then_some(())?;
        let walks = |var| study.is_contiguous(load, &threads.typical(), var);
        Some(Operand {
            value: value.clone(),
            resolved: self.domain.resolved(study, value, Some(counter))?,
            load: self.domain.resolved(study, load, Some(counter))?,
            follows_counter: walks(counter) && !walks(self.indices[axis]),
            axis,
            element,
        })
    }
}

fn arithmetic_leaves(node: &Expr) -> Vec<&Expr> {
    match node.op {
        Op::Binary("+" | "-" | "*" | "/") if !node.is_sealed() => {
            node.args.iter().flat_map(arithmetic_leaves).collect()
        }
        _ => vec![node],
    }
}

/// Whether a turn in which every operand is zero changes nothing.
pub(super) fn ignores_zeros(study: &Study, counted: &Counted, operands: &[Operand]) -> bool {
    let mut zeros = Vec::from_iter(operands.iter().map(|it| it.value.clone()));
    counted.body.iter().all(|stmt| match &stmt.kind {
        Kind::Declare(var, Some(value)) if !study.is_changed(var) && vanishes(&zeros, value) => {
            zeros.push(var.into());
            true
        }
        Kind::Declare(_, Some(value)) => {
            study.is_repeatable(value) && study.footprint_of(value).accesses.is_empty()
        }
        Kind::Eval(update) => {
            added_terms(update).is_some_and(|terms| terms.iter().all(|it| vanishes(&zeros, it)))
        }
        _ => stmt.is_inert(),
    })
}

/// What `update` adds to a variable or takes from it. For a fused multiply-add, the two factors.
fn added_terms(update: &Expr) -> Option<Vec<&Expr>> {
    let (Op::Assign(operator), [sum, value]) = update.parts() else { return None };
    sum.as_var()?;
    match (operator, value.parts()) {
        (Some("+" | "-"), _) => Some(vec![value]),
        (None, (Op::Binary("+" | "-"), [own, term])) if own == sum => Some(vec![term]),
        (None, (Op::Binary("+"), [term, own])) if own == sum => Some(vec![term]),
        (None, (Op::Call(name, _), [a, b, own])) if name.starts_with("fma") && own == sum => {
            Some(vec![a, b])
        }
        _ => None,
    }
}

/// Whether `value` is exactly zero when all of `zeros` are. A factor that is not might be infinite.
fn vanishes(zeros: &[Expr], value: &Expr) -> bool {
    const KEEP_ZERO: [&str; 5] = ["abs", "fabs", "fabsf", "__half2float", "__bfloat162float"];
    let keeps_zero = match &value.op {
        Op::Binary("+" | "-" | "*") | Op::Unary("-") | Op::Cast(_) => true,
        Op::Call(name, _) => KEEP_ZERO.contains(&&**name),
        _ => false,
    };
    zeros.contains(value) || keeps_zero && value.args.iter().all(|it| vanishes(zeros, it))
}
