//! Writes each `Reduce` as a call of a helper that shuffles.

use warpsmith_extractor::syntax::{Type, TypeKind};

use crate::Move;
use crate::builtin::ir::{
    Body, Builtin, Effects, Expr, Fold, Group, Kernel, Kind, Op, Stmt, UNSIGNED, Var,
    WAIT_FOR_EARLIER_CALL,
};
use crate::builtin::study::Study;

pub(crate) fn combined(fold: Fold, left: Expr, right: Expr) -> Expr {
    let ty = left.ty.clone();
    match fold {
        Fold::Sum => left.binary("+", right),
        Fold::And => left.binary("&", right),
        Fold::Or => left.binary("|", right),
        Fold::Xor => left.binary("^", right),
        Fold::Max | Fold::Min => {
            // CUDA's overloads are ambiguous for operands of two types.
            let right = if right.ty.kind == ty.kind { right } else { right.cast(&ty.name, &ty) };
            Expr::call(word(fold), Effects::empty(), vec![left, right], &ty)
        }
    }
}

/// The assignment that folds `term` into `total`.
pub(crate) fn folded_into(fold: Fold, total: Expr, term: Expr) -> Expr {
    match fold {
        Fold::Sum => total.assign(Some("+"), term),
        _ => total.clone().assign(None, combined(fold, total, term)),
    }
}

/// The value that changes nothing when it is folded in. `None` if a template's types would need others.
pub(crate) fn identity(kernel: &Kernel, fold: Fold, ty: &Type) -> Option<Expr> {
    let text = match (fold, ty.kind) {
        (Fold::Sum | Fold::Or | Fold::Xor, _) => return Some(Expr::int(0)),
        _ if kernel.setting.has_type_parameters() => return None,
        (Fold::Max, TypeKind::Integer { is_signed: false, .. }) => return Some(Expr::int(0)),
        (Fold::And, _) | (Fold::Min, TypeKind::Integer { is_signed: false, .. }) => {
            format!("~({})0", ty.name)
        }
        (Fold::Max, TypeKind::Integer { bytes: 4, .. }) => "(-2147483647 - 1)".to_owned(),
        (Fold::Min, TypeKind::Integer { bytes: 4, .. }) => "2147483647".to_owned(),
        _ => return None,
    };
    Some(Expr::literal(&text, ty))
}

pub(crate) fn word(fold: Fold) -> &'static str {
    match fold {
        Fold::Sum => "sum",
        Fold::Max => "max",
        Fold::Min => "min",
        Fold::And => "and",
        Fold::Or => "or",
        Fold::Xor => "xor",
    }
}

pub(crate) fn lower(kernel: &mut Kernel) {
    let reductions: Vec<Stmt> = kernel
        .body
        .all()
        .into_iter()
        .filter(|it| matches!(it.kind, Kind::Reduce { .. }))
        .cloned()
        .collect();
    for mut stmt in reductions {
        let Kind::Reduce { total, value, fold, group } = stmt.kind.clone() else { continue };
        kernel.makes(Move::Interchange);
        let is_one_warp =
            kernel.fixed_block().is_some_and(|sizes| sizes.iter().product::<i64>() == 32);
        let is_warp = group == Group::Warp || is_one_warp;
        let (args, ty) = (vec![value], total.base_type());
        let name = if is_warp {
            format!("{}<{ty}>", warp_helper(kernel, fold))
        } else {
            let thread = kernel.thread_number();
            format!("{}<{}, {ty}>", block_helper(kernel, fold, &thread), kernel.threads())
        };
        let (name, args) = match is_warp && fold == Fold::Sum && has_toolkits_sum(kernel) {
            true => toolkits_sum(kernel, &args[0], &total),
            false => (name, args),
        };
        let call = Expr::new(Op::Call(name, Effects::WARP | Effects::BARRIER), args, &total.ty);
        stmt.kind = Kind::Declare(total, Some(call));
        // A block's reduction is also a barrier, which the code after it may count on.
        let wait = Stmt::eval(Expr::call("__syncwarp", Effects::WARP, Vec::new(), &UNSIGNED));
        let needs_wait = uses_shared(kernel) && (is_one_warp || group == Group::Warp);
        let _ =
            kernel.splice(stmt.id, [stmt].into_iter().chain(needs_wait.then_some(wait)).collect());
    }
}

/// It needs a value of exactly its type, which a template cannot promise.
fn has_toolkits_sum(kernel: &Kernel) -> bool {
    kernel.setting.has_macro("_COOPERATIVE_GROUPS_REDUCE_H")
        && !kernel.setting.has_type_parameters()
}

/// The function and arguments for a warp's sum by cooperative groups.
fn toolkits_sum(kernel: &Kernel, value: &Expr, total: &Var) -> (String, Vec<Expr>) {
    let (groups, ty) = (kernel.setting.name_of_groups(), total.base_type());
    let value = if value.ty.kind == total.ty.kind {
        value.clone()
    } else {
        value.clone().cast(&ty, &total.ty)
    };
    let [warp, plus] = [
        format!("{groups}::tiled_partition<32>({groups}::this_thread_block())"),
        format!("{groups}::plus<{ty}>()"),
    ]
    .map(|text| Expr::literal(&text, &UNSIGNED));
    (format!("{groups}::reduce"), vec![warp, value, plus])
}

fn uses_shared(kernel: &Kernel) -> bool {
    Study::of(kernel).footprint(&kernel.body).uses_shared()
}

/// The fold of `value` over the `lanes` neighbours in `mask`, or with none over a whole warp.
pub(crate) fn over_lanes(
    kernel: &mut Kernel,
    fold: Fold,
    [lanes, value]: [&Expr; 2],
    mask: Option<&Var>,
) -> Expr {
    let name = match mask {
        Some(_) => instance(&lanes_helper(kernel, fold), &[lanes], value),
        None => instance(&warp_helper(kernel, fold), &[], value),
    };
    let operands = [value.clone()].into_iter().chain(mask.map(Expr::from)).collect();
    Expr::call(&name, Effects::WARP, operands, &value.ty)
}

/// The same over a block, which is a line of `threads`.
pub(crate) fn over_block(kernel: &mut Kernel, fold: Fold, [threads, value]: [&Expr; 2]) -> Expr {
    let helper = block_helper(kernel, fold, &Expr::builtin(Builtin::ThreadIdx, 0));
    let effects = Effects::WARP | Effects::BARRIER | Effects::THREAD_IDX;
    Expr::call(&instance(&helper, &[threads], value), effects, vec![value.clone()], &value.ty)
}

/// The same over a column of a block that is `height` by `width` threads.
pub(crate) fn over_column(
    kernel: &mut Kernel,
    fold: Fold,
    [height, width, value]: [&Expr; 3],
) -> Expr {
    let name = instance(&column_helper(kernel, fold), &[height, width], value);
    Expr::call(&name, Effects::BARRIER | Effects::THREAD_IDX, vec![value.clone()], &value.ty)
}

/// The helper with its template arguments. The type is among them if the author has spelled it.
fn instance(helper: &str, sizes: &[&Expr], value: &Expr) -> String {
    let is_spelled =
        |var: &&Var| var.ty.is_number() && !var.specifiers.is_empty() && !var.has_specifier("auto");
    let ty = value.as_var().filter(is_spelled).map(|var| var.base_type());
    let args = Vec::from_iter(sizes.iter().map(|it| it.to_string()).chain(ty));
    if args.is_empty() { helper.to_owned() } else { format!("{helper}<{}>", args.join(", ")) }
}

fn step(fold: Fold, left: &str, right: &str) -> String {
    let ty = &*UNSIGNED;
    folded_into(fold, Expr::literal(left, ty), Expr::literal(right, ty)).to_string()
}

fn lanes_helper(kernel: &mut Kernel, fold: Fold) -> String {
    let [lanes, ty, value, mask, offset] =
        ["LANES", "T", "value", "mask", "offset"].map(|it| kernel.helper_local(it));
    let step = step(fold, &value, &format!("__shfl_xor_sync({mask}, {value}, {offset})"));
    kernel.helper(&format!("lanes_{}", word(fold)), |name| {
        format!(
            "// Returns the {} over a group of {lanes} adjacent lanes to each of them.\n\
             template <int {lanes}, typename {ty}>\n\
             __device__ __forceinline__ {ty} {name}({ty} {value}, unsigned {mask}) {{\n\
             \x20   #pragma unroll\n\
             \x20   for (int {offset} = {lanes} / 2; {offset} > 0; {offset} /= 2) {{\n\
             \x20       {step};\n\
             \x20   }}\n\
             \x20   return {value};\n\
             }}",
            word(fold)
        )
    })
}

fn warp_helper(kernel: &mut Kernel, fold: Fold) -> String {
    let [ty, value, offset] = ["T", "value", "offset"].map(|it| kernel.helper_local(it));
    let step = step(fold, &value, &format!("__shfl_xor_sync(0xffffffffu, {value}, {offset})"));
    kernel.helper(&format!("warp_{}", word(fold)), |name| {
        format!(
            "// Returns the {} over the warp to every lane.\n\
             template <typename {ty}>\n\
             __device__ __forceinline__ {ty} {name}({ty} {value}) {{\n\
             \x20   for (int {offset} = 16; {offset} > 0; {offset} /= 2) {{\n\
             \x20       {step};\n\
             \x20   }}\n\
             \x20   return {value};\n\
             }}",
            word(fold)
        )
    })
}

/// `thread` is a thread's number in the block.
fn block_helper(kernel: &mut Kernel, fold: Fold, thread: &Expr) -> String {
    let over_warp = warp_helper(kernel, fold);
    let names = ["BLOCK", "T", "value", "thread", "partials", "warp"];
    let [threads, ty, value, number, parts, warp] = names.map(|it| kernel.helper_local(it));
    let (thread, numbering) = match thread.op {
        Op::Builtin(Builtin::ThreadIdx, 0) => (thread.to_string(), String::new()),
        _ => {
            let formula = "(threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x";
            (number.clone(), format!("    const unsigned {number} = {formula};\n"))
        }
    };
    let step = step(fold, &value, &format!("{parts}[{warp}]"));
    kernel.helper(&format!("whole_block_{}", word(fold)), |name| {
        format!(
            "// Returns the {} over the block to every thread. All threads must call it.\n\
             template <int {threads}, typename {ty}>\n\
             __device__ __forceinline__ {ty} {name}({ty} {value}) {{\n\
             \x20   __shared__ {ty} {parts}[{threads} / 32];\n\
             {numbering}\
             \x20   {value} = {over_warp}<{ty}>({value});\n\
             {WAIT_FOR_EARLIER_CALL}\
             \x20   if ({thread} % 32 == 0) {parts}[{thread} / 32] = {value};\n\
             \x20   __syncthreads();\n\
             \x20   {value} = {parts}[0];\n\
             \x20   #pragma unroll\n\
             \x20   for (int {warp} = 1; {warp} < {threads} / 32; {warp}++) {{\n\
             \x20       {step};\n\
             \x20   }}\n\
             \x20   return {value};\n\
             }}",
            word(fold)
        )
    })
}

fn column_helper(kernel: &mut Kernel, fold: Fold) -> String {
    let names = ["HEIGHT", "WIDTH", "T", "value", "partials", "stride"];
    let [height, width, ty, value, parts, gap] = names.map(|it| kernel.helper_local(it));
    let own = format!("{parts}[threadIdx.y][threadIdx.x]");
    let step = step(fold, &own, &format!("{parts}[threadIdx.y + {gap}][threadIdx.x]"));
    kernel.helper(&format!("column_{}", word(fold)), |name| {
        format!(
            "// Returns the {} over the threads with this threadIdx.x. All threads must call it.\n\
             template <int {height}, int {width}, typename {ty}>\n\
             __device__ __forceinline__ {ty} {name}({ty} {value}) {{\n\
             \x20   __shared__ {ty} {parts}[{height}][{width}];\n\
             {WAIT_FOR_EARLIER_CALL}\
             \x20   {own} = {value};\n\
             \x20   __syncthreads();\n\
             \x20   for (int {gap} = {height} / 2; {gap} > 0; {gap} /= 2) {{\n\
             \x20       if (threadIdx.y < {gap}) {step};\n\
             \x20       __syncthreads();\n\
             \x20   }}\n\
             \x20   return {parts}[0][threadIdx.x];\n\
             }}",
            word(fold)
        )
    })
}
