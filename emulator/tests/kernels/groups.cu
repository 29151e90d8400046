#include <cooperative_groups.h>
namespace cg = cooperative_groups;

extern "C" __global__ void ranks(int* a, int is_wide) {
    cg::thread_block block = cg::this_thread_block();
    if (is_wide) cg::tiled_partition<64>(block).sync();
    block.sync();
    a[block.thread_rank()] = block.thread_rank();
}

extern "C" __global__ void rotate(int* a, int rounds) {
    cg::grid_group grid = cg::this_grid();
    for (int round = 0; round < rounds; round++) {
        int next = a[(grid.thread_rank() + 100) % grid.size()];
        grid.sync();
        a[grid.thread_rank()] = next;
        grid.sync();
    }
}
