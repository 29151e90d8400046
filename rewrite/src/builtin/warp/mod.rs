//! Gives each thread's work to a team, which deals out the iterations of its long loops: a warp or
//! a block along a row, or the threads above each other down a column.

mod folds;
mod legality;
mod stages;
mod team;

use warpsmith_extractor::syntax::Statement;

use super::analysis::{Combine, Frame, is_loop, list};
use super::emit::{Code, Copier, Draft};
use super::{Attempt, Proposal, tile};

use stages::Writer;
use team::{Shape, Team};

pub(super) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let draft = draft.without_grid_stride();
    let analysis = draft.analysis;
    let frame = Frame::for_new_launch(analysis)?;
    let plan = legality::check(analysis, &frame)?;
    // A lone parallel loop does better on the grid, unless a serial one holds it.
    let is_nested = |split: &legality::Split<'_>| {
        let holds =
            |step: &&Statement| is_loop(step) && !std::ptr::eq(*step, split.counted.statement);
        frame
            .steps
            .iter()
            .filter(|step| step.span.contains(split.counted.statement.span))
            .any(holds)
    };
    require!(
        plan.splits().count() > 1
            || plan.splits().any(|split| !split.folds.is_empty() || is_nested(split)),
        "the loop accumulates nothing"
    );
    let shape = team::shape(analysis, &frame, &plan)?;
    require!(!tile::suits(analysis, &frame), "threads share their operands, so tiles serve better");
    draft.assume(analysis.assume_no_overlap()?);
    draft.assume(plan.assumptions.clone());
    let team = Team::new(&draft, &frame, &plan, shape)?;

    let mut copier = Copier::of_frame(&draft, &frame);
    let mut rest = team.domain.guard_comments();
    let mut in_range = None;
    let mut guard = None;
    match shape {
        Shape::Warp(_) => guard = Some(team.domain.guard(&mut copier)?),
        Shape::Block => _ = rest.append(team.domain.block_exit(&mut copier, Vec::new())?),
        Shape::Column(_) => {
            let name = in_range.insert(draft.names.local(&["in_range", "is_inside"]));
            rest.line(format!("const bool {name} = {};", team.domain.guard(&mut copier)?));
        }
    }
    let work = Writer::new(&draft, &frame, &plan, &team, &mut copier, in_range)?.write()?;
    match guard {
        Some(guard) => rest.block(format!("if ({guard})"), work),
        None => rest.gap().append(work),
    };
    let mut code: Code = copier.declare(&team.indices, |_| true)?;
    code.append(rest);

    let stores = plan.splits().any(|split| split.accesses.iter().any(|access| access.is_write));
    if stores {
        // Loads may then go ahead of the stores.
        let mut inputs = analysis.accesses(&analysis.kernel.body);
        inputs.retain(|access| analysis.is_input(access.place));
        draft
            .restrict(inputs.iter().filter_map(|it| Some(analysis.array(it.place).ok()?.variable)));
    }
    let counters = |wanted: &dyn Fn(&legality::Split<'_>) -> bool| {
        let names = plan.splits().filter(|split| wanted(split));
        let mut names: Vec<_> =
            names.map(|split| analysis.kernel[split.counted.counter].name.clone()).collect();
        let loops = if names.len() == 1 { "loop" } else { "loops" };
        names.dedup();
        (!names.is_empty()).then(|| format!("the {} {loops}", list(&names)))
    };
    let rounded = counters(&|split| {
        let mut sums = split.folds.iter().filter(|fold| fold.combine == Combine::Add);
        sums.any(|fold| fold.uses.iter().any(|node| !node.ty.is_integer()))
    });
    draft.assume(rounded.map(|loops| {
        format!("the terms of {loops} may be added in another order, which changes rounding")
    }));
    let over = match shape {
        Shape::Warp(_) => "the lanes of a warp",
        Shape::Block => "a block",
        Shape::Column(_) => "several threads for each column",
    };
    let title = format!("spread {} over {over}", counters(&|_| true).unwrap_or_default());
    Ok(draft.with_body(title, &team.launch_bounds, &code))
}
