//! Which elements a serial loop may load before their turn, and which it may keep from the turn before.
//!
//! An element may be loaded early if the loop is sure to use it, and no earlier turn stores it.

use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Effects, Expr, Kernel, Kind, Op, Stmt};
use crate::builtin::primitives::element::Element;
use crate::builtin::primitives::stage::always_evaluated;
use crate::builtin::study::{Access, Counted, Footprint, Mode, Study, TurnPair};

/// More would take too many registers, or too much shared memory.
const MOST_STREAMS: usize = 6;

/// An element that each turn uses, and that moves on with the counter.
pub(super) struct Stream {
    /// In terms of the counter and of what is declared outside the loop.
    pub(super) place: Expr,
    pub(super) spellings: Vec<Expr>,
    pub(super) element: Element,
    pub(super) is_loaded: bool,
    pub(super) is_stored: bool,
    /// The loads of what the turn before has stored, as they are spelled, and as `place` is.
    pub(super) previous: Vec<Expr>,
    pub(super) previous_place: Option<Expr>,
    /// Whether other loads need the stored elements to be in memory at once.
    pub(super) is_read_back: bool,
}

impl Stream {
    pub(super) fn gains_by_reading_ahead(&self) -> bool {
        self.is_loaded || !self.previous.is_empty()
    }
}

/// Also gives the assumptions.
pub(super) fn find(
    kernel: &Kernel,
    study: &Study,
    counted: &Counted,
) -> Attempt<(Vec<Stream>, Vec<String>)> {
    let (inside, line) = (study.footprint(&counted.body), counted.line);
    require!(!inside.jumps(), "the loop on line {line} has jumps in it");
    let binding = Effects::BARRIER | Effects::WARP | Effects::ORDERED;
    require!(!inside.has(binding), "threads wait for each other in the loop on line {line}");
    require!(
        !counted.body.all().iter().any(|it| it.is_loop()),
        "the loop on line {line} holds another loop"
    );
    require!(
        study.is_invariant(&counted.first, &inside),
        "the loop on line {line} changes what it starts from"
    );
    let mut finder = Finder { kernel, study, counted, inside: &inside, assumptions: Vec::new() };
    let mut streams: Vec<Stream> = Vec::new();
    for access in inside.accesses.iter().filter(|it| it.root.shared().is_none()) {
        if !streams.iter().any(|known| access.place.is_some_and(|it| known.spellings.contains(it)))
        {
            streams.extend(finder.stream(access));
        }
    }
    require!(
        !streams.is_empty(),
        "the loop on line {line} walks no array in an order that is known"
    );
    require!(streams.len() <= MOST_STREAMS, "the loop on line {line} walks too many arrays");
    Ok((streams, finder.assumptions))
}

struct Finder<'a> {
    kernel: &'a Kernel,
    study: &'a Study,
    counted: &'a Counted,
    inside: &'a Footprint<'a>,
    assumptions: Vec<String>,
}

impl<'a> Finder<'a> {
    fn stream(&mut self, access: &Access<'a>) -> Option<Stream> {
        let Self { study, counted, inside, .. } = *self;
        let place = self.resolved(access)?;
        let near = Vec::from_iter(
            inside.accesses.iter().filter(|it| it.root.may_overlap(&access.root)).cloned(),
        );
        let (own, mut others): (Vec<_>, Vec<_>) =
            near.iter().cloned().partition(|it| self.is_at(it, &place));
        let stores = |list: &[Access<'a>]| {
            Vec::from_iter(list.iter().filter(|it| it.mode != Mode::Read).cloned())
        };
        let own_stores = stores(&own);
        let is_addressed = |node: &&Expr| {
            node.op == Op::AddressOf && own.iter().any(|it| it.place == Some(&node.args[0]))
        };
        let is_sure = is_certain(&counted.body, &own)
            && (own_stores.is_empty() || is_certain(&counted.body, &own_stores));
        (is_sure && !counted.body.nodes().iter().any(is_addressed)).then_some(())?;

        let before = place
            .clone()
            .with(&counted.counter, &(Expr::from(&counted.counter) - counted.step.clone()));
        let mut previous =
            Vec::from_iter(others.iter().filter(|it| self.is_at(it, &before)).cloned());
        if own_stores.is_empty()
            || !stores(&others).is_empty()
            || !is_certain(&counted.body, &previous)
        {
            previous.clear();
        }
        others.retain(|it| previous.is_empty() || !self.is_at(it, &before));

        let mut assumptions =
            study.keeps_apart(counted, [&stores(&near), &own], TurnPair::FirstIsEarlier).ok()?;
        assumptions.extend(study.keeps_apart(counted, [&others, &own], TurnPair::Same).ok()?);
        let element = Element::of(self.kernel, study, &place)?;
        self.assumptions.extend(assumptions);
        let spellings =
            |list: &[Access<'a>]| Vec::from_iter(list.iter().filter_map(|it| it.place.cloned()));
        Some(Stream {
            spellings: spellings(&own),
            is_loaded: own.iter().any(|it| it.mode != Mode::Write),
            is_stored: !own_stores.is_empty(),
            previous_place: previous.first().and_then(|it| self.resolved(it)),
            previous: spellings(&previous),
            is_read_back: study.keeps_apart(
                counted,
                [&own_stores, &others],
                TurnPair::FirstIsEarlier,
            ) != Ok(Vec::new()),
            place,
            element,
        })
    }

    /// The place of an access that can be replaced, if it follows from the counter alone.
    fn resolved(&self, access: &Access<'_>) -> Option<Expr> {
        let Self { study, counted, inside, .. } = *self;
        let place = access.place.filter(|it| matches!(it.op, Op::Index | Op::Deref))?;
        let place = study.resolve(place, &|var| inside.declared.contains(var))?;
        let is_plain = !access.is_sealed
            && access.mode != Mode::Atomic
            // Subscripts do not tell the elements of an array in a struct apart.
            && !place.nodes().iter().any(|it| matches!(it.op, Op::Member(_)) && it.ty.is_array())
            && place.vars().any(|var| *var == counted.counter)
            && study.footprint_of(&place).accesses.len() == 1
            && study.has_fixed_address(&place.clone().with(&counted.counter, &0.into()), inside);
        is_plain.then_some(place)
    }

    fn is_at(&self, access: &Access<'_>, place: &Expr) -> bool {
        let subscripts = self
            .resolved(access)
            .filter(|it| it.ty == place.ty)
            .and_then(|it| self.study.subscripts(&it));
        subscripts.is_some() && subscripts == self.study.subscripts(place)
    }
}

/// Whether every path through `list` makes one of `accesses`.
fn is_certain(list: &[Stmt], accesses: &[Access<'_>]) -> bool {
    list.iter().any(|stmt| {
        let mut evaluated = Vec::new();
        stmt.exprs().into_iter().for_each(|it| always_evaluated(it, &mut evaluated));
        let is_made = |place: &Expr| evaluated.iter().any(|it| std::ptr::eq(*it, place));
        accesses.iter().any(|it| it.place.is_some_and(is_made))
            || matches!(&stmt.kind, Kind::If { then, otherwise, .. } if is_certain(then, accesses) && is_certain(otherwise, accesses))
    })
}
