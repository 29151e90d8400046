//! Gives each thread's long loops to a row of lanes.

use super::reduction::row_mask;
use crate::builtin::Attempt;
use crate::builtin::ir::{BOOL, Builtin, Effects, Expr, Fold, Group, INT, Kernel, Kind, Stmt};
use crate::builtin::study::Access;
use crate::builtin::study::{Counted, Point, Study};

/// A shorter loop does not pay for the shuffles after it.
const LEAST_TRIPS: i64 = 16;

/// The kernel must go on to be launched with `lanes` threads along `x`, which all stand for one old
/// thread. Gives the most turns of a loop that is shared, if that is known.
///
/// ```text
/// for (k = 0; k < n; k++) sum += …;       for (k = threadIdx.x; k < n; k += lanes) sum += …;
/// y[i] = sum;                             sum = reduce(sum);
///                                         if (threadIdx.x == 0) y[i] = sum;
/// ```
pub(crate) fn share_loops(
    kernel: &mut Kernel,
    lanes: &Expr,
    typical: &Point,
) -> Attempt<Vec<Counted>> {
    let (study, body) = (Study::of(kernel), kernel.body.clone());
    let whole = study.footprint(&body);
    let is_read = |store: &Access<'_>| {
        whole.accesses.iter().filter(|it| it.root.may_overlap(&store.root)).count() > 1
    };
    let must_wait = whole.stores().any(is_read);
    let mut team = Team {
        study: &study,
        kernel,
        lanes,
        typical,
        must_wait,
        shared: Vec::new(),
        obstacle: None,
    };
    let body = team.list(&body)?;
    let Team { shared, obstacle, .. } = team;
    require!(
        !shared.is_empty(),
        "{}",
        obstacle.unwrap_or_else(|| "no thread has a long loop".into())
    );
    kernel.body = body;
    if let Some(assumption) = study.no_overlap() {
        kernel.assume(assumption);
    }
    Ok(shared)
}

struct Team<'a> {
    study: &'a Study,
    kernel: &'a mut Kernel,
    lanes: &'a Expr,
    typical: &'a Point,
    /// Whether one lane may use what another stores.
    must_wait: bool,
    shared: Vec<Counted>,
    obstacle: Option<String>,
}

fn lane() -> Expr {
    Expr::builtin(Builtin::ThreadIdx, 0)
}

impl Team<'_> {
    fn list(&mut self, list: &[Stmt]) -> Attempt<Vec<Stmt>> {
        let mut new = Vec::new();
        for stmt in list {
            let own = self.study.footprint(stmt.alone());
            let has_effects = own.stores().next().is_some() || own.has(Effects::OUTPUT);
            let mut code = match self.share(stmt) {
                Some(code) => code,
                None if stmt.bodies().is_empty() && has_effects => {
                    let is_only_a_store =
                        own.written.is_empty() && own.declared.is_empty() && !own.jumps();
                    require!(is_only_a_store, "line {} both stores and sets a variable", stmt.line);
                    vec![Stmt::when(lane().binary("==", 0), vec![stmt.clone()])]
                }
                None => {
                    let in_head = stmt
                        .exprs()
                        .into_iter()
                        .any(|it| self.study.footprint_of(it).stores().next().is_some());
                    require!(!in_head, "the test on line {} stores", stmt.line);
                    let mut stmt = stmt.clone();
                    for body in stmt.bodies_mut() {
                        *body = self.list(body)?;
                    }
                    new.push(stmt);
                    continue;
                }
            };
            if has_effects && self.must_wait {
                let wait = || {
                    Stmt::eval(Expr::call(
                        "__syncwarp",
                        Effects::WARP,
                        vec![row_mask(self.lanes)],
                        &BOOL,
                    ))
                };
                code = [vec![wait()], code, vec![wait()]].concat();
            }
            new.extend(code);
        }
        Ok(new)
    }

    fn share(&mut self, stmt: &Stmt) -> Option<Vec<Stmt>> {
        let counted = self.study.counted(stmt)?;
        (self.study.trips(&counted, self.typical).is_none_or(|trips| trips >= LEAST_TRIPS))
            .then_some(())?;
        let folds = self
            .study
            .require_independent_turns(&counted)
            .and_then(|()| self.study.folds(&counted));
        let folds = folds.map_err(|why| self.obstacle.get_or_insert(why).clone()).ok()?;
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (var, &fold) in &folds {
            if matches!(fold, Fold::Sum | Fold::Xor) {
                let clear = Stmt::eval(Expr::from(var).assign(None, 0.into()));
                before.push(Stmt::when(lane().binary("!=", 0), vec![clear]));
            }
            let spelled = format!("const {}", super::spelled_type(self.kernel, &var.into()));
            let total = self.kernel.local(&format!("{}_of_row", var.name), &spelled, &var.ty);
            let keep = Stmt::eval(Expr::from(var).assign(None, (&total).into()));
            after.extend([
                Stmt::new(Kind::Reduce { total, value: var.into(), fold, group: Group::Row }),
                keep,
            ]);
        }
        // The loop may start below zero.
        let own = lane().cast("int", &INT) * counted.step.clone();
        let range = [
            counted.first.clone() + own,
            counted.bound.clone(),
            counted.step.clone() * self.lanes.clone(),
        ];
        let mut shared = stmt.clone();
        shared.kind = Stmt::counted(&counted.counter, range, counted.body.clone()).kind;
        self.shared.push(counted);
        Some([before, vec![shared], after].concat())
    }
}
