//! What the functions that a kernel calls may do.

use std::collections::HashMap;

bitflags::bitflags! {
    /// No flag means that the arguments alone fix the result.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
    pub struct Effects: u16 {
        const THREAD_IDX = 1;
        const BLOCK_IDX = 1 << 1;
        const BLOCK_DIM = 1 << 2;
        const GRID_DIM = 1 << 3;
        /// Waits for the whole block.
        const BARRIER = 1 << 4;
        /// Exchanges values with the warp's other lanes, or depends on which lane runs it.
        const WARP = 1 << 5;
        /// Has shared memory of its own.
        const SHARED = 1 << 6;
        const ATOMIC = 1 << 7;
        /// Through a pointer or reference that it is given.
        const READS_ARGUMENTS = 1 << 8;
        const WRITES_ARGUMENTS = 1 << 9;
        /// Through any other pointer, or a variable at file scope.
        const READS_ELSEWHERE = 1 << 10;
        const WRITES_ELSEWHERE = 1 << 11;
        /// A fence, a volatile access or a clock: when it runs matters.
        const ORDERED = 1 << 12;
        /// Prints, or stops the kernel.
        const OUTPUT = 1 << 13;
        /// A loop or a table look-up, which may not end or may fault on other arguments.
        const PARTIAL = 1 << 14;

        const POSITION = Self::THREAD_IDX.bits() | Self::BLOCK_IDX.bits()
            | Self::BLOCK_DIM.bits() | Self::GRID_DIM.bits();
    }
}

/// The functions that one kernel reaches, by their plain names. Overloads share an entry, and so do
/// all operators, under `operator`.
#[derive(Debug, Clone, Default)]
pub struct Callees(pub(crate) HashMap<String, Callee>);

#[derive(Debug, Clone, Default)]
pub(crate) struct Callee {
    pub(crate) effects: Effects,
    pub(crate) symbols: Vec<String>,
}

impl Callees {
    /// `None` for a name that is neither called nor built into the compiler.
    pub fn effects(&self, name: &str) -> Option<Effects> {
        let name = if name.starts_with("operator") { "operator" } else { name };
        built_in(name).or_else(|| Some(self.0.get(name)?.effects))
    }

    /// The mangled names of all that the kernel reaches under `name`.
    #[doc(hidden)]
    pub fn symbols(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], |callee| &callee.symbols)
    }

    /// The mangled name, if the kernel reaches only one function called `name`.
    pub fn only_symbol(&self, name: &str) -> Option<&str> {
        match self.symbols(name) {
            [only] => Some(only),
            _ => None,
        }
    }
}

/// For most of these the module has no function, since clang turns them into instructions.
fn built_in(name: &str) -> Option<Effects> {
    let moves_bytes = Effects::READS_ARGUMENTS | Effects::WRITES_ARGUMENTS;
    Some(match name {
        "__syncthreads" => Effects::BARRIER,
        "printf" | "__assert_fail" | "__trap" => Effects::OUTPUT,
        "memcpy" | "memset" | "__builtin_memcpy" | "__builtin_memset" => moves_bytes,
        "__builtin_expect" | "__builtin_assume" | "move" | "forward" => Effects::empty(),
        // Only the group's member functions read the thread's position.
        "this_thread_block" => Effects::empty(),
        _ if ["__builtin_inf", "__builtin_huge_val", "__builtin_nan"]
            .iter()
            .any(|start| name.starts_with(start)) =>
        {
            Effects::empty()
        }
        _ => return None,
    })
}
