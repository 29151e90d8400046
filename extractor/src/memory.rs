//! Which array each pointer leads to, and which instructions touch memory.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::facts::{AccessKind, Space};
use crate::flow::Flow;
use crate::ir::{BlockId, Cast, Effect, Kernel, Op, Type, ValueId, Width};
use crate::{ArgValue, LaunchValues};

/// Where a pointer starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Root {
    /// A pointer parameter, or a pointer field of a struct passed by value.
    Argument(Slot),
    /// The struct passed by value itself.
    Struct(usize),
    Global(usize),
    Local(ValueId),
    /// Loaded from memory, made from an integer, or returned by a call.
    Unknown,
}

/// A place among the kernel's arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot {
    pub param: usize,
    pub offset: i128,
}

/// Memory that several roots may share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Allocation {
    Own(Root),
    Buffer(usize),
    /// The value of a pointer field in a recorded launch.
    Address(u64),
    DynamicShared,
}

/// One load, store or atomic update.
pub(crate) struct Site {
    pub instruction: ValueId,
    pub block: BlockId,
    pub kind: AccessKind,
    /// `None` for a call that may touch anything.
    pub pointer: Option<ValueId>,
    /// `None` if it is unknown how much lies behind the pointer.
    pub width: Option<Width>,
    pub roots: BTreeSet<Root>,
}

pub(crate) struct Memory<'a> {
    kernel: &'a Kernel,
    launch: Option<&'a LaunchValues>,
    /// In program order.
    pub sites: Vec<Site>,
    /// The loads that merely read a field of a struct passed by value.
    pub argument_loads: HashMap<ValueId, Slot>,
    written: BTreeSet<Root>,
    /// Those that a pointer of unknown origin may lead to, beside global memory.
    escaped: BTreeSet<Root>,
}

impl<'a> Memory<'a> {
    pub(crate) fn new(kernel: &'a Kernel, flow: &Flow, launch: Option<&'a LaunchValues>) -> Self {
        let mut memory = Memory {
            kernel,
            launch,
            sites: Vec::new(),
            argument_loads: HashMap::new(),
            written: BTreeSet::new(),
            escaped: BTreeSet::new(),
        };
        let instructions: Vec<_> = Flow::values_in(kernel, &flow.order).collect();
        memory.argument_loads = memory.find_argument_loads(&instructions);
        for &id in &instructions {
            memory.add_sites(id);
            for &pointer in escaping_operands(kernel, id) {
                if kernel[pointer].ty == Type::Pointer {
                    memory.escaped.extend(memory.roots(pointer));
                }
            }
        }
        if memory.sites.iter().any(|site| site.pointer.is_none()) {
            memory.escaped.extend(
                (0..kernel.globals.len())
                    .map(Root::Global)
                    .filter(|&it| memory.space(it) == Space::Shared)
                    .collect::<Vec<_>>(),
            );
        }
        let writes = memory.sites.iter().filter(|site| site.writes());
        memory.written = writes.flat_map(|site| site.roots.iter().copied()).collect();
        memory
    }

    pub(crate) fn roots(&self, pointer: ValueId) -> BTreeSet<Root> {
        let (mut roots, mut seen, mut pending) = (BTreeSet::new(), HashSet::new(), vec![pointer]);
        while let Some(id) = pending.pop() {
            let value = &self.kernel[id];
            match value.op {
                _ if !seen.insert(id) => {}
                Op::Offset { .. } | Op::Cast(Cast::Same) => pending.push(value.operands[0]),
                Op::Select => pending.extend(&value.operands[1..]),
                Op::Phi(_) => pending.extend(&value.operands),
                Op::Undefined => {}
                _ => drop(roots.insert(self.root(id))),
            }
        }
        if roots.is_empty() { BTreeSet::from([Root::Unknown]) } else { roots }
    }

    pub(crate) fn root(&self, id: ValueId) -> Root {
        match self.kernel[id].op {
            Op::Param(param) if self.kernel.params[param].fields.is_some() => Root::Struct(param),
            Op::Param(param) => Root::Argument(Slot { param, offset: 0 }),
            Op::Global(index) => Root::Global(index),
            Op::Alloca { .. } => Root::Local(id),
            _ => self.argument_loads.get(&id).map_or(Root::Unknown, |&slot| Root::Argument(slot)),
        }
    }

    pub(crate) fn space(&self, root: Root) -> Space {
        match root {
            Root::Argument(_) | Root::Unknown => Space::Global,
            Root::Struct(_) if !self.written.contains(&root) => Space::Constant,
            Root::Struct(_) | Root::Local(_) => Space::Local,
            Root::Global(index) => self.kernel.globals[index].space,
        }
    }

    /// The allocation that a root points into, and how many bytes from its start.
    pub(crate) fn allocation(&self, root: Root) -> (Allocation, i128) {
        let allocation = match root {
            Root::Argument(slot) => match self.argument(slot) {
                Some(&ArgValue::Pointer { buffer, offset_bytes, .. }) => {
                    return (Allocation::Buffer(buffer), offset_bytes.into());
                }
                _ => (self.argument_bits(slot, 64).filter(|&address| address != 0))
                    .map(|address| Allocation::Address(address as u64)),
            },
            Root::Global(index) => {
                let global = &self.kernel.globals[index];
                (global.space == Space::Shared && global.bytes == 0)
                    .then_some(Allocation::DynamicShared)
            }
            _ => None,
        };
        (allocation.unwrap_or(Allocation::Own(root)), 0)
    }

    pub(crate) fn allocation_bytes(&self, root: Root) -> Option<u64> {
        match root {
            Root::Argument(slot) => match self.argument(slot)? {
                ArgValue::Pointer { buffer_bytes, .. } => Some(*buffer_bytes),
                ArgValue::Bytes(_) => None,
            },
            Root::Global(index) => Some(self.kernel.globals[index].bytes).filter(|&it| it > 0),
            _ => None,
        }
    }

    /// A root's distance from an aligned address. Without a launch, arrays count as aligned.
    pub(crate) fn misalignment(&self, root: Root) -> i128 {
        match self.allocation(root) {
            (Allocation::Address(address), _) => i128::from(address % 256),
            (_, offset) => offset,
        }
    }

    pub(crate) fn may_overlap(&self, a: Root, b: Root) -> bool {
        let exposed = |root| self.space(root) == Space::Global || self.escaped.contains(&root);
        match (a, b) {
            (Root::Unknown, other) | (other, Root::Unknown) => exposed(other),
            _ => self.allocation(a).0 == self.allocation(b).0,
        }
    }

    pub(crate) fn is_read_only(&self, root: Root) -> bool {
        !self.written.iter().any(|&written| self.may_overlap(root, written))
    }

    /// The launch's integer at `slot`, sign-extended.
    pub(crate) fn argument_bits(&self, slot: Slot, bits: u32) -> Option<i128> {
        let ArgValue::Bytes(bytes) = self.argument(slot)? else { return None };
        let field =
            bytes.get(usize::try_from(slot.offset).ok()?..)?.get(..bits.div_ceil(8) as usize)?;
        let raw = field.iter().rev().fold(0i128, |high, &byte| high << 8 | i128::from(byte));
        match bits {
            1 => Some(raw & 1),
            2..=64 => Some(raw << (128 - bits) >> (128 - bits)),
            _ => None,
        }
    }

    pub(crate) fn slot_name(&self, slot: Slot) -> String {
        let param = &self.kernel.params[slot.param];
        let Some(fields) = &param.fields else { return param.name.clone() };
        match fields.iter().filter(|field| field.0 <= slot.offset).max_by_key(|field| field.0) {
            Some((offset, path)) if *offset == slot.offset => format!("{}{path}", param.name),
            Some((offset, path)) => format!("{}{path}@{}", param.name, slot.offset - offset),
            None => format!("{}@{}", param.name, slot.offset),
        }
    }

    pub(crate) fn root_name(&self, root: Root) -> Option<String> {
        match root {
            Root::Argument(slot) => Some(self.slot_name(slot)),
            Root::Struct(param) => Some(self.kernel.params[param].name.clone()),
            Root::Global(index) => Some(self.kernel.globals[index].name.clone()),
            Root::Local(id) => Some(self.kernel[id].variable.as_ref()?.name.clone()),
            Root::Unknown => None,
        }
    }

    fn argument(&self, slot: Slot) -> Option<&ArgValue> {
        self.launch?.args.get(slot.param)
    }

    fn find_argument_loads(&self, instructions: &[ValueId]) -> HashMap<ValueId, Slot> {
        let kernel = self.kernel;
        // Byte ranges of struct parameters that the kernel may change.
        let mut changed = Vec::new();
        for &id in instructions {
            let touched = touches(kernel, id).into_iter().filter(|it| it.0 != AccessKind::Load);
            let escaping = escaping_operands(kernel, id).iter().map(|&pointer| (pointer, None));
            for (pointer, width) in touched.filter_map(|it| Some((it.1?, it.2))).chain(escaping) {
                if let (Some(slot), Some(width)) = (self.fixed_slot(pointer), width) {
                    changed.push((slot.param, slot.offset..slot.offset + i128::from(width.bytes)));
                } else if kernel[pointer].ty == Type::Pointer {
                    changed.extend(self.roots(pointer).into_iter().filter_map(|root| match root {
                        Root::Struct(param) => Some((param, 0..i128::MAX)),
                        _ => None,
                    }));
                }
            }
        }
        let argument_load = |&id: &ValueId| {
            let Op::Load(width) = kernel[id].op else { return None };
            let slot = self.fixed_slot(kernel[id].operands[0])?;
            let end = slot.offset + i128::from(width.bytes);
            let mut ranges = changed.iter().filter(|(param, _)| *param == slot.param);
            ranges
                .all(|(_, range)| end <= range.start || range.end <= slot.offset)
                .then_some((id, slot))
        };
        instructions.iter().filter_map(argument_load).collect()
    }

    fn fixed_slot(&self, mut pointer: ValueId) -> Option<Slot> {
        let mut offset = 0i64;
        loop {
            match &self.kernel[pointer].op {
                Op::Offset { scales, bytes } if scales.is_empty() => {
                    offset = offset.checked_add((*bytes).try_into().ok()?)?;
                }
                Op::Cast(Cast::Same) => {}
                &Op::Param(param) => {
                    let slot = Slot { param, offset: offset.into() };
                    return self.kernel.params[param].fields.is_some().then_some(slot);
                }
                _ => return None,
            }
            pointer = self.kernel[pointer].operands[0];
        }
    }

    fn add_sites(&mut self, instruction: ValueId) {
        let Some(block) = self.kernel[instruction].block else { return };
        if self.argument_loads.contains_key(&instruction) {
            return;
        }
        for (kind, pointer, width) in touches(self.kernel, instruction) {
            let roots =
                pointer.map_or_else(|| BTreeSet::from([Root::Unknown]), |it| self.roots(it));
            self.sites.push(Site { instruction, block, kind, pointer, width, roots });
        }
    }
}

impl Site {
    pub(crate) fn reads(&self) -> bool {
        self.kind != AccessKind::Store
    }

    pub(crate) fn writes(&self) -> bool {
        self.kind != AccessKind::Load
    }

    pub(crate) fn sole_root(&self) -> Option<Root> {
        self.roots.first().copied().filter(|_| self.roots.len() == 1)
    }
}

fn touches(kernel: &Kernel, id: ValueId) -> Vec<(AccessKind, Option<ValueId>, Option<Width>)> {
    use AccessKind::{Atomic, Load, Store};
    let operands = &kernel[id].operands;
    let pointers = operands.iter().copied().filter(|&operand| kernel[operand].ty == Type::Pointer);
    match kernel[id].op {
        Op::Load(width) => vec![(Load, Some(operands[0]), Some(width))],
        Op::Store(width) => vec![(Store, Some(operands[0]), Some(width))],
        Op::Atomic { width, .. } => vec![(Atomic, Some(operands[0]), Some(width))],
        Op::Copy => {
            let bytes = kernel.constant(operands[2]).and_then(|bytes| u32::try_from(bytes).ok());
            let width = bytes.filter(|&bytes| bytes > 0).map(|bytes| Width { bytes, align: 1 });
            let source = pointers.skip(1).map(|source| (Load, Some(source), width));
            source.chain([(Store, Some(operands[0]), width)]).collect()
        }
        Op::Call { effect: Effect::ReadsArguments, .. } => {
            pointers.map(|pointer| (Load, Some(pointer), None)).collect()
        }
        Op::Call { effect: Effect::WritesArguments, .. } => {
            pointers.flat_map(|it| [(Load, Some(it), None), (Store, Some(it), None)]).collect()
        }
        Op::Call { effect: Effect::Anything, .. } => vec![(Load, None, None), (Store, None, None)],
        _ => Vec::new(),
    }
}

/// The operands that an instruction hands to where they can no longer be followed.
fn escaping_operands(kernel: &Kernel, id: ValueId) -> &[ValueId] {
    let operands = &kernel[id].operands;
    match kernel[id].op {
        Op::Store(_) | Op::Atomic { .. } => &operands[1..],
        Op::Cast(Cast::Convert(_)) | Op::Call { effect: Effect::Anything | Effect::Pure, .. } => {
            operands
        }
        _ => &[],
    }
}
