//! Which loads a thread that has several elements may issue ahead of all its arithmetic.
//!
//! Moving a load ahead of another element's stores gives an order that the original's threads could
//! have taken too. So does using one load for two elements. A load is made only where the original
//! makes it, under the same conditions.

use warpsmith_extractor::syntax::{
    Expression, ExpressionKind as Kind, Statement, StatementKind, VariableId,
};

use crate::builtin::Attempt;
use crate::builtin::analysis::{Analysis, Condition, Frame, Index, Polynomial, Trend, is_loop};
use crate::builtin::emit::ValueType;

pub(super) struct Coarsening<'a> {
    /// The index along memory, and the one across it if there is one. A thread takes several values
    /// of the last.
    pub indices: Vec<Index<'a>>,
    pub batches: Vec<Batch<'a>>,
    pub needs_distinct_arrays: bool,
}

/// Loads that the original makes under the same conditions.
pub(super) struct Batch<'a> {
    /// How many loads their addresses wait for, one after the other.
    pub depth: usize,
    pub path: Vec<Condition<'a>>,
    pub windows: Vec<Window<'a>>,
    /// What can keep the previous row from having loaded, each with its mentions of the row.
    pub interruptions: Vec<(Condition<'a>, Vec<&'a Expression>)>,
}

/// Loads from successive rows, so that each row needs only the last of them anew.
pub(super) struct Window<'a> {
    /// The occurrences of each.
    pub taps: Vec<Vec<&'a Expression>>,
    pub ty: ValueType,
    /// One load that is the same in all rows.
    pub is_still: bool,
}

pub(super) fn check<'a>(analysis: &Analysis<'a>, frame: &Frame<'a>) -> Attempt<Coarsening<'a>> {
    let Some(along) = frame.streaming_index(analysis) else {
        decline!("no index walks memory element by element");
    };
    for statement in frame.steps.iter().flat_map(|step| step.statements()).filter(|it| is_loop(it))
    {
        require!(
            analysis.accesses(statement).is_empty(),
            "most of the traffic is in the loop on line {}",
            analysis.line(statement)
        );
    }
    let others: Vec<_> = frame.indices.iter().filter(|it| it.variable != along.variable).collect();
    for access in frame.steps.iter().flat_map(|step| analysis.accesses(step)) {
        let walks = |index: &Index| frame.is_contiguous(analysis, access.place, index.variable);
        require!(
            walks(&along)
                || !frame.indices_in(analysis, access.place).contains(&along.variable)
                || !others.iter().any(|it| walks(it)),
            "the accesses run in two directions, as in a transpose"
        );
    }
    let mut finder =
        LoadFinder { analysis, frame, loads: Vec::new(), needs_distinct_arrays: false };
    frame.steps.iter().for_each(|step| finder.visit_statement(step, &[]));
    let is_own = |load: &Load<'a>| frame.indices_in(analysis, load.place).contains(&along.variable);
    require!(finder.loads.iter().any(is_own), "no load can be made ahead of the arithmetic");

    let plans = others
        .iter()
        .filter(|it| analysis.active_count(it) >= MIN_ROWS)
        .map(|&&across| (vec![along, across], finder.batches(Some(across.variable))));
    let window_count = |batches: &[Batch]| batches.iter().map(|it| it.windows.len()).sum::<usize>();
    let best = plans.min_by_key(|(indices, batches)| (window_count(batches), indices[1].axis));
    let (indices, batches) = best.unwrap_or_else(|| (vec![along], finder.batches(None)));
    frame.require_fixed_pointers(analysis, indices[indices.len() - 1].variable)?;
    Ok(Coarsening { indices, batches, needs_distinct_arrays: finder.needs_distinct_arrays })
}

/// With fewer rows, a thread takes several columns instead.
const MIN_ROWS: i64 = 32;

struct Load<'a> {
    place: &'a Expression,
    path: Vec<Condition<'a>>,
    ty: ValueType,
    depth: usize,
}

struct LoadFinder<'s, 'a> {
    analysis: &'s Analysis<'a>,
    frame: &'s Frame<'a>,
    loads: Vec<Load<'a>>,
    needs_distinct_arrays: bool,
}

impl<'a> LoadFinder<'_, 'a> {
    fn visit_statement(&mut self, statement: &'a Statement, path: &[Condition<'a>]) {
        if is_loop(statement) {
            return;
        }
        statement.own_expressions().into_iter().for_each(|it| self.visit(it, path));
        for (position, child) in statement.children().into_iter().enumerate() {
            let path = match &statement.kind {
                StatementKind::If { condition, .. } => self.under(path, condition, position == 0),
                _ => Some(path.to_vec()),
            };
            path.iter().for_each(|path| self.visit_statement(child, path));
        }
    }

    fn visit(&mut self, node: &'a Expression, path: &[Condition<'a>]) {
        for (position, operand) in node.operands.iter().enumerate() {
            let path = match (&node.kind, position) {
                (Kind::Conditional | Kind::Binary("&&"), 1) => {
                    self.under(path, &node.operands[0], true)
                }
                (Kind::Conditional, 2) | (Kind::Binary("||"), 1) => {
                    self.under(path, &node.operands[0], false)
                }
                _ => Some(path.to_vec()),
            };
            path.iter().for_each(|path| self.visit(operand, path));
        }
        if let Some(load) = self.load(node, path) {
            self.loads.push(load);
        }
    }

    /// `path` with one more test, if that can be evaluated ahead of the steps.
    fn under(
        &self,
        path: &[Condition<'a>],
        test: &'a Expression,
        holds: bool,
    ) -> Option<Vec<Condition<'a>>> {
        let analysis = self.analysis;
        let parts = Condition { test, holds }.parts(analysis);
        let is_early = |it: &Condition<'a>| {
            analysis.is_fixed(it.test, &[]) && analysis.is_movable(self.frame, it.test)
        };
        parts.iter().all(is_early).then(|| [path, &parts].concat())
    }

    fn load(&mut self, place: &'a Expression, path: &[Condition<'a>]) -> Option<Load<'a>> {
        let Self { analysis, frame, .. } = *self;
        let accesses = analysis.accesses(&analysis.kernel.body);
        let access = accesses.iter().find(|it| std::ptr::eq(it.place, place))?;
        let is_read = !access.is_write || update_of(analysis, place).is_some();
        if !is_read || !analysis.is_movable(frame, place) {
            return None;
        }
        let mut depth = 0;
        for inner in analysis.accesses_in(place).iter().filter(|it| !std::ptr::eq(it.place, place))
        {
            depth = depth
                .max(self.loads.iter().find(|it| std::ptr::eq(it.place, inner.place))?.depth + 1);
        }
        let (ty, array) =
            (ValueType::of(analysis.kernel, place).ok()?, analysis.array(place).ok()?);
        let earlier = analysis.stores_before(&frame.steps, place);
        if earlier.iter().any(|store| !analysis.array(store).is_ok_and(|other| other != array)) {
            return None;
        }
        self.needs_distinct_arrays |= !earlier.is_empty();
        Some(Load { place, path: path.to_vec(), ty, depth })
    }

    /// With `rows`, a thread's elements are successive values of that index.
    fn batches(&self, rows: Option<VariableId>) -> Vec<Batch<'a>> {
        let analysis = self.analysis;
        let keys = |path: &[Condition<'a>]| -> Vec<_> {
            path.iter().map(|it| (analysis.key(it.test), it.holds)).collect()
        };
        let mut loads: Vec<_> = self.loads.iter().collect();
        loads.sort_by_key(|load| (load.depth, load.path.len()));
        let mut batches: Vec<Batch<'a>> = Vec::new();
        for Load { place, path, ty, depth } in loads {
            let (key, own_path) = (analysis.key(place), keys(path));
            // A load that is made under fewer conditions serves this one too.
            let covering = batches.iter_mut().filter(|it| own_path.starts_with(&keys(&it.path)));
            let mut taps = covering.flat_map(|it| &mut it.windows).flat_map(|it| &mut it.taps);
            if let Some(tap) = taps.find(|tap| analysis.key(tap[0]) == key) {
                tap.push(place);
                continue;
            }
            let window = Window { taps: vec![vec![*place]], ty: ty.clone(), is_still: false };
            match batches.iter_mut().find(|it| it.depth == *depth && keys(&it.path) == own_path) {
                Some(batch) => batch.windows.push(window),
                None => batches.push(Batch {
                    depth: *depth,
                    path: path.clone(),
                    windows: vec![window],
                    interruptions: Vec::new(),
                }),
            }
        }
        if let Some(rows) = rows {
            batches.iter_mut().filter(|it| it.depth == 0).for_each(|batch| self.slide(batch, rows));
        }
        batches
    }

    /// Joins the loads that follow each other down the rows.
    fn slide(&self, batch: &mut Batch<'a>, rows: VariableId) {
        let Self { analysis, frame, .. } = *self;
        let conditions = frame.conditions.iter().chain(&batch.path);
        let interruptions = conditions
            .filter(|it| matches!(analysis.trend(**it, rows), Trend::Begins | Trend::Irregular))
            .map(|it| Some((*it, analysis.mentions_of(it.test, rows)?)));
        let Some(interruptions) = interruptions.collect() else { return };
        batch.interruptions = interruptions;

        let address = |tap: &[&'a Expression]| analysis.address(tap[0], &[rows]);
        let follows = |lower: &Window<'a>, upper: &Window<'a>| {
            let (above, below) = (address(upper.taps.last()?)?, address(&lower.taps[0])?);
            let slope = above.slope(rows).filter(|slope| *slope != Polynomial::default())?;
            (lower.ty == upper.ty && above.plus(1, &slope) == below).then_some(())
        };
        let windows = &mut batch.windows;
        while let Some((upper, lower)) = (0..windows.len())
            .flat_map(|upper| (0..windows.len()).map(move |lower| (upper, lower)))
            .find(|&(upper, lower)| {
                upper != lower && follows(&windows[lower], &windows[upper]).is_some()
            })
        {
            let taps = std::mem::take(&mut windows[lower].taps);
            windows[upper].taps.extend(taps);
            windows.remove(lower);
        }
        for window in windows {
            window.is_still = !analysis.depends_on(window.taps[0][0], rows);
        }
    }
}

/// The `place += value` that `place` is the target of, with its operator, if that means
/// `place = place + value`.
pub(super) fn update_of<'a>(
    analysis: &Analysis<'a>,
    place: &Expression,
) -> Option<(&'a Expression, &'static str)> {
    analysis.kernel.body.expressions().into_iter().find_map(|node| match node.parts() {
        (Kind::Assign(Some(operator)), [target, value]) if std::ptr::eq(target, place) => {
            let is_plain =
                node.is_exact && value.is_exact && target.ty.is_number() && value.ty.is_number();
            is_plain.then_some((node, *operator))
        }
        _ => None,
    })
}
