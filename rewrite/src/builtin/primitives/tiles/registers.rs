//! The fast form: each thread holds a rectangle of outputs, so that a value read from shared memory serves a
//! whole row or column of them. The next tile is fetched while the current one is in use.

use super::Tiling;
use super::fetch::Fetch;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Effects, Expr, INT, Kernel, Kind, Stmt, Var};
use crate::builtin::primitives::lift::assignable;
use crate::builtin::primitives::teams::is_all_zero;

/// Constants of the kernel. Pairs are for the columns and the rows.
pub(crate) struct Sizes {
    /// Outputs of a block.
    pub span: [Expr; 2],
    /// Outputs of a thread.
    pub count: [Expr; 2],
    /// Threads of a block: multiples of 8 and of 4.
    pub sides: [Expr; 2],
    pub threads: Expr,
    /// Turns in a tile.
    pub depth: Expr,
    /// Those that are fetched and unrolled together.
    pub slab: Expr,
    /// Neighbouring values that a thread reads from a tile at once.
    pub run: Expr,
    /// The most that it may fetch from global memory at once.
    pub width: i64,
    /// Whether each tile has two buffers.
    pub is_doubled: bool,
}

/// A thread's loops over its outputs, along the columns and the rows.
struct Outputs<'a> {
    sizes: &'a Sizes,
    counters: [Var; 2],
    /// Where the current output lies in the block, and its declaration.
    places: [(Var, Expr); 2],
}

impl Outputs<'_> {
    fn each(&self, mut code: Vec<Stmt>) -> Vec<Stmt> {
        if code.is_empty() {
            return code;
        }
        for (axis, (place, value)) in self.places.iter().enumerate() {
            code.insert(0, Stmt::declare(place, value.clone()));
            code = vec![Stmt::unrolled(&self.counters[axis], &self.sizes.count[axis], code)];
        }
        code.duplicate()
    }
}

impl Tiling {
    /// The variables from before the loop that each output must keep through it.
    pub(crate) fn kept_variables(&self) -> Vec<Var> {
        let ([before, after], body) = (self.steps_with_late_loads(), self.body_with(|_| 0.into()));
        let declared = before.iter().filter_map(Stmt::declared);
        declared.filter(|var| body.mentions(var) || after.mentions(var)).cloned().collect()
    }

    /// A value that only the steps after the loop need is loaded there.
    fn steps_with_late_loads(&self) -> [Vec<Stmt>; 2] {
        let ([mut before, mut after], body) =
            (self.steps_around().map(<[_]>::to_vec), self.body_with(|_| 0.into()));
        for at in (0..before.len()).rev() {
            let is_late = |var| {
                self.study.stable_definition(var).is_some()
                    && !before.mentions(var)
                    && !body.mentions(var)
            };
            if before[at].declared().is_some_and(is_late) {
                after.insert(0, before.remove(at));
            }
        }
        [before, after]
    }

    /// The loop must be [harmless](Self::is_harmless).
    pub(crate) fn in_registers(mut self, sizes: &Sizes) -> Attempt<Kernel> {
        let values = [
            self.threads.bind_tile(0, &sizes.span[0])?,
            self.threads.bind_tile(1, &sizes.span[1])?,
        ];
        let mut kernel = self.threads.kernel.clone();
        let mut body = self.domain.common_names(&self.study, &[self.index(0), self.index(1)]);
        let mut starts = values.clone();
        for axis in [1, 0] {
            let ty =
                &self.domain.alias(&self.study, self.index(axis)).unwrap_or(self.index(axis)).ty;
            let first = kernel.local(
                &format!("first_{}", self.index_name(axis)),
                &format!("const {}", ty.name),
                ty,
            );
            body.push(Stmt::declare(&first, values[axis].clone()));
            starts[axis] = (&first).into();
        }
        body.extend(self.ranges.block_exit(&starts, [&sizes.span[0], &sizes.span[1]]));
        let outputs = self.outputs(&mut kernel, sizes, &mut body);

        let counters = self.tile_counters(&mut kernel);
        let [start, within] = &counters;
        let fetch = Fetch::new(&self, &mut kernel, sizes, (&starts, start));
        let [mut before, mut after] = self.steps_with_late_loads();
        let mut turn = self.body_with(|at| {
            fetch.tile(at).at(within).at(&outputs.places[self.operands[at].axis].0)
        });
        let registers =
            self.keep_in_arrays(&kernel, &outputs, [&mut before, &mut turn, &mut after])?;

        let own = [0, 1].map(|axis| (axis, starts[axis].clone() + &outputs.places[axis].0));
        let for_outputs = |code| outputs.each(self.at(&own, Expr::from(start) + within, code));
        let in_range = |steps| for_outputs(self.domain.guarded(&self.ranges.of_output, steps));
        let turns =
            self.turn_loop(&mut kernel, &counters, [&sizes.depth, &sizes.slab], for_outputs(turn));
        let next = fetch.call(Expr::from(start) + sizes.depth.clone()).apart();
        let per_tile = [
            fetch.stores.clone(),
            vec![Stmt::new(Kind::Barrier), next],
            turns,
            vec![fetch.release()],
        ];

        body.extend(fetch.declarations.clone());
        body.push(fetch.call(self.counted.first.clone()));
        body.extend([registers, in_range(before)].concat());
        body.push(self.tile_loop(start, &sizes.depth, per_tile.concat()));
        body.extend(in_range(after).into_iter().map(Stmt::apart));
        kernel.block = [sizes.threads.clone(), 1.into(), 1.into()];
        kernel.assume_all(self.study.no_overlap());
        Ok(kernel.with_body(body))
    }

    /// Adds the thread's place in the block to `body`. Shared memory serves a warp's vector reads in half the
    /// passes if its lanes agree in pairs.
    fn outputs<'a>(
        &self,
        kernel: &mut Kernel,
        sizes: &'a Sizes,
        body: &mut Vec<Stmt>,
    ) -> Outputs<'a> {
        let [warp, lane, x, y] = ["warp", "lane", "thread_x", "thread_y"]
            .map(|wish| kernel.local(wish, "const int", &INT));
        let (thread, across) = (Expr::builtin(Builtin::ThreadIdx, 0), sizes.sides[0].clone() / 8);
        let (of_warp, of_lane) = (|| Expr::from(&warp), || Expr::from(&lane));
        let note = "// A warp is 8 threads wide and 4 high, with its lanes paired to read the same values.";
        body.extend([
            Stmt::declare(&warp, thread.clone() / 32).under(note).apart(),
            Stmt::declare(&lane, thread % 32),
            Stmt::declare(&x, of_warp() % across.clone() * 8 + of_lane() / 2 % 8),
            Stmt::declare(&y, of_warp() / across * 4 + of_lane() / 16 * 2 + of_lane() % 2),
        ]);
        let counters = ["tn", "tm"].map(|wish| kernel.local(wish, "int", &INT));
        let offset = offset_helper(kernel, &sizes.run);
        let places = [(0, &x), (1, &y)].map(|(axis, own)| {
            let operands = vec![
                own.into(),
                sizes.sides[axis].clone(),
                (&counters[axis]).into(),
                sizes.count[axis].clone(),
            ];
            let place = kernel.local(&format!("tile_{}", self.index_name(axis)), "const int", &INT);
            (place, Expr::call(&offset, Effects::empty(), operands, &INT))
        });
        Outputs { sizes, counters, places }
    }

    /// Gives each kept variable an element for each output, in the steps before, within and after the loop.
    /// Returns the arrays' declarations.
    fn keep_in_arrays(
        &self,
        kernel: &Kernel,
        outputs: &Outputs<'_>,
        mut parts: [&mut Vec<Stmt>; 3],
    ) -> Attempt<Vec<Stmt>> {
        let mut declarations = Vec::new();
        for var in self.kept_variables() {
            let Some(at) = parts[0].iter().position(|it| it.declared() == Some(&var)) else {
                continue;
            };
            let value = parts[0][at].exprs().pop().filter(|it| !is_all_zero(it)).cloned();
            let [columns, rows] = &outputs.sizes.count;
            let array = assignable(kernel, &var, value.as_ref())?.array_of(columns).array_of(rows);
            let own = Expr::from(&array).at(&outputs.counters[1]).at(&outputs.counters[0]);
            let mut declaration = Stmt::declare(&array, Expr::literal("{}", &array.ty));
            match value {
                Some(value) => parts[0][at].kind = Kind::Eval(own.clone().assign(None, value)),
                None => declaration.above = parts[0].remove(at).comments(),
            }
            declarations.push(if declarations.is_empty() {
                declaration.apart()
            } else {
                declaration
            });
            parts.iter_mut().for_each(|part| part.substitute(&var, &own));
        }
        Ok(declarations)
    }
}

/// The function that places a thread's outputs along one side of the block.
fn offset_helper(kernel: &mut Kernel, longest: &Expr) -> String {
    let [thread, threads, nth, count, run] =
        ["thread", "threads", "nth", "count", "run"].map(|it| kernel.helper_local(it));
    kernel.helper("tile_offset", |name| {
        format!(
            "// Where a thread's nth row or column lies in a tile. Neighbouring threads get neighbouring\n\
             // runs, so that a warp's vector reads avoid bank conflicts.\n\
             static __device__ __forceinline__ int {name}(int {thread}, int {threads}, int {nth}, int {count}) {{\n\
             \x20   const int {run} = {count} < {longest} ? {count} : {longest};\n\
             \x20   return ({nth} / {run} * {threads} + {thread}) * {run} + {nth} % {run};\n\
             }}"
        )
    })
}
