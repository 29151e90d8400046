//! Finds the files that clang's record names. It names them as debug information does, which is
//! after `-ffile-prefix-map`, and without the folders that they share with the current one.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};

use super::Compile;
use crate::Entry;

/// A name that leads to no file, as one from `#line` may, stays as it is.
pub(super) fn restore(compile: &Compile<'_>, entry: &mut Entry) {
    let maps = prefix_maps(compile);
    let real_name = |name: &String| {
        let found = candidates(name, &entry.source, &maps).into_iter().find(|it| it.is_file());
        found.map_or(name.clone(), |path| path.to_string_lossy().into_owned())
    };
    let mut known: HashMap<String, String> = HashMap::new();
    for remark in entry.remarks.iter_mut().filter(|it| !it.file.is_empty()) {
        let name = std::mem::take(&mut remark.file);
        remark.file = known.entry(name).or_insert_with_key(real_name).clone();
    }
}

/// Each `OLD=NEW`. The last one given comes first, since it is the one that clang tries first.
fn prefix_maps<'a>(compile: &Compile<'a>) -> Vec<(&'a str, &'a str)> {
    let flags = ["-ffile-prefix-map=", "-fdebug-prefix-map="];
    let map = |arg: &'a str| flags.iter().find_map(|flag| arg.strip_prefix(flag))?.split_once('=');
    compile.args.iter().rev().filter_map(|arg| map(arg.to_str()?)).collect()
}

/// The likeliest first.
fn candidates(name: &str, source: &str, maps: &[(&str, &str)]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if Path::new(source).ends_with(name) {
        paths.push(source.into());
    }
    for (old, new) in maps {
        let rest = name.strip_prefix(new);
        paths.extend(rest.map(|rest| Path::new(old).join(rest.trim_start_matches('/'))));
    }
    // clang takes the current folder from `PWD`, which may lead through a link.
    let current = [env::current_dir().ok(), env::var_os("PWD").map(PathBuf::from)];
    let folders = current.iter().flatten().flat_map(|it| it.ancestors());
    paths.extend(folders.map(|folder| folder.join(name)));
    paths
}
