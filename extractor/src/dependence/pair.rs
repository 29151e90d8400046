//! Asks isl when two accesses touch one address: in one thread, in one block, or across blocks.

use std::collections::{BTreeSet, HashMap};

use super::encode::Statement;
use super::isl::{Context, Map};
use super::notation::{Notation, Within, all, any, declare};
use super::{Distance, Doubt, Reach};
use crate::facts::{Direction, Order};
use crate::symbolic::Variation;

/// Without a launch, a conflict counts as certain if small indices show it even at large sizes.
const SMALL_INDEX: i32 = 4;
const LARGE_SIZE: i32 = 64;

/// All that the answer depends on, beside the two statements.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Question {
    /// How many loops are around both.
    pub common: usize,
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

pub(super) struct Solver<'c, 'a> {
    pub notation: Notation<'a>,
    context: &'c Context,
    parsed: HashMap<String, Map<'c>>,
}

/// Conflicts that are alike. They agree in the `level` outermost loops.
struct Part<'c> {
    relation: Map<'c>,
    order: Order,
    level: usize,
    /// `None` if either may come first.
    forward: Option<bool>,
}

type Pair<'s> = [&'s Statement; 2];

impl<'c, 'a> Solver<'c, 'a> {
    pub(super) fn new(context: &'c Context, notation: Notation<'a>) -> Self {
        Self { notation, context, parsed: HashMap::new() }
    }

    /// The first of the pair comes first in the program. `None` if isl gave up.
    pub(super) fn conflicts(&mut self, pair: Pair, question: &Question) -> Option<Vec<Conflict>> {
        let (first, second) = (self.parse(&pair[0].text)?, self.parse(&pair[1].text)?.reversed());
        let mut conflicts = Vec::new();
        let mut relations = vec![(first.then(&second), pair[0].doubt.or(pair[1].doubt))];
        if !self.notation.layout.rows.is_empty() {
            relations.push((first.then(&self.overrun()?).then(&second), Some(Doubt::RowLength)));
        }
        for (same_address, doubt) in relations {
            for part in self.split(&same_address, pair, question)? {
                conflicts.extend(self.describe(&part, pair, question.common, doubt)?);
            }
        }
        (!self.context.failed()).then_some(conflicts)
    }

    /// Sorts the pairs of executions that touch one address by what orders them.
    fn split(
        &mut self,
        same_address: &Map<'c>,
        pair: Pair,
        question: &Question,
    ) -> Option<Vec<Part<'c>>> {
        if same_address.is_empty()? {
            return Some(Vec::new());
        }
        let mut parts =
            self.in_program_order(same_address, pair, question.common, Within::Thread)?;
        let mut unordered = Vec::new();
        if question.reach >= Reach::Block && !self.notation.flat {
            let in_block = self.restrict(same_address, pair, Within::Block, &[], None)?;
            if !in_block.is_empty()? {
                match self.meet_in_a_phase(same_address, pair, question)? {
                    true => unordered.push((in_block, Order::Unknown)),
                    false => parts.extend(self.in_program_order(
                        same_address,
                        pair,
                        question.common,
                        Within::Block,
                    )?),
                }
            }
        }
        if question.reach == Reach::Grid {
            let across = self.restrict(same_address, pair, Within::Grid, &[], None)?;
            unordered.extend((!across.is_empty()?).then_some((across, Order::Nothing)));
        }
        let unordered = unordered.into_iter().reduce(|a, b| (a.0.union(&b.0), b.1));
        parts.extend(unordered.map(|(relation, order)| Part {
            relation,
            order,
            level: 0,
            forward: None,
        }));
        Some(parts)
    }

    fn meet_in_a_phase(
        &mut self,
        same_address: &Map<'c>,
        pair: Pair,
        question: &Question,
    ) -> Option<bool> {
        for distances in &question.together {
            if distances.is_empty()
                || !self.restrict(same_address, pair, Within::Block, distances, None)?.is_empty()?
            {
                return Some(true);
            }
        }
        Some(false)
    }

    /// One part for each direction and each loop that carries a conflict, and one for no loop.
    fn in_program_order(
        &mut self,
        same_address: &Map<'c>,
        pair: Pair,
        common: usize,
        within: Within,
    ) -> Option<Vec<Part<'c>>> {
        let order = if within == Within::Thread { Order::Program } else { Order::Barrier };
        let mut parts = Vec::new();
        for level in 0..=common {
            let zeros = vec![0; level];
            let remaining = self.restrict(same_address, pair, within, &zeros, None)?;
            if remaining.is_empty()? {
                break;
            }
            if level == common {
                parts.push(Part { relation: remaining, order, level, forward: Some(true) });
                break;
            }
            for forward in [Some(true), Some(false)] {
                let relation = self.restrict(same_address, pair, within, &zeros, forward)?;
                parts.extend((!relation.is_empty()?).then_some(Part {
                    relation,
                    order,
                    level,
                    forward,
                }));
            }
        }
        Some(parts)
    }

    fn describe(
        &mut self,
        part: &Part<'c>,
        pair: Pair,
        common: usize,
        mut doubt: Option<Doubt>,
    ) -> Option<Vec<Conflict>> {
        let distance = self.distances(&part.relation, pair, part.level, common)?;
        let within_one_iteration = part.order == Order::Program && part.level == common;
        if doubt.is_none() && self.notation.model.launch.is_none() && !within_one_iteration {
            let names = pair.map(|statement| self.notation.dimension_names(statement.depth, 0));
            let small = names.iter().zip(["", "'"]).flat_map(|(names, mark)| {
                names.iter().map(move |name| format!("{name}{mark} < {SMALL_INDEX}"))
            });
            let incidental = self.notation.incidental_names();
            let small = small.chain(incidental.iter().map(|it| format!("{it} = 0 and {it}' = 0")));
            let large = self
                .notation
                .argument_parameters()
                .into_iter()
                .map(|name| format!("{name} >= {LARGE_SIZE}"));
            let small = self.parse(&declare(&format!(
                "{} : {}",
                self.tuples(pair),
                all(small.chain(large).collect())
            )))?;
            doubt = part.relation.intersect(&small).is_empty()?.then_some(Doubt::Sizes);
        }
        let conflict = |forward| {
            let distance =
                distance.iter().map(|it| if forward { *it } else { it.reversed() }).collect();
            Conflict { forward, distance, order: part.order, doubt }
        };
        Some(
            [true, false]
                .into_iter()
                .filter(|&it| part.forward.is_none_or(|only| only == it))
                .map(conflict)
                .collect(),
        )
    }

    /// Keeps the executions that are `distances` apart in the outer loops, and then, if `next` is
    /// set, go forward or backward in the next one.
    fn restrict(
        &mut self,
        relation: &Map<'c>,
        pair: Pair,
        within: Within,
        distances: &[i64],
        next: Option<bool>,
    ) -> Option<Map<'c>> {
        let mut parts = vec![self.notation.threads(within)];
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
            | match within {
                Within::Thread => Variation::default(),
                Within::Block => Variation::THREADS,
                Within::Grid => Variation::AXES,
            };
        for (position, unknown) in pair[0].unknowns.iter().enumerate() {
            let agrees = unknown.iter().all(|atom| !atom.variation().meets(may_differ));
            let other = pair[1].unknowns.iter().position(|other| agrees && other == unknown);
            parts.extend(other.map(|other| format!("u{position} = u{other}'")));
        }
        let text = declare(&format!("{} : {}", self.tuples(pair), all(parts)));
        Some(relation.intersect(&self.parse(&text)?))
    }

    /// Different subscripts name one element only if one of them runs over a whole row.
    fn overrun(&mut self) -> Option<Map<'c>> {
        let rows = self.notation.layout.rows.clone();
        let cases = rows.iter().enumerate().map(|(level, row)| {
            let length = self.notation.parameter(row);
            let apart = format!("{length} >= 1 and (s{level} >= s{level}' + {length} or s{level}' >= s{level} + {length})");
            all((0..level).map(|inner| format!("s{inner} = s{inner}'")).chain([apart]).collect())
        });
        let cases = any(cases.collect());
        let tuple =
            |mark| (0..=rows.len()).map(|it| format!("s{it}{mark}")).collect::<Vec<_>>().join(", ");
        self.parse(&declare(&format!("[{}] -> [{}] : {cases}", tuple(""), tuple("'"))))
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
