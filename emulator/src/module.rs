//! A parsed PTX module.

use crate::Location;

#[derive(Debug)]
pub struct Module {}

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
    /// Equal for kernels with the same code, whatever their lines and label numbers.
    pub fingerprint: u64,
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
    pub fn parse(_ptx: &str) -> Result<Self, ParseError> {
        unimplemented!()
    }

    pub fn kernels(&self) -> &[Kernel] {
        unimplemented!()
    }

    pub fn kernel(&self, symbol: &str) -> Option<&Kernel> {
        self.kernels().iter().find(|kernel| kernel.symbol == symbol)
    }

    pub fn variables(&self) -> &[Variable] {
        unimplemented!()
    }
}
