//! Moves arrays between registers and shared memory, pads them, and marks pointers.

use std::collections::BTreeSet;

use warpsmith_extractor::syntax::TypeKind;

use super::SHARED_BYTES;
use super::jam::KEEP_ROLLED;
use crate::builtin::Attempt;
use crate::builtin::ir::{
    Body, Builtin, Effects, Expr, Kernel, Kind, Op, Space, Stmt, Var, element_of,
};
use crate::builtin::study::{Footprint, Mode, Point, Root, Study};

/// Marks the pointer parameters `__restrict__`, and gives their names.
pub(crate) fn restrict(kernel: &mut Kernel) -> Attempt<Vec<String>> {
    let study = Study::of(kernel);
    let whole = study.footprint(&kernel.body);
    require!(
        whole.accesses.iter().all(|it| it.root != Root::Unknown),
        "the kernel follows pointers that it loads"
    );
    let parameters = &kernel.setting.parameters;
    let buffers: Vec<_> =
        parameters.iter().filter_map(|it| Some(study.recorded_pointer(it)?.0)).collect();
    require!(
        BTreeSet::from_iter(&buffers).len() == buffers.len(),
        "two pointers lead into one allocation"
    );
    // The compiler may move a marked pointer's accesses across a barrier.
    let passes_data = whole.has(Effects::BARRIER | Effects::WARP | Effects::ORDERED);
    let is_open = |var: &&Var| {
        let root = Root::Pointee((*var).clone());
        let is_marked = var.ty.name.contains("restrict") || kernel.restricted.contains(var);
        let may_pass_data = var.ty.is_volatile || passes_data && study.is_stored(&root);
        let is_used = whole.accesses.iter().any(|it| it.root == root);
        var.prefix.matches('*').count() == 1 && is_used && !is_marked && !may_pass_data
    };
    let marked: Vec<Var> = parameters.iter().filter(is_open).cloned().collect();
    let Some(assumption) = study.no_overlap().filter(|_| !marked.is_empty()) else {
        decline!("no pointer parameter is left that can be marked");
    };
    kernel.assume(assumption);
    let names = marked.iter().map(|it| it.name.clone()).collect();
    kernel.restricted.extend(marked);
    Ok(names)
}

/// Whether a load from global memory can follow a store to it or a barrier, other than at an edge. If not,
/// `__restrict__` would gain nothing.
pub(crate) fn holds_back_loads(kernel: &Kernel) -> bool {
    loads_late(&Study::of(kernel), &kernel.body, false)
}

fn loads_late(study: &Study, list: &[Stmt], mut is_held: bool) -> bool {
    for stmt in list.iter().filter(|it| it.line > 0 || it.above != [KEEP_ROLLED]) {
        let whole = study.footprint(stmt.alone());
        let holds = whole.has(Effects::BARRIER | Effects::WARP)
            || whole.stores().any(|it| it.root.shared().is_none());
        let is_late = match &stmt.kind {
            Kind::If { test, then, otherwise } => {
                is_held && loads(&study.footprint_of(test))
                    || [then, otherwise].iter().any(|it| loads_late(study, it, is_held))
            }
            Kind::Block(inner) => loads_late(study, inner, is_held),
            Kind::Eval(expr) if matches!(expr.op, Op::Assign(_)) => is_held && loads(&whole),
            Kind::Reduce { .. } => is_held && loads(&whole),
            _ => (is_held || holds) && loads(&whole),
        };
        if is_late {
            return true;
        }
        is_held |= holds;
    }
    false
}

fn loads(code: &Footprint<'_>) -> bool {
    let mut global = code.accesses.iter().filter(|it| it.root.shared().is_none());
    global.any(|it| matches!(it.mode, Mode::Read | Mode::Update))
}

/// A shared array of which each thread only ever uses its own element becomes a variable.
pub(crate) fn keep_own_cells_in_registers(kernel: &mut Kernel) {
    let (study, old) = (Study::of(kernel), kernel.clone());
    let whole = study.footprint(&old.body);
    for stmt in &old.body {
        let Some(array) =
            stmt.declared().filter(|it| it.space == Space::Shared && it.ty.is_array())
        else {
            continue;
        };
        let own: Vec<_> = whole
            .accesses
            .iter()
            .filter(|it| it.root.may_overlap(&Root::Object(array.clone())))
            .collect();
        let Some(first) = own.first().and_then(|it| it.place).filter(|it| it.ty.is_number()) else {
            continue;
        };
        let mentions = old.body.nodes().iter().filter(|it| it.as_var() == Some(array)).count();
        let is_same = |place: &Expr| {
            let whole = place.args.first().map(|it| match it.parts() {
                (Op::Index, [rows, _]) => rows,
                _ => it,
            });
            whole.and_then(Expr::as_var) == Some(array)
                && study.subscripts(place) == study.subscripts(first)
        };
        let are_alike = own
            .iter()
            .all(|it| !it.is_sealed && it.mode != Mode::Atomic && it.place.is_some_and(is_same));
        if are_alike && mentions == own.len() && is_threads_own(&study, first) {
            let cell = Var::new(&array.name, &array.base_type(), &first.ty, Space::Register);
            let mut declaration = stmt.clone();
            declaration.kind = Kind::Declare(cell.clone(), None);
            if kernel.splice(stmt.id, vec![declaration]).is_ok() {
                kernel.former_arrays.push(array.name.clone());
                kernel.body.replace(&mut |node| {
                    (node.op == Op::Index && is_same(node)).then(|| Expr::from(&cell))
                });
            }
        }
    }
}

fn is_threads_own(study: &Study, place: &Expr) -> bool {
    let subscripts = study.subscripts(place).unwrap_or_default();
    let index = match &subscripts[..] {
        [index] => index,
        [row, index] if row.as_constant().is_some() => index,
        _ => return false,
    };
    let [width, height, depth] = study.block();
    let cell = |number: i64| {
        let thread = [number % width, number / width % height, number / width / height];
        study.sum_value(index, &Point { thread, ..Point::default() })
    };
    let cells: Option<BTreeSet<i64>> = (0..width * height * depth).map(cell).collect();
    index.atoms().all(|it| matches!(it.op, Op::Builtin(Builtin::ThreadIdx | Builtin::BlockDim, _)))
        && cells.is_some_and(|it| it.len() as i64 == width * height * depth)
}

/// A thread's array that data indexes would live in local memory. It moves to shared memory, with the
/// threads side by side so that they use different banks. Gives the arrays' names.
pub(crate) fn share_local_arrays(kernel: &mut Kernel) -> Attempt<Vec<String>> {
    kernel.fix_block();
    let (study, old) = (Study::of(kernel), kernel.clone());
    let (threads, mut room, mut moved) =
        (study.block().iter().product::<i64>(), SHARED_BYTES, Vec::new());
    require!(!study.footprint(&old.body).uses_shared(), "the kernel already uses shared memory");
    let nodes = old.body.nodes();
    for stmt in old.body.all() {
        let Kind::Declare(array, None) = &stmt.kind else { continue };
        let (TypeKind::Array { length: Some(length) }, Some(bytes)) =
            (array.ty.kind, element_of(&array.ty).bytes())
        else {
            continue;
        };
        let is_element = |node: &Expr| {
            node.op == Op::Index && !node.is_sealed() && node.args[0].as_var() == Some(array)
        };
        let elements: Vec<&&Expr> = nodes.iter().filter(|it| is_element(it)).collect();
        let is_by_data = elements.iter().any(|it| study.recorded(&it.args[1]).is_none());
        let only_indexed = elements.len()
            == nodes.iter().filter(|it| it.as_var() == Some(array)).count()
            && !nodes.iter().any(|it| it.op == Op::AddressOf && is_element(&it.args[0]))
            && !nodes.iter().any(|it| it.is_sealed() && it.vars().any(|var| var == array))
            && !old
                .body
                .all()
                .iter()
                .any(|it| matches!(it.kind, Kind::Sealed { .. }) && it.alone().mentions(array));
        let size = length * i64::from(bytes) * threads;
        if array.space != Space::Register
            || array.specifiers.is_empty()
            || !is_by_data
            || !only_indexed
            || size > room
        {
            continue;
        }
        room -= size;
        let shared = array.changed(|it| {
            (it.space, it.specifiers) =
                (Space::Shared, format!("__shared__ {}", array.base_type()));
            it.suffix += &format!("[{}]", old.threads());
            it.ty = array.array_of(&"").ty.clone();
        });
        let mut declaration = stmt.clone();
        declaration.kind = Kind::Declare(shared.clone(), None);
        kernel.splice(stmt.id, vec![declaration])?;
        // An index may itself be an element.
        while kernel.body.mentions(array) {
            kernel.body.replace(&mut |node| {
                is_element(node)
                    .then(|| Expr::from(&shared).at(node.args[1].clone()).at(old.thread_number()))
            });
        }
        moved.push(array.name.clone());
    }
    require!(!moved.is_empty(), "no local array that data indexes fits in shared memory");
    Ok(moved)
}

/// Adds a column to each shared array of rows that `is_wanted`, and gives their names.
pub(crate) fn pad(kernel: &mut Kernel, is_wanted: impl Fn(&str) -> bool) -> Attempt<Vec<String>> {
    let (old, mut padded) = (kernel.clone(), Vec::new());
    let nodes = old.body.nodes();
    for stmt in old.body.all() {
        let Some(array) =
            stmt.declared().filter(|it| it.space == Space::Shared && is_wanted(&it.name))
        else {
            continue;
        };
        let is_element = |node: &&&Expr| {
            node.op == Op::Index
                && node.args[0].op == Op::Index
                && node.args[0].args[0].as_var() == Some(array)
        };
        let only_indexed = nodes.iter().filter(is_element).count()
            == nodes.iter().filter(|it| it.as_var() == Some(array)).count()
            && !nodes.iter().any(|it| it.op == Op::AddressOf && is_element(&&&it.args[0]));
        let Some((rows, columns)) =
            array.suffix.strip_suffix(']').and_then(|it| it.split_once("]["))
        else {
            continue;
        };
        if only_indexed && !columns.contains('[') {
            let wider = array.changed(|it| it.suffix = format!("{rows}][{columns} + 1]"));
            let mut declaration = stmt.clone();
            declaration.kind = Kind::Declare(wider.clone(), None);
            kernel.splice(stmt.id, vec![declaration])?;
            kernel.body.substitute(array, &Expr::from(&wider));
            padded.push(array.name.clone());
        }
    }
    require!(!padded.is_empty(), "no shared array of rows has bank conflicts");
    Ok(padded)
}

/// `__ldcs(p)` becomes `*p`, and `__stcs(p, x)` becomes `*p = x`. Other hints say what other blocks see.
pub(crate) fn drop_streaming_hints(kernel: &mut Kernel) -> Attempt<()> {
    fn without_hints(node: &Expr) -> Option<Expr> {
        let (Op::Call(name, _), [pointer, value @ ..]) = node.parts() else { return None };
        let place = match pointer.parts() {
            (Op::AddressOf, [place]) => place.clone(),
            (Op::Binary("+"), [base, index]) if index.ty.is_integer() => {
                base.clone().at(index.clone())
            }
            _ => Expr::new(Op::Deref, vec![pointer.clone()], &element_of(&pointer.ty)),
        };
        let mut plain = match (name.as_str(), value) {
            ("__ldcs", []) => place,
            ("__stcs", [value]) => place.assign(None, value.clone()),
            _ => return None,
        };
        plain.replace(&mut without_hints);
        Some(plain)
    }
    let mut has_hints = false;
    kernel.body.replace(&mut |node| without_hints(node).inspect(|_| has_hints = true));
    require!(has_hints, "no access is marked as streaming");
    Ok(())
}
