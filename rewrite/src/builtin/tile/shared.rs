//! The classic form: square blocks, one output a thread, and each thread fetches one element a
//! tile.

use warpsmith_extractor::syntax::VariableId;

use super::operands::Operand;
use super::{MULTIPROCESSORS, Tiler, preceded};
use crate::builtin::emit::{AXES, Code, Copier, Phases, SHARED_BYTES};
use crate::builtin::{Attempt, Proposal};

const SIDES: [i64; 2] = [16, 32];

pub(super) fn write<'a>(tiler: &'a Tiler<'a>) -> Attempt<Proposal> {
    let Tiler { draft, frame, tiling, domain, .. } = tiler;
    let analysis = draft.analysis;
    let side = declare_side(tiler)?;
    let mut copier = Copier::of_frame(draft, frame);
    let phases = Phases::new(draft, (frame, &tiling.nest), &mut copier, "", |it| {
        analysis.is_fixed(it, &[])
    })?;
    let in_range = draft.names.local(&["in_range", "is_inside"]);

    let mut setup = Code::default();
    let idle = phases.idle_tests(&mut copier)?;
    setup.append(domain.block_exit(&mut copier, idle)?).append(domain.guard_comments());
    setup
        .line(format!("const bool {in_range} = {};", domain.in_range(&mut copier, &[0, 1])?))
        .gap();
    for (operand, tile) in tiling.operands.iter().zip(&tiler.tiles) {
        // A warp reads down a column of this tile; the padding spreads that over all banks.
        let padding = if operand.axis == 0 && operand.follows_counter { " + 1" } else { "" };
        setup.line(format!("__shared__ {} {tile}[{side}][{side}{padding}];", operand.ty.text));
    }
    setup.gap();
    for register in &phases.registers {
        let value =
            register.initial.map_or(Ok(register.ty.zero.clone()), |it| copier.operand(it, ","))?;
        let text = format!("{} {} = {value};", register.ty.text, register.name);
        setup.append(phases.declaration(&copier, register, &text));
    }

    let loop_start = tiling.nest.counted.statement.span.start;
    let is_local = |id: VariableId| {
        let is_late =
            analysis.usage(id).definition.is_some_and(|it| it.statement.span.start > loop_start);
        analysis.usage(id).adjustment.is_none() && (!frame.defines(analysis, id) || is_late)
    };
    let guarded = |copier: &mut Copier<'a>, print: &dyn Fn(&mut Copier<'a>) -> Attempt<Code>| {
        let mut inner = copier.child();
        let code = print(&mut inner)?;
        let mut block = Code::default();
        block.block(format!("if ({in_range})"), preceded(inner.declare(&[], is_local)?, code));
        copier.absorb(inner);
        Attempt::Ok(block)
    };
    setup.append(guarded(&mut copier, &|inner| phases.before(inner))?);

    let mut per_tile = Code::default();
    for position in 0..tiling.operands.len() {
        per_tile.append(fill_tile(tiler, &mut copier, position, &side)?);
    }
    per_tile.line("__syncthreads();").gap();
    let compute = |copier: &mut Copier<'a>| {
        let mut inner = copier.child();
        for (operand, tile) in tiling.operands.iter().zip(&tiler.tiles) {
            inner.replace(&operand.occurrences, &element(tiler, operand, tile));
        }
        let body = tiler.loop_body(&mut inner)?;
        let body = preceded(inner.declare(&[tiler.counter_in_tile()], is_local)?, body);
        copier.absorb(inner);
        tiler.step_loop(copier, &side, None, body)
    };
    per_tile.append(if tiling.is_harmless {
        compute(&mut copier)?
    } else {
        guarded(&mut copier, &compute)?
    });
    per_tile.line("__syncthreads();");
    setup.append(tiler.tile_loop(&mut copier, &side, per_tile)?);
    setup.append(guarded(&mut copier, &|inner| phases.after(inner))?);

    let own = |axis| {
        (
            tiler.index(axis),
            format!("{} + threadIdx.{}", domain.block_start(axis, &side), AXES[axis]),
        )
    };
    let mut given = [vec![own(0), own(1)], domain.block_indices()].concat();
    given.sort();
    let body = preceded(copier.declare(&given, |_| true)?, setup);
    Ok(draft.with_body(tiler.title(""), &format!("{side} * {side}"), &body))
}

fn declare_side(tiler: &Tiler<'_>) -> Attempt<String> {
    let bytes: i64 = tiler.tiling.operands.iter().map(|operand| operand.ty.max_bytes).sum();
    let sides: Vec<i64> =
        SIDES.into_iter().filter(|side| bytes * side * (side + 1) <= SHARED_BYTES).collect();
    let fills_gpu = |&&side: &&i64| tiler.block_count([side, side]) >= MULTIPROCESSORS;
    let Some(&default) = sides.iter().rfind(fills_gpu).or(sides.first()) else {
        decline!("the tiles would not fit in shared memory");
    };
    let side = tiler.draft.constant(
        &["TILE", "TILE_SIDE", "TILE_EDGE"],
        default,
        "rows and columns of a block, and of its tiles",
    );
    tiler.draft.tune(&side, sides);
    tiler.domain.launch(&[(side.as_str(), default); 2], &[&side, &side])?;
    Ok(side)
}

/// Each thread fetches one element, with `threadIdx.x` running along the array's memory.
fn fill_tile<'a>(
    tiler: &Tiler<'a>,
    copier: &mut Copier<'a>,
    position: usize,
    side: &str,
) -> Attempt<Code> {
    let Tiler { draft, frame, tiling, .. } = tiler;
    let (analysis, operand) = (draft.analysis, &tiling.operands[position]);
    let (counter_axis, index_axis) = if operand.follows_counter { (0, 1) } else { (1, 0) };
    let index = tiler.index(operand.axis);
    let mut given = Vec::new();
    let mut changed = tiling.nest.loop_definitions.clone();
    if index_axis != operand.axis {
        let start = tiler.domain.block_start(operand.axis, side);
        given.push((index, format!("{start} + threadIdx.{}", AXES[index_axis])));
        changed.extend(analysis.kernel.variable_ids().filter(|&id| {
            frame.defines(analysis, id)
                && analysis
                    .meaning(id)
                    .is_some_and(|it| frame.indices_in(analysis, it).contains(&index))
                && frame.indices.iter().all(|other| other.variable != id)
        }));
    }
    given.push((
        tiler.counter(),
        format!("{} + threadIdx.{}", tiler.tile_start, AXES[counter_axis]),
    ));
    changed.extend(given.iter().map(|(id, _)| *id));

    let mut inner = copier.child();
    for &id in &changed {
        inner.rename(
            id,
            draft.names.local(&[&format!("{}_{}", tiler.stems[position], tiler.name(id))]),
        );
    }
    let value = tiler.or_zero(&mut inner, operand, operand.value)?;
    let mut code = inner.declare(&given, |id| changed.contains(&id))?;
    code.line(format!("{}[threadIdx.y][threadIdx.x] = {value};", tiler.tiles[position]));
    copier.absorb(inner);
    Ok(code)
}

fn element(tiler: &Tiler<'_>, operand: &Operand<'_>, tile: &str) -> String {
    let (own, step) = (AXES[operand.axis], &tiler.step);
    if operand.follows_counter {
        format!("{tile}[threadIdx.{own}][{step}]")
    } else {
        format!("{tile}[{step}][threadIdx.{own}]")
    }
}
