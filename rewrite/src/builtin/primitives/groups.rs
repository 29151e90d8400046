//! Spells cooperative groups with the built-in variables and intrinsics that the other steps understand.
//!
//! ```text
//! row = warp.meta_group_rank();       row = threadIdx.x / 32;
//! v += warp.shfl_down(v, 1);          v += __shfl_down_sync(0xffffffffu, v, 1);
//! ```

use warpsmith_extractor::syntax::Type;
use warpsmith_syntax::tokens;

use super::tidy::remove_dead;
use crate::builtin::ir::{Body, Builtin, Effects, Expr, Kernel, Op, UNSIGNED, Var, is_warp_tile};
use crate::builtin::study::Study;

const WARP: i64 = 32;
const SHUFFLES: [&str; 4] = ["shfl", "shfl_up", "shfl_down", "shfl_xor"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Grid,
    Block,
    /// A tile of 32 threads of the block.
    Warp,
}

/// It changes nothing unless the recorded launch lies along x, in whole warps.
pub(crate) fn spell_out(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    let ([width, height, depth], grid) = (study.block(), study.grid());
    if width % WARP != 0 || height * depth != 1 {
        return;
    }
    let is_grid_a_line = grid[1] * grid[2] == 1;
    let (mut body, mut scopes) = (kernel.body.clone(), Vec::new());
    // An operand of a shuffle may ask a group too.
    for _ in 0..2 {
        body.replace(&mut |node| {
            let (scope, new) = query(node).or_else(|| shuffle(node))?;
            (scope != Scope::Grid || is_grid_a_line).then_some(())?;
            scopes.push(scope);
            Some(new)
        });
    }
    if scopes.is_empty() {
        return;
    }
    kernel.body = body;
    if !kernel.setting.has_fixed_block {
        kernel.assume("every block is a line of whole warps along x".to_owned());
    }
    if scopes.contains(&Scope::Grid) {
        kernel.assume("every grid is a line along x".to_owned());
    }
    remove_dead(kernel);
}

fn scope_of(var: &Var) -> Option<Scope> {
    match var.ty.name.rsplit("::").next() {
        _ if is_warp_tile(&var.ty) => Some(Scope::Warp),
        _ if var.is_thread_block() => Some(Scope::Block),
        last => (last == Some("grid_group")).then_some(Scope::Grid),
    }
}

/// What a call such as `block.thread_rank()` gives. Most are of static members, which the IR holds as text.
fn query(node: &Expr) -> Option<(Scope, Expr)> {
    matches!(node.op, Op::Opaque(_) | Op::Call(..) | Op::Member(_)).then_some(())?;
    let text = node.to_string();
    let words = Vec::from_iter(tokens::code(text.as_bytes()).iter().map(|it| it.text));
    let unqualified = words.strip_prefix(&[*words.first()?, "::"]).unwrap_or(&words);
    let (scope, asked) = match unqualified {
        ["this_grid", "(", ")", ".", asked @ ..] => (Scope::Grid, asked),
        ["this_thread_block", "(", ")", ".", asked @ ..] => (Scope::Block, asked),
        [name, ".", asked @ ..] => (scope_of(node.vars().find(|it| it.name == *name)?)?, asked),
        _ => return None,
    };
    let x = |builtin| Expr::builtin(builtin, 0);
    let wide = |builtin| x(builtin).cast("size_t", &Type::from_name("unsigned long"));
    let value = match (scope, asked) {
        (Scope::Grid, ["thread_rank", "(", ")"]) => {
            wide(Builtin::BlockIdx) * x(Builtin::BlockDim) + x(Builtin::ThreadIdx)
        }
        (Scope::Grid, ["size" | "num_threads", "(", ")"]) => {
            wide(Builtin::GridDim) * x(Builtin::BlockDim)
        }
        (Scope::Block, ["thread_rank", "(", ")"] | ["thread_index", "(", ")", ".", "x"]) => {
            x(Builtin::ThreadIdx)
        }
        (
            Scope::Block,
            ["size" | "num_threads", "(", ")"] | ["group_dim" | "dim_threads", "(", ")", ".", "x"],
        ) => x(Builtin::BlockDim),
        (Scope::Block, ["group_index", "(", ")", ".", axis]) => {
            Expr::builtin(Builtin::BlockIdx, "xyz".find(axis)?)
        }
        (Scope::Warp, ["thread_rank", "(", ")"]) => x(Builtin::ThreadIdx).binary("%", WARP),
        (Scope::Warp, ["size" | "num_threads", "(", ")"]) => Expr::unsigned(WARP),
        (Scope::Warp, ["meta_group_rank", "(", ")"]) => x(Builtin::ThreadIdx) / WARP,
        (Scope::Warp, ["meta_group_size", "(", ")"]) => x(Builtin::BlockDim) / WARP,
        (Scope::Warp, ["sync", "(", ")"]) => {
            Expr::call("__syncwarp", Effects::WARP, Vec::new(), &UNSIGNED)
        }
        _ => return None,
    };
    Some((scope, value))
}

fn shuffle(node: &Expr) -> Option<(Scope, Expr)> {
    let (Op::Call(name, _), [group, value, lane]) = node.parts() else { return None };
    // The intrinsics would widen a narrower value.
    let is_plain = value.ty.is_number() && value.ty.bytes() >= Some(4);
    (SHUFFLES.contains(&name.as_str()) && group.vars().any(|it| is_warp_tile(&it.ty)) && is_plain)
        .then_some(())?;
    let operands = vec![Expr::literal("0xffffffffu", &UNSIGNED), value.clone(), lane.clone()];
    Some((Scope::Warp, Expr::call(&format!("__{name}_sync"), Effects::WARP, operands, &node.ty)))
}
