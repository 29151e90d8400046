//! Finds the infinities and NaNs that a program's host code puts into its data.

use warpsmith_syntax::tokens::{self, Token};

use crate::Files;
use crate::source::items::items;

const INFINITIES: [&str; 5] = ["INFINITY", "HUGE_VAL", "HUGE_VALF", "CUDART_INF_F", "infinity"];
const NANS: [&str; 5] = ["NAN", "nan", "nanf", "CUDART_NAN_F", "quiet_NaN"];

/// Those that it assigns to an element of some array, on whichever path.
pub fn stored_special_values(files: &Files) -> Vec<f64> {
    let mut values = Vec::new();
    for source in files.values() {
        let tokens = tokens::code(source);
        let is_host =
            |item: &&[Token<'_>]| !item.iter().any(|it| it.is_any(&["__global__", "__device__"]));
        let functions = items(&tokens).into_iter().filter(is_host);
        for statement in functions.flat_map(|item| item.split(|token| token.is(";"))) {
            let store = statement.windows(2).position(|pair| pair[0].is("]") && pair[1].is("="));
            let value = store.map_or(&[][..], |at| &statement[at + 1..]);
            values.extend((1..value.len()).filter_map(|at| special_value(value, at)));
        }
    }
    values
}

fn special_value(tokens: &[Token<'_>], at: usize) -> Option<f64> {
    if tokens[at].is_any(&NANS) {
        return Some(f64::NAN);
    }
    // Past the `std::numeric_limits<float>::` before it.
    let before =
        tokens[..at].iter().rev().find(|it| !it.is_word() && !it.is_any(&["::", "<", ">"]))?;
    let infinity = if before.is("-") { f64::NEG_INFINITY } else { f64::INFINITY };
    tokens[at].is_any(&INFINITIES).then_some(infinity)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_hosts_stores_count() {
        let source = "__global__ void k(float* x) { x[0] = INFINITY; }\n\
                      int main() { float most = INFINITY; x[i] = masked ? -std::numeric_limits<float>::infinity() : 0; }";
        let files = Files::from([("/k.cu".into(), source.into())]);
        assert_eq!(stored_special_values(&files), [f64::NEG_INFINITY]);
    }
}
