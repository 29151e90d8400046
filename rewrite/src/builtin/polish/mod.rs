//! Makes a finished kernel read as if it were written by hand. No step changes what it computes, and
//! no primitive may follow them.

mod addresses;
mod aliases;
mod alignment;
mod casts;
mod cells;
mod comments;
mod copies;
mod edges;
mod fields;
mod first_index;
mod formula;
mod guards;
mod leaders;
mod loads;
mod names;
mod stores;
mod vector_types;
mod zeros;

pub(super) use vector_types::all_fit;

use super::ir::Kernel;

pub(super) fn polished(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    comments::drop_false_ones(&mut kernel);
    stores::drop_unread(&mut kernel);
    stores::join_with_update(&mut kernel);
    copies::merge_into_originals(&mut kernel);
    leaders::unloop(&mut kernel);
    guards::put_numbers_last(&mut kernel);
    guards::join_with_authors(&mut kernel);
    guards::test_named_indices(&mut kernel);
    first_index::name_it(&mut kernel);
    casts::drop_implied(&mut kernel);
    guards::drop_tests_of_sign(&mut kernel);
    cells::add_terms_directly(&mut kernel);
    loads::join(&mut kernel);
    loads::leave_to_compiler(&mut kernel);
    zeros::declare_with(&mut kernel);
    names::drop_numbers(&mut kernel);
    let lambdas = formula::write_once(&mut kernel);
    edges::explain(&mut kernel);
    edges::count_with_index(&mut kernel);
    alignment::test_pointers_alone(&mut kernel);
    addresses::name_long_ones(&mut kernel);
    aliases::merge(&mut kernel);
    if !fields::use_cudas(&mut kernel) {
        vector_types::use_cudas(&mut kernel);
    }
    alignment::join_tests(&mut kernel);
    formula::call_without_braces(&mut kernel, &lambdas);
    kernel
}
