//! Gives each thread's reduction to a whole warp, whose lanes then read neighbouring elements.

mod legality;

use super::analysis::{Combine, Frame, is_zero, sequence};
use super::emit::{Code, Domain, Draft, Scope, ValueType, WARP_LANES, cell_name, index_type};
use super::{Attempt, Proposal, tile};
use legality::{Accumulator, Home, Reduction};

const WARPS: [i64; 3] = [2, 4, 8];
const DEFAULT_WARPS: i64 = 4;
const UNROLLS: [i64; 3] = [4, 8, 16];
const DEFAULT_UNROLL: i64 = 8;

/// What an accumulator needs at each stage of the new kernel.
#[derive(Default)]
struct Stages {
    start: Code,
    exchange: Code,
    finish: Code,
}

pub(super) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let analysis = draft.analysis;
    let frame = Frame::of(analysis)?;
    let plan = legality::check(analysis, &frame)?;
    require!(!tile::suits(analysis, &frame), "threads share their operands, so tiles serve better");
    let counted = &plan.nest.counted;
    draft.assume(analysis.assume_no_overlap()?);
    let domain = Domain::new(&draft, &frame, &[plan.index])?;

    let index = &analysis.kernel[plan.index.variable].name;
    let lanes = draft.constant(&["LANES", "WARP_LANES"], WARP_LANES, "threads in a warp");
    let warps = draft.constant(
        &["WARPS", "BLOCK_WARPS"],
        DEFAULT_WARPS,
        &format!("warps in a block, each with its own {index}"),
    );
    let unroll = draft.constant(
        &["UNROLL", "LOADS_AHEAD"],
        DEFAULT_UNROLL,
        "iterations whose loads are in flight together",
    );
    draft.tune(&warps, WARPS);
    draft.tune(&unroll, UNROLLS);
    domain.launch(&[(&warps, DEFAULT_WARPS)], &[&lanes, &warps])?;

    let mut scope = Scope::of_frame(&draft, &frame);
    let guard = domain.guard(&mut scope)?;
    let mut work = Code::default();
    for step in &plan.shared_steps {
        work.append(scope.statement(step)?);
    }
    let distance = draft.names.local(&["offset", "distance"]);
    let mut in_loop = scope.child();
    let mut stages = Stages::default();
    for accumulator in &plan.accumulators {
        let name = stages.add(&draft, &frame, &plan, accumulator, &mut scope, &distance)?;
        in_loop.replace(&accumulator.uses, &name);
    }

    let mut body = Code::default();
    for step in sequence(counted.body) {
        body.append(in_loop.statement(step)?);
    }
    let counter = in_loop.variable(counted.counter);
    in_loop.forget(counted.counter);
    scope.absorb(in_loop);
    let mut start = "threadIdx.x".to_owned();
    if !is_zero(counted.lower) {
        // A negative start would wrap around in 32 bits before it is widened.
        let is_widened = analysis.kernel[counted.counter].ty.bytes() > counted.lower.ty.bytes();
        let cast = if is_widened { "(int)" } else { "" };
        start = format!("{} + {cast}{start}", scope.operand(counted.lower, "<<")?);
    }
    let (ty, in_range) =
        (index_type(analysis.kernel, counted.counter), scope.within(&counter, counted.limit)?);
    work.append(stages.start).append(draft.comments.above(counted.statement.span));
    work.line(format!("#pragma unroll {unroll}"));
    work.block(format!("for ({ty} {counter} = {start}; {in_range}; {counter} += {lanes})"), body);
    work.block(
        format!("for (int {distance} = {lanes} / 2; {distance} > 0; {distance} /= 2)"),
        stages.exchange,
    );

    let mut finish = Code::default();
    for step in &plan.delayed_steps {
        finish.append(scope.statement(step)?);
    }
    finish.append(stages.finish);
    for step in &frame.steps[plan.nest.position + 1..] {
        finish.append(scope.statement(step)?);
    }
    work.block("if (threadIdx.x == 0)", finish);

    let own = (plan.index.variable, format!("{} + threadIdx.y", domain.block_start(0, &warps)));
    let mut code = scope.declare(&[vec![own], domain.block_indices()].concat(), |_| true)?;
    code.append(domain.guard_comments()).block(format!("if ({guard})"), work);
    let is_rounded = |it: &Accumulator| {
        it.combine == Combine::Add && it.uses.iter().any(|node| !node.ty.is_integer())
    };
    if plan.accumulators.iter().any(is_rounded) {
        let terms = format!("the terms of the {counter} loop");
        draft.assume([format!("{terms} may be added in another order, which changes rounding")]);
    }
    let title = format!("spread the {counter} loop over a warp, and combine with shuffles");
    Ok(draft.with_body(title, &format!("{lanes} * {warps}"), &code))
}

impl Stages {
    /// Returns the name of the variable that holds a lane's share.
    fn add<'a>(
        &mut self,
        draft: &'a Draft<'a>,
        frame: &Frame<'a>,
        plan: &'a Reduction<'a>,
        accumulator: &Accumulator<'a>,
        scope: &mut Scope<'a>,
        distance: &str,
    ) -> Attempt<String> {
        let (kernel, nest) = (draft.analysis.kernel, &plan.nest);
        let name = match accumulator.home {
            Home::Itself(id) => scope.variable(id),
            Home::Variable(id) => {
                let (total, ty) = (scope.variable(id), ValueType::of_variable(kernel, id)?);
                let name = draft.names.local(&[&format!("{total}_part")]);
                self.start.line(format!("{} {name} = {};", ty.text, ty.zero));
                self.finish.line(format!("{total} += {name};"));
                name
            }
            Home::Cell(position, first_value) => {
                let cell = &nest.cells[position];
                let name = cell_name(draft, cell, nest.counted.body, plan.accumulators.len())?;
                let (ty, place) =
                    (ValueType::of(kernel, cell.place)?, scope.unreplaced(cell.place)?);
                if let Some(value) = first_value {
                    let text = format!("{} {name} = {};", ty.text, scope.operand(value, ",")?);
                    self.start.append(scope.commented(frame.steps[cell.first], &text));
                    self.finish.line(format!("{place} = {name};"));
                } else {
                    self.start.line(format!("{} {name} = {};", ty.text, ty.zero));
                    let add = Code::from_iter([format!("{place} += {name};")]);
                    let tests =
                        cell.needs_trips.iter().map(|counted| scope.loop_runs(counted, true));
                    match tests.collect::<Attempt<Vec<_>>>()?.join(" && ").as_str() {
                        "" => self.finish.append(add),
                        runs => self.finish.block(format!("if ({runs})"), add),
                    };
                }
                name
            }
        };
        let other = format!("__shfl_down_sync(0xffffffff, {name}, {distance})");
        match accumulator.combine {
            Combine::Add => self.exchange.line(format!("{name} += {other};")),
            Combine::Extreme(function) => {
                self.exchange.line(format!("{name} = {function}({name}, {other});"))
            }
            Combine::Select(operator) => {
                let rival = draft.names.local(&["other", &format!("other_{name}")]);
                self.exchange.line(format!("const auto {rival} = {other};"));
                self.exchange.line(format!("if ({rival} {operator} {name}) {name} = {rival};"))
            }
        };
        Ok(name)
    }
}
