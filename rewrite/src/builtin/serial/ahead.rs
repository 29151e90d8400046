//! Each thread loads a group's elements into its own registers.

use super::{Buffer, Writer};
use crate::builtin::emit::{Code, MULTIPROCESSORS, WARP_LANES};
use crate::builtin::{Attempt, Proposal};

/// The registers that hold loaded elements, all streams together.
const REGISTERS: i64 = 48;

pub(super) fn write(mut writer: Writer<'_>) -> Attempt<Proposal> {
    let (draft, turn) = (writer.draft, writer.turn.clone());
    // Few threads reach more multiprocessors in small blocks.
    let is_scarce = writer.frame.thread_count(draft.analysis) < MULTIPROCESSORS * 1024;
    let count = if is_scarce { WARP_LANES } else { 128 };
    let threads = draft.constant(&["THREADS", "BLOCK_THREADS"], count, "threads in a block");
    writer.domain.launch(&[(&threads, count)], &[&threads])?;
    let words: i64 = writer.buffers.iter().map(|it| (it.stream.ty.bytes + 3) / 4).sum();
    let length = 1 << (REGISTERS / words).clamp(4, if is_scarce { 32 } else { 8 }).ilog2();
    let meaning = "iterations whose loads are in flight together";
    let size = draft.constant(&["AHEAD", "LOADS_AHEAD"], length, meaning);
    draft.tune(&size, [length / 2, length, length * 2]);

    let mut work = writer.registers()?;
    work.append(writer.before()?);
    let mut group = Code::default();
    for Buffer { stream, name, .. } in &writer.buffers {
        group.line(format!("{} {name}[{size}];", stream.ty.text));
    }
    if writer.buffers.iter().any(|it| it.stream.is_loaded) {
        let loads = writer.nested(&[writer.counter_at(&turn)], |this, copier| {
            let (mut loads, in_loop) = (Code::default(), this.in_loop(copier)?);
            for Buffer { stream, name, .. } in this.buffers.iter().filter(|it| it.stream.is_loaded)
            {
                let (load, zero) = (copier.unreplaced(stream.place)?, &stream.ty.zero);
                loads.line(format!("{name}[{turn}] = {in_loop} ? {load} : {zero};"));
            }
            Ok(loads)
        })?;
        group.unrolled(&turn, &size, loads);
    }
    group.append(writer.turns(&size, &format!("[{turn}]"), true)?);
    work.append(writer.groups(&size, group)?).append(writer.after()?);

    let mut code = Code::default();
    code.block(format!("if ({})", writer.domain.guard(&mut writer.copier)?), work);
    let title = format!("read ahead of the {} loop into registers", writer.name(writer.counter()));
    writer.finish(title, &threads, code)
}
