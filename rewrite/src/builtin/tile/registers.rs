//! The fast form: each thread holds a rectangle of outputs, so that a value read from shared memory
//! serves a whole row or column of them. The next tile is fetched while the current one is in use.

use warpsmith_extractor::syntax::VariableId;

use super::operands::Operand;
use super::{MULTIPROCESSORS, Tiler, preceded};
use crate::builtin::analysis::is_zero;
use crate::builtin::emit::{AXES, Code, Phases, SHARED_BYTES, Scope, index_type};
use crate::builtin::{Attempt, Proposal};

/// Threads along each side of a block, and iterations in a tile.
const SIDE: i64 = 16;
/// Outputs of a thread along `x` and `y`, best first.
const SHAPES: [[i64; 2]; 5] = [[8, 8], [4, 8], [4, 4], [4, 2], [2, 2]];
/// The widest read from shared memory.
const VECTOR_BYTES: i64 = 16;
/// Two blocks on a multiprocessor leave a thread 128 registers, and addresses need the rest.
const REGISTER_BYTES: i64 = 96 * 4;

/// The names in the new kernel. Pairs are for `x` and `y`.
struct Layout {
    side: String,
    /// Outputs of a thread.
    count: [String; 2],
    /// Outputs of a block.
    span: [String; 2],
    /// Counts up to `count`.
    nth: [String; 2],
    /// The index of the block's first output.
    first: [String; 2],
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
    let Layout { side, count, .. } = &layout;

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
    for (operand, tile) in tiling.operands.iter().zip(&tiler.tiles) {
        let (ty, span, padding) =
            (&operand.ty.text, &layout.span[operand.axis], layout.padding(operand));
        code.line(format!(
            "__shared__ __align__({VECTOR_BYTES}) {ty} {tile}[{side}][{span} + {padding}];"
        ));
    }
    code.gap();
    for register in &phases.registers {
        let text =
            format!("{} {}[{}][{}] = {{}};", register.ty.text, register.name, count[1], count[0]);
        code.append(phases.declaration(&scope, register, &text));
    }
    code.append(layout.each_output_in_range(tiler, &mut scope, |inner| phases.before(inner))?)
        .gap();

    let fetch = draft.names.local(&["fetch", "fetch_tiles"]);
    let (staging, mut per_tile) = layout.staging(tiler, &mut scope, &fetch)?;
    code.append(staging).gap();
    code.line(format!("{fetch}({});", scope.operand(tiling.nest.counted.lower, ",")?));
    per_tile.line("__syncthreads();").gap();
    per_tile.line(format!("{fetch}({} + {side});", tiler.tile_start));
    per_tile.append(layout.compute(tiler, &mut scope)?).line("__syncthreads();");
    code.append(tiler.tile_loop(&mut scope, side, per_tile)?).gap();
    code.append(layout.each_output_in_range(tiler, &mut scope, |inner| phases.after(inner))?);

    let body = preceded(scope.declare(&domain.block_indices(), |_| true)?, code);
    let title = tiler.title(", with a tile of outputs in each thread's registers");
    Ok(draft.with_body(title, &format!("{side} * {side}, 2"), &body))
}

impl Layout {
    fn declare(tiler: &Tiler<'_>, phases: &Phases<'_>, nth: [String; 2]) -> Attempt<Self> {
        let draft = tiler.draft;
        let fits = |shape| fits(tiler, phases, shape);
        let shapes: Vec<_> = SHAPES.into_iter().filter(|&shape| fits(shape)).collect();
        // A few idle multiprocessors cost less than a smaller tile does.
        let fills_gpu = |shape: &&[i64; 2]| {
            tiler.block_count(shape.map(|count| count * SIDE)) * 10 >= MULTIPROCESSORS * 9
        };
        let Some(&shape) = shapes.iter().find(fills_gpu).or(shapes.last()) else {
            decline!("the tiles would not fit in registers and shared memory");
        };
        let choices = [0, 1].map(|axis| {
            let with = |count| if axis == 0 { [count, shape[1]] } else { [shape[0], count] };
            let near = [shape[axis] / 2, shape[axis], shape[axis] * 2];
            near.into_iter()
                .filter(|&count| (2..=8).contains(&count) && fits(with(count)))
                .collect::<Vec<_>>()
        });

        let [column, row] = [0, 1].map(|axis| tiler.name(tiler.index(axis)));
        let side = draft.constant(
            &["SIDE", "BLOCK_SIDE"],
            SIDE,
            "threads along each side of a block, and the depth of a tile",
        );
        let rows = draft.constant(
            &["TM", "THREAD_ROWS"],
            shape[1],
            &format!("values of {row} in a thread"),
        );
        let columns = draft.constant(
            &["TN", "THREAD_COLS"],
            shape[0],
            &format!("values of {column} in a thread"),
        );
        let block_rows = draft.constant(
            &["BM", "BLOCK_ROWS"],
            format!("{side} * {rows}"),
            &format!("values of {row} in a block"),
        );
        let block_columns = draft.constant(
            &["BN", "BLOCK_COLS"],
            format!("{side} * {columns}"),
            &format!("values of {column} in a block"),
        );
        let widest =
            tiler.tiling.operands.iter().map(|operand| operand.ty.bytes).max().unwrap_or(4);
        let run = (VECTOR_BYTES / widest).clamp(2, 4);
        let run = if choices.concat().iter().any(|&count| count < run) {
            format!("{rows} < {run} || {columns} < {run} ? 2 : {run}")
        } else {
            run.to_string()
        };
        let run = draft.constant(
            &["RUN", "RUN_LENGTH"],
            run,
            "neighbouring values that a thread reads as one vector",
        );
        let [x_choices, y_choices] = choices;
        draft.tune(&rows, y_choices);
        draft.tune(&columns, x_choices);
        let per_block = [(&*block_columns, shape[0] * SIDE), (&*block_rows, shape[1] * SIDE)];
        tiler.domain.launch(&per_block, &[&side, &side])?;

        let offset = draft.names.global(&["tile_offset", "offset_in_tile"]);
        let [thread, value] =
            [["thread", "owner"], ["nth", "which"]].map(|wishes| draft.names.local(&wishes));
        let mut helper = Code::default();
        let has_whole_runs = format!("{rows} % {run} == 0 && {columns} % {run} == 0");
        helper.line(format!("static_assert({has_whole_runs}, \"a thread holds whole runs\");"));
        helper.gap().line(
            "// Threads take turns run by run, so that a warp's vector reads avoid bank conflicts.",
        );
        helper.block(
            format!("static __device__ __forceinline__ int {offset}(int {thread}, int {value})"),
            Code::from_iter([format!(
                "return ({value} / {run} * {side} + {thread}) * {run} + {value} % {run};"
            )]),
        );
        draft.helper(helper);
        let first = [column, row].map(|index| draft.names.local(&[&format!("first_{index}")]));
        Ok(Self {
            side,
            count: [columns, rows],
            span: [block_columns, block_rows],
            nth,
            first,
            run,
            offset,
        })
    }

    /// Keeps rows aligned for vectors, while the rows that a warp fills together start in different
    /// banks.
    fn padding(&self, operand: &Operand<'_>) -> &str {
        if operand.follows_counter { &self.run } else { &self.side }
    }

    /// Where the thread's current output lies in the block, along `axis`.
    fn position(&self, axis: usize) -> String {
        format!("{}(threadIdx.{}, {})", self.offset, AXES[axis], self.nth[axis])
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

    /// The lambda that fetches a thread's share of the tiles, and the code that stores that share.
    fn staging<'a>(
        &self,
        tiler: &Tiler<'a>,
        scope: &mut Scope<'a>,
        fetch: &str,
    ) -> Attempt<(Code, Code)> {
        let draft = tiler.draft;
        let mut declarations = Code::from_iter([
            "// The next tiles wait in registers, so that fetching them overlaps the arithmetic.",
        ]);
        let (mut loads, mut stores) = (Code::default(), Code::default());
        for (position, operand) in tiler.tiling.operands.iter().enumerate() {
            let (nth, count) = (&self.nth[operand.axis], &self.count[operand.axis]);
            let next = draft.names.local(&[&format!("{}_next", tiler.stems[position])]);
            declarations.line(format!("{} {next}[{count}];", operand.ty.text));

            // `threadIdx.x` runs along the array's memory.
            let (depth, across) = if operand.follows_counter { ("x", "y") } else { ("y", "x") };
            let across = format!("{nth} * {} + threadIdx.{across}", self.side);
            let given = [
                (tiler.index(operand.axis), format!("{} + {across}", self.first[operand.axis])),
                (tiler.counter(), format!("{} + threadIdx.{depth}", tiler.tile_start)),
            ];
            let mut assign = |target: &str, value, loaded: Option<&str>| {
                let mut inner = scope.child();
                loaded.into_iter().for_each(|text| inner.replace(&[operand.load], text));
                let value = tiler.or_zero(&mut inner, operand, value)?;
                let mut code = inner.declare(&given, |id| tiler.domain.is_per_thread(id))?;
                code.line(format!("{target} = {value};"));
                scope.absorb(inner);
                Attempt::Ok(code)
            };
            let held = format!("{next}[{nth}]");
            loads.unrolled(nth, count, assign(&held, operand.load, None)?);
            // Arithmetic on a value as it is fetched would wait for it to arrive.
            let slot = format!("{}[threadIdx.{depth}][{across}]", tiler.tiles[position]);
            let store = if std::ptr::eq(operand.value, operand.load) {
                Code::from_iter([format!("{slot} = {held};")])
            } else {
                assign(&slot, operand.value, Some(&held))?
            };
            stores.unrolled(nth, count, store);
        }
        let ty = index_type(draft.analysis.kernel, tiler.counter());
        declarations.lambda(format!("auto {fetch} = [&]({ty} {})", tiler.tile_start), loads);
        Ok((declarations, stores))
    }

    fn compute<'a>(&self, tiler: &Tiler<'a>, scope: &mut Scope<'a>) -> Attempt<Code> {
        let body = self.each_output(tiler, scope, Some(tiler.counter_in_tile()), |inner| {
            for (operand, tile) in tiler.tiling.operands.iter().zip(&tiler.tiles) {
                let element = format!("{tile}[{}][{}]", tiler.step, self.position(operand.axis));
                inner.replace(&operand.occurrences, &element);
            }
            tiler.loop_body(inner)
        })?;
        tiler.step_loop(scope, &self.side, body)
    }
}

fn fits(tiler: &Tiler<'_>, phases: &Phases<'_>, shape: [i64; 2]) -> bool {
    let operands = &tiler.tiling.operands;
    let shared: i64 =
        operands.iter().map(|it| it.ty.max_bytes * SIDE * (SIDE * shape[it.axis] + SIDE)).sum();
    let outputs: i64 =
        phases.registers.iter().map(|it| it.ty.bytes.max(4) * shape[0] * shape[1]).sum();
    // Each operand is held twice: the values in use, and those of the next tile.
    let inputs: i64 = operands.iter().map(|it| 2 * it.ty.bytes.max(4) * shape[it.axis]).sum();
    shared <= SHARED_BYTES && outputs + inputs <= REGISTER_BYTES
}
