//! The full check of a candidate: on the recorded run, and then on what that run cannot show. These
//! are builds with other size constants, and the instantiations that it never launches.

mod comparison;
mod full_check;
mod instances;
mod loan;
mod resizing;
mod sizes;
mod subject;

pub use full_check::{FullCheck, OtherBuilds};
pub use subject::CandidateCode;
