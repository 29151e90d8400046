//! What the common remarks mean, and what to do about them.

use crate::{Kind, Remark};

/// A pass, words of which the remark's name must hold one, and the advice. The first match counts.
const ADVICE: [(&str, &[&str], &str); 24] = [
    (
        "inline",
        &["NoDefinition"],
        "The callee's body is in another file. If the call is hot, move the body to a header or link with -flto.",
    ),
    (
        "inline",
        &["TooCostly", "IncreaseCost"],
        "The callee is larger than the inliner allows. If the call is hot, move its rare paths into a function of their own.",
    ),
    (
        "inline",
        &[""],
        "The callee is marked noinline, is recursive, or was built without optimization. Check -O and its attributes.",
    ),
    (
        "gvn",
        &["LoadClobbered"],
        "A value is loaded again because a store or call in between might change it. Keep it in a local, or mark the pointers __restrict__.",
    ),
    (
        "licm",
        &["Invalidated"],
        "A load stays in the loop because the loop might write to its address. Read it into a local first, or mark the pointers __restrict__.",
    ),
    (
        "licm",
        &["CondExecuted"],
        "A load stays in the loop because it runs only under a condition. If it is always safe, read it before the loop.",
    ),
    (
        "loop-vectorize",
        &["UnsafeDep", "UnsafeMemDep"],
        "An iteration may read what another writes. Split the loop, or write to a separate array.",
    ),
    (
        "loop-vectorize",
        &["CantIdentifyArrayBounds", "CantReorderMemOps"],
        "The arrays might overlap, and that cannot be tested before the loop. Mark the pointers __restrict__.",
    ),
    (
        "loop-vectorize",
        &["CantReorderFPOps"],
        "Vectorizing would add the floats in another order. If that is acceptable, use `#pragma omp simd reduction` or -fassociative-math.",
    ),
    (
        "loop-vectorize",
        &["CantComputeNumberOfIterations", "EarlyExit", "Uncountable"],
        "The number of iterations is not known when the loop starts. Compute the bound first, and move breaks out.",
    ),
    (
        "loop-vectorize",
        &["Libcall", "Call"],
        "The loop makes a call that has no vector form. Inline it; for math functions, try -fno-math-errno or -fveclib.",
    ),
    (
        "loop-vectorize",
        &["CantVectorize"],
        "The loop holds an operation with no vector form, such as a call or a volatile or atomic access. Move it into a loop of its own.",
    ),
    (
        "loop-vectorize",
        &["CFG", "Switch"],
        "The loop's branches cannot become selects. Simplify them, or move the rare case into a loop of its own.",
    ),
    (
        "loop-vectorize",
        &["NonReductionValue"],
        "A value passes from one iteration to the next, and is no plain sum, product, minimum or maximum. Compute it in a loop of its own.",
    ),
    (
        "loop-vectorize",
        &["NotBeneficial"],
        "Vector code looked no faster, often because of strided or indirect accesses. Make the inner loop walk memory in order, and set -march.",
    ),
    (
        "loop-vectorize",
        &[""],
        "The loop stays scalar. An analysis remark on the same loop gives the reason.",
    ),
    (
        "loop-distribute",
        &[""],
        "The loop was not split as asked. An analysis remark on the same loop gives the reason.",
    ),
    (
        "slp-vectorizer",
        &[""],
        "Neighbouring scalar operations were not packed into one. This rarely matters outside a hot loop.",
    ),
    (
        "regalloc",
        &[""],
        "Values are copied or spilled for lack of registers. If the loop is hot, split it, or unroll it less.",
    ),
    (
        "loop-unroll",
        &[""],
        "The loop was not unrolled as asked. Give it a bound that is known at compile time, or a smaller factor.",
    ),
    (
        "transform-warning",
        &[""],
        "A pragma asked for a transformation that could not be made. Other remarks on the loop give the reason.",
    ),
    (
        "openmp-opt",
        &["OMP112", "OMP113"],
        "A local variable may be shared with other threads, so it moved to slow memory. Do not pass its address to functions that the compiler cannot see.",
    ),
    (
        "openmp-opt",
        &["OMP121", "OMP13"],
        "Serial code inside the target region keeps it in the slower generic mode. Combine the constructs: `target teams distribute parallel for`.",
    ),
    (
        "libomptarget",
        &["Copy"],
        "Each copy crosses the bus. If it repeats, keep the data on the device with `target data` around the loop.",
    ),
];

pub(crate) fn advice(remark: &Remark) -> Option<&'static str> {
    let is_reason =
        remark.kind == Kind::Analysis && ["loop-vectorize", "openmp-opt"].contains(&&*remark.pass);
    let applies = is_reason || matches!(remark.kind, Kind::Missed | Kind::Failure | Kind::Runtime);
    let fits = |(pass, names, _): &&(&str, &[&str], &str)| {
        *pass == remark.pass
            && names
                .iter()
                .any(|name| remark.name.contains(name) && !(is_reason && name.is_empty()))
    };
    ADVICE.iter().filter(|_| applies).find(fits).map(|(.., advice)| *advice)
}
