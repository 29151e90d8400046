//! A compiled file, ready to answer for each of its kernels.

use std::fs;
use std::path::Path;

use crate::facts::{Hint, KernelFacts, ThreadAddresses};
use crate::ir::Kernel;
use crate::{Callees, Error, LaunchValues, Request, analysis, clang, llvm, mlir};

/// Full debug information gives variable names; lifetime markers would add branches to loops.
const EMIT_BITCODE: [&str; 9] = [
    "-c",
    "-emit-llvm",
    "-g",
    "--cuda-noopt-device-debug",
    "-fno-discard-value-names",
    "-Xclang",
    "-disable-lifetime-markers",
    "-o",
    "-",
];

/// The kernels of one file. It holds nothing of LLVM's, so it can be shared between threads.
#[derive(Debug)]
pub struct Program {
    ir: Vec<u8>,
    kernels: Vec<Kernel>,
}

impl Program {
    pub fn compile(request: &Request) -> Result<Self, Error> {
        let ir = clang::run(request, &EMIT_BITCODE)?;
        Self::new(ir, Some(&request.cuda_root))
    }

    /// Reads LLVM or NVVM IR, as text or bitcode. Lines and names need its debug information.
    pub fn from_ir(file: &Path) -> Result<Self, Error> {
        Self::new(fs::read(file).map_err(Error::io(file))?, None)
    }

    /// The mangled names, in source order.
    pub fn kernel_symbols(&self) -> Vec<String> {
        self.kernels.iter().map(|kernel| kernel.symbol.clone()).collect()
    }

    /// With no launch, the facts hold for any sizes. `None` if there is no such kernel.
    pub fn analyze(&self, symbol: &str, launch: Option<&LaunchValues>) -> Option<KernelFacts> {
        Some(analysis::facts(self.kernel(symbol)?, launch))
    }

    /// What the functions that a kernel calls may do.
    #[doc(hidden)]
    pub fn callees(&self, symbol: &str) -> Result<Callees, Error> {
        llvm::callees(&self.ir, symbol)
    }

    /// A module with just this kernel: inlined and in SSA form, but not otherwise optimized.
    pub fn llvm_text(&self, symbol: &str) -> Option<String> {
        llvm::kernel_text(&self.ir, &self.kernel(symbol)?.symbol).ok()
    }

    /// The kernel in MLIR, with affine loops and accesses where they are affine. `None` also for a
    /// kernel that jumps into the middle of a loop.
    pub fn mlir_text(&self, symbol: &str) -> Option<String> {
        mlir::text(self.kernel(symbol)?)
    }

    /// The first `most` accesses of one thread. `None` if there is no such kernel or thread.
    pub fn thread_addresses(
        &self,
        symbol: &str,
        launch: &LaunchValues,
        block: [u32; 3],
        thread: [u32; 3],
        most: usize,
    ) -> Option<ThreadAddresses> {
        let index = std::array::from_fn(|axis| [thread, block][axis / 3][axis % 3].into());
        analysis::thread_addresses(self.kernel(symbol)?, launch, index, most)
    }

    /// A hint to fuse two consecutive launches, if the second reads what the first writes. Each is a
    /// symbol with its values, and the two must number their buffers alike.
    pub fn fusion_hint(
        &self,
        producer: (&str, &LaunchValues),
        consumer: (&str, &LaunchValues),
    ) -> Option<Hint> {
        analysis::fusion_hint(
            (self.kernel(producer.0)?, producer.1),
            (self.kernel(consumer.0)?, consumer.1),
        )
    }

    /// What LLVM remarks, in YAML, when it optimizes the file fully for this architecture.
    pub fn optimization_record(&self, arch: u32) -> Result<String, Error> {
        clang::optimization_record(&self.ir, arch)
    }

    fn new(ir: Vec<u8>, toolkit: Option<&Path>) -> Result<Self, Error> {
        let mut kernels = llvm::kernels(&ir, toolkit)?;
        kernels.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        Ok(Self { ir, kernels })
    }

    fn kernel(&self, symbol: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.symbol == symbol)
    }
}
