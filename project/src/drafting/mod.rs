//! A first spec for a kernel: its launch from the file's own, and its lengths from trial runs.

mod extents;
mod guesses;
mod text;

use std::path::Path;

use warpsmith_error::Error;
use warpsmith_rewrite::KernelSource;
use warpsmith_workload::{KernelName, Sources, Spec};

use crate::context::Context;
use crate::project::Project;
use extents::Extents;
use guesses::{Guess, Slot, Value};

/// For every free size, until the kernel runs and stores something.
const SIZES: [i64; 6] = [1 << 20, 512, 128, 32, 8, 2];

pub struct Draft {
    pub kernel: String,
    pub text: String,
    /// Why it does not run as it is.
    pub problem: Option<String>,
}

impl Draft {
    /// For the kernel that `--kernel` names, or else the file's first.
    pub fn of(context: &Context<'_>, file: &Path) -> Result<Self, Error> {
        let (sources, _) = context.compiler.load_present(file)?;
        let source = choose(context, &sources, file)?;
        let path = Spec::path_for(file);
        let mut project = Project::with_spec(
            context,
            file,
            Spec::naming(&path, &name_of(context, &sources, &source)),
        )?;
        let symbol = project.spec_kernel()?.symbol.clone();
        let name = project.spec.iter().map(|spec| spec.kernel.clone()).collect();
        let guess =
            Guess::new(name, &source, &KernelName::of(&symbol).parameter_types, &sources.files);

        context.progress.stage("trying the draft");
        let mut measure = |guess: &Guess| {
            project.spec =
                Some(Spec::parse(&path, guess.to_string()).map_err(|it| it.to_string())?);
            Extents::measure(context, &project)
        };
        let attempts = [true, false]
            .into_iter()
            .flat_map(|keeps_numbers| SIZES.map(|size| guess.sized(size, keeps_numbers)));
        let (mut tried, mut problem) = (Vec::new(), None);
        for mut attempt in attempts {
            if tried.contains(&attempt) {
                continue;
            }
            match measure(&attempt).and_then(Extents::with_stores) {
                Ok(extents) => {
                    fit_lengths(&mut attempt, &extents, &mut measure);
                    if measure(&attempt).is_ok() {
                        return Ok(Self {
                            kernel: source.name,
                            text: attempt.to_string(),
                            problem: None,
                        });
                    }
                }
                Err(why) => problem = Some(why),
            }
            tried.push(attempt);
        }
        Ok(Self { kernel: source.name, text: guess.sized(SIZES[2], true).to_string(), problem })
    }
}

fn choose(context: &Context<'_>, sources: &Sources, file: &Path) -> Result<KernelSource, Error> {
    let mut kernels = KernelSource::all(&sources.files);
    kernels.sort_by_key(|kernel| kernel.file != sources.main);
    let names = kernels.iter().map(|kernel| &*kernel.name).collect::<Vec<_>>().join(", ");
    match &context.kernel {
        _ if kernels.is_empty() => {
            Err(Error::Usage(format!("{} defines no kernel", file.display())))
        }
        Some(wanted) => {
            let unknown = || {
                Error::Usage(format!("there is no kernel called {wanted}; the file has {names}"))
            };
            kernels
                .into_iter()
                .find(|kernel| kernel.name == Spec::plain_name(wanted))
                .ok_or_else(unknown)
        }
        None => {
            if kernels.len() > 1 {
                context
                    .progress
                    .note(&format!("taking {}; `--kernel` picks among {names}", kernels[0].name));
            }
            Ok(kernels.swap_remove(0))
        }
    }
}

/// A template gets the arguments that the user gives, or that the file does, or likely ones.
fn name_of(context: &Context<'_>, sources: &Sources, source: &KernelSource) -> String {
    let compiled = || {
        let ptx =
            context.compiler.ptx(sources).ok().filter(|_| !source.template_header.is_empty())?;
        let symbols = ptx.split(".entry ").skip(1).filter_map(|it| it.split('(').next());
        symbols
            .map(KernelName::of)
            .find(|name| name.plain == source.name)
            .map(|name| name.qualified)
    };
    context
        .kernel
        .clone()
        .filter(|it| it.contains('<'))
        .or_else(compiled)
        .unwrap_or_else(|| source.guessed_name())
}

/// Gives each buffer the length that the kernel reaches, as a product of the sizes that move it.
fn fit_lengths(
    guess: &mut Guess,
    whole: &Extents,
    measure: &mut dyn FnMut(&Guess) -> Result<Extents, String>,
) {
    let mut factors: Vec<Vec<(String, i64)>> = vec![Vec::new(); whole.bytes.len()];
    for (position, name, size) in guess.free_sizes() {
        let mut halved = guess.clone();
        halved.args[position].slots[0].value = Value::Size(size / 2);
        let Ok(half) = measure(&halved) else { continue };
        for ((factors, whole), half) in factors.iter_mut().zip(&whole.bytes).zip(half.bytes) {
            let power = (*whole as f64 / half.max(1) as f64).log2().round().clamp(0.0, 3.0);
            factors.extend(vec![(name.clone(), size); power as usize]);
        }
    }
    let buffers = guess.args.iter_mut().flat_map(|arg| &mut arg.slots).filter(|it| it.is_pointer);
    for ((slot, bytes), factors) in buffers.zip(&whole.bytes).zip(factors) {
        let Slot { value: Value::Length(length), .. } = slot else { continue };
        let product = factors.iter().fold(1u64, |product, it| product.saturating_mul(it.1 as u64));
        let elements = bytes.div_ceil(slot.element_bytes).max(1);
        let times = elements.div_ceil(product);
        let mut names: Vec<String> = factors.into_iter().map(|it| it.0).collect();
        if names.is_empty() || product > 2 * elements {
            names = vec![elements.to_string()];
        } else if times > 1 {
            names.insert(0, times.to_string());
        }
        *length = names.join(" * ");
    }
}
