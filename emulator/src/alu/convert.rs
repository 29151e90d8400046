//! `cvt`.

use super::Scalar;
use super::float::clamp;
use super::rounding::{Format, Mode, from_integer};
use crate::opcode::Opcode;

pub(super) fn decode(opcode: &mut Opcode) -> Option<Scalar> {
    let (to, from) = (opcode.take_scalar_type()?, opcode.take_scalar_type()?);
    let saturates = opcode.take("sat");
    let flushes = opcode.take("ftz");
    let flush = move |format: Format, bits| {
        if flushes && format == Format::F32 { format.flush(bits) } else { bits }
    };
    let whole = opcode.take_with(|modifier| Mode::parse(modifier.strip_suffix('i')?));
    let mode = opcode.take_with(Mode::parse).unwrap_or(Mode::Nearest);
    Some(match (Format::of(to), Format::of(from)) {
        (None, None) if saturates => {
            Scalar::new(to, &[from], move |[a, ..]| to.saturate(from.integer(a)))
        }
        (None, None) => Scalar::new(to, &[from], |[a, ..]| a),
        (None, Some((source, false))) => {
            let whole = whole?;
            // A NaN becomes zero, or just the top bit if either type has 64 bits.
            let nan =
                if source == Format::F64 || to.bits() == 64 { 1 << (to.bits() - 1) } else { 0 };
            Scalar::new(to, &[from], move |[a, ..]| match source.decode(flush(source, a)) {
                value if value.is_nan() => nan,
                value => to.saturate(whole.to_integer(value) as i128),
            })
        }
        (Some((target, false)), None) => Scalar::new(to, &[from], move |[a, ..]| {
            let value = from.integer(a);
            from_integer(if saturates { value.clamp(0, 1) } else { value }, target, mode)
        }),
        (Some((target, is_packed)), Some((source, false))) => {
            let rectifies = opcode.take("relu");
            let convert = move |bits| {
                let value = source.decode(flush(source, bits));
                let value = whole.map_or(value, |whole| whole.to_integer(value));
                flush(target, target.encode(clamp(value, saturates, rectifies), mode))
            };
            if is_packed {
                Scalar::new(to, &[from, from], move |[a, b, ..]| convert(a) << 16 | convert(b))
            } else {
                Scalar::new(to, &[from], move |[a, ..]| convert(a))
            }
        }
        _ => return None,
    })
}
