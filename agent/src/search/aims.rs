//! Which kinds of change to ask a model for, so that requests on one kernel differ.

use warpsmith_rewrite::Move;

/// Each move, the words by which a remedy points to it, and how it is asked for.
const AIMS: [(Move, &[&str], &str); 7] = [
    (
        Move::Tile,
        &["tile"],
        "reuse data through shared tiles, or a tile of results in each thread's registers",
    ),
    (
        Move::Interchange,
        &["axes", "a warp", "more threads", "other threads"],
        "lay the work over the threads in another way: other axes, or a warp or block for one thread's loop",
    ),
    (
        Move::Vectorize,
        &["128-bit", "wider"],
        "use 128-bit loads and stores, with a path for edges and misaligned rows",
    ),
    (
        Move::Coarsen,
        &["several", "independent"],
        "give each thread several results, and load for all before the arithmetic",
    ),
    (
        Move::Scalar,
        &["registers", "once"],
        "keep repeated values in registers, and move work out of loops",
    ),
    (Move::Block, &["blocks"], "change the blocks' size and shape"),
    (
        Move::Unroll,
        &["unroll", "in flight", "ahead"],
        "unroll, and load for the next round ahead of this one's arithmetic",
    ),
];

/// The `nth` request on a version that `remedy` would help. The first leaves the choice to the model.
pub(super) fn aim(remedy: &str, only: &[Move], nth: usize) -> Option<&'static str> {
    let mut aims: Vec<_> = AIMS.iter().filter(|(it, ..)| it.is_allowed_by(only)).collect();
    aims.sort_by_key(|(_, words, _)| !words.iter().any(|word| remedy.contains(word)));
    Some(aims.get(nth.checked_sub(1)?.checked_rem(aims.len())?)?.2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remedys_moves_come_first_and_only_allowed_ones_at_all() {
        let remedy = "Give each thread several independent or 128-bit loads.";
        assert_eq!(
            [0, 1, 2].map(|nth| aim(remedy, &[], nth)),
            [None, Some(AIMS[2].2), Some(AIMS[3].2)]
        );
        assert_eq!(aim(remedy, &[Move::Block], 2), Some(AIMS[5].2));
        assert_eq!(aim(remedy, &[Move::Fuse], 2), None);
    }
}
