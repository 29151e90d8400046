//! The fast form: each thread holds a rectangle of outputs, so that a value read from shared memory
//! serves a whole row or column of them. The next tile is fetched while the current one is in use.

use warpsmith_extractor::syntax::VariableId;

use super::shapes::{self, RESIDENT_BLOCKS, SLAB, Shapes};
use super::{Tiler, preceded, staging};
use crate::builtin::analysis::is_zero;
use crate::builtin::emit::{Code, Copier, Phases, VECTOR_BYTES, index_type};
use crate::builtin::{Attempt, Proposal};

/// The names in the new kernel. Pairs are for `x` and `y`.
pub(super) struct Layout {
    /// Threads of a block.
    sides: [String; 2],
    pub threads: String,
    /// Iterations in a tile.
    pub depth: String,
    /// Outputs of a thread.
    count: [String; 2],
    /// Outputs of a block.
    pub span: [String; 2],
    /// Counts up to `count`.
    nth: [String; 2],
    /// The index of the block's first output.
    pub first: [String; 2],
    /// Where the thread stands among the block's.
    place: [String; 2],
    /// Which of an operand's two tiles is in use, if it has two.
    buffer: Option<String>,
    /// Iterations that are fetched and unrolled together, if a tile can have more.
    pub slab: Option<String>,
    /// The most values that a thread may fetch at once.
    pub width: i64,
    run: String,
    offset: String,
}

pub(super) fn write<'a>(tiler: &'a Tiler<'a>) -> Attempt<Proposal> {
    let Tiler { draft, frame, tiling, domain, .. } = tiler;
    let nth = [&["n", "tn", "c"], &["m", "tm", "r"]].map(|wishes| draft.names.local(wishes));
    let mut copier = Copier::of_frame(draft, frame);
    let subscript = format!("[{}][{}]", nth[1], nth[0]);
    let phases = Phases::new(draft, (frame, &tiling.nest), &mut copier, &subscript, is_zero)?;
    let layout = Layout::declare(tiler, &phases, nth)?;
    let Layout { threads, depth, count, run, buffer, .. } = &layout;

    let mut code = Code::default();
    for axis in [1, 0] {
        let id = tiler.index(axis);
        let (ty, start) =
            (index_type(draft.analysis.kernel, id), domain.block_start(axis, &layout.span[axis]));
        let text = format!("const {ty} {} = {start};", layout.first[axis]);
        match draft.analysis.usage(id).definition {
            Some(definition) => code.append(copier.commented(definition.statement, &text)),
            None => code.line(text),
        };
    }
    let idle = phases.idle_tests(&mut copier)?;
    code.append(domain.block_exit(&mut copier, idle)?).gap();
    code.append(layout.warp_tiles(tiler)).gap();
    if let Some(buffer) = buffer {
        code.line("// Each tile has two buffers, so that one barrier a turn is enough.");
        code.line(format!("int {buffer} = 0;"));
    }
    let buffers = if buffer.is_some() { "[2]" } else { "" };
    for (operand, tile) in tiling.operands.iter().zip(&tiler.tiles) {
        let (ty, span) = (&operand.ty.text, &layout.span[operand.axis]);
        // A warp fills such a tile down its columns, which the padding spreads over the banks.
        let padding = if operand.follows_counter { format!(" + {run}") } else { String::new() };
        code.line(format!(
            "__shared__ __align__({VECTOR_BYTES}) {ty} {tile}{buffers}[{depth}][{span}{padding}];"
        ));
    }
    let staging::Staging { declarations, fetch, store: mut per_tile } =
        staging::write(tiler, &layout, &mut copier)?;
    code.gap().append(declarations);
    code.line(format!("{fetch}({});", copier.operand(tiling.nest.counted.lower, ",")?)).gap();

    for register in &phases.registers {
        let text =
            format!("{} {}[{}][{}] = {{}};", register.ty.text, register.name, count[1], count[0]);
        code.append(phases.declaration(&copier, register, &text));
    }
    code.append(layout.each_output_in_range(tiler, &mut copier, |inner| phases.before(inner))?)
        .gap();

    per_tile.line("__syncthreads();").gap();
    per_tile.line(format!("{fetch}({} + {depth});", tiler.tile_start));
    per_tile.append(layout.compute(tiler, &mut copier)?);
    per_tile
        .line(buffer.as_ref().map_or("__syncthreads();".to_owned(), |it| format!("{it} ^= 1;")));
    code.append(tiler.tile_loop(&mut copier, depth, per_tile)?).gap();
    code.append(layout.each_output_in_range(tiler, &mut copier, |inner| phases.after(inner))?);

    let body = preceded(copier.declare(&domain.block_indices(), |_| true)?, code);
    let title = tiler.title(", with a tile of outputs in each thread's registers");
    Ok(draft.with_body(title, &format!("{threads}, {RESIDENT_BLOCKS}"), &body))
}

impl Layout {
    fn declare(tiler: &Tiler<'_>, phases: &Phases<'_>, nth: [String; 2]) -> Attempt<Self> {
        let (draft, names) = (tiler.draft, &tiler.draft.names);
        let Shapes { choices: [wide, high, across, down, depths], is_doubled, run, width } =
            shapes::choose(tiler, phases)?;
        let [column, row] = [0, 1].map(|axis| tiler.name(tiler.index(axis)));
        let tuned = |wishes: &[&str], values: &[i64], index: &str, holder: &str| {
            let name =
                draft.constant(wishes, values[0], &format!("values of {index} in a {holder}"));
            draft.tune(&name, values.iter().copied());
            name
        };
        let block_rows = tuned(&["BM", "BLOCK_ROWS"], &high, row, "block");
        let block_columns = tuned(&["BN", "BLOCK_COLS"], &wide, column, "block");
        let depth = tuned(&["BK", "TILE_DEPTH"], &depths, tiler.name(tiler.counter()), "tile");
        let rows = tuned(&["TM", "THREAD_ROWS"], &down, row, "thread");
        let columns = tuned(&["TN", "THREAD_COLS"], &across, column, "thread");
        let side = |wishes: &[&str], value: String, index: &str| {
            draft.constant(wishes, value, &format!("threads of a block along {index}"))
        };
        let sides = [
            side(&["THREADS_X", "BLOCK_WIDTH"], format!("{block_columns} / {columns}"), column),
            side(&["THREADS_Y", "BLOCK_HEIGHT"], format!("{block_rows} / {rows}"), row),
        ];
        let threads =
            draft.constant(&["THREADS", "BLOCK_THREADS"], sides.join(" * "), "threads in a block");
        let run = draft.constant(
            &["RUN", "RUN_LENGTH"],
            run,
            "neighbouring values that a thread reads from a tile at once",
        );
        let slab = depths.iter().any(|&depth| depth > SLAB).then(|| {
            let meaning = "iterations of a tile that are fetched and unrolled together";
            draft.constant(&["SLAB", "SLAB_DEPTH"], SLAB, meaning)
        });
        draft.helper(Code::from_iter([format!(
            "static_assert({} % 8 == 0 && {} % 4 == 0, \"a block takes whole warps\");",
            sides[0], sides[1]
        )]));
        tiler.domain.launch(&[(&block_columns, wide[0]), (&block_rows, high[0])], &[&threads])?;
        Ok(Self {
            offset: declare_offset(tiler, &run),
            sides,
            threads,
            depth,
            slab,
            count: [columns, rows],
            span: [block_columns, block_rows],
            nth,
            first: [column, row].map(|index| names.local(&[&format!("first_{index}")])),
            place: [["tx", "thread_col"], ["ty", "thread_row"]].map(|wishes| names.local(&wishes)),
            buffer: is_doubled.then(|| names.local(&["buffer", "current"])),
            width,
            run,
        })
    }

    /// Shared memory serves a warp's vector reads in half the passes if its lanes agree in pairs.
    fn warp_tiles(&self, tiler: &Tiler<'_>) -> Code {
        let Self { sides: [side, _], place: [x, y], .. } = self;
        let [warp, lane] = [["warp", "warp_id"], ["lane", "lane_id"]]
            .map(|wishes| tiler.draft.names.local(&wishes));
        Code::from_iter([
            "// A warp is 8 threads wide and 4 high, with its lanes paired to read the same values.".to_owned(),
            format!("const int {warp} = threadIdx.x / 32, {lane} = threadIdx.x % 32;"),
            format!("const int {x} = {warp} % ({side} / 8) * 8 + {lane} / 2 % 8;"),
            format!("const int {y} = {warp} / ({side} / 8) * 4 + {lane} / 16 * 2 + {lane} % 2;"),
        ])
    }

    /// Where the thread's current output lies in the block, along `axis`.
    fn position(&self, axis: usize) -> String {
        let Self { offset, place, nth, count, sides, .. } = self;
        format!("{offset}({}, {}, {}, {})", place[axis], sides[axis], nth[axis], count[axis])
    }

    /// The buffer of `tile` that is in use.
    pub(super) fn current(&self, tile: &str) -> String {
        self.buffer.as_ref().map_or(tile.to_owned(), |buffer| format!("{tile}[{buffer}]"))
    }

    /// Loops over the thread's outputs, with `print` given a copier that has their indices.
    fn each_output<'a>(
        &self,
        tiler: &Tiler<'a>,
        copier: &mut Copier<'a>,
        counter: Option<(VariableId, String)>,
        print: impl FnOnce(&mut Copier<'a>) -> Attempt<Code>,
    ) -> Attempt<Code> {
        let mut inner = copier.child();
        let body = print(&mut inner)?;
        let mut given = [1, 0]
            .map(|axis| {
                (tiler.index(axis), format!("{} + {}", self.first[axis], self.position(axis)))
            })
            .to_vec();
        given.extend(counter);
        let mut code = preceded(inner.declare(&given, |id| tiler.domain.is_per_thread(id))?, body);
        copier.absorb(inner);
        for axis in [0, 1] {
            let body = std::mem::take(&mut code);
            code.unrolled(&self.nth[axis], &self.count[axis], body);
        }
        Ok(code)
    }

    fn each_output_in_range<'a>(
        &self,
        tiler: &Tiler<'a>,
        copier: &mut Copier<'a>,
        print: impl FnOnce(&mut Copier<'a>) -> Attempt<Code>,
    ) -> Attempt<Code> {
        self.each_output(tiler, copier, None, |inner| {
            let body = print(inner)?;
            if body.is_empty() {
                return Ok(body);
            }
            let mut code = tiler.domain.guard_comments();
            code.block(format!("if ({})", tiler.domain.in_range(inner, &[0, 1])?), body);
            Ok(code)
        })
    }

    fn compute<'a>(&self, tiler: &Tiler<'a>, copier: &mut Copier<'a>) -> Attempt<Code> {
        let body = self.each_output(tiler, copier, Some(tiler.counter_in_tile()), |inner| {
            for (operand, tile) in tiler.tiling.operands.iter().zip(&tiler.tiles) {
                let element = format!(
                    "{}[{}][{}]",
                    self.current(tile),
                    tiler.step,
                    self.position(operand.axis)
                );
                inner.replace(&operand.occurrences, &element);
            }
            tiler.loop_body(inner)
        })?;
        tiler.step_loop(copier, &self.depth, self.slab.as_deref(), body)
    }
}

/// The function that places a thread's outputs along one side of the block.
fn declare_offset(tiler: &Tiler<'_>, longest: &str) -> String {
    let names = &tiler.draft.names;
    let offset = names.global(&["tile_offset", "offset_in_tile"]);
    let [thread, side, nth, count, run] =
        ["thread", "threads", "nth", "count", "run"].map(|wish| names.in_helper(&[wish]));
    let mut helper = Code::default();
    helper.gap().line(
        "// Threads take turns run by run, so that a warp's vector reads avoid bank conflicts.",
    );
    helper.block(
        format!(
            "static __device__ __forceinline__ int {offset}(int {thread}, int {side}, int {nth}, int {count})"
        ),
        Code::from_iter([
            format!("const int {run} = {count} < {longest} ? {count} : {longest};"),
            format!("return ({nth} / {run} * {side} + {thread}) * {run} + {nth} % {run};"),
        ]),
    );
    tiler.draft.helper(helper);
    offset
}
