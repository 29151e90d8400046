//! The emulator's own part of the address space, above the caller's regions.

/// The high word of a generic address in shared memory.
pub(crate) const SHARED_WINDOW: u32 = 0x1_0000;
/// The high word of a generic address in local memory.
pub(crate) const LOCAL_WINDOW: u32 = 0x1_0001;
/// Where the kernel's parameters lie.
pub(crate) const PARAMS: u64 = 0x1_0002 << 32;
/// The local address of a thread's first byte. Not zero, so that a null pointer faults.
pub(crate) const STACK_BASE: u32 = 0x10_0000;

/// A shared address is a slot, one for each array, above a biased offset into the block's memory. So
/// banks and alignment are those of a packed layout, yet an overrun does not reach the next array.
const SLOT_SHIFT: u32 = 20;
const SLOT_BIAS: u32 = 1 << (SLOT_SHIFT - 2);

/// The words by which the blocks of a cooperative launch synchronize.
pub(crate) const GRID_WORKSPACE: u64 = 0x1_0004 << 32;

pub(crate) fn of_function(index: usize) -> u64 {
    0x1_0003 << 32 | ((index as u64) * 16)
}

/// Where a module variable can always be reached, whether or not the caller gave it a region.
pub(crate) fn of_variable(index: usize) -> u64 {
    (0x2_0000 + 0x100 * index as u64) << 32
}

pub(crate) fn of_shared(array: usize, offset: u32) -> u32 {
    ((array as u32 + 1) << SLOT_SHIFT).wrapping_add(SLOT_BIAS).wrapping_add(offset)
}

/// The array whose slot holds a shared address.
#[inline(always)]
pub(crate) fn shared_array(address: u32) -> usize {
    ((address >> SLOT_SHIFT) as usize).wrapping_sub(1)
}

#[inline(always)]
pub(crate) fn shared_offset(address: u32) -> u32 {
    (address & ((1 << SLOT_SHIFT) - 1)).wrapping_sub(SLOT_BIAS)
}
