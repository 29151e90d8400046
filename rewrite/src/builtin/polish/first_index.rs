//! Names the first of a thread's elements, which its tests, loads and stores all repeat.
//!
//! ```text
//! x[(int)((blockIdx.x * ITEMS + item) * THREADS + threadIdx.x)]      const int first = blockIdx.x * ITEMS * THREADS + threadIdx.x;
//!                                                                    x[first + item * THREADS]
//! ```

use crate::builtin::ir::{Body, Builtin, Expr, INT, Kernel, Kind, Op, Space, Stmt, UNSIGNED, Var};
use crate::builtin::study::Study;

/// A thread's elements along one axis, as [`Threads::bind`](crate::builtin::primitives::axes::Threads::bind) spells them.
#[derive(PartialEq)]
struct Layout {
    first: Expr,
    items: Expr,
    /// From one element to the next.
    apart: Expr,
}

pub(super) fn name_it(kernel: &mut Kernel) {
    name_along(kernel, 2, "first_plane");
    name_along(kernel, 1, "first_row");
    name_along(kernel, 0, "first");
}

fn name_along(kernel: &mut Kernel, axis: usize, wish: &str) {
    let threads = kernel.seen_by_threads(kernel.block[axis].clone());
    let nodes = kernel.body.nodes();
    let layouts =
        Vec::from_iter(nodes.iter().filter_map(|it| Some(Layout::of(it, axis, &threads)?.0)));
    let is_own = |it: &Expr| it.as_var().is_some_and(|var| kernel.values_of(var).is_some());
    let uses = layouts.len();
    // The author's code cannot name these constants, so only our own indices match.
    let Some(layout) = layouts.into_iter().find(|it| is_own(&it.items)) else { return };
    if uses < 3 {
        return;
    }
    let ty = &layout.first.ty;
    let specifiers = if *ty == *UNSIGNED { "const unsigned" } else { "const size_t" };
    let mut first = kernel.local(wish, specifiers, ty);
    kernel.body.replace(&mut |node| {
        if *node == layout.first {
            return Some(Expr::from(&first));
        }
        let (_, item) = Layout::of(node, axis, &threads).filter(|(own, _)| *own == layout)?;
        Some(Expr::from(&first) + item * layout.apart.clone())
    });
    if let Some(signed) = make_signed(kernel, &first, &layout) {
        first = signed;
    }
    if first.ty == *UNSIGNED
        && let Some(wide) = make_wide(kernel, &first)
    {
        first = wide;
    }
    kernel.body.insert(0, Stmt::declare(&first, layout.first));
}

/// Makes `first` a `size_t` if the indices are converted to that.
fn make_wide(kernel: &mut Kernel, first: &Var) -> Option<Var> {
    let is_widened = |node: &Expr| {
        node.op == Op::Cast("size_t".into())
            && node.is_generated()
            && node.args[0].chain("+")[0].as_var() == Some(first)
    };
    let ty = kernel.body.nodes().into_iter().find(|it| is_widened(it))?.ty.clone();
    let wide = Var::new(&first.name, "const size_t", &ty, Space::Register);
    let mut next = kernel.clone();
    next.body.replace(&mut |node| {
        is_widened(node).then(|| node.args[0].clone().with(first, &(&wide).into()))
    });
    next.edit_lists(|list| {
        for stmt in list {
            if let Kind::Declare(var, Some(value)) = &mut stmt.kind
                && var.ty.kind == ty.kind
                && value.chain("+")[0].as_var() == Some(first)
            {
                *value = value.clone().with(first, &(&wide).into());
            }
        }
    });
    (!next.body.mentions(first)).then(|| {
        *kernel = next;
        wide
    })
}

impl Layout {
    /// Also gives which of the thread's elements `index` is.
    fn of(index: &Expr, axis: usize, threads: &Expr) -> Option<(Self, Expr)> {
        let operands = |node: &'_ Expr, operator| match node.parts() {
            (op, [a, b]) if *op == Op::Binary(operator) && !node.is_sealed() => {
                Some((a.clone(), b.clone()))
            }
            _ => None,
        };
        let is_block = |node: &Expr| match node.parts() {
            (Op::Cast(spelled), [inner]) if spelled == "size_t" => {
                inner.op == Op::Builtin(Builtin::BlockIdx, axis)
            }
            (op, _) => *op == Op::Builtin(Builtin::BlockIdx, axis),
        };
        let thread = Expr::builtin(Builtin::ThreadIdx, axis);
        // `(blockIdx.x * THREADS + threadIdx.x) * ITEMS`
        if let Some((position, items)) = operands(index, "*") {
            let (start, own) = operands(&position, "+")?;
            let (block, width) = operands(&start, "*")?;
            let layout = Self { first: index.clone(), items, apart: 1.into() };
            return (is_block(&block) && width == *threads && own == thread)
                .then_some((layout, 0.into()));
        }
        // `(blockIdx.x * ITEMS + item) * THREADS + threadIdx.x`
        let (start, own) = operands(index, "+")?;
        let (row, width) = operands(&start, "*")?;
        let (rows, item) = operands(&row, "+")?;
        let (block, items) = operands(&rows, "*")?;
        let layout = Self { first: rows * width.clone() + own.clone(), items, apart: width };
        (is_block(&block) && layout.apart == *threads && own == thread).then_some((layout, item))
    }
}

/// Makes `first` an `int` if the indices are only ever converted to that. None overflows from `first`
/// on, since a block's indices start at a multiple of their number, which is a power of two.
fn make_signed(kernel: &mut Kernel, first: &Var, layout: &Layout) -> Option<Var> {
    let Layout { items, apart, .. } = layout;
    let sizes = items.vars().chain(apart.vars()).map(|it| kernel.values_of(it));
    let sizes = sizes.collect::<Option<Vec<_>>>()?.concat();
    let is_known = !matches!(apart.op, Op::Builtin(..));
    (first.ty == *UNSIGNED && is_known && sizes.iter().all(|it| it.count_ones() == 1))
        .then_some(())?;
    let study = Study::of(kernel);
    let loops = kernel.body.all().into_iter().filter_map(|it| study.counted(it));
    let over_items = loops.filter(|it| it.first.is_zero() && it.bound == *items);
    let numbers = over_items.map(|it| Expr::from(&it.counter)).chain([items.clone() - 1]);
    let offsets: Vec<Expr> = numbers.map(|item| item * apart.clone()).collect();

    let signed = Var::new(&first.name, "const int", &INT, Space::Register);
    let as_signed = |sum: &Expr| match sum.parts() {
        _ if sum.as_var() == Some(first) => Some(Expr::from(&signed)),
        (Op::Binary("+"), [own, offset])
            if own.as_var() == Some(first) && offsets.contains(offset) =>
        {
            Some(Expr::from(&signed) + offset.clone())
        }
        _ => None,
    };
    let mut next = kernel.clone();
    next.body.replace(&mut |node| match node.parts() {
        (Op::Cast(spelled), [sum]) if spelled == "int" => as_signed(sum),
        _ => None,
    });
    next.edit_lists(|list| {
        for stmt in list {
            if let Kind::Declare(var, Some(value)) = &mut stmt.kind
                && var.ty.kind == INT.kind
                && !var.has_specifier("auto")
                && let Some(sum) = as_signed(value)
            {
                *value = sum;
            }
        }
    });
    (!next.body.mentions(first)).then(|| {
        *kernel = next;
        signed.clone()
    })
}
