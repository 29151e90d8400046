//! Each block folds into its own copy of a small array in shared memory, and passes that on to the real one.
//! Indices past the copy still go to global memory.

use warpsmith_extractor::syntax::Type;

use super::atomics::Atomic;
use super::reduction::identity;
use super::spelled_type;
use super::tidy::join_branches;
use crate::builtin::Attempt;
use crate::builtin::ir::{
    Body, Effects, Expr, Fold, INT, Kernel, Kind, NodeId, Op, Space, Stmt, Var, element_of,
};
use crate::builtin::study::{Root, Study};

/// A block's private bins take at most this much shared memory.
const MAX_BIN_BYTES: i64 = 32 << 10;

/// An atomic on `array[index]`, or on a field of that.
struct Update<'a> {
    id: NodeId,
    atomic: Atomic<'a>,
    array: Var,
    index: Expr,
    field: Option<String>,
}

impl<'a> Update<'a> {
    fn of(study: &Study, stmt: &'a Stmt) -> Option<Self> {
        let atomic = Atomic::of(stmt)?;
        let (element, field) = match atomic.address.parts() {
            (Op::AddressOf, [place]) => match place.parts() {
                (Op::Member(field), [whole]) => (whole.clone().address(), Some(field.clone())),
                _ => (atomic.address.clone(), None),
            },
            _ => (atomic.address.clone(), None),
        };
        let (array, index) = match element.parts() {
            (Op::AddressOf, [place]) if place.op == Op::Index => {
                (place.args[0].clone(), place.args[1].clone())
            }
            (Op::Binary("+"), [array, index]) => (array.clone(), index.clone()),
            (Op::Var(pointer), _) if pointer.space == Space::Register => {
                let roots = Vec::from_iter(study.pointee(&element));
                let [root] = &roots[..] else { return None };
                let array = Expr::from(
                    root.parameter().filter(|it| element_of(&it.ty) == element_of(&pointer.ty))?,
                );
                (
                    array.clone(),
                    Expr::new(Op::Binary("-"), vec![element, array], &Type::from_name("long")),
                )
            }
            _ => return None,
        };
        let array = array.as_var().filter(|it| it.space == Space::Parameter)?.clone();
        Some(Self { id: stmt.id, atomic, array, index, field })
    }

    fn place_in(&self, array: &Var, bin: &Expr) -> Expr {
        let element = Expr::from(array).at(bin.clone());
        match &self.field {
            Some(field) => {
                Expr::new(Op::Member(field.clone()), vec![element], &self.atomic.call.ty)
            }
            None => element,
        }
    }
}

/// Gives the names of the arrays.
pub(crate) fn privatize(kernel: &mut Kernel) -> Attempt<Vec<String>> {
    let (study, old) = (Study::of(kernel), kernel.clone());
    let whole = study.footprint(&old.body);
    require!(!whole.returns, "a thread can return from within a loop or a nested branch");
    require!(!whole.has(Effects::ORDERED), "the kernel uses fences or volatile memory");
    let updates: Vec<Update<'_>> =
        old.body.all().into_iter().filter_map(|it| Update::of(&study, it)).collect();
    let mut obstacle = "no atomic changes an element of a parameter's array".to_owned();
    let (mut names, mut room) = (Vec::new(), MAX_BIN_BYTES);
    let (mut start, mut end) = (Vec::new(), Vec::new());
    kernel.fix_block();
    for array in &old.setting.parameters {
        let own: Vec<&Update<'_>> = updates.iter().filter(|it| it.array == *array).collect();
        if own.is_empty() {
            continue;
        }
        match bytes_to_copy(&old, &study, &own, room) {
            Ok(bytes) => {
                let (clear, flush) = privatize_array(kernel, &own, bytes)?;
                start.extend(clear);
                end.push(flush);
                names.push(array.name.clone());
                room -= bytes;
            }
            Err(why) => obstacle = why,
        }
    }
    require!(!names.is_empty(), "{obstacle}");
    kernel.body.splice(..0, start.into_iter().chain([Stmt::new(Kind::Barrier)]));
    kernel.body.extend([Stmt::new(Kind::Barrier)].into_iter().chain(end));
    Ok(names)
}

/// The recorded size of the array that `updates` change, if it can have a copy within `room`.
fn bytes_to_copy(
    kernel: &Kernel,
    study: &Study,
    updates: &[&Update<'_>],
    room: i64,
) -> Attempt<i64> {
    let array = &updates[0].array;
    let whole = study.footprint(&kernel.body);
    let root = Root::Pointee(array.clone());
    let uses = whole.accesses.iter().filter(|it| it.root.may_overlap(&root)).count();
    let is_alike = |own: &&Update<'_>| {
        updates.iter().all(|other| other.field != own.field || other.atomic.is_like(&own.atomic))
            && identity(kernel, own.atomic.fold, &own.atomic.call.ty).is_some()
    };
    require!(
        uses == updates.len() && !study.is_changed(array) && updates.iter().all(is_alike),
        "the kernel does more to {} than one kind of atomic",
        array.name
    );
    let (_, offset, size) = study.recorded_pointer(array).unwrap_or_default();
    let bytes = size.saturating_sub(offset) as i64;
    require!(
        bytes <= room && updates.iter().any(|it| !matches!(it.index.op, Op::Int(_))) && bytes > 8,
        "{} is too large for shared memory, or a single sum",
        array.name
    );
    Ok(bytes)
}

/// Gives the statements that declare and clear the copy, and the one that passes it on.
fn privatize_array(
    kernel: &mut Kernel,
    updates: &[&Update<'_>],
    bytes: i64,
) -> Attempt<([Stmt; 2], Stmt)> {
    let (array, wide) = (&updates[0].array, Type::from_name("unsigned long"));
    let (ty, spelled) = (element_of(&array.ty), spelled_type(kernel, &Expr::from(array).at(0)));
    let count = match ty.bytes() {
        Some(size) => {
            let meaning = "bins that a block keeps in shared memory";
            kernel.constant("PRIVATE_BINS", bytes / i64::from(size), &[], meaning)
        }
        None => {
            let meaning = "shared memory for a block's own bins";
            let size = Expr::literal(&format!("sizeof({spelled})"), &wide);
            kernel.constant("PRIVATE_BYTES", bytes, &[], meaning) / size
        }
    };
    let bins = kernel
        .local(&format!("{}_in_block", array.name), &format!("__shared__ {spelled}"), &ty)
        .changed(|it| it.space = Space::Shared)
        .array_of(&count);
    for update in updates {
        let (mut code, mut bin) = (Vec::new(), update.index.clone());
        if bin.nodes().iter().any(|it| !matches!(it.op, Op::Var(_) | Op::Binary("-"))) {
            let named = kernel.local("bin", "const auto", &bin.ty);
            code.push(Stmt::declare(&named, std::mem::replace(&mut bin, (&named).into())));
        }
        let is_near = bin.clone().cast("size_t", &wide).binary("<", count.clone());
        let [then, otherwise] = [&bins, array].map(|it| {
            vec![
                update
                    .atomic
                    .with(update.place_in(it, &bin).address(), update.atomic.value.clone()),
            ]
        });
        code.push(Stmt::new(Kind::If { test: is_near, then, otherwise }));
        kernel.splice(update.id, code)?;
    }
    join_branches(kernel);

    let bin = kernel.local("own_bin", "int", &INT);
    let (mut clear, mut flush) = (Vec::new(), Vec::new());
    for (nth, update) in updates.iter().enumerate() {
        let Atomic { call, fold, .. } = update.atomic;
        let is_first = updates[..nth].iter().all(|other| other.field != update.field);
        let Some(empty) = identity(kernel, fold, &call.ty).filter(|_| is_first) else { continue };
        let own = update.place_in(&bins, &(&bin).into());
        let args = vec![update.place_in(array, &(&bin).into()).address(), own.clone()];
        // What `atomicSub` has taken away is added.
        let pass_on = match fold {
            Fold::Sum => Expr::call("atomicAdd", Effects::ATOMIC, args, &call.ty),
            _ => Expr::new(call.op.clone(), args, &call.ty),
        };
        clear.push(Stmt::eval(own.clone().assign(None, empty.clone())));
        flush.push(Stmt::when(own.binary("!=", empty), vec![Stmt::eval(pass_on)]));
    }
    let each = |body| {
        let range = [kernel.thread_number(), count.clone(), kernel.threads()];
        Stmt::counted(&bin, range, body).alone().duplicate().remove(0)
    };
    Ok(([Stmt::declare(&bins, None), each(clear)], each(flush)))
}
