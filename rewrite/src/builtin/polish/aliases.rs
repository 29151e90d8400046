//! Drops a new variable whose only use is to give one of the author's its value.
//!
//! ```text
//! const unsigned thread = threadIdx.x + item * THREADS;       int tid = threadIdx.x + item * THREADS;
//! int tid = thread;
//! ```

use crate::builtin::ir::{Body, Kernel, Kind, Stmt};

pub(super) fn merge(kernel: &mut Kernel) {
    kernel.edit_lists(|list| {
        for at in (1..list.len()).rev() {
            let [Stmt { kind: Kind::Declare(new, Some(value)), line: 0, above, .. }, next] =
                &list[at - 1..=at]
            else {
                continue;
            };
            let Kind::Declare(own, Some(copied)) = &next.kind else { continue };
            let keeps_value =
                value.ty.kind == new.ty.kind && new.ty.is_number() && !own.is_reference();
            if keeps_value && copied.as_var() == Some(new) && !list[at + 1..].mentions(new) {
                let mut merged = next.clone();
                merged.kind = Kind::Declare(own.clone(), Some(value.clone()));
                merged.above.splice(..0, above.iter().cloned());
                list.splice(at - 1..=at, [merged]);
            }
        }
    });
}
