//! Compiles real CUDA with clang, and checks the facts.
#![cfg(feature = "llvm")]

mod accesses;
mod dependences;
mod forms;
mod generated;
mod hints;
mod loops;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use warpsmith_extractor::facts::{Access, KernelFacts};
use warpsmith_extractor::{ArgValue, LaunchValues, Program, Request};

/// A file's text, with its kernels.
struct Source {
    text: String,
    program: Program,
}

impl Source {
    fn new(text: &str) -> Self {
        let mut file = tempfile::Builder::new().suffix(".cu").tempfile().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        let program =
            Program::compile(&request(file.path())).unwrap_or_else(|error| panic!("{error}"));
        Self { text: text.to_owned(), program }
    }

    fn symbol(&self, name: &str) -> String {
        let mangled = format!("{}{name}", name.len());
        let mut symbols = self.program.kernel_symbols().into_iter();
        symbols
            .find(|symbol| symbol.contains(&mangled))
            .unwrap_or_else(|| panic!("no kernel {name}"))
    }

    fn symbolic(&self, name: &str) -> KernelFacts {
        self.program.analyze(&self.symbol(name), None).unwrap()
    }

    fn launched(&self, name: &str, launch: &LaunchValues) -> KernelFacts {
        self.program.analyze(&self.symbol(name), Some(launch)).unwrap()
    }

    /// The first line that holds `text`.
    fn line_of(&self, text: &str) -> u32 {
        self.text.lines().position(|line| line.contains(text)).unwrap() as u32 + 1
    }
}

fn request(file: &Path) -> Request {
    Request {
        file: file.to_owned(),
        cuda_root: warpsmith_workload::Toolchain::find().unwrap().header_root(),
        arch: 90,
        cache_dir: Path::new(env!("CARGO_TARGET_TMPDIR")).join("extractor"),
        ..Request::default()
    }
}

/// A launch of a kernel that takes `pointers` separate buffers, and then some `int`s.
fn launch(grid: [u32; 2], block: [u32; 2], pointers: usize, ints: &[i32]) -> LaunchValues {
    let pointers = (0..pointers).map(|buffer| pointer(buffer, 0));
    let args = pointers.chain(ints.iter().map(|int| ArgValue::Bytes(int.to_le_bytes().to_vec())));
    LaunchValues {
        grid: [grid[0], grid[1], 1],
        block: [block[0], block[1], 1],
        args: args.collect(),
    }
}

fn pointer(buffer: usize, offset_bytes: u64) -> ArgValue {
    ArgValue::Pointer { buffer, offset_bytes, buffer_bytes: 1 << 30 }
}

/// The first access that reads as `text`, such as `a[i + 1]`.
fn access<'f>(facts: &'f KernelFacts, text: &str) -> &'f Access {
    let all = || facts.accesses.iter().map(Access::text).collect::<Vec<_>>();
    facts
        .accesses
        .iter()
        .find(|it| it.text() == text)
        .unwrap_or_else(|| panic!("no {text} in {:?}", all()))
}

/// Feeds one of LLVM's tools, which must succeed, and returns all that it prints.
fn llvm_tool(name: &str, args: &[&str], input: &str) -> String {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    let output = Command::new(name).args(args).arg(file.path()).stdin(Stdio::null()).output();
    let output = output.unwrap_or_else(|error| panic!("{name}: {error}"));
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{name} failed:\n{printed}");
    printed
}
