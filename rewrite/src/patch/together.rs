//! Puts candidates for several kernels into one copy of the user's files.

use warpsmith_syntax::tokens;

use crate::source::items::{declared_names, items};
use crate::source::words::{renamed, words};
use crate::{Candidate, Files, KernelSource, Refusal, refuse, splice};

/// Each code was written for `original` alone, so a name that an earlier one took gets a number.
pub fn splice_together(
    original: &Files,
    codes: Vec<(&KernelSource, &str)>,
) -> Result<Files, Refusal> {
    splice_keeping(original, codes, &[])
}

/// The same, but no plan removes one of the kernels `kept`.
pub(super) fn splice_keeping(
    original: &Files,
    mut codes: Vec<(&KernelSource, &str)>,
    kept: &[String],
) -> Result<Files, Refusal> {
    codes.sort_by_key(|(kernel, _)| (&kernel.file, kernel.range.start));
    let (mut files, users_words) = (original.clone(), words(original));
    for (kernel, code) in codes {
        let namesakes = |files: &Files| {
            let mut all = KernelSource::declared_in(&kernel.file, &files[&kernel.file]);
            all.retain(|other| other.is_definition && other.name == kernel.name);
            all
        };
        let place = namesakes(original).iter().position(|other| other.range == kernel.range);
        let Some(moved) = place.and_then(|place| namesakes(&files).into_iter().nth(place)) else {
            refuse!("{} is no longer in its file", kernel.name);
        };
        let (taken, code_tokens) = (words(&files), tokens::code(code.as_bytes()));
        let declared = items(&code_tokens).into_iter().flat_map(declared_names);
        let clashing = declared.filter(|name| {
            taken.contains(name)
                && !users_words.contains(name)
                && !["operator", "static_assert"].contains(name)
        });
        let code = clashing.fold(code.to_owned(), |code, name| {
            let mut numbered = (2..).map(|number| format!("{name}_{number}"));
            let free = numbered.find(|new| !taken.contains(&**new) && !code.contains(new));
            renamed(&code, name, &free.unwrap_or_default())
        });
        files =
            splice(&files, &moved, &Candidate::read_keeping(&code, &files, &moved, kept)?)?.files;
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_kernels_keep_their_own_constants_and_launches() {
        let source = "__global__ void a(int n) {}\n__global__ void b(int n) {}\n\
                      int main() {\n    a<<<1, 1>>>(8);\n    b<<<1, 1>>>(8);\n}\n";
        let files = Files::from([("/k.cu".into(), source.into())]);
        let [a, b] = ["a", "b"].map(|name| KernelSource::find(&files, name, None).unwrap());
        let [for_a, for_b] = [("a", 32), ("b", 64)].map(|(name, size)| {
            format!("// block: T\nconstexpr int T = {size};\n__global__ void {name}(int n) {{ n += T; }}")
        });
        let joined = splice_together(&files, vec![(&b, &for_b), (&a, &for_a)]).unwrap();
        let text = String::from_utf8_lossy(joined.values().next().unwrap());
        for expected in [
            "T = 32",
            "void a(int n) { n += T; }",
            "T_2 = 64",
            "void b(int n) { n += T_2; }",
            "<<<1, T_2>>>",
        ] {
            assert!(text.contains(expected), "{text}");
        }
    }
}
