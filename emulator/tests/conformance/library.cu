// Cooperative groups and cub.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "harness.cuh"

namespace cg = cooperative_groups;

KERNEL(library_cooperative_groups) {
    cg::thread_block block = cg::this_thread_block();
    auto warp = cg::tiled_partition<32>(block);
    auto eight = cg::tiled_partition<8>(block);
    t.put(cg::reduce(warp, t.a, cg::plus<u32>())), t.put(cg::reduce(eight, t.A, cg::greater<u64>()));
    t.put(cg::inclusive_scan(eight, t.b)), t.put(eight.shfl_xor(t.c, 3)), t.put(eight.ballot(t.d & 1));
    auto alike = cg::labeled_partition(warp, t.a % 3);
    t.put(alike.size()), t.put(alike.thread_rank()), t.put(cg::reduce(alike, t.b, cg::bit_xor<u32>()));
    block.sync();
}

KERNEL(library_cub) {
    using Reduce = cub::BlockReduce<u64, 128>;
    using Scan = cub::BlockScan<u32, 128>;
    using Sort = cub::BlockRadixSort<u32, 128, 2>;
    using WarpReduce = cub::WarpReduce<u32, 16>;
    __shared__ Reduce::TempStorage reducing;
    __shared__ Scan::TempStorage scanning;
    __shared__ Sort::TempStorage sorting;
    __shared__ WarpReduce::TempStorage halves[8];
    u64 total = Reduce(reducing).Sum(t.A);
    t.put(threadIdx.x == 0 ? total : 0);
    u32 before;
    Scan(scanning).ExclusiveSum(t.b, before);
    t.put(before);
    u32 keys[2] = {t.c, t.d};
    Sort(sorting).Sort(keys);
    t.put(keys[0]), t.put(keys[1]);
    u32 partial = WarpReduce(halves[threadIdx.x / 16]).Sum(t.a);
    t.put(threadIdx.x % 16 == 0 ? partial : 0);
}
