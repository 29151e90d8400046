//! Lets a warp skip the turns of a loop that would do nothing, 32 at a time. All lanes then take the next
//! other turn together, so the loop may carry anything, and end early: a search, a list of neighbours, the
//! best few.
//!
//! ```text
//! for (k = 0; k < n; k++) {       for (k = 0; k < n; k++) {
//!                                     matches = __ballot_sync(…, test(k + threadIdx.x));
//!                                     if (matches == 0) { k += 31; continue; }
//!                                     k += __ffs(matches) - 1;
//!     if (test(k)) …                  if (test(k)) …
//! }                               }
//! ```

use crate::builtin::ir::{
    BOOL, Body, Builtin, Effects, Expr, INT, Kernel, Kind, Op, Stmt, UNSIGNED, Var,
};
use crate::builtin::study::{Counted, Study};

/// The statements that go before the body of the loop `stmt`, which runs over at most `range`. `threadIdx.x` must be the lane.
pub(super) fn skip_idle_turns(
    kernel: &mut Kernel,
    study: &Study,
    stmt: &Stmt,
    range: &Counted,
) -> Option<Vec<Stmt>> {
    let Counted { counter, test: in_range, body, .. } = range;
    (range.step.op == Op::Int(1)).then_some(())?;
    let (branch, before) = body[..=body.iter().rposition(|it| !it.is_inert())?].split_last()?;
    let tests = tests_of(branch)?;
    let mut probe = before.to_vec();
    probe.extend(stmt.exprs().into_iter().take(1).chain([&tests]).cloned().map(Stmt::eval));
    let done = study.footprint(&probe);
    let only_looks = done.carried().next().is_none()
        && done.stores().next().is_none()
        && !done.jumps()
        && (Effects::READS_ARGUMENTS | Effects::READS_ELSEWHERE).contains(done.effects);
    (only_looks && !done.accesses.is_empty()).then_some(())?;

    let name = kernel.local_name(&format!("own_{}", counter.name));
    let own = counter.changed(|it| it.name = name);
    let is_match = kernel.local("is_match", "bool", &BOOL);
    let matches = kernel.local("matches", "const unsigned", &UNSIGNED);
    let verdict = Stmt::eval(Expr::from(&is_match).assign(None, tests));
    let mut probe = [before, verdict.alone()].concat().duplicate();
    probe.substitute(counter, &Expr::from(&own));
    let vote = vec![Expr::literal("0xffffffffu", &UNSIGNED), (&is_match).into()];
    let first_match = Expr::call("__ffs", Effects::empty(), vec![(&matches).into()], &INT) - 1;
    let advance = |by: Expr| Stmt::eval(Expr::from(counter).assign(Some("+"), by));
    Some(vec![
        Stmt::declare(&own, lanes_turn(counter))
            .under("// Each lane tests one of the next 32 iterations. The warp skips to the first that passes."),
        Stmt::declare(&is_match, Expr::literal("false", &BOOL)),
        Stmt::when(in_range.clone().with(counter, &(&own).into()), probe),
        Stmt::declare(&matches, Expr::call("__ballot_sync", Effects::WARP, vote, &UNSIGNED)),
        Stmt::when(Expr::from(&matches).binary("==", 0), vec![advance(31.into()), Stmt::new(Kind::Continue)]),
        advance(first_match),
    ])
}

fn lanes_turn(counter: &Var) -> Expr {
    Expr::from(counter) + Expr::builtin(Builtin::ThreadIdx, 0).cast("int", &INT)
}

/// What holds if any branch of an `if` and its `else if`s is taken. `None` if it has a last `else`.
fn tests_of(stmt: &Stmt) -> Option<Expr> {
    let Kind::If { test, otherwise, .. } = &stmt.kind else { return None };
    match &otherwise[..] {
        [] => Some(test.clone()),
        [next] => Some(test.clone().binary("||", tests_of(next)?)),
        _ => None,
    }
}
