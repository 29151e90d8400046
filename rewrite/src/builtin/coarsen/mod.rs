//! Gives each thread several elements, and loads for all of them before it stores any.
//!
//! With two indices the elements lie down a column, so a stencil keeps the rows that they share in
//! registers.

mod legality;

use warpsmith_extractor::syntax::{Expression, VariableId};

use super::analysis::{Condition, Frame};
use super::emit::{Code, Copier, Draft, Lanes, WARP_LANES, index_type, plus};
use super::{Attempt, Proposal, vectorize};
use crate::Move;
use legality::{Batch, Coarsening, update_of};

/// Elements of a thread, best first.
const COUNTS: [i64; 4] = [16, 8, 4, 2];
/// What a thread should have in flight for full bandwidth, if all its loads miss the caches.
const WANTED_BYTES: i64 = 32;
/// The loaded values must leave room for full occupancy, or nearly.
const MAX_REGISTERS: i64 = 48;
/// Fewer threads than this leave multiprocessors short of warps.
const MIN_THREADS: i64 = 1 << 15;

struct Writer<'a> {
    draft: &'a Draft<'a>,
    frame: &'a Frame<'a>,
    plan: &'a Coarsening<'a>,
    lanes: Lanes<'a>,
    /// Elements of a thread, and a counter for them.
    count: String,
    nth: String,
    /// The index of the `nth` element.
    value: String,
}

pub(super) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let draft = draft.without_grid_stride();
    let analysis = draft.analysis;
    let frame = Frame::unsplit(analysis)?;
    let plan = legality::check(analysis, &frame)?;
    let windows = || plan.batches.iter().flat_map(|batch| &batch.windows);
    let slides = windows().any(|window| window.taps.len() > 1);
    require!(
        slides
            || !draft.allows(Move::Vectorize)
            || !vectorize::serves_every_access(analysis, &frame),
        "vectors serve better"
    );
    let choices = choose_count(&plan, frame.element_count(analysis), slides)?;
    if plan.needs_distinct_arrays {
        draft.assume(analysis.assume_no_overlap()?);
    }
    let columns = analysis.active_count(&plan.indices[0]).clamp(1, 2 * WARP_LANES);
    let lanes = Lanes::new(
        &draft,
        &frame,
        plan.indices.clone(),
        (columns as u64).next_power_of_two() as i64,
    )?;

    let axis = plan.indices.len() - 1;
    let index = plan.indices[axis].variable;
    let name = &analysis.kernel[index].name;
    let count = draft.constant(
        &["ITEMS", "THREAD_ITEMS"],
        choices[0],
        &format!("values of {name} in a thread"),
    );
    let span = lanes.launch(&draft, axis, (&count, choices[0]))?;
    draft.tune(&count, choices);
    let (nth, first) =
        (draft.names.local(&["item", "nth"]), draft.names.local(&[&format!("first_{name}")]));
    let (offset, value) = match axis {
        0 => ("threadIdx.x".to_owned(), format!("{first} + {nth} * {}", lanes.threads[0])),
        _ => (format!("threadIdx.y * {count}"), format!("{first} + {nth}")),
    };
    let (ty, start) = (index_type(analysis.kernel, index), lanes.domain.block_start(axis, &span));
    let mut code = Code::from_iter([format!("const {ty} {first} = {start} + {offset};")]);

    let writer = Writer { draft: &draft, frame: &frame, plan: &plan, lanes, count, nth, value };
    let mut copier = Copier::of_frame(&draft, &frame);
    code.gap().append(writer.loops(&mut copier)?);
    let mut body = copier.declare(&writer.lanes.other_indices(axis), |_| true)?;
    body.append(code);
    let title = if slides {
        format!("slide a window of registers along {name}")
    } else {
        format!("coarsen each thread to several values of {name}, with the loads first")
    };
    Ok(draft.with_body(title, &writer.lanes.bounds(), &body))
}

/// The default, then the other counts to try.
fn choose_count(plan: &Coarsening<'_>, elements: i64, slides: bool) -> Attempt<Vec<i64>> {
    let windows = || plan.batches.iter().flat_map(|batch| &batch.windows).filter(|it| !it.is_still);
    let registers = |count: i64| -> i64 {
        windows().map(|it| (count + it.taps.len() as i64 - 1) * it.ty.bytes.max(4) / 4).sum()
    };
    let fitting: Vec<_> =
        COUNTS.into_iter().filter(|&count| registers(count) <= MAX_REGISTERS).collect();
    require!(!fitting.is_empty(), "each thread has enough loads in flight already");
    let widest = windows().map(|it| it.ty.bytes).max().unwrap_or(WANTED_BYTES);
    let wanted = if slides || windows().count() == 1 { WANTED_BYTES } else { WANTED_BYTES / 2 };
    let is_enough =
        |count: &&i64| **count <= (wanted / widest).max(4) && elements / **count >= MIN_THREADS;
    let Some(&default) = fitting.iter().find(is_enough) else {
        decline!("the launch is too small to gain from it");
    };
    let near = fitting.into_iter().filter(|&count| count == default * 2 || count * 2 == default);
    Ok([default].into_iter().chain(near).collect())
}

impl<'a> Writer<'a> {
    fn index(&self) -> VariableId {
        self.plan.indices[self.plan.indices.len() - 1].variable
    }

    fn loops(&self, copier: &mut Copier<'a>) -> Attempt<Code> {
        let analysis = self.draft.analysis;
        let mut code =
            Code::from_iter(["// All loads come first, so that they are in flight together."]);
        let mut loops = Code::default();
        // Every load so far, with the register that holds it.
        let mut held: Vec<(&'a Expression, String)> = Vec::new();
        for batches in self.plan.batches.chunk_by(|a, b| a.depth == b.depth) {
            let earlier = held.clone();
            loops
                .append(self.each_element(copier, |inner| {
                    earlier.iter().for_each(|(place, register)| inner.replace(&[place], register));
                    let mut loads = Code::default();
                    for batch in batches {
                        loads.append(self.batch(inner, batch, &mut code, &mut held)?);
                    }
                    Ok(loads)
                })?)
                .gap();
        }
        loops.append(self.each_element(copier, |inner| {
            let (updated, read): (Vec<_>, Vec<_>) =
                held.iter().partition(|(place, _)| update_of(analysis, place).is_some());
            read.iter().for_each(|(place, register)| inner.replace(&[place], register));
            // An update within another's value has to be rewritten first.
            for (place, register) in updated.iter().rev() {
                let Some((update, operator)) = update_of(analysis, place) else { continue };
                let (target, value) =
                    (inner.expression(place)?, inner.operand(&update.operands[1], operator)?);
                inner.replace(&[update], &format!("{target} = {register} {operator} {value}"));
            }
            inner.statements(&self.frame.steps)
        })?);
        code.append(loops);
        Ok(code)
    }

    /// The loads of one element. Adds the registers that they go to to `declarations` and `held`.
    fn batch(
        &self,
        copier: &mut Copier<'a>,
        batch: &Batch<'a>,
        declarations: &mut Code,
        held: &mut Vec<(&'a Expression, String)>,
    ) -> Attempt<Code> {
        let Self { draft, count, nth, .. } = self;
        let (mut at_start, mut always) = (Code::default(), Code::default());
        for window in &batch.windows {
            let (stem, last) = (draft.analysis.stem(window.taps[0][0])?, window.taps.len() - 1);
            let kind = if window.is_still {
                "value"
            } else if last > 0 {
                "window"
            } else {
                "values"
            };
            let name = draft.names.local(&[&format!("{stem}_{kind}")]);
            let length = if window.is_still {
                String::new()
            } else {
                format!("[{}]", plus(count, last as i64))
            };
            declarations.line(format!("{} {name}{length};", window.ty.text));
            for (position, tap) in window.taps.iter().enumerate() {
                let register = if window.is_still {
                    name.clone()
                } else {
                    format!("{name}[{}]", plus(nth, position as i64))
                };
                copier.float_definitions(tap[0]);
                let is_new = position == last && !window.is_still;
                (if is_new { &mut always } else { &mut at_start })
                    .line(format!("{register} = {};", copier.unreplaced(tap[0])?));
                held.extend(tap.iter().map(|&place| (place, register.clone())));
            }
        }
        let mut tests = Vec::new();
        for &condition in &batch.path {
            copier.float_definitions(condition.test);
            tests.push(copier.condition(condition)?);
        }
        let mut loads = Code::default();
        if !at_start.is_empty() {
            loads.line(
                "// These are in registers already, unless the previous element was not loaded.",
            );
            loads.block(format!("if ({})", self.starts_anew(copier, batch)?), at_start);
        }
        loads.append(always);
        if tests.is_empty() {
            return Ok(loads);
        }
        let mut code = Code::default();
        code.block(format!("if ({})", tests.join(" && ")), loads);
        Ok(code)
    }

    fn starts_anew(&self, copier: &mut Copier<'a>, batch: &Batch<'a>) -> Attempt<String> {
        let mut tests = vec![format!("{} == 0", self.nth)];
        for (condition, mentions) in &batch.interruptions {
            let mut inner = copier.child();
            let previous = format!("{} - 1", inner.variable(self.index()));
            let is_side = |node: &&Expression| {
                condition
                    .as_comparison()
                    .is_some_and(|(a, _, b)| std::ptr::eq(a, *node) || std::ptr::eq(b, *node))
            };
            let previous =
                if mentions.iter().all(is_side) { previous } else { format!("({previous})") };
            inner.replace(mentions, &previous);
            tests.push(inner.condition(Condition { holds: !condition.holds, ..*condition })?);
            copier.absorb(inner);
        }
        Ok(tests.join(" || "))
    }

    /// A loop over the thread's elements, with what `print` gives under the guard.
    fn each_element(
        &self,
        copier: &mut Copier<'a>,
        print: impl FnOnce(&mut Copier<'a>) -> Attempt<Code>,
    ) -> Attempt<Code> {
        let Self { draft, frame, lanes, .. } = self;
        let mut inner = copier.child();
        let (guard, body) = (lanes.domain.guard(&mut inner)?, print(&mut inner)?);
        let given = [(self.index(), self.value.clone())];
        let mut each =
            inner.declare(&given, |id| frame.varies_with(draft.analysis, id, self.index()))?;
        copier.absorb(inner);
        each.append(lanes.domain.guard_comments()).block(format!("if ({guard})"), body);
        let mut code = Code::default();
        code.unrolled(&self.nth, &self.count, each);
        Ok(code)
    }
}
