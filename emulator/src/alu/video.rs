//! Arithmetic on the bytes or half-words of a register: the SIMD video instructions, and `s16x2`.

use super::Scalar;
use crate::opcode::Opcode;
use crate::types::Type;

type Operation = fn(i64, i64) -> i64;

pub(super) fn decode(opcode: &mut Opcode) -> Option<Scalar> {
    let (name, bits) = match opcode.name.strip_prefix('v')? {
        name if name.ends_with('4') => (name.strip_suffix('4')?, 8),
        name => (name.strip_suffix('2')?, 16),
    };
    let mut field = || Some(part_type(opcode.take_any(&["s32", "u32"])?, bits));
    let result = if name == "set" { Type::Unsigned(bits) } else { field()? };
    let (left, right) = (field()?, field()?);
    let operation = if name == "set" { opcode.take_with(comparison)? } else { arithmetic(name)? };
    let accumulates = opcode.take("add");
    let saturates = !accumulates && opcode.take("sat");
    Some(Scalar::new(Type::U32, &[Type::U32; 3], move |[a, b, c, _]| {
        let parts = parts([(left, a), (right, b)], operation);
        if accumulates {
            return parts.fold(c, u64::wrapping_add_signed);
        }
        pack(
            bits,
            parts.map(|part| if saturates { result.saturate(part.into()) as i64 } else { part }),
        )
    }))
}

pub(super) fn decode_half_words(opcode: &mut Opcode) -> Option<Scalar> {
    let ty = part_type(opcode.take_any(&["s16x2", "u16x2"])?, 16);
    let operation =
        arithmetic(opcode.name).filter(|_| ["add", "min", "max"].contains(&opcode.name))?;
    let floor = if opcode.name != "add" && opcode.take("relu") { 0 } else { i64::MIN };
    Some(Scalar::new(Type::U32, &[Type::U32; 2], move |[a, b, ..]| {
        pack(16, parts([(ty, a), (ty, b)], operation).map(|part| part.max(floor)))
    }))
}

fn part_type(name: &str, bits: u32) -> Type {
    if name.starts_with('s') { Type::Signed(bits) } else { Type::Unsigned(bits) }
}

fn parts(sources: [(Type, u64); 2], operation: Operation) -> impl Iterator<Item = i64> {
    (0..32).step_by(sources[0].0.bits() as usize).map(move |shift| {
        let [a, b] = sources.map(|(ty, word)| ty.extend(word >> shift) as i64);
        operation(a, b)
    })
}

fn pack(bits: u32, parts: impl Iterator<Item = i64>) -> u64 {
    let place =
        |(part, index): (i64, u32)| Type::Unsigned(bits).extend(part as u64) << (index * bits);
    parts.zip(0..).map(place).sum()
}

fn arithmetic(name: &str) -> Option<Operation> {
    Some(match name {
        "add" => |a, b| a + b,
        "sub" => |a, b| a - b,
        "avrg" => |a, b| (a + b + i64::from(a + b >= 0)) >> 1,
        "absdiff" => |a, b| (a - b).abs(),
        "min" => i64::min,
        "max" => i64::max,
        _ => return None,
    })
}

fn comparison(name: &str) -> Option<Operation> {
    Some(match name {
        "eq" => |a, b| (a == b).into(),
        "ne" => |a, b| (a != b).into(),
        "lt" => |a, b| (a < b).into(),
        "le" => |a, b| (a <= b).into(),
        "gt" => |a, b| (a > b).into(),
        "ge" => |a, b| (a >= b).into(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_computed_apart() {
        for (opcode, expected) in [
            ("vadd4.u32.u32.u32", 0x0000_7f05),
            ("vadd4.u32.u32.u32.sat", 0xffff_ff05),
            ("vadd4.s32.s32.s32.sat", 0x0080_8005),
            ("vabsdiff4.u32.u32.u32.add", 254 + 127 + 1 + 1000),
            ("vavrg4.s32.s32.s32", 0x0080_bf03),
            ("vset4.s32.s32.lt", 0x0100_0101),
            ("vmax2.u32.u32.u32", 0xff80_ff03),
            ("min.s16x2", 0xff80_8002),
            ("max.s16x2.relu", 0x0180_0000),
        ] {
            let scalar = Scalar::decode(opcode).expect(opcode);
            assert_eq!(
                (scalar.evaluate)([0xff80_8002, 0x0180_ff03, 1000, 0]),
                expected,
                "{opcode}"
            );
        }
    }
}
