//! Small steps from one kernel to another that gives the same results. Each tests its own legality,
//! and declines with the reason.
//!
//! The threads of a block between two barriers, and the blocks of a grid, may run in any order in a
//! kernel that does not race. So the steps that only move those need no dependence test.

pub(super) mod atomic_runs;
pub(super) mod atomics;
pub(super) mod axes;
pub(super) mod bins;
pub(super) mod blocks;
pub(super) mod columns;
pub(super) mod counters;
pub(super) mod dealt;
pub(super) mod dissolve;
mod domain;
mod element;
pub(super) mod first_thread;
pub(super) mod fuse;
pub(super) mod fuse_loops;
pub(super) mod groups;
mod guards;
pub(super) mod inline;
mod interior;
pub(super) mod interleave;
pub(super) mod jam;
mod lift;
mod loop_axis;
pub(super) mod memory;
pub(super) mod own_bins;
pub(super) mod positions;
pub(super) mod powers;
pub(super) mod promote;
mod quotients;
pub(super) mod reciprocals;
pub(super) mod reduction;
pub(super) mod reorder;
mod restride;
pub(super) mod rows;
mod scan;
pub(super) mod second_pass;
pub(super) mod serial;
mod skip_ahead;
pub(super) mod specialize;
pub(super) mod stage;
pub(super) mod tables;
pub(super) mod teams;
pub(super) mod tidy;
pub(super) mod tiles;
pub(super) mod transpose;
pub(super) mod two_passes;
pub(super) mod unflatten;
pub(super) mod unmask;
pub(super) mod unstage;
mod unstride;
pub(super) mod untile;
pub(super) mod windows;

use super::ir::{Expr, Kernel, Op, Var, element_of};

/// Static shared memory is limited to this on every GPU.
pub(super) const SHARED_BYTES: i64 = 48 << 10;

/// The type of `value` in words that hold for every instantiation. `value` must be valid where they go.
pub(super) fn spelled_type(kernel: &Kernel, value: &Expr) -> String {
    let named = match value.parts() {
        (Op::Var(var), _) if var.ty.is_number() => Some(var),
        (Op::Index | Op::Deref, [whole, ..]) => {
            whole.as_var().filter(|var| element_of(&var.ty).name == value.ty.name)
        }
        _ => None,
    };
    let is_plain = |spelled: &String| !spelled.is_empty() && spelled != "auto";
    match named
        .filter(|var| var.ty.is_number() || var.prefix.contains('*') || !var.suffix.is_empty())
    {
        Some(var) if is_plain(&var.base_type()) => var.base_type(),
        _ if kernel.setting.has_type_parameters() => format!("std::decay_t<decltype({value})>"),
        _ => value.ty.name.clone(),
    }
}

/// A new variable of a loop counter's type.
fn like_counter(kernel: &mut Kernel, counter: &Var, wish: &str) -> Var {
    let is_spelled = !counter.specifiers.is_empty() && !counter.has_specifier("auto");
    let spelled = if is_spelled { counter.base_type() } else { counter.ty.name.clone() };
    kernel.local(wish, &spelled, &counter.ty)
}
