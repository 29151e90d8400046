//! Read-modify-write operations.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Words;
use crate::alu::rounding::{Format, Mode};
use crate::lanes::join;
use crate::program::AtomicOp;
use crate::types::Type;

/// Memory is made of 32-bit words, so accesses that must be atomic over 64 bits take this lock.
pub(super) fn lock_wide_accesses() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The `bytes` at `offset`, which is a multiple of them or of four.
pub(super) fn read(words: &Words, offset: usize, bytes: u32) -> u64 {
    let [first, last] = [offset, offset + bytes as usize - 1].map(|at| words[at / 4].load(Relaxed));
    Type::Unsigned(8 * bytes).extend(join(first, last) >> (offset % 4 * 8))
}

/// Replaces the `bytes` at `offset` by `change` of them, and returns what they were. For 8 bytes the
/// caller holds the lock, if other cores can see them.
#[inline]
pub(super) fn update(words: &Words, offset: usize, bytes: u32, change: impl Fn(u64) -> u64) -> u64 {
    let word = &words[offset / 4];
    if bytes == 8 {
        let high = &words[offset / 4 + 1];
        let old = join(word.load(Relaxed), high.load(Relaxed));
        let new = change(old);
        word.store(new as u32, Relaxed);
        high.store((new >> 32) as u32, Relaxed);
        return old;
    }
    let (shift, field) = (offset % 4 * 8, u32::MAX >> (32 - 8 * bytes));
    let replace = |old: u32| {
        old & !(field << shift) | (change((old >> shift & field).into()) as u32 & field) << shift
    };
    (word.update(AcqRel, Acquire, replace) >> shift & field).into()
}

/// What memory holds after the operation. In global memory, float addition flushes subnormals.
#[inline]
pub(super) fn combine(
    operation: AtomicOp,
    ty: Type,
    old: u64,
    [a, b]: [u64; 2],
    is_global: bool,
) -> u64 {
    let (old, a) = (ty.extend(old), ty.extend(a));
    match operation {
        AtomicOp::Add => match Format::of(ty) {
            None => old.wrapping_add(a),
            Some((format, is_packed)) => {
                let flush = |bits| {
                    if is_global && format == Format::F32 { format.flush(bits) } else { bits }
                };
                let add =
                    |x, y| {
                        flush(format.encode(
                            format.decode(flush(x)) + format.decode(flush(y)),
                            Mode::Nearest,
                        ))
                    };
                if is_packed { add(old, a) | add(old >> 16, a >> 16) << 16 } else { add(old, a) }
            }
        },
        AtomicOp::Min => ty.integer(old).min(ty.integer(a)) as u64,
        AtomicOp::Max => ty.integer(old).max(ty.integer(a)) as u64,
        AtomicOp::Increment if old >= a => 0,
        AtomicOp::Increment => old + 1,
        AtomicOp::Decrement if old == 0 || old > a => a,
        AtomicOp::Decrement => old - 1,
        AtomicOp::And => old & a,
        AtomicOp::Or => old | a,
        AtomicOp::Xor => old ^ a,
        AtomicOp::Exchange => a,
        AtomicOp::CompareAndSwap if old == a => b,
        AtomicOp::CompareAndSwap => old,
    }
}
