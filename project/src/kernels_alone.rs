//! Kernels without the rest of their program, which compile several times sooner.

use std::collections::HashSet;

use warpsmith_rewrite::{Files, isolate};
use warpsmith_syntax::tokens::{self, Kind};

/// Cheap, and used without being named.
const KEPT_HEADERS: [&str; 11] = [
    "cassert",
    "cfloat",
    "climits",
    "cmath",
    "cstddef",
    "cstdint",
    "cstdio",
    "cstdlib",
    "cstring",
    "limits",
    "type_traits",
];
/// What device code most often takes from the headers that are left out.
const IN_THEIR_PLACE: &str = "#include <stdint.h>";

/// Every line keeps its number. It may not compile, since a header can be needed without being named.
pub(crate) fn kernels_alone(files: &Files, names: &[String]) -> Files {
    let unused = unused_headers(&isolate(files, names, &[], ""));
    isolate(files, names, &unused, IN_THEIR_PLACE)
}

/// An edit to code that was blanked then changes no key of the compile cache, unless it moves lines.
pub(crate) fn trim_line_ends(files: &mut Files) {
    for text in files.values_mut() {
        let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
        *text = Vec::from_iter(lines).join(&b'\n');
    }
}

/// The headers of C++ libraries, such as `vector` and `thrust/sort.h`, whose first word no code has.
fn unused_headers(files: &Files) -> Vec<String> {
    let all = files.values().flat_map(|text| tokens::code(text));
    let (includes, code): (Vec<_>, Vec<_>) = all.partition(|token| {
        token.kind == Kind::Directive
            && token.directive_parts().first().is_some_and(|it| it.is("include"))
    });
    let words: HashSet<&str> = tokens::words(&code).collect();
    let is_unused = |name: &&str| {
        let first = name.split('/').next().unwrap_or(name);
        !first.contains('.')
            && !KEPT_HEADERS.contains(name)
            && !words.contains(first)
            && !files.keys().any(|own| own.ends_with(name))
    };
    let names = includes.iter().filter_map(|token| token.text.split(['<', '>']).nth(1));
    names.filter(is_unused).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_headers_that_the_kernel_names_stay() {
        let text = "#include <vector>\n#include <cub/cub.cuh>\n#include <thrust/sort.h>\n\
            #include <cuda_fp16.h>\n__global__ void k() { cub::LaneId(); }\n\
            int main() { std::vector<int> v; thrust::sort(); }";
        let mut files = kernels_alone(&[("/k.cu".into(), text.into())].into(), &["k".into()]);
        trim_line_ends(&mut files);
        assert_eq!(
            str::from_utf8(&files.pop_first().unwrap().1).unwrap(),
            "#include <stdint.h>\n#include <cub/cub.cuh>\n#include <stdint.h>\n\
            #include <cuda_fp16.h>\n__global__ void k() { cub::LaneId(); }\n"
        );
    }
}
