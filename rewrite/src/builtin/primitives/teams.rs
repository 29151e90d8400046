//! Gives each thread's long loops to a row of lanes.

use std::collections::BTreeMap;

use super::reduction::{over_block, over_column, over_lanes};
use super::scan::scanned_by_warp;
use super::skip_ahead::skip_idle_turns;
use super::stage::always_evaluated;
use super::tidy::join_branches;
use crate::builtin::Attempt;
use crate::builtin::ir::{
    BOOL, Body, Builtin, Effects, Expr, Fold, INT, Kernel, Kind, NodeId, Op, Stmt, UNSIGNED, Var,
};
use crate::builtin::study::{Access, Choice, Counted, Folded, Point, Study};

/// A shorter loop does not pay for the shuffles after it.
const LEAST_TRIPS: i64 = 16;

/// Taken for a loop whose length depends on data.
pub(crate) const UNKNOWN_TRIPS: i64 = 256;

/// The threads that stand for one old thread.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharers<'a> {
    /// All or part of one.
    Warp,
    Block,
    /// Those above each other in a block of this width. See [`super::columns`].
    Column(&'a Expr),
}

/// The kernel must go on to be launched with `lanes` threads along `x`, which all stand for one old
/// thread. Gives the loops that are shared.
///
/// ```text
/// for (k = 0; k < n; k++) sum += …;       for (k = threadIdx.x; k < n; k += lanes) sum += …;
/// y[i] = sum;                             sum = reduce(sum);
///                                         if (threadIdx.x == 0) y[i] = sum;
/// ```
pub(crate) fn share_loops(
    kernel: &mut Kernel,
    team: (&Expr, Sharers<'_>),
    typical: &Point,
) -> Attempt<Vec<Counted>> {
    let (body, shared) = shared_out(kernel, &kernel.body.clone(), team, typical)?;
    kernel.body = body;
    join_leaders(kernel);
    drop_last_wait(&mut kernel.body);
    Ok(shared)
}

/// `body` as a team runs it, and the loops that it shares.
pub(super) fn shared_out(
    kernel: &mut Kernel,
    body: &[Stmt],
    (lanes, sharers): (&Expr, Sharers<'_>),
    typical: &Point,
) -> Attempt<(Vec<Stmt>, Vec<Counted>)> {
    let study = Study::of(kernel);
    let whole = study.footprint(body);
    let is_read = |store: &Access<'_>| {
        whole.accesses.iter().filter(|it| it.root.may_overlap(&store.root)).count() > 1
    };
    let must_wait = whole.stores().any(is_read);
    // The compiler moves the loads of a `__restrict__` pointer across a wait, and so misses another lane's store.
    let passed_through =
        whole.stores().filter(|it| is_read(it)).filter_map(|it| it.root.parameter());
    kernel.unrestricted.extend(passed_through.cloned());
    // A whole warp needs no mask.
    let mask = (sharers == Sharers::Warp && lanes.op != Op::Int(32))
        .then(|| kernel.local("team_mask", "const unsigned", &UNSIGNED));
    let wait = match sharers {
        Sharers::Warp => {
            let mask = mask.iter().map(Expr::from).collect();
            Stmt::eval(Expr::call("__syncwarp", Effects::WARP, mask, &BOOL))
        }
        Sharers::Block | Sharers::Column(_) => Stmt::new(Kind::Barrier),
    };
    let mut team = Team {
        sharers,
        wait: must_wait.then_some(&wait),
        study: &study,
        kernel,
        lanes,
        mask: mask.as_ref(),
        typical,
        shared: Vec::new(),
        obstacle: None,
    };
    let mut body = team.list(body)?;
    let Team { shared, obstacle, .. } = team;
    require!(
        !shared.is_empty(),
        "{}",
        obstacle.unwrap_or_else(|| "no thread has a long loop".into())
    );
    if let Some(mask) = mask.filter(|it| body.mentions(it)) {
        let note = "// The lanes of this warp that split the loop with this thread.";
        body.insert(0, Stmt::declare(&mask, row_mask(lanes)).under(note));
    }
    if let Some(assumption) = study.no_overlap() {
        kernel.assume(assumption);
    }
    Ok((body, shared))
}

/// The first lane's stores that follow each other need no wait between them, and share one test.
pub(super) fn join_leaders(kernel: &mut Kernel) {
    let is_leaders = |stmt: &Stmt| matches!(&stmt.kind, Kind::If { test, .. } if stmt.line == 0 && *test == lane().binary("==", 0));
    kernel.edit_lists(|list| {
        list.dedup_by(|next, last| {
            is_wait(next) && (next.head() == last.head() || is_blocks_fold(last))
        });
        while let Some(at) = list.windows(3).position(|it| {
            is_leaders(&it[0]) && it[1].line == 0 && is_wait(&it[1]) && is_leaders(&it[2])
        }) {
            list.remove(at + 1);
        }
    });
    join_branches(kernel);
}

/// The helpers that fold over a block or a column wait for all its threads.
fn is_blocks_fold(stmt: &Stmt) -> bool {
    let waits = |node: &&Expr| matches!(node.op, Op::Call(_, it) if it.contains(Effects::BARRIER));
    stmt.line == 0 && matches!(&stmt.kind, Kind::Eval(fold) if fold.nodes().iter().any(waits))
}

/// Nothing comes after the end of the kernel.
fn drop_last_wait(list: &mut Vec<Stmt>) {
    list.pop_if(|last| is_wait(last));
    if let Some(last) = list.last_mut().filter(|it| !it.is_loop()) {
        last.bodies_mut().into_iter().for_each(drop_last_wait);
    }
}

pub(super) fn is_wait(stmt: &Stmt) -> bool {
    match &stmt.kind {
        Kind::Eval(call) => matches!(&call.op, Op::Call(name, _) if name == "__syncwarp"),
        kind => matches!(kind, Kind::Barrier),
    }
}

struct Team<'a> {
    study: &'a Study,
    kernel: &'a mut Kernel,
    lanes: &'a Expr,
    mask: Option<&'a Var>,
    typical: &'a Point,
    sharers: Sharers<'a>,
    /// If one lane may use what another stores.
    wait: Option<&'a Stmt>,
    shared: Vec<Counted>,
    obstacle: Option<String>,
}

/// The lanes of this thread's row, in a block whose rows are `width` wide.
fn row_mask(width: &Expr) -> Expr {
    let first = Expr::builtin(Builtin::ThreadIdx, 1) * width.clone() % 32;
    Expr::literal("0xffffffffu", &UNSIGNED)
        .binary(">>", Expr::int(32) - width.clone())
        .binary("<<", first)
}

pub(super) fn lane() -> Expr {
    Expr::builtin(Builtin::ThreadIdx, 0)
}

fn by_first_lane(stmt: &Stmt) -> Stmt {
    let mut alone = stmt.clone();
    let above = std::mem::take(&mut alone.above);
    let mut guarded = Stmt::when(lane().binary("==", 0), vec![alone]);
    guarded.above = above;
    guarded
}

impl Team<'_> {
    fn list(&mut self, list: &[Stmt]) -> Attempt<Vec<Stmt>> {
        let mut new = Vec::new();
        let list = &Vec::from_iter(list.iter().flat_map(|it| increments_apart(self.study, it)));
        for (at, stmt) in list.iter().enumerate() {
            let own = self.study.footprint(stmt.alone());
            let has_effects = own.stores().next().is_some() || own.has(Effects::OUTPUT);
            let mut code = match self.share(stmt, &list[..at]) {
                Some(code) => code,
                None if stmt.bodies().is_empty() && has_effects => {
                    let is_only_a_store =
                        own.written.is_empty() && own.declared.is_empty() && !own.jumps();
                    require!(is_only_a_store, "line {} both stores and sets a variable", stmt.line);
                    vec![by_first_lane(stmt)]
                }
                None => {
                    let in_head = stmt
                        .exprs()
                        .into_iter()
                        .any(|it| self.study.footprint_of(it).stores().next().is_some());
                    require!(!in_head, "the test on line {} stores", stmt.line);
                    let shared_before = self.shared.len();
                    let (skip, mut by_all) = (self.skip(stmt), stmt.clone());
                    for body in by_all.bodies_mut() {
                        *body = [skip.clone().unwrap_or_default(), self.list(body)?].concat();
                    }
                    // One test and one wait then serve all the stores inside.
                    let only_stores = has_effects && own.carried().next().is_none() && !own.jumps();
                    let has_loop = stmt.alone().all().iter().any(|it| it.is_loop());
                    // A column's threads cannot wait in a branch that other columns pass by.
                    let is_joined = has_loop || matches!(self.sharers, Sharers::Column(_));
                    if !(only_stores && is_joined && self.shared.len() == shared_before) {
                        new.push(by_all);
                        continue;
                    }
                    vec![by_first_lane(stmt)]
                }
            };
            if let Some(wait) = self.wait.filter(|_| has_effects) {
                code = [wait.alone().duplicate(), code, wait.alone().duplicate()].concat();
            }
            new.extend(code);
        }
        Ok(new)
    }

    fn is_long(&self, counted: &Counted) -> bool {
        self.study.trips(counted, self.typical).is_none_or(|trips| trips >= LEAST_TRIPS)
    }

    fn is_one_warp(&self) -> bool {
        self.sharers == Sharers::Warp && self.lanes.op == Op::Int(32)
    }

    /// For a loop that cannot be shared, what lets the lanes pass over its idle turns.
    fn skip(&mut self, stmt: &Stmt) -> Option<Vec<Stmt>> {
        let range =
            self.study.range_of(stmt).filter(|it| self.is_one_warp() && self.is_long(it))?;
        let skip = skip_idle_turns(self.kernel, self.study, stmt, &range)?;
        self.shared.push(range);
        Some(skip)
    }

    fn share(&mut self, stmt: &Stmt, earlier: &[Stmt]) -> Option<Vec<Stmt>> {
        let counted = self.study.counted(stmt)?;
        let (id, dealt) = self.best_in_nest(stmt.id, &counted);
        self.is_long(&dealt).then_some(())?;
        let choices = match self.sharers {
            Sharers::Warp => self.study.choices(&counted),
            Sharers::Block | Sharers::Column(_) => Vec::new(),
        };
        let chosen = Vec::from_iter(choices.iter().flat_map(|it| it.kept.clone()));
        let is_independent = self.study.require_independent_turns(&counted);
        let folds = is_independent.clone().and_then(|()| self.study.folded(&counted, &chosen));
        if is_independent.is_ok()
            && folds.is_err()
            && self.is_one_warp()
            && let Some(kind) = scanned_by_warp(self.kernel, self.study, &counted)
        {
            let mut scan = stmt.clone();
            scan.kind = kind;
            self.shared.push(counted);
            return Some(vec![scan]);
        }
        let folds = folds.map_err(|why| self.obstacle.get_or_insert(why).clone()).ok()?;
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for folded in &folds {
            let is_sum = |fold| matches!(fold, Fold::Sum | Fold::Xor);
            let clear = self.for_each_place(folded, |_, place, fold| {
                is_sum(fold).then(|| place.assign(None, 0.into()))
            });
            if !clear.is_empty() && !is_zero_after(earlier, &folded.var) {
                before.push(Stmt::when(lane().binary("!=", 0), clear));
            }
            after.extend(self.for_each_place(folded, |team, place, fold| {
                let total = match team.sharers {
                    Sharers::Warp => over_lanes(team.kernel, fold, [team.lanes, &place], team.mask),
                    Sharers::Block => over_block(team.kernel, fold, [team.lanes, &place]),
                    Sharers::Column(width) => {
                        over_column(team.kernel, fold, [team.lanes, width, &place])
                    }
                };
                Some(place.assign(None, total))
            }));
        }
        after.extend(choices.iter().map(|choice| self.choose_among_lanes(choice)));
        // The loop may start below zero.
        let own = if dealt.first.is_zero() { lane() } else { lane().cast("int", &INT) };
        let range = [
            dealt.first.clone() + own * dealt.step.clone(),
            dealt.bound.clone(),
            dealt.step.clone() * self.lanes.clone(),
        ];
        let mut nest = self.kernel.clone().with_body(vec![stmt.clone()]);
        let mut shared = nest.statement(id).ok()?;
        shared.kind = Stmt::counted(&dealt.counter, range, dealt.body.clone()).kind;
        nest.splice(id, vec![shared]).ok()?;
        self.shared.push(dealt);
        Some([before, nest.body, after].concat())
    }

    /// Of a nest that only folds terms and stores elements of its own, the loop to deal out: a long one that
    /// walks memory in order, or else the longest.
    fn best_in_nest(&self, id: NodeId, outer: &Counted) -> (NodeId, Counted) {
        let study = self.study;
        let is_free = |it: &Counted| {
            study.require_independent_turns(it).is_ok() && study.folded(it, &[]).is_ok()
        };
        let inner = || {
            let (last, before) = outer.body.split_last()?;
            let (own, inner) = (study.footprint(before), study.counted(last)?);
            let only_declares = before.iter().all(|it| it.declared().is_some())
                && own.written.is_empty()
                && own.stores().next().is_none()
                && own.effects.is_empty()
                && study.footprint(last.alone()).written.is_disjoint(&own.declared);
            (only_declares && is_free(outer) && is_free(&inner))
                .then(|| self.best_in_nest(last.id, &inner))
        };
        let rank = |it: &Counted| {
            let mut places =
                study.footprint(&it.body).accesses.into_iter().filter_map(|it| it.place);
            let walks = !matches!(self.sharers, Sharers::Column(_))
                && places.any(|place| study.is_contiguous(place, self.typical, &it.counter));
            (walks && self.is_long(it), study.trips(it, self.typical).unwrap_or(UNKNOWN_TRIPS))
        };
        inner().filter(|(_, it)| rank(it) > rank(outer)).unwrap_or((id, outer.clone()))
    }

    /// A statement for each number in `folded`, or for an array's a loop.
    fn for_each_place(
        &mut self,
        folded: &Folded,
        mut update: impl FnMut(&mut Self, Expr, Fold) -> Option<Expr>,
    ) -> Vec<Stmt> {
        let each = |(place, fold): &(Expr, Fold)| {
            if place.op != Op::Index {
                return update(self, place.clone(), *fold).map(Stmt::eval);
            }
            let (array, at) = (&folded.var, self.kernel.local("at", "int", &INT));
            let length = match array.suffix.trim().trim_start_matches('[').trim_end_matches(']') {
                "" => format!("sizeof({0}) / sizeof({0}[0])", array.name),
                written => written.to_owned(),
            };
            let one = update(self, Expr::from(array).at(&at), *fold)?;
            Some(Stmt::unrolled(&at, &Expr::literal(&length, &INT), vec![Stmt::eval(one)]))
        };
        folded.places.iter().filter_map(each).collect()
    }

    /// A lane whose terms all lost still has the first values, which no term that won can tie with.
    fn choose_among_lanes(&mut self, choice: &Choice) -> Stmt {
        let offset = self.kernel.local("offset", "int", &INT);
        let mask = self.mask.map_or(Expr::literal("0xffffffffu", &UNSIGNED), Expr::from);
        let (mut body, mut takes, mut others) = (Vec::new(), Vec::new(), BTreeMap::new());
        for var in &choice.kept {
            let spelled = format!("const {}", super::spelled_type(self.kernel, &var.into()));
            let other = self.kernel.local(&format!("other_{}", var.name), &spelled, &var.ty);
            let operands = vec![mask.clone(), var.into(), (&offset).into()];
            let shuffle = Expr::call("__shfl_xor_sync", Effects::WARP, operands, &var.ty);
            body.push(Stmt::declare(&other, shuffle));
            takes.push(Stmt::eval(Expr::from(var).assign(None, (&other).into())));
            others.insert(var, other);
        }
        let compared = |var: &Var, operator| Expr::from(&others[var]).binary(operator, var);
        let is_earlier_tie =
            compared(&choice.best, "==").binary("&&", compared(&choice.position, "<"));
        let wins = compared(&choice.best, choice.comparison).binary("||", is_earlier_tie);
        body.push(Stmt::when(wins, takes));
        let half = if self.lanes.op == Op::Int(32) { 16.into() } else { self.lanes.clone() / 2 };
        let halving = Kind::For {
            start: vec![Stmt::declare(&offset, half)],
            test: Some(Expr::from(&offset).binary(">", 0)),
            step: Some(Expr::from(&offset).assign(Some("/"), 2.into())),
            body,
        };
        Stmt::new(halving).under("// Every lane gets the best of all, and of equal ones the first.")
    }
}

/// `out[count] = k; count++;` for `out[count++] = k;`, since all lanes count and only the first stores.
fn increments_apart(study: &Study, stmt: &Stmt) -> Vec<Stmt> {
    let (Kind::Eval(whole), own) = (&stmt.kind, study.footprint(stmt.alone())) else {
        return vec![stmt.clone()];
    };
    let mut steps = Vec::new();
    always_evaluated(whole, &mut steps);
    steps.retain(|node| {
        let (Op::Increment { is_postfix: true, .. }, [target]) = node.parts() else { return false };
        let is_named_once = |var| whole.vars().filter(|it| *it == var).count() == 1;
        target.as_var().is_some_and(|var| own.written.contains(var) && is_named_once(var))
            && own.stores().next().is_some()
    });
    let mut store = [stmt.clone()];
    store.replace(&mut |node| steps.contains(&node).then(|| node.args[0].clone()));
    store.into_iter().chain(steps.into_iter().cloned().map(Stmt::eval)).collect()
}

/// Whether the last of these statements to name `var` sets it to zero.
pub(super) fn is_zero_after(list: &[Stmt], var: &Var) -> bool {
    let last = list.iter().rfind(|it| it.declared() == Some(var) || it.alone().mentions(var));
    last.is_some_and(|stmt| match &stmt.kind {
        Kind::Declare(own, Some(value)) => own == var && is_all_zero(value),
        Kind::Eval(it) => {
            // As in `sum = 0, squares = 0` and `sum = squares = 0`.
            let last = it.chain(",").into_iter().rfind(|part| part.vars().any(|own| own == var));
            let (mut value, mut is_set) = (last.unwrap_or(it), false);
            while let (Op::Assign(None), [target, next]) = value.parts() {
                (value, is_set) = (next, is_set || target.as_var() == Some(var));
            }
            is_set && value.is_zero()
        }
        _ => false,
    })
}

/// Also for `{}`, `{0, 0}` and `make_float2(0, 0)`.
pub(super) fn is_all_zero(value: &Expr) -> bool {
    let text = value.to_string();
    let is_list = text.starts_with('{') && text.chars().all(|it| "{}0., f".contains(it));
    match value.parts() {
        (Op::Call(name, _), parts) if name.starts_with("make_") => parts.iter().all(Expr::is_zero),
        _ => is_list || value.is_zero(),
    }
}
