//! Compiles CUDA with nvcc and launches it on buffers of words.

#![allow(dead_code, unreachable_pub, reason = "each test file uses its own part")]

use std::path::Path;
use std::process::Command;

use warpsmith_emulator::{
    End, FaultKind, Kernel, Launch, Module, Options, Outcome, Region, TracedAccess,
};
use warpsmith_workload::Toolchain;

pub fn ptx_of(path: &Path, flags: &[&str]) -> String {
    let toolchain = Toolchain::find().expect("the tests need nvcc");
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out.ptx");
    let mut nvcc = Command::new(toolchain.tool("nvcc"));
    nvcc.args(["-ptx", "-lineinfo", "-arch=compute_90"])
        .args(flags)
        .arg(path)
        .arg("-o")
        .arg(&output);
    let result = nvcc.output().unwrap();
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    std::fs::read_to_string(output).unwrap()
}

/// Compiles a file under `tests/`.
pub fn compile(name: &str) -> Module {
    Module::parse(&ptx_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name), &[]))
        .unwrap()
}

/// A launch whose arguments are buffers, named `a`, `b` and so on, and then integers.
#[derive(Clone)]
pub struct Run<'a> {
    pub module: &'a Module,
    pub kernel: &'a str,
    pub launch: Launch,
    pub buffers: Vec<Vec<u8>>,
    pub options: Options,
}

pub fn address_of(buffer: usize) -> u64 {
    0x7000_0000_0000 + ((buffer as u64) << 32)
}

impl<'a> Run<'a> {
    pub fn new(module: &'a Module, kernel: &'a str, blocks: u32, threads: u32) -> Self {
        let launch = Launch {
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            dynamic_shared_bytes: 0,
            args: Vec::new(),
        };
        let options = Options {
            check: true,
            count: true,
            instruction_limit: Some(1 << 28),
            ..Options::default()
        };
        Self { module, kernel, launch, buffers: Vec::new(), options }
    }

    pub fn words(mut self, words: impl IntoIterator<Item = u32>) -> Self {
        self.launch.args.push(address_of(self.buffers.len()).to_le_bytes().to_vec());
        self.buffers.push(words.into_iter().flat_map(u32::to_le_bytes).collect());
        self
    }

    pub fn floats(self, floats: impl IntoIterator<Item = f32>) -> Self {
        self.words(floats.into_iter().map(f32::to_bits))
    }

    pub fn doubles(self, doubles: impl IntoIterator<Item = f64>) -> Self {
        self.words(
            doubles
                .into_iter()
                .map(f64::to_bits)
                .flat_map(|bits| [bits as u32, (bits >> 32) as u32]),
        )
    }

    pub fn zeros(self, words: usize) -> Self {
        self.words(vec![0; words])
    }

    pub fn integer(mut self, value: i32) -> Self {
        self.launch.args.push(value.to_le_bytes().to_vec());
        self
    }

    pub fn go(&mut self) -> Outcome {
        self.with(warpsmith_emulator::run)
    }

    pub fn trace(&mut self, mut on_access: impl FnMut(&TracedAccess) + Send) -> Outcome {
        self.with(|module, kernel, launch, regions, options| {
            warpsmith_emulator::trace(module, kernel, launch, regions, options, &mut on_access)
        })
    }

    pub fn with<T>(
        &mut self,
        run: impl FnOnce(&Module, &Kernel, &Launch, &mut [Region], &Options) -> T,
    ) -> T {
        let kernel = self
            .module
            .kernel(self.kernel)
            .unwrap_or_else(|| panic!("no kernel `{}`", self.kernel));
        let mut regions: Vec<_> = (self.buffers.iter_mut().zip('a'..).enumerate())
            .map(|(index, (bytes, name))| Region {
                address: address_of(index),
                bytes,
                name: name.into(),
                symbol: None,
            })
            .collect();
        run(self.module, kernel, &self.launch, &mut regions, &self.options)
    }

    /// Runs, and demands that the launch completes without a fault.
    #[track_caller]
    pub fn clean(&mut self) -> Outcome {
        let outcome = self.go();
        assert_eq!(
            (&outcome.end, &outcome.faults[..]),
            (&End::Completed, &[][..]),
            "in `{}`",
            self.kernel
        );
        outcome
    }

    pub fn fault_kinds(&mut self) -> Vec<FaultKind> {
        self.go().faults.iter().map(|fault| fault.kind).collect()
    }

    pub fn words_in(&self, buffer: usize) -> Vec<u32> {
        self.buffers[buffer].as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
    }

    pub fn floats_in(&self, buffer: usize) -> Vec<f32> {
        self.words_in(buffer).into_iter().map(f32::from_bits).collect()
    }
}
