//! Prints a kernel as MLIR: `affine.parallel` over blocks and threads, `affine.for`, `affine.load`
//! and `affine.store` where the formulas allow, and `scf` with plain addresses elsewhere.
//!
//! Pointers are 64-bit integers. A variable that changes lives in a `memref` without dimensions.

mod affine;
mod control;
mod operations;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::facts::Space;
use crate::flow::{Flow, LoopId};
use crate::ir::{Builtin, Effect, Kernel, Op, Type, ValueId};
use crate::memory::{Root, Slot};
use crate::symbolic::{Kind, Model, Progress};
use affine::{Operands, builtin};

struct Printer<'a> {
    model: &'a Model<'a>,
    operands: Operands,
    upper_bounds: HashMap<LoopId, String>,
    /// For each affine access, its element as in `%A[%i + 1] : memref<?xf32>`.
    elements: HashMap<ValueId, String>,
    arrays: BTreeMap<Root, Array>,
    /// What has an effect, or is needed by something that has.
    live: HashSet<ValueId>,
    names: HashMap<ValueId, String>,
    taken: HashMap<String, u32>,
    /// The thread's own variables.
    cells: BTreeSet<String>,
    declarations: BTreeSet<String>,
    lines: Vec<String>,
}

struct Array {
    name: String,
    element: Type,
    ty: String,
}

/// `None` if the kernel has a cycle that is not a loop, which structured MLIR cannot express.
pub(crate) fn text(kernel: &Kernel) -> Option<String> {
    let model = Model::new(kernel, None);
    if model.flow.tangled {
        return None;
    }
    let mut printer = Printer {
        model: &model,
        operands: Operands::default(),
        upper_bounds: HashMap::new(),
        elements: HashMap::new(),
        arrays: BTreeMap::new(),
        live: HashSet::new(),
        names: HashMap::new(),
        taken: HashMap::new(),
        cells: BTreeSet::new(),
        declarations: BTreeSet::new(),
        lines: Vec::new(),
    };
    let scalars = printer.declare_scalars();
    printer.plan_loops();
    printer.plan_accesses();
    printer.find_live_values();
    printer.scope(0);
    Some(printer.assemble(scalars))
}

impl Printer<'_> {
    /// A name like `wanted` that nothing else has.
    fn fresh(&mut self, wanted: &str) -> String {
        let plain: String =
            wanted.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let stem = if plain.starts_with(|c: char| !c.is_ascii_digit()) {
            plain
        } else {
            format!("v{plain}")
        };
        let uses = self.taken.entry(stem.clone()).or_default();
        *uses += 1;
        if *uses == 1 { format!("%{stem}") } else { format!("%{stem}-{uses}") }
    }

    /// The scalar parameters, and the fields that the kernel reads of those that are structs.
    fn declare_scalars(&mut self) -> Vec<String> {
        let (kernel, memory) = (self.model.kernel, &self.model.memory);
        let (mut declared, mut signature) = (BTreeMap::new(), Vec::new());
        for id in (0..kernel.values.len()).map(ValueId).filter(|&id| kernel[id].ty != Type::Pointer)
        {
            let slot = match kernel[id].op {
                Op::Param(param) => Slot { param, offset: 0 },
                _ if let Some(&slot) = memory.argument_loads.get(&id) => slot,
                _ => continue,
            };
            let ty = type_name(kernel[id].ty);
            let name = declared.entry((slot, ty.clone())).or_insert_with(|| {
                let name = self.fresh(&memory.slot_name(slot));
                signature.push(format!("{name}: {ty}"));
                if let Type::Int(bits @ 2..=64) = kernel[id].ty {
                    self.operands.add_argument(
                        Kind::Argument { slot, bits },
                        format!("{name}.index"),
                        &name,
                        &ty,
                    );
                }
                name
            });
            self.names.insert(id, name.clone());
        }
        signature
    }

    fn plan_loops(&mut self) {
        let model = self.model;
        for id in 0..model.loops.len() {
            let Some(bound) = self.operands.upper_bound(model, id) else { continue };
            let counter = Kind::Iteration(model.level(id));
            let mut linear = model.loops[id]
                .variables
                .iter()
                .filter(|it| matches!(it.1, Progress::Linear { .. }));
            let wanted = linear.find_map(|&(phi, _)| {
                let name = &model.kernel[phi].variable.as_ref()?.name;
                let is_counter =
                    model.formula(phi, model.flow.loops[id].header) == counter.clone().into();
                Some(if is_counter { name.clone() } else { format!("{name}_step") })
            });
            let name = self.fresh(wanted.as_deref().unwrap_or("step"));
            self.operands.loops.insert(id, name);
            self.upper_bounds.insert(id, bound);
        }
    }

    fn plan_accesses(&mut self) {
        let (model, kernel) = (self.model, self.model.kernel);
        for site in model.memory.sites.iter().filter(|site| !site.roots.contains(&Root::Unknown)) {
            let ty = match kernel[site.instruction].op {
                Op::Load(_) => kernel[site.instruction].ty,
                Op::Store(_) => kernel[kernel[site.instruction].operands[1]].ty,
                _ => continue,
            };
            let Some(root) = site.sole_root() else { continue };
            self.array(root, ty);
            let index = model
                .offset(site)
                .and_then(|offset| offset.divided_exactly(element_bytes(ty).into()));
            let array = &self.arrays[&root];
            if let Some(subscript) =
                index.filter(|_| array.element == ty).and_then(|it| self.operands.subscript(&it))
            {
                self.elements.insert(
                    site.instruction,
                    format!("{}[{subscript}] : {}", array.name, array.ty),
                );
            }
        }
    }

    /// An array has the type of its first access.
    fn array(&mut self, root: Root, element: Type) -> &Array {
        if !self.arrays.contains_key(&root) {
            let (kernel, memory) = (self.model.kernel, &self.model.memory);
            let bytes = match root {
                Root::Local(id) if let Op::Alloca { bytes } = kernel[id].op => Some(bytes),
                _ => memory.allocation_bytes(root),
            };
            let length = bytes
                .map_or("?".to_owned(), |bytes| bytes.div_ceil(element_bytes(element)).to_string());
            let space = match memory.space(root) {
                Space::Shared => ", 3",
                Space::Constant => ", 4",
                Space::Global | Space::Local => "",
            };
            let name = self.fresh(memory.root_name(root).as_deref().unwrap_or("temporary"));
            self.arrays.insert(
                root,
                Array {
                    name,
                    element,
                    ty: format!("memref<{length}x{}{space}>", type_name(element)),
                },
            );
        }
        &self.arrays[&root]
    }

    /// An affine access or loop does not need the instructions that computed its indices.
    fn find_live_values(&mut self) {
        let (kernel, flow) = (self.model.kernel, &self.model.flow);
        let has_effect = |id: &ValueId| match kernel[*id].op {
            Op::Load(_) => !self.model.memory.argument_loads.contains_key(id),
            Op::Call { effect, .. } => effect != Effect::Pure,
            ref op => matches!(op, Op::Store(_) | Op::Atomic { .. } | Op::Copy | Op::Barrier),
        };
        let branches = flow.order.iter().filter(|&&it| {
            flow.loop_headed_by(it).is_none_or(|id| !self.upper_bounds.contains_key(&id))
        });
        let conditions = branches.filter_map(|&block| kernel.blocks[block].exit.operand());
        let mut pending: Vec<_> =
            Flow::values_in(kernel, &flow.order).filter(has_effect).chain(conditions).collect();
        while let Some(id) = pending.pop() {
            if self.live.insert(id) && !self.model.memory.argument_loads.contains_key(&id) {
                pending
                    .extend(&kernel[id].operands[usize::from(self.elements.contains_key(&id))..]);
            }
        }
    }

    fn assemble(&mut self, scalars: Vec<String>) -> String {
        let (model, used) = (self.model, self.model.used_axes());
        let (mut signature, mut per_block, mut per_thread) = (Vec::new(), Vec::new(), Vec::new());
        for (&root, Array { name, ty, .. }) in &self.arrays {
            let allocation = format!("{name} = memref.alloca() : {ty}");
            match root {
                Root::Local(_) => per_thread.push(allocation),
                _ if model.memory.space(root) == Space::Shared && !ty.contains('?') => {
                    per_block.push(allocation)
                }
                _ => signature.push(format!("{name}: {ty}")),
            }
        }
        signature.extend(scalars);
        signature.extend(
            [Builtin::GridDim, Builtin::BlockDim]
                .iter()
                .flat_map(|size| (0..3).map(|axis| format!("{}: index", builtin(size(axis))))),
        );
        let parallel = |index: fn(usize) -> Builtin, size: fn(usize) -> Builtin, first: usize| {
            let all_needed = first == 0 && model.reads(Builtin::Lane);
            let axes: Vec<usize> = (0..3)
                .rev()
                .filter(|&axis| axis == 0 || all_needed || used[first + axis])
                .collect();
            let list = |text: &dyn Fn(usize) -> String| {
                axes.iter().map(|&axis| text(axis)).collect::<Vec<_>>().join(", ")
            };
            let (indices, sizes) = (
                list(&|it| builtin(index(it))),
                list(&|it| format!("symbol({})", builtin(size(it)))),
            );
            format!("affine.parallel ({indices}) = ({}) to ({sizes}) {{", list(&|_| "0".to_owned()))
        };
        let lines = [
            vec![format!(
                "func.func @{}({}) {{",
                symbol_name(&model.kernel.name),
                signature.join(", ")
            )],
            std::mem::take(&mut self.operands.prologue),
            vec![parallel(Builtin::BlockIdx, Builtin::GridDim, 3)],
            per_block,
            vec![parallel(Builtin::ThreadIdx, Builtin::BlockDim, 0)],
            per_thread,
            self.cells.iter().cloned().collect(),
            std::mem::take(&mut self.lines),
            ["}", "}", "return", "}"].map(str::to_owned).to_vec(),
            self.declarations.iter().cloned().collect(),
        ];
        let mut depth = 0;
        let indent = |line: &String| {
            depth -= usize::from(line.starts_with('}'));
            let text = format!("{}{line}\n", "  ".repeat(depth));
            depth += usize::from(line.ends_with('{'));
            text
        };
        lines.concat().iter().map(indent).collect()
    }
}

/// In quotes, unless it is a plain identifier.
fn symbol_name(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let printable =
        name.chars().filter(|&c| (c.is_ascii_graphic() || c == ' ') && c != '"' && c != '\\');
    if is_plain { name.to_owned() } else { format!("\"{}\"", printable.collect::<String>()) }
}

fn type_name(ty: Type) -> String {
    match ty {
        Type::Int(bits) => format!("i{bits}"),
        Type::Float(bits) => format!("f{bits}"),
        Type::Pointer => "i64".to_owned(),
        Type::Void => "()".to_owned(),
        Type::Other(_) => format!("i{}", 8 * element_bytes(ty)),
    }
}

fn element_bytes(ty: Type) -> u64 {
    match ty {
        Type::Int(bits) | Type::Float(bits) => bits.div_ceil(8).into(),
        Type::Pointer => 8,
        Type::Void => 1,
        Type::Other(bytes) => bytes.clamp(1, 1 << 16),
    }
}
