//! A first spec for a kernel: its launch and sizes from the host code, and the rest from trial runs.

mod doubts;
mod extents;
mod guesses;
mod host_values;
mod text;

use std::collections::VecDeque;
use std::path::Path;

use warpsmith_error::Error;
use warpsmith_rewrite::KernelSource;
use warpsmith_workload::{KernelName, Sources, Spec, stable_name};

use crate::context::Context;
use crate::project::Project;
use extents::{Extents, MOST_THREADS_TRIED};
use guesses::{Guess, Kept, Slot, Value};
use host_values::{adopt, launched_name};
use text::{GUESS_MARK, spec_text};

/// For every free size, until the kernel runs and stores something.
const SIZES: [i64; 6] = [1 << 20, 512, 128, 32, 8, 2];
const GROWTH: i64 = 4;
const ENOUGH_THREADS: u64 = 1 << 14;
const LARGEST_BLOCK: u64 = 1024;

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
        let (guess, problem) = draft_launch(context, &sources, &source, file)?;
        Ok(Self { kernel: source.name, text: spec_text(&[guess]), problem })
    }

    /// With a launch for each kernel that the file itself defines. Those that do not run are left
    /// out, unless none does.
    #[doc(hidden)]
    pub fn of_all(context: &Context<'_>, file: &Path) -> Result<Self, Error> {
        let (sources, _) = context.compiler.load_present(file)?;
        let mut kernels = KernelSource::all(&sources.files);
        if kernels.iter().any(|kernel| kernel.file == sources.main) {
            kernels.retain(|kernel| kernel.file == sources.main);
        }
        let (mut names, mut guesses) = (Vec::new(), Vec::new());
        for source in &kernels {
            let problem = match draft_launch(context, &sources, source, file) {
                Ok((guess, None)) => {
                    names.push(&*source.name);
                    guesses.push(guess);
                    continue;
                }
                Ok((_, Some(problem))) => problem,
                Err(error) => error.to_string(),
            };
            context.progress.note(&format!("{} is left out: {problem}", source.name));
        }
        if guesses.is_empty() {
            return Self::of(context, file);
        }
        Ok(Self { kernel: names.join(", "), text: spec_text(&guesses), problem: None })
    }

    /// What it does not have from the host code. Its text lists the same.
    #[doc(hidden)]
    pub fn guesses(&self) -> Vec<String> {
        self.text.lines().filter_map(|it| it.strip_prefix(GUESS_MARK)).map(str::to_owned).collect()
    }
}

/// One kernel's launch, and why it does not run, if it does not.
fn draft_launch(
    context: &Context<'_>,
    sources: &Sources,
    source: &KernelSource,
    file: &Path,
) -> Result<(Guess, Option<String>), Error> {
    let (path, known_name) = (Spec::path_for(file), name_of(context, sources, source));
    let name = known_name.clone().unwrap_or_else(|| source.guessed_name());
    let spec = Spec::naming(&path, &name);
    let mut project = Project::with_spec(context, file, spec.clone())?;
    let kernel = project.kernel_of(&spec)?;
    let types = KernelName::of(&kernel.symbol).parameter_types;
    let mut guess = Guess::new(name, source, &types, &sources.files);
    adopt(&mut guess, context, sources, source);
    if known_name.is_none() && !source.template_header.is_empty() {
        guess.notes.push("the template's arguments".to_owned());
    }
    for variable in project.build.module.variables() {
        let is_unset = variable.is_constant && variable.initializer.is_empty();
        if is_unset && kernel.variables.contains(&variable.symbol) {
            let name = stable_name(&variable.symbol);
            let element = Spec::declared_element(sources, &name);
            guess.constants.push((name, element));
        }
    }

    context.progress.stage(&format!("trying a draft for {}", source.name));
    let mut measure = |guess: &Guess| {
        let text = spec_text(std::slice::from_ref(guess));
        project.spec = Some(Spec::parse(&path, text).map_err(|it| it.to_string())?);
        Extents::measure(context, &project, guess)
    };
    let (mut tried, mut problem) = (Vec::new(), None);
    for kept in [Kept::All, Kept::Sizes, Kept::Formulas] {
        let mut widest: Option<(Guess, Extents)> = None;
        for mut attempt in SIZES.map(|size| guess.sized(size, kept)) {
            let text = spec_text(std::slice::from_ref(&attempt));
            if tried.contains(&text) {
                continue;
            }
            tried.push(text);
            let extents = match measure(&attempt).and_then(Extents::with_stores) {
                Ok(extents) => fill_the_gpu(&mut attempt, extents, &mut measure),
                Err(why) => {
                    problem = Some(why);
                    continue;
                }
            };
            // Shorter loops leave room for more threads, and a product of large sizes may overflow to 0.
            if widest.as_ref().is_some_and(|(_, known)| known.realism() >= extents.realism()) {
                break;
            }
            let unfitted = attempt.clone();
            fit_lengths(&mut attempt, &extents, &mut measure);
            if attempt == unfitted || measure(&attempt).is_ok() {
                let is_wide = extents.realism() >= (extents.bytes.len(), ENOUGH_THREADS);
                widest = Some((attempt, extents));
                if is_wide {
                    break;
                }
            }
        }
        if let Some((attempt, extents)) = widest {
            if extents.is_sampled {
                let name = &source.name;
                context
                    .progress
                    .note(&format!("{name} was tried only on its first and last blocks"));
            }
            return Ok((attempt, None));
        }
    }
    let problem = problem.or(Some("the lengths that it reaches could not be found".to_owned()));
    Ok((guess.sized(SIZES[2], Kept::All), problem))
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

/// A template gets the arguments that the user gives, or that the file does.
fn name_of(context: &Context<'_>, sources: &Sources, source: &KernelSource) -> Option<String> {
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
        .or_else(|| launched_name(context, sources, source))
        .or_else(compiled)
}

/// Raises the guessed sizes that add threads, each in turn, for as long as the kernel runs. A launch too small
/// to fill a GPU would call for other rewrites than a real one does.
fn fill_the_gpu(
    guess: &mut Guess,
    mut extents: Extents,
    measure: &mut dyn FnMut(&Guess) -> Result<Extents, String>,
) -> Extents {
    let mut waiting = VecDeque::from_iter(guess.free_sizes().into_iter().map(|it| it.0));
    while let Some(position) =
        waiting.pop_front().filter(|_| extents.threads < MOST_THREADS_TRIED / 2)
    {
        let mut larger = guess.clone();
        let Value::Size(size) = &mut larger.args[position].slots[0].value else { continue };
        *size *= GROWTH;
        let is_worth_a_try = *size <= SIZES[0];
        // A size within the first block adds no thread until it has outgrown that.
        let is_in_one_block = extents.threads <= LARGEST_BLOCK && *size <= LARGEST_BLOCK as i64;
        if is_worth_a_try
            && let Ok(next) = measure(&larger)
            && (next.threads > extents.threads
                || is_in_one_block && larger.bounds_threads(position))
        {
            (*guess, extents) = (larger, next);
            waiting.push_back(position);
        }
    }
    extents
}

/// Gives each buffer the length that the kernel reaches, as a product of the sizes that move it.
fn fit_lengths(
    guess: &mut Guess,
    whole: &Extents,
    measure: &mut dyn FnMut(&Guess) -> Result<Extents, String>,
) {
    let slots = || guess.args.iter().flat_map(|arg| &arg.slots);
    if !slots().any(|slot| matches!(slot.value, Value::Length(_))) {
        return;
    }
    let mut factors: Vec<Vec<(String, i64)>> = vec![Vec::new(); whole.bytes.len()];
    for (position, name, size) in guess.free_sizes() {
        let mut halved = guess.clone();
        halved.args[position].slots[0].value = match guess.args[position].slots[0].value {
            Value::Passed(_) => Value::Passed(size / 2),
            _ => Value::Size(size / 2),
        };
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
