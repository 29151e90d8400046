//! Lists what the emulator lacks for the given PTX files, with the number of files that need each thing.

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_emulator::Module;

fn main() -> std::io::Result<()> {
    let mut needed_by = BTreeMap::<String, Vec<String>>::new();
    let paths: Vec<_> = std::env::args().skip(1).collect();
    for path in &paths {
        let lacks: BTreeSet<_> = match Module::parse(&std::fs::read_to_string(path)?) {
            Ok(module) => module
                .kernels()
                .iter()
                .flat_map(|kernel| module.unsupported(kernel))
                .map(String::from)
                .collect(),
            Err(error) => [error.to_string()].into(),
        };
        lacks.into_iter().for_each(|what| needed_by.entry(what).or_default().push(path.clone()));
    }
    for (what, files) in &needed_by {
        println!("{:4} {what}, as in {}", files.len(), files[0]);
    }
    let incomplete: BTreeSet<_> = needed_by.values().flatten().collect();
    println!("{} of {} files are fully supported", paths.len() - incomplete.len(), paths.len());
    Ok(())
}
