//! Gives each thread's long loops to the threads above each other in a block. The lanes of a warp keep
//! neighbouring indices, so loads that walk down the columns of an array stay coalesced.
//!
//! ```text
//! if (j < n) {                                    if (in_range) for (i = threadIdx.y; i < m; i += SLICES) …
//!     for (i = 0; i < m; i++) sum += a[i][j];     sum = column_sum(sum);
//!     y[j] = sum;                                 if (in_range && threadIdx.y == 0) y[j] = sum;
//! }
//! ```

use super::axes::Threads;
use super::blocks::replace_builtin;
use super::domain::Domain;
use super::lift::Lift;
use super::teams::{Sharers, share_loops};
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Expr, Space, Stmt, Var};
use crate::builtin::study::{Counted, Study};

/// The block must go on to be `width` indices of the first axis by `height`. Gives the loops that are shared.
pub(crate) fn share_among_columns(
    threads: &mut Threads,
    [width, height]: [&Expr; 2],
) -> Attempt<Vec<Counted>> {
    let typical = threads.typical();
    let shared = share_loops(&mut threads.kernel, (height, Sharers::Column(width)), &typical)?;
    let lane = Expr::builtin(Builtin::ThreadIdx, 1);
    replace_builtin(&mut threads.kernel, (Builtin::ThreadIdx, 0), &lane);

    let study = Study::of(&threads.kernel);
    let domain = Domain::of(&study, threads);
    let loops = domain.steps.all().into_iter().filter_map(|it| study.counted(it));
    let counters = Vec::from_iter(loops.map(|it| it.counter));
    let is_common = |head: &Expr| {
        let is_same = |var: &Var| {
            let value = Expr::from(var);
            // Lifting declares the steps' variables anew, so the study does not know them.
            let is_name = var.space != Space::Register
                || domain.names.iter().any(|it| it.declared() == Some(var));
            counters.contains(var)
                || is_name
                    && domain.knows(&study, &value)
                    && !study.depends_on(&value, &threads.axes[0].index)
        };
        head.vars().all(is_same)
            && !head.nodes().contains(&&lane)
            && study.footprint_of(head).accesses.is_empty()
    };
    let mut kernel = threads.kernel.clone();
    let (in_range, declaration) = domain.in_range(&mut kernel, &domain.tests);
    let is_for_all = |stmt: &Stmt| stmt.line == 0 && stmt.bodies().is_empty();
    let lift = Lift {
        kernel: &kernel,
        study: &study,
        in_range: &in_range,
        is_for_all: &is_for_all,
        is_common: &is_common,
    };
    let body = [domain.names.clone(), vec![declaration], lift.list(&domain.steps)?].concat();
    threads.kernel = kernel.with_body(body);
    Ok(shared)
}
