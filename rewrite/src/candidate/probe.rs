//! A tiny kernel that computes a plan. Compiled beside the candidate and run on the emulator, it
//! gives launch expressions exactly their C++ meaning, macros and templates included.

use std::fmt::Write;

use super::inputs::OWN_PREFIX;
use super::plan::{Plan, Step};
use crate::{DeclaredLaunch, Parameter};

pub const PROBE_NAME: &str = "warpsmith_launch_probe";

/// Where the probe puts each value in its output of 64-bit words. Its parameters are the output,
/// the old grid and block (`dim3`), the number of SMs (`int`), and then the original kernel's.
/// It writes only what the launch declares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProbeLayout {
    pub appended_args: usize,
    pub zeroed: usize,
}

/// Where it puts the rest of a plan. Its parameters go on with those of every replaced kernel, and
/// end with the address of each scratch buffer.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct PlanLayout {
    pub head: ProbeLayout,
    scratch: usize,
    steps: usize,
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

impl PlanLayout {
    /// Room for a geometry, template arguments, and 4 KiB of arguments that each start a word.
    const STEP_WORDS: usize = 1024;

    pub fn of(plan: &Plan) -> Self {
        let head = ProbeLayout { appended_args: plan.values.len(), zeroed: plan.zeroed.len() };
        let steps = if plan.is_in_place { 0 } else { plan.steps.len() };
        Self { head, scratch: plan.scratch.len(), steps }
    }

    /// 1 if `// when:` is false. Nothing else is written then.
    pub fn is_fallback(self) -> usize {
        self.head.words()
    }

    pub fn scratch_bytes(self, position: usize) -> usize {
        self.is_fallback() + 1 + position
    }

    /// What `ProbeLayout::GRID`, `BLOCK` and `SHARED` count from.
    pub fn geometry(self, step: usize) -> usize {
        if step == 0 { 0 } else { self.step(step) }
    }

    /// A word for each template parameter of the step's kernel, with its value unless it is a
    /// type; then the bytes of each argument. A plan that is in place writes none of this.
    pub fn arguments(self, step: usize) -> usize {
        self.step(step) + ProbeLayout::SHARED + 1
    }

    pub fn words(self) -> usize {
        self.step(self.steps)
    }

    fn step(self, position: usize) -> usize {
        self.scratch_bytes(self.scratch) + position * Self::STEP_WORDS
    }
}

/// The probe's definition, on one line.
pub(crate) fn definition(plan: &Plan) -> String {
    let layout = PlanLayout::of(plan);
    let mut parameters = vec!["long long* warpsmith_out".to_owned()];
    for (kind, name) in [("dim3", "old_grid"), ("dim3", "old_block"), ("int", "sm_count")] {
        let mut values = plan.values.iter().map(|it| &it.name);
        let is_taken = plan.input_named(name).is_some() || values.any(|it| it == name);
        parameters.push(format!("{kind} {}", if is_taken { "" } else { name }));
    }
    parameters.extend(plan.inputs.iter().map(|input| input.declaration.clone()));
    parameters.extend(plan.scratch.iter().map(|it| format!("{}* {}", it.type_text, it.name)));

    let store = |word: usize, value: &str| format!("warpsmith_out[{word}] = {value}; ");
    let (mut receivers, mut body) = (String::new(), String::new());
    if let Some(condition) = &plan.when {
        let _ =
            write!(body, "if (!({condition})) {{ {}return; }} ", store(layout.is_fallback(), "1"));
    }
    for (position, it) in plan.values.iter().enumerate() {
        let _ = write!(body, "const {} {} = {}; ", it.type_text, it.name, it.value);
        body += &store(layout.head.arg(position), &it.name);
    }
    for (position, (pointer, count)) in plan.zeroed.iter().enumerate() {
        body += &store(layout.head.zero(position), &format!("(long long){pointer}"));
        body += &store(layout.head.zero(position) + 1, &format!("({count}) * sizeof(*{pointer})"));
    }
    for (position, it) in plan.scratch.iter().enumerate() {
        let bytes = format!("({}) * sizeof({})", it.count, it.type_text);
        body += &store(layout.scratch_bytes(position), &bytes);
    }
    for (position, step) in plan.steps.iter().enumerate() {
        let geometry = layout.geometry(position);
        for (first, sizes) in [(ProbeLayout::GRID, &step.grid), (ProbeLayout::BLOCK, &step.block)] {
            for axis in (0..3).filter(|_| !sizes.is_empty()) {
                body += &store(geometry + first + axis, sizes.get(axis).map_or("1", |size| size));
            }
        }
        body.extend(step.shared.iter().map(|bytes| store(geometry + ProbeLayout::SHARED, bytes)));
        if !plan.is_in_place {
            let name = format!("{OWN_PREFIX}step{position}");
            receivers += &receiver(&name, step);
            let output = format!("warpsmith_out + {}", layout.arguments(position));
            let args = [&[output], &step.args[..]].concat().join(", ");
            let _ = write!(body, "{name}{}({args}); ", in_angles(&step.template_args));
        }
    }
    format!(
        "{receivers}{} __global__ void {PROBE_NAME}({}) {{ {body}}}",
        plan.generic.template_header,
        parameters.join(", ")
    )
}

/// `<a, b>`, or nothing for no arguments.
pub(crate) fn in_angles(template_args: &[String]) -> String {
    if template_args.is_empty() { String::new() } else { format!("<{}>", template_args.join(", ")) }
}

/// A function with the signature of the step's kernel, which so gets the arguments converted as the
/// kernel does, and stores them.
fn receiver(name: &str, step: &Step) -> String {
    let (mut parameters, mut body) = (vec!["long long* warpsmith_out".to_owned()], String::new());
    for own in &step.kernel.template_parameters {
        let value = if own.is_type() || own.name.is_empty() { "0" } else { &own.name };
        let _ = write!(body, "*warpsmith_out++ = (long long){value}; ");
    }
    for (position, own) in step.kernel.parameters.iter().enumerate() {
        let Parameter { name, declaration, .. } = own.named(&format!("{OWN_PREFIX}{position}"));
        parameters.push(declaration.replace("__grid_constant__", ""));
        let _ = write!(body, "memcpy(warpsmith_out, (const void*)&{name}, sizeof({name})); ");
        let _ = write!(body, "warpsmith_out += (sizeof({name}) + 7) / 8; ");
    }
    let header = &step.kernel.template_header;
    format!("{header} static __device__ void {name}({}) {{ {body}}} ", parameters.join(", "))
}
