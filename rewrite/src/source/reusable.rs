//! The project's own helpers that a faster kernel is likely to want.

use warpsmith_syntax::tokens::{self, Token, one_line, span};

use super::items::{declared_names, function_name, items, with_their_macros};
use crate::{Files, KernelSource};

const MOST_HELPERS: usize = 16;
const LONGEST_DEFINITION: usize = 400;
/// Parts of the words by which shuffles, reductions and wide accesses show.
const SIGNS: [&str; 12] = [
    "__shfl",
    "__reduce",
    "__ballot",
    "reduce",
    "packed",
    "float4",
    "int4",
    "half2",
    "bfloat162",
    "alignas",
    "__ldcs",
    "__stcs",
];

/// Functions by their signatures, and types by their members' signatures. Those that `known` has, and those
/// that stand below the kernel, are left out.
pub fn reusable_helpers(files: &Files, kernel: &KernelSource, known: &str) -> Vec<String> {
    let lexed: Vec<Vec<Token<'_>>> = files.values().map(|source| tokens::code(source)).collect();
    let every_item = Vec::from_iter(lexed.iter().flat_map(|tokens| items(tokens)));
    let (marks, mut helpers) = (with_their_macros(&["__device__"], &every_item), Vec::new());
    for (source, item) in items_above(files, &lexed, kernel) {
        let text = String::from_utf8_lossy(&source[span(item)]);
        let is_known = text.lines().all(|line| known.contains(line.trim()));
        if !is_known && is_reusable(item, &marks) {
            helpers.push(without_bodies(item));
        }
    }
    helpers.retain(|text| text.len() <= LONGEST_DEFINITION);
    helpers.truncate(MOST_HELPERS);
    helpers
}

/// The items that `kernel` may see, each with its file's text. `lexed` are the tokens of `files`.
pub(crate) fn items_above<'t, 'a>(
    files: &'a Files,
    lexed: &'t [Vec<Token<'a>>],
    kernel: &KernelSource,
) -> Vec<(&'a [u8], &'t [Token<'a>])> {
    let mut above = Vec::new();
    for ((path, source), tokens) in files.iter().zip(lexed) {
        let is_own = *path == kernel.file;
        let is_another_unit = !is_own && path.extension().is_some_and(|it| it == "cu");
        for item in items(tokens).into_iter().filter(|_| !is_another_unit) {
            if !is_own || span(item).end <= kernel.range.start {
                above.push((&source[..], item));
            }
        }
    }
    above
}

fn is_reusable(item: &[Token<'_>], device_marks: &[&str]) -> bool {
    let has = |words: &[&str]| item.iter().any(|token| token.is_any(words));
    let is_for_device = match function_name(item) {
        Some(name) => name != "operator" && has(device_marks) && !has(&["__global__"]),
        None => has(&["struct", "union", "typedef", "using"]) && !declared_names(item).is_empty(),
    };
    let is_sign = |word: &str| SIGNS.iter().any(|sign| word.to_lowercase().contains(sign));
    is_for_device && tokens::words(item).any(is_sign)
}

fn without_bodies(item: &[Token<'_>]) -> String {
    let (mut text, mut from, mut at) = (String::new(), 0, 1);
    while let Some(token) = item.get(at) {
        if token.is("{") && item[at - 1].is_any(&[")", "const"]) {
            text += &format!("{}; ", one_line(&item[from..at]));
            at = tokens::closing(item, at).unwrap_or(item.len() - 1);
            from = at + 1;
        }
        at += 1;
    }
    (text + &one_line(&item[from..])).trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_reductions_and_packed_types_without_their_bodies() {
        let source = "__device__ float warp_sum(float x) { return __shfl_xor_sync(~0, x, 1); }\n\
            struct alignas(16) Four { float x[4]; __device__ float at(int i) const { return x[i]; } };\n\
            __device__ int plain(int x) { return x; }\nvoid secret_reduce() {}\n\
            __global__ void k() {}\n__device__ float late_reduce(float x) { return x; }";
        let files = Files::from([("/k.cu".into(), source.into())]);
        assert_eq!(
            reusable_helpers(&files, &KernelSource::find(&files, "k", None).unwrap(), ""),
            [
                "__device__ float warp_sum(float x);",
                "struct alignas(16) Four { float x[4]; __device__ float at(int i) const; };"
            ]
        );
    }
}
