//! Combines atomics whose results nobody reads, before they reach memory.

use warpsmith_extractor::syntax::Type;

use super::reduction::{common_lists, folded_into, identity};
use super::spelled_type;
use crate::builtin::ir::{
    Body, Builtin, Effects, Expr, Fold, Group, Kernel, Kind, NodeId, Op, Stmt, Var, element_of,
};
use crate::builtin::study::{Mode, Source, Study, Variance};

/// A statement such as `atomicAdd(address, value);`.
pub(crate) struct Atomic<'a> {
    pub call: &'a Expr,
    pub address: &'a Expr,
    pub value: &'a Expr,
    pub fold: Fold,
}

impl<'a> Atomic<'a> {
    pub(crate) fn of(stmt: &'a Stmt) -> Option<Self> {
        let Kind::Eval(call) = &stmt.kind else { return None };
        let (Op::Call(name, _), [address, value]) = call.parts() else { return None };
        let fold = match name.strip_prefix("atomic")? {
            "Add" | "Sub" => Fold::Sum,
            "Max" => Fold::Max,
            "Min" => Fold::Min,
            "And" => Fold::And,
            "Or" => Fold::Or,
            "Xor" => Fold::Xor,
            _ => return None,
        };
        let is_plain = !call.is_sealed() && call.ty.is_number() && call.ty.bytes() >= Some(4);
        is_plain.then_some(Self { call, address, value, fold })
    }

    pub(super) fn with(&self, address: Expr, value: Expr) -> Stmt {
        Stmt::eval(Expr::new(self.call.op.clone(), vec![address, value], &self.call.ty))
    }

    /// The element that it changes.
    pub(super) fn place(&self) -> Expr {
        place_at(self.address, &self.call.ty)
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.call.op == other.call.op
    }
}

fn place_at(address: &Expr, ty: &Type) -> Expr {
    match address.parts() {
        (Op::AddressOf, [place]) => place.clone(),
        _ => Expr::new(Op::Deref, vec![address.clone()], ty),
    }
}

/// The variable in which a thread folds what its atomics would have.
pub(super) struct OwnFold {
    pub var: Var,
    start: Expr,
}

/// Such as `thread_loss`, for a part of what `address` leads to.
fn named_after(kernel: &Kernel, address: &Expr, prefix: &str) -> String {
    let field = address.nodes().into_iter().find_map(|node| match &node.op {
        Op::Member(field) => Some(field.clone()),
        _ => None,
    });
    let array = || Some(Study::of(kernel).pointee(address).first()?.name().to_owned());
    let name = field.or_else(array).unwrap_or_else(|| "part".to_owned());
    format!("{prefix}_{}", name.trim_start_matches("d_"))
}

impl OwnFold {
    pub(super) fn new(kernel: &mut Kernel, atomic: &Atomic<'_>, address: &Expr) -> Option<Self> {
        let ty = &atomic.call.ty;
        let (spelled, start) =
            (spelled_type(kernel, &place_at(address, ty)), identity(kernel, atomic.fold, ty)?);
        let name = named_after(kernel, address, "thread");
        Some(Self { var: kernel.local(&name, &spelled, ty), start })
    }

    pub(super) fn declaration(&self) -> Stmt {
        Stmt::declare(&self.var, self.start.clone())
    }

    /// If no atomic was reached, the address need not be valid.
    pub(super) fn has_terms(&self, total: &Var) -> Expr {
        Expr::from(total).binary("!=", self.start.clone())
    }

    /// Puts a step of the fold in the place of `atomic`, the statement `id`.
    pub(super) fn take_over(
        &self,
        kernel: &mut Kernel,
        id: NodeId,
        atomic: &Atomic<'_>,
    ) -> Option<()> {
        let mut value = atomic.value.clone();
        if value.ty.kind != self.var.ty.kind && !matches!(value.op, Op::Int(_)) {
            value = value.cast(&self.var.specifiers, &self.var.ty);
        }
        let mut stmt = kernel.statement(id).ok()?;
        stmt.kind = Kind::Eval(folded_into(atomic.fold, (&self.var).into(), value));
        kernel.splice(id, vec![stmt]).ok()
    }
}

/// Whether `test` holds in the block's first thread, and in no other.
pub(crate) fn picks_first_thread(study: &Study, kernel: &Kernel, test: &Expr) -> bool {
    let tested = match test.parts() {
        (Op::Binary("=="), [own, zero]) | (Op::Binary("=="), [zero, own]) if zero.is_zero() => own,
        (Op::Unary("!"), [own]) => own,
        _ => return false,
    };
    let is_a_line = study.block()[1..] == [1, 1];
    let thread =
        if is_a_line { Expr::builtin(Builtin::ThreadIdx, 0) } else { kernel.thread_number() };
    study.polynomial(tested) == study.polynomial(&thread)
}

/// Whether `body` does nothing to the array behind `address` but atomics.
pub(super) fn is_only_folded(study: &Study, body: &[Stmt], address: &Expr) -> bool {
    let (roots, inside) = (study.pointee(address), study.footprint(body));
    let mut near =
        inside.accesses.iter().filter(|it| roots.iter().any(|root| root.may_overlap(&it.root)));
    !inside.has(Effects::ORDERED) && near.all(|it| it.mode == Mode::Atomic)
}

/// The atomics on one address become a fold in each thread, a reduction, and one atomic. Gives how many
/// addresses there were.
///
/// ```text
/// for (…) atomicAdd(sum, x);       float own = 0;
///                                  for (…) own += x;
///                                  total = reduce(own);
///                                  if (first thread) atomicAdd(sum, total);
/// ```
pub(crate) fn combine(kernel: &mut Kernel) -> usize {
    let mut done: Vec<NodeId> = Vec::new();
    while let Some(last) = combine_one(kernel, &done) {
        done.push(last);
    }
    done.len()
}

fn combine_one(kernel: &mut Kernel, done: &[NodeId]) -> Option<NodeId> {
    let (study, old) = (Study::of(kernel), kernel.clone());
    let variance = Variance::of(&study, &old.body, Source::Threads);
    let lists = common_lists(&variance, &old.body);
    for region in lists
        .iter()
        .flat_map(|list| list.split(|it| study.footprint(it.alone()).has(Effects::BARRIER)))
    {
        let inside = study.footprint(region);
        let resolved =
            |it: &Atomic<'_>| study.resolve(it.address, &|var| inside.declared.contains(var));
        let atomics: Vec<(NodeId, Atomic<'_>)> =
            region.all().into_iter().filter_map(|it| Some((it.id, Atomic::of(it)?))).collect();
        for (_, first) in atomics
            .iter()
            .filter(|(id, _)| !done.contains(id) && !is_one_threads(&study, region, *id))
        {
            let Some(address) = resolved(first) else { continue };
            let is_same = |it: &&(NodeId, Atomic<'_>)| {
                it.1.is_like(first) && resolved(&it.1).as_ref() == Some(&address)
            };
            let same: Vec<_> = atomics.iter().filter(is_same).collect();
            let is_legal = !variance.varies(&address)
                && !inside.jumps()
                && study.is_invariant(&address, &inside)
                && is_only_folded(&study, region, &address)
                && !may_meet_others(&study, region, &address, same.len());
            let mut next = old.clone();
            if let Some(last) = is_legal
                .then(|| fold_in_threads(&mut next, &study, region, &same, address))
                .flatten()
            {
                *kernel = next;
                return Some(last);
            }
        }
    }
    None
}

/// Whether an atomic is under a test that few threads pass, such as `threadIdx.x == 0`.
pub(super) fn is_one_threads(study: &Study, region: &[Stmt], atomic: NodeId) -> bool {
    let is_thread = |it: &&Expr| matches!(it.op, Op::Builtin(Builtin::ThreadIdx, _));
    let picks = |test: &Expr| {
        let is_choice = matches!(test.op, Op::Binary("==") | Op::Unary("!"));
        is_choice && study.sources(test).iter().any(is_thread) && study.recorded(test).is_some()
    };
    let mut around = region.all().into_iter().filter(|it| it.alone().find(atomic).is_some());
    around.any(|stmt| matches!(&stmt.kind, Kind::If { test, .. } if test.chain("&&").into_iter().any(picks)))
}

/// Whether an atomic of another kind, or one whose result is used, may hit the address too.
pub(super) fn may_meet_others(
    study: &Study,
    region: &[Stmt],
    address: &Expr,
    own_count: usize,
) -> bool {
    let place = Expr::new(Op::Deref, vec![address.clone()], &element_of(&address.ty));
    let (roots, own) = (study.pointee(address), study.subscripts(&place));
    let is_apart = |other: Option<&Expr>| {
        let pair = own.as_ref().zip(other.and_then(|it| study.subscripts(it)));
        pair.is_some_and(|(own, other)| {
            own.iter()
                .zip(other)
                .any(|(a, b)| b.plus(a, -1).as_constant().is_some_and(|it| it != 0))
        })
    };
    let inside = study.footprint(region);
    let near =
        inside.accesses.iter().filter(|it| roots.iter().any(|root| root.may_overlap(&it.root)));
    near.filter(|it| !is_apart(it.place)).count() > own_count
}

fn fold_in_threads(
    kernel: &mut Kernel,
    study: &Study,
    region: &[Stmt],
    same: &[&(NodeId, Atomic<'_>)],
    address: Expr,
) -> Option<NodeId> {
    let atomic = &same[0].1;
    let (fold, ty) = (atomic.fold, &atomic.call.ty);
    kernel.fix_block();
    (study.block().iter().product::<i64>() % 32 == 0).then_some(())?;
    let own = OwnFold::new(kernel, atomic, &address)?;
    let name = named_after(kernel, &address, "combined");
    let total = kernel.local(&name, &format!("const {}", own.var.specifiers), ty);
    let is_in_block = study.pointee(&address).iter().all(|root| root.shared().is_some());
    let (group, leader) = match is_in_block {
        true => (Group::Warp, kernel.thread_number() % 32),
        false => (Group::Block, kernel.thread_number()),
    };
    let is_due = leader.binary("==", 0).binary("&&", own.has_terms(&total));
    let last = atomic.with(address, (&total).into());
    let last_id = last.id;
    let holds_one = |stmt: &&Stmt| same.iter().any(|(id, _)| stmt.alone().find(*id).is_some());
    let (first, end) = (region.iter().find(holds_one)?, region.iter().rfind(holds_one)?);
    let after = [
        Stmt::new(Kind::Reduce { total, value: (&own.var).into(), fold, group }),
        Stmt::when(is_due, vec![last]),
    ];
    kernel.splice(end.id, [end.alone(), &after].concat()).ok()?;
    kernel.splice(first.id, vec![own.declaration(), first.clone()]).ok()?;
    for (id, atomic) in same {
        own.take_over(kernel, *id, atomic)?;
    }
    Some(last_id)
}
