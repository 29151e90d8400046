//! Follows terms through the integer instructions that pack, unpack and scale floats.

use std::array::from_fn;

use super::term::{Slots, Tracked};
use crate::operation::{Operation, Verb};

pub(super) fn follow(operation: Operation, operands: &[Tracked; 4], result_bits: u64) -> Slots {
    let [a, b, c, d] = operands;
    let in_slots = |bits: &Tracked| bits.bits.is_multiple_of(16).then_some(bits.bits as usize / 16);
    let slot_of_a = |slot: usize| a.slots.get(slot).copied().flatten();
    let slots = match operation.verb {
        Verb::Convert => Some(a.slots),
        Verb::ShiftLeft => in_slots(b).map(|by| from_fn(|slot| slot_of_a(slot.checked_sub(by)?))),
        Verb::ShiftRight => in_slots(b).map(|by| from_fn(|slot| slot_of_a(slot + by))),
        Verb::ExtractBits => in_slots(b).zip(in_slots(c)).map(|(start, length)| {
            from_fn(|slot| if slot < length { slot_of_a(start + slot) } else { None })
        }),
        Verb::InsertBits => in_slots(c).zip(in_slots(d)).map(|(start, length)| {
            let field = start..start + length;
            from_fn(
                |slot| if field.contains(&slot) { a.slots[slot - start] } else { b.slots[slot] },
            )
        }),
        Verb::PermuteBytes => Some(permuted(a, b, c.bits)),
        Verb::And | Verb::Logic | Verb::Add | Verb::Subtract => Some(kept(operands, result_bits)),
        _ => None,
    };
    let mut slots = slots.unwrap_or_default();
    slots[operation.result.bits() as usize / 16..].fill(None);
    slots
}

fn permuted(low: &Tracked, high: &Tracked, selector: u64) -> Slots {
    let pick = |selectors: u64| match selectors & 0xff {
        0x10 => low.slots[0],
        0x32 => low.slots[1],
        0x54 => high.slots[0],
        0x76 => high.slots[1],
        _ => None,
    };
    [pick(selector), pick(selector >> 8), None, None]
}

/// The terms of the floats that came through with no change but to their sign, or else to their exponent.
fn kept(operands: &[Tracked; 4], result_bits: u64) -> Slots {
    // The bits of a word that are fraction both in a float and in the high word of a double.
    const FRACTION: u64 = (1 << 20) - 1;
    from_fn(|slot| {
        let keeping = |bits: u64| {
            let unchanged = operands.iter().filter(|it| (it.bits ^ result_bits) & bits == 0);
            unchanged.filter_map(|operand| operand.slots[slot]).next()
        };
        let is_upper = slot % 2 == 1;
        keeping(0x7fff << (16 * slot))
            .or_else(|| if is_upper { keeping(FRACTION << (16 * (slot - 1))) } else { None })
    })
}
