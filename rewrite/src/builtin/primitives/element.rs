//! The type of an element of global memory, for new arrays that hold copies of it.

use warpsmith_extractor::syntax::Type;

use super::spelled_type;
use crate::builtin::ir::{Expr, Kernel, Space, Var};
use crate::builtin::study::{Root, Study};

/// A template may be given a type as large as this.
const LARGEST_NUMBER: i64 = 8;

#[derive(Clone)]
pub(crate) struct Element {
    /// The array that it is in.
    pub array: String,
    pub(super) spelled: String,
    pub(super) ty: Type,
    pub bytes: i64,
    /// In any instantiation.
    pub most_bytes: i64,
    zero: Expr,
}

impl Element {
    /// `None` unless it is a number, or one of CUDA's small types, and the same words name it in every build.
    pub(super) fn of(kernel: &Kernel, study: &Study, place: &Expr) -> Option<Self> {
        let (Root::Pointee(array) | Root::Object(array)) = study.object(place).pop_first()? else {
            return None;
        };
        let (first, is_generic) = (Expr::from(&array).at(0), kernel.setting.has_type_parameters());
        let spelled = match first.ty.name == place.ty.name {
            true => spelled_type(kernel, &first),
            false => (!is_generic).then(|| place.ty.name.clone())?,
        };
        let bytes = i64::from(place.ty.bytes().filter(|_| !place.ty.is_volatile)?);
        let is_plain = place.ty.is_number()
            && (!is_generic || spelled == place.ty.name || spelled.contains(' '));
        Some(Self {
            array: array.name.clone(),
            zero: if is_plain {
                0.into()
            } else {
                Expr::literal(&format!("{spelled}()"), &place.ty)
            },
            most_bytes: if is_generic && !is_plain { bytes.max(LARGEST_NUMBER) } else { bytes },
            ty: place.ty.clone(),
            spelled,
            bytes,
        })
    }

    /// A new array of them. `qualifiers` go before the type, and the last of `lengths` is the innermost.
    pub(super) fn array(
        &self,
        kernel: &mut Kernel,
        wish: &str,
        qualifiers: &str,
        lengths: &[Expr],
    ) -> Var {
        let space = if qualifiers.contains("__shared__") { Space::Shared } else { Space::Register };
        let specifiers = format!("{qualifiers} {}", self.spelled);
        let one = Var::new(&kernel.local_name(wish), specifiers.trim(), &self.ty, space);
        lengths.iter().rev().fold(one, |inner, length| inner.array_of(length))
    }

    /// `value` where all `tests` hold, and elsewhere zero.
    pub(super) fn or_zero(&self, tests: &[Expr], value: Expr) -> Expr {
        if tests.is_empty() {
            value
        } else {
            Expr::all_of(tests.to_vec()).choose(value, self.zero.clone())
        }
    }
}
