//! Writes a block's prefix sum anew, so that a thread can first add up several neighbours by itself.
//!
//! ```text
//! t[tid] = x;                           for (item …) up_to[item] = own_sum += x[item];
//! for (d = 1; d < N; d *= 2) …          start = block_sum_before(own_sum, total);
//! y[i] = t[tid];                        for (item …) y[i + item] = start + up_to[item];
//! ```

use super::followed::Followed;
use super::machine::{Portion, Wanted};
use super::{in_whole_warps, without_old_steps};
use crate::builtin::Attempt;
use crate::builtin::ir::{
    Body, Builtin, Effects, Expr, Fold, Group, Kernel, Kind, Op, Reader, Stmt, Var,
    WAIT_FOR_EARLIER_CALL,
};

/// A scan that is half written. Until [`finish`](Self::finish), two `Reduce`s stand for the block's
/// part, so that other steps keep it in its place and run it once for all of a thread's elements.
pub(crate) struct BlockScan {
    /// Of the thread's elements so far.
    own_sum: Var,
    /// The sum over the threads before.
    start: Var,
    total: Var,
}

impl BlockScan {
    /// It holds for the recorded block, which becomes fixed.
    pub(crate) fn recognize(kernel: &Kernel, reader: &Reader<'_>) -> Attempt<(Kernel, Self)> {
        let fixed = in_whole_warps(kernel)?;
        let is_line = fixed.fixed_block().is_some_and(|[_, height, depth]| height * depth == 1);
        require!(is_line, "the block is not a line of threads");
        let is_scan = |Followed { found, .. }: &Followed| {
            found.fold == Fold::Sum && found.uses.iter().any(|it| it.portion != Portion::All)
        };
        let mut scans = Followed::all(&fixed, reader, Wanted::Prefixes).filter(is_scan);
        let Some((new, scan)) = scans.find_map(Self::in_place_of) else {
            decline!("no thread gets the sum over the threads before it")
        };
        Ok((without_old_steps(kernel, new), scan))
    }

    fn in_place_of(mut followed: Followed) -> Option<(Kernel, Self)> {
        let [start, total, before, up_to, exclusive, inclusive] =
            ["thread_start", "block_total", "sum_before", "sum_up_to", "exclusive", "inclusive"]
                .map(|wish| followed.local(wish));
        let own_sum = followed.local("thread_sum").changed(|it| it.drop_const());
        let stand_in = |total: &Var| {
            let (total, value) = (total.clone(), Expr::int(0));
            Stmt::new(Kind::Reduce { total, value, fold: Fold::Sum, group: Group::Block })
        };
        let new = vec![
            Stmt::declare(&before, Expr::from(&own_sum)),
            Stmt::eval(Expr::from(&own_sum).assign(Some("+"), followed.input.clone())),
            Stmt::declare(&up_to, Expr::from(&own_sum)),
            stand_in(&start),
            stand_in(&total),
            Stmt::declare(&exclusive, Expr::from(&start).binary("+", &before)),
            Stmt::declare(&inclusive, Expr::from(&start).binary("+", &up_to)),
        ];
        let kernel = followed.replaced_by(new, |portion| match portion {
            Portion::All => &total,
            Portion::UpToOwn => &inclusive,
            Portion::BeforeOwn => &exclusive,
        })?;
        Some((kernel, Self { own_sum, start, total }))
    }

    /// Each thread's elements must be neighbours, and be added in their order.
    pub(crate) fn finish(self, kernel: &mut Kernel) -> Attempt<()> {
        let stand_ins = |var: &Var| {
            let all = kernel.body.all().into_iter();
            Vec::from_iter(all.filter(|it| it.declared() == Some(var)).map(|it| it.id))
        };
        let (starts, totals) = (stand_ins(&self.start), stand_ins(&self.total));
        let [place] = starts[..] else { decline!("the threads would reach the scan apart") };
        totals.into_iter().try_for_each(|id| kernel.splice(id, Vec::new()))?;

        let total = self.total.changed(|it| it.drop_const());
        kernel.body.substitute(&self.total, &Expr::from(&total));
        let name = format!("{}<{}>", helper(kernel), kernel.threads());
        let thread = Expr::builtin(Builtin::ThreadIdx, 0);
        let operands = vec![(&self.own_sum).into(), thread, Expr::from(&total).address()];
        let call = Op::Call(name, Effects::WARP | Effects::BARRIER);
        let call = Expr::new(call, operands, &total.ty);
        let mut new = vec![Stmt::declare(&total, None), Stmt::declare(&self.start, call)];
        let is_repeated = kernel.body.iter().all(|it| it.id != place);
        new.extend(
            is_repeated.then(|| Stmt::eval(Expr::from(&self.own_sum).assign(None, 0.into()))),
        );
        kernel.splice(place, new)?;
        let first_user = kernel.body.iter().position(|it| it.alone().mentions(&self.own_sum));
        kernel.body.insert(first_user.unwrap_or(0), Stmt::declare(&self.own_sum, Expr::int(0)));
        Ok(())
    }
}

fn helper(kernel: &mut Kernel) -> String {
    let names = ["BLOCK", "T", "value", "thread", "total", "parts", "offset", "before", "warp"];
    let [threads, ty, value, thread, total, parts, offset, before, warp] =
        names.map(|it| kernel.helper_local(it));
    kernel.helper("block_sum_before", |name| {
        format!(
            "// The sum over the threads of a block before this one, and in `{total}` over all.\n\
             template <int {threads}, typename {ty}>\n\
             __device__ __forceinline__ {ty} {name}({ty} {value}, unsigned {thread}, {ty}* {total}) {{\n\
             \x20   __shared__ {ty} {parts}[{threads} / 32];\n\
             \x20   for (int {offset} = 1; {offset} < 32; {offset} *= 2) {{\n\
             \x20       const {ty} {before} = __shfl_up_sync(0xffffffffu, {value}, {offset});\n\
             \x20       if ({thread} % 32 >= {offset}) {value} += {before};\n\
             \x20   }}\n\
             {WAIT_FOR_EARLIER_CALL}\
             \x20   if ({thread} % 32 == 31) {parts}[{thread} / 32] = {value};\n\
             \x20   __syncthreads();\n\
             \x20   {ty} {before} = __shfl_up_sync(0xffffffffu, {value}, 1);\n\
             \x20   if ({thread} % 32 == 0) {before} = 0;\n\
             \x20   *{total} = 0;\n\
             \x20   for (int {warp} = 0; {warp} < {threads} / 32; {warp}++) {{\n\
             \x20       if ({warp} == {thread} / 32) {before} += *{total};\n\
             \x20       *{total} += {parts}[{warp}];\n\
             \x20   }}\n\
             \x20   return {before};\n\
             }}"
        )
    })
}
