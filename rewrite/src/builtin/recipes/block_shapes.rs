//! The blocks in which independent threads are launched: the author's if they suit, or else new ones.

use super::RESIDENT_THREADS;
use super::loops::fit_any_block;
use crate::builtin::Attempt;
use crate::builtin::ir::{Effects, Expr, Kernel, NodeId};
use crate::builtin::primitives::axes::{Binding, Items, Threads};
use crate::builtin::study::Study;

pub(super) const BLOCK_THREADS: i64 = 256;
const BLOCK_SIZES: [(&str, &str); 3] = [
    ("BLOCK_X", "threads per block along x"),
    ("BLOCK_Y", "threads per block along y"),
    ("BLOCK_Z", "threads per block along z"),
];

/// Several indices for each thread, and the axis that they lie along.
pub(super) type Coarsening = Option<(usize, Items)>;

/// The kernel, and its loops over items.
type Launched = (Kernel, Vec<NodeId>);

fn items_along(items: &Coarsening, axis: usize) -> Option<&Items> {
    items.as_ref().filter(|it| it.0 == axis).map(|it| &it.1)
}

/// How many threads each axis needs in the recorded launch.
fn threads_along(threads: &Threads, items: &Coarsening) -> Vec<i64> {
    let study = Study::of(&threads.kernel);
    let each =
        |axis| items_along(items, axis).and_then(|it| study.recorded(&it.count)).unwrap_or(1);
    threads.axes.iter().enumerate().map(|(axis, it)| (it.count / each(axis)).max(1)).collect()
}

fn are_scarce(needed: &[i64]) -> bool {
    needed.iter().fold(1i64, |all, it| all.saturating_mul(*it)) < RESIDENT_THREADS / 2
}

/// Binds the axes to blocks of 256 threads, or fewer if that is needed to occupy the GPU.
pub(super) fn launch(mut threads: Threads, items: Coarsening) -> Attempt<Launched> {
    let needed = threads_along(&threads, &items);
    let mut room = if are_scarce(&needed) { BLOCK_THREADS / 4 } else { BLOCK_THREADS };
    let (mut bindings, last) = (Vec::new(), threads.axes.len() - 1);
    for (axis, &needed) in needed.iter().enumerate() {
        let needed = (needed as u64).next_power_of_two() as i64;
        let size = match axis {
            _ if axis == last => room.min(if axis == 2 { 64 } else { room }),
            0 => needed.min(32),
            _ => needed.min(room),
        };
        room /= size;
        let (name, meaning) = match last {
            0 => ("BLOCK_THREADS", "threads per block"),
            _ => BLOCK_SIZES[axis],
        };
        let size =
            (axis == 0 || size > 1).then(|| threads.kernel.constant(name, size, &[], meaning));
        bindings.push(Binding {
            axis,
            threads: size.map(|it| (axis, it)),
            items: items_along(&items, axis).cloned(),
        });
    }
    threads.bind(&bindings)
}

/// The same, but it keeps a block that suits the axes, so that the host code's size stays the only one.
/// With `needs_constant`, it does so only if the kernel can name that size when it is compiled.
pub(super) fn launch_as_before(
    mut threads: Threads,
    items: Coarsening,
    needs_constant: bool,
) -> Attempt<Launched> {
    let kernel = &threads.kernel;
    let is_named = kernel.setting.names_its_block();
    let is_open = kernel.has_old_block();
    let is_pinned = is_named && kernel.fixed_block() == Some(kernel.setting.recorded_block());
    if !(is_pinned || is_open && (is_named || !needs_constant))
        || !old_block_suits(&threads, &items)
    {
        return launch(threads, items);
    }
    if needs_constant {
        threads.kernel.fix_block();
    }
    let (block, bounds) = (threads.kernel.block.clone(), threads.kernel.launch_bounds.clone());
    let binding = |(axis, size): (usize, &Expr)| Binding {
        axis,
        threads: Some((axis, size.clone())),
        items: items_along(&items, axis).cloned(),
    };
    let bindings = Vec::from_iter(block[..threads.axes.len()].iter().enumerate().map(binding));
    let (mut kernel, loops) = threads.bind(&bindings)?;
    (kernel.block, kernel.launch_bounds) = (block, bounds);
    if items.is_some() {
        fit_any_block(&mut kernel);
    }
    Ok((kernel, loops))
}

fn old_block_suits(threads: &Threads, items: &Coarsening) -> bool {
    let (needed, block) = (threads_along(threads, items), threads.kernel.setting.recorded_block());
    let (used, unused) = block.split_at(needed.len());
    let largest = if are_scarce(&needed) { BLOCK_THREADS / 2 } else { 2 * BLOCK_THREADS };
    let is_filled =
        |(&size, &needed): (&i64, &i64)| size.count_ones() == 1 && 1 < size && size <= needed;
    // Atomics are combined by a helper that needs a constant.
    let has_atomics =
        Study::of(&threads.kernel).footprint(&threads.kernel.body).has(Effects::ATOMIC);
    (BLOCK_THREADS / 2..=largest).contains(&block.iter().product())
        && block[0] >= 16
        && used.iter().zip(&needed).all(is_filled)
        && unused.iter().all(|&size| size == 1)
        && threads.axes.iter().all(|axis| axis.is_guarded())
        && !has_atomics
}
