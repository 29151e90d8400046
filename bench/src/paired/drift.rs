//! Compares the device memory of two programs, at each launch where both were sampled.

use warpsmith_workload::{Element, KernelName, Recording, Sample};

use crate::case::pointer;

/// Rounding that adds up over many launches seldom moves so many values so far.
const GROSS_SHARE: f64 = 0.01;

/// The first launch, from 1, before which a buffer differs by more than rounding usually explains,
/// with the position of the argument that points to it.
#[doc(hidden)]
pub fn first_drift(original: &Recording, candidate: &Recording) -> Option<(usize, usize)> {
    let drifted = |ours: &Sample| {
        let theirs =
            candidate.samples.iter().find(|it| it.launch == ours.launch && !it.synthetic)?;
        let (record, own) = (&original.launches[ours.launch], &candidate.launches[ours.launch]);
        let types = KernelName::of(&record.symbol).parameter_types;
        let differs = |(arg, type_text): (&Vec<u8>, &String)| {
            let (address, (element, _)) = (pointer(arg)?, Element::of_type(type_text)?);
            let [old, new] =
                [ours, theirs].map(|sample| sample.buffers.iter().find(|it| it.holds(address)));
            let (old, new) = old.zip(new)?;
            let is_cleared = own
                .fills
                .iter()
                .any(|fill| old.holds(fill.address) && !record.fills.contains(fill));
            Some(!is_cleared && differ_grossly(element, &old.bytes, &new.bytes))
        };
        let position =
            record.launch.args.iter().zip(&types).position(|pair| differs(pair) == Some(true))?;
        Some((ours.launch + 1, position))
    };
    let is_comparable = original.launches.len() == candidate.launches.len();
    original.samples.iter().filter(|it| is_comparable && !it.synthetic).find_map(drifted)
}

fn differ_grossly(element: Element, old: &[u8], new: &[u8]) -> bool {
    if old == new {
        return false;
    }
    let values = || {
        old.chunks_exact(element.bytes())
            .zip(new.chunks_exact(element.bytes()))
            .map(|(a, b)| [a, b].map(|it| element.read(it)))
    };
    let count = values().len() as f64;
    let typical = values().map(|[a, _]| a.abs()).filter(|a| a.is_finite()).sum::<f64>() / count;
    let is_far = |[a, b]: &[f64; 2]| {
        (a - b).abs() > GROSS_SHARE.max(16.0 * element.epsilon()) * a.abs().max(typical)
            || a.is_nan() != b.is_nan()
    };
    values().filter(is_far).count() as f64 > GROSS_SHARE * count
}
