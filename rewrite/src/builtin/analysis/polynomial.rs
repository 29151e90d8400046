//! Addresses as sums of products, which shows how far apart two of them are at every size.

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_extractor::ArgValue;
use warpsmith_extractor::syntax::{
    Expression, ExpressionKind as Kind, Storage, TypeKind, VariableId,
};

use super::Analysis;

/// A product with more terms is left unexpanded.
const MAX_TERMS: usize = 64;

/// The coefficient of each product of factors. No coefficient is zero.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Polynomial(BTreeMap<Vec<Factor>, i64>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Factor {
    /// One of the variables that the caller varies.
    Free(VariableId),
    /// A size, a macro, a pointer, or an operation that is no sum or product.
    Opaque { key: String, uses: BTreeSet<VariableId>, recorded: Option<i64>, kind: OpaqueKind },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum OpaqueKind {
    /// Positive, though another build may change it: a macro, or the length of an array's rows.
    Size,
    /// It is loaded from an array that the kernel writes.
    Output,
    Other,
}

impl Polynomial {
    /// What raising `variable` by one adds, if that is the same for all its values.
    pub(crate) fn slope(&self, variable: VariableId) -> Option<Self> {
        let mut slope = Self::default();
        for (factors, &coefficient) in &self.0 {
            let (own, rest): (Vec<_>, Vec<_>) =
                factors.iter().cloned().partition(|factor| factor.uses(variable));
            match own[..] {
                [] => {}
                [Factor::Free(_)] => slope.add_term(rest, coefficient),
                _ => return None,
            }
        }
        Some(slope)
    }

    /// The slope, if it is the same number in every build.
    pub(crate) fn stride(&self, variable: VariableId) -> Option<i64> {
        self.slope(variable)?.as_constant()
    }

    /// `self + times * other`
    pub(crate) fn plus(&self, times: i64, other: &Self) -> Self {
        let mut sum = self.clone();
        for (factors, coefficient) in &other.0 {
            sum.add_term(factors.clone(), coefficient.wrapping_mul(times));
        }
        sum
    }

    /// `self - other`, if that is the same number in every build.
    pub(crate) fn distance_from(&self, other: &Self) -> Option<i64> {
        self.plus(-1, other).as_constant()
    }

    pub(crate) fn as_constant(&self) -> Option<i64> {
        self.0.keys().all(Vec::is_empty).then(|| self.0.values().sum())
    }

    /// Whether, in the recorded launch, this is a multiple of `divisor` wherever `variable` is.
    /// Terms whose value is not known are taken to be.
    pub(crate) fn is_recorded_multiple(&self, divisor: i64, variable: VariableId) -> bool {
        let mut sums: BTreeMap<Vec<VariableId>, i64> = BTreeMap::new();
        for (factors, &coefficient) in &self.0 {
            let (mut free, mut value) = (Vec::new(), coefficient);
            for factor in factors {
                match factor {
                    Factor::Free(id) => free.push(*id),
                    Factor::Opaque { recorded, .. } => {
                        value = value.wrapping_mul(recorded.unwrap_or(0));
                    }
                }
            }
            let sum = sums.entry(free).or_default();
            *sum = sum.wrapping_add(value);
        }
        sums.iter().all(|(free, sum)| free.contains(&variable) || sum % divisor == 0)
    }

    pub(crate) fn variable(id: VariableId) -> Self {
        Self::term(vec![Factor::Free(id)], 1)
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    /// The `step` and the `rest` in `step * variable + rest`, if neither holds the variable.
    pub(crate) fn split(&self, variable: VariableId) -> Option<(Self, Self)> {
        let step = self.slope(variable)?;
        let rest = self.plus(-1, &step.times(&Self::variable(variable))?);
        Some((step, rest))
    }

    /// With `value` in the place of a variable that it is linear in.
    pub(crate) fn with(&self, variable: VariableId, value: &Self) -> Option<Self> {
        let (step, rest) = self.split(variable)?;
        Some(step.times(value)?.plus(1, &rest))
    }

    /// The whole number that gives this when multiplied by `unit`.
    pub(crate) fn multiple_of(&self, unit: &Self) -> Option<i64> {
        self.quotient(unit).filter(|&times| Self::default().plus(times, unit) == *self)
    }

    /// How often the first term of `unit` goes into this.
    pub(crate) fn quotient(&self, unit: &Self) -> Option<i64> {
        let (factors, coefficient) = unit.0.first_key_value()?;
        self.0.get(factors).unwrap_or(&0).checked_div(*coefficient)
    }

    pub(crate) fn shares_a_term_with(&self, other: &Self) -> bool {
        self.0.keys().any(|factors| other.0.contains_key(factors))
    }

    pub(super) fn uses(&self, variable: VariableId) -> bool {
        self.0.keys().flatten().any(|factor| factor.uses(variable))
    }

    pub(crate) fn reads_output(&self) -> bool {
        self.0.keys().flatten().any(|factor| factor.is(OpaqueKind::Output))
    }

    /// Whether it is never negative, given that the variables that `is_natural` accepts are not.
    pub(crate) fn is_natural(&self, is_natural: impl Fn(VariableId) -> bool) -> bool {
        self.0.values().all(|&coefficient| coefficient > 0)
            && self.0.keys().flatten().all(|factor| match factor {
                Factor::Free(id) => is_natural(*id),
                _ => factor.is(OpaqueKind::Size),
            })
    }

    pub(crate) fn is_never_zero(&self) -> bool {
        self.0.len() == 1 && self.0.keys().flatten().all(|factor| factor.is(OpaqueKind::Size))
    }

    pub(super) fn times(&self, other: &Self) -> Option<Self> {
        let mut product = Self::default();
        for (left, a) in &self.0 {
            for (right, b) in &other.0 {
                let mut factors = [&left[..], right].concat();
                factors.sort();
                product.add_term(factors, a.wrapping_mul(*b));
            }
        }
        (product.0.len() <= MAX_TERMS).then_some(product)
    }

    fn term(factors: Vec<Factor>, coefficient: i64) -> Self {
        let mut term = Self::default();
        term.add_term(factors, coefficient);
        term
    }

    fn add_term(&mut self, factors: Vec<Factor>, coefficient: i64) {
        let sum = self.0.remove(&factors).unwrap_or(0).wrapping_add(coefficient);
        if sum != 0 {
            self.0.insert(factors, sum);
        }
    }
}

impl Factor {
    fn is(&self, wanted: OpaqueKind) -> bool {
        matches!(self, Self::Opaque { kind, .. } if *kind == wanted)
    }

    fn uses(&self, variable: VariableId) -> bool {
        match self {
            Self::Free(id) => *id == variable,
            Self::Opaque { uses, .. } => uses.contains(&variable),
        }
    }
}

impl<'a> Analysis<'a> {
    /// Where an element lies, counted in elements, as a function of `free`.
    pub(crate) fn address(&self, place: &'a Expression, free: &[VariableId]) -> Option<Polynomial> {
        let start = |base| self.polynomial(base, free);
        match place.parts() {
            (Kind::Index, [base, subscript]) if !place.ty.is_array() => {
                Some(start(base).plus(1, &self.polynomial(subscript, free)))
            }
            (Kind::Index, [base, subscript]) => {
                // A row of a nested array, whose length a macro may set.
                let recorded = match place.ty.kind {
                    TypeKind::Array { length } => length,
                    _ => None,
                };
                let (key, uses) = (place.ty.name.clone(), BTreeSet::new());
                let length = Factor::Opaque { key, uses, recorded, kind: OpaqueKind::Size };
                let length = Polynomial::term(vec![length], 1);
                let is_moved = matches!(self.unwrap(base).kind, Kind::Binary(_) | Kind::AddressOf);
                let rows = self.polynomial(subscript, free).times(&length)?;
                (!is_moved || base.kind == Kind::Index).then(|| start(base).plus(1, &rows))
            }
            (Kind::Dereference, [pointer]) if !place.ty.is_array() => Some(start(pointer)),
            _ => None,
        }
    }

    /// An integer or a pointer as a function of `free`.
    pub(crate) fn polynomial(&self, value: &'a Expression, free: &[VariableId]) -> Polynomial {
        if let Some(id) = value.as_variable().filter(|id| free.contains(id)) {
            return Polynomial::term(vec![Factor::Free(id)], 1);
        }
        if let Some(inner) = self.unwrap_once(value) {
            return self.polynomial(inner, free);
        }
        let of = |operand| self.polynomial(operand, free);
        let is_exact = value.ty.is_index() || value.ty.kind == TypeKind::Pointer;
        let expanded = match value.parts() {
            (Kind::Integer { value, macro_site: None }, _) => {
                Some(Polynomial::term(vec![], *value))
            }
            (Kind::Index, _) if value.ty.is_array() => self.address(value, free),
            (Kind::AddressOf, [place]) => self.address(place, free),
            // A smaller integer or a float is converted first, and so is a value of its own.
            _ if !is_exact => None,
            (Kind::Binary("+"), [a, b]) => Some(of(a).plus(1, &of(b))),
            (Kind::Binary("-"), [a, b]) if b.ty.is_integer() => Some(of(a).plus(-1, &of(b))),
            (Kind::Binary("*"), [a, b]) => of(a).times(&of(b)),
            (Kind::Unary("-"), [a]) => Some(Polynomial::default().plus(-1, &of(a))),
            _ => None,
        };
        expanded.unwrap_or_else(|| {
            let uses = free.iter().copied().filter(|&id| self.depends_on(value, id)).collect();
            let recorded = self.recorded_value(value).or_else(|| self.recorded_offset(value));
            let kind = match value.kind {
                Kind::Integer { value: 1.., .. } => OpaqueKind::Size,
                Kind::Variable(id)
                    if matches!(self.kernel[id].storage, Storage::Constant(Some(1..))) =>
                {
                    OpaqueKind::Size
                }
                _ if self.reads_only_inputs(value) => OpaqueKind::Other,
                _ => OpaqueKind::Output,
            };
            Polynomial::term(vec![Factor::Opaque { key: self.key(value), uses, recorded, kind }], 1)
        })
    }

    /// [`Self::polynomial`] in the thread's indices, and in all variables that name no expression.
    pub(crate) fn terms(&self, value: &'a Expression) -> Polynomial {
        self.polynomial(value, &self.unknowns())
    }

    /// Which element `place` is, or is a field of, in the same terms.
    pub(crate) fn location(&self, place: &'a Expression) -> Option<Polynomial> {
        match place.parts() {
            (Kind::Member(_), [base]) => self.location(base),
            (Kind::Variable(id), _) => Some(Polynomial::variable(*id)),
            _ => self.address(place, &self.unknowns()),
        }
    }

    fn unknowns(&self) -> Vec<VariableId> {
        let is_unknown = |&id: &VariableId| match self.kernel[id].storage {
            Storage::Constant(_) | Storage::Memory => false,
            _ => self.meaning(id).is_none() || self.as_index(id).is_some(),
        };
        self.kernel.variable_ids().filter(is_unknown).collect()
    }

    /// How many elements into its allocation a pointer parameter points in the recorded launch.
    fn recorded_offset(&self, pointer: &Expression) -> Option<i64> {
        let id =
            pointer.as_variable().filter(|&id| self.kernel[id].storage == Storage::Parameter)?;
        let ArgValue::Pointer { offset_bytes, .. } = self.launch.args.get(id.0)? else {
            return None;
        };
        let access = self.facts.accesses.iter().find(|it| it.array == self.kernel[id].name)?;
        offset_bytes.checked_div(access.element_bytes.into())?.try_into().ok()
    }
}
