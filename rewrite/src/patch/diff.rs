//! Unified diffs that `git apply` and `patch -p1` take.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use similar::{ChangeTag, TextDiff};

/// The diff of the file at relative `path`; empty if nothing changed. It has no `diff --git` line,
/// with which `git apply` in a subfolder would change nothing and still succeed.
pub fn unified_diff(path: &Path, old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut patch = Vec::new();
    if old == new {
        return patch;
    }
    let name = path.as_os_str().as_bytes();
    // A tab ends a name that has spaces.
    let end: &[u8] = if name.contains(&b' ') { b"\t\n" } else { b"\n" };
    patch.extend([b"--- a/", name, end, b"+++ b/", name, end].concat());
    let [old, new] =
        [old, new].map(|text| text.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
    let diff =
        TextDiff::configure().algorithm(similar::Algorithm::Patience).diff_slices(&old, &new);
    for hunk in diff.unified_diff().iter_hunks() {
        patch.extend(format!("{}\n", hunk.header()).bytes());
        for change in hunk.iter_changes() {
            patch.push(match change.tag() {
                ChangeTag::Equal => b' ',
                ChangeTag::Delete => b'-',
                ChangeTag::Insert => b'+',
            });
            patch.extend(change.value());
            if !change.value().ends_with(b"\n") {
                patch.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
    patch
}

/// For each line of `file` that comes from `code`, its number and that of the line of `code`.
#[doc(hidden)]
pub fn lines_from(code: &str, file: &[u8]) -> BTreeMap<u32, u32> {
    let file = String::from_utf8_lossy(file);
    let [code, file] = [code, &file].map(|text| Vec::from_iter(text.lines().map(str::trim)));
    let diff =
        TextDiff::configure().algorithm(similar::Algorithm::Patience).diff_slices(&code, &file);
    let pair = |change: similar::Change<_>| {
        Some((change.new_index()? as u32 + 1, change.old_index()? as u32 + 1))
    };
    diff.iter_all_changes().filter_map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::{fs, process::Command};

    fn text() -> impl Strategy<Value = Vec<u8>> {
        let lines: [&[u8]; 7] = [b"a\n", b"b\n", b"\n", b"c\r\n", b"caf\xE9\n", b"-- x\n", b"end"];
        prop::collection::vec(prop::sample::select(lines.to_vec()), 1..25)
            .prop_map(|lines| lines.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 60, ..ProptestConfig::default() })]

        #[test]
        fn git_turns_the_old_text_into_the_new(old in text(), new in text()) {
            prop_assume!(old != new);
            let folder = tempfile::tempdir().unwrap();
            let name = Path::new("my k\u{e9}rnel.cu");
            fs::write(folder.path().join(name), &old).unwrap();
            fs::write(folder.path().join("p"), unified_diff(name, &old, &new)).unwrap();
            let git = Command::new("git").args(["apply", "p"]).current_dir(&folder).output().unwrap();
            prop_assert!(git.status.success(), "{git:?}");
            prop_assert_eq!(fs::read(folder.path().join(name)).unwrap(), new);
        }
    }
}
