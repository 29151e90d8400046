//! Instructions that compute a register from registers.
//!
//! Each has a one-lane definition in its family's file. The frequent ones also have a 32-lane form in
//! `vector`, which a test holds to that definition.

mod bits;
mod compare;
mod convert;
mod float;
mod integer;
pub(crate) mod rounding;
mod vector;
mod video;

pub(crate) use integer::with_carry;

use crate::lanes::{Lanes, Mask, join, lanes_of};
use crate::opcode::Opcode;
use crate::program::Row;
use crate::types::Type;

/// Runs over a warp's registers, given the rows written, the rows read and the active lanes.
pub(crate) type Compute = Box<dyn Fn(&mut [Lanes], &[Row], &[Row], Mask) + Send + Sync>;

/// What an instruction does in one lane. Sources arrive extended to 64 bits by their types.
pub(crate) struct Scalar {
    pub(crate) result: Type,
    pub(crate) sources: Vec<Type>,
    evaluate: Box<dyn Fn([u64; 4]) -> u64 + Send + Sync>,
}

impl Scalar {
    pub(crate) fn new(
        result: Type,
        sources: &[Type],
        evaluate: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static,
    ) -> Self {
        Self { result, sources: sources.to_vec(), evaluate: Box::new(evaluate) }
    }

    /// `None` if the instruction is not arithmetic, or has a modifier that is not implemented.
    pub(crate) fn decode(text: &str) -> Option<Self> {
        let opcode = &mut Opcode::new(text);
        let scalar = match opcode.name {
            "cvt" => convert::decode(opcode),
            "set" | "setp" | "selp" | "slct" | "testp" => compare::decode(opcode),
            name if name.starts_with('v') => video::decode(opcode),
            _ if opcode.text.contains(".s16x2") || opcode.text.contains(".u16x2") => {
                video::decode_half_words(opcode)
            }
            _ => match opcode.take_scalar_type()? {
                ty if ty.is_float() => float::decode(opcode, ty),
                ty => bits::decode(opcode, ty).or_else(|| integer::decode(opcode, ty)),
            },
        };
        scalar.filter(|_| opcode.is_spent())
    }

    /// The 32-lane form of the instruction `text` if there is one, or else a loop over lanes.
    pub(crate) fn compile(self, text: &str, result_rows: usize) -> Compute {
        let fits = result_rows == self.result.words();
        vector::find(text).filter(|_| fits).unwrap_or_else(|| self.lane_by_lane())
    }

    pub(crate) fn lane_by_lane(self) -> Compute {
        Box::new(move |rows, defs, uses, mask| {
            let mut inputs = [[0; 4]; 32];
            let mut next = 0;
            for (source, ty) in self.sources.iter().enumerate() {
                let (low, high) =
                    (&rows[uses[next].index()], &rows[uses[next + ty.words() - 1].index()]);
                next += ty.words();
                for (lane, input) in inputs.iter_mut().enumerate() {
                    input[source] = ty.extend(join(low[lane], high[lane]));
                }
            }
            for lane in lanes_of(mask) {
                let value = self.result.extend((self.evaluate)(inputs[lane]));
                for (row, word) in defs.iter().zip([value as u32, (value >> 32) as u32]) {
                    rows[row.index()][lane] = word;
                }
            }
        })
    }
}
