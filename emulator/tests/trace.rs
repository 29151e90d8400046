//! What a traced launch reports.

mod support;

use support::{Run, address_of, compile};
use warpsmith_emulator::TracedKind::{Atomic, Load, Store};
use warpsmith_emulator::TracedSpace::{Global, Shared};

#[test]
fn accesses_come_in_order_with_their_calls_and_addresses() {
    let module = compile("kernels/trace.cu");
    let (mut heard, mut lanes, mut sites, mut sectors) = (Vec::new(), Vec::new(), Vec::new(), 0);
    let outcome = Run::new(&module, "reverse", 2, 64).zeros(128).zeros(2).trace(|access| {
        let own = access.positions.iter().filter(|at| at.file.ends_with("trace.cu"));
        let lines: Vec<u32> = own.map(|at| at.line).collect();
        heard.push((access.block[0], access.warp, access.phase, access.space, access.kind, lines));
        lanes.push(access.lanes().collect::<Vec<_>>());
        sites.push(access.site.to_vec());
        if (access.space, access.kind) == (Global, Load) {
            assert_eq!((access.array, access.bytes), ("a", 4));
            sectors += u64::from(access.sectors);
        }
    });
    let of_block = |block| {
        [
            (block, 0, 0, Global, Load, vec![1, 6]),
            (block, 0, 0, Shared, Store, vec![6]),
            (block, 1, 0, Global, Load, vec![1, 6]),
            (block, 1, 0, Shared, Store, vec![6]),
            (block, 0, 1, Shared, Load, vec![8]),
            (block, 0, 1, Global, Atomic, vec![8]),
        ]
    };
    assert_eq!(heard, [of_block(0), of_block(1)].concat());
    let first_alike = sites.iter().filter_map(|site| sites.iter().position(|other| other == site));
    assert_eq!(Vec::from_iter(first_alike), [0, 1, 0, 1, 4, 5].repeat(2));
    assert_eq!(lanes[2][5], (5, address_of(0) + 8 * 37));
    assert_eq!(lanes[4], [(0, 252), (1, 248), (2, 244)]);
    assert_eq!(lanes[11], [0, 1, 2].map(|lane| (lane, address_of(1) + 4)));
    assert_eq!((sectors, outcome.counters.global_load_sectors), (32, 32));
}
