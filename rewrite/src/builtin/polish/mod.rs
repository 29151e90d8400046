//! Makes a finished kernel read as if it were written by hand. No step changes what it computes, and
//! no primitive may follow them.

mod addresses;
mod aliases;
mod casts;
mod cells;
mod comments;
mod first_index;
mod formula;
mod guards;
mod leaders;
mod loads;
mod vector_types;
mod zeros;

pub(super) use vector_types::all_fit;

use super::ir::Kernel;

pub(super) fn polished(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    comments::drop_false_ones(&mut kernel);
    leaders::unloop(&mut kernel);
    guards::test_named_indices(&mut kernel);
    first_index::name_it(&mut kernel);
    casts::drop_implied(&mut kernel);
    cells::add_terms_directly(&mut kernel);
    loads::join(&mut kernel);
    loads::leave_to_compiler(&mut kernel);
    zeros::declare_with(&mut kernel);
    let lambdas = formula::write_once(&mut kernel);
    addresses::name_long_ones(&mut kernel);
    aliases::merge(&mut kernel);
    vector_types::use_cudas(&mut kernel);
    formula::call_without_braces(&mut kernel, &lambdas);
    kernel
}
