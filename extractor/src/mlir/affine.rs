//! Writes formulas as MLIR's affine expressions, where they fit.

use std::collections::BTreeMap;

use crate::flow::LoopId;
use crate::ir::{Builtin, Op};
use crate::symbolic::{Atom, Kind, Model, Operation, Poly, Variation, apply};

/// The values that affine expressions may name.
#[derive(Default)]
pub(super) struct Operands {
    /// The induction variable of each `affine.for`.
    pub loops: BTreeMap<LoopId, String>,
    symbols: BTreeMap<Atom, String>,
    /// Computes the symbols, at the top of the function.
    pub prologue: Vec<String>,
}

/// Gives the text that stands for an operand, given whether it is a symbol.
type Spelling<'s> = &'s mut dyn FnMut(String, bool) -> String;

impl Operands {
    /// For the brackets of an `affine.load`.
    pub(super) fn subscript(&mut self, poly: &Poly) -> Option<String> {
        self.expression(poly, &mut |name, is_symbol| {
            if is_symbol { format!("symbol({name})") } else { name }
        })
    }

    /// The upper bound of an `affine.for` that runs a loop's iterations, if the loop has that form:
    /// one exit, from a header that does nothing but test.
    pub(super) fn upper_bound(&mut self, model: &Model, id: LoopId) -> Option<String> {
        let (kernel, shape, form) = (model.kernel, &model.flow.loops[id], &model.loops[id]);
        let only_tests = kernel.blocks[shape.header].values.iter().all(|&value| {
            let pure = matches!(
                kernel[value].op,
                Op::Binary(_) | Op::Compare(_) | Op::Cast(_) | Op::Builtin(_) | Op::Offset { .. }
            );
            let stays = model.flow.users[value.0]
                .iter()
                .all(|&user| kernel[user].block.is_some_and(|it| model.flow.contains(id, it)));
            kernel[value].is_phi()
                || stays && (pure || model.memory.argument_loads.contains_key(&value))
        });
        let [(from, _)] = shape.exits[..] else { return None };
        let [test] = form.continues.conjuncts() else { return None };
        if !form.counted || from != shape.header || !only_tests || shape.latches.contains(&from) {
            return None;
        }
        let (start, slope) = model.linear_test(id, test)?;
        let count = apply(Operation::Floor, start, -slope) + 1;
        let mut lists = [Vec::new(), Vec::new()];
        let text = self.expression(&count, &mut |name, is_symbol| {
            let list = &mut lists[usize::from(is_symbol)];
            let position = list.iter().position(|known| *known == name).unwrap_or(list.len());
            list.extend((position == list.len()).then_some(name));
            format!("{}{position}", if is_symbol { 's' } else { 'd' })
        })?;
        let formal = |letter, count| {
            (0..count).map(|it| format!("{letter}{it}")).collect::<Vec<_>>().join(", ")
        };
        let [dimensions, symbols] = &lists;
        Some(match (text.as_str(), &symbols[..]) {
            _ if count.as_constant().is_some() => text,
            ("s0", [symbol]) => symbol.clone(),
            _ => {
                let (d, s) = (formal('d', dimensions.len()), formal('s', symbols.len()));
                format!(
                    "affine_map<({d})[{s}] -> ({text})>({})[{}]",
                    dimensions.join(", "),
                    symbols.join(", ")
                )
            }
        })
    }

    /// Makes an integer argument, which MLIR holds as `argument`, usable as the symbol `name`.
    pub(super) fn add_argument(&mut self, kind: Kind, name: String, argument: &str, ty: &str) {
        self.prologue.push(format!("{name} = arith.index_cast {argument} : {ty} to index"));
        self.symbols.insert(Atom::new(kind), name);
    }

    fn expression(&mut self, poly: &Poly, spell: Spelling) -> Option<String> {
        let mut terms = Vec::new();
        for (monomial, coefficient) in poly.terms() {
            i32::try_from(coefficient).ok()?;
            if monomial.iter().filter(|atom| !atom.variation().is_uniform()).count() > 1 {
                return None;
            }
            let mut factors: Vec<String> =
                monomial.iter().map(|atom| self.factor(atom, spell)).collect::<Option<_>>()?;
            factors
                .extend((coefficient != 1 || factors.is_empty()).then(|| coefficient.to_string()));
            terms.push(factors.join(" * "));
        }
        let constant_first = usize::from(poly.constant_term() != 0);
        terms.rotate_left(constant_first);
        Some(if terms.is_empty() { "0".to_owned() } else { terms.join(" + ").replace("+ -", "- ") })
    }

    fn factor(&mut self, atom: &Atom, spell: Spelling) -> Option<String> {
        match atom.kind() {
            _ if atom.variation().is_uniform() => Some(spell(self.symbol(atom)?, true)),
            Kind::Index { axis: axis @ ..3, .. } => {
                Some(spell(builtin(Builtin::ThreadIdx(*axis)), false))
            }
            Kind::Index { axis, .. } => Some(spell(builtin(Builtin::BlockIdx(axis - 3)), false)),
            Kind::Iteration(of) => Some(spell(self.loops.get(&of.id)?.clone(), false)),
            Kind::Operation(operation, a, b)
                if b.variation().is_uniform() && b.range().high > 0 =>
            {
                let natural = a.range().low >= 0;
                let word = match operation {
                    Operation::Floor => "floordiv",
                    Operation::Modulo => "mod",
                    Operation::Quotient if natural => "floordiv",
                    Operation::Remainder if natural => "mod",
                    _ => return None,
                };
                Some(format!(
                    "(({}) {word} ({}))",
                    self.expression(a, spell)?,
                    self.expression(b, spell)?
                ))
            }
            _ => None,
        }
    }

    /// A value that is the same in every thread can be computed once, by any arithmetic.
    fn symbol(&mut self, atom: &Atom) -> Option<String> {
        let name = match atom.kind() {
            _ if let Some(name) = self.symbols.get(atom) => return Some(name.clone()),
            Kind::Extent { axis: axis @ ..3 } => builtin(Builtin::BlockDim(*axis)),
            Kind::Extent { axis } => builtin(Builtin::GridDim(axis - 3)),
            Kind::Operation(Operation::Modulo, a, b)
                if !atom.variation().meets(Variation::DATA) =>
            {
                let (a, b) = (self.uniform(a)?, self.uniform(b)?);
                self.define(format!(
                    "affine.apply affine_map<()[s0, s1] -> (s0 mod s1)>()[{a}, {b}]"
                ))
            }
            Kind::Operation(operation, a, b) if !atom.variation().meets(Variation::DATA) => {
                let word = match operation {
                    Operation::Quotient => "divsi",
                    Operation::Remainder => "remsi",
                    Operation::Floor => "floordivsi",
                    Operation::Min => "minsi",
                    Operation::Max => "maxsi",
                    Operation::Shift => "shli",
                    Operation::And => "andi",
                    Operation::Modulo => return None,
                };
                let (a, b) = (self.uniform(a)?, self.uniform(b)?);
                self.define(format!("arith.{word} {a}, {b} : index"))
            }
            _ => return None,
        };
        self.symbols.insert(atom.clone(), name.clone());
        Some(name)
    }

    fn uniform(&mut self, poly: &Poly) -> Option<String> {
        let mut symbols = Vec::new();
        let text = self.expression(poly, &mut |name, _| {
            symbols.push(name);
            format!("s{}", symbols.len() - 1)
        })?;
        let formal: Vec<_> = (0..symbols.len()).map(|it| format!("s{it}")).collect();
        Some(self.define(format!(
            "affine.apply affine_map<()[{}] -> ({text})>()[{}]",
            formal.join(", "),
            symbols.join(", ")
        )))
    }

    fn define(&mut self, operation: String) -> String {
        let name = format!("%size.{}", self.prologue.len());
        self.prologue.push(format!("{name} = {operation}"));
        name
    }
}

pub(super) fn builtin(builtin: Builtin) -> String {
    format!("%{}", builtin.name())
}
