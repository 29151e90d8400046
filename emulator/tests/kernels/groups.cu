#include <cooperative_groups.h>
namespace cg = cooperative_groups;

extern "C" __global__ void ranks(int* a, int is_wide) {
    cg::thread_block block = cg::this_thread_block();
    if (is_wide) cg::tiled_partition<64>(block).sync();
    block.sync();
    a[block.thread_rank()] = block.thread_rank();
}
