//! The classic form: square blocks, one output for each thread, and each thread fetches one element of a tile.

use super::{Operand, Tiling};
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Expr, Kernel, Kind, Stmt, Var};
use crate::builtin::primitives::lift::Lift;

fn thread(axis: usize) -> Expr {
    Expr::builtin(Builtin::ThreadIdx, axis)
}

impl Tiling {
    pub(crate) fn in_shared_memory(mut self, side: &Expr) -> Attempt<Kernel> {
        let starts = [self.threads.bind_tile(0, side)?, self.threads.bind_tile(1, side)?];
        let mut kernel = self.threads.kernel.clone();
        let (in_range, flag) = self.domain.in_range(&mut kernel, &self.ranges.of_output);
        let counters = self.tile_counters(&mut kernel);
        let [start, within] = &counters;

        let (mut tiles, mut per_tile) = (Vec::new(), Vec::new());
        for operand in &self.operands {
            // A warp reads down a column of such a tile, which the padding spreads over all banks.
            let padding = i64::from(operand.axis == 0 && operand.follows_counter);
            let (name, lengths) =
                (self.name_for(operand, "tile"), [side.clone(), side.clone() + padding]);
            let tile = operand.element.array(&mut kernel, &name, "__shared__", &lengths);
            per_tile.extend(self.fill(&mut kernel, operand, &tile, (&starts, start)));
            tiles.push(tile);
        }
        let body = self.body_with(|at| {
            let (tile, own) = (Expr::from(&tiles[at]), thread(self.operands[at].axis));
            if self.operands[at].follows_counter {
                tile.at(own).at(within)
            } else {
                tile.at(within).at(own)
            }
        });
        let body = self.at(&[], Expr::from(start) + within, body);
        let mut turns = self.turn_loop(&mut kernel, &counters, [side, side], body);
        if !self.is_harmless() {
            turns = vec![Stmt::when(in_range.clone(), turns)];
        }
        turns[0] = turns[0].clone().apart();
        let barrier = || vec![Stmt::new(Kind::Barrier)];
        let tiled = self.tile_loop(start, side, [per_tile, barrier(), turns, barrier()].concat());

        let [before, after] = self.steps_around();
        let steps = [before, tiled.alone(), after].concat();
        let is_for_all = |stmt: &Stmt| stmt.id == tiled.id;
        let lift = Lift {
            kernel: &kernel,
            study: &self.study,
            in_range: &in_range,
            is_for_all: &is_for_all,
            is_common: &|_| false,
        };
        let mut declarations = Vec::from_iter(tiles.iter().map(|tile| Stmt::declare(tile, None)));
        declarations[0] = declarations[0].clone().apart();
        let mut body = self.domain.names.clone();
        body.extend(self.ranges.block_exit(&starts, [side, side]));
        body.extend([vec![flag], declarations, lift.list(&steps)?].concat());
        (0..2).for_each(|axis| {
            body.substitute(self.index(axis), &(starts[axis].clone() + thread(axis)))
        });

        kernel.block = [side.clone(), side.clone(), 1.into()];
        kernel.assume_all(self.study.no_overlap());
        Ok(kernel.with_body(body))
    }

    /// `threadIdx.x` runs along the array's memory.
    fn fill(
        &self,
        kernel: &mut Kernel,
        operand: &Operand,
        tile: &Var,
        (starts, start): (&[Expr; 2], &Var),
    ) -> Vec<Stmt> {
        let (of_counter, of_index) = if operand.follows_counter { (0, 1) } else { (1, 0) };
        let index = (of_index != operand.axis)
            .then(|| (operand.axis, starts[operand.axis].clone() + thread(of_index)));
        let value = operand.element.or_zero(&self.is_read(operand), operand.resolved.clone());
        let store = Stmt::eval(Expr::from(tile).at(thread(1)).at(thread(0)).assign(None, value));
        let code = self.at(index.as_slice(), Expr::from(start) + thread(of_counter), vec![store]);
        code.duplicate_as(&mut |var| {
            var.name = kernel.local_name(&self.name_for(operand, &var.name))
        })
    }
}
