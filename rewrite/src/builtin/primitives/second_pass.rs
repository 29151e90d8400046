//! Shares a block's loop among several blocks, whose parts a second launch folds.
//!
//! ```text
//! for (i …) sum += x[i];          for (i …) sum += x[i];              // in PARTS blocks for each old one
//! total = reduce(sum);            parts[block] = reduce(sum);
//! out[row] = total / n;
//!                                 for (part …) sum += parts[part];    // in the old grid
//!                                 total = reduce(sum);
//!                                 out[row] = total / n;
//! ```

use warpsmith_extractor::syntax::Type;

use super::dealt::Dealt;
use super::reduction::{folded_into, lower};
use super::spelled_type;
use super::tidy::remove_dead;
use crate::builtin::Attempt;
use crate::builtin::ir::{
    Body, Builtin, Effects, Expr, FirstPass, Group, INT, Kernel, Kind, Op, Space, Stmt, Var,
};
use crate::builtin::study::Study;

pub(crate) fn split_in_two(kernel: &mut Kernel, dealt: &Dealt, parts: &Expr) -> Attempt<()> {
    let study = Study::of(kernel);
    let setting = &kernel.setting;
    require!(setting.takes_conditions, "a kernel that a spec launches cannot become two");
    require!(!setting.is_template, "the kernel is a template");
    require!(
        kernel.fixed_block().is_some() && !dealt.folds.is_empty(),
        "no block folds a loop's terms"
    );
    let is_nameable = |it: &Var| !it.specifiers.is_empty() && !it.name.is_empty();
    require!(setting.parameters.iter().all(is_nameable), "a parameter cannot be declared again");
    let [id] = dealt.loops[..] else { decline!("several loops follow each other") };
    let Some(at) = kernel.body.iter().position(|it| it.id == id) else {
        decline!("not every block runs the loop")
    };
    let (before, whole) = (study.footprint(&kernel.body[..at]), study.footprint(&kernel.body));
    require!(
        before.stores().next().is_none() && !before.has(Effects::BARRIER | Effects::OUTPUT),
        "the kernel stores or waits before its loop"
    );
    require!(
        before.accesses.iter().all(|it| !study.is_stored(&it.root)) && !whole.uses_shared(),
        "the loop may change what the second pass reads before it"
    );
    let tells_rows_apart =
        |node: &&Expr| matches!(node.op, Op::Builtin(Builtin::BlockIdx | Builtin::GridDim, 1..));
    require!(
        study.grid()[1..] == [1, 1] && !kernel.body.nodes().iter().any(tells_rows_apart),
        "the grid is not a line of blocks"
    );

    let (second, grid) = (kernel.body.clone(), kernel.grid.clone());
    let axis = dealt.share_among_blocks(kernel, parts)?;
    kernel.body.truncate(at + 1);
    let row = Expr::builtin(Builtin::BlockIdx, 0) * parts.clone();
    let thread = Expr::builtin(Builtin::ThreadIdx, 0);
    let part = kernel.local("part", "int", &INT);
    let (mut scratch, mut stores, mut loads) = (Vec::new(), Vec::new(), Vec::new());
    for (var, &fold) in &dealt.folds {
        let spelled = spelled_type(kernel, &var.into());
        let name = kernel.global_name(&format!("{}_parts", var.name));
        let pointer = Type::from_name(&format!("{} *", var.ty.name));
        let array = Var::new(&name, &spelled, &pointer, Space::Parameter)
            .changed(|it| it.prefix = "* ".to_owned());
        let total =
            kernel.local(&format!("block_{}", var.name), &format!("const {spelled}"), &var.ty);
        let reduce =
            Kind::Reduce { total: total.clone(), value: var.into(), fold, group: Group::Block };
        kernel.body.push(Stmt::new(reduce));
        let own = Expr::from(&array).at(row.clone() + Expr::builtin(Builtin::BlockIdx, axis));
        stores.push(Stmt::eval(own.assign(None, (&total).into())));
        let term = Expr::from(&array).at(row.clone() + &part);
        loads.push(Stmt::eval(folded_into(fold, var.into(), term)));
        scratch.push(array);
    }
    kernel.body.push(Stmt::when(thread.clone().binary("==", 0), stores));
    remove_dead(kernel);
    lower(kernel);

    let name = kernel.global_name(&format!("{}_parts", kernel.setting.name));
    let (body, first_grid) =
        (std::mem::replace(&mut kernel.body, second), std::mem::replace(&mut kernel.grid, grid));
    let range = [thread, parts.clone(), Expr::builtin(Builtin::BlockDim, 0)];
    kernel.splice(id, vec![Stmt::counted(&part, range, loads)])?;
    let length = kernel.grid[0].clone() * parts.clone();
    kernel.first_pass = Some(FirstPass { name, body, grid: first_grid, scratch, length });
    require!(!kernel.has_appended_parameters(), "the kernel needs the sizes of its old launch");
    Ok(())
}
