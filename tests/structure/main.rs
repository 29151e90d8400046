//! The source keeps the shape that ARCHITECTURE.md describes.

mod imports;

use std::fs;
use std::path::{Path, PathBuf};

use imports::{Modules, find_circle};

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Adds the files under `folder`, which holds the children of the module `parent`.
fn read_modules(folder: &Path, parent: &[String], modules: &mut Modules) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        let is_parent = name == "mod" || name == "lib";
        let module = if is_parent { parent.to_vec() } else { [parent, &[name]].concat() };
        if path.is_dir() {
            read_modules(&path, &module, modules);
        } else if path.extension().is_some_and(|it| it == "rs") {
            modules.insert(module, fs::read_to_string(path).unwrap());
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for name in ["agent", "endpoint", "project", "session"] {
        let mut modules = Modules::new();
        read_modules(&repository(name).join("src"), &[], &mut modules);
        assert!(modules.len() > 1);
        assert_eq!(find_circle(&modules), None, "in {name}/");
    }
}

#[test]
fn the_loop_in_the_architecture_is_the_real_one() {
    let document = fs::read_to_string(repository("ARCHITECTURE.md")).unwrap();
    let source = fs::read_to_string(repository("agent/src/search/kernel_search.rs")).unwrap();
    let (_, rest) = document.split_once("```rust\n").unwrap();
    let (listing, _) = rest.split_once("```").unwrap();
    let unindented = |text: &str| Vec::from_iter(text.lines().map(str::trim)).join("\n");
    assert!(listing.contains("loop {") && unindented(&source).contains(&unindented(listing)));
}

#[test]
fn the_paths_in_the_architecture_exist() {
    let document = fs::read_to_string(repository("ARCHITECTURE.md")).unwrap();
    let prose = document.split("```").step_by(2);
    let quoted = prose.flat_map(|text| text.split('`').skip(1).step_by(2));
    let missing: Vec<&str> = quoted
        .filter(|it| it.contains('/') && !it.contains(' ') && !repository(it).exists())
        .collect();
    assert_eq!(missing, [""; 0]);
}
