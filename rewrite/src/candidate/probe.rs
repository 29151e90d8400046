//! A tiny kernel that computes a declared launch. Compiled beside the candidate and run on the
//! emulator, it gives launch expressions exactly their C++ meaning, macros and templates included.

use std::fmt::Write;

use crate::{Candidate, DeclaredLaunch};

pub const PROBE_NAME: &str = "warpsmith_launch_probe";

/// Where the probe puts each value in its output of 64-bit words. Its parameters are the output,
/// the old grid and block (`dim3`), the number of SMs (`int`), and then the original kernel's.
/// It writes only what the launch declares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProbeLayout {
    pub appended_args: usize,
    pub zeroed: usize,
}

impl ProbeLayout {
    pub const GRID: usize = 0;
    pub const BLOCK: usize = 3;
    pub const SHARED: usize = 6;

    pub fn of(launch: &DeclaredLaunch) -> Self {
        Self { appended_args: launch.args.len(), zeroed: launch.zeroed.len() }
    }

    pub fn arg(self, position: usize) -> usize {
        Self::SHARED + 1 + position
    }

    /// The address; the next word is the size in bytes.
    pub fn zero(self, position: usize) -> usize {
        self.arg(self.appended_args) + 2 * position
    }

    pub fn words(self) -> usize {
        self.zero(self.zeroed)
    }
}

/// The probe's definition, on one line.
pub(crate) fn definition(candidate: &Candidate) -> String {
    let (kernel, launch) = (&candidate.kernel, &candidate.launch);
    let layout = ProbeLayout::of(launch);
    let mut parameters = vec!["long long* warpsmith_out".to_owned()];
    for (kind, name) in [("dim3", "old_grid"), ("dim3", "old_block"), ("int", "sm_count")] {
        let is_taken = kernel.parameters.iter().any(|parameter| parameter.name == name);
        parameters.push(format!("{kind} {}", if is_taken { "" } else { name }));
    }
    let own = &kernel.parameters[..kernel.parameters.len() - launch.args.len()];
    parameters.extend(own.iter().map(|parameter| parameter.declaration.clone()));

    let mut body = String::new();
    let mut values: Vec<(usize, String)> = Vec::new();
    for (position, arg) in launch.args.iter().enumerate() {
        let _ = write!(body, "const {} {} = {}; ", arg.type_text, arg.name, arg.value);
        values.push((layout.arg(position), arg.name.clone()));
    }
    for (first, sizes) in [(ProbeLayout::GRID, &launch.grid), (ProbeLayout::BLOCK, &launch.block)] {
        let size =
            |axis: usize| (first + axis, sizes.get(axis).map_or("1", |size| size).to_owned());
        values.extend((0..3).filter(|_| !sizes.is_empty()).map(size));
    }
    values.extend(launch.shared.clone().map(|bytes| (ProbeLayout::SHARED, bytes)));
    for (position, (pointer, count)) in launch.zeroed.iter().enumerate() {
        values.push((layout.zero(position), format!("(long long){pointer}")));
        values.push((layout.zero(position) + 1, format!("({count}) * sizeof(*{pointer})")));
    }
    for (word, value) in values {
        let _ = write!(body, "warpsmith_out[{word}] = {value}; ");
    }
    format!(
        "{} __global__ void {PROBE_NAME}({}) {{ {body}}}",
        kernel.template_header,
        parameters.join(", ")
    )
}
