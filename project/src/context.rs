//! What every command is given: its tools and options, and whom to tell of its progress.

use std::time::Duration;

use warpsmith_bench::{Rules, Target};
use warpsmith_error::Error;
use warpsmith_session::Attempt;
use warpsmith_workload::{Compiler, KernelName, ProgramOutput};

pub struct Context<'a> {
    pub compiler: Compiler,
    pub target: Target,
    /// The program's command lines; at least one.
    pub runs: Vec<Vec<String>>,
    pub kernel: Option<String>,
    /// The most warp instructions to emulate for one launch, and for one run of the program.
    pub budget: u64,
    pub rules: Rules,
    pub program_time_limit: Duration,
    pub program_output: ProgramOutput,
    pub progress: &'a dyn Progress,
}

/// Hears how the work is going.
pub trait Progress: Sync {
    /// What is being done now.
    fn stage(&self, what: &str);
    /// How far that is.
    fn advance(&self, _done: u64, _total: u64) {}
    /// Something that the user should know.
    fn note(&self, text: &str);
    fn attempt(&self, attempt: &Attempt);
}

impl Context<'_> {
    /// Fails if `--kernel` names none of `symbols`.
    pub(crate) fn require_kernel<'a>(
        &self,
        symbols: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<(), Error> {
        match &self.kernel {
            Some(wanted) if !symbols.clone().any(|symbol| self.wants(symbol)) => {
                Err(Error::Usage(unknown_kernel(wanted, symbols)))
            }
            _ => Ok(()),
        }
    }

    /// Whether `--kernel` includes this symbol.
    pub fn wants(&self, symbol: &str) -> bool {
        self.kernel.as_ref().is_none_or(|wanted| KernelName::of(symbol).matches(wanted))
    }
}

pub(crate) fn unknown_kernel<'a>(wanted: &str, symbols: impl Iterator<Item = &'a str>) -> String {
    let names = plain_names(symbols);
    format!(
        "there is no kernel called {wanted}; the file has {}",
        if names.is_empty() { "none" } else { &names }
    )
}

pub(crate) fn plain_names<'a>(symbols: impl Iterator<Item = &'a str>) -> String {
    let names: std::collections::BTreeSet<String> =
        symbols.map(|symbol| KernelName::of(symbol).plain).collect();
    Vec::from_iter(names).join(", ")
}
