//! Turns a kernel's syntax into a [`Program`].

mod allocate;
mod arithmetic;
mod builder;
mod bypasses;
mod control;
mod doubles;
mod fingerprint;
mod flags;
mod layout;
mod memory;
mod merging;
mod pointers;
mod reach;
mod tensor;
mod texture;
mod waits;

use std::collections::HashMap;

pub(crate) use reach::Reach;

use crate::program::{Function, Op, Preset, Program, Row, SharedLayout};
use crate::syntax::{self, FrameId, Unit};
use crate::{Location, address};
use builder::Builder;

/// What a recursive kernel gets on top of one frame for each function.
const RECURSION_STACK_BYTES: u32 = 16 << 10;

/// Marks a row that is not yet allocated as a preset, with its number in the other bits.
const PRESET_ROW: u32 = 1 << 31;

pub(crate) fn lower(unit: &Unit, kernel: usize) -> Program {
    let reach = Reach::of(unit, kernel);
    let (param_offsets, _) = pack(&unit.functions[kernel].params);
    let mut linker = Linker {
        unit,
        shared: reach.shared_layout(unit),
        reach: &reach,
        param_offsets,
        presets: Interner::default(),
        locations: Interner::default(),
        needs: None,
    };
    let mut stack_bytes = if reach.is_recursive { RECURSION_STACK_BYTES } else { 0 };
    let mut bodies = Vec::new();
    for (position, &index) in reach.functions.iter().enumerate() {
        let (code, frame_bytes) = Builder::build(&mut linker, &unit.functions[index], position);
        stack_bytes = stack_bytes.saturating_add(frame_bytes);
        bodies.push((layout::order_for_reconvergence(code), frame_bytes));
    }
    if bodies.iter().any(|(body, _)| doubles::are_stored(body)) {
        bodies.iter_mut().for_each(|(body, _)| doubles::spare_widenings(body));
    }
    let (mut written_through, mut bypasses) = (Some(Vec::new()), Vec::new());
    let poison = linker.preset(Preset::Literal(crate::lanes::POISON));
    let (mut code, mut functions, mut row_count) =
        (Vec::new(), Vec::new(), linker.presets.items.len());
    for ((mut body, frame_bytes), &index) in bodies.into_iter().zip(&reach.functions) {
        waits::mark(&mut body);
        flags::mark_data_reads(&mut body, &linker.presets.items);
        pointers::excuse_guesses(&mut body, &linker.presets.items);
        pointers::drop_unread_results(&mut body);
        let more = pointers::written_through(&body, &linker.presets.items);
        written_through = written_through.zip(more).map(|(known, more)| [known, more].concat());
        merging::mark(&mut body, &linker.presets.items);
        let rows = allocate::assign_rows(&mut body, row_count, poison);
        row_count = rows.end;
        let entry = code.len();
        bypasses.extend(bypasses::mark(&mut body, entry));
        body.iter_mut().flat_map(|instr| instr.targets_mut()).for_each(|target| *target += entry);
        code.extend(body);
        let (address, is_foreign) =
            (address::of_function(index), functions.len() >= reach.own_functions);
        functions.push(Function { address, entry, frame_bytes, rows, is_foreign });
    }
    let mut site_count = 1;
    for instr in &mut code {
        if let Op::Memory(op) = &mut instr.op {
            op.site = site_count;
            site_count += 1;
        }
    }
    Program {
        code,
        site_count,
        presets: linker.presets.items,
        row_count,
        functions,
        locations: linker.locations.items,
        shared: linker.shared,
        stack_bytes,
        is_recursive: reach.is_recursive,
        written_through,
        bypasses,
        required_block: unit.functions[kernel].required_block,
        param_offsets: linker.param_offsets,
        needs: linker.needs,
    }
}

/// What the functions of one program have in common.
struct Linker<'a> {
    unit: &'a Unit,
    reach: &'a Reach,
    shared: SharedLayout,
    param_offsets: Vec<usize>,
    presets: Interner<Preset>,
    locations: Interner<Location>,
    needs: Option<(&'static str, Option<u32>)>,
}

impl Linker<'_> {
    fn preset(&mut self, preset: Preset) -> Row {
        Row(PRESET_ROW | self.presets.intern(preset))
    }

    fn location(&mut self, frame: Option<FrameId>) -> Option<u32> {
        let location = self.unit.source_map.locate(frame?)?;
        Some(self.locations.intern(location))
    }
}

fn preset_number(row: Row) -> Option<usize> {
    (row.0 & PRESET_ROW != 0).then_some((row.0 & !PRESET_ROW) as usize)
}

/// The offset of each declaration when laid out in order, and their total size.
fn pack<'a>(
    declarations: impl IntoIterator<Item = &'a syntax::Declaration>,
) -> (Vec<usize>, usize) {
    let mut end = 0u64;
    let place = |declared: &syntax::Declaration| {
        let offset = end.next_multiple_of(declared.align);
        end = (offset + declared.size).min(u32::MAX.into());
        offset as usize
    };
    (declarations.into_iter().map(place).collect(), end as usize)
}

struct Interner<T> {
    items: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: HashMap::new() }
    }
}

impl<T: Clone + Eq + std::hash::Hash> Interner<T> {
    fn intern(&mut self, item: T) -> u32 {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }
}
