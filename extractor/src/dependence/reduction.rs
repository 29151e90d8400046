//! Recognises accumulation: a value that is only ever combined by one associative operation.

use std::collections::BTreeSet;

use crate::flow::LoopId;
use crate::ir::{Binary, Cast, Exit, Op, Predicate, ValueId};
use crate::memory::Site;
use crate::symbolic::Model;

/// For each site, the operation of the update in memory that it is part of.
pub(super) fn updates(model: &Model) -> Vec<Option<Binary>> {
    let (kernel, sites) = (model.kernel, &model.memory.sites);
    let mut operations = vec![None; sites.len()];
    for (position, site) in sites.iter().enumerate() {
        match kernel[site.instruction].op {
            Op::Atomic { combines, .. } if model.flow.users[site.instruction.0].is_empty() => {
                operations[position] = combines;
            }
            Op::Load(_) if let Some((store, operation)) = stored_back(model, site.instruction) => {
                let overlaps = |other: &Site| {
                    other
                        .roots
                        .iter()
                        .any(|&a| site.roots.iter().any(|&b| model.memory.may_overlap(a, b)))
                };
                let later = sites
                    .iter()
                    .enumerate()
                    .skip(position + 1)
                    .take_while(|it| it.1.block == site.block);
                let mut writes = later.filter(|(_, other)| other.writes() && overlaps(other));
                if let Some((end, write)) = writes.next()
                    && write.instruction == store
                    && (write.sole_root(), write.width) == (site.sole_root(), site.width)
                    && model.offset(write) == model.offset(site)
                {
                    (operations[position], operations[end]) = (Some(operation), Some(operation));
                }
            }
            _ => {}
        }
    }
    operations
}

/// Whether a loop only accumulates into the variable that `phi` holds.
pub(crate) fn accumulates(model: &Model, id: LoopId, phi: ValueId) -> bool {
    let (kernel, flow) = (model.kernel, &model.flow);
    let inside =
        |value: &&ValueId| kernel[**value].block.is_some_and(|block| flow.contains(id, block));
    let (mut chain, mut pending) = (BTreeSet::from([phi]), vec![phi]);
    let (mut operations, mut comparisons) = (Vec::new(), Vec::new());
    while let Some(value) = pending.pop() {
        for &user in flow.users[value.0].iter().filter(inside) {
            match kernel[user].op {
                Op::Compare(Predicate::Less { .. } | Predicate::LessOrEqual { .. })
                | Op::FloatCompare(_) => {
                    comparisons.push(user);
                    continue;
                }
                Op::Phi(_) | Op::Select => {}
                _ if changes_precision(model, user) => {}
                _ => match combination(model, user, value) {
                    Some(operation) => operations.push((user, operation)),
                    None => return false,
                },
            }
            if chain.insert(user) {
                pending.push(user);
            }
        }
    }
    let in_chain = |value: &&ValueId| chain.contains(value);
    let decides_a_branch =
        |block: &usize| kernel.blocks[*block].exit.operand().is_some_and(|it| chain.contains(&it));
    // Values that replace the accumulator; only the other side of a comparison may.
    let merges =
        chain.iter().filter(|&&value| kernel[value].is_phi() || kernel[value].op == Op::Select);
    let replacements: Vec<ValueId> = merges
        .flat_map(|&merge| match merge == phi {
            true => kernel[phi]
                .incoming()
                .filter(|way| flow.contains(id, way.0))
                .map(|way| way.1)
                .collect(),
            false => kernel[merge].operands[usize::from(kernel[merge].op == Op::Select)..].to_vec(),
        })
        .filter(|value| !chain.contains(value))
        .collect();
    let feeds_another = chain
        .iter()
        .any(|&it| it != phi && kernel[it].is_phi() && kernel[it].block == kernel[phi].block);
    if feeds_another || flow.loops[id].blocks.iter().any(decides_a_branch) {
        return false;
    }
    match (&comparisons[..], &replacements[..], &operations[..]) {
        ([], [], [(_, first), ..]) => operations.iter().all(|(user, operation)| {
            operation == first && kernel[*user].operands.iter().filter(in_chain).count() == 1
        }),
        (&[comparison], &[replacement], []) => {
            keeps_extreme(model, comparison, replacement, &chain)
        }
        _ => false,
    }
}

/// `if (x > best) best = x`, with nothing else under the branch.
fn keeps_extreme(
    model: &Model,
    comparison: ValueId,
    replacement: ValueId,
    chain: &BTreeSet<ValueId>,
) -> bool {
    let (kernel, flow) = (model.kernel, &model.flow);
    let address = |value: ValueId| {
        let site = model.memory.sites.iter().find(|site| site.instruction == value)?;
        Some((site.sole_root()?, model.offset(site)?))
    };
    let same = |&side: &ValueId| {
        side == replacement || address(side).is_some_and(|it| Some(it) == address(replacement))
    };
    let block = kernel[comparison].block.unwrap_or_default();
    let only_reads = |side: usize| {
        let values = &kernel.blocks[side].values;
        let writes = model.memory.sites.iter().any(|site| site.block == side && site.writes());
        flow.predecessors[side].len() > 1
            || !writes && flow.successors[side].len() == 1 && values.len() < 16
    };
    let plain_branch = match kernel.blocks[block].exit {
        Exit::Branch { condition, then, otherwise } if condition == comparison => {
            only_reads(then) && only_reads(otherwise)
        }
        _ => true,
    };
    plain_branch
        && kernel[comparison].operands.iter().any(same)
        && flow.users[comparison.0].iter().all(|user| chain.contains(user))
}

/// The store that a loaded value reaches through one kind of operation, if it goes nowhere else.
fn stored_back(model: &Model, load: ValueId) -> Option<(ValueId, Binary)> {
    let (mut value, mut operation) = (load, None);
    loop {
        let &[user] = model.flow.users[value.0].as_slice() else { return None };
        match model.kernel[user].op {
            Op::Store(_) if model.kernel[user].operands[1] == value => {
                return Some((user, operation?));
            }
            _ if changes_precision(model, user) => {}
            _ => {
                let next = combination(model, user, value)?;
                if operation.replace(next).is_some_and(|first| first != next) {
                    return None;
                }
            }
        }
        value = user;
    }
}

/// `sum += 0.5 * x` on a `float` goes through `double`.
fn changes_precision(model: &Model, value: ValueId) -> bool {
    matches!(model.kernel[value].op, Op::Cast(Cast::Convert("extf" | "truncf")))
}

/// The associative operation by which `user` adds something to `accumulator`.
fn combination(model: &Model, user: ValueId, accumulator: ValueId) -> Option<Binary> {
    let operands = &model.kernel[user].operands;
    match &model.kernel[user].op {
        Op::Binary(Binary::Sub) => (operands[0] == accumulator).then_some(Binary::Add),
        Op::Binary(Binary::Div { .. } | Binary::Rem { .. } | Binary::Shl | Binary::Shr { .. }) => {
            None
        }
        Op::Binary(operation) => Some(*operation),
        Op::Call { name, .. }
            if ["__nv_fma", "llvm.fma", "llvm.fmuladd"].iter().any(|it| name.starts_with(it)) =>
        {
            (operands.len() == 3 && operands[2] == accumulator).then_some(Binary::Add)
        }
        _ => None,
    }
}
