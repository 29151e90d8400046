//! The work that the old launch covered, laid over a new grid.

use std::cell::RefCell;

use warpsmith_extractor::syntax::{Expression, ExpressionKind as Kind, Storage, VariableId, text};

use super::{AXES, Code, Copier, Draft, MAX_GRID_YZ, index_type, plus};
use crate::builtin::Attempt;
use crate::builtin::analysis::{Analysis, Condition, Form, Frame, Index, Limit, Triangle, list};

/// A transformation spreads some indices over the threads of a block. Each of the others gets an
/// axis of the grid to itself, and so is the same throughout a block.
pub(crate) struct Domain<'a> {
    draft: &'a Draft<'a>,
    frame: &'a Frame<'a>,
    ranges: Vec<Range<'a>>,
    spread: usize,
    triangle: Option<Triangle<'a>>,
    /// The constants that count a block's values of each spread index, once the launch is declared.
    per_block: RefCell<Vec<String>>,
}

struct Range<'a> {
    index: Index<'a>,
    /// How many values the index takes, as the host can work it out.
    extent: String,
    /// Whether the grid alone keeps the index within its limit, if it has an axis to itself.
    is_extent_the_limit: bool,
    /// Whether the limit can leave no value at a size where the old grid has blocks.
    may_be_empty: bool,
    /// A new parameter that holds the extent, where no guard does.
    parameter: Option<String>,
}

impl<'a> Domain<'a> {
    /// `spread` holds the indices for the grid's first axes, in order.
    pub(crate) fn new(
        draft: &'a Draft<'a>,
        frame: &'a Frame<'a>,
        spread: &[Index<'a>],
    ) -> Attempt<Self> {
        let analysis = draft.analysis;
        let kernel = analysis.kernel;
        require!(
            frame.indices.len() + usize::from(frame.reads_block_z) <= 3,
            "the kernel has more than three indices"
        );
        let is_spread = |index: &Index| spread.iter().any(|it| it.variable == index.variable);
        let mut ranges = Vec::new();
        let mut guarded = Vec::new();
        for &index in spread.iter().chain(frame.indices.iter().filter(|index| !is_spread(index))) {
            let name = &kernel[index.variable].name;
            let is_parallelized = analysis.parallelized.contains(&index.variable);
            let may_be_empty = may_be_empty(analysis, frame, &index);
            let by_guard = extent_by_guard(analysis, &index).filter(|_| !may_be_empty);
            let fallback = if is_parallelized { extent_or_one } else { extent_by_launch };
            let Some(extent) = by_guard.clone().or_else(|| fallback(analysis, &index)) else {
                decline!("the range of {name} cannot be worked out where the kernel is launched");
            };
            let parameter = (is_spread(&index) && !analysis.is_covered(&index)).then(|| {
                let parameter = draft.names.local(&[&format!("{name}_count")]);
                draft.argument(
                    format!("{} {parameter}", index_type(kernel, index.variable)),
                    extent.clone(),
                );
                parameter
            });
            if !is_parallelized && parameter.is_none() && (by_guard.is_some() || is_spread(&index))
            {
                guarded.push(name.clone());
            }
            draft.assume(match index.form {
                Form::Global { width: Some(width) } => Some(format!(
                    "every launch has blockDim.{} equal to {}",
                    AXES[index.axis],
                    kernel.text(width.span)
                )),
                Form::Folded { width, is_quotient: true } => Some(format!(
                    "every launch has blockDim.x equal to {0} * {0}",
                    kernel.text(width.span)
                )),
                _ => None,
            });
            ranges.push(Range {
                index,
                extent,
                is_extent_the_limit: by_guard.is_some(),
                may_be_empty,
                parameter,
            });
        }
        if !guarded.is_empty() {
            draft.assume([format!(
                "every launch has threads for all {} that the guard allows",
                list(&guarded)
            )]);
        }
        let ignored = frame.ignored_axes(analysis);
        if !ignored.is_empty() {
            draft.assume([format!(
                "the kernel ignores {}, so several threads race to do the same work; \
                 it is meant to be done once",
                list(&ignored)
            )]);
        }
        let per_block = RefCell::default();
        Ok(Self { draft, frame, ranges, spread: spread.len(), triangle: None, per_block })
    }

    /// Makes a condition between the two spread indices a part of their ranges.
    pub(crate) fn within(self, triangle: Option<Triangle<'a>>) -> Self {
        Self { triangle, ..self }
    }

    /// Declares the launch. A block takes `per_block` of each spread index: a constant, and its
    /// value.
    pub(crate) fn launch(&self, per_block: &[(&str, i64)], block: &[&str]) -> Attempt<()> {
        let analysis = self.draft.analysis;
        self.per_block.replace(per_block.iter().map(|(size, _)| (*size).to_owned()).collect());
        let mut grid = Vec::new();
        for (axis, range) in self.ranges.iter().enumerate() {
            let share = per_block.get(axis);
            grid.push(share.map_or(range.extent.clone(), |(size, _)| blocks(&range.extent, size)));
            let name = &analysis.kernel[range.index.variable].name;
            let most = MAX_GRID_YZ * share.map_or(1, |(_, size)| *size);
            require!(
                axis == 0 || analysis.active_count(&range.index) <= most,
                "{name} is too large for the grid"
            );
            let was_as_limited = range.index.axis > 0
                && !analysis.parallelized.contains(&range.index.variable)
                && (matches!(range.index.form, Form::Block)
                    || i64::from(analysis.launch.block[range.index.axis]) * MAX_GRID_YZ <= most);
            if axis > 0 && !was_as_limited && !matches!(range.index.form, Form::Thread) {
                self.draft.assume([format!(
                    "{name} needs at most {MAX_GRID_YZ} blocks along {}",
                    AXES[axis]
                )]);
            }
        }
        grid.resize(grid.len().max(1), "1".to_owned());
        if self.frame.reads_block_z {
            grid.resize(2, "1".to_owned());
            grid.push("old_grid.z".to_owned());
        }
        self.draft.launch(&grid, &block.iter().map(|size| (*size).to_owned()).collect::<Vec<_>>());
        Ok(())
    }

    /// The first value of the `axis`th spread index in a block that takes `per_block` of them.
    pub(crate) fn block_start(&self, axis: usize, per_block: &str) -> String {
        let (kernel, id) = (self.draft.analysis.kernel, self.ranges[axis].index.variable);
        let is_wide = kernel[id].ty.bytes() == Some(8);
        let cast = if is_wide { format!("({})", index_type(kernel, id)) } else { String::new() };
        format!("{cast}blockIdx.{} * {per_block}", AXES[axis])
    }

    /// The values of the indices that are not spread.
    pub(crate) fn block_indices(&self) -> Vec<(VariableId, String)> {
        let own = self.ranges.iter().zip(AXES).skip(self.spread);
        own.map(|(range, axis)| (range.index.variable, format!("blockIdx.{axis}"))).collect()
    }

    /// Whether a variable can differ between the threads of a block, or is no function of the
    /// indices.
    pub(crate) fn is_per_thread(&self, id: VariableId) -> bool {
        let analysis = self.draft.analysis;
        let is_spread =
            |id| self.ranges[..self.spread].iter().any(|range| range.index.variable == id);
        let usage = analysis.usage(id);
        let definition = analysis.meaning(id).filter(|_| self.frame.defines(analysis, id));
        match definition.or(usage.adjustment.map(|it| it.value)) {
            _ if is_spread(id) || self.frame.flat.is_some_and(|flat| flat.variable == id) => true,
            _ if self.ranges.iter().any(|range| range.index.variable == id) => false,
            Some(value) => self.frame.indices_in(analysis, value).into_iter().any(is_spread),
            None => true,
        }
    }

    /// The test that the spread indices on `axes` are within their ranges, in the author's order.
    pub(crate) fn in_range(&self, copier: &mut Copier<'a>, axes: &[usize]) -> Attempt<String> {
        let mut ranges: Vec<_> = axes.iter().map(|&axis| &self.ranges[axis]).collect();
        ranges.sort_by_key(|range| range.index.limit.map(|limit| limit.bound.span));
        let mut tests = Vec::new();
        for range in ranges {
            let name = copier.variable(range.index.variable);
            tests.extend(range.index.limit.map(|limit| copier.within(&name, limit)).transpose()?);
            tests.extend(range.parameter.as_ref().map(|parameter| format!("{name} < {parameter}")));
        }
        match (self.triangle, axes) {
            (Some(triangle), &[axis]) => tests.extend(self.has_partner(copier, triangle, axis)?),
            (Some(triangle), [_, _]) => tests.push(copier.condition(triangle.condition)?),
            _ => {}
        }
        Ok(tests.join(" && "))
    }

    /// The tests that the triangle pairs the index on `axis` with some value of the other.
    fn has_partner(
        &self,
        copier: &mut Copier<'a>,
        triangle: Triangle<'a>,
        axis: usize,
    ) -> Attempt<Vec<String>> {
        let (own, gap) = (self.ranges[axis].index.variable, triangle.gap);
        let name = copier.variable(own);
        if own == triangle.larger {
            return Ok(Vec::from_iter((gap > 0).then(|| format!("{name} >= {gap}"))));
        }
        let (other, least) = (&self.ranges[1 - axis], plus(&name, gap));
        let mut tests = Vec::new();
        tests.extend(self.tighter_limit(triangle).map(|it| copier.within(&least, it)).transpose()?);
        tests.extend(other.parameter.as_ref().map(|parameter| format!("{least} < {parameter}")));
        Ok(tests)
    }

    /// The larger index's limit, unless the smaller one's already leaves room for the gap.
    fn tighter_limit(&self, triangle: Triangle<'a>) -> Option<Limit<'a>> {
        let analysis = self.draft.analysis;
        let limit = |id| self.ranges[self.axis_of(id)].index.limit;
        let larger = limit(triangle.larger)?;
        let room = limit(triangle.smaller).and_then(|smaller| {
            let room =
                analysis.terms(larger.bound).distance_from(&analysis.terms(smaller.bound))?;
            room.checked_add(i64::from(larger.is_inclusive) - i64::from(smaller.is_inclusive))
        });
        room.is_none_or(|room| room < triangle.gap).then_some(larger)
    }

    fn axis_of(&self, spread: VariableId) -> usize {
        self.ranges.iter().position(|range| range.index.variable == spread).unwrap_or_default()
    }

    /// The frame's conditions, but for the triangle.
    fn conditions(&self) -> impl Iterator<Item = Condition<'a>> {
        let all = self.frame.conditions.iter().copied();
        all.filter(|condition| !self.triangle.is_some_and(|it| it.is(condition)))
    }

    /// The test that the original would have done this element's work.
    pub(crate) fn guard(&self, copier: &mut Copier<'a>) -> Attempt<String> {
        let mut tests = vec![self.in_range(copier, &Vec::from_iter(0..self.spread))?];
        for range in self.unguarded_block_ranges() {
            let name = copier.variable(range.index.variable);
            tests.extend(range.index.limit.map(|limit| copier.within(&name, limit)).transpose()?);
        }
        for condition in self.conditions() {
            tests.push(copier.condition(condition)?);
        }
        Ok(tests.join(" && "))
    }

    /// Ends a block that fails the guard, given that the frame's conditions are the same throughout
    /// it.
    pub(crate) fn block_exit(
        &self,
        copier: &mut Copier<'a>,
        mut failures: Vec<String>,
    ) -> Attempt<Code> {
        // With no columns, the original reads no rows either.
        for range in self.ranges[..self.spread].iter().filter(|range| range.may_be_empty) {
            failures.extend(range.index.limit.map(|it| copier.beyond("0", it)).transpose()?);
        }
        for range in self.unguarded_block_ranges() {
            if let Some(limit) = range.index.limit {
                let name = copier.variable(range.index.variable);
                failures.push(copier.beyond(&name, limit)?);
            }
        }
        if let Some(triangle @ Triangle { smaller, larger, gap, .. }) = self.triangle {
            let limit = self.tighter_limit(triangle).filter(|_| gap > 0);
            failures.extend(limit.map(|it| copier.beyond(&gap.to_string(), it)).transpose()?);
            let sizes = self.per_block.borrow();
            let [low, high] = [smaller, larger].map(|id| self.axis_of(id));
            let [first_low, first_high] = [low, high].map(|it| self.block_start(it, &sizes[it]));
            failures.push(format!("{first_high} + {} <= {}", sizes[high], plus(&first_low, gap)));
        }
        for condition in self.conditions() {
            failures.push(copier.condition(Condition { holds: !condition.holds, ..condition })?);
        }
        let mut code = Code::default();
        if self.triangle.is_some() {
            code.line("// A block on the far side of the diagonal has nothing to do.");
        }
        if !failures.is_empty() {
            code.block(format!("if ({})", failures.join(" || ")), Code::from_iter(["return;"]));
        }
        Ok(code)
    }

    /// The comments on the `if` statements that made up the guard.
    pub(crate) fn guard_comments(&self) -> Code {
        let mut code = Code::default();
        for guard in &self.frame.guards {
            code.append(self.draft.comments.above(guard.span));
        }
        code
    }

    fn unguarded_block_ranges(&self) -> impl Iterator<Item = &Range<'a>> {
        self.ranges[self.spread..].iter().filter(|range| !range.is_extent_the_limit)
    }
}

/// How many blocks of `size` cover `extent`.
pub(crate) fn blocks(extent: &str, size: &str) -> String {
    format!("({extent} + {size} - 1) / {size}")
}

/// The extent of an index as its guard gives it, if the host can evaluate that.
pub(crate) fn extent_by_guard<'a>(analysis: &Analysis<'a>, index: &Index<'a>) -> Option<String> {
    let limit = index.limit.filter(|it| analysis.is_covered(index) && !may_vanish(analysis, it))?;
    let bound = on_host(analysis, limit.bound, true)?;
    Some(if limit.is_inclusive { format!("{bound} + 1") } else { bound })
}

/// Whether a range such as `i < n - 1` can be empty at a size where the old grid is not. An empty
/// grid is an error, so such a limit cannot size the new one.
fn may_vanish<'a>(analysis: &Analysis<'a>, limit: &Limit<'a>) -> bool {
    let shrinks = |node: &&Expression| matches!(node.kind, Kind::Binary("-" | "/" | "%" | ">>"));
    analysis.expand(limit.bound, &[]).iter().any(shrinks)
}

/// The old grid says nothing about a parallelized loop, unless an index has the same limit.
fn may_be_empty<'a>(analysis: &Analysis<'a>, frame: &Frame<'a>, index: &Index<'a>) -> bool {
    let Some(limit) = index.limit else { return false };
    let launched = frame.indices.iter().filter(|it| !analysis.parallelized.contains(&it.variable));
    let bound = analysis.terms(limit.bound);
    let is_launched =
        launched.filter_map(|it| it.limit).any(|it| analysis.terms(it.bound) == bound);
    may_vanish(analysis, &limit) || !(is_launched || bound.is_never_zero())
}

fn extent_or_one<'a>(analysis: &Analysis<'a>, index: &Index<'a>) -> Option<String> {
    let limit = index.limit?;
    let bound = on_host(analysis, limit.bound, true)?;
    Some(format!("({bound} > 0 ? {} : 1)", plus(&bound, limit.is_inclusive.into())))
}

fn extent_by_launch<'a>(analysis: &Analysis<'a>, index: &Index<'a>) -> Option<String> {
    let axis = AXES[index.axis];
    match index.form {
        Form::Global { .. } => Some(format!("old_grid.{axis} * old_block.{axis}")),
        Form::Thread => Some(format!("old_block.{axis}")),
        Form::Block => Some(format!("old_grid.{axis}")),
        Form::Folded { width, .. } => {
            Some(format!("old_grid.{axis} * {}", on_host(analysis, width, false)?))
        }
        Form::Part => None,
    }
}

/// `value` in terms of parameters, macros and template arguments.
fn on_host<'a>(analysis: &Analysis<'a>, value: &'a Expression, is_term: bool) -> Option<String> {
    let kernel = analysis.kernel;
    let value = analysis.unwrap(value);
    let is_macro_or_number = value.is_exact
        && !kernel.text(value.span).contains(|c: char| !c.is_alphanumeric() && c != '_')
        && value.nodes().iter().all(|node| node.as_variable().is_none())
        && (value.operands.is_empty() || value.parenthesized == Some(value.span));
    match value.parts() {
        _ if is_macro_or_number => Some(kernel.text(value.span).to_owned()),
        (Kind::Integer { value, macro_site: None }, _) => Some(value.to_string()),
        (Kind::Variable(id), _) => {
            let variable = &kernel[*id];
            let header = &kernel.source[kernel.span.start..kernel.parameter_list.start];
            let is_template_argument =
                kernel.is_template && text::identifiers(header).any(|word| word == variable.name);
            (variable.storage == Storage::Parameter || is_template_argument)
                .then(|| variable.name.clone())
        }
        (Kind::Member(field), [base]) => {
            Some(format!("{}.{field}", on_host(analysis, base, false)?))
        }
        (Kind::Binary(operator @ ("+" | "-" | "*" | "/")), [left, right]) if keeps_width(value) => {
            let (left, right) = (on_host(analysis, left, false)?, on_host(analysis, right, false)?);
            Some(if is_term {
                format!("{left} {operator} {right}")
            } else {
                format!("({left} {operator} {right})")
            })
        }
        _ => None,
    }
}

/// Widening casts are left out on the host, where a product could then overflow.
fn keeps_width(operation: &Expression) -> bool {
    operation.ty.is_integer()
        && (operation.kind != Kind::Binary("*") || operation.ty.bytes() == Some(4))
}
