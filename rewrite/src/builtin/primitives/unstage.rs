//! Reads a value where it comes from, in place of its copy in shared memory. The threads then need not
//! wait for each other, and the steps for independent threads apply.
//!
//! ```text
//! tile[ty][tx] = a[row * n + first + tx];
//! __syncthreads();
//! for (j …) sum += tile[ty][j];              for (j …) sum += a[row * n + first + j];
//! ```

use std::collections::BTreeSet;

use super::tidy::remove_dead;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Effects, Expr, Kernel, Kind, Op, Space, Stmt, Var};
use crate::builtin::study::{Source, Study, Variance};

/// How one statement fills a shared array.
struct Fill {
    indices: Vec<Expr>,
    value: Expr,
    /// Tests without an `else`. Where one fails, the element is not written.
    guards: Vec<Expr>,
    /// Of the loops in which the block copies.
    counters: Vec<Var>,
}

/// Gives the arrays' names. It declines unless all shared memory and all barriers can go.
pub(crate) fn unstage(kernel: &mut Kernel) -> Attempt<Vec<String>> {
    let study = Study::of(kernel);
    let whole = study.footprint(&kernel.body);
    let arrays: BTreeSet<Var> =
        whole.accesses.iter().filter_map(|it| it.root.shared()).cloned().collect();
    require!(!arrays.is_empty(), "the kernel copies nothing to shared memory");
    require!(
        !whole.has(Effects::SHARED | Effects::WARP | Effects::ORDERED),
        "the threads also work together in other ways"
    );
    let assumption = study.no_overlap();
    for array in &arrays {
        forward(kernel, array)?;
    }
    remove_barriers(kernel)?;
    assumption.into_iter().for_each(|it| kernel.assume(it));
    Ok(arrays.iter().map(|array| array.name.clone()).collect())
}

fn forward(kernel: &mut Kernel, array: &Var) -> Attempt<()> {
    let study = Study::of(kernel);
    let variance = Variance::of(&study, &kernel.body, Source::Threads);
    let name = &array.name;
    let list = innermost_list_with(&kernel.body, array);
    let uses = |stmt: &Stmt| stmt.alone().mentions(array);
    let (first, last) = (list.iter().position(uses), list.iter().rposition(uses));
    let Some((first, last)) = first.zip(last) else { decline!("nothing uses {name}") };
    let (filling, reading) = (&list[first..=first], &list[first + 1..=last]);
    let stores_to = |list| study.footprint(list).stores().any(|it| it.root.shared() == Some(array));
    let fill = Fill::of(&study, filling, array).filter(|_| !stores_to(reading));
    let Some(fill) = fill else { decline!("{name} is not filled by one plain copy") };
    let all = kernel.body.all();
    let mut earlier = all.iter().take_while(|it| it.id != filling[0].id);
    require!(
        !earlier.any(|it| matches!(it.kind, Kind::Return(_) | Kind::Break | Kind::Continue)),
        "some threads may skip the copy to {name}"
    );

    let between = study.footprint(&list[first..=last]);
    let inner = study.footprint(filling).declared;
    let is_settled =
        |var: &Var| !study.is_changed(var) || !variance.has(var) && !between.written.contains(var);
    let is_hidden = |var: &Var| between.declared.iter().any(|it| it.name == var.name && it != var);
    let mut elements = Vec::new();
    for node in reading.nodes() {
        require!(
            node.op != Op::AddressOf || indices_of(&node.args[0], array).is_none(),
            "the address of an element of {name} is taken"
        );
        let Some(indices) = indices_of(node, array) else { continue };
        let pairs = pair_indices(&study, &fill.indices, &indices, reading);
        let value = pairs.and_then(|it| fill.value_at(&study, &it, &inner, &is_settled));
        let value = value.filter(|it| {
            !it.vars().any(|var| !node.vars().any(|own| own == var) && is_hidden(var))
        });
        let Some(value) = value else {
            decline!("an element of {name} depends on more than its index")
        };
        let is_same_type = value.ty.kind == node.ty.kind;
        let value = if is_same_type { value } else { value.cast(&array.base_type(), &node.ty) };
        elements.push((node.clone(), value));
    }

    let is_copy = |stmt: &Stmt| match &stmt.kind {
        Kind::Eval(it) => it.op == Op::Assign(None) && indices_of(&it.args[0], array).is_some(),
        _ => false,
    };
    kernel.edit_lists(|list| list.retain(|stmt| !is_copy(stmt)));
    kernel.body.replace(&mut |node| Some(elements.iter().find(|it| it.0 == *node)?.1.clone()));
    require!(!kernel.body.mentions(array), "{name} is also used as a whole, or in a macro");
    kernel.edit_lists(|list| list.retain(|stmt| stmt.declared() != Some(array)));
    remove_dead(kernel);
    Ok(())
}

/// The list in which the uses of `array` are more than one statement.
fn innermost_list_with<'a>(list: &'a [Stmt], array: &Var) -> &'a [Stmt] {
    let mut users = list.iter().filter(|it| it.alone().mentions(array));
    let (Some(only), None) = (users.next(), users.next()) else { return list };
    let mut bodies = only.bodies().into_iter().filter(|it| it.mentions(array));
    match (bodies.next(), bodies.next()) {
        (Some(body), None) => innermost_list_with(body, array),
        _ => list,
    }
}

/// The indices of `place`, if it is an element of `array`.
fn indices_of(place: &Expr, array: &Var) -> Option<Vec<Expr>> {
    let (mut whole, mut indices) = (place, Vec::new());
    while let (Op::Index, [inner, index]) = whole.parts() {
        indices.insert(0, index.clone());
        whole = inner;
    }
    let is_element = whole.as_var() == Some(array) && !place.ty.is_array() && !indices.is_empty();
    is_element.then_some(indices)
}

/// Each index of the copy with that of a read in `reading`. A flat index counts as its row and its column.
fn pair_indices(
    study: &Study,
    written: &[Expr],
    read: &[Expr],
    reading: &[Stmt],
) -> Option<Vec<[Expr; 2]>> {
    let is_same = |a: &Expr, b: &Expr| study.polynomial(a) == study.polynomial(b);
    let ([flat], [flat_read]) = (written, read) else {
        return Some(written.iter().zip(read).map(|(a, b)| [a.clone(), b.clone()]).collect());
    };
    let (own, other) = (rows_and_columns(study, flat), rows_and_columns(study, flat_read));
    let mut both = own.iter().flat_map(|own| other.iter().map(move |other| (own, other)));
    let is_fixed = |width: &Expr| {
        !study.sources(width).iter().any(|it| matches!(it.op, Op::Builtin(Builtin::ThreadIdx, _)))
    };
    let Some(([row, width, column], [read_row, _, read_column])) =
        both.find(|(own, other)| is_fixed(own[1]) && is_same(own[1], other[1]))
    else {
        return Some(vec![[flat.clone(), flat_read.clone()]]);
    };
    let mut loops = reading.all().into_iter().filter_map(|it| study.counted(it));
    let stays_in_row = is_same(column, read_column)
        || loops.any(|it| {
            read_column.as_var() == Some(&it.counter)
                && it.first.is_zero()
                && is_same(&it.bound, width)
        });
    stays_in_row
        .then(|| vec![[row, read_row], [column, read_column]])
        .map(|pairs| pairs.into_iter().map(|pair| pair.map(|it| Expr::clone(it))).collect())
}

/// Each way to read `index` as `row * width + column`, in that order.
fn rows_and_columns<'a>(study: &'a Study, index: &'a Expr) -> Vec<[&'a Expr; 3]> {
    let (Op::Binary("+"), [a, b]) = study.unwrapped(index).parts() else { return Vec::new() };
    let mut ways = Vec::new();
    for (product, column) in [(a, b), (b, a)] {
        if let (Op::Binary("*"), [first, second]) = product.parts() {
            ways.extend([[first, second, column], [second, first, column]]);
        }
    }
    ways
}

impl Fill {
    /// `None` unless one statement of `list` uses the array, and only to store each element once.
    fn of(study: &Study, list: &[Stmt], array: &Var) -> Option<Self> {
        let mut users = list.iter().filter(|it| it.alone().mentions(array));
        let (Some(stmt), None) = (users.next(), users.next()) else { return None };
        (!study.footprint(list).jumps()).then_some(())?;
        match &stmt.kind {
            Kind::Eval(copy) if copy.op == Op::Assign(None) && !copy.is_sealed() => Some(Self {
                indices: indices_of(&copy.args[0], array)?,
                value: copy.args[1].clone(),
                guards: Vec::new(),
                counters: Vec::new(),
            }),
            Kind::If { test, then, otherwise } if otherwise.mentions(array) => {
                let (yes, no) = (Self::of(study, then, array)?, Self::of(study, otherwise, array)?);
                let is_plain = |it: &Self| it.guards.is_empty() && it.counters.is_empty();
                let fits =
                    no.value.is_zero() && yes.value.ty.is_number() || no.value.ty == yes.value.ty;
                (is_plain(&yes) && is_plain(&no) && yes.indices == no.indices && fits).then(|| {
                    Self { value: test.clone().choose(yes.value.clone(), no.value), ..yes }
                })
            }
            Kind::If { test, then, .. } => {
                let mut fill = Self::of(study, then, array)?;
                fill.guards.extend(test.chain("&&").into_iter().cloned());
                Some(fill)
            }
            Kind::For { .. } => {
                let counted = study.counted(stmt)?;
                let mut fill = Self::of(study, &counted.body, array)?;
                fill.guards.push(counted.test);
                fill.counters.push(counted.counter);
                Some(fill)
            }
            Kind::Block(body) => Self::of(study, body, array),
            _ => None,
        }
    }

    /// What an element holds, given each index as it is written and as it is read. `inner` variables are those of the copy itself, and a
    /// variable `is_settled` if the reading thread has the value that the copying one had.
    fn value_at(
        &self,
        study: &Study,
        indices: &[[Expr; 2]],
        inner: &BTreeSet<Var>,
        is_settled: &dyn Fn(&Var) -> bool,
    ) -> Option<Expr> {
        let moves = self.coordinates_of(study, indices)?;
        let is_coordinate = |node: &Expr| moves.iter().any(|(own, _)| own == node);
        let is_known = |expr: &Expr| {
            let is_free = |node: &Expr| match &node.op {
                Op::Builtin(Builtin::ThreadIdx, axis) => study.block()[*axis] == 1,
                Op::Var(var) => is_settled(var) && !self.counters.contains(var),
                Op::Call(_, effects) | Op::Opaque(effects) => {
                    !effects.intersects(Effects::POSITION)
                }
                _ => true,
            };
            let sources = study.sources(expr);
            study.is_repeatable(expr)
                && sources.into_iter().all(|it| is_coordinate(it) || is_free(it))
        };
        // An element that some turns of a loop leave out would keep an earlier turn's value.
        let is_steady = |guard: &Expr| {
            let mut used = study.sources(guard).into_iter().filter_map(Expr::as_var);
            used.all(|var| !study.is_changed(var) || self.counters.contains(var))
        };
        (is_known(&self.value) && self.guards.iter().all(is_steady)).then_some(())?;
        // The other guards only choose which thread makes the copy.
        let guards = self.guards.iter().filter(|it| is_known(it)).cloned();
        let value = match guards.reduce(|all, next| all.binary("&&", next)) {
            None => self.value.clone(),
            Some(test) if self.value.ty.is_number() => test.choose(self.value.clone(), 0.into()),
            Some(_) => return None,
        };
        moved(study, &value, &moves, inner)
    }

    /// Each thread index or counter that picks an element, with its value for the element at `indices`.
    fn coordinates_of(&self, study: &Study, indices: &[[Expr; 2]]) -> Option<Vec<(Expr, Expr)>> {
        let threads = (0..3).map(|axis| Expr::builtin(Builtin::ThreadIdx, axis));
        let mut unused: Vec<Expr> = self.counters.iter().map(Expr::from).chain(threads).collect();
        let mut moves = Vec::new();
        for [written, read] in indices {
            let offset =
                |it: &Expr| study.polynomial(written).plus(&study.polynomial(it), -1).as_constant();
            let coordinate = unused.remove(unused.iter().position(|it| offset(it).is_some())?);
            let value = read.clone() - offset(&coordinate)?;
            study.is_repeatable(read).then_some(())?;
            moves.push((coordinate, value));
        }
        Some(moves)
    }
}

/// `value` with each coordinate replaced, also within the variables that are computed from one.
fn moved(
    study: &Study,
    value: &Expr,
    moves: &[(Expr, Expr)],
    inner: &BTreeSet<Var>,
) -> Option<Expr> {
    let is_move = |(old, new): &&(Expr, Expr)| {
        old.as_var().is_some() || study.polynomial(old) != study.polynomial(new)
    };
    let moves: Vec<&(Expr, Expr)> = moves.iter().filter(is_move).collect();
    // An index is not negative, so its sign matters only where a difference may wrap around.
    let subtracts =
        study.sources(value).iter().any(|it| matches!(it.op, Op::Binary("-") | Op::Unary("-")));
    let new_value = |node: &Expr| {
        let (_, new) = moves.iter().find(|(old, _)| old == study.unwrapped(node))?;
        let is_same_type =
            new.ty.kind == node.ty.kind || !subtracts && new.ty.bytes() == node.ty.bytes();
        Some(if is_same_type { new.clone() } else { new.clone().cast(&node.ty.name, &node.ty) })
    };
    let must_go = |var: &Var| {
        let name = Expr::from(var);
        let follows = study.sources(&name).iter().any(|it| moves.iter().any(|(old, _)| old == *it));
        new_value(&name).is_none() && (follows || inner.contains(var))
    };
    let mut value = study.resolve(value, &must_go)?;
    value.replace(&mut |node| new_value(node));
    Some(value)
}

/// They order nothing if all that comes before the last one only reads memory that nothing writes.
fn remove_barriers(kernel: &mut Kernel) -> Attempt<()> {
    let study = Study::of(kernel);
    let waits = |stmt: &Stmt| study.footprint(stmt.alone()).has(Effects::BARRIER);
    let end = kernel.body.iter().rposition(waits).map_or(0, |last| last + 1);
    require!(
        study.footprint(&kernel.body[..end]).accesses.iter().all(|it| !study.is_stored(&it.root)),
        "the barriers also order global memory"
    );
    kernel.edit_lists(|list| list.retain(|stmt| !matches!(stmt.kind, Kind::Barrier)));
    require!(!kernel.body.iter().any(waits), "a helper or a macro has a barrier");
    remove_dead(kernel);
    let is_shared = |stmt: &&Stmt| stmt.declared().is_some_and(|var| var.space == Space::Shared);
    require!(!kernel.body.all().iter().any(is_shared), "other shared memory is left");
    Ok(())
}
