//! LLVM's view of a kernel's lines, as far as NVIDIA's code bears it out.
//!
//! clang and nvcc merge, hoist and drop different accesses. So what the report says of accesses comes
//! from a trace of nvcc's PTX alone, and a hint stays only if that trace shows its cause.

use std::collections::BTreeMap;
use std::path::Path;

use warpsmith_extractor::facts::{Access, AccessKind, Hint, HintKind, KernelFacts, Space};
use warpsmith_remarks::{Kind, Shown, read_record};
use warpsmith_session::{Note, WarpAccess};

const MOST_NOTES_A_LINE: usize = 8;
const WORD_BYTES: u64 = 4;

/// `record` holds LLVM's remarks, and `warp` what the PTX was seen to do.
pub(super) fn notes_by_line(
    mut facts: KernelFacts,
    record: &str,
    file: &Path,
    warp: &[WarpAccess],
) -> BTreeMap<u32, Vec<Note>> {
    let mut notes = BTreeMap::<u32, Vec<Note>>::new();
    let mut add = |line: u32, label: &str, text: String| {
        let (own, note) = (notes.entry(line).or_default(), Note { label: label.to_owned(), text });
        if own.len() < MOST_NOTES_A_LINE && !own.contains(&note) {
            own.push(note);
        }
    };
    for hint in facts.hints.iter().filter(|hint| is_borne_out(hint, &facts, warp)) {
        add(hint.line, "hint", hint.why.clone());
    }
    facts.accesses.clear();
    facts.dependences.retain(|it| it.certain);
    for (line, texts) in facts.notes_by_line() {
        texts.into_iter().for_each(|text| add(line, "", text));
    }
    for remark in read_record(record, "device") {
        let is_here = Path::new(&remark.file).file_name() == file.file_name()
            && remark.function == facts.symbol;
        // The math library is not linked, and every helper is inlined.
        if is_here
            && remark.is_notable()
            && remark.pass != "inline"
            && remark.kind != Kind::Analysis
        {
            let label = if remark.kind == Kind::Passed { "passed" } else { "missed" };
            let text = format!("{}: {}", remark.pass, Shown::new(0, &remark).remark.message);
            add(remark.line, label, text);
        }
    }
    notes
}

fn is_borne_out(hint: &Hint, facts: &KernelFacts, warp: &[WarpAccess]) -> bool {
    let global = || warp.iter().filter(|it| it.space == "global");
    let global_here = || global().filter(|it| it.line == hint.line);
    let has_cause = match hint.kind {
        HintKind::Pad => {
            warp.iter().any(|it| it.line == hint.line && it.space == "shared" && it.is_wasteful())
        }
        HintKind::Interchange => global().any(WarpAccess::is_wasteful),
        HintKind::Vectorize => {
            global_here().next().is_some() && global_here().all(|it| it.bytes <= 2 * WORD_BYTES)
        }
        HintKind::Accumulate => global_here().filter(|it| it.kind == "store").any(|store| {
            global_here().any(|load| load.kind == "load" && load.array == store.array)
        }),
        HintKind::Restrict => has_loop_that_loads_and_stores(facts),
        // nvcc unrolls loops of its own accord.
        HintKind::Unroll => false,
        HintKind::Tile | HintKind::Fuse => true,
    };
    has_cause && hint.legal != Some(false)
}

/// Only there does a store hold up later loads.
fn has_loop_that_loads_and_stores(facts: &KernelFacts) -> bool {
    let global = |kind: AccessKind| {
        facts.accesses.iter().filter(move |it| it.space == Space::Global && it.kind == kind)
    };
    let share_a_loop = |a: &Access, b: &Access| a.loops.iter().any(|it| b.loops.contains(it));
    global(AccessKind::Store)
        .any(|store| global(AccessKind::Load).any(|it| share_a_loop(store, it)))
}
