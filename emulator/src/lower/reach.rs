//! The functions and variables that a kernel can reach.

use std::collections::{HashMap, HashSet, VecDeque};

use super::pack;
use crate::program::{SharedArray, SharedLayout};
use crate::syntax::{Declaration, Operand, Unit};
use crate::types::Space;

/// The special register that points at the scratch memory of tiles wider than a warp, and that array's name.
pub(super) const RESERVED_SHARED: &str = "%reserved_smem_offset_1";
/// Cooperative groups expect 288. A multiple of 128 leaves the banks of what follows as they were.
const RESERVED_SHARED_BYTES: u32 = 384;

/// Indices into the unit, in order of first mention.
pub(crate) struct Reach {
    /// Starts with the kernel.
    pub(crate) functions: Vec<usize>,
    /// How many of `functions` it names. The rest are there because it calls through a pointer.
    pub(super) own_functions: usize,
    pub(crate) variables: Vec<usize>,
    /// Also true if a call through a pointer might recurse.
    pub(super) is_recursive: bool,
    pub(super) symbols: HashMap<String, Symbol>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Symbol {
    Function(usize),
    Variable(usize),
}

impl Symbol {
    fn is_kernel(self, unit: &Unit) -> bool {
        matches!(self, Self::Function(index) if unit.functions[index].is_kernel)
    }
}

impl Reach {
    pub(crate) fn of(unit: &Unit, kernel: usize) -> Self {
        let functions = unit
            .functions
            .iter()
            .enumerate()
            .map(|(index, f)| (f.name.as_str(), Symbol::Function(index)));
        let variables = unit
            .variables
            .iter()
            .enumerate()
            .map(|(index, v)| (v.name.as_str(), Symbol::Variable(index)));
        let table: HashMap<_, _> = functions.chain(variables).collect();
        let mut reach = Self {
            functions: vec![kernel],
            own_functions: 0,
            variables: Vec::new(),
            is_recursive: false,
            symbols: HashMap::new(),
        };
        let mut mentions = Vec::new();
        reach.follow(unit, &table, Symbol::Function(kernel), &mut mentions);
        reach.own_functions = reach.functions.len();
        let calls_pointer = |&index: &usize| {
            // Only a call through a pointer has an operand after its arguments.
            unit.functions[index].instructions().any(|instruction| {
                instruction.opcode.starts_with("call")
                    && matches!(instruction.operands[..], [.., _, Operand::Name(..)])
            })
        };
        if reach.functions.iter().any(calls_pointer) {
            for name in pointer_targets(unit, &table) {
                if reach.add(unit, name, table[name]) {
                    reach.follow(unit, &table, table[name], &mut mentions);
                }
            }
        }
        reach.is_recursive = has_cycle(mentions) || reach.functions[1..].iter().any(calls_pointer);
        reach
    }

    /// Adds all that `root` leads to, and to `mentions` what each of those names.
    fn follow(
        &mut self,
        unit: &Unit,
        table: &HashMap<&str, Symbol>,
        root: Symbol,
        mentions: &mut Vec<(Symbol, Vec<Symbol>)>,
    ) {
        let mut queue = VecDeque::from([root]);
        while let Some(symbol) = queue.pop_front() {
            let mut mentioned = Vec::new();
            for name in names_in(unit, symbol) {
                let Some(&found) = table.get(name).filter(|found| !found.is_kernel(unit)) else {
                    continue;
                };
                mentioned.push(found);
                if self.add(unit, name, found) {
                    queue.push_back(found);
                }
            }
            mentions.push((symbol, mentioned));
        }
    }

    /// Says whether `symbol` is new. A kernel's name is good only for launching it, which is not implemented.
    fn add(&mut self, unit: &Unit, name: &str, symbol: Symbol) -> bool {
        if symbol.is_kernel(unit) || self.symbols.insert(name.to_owned(), symbol).is_some() {
            return false;
        }
        match symbol {
            Symbol::Function(index) => self.functions.push(index),
            Symbol::Variable(index) => self.variables.push(index),
        }
        true
    }

    pub(crate) fn shared_layout(&self, unit: &Unit) -> SharedLayout {
        let mut variables = self.variables.clone();
        variables.sort_unstable();
        let in_module = variables.iter().map(|&index| &unit.variables[index]);
        let in_functions =
            self.functions.iter().flat_map(|&index| &unit.functions[index].declarations);
        let (dynamic, fixed): (Vec<&Declaration>, Vec<_>) = in_module
            .chain(in_functions)
            .filter(|declared| declared.space == Space::Shared)
            .partition(|declared| declared.is_extern);
        let (offsets, static_bytes) = pack(fixed.iter().copied());
        let alignment = dynamic.iter().map(|declared| declared.align).fold(16, u64::max);
        let names_reserved =
            |&index: &usize| names_in(unit, Symbol::Function(index)).contains(&RESERVED_SHARED);
        let reserved = self.functions.iter().any(names_reserved).then(|| SharedArray {
            symbol: RESERVED_SHARED.to_owned(),
            offset: static_bytes.next_multiple_of(16) as u32,
            bytes: Some(RESERVED_SHARED_BYTES),
        });
        let reserved_range = reserved.as_ref().map_or(0..0, |array| {
            array.offset as usize..array.offset as usize + RESERVED_SHARED_BYTES as usize
        });
        let dynamic_offset =
            static_bytes.max(reserved_range.end).next_multiple_of(alignment as usize) as u32;
        let array = |declared: &Declaration, offset, bytes| SharedArray {
            symbol: declared.name.clone(),
            offset,
            bytes,
        };
        let fixed = fixed
            .iter()
            .zip(offsets)
            .map(|(each, offset)| array(each, offset as u32, Some(each.size as u32)));
        let arrays = fixed
            .chain(reserved)
            .chain(dynamic.iter().map(|each| array(each, dynamic_offset, None)))
            .collect();
        SharedLayout {
            arrays,
            static_bytes: static_bytes as u32,
            dynamic_offset,
            zeroed: reserved_range.start / 4..reserved_range.end / 4,
        }
    }

    pub(crate) fn thread_axes_read(&self, unit: &Unit) -> [bool; 3] {
        let names =
            self.functions.iter().flat_map(|&index| names_in(unit, Symbol::Function(index)));
        let axes: HashSet<&str> = names
            .filter_map(|name| name.strip_prefix("%tid").or(name.strip_prefix("%ntid")))
            .collect();
        [".x", ".y", ".z"].map(|axis| axes.contains(axis) || axes.contains(""))
    }
}

/// The functions whose address the module takes, and the tables that hold such addresses.
fn pointer_targets<'u>(unit: &'u Unit, table: &HashMap<&str, Symbol>) -> Vec<&'u str> {
    let is_function = |name: &str| matches!(table.get(name), Some(Symbol::Function(_)));
    let tables = (unit.variables.iter())
        .filter(|variable| variable.relocations.iter().any(|each| is_function(&each.symbol)));
    let mut names: Vec<&str> = tables.map(|variable| variable.name.as_str()).collect();
    let instructions = unit.functions.iter().flat_map(|function| function.instructions());
    for instruction in instructions.filter(|each| !each.opcode.starts_with("call")) {
        for operand in &instruction.operands {
            operand.visit_names(&mut |name| names.extend(is_function(name).then_some(name)));
        }
    }
    names
}

fn names_in(unit: &Unit, symbol: Symbol) -> Vec<&str> {
    match symbol {
        Symbol::Variable(index) => {
            unit.variables[index].relocations.iter().map(|each| each.symbol.as_str()).collect()
        }
        Symbol::Function(index) => {
            let mut names = Vec::new();
            for operand in
                unit.functions[index].instructions().flat_map(|instruction| &instruction.operands)
            {
                operand.visit_names(&mut |name| names.push(name));
            }
            names
        }
    }
}

/// Peels off what mentions nothing that is left. Only a cycle survives that.
fn has_cycle(mut mentions: Vec<(Symbol, Vec<Symbol>)>) -> bool {
    loop {
        let left: HashSet<_> = mentions.iter().map(|(symbol, _)| *symbol).collect();
        mentions.retain(|(_, mentioned)| mentioned.iter().any(|symbol| left.contains(symbol)));
        if mentions.len() == left.len() {
            return !left.is_empty();
        }
    }
}
