//! Fresh values for a recorded launch, so that a kernel cannot be right only for the sample's data.

use std::sync::Arc;

use warpsmith_emulator::{Kernel, RegionUse};
use warpsmith_workload::{Element, KernelName};

use crate::case::{Call, Inputs, pointer};

/// What the kernel's types and instructions say about one buffer.
#[derive(Debug, Clone, Copy)]
pub(super) struct Contents {
    /// `None` for a mix of types, such as most structs.
    pub(super) element: Option<Element>,
    is_read: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Floats {
    Signed,
    /// For kernels that take roots and logarithms.
    Positive,
}

impl Contents {
    pub(super) fn of_buffers(call: &Call, inputs: &Inputs, uses: &[RegionUse]) -> Vec<Self> {
        let types = KernelName::of(&call.symbol).parameter_types;
        let describe = |(buffer, used): (&warpsmith_workload::Buffer, &RegionUse)| {
            let mut pointers = call
                .launch
                .args
                .iter()
                .zip(&types)
                .filter(|(arg, _)| pointer(arg).is_some_and(|p| buffer.holds(p)));
            let declared = pointers
                .next()
                .and_then(|(_, text)| Element::of_type(text))
                .map(|(element, _)| element);
            let (loaded, stored) = (used.loaded, used.stored);
            let observed = match (
                loaded.f32 || stored.f32,
                loaded.f64 || stored.f64,
                loaded.bits || stored.bits,
            ) {
                (true, false, false) => Some(Element::F32),
                (false, true, false) => Some(Element::F64),
                _ => None,
            };
            Self { element: declared.or(observed), is_read: loaded.any() }
        };
        inputs.buffers.iter().zip(uses).map(describe).collect()
    }
}

/// New floats everywhere, float arguments included, and poison in what the original only writes.
/// With `integers`, new integers too, within the range that each buffer had.
pub(super) fn refresh(
    kernel: &Kernel,
    (call, inputs): (&Call, &Inputs),
    contents: &[Contents],
    floats: Floats,
    integers: bool,
) -> (Call, Inputs) {
    let (mut call, mut inputs) = (call.clone(), inputs.clone());
    let (low, high) = if floats == Floats::Signed { (-1.0, 1.0) } else { (0.25, 1.75) };
    for (position, (buffer, contents)) in inputs.buffers.iter_mut().zip(contents).enumerate() {
        let choice = match contents.element {
            Some(element) if element.is_float() => Some((element, low, high)),
            _ if !contents.is_read => Some((Element::U8, 1.0, 127.0)),
            Some(element) if integers => {
                integer_range(element, &buffer.bytes).map(|(low, high)| (element, low, high))
            }
            _ => None,
        };
        if let Some((element, low, high)) = choice {
            let mut bytes = buffer.bytes.to_vec();
            element.fill_uniform(&mut bytes, low, high, 1000 + 2 * position as u64 + floats as u64);
            buffer.bytes = Arc::new(bytes);
        }
    }
    let scalars =
        call.launch.args.iter_mut().zip(&kernel.params).filter(|(_, param)| param.is_float);
    for (position, (arg, param)) in scalars.enumerate() {
        let element = if param.size == 8 { Element::F64 } else { Element::F32 };
        // Neither 0 nor 1, which hide a missing term or factor.
        let value = 0.3 + 0.17 * (position % 4) as f64;
        if arg.len() == element.bytes() {
            element.write(if floats == Floats::Signed { -value } else { 1.0 + value }, arg);
        }
    }
    (call, inputs)
}

/// `None` for data to keep: offsets that ascend, and values too large to be anything but bits or pointers.
fn integer_range(element: Element, bytes: &[u8]) -> Option<(f64, f64)> {
    let values = || bytes.chunks_exact(element.bytes()).map(|value| element.read(value));
    let (low, high) =
        values().fold((f64::MAX, f64::MIN), |(low, high), v| (low.min(v), high.max(v)));
    if low == high {
        return (low.abs() < 100.0).then_some((low.min(0.0), low.max(0.0) + 4.0));
    }
    (high < 1e12 && !values().is_sorted()).then_some((low, high + 1.0))
}
