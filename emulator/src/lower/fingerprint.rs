//! A hash of a kernel's code that is the same however nvcc happens to name and order its arithmetic.
//! Both can change with an unrelated edit to the file.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::builder::special_register;
use super::reach::Reach;
use crate::syntax::{Instruction, Operand, Statement, Unit};
use crate::types::Space;

/// Each sets its first operand from the others, and does nothing else.
const ARITHMETIC: [&str; 21] = [
    "abs", "add", "and", "cvt", "cvta", "div", "fma", "mad", "max", "min", "mov", "mul", "neg",
    "not", "or", "selp", "setp", "shl", "shr", "sub", "xor",
];

#[derive(Default)]
struct Fingerprint {
    hasher: DefaultHasher,
    /// Each name's place in the order of their appearance.
    numbers: HashMap<String, usize>,
}

impl Reach {
    /// Mutable module variables keep their names, which say what data the kernel touches.
    pub(crate) fn fingerprint(&self, unit: &Unit) -> u64 {
        let mut print = Fingerprint::default();
        for &index in &self.variables {
            let variable = &unit.variables[index];
            let is_private = variable.space == Space::Shared || variable.name.starts_with('$');
            (variable.space, variable.size, &variable.initializer).hash(&mut print.hasher);
            (!is_private).then_some(&variable.name).hash(&mut print.hasher);
        }
        for function in self.functions.iter().map(|&index| &unit.functions[index]) {
            (function.max_threads, function.required_block, function.min_blocks)
                .hash(&mut print.hasher);
            let declared =
                function.params.iter().chain(&function.results).chain(&function.declarations);
            let (shared, own): (Vec<_>, Vec<_>) = declared
                .filter(|it| it.space != Space::Register)
                .partition(|it| it.space == Space::Shared);
            for declared in own {
                (declared.space, declared.size, declared.align).hash(&mut print.hasher);
                print.add_names([&declared.name]);
            }
            print.add_statements(&function.statements);
            // These are declared in another order once a helper is no template.
            let mut shared = Vec::from_iter(
                shared.iter().map(|it| (print.numbers.get(&it.name).copied(), it.size, it.align)),
            );
            shared.sort_unstable();
            shared.hash(&mut print.hasher);
        }
        print.hasher.finish()
    }
}

impl Fingerprint {
    fn add_statements(&mut self, statements: &[Statement]) {
        let mut arithmetic = Vec::new();
        for statement in statements {
            match statement {
                Statement::Instruction(it) if is_arithmetic(it) => {
                    arithmetic.push(it);
                    continue;
                }
                _ => self.add_in_standard_order(std::mem::take(&mut arithmetic)),
            }
            match statement {
                Statement::Label(label) => self.add_names([label]),
                Statement::BranchTargets(label, targets) => {
                    self.add_names(targets.iter().chain([label]))
                }
                Statement::Instruction(instruction) => self.add_instruction(instruction),
            }
        }
        self.add_in_standard_order(arithmetic);
    }

    /// Sorts by depth, which keeps each instruction after those that it depends on, and then by what it computes.
    fn add_in_standard_order(&mut self, run: Vec<&Instruction>) {
        let mut written: HashMap<&str, (usize, u64)> = HashMap::new();
        let mut last_used: HashMap<&str, usize> = HashMap::new();
        let mut keyed = Vec::new();
        for instruction in run {
            let (results, sources) = instruction.operands.split_at(1);
            let [result_names, source_names] = [results, sources].map(names_in);
            let after_writes = source_names.iter().filter_map(|it| Some(written.get(it)?.0));
            let after_uses = result_names.iter().filter_map(|it| last_used.get(it).copied());
            let depth = 1 + after_writes.chain(after_uses).max().unwrap_or(0);

            let (mut hasher, mut sources) = (DefaultHasher::new(), Operand::List(sources.to_vec()));
            sources.rename(&mut |name| match written.get(name.as_str()) {
                Some((_, value)) => *name = format!("={value}"),
                None if is_special(name) => {}
                None => *name = format!("{:?}", self.numbers.get(name)),
            });
            (&instruction.opcode, sources).hash(&mut hasher);
            let key = (depth, hasher.finish());
            for name in result_names.iter().chain(&source_names) {
                let used = last_used.entry(name).or_default();
                *used = depth.max(*used);
            }
            written.extend(result_names.into_iter().map(|name| (name, key)));
            keyed.push((key, instruction));
        }
        keyed.sort_by_key(|(key, _)| *key);
        keyed.into_iter().for_each(|(_, instruction)| self.add_instruction(instruction));
    }

    fn add_instruction(&mut self, instruction: &Instruction) {
        instruction.opcode.hash(&mut self.hasher);
        self.add_operands(instruction.guard.iter().chain(&instruction.operands).cloned().collect());
    }

    fn add_names<'n>(&mut self, names: impl IntoIterator<Item = &'n String>) {
        self.add_operands(names.into_iter().map(|name| Operand::Name(name.clone(), 0)).collect());
    }

    fn add_operands(&mut self, operands: Vec<Operand>) {
        let mut list = Operand::List(operands);
        list.rename(&mut |name| {
            if !is_special(name) {
                let next = self.numbers.len();
                *name = self.numbers.entry(std::mem::take(name)).or_insert(next).to_string();
            }
        });
        list.hash(&mut self.hasher);
    }
}

fn is_arithmetic(instruction: &Instruction) -> bool {
    let mut parts = instruction.opcode.split('.');
    let is_clock = |name: &&str| name.starts_with("%clock") || name.starts_with("%globaltimer");
    parts.next().is_some_and(|name| ARITHMETIC.contains(&name))
        && !parts.any(|it| it == "cc")
        && instruction.guard.is_none()
        && !instruction.operands.is_empty()
        && !names_in(&instruction.operands).iter().any(is_clock)
}

fn is_special(name: &str) -> bool {
    name.starts_with('%') && special_register(name).is_some()
}

/// `%v.x` counts as all of `%v`.
fn names_in(operands: &[Operand]) -> Vec<&str> {
    let mut names = Vec::new();
    for operand in operands {
        operand.visit_names(&mut |name| names.extend(name.split('.').next()));
    }
    names
}
