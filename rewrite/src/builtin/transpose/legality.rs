//! Finds loads that run across the direction in which the kernel stores.

use warpsmith_extractor::syntax::Expression;

use crate::builtin::Attempt;
use crate::builtin::analysis::{Access, Analysis, Frame, Index};
use crate::builtin::emit::ValueType;

pub(super) struct Transposition<'a> {
    /// The index along which the loads are contiguous, then the one for the stores.
    pub indices: [Index<'a>; 2],
    pub loads: Vec<Load<'a>>,
}

/// An element of an unchanging array, which every thread within the guard reads.
pub(super) struct Load<'a> {
    pub place: &'a Expression,
    pub occurrences: Vec<&'a Expression>,
    pub ty: ValueType,
}

pub(super) fn check<'a>(analysis: &Analysis<'a>, frame: &Frame<'a>) -> Attempt<Transposition<'a>> {
    require!(
        frame.indices.len() >= 2,
        "the threads have one index, so they form no rows and columns"
    );
    let accesses: Vec<Access<'a>> =
        frame.steps.iter().flat_map(|step| analysis.accesses(step)).collect();
    let follows = |access: &Access<'a>, index: &Index| {
        frame.is_contiguous(analysis, access.place, index.variable)
    };
    let stores: Vec<_> = accesses.iter().filter(|access| access.is_write).collect();
    let stored = frame
        .indices
        .iter()
        .find(|index| !stores.is_empty() && stores.iter().all(|it| follows(it, index)));
    let Some(&stored) = stored else {
        decline!("no index walks all the stores element by element");
    };
    for &loaded in frame.indices.iter().filter(|index| index.variable != stored.variable) {
        let is_across = |access: &&Access<'a>| {
            !access.is_conditional
                && access.place.is_exact
                && follows(access, &loaded)
                && !follows(access, &stored)
                && frame.indices_in(analysis, access.place).contains(&stored.variable)
                && analysis.is_computable(access.place, &[])
                && analysis.reads_only_inputs(access.place)
        };
        let mut loads: Vec<Load<'a>> = Vec::new();
        for &Access { place, .. } in accesses.iter().filter(is_across) {
            let key = analysis.key(place);
            if loads.iter().all(|load| analysis.key(load.place) != key) {
                let same = accesses.iter().map(|it| it.place).filter(|it| analysis.key(it) == key);
                loads.push(Load {
                    place,
                    occurrences: same.collect(),
                    ty: ValueType::of(analysis.kernel, place)?,
                });
            }
        }
        if !loads.is_empty() {
            let indices = [loaded, stored];
            let moves = |id| {
                analysis.usage(id).adjustment.is_some_and(|it| {
                    let used = frame.indices_in(analysis, it.value);
                    indices.iter().any(|index| used.contains(&index.variable))
                })
            };
            require!(
                !analysis.kernel.variable_ids().any(moves),
                "each thread moves a pointer parameter"
            );
            return Ok(Transposition { indices, loads });
        }
    }
    decline!("no unchanging array is read across the direction of the stores")
}
