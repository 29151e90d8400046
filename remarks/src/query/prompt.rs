//! The few remarks that are worth a place in a kernel's prompt.

use std::ops::RangeInclusive;
use std::path::Path;

use super::Remarks;
use crate::Remark;
use crate::entry::HOST;

const MOST_PROMPT_LINES: usize = 10;
const MOST_PROMPT_CHARS: usize = 300;

impl Remarks {
    /// For a prompt: what the build and the profiler said of the kernel with these symbols and lines.
    pub fn about_kernel(
        &self,
        name: &str,
        symbols: &[String],
        file: &Path,
        lines: RangeInclusive<u32>,
    ) -> Vec<String> {
        let file = self.store.name_of(file);
        if self.is_stale(&file) {
            return Vec::new();
        }
        let spills = self
            .all_kernels()
            .filter(|(_, it)| symbols.contains(&it.function) && it.spill_store_bytes > 0);
        let spills = spills.map(|(_, it)| {
            format!(
                "ptxas, sm_{}: {} registers, and {} bytes spilled",
                it.arch, it.registers, it.spill_store_bytes
            )
        });
        let is_named = |it: &&Remark| {
            it.pass == "nsight"
                && it
                    .function
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .any(|word| word == name)
        };
        let measured =
            self.all().filter(is_named).take(1).map(|it| format!("Nsight Compute: {}", it.message));
        let bears = |it: &Remark| {
            it.is_missed() && it.target != HOST && it.pass != "inline" && lines.contains(&it.line)
        };
        let missed = self.in_file(&file).into_iter().map(|it| it.remark).filter(bears);
        let missed =
            missed.map(|it| format!("clang {}, line {}: {}", it.pass, it.line, it.message));
        let short =
            |line: String| line.replace('\n', " ").chars().take(MOST_PROMPT_CHARS).collect();
        spills.chain(measured).chain(missed).take(MOST_PROMPT_LINES).map(short).collect()
    }
}
