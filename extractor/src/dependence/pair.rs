//! Asks isl when two accesses touch one address: in one thread, in one block, or across blocks.

use std::collections::{BTreeSet, HashMap};

use super::encode::{Notation, Statement, all, any};
use super::isl::{Context, Map};
use super::{Distance, Doubt, Reach};
use crate::facts::{Direction, Order};
use crate::symbolic::{Monomial, Variation};

/// All that the answer depends on, beside the two statements.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Question {
    /// How many loops are around both.
    pub common: usize,
    /// False if the two are one access. Otherwise the first comes first in the program.
    pub distinct: bool,
    pub reach: Reach,
    /// See [`super::phases::Phases::together`].
    pub together: BTreeSet<Vec<i64>>,
}

#[derive(Clone)]
pub(super) struct Conflict {
    /// Whether it goes from the first access to the second.
    pub forward: bool,
    pub distance: Vec<Distance>,
    /// [`Order::Unknown`] stands for a conflict within one phase of one block.
    pub order: Order,
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Thread,
    Block,
    Grid,
}

pub(super) struct Solver<'c, 'a> {
    pub notation: Notation<'a>,
    context: &'c Context,
    parsed: HashMap<String, Map<'c>>,
}

type Pair<'s> = [&'s Statement; 2];

impl<'c, 'a> Solver<'c, 'a> {
    pub(super) fn new(context: &'c Context, notation: Notation<'a>) -> Self {
        Self { notation, context, parsed: HashMap::new() }
    }

    /// `None` if isl gave up. `rows` are the symbolic row lengths of the statements' subscripts.
    pub(super) fn conflicts(
        &mut self,
        pair: Pair,
        rows: &[Monomial],
        question: &Question,
    ) -> Option<Vec<Conflict>> {
        self.context.start_over();
        let (first, second) = (self.parse(&pair[0].text)?, self.parse(&pair[1].text)?.reversed());
        let mut conflicts =
            self.classify(&first.then(&second), pair, question, pair[0].doubt.or(pair[1].doubt))?;
        if !rows.is_empty() {
            let overrun = first.then(&self.overrun(rows)?).then(&second);
            conflicts.extend(self.classify(&overrun, pair, question, Some(Doubt::RowLength))?);
        }
        (!self.context.failed()).then_some(conflicts)
    }

    fn classify(
        &mut self,
        same_address: &Map<'c>,
        pair: Pair,
        question: &Question,
        doubt: Option<Doubt>,
    ) -> Option<Vec<Conflict>> {
        let mut found = Vec::new();
        if same_address.is_empty()? {
            return Some(found);
        }
        let mut add =
            |forward, distance, order| found.push(Conflict { forward, distance, order, doubt });
        for (forward, distance) in
            self.in_program_order(same_address, pair, question, Scope::Thread)?
        {
            add(forward, distance, Order::Program);
        }
        if question.reach == Reach::Thread {
            return Some(found);
        }
        let mut unordered = Vec::new();
        let in_block = self.restrict(same_address, pair, Scope::Block, &[], None)?;
        if !in_block.is_empty()? {
            let mut races = false;
            for distances in &question.together {
                races |= !self
                    .restrict(same_address, pair, Scope::Block, distances, None)?
                    .is_empty()?;
            }
            if races {
                unordered.push((in_block, Order::Unknown));
            } else {
                for (forward, distance) in
                    self.in_program_order(same_address, pair, question, Scope::Block)?
                {
                    add(forward, distance, Order::Barrier);
                }
            }
        }
        if question.reach == Reach::Grid {
            let across = self.restrict(same_address, pair, Scope::Grid, &[], None)?;
            unordered.extend((!across.is_empty()?).then_some((across, Order::Nothing)));
        }
        if let Some((relation, order)) = unordered.into_iter().reduce(|a, b| (a.0.union(&b.0), b.1))
        {
            let distance = self.distances(&relation, pair, 0, question.common)?;
            if question.distinct {
                add(false, distance.iter().map(Distance::reversed).collect(), order);
            }
            add(true, distance, order);
        }
        Some(found)
    }

    /// One entry for each direction and each loop that carries a conflict, and one for no loop.
    fn in_program_order(
        &mut self,
        same_address: &Map<'c>,
        pair: Pair,
        question: &Question,
        scope: Scope,
    ) -> Option<Vec<(bool, Vec<Distance>)>> {
        let mut found = Vec::new();
        for level in 0..=question.common {
            let zeros = vec![0; level];
            let remaining = self.restrict(same_address, pair, scope, &zeros, None)?;
            if remaining.is_empty()? {
                break;
            }
            if level == question.common {
                found.extend(question.distinct.then(|| (true, vec![Distance::ZERO; level])));
                break;
            }
            for forward in [true, false].into_iter().filter(|&forward| forward || question.distinct)
            {
                let carried = self.restrict(same_address, pair, scope, &zeros, Some(forward))?;
                if !carried.is_empty()? {
                    let distance = self.distances(&carried, pair, level, question.common)?;
                    found.push((
                        forward,
                        distance
                            .iter()
                            .map(|it| if forward { *it } else { it.reversed() })
                            .collect(),
                    ));
                }
            }
        }
        Some(found)
    }

    /// Keeps the executions that are `distances` apart in the outer loops, and then, if `next` is
    /// set, go forward or backward in the next one.
    fn restrict(
        &mut self,
        relation: &Map<'c>,
        pair: Pair,
        scope: Scope,
        distances: &[i64],
        next: Option<bool>,
    ) -> Option<Map<'c>> {
        let mut parts = vec![self.threads(scope)];
        parts.extend(
            distances
                .iter()
                .enumerate()
                .map(|(level, distance)| format!("i{level}' - i{level} = {distance}")),
        );
        parts.extend(next.map(|forward| {
            format!("i{0} {1} i{0}'", distances.len(), if forward { '<' } else { '>' })
        }));
        let same_iterations = distances.iter().take_while(|&&distance| distance == 0).count();
        let may_differ = Variation::levels_from(same_iterations)
            | match scope {
                Scope::Thread => Variation::default(),
                Scope::Block => Variation::THREADS,
                Scope::Grid => Variation::AXES,
            };
        for (position, unknown) in pair[0].unknowns.iter().enumerate() {
            let agrees = unknown.iter().all(|atom| !atom.variation().meets(may_differ));
            let other = pair[1].unknowns.iter().position(|other| agrees && other == unknown);
            parts.extend(other.map(|other| format!("u{position} = u{other}'")));
        }
        let text = Notation::declare(&format!("{} : {}", self.tuples(pair), all(parts)));
        Some(relation.intersect(&self.parse(&text)?))
    }

    fn threads(&mut self, scope: Scope) -> String {
        let symbolic = self.notation.model.launch.is_none();
        let (threads, blocks): (Vec<usize>, Vec<usize>) =
            self.notation.axes.iter().partition(|&&axis| axis < 3);
        let same = |axis: &usize| match symbolic && *axis >= 3 {
            true => format!("t{axis} = t{axis}' and o{axis} = o{axis}'"),
            false => format!("t{axis} = t{axis}'"),
        };
        let mut differs = |axis: usize| match symbolic && axis >= 3 {
            true => {
                let size = self.notation.extent(&[axis - 3]);
                format!(
                    "((t{axis} < t{axis}' and o{axis} + {size} <= o{axis}') or (t{axis} > t{axis}' and o{axis} >= o{axis}' + {size}))"
                )
            }
            false => format!("(t{axis} < t{axis}' or t{axis} > t{axis}')"),
        };
        // The first axis that differs; the later ones are free, but must keep origins apart.
        let mut some_differ = |axes: &[usize]| {
            let case = |first: usize| {
                let mut parts: Vec<_> =
                    axes[..first].iter().map(same).chain([differs(axes[first])]).collect();
                let later = axes[first + 1..].iter().filter(|&&axis| symbolic && axis >= 3);
                parts.extend(later.map(|axis| format!("(({}) or {})", same(axis), differs(*axis))));
                all(parts)
            };
            any((0..axes.len()).map(case).collect())
        };
        match scope {
            Scope::Thread => all(threads.iter().chain(&blocks).map(same).collect()),
            Scope::Block => all(blocks.iter().map(same).chain([some_differ(&threads)]).collect()),
            Scope::Grid => some_differ(&blocks),
        }
    }

    /// Different subscripts name one element only if one of them runs over a whole row.
    fn overrun(&mut self, rows: &[Monomial]) -> Option<Map<'c>> {
        let cases = rows.iter().enumerate().map(|(level, row)| {
            let length = self.notation.parameter(row);
            let apart = format!("{length} >= 1 and (s{level} >= s{level}' + {length} or s{level}' >= s{level} + {length})");
            all((0..level).map(|inner| format!("s{inner} = s{inner}'")).chain([apart]).collect())
        });
        let cases = any(cases.collect());
        let tuple =
            |mark| (0..=rows.len()).map(|it| format!("s{it}{mark}")).collect::<Vec<_>>().join(", ");
        self.parse(&Notation::declare(&format!("[{}] -> [{}] : {cases}", tuple(""), tuple("'"))))
    }

    /// The loops outside `first` are known to be in the same iteration.
    fn distances(
        &mut self,
        relation: &Map<'c>,
        pair: Pair,
        first: usize,
        common: usize,
    ) -> Option<Vec<Distance>> {
        let mut distances = vec![Distance::ZERO; first];
        for level in first..common {
            let measure =
                self.parse(&format!("{{ [{}] -> [i{level}' - i{level}] }}", self.tuples(pair)))?;
            let [least, most] = relation.extremes(&measure);
            let direction = match (least.map_or(-1, i64::signum), most.map_or(1, i64::signum)) {
                (0, 0) => Direction::Zero,
                (1, _) => Direction::Positive,
                (_, -1) => Direction::Negative,
                (0, _) => Direction::NonNegative,
                (_, 0) => Direction::NonPositive,
                _ => Direction::Any,
            };
            distances.push(Distance { iterations: least.filter(|_| least == most), direction });
        }
        Some(distances)
    }

    fn tuples(&self, pair: Pair) -> String {
        let [first, second] =
            pair.map(|it| self.notation.dimension_names(it.depth, it.unknowns.len()));
        let second: Vec<_> = second.iter().map(|name| format!("{name}'")).collect();
        format!("[{}] -> [{}]", first.join(", "), second.join(", "))
    }

    fn parse(&mut self, text: &str) -> Option<Map<'c>> {
        if let Some(map) = self.parsed.get(text) {
            return Some(map.clone());
        }
        let Some(map) = self.context.parse(text).filter(|_| !self.context.failed()) else {
            tracing::debug!(text, "isl did not read a relation");
            return None;
        };
        self.parsed.insert(text.to_owned(), map.clone());
        Some(map)
    }
}
