//! Logic, shifts and bit fields.

use super::Scalar;
use crate::opcode::Opcode;
use crate::types::Type;

const U32: Type = Type::U32;

pub(super) fn decode(opcode: &mut Opcode, ty: Type) -> Option<Scalar> {
    let width = u64::from(ty.bits());
    Some(match opcode.name {
        "and" => Scalar::new(ty, &[ty, ty], |[a, b, ..]| a & b),
        "or" => Scalar::new(ty, &[ty, ty], |[a, b, ..]| a | b),
        "xor" => Scalar::new(ty, &[ty, ty], |[a, b, ..]| a ^ b),
        "not" => Scalar::new(ty, &[ty], |[a, ..]| !a),
        "cnot" => Scalar::new(ty, &[ty], |[a, ..]| (a == 0).into()),
        "lop3" => Scalar::new(ty, &[ty; 4], look_up),
        "shl" => Scalar::new(ty, &[ty, U32], |[a, by, ..]| a.unbounded_shl(by as u32)),
        "shr" => {
            Scalar::new(ty, &[ty, U32], move |[a, by, ..]| (ty.integer(a) >> by.min(64)) as u64)
        }
        "shf" => {
            let left = opcode.take_any(&["l", "r"])? == "l";
            let clamps = opcode.take_any(&["clamp", "wrap"])? == "clamp";
            Scalar::new(U32, &[U32; 3], move |[low, high, by, _]| {
                let by = if clamps { by.min(32) } else { by % 32 };
                (high << 32 | low) >> if left { 32 - by } else { by }
            })
        }
        "popc" => Scalar::new(U32, &[ty], |[a, ..]| a.count_ones().into()),
        "clz" => Scalar::new(U32, &[ty], move |[a, ..]| {
            (u64::from(a.leading_zeros()) + width).wrapping_sub(64)
        }),
        "brev" => Scalar::new(ty, &[ty], move |[a, ..]| a.reverse_bits() >> (64 - width)),
        "bfind" => {
            let as_shift = opcode.take("shiftamt");
            Scalar::new(U32, &[ty], move |[a, ..]| {
                match (if ty.integer(a) < 0 { !a } else { a }).checked_ilog2().map(u64::from) {
                    Some(position) if as_shift => width - 1 - position,
                    Some(position) => position,
                    None => u64::MAX,
                }
            })
        }
        "bfe" => Scalar::new(ty, &[ty, U32, U32], move |[a, start, length, _]| {
            let field = (ty.integer(a) >> (start & 0xff).min(64)) as u64;
            match (length as u32 & 0xff).min(64) {
                0 => 0,
                bits if ty.is_signed() => Type::Signed(bits).extend(field),
                bits => Type::Unsigned(bits).extend(field),
            }
        }),
        "bfi" => Scalar::new(ty, &[ty, ty, U32, U32], |[field, base, start, length]| {
            let start = start as u32 & 0xff;
            let mask = low_bits(length & 0xff).unbounded_shl(start);
            base & !mask | field.unbounded_shl(start) & mask
        }),
        "bmsk" => {
            let clamps = opcode.take_any(&["clamp", "wrap"])? == "clamp";
            let limit = move |count: u64| if clamps { count.min(32) } else { count % 32 };
            Scalar::new(U32, &[U32; 2], move |[start, length, ..]| {
                low_bits(limit(length)) << limit(start)
            })
        }
        "fns" => Scalar::new(U32, &[U32, U32, Type::Signed(32)], nth_set_bit),
        "prmt" => permute(opcode),
        _ => return None,
    })
}

fn low_bits(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

fn look_up([a, b, c, table]: [u64; 4]) -> u64 {
    let literal = |input: u64, wanted: u64| if wanted != 0 { input } else { !input };
    (0..8).filter(|entry| table >> entry & 1 != 0).fold(0, |result, entry| {
        result | literal(a, entry & 4) & literal(b, entry & 2) & literal(c, entry & 1)
    })
}

fn nth_set_bit([mask, base, offset, _]: [u64; 4]) -> u64 {
    let is_set = |position: &u64| *position < 32 && mask >> position & 1 != 0;
    let found = match offset as i64 {
        0 => Some(base).filter(is_set),
        up @ 1.. => (base..32).filter(is_set).nth(up as usize - 1),
        down => (0..=base.min(31)).rev().filter(is_set).nth(down.unsigned_abs() as usize - 1),
    };
    found.unwrap_or(u64::MAX)
}

fn permute(opcode: &mut Opcode) -> Scalar {
    // Each mode stands for four selectors of the general form.
    let selectors: Option<[u64; 4]> = opcode.take_with(|mode| match mode {
        "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    });
    Scalar::new(U32, &[U32; 3], move |[low, high, selector, _]| {
        let selector = selectors.map_or(selector, |table| table[selector as usize % 4]);
        let bytes = (high << 32 | low).to_le_bytes();
        let pick = |index: u32| {
            let nibble = selector >> (4 * index);
            let byte = bytes[nibble as usize % 8];
            if nibble & 8 != 0 { (byte as i8 >> 7) as u8 } else { byte }
        };
        u32::from_le_bytes([0, 1, 2, 3].map(pick)).into()
    })
}
