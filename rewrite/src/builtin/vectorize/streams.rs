//! The runs of memory that a thread goes through when it does the work of several neighbours.
//!
//! Loads move ahead of the steps and stores behind them. Between neighbours that is an order which
//! the original's threads could have taken too; within one's steps it has to be shown harmless.

use warpsmith_extractor::syntax::{Expression, Statement, VariableId};

use crate::builtin::Attempt;
use crate::builtin::analysis::{Access, Analysis, Frame, Polynomial, always_evaluates};
use crate::builtin::emit::{VECTOR_BYTES, ValueType};

/// As in the channels of a pixel.
const MAX_STRIDE: i64 = 4;
/// How far from its own element a thread may read its neighbours'.
const MAX_HALO: i64 = 4;

pub(crate) struct Stream<'a> {
    /// The access at which the vector starts.
    pub anchor: &'a Expression,
    pub ty: ValueType,
    /// Elements for each value of the index.
    pub stride: i64,
    /// Each with its distance from the anchor.
    pub occurrences: Vec<(&'a Expression, i64)>,
    /// How many more elements are read before the vector, and after it.
    pub halo: [i64; 2],
    pub is_loaded: bool,
    pub is_stored: bool,
}

pub(crate) struct Streams<'a> {
    /// Those that are stored come last, in the order of their stores.
    pub vectors: Vec<Stream<'a>>,
    /// Values of the index in a vector.
    pub width: i64,
    /// The accesses that stay as they are.
    pub scalars: Vec<Access<'a>>,
    /// Whether the new order is right only if distinct arrays do not overlap.
    pub needs_distinct_arrays: bool,
}

/// Accesses that lie a constant apart, each with its distance from `address`.
struct Group<'a> {
    address: Polynomial,
    stride: i64,
    ty: ValueType,
    members: Vec<(Access<'a>, i64)>,
}

pub(crate) struct Search<'s, 'a> {
    pub analysis: &'s Analysis<'a>,
    pub frame: &'s Frame<'a>,
    pub steps: &'s [&'a Statement],
    pub index: VariableId,
}

impl<'a> Search<'_, 'a> {
    pub(crate) fn streams(&self) -> Attempt<Streams<'a>> {
        let mut scalars: Vec<_> =
            self.steps.iter().flat_map(|it| self.analysis.accesses(it)).collect();
        let groups = self.groups(&scalars);
        let widest = groups.iter().map(|group| group.ty.bytes).max().unwrap_or(1);
        let width = VECTOR_BYTES / widest;
        let mut vectors: Vec<_> = groups.iter().filter_map(|it| self.stream(it, width)).collect();
        scalars.retain(|access| !vectors.iter().any(|stream| stream.holds(access.place)));
        vectors.sort_by_key(|stream| stream.is_stored.then(|| self.first_store(stream)));
        let needs_distinct_arrays = self.check_order(&vectors, &scalars)?;
        Ok(Streams { vectors, width, scalars, needs_distinct_arrays })
    }

    fn address(&self, place: &'a Expression) -> Option<Polynomial> {
        let free: Vec<_> = self.frame.indices.iter().map(|index| index.variable).collect();
        self.analysis.address(place, &free)
    }

    fn groups(&self, accesses: &[Access<'a>]) -> Vec<Group<'a>> {
        let analysis = self.analysis;
        let mut groups: Vec<Group<'a>> = Vec::new();
        for access in accesses {
            let place = access.place;
            let is_plain = analysis.is_movable(self.frame, place)
                && place.operands.iter().all(|operand| analysis.is_fixed(operand, &[]));
            let (Some(address), Ok(ty)) =
                (self.address(place), ValueType::of(analysis.kernel, place))
            else {
                continue;
            };
            let stride = address.stride(self.index).unwrap_or(0);
            let fits = ty.bytes < VECTOR_BYTES && VECTOR_BYTES % ty.bytes == 0;
            if !is_plain || !fits || !(1..=MAX_STRIDE).contains(&stride) {
                continue;
            }
            let near = groups.iter_mut().find_map(|group| {
                let distance = address.distance_from(&group.address)?;
                (distance.unsigned_abs() <= 2 * MAX_HALO as u64 && group.ty == ty)
                    .then_some((group, distance))
            });
            match near {
                Some((group, distance)) => group.members.push((access.clone(), distance)),
                None => {
                    groups.push(Group { address, stride, ty, members: vec![(access.clone(), 0)] })
                }
            }
        }
        groups
    }

    /// A vector may touch only elements that the original does, or that lie between two such.
    fn stream(&self, group: &Group<'a>, width: i64) -> Option<Stream<'a>> {
        let at = |offset: i64| -> Vec<&'a Expression> {
            group.members.iter().filter(|it| it.1 == offset).map(|it| it.0.place).collect()
        };
        let mut sure: Vec<i64> = group.members.iter().map(|(_, offset)| *offset).collect();
        sure.retain(|&offset| self.steps.iter().any(|step| always_evaluates(step, &at(offset))));
        sure.sort_unstable();
        sure.dedup();
        let (&first, &last) = sure.first().zip(sure.last())?;
        let is_stored = group.members.iter().any(|(access, _)| access.is_write);
        let is_aligned = |offset: &i64| {
            let address = self.address(at(*offset)[0]);
            address.is_some_and(|it| it.is_recorded_multiple(width, self.index))
        };
        let (start, halo) = if is_stored || group.stride > 1 {
            let is_whole = last - first + 1 == group.stride
                && (!is_stored || sure.len() as i64 == group.stride);
            (Some(first).filter(|first| is_whole && is_aligned(first))?, [0, 0])
        } else {
            let start = sure.iter().copied().find(is_aligned)?;
            (start, [start - first, last - start])
        };
        let within = group.members.iter().filter(|(_, offset)| (first..=last).contains(offset));
        Some(Stream {
            anchor: at(start)[0],
            ty: group.ty.clone(),
            stride: group.stride,
            occurrences: within.map(|(access, offset)| (access.place, offset - start)).collect(),
            halo,
            is_loaded: !is_stored || !sure.iter().all(|&offset| self.is_overwritten(&at(offset))),
            is_stored,
        })
    }

    /// Whether the first step that touches an element is sure to set it, and does not read it.
    fn is_overwritten(&self, occurrences: &[&'a Expression]) -> bool {
        let own = |step: &'a Statement| {
            let mut nodes = step.expressions();
            nodes.retain(|node| occurrences.iter().any(|it| std::ptr::eq(*it, *node)));
            (!nodes.is_empty()).then_some((step, nodes))
        };
        self.steps.iter().copied().find_map(own).is_some_and(|(step, nodes)| {
            nodes.iter().all(|node| self.analysis.is_only_written(node))
                && always_evaluates(step, &nodes)
        })
    }

    fn first_store(&self, stream: &Stream<'a>) -> usize {
        let mut accesses = self.steps.iter().flat_map(|step| self.analysis.accesses(step));
        accesses.position(|it| it.is_write && stream.holds(it.place)).unwrap_or(0)
    }

    /// Declines where two ways to one array could change places. True if ways to two arrays do.
    fn check_order(&self, vectors: &[Stream<'a>], scalars: &[Access<'a>]) -> Attempt<bool> {
        let analysis = self.analysis;
        let owner = |place| vectors.iter().position(|stream| stream.holds(place));
        let accesses: Vec<_> = self.steps.iter().flat_map(|step| analysis.accesses(step)).collect();
        let mut crossings = Vec::new();
        for later in &accesses {
            for earlier in analysis.stores_before(self.steps, later.place) {
                let keeps_order = match (owner(earlier), owner(later.place)) {
                    (None, None) => true,
                    (Some(a), Some(b)) => a == b || (a < b && !vectors[b].is_loaded),
                    _ => false,
                };
                if !keeps_order {
                    crossings.push((earlier, later.place));
                }
            }
        }
        // A store of elements that some threads leave alone must be the only way to them.
        for stream in vectors.iter().filter(|it| it.is_stored && !self.is_always_stored(it)) {
            let others =
                vectors.iter().map(|it| it.anchor).chain(scalars.iter().map(|it| it.place));
            crossings.extend(others.filter(|it| !stream.holds(it)).map(|it| (stream.anchor, it)));
        }
        for &(earlier, later) in &crossings {
            let array = analysis.array(earlier)?;
            require!(
                array != analysis.array(later)?,
                "the accesses to {} may overlap, so their order has to stay",
                analysis.array_name(&array)
            );
        }
        Ok(!crossings.is_empty())
    }

    fn is_always_stored(&self, stream: &Stream<'a>) -> bool {
        (0..stream.stride).all(|offset| {
            self.steps.iter().any(|step| {
                let mut stores = self.analysis.accesses(step);
                stores.retain(|it| {
                    it.is_write
                        && stream
                            .occurrences
                            .iter()
                            .any(|(own, at)| *at == offset && std::ptr::eq(*own, it.place))
                });
                always_evaluates(step, &stores.iter().map(|it| it.place).collect::<Vec<_>>())
            })
        })
    }
}

impl Stream<'_> {
    fn holds(&self, place: &Expression) -> bool {
        self.occurrences.iter().any(|(own, _)| std::ptr::eq(*own, place))
    }
}
