//! Which files of a crate name which others. It reads text as rustfmt leaves it.

use std::collections::{BTreeMap, BTreeSet};

/// The path of a module from its crate's root.
type Module = Vec<String>;
/// Each file's text.
pub(crate) type Modules = BTreeMap<Module, String>;

/// Such as "crate::a -> crate::b -> crate::a".
pub(crate) fn find_circle(modules: &Modules) -> Option<String> {
    let graph = modules.keys().map(|module| (module, imports(module, modules))).collect();
    let circle =
        modules.keys().find_map(|start| way_back(&graph, vec![start], &mut BTreeSet::new()))?;
    let name =
        |module: &&Module| module.iter().fold("crate".to_owned(), |path, it| path + "::" + it);
    Some(Vec::from_iter(circle.iter().map(name)).join(" -> "))
}

/// Extends `trail` until it is at its start again.
fn way_back<'a>(
    graph: &BTreeMap<&'a Module, BTreeSet<&'a Module>>,
    trail: Vec<&'a Module>,
    seen: &mut BTreeSet<&'a Module>,
) -> Option<Vec<&'a Module>> {
    graph[trail.last()?].iter().find_map(|&next| {
        let longer = [&trail[..], &[next]].concat();
        if next == trail[0] {
            return Some(longer);
        }
        if seen.insert(next) { way_back(graph, longer, seen) } else { None }
    })
}

/// A name that a parent re-exports counts as the parent's.
fn imports<'a>(module: &Module, modules: &'a Modules) -> BTreeSet<&'a Module> {
    let mut imported = BTreeSet::new();
    for path in paths(&modules[module]) {
        let mut reached = module.clone();
        for segment in path {
            match &*segment {
                "crate" => reached.clear(),
                "super" => drop(reached.pop()),
                "self" => {}
                _ if modules
                    .contains_key(&[&reached[..], std::slice::from_ref(&segment)].concat()) =>
                {
                    reached.push(segment)
                }
                _ => break,
            }
        }
        imported.extend(modules.keys().find(|known| **known == reached && *known != module));
    }
    imported
}

/// Every path of two or more segments outside comments and tests, with `a::{b, c}` written out.
fn paths(source: &str) -> Vec<Vec<String>> {
    let code = source.split("#[cfg(test)]").next().unwrap_or_default();
    let lines: Vec<&str> = code.lines().filter(|line| !line.trim().starts_with("//")).collect();
    let is_in_path = |c: char| c.is_alphanumeric() || "_:*".contains(c);
    // For each open brace, the path before it.
    let mut prefixes: Vec<String> = Vec::new();
    let mut paths = Vec::new();
    for piece in lines.join("\n").split_inclusive(|c| !is_in_path(c)) {
        let word = piece.trim_end_matches(|c| !is_in_path(c));
        let path = prefixes.last().cloned().unwrap_or_default() + word;
        if piece.ends_with('{') {
            prefixes.push(if word.ends_with("::") { path } else { String::new() });
            continue;
        }
        if !word.is_empty() && path.contains("::") {
            paths.push(path.split("::").map(str::to_owned).collect());
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

#[test]
fn circles_are_found_however_they_are_written() {
    let circle = |files: [&str; 3]| {
        let names = [vec![], vec!["a".to_owned()], vec!["b".to_owned()]];
        find_circle(&names.into_iter().zip(files.map(str::to_owned)).collect())
    };
    assert_eq!(circle(["pub use a::A;", "use crate::b::B;", "// crate::a::A"]), None);
    let with_parent = circle(["pub use a::A;", "use crate::{b::B, Error};", ""]);
    assert_eq!(with_parent.unwrap(), "crate -> crate::a -> crate");
    let of_siblings = circle(["", "use super::{b::{B, C}};", "fn f() { crate::a::g() }"]);
    assert_eq!(of_siblings.unwrap(), "crate::a -> crate::b -> crate::a");
}
