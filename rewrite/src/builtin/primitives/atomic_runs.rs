//! Combines atomics whose address differs within a block, but not from one turn of a loop, or from one
//! lane, to the next.

use warpsmith_extractor::syntax::Type;

use super::atomics::{Atomic, OwnFold, is_one_threads, is_only_folded, may_meet_others};
use super::reduction::{folded_into, word};
use super::spelled_type;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Effects, Expr, Kernel, Kind, NodeId, Op, Stmt, UNSIGNED};
use crate::builtin::study::Study;

/// Gives how many addresses there were.
///
/// ```text
/// for (…) atomicAdd(&sums[i], x);       float own = 0;
///                                       for (…) own += x;
///                                       if (own != 0) atomicAdd(&sums[i], own);
/// ```
pub(crate) fn combine_in_loops(kernel: &mut Kernel) -> usize {
    let mut count = 0;
    // The outer loops come first, since they save the most.
    for id in super::counters::loops(kernel).into_iter().rev() {
        while let Some(next) = combine_in_loop(kernel, id) {
            (*kernel, count) = (next, count + 1);
        }
    }
    count
}

fn combine_in_loop(kernel: &Kernel, id: NodeId) -> Option<Kernel> {
    let (study, stmt) = (Study::of(kernel), kernel.statement(id).ok()?);
    let inside = study.footprint(stmt.alone());
    (!inside.returns && !inside.has(Effects::BARRIER | Effects::WARP)).then_some(())?;
    stmt.alone().all().into_iter().find_map(|inner| {
        let atomic = Atomic::of(inner)?;
        let address = study.resolve(atomic.address, &|var| inside.declared.contains(var))?;
        let is_legal = study.is_invariant(&address, &inside)
            && is_only_folded(&study, stmt.alone(), &address)
            && !may_meet_others(&study, stmt.alone(), &address, 1);
        is_legal.then_some(())?;
        let mut next = kernel.clone();
        let own = OwnFold::new(&mut next, &atomic, &address)?;
        let last = atomic.with(address, (&own.var).into());
        let pass_on = Stmt::when(own.has_terms(&own.var), vec![last]);
        next.splice(id, vec![own.declaration(), stmt.clone(), pass_on]).ok()?;
        own.take_over(&mut next, inner.id, &atomic)?;
        Some(next)
    })
}

/// Neighbouring lanes that turn out to have one address fold their values, and the first of them makes the
/// atomic. Gives the arrays.
pub(crate) fn combine_in_warps(kernel: &mut Kernel) -> Attempt<Vec<String>> {
    let (study, old) = (Study::of(kernel), kernel.clone());
    require!(
        !study.footprint(&old.body).has(Effects::ORDERED),
        "the kernel uses fences, volatile memory or the clock"
    );
    let (here, mut beside) = (study.typical(), study.typical());
    beside.thread[0] += 1;
    let mut arrays = Vec::new();
    for stmt in old.body.all() {
        let Some(atomic) = Atomic::of(stmt) else { continue };
        let place = atomic.place();
        let may_share = study.distance(&place, &here, &beside).is_none_or(|it| it == 0);
        let roots = study.pointee(atomic.address);
        let Some(root) = roots.first().filter(|it| it.shared().is_none()) else { continue };
        if !may_share
            || is_one_threads(&study, &old.body, stmt.id)
            || !is_only_folded(&study, &old.body, atomic.address)
        {
            continue;
        }
        let name = format!("{}<{}>", helper(kernel, &atomic), spelled_type(kernel, &place));
        let effects = Effects::ATOMIC | Effects::WARP | Effects::WRITES_ARGUMENTS;
        let call = Expr::call(&name, effects, atomic.call.args.clone(), &Type::from_name("void"));
        let mut combined = stmt.clone();
        combined.kind = Kind::Eval(call);
        kernel.splice(stmt.id, vec![combined])?;
        arrays.push(root.name().to_owned());
    }
    require!(!arrays.is_empty(), "no atomic may have one address in neighbouring lanes");
    arrays.sort();
    arrays.dedup();
    Ok(arrays)
}

fn helper(kernel: &mut Kernel, atomic: &Atomic<'_>) -> String {
    let names =
        ["T", "address", "value", "all", "lane", "starts", "later", "rest", "offset", "other"];
    let [ty, address, value, all, lane, starts, later, rest, offset, other] =
        names.map(|it| kernel.helper_local(it));
    let [own, term] = [&value, &other].map(|it| Expr::literal(it, &UNSIGNED));
    let step = folded_into(atomic.fold, own, term);
    let Op::Call(function, _) = &atomic.call.op else { return String::new() };
    let operation = function.trim_start_matches("atomic").to_lowercase();
    kernel.helper(&format!("{operation}_by_runs"), |name| {
        format!(
            "// One {function}, of their {}, for each run of neighbouring lanes that have one address.\n\
             template <typename {ty}>\n\
             __device__ __forceinline__ void {name}({ty}* {address}, {ty} {value}) {{\n\
             \x20   constexpr unsigned {all} = 0xffffffffu;\n\
             \x20   if (__activemask() == {all}) {{\n\
             \x20       const int {lane} = ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % 32;\n\
             \x20       const bool {starts} = __shfl_up_sync({all}, (size_t){address}, 1) != (size_t){address} || {lane} == 0;\n\
             \x20       const unsigned {later} = __ballot_sync({all}, {starts}) >> {lane} >> 1;\n\
             \x20       const int {rest} = {later} ? __ffs({later}) : 32 - {lane};  // of the run, from this lane on\n\
             \x20       #pragma unroll\n\
             \x20       for (int {offset} = 1; {offset} < 32; {offset} *= 2) {{\n\
             \x20           const {ty} {other} = __shfl_down_sync({all}, {value}, {offset});\n\
             \x20           if ({offset} < {rest}) {step};\n\
             \x20       }}\n\
             \x20       if (!{starts}) return;\n\
             \x20   }}\n\
             \x20   {function}({address}, {value});\n\
             }}",
            word(atomic.fold)
        )
    })
}
