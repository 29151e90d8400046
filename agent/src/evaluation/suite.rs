//! The kernels to evaluate on.

use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use warpsmith_error::Error;

static SUITE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/suite");

/// The `.cu` files that `paths` name or hold. With no paths, warpsmith's own suite, written under `out`.
pub fn suite_files(paths: &[PathBuf], out: &Path) -> Result<Vec<PathBuf>, Error> {
    let own = [out.join("suite")];
    if paths.is_empty() {
        let written = fs::create_dir_all(&own[0]).and_then(|()| SUITE.extract(&own[0]));
        written.map_err(|cause| Error::Write { path: own[0].clone(), cause })?;
    }
    let mut files = Vec::new();
    for path in if paths.is_empty() { &own } else { paths } {
        if path.is_file() {
            files.push(path.clone());
            continue;
        }
        let entries = fs::read_dir(path)
            .map_err(|error| Error::Usage(format!("cannot read {}: {error}", path.display())))?;
        let inside = entries.filter_map(|entry| Some(entry.ok()?.path()));
        files.extend(inside.filter(|file| file.extension().is_some_and(|it| it == "cu")));
    }
    files.sort();
    files.dedup();
    if files.is_empty() {
        Err(Error::Usage("there is no .cu file to evaluate".into()))
    } else {
        Ok(files)
    }
}
