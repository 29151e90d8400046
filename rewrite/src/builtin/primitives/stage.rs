//! Moves the loads of an unrolled loop ahead of it, as vectors where its turns use neighbouring elements.
//! Such elements are stored after it.
//!
//! ```text
//! for (item …) y[i + item] = 2 * x[i + item];     Run<float, 4> xs = *(const Run<float, 4>*)&x[i], ys;
//!                                                 for (item …) ys.items[item] = 2 * xs.items[item];
//!                                                 *(Run<float, 4>*)&y[i] = ys;
//! ```

use warpsmith_extractor::syntax::{Type, TypeKind};

use super::jam::{Jam, Jammed, Turns, items_loop};
use super::spelled_type;
use crate::builtin::Attempt;
use crate::builtin::ir::{
    Body, Effects, Expr, Kernel, Kind, NodeId, Op, RunType, Space, Stmt, Var,
};
use crate::builtin::study::{Access, Counted, Footprint, Mode, Root, Study};

/// Each takes registers for every turn.
const MAX_PLACES: usize = 12;
const MAX_INTERLEAVED: i64 = 8;

struct Staged {
    /// As the loop spells them. A turn uses several neighbours, in this order, in `rgb[3 * i + c]`.
    places: Vec<Expr>,
    /// The first of them, over the counter and what is declared outside the loop.
    resolved: Expr,
    name: String,
    is_vector: bool,
    is_loaded: bool,
    is_stored: bool,
}

/// Gives the tests of alignment that the vectors need.
pub(super) fn stage(
    kernel: &mut Kernel,
    id: NodeId,
    jam: &Jam,
    jammed: &mut Jammed,
) -> Attempt<Vec<Expr>> {
    let mut tests = Vec::new();
    let mut loaded: Vec<Var> = Vec::new();
    for _ in 0..MAX_PLACES {
        let study = Study::of(kernel);
        let counted = items_loop(&study, kernel, id)?;
        let inside = study.footprint(&counted.body);
        if inside.has(Effects::ORDERED | Effects::WARP) && inside.stores().next().is_some() {
            break;
        }
        let finder = Finder { study: &study, counted: &counted, inside: &inside };
        let mut places = finder.certain_places().into_iter();
        let Some(mut staged) = places.find_map(|place| finder.plan(place, jam.uses_vectors)) else {
            break;
        };
        // A test of alignment runs before all loads.
        staged.is_vector &= !staged.resolved.vars().any(|var| loaded.contains(var));
        if !staged.is_vector && !staged.is_loaded {
            break;
        }
        *(if staged.is_vector { &mut jammed.vectors } else { &mut jammed.early_loads }) += 1;
        if jam.turns == Turns::Serial
            && !staged.is_vector
            && loads_early_unaided(&study, &counted.body)
        {
            break;
        }
        let (var, test) = apply(kernel, id, &counted, &staged)?;
        loaded.push(var);
        tests.extend(test);
        if let Some(assumption) = study.no_overlap() {
            kernel.assume(assumption);
        }
    }
    Ok(tests)
}

/// The compiler itself moves loads to the top of an unrolled loop that neither stores nor branches.
pub(crate) fn loads_early_unaided(study: &Study, body: &[Stmt]) -> bool {
    let may_branch = |it: &&Expr| {
        matches!(it.op, Op::Call(..) | Op::Opaque(_) | Op::Conditional | Op::Binary("&&" | "||"))
            || matches!(it.op, Op::Binary("/") | Op::Assign(Some("/"))) && !it.ty.is_integer()
            || it.is_sealed()
    };
    body.iter().all(|it| matches!(it.kind, Kind::Eval(_) | Kind::Declare(..)))
        && !body.nodes().iter().any(may_branch)
        && study.footprint(body).stores().next().is_none()
}

fn apply(
    kernel: &mut Kernel,
    id: NodeId,
    counted: &Counted,
    staged: &Staged,
) -> Attempt<(Var, Option<Expr>)> {
    let Counted { counter, bound: count, .. } = counted;
    let first = staged.resolved.clone().with(counter, &0.into()).simplified();
    let wish = format!("{}_{}", staged.name, if staged.is_vector { "vec" } else { "items" });
    let ty = spelled_type(kernel, &first);
    let (mut before, mut after, mut test) = (Vec::new(), Vec::new(), None);
    let width = staged.places.len() as i64;
    let (var, items) = if staged.is_vector {
        let length = count.clone() * width;
        let (run, field) = kernel.run_type(&ty, &length);
        let run_type = RunType { spelled: run.clone(), element: ty, length };
        let alignment = run_type.alignment();
        if !kernel.runs.iter().any(|it| it.spelled == run) {
            kernel.runs.push(run_type);
        }
        let var = kernel.local(&wish, &run, &Type::from_name("Run"));
        let whole = |qualifier: &str| {
            let pointer = first
                .clone()
                .address()
                .cast(&format!("{qualifier}{run}*"), &Type::from_name("Run *"));
            Expr::new(Op::Deref, vec![pointer], &var.ty)
        };
        before.push(Stmt::declare(&var, staged.is_loaded.then(|| whole("const "))));
        after.extend(staged.is_stored.then(|| Stmt::eval(whole("").assign(None, (&var).into()))));
        let misses = first.clone().address().cast("size_t", &alignment.ty) % alignment;
        test = Some(misses.binary("==", 0));
        let items = Type::from_name(&format!("{}[]", first.ty.name));
        (var.clone(), Expr::new(Op::Member(field), vec![(&var).into()], &items))
    } else {
        let var = kernel.local(&wish, &ty, &first.ty).array_of(count);
        let (element, place) = (Expr::from(&var).at(counter), staged.resolved.clone());
        let each = |to: &Expr, from: &Expr| {
            Stmt::unrolled(counter, count, vec![Stmt::eval(to.clone().assign(None, from.clone()))])
                .alone()
                .duplicate()
        };
        before.push(Stmt::declare(&var, None));
        before.extend(each(&element, &place));
        if staged.is_stored {
            after.extend(each(&place, &element));
        }
        (var.clone(), Expr::from(&var))
    };
    let element = |offset: usize| items.clone().at(Expr::from(counter) * width + offset as i64);
    let mut stmt = kernel.statement(id)?;
    stmt.bodies_mut()[0]
        .replace(&mut |node| staged.places.iter().position(|it| it == node).map(element));
    kernel.splice(id, [before, vec![stmt], after].concat())?;
    Ok((var, test))
}

struct Finder<'a> {
    study: &'a Study,
    counted: &'a Counted,
    inside: &'a Footprint<'a>,
}

impl Finder<'_> {
    /// The places in global memory that every turn is sure to use.
    fn certain_places(&self) -> Vec<&Expr> {
        let mut certain = Vec::new();
        for stmt in &self.counted.body {
            if !stmt.is_loop() {
                stmt.exprs().into_iter().for_each(|expr| always_evaluated(expr, &mut certain));
            }
            if self.study.footprint(stmt.alone()).jumps() {
                break;
            }
        }
        let is_certain = |place: &&Expr| {
            certain.iter().any(|it| std::ptr::eq(*it, *place))
                || is_always_set(&self.counted.body, place)
        };
        let global = self.inside.accesses.iter().filter(|it| matches!(it.root, Root::Pointee(_)));
        global.filter_map(|access| access.place).filter(is_certain).collect()
    }

    fn plan(&self, place: &Expr, uses_vectors: bool) -> Option<Staged> {
        let element = element_around(place)?;
        let as_vector = || self.plan_for(element, true).or_else(|| self.plan_interleaved(place));
        let as_vector = uses_vectors.then(as_vector).flatten();
        let is_small = place.ty.bytes().is_some();
        as_vector.or_else(|| self.plan_for(place, false).filter(|it| it.is_loaded && is_small))
    }

    /// For `place` and the elements after it, if the turns only read, or only write, all of them in a row.
    fn plan_interleaved(&self, place: &Expr) -> Option<Staged> {
        let (study, counter) = (self.study, Expr::from(&self.counted.counter));
        let (root, [index]) =
            (study.object(place).pop_first()?, <[_; 1]>::try_from(study.subscripts(place)?).ok()?);
        let width = study
            .slope(&index, &counter)?
            .as_constant()
            .filter(|it| (2..=MAX_INTERLEAVED).contains(it))?;
        let offset = |other: &Expr| study.subscripts(other)?.pop()?.plus(&index, -1).as_constant();
        let certain = self.certain_places();
        let at = |wanted| {
            certain.iter().find(|it| study.object(it).contains(&root) && offset(it) == Some(wanted))
        };
        let places: Vec<Expr> =
            (0..width).map(|wanted| at(wanted).map(|it| (*it).clone())).collect::<Option<_>>()?;
        let resolved = study.resolve(place, &|var| self.inside.declared.contains(var))?;
        let same_array: Vec<_> =
            self.inside.accesses.iter().filter(|it| it.root.may_overlap(&root)).collect();
        let is_stored = same_array.iter().any(|it| it.mode != Mode::Read);
        let is_own_store = |it: &&Access<'_>| {
            it.mode == Mode::Write && it.place.is_some_and(|own| places.contains(own))
        };
        let is_legal = places
            .iter()
            .all(|it| it.ty.is_number() && !it.ty.is_volatile && element_around(it) == Some(it))
            && same_array.iter().all(|it| !it.is_sealed && (!is_stored || is_own_store(it)))
            && study.has_fixed_address(
                &resolved.clone().with(&self.counted.counter, &0.into()),
                self.inside,
            )
            && self.is_aligned(&resolved, &root);
        let name = root.name().to_owned();
        is_legal.then_some(Staged {
            places,
            resolved,
            name,
            is_vector: true,
            is_loaded: !is_stored,
            is_stored,
        })
    }

    fn plan_for(&self, place: &Expr, is_vector: bool) -> Option<Staged> {
        let (study, counter) = (self.study, &self.counted.counter);
        let root = study.object(place).pop_first()?;
        let resolved = study.resolve(place, &|var| self.inside.declared.contains(var))?;
        let first = resolved.clone().with(counter, &0.into());
        study.has_fixed_address(&first, self.inside).then_some(())?;
        resolved.vars().any(|var| var == counter).then_some(())?;

        let within = |it: Option<&Expr>| it.is_some_and(|own| holds(own, place));
        let same_array: Vec<_> =
            self.inside.accesses.iter().filter(|it| it.root.may_overlap(&root)).collect();
        let own: Vec<_> = same_array.iter().filter(|it| within(it.place)).collect();
        let is_stored = same_array.iter().any(|it| it.mode != Mode::Read);
        let slope =
            study.subscripts(&resolved).and_then(|it| study.slope(it.last()?, &counter.into()));
        let moves = slope.as_ref().is_some_and(|it| {
            let is_size = |atom: &Expr| {
                atom.as_var().is_none_or(|var| var.space == Space::Tunable) && atom.args.is_empty()
            };
            it.0.len() == 1 && it.atoms().all(is_size)
        });
        let is_alone =
            own.len() == same_array.len() && own.iter().all(|it| it.mode != Mode::Atomic);
        let is_contiguous = || {
            slope.as_ref().and_then(|it| it.as_constant()) == Some(1)
                && self.is_aligned(&resolved, &root)
        };
        let is_addressed = |node: &&Expr| {
            node.op == Op::AddressOf && !node.ty.name.is_empty() && holds(&node.args[0], place)
        };
        let is_legal = own.iter().all(|it| !it.is_sealed)
            && !place.ty.is_volatile
            && (!is_stored || is_alone && moves)
            && (!is_vector || is_contiguous())
            && !self.counted.body.nodes().iter().any(is_addressed);
        let is_set_first =
            own.first().is_some_and(|it| it.mode == Mode::Write && it.place == Some(place))
                && is_always_set(&self.counted.body, place)
                && own.iter().all(|it| it.mode == Mode::Write);
        let name = root.name().to_owned();
        is_legal.then(|| Staged {
            places: vec![place.clone()],
            resolved,
            name,
            is_vector,
            is_loaded: !is_set_first,
            is_stored,
        })
    }

    /// In all threads of the recorded launch.
    fn is_aligned(&self, place: &Expr, root: &Root) -> bool {
        let study = self.study;
        let count = study.recorded(&self.counted.bound).unwrap_or(1);
        let bytes = i64::from(place.ty.bytes().unwrap_or(4));
        let start =
            root.parameter().and_then(|it| study.recorded_pointer(it)).map_or(0, |it| it.1 as i64);
        let alignment = 1 << ((count * bytes) | 16).trailing_zeros();
        let first = place.clone().with(&self.counted.counter, &0.into());
        let Some(offset) = study.subscripts(&first).and_then(|mut it| it.pop()) else {
            return false;
        };
        alignment > 1 << bytes.trailing_zeros()
            && start % alignment == 0
            && study.power_of_two_in(&offset) * bytes % alignment == 0
    }
}

/// The element of an array that holds `place`, which may be one of its fields.
fn element_around(place: &Expr) -> Option<&Expr> {
    let whole = place.args.first()?;
    if whole.ty.kind == TypeKind::Pointer && !matches!(place.op, Op::Member(_)) {
        return Some(place).filter(|it| !it.ty.name.is_empty());
    }
    element_around(whole)
}

/// Whether `part` is `whole`, or a field of it.
pub(crate) fn holds(part: &Expr, whole: &Expr) -> bool {
    let is_field =
        matches!(part.op, Op::Member(_)) || part.op == Op::Index && part.args[0].ty.is_array();
    part == whole || is_field && holds(&part.args[0], whole)
}

pub(crate) fn always_evaluated<'a>(expr: &'a Expr, found: &mut Vec<&'a Expr>) {
    found.push(expr);
    let is_lazy = matches!(expr.op, Op::Conditional | Op::Binary("&&" | "||"));
    expr.args
        .iter()
        .take(if is_lazy { 1 } else { usize::MAX })
        .for_each(|it| always_evaluated(it, found));
}

fn is_always_set(list: &[Stmt], place: &Expr) -> bool {
    list.iter().any(|stmt| match &stmt.kind {
        Kind::Eval(expr) => expr.op == Op::Assign(None) && expr.args[0] == *place,
        Kind::If { then, otherwise, .. } => {
            is_always_set(then, place) && is_always_set(otherwise, place)
        }
        _ => false,
    })
}
