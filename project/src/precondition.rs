//! A precondition, in the form that the search for cases takes.

use warpsmith_bench::{Demand, Promise};
use warpsmith_rewrite::Precondition;

#[derive(Clone)]
pub(crate) struct Assumed(pub(crate) Precondition);

impl Promise for Assumed {
    fn text(&self) -> &str {
        &self.0.text
    }

    fn names(&self) -> &[String] {
        &self.0.names
    }

    fn demand(&self) -> Demand {
        match self.0.property.as_deref() {
            Some("sorted") => Demand::Sorted,
            Some(_) => Demand::Distinct,
            None => Demand::Condition,
        }
    }

    fn holds(&self, values: &[f64]) -> bool {
        self.0.holds(values)
    }
}
