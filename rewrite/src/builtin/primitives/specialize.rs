//! Has the body compiled a second time, with constants for the arguments that the compiler would do most
//! with: divisors, and the lengths of short loops.

use std::collections::BTreeSet;

use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Expr, Kernel, Op, Space, Var};
use crate::builtin::study::Study;

/// The compiler unrolls no longer loop in full.
const MAX_TRIPS: i64 = 32;

/// Gives each name with its value.
pub(crate) fn specialize(kernel: &mut Kernel) -> Attempt<Vec<String>> {
    let mut tidied = kernel.clone();
    super::tidy::localize(&mut tidied);
    require!(
        kernel.setting.takes_conditions,
        "the sizes in a spec need not be those of the program"
    );
    require!(kernel.fixed.is_empty(), "the kernel is specialized already");
    require!(kernel.first_pass.is_none(), "the kernel has two passes");
    let study = Study::of(&tidied);
    let mut wanted: Vec<&Expr> = Vec::new();
    for node in tidied.body.nodes() {
        if let (Op::Binary("/" | "%") | Op::Assign(Some("/" | "%")), [left, divisor]) = node.parts()
        {
            let is_per_thread = study.sources(left).iter().any(|it| {
                it.as_var().is_none_or(|var| var.space != Space::Parameter)
                    && !matches!(it.op, Op::Int(_) | Op::Binary(_))
            });
            wanted.extend((node.ty.is_integer() && is_per_thread).then_some(divisor));
        }
    }
    let loops: Vec<_> = tidied.body.all().into_iter().filter_map(|it| study.counted(it)).collect();
    for counted in loops
        .iter()
        .filter(|it| study.trips(it, &study.typical()).is_some_and(|trips| trips <= MAX_TRIPS))
    {
        let is_by_thread =
            |expr| study.sources(expr).iter().any(|it| matches!(it.op, Op::Builtin(..)));
        if !is_by_thread(&counted.step) && !is_by_thread(&counted.bound) {
            wanted.extend([&counted.first, &counted.bound]);
        }
    }
    let is_known = |var: &&Var| {
        let is_spelled = !var.specifiers.is_empty() && !var.is_reference();
        kernel.setting.parameters.contains(var)
            && var.value.is_some()
            && is_spelled
            && !study.is_changed(var)
    };
    let sources = wanted.into_iter().flat_map(|it| study.sources(it));
    let chosen: BTreeSet<Var> =
        sources.filter_map(Expr::as_var).filter(is_known).cloned().collect();
    require!(!chosen.is_empty(), "no argument is a divisor, or the length of a short loop");

    let mut fixed = Vec::new();
    for parameter in chosen {
        let (name, value) = (&parameter.name, parameter.value.unwrap_or_default());
        require!(i32::try_from(value).is_ok(), "{name} is too large for a constant");
        let wish = format!("FIXED_{}", name.to_uppercase());
        let constant =
            kernel.constant(&wish, value, &[], &format!("the {name} that gets a faster path"));
        kernel.fixed.push((parameter.clone(), constant));
        fixed.push(format!("{name} = {value}"));
    }
    Ok(fixed)
}
