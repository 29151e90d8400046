//! Turns a kernel of independent threads into parallel loops, and binds those to a new launch.

use warpsmith_extractor::syntax::Type;

use super::blocks::{line_up_blocks, replace_builtin};
use super::tidy::{name_each_index_value, remove_dead};
use super::unstride::unstride;
use crate::builtin::Attempt;
use crate::builtin::ir::{
    Body, Builtin, Effects, Expr, INT, Kernel, Kind, NodeId, Op, Space, Stmt, UNSIGNED, Var,
};
use crate::builtin::study::{Point, Study};
use crate::program::HostGrids;

pub(super) const MAX_GRID_YZ: i64 = 65_535;

/// A kernel whose body runs once for each combination of its axes' indices, in no particular launch.
#[derive(Clone)]
pub(crate) struct Threads {
    pub kernel: Kernel,
    /// The one that was `x` first. A kernel for one thread has none.
    pub axes: Vec<Axis>,
}

#[derive(Clone)]
pub(crate) struct Axis {
    /// The body does nothing for an index past the extent.
    pub index: Var,
    pub extent: Expr,
    /// The extent in the recorded launch.
    pub count: i64,
    /// The test that holds the index within the old launch, if the kernel has no guard that does.
    pub(super) added_guard: Option<Expr>,
    /// Whether the old launch was valid with an extent of 0 or less, as a grid of no blocks is not.
    pub(super) may_be_empty: bool,
}

impl Axis {
    /// Whether the kernel's own guard gives the extent.
    pub(crate) fn is_guarded(&self) -> bool {
        self.added_guard.is_none()
    }

    /// Whether the old launch had, unlike one with a grid-stride loop.
    pub(crate) fn has_thread_for_each_index(&self) -> bool {
        !self.may_be_empty
    }

    /// The grid's size at `position`, if each block takes `per_block` indices.
    fn blocks(&self, kernel: &Kernel, position: usize, per_block: Expr) -> Attempt<Expr> {
        let recorded = Study::of(kernel).recorded(&per_block).unwrap_or(1);
        require!(
            position == 0 || self.count / recorded < MAX_GRID_YZ,
            "the grid would be too tall"
        );
        let extent =
            if self.may_be_empty { at_least_one(&self.extent) } else { self.extent.clone() };
        Ok(extent.divide_up(per_block))
    }

    fn block_index(&self, position: usize) -> Expr {
        let value = Expr::builtin(Builtin::BlockIdx, position);
        if self.index.ty.bytes() == Some(8) { value.cast("size_t", &self.index.ty) } else { value }
    }
}

/// Where one axis goes in a launch.
pub(crate) struct Binding {
    pub axis: usize,
    /// The axis of `threadIdx`, and the threads along it. With none, each block takes one index.
    pub threads: Option<(usize, Expr)>,
    pub items: Option<Items>,
}

/// Several indices for each thread.
#[derive(Clone)]
pub(crate) struct Items {
    pub count: Expr,
    /// Or else a block's width apart.
    pub are_neighbours: bool,
}

impl Threads {
    pub(crate) fn of(kernel: &Kernel, grids: &HostGrids) -> Attempt<Self> {
        let study = Study::of(kernel);
        let whole = study.footprint(&kernel.body);
        require!(!whole.has(Effects::BARRIER | Effects::WARP), "the threads wait for each other");
        require!(!whole.uses_shared(), "the threads share memory");
        require!(
            !whole.has(Effects::POSITION),
            "a function that the kernel calls reads the thread's position"
        );
        require!(
            !whole.has(Effects::ORDERED),
            "the kernel uses fences, volatile memory or the clock"
        );
        let mut threads = Self { kernel: kernel.clone(), axes: Vec::new() };
        line_up_blocks(&mut threads.kernel);
        let study = Study::of(&threads.kernel);
        let ends = unstride(&mut threads.kernel);
        name_each_index_value(&mut threads.kernel);
        for (axis, end) in ends.into_iter().enumerate() {
            let count = study.grid()[axis].saturating_mul(study.block()[axis]);
            if let Some(end) = end {
                threads.add_strided_axis(axis, &end);
            } else if threads.reads(axis)
                || count > 1 && whole.has(Effects::ATOMIC | Effects::OUTPUT)
            {
                threads.add_axis(axis, count, grids);
            } else if count > 1 {
                let letter = ["x", "y", "z"][axis];
                let meant = "are meant to do their work once";
                threads.kernel.assume(format!("threads that differ only along {letter} {meant}"));
            }
            threads.pass_old_sizes(&study, axis);
        }
        Ok(threads)
    }

    pub(crate) fn count(&self) -> i64 {
        self.axes.iter().fold(1, |count, axis| count.saturating_mul(axis.count))
    }

    /// Indices that are on no edge.
    pub(crate) fn typical(&self) -> Point {
        self.axes
            .iter()
            .fold(Point::default(), |point, axis| point.with(&axis.index, axis.count / 3))
    }

    fn reads(&self, axis: usize) -> bool {
        [Builtin::ThreadIdx, Builtin::BlockIdx].iter().any(|&it| self.kernel.reads(it, axis))
    }

    /// For an axis whose grid-stride loop ran up to `end`, and has become a guard.
    fn add_strided_axis(&mut self, axis: usize, end: &Expr) {
        let index = Var::new("index", "", &UNSIGNED, Space::Register);
        let index = self.replace_global_index(axis, index);
        remove_dead(&mut self.kernel);
        let count = Study::of(&self.kernel).recorded(end).unwrap_or(1);
        self.axes.push(Axis {
            index,
            extent: end.clone(),
            count,
            added_guard: None,
            may_be_empty: true,
        });
    }

    fn add_axis(&mut self, axis: usize, count: i64, grids: &HostGrids) {
        let study = Study::of(&self.kernel);
        let repeats_matter =
            study.footprint(&self.kernel.body).has(Effects::ATOMIC | Effects::OUTPUT);
        // More of what the kernel never tells apart would only repeat the work.
        let [has_one_block, has_one_thread] =
            [(Builtin::BlockIdx, study.grid()), (Builtin::ThreadIdx, study.block())].map(
                |(it, sizes)| sizes[axis] == 1 && !repeats_matter && !self.kernel.reads(it, axis),
            );
        let is_wide = count > i64::from(u32::MAX);
        let ty = if is_wide { Type::from_name("unsigned long") } else { UNSIGNED.clone() };
        let index = Var::new("index", "", &ty, Space::Register);
        let index = self.replace_global_index(axis, index);
        remove_dead(&mut self.kernel);
        if has_one_block || has_one_thread {
            let position = if has_one_block { Builtin::ThreadIdx } else { Builtin::BlockIdx };
            replace_builtin(&mut self.kernel, (position, axis), &Expr::from(&index));
        } else if self.reads(axis) {
            if self.kernel.setting.has_fixed_block {
                self.kernel.fix_block();
            }
            let (old, recorded) =
                (self.kernel.block[axis].clone(), self.kernel.setting.recorded.block[axis]);
            let (whole, width) =
                (Expr::from(&index), self.kernel.passed("block_size", &old, Some(recorded.into())));
            let thread = if width.op == Op::Int(1) {
                Expr::literal("0u", &UNSIGNED)
            } else {
                whole.clone() % width.clone()
            };
            self.kernel.body.replace(&mut |node| match node.op {
                Op::Builtin(Builtin::ThreadIdx, own) if own == axis => Some(thread.clone()),
                Op::Builtin(Builtin::BlockIdx, own) if own == axis => {
                    Some(whole.clone() / width.clone())
                }
                _ => None,
            });
        }
        let mut blocks = if has_one_block { 1.into() } else { self.kernel.grid[axis].clone() };
        if index.ty.bytes() == Some(8) {
            // The author's index reaches past 2³², so its limit must too.
            blocks = blocks.cast("size_t", &Type::from_name("unsigned long"));
        }
        let launched =
            if has_one_thread { blocks } else { blocks * self.kernel.block[axis].clone() };
        if let Some((extent, count)) =
            guarded_extent(&self.kernel, &(&index).into(), axis, count, grids)
        {
            let may_be_empty = may_be_zero(&extent);
            self.axes.push(Axis { index, extent, count, added_guard: None, may_be_empty });
            return;
        }
        let names_it = |stmt: &&Stmt| matches!(&stmt.kind, Kind::Declare(_, Some(it)) if it.chain("+")[0].as_var() == Some(&index));
        let wish = match self.kernel.body.all().into_iter().find(names_it).and_then(Stmt::declared)
        {
            Some(var) => format!("{}_count", var.name),
            None => format!("{}_extent", ["x", "y", "z"][axis]),
        };
        let limit = self.kernel.passed(&wish, &launched, Some(count));
        let guard = Expr::from(&index).binary("<", limit);
        self.kernel.body = vec![Stmt::when(guard.clone(), std::mem::take(&mut self.kernel.body))];
        self.axes.push(Axis {
            index,
            extent: launched,
            count,
            added_guard: Some(guard),
            may_be_empty: false,
        });
    }

    /// Replaces each `blockIdx.x * blockDim.x + threadIdx.x`, and gives the variable that stands for it.
    fn replace_global_index(&mut self, axis: usize, mut index: Var) -> Var {
        let study = Study::of(&self.kernel);
        let parts = |node: &Expr| global_index_in(&study, axis, node);
        let found: Vec<_> = self.kernel.body.nodes().into_iter().filter_map(parts).collect();
        if let Some((.., ty)) = found.iter().find(|(.., ty)| ty.bytes() == Some(8)) {
            index = index.changed(|it| it.ty = ty.clone());
        }
        if found.iter().any(|(_, _, has_constant_width, _)| *has_constant_width) {
            self.kernel.fix_block();
        }
        self.kernel.body.replace(&mut |node| {
            let (own, start, ..) = parts(node).filter(|_| !node.is_sealed())?;
            let mut whole = Expr::from(&index);
            // With `int` for the parts, the sum is signed too.
            let terms = node.chain("+");
            if terms[own].ty == *INT && terms[start].ty == *INT {
                whole = whole.cast("int", &INT);
            }
            let others = terms.into_iter().enumerate().filter(|(at, _)| ![own, start].contains(at));
            Some(others.fold(whole, |sum, (_, term)| sum + term.clone()))
        });
        index
    }

    fn pass_old_sizes(&mut self, study: &Study, axis: usize) {
        let sizes = [
            (Builtin::BlockDim, "block_size", self.kernel.block[axis].clone(), study.block()[axis]),
            (Builtin::GridDim, "blocks", self.kernel.grid[axis].clone(), study.grid()[axis]),
        ];
        for (builtin, wish, size, recorded) in sizes {
            super::blocks::replace_size(&mut self.kernel, (builtin, axis), wish, &size, recorded);
        }
    }

    /// The `n`th binding takes the grid's `n`th axis. Also gives the loops over items, the outermost first.
    pub(crate) fn bind(self, bindings: &[Binding]) -> Attempt<(Kernel, Vec<NodeId>)> {
        let Self { mut kernel, axes } = self;
        require!(
            bindings.iter().all(|it| it.items.is_none())
                || !Study::of(&kernel).footprint(&kernel.body).returns,
            "a thread can return from within a loop or a nested branch"
        );
        (kernel.grid, kernel.block) = ([1, 1, 1].map(Expr::int), [1, 1, 1].map(Expr::int));
        let mut loops = Vec::new();
        for (position, Binding { axis, threads, items }) in bindings.iter().enumerate() {
            let own @ Axis { index, extent, added_guard, .. } = &axes[*axis];
            let mut digits = Vec::new();
            if let Some((along, size)) = threads {
                kernel.block[*along] = size.clone();
                digits.push((size.clone(), Expr::builtin(Builtin::ThreadIdx, *along)));
            }
            if let Some(Items { count, are_neighbours }) = items {
                let item = kernel.local(["item", "row_item", "plane_item"][position], "int", &INT);
                digits.insert(
                    if *are_neighbours { digits.len() } else { 0 },
                    (count.clone(), (&item).into()),
                );
                kernel.body = vec![Stmt::unrolled(&item, count, std::mem::take(&mut kernel.body))];
                loops.insert(0, kernel.body[0].id);
            }
            let per_block =
                digits.iter().fold(Expr::int(1), |product, (size, _)| product * size.clone());
            let blocks = own.blocks(&kernel, position, per_block.clone())?;
            let exact =
                added_guard.as_ref().filter(|_| divides_old_blocks(&kernel, extent, &per_block));
            kernel.grid[position] = match exact {
                _ if let Some(guard) = added_guard.as_ref().filter(|_| digits.is_empty()) => {
                    remove_guard(&mut kernel, guard);
                    extent.clone()
                }
                Some(guard) => {
                    remove_guard(&mut kernel, guard);
                    kernel.assume_recorded_block();
                    let (blocks, width) = (extent.args[0].clone(), extent.args[1].clone());
                    let axis = kernel.old_block_axis(&width);
                    blocks
                        * (axis.map_or(width, |axis| kernel.recorded_block_size(axis)) / per_block)
                }
                None => blocks,
            };
            let value =
                digits.into_iter().fold(own.block_index(position), |value, (size, digit)| {
                    value * kernel.seen_by_threads(size) + digit
                });
            kernel.body.substitute(index, &value);
        }
        kernel.renew_launch_bounds();
        Ok((kernel, loops))
    }

    /// Moves these axes to the front, for [`Self::bind_tile`]. Each of the others gets an axis of the grid, with
    /// one index for each block.
    pub(super) fn keep_for_tiles(&mut self, kept: &[usize]) -> Attempt<()> {
        let others = (0..self.axes.len()).filter(|axis| !kept.contains(axis));
        self.kernel.grid = [1, 1, 1].map(Expr::int);
        for (position, axis) in (kept.len()..).zip(others) {
            let axis = &self.axes[axis];
            self.kernel.grid[position] = axis.blocks(&self.kernel, position, 1.into())?;
            axis.added_guard.iter().for_each(|guard| remove_guard(&mut self.kernel, guard));
            self.kernel.body.substitute(&axis.index, &axis.block_index(position));
        }
        self.axes = kept.iter().map(|&axis| self.axes[axis].clone()).collect();
        Ok(())
    }

    /// Gives each block `span` indices of an axis, and returns the first of them.
    pub(super) fn bind_tile(&mut self, axis: usize, span: &Expr) -> Attempt<Expr> {
        self.kernel.grid[axis] = self.axes[axis].blocks(&self.kernel, axis, span.clone())?;
        Ok(self.axes[axis].block_index(axis) * span.clone())
    }
}

/// The bound that the kernel's own guard holds an index below, if every launch reaches it.
pub(super) fn guarded_extent(
    kernel: &Kernel,
    index: &Expr,
    axis: usize,
    launched: i64,
    grids: &HostGrids,
) -> Option<(Expr, i64)> {
    let study = Study::of(kernel);
    let own = study.polynomial(index);
    let extent = |test: &Expr| {
        let (Op::Binary("<"), [left, bound]) = test.parts() else { return None };
        let bound = study.resolve(bound, &|var| var.space == Space::Register)?;
        // A flat index is checked by its row: `index / columns < rows`.
        let (left, bound) = match study.unwrapped(left).parts() {
            (Op::Binary("/"), [flat, width]) if study.polynomial(flat) == own => {
                let all = bound * study.resolve(width, &|var| var.space == Space::Register)?;
                (all.ty.bytes() >= flat.ty.bytes()).then_some((flat, all))?
            }
            _ => (left, bound),
        };
        // A stencil starts past its border: `index + 1 < n - 1`.
        let bound = match study.polynomial(left).plus(&own, -1).as_constant()? {
            0 => bound,
            offset @ 1.. if bound.ty == *INT => (bound - Expr::int(offset)).simplified(),
            _ => return None,
        };
        let count = study.recorded(&bound).filter(|&count| 0 < count && count <= launched)?;
        let sizes = kernel.setting.parameters.iter().enumerate();
        let sizes: Vec<usize> =
            sizes.filter(|(_, it)| bound.vars().any(|var| var == *it)).map(|it| it.0).collect();
        let is_followed =
            sizes.is_empty() || grids.grow_with(&[HostGrids::GRID, HostGrids::BLOCK], axis, &sizes);
        (study.is_known_to_host(&bound) && is_followed).then_some((bound, count))
    };
    guards(&study, &kernel.body).into_iter().find_map(extent)
}

/// For a sum with the terms `blockIdx.x * blockDim.x` and `threadIdx.x`: the second's place among the terms, the
/// first's, whether a constant stands for `blockDim.x`, and the first's type.
pub(super) fn global_index_in(
    study: &Study,
    axis: usize,
    node: &Expr,
) -> Option<(usize, usize, bool, Type)> {
    let [thread, block, width] = [Builtin::ThreadIdx, Builtin::BlockIdx, Builtin::BlockDim]
        .map(|it| Expr::builtin(it, axis));
    let terms = node.chain("+");
    let own = terms.iter().position(|it| *study.unwrapped(it) == thread)?;
    let starts =
        [width, Expr::int(study.block()[axis])].map(|it| study.polynomial(&(block.clone() * it)));
    let start = terms.iter().position(|it| starts.contains(&study.polynomial(it)))?;
    Some((own, start, study.polynomial(terms[start]) != starts[0], terms[start].ty.clone()))
}

pub(super) fn at_least_one(size: &Expr) -> Expr {
    match size.ty == *INT {
        true => Expr::call("max", Effects::empty(), vec![size.clone(), 1.into()], &INT),
        false => size.clone().binary(">", 0).choose(size.clone(), 1.into()),
    }
}

/// Whether each old block of `extent`, the old launch's threads, is a whole number of new ones with
/// `per_block` indices. They then cover it exactly, and need not be told where it ends.
fn divides_old_blocks(kernel: &Kernel, extent: &Expr, per_block: &Expr) -> bool {
    let (Op::Binary("*"), [_, old_block]) = extent.parts() else { return false };
    let study = Study::of(kernel);
    let Some(width) = study.recorded(old_block).filter(|_| kernel.setting.has_fixed_block) else {
        return false;
    };
    study.tuned_values(per_block).is_some_and(|all| all.iter().all(|&it| it > 0 && width % it == 0))
}

fn remove_guard(kernel: &mut Kernel, guard: &Expr) {
    kernel.edit_lists(|list| {
        let unguarded = |stmt: Stmt| match stmt.kind {
            Kind::If { test, then, .. } if test == *guard => then,
            _ => vec![stmt],
        };
        *list = std::mem::take(list).into_iter().flat_map(unguarded).collect();
    });
}

/// The tests that a thread must pass before it does anything.
pub(super) fn guards<'a>(study: &Study, list: &'a [Stmt]) -> Vec<&'a Expr> {
    let is_idle = |stmt: &&Stmt| {
        let own = study.footprint(stmt.alone());
        own.stores().next().is_none() && !own.has(Effects::OUTPUT)
    };
    let mut working = list.iter().filter(|it| !is_idle(it));
    match (working.next(), working.next()) {
        (Some(Stmt { kind: Kind::If { test, then, otherwise }, .. }), None)
            if otherwise.is_empty() =>
        {
            [test.chain("&&"), guards(study, then)].concat()
        }
        _ => Vec::new(),
    }
}

/// A difference or a quotient may be 0, which is no valid grid.
pub(super) fn may_be_zero(extent: &Expr) -> bool {
    extent.nodes().iter().any(|it| matches!(it.op, Op::Binary("-" | "/")))
}
