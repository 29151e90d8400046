//! A parsed PTX module.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::OnceLock;

use crate::lower::{Reach, lower};
use crate::program::{Instr, Op, Program};
use crate::syntax::{self, Declaration, SourceMap, Unit};
use crate::types::Space;
use crate::{Location, Statement, Step, address, listing};

pub struct Module {
    unit: Unit,
    kernels: Vec<Kernel>,
    /// For each function of the unit. A kernel is decoded when it is first launched.
    programs: Vec<OnceLock<Program>>,
    variables: Vec<Variable>,
}

#[derive(Debug)]
pub struct Kernel {
    /// The mangled name.
    pub symbol: String,
    pub params: Vec<Param>,
    pub static_shared_bytes: u32,
    /// From `__launch_bounds__`.
    pub max_threads_per_block: Option<u32>,
    /// Where the kernel is defined, if the PTX has line information.
    pub location: Option<Location>,
    /// The module variables that the kernel or its callees name.
    pub variables: Vec<String>,
    /// Equal for kernels with the same code, whatever their lines, their label numbers and the order of independent arithmetic.
    pub fingerprint: u64,
    /// For x, y and z: whether it reads `threadIdx` or `blockDim`.
    pub reads_thread_axes: [bool; 3],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Param {
    pub size: usize,
    pub is_float: bool,
}

/// A `__device__` or `__constant__` variable.
#[derive(Debug)]
pub struct Variable {
    pub symbol: String,
    pub size: usize,
    pub is_constant: bool,
    /// The first bytes; the rest are zero.
    pub initializer: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line} of the PTX: {message}")]
pub struct ParseError {
    pub line: usize,
    pub message: String,
}

impl Module {
    /// An instruction that the emulator lacks is no error here: it ends a launch that reaches it.
    pub fn parse(ptx: &str) -> Result<Self, ParseError> {
        let mut unit = syntax::parse(ptx)?;
        relocate(&mut unit);
        let kernels = (0..unit.functions.len()).filter(|&index| unit.functions[index].is_kernel);
        let variables =
            unit.variables.iter().filter(|declared| is_variable(declared)).map(|declared| {
                Variable {
                    symbol: declared.name.clone(),
                    size: declared.size as usize,
                    is_constant: declared.space == Space::Const,
                    initializer: declared.initializer.clone(),
                }
            });
        Ok(Self {
            kernels: kernels.map(|index| describe(&unit, index)).collect(),
            programs: unit.functions.iter().map(|_| OnceLock::new()).collect(),
            variables: variables.collect(),
            unit,
        })
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    pub fn kernel(&self, symbol: &str) -> Option<&Kernel> {
        self.kernels().iter().find(|kernel| kernel.symbol == symbol)
    }

    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Whether the variable's initializer takes the address of a function or of a variable.
    #[doc(hidden)]
    pub fn is_initialized_with_addresses(&self, symbol: &str) -> bool {
        let mut variables = self.unit.variables.iter();
        variables.any(|declared| declared.name == symbol && !declared.relocations.is_empty())
    }

    /// What would end a launch of `kernel` as unsupported, were it reached.
    pub fn unsupported(&self, kernel: &Kernel) -> BTreeSet<&str> {
        let code = self.program(kernel).into_iter().flat_map(|program| &program.code);
        code.filter_map(|instr| {
            if let Op::Unsupported(what) = &instr.op { Some(what.as_str()) } else { None }
        })
        .collect()
    }

    pub fn calls_malloc(&self, kernel: &Kernel) -> bool {
        let code = self.program(kernel).map_or(&[][..], |program| &program.code);
        code.iter().any(|instr| matches!(instr.op, Op::Allocate | Op::Free))
    }

    pub(crate) fn declarations(&self) -> &[Declaration] {
        &self.unit.variables
    }

    pub(crate) fn source_map(&self) -> &SourceMap {
        &self.unit.source_map
    }

    /// What the counts of a [`BlockRecord`](crate::BlockRecord) refer to.
    pub fn steps(&self, kernel: &Kernel) -> Vec<Step> {
        self.program(kernel).map(listing::steps).unwrap_or_default()
    }

    /// For each step of a [`Coverage`](crate::Coverage), the user's code that it belongs to.
    #[doc(hidden)]
    pub fn statements(&self, kernel: &Kernel) -> Vec<Option<Statement>> {
        let Some(program) = self.program(kernel) else { return Vec::new() };
        let statement = |instr: &Instr| {
            let location = program.locations[instr.location? as usize].clone();
            let mut positions = self.source_map().positions(instr.frame?);
            let own = positions.find(|it| (it.file, it.line) == (&location.file, location.line))?;
            Some(Statement { column: own.column, location })
        };
        program.code.iter().map(statement).collect()
    }

    /// The bytes of each shared array that has a fixed size, and of a thread's local memory.
    #[doc(hidden)]
    pub fn array_bytes(&self, kernel: &Kernel) -> Vec<u32> {
        let Some(program) = self.program(kernel) else { return Vec::new() };
        let shared = program.shared.arrays.iter().filter_map(|array| array.bytes);
        shared.chain([program.stack_bytes]).filter(|&bytes| bytes > 0).collect()
    }

    pub(crate) fn program(&self, kernel: &Kernel) -> Option<&Program> {
        let functions = &self.unit.functions;
        let index = functions
            .iter()
            .position(|function| function.is_kernel && function.name == kernel.symbol)?;
        Some(self.programs[index].get_or_init(|| lower(&self.unit, index)))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Module");
        fields
            .field("kernels", &self.kernels)
            .field("variables", &self.variables)
            .finish_non_exhaustive()
    }
}

fn is_variable(declared: &Declaration) -> bool {
    declared.space != Space::Shared && !declared.is_extern
}

fn describe(unit: &Unit, index: usize) -> Kernel {
    let function = &unit.functions[index];
    let reach = Reach::of(unit, index);
    let param = |declared: &Declaration| Param {
        size: declared.size as usize,
        is_float: declared.ty.is_float(),
    };
    let variables = reach.variables.iter().map(|&index| &unit.variables[index]);
    Kernel {
        symbol: function.name.clone(),
        params: function.params.iter().map(param).collect(),
        static_shared_bytes: reach.shared_layout(unit).static_bytes,
        max_threads_per_block: function.max_threads,
        location: function.frame.and_then(|frame| unit.source_map.locate(frame)),
        variables: variables
            .filter(|declared| is_variable(declared))
            .map(|declared| declared.name.clone())
            .collect(),
        fingerprint: reach.fingerprint(unit),
        reads_thread_axes: reach.thread_axes_read(unit),
    }
}

/// Fills in the addresses that initializers hold. They are the same in every launch.
fn relocate(unit: &mut Unit) {
    for index in 0..unit.variables.len() {
        for relocation in unit.variables[index].relocations.clone() {
            let variable =
                unit.variables.iter().position(|variable| variable.name == relocation.symbol);
            let function =
                || unit.functions.iter().position(|function| function.name == relocation.symbol);
            let target =
                variable.map(address::of_variable).or_else(|| function().map(address::of_function));
            let value =
                target.unwrap_or(0).wrapping_add_signed(relocation.addend) >> relocation.shift;
            unit.variables[index].initializer[relocation.at..][..relocation.bytes]
                .copy_from_slice(&value.to_le_bytes()[..relocation.bytes]);
        }
    }
}

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<Module>();
};
