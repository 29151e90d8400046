//! Takes the statements that all threads must reach out of a guard that some fail.
//!
//! ```text
//! if (in_range) {                 float sum = 0;
//!     float sum = x[i];           if (in_range) sum = x[i];
//!     __syncthreads();            __syncthreads();
//!     y[i] = sum;                 if (in_range) y[i] = sum;
//! }
//! ```

use super::spelled_type;
use super::teams::is_all_zero;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Effects, Expr, Kernel, Kind, Op, Space, Stmt, Var};
use crate::builtin::study::Study;

pub(super) struct Lift<'a> {
    pub(super) kernel: &'a Kernel,
    pub(super) study: &'a Study,
    pub(super) in_range: &'a Expr,
    /// Whether every thread may run a statement as it is, in range or not.
    pub(super) is_for_all: &'a dyn Fn(&Stmt) -> bool,
    /// Whether all threads give the head of a loop or a branch the same value.
    pub(super) is_common: &'a dyn Fn(&Expr) -> bool,
}

impl Lift<'_> {
    pub(super) fn list(&self, list: &[Stmt]) -> Attempt<Vec<Stmt>> {
        let waits = |stmt: &Stmt| self.study.footprint(stmt.alone()).has(Effects::BARRIER);
        let (mut lifted, mut rest) = (Vec::new(), list.to_vec());
        while !rest.is_empty() {
            let length = rest.iter().position(waits).unwrap_or(rest.len());
            if length > 0 {
                lifted.extend(self.guarded(&mut rest, length)?);
                continue;
            }
            let mut stmt = rest.remove(0);
            if !(self.is_for_all)(&stmt) {
                let is_common = stmt
                    .fixed_parts()
                    .iter()
                    .chain([&stmt])
                    .flat_map(Stmt::exprs)
                    .all(self.is_common);
                require!(
                    !stmt.bodies().is_empty() && is_common,
                    "not every thread would reach a barrier under line {}",
                    stmt.line
                );
                for body in stmt.bodies_mut() {
                    *body = self.list(body)?;
                }
            }
            lifted.push(stmt);
        }
        Ok(lifted)
    }

    /// Takes `length` statements from the start of `rest`. The variables that outlive them are declared first.
    fn guarded(&self, rest: &mut Vec<Stmt>, length: usize) -> Attempt<Vec<Stmt>> {
        require!(!self.study.footprint(&rest[..length]).jumps(), "some threads leave early");
        let (mut declarations, mut steps) = (Vec::new(), Vec::new());
        for left in (0..length).rev() {
            let mut stmt = rest.remove(0);
            match stmt.kind.clone() {
                Kind::Declare(_, Some(value)) if is_constant(&value) || is_all_zero(&value) => {
                    declarations.push(stmt)
                }
                Kind::Declare(var, value) if rest[left..].mentions(&var) => {
                    let own = assignable(self.kernel, &var, value.as_ref())?;
                    let zero =
                        if own.ty.is_number() { 0.into() } else { Expr::literal("{}", &own.ty) };
                    declarations.push(Stmt::declare(&own, zero));
                    rest.substitute(&var, &(&own).into());
                    if let Some(value) = value {
                        stmt.kind = Kind::Eval(Expr::from(&own).assign(None, value));
                        steps.push(stmt);
                    }
                }
                _ if stmt.is_inert() => declarations.push(stmt),
                _ => steps.push(stmt),
            }
        }
        declarations.extend((!steps.is_empty()).then(|| Stmt::when(self.in_range.clone(), steps)));
        Ok(declarations)
    }
}

fn is_constant(value: &Expr) -> bool {
    value.nodes().iter().all(|node| match &node.op {
        Op::Var(var) => var.space == Space::Constant,
        op => !matches!(op, Op::Builtin(..) | Op::Index | Op::Deref | Op::Call(..) | Op::Opaque(_)),
    })
}

/// A variable like `var`, whose declaration can be written anew, and to which `value` can be assigned later.
pub(super) fn assignable(kernel: &Kernel, var: &Var, value: Option<&Expr>) -> Attempt<Var> {
    let is_spelled = !var.specifiers.is_empty() && !var.has_specifier("auto");
    require!(
        var.space == Space::Register
            && !var.is_reference()
            && (value.is_none() || !var.ty.is_array())
            && (is_spelled || var.ty.is_number() && !kernel.setting.has_type_parameters()),
        "{} cannot be declared apart from its value",
        var.name
    );
    Ok(var.changed(|it| match is_spelled {
        true => it.drop_const(),
        false => (it.specifiers, it.prefix) = (spelled_type(kernel, &var.into()), " ".to_owned()),
    }))
}
