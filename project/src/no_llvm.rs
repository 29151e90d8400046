//! Takes the extractor's place in a build with no LLVM. No value of its `Program` can exist.

use std::path::Path;

use warpsmith_extractor::facts::{Hint, KernelFacts, ThreadAddresses};
use warpsmith_extractor::{LaunchValues, Request};

const WHY: &str = "this build of warpsmith has no LLVM";

pub(crate) enum Program {}

macro_rules! unreachable_methods {
    ($($name:ident($($argument:ty),*) -> $result:ty;)*) => {$(
        pub(crate) fn $name(&self, $(_: $argument),*) -> $result {
            match *self {}
        }
    )*};
}

impl Program {
    pub(crate) fn compile(_: &Request) -> Result<Self, &'static str> {
        Err(WHY)
    }

    pub(crate) fn from_ir(_: &Path) -> Result<Self, &'static str> {
        Err(WHY)
    }

    unreachable_methods! {
        kernel_symbols() -> Vec<String>;
        analyze(&str, Option<&LaunchValues>) -> Option<KernelFacts>;
        llvm_text(&str) -> Option<String>;
        optimization_record(u32) -> Result<String, String>;
        mlir_text(&str) -> Option<String>;
        thread_addresses(&str, &LaunchValues, [u32; 3], [u32; 3], usize) -> Option<ThreadAddresses>;
        fusion_hint((&str, &LaunchValues), (&str, &LaunchValues)) -> Option<Hint>;
    }
}
