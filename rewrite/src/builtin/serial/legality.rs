//! Which elements a serial loop may load before their turn, and which it may keep from the last.
//!
//! The iterations stay in order. An element may be loaded early if the loop is sure to use it, and
//! no earlier iteration stores it.

use warpsmith_extractor::facts::Carries;
use warpsmith_extractor::syntax::{Expression, ExpressionKind as Kind, StatementKind, Storage};

use crate::builtin::Attempt;
use crate::builtin::analysis::{
    Access, Analysis, Array, Frame, Nest, Polynomial, always_evaluates, is_loop, sequence,
};
use crate::builtin::emit::ValueType;

/// A shorter loop would not fill one group of iterations.
const MIN_TRIPS: i64 = 32;
/// More would take too many registers, or too much shared memory.
const MAX_STREAMS: usize = 6;

pub(super) struct Plan<'a> {
    pub nest: Nest<'a>,
    pub streams: Vec<Stream<'a>>,
    pub assumptions: Vec<String>,
}

/// An element that each iteration uses, and that moves on by a fixed step.
pub(super) struct Stream<'a> {
    pub place: &'a Expression,
    pub occurrences: Vec<&'a Expression>,
    pub ty: ValueType,
    pub is_loaded: bool,
    pub is_stored: bool,
    /// The loads of what the last iteration stored.
    pub previous: Vec<&'a Expression>,
    /// Whether other loads need stored elements to be in memory at once.
    pub is_read_back: bool,
}

/// The accesses to one element.
struct Group<'a> {
    array: Array,
    address: Option<Polynomial>,
    accesses: Vec<Access<'a>>,
}

impl<'a> Group<'a> {
    fn places(&self) -> Vec<&'a Expression> {
        self.accesses.iter().map(|access| access.place).collect()
    }

    fn stores(&self) -> Vec<&'a Expression> {
        self.accesses.iter().filter(|it| it.is_write).map(|it| it.place).collect()
    }
}

pub(super) fn check<'a>(analysis: &Analysis<'a>, frame: &Frame<'a>) -> Attempt<Plan<'a>> {
    Nest::find_storing(analysis, frame, |nest| {
        let (counted, line) = (nest.counted, analysis.line(nest.counted.statement));
        require!(
            !counted.body.statements().into_iter().any(is_loop),
            "the loop on line {line} holds another loop"
        );
        require!(
            analysis.trip_count(&counted).is_none_or(|trips| trips >= MIN_TRIPS),
            "the loop on line {line} is too short"
        );
        require!(
            analysis.loop_facts(&counted).is_some_and(|it| it.carries == Carries::Dependence),
            "the iterations of the loop on line {line} do not wait for each other"
        );
        require!(
            nest.cells.iter().all(|cell| cell.needs_trips.is_empty()),
            "an accumulator is used only if the loop on line {line} runs"
        );
        let mut plan = Plan { nest, streams: Vec::new(), assumptions: Vec::new() };
        let groups = groups(analysis, frame, &plan.nest)?;
        for group in &groups {
            add_stream(analysis, &mut plan, &groups, group)?;
        }
        require!(
            (1..=MAX_STREAMS).contains(&plan.streams.len()),
            "the loop on line {line} walks no array in every iteration, or too many"
        );
        Ok(plan)
    })
}

/// An address is left out if it cannot be worked out anywhere, from the indices and the counter.
fn groups<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    nest: &Nest<'a>,
) -> Attempt<Vec<Group<'a>>> {
    let counter = nest.counted.counter;
    let is_movable = |place: &'a Expression| {
        let nodes = analysis.expand(place, &[counter]);
        !matches!(place.kind, Kind::Member(_))
            && analysis.accesses_in(place).len() == 1
            && analysis.is_computable(place, &[counter])
            && nodes.iter().filter_map(|node| node.as_variable()).all(|id| {
                analysis.kernel[id].storage != Storage::Local
                    || id == counter
                    || frame.defines(analysis, id)
                    || nest.loop_definitions.contains(&id)
            })
    };
    let mut groups: Vec<Group<'a>> = Vec::new();
    for access in analysis.accesses(nest.counted.body) {
        let mut held = nest.cells.iter().flat_map(|cell| &cell.occurrences);
        if held.any(|it| std::ptr::eq(*it, access.place)) {
            continue;
        }
        let array = analysis.array(access.place)?;
        let address = analysis.location(access.place).filter(|_| is_movable(access.place));
        let is_same = |it: &&mut Group| it.array == array && it.address == address;
        match groups.iter_mut().find(is_same) {
            Some(group) => group.accesses.push(access),
            None => groups.push(Group { array, address, accesses: vec![access] }),
        }
    }
    Ok(groups)
}

fn add_stream<'a>(
    analysis: &Analysis<'a>,
    plan: &mut Plan<'a>,
    groups: &[Group<'a>],
    group: &Group<'a>,
) -> Attempt<()> {
    let (counted, place) = (plan.nest.counted, group.accesses[0].place);
    let (line, name) = (analysis.line(counted.statement), analysis.array_name(&group.array));
    let step_of = |group: &Group<'a>| {
        group.address.as_ref()?.slope(counted.counter).filter(|step| !step.is_zero())
    };
    let is_sure = |places: Vec<&'a Expression>| always_evaluates(counted.body, &places);
    let siblings: Vec<_> = groups.iter().filter(|other| other.array == group.array).collect();
    // How many iterations after the store to its array an access comes to the same element.
    let lag = |group: &Group<'a>, store: &Group<'a>| {
        let step = step_of(store).filter(|step| step_of(group).as_ref() == Some(step))?;
        store.address.as_ref()?.plus(-1, group.address.as_ref()?).multiple_of(&step)
    };
    let is_stored = !group.stores().is_empty();
    let is_early = match siblings.iter().filter(|it| !it.stores().is_empty()).collect::<Vec<_>>()[..]
    {
        [] => true,
        [store] if is_sure(store.stores()) => match lag(group, store) {
            Some(lag) => lag <= 0,
            None => decline!("the loop on line {line} uses {name} in an order that is not known"),
        },
        _ => decline!("the loop on line {line} does not store one element of {name} each time"),
    };
    let Some(step) = step_of(group).filter(|_| is_early && is_sure(group.places())) else {
        return Ok(());
    };
    let ty = match ValueType::of(analysis.kernel, place) {
        Err(_) if !is_stored => return Ok(()),
        ty => ty?,
    };
    let (mut previous, mut is_read_back) = (Vec::new(), false);
    if is_stored {
        if !step.is_never_zero() {
            require!(
                analysis.recorded_step(place, counted.counter).is_some_and(|it| it != 0),
                "the loop on line {line} may store to one element of {name} throughout"
            );
            plan.assumptions
                .push(format!("the rows of {name} do not overlap, as in the recorded launch"));
        }
        for other in siblings {
            match lag(other, group) {
                Some(1) if is_sure(other.places()) => previous = other.places(),
                Some(1..) => is_read_back = true,
                _ => {}
            }
        }
    }
    let occurrences = group.places();
    let is_own = |node: &Expression| occurrences.iter().any(|it| std::ptr::eq(*it, node));
    let mut steps = sequence(counted.body).into_iter();
    let first = steps.find(|step| step.expressions().into_iter().any(is_own));
    let is_loaded = !first.is_some_and(|step| match &step.kind {
        StatementKind::Expression(store) if store.kind == Kind::Assign(None) => {
            is_own(&store.operands[0]) && !store.operands[1].nodes().into_iter().any(is_own)
        }
        _ => false,
    });
    plan.streams.push(Stream {
        place,
        occurrences,
        ty,
        is_loaded,
        is_stored,
        previous,
        is_read_back,
    });
    Ok(())
}
