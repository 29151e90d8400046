//! The fast form: each thread holds a rectangle of outputs, so that a value read from shared memory
//! serves a whole row or column of them. The next tile is fetched while the current one is in use.

use warpsmith_extractor::syntax::VariableId;

use super::shapes::{self, SIDE, Shapes};
use super::{Tiler, preceded, staging};
use crate::builtin::analysis::is_zero;
use crate::builtin::emit::{Code, Phases, Scope, VECTOR_BYTES, index_type};
use crate::builtin::{Attempt, Proposal};

/// The names in the new kernel. Pairs are for `x` and `y`.
pub(super) struct Layout {
    side: String,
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
    /// Which of an operand's two tiles is in use.
    pub buffer: String,
    /// The most values that a thread may fetch at once.
    pub width: i64,
    run: String,
    offset: String,
}

pub(super) fn write<'a>(tiler: &'a Tiler<'a>) -> Attempt<Proposal> {
    let Tiler { draft, frame, tiling, domain, .. } = tiler;
    let nth = [&["n", "tn", "c"], &["m", "tm", "r"]].map(|wishes| draft.names.local(wishes));
    let mut scope = Scope::of_frame(draft, frame);
    let subscript = format!("[{}][{}]", nth[1], nth[0]);
    let phases = Phases::new(draft, (frame, &tiling.nest), &mut scope, &subscript, is_zero)?;
    let layout = Layout::declare(tiler, &phases, nth)?;
    let Layout { threads, depth, count, run, buffer, .. } = &layout;

    let mut code = Code::default();
    for axis in [1, 0] {
        let id = tiler.index(axis);
        let (ty, start) =
            (index_type(draft.analysis.kernel, id), domain.block_start(axis, &layout.span[axis]));
        let text = format!("const {ty} {} = {start};", layout.first[axis]);
        match draft.analysis.usage(id).definition {
            Some(definition) => code.append(scope.commented(definition.statement, &text)),
            None => code.line(text),
        };
    }
    let idle = phases.idle_tests(&mut scope)?;
    code.append(domain.block_exit(&mut scope, idle)?).gap();
    code.append(layout.warp_tiles(tiler)).gap();
    code.line("// Each tile has two buffers, so that one barrier a turn is enough.");
    for (operand, tile) in tiling.operands.iter().zip(&tiler.tiles) {
        let (ty, span) = (&operand.ty.text, &layout.span[operand.axis]);
        // A warp fills such a tile down its columns, which the padding spreads over the banks.
        let padding = if operand.follows_counter { format!(" + {run}") } else { String::new() };
        code.line(format!(
            "__shared__ __align__({VECTOR_BYTES}) {ty} {tile}[2][{depth}][{span}{padding}];"
        ));
    }
    code.line(format!("int {buffer} = 0;")).gap();
    for register in &phases.registers {
        let text =
            format!("{} {}[{}][{}] = {{}};", register.ty.text, register.name, count[1], count[0]);
        code.append(phases.declaration(&scope, register, &text));
    }
    code.append(layout.each_output_in_range(tiler, &mut scope, |inner| phases.before(inner))?)
        .gap();

    let staging::Staging { declarations, fetch, store: mut per_tile } =
        staging::write(tiler, &layout, &mut scope)?;
    code.append(declarations).gap();
    code.line(format!("{fetch}({});", scope.operand(tiling.nest.counted.lower, ",")?));
    per_tile.line("__syncthreads();").gap();
    per_tile.line(format!("{fetch}({} + {depth});", tiler.tile_start));
    per_tile.append(layout.compute(tiler, &mut scope)?).line(format!("{buffer} ^= 1;"));
    code.append(tiler.tile_loop(&mut scope, depth, per_tile)?).gap();
    code.append(layout.each_output_in_range(tiler, &mut scope, |inner| phases.after(inner))?);

    let body = preceded(scope.declare(&domain.block_indices(), |_| true)?, code);
    let title = tiler.title(", with a tile of outputs in each thread's registers");
    Ok(draft.with_body(title, &format!("{threads}, 2"), &body))
}

impl Layout {
    fn declare(tiler: &Tiler<'_>, phases: &Phases<'_>, nth: [String; 2]) -> Attempt<Self> {
        let (draft, names) = (tiler.draft, &tiler.draft.names);
        let Shapes { choices: [across, down, depths], run, width } = shapes::choose(tiler, phases)?;
        let [column, row] = [0, 1].map(|axis| tiler.name(tiler.index(axis)));
        let tuned = |wishes: &[&str], values: &[i64], meaning: String| {
            let name = draft.constant(wishes, values[0], &meaning);
            draft.tune(&name, values.iter().copied());
            name
        };
        let rows = tuned(&["TM", "THREAD_ROWS"], &down, format!("values of {row} in a thread"));
        let columns =
            tuned(&["TN", "THREAD_COLS"], &across, format!("values of {column} in a thread"));
        let counter = tiler.name(tiler.counter());
        let depth = tuned(&["BK", "TILE_DEPTH"], &depths, format!("values of {counter} in a tile"));
        let side =
            draft.constant(&["SIDE", "BLOCK_SIDE"], SIDE, "threads along each side of a block");
        let threads = draft.constant(
            &["THREADS", "BLOCK_THREADS"],
            format!("{side} * {side}"),
            "threads in a block",
        );
        let per_block = |wishes: &[&str], count: &str, index: &str| {
            draft.constant(
                wishes,
                format!("{side} * {count}"),
                &format!("values of {index} in a block"),
            )
        };
        let block_rows = per_block(&["BM", "BLOCK_ROWS"], &rows, row);
        let block_columns = per_block(&["BN", "BLOCK_COLS"], &columns, column);
        let run = draft.constant(
            &["RUN", "RUN_LENGTH"],
            run,
            "neighbouring values that a thread reads from a tile at once",
        );
        let shares = [(&*block_columns, across[0] * SIDE), (&*block_rows, down[0] * SIDE)];
        tiler.domain.launch(&shares, &[&threads])?;
        Ok(Self {
            offset: declare_offset(tiler, &side, &run),
            side,
            threads,
            depth,
            count: [columns, rows],
            span: [block_columns, block_rows],
            nth,
            first: [column, row].map(|index| names.local(&[&format!("first_{index}")])),
            place: [["tx", "thread_col"], ["ty", "thread_row"]].map(|wishes| names.local(&wishes)),
            buffer: names.local(&["buffer", "current"]),
            width,
            run,
        })
    }

    /// Shared memory serves a warp's vector reads in half the passes if its lanes agree in pairs.
    fn warp_tiles(&self, tiler: &Tiler<'_>) -> Code {
        let Self { side, place: [x, y], .. } = self;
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
        format!("{}({}, {}, {})", self.offset, self.place[axis], self.nth[axis], self.count[axis])
    }

    /// Loops over the thread's outputs, with `print` run in a scope that has their indices.
    fn each_output<'a>(
        &self,
        tiler: &Tiler<'a>,
        scope: &mut Scope<'a>,
        counter: Option<(VariableId, String)>,
        print: impl FnOnce(&mut Scope<'a>) -> Attempt<Code>,
    ) -> Attempt<Code> {
        let mut inner = scope.child();
        let body = print(&mut inner)?;
        let mut given = [1, 0]
            .map(|axis| {
                (tiler.index(axis), format!("{} + {}", self.first[axis], self.position(axis)))
            })
            .to_vec();
        given.extend(counter);
        let mut code = preceded(inner.declare(&given, |id| tiler.domain.is_per_thread(id))?, body);
        scope.absorb(inner);
        for axis in [0, 1] {
            let body = std::mem::take(&mut code);
            code.unrolled(&self.nth[axis], &self.count[axis], body);
        }
        Ok(code)
    }

    fn each_output_in_range<'a>(
        &self,
        tiler: &Tiler<'a>,
        scope: &mut Scope<'a>,
        print: impl FnOnce(&mut Scope<'a>) -> Attempt<Code>,
    ) -> Attempt<Code> {
        self.each_output(tiler, scope, None, |inner| {
            let body = print(inner)?;
            if body.is_empty() {
                return Ok(body);
            }
            let mut code = tiler.domain.guard_comments();
            code.block(format!("if ({})", tiler.domain.in_range(inner, &[0, 1])?), body);
            Ok(code)
        })
    }

    fn compute<'a>(&self, tiler: &Tiler<'a>, scope: &mut Scope<'a>) -> Attempt<Code> {
        let body = self.each_output(tiler, scope, Some(tiler.counter_in_tile()), |inner| {
            for (operand, tile) in tiler.tiling.operands.iter().zip(&tiler.tiles) {
                let element = format!(
                    "{tile}[{}][{}][{}]",
                    self.buffer,
                    tiler.step,
                    self.position(operand.axis)
                );
                inner.replace(&operand.occurrences, &element);
            }
            tiler.loop_body(inner)
        })?;
        tiler.step_loop(scope, &self.depth, body)
    }
}

/// The function that places a thread's outputs along one side of the block.
fn declare_offset(tiler: &Tiler<'_>, side: &str, longest: &str) -> String {
    let names = &tiler.draft.names;
    let offset = names.global(&["tile_offset", "offset_in_tile"]);
    let [thread, nth, count, run] =
        ["thread", "nth", "count", "run"].map(|wish| names.in_helper(&[wish]));
    let mut helper = Code::default();
    helper.gap().line(
        "// Threads take turns run by run, so that a warp's vector reads avoid bank conflicts.",
    );
    helper.block(
        format!(
            "static __device__ __forceinline__ int {offset}(int {thread}, int {nth}, int {count})"
        ),
        Code::from_iter([
            format!("const int {run} = {count} < {longest} ? {count} : {longest};"),
            format!("return ({nth} / {run} * {side} + {thread}) * {run} + {nth} % {run};"),
        ]),
    );
    tiler.draft.helper(helper);
    offset
}
