//! Tiles a loop whose operands are shared along the rows and columns of the output.

mod legality;
mod operands;
mod registers;
mod shapes;
mod shared;
mod staging;

use warpsmith_extractor::syntax::{Expression, VariableId};

use super::analysis::{Analysis, Frame, Index, sequence};
use super::emit::{Code, Copier, Domain, Draft, MULTIPROCESSORS, WARP_LANES, index_type};
use super::{Attempt, Proposal};
use legality::Tiling;
use operands::Operand;

pub(super) fn propose_shared(draft: Draft<'_>) -> Attempt<Proposal> {
    let draft = draft.without_grid_stride();
    let frame = Frame::of(draft.analysis)?;
    let tiling = legality::check(draft.analysis, &frame)?;
    shared::write(&Tiler::new(&draft, &frame, &tiling)?)
}

pub(super) fn propose_registers(draft: Draft<'_>) -> Attempt<Proposal> {
    let draft = draft.without_grid_stride();
    let frame = Frame::of(draft.analysis)?;
    let tiling = legality::check(draft.analysis, &frame)?;
    require!(
        tiling.is_harmless,
        "the loop also reads memory that is not shared along a row or column"
    );
    registers::write(&Tiler::new(&draft, &frame, &tiling)?)
}

/// Whether tiling applies, with enough rows and columns to fill its tiles.
pub(super) fn suits<'a>(analysis: &Analysis<'a>, frame: &Frame<'a>) -> bool {
    let is_long = |index: &Index<'a>| analysis.active_count(index) >= WARP_LANES;
    legality::check(analysis, frame).is_ok_and(|tiling| tiling.indices.iter().all(is_long))
}

/// What the two forms of tiling print alike.
struct Tiler<'a> {
    draft: &'a Draft<'a>,
    frame: &'a Frame<'a>,
    tiling: &'a Tiling<'a>,
    domain: Domain<'a>,
    /// For each operand, a name to build others from.
    stems: Vec<String>,
    tiles: Vec<String>,
    /// The counter's value at the start of the current tile.
    tile_start: String,
    /// The position within the current tile.
    step: String,
}

impl<'a> Tiler<'a> {
    fn new(draft: &'a Draft<'a>, frame: &'a Frame<'a>, tiling: &'a Tiling<'a>) -> Attempt<Self> {
        let (analysis, names) = (draft.analysis, &draft.names);
        draft.assume(analysis.assume_no_overlap()?);
        let domain = Domain::new(draft, frame, &tiling.indices)?.within(tiling.triangle);
        let array = |operand: &Operand<'a>| analysis.stem(operand.load);
        let arrays = tiling.operands.iter().map(array).collect::<Attempt<Vec<String>>>()?;
        let stem = |(operand, array): (&Operand, &String)| {
            let index = &analysis.kernel[tiling.indices[operand.axis].variable].name;
            let is_unique = arrays.iter().filter(|other| *other == array).count() == 1;
            if is_unique { array.clone() } else { format!("{array}_{index}") }
        };
        let stems: Vec<String> = tiling.operands.iter().zip(&arrays).map(stem).collect();
        let tiles = stems.iter().map(|stem| names.local(&[&format!("{stem}_tile")])).collect();
        let counter = &analysis.kernel[tiling.nest.counted.counter].name;
        let tile_start = names.local(&[&format!("{counter}0"), &format!("{counter}_start")]);
        let doubled = if counter.len() == 1 { counter.repeat(2) } else { "step".to_owned() };
        let step = names.local(&[&doubled, "step", "in_tile"]);
        Ok(Self { draft, frame, tiling, domain, stems, tiles, tile_start, step })
    }

    fn counter(&self) -> VariableId {
        self.tiling.nest.counted.counter
    }

    fn index(&self, axis: usize) -> VariableId {
        self.tiling.indices[axis].variable
    }

    fn name(&self, id: VariableId) -> &'a str {
        &self.draft.analysis.kernel[id].name
    }

    /// How many blocks the recorded launch needs if each takes this many outputs along `x` and `y`.
    fn block_count(&self, per_block: [i64; 2]) -> i64 {
        let analysis = self.draft.analysis;
        let direct = if self.frame.reads_block_z { analysis.launch.grid[2].into() } else { 1 };
        self.frame.indices.iter().fold(direct, |blocks: i64, index| {
            let share = (0..2)
                .find(|&axis| self.index(axis) == index.variable)
                .map_or(1, |axis| per_block[axis]);
            blocks.saturating_mul(analysis.active_count(index).saturating_add(share - 1) / share)
        })
    }

    /// The test that the original reads `operand`.
    fn is_read(&self, copier: &mut Copier<'a>, operand: &Operand<'a>) -> Attempt<String> {
        let in_range = self.domain.in_range(copier, &[operand.axis])?;
        let counter = copier.variable(self.counter());
        Ok(format!("{in_range} && {}", copier.within(&counter, self.tiling.nest.counted.limit)?))
    }

    /// `value` where the original reads `operand`, and elsewhere zero.
    fn or_zero(
        &self,
        copier: &mut Copier<'a>,
        operand: &Operand<'a>,
        value: &'a Expression,
    ) -> Attempt<String> {
        let is_read = self.is_read(copier, operand)?;
        Ok(format!("({is_read}) ? {} : {}", copier.unreplaced(value)?, operand.ty.zero))
    }

    /// The loop over tiles of `depth` iterations, with the original loop's comments.
    fn tile_loop(&self, copier: &mut Copier<'a>, depth: &str, body: Code) -> Attempt<Code> {
        let (counted, start) = (&self.tiling.nest.counted, &self.tile_start);
        let ty = index_type(self.draft.analysis.kernel, counted.counter);
        let (lower, in_loop) =
            (copier.operand(counted.lower, ",")?, copier.within(start, counted.limit)?);
        let mut code = self.draft.comments.above(counted.statement.span);
        code.block(format!("for ({ty} {start} = {lower}; {in_loop}; {start} += {depth})"), body);
        Ok(code)
    }

    /// The statements of the original loop.
    fn loop_body(&self, copier: &mut Copier<'a>) -> Attempt<Code> {
        let mut body = Code::default();
        for step in sequence(self.tiling.nest.counted.body) {
            body.append(copier.statement(step)?);
        }
        Ok(body)
    }

    /// The counter's value within the loop over a tile.
    fn counter_in_tile(&self) -> (VariableId, String) {
        (self.counter(), format!("{} + {}", self.tile_start, self.step))
    }

    /// The loop over one tile, unrolled whole or `slab` steps at a time.
    fn step_loop(
        &self,
        copier: &mut Copier<'a>,
        depth: &str,
        slab: Option<&str>,
        body: Code,
    ) -> Attempt<Code> {
        let (counted, step) = (&self.tiling.nest.counted, &self.step);
        let mut code = Code::default();
        if self.tiling.ignores_zeros {
            code.line(
                slab.map_or("#pragma unroll".to_owned(), |it| format!("#pragma unroll {it}")),
            );
            code.block(format!("for (int {step} = 0; {step} < {depth}; {step}++)"), body);
            return Ok(code);
        }
        let kernel = self.draft.analysis.kernel;
        let mut left =
            format!("{} - {}", copier.operand(counted.limit.bound, "<<")?, self.tile_start);
        if counted.limit.is_inclusive {
            left += " + 1";
        }
        let is_int =
            counted.limit.bound.ty.name == "int" && index_type(kernel, counted.counter) == "int";
        let count = if is_int && !self.draft.names.is_variable("min") {
            format!("min({depth}, {left})")
        } else {
            format!("{left} < {depth} ? {left} : {depth}")
        };
        let steps = self.draft.names.local(&["steps", "tile_steps"]);
        code.line(format!("const int {steps} = {count};"));
        code.line(format!("#pragma unroll {}", slab.unwrap_or(depth)));
        code.block(format!("for (int {step} = 0; {step} < {steps}; {step}++)"), body);
        Ok(code)
    }

    fn title(&self, rest: &str) -> String {
        format!("tile the {} loop through shared memory{rest}", self.name(self.counter()))
    }
}

/// `declarations`, then `code`, unless there is no code.
fn preceded(mut declarations: Code, code: Code) -> Code {
    if code.is_empty() {
        return code;
    }
    declarations.append(code);
    declarations
}
