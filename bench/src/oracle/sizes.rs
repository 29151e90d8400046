//! Finds the integers that a launch depends on, wherever they live: in arguments, in structs, in
//! memory, in the host's variables, or only in the grid and block.

use warpsmith_emulator::{Scalar, Source};
use warpsmith_workload::{Element, KernelName};

use super::contents::Passed;
use super::grid_guess::GridGuess;
use super::integers::Order;
use super::seed::{Parameters, field_use};
use super::{Original, Seed};
use crate::Host;
use crate::case::Call;
use crate::oracle::host::SiteFacts;

/// Smaller integers are more often radii, strides or counts of channels than the data's extent.
const SMALLEST_EXTENT: i64 = 16;
/// Larger ones are seeds and masks, or no integers at all.
const LARGEST_EXTENT: i64 = 1 << 40;
const LARGEST_FIELD: i64 = 1 << 28;
/// A buffer with more integers that all threads read alike is a table.
const MOST_SIZES_IN_A_BUFFER: usize = 8;
const LARGEST_BUFFER_OF_SIZES: usize = 64;
const AXES: [&str; 3] = ["x", "y", "z"];

#[derive(Debug)]
pub(crate) struct Size {
    pub(crate) name: String,
    pub(crate) place: Place,
    pub(crate) recorded: i64,
    pub(crate) role: Role,
    /// False if the program as it stands never changes it, or ties it to others in an unknown way.
    /// A difference at another value is then an assumption, and no failure.
    pub(crate) is_binding: bool,
    /// Whether the program's input may decide it.
    pub(crate) is_input: bool,
    pub(super) rule: Option<Rule>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Place {
    Argument {
        position: usize,
        offset: usize,
        bytes: usize,
        is_field: bool,
    },
    Memory {
        buffer: usize,
        offset: usize,
    },
    /// The host's variable of the size's name.
    Variable {
        is_constant: bool,
    },
    Grid(usize),
    Block(usize),
    /// It only sizes buffers.
    Nowhere,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Extent,
    Small,
    /// Only compared with literals, or tested for these bits.
    Choice {
        bits: u32,
    },
    Bool,
    BlockSize,
    /// The host, or its rule, gives it from the others.
    Follows,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    Product(usize, usize),
    /// The last of the offsets in this buffer.
    Total(usize),
}

impl Role {
    pub(crate) fn is_flag(self) -> bool {
        matches!(self, Self::Choice { .. } | Self::Bool)
    }

    fn of(value: i64, used: Option<&Scalar>) -> Self {
        match used {
            Some(used) if !used.is_computed_with => Self::Choice { bits: used.tested_bits },
            _ if (SMALLEST_EXTENT..LARGEST_EXTENT).contains(&value) => Self::Extent,
            _ => Self::Small,
        }
    }
}

impl Size {
    fn new(name: String, place: Place, recorded: i64, role: Role) -> Self {
        Self { name, place, recorded, role, is_binding: true, is_input: false, rule: None }
    }

    pub(super) fn is_geometry(&self) -> bool {
        matches!(self.place, Place::Grid(_) | Place::Block(_))
    }

    pub(super) fn is_variable(&self) -> bool {
        matches!(self.place, Place::Variable { .. })
    }

    /// Whether the kernel finds it in a struct or in memory.
    pub(super) fn is_stored(&self) -> bool {
        matches!(self.place, Place::Argument { is_field: true, .. } | Place::Memory { .. })
    }

    /// Its value in another launch of the same kernel, if it is an argument.
    pub(crate) fn argument_in(&self, call: &Call) -> Option<i64> {
        let Place::Argument { position, offset, bytes, .. } = self.place else { return None };
        Some(read(&call.launch.args[position][offset..][..bytes]))
    }

    /// Whether it is what a comparison's operand was copied from.
    pub(crate) fn is_at(&self, source: Source) -> bool {
        match (&self.place, source) {
            (
                &Place::Argument { position, offset, .. },
                Source::Parameter { position: at, offset: byte, .. },
            ) => (position, offset) == (at, byte),
            (&Place::Memory { buffer, offset }, Source::Memory { region, offset: byte }) => {
                (buffer, Some(offset)) == (region, byte)
            }
            _ => false,
        }
    }
}

/// An integer of up to 8 bytes, as if signed.
pub(super) fn read(bytes: &[u8]) -> i64 {
    match bytes.len() {
        1 => Element::U8.read(bytes) as i64,
        2 => Element::I16.read(bytes) as i64,
        4 => Element::I32.read(bytes) as i64,
        _ => bytes.first_chunk().map_or(0, |word| i64::from_le_bytes(*word)),
    }
}

/// Fills in the seed's sizes, its site, and all that depends on them.
pub(super) fn find(
    seed: &mut Seed,
    parameters: &Parameters,
    original: &Original<'_>,
    (host, recorded): (&dyn Host, &Call),
) {
    add_arguments(seed, parameters);
    add_memory(seed);
    let stored: Vec<i64> =
        seed.sizes.iter().filter(|size| size.is_stored()).map(|size| size.recorded).collect();
    seed.site = host.site(recorded, recorded.launch.args.len(), &stored);
    let facts = seed.site.as_ref().map(|site| site.facts()).unwrap_or_default();
    apply_facts(seed, &facts, original);
    add_totals(seed);
    seed.find_sorted_rows();
    seed.grid_guess = GridGuess::of(&seed.call.launch, &seed.sizes);
    add_geometry(seed, &facts, &stored);
    let is_constant = |size: &Size| matches!(size.place, Place::Argument { position, .. } if facts.constant_arguments.contains(&position));
    for array in &mut seed.arrays {
        array.find_formulas(&seed.sizes);
        if (0..seed.sizes.len()).any(|at| is_constant(&seed.sizes[at]) && array.has_factor(at)) {
            array.formulas.clear();
            array.has_fixed_length = true;
        }
    }
    for (at, size) in seed.sizes.iter_mut().enumerate() {
        if matches!(size.place, Place::Variable { .. } | Place::Grid(_))
            && size.role != Role::BlockSize
        {
            // A number of blocks that sizes no data is a matter of tuning, also with one element for each.
            let counts_blocks =
                seed.call.launch.grid.iter().any(|&it| i64::from(it) == size.recorded);
            size.is_binding = size.is_input
                || seed.arrays.iter().any(|array| {
                    let elements = (array.length / array.unit()) as i64;
                    array.contents.is_read
                        && size.recorded > 0
                        && (elements > size.recorded || elements == size.recorded && !counts_blocks)
                        && elements % size.recorded == 0
                        && (array.has_factor(at) || array.formulas.is_empty())
                });
        }
    }
}

fn add_arguments(seed: &mut Seed, parameters: &Parameters) {
    for (position, arg) in seed.call.launch.args.iter().enumerate() {
        let is_field = parameters.passed[position] == Passed::Struct;
        let mut add = |offset: usize, bytes: usize, role: Option<Role>| {
            let (value, used) =
                (read(&arg[offset..][..bytes]), field_use(&seed.coverage, position, offset));
            let place = Place::Argument { position, offset, bytes, is_field };
            let name = parameters.name(position, offset, &seed.call);
            seed.sizes.push(Size::new(name, place, value, role.unwrap_or(Role::of(value, used))));
        };
        match parameters.passed[position] {
            Passed::Bool => add(0, 1, Some(Role::Bool)),
            Passed::Integer => add(0, arg.len(), None),
            // An enum, or what was only written like one.
            Passed::Struct
                if arg.len() == 4
                    && !parameters.types[position].contains("half")
                    && read(arg).abs() < SMALLEST_EXTENT =>
            {
                if !seed.floats.iter().any(|it| it.position == position) {
                    add(0, 4, Some(Role::Choice { bits: 0 }));
                }
            }
            Passed::Struct => {
                let spans = seed.pointers.iter().map(|it| (it.position, it.offset, 8));
                let spans = spans.chain(
                    seed.floats.iter().map(|it| (it.position, it.offset, it.element.bytes())),
                );
                let mut taken: Vec<_> = spans
                    .filter(|span| span.0 == position)
                    .map(|(_, start, bytes)| start..start + bytes)
                    .collect();
                for offset in 0..arg.len() {
                    let used = field_use(&seed.coverage, position, offset);
                    let bytes = match used.map(|it| it.source) {
                        Some(Source::Parameter { bytes, .. }) => bytes,
                        _ if offset % 4 == 0
                            && (1..LARGEST_FIELD)
                                .contains(&arg.get(offset..offset + 4).map_or(0, read)) =>
                        {
                            4
                        }
                        _ => continue,
                    };
                    if offset + bytes <= arg.len()
                        && !taken.iter().any(|span| span.contains(&offset))
                    {
                        let is_bool = bytes == 1 && arg[offset] <= 1;
                        add(offset, bytes, is_bool.then_some(Role::Bool));
                        taken.push(offset..offset + bytes);
                    }
                }
            }
            Passed::Pointer | Passed::Float(_) => {}
        }
    }
}

fn add_memory(seed: &mut Seed) {
    for (buffer, array) in seed.arrays.iter_mut().enumerate() {
        let (memory, name) = (&seed.inputs.buffers[buffer], &seed.inputs.names[buffer]);
        let is_small = memory.variable.is_some() || memory.bytes.len() <= LARGEST_BUFFER_OF_SIZES;
        let is_words = array.contents.element.is_none_or(|it| it.bytes() >= 4);
        let size = |scalar: &Scalar| {
            let Source::Memory { region, offset: Some(offset) } = scalar.source else {
                return None;
            };
            let value = read(
                memory
                    .bytes
                    .get(offset..offset + 4)
                    .filter(|_| region == buffer && !scalar.is_float)?,
            );
            let name = if memory.bytes.len() <= 8 {
                name.clone()
            } else {
                format!("{name} at byte {offset}")
            };
            let size = Size::new(
                name,
                Place::Memory { buffer, offset },
                value,
                Role::of(value, Some(scalar)),
            );
            (value.abs() < LARGEST_FIELD)
                .then_some(Size { is_binding: !array.is_fixed_table, ..size })
        };
        let sizes: Vec<Size> = seed.coverage.scalars.iter().filter_map(size).collect();
        if is_small
            && is_words
            && !array.contents.is_written
            && (1..=MOST_SIZES_IN_A_BUFFER).contains(&sizes.len())
        {
            (array.integers, array.lead) = (None, None);
            seed.sizes.extend(sizes);
        }
    }
}

fn apply_facts(seed: &mut Seed, facts: &SiteFacts, original: &Original<'_>) {
    let name = KernelName::of(&seed.call.symbol);
    let is_sibling =
        |kernel: &&warpsmith_emulator::Kernel| KernelName::of(&kernel.symbol).plain == name.plain;
    let has_siblings = original.build.module.kernels().iter().filter(is_sibling).count() > 1;
    let template_numbers = name
        .qualified
        .split_once('<')
        .map_or("", |(_, rest)| rest)
        .split(|c: char| !c.is_ascii_digit());
    let template_numbers: Vec<i64> =
        template_numbers.filter_map(|digits| digits.parse().ok()).collect();
    let values: Vec<i64> =
        seed.sizes.iter().map(|size| if size.is_stored() { size.recorded } else { 0 }).collect();
    for size in &mut seed.sizes {
        if let Place::Argument { position, is_field: false, .. } = size.place {
            size.is_input = facts.input_arguments.contains(&position);
            size.is_binding = !facts.coupled_arguments.contains(&position);
            if facts.computed_arguments.contains(&position) {
                size.role = Role::Follows;
            }
        }
        // The host most likely chose the instantiation by it.
        if has_siblings && size.recorded > 1 && template_numbers.contains(&size.recorded) {
            size.is_binding = false;
        }
        // Nothing says how a struct was filled, but a product in it is seldom chance.
        let mut pairs = (0..values.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let is_product = |&(a, b): &(usize, usize)| {
            values[a].min(values[b]) > 2 && values[a].checked_mul(values[b]) == Some(size.recorded)
        };
        if let Some((a, b)) = pairs.find(is_product).filter(|_| size.is_stored()) {
            (size.role, size.rule) = (Role::Follows, Some(Rule::Product(a, b)));
        }
    }
}

/// Ascending integers are offsets if there is one more than some size, or they end at a buffer's length.
fn add_totals(seed: &mut Seed) {
    let elements: Vec<i64> =
        seed.arrays.iter().map(|array| (array.length / array.unit()) as i64).collect();
    for (buffer, array) in
        seed.arrays.iter_mut().enumerate().filter(|(_, array)| array.lead.is_some())
    {
        let Some(integers) =
            array.integers.as_mut().filter(|it| it.order == Order::Sorted && it.low <= 1)
        else {
            continue;
        };
        let (total, rows) = (integers.high, elements[buffer] - 1);
        let grid = seed.call.launch.grid.map(i64::from);
        let has_rows = grid.contains(&rows) || seed.sizes.iter().any(|size| size.recorded == rows);
        if !has_rows && !elements.contains(&total) {
            continue;
        }
        integers.order = Order::Offsets;
        let is_total = |size: &&mut Size| size.recorded == total && total != rows;
        if seed.sizes.iter_mut().filter(is_total).count() == 0 {
            seed.sizes.push(Size::new(
                format!("the entries of {}", seed.inputs.names[buffer]),
                Place::Nowhere,
                total,
                Role::Follows,
            ));
        }
        for size in seed.sizes.iter_mut().filter(|size| {
            size.recorded == total && (total != rows || size.place == Place::Nowhere)
        }) {
            (size.role, size.rule) = (Role::Follows, Some(Rule::Total(buffer)));
        }
    }
}

fn add_geometry(seed: &mut Seed, facts: &SiteFacts, stored: &[i64]) {
    let launch = seed.call.launch.clone();
    let mut own = Vec::new();
    for variable in
        facts.variables.iter().filter(|it| it.is_in_block || !stored.contains(&it.value))
    {
        // A number of blocks that the host got from the arguments in some way that cannot be followed.
        let is_block_count = (0..3).any(|axis| {
            i64::from(launch.grid[axis]) == variable.value && seed.grid_guess.divides_by_block(axis)
        });
        let role =
            if variable.is_in_block { Role::BlockSize } else { Role::of(variable.value, None) };
        if (variable.is_in_block || !is_block_count) && variable.value >= 0 {
            let size = Size::new(
                variable.name.clone(),
                Place::Variable { is_constant: variable.is_constant },
                variable.value,
                role,
            );
            own.push(Size { is_input: variable.is_input, is_binding: variable.is_input, ..size });
        }
    }
    seed.sizes.extend(own);
    seed.grid_guess = GridGuess::of(&launch, &seed.sizes);
    let moves = seed.axes_that_follow();
    for axis in 0..3 {
        let [blocks, threads] = [launch.grid, launch.block].map(|sizes| i64::from(sizes[axis]));
        if blocks > 1 {
            let is_own = !moves[axis] && !seed.grid_guess.is_plain(axis) && !facts.has_fixed_grid;
            let role = if is_own { Role::of(blocks, None) } else { Role::Follows };
            seed.sizes.push(Size::new(
                format!("gridDim.{}", AXES[axis]),
                Place::Grid(axis),
                blocks,
                role,
            ));
        }
        if threads > 1 {
            let is_own = launch.block[1..] == [1, 1] && !moves[3] && !facts.has_fixed_block;
            let role = if is_own { Role::BlockSize } else { Role::Follows };
            let size =
                Size::new(format!("blockDim.{}", AXES[axis]), Place::Block(axis), threads, role);
            seed.sizes.push(Size { is_binding: false, ..size });
        }
    }
}
