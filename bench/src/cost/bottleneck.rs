//! What limits a launch, and what would help, in words that a programmer or a model can act on.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bottleneck {
    Launch,
    SmallBlocks,
    IdleSms,
    StoreOrder,
    FewThreads,
    FewLoadsInFlight,
    Dependences,
    Fp32,
    Issue,
    Fp64,
    SpecialFunctions,
    TensorCores,
    BankConflicts,
    SharedTraffic,
    LocalMemory,
    Atomics,
    Uncoalesced,
    GlobalRequests,
    L2Reads,
    L2Writes,
    DramRereads,
    Dram,
    ConstantMemory,
}

/// Each with its description and its remedy, in the order of declaration.
const WORDS: [(Bottleneck, &str, &str); 23] = [
    (
        Bottleneck::Launch,
        "the cost of a launch",
        "No change inside the kernel can gain much; only fewer launches can.",
    ),
    (
        Bottleneck::SmallBlocks,
        "the number of blocks, each with little work",
        "Launch fewer blocks: make them larger, or give each thread several elements.",
    ),
    (
        Bottleneck::IdleSms,
        "too few blocks: most SMs are idle",
        "Spread the work over more blocks: use smaller tiles, or give a loop's rounds to other threads.",
    ),
    (
        Bottleneck::StoreOrder,
        "memory latency: each load waits behind a store that may overlap it",
        "Keep running values in registers and store them once, or declare the pointers `__restrict__`; and use more threads if there are few.",
    ),
    (
        Bottleneck::FewThreads,
        "latency: too few threads, each with long serial work",
        "Use more threads: put a parallel loop on the grid, or split a reduction over a warp or a block.",
    ),
    (
        Bottleneck::FewLoadsInFlight,
        "memory latency: too few loads in flight",
        "Give each thread several independent or 128-bit loads before their first use, or load the next tile ahead.",
    ),
    (
        Bottleneck::Dependences,
        "the latency of dependent instructions and barriers",
        "Give each thread independent work, use fewer barriers, or let more blocks fit on an SM.",
    ),
    (
        Bottleneck::Fp32,
        "FP32 arithmetic",
        "It is near the GPU's peak; only less arithmetic gains much.",
    ),
    (
        Bottleneck::Issue,
        "instruction issue",
        "Spend fewer instructions on indices, tests and loads: several results for each thread, wider accesses, no division in loops.",
    ),
    (Bottleneck::Fp64, "FP64 arithmetic", "Look for double constants and functions in float code."),
    (
        Bottleneck::SpecialFunctions,
        "divisions, transcendental functions and conversions",
        "Compute each of them once, outside loops.",
    ),
    (
        Bottleneck::TensorCores,
        "the tensor cores",
        "It is near their peak; only less arithmetic gains much.",
    ),
    (
        Bottleneck::BankConflicts,
        "bank conflicts in shared memory",
        "Pad the tile's rows, or let neighbouring lanes reach neighbouring words.",
    ),
    (
        Bottleneck::SharedTraffic,
        "shared memory traffic",
        "Use each loaded value more often: a larger tile of results in each thread's registers, read with 128-bit loads.",
    ),
    (
        Bottleneck::LocalMemory,
        "local memory: spilled registers, or arrays indexed at run time",
        "Keep fewer values live, and unroll the loops that index a thread's arrays.",
    ),
    (
        Bottleneck::Atomics,
        "atomics on few addresses",
        "Combine values within a warp or block first, and issue one atomic for each.",
    ),
    (
        Bottleneck::Uncoalesced,
        "uncoalesced global accesses",
        "Let neighbouring lanes reach neighbouring addresses: swap the thread axes, give a row to a warp, or go through a shared tile.",
    ),
    (
        Bottleneck::GlobalRequests,
        "the number of global loads and stores",
        "Reuse loaded values from registers or a shared tile, and use 128-bit accesses.",
    ),
    (
        Bottleneck::L2Reads,
        "reads from L2",
        "Blocks load the same data again: give each a larger tile.",
    ),
    (
        Bottleneck::L2Writes,
        "writes to L2",
        "Keep running values in registers, and store each result once.",
    ),
    (
        Bottleneck::DramRereads,
        "DRAM bandwidth, spent on reading the same data again",
        "Finish with each piece of data while it is in a cache: larger tiles, or fused passes.",
    ),
    (Bottleneck::Dram, "DRAM bandwidth", "Each byte moves about once, so little is left to gain."),
    (
        Bottleneck::ConstantMemory,
        "constant memory: lanes read different addresses, or more than its 2 KiB cache holds",
        "Stage the table in shared memory, or read it from global memory.",
    ),
];

impl Bottleneck {
    /// It follows "limited by", and is how an estimate stores its bottleneck.
    pub fn description(self) -> &'static str {
        WORDS[self as usize].1
    }

    pub fn remedy(self) -> &'static str {
        WORDS[self as usize].2
    }

    pub(super) fn with_description(description: &str) -> Option<Self> {
        WORDS.iter().find(|words| words.1 == description).map(|words| words.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_is_found_again_by_its_description() {
        for (bottleneck, ..) in WORDS {
            assert_eq!(Bottleneck::with_description(bottleneck.description()), Some(bottleneck));
        }
    }
}
