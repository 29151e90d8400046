//! Writes an access in isl's notation, as a map from its executions to the elements they touch.
//!
//! The map may hold more than the truth, never less. A part of an address that is not affine
//! becomes a free dimension, and a condition that is not affine is dropped.

use super::Doubt;
use super::notation::{Notation, all, any, declare};
use crate::flow::LoopId;
use crate::memory::Site;
use crate::symbolic::{Atom, Cond, Kind, Model, Monomial, Operation, Point, Poly, Variation};

/// A halving loop is listed iteration by iteration, up to this many.
const MOST_CASES: usize = 32;
const MOST_COMPARISONS: usize = 12;
const MOST_UNKNOWNS_IN_CONDITIONS: usize = 4;

#[derive(PartialEq)]
pub(super) struct Statement {
    pub text: String,
    /// Loops, after the axes.
    pub depth: usize,
    /// What the last dimensions stand for.
    pub unknowns: Vec<Monomial>,
    pub doubt: Option<Doubt>,
    /// How many quantified variables it needs, for divisions and choices.
    pub locals: usize,
}

impl Statement {
    /// `offset` is in bytes from the start of the allocation that `notation` is for.
    pub(super) fn new(notation: &mut Notation, site: &Site, offset: &Poly) -> Self {
        let (model, guard) = (notation.model, notation.model.guard(site.block));
        let nest = model.flow.nest(site.block);
        let subscripts = notation.layout.subscripts(offset);
        let span = site.width.map_or(1, |width| i128::from(width.bytes) / notation.layout.unit);
        let mut writer = Writer {
            notation,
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
        let Writer { unknowns, doubt, locals, .. } = writer;
        let inputs = notation.dimension_names(nest.len(), unknowns.len()).join(", ");
        let outputs: Vec<_> = (0..subscripts.len()).map(|it| format!("s{it}")).collect();
        let body = format!(
            "[{inputs}] -> [{}] : {} and {}",
            outputs.join(", "),
            notation.thread_bounds(),
            any(cases)
        );
        Statement { text: declare(&body), depth: nest.len(), unknowns, doubt, locals }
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
            parts.extend(start.map(|start| match span {
                1 => format!("s{position} = {start}"),
                _ => format!("{start} <= s{position} < {start} + {span}"),
            }));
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
        let most = model.loops[id].most_trips.filter(|_| !model.loops[id].counted);
        parts.extend(most.map(|most| format!("i{} <= {most}", level.depth)));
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
            Kind::Index { axis, .. } if !self.notation.has_axis(*axis) => Some(0),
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
        if let Some(count) = model.repeats_at(id, &Point::default()).map(|repeats| repeats + 1)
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
