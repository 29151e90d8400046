//! Reads what `ptxas -v` prints, and the calls in the PTX that it was given.

use std::collections::{BTreeSet, HashMap};

use crate::Kernel;
use crate::calls::{Definitions, DeviceFunction};

const KERNEL: &str = "Compiling entry function '";
const FUNCTION: &str = "Function properties for ";

/// Whether the report tells of a function that is no kernel.
pub(super) fn has_device_functions(report: &str) -> bool {
    report.matches(FUNCTION).count() > report.matches(KERNEL).count()
}

/// Each function of the report, kernels included.
pub(super) fn read_functions(report: &str, ptx: &str, arch: u32) -> Vec<DeviceFunction> {
    let calls = read_calls(ptx);
    let function = |(symbol, figures): (&str, &str)| DeviceFunction {
        function: symbol.to_owned(),
        arch,
        spill_store_bytes: number_before(" bytes spill stores", figures),
        spill_load_bytes: number_before(" bytes spill loads", figures),
        calls: calls.get(symbol).cloned().unwrap_or_default(),
    };
    properties(report).map(function).collect()
}

/// Each kernel, with the spills of those of `functions` that it calls.
pub(super) fn read_kernels(report: &str, functions: &[DeviceFunction]) -> Vec<Kernel> {
    let definitions = Definitions::of(&[functions]);
    report.split(KERNEL).skip(1).filter_map(|part| read_kernel(part, &definitions)).collect()
}

/// `part` runs from the kernel's name to the next kernel.
fn read_kernel(part: &str, definitions: &Definitions<'_>) -> Option<Kernel> {
    let (symbol, rest) = part.split_once("' for 'sm_")?;
    let used = rest.lines().find(|line| line.contains("Used "))?;
    let figures: HashMap<&str, &str> = properties(rest).collect();
    let own = figures.get(symbol).copied().unwrap_or_default();
    let frame = number_before(" bytes stack frame", own);
    let mut kernel = Kernel {
        function: symbol.to_owned(),
        arch: leading_number(rest)?,
        registers: number_before(" registers", used),
        shared_bytes: number_before(" bytes smem", used),
        stack_bytes: frame.max(number_before(" bytes cumulative stack", used)),
        spill_store_bytes: number_before(" bytes spill stores", own),
        spill_load_bytes: number_before(" bytes spill loads", own),
    };
    for (_, callee) in definitions.reached_from(0, symbol, kernel.arch).into_iter().skip(1) {
        // Without `-rdc` or `-G`, ptxas compiles a function anew for each kernel, and lists it there.
        let (stores, loads) = match figures.get(callee.function.as_str()) {
            Some(line) => (
                number_before(" bytes spill stores", line),
                number_before(" bytes spill loads", line),
            ),
            None => (callee.spill_store_bytes, callee.spill_load_bytes),
        };
        kernel.spill_store_bytes += stores;
        kernel.spill_load_bytes += loads;
    }
    Some(kernel)
}

/// Each function's symbol, with the line that gives its stack and spills.
fn properties(report: &str) -> impl Iterator<Item = (&str, &str)> {
    report.split(FUNCTION).skip(1).filter_map(|part| {
        let mut lines = part.lines();
        Some((lines.next()?.trim(), lines.next()?))
    })
}

/// The functions that each function calls by name.
fn read_calls(ptx: &str) -> HashMap<&str, BTreeSet<String>> {
    let code = ptx.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code));
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && !"_$.%".contains(c);
    let mut words = code.flat_map(|line| line.split(is_separator)).filter(|it| !it.is_empty());
    // A result is declared or named before the function is.
    let is_name = |word: &&str| {
        !word.starts_with(|c: char| c == '.' || c.is_ascii_digit())
            && !word.trim_start_matches("func_").starts_with("retval")
    };
    let mut calls: HashMap<&str, BTreeSet<String>> = HashMap::new();
    let mut caller = "";
    while let Some(word) = words.next() {
        match word {
            ".entry" | ".func" => caller = words.find(is_name).unwrap_or_default(),
            "call" | "call.uni" => {
                let callee = words.find(is_name).filter(|name| !name.starts_with('%'));
                calls.entry(caller).or_default().extend(callee.map(str::to_owned));
            }
            _ => {}
        }
    }
    calls
}

pub(super) fn leading_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn number_before(unit: &str, line: &str) -> u32 {
    let number = line.split_once(unit).and_then(|(before, _)| before.rsplit(' ').next());
    number.and_then(|it| it.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &str = "
        .func (.param .b32 func_retval0) deep() { call.uni (retval0), deep, (); }
        .func middle() { call.uni (retval0), \n deep, (); }
        .entry calls() { call.uni middle, (); call.uni middle, (); call (retval0), %rd1, (); }
        .entry plain() { // call deep\n }";

    fn function(name: &str, bytes: u32) -> String {
        format!("{FUNCTION}{name}\n 0 bytes stack frame, {bytes} bytes spill stores\n")
    }

    fn kernel(name: &str, bytes: u32) -> String {
        format!("{KERNEL}{name}' for 'sm_90a'\n{}Used 32 registers\n", function(name, bytes))
    }

    fn spills(parts: &[String]) -> Vec<u32> {
        let report = parts.concat();
        let kernels = read_kernels(&report, &read_functions(&report, PTX, 90));
        kernels.iter().map(|it| it.spill_store_bytes).collect()
    }

    #[test]
    fn a_function_counts_once_for_each_kernel_that_calls_it_wherever_it_is_listed() {
        let report =
            [function("deep", 100), kernel("calls", 1), kernel("plain", 0), function("middle", 10)];
        assert_eq!(spills(&report), [111, 0]);
    }

    #[test]
    fn a_kernels_own_copy_of_a_function_is_the_one_that_counts() {
        let other = [kernel("plain", 0), function("deep", 100)].concat();
        let own = [kernel("calls", 0), function("middle", 0), function("deep", 8)].concat();
        assert_eq!(spills(&[other, own]), [0, 8]);
    }
}
