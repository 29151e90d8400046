//! Drops a variable that was only a term's way into shared memory, with the comments that say so.
//!
//! ```text
//! float partial = x[i];           own_total += x[i];
//! own_total += partial;
//! ```

use crate::builtin::ir::{Body, Kernel, Kind, Op};
use crate::builtin::study::Study;

pub(super) fn add_terms_directly(kernel: &mut Kernel) {
    let (study, names) = (Study::of(kernel), kernel.former_arrays.clone());
    kernel.edit_lists(|list| {
        for at in (1..list.len()).rev() {
            let Kind::Declare(cell, Some(term)) = list[at - 1].kind.clone() else { continue };
            let is_plain = names.contains(&cell.name)
                && term.ty.kind == cell.ty.kind
                && study.is_repeatable(&term)
                && !list[at + 1..].mentions(&cell);
            if let Kind::Eval(sum) = &mut list[at].kind
                && is_plain
                && sum.op == Op::Assign(Some("+"))
                && sum.args[0].as_var().is_some_and(|total| *total != cell)
                && sum.args[1].as_var() == Some(&cell)
            {
                sum.args[1] = term;
                list.remove(at - 1);
            }
        }
    });
}
