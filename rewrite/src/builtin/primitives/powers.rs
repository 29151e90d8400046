//! Multiplies where the kernel calls `pow` with a small whole exponent. nvcc keeps the call, which costs
//! as much as some fifty multiplications.
//!
//! ```text
//! powf(dx, 2)        dx * dx
//! ```

use warpsmith_extractor::syntax::{Type, TypeKind};

use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Effects, Expr, Kernel, Op};
use crate::builtin::study::Study;

const POWERS: [(f64, &str); 3] = [(2.0, "squared"), (3.0, "cubed"), (4.0, "fourth_power")];

pub(crate) fn multiply_out(kernel: &mut Kernel) -> Attempt<()> {
    let (study, old) = (Study::of(kernel), kernel.clone());
    let mut count = 0;
    // An outer call holds an inner one, so it goes first.
    for call in old.body.nodes() {
        let Some(product) = product(kernel, &study, call) else { continue };
        kernel.body.replace(&mut |node| {
            let is_call = node == call && !node.is_sealed();
            count += usize::from(is_call);
            is_call.then(|| product.clone())
        });
    }
    require!(count > 0, "no power has an exponent of 2, 3 or 4");
    Ok(())
}

fn product(kernel: &mut Kernel, study: &Study, call: &Expr) -> Option<Expr> {
    let (Op::Call(name, _), [base, exponent]) = call.parts() else { return None };
    let is_float = |ty: &Type| matches!(ty.kind, TypeKind::Float { bytes: 4 | 8 });
    let number: f64 = exponent.to_string().trim_end_matches(['f', 'F']).parse().ok()?;
    let (_, word) = POWERS.into_iter().find(|(power, _)| *power == number)?;
    (["pow", "powf"].contains(&name.as_str()) && is_float(&call.ty)).then_some(())?;
    let is_converted = base.ty.kind != call.ty.kind;
    // Another instantiation may compute with another type, or with an integer.
    (name == "powf" || !kernel.setting.has_type_parameters()).then_some(())?;
    let factors = |factor: Expr| {
        (1..number as usize).fold(factor.clone(), |product, _| product.binary("*", factor.clone()))
    };
    let is_short = base.as_var().is_some() || base.op == Op::Index && base.nodes().len() == 3;
    if is_short
        && !is_converted
        && study.is_repeatable(base)
        && !kernel.setting.has_type_parameters()
    {
        return Some(factors(base.clone()));
    }
    let [ty, value] = ["T", "value"].map(|it| kernel.helper_local(it));
    let formula = factors(Expr::literal(&value, &call.ty));
    let helper = kernel.helper(word, |name| {
        format!(
            "template <typename {ty}>\n\
             __device__ __forceinline__ {ty} {name}({ty} {value}) {{ return {formula}; }}"
        )
    });
    let is_typed = is_converted || kernel.setting.has_type_parameters();
    let name = if is_typed { format!("{helper}<{}>", call.ty.name) } else { helper };
    Some(Expr::call(&name, Effects::empty(), vec![base.clone()], &call.ty))
}
