//! Holds made-up inputs to what the user promises with `--assume`.

use std::collections::HashSet;
use std::sync::Arc;

use warpsmith_workload::Element;

use super::Seed;
use super::recipe::Recipe;
use crate::Reason;
use crate::case::Inputs;
use crate::oracle::host::{Demand, Promise};

/// What a promise's name stands for.
#[derive(Clone, Copy)]
enum Subject {
    Size(usize),
    Float(usize),
    Buffer(usize, Element),
}

impl Seed {
    /// Takes those that are about this kernel. The recorded launch must keep them.
    pub(super) fn accept_promises(
        &mut self,
        mut promises: Vec<Arc<dyn Promise>>,
        is_synthetic: bool,
    ) -> Result<(), Reason> {
        promises.retain(|promise| self.subjects(&**promise).is_some());
        let sizes: Vec<i64> = self.sizes.iter().map(|size| size.recorded).collect();
        let floats = self.float_values(&self.call);
        for promise in &promises {
            let is_kept = match self.buffer_of(&**promise) {
                None => self.holds(&**promise, &sizes, &floats, 0.0),
                Some(_) if is_synthetic => true,
                Some((at, element)) => {
                    let (lead, length) =
                        (self.arrays[at].lead.unwrap_or(0), self.arrays[at].length);
                    let values =
                        read_all(element, &self.inputs.buffers[at].bytes[lead..][..length]);
                    self.first_breach(&**promise, &sizes, &floats, &values).is_none()
                }
            };
            if !is_kept {
                return Err(Reason::unsupported(format!(
                    "the program's own launch breaks the assumption `{}`",
                    promise.text()
                )));
            }
        }
        self.promises = promises;
        Ok(())
    }

    /// Whether the promises about integers alone hold.
    pub(crate) fn admits(&self, sizes: &[i64]) -> bool {
        let is_about_sizes = |promise: &&Arc<dyn Promise>| {
            self.subjects(&***promise)
                .into_iter()
                .flatten()
                .all(|subject| matches!(subject, Subject::Size(_)))
        };
        self.promises
            .iter()
            .filter(is_about_sizes)
            .all(|promise| self.holds(&**promise, sizes, &[], 0.0))
    }

    /// A float that breaks a promise gives way to the recorded one. `None` if that is not enough.
    pub(super) fn keep_promises(
        &self,
        sizes: &[i64],
        floats: &mut [f64],
        inputs: &mut Inputs,
        recipe: &Recipe,
    ) -> Option<()> {
        for promise in self.promises.iter().map(|promise| &**promise) {
            let Some((at, element)) = self.buffer_of(promise) else {
                if !self.holds(promise, sizes, floats, 0.0) {
                    floats.copy_from_slice(&self.float_values(&self.call));
                }
                self.holds(promise, sizes, floats, 0.0).then_some(())?;
                continue;
            };
            let lead = self.lead(at, recipe);
            let bytes = &mut Arc::make_mut(&mut inputs.buffers[at].bytes)[lead..];
            let mut values = read_all(element, bytes);
            let recorded = read_all(element, &self.repeated(at, lead, bytes.len())[lead..]);
            match promise.demand() {
                Demand::Sorted => values.sort_by(f64::total_cmp),
                Demand::Distinct if element.is_float() => {
                    let mut seen = HashSet::new();
                    for value in values.iter_mut().filter(|value| value.is_finite()) {
                        while !seen.insert((*value + 0.0).to_bits()) {
                            *value = next_float(element, *value, seen.len());
                        }
                    }
                }
                Demand::Distinct => {}
                Demand::Condition => {
                    for (value, old) in values.iter_mut().zip(recorded) {
                        if !self.holds(promise, sizes, floats, *value) {
                            *value = old;
                        }
                    }
                }
            }
            self.first_breach(promise, sizes, floats, &values).is_none().then_some(())?;
            for (bytes, value) in bytes.chunks_exact_mut(element.bytes()).zip(values) {
                if element.read(bytes) != value {
                    element.write(value, bytes);
                }
            }
        }
        Some(())
    }

    fn first_breach(
        &self,
        promise: &dyn Promise,
        sizes: &[i64],
        floats: &[f64],
        values: &[f64],
    ) -> Option<usize> {
        let mut seen = HashSet::new();
        (0..values.len()).find(|&at| match promise.demand() {
            Demand::Sorted => values[at].is_nan() || at > 0 && values[at - 1] > values[at],
            Demand::Distinct => !seen.insert((values[at] + 0.0).to_bits()),
            Demand::Condition => !self.holds(promise, sizes, floats, values[at]),
        })
    }

    fn holds(&self, promise: &dyn Promise, sizes: &[i64], floats: &[f64], element: f64) -> bool {
        let value = |subject: Subject| match subject {
            Subject::Size(at) => sizes[at] as f64,
            Subject::Float(at) => floats[at],
            Subject::Buffer(..) => element,
        };
        promise.holds(&Vec::from_iter(self.subjects(promise).into_iter().flatten().map(value)))
    }

    fn buffer_of(&self, promise: &dyn Promise) -> Option<(usize, Element)> {
        self.subjects(promise)?.into_iter().find_map(|subject| match subject {
            Subject::Buffer(at, element) => Some((at, element)),
            _ => None,
        })
    }

    fn subjects(&self, promise: &dyn Promise) -> Option<Vec<Subject>> {
        let subject = |name: &String| {
            let size = self.sizes.iter().position(|size| size.name == *name).map(Subject::Size);
            let float =
                || self.floats.iter().position(|float| float.name == *name).map(Subject::Float);
            let buffer = || {
                let by_pointer =
                    self.pointers.iter().find(|it| it.name == *name).map(|it| it.buffer);
                let at =
                    by_pointer.or_else(|| self.inputs.names.iter().position(|own| own == name))?;
                Some(Subject::Buffer(at, self.arrays[at].contents.element?))
            };
            size.or_else(float).or_else(buffer)
        };
        promise.names().iter().map(subject).collect()
    }
}

fn read_all(element: Element, bytes: &[u8]) -> Vec<f64> {
    bytes.chunks_exact(element.bytes()).map(|value| element.read(value)).collect()
}

/// A float that the type can hold, some way above `value`.
fn next_float(element: Element, value: f64, salt: usize) -> f64 {
    let mut bytes = vec![0; element.bytes()];
    let gap = value.abs().max(1.0) * (2.0 * element.epsilon() + 1e-4 * (salt % 997) as f64);
    element.write(value + gap, &mut bytes);
    // Halves can run out.
    Some(element.read(&bytes))
        .filter(|next| next.is_finite())
        .unwrap_or(f64::from_bits(salt as u64))
}
