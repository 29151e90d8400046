//! Writes an access in isl's notation, as a map from its executions to the elements they touch.
//!
//! The map may hold more than the truth, never less. A part of an address that is not affine
//! becomes a free dimension, and a condition that is not affine is dropped.

use std::collections::{BTreeMap, BTreeSet};

use super::Doubt;
use crate::flow::LoopId;
use crate::memory::Site;
use crate::symbolic::{Atom, Cond, Kind, Model, Monomial, Operation, Point, Poly, Variation, gcd};

/// A halving loop is listed iteration by iteration, up to this many.
const MOST_CASES: usize = 32;
const MOST_COMPARISONS: usize = 12;
const MOST_UNKNOWNS_IN_CONDITIONS: usize = 4;

/// How the accesses to one allocation are cut into subscripts.
#[derive(Default)]
pub(super) struct Layout {
    /// Divides every offset and width.
    unit: i128,
    /// The symbolic lengths of rows, innermost first.
    pub rows: Vec<Monomial>,
}

/// The names that all the maps of a kernel share.
pub(super) struct Notation<'a> {
    pub model: &'a Model<'a>,
    /// The axes along which there is more than one thread or block.
    pub axes: Vec<usize>,
    parameters: BTreeMap<Monomial, usize>,
}

pub(super) struct Statement {
    pub text: String,
    /// Loops, after the axes.
    pub depth: usize,
    /// What the last dimensions stand for.
    pub unknowns: Vec<Monomial>,
    pub doubt: Option<Doubt>,
}

impl Layout {
    /// From each access's offset and width.
    pub(super) fn new(accesses: &[(Poly, u32)]) -> Self {
        let unit = accesses
            .iter()
            .fold(0, |unit, (offset, width)| gcd(gcd(unit, offset.content()), (*width).into()));
        let terms = accesses.iter().flat_map(|access| access.0.terms());
        let mut factors: Vec<Monomial> =
            terms.filter_map(|(monomial, _)| symbolic_factor(monomial)).collect();
        let mut rows = Vec::new();
        while let Some(row) =
            factors.iter().cloned().reduce(|a, b| common_factor(&a, &b)).filter(|it| !it.is_empty())
        {
            factors = factors
                .iter()
                .filter_map(|it| quotient(it, &row))
                .filter(|it| !it.is_empty())
                .collect();
            rows.push(row);
        }
        Layout { unit: unit.max(1), rows }
    }

    /// Innermost first.
    fn subscripts(&self, offset: &Poly) -> Vec<Poly> {
        let mut rest = offset.divided_exactly(self.unit).unwrap_or_default();
        let mut subscripts = Vec::new();
        for row in &self.rows {
            let in_rows = |monomial: &Monomial| {
                let (origin, others) = split_origin(monomial);
                let mut left = [origin, quotient(&others, row)?].concat();
                left.sort();
                Some(left)
            };
            let (outer, inner) = rest.partition(|monomial, _| in_rows(monomial).is_some());
            subscripts.push(inner);
            rest = outer
                .terms()
                .filter_map(|(monomial, factor)| Some((in_rows(monomial)?, factor)))
                .collect();
        }
        subscripts.push(rest);
        subscripts
    }
}

impl<'a> Notation<'a> {
    pub(super) fn new(model: &'a Model<'a>) -> Self {
        let present =
            model.extents().map_or_else(|| model.used_axes(), |extents| extents.map(|it| it > 1));
        Notation {
            model,
            axes: (0..6).filter(|&axis| present[axis]).collect(),
            parameters: BTreeMap::new(),
        }
    }

    /// The dimensions that say which thread runs. Without a launch, `o` is `blockIdx*blockDim`.
    pub(super) fn thread_names(&self) -> Vec<String> {
        let origins = self.axes.iter().filter(|&&axis| axis >= 3 && self.model.launch.is_none());
        self.axes
            .iter()
            .map(|axis| format!("t{axis}"))
            .chain(origins.map(|axis| format!("o{axis}")))
            .collect()
    }

    pub(super) fn dimension_names(&self, depth: usize, unknowns: usize) -> Vec<String> {
        let (loops, unknowns) =
            ((0..depth).map(|it| format!("i{it}")), (0..unknowns).map(|it| format!("u{it}")));
        self.thread_names().into_iter().chain(loops).chain(unknowns).collect()
    }

    pub(super) fn parameter(&mut self, monomial: &[Atom]) -> String {
        let next = self.parameters.len();
        format!("p{}", self.parameters.entry(monomial.to_vec()).or_insert(next))
    }

    pub(super) fn extent(&mut self, axes: &[usize]) -> String {
        self.parameter(
            &axes.iter().map(|&axis| Atom::new(Kind::Extent { axis })).collect::<Vec<_>>(),
        )
    }

    /// Puts the braces around a map, and declares the parameters that it uses.
    pub(super) fn declare(body: &str) -> String {
        let words = body.split(|c: char| !c.is_ascii_alphanumeric());
        let used: BTreeSet<&str> = words.filter(|word| word.starts_with('p')).collect();
        format!("[{}] -> {{ {body} }}", used.into_iter().collect::<Vec<_>>().join(", "))
    }

    /// With no `address`, the map's range has no dimensions.
    pub(super) fn statement(
        &mut self,
        site: &Site,
        address: Option<(&Poly, &Layout)>,
    ) -> Statement {
        let (model, guard) = (self.model, self.model.guard(site.block));
        let nest = model.flow.nest(site.block);
        let subscripts = address.map_or(Vec::new(), |(offset, layout)| layout.subscripts(offset));
        let span = address
            .zip(site.width)
            .map_or(1, |((_, layout), width)| i128::from(width.bytes) / layout.unit);
        let mut writer = Writer {
            notation: self,
            nest,
            point: Point::default(),
            unknowns: vec![],
            doubt: None,
            locals: 0,
            definitions: vec![],
            in_condition: false,
        };
        let mut cases = Vec::new();
        for point in cases_to_list(model, nest, subscripts.iter().chain(guard.polys())) {
            writer.point = point;
            cases.push(writer.case(&subscripts, span, &guard));
        }
        let Writer { unknowns, doubt, .. } = writer;
        let inputs = self.dimension_names(nest.len(), unknowns.len()).join(", ");
        let outputs: Vec<_> = (0..subscripts.len()).map(|it| format!("s{it}")).collect();
        let body = format!(
            "[{inputs}] -> [{}] : {} and {}",
            outputs.join(", "),
            self.thread_bounds(),
            any(cases)
        );
        Statement { text: Self::declare(&body), depth: nest.len(), unknowns, doubt }
    }

    fn thread_bounds(&mut self) -> String {
        let bounds = self.axes.clone().into_iter().map(|axis| match self.model.extents() {
            Some(extents) => format!("0 <= t{axis} < {}", extents[axis]),
            None if axis < 3 => format!("0 <= t{axis} < {}", self.extent(&[axis])),
            None => {
                let (blocks, size) = (self.extent(&[axis]), self.extent(&[axis - 3]));
                let threads = self.extent(&[axis - 3, axis]);
                format!("0 <= t{axis} < {blocks} and t{axis} <= o{axis} <= {threads} - {size} and {size} >= 1")
            }
        });
        all(bounds.collect())
    }
}

struct Writer<'w, 'a> {
    notation: &'w mut Notation<'a>,
    nest: &'w [LoopId],
    /// The iterations that the present case fixes.
    point: Point,
    unknowns: Vec<Monomial>,
    doubt: Option<Doubt>,
    /// How many quantified variables there are. Each has a definition that always has one solution.
    locals: usize,
    definitions: Vec<String>,
    in_condition: bool,
}

impl Writer<'_, '_> {
    fn case(&mut self, subscripts: &[Poly], span: i128, guard: &Cond) -> String {
        (self.locals, self.in_condition) = (0, false);
        let mut parts = Vec::new();
        for (position, subscript) in subscripts.iter().enumerate() {
            let (start, span) = (self.sum(subscript), if position == 0 { span } else { 1 });
            parts.extend(start.map(|start| format!("{start} <= s{position} < {start} + {span}")));
        }
        self.in_condition = true;
        parts.extend(guard.conjuncts().iter().map(|cond| self.widened(cond)));
        for (depth, &id) in self.nest.iter().enumerate() {
            match self.point.iterations.iter().find(|fixed| fixed.0 == id) {
                Some((_, iteration)) => parts.push(format!("i{depth} = {iteration}")),
                None => parts.extend(self.has_begun(id, guard)),
            }
        }
        parts.append(&mut self.definitions);
        let locals: Vec<_> = (0..self.locals).map(|it| format!("e{it}")).collect();
        if locals.is_empty() {
            all(parts)
        } else {
            format!("(exists ({} : {}))", locals.join(", "), all(parts))
        }
    }

    /// An iteration begins if all before it went on. For an affine test, the two ends tell.
    fn has_begun(&mut self, id: LoopId, guard: &Cond) -> Vec<String> {
        let (model, level) = (self.notation.model, self.notation.model.level(id));
        let first = Cond::Zero(Kind::Iteration(level).into());
        let mut parts = vec![format!("i{} >= 0", level.depth)];
        parts.extend(model.loops[id].most_trips.map(|most| format!("i{} <= {most}", level.depth)));
        for test in model.loops[id].continues.conjuncts() {
            let Some((start, slope)) = model.linear_test(id, test) else {
                parts.extend((*test == Cond::FALSE).then(|| self.widened(&first)));
                self.doubt = self.doubt.or((*test != Cond::FALSE).then_some(Doubt::Condition));
                continue;
            };
            let before = start.clone() + slope.clone() * (Poly::from(Kind::Iteration(level)) - 1);
            let passed = match (guard.conjuncts().contains(test), slope.range().high <= 0) {
                (true, true) => continue,
                (false, true) => Cond::non_negative(before),
                (_, false) => Cond::all([Cond::non_negative(start), Cond::non_negative(before)]),
            };
            parts.push(self.widened(&Cond::Any(vec![first.clone(), passed])));
        }
        parts
    }

    /// Holds wherever `cond` does.
    fn widened(&mut self, cond: &Cond) -> String {
        let compare =
            |writer: &mut Self, poly, relation| Some(format!("{} {relation} 0", writer.sum(poly)?));
        let text = match cond {
            _ if let Some(holds) = self.point.holds(cond) => Some(holds.to_string()),
            _ if cond.polys().len() > MOST_COMPARISONS => None,
            Cond::NonNegative(poly) => compare(self, poly, ">="),
            Cond::Zero(poly) => compare(self, poly, "="),
            Cond::NonZero(poly) => self.sum(poly).map(|sum| format!("({sum} < 0 or {sum} > 0)")),
            Cond::All(parts) => Some(all(parts.iter().map(|part| self.widened(part)).collect())),
            Cond::Any(parts) => Some(any(parts.iter().map(|part| self.widened(part)).collect())),
        };
        self.doubt = self.doubt.or(text.is_none().then_some(Doubt::Condition));
        text.unwrap_or_else(|| "true".to_owned())
    }

    /// `None` only in a condition.
    fn sum(&mut self, poly: &Poly) -> Option<String> {
        let known = poly.substitute(|atom| self.known(atom).map(Poly::from));
        let mut text = known.constant_term().to_string();
        for (monomial, coefficient) in known.terms().filter(|term| !term.0.is_empty()) {
            let variable = self.affine(monomial).or_else(|| self.unknown(monomial))?;
            text += &format!(
                " {} {}*{variable}",
                if coefficient < 0 { '-' } else { '+' },
                coefficient.abs()
            );
        }
        Some(text)
    }

    fn known(&self, atom: &Atom) -> Option<i128> {
        match atom.kind() {
            Kind::Index { axis, .. } if !self.notation.axes.contains(axis) => Some(0),
            _ => self.point.atom(atom),
        }
    }

    fn affine(&mut self, monomial: &Monomial) -> Option<String> {
        let kinds: Vec<_> = monomial.iter().map(Atom::kind).collect();
        match kinds[..] {
            [Kind::Index { axis, .. }] => Some(format!("t{axis}")),
            [Kind::Index { axis, .. }, Kind::Extent { axis: sized }] if *axis == sized + 3 => {
                Some(format!("o{axis}"))
            }
            [Kind::Iteration(of)] => Some(format!("i{}", of.depth)),
            [Kind::Operation(operation, a, b)] => self.operation(*operation, a, b),
            [Kind::Flag(cond)] => self.choice(cond, &1.into(), &0.into()),
            [Kind::Select(cond, a, b)] => self.choice(cond, a, b),
            _ if kinds
                .iter()
                .all(|kind| matches!(kind, Kind::Extent { .. } | Kind::Argument { .. })) =>
            {
                Some(self.notation.parameter(monomial))
            }
            _ => None,
        }
    }

    fn unknown(&mut self, monomial: &Monomial) -> Option<String> {
        let term: Poly = [(monomial.clone(), 1)].into_iter().collect();
        let position = self.unknowns.iter().position(|unknown| unknown == monomial);
        let worth_keeping = self.unknowns.len() < MOST_UNKNOWNS_IN_CONDITIONS
            && !term.variation().meets(Variation::THREADS);
        if self.in_condition && position.is_none() && !worth_keeping {
            return None;
        }
        let doubt = if self.in_condition {
            Doubt::Condition
        } else {
            Doubt::Address(term.find(&Kind::cause))
        };
        self.doubt = self.doubt.or(Some(doubt));
        self.unknowns.extend(position.is_none().then(|| monomial.clone()));
        let name = format!("u{}", position.unwrap_or(self.unknowns.len() - 1));
        let range = self.notation.model.bounded_range(&term);
        self.definitions.extend((range.low >= 0).then(|| format!("{name} >= {}", range.low)));
        self.definitions
            .extend((range.high < 1 << 30).then(|| format!("{name} <= {}", range.high)));
        Some(name)
    }

    fn operation(&mut self, operation: Operation, a: &Poly, b: &Poly) -> Option<String> {
        if let Operation::Min | Operation::Max = operation {
            let a_wins = if operation == Operation::Min { b.clone() - a } else { a.clone() - b };
            return self.choice(&Cond::NonNegative(a_wins), a, b);
        }
        let divides = !matches!(operation, Operation::Shift | Operation::And);
        let divisor = self.point.value(b).filter(|&divisor| divides && divisor > 0)?;
        let (a, quotient, rest) = (self.sum(a)?, self.local(), self.local());
        self.definitions.push(format!("{a} = {divisor}*{quotient} + {rest}"));
        self.definitions.push(match operation {
            Operation::Floor | Operation::Modulo => format!("0 <= {rest} < {divisor}"),
            _ => format!(
                "(({a} >= 0 and 0 <= {rest} < {divisor}) or ({a} < 0 and -{divisor} < {rest} <= 0))"
            ),
        });
        Some(if matches!(operation, Operation::Floor | Operation::Quotient) {
            quotient
        } else {
            rest
        })
    }

    fn choice(&mut self, cond: &Cond, a: &Poly, b: &Poly) -> Option<String> {
        // A choice by data stays one unknown, so that two reads of it are seen to agree.
        if cond.variation().meets(Variation::DATA) || self.locals > 2 * MOST_COMPARISONS {
            return None;
        }
        let (a, b, chosen) = (self.sum(a)?, self.sum(b)?, self.local());
        let (yes, no) = (self.widened(cond), self.widened(&!cond.clone()));
        self.definitions.push(format!("(({yes} and {chosen} = {a}) or ({no} and {chosen} = {b}))"));
        Some(chosen)
    }

    fn local(&mut self) -> String {
        self.locals += 1;
        format!("e{}", self.locals - 1)
    }
}

/// Fixes the iterations of the short loops whose recurrences the formulas use.
fn cases_to_list<'p>(
    model: &Model,
    nest: &[LoopId],
    formulas: impl Iterator<Item = &'p Poly> + Clone,
) -> Vec<Point> {
    let mut cases = vec![Point::default()];
    for &id in nest {
        let recurs = |kind: &Kind| matches!(kind, Kind::Recurrence { of, .. } if of.id == id);
        let form = &model.loops[id];
        // The header of a `for` runs once more than its body.
        if let Some(count) = form
            .most_trips
            .filter(|_| form.most_trips == form.fewest_trips)
            .map(|it| it + i128::from(form.tests_first))
            && count <= (MOST_CASES / cases.len()) as i128
            && formulas.clone().any(|formula| formula.contains(recurs))
        {
            let fix = |case: &Point, iteration| Point {
                iterations: [&case.iterations[..], &[(id, iteration)]].concat(),
                ..Point::default()
            };
            cases = cases
                .iter()
                .flat_map(|case| (0..count).map(move |iteration| fix(case, iteration)))
                .collect();
        }
    }
    cases
}

/// Takes `blockIdx.x*blockDim.x` out of a product.
fn split_origin(monomial: &Monomial) -> (Monomial, Monomial) {
    let origin = monomial.iter().find_map(|atom| match *atom.kind() {
        Kind::Index { axis: axis @ 3.., .. } => {
            let origin = vec![atom.clone(), Atom::new(Kind::Extent { axis: axis - 3 })];
            Some((origin.clone(), quotient(monomial, &origin)?))
        }
        _ => None,
    });
    origin.unwrap_or_else(|| (Vec::new(), monomial.clone()))
}

/// The sizes that multiply an index in a term, as `n` does in `i*n`.
fn symbolic_factor(monomial: &Monomial) -> Option<Monomial> {
    let (origin, others) = split_origin(monomial);
    let is_size = |atom: &Atom| matches!(atom.kind(), Kind::Argument { .. } | Kind::Extent { .. });
    let (sizes, indices): (Monomial, Monomial) = others.into_iter().partition(is_size);
    (!sizes.is_empty() && origin.len() + indices.len() > 0).then_some(sizes)
}

fn quotient(dividend: &Monomial, divisor: &Monomial) -> Option<Monomial> {
    divisor.iter().try_fold(dividend.clone(), |mut rest, atom| {
        rest.remove(rest.iter().position(|it| it == atom)?);
        Some(rest)
    })
}

fn common_factor(a: &Monomial, b: &Monomial) -> Monomial {
    let mut rest = b.clone();
    a.iter().filter_map(|atom| Some(rest.remove(rest.iter().position(|it| it == atom)?))).collect()
}

pub(super) fn all(parts: Vec<String>) -> String {
    if parts.is_empty() { "true".to_owned() } else { format!("({})", parts.join(" and ")) }
}

pub(super) fn any(parts: Vec<String>) -> String {
    if parts.is_empty() { "false".to_owned() } else { format!("({})", parts.join(" or ")) }
}
