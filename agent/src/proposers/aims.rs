//! Which kinds of change to ask a model for, so that requests on one kernel differ.

use warpsmith_bench::Bottleneck;
use warpsmith_rewrite::Move;

/// Each move, and how it is asked for.
const AIMS: [(Move, &str); 7] = [
    (
        Move::Tile,
        "reuse data through shared tiles, or a tile of results in each thread's registers",
    ),
    (
        Move::Interchange,
        "lay the work over the threads in another way: other axes, or a warp or block for one thread's loop",
    ),
    (Move::Vectorize, "use 128-bit loads and stores, with a path for edges and misaligned rows"),
    (Move::Coarsen, "give each thread several results, and load for all before the arithmetic"),
    (Move::Scalar, "keep repeated values in registers, and move work out of loops"),
    (Move::Block, "change the blocks' size and shape"),
    (Move::Unroll, "unroll, and load for the next round ahead of this one's arithmetic"),
];

/// For the `nth` request on a version with this `bottleneck`. The first leaves the choice to the model.
pub(super) fn aim(
    bottleneck: Option<Bottleneck>,
    only: &[Move],
    nth: usize,
) -> Option<&'static str> {
    let mut aims: Vec<_> = AIMS.iter().filter(|(it, _)| it.is_allowed_by(only)).collect();
    if nth == 0 || aims.is_empty() {
        return None;
    }
    let helpful = bottleneck.map(moves_against).unwrap_or_default();
    aims.sort_by_key(|(it, _)| !helpful.contains(it));
    let (_, instruction) = aims[(nth - 1) % aims.len()];
    Some(instruction)
}

fn moves_against(bottleneck: Bottleneck) -> &'static [Move] {
    use Move::{Block, Coarsen, Interchange, Scalar, Tile, Unroll, Vectorize};
    match bottleneck {
        Bottleneck::SmallBlocks | Bottleneck::Dependences => &[Coarsen, Block],
        Bottleneck::IdleSms => &[Tile, Interchange, Block],
        Bottleneck::StoreOrder => &[Interchange, Scalar],
        Bottleneck::FewThreads | Bottleneck::BankConflicts | Bottleneck::Atomics => &[Interchange],
        Bottleneck::FewLoadsInFlight => &[Tile, Vectorize, Coarsen, Unroll],
        Bottleneck::Issue => &[Vectorize, Coarsen],
        Bottleneck::SpecialFunctions | Bottleneck::L2Writes | Bottleneck::Dram => &[Scalar],
        Bottleneck::SharedTraffic | Bottleneck::GlobalRequests => &[Tile, Vectorize, Scalar],
        Bottleneck::LocalMemory => &[Unroll],
        Bottleneck::Uncoalesced => &[Tile, Interchange],
        Bottleneck::L2Reads | Bottleneck::DramRereads => &[Tile],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asked_for(bottleneck: Bottleneck, only: &[Move], nth: usize) -> Option<Move> {
        let instruction = aim(Some(bottleneck), only, nth)?;
        AIMS.iter().find(|aim| aim.1 == instruction).map(|aim| aim.0)
    }

    #[test]
    fn helpful_moves_come_first_and_only_allowed_ones_at_all() {
        assert_eq!(
            [0, 1, 2, 3].map(|nth| asked_for(Bottleneck::Issue, &[], nth)),
            [None, Some(Move::Vectorize), Some(Move::Coarsen), Some(Move::Tile)]
        );
        assert_eq!(asked_for(Bottleneck::Issue, &[Move::Block], 2), Some(Move::Block));
        assert_eq!(asked_for(Bottleneck::Issue, &[Move::Fuse], 2), None);
    }

    #[test]
    fn bank_conflicts_call_for_another_layout_of_threads_and_not_for_tiling() {
        assert_eq!(asked_for(Bottleneck::BankConflicts, &[], 1), Some(Move::Interchange));
    }
}
