//! One recorded launch, taken apart into all that can be varied.

use std::sync::{Arc, OnceLock};

use warpsmith_emulator::{Counters, Coverage, FaultKind, Location, Options, Source};
use warpsmith_workload::Element;

use super::arrays::{self, Array};
use super::base::Base;
use super::contents::{Contents, Passed};
use super::grid_guess::GridGuess;
use super::recipe::Recipe;
use super::sizes::{self, Size};
use super::values::{Values, is_same_value, looks_like_float, special_values};
use super::{Case, Original};
use crate::case::{Build, Call, Inputs, Origin, pointer, stopped};
use crate::oracle::host::{Field, Promise, Site, StructLayout};
use crate::plan::{LaunchPlan, Run};
use crate::profile::{affordable_blocks, corner_and_spread_blocks, is_thinned};
use crate::{Host, Reason};

/// A launch up to this many warp instructions is watched whole.
pub(super) const WATCHED_INSTRUCTIONS: u64 = 2_000_000;

pub(crate) struct Seed {
    pub(crate) origin: Origin,
    /// Each pointer has a buffer of its own here, unless two were equal.
    pub(crate) call: Call,
    pub(crate) inputs: Inputs,
    /// One for each buffer.
    pub(crate) arrays: Vec<Array>,
    pub(crate) sizes: Vec<Size>,
    pub(crate) floats: Vec<FloatScalar>,
    pub(crate) pointers: Vec<Pointer>,
    pub(crate) coverage: Coverage,
    /// About how many warp instructions the launch takes.
    pub(crate) instructions: u64,
    /// How many of them were watched for its coverage.
    pub(super) watched_instructions: u64,
    pub(crate) counters: Counters,
    pub(super) site: Option<Box<dyn Site>>,
    pub(super) grid_guess: GridGuess,
    /// Those that name only what this kernel has.
    pub(super) promises: Vec<Arc<dyn Promise>>,
    pub(super) known_faults: Vec<(FaultKind, Option<Location>)>,
    pub(super) base: OnceLock<Base>,
}

/// A float argument, or such a field of one.
pub(crate) struct FloatScalar {
    pub(crate) name: String,
    pub(crate) position: usize,
    pub(crate) offset: usize,
    pub(super) element: Element,
    /// Whether it may be what a reduction starts from: 0 that is only added, or the largest float.
    pub(crate) may_be_identity: bool,
}

impl FloatScalar {
    pub(crate) fn is_at(&self, source: Source) -> bool {
        matches!(source, Source::Parameter { position, offset, .. } if (position, offset) == (self.position, self.offset))
    }
}

/// A pointer argument, or such a field of one.
pub(crate) struct Pointer {
    pub(crate) name: String,
    pub(crate) position: usize,
    pub(crate) offset: usize,
    /// For a null one, the buffer that it can be given.
    pub(crate) buffer: usize,
    pub(crate) is_null: bool,
    /// Whether another pointed elsewhere into the same allocation.
    pub(crate) shares_allocation: bool,
}

/// The parameters of one launch, by name.
pub(super) struct Parameters {
    pub(super) passed: Vec<Passed>,
    pub(super) types: Vec<String>,
    names: Vec<String>,
    /// Of the struct that each is, or points to.
    layouts: Vec<StructLayout>,
}

impl Parameters {
    /// Of a struct that is passed by value.
    pub(super) fn field(&self, position: usize, offset: usize) -> Option<&Field> {
        let mut fields = self.layouts[position].fields.iter();
        fields.find(|field| field.offset == offset && self.passed[position] == Passed::Struct)
    }

    /// Of the structs that a pointer argument points to.
    pub(super) fn pointee(&self, position: usize) -> Option<&StructLayout> {
        (self.passed[position] == Passed::Pointer).then(|| &self.layouts[position])
    }

    pub(super) fn name(&self, position: usize, offset: usize, call: &Call) -> String {
        let name = self.names.get(position).filter(|name| !name.is_empty());
        let name = name.cloned().unwrap_or_else(|| format!("argument {}", position + 1));
        match self.field(position, offset) {
            Some(field) => format!("{name}.{}", field.name),
            None if self.passed[position] != Passed::Struct
                || call.launch.args[position].len() <= 4 =>
            {
                name
            }
            None => format!("{name} at byte {offset}"),
        }
    }
}

impl Seed {
    pub(super) fn of(
        original: &Original<'_>,
        host: &dyn Host,
        case: &Case,
        counters: Counters,
    ) -> Result<Self, Reason> {
        let types = original.parameter_types(&case.call)?;
        let passed = Passed::of_args(&original.signature(&case.call)?, &case.call, &case.inputs);
        let layout = |position: usize| {
            let text = types
                .get(position)
                .filter(|it| Element::of_type(it).is_none() && it.matches('*').count() < 2)?;
            Some(host.layout(text.split([' ', '*']).next()?.rsplit("::").next()?))
        };
        let layouts =
            (0..passed.len()).map(|position| layout(position).unwrap_or_default()).collect();
        let parameters =
            Parameters { passed, types, names: original.parameter_names.clone(), layouts };

        let instructions = case.reference.warp_instructions;
        let watch = |may_split| {
            let mut layout = arrays::Layout::of(case, &parameters, may_split);
            let plan = original.recorded_plan(case.origin, &layout.call)?;
            let run = watch(original.build, (&plan, &layout.inputs), instructions, original.limit)?;
            layout.give_null_fields_buffers(&run.coverage, &parameters);
            Ok((layout, run))
        };
        let (layout, run) = watch(true).or_else(|_: Reason| watch(false))?;
        let mut uses = run.outcome.regions;
        uses.resize(layout.inputs.buffers.len(), Default::default());
        let contents = Contents::of_buffers(
            (&layout.offered(), &parameters.types),
            &layout.inputs,
            &uses,
            counters.flops > 0,
        );
        let arrays = layout.arrays(original, &parameters, &contents, &run.coverage);
        let faults = case.reference.faults.iter();
        let mut seed = Self {
            origin: case.origin,
            floats: float_scalars(&layout.call, &layout.inputs, &parameters, &run.coverage),
            call: layout.call,
            inputs: layout.inputs,
            pointers: layout.pointers,
            arrays,
            sizes: Vec::new(),
            coverage: run.coverage,
            instructions,
            watched_instructions: run.outcome.warp_instructions.max(1),
            counters,
            site: None,
            grid_guess: GridGuess::default(),
            promises: Vec::new(),
            known_faults: faults.map(|(fault, _)| (fault.kind, fault.location.clone())).collect(),
            base: OnceLock::new(),
        };
        sizes::find(&mut seed, &parameters, original, (host, &case.call));
        seed.accept_promises(host.promises(), case.is_synthetic)?;
        Ok(seed)
    }

    /// The launch at its own sizes.
    pub(crate) fn recorded(&self, values: Values, keeps_integers: bool) -> Recipe {
        let sizes = self.sizes.iter().map(|size| size.recorded).collect();
        Recipe { sizes, values, keeps_integers, changes: Vec::new(), draw: 0 }
    }

    /// Whether the recorded buffer holds this infinity, or any NaN for a NaN.
    pub(crate) fn buffer_holds(&self, buffer: usize, special: f64) -> bool {
        let array = &self.arrays[buffer];
        let held = array.special_values.get_or_init(|| {
            let bytes = &self.inputs.buffers[buffer].bytes;
            array.contents.plain_floats().map_or(Vec::new(), |it| special_values(it, bytes))
        });
        held.iter().any(|&value| is_same_value(value, special))
    }

    /// The names of the buffers that the kernel reads, and for whose integers no others can be made up.
    pub(crate) fn buffers_with_fixed_integers(&self) -> impl Iterator<Item = &String> {
        let is_fixed = |(at, array): &(usize, &Array)| {
            let holds_sizes = self.sizes.iter().any(
                |size| matches!(size.place, sizes::Place::Memory { buffer, .. } if buffer == *at),
            );
            let is_varied = array.contents.plain_floats().is_some()
                || array.integers.is_some()
                || !array.columns.is_empty();
            array.contents.is_read && !(is_varied || holds_sizes || array.is_fixed_table)
        };
        self.arrays.iter().enumerate().filter(is_fixed).map(|(at, _)| &self.inputs.names[at])
    }

    pub(crate) fn is_resized(&self, sizes: &[i64]) -> bool {
        self.sizes.iter().zip(sizes).any(|(size, value)| size.recorded != *value)
    }
}

/// Runs a launch with coverage: whole if that is cheap, or else its corners and a sample.
pub(crate) fn watch(
    build: &Build,
    (plan, inputs): (&LaunchPlan, &Inputs),
    instructions: u64,
    limit: u64,
) -> Result<Run, Reason> {
    let call = plan.first();
    let is_sampled = instructions > WATCHED_INSTRUCTIONS;
    let sample = || {
        corner_and_spread_blocks(&call.launch, affordable_blocks(&call.launch, instructions) / 4)
    };
    let options = Options {
        blocks: is_sampled.then(sample),
        only_first_warp: is_sampled
            && is_thinned(&build.module, build.kernel(&call.symbol)?, &call.launch, instructions),
        instruction_limit: Some(limit.saturating_mul(4)),
        ..Options::default()
    };
    let run = build.cover(plan, &inputs.seen_where_written(&[]), &options)?;
    stopped(&run.outcome).map_or(Ok(run), Err)
}

fn float_scalars(
    call: &Call,
    inputs: &Inputs,
    parameters: &Parameters,
    coverage: &Coverage,
) -> Vec<FloatScalar> {
    let mut floats = Vec::new();
    for (position, arg) in call.launch.args.iter().enumerate() {
        let mut add = |offset, element: Element| {
            let value = element.read(&arg[offset..]);
            let is_added =
                field_use(coverage, position, offset).is_some_and(|it| !it.is_more_than_added);
            let (name, may_be_identity) = (
                parameters.name(position, offset, call),
                value.abs() > 1e29 || value == 0.0 && is_added,
            );
            floats.push(FloatScalar { name, position, offset, element, may_be_identity });
        };
        match parameters.passed[position] {
            Passed::Float(element) => add(0, element),
            Passed::Struct => {
                for offset in (0..arg.len() / 4).map(|word| 4 * word) {
                    let pair = arg.get(offset / 8 * 8..offset / 8 * 8 + 8);
                    let is_double = |it: &&warpsmith_emulator::Scalar| it.is_float && it.is_wide;
                    match field_use(coverage, position, offset) {
                        _ if pair.is_some_and(|pair| {
                            pointer(pair).is_some() && inputs.is_pointer(pair)
                        }) => {}
                        Some(used) if is_double(&used) && offset + 8 <= arg.len() => {
                            add(offset, Element::F64)
                        }
                        Some(used) if used.is_float => add(offset, Element::F32),
                        Some(_) => {}
                        None if offset % 8 == 4
                            && field_use(coverage, position, offset - 4)
                                .is_some_and(|it| it.is_wide) => {}
                        None if looks_like_float(Element::F32, &arg[offset..]) => {
                            add(offset, Element::F32)
                        }
                        None => {}
                    }
                }
            }
            _ => {}
        }
    }
    floats
}

/// What the kernel took the parameter's bytes from `offset` for, if it used them.
pub(super) fn field_use(
    coverage: &Coverage,
    position: usize,
    offset: usize,
) -> Option<&warpsmith_emulator::Scalar> {
    coverage.scalars.iter().find(|scalar| {
        matches!(scalar.source, Source::Parameter { position: at, offset: own, .. } if (at, own) == (position, offset))
    })
}
