//! Blanks all that some kernels do not reach, for files whose host code cannot be compiled here.

use std::collections::{HashMap, HashSet};

use warpsmith_syntax::tokens::{self, Kind, Token};

use crate::source::items::{declared_names, function_name, items, with_their_macros};
use crate::{Files, PROBE_NAME};

const DEVICE_WORDS: [&str; 5] =
    ["__device__", "__constant__", "__shared__", "__managed__", "constexpr"];
const TYPE_WORDS: [&str; 10] = [
    "struct",
    "class",
    "union",
    "enum",
    "typedef",
    "using",
    "namespace",
    "const",
    "template",
    "texture",
];
const KNOWN_NAMESPACES: [&str; 8] =
    ["std", "nvcuda", "cooperative_groups", "cub", "thrust", "at", "c10", "torch"];

/// `files` with all blanked that `kernels` do not reach. Every line keeps its number. Each
/// `#include` of an `absent` header becomes `stand_in`.
pub fn isolate(files: &Files, kernels: &[String], absent: &[String], stand_in: &str) -> Files {
    let lexed: Vec<Vec<Token<'_>>> = files.values().map(|source| tokens::code(source)).collect();
    let by_file: Vec<Vec<&[Token<'_>]>> = lexed.iter().map(|tokens| items(tokens)).collect();
    let kept = reached(&by_file.concat(), kernels);
    let mut position = 0..;
    let isolated = files.iter().zip(&by_file).map(|((path, source), items)| {
        let mut text = source.clone();
        for (item, _) in items.iter().zip(&mut position).filter(|(_, at)| !kept.contains(at)) {
            let is_structural = |it: &Token<'_>| {
                it.kind == Kind::Directive
                    && !it.directive_parts().first().is_some_and(|it| it.is("pragma"))
            };
            for token in item.iter().filter(|it| !is_structural(it)) {
                text[token.start..token.end]
                    .iter_mut()
                    .filter(|byte| **byte != b'\n')
                    .for_each(|byte| *byte = b' ');
            }
        }
        for token in
            items.iter().flat_map(|item| *item).rev().filter(|it| includes_one_of(it, absent))
        {
            let line_ends = "\n".repeat(
                source[token.start..token.end].iter().filter(|&&byte| byte == b'\n').count(),
            );
            text.splice(token.start..token.end, [stand_in, &line_ends].concat().into_bytes());
        }
        (path.clone(), text)
    });
    isolated.collect()
}

fn includes_one_of(token: &Token<'_>, headers: &[String]) -> bool {
    token.directive_parts().first().is_some_and(|it| it.is("include"))
        && token
            .text
            .split(['<', '>', '"'])
            .nth(1)
            .is_some_and(|name| headers.iter().any(|it| it == name))
}

/// The positions of the items to keep.
fn reached(all: &[&[Token<'_>]], kernels: &[String]) -> HashSet<usize> {
    let has = |item: &[Token<'_>], words: &[&str]| item.iter().any(|token| token.is_any(words));
    let marks =
        with_their_macros(&[&DEVICE_WORDS[..], &["C10_DEVICE", "C10_HOST_DEVICE"]].concat(), all);
    let own_namespaces: Vec<&str> = all
        .iter()
        .filter(|it| it[0].is("namespace") && it[it.len() - 1].is("{"))
        .map(|it| it[1].text)
        .collect();
    let (mut pending, mut kept, mut by_name) =
        (Vec::new(), HashSet::new(), HashMap::<&str, Vec<usize>>::new());
    for (position, &item) in all.iter().enumerate() {
        let (function, last) = (function_name(item), &item[item.len() - 1]);
        let is_wanted = |pair: &[Token<'_>]| {
            (pair[0].is(PROBE_NAME) || kernels.iter().any(|it| pair[0].is(it)))
                && pair[1].is_any(&["(", "<"])
        };
        match item {
            [using, namespace, name, ..] if using.is("using") && namespace.is("namespace") => {
                kept.extend(
                    (name.is_any(&KNOWN_NAMESPACES) || name.is_any(&own_namespaces))
                        .then_some(position),
                );
            }
            _ if has(item, &["__global__"]) => {
                pending.extend(item.windows(2).any(is_wanted).then_some(position))
            }
            _ if function == Some("operator") && has(item, &marks) => pending.push(position),
            [only] if only.is_any(&["}", ";"]) => drop(kept.insert(position)),
            _ if last.is("{") => drop(kept.insert(position)),
            _ if function == Some("static_assert") => {
                tokens::words(item)
                    .for_each(|word| by_name.entry(word).or_default().push(position));
            }
            _ if last.kind == Kind::Directive
                || has(item, &marks)
                || function.is_none() && has(item, &TYPE_WORDS) =>
            {
                kept.extend((item[0].kind == Kind::Directive).then_some(position));
                names_of(item)
                    .into_iter()
                    .for_each(|name| by_name.entry(name).or_default().push(position));
            }
            _ => {}
        }
    }
    let constants: HashSet<&str> =
        all.iter().filter(|it| has(it, &["constexpr"])).flat_map(|it| declared_names(it)).collect();
    while let Some(position) = pending.pop() {
        kept.insert(position);
        for word in tokens::words(all[position]) {
            let is_due = |&at: &usize| !all[at][0].is("static_assert") || constants.contains(word);
            pending.extend(by_name.remove(word).into_iter().flatten().filter(is_due));
        }
    }
    kept
}

/// With a specialization's template, and an enumeration's values.
fn names_of<'a>(item: &[Token<'a>]) -> Vec<&'a str> {
    let mut names = declared_names(item);
    let head = item.split(|token| token.is_any(&["{", "("])).next().unwrap_or_default();
    names.extend(
        head.windows(3)
            .filter(|it| it[0].is_any(&["struct", "class"]) && it[2].is("<"))
            .map(|it| it[1].text),
    );
    if names == [">"] || head.iter().any(|token| token.is("enum")) {
        names.extend(tokens::words(if names == [">"] { head } else { item }));
    }
    names
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn isolated(source: &str) -> String {
        let files = Files::from([("k.cu".into(), source.into())]);
        String::from_utf8(
            isolate(&files, &["k".into()], &["a/b.h".into()], "//").into_values().next().unwrap(),
        )
        .unwrap()
    }

    #[test]
    fn keeps_what_the_kernel_reaches_and_nothing_of_the_host() {
        let kept = "#define HD __host__ __device__\nnamespace n {\nenum Side { LEFT };\ntemplate <class T> struct Wide;\n\
            template <> struct Wide<int> { };\nconst int N = 4;\nHD int twice(int x) { return N * x; }\n#define TWICE twice\n\
            __global__ void k(Wide<int> index) { struct Own {}; TWICE(LEFT); }\n}\n";
        let dropped = "using namespace cv;\ntypedef struct { Mat m; } Host;\nTensor index;\nconst Mat unused;\nvoid twice(Tensor t) { k<<<1, 1>>>(t); }\n__global__ void other(Mat) {}\n";
        let text = isolated(&format!("#include <a/b.h>\n{kept}{dropped}"));
        assert_eq!(text.trim_end(), format!("//\n{kept}").trim_end());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..Default::default() })]

        #[test]
        fn any_text_keeps_its_lines(source in "(k\\(\\)|[{}();\n <]|namespace |using |struct P|__global__ |#include <a/b.h>|#if|\"|\\\\){0,30}") {
            prop_assert_eq!(isolated(&source).matches('\n').count(), source.matches('\n').count());
            crate::struct_fields(&Files::from([("k.cu".into(), source.into())]), "P");
        }
    }
}
