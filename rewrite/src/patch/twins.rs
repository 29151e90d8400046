//! A candidate's helpers that its author may have written already, such as a warp's sum. Tokens only
//! suggest a twin. The caller proves it, by compiling both to the same instructions.

use std::collections::BTreeSet;

use warpsmith_syntax::tokens::{self, Token, closing, split_list};

use crate::source::edit::{Edit, edited};
use crate::source::items::{function_name, function_with_comment, items};
use crate::source::reusable::items_above;
use crate::{Files, KernelSource};

const WARP_INTRINSICS: [&str; 3] = ["__shfl", "__reduce", "__ballot"];

/// A helper of the candidate's, and a function of the author's that looks like it.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Twins {
    new: String,
    authors: String,
}

impl Twins {
    pub fn find(code: &str, files: &Files, kernel: &KernelSource) -> Vec<Self> {
        let (own, mut found) = (tokens::code(code.as_bytes()), Vec::new());
        let lexed = Vec::from_iter(files.values().map(|source| tokens::code(source)));
        let above = items_above(files, &lexed, kernel);
        for new in items(&own).into_iter().filter_map(Outline::of) {
            let authors = above.iter().filter_map(|(_, item)| Outline::of(item));
            let twins = authors.filter(|it| it.name != new.name && it.is_like(&new));
            found.extend(
                twins.map(|it| Self { new: new.name.to_owned(), authors: it.name.to_owned() }),
            );
        }
        found
    }

    /// `code` without the new helper, calling the author's in its place. `None` if it has no such helper.
    pub fn merged(&self, code: &str) -> Option<String> {
        let all = tokens::code(code.as_bytes());
        let definition = function_with_comment(code, &self.new)?;
        let mut edits = vec![Edit { range: definition.clone(), text: String::new() }];
        for (at, token) in all.iter().enumerate() {
            if token.is(&self.new) && !definition.contains(&token.start) {
                // Template arguments are dropped.
                let open = all[at..].iter().find(|it| it.is("("))?;
                edits.push(Edit { range: token.start..open.start, text: self.authors.clone() });
            }
        }
        Some(edited(code, edits))
    }
}

/// What two functions must have in common to be worth a compile.
struct Outline<'a> {
    name: &'a str,
    parameter_count: usize,
    intrinsics: BTreeSet<&'a str>,
    /// Whether it takes a maximum, and a minimum.
    extremes: [bool; 2],
}

impl<'a> Outline<'a> {
    /// `None` unless it is a helper that passes values between lanes.
    fn of(item: &[Token<'a>]) -> Option<Self> {
        let name = function_name(item).filter(|_| !item.iter().any(|it| it.is("__global__")))?;
        let open = item.iter().position(|it| it.is(name))? + 1;
        let close = closing(item, open)?;
        let words = || tokens::words(&item[close..]);
        let is_intrinsic = |word: &&str| WARP_INTRINSICS.iter().any(|it| word.starts_with(it));
        let outline = Self {
            name,
            parameter_count: split_list(item.get(open + 1..close)?, true).len(),
            intrinsics: words().filter(is_intrinsic).collect(),
            extremes: ["max", "min"].map(|end| words().any(|word| word.contains(end))),
        };
        (!outline.intrinsics.is_empty()).then_some(outline)
    }

    fn is_like(&self, other: &Self) -> bool {
        (self.parameter_count, &self.intrinsics, self.extremes)
            == (other.parameter_count, &other.intrinsics, other.extremes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_authors_sum_takes_the_place_of_a_new_one_and_its_comment() {
        let source = "__device__ float top(float v) { return fmaxf(v, __shfl_xor_sync(~0, v, 1)); }\n\
            __device__ float total(float v) { return v + __shfl_xor_sync(~0, v, 1); }\n\
            __global__ void k(float* x) {}\n\
            __device__ float late(float v) { return v + __shfl_xor_sync(~0, v, 1); }";
        let code = "// block: 32\n\n// Of a pair.\ntemplate <class T>\n\
            __device__ T sum(T v) { return v + __shfl_xor_sync(~0, v, 1); }\n\n\
            __global__ void k(float* x) { *x = sum<float>(*x); }";
        let files = Files::from([("/k.cu".into(), source.into())]);
        let twins = Twins::find(code, &files, &KernelSource::find(&files, "k", None).unwrap());
        assert_eq!(
            Vec::from_iter(twins.iter().filter_map(|it| it.merged(code))),
            ["// block: 32\n\n__global__ void k(float* x) { *x = total(*x); }"]
        );
    }
}
