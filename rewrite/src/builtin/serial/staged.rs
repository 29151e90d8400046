//! A warp moves a piece of each of its rows through shared memory, with its lanes along the row.

use super::legality::{Plan, Stream};
use super::{Buffer, Writer};
use crate::builtin::analysis::{Analysis, Frame, Index};
use crate::builtin::emit::{Code, Copier, SHARED_BYTES, WARP_LANES};
use crate::builtin::{Attempt, Proposal};

/// The streams that walk a row of each thread's own.
pub(super) fn rows<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    plan: &'a Plan<'a>,
    lead: Index<'a>,
) -> Attempt<Vec<&'a Stream<'a>>> {
    let (counted, line) = (plan.nest.counted, analysis.line(plan.nest.counted.statement));
    let is_own = |value| frame.indices_in(analysis, value).contains(&lead.variable);
    require!(
        [counted.lower, counted.limit.bound]
            .iter()
            .all(|it| analysis.is_fixed(it, &[]) && !is_own(it)),
        "the bounds of the loop on line {line} differ between threads"
    );
    frame.require_fixed_pointers(analysis, lead.variable)?;
    let is_row = |stream: &&Stream<'a>| {
        is_own(stream.place)
            && frame.is_contiguous(analysis, stream.place, counted.counter)
            && !frame.is_contiguous(analysis, stream.place, lead.variable)
    };
    let rows: Vec<_> = plan.streams.iter().filter(is_row).collect();
    require!(!rows.is_empty(), "the loop on line {line} walks no row of its thread's own");
    require!(
        rows.iter().all(|stream| !stream.is_read_back),
        "the loop on line {line} reads back what it stored several iterations before"
    );
    let bytes: i64 = rows.iter().map(|stream| stream.ty.max_bytes).sum();
    require!(bytes * WARP_LANES * (WARP_LANES + 1) <= SHARED_BYTES, "the tiles would be too large");
    Ok(rows)
}

pub(super) fn write<'a>(mut writer: Writer<'a>) -> Attempt<Proposal> {
    let (draft, analysis) = (writer.draft, writer.draft.analysis);
    let meaning = "threads in a block, and iterations in a tile";
    let side = draft.constant(&["TILE", "TILE_SIDE"], WARP_LANES, meaning);
    writer.domain.launch(&[(&side, WARP_LANES)], &[&side])?;
    let in_range = draft.names.local(&["in_range", "is_inside"]);
    let line = draft.names.local(&["line", "tile_line"]);
    let guarded = |code: Code| {
        let mut block = Code::default();
        block.block(format!("if ({in_range})"), code);
        block
    };

    let mut code = Code::default();
    code.line(format!("const bool {in_range} = {};", writer.domain.guard(&mut writer.copier)?));
    code.gap().line("// The padding spreads a column of a tile over all banks.");
    for Buffer { stream, name, .. } in &writer.buffers {
        code.line(format!("__shared__ {} {name}[{side}][{side} + 1];", stream.ty.text));
    }
    code.gap().append(writer.registers()?).append(guarded(writer.before()?));
    let earlier = &writer.frame.steps[..writer.plan.nest.position];
    let is_stored = writer.buffers.iter().any(|it| it.stream.is_stored);
    let mut accesses = earlier.iter().flat_map(|step| analysis.accesses(step));
    if accesses.any(|access| !analysis.is_input(access.place)) {
        code.line("__syncthreads();");
    }

    let row = format!("{} + {line}", writer.domain.block_start(0, &side));
    let element = [(writer.lead.variable, row), writer.counter_at("threadIdx.x")];
    let exists = |this: &Writer<'a>, copier: &mut Copier<'a>| {
        Attempt::Ok(format!("{} && {}", this.domain.guard(copier)?, this.in_loop(copier)?))
    };
    let mut group = Code::default();
    if writer.buffers.iter().any(|it| it.stream.is_loaded) {
        let loads = writer.nested(&element, |this, copier| {
            let (mut loads, exists) = (Code::default(), exists(this, copier)?);
            for Buffer { stream, name, .. } in this.buffers.iter().filter(|it| it.stream.is_loaded)
            {
                let (load, zero) = (copier.unreplaced(stream.place)?, &stream.ty.zero);
                loads.line(format!("{name}[{line}][threadIdx.x] = ({exists}) ? {load} : {zero};"));
            }
            Ok(loads)
        })?;
        group.unrolled(&line, &side, loads).line("__syncthreads();");
    }
    let subscript = format!("[threadIdx.x][{}]", writer.turn);
    group.append(guarded(writer.turns(&side, &subscript, false)?)).line("__syncthreads();");
    if is_stored {
        let stores = writer.nested(&element, |this, copier| {
            let (mut stores, mut code) = (Code::default(), Code::default());
            for Buffer { stream, name, .. } in this.buffers.iter().filter(|it| it.stream.is_stored)
            {
                let place = copier.unreplaced(stream.place)?;
                stores.line(format!("{place} = {name}[{line}][threadIdx.x];"));
            }
            code.block(format!("if ({})", exists(this, copier)?), stores);
            Ok(code)
        })?;
        group.unrolled(&line, &side, stores).line("__syncthreads();");
    }
    code.append(writer.groups(&side, group)?).append(guarded(writer.after()?));
    let title =
        format!("stage the rows of the {} loop in shared memory", writer.name(writer.counter()));
    writer.finish(title, &side, code)
}
