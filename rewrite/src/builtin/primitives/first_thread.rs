//! Shares the long loops that a block's first thread runs while the others wait.

use super::atomics::picks_first_thread;
use super::reduction::common_lists;
use super::teams::{Sharers, is_wait, join_leaders, lane, shared_out};
use super::tidy::inline_scopes;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Effects, Expr, Kernel, Kind, Op, Stmt};
use crate::builtin::study::{Counted, Mode, Source, Study, Variance};

/// The first warp, or for a long loop the whole block, does what the first thread did alone. Gives the loops
/// that are shared.
///
/// ```text
/// if (threadIdx.x == 0) {                 if (threadIdx.x < 32) {
///     for (k = 0; k < n; k++) …               for (k = threadIdx.x; k < n; k += 32) …
/// ```
pub(crate) fn share_first_threads_loops(kernel: &mut Kernel) -> Attempt<Vec<Counted>> {
    kernel.fix_block();
    let (study, old) = (Study::of(kernel), kernel.clone());
    let [width, height, depth] = study.block();
    let variance = Variance::of(&study, &old.body, Source::Threads);
    let (mut all, mut obstacle) =
        (Vec::new(), "the first thread has no loop of its own".to_owned());
    for stmt in common_lists(&variance, &old.body).into_iter().flatten() {
        let Kind::If { test, then, otherwise } = &stmt.kind else { continue };
        let loops = Vec::from_iter(then.all().into_iter().filter_map(|it| study.counted(it)));
        if loops.is_empty() || !otherwise.is_empty() || !picks_first_thread(&study, &old, test) {
            continue;
        }
        require!(width % 32 == 0 && height * depth == 1, "the block is not a line of whole warps");
        let inside = study.footprint(then);
        let is_threads_own = |node: &&Expr| match &node.op {
            Op::Var(var) => variance.has(var) && !inside.declared.contains(var),
            op => matches!(op, Op::Builtin(Builtin::ThreadIdx, _)),
        };
        let binding = Effects::THREAD_IDX | Effects::BARRIER | Effects::WARP | Effects::ORDERED;
        if inside.has(binding) || inside.jumps() || then.nodes().iter().any(is_threads_own) {
            obstacle = format!("the code under line {} needs the first thread itself", stmt.line);
            continue;
        }
        let typical = study.typical();
        let is_long = loops.iter().any(|it| study.trips(it, &typical) >= Some(2 * width));
        let team =
            if is_long { (&old.block[0], Sharers::Block) } else { (&32.into(), Sharers::Warp) };
        match shared_out(kernel, then, team, &typical) {
            Ok((body, shared)) => {
                let mut new = stmt.clone();
                new.kind = match team.1 {
                    Sharers::Warp => Stmt::when(lane().binary("<", 32), body).kind,
                    _ => Kind::Block(body),
                };
                // Others now make accesses that were in order with the first thread's own.
                let in_loops = shared.iter().flat_map(|it| study.footprint(&it.body).accesses);
                let loads = inside.accesses.iter().filter(|it| it.mode == Mode::Read).cloned();
                let must_wait = in_loops.chain(loads).any(|it| study.is_stored(&it.root));
                let wait = || must_wait.then(|| Stmt::new(Kind::Barrier));
                kernel.splice(stmt.id, wait().into_iter().chain([new]).chain(wait()).collect())?;
                all.extend(shared);
            }
            Err(why) => obstacle = why,
        }
    }
    require!(!all.is_empty(), "{obstacle}");
    inline_scopes(kernel);
    join_leaders(kernel);
    kernel.body.pop_if(|last| is_wait(last));
    Ok(all)
}
