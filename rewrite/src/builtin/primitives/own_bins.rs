//! For a kernel that clears bins in shared memory, adds to them, and adds them to global ones. The sums are
//! the same whichever block takes an element, so fewer blocks can take them all.
//!
//! ```text
//! i = blockIdx.x * blockDim.x + threadIdx.x;      for (i = blockIdx.x * blockDim.x + threadIdx.x;
//! if (i < n) atomicAdd(&bins[key[i]], 1);              i < n; i += gridDim.x * blockDim.x)
//!                                                     atomicAdd(&bins[key[i]], 1);
//! ```

use std::collections::BTreeSet;

use warpsmith_extractor::syntax::TypeKind;

use super::atomics::Atomic;
use super::axes::{global_index_in, guarded_extent};
use super::dealt::{Among, Dealt};
use super::tidy::drop_tests;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Effects, Expr, Fold, Kernel, Kind, Op, Stmt, Var};
use crate::builtin::study::{Mode, Root, Study};
use crate::program::HostGrids;

/// The kernel's three parts. Its two barriers end the first and start the last.
struct Parts {
    clearing: Vec<Stmt>,
    adding: Vec<Stmt>,
    passing_on: Vec<Stmt>,
}

/// Makes the kernel right for any number of blocks along one axis. Gives that axis, and the loop over the
/// elements if steps for such loops apply to it.
pub(crate) fn stride_over_elements(
    kernel: &mut Kernel,
    grids: &HostGrids,
) -> Attempt<(usize, Option<Dealt>)> {
    let study = Study::of(kernel);
    let mut parts = Parts::of(&study, &kernel.body)?;
    parts.require_plain_sums(&study)?;
    let Some(axis) = (0..3).rfind(|&axis| study.grid()[axis] > 1) else {
        decline!("there is only one block")
    };
    parts.move_positions_to_the_middle(&study, axis)?;
    let has_loop = kernel.reads(Builtin::GridDim, axis);
    if !has_loop {
        parts.add_loop(kernel, axis, grids)?;
    }
    let dealt = Dealt::of(&mut parts.adding_alone(kernel), Among::Grid);
    let dealt = if has_loop { Some(dealt?) } else { dealt.ok() };
    require!(axis == 0 || !has_loop, "the blocks form rows");
    kernel.body = [parts.clearing, parts.adding, parts.passing_on].concat();
    Ok((axis, dealt))
}

impl Parts {
    fn of(study: &Study, body: &[Stmt]) -> Attempt<Self> {
        let barriers = (0..body.len()).filter(|&at| matches!(body[at].kind, Kind::Barrier));
        let [first, second] = Vec::from_iter(barriers)[..] else {
            decline!("the kernel does not fill shared bins between two barriers")
        };
        let binding = Effects::BARRIER | Effects::WARP | Effects::POSITION | Effects::ORDERED;
        let is_free = |list: &[Stmt]| {
            let own = study.footprint(list);
            !own.returns && !own.has(binding | Effects::SHARED | Effects::OUTPUT)
        };
        require!(
            [&body[..first], &body[first + 1..second], &body[second + 1..]]
                .into_iter()
                .all(is_free),
            "the threads also work together in other ways"
        );
        Ok(Self {
            clearing: body[..=first].to_vec(),
            adding: body[first + 1..second].to_vec(),
            passing_on: body[second..].to_vec(),
        })
    }

    fn require_plain_sums(&self, study: &Study) -> Attempt<()> {
        let [clearing, adding, passing_on] =
            [&self.clearing, &self.adding, &self.passing_on].map(|it| study.footprint(it));
        let bins = BTreeSet::from_iter(adding.stores().filter_map(|it| it.root.shared()));
        let is_bin =
            |root: &Root| bins.iter().any(|it| root.may_overlap(&Root::Object((*it).clone())));
        let reads_bin =
            |expr: &Expr| study.footprint_of(expr).accesses.iter().any(|it| is_bin(&it.root));
        let terms = sums_in(&self.adding).filter(|it| study.pointee(it.address).iter().all(is_bin));
        let terms = Vec::from_iter(terms);
        let uses = adding.accesses.iter().filter(|it| is_bin(&it.root)).count();
        require!(
            !terms.is_empty() && uses == terms.len(),
            "the threads do not just add to shared bins"
        );

        let is_zeroing = |node: &&Expr| {
            node.op == Op::Assign(None) && reads_bin(&node.args[0]) && node.args[1].is_zero()
        };
        let zeroings = self.clearing.nodes().into_iter().filter(is_zeroing).count();
        require!(
            clearing.stores().all(|it| it.root.shared().is_some())
                && clearing.accesses.iter().filter(|it| is_bin(&it.root)).count() == zeroings,
            "the kernel does more at first than clear the bins"
        );

        // A narrow bin could overflow, now that it takes more terms.
        let counts = terms.iter().all(|it| {
            matches!(it.value.op, Op::Int(1))
                && matches!(&it.call.op, Op::Call(name, _) if name == "atomicAdd")
        });
        let is_whole_bin = |it: &Expr| matches!(it.op, Op::Var(_) | Op::Index) && reads_bin(it);
        let passings = sums_in(&self.passing_on)
            .filter(|it| is_whole_bin(it.value) && (counts || it.value.ty.kind == it.call.ty.kind));
        let passings = Vec::from_iter(passings);
        let skips_only_zeros = |test: &&Expr| {
            let bin = match test.parts() {
                (Op::Binary("!="), [bin, zero]) if zero.is_zero() => bin,
                (Op::Binary(">"), [bin, zero])
                    if zero.is_zero() && (counts || is_unsigned(bin)) =>
                {
                    bin
                }
                _ => test,
            };
            passings.iter().any(|it| it.value == bin)
        };
        let tests = self.passing_on.all().into_iter().filter_map(|it| match &it.kind {
            Kind::If { test, otherwise, .. } if otherwise.is_empty() => Some(test.chain("&&")),
            _ => None,
        });
        let reads =
            passing_on.accesses.iter().filter(|it| it.mode == Mode::Read && is_bin(&it.root));
        require!(
            !passings.is_empty()
                && passing_on.stores().count() == passings.len()
                && passing_on.accesses.iter().all(|it| it.mode != Mode::Read || is_bin(&it.root))
                && reads.count()
                    == passings.len() + tests.flatten().filter(skips_only_zeros).count(),
            "the kernel does more at the end than add the bins to memory"
        );
        let is_used_last = |var: &Var| self.passing_on.mentions(var);
        require!(
            adding.carried().next().is_none() && !adding.declared.iter().any(is_used_last),
            "a thread keeps values from before the last barrier"
        );
        Ok(())
    }

    /// Declines unless only the middle part then depends on the block's position along `axis`.
    fn move_positions_to_the_middle(&mut self, study: &Study, axis: usize) -> Attempt<()> {
        let is_position = |it: &&Expr| matches!(it.op, Op::Builtin(Builtin::BlockIdx | Builtin::GridDim, own) if own == axis);
        let follows = |expr: &Expr| study.sources(expr).iter().any(is_position);
        let is_moved = |stmt: &mut Stmt| {
            stmt.declared().and_then(|var| study.stable_definition(var)).is_some_and(follows)
        };
        self.adding.splice(..0, Vec::from_iter(self.clearing.extract_if(.., is_moved)));
        let ends = [&self.clearing, &self.passing_on].map(|it| it.nodes()).concat();
        require!(!ends.into_iter().any(follows), "each block has bins of its own in memory");
        Ok(())
    }

    fn add_loop(&mut self, kernel: &Kernel, axis: usize, grids: &HostGrids) -> Attempt<()> {
        let mut alone = self.adding_alone(kernel);
        let study = Study::of(&alone);
        let is_index = |value: &Expr| {
            value.chain("+").len() == 2
                && global_index_in(&study, axis, value).is_some_and(|it| !it.2)
        };
        let declared = self.adding.iter().enumerate().find_map(|(at, stmt)| {
            let var = stmt.declared().filter(|it| it.ty.is_index())?;
            Some((at, var.clone(), study.definition(var).filter(|it| is_index(it))?.clone()))
        });
        let Some((at, index, first)) = declared else {
            decline!("the elements have no plain index")
        };
        let launched = study.grid()[axis].saturating_mul(study.block()[axis]);
        let Some((end, _)) = guarded_extent(&alone, &(&index).into(), axis, launched, grids) else {
            decline!("no bounds check says where the elements end")
        };
        drop_tests(&mut alone, &|test| {
            test.op == Op::Binary("<") && test.args == [(&index).into(), end.clone()]
        });
        let id = self.adding[at].id;
        let start = alone.body.iter().position(|it| it.id == id).unwrap_or(0);
        let mut body = alone.body.split_off(start + 1);
        let is_block = |it: &&Expr| it.op == Op::Builtin(Builtin::BlockIdx, axis);
        let is_plain = |stmt: &Stmt| match stmt.declared() {
            Some(var) if study.sources(&var.into()).iter().any(is_block) => !body.mentions(var),
            Some(var) => study.stable_definition(var).is_some(),
            None => stmt.is_inert(),
        };
        require!(
            self.adding[..at].iter().all(is_plain) && !body.nodes().iter().any(is_block),
            "not all of a thread's work follows from its index"
        );
        let counter = index.changed(|it| it.drop_const());
        body.substitute(&index, &(&counter).into());
        let stride = Expr::builtin(Builtin::GridDim, axis) * Expr::builtin(Builtin::BlockDim, axis);
        let mut each = Stmt::counted(&counter, [first, end, stride], body);
        each.above = self.adding.last().map(Stmt::comments).unwrap_or_default();
        self.adding.splice(at.., [each]);
        Ok(())
    }

    /// The middle part as a kernel, after the declarations that it can see.
    fn adding_alone(&self, kernel: &Kernel) -> Kernel {
        let declarations = self.clearing.iter().filter(|it| it.declared().is_some());
        kernel.clone().with_body(declarations.chain(&self.adding).cloned().collect())
    }
}

fn sums_in(list: &[Stmt]) -> impl Iterator<Item = Atomic<'_>> {
    list.all().into_iter().filter_map(Atomic::of).filter(|it| it.fold == Fold::Sum)
}

fn is_unsigned(value: &Expr) -> bool {
    matches!(value.ty.kind, TypeKind::Integer { is_signed: false, .. })
}
