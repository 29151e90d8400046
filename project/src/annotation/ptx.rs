//! Sorts a kernel's PTX by source line.

use std::collections::{BTreeMap, HashMap};

use warpsmith_session::WarpAccess;

use crate::analysis::entry_text;

const STATE_SPACES: [&str; 5] = ["global", "shared", "local", "const", "param"];

/// A file's number, a line and a column.
type Position = [u32; 3];

/// The instructions of each line of the kernel's own body. Inlined code counts at the line that calls
/// it, as its accesses do. What nvcc gives no line was moved up, and counts at the next.
pub(super) fn ptx_by_line(ptx: &str, symbol: &str) -> BTreeMap<u32, String> {
    let mut by_line = BTreeMap::<u32, String>::new();
    // `inlined_at` names a position, and means the latest `.loc` that had it.
    let mut own_lines = HashMap::<Position, u32>::new();
    let (mut current, mut unplaced) = (0, String::new());
    for text in entry_text(ptx, symbol).unwrap_or_default().lines().map(str::trim) {
        if let Some(own) = text.strip_prefix(".loc").and_then(position) {
            let caller = text.split_once("inlined_at").and_then(|(_, rest)| position(rest));
            let line = caller.map_or(own[1], |it| own_lines.get(&it).copied().unwrap_or(it[1]));
            own_lines.insert(own, line);
            current = line;
        } else if text.len() > 1 && !text.starts_with(['/', '.']) {
            unplaced.extend([&text.replace('\t', " "), "\n"]);
            if current != 0 {
                by_line.entry(current).or_default().push_str(&std::mem::take(&mut unplaced));
            }
        }
    }
    by_line
}

/// The emulator gives an instruction that has no line the one before it, which may touch no such memory.
/// Such an access loses its line, and is dropped if a line has one like it.
pub(super) fn place_accesses(
    mut accesses: Vec<WarpAccess>,
    ptx: &BTreeMap<u32, String>,
) -> Vec<WarpAccess> {
    for access in &mut accesses {
        let mut words = ptx.get(&access.line).into_iter().flat_map(|it| it.split([' ', '{', '\n']));
        if !words.any(|word| can_make(word, access)) {
            access.line = 0;
        }
    }
    let (mut placed, unplaced): (Vec<_>, Vec<_>) =
        accesses.into_iter().partition(|it| it.line != 0);
    for access in unplaced {
        let is_alike = |it: &WarpAccess| {
            (&it.array, &it.kind, it.bytes, it.cost)
                == (&access.array, &access.kind, access.bytes, access.cost)
        };
        if !placed.iter().any(is_alike) {
            placed.push(access);
        }
    }
    placed
}

fn can_make(opcode: &str, access: &WarpAccess) -> bool {
    let names: &[&str] = match &*access.kind {
        "load" => &["ld", "ldu", "ldmatrix", "cp", "wmma", "tex", "call"],
        "store" => &["st", "stmatrix", "cp", "wmma", "call"],
        _ => &["atom", "red", "call"],
    };
    let mut parts = opcode.split(['.', ':']);
    let is_named = parts.next().is_some_and(|name| names.contains(&name));
    let spaces: Vec<&str> = parts.filter(|it| STATE_SPACES.contains(it)).collect();
    is_named && (spaces.is_empty() || spaces.contains(&&*access.space))
}

fn position(text: &str) -> Option<Position> {
    let mut words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
    let mut number = || words.next()?.parse().ok();
    Some([number()?, number()?, number()?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_is_inlined_twice_over_counts_at_the_kernels_own_line() {
        let ptx = ".entry k() {
            .loc 1 20 5
            .loc 1 9 3, function_name $outer, inlined_at 1 20 5
            .loc 1 21 5
            add.s32 %r1, %r1, 1;
            .loc 2 4 1, function_name $inner, inlined_at 1 9 3
            ld.shared.f32 %f1, [%r1];
            }";
        let lines = ptx_by_line(ptx, "k");
        assert_eq!(Vec::from_iter(lines.keys().copied()), [20, 21]);
        assert_eq!(lines[&20], "ld.shared.f32 %f1, [%r1];\n");
    }

    #[test]
    fn a_load_that_was_moved_up_is_not_shown_at_the_line_before() {
        let ptx = ".entry k() {
            .loc 1 6 5
            ld.global.f32 %f1, [%rd1];
            .loc 1 0 5
            ld.shared.f32 %f2, [%r1];
            .loc 1 8 5
            ld.shared.f32 %f3, [%r1+4];
            }";
        let load = |(line, space): (u32, &str)| WarpAccess {
            line,
            array: space.into(),
            kind: "load".into(),
            space: space.into(),
            ..WarpAccess::default()
        };
        let traced = [(6, "global"), (6, "shared"), (8, "shared")].map(load);
        let placed = place_accesses(traced.into(), &ptx_by_line(ptx, "k"));
        let places = Vec::from_iter(placed.iter().map(|it| (it.line, &*it.space)));
        assert_eq!(places, [(6, "global"), (8, "shared")]);
    }
}
