//! Applies the other transformations to a kernel whose loops have first been rearranged.
//!
//! Each rearrangement is compiled and analyzed afresh, so what follows rests on facts about the
//! code that it changes, and knows nothing of what came before.

use warpsmith_extractor::syntax::{Kernel, TakenNames};
use warpsmith_extractor::{Program, Request};

use super::analysis::Analysis;
use super::emit::Draft;
use super::{Attempt, Proposal, Subject, Transformation, exchange, fuse, read, transform, with_counted_loops};
use crate::Move;

/// They edit the body in place, and leave the launch alone.
const REARRANGEMENTS: &[(Move, Transformation)] =
    &[(Move::Interchange, exchange::propose), (Move::Fuse, fuse::propose)];
/// Each step costs two runs of clang.
const MAX_STEPS: usize = 3;

/// The proposals that start with at least one rearrangement.
pub(super) fn propose(
    subject: &Subject<'_>,
    analysis: &Analysis<'_>,
    taken: &TakenNames,
) -> Vec<Proposal> {
    let proposals = after(subject, analysis, taken, MAX_STEPS).unwrap_or_default();
    // The first step alone is among the plain transformations.
    proposals.into_iter().skip(1).collect()
}

/// The first rearrangement that applies, and then all that starts with it.
fn after(
    subject: &Subject<'_>,
    analysis: &Analysis<'_>,
    taken: &TakenNames,
    steps_left: usize,
) -> Attempt<Vec<Proposal>> {
    let mut allowed = REARRANGEMENTS.iter().filter(|(main, _)| main.is_allowed_by(subject.only));
    let first = allowed.find_map(|&(main, rearrange)| {
        rearrange(Draft::new(analysis, taken, main, subject.only)).ok()
    });
    let Some(first) = first.filter(|_| steps_left > 0) else { decline!("nothing to rearrange") };

    let request = &edited(subject.request, analysis.kernel, &first);
    let program = Program::compile(request).map_err(|error| error.to_string())?;
    let Some(facts) = &program.analyze(&subject.facts.symbol, Some(subject.launch)) else {
        decline!("the rearranged kernel was not found");
    };
    let subject = &Subject { request, facts, ..*subject };
    let callees = program.callees(&facts.symbol).map_err(|error| error.to_string())?;
    let kernel = with_counted_loops(read(subject, &callees)?);
    let analysis = Analysis::new(&kernel, facts, subject.launch, analysis.grids)?;
    let later = after(subject, &analysis, taken, steps_left - 1)
        .unwrap_or_else(|_| transform(subject, &analysis, taken).proposals);
    let later: Vec<_> = later.into_iter().map(|second| joined(&first, second)).collect();
    Ok([vec![first], later].concat())
}

fn edited(request: &Request, kernel: &Kernel, proposal: &Proposal) -> Request {
    let mut source = kernel.source.clone();
    source.replace_range(kernel.span.start..kernel.span.end, proposal.code.trim_end());
    let mut request = request.clone();
    request.edited.insert(kernel.file.clone(), source.into_bytes());
    request
}

fn joined(first: &Proposal, second: Proposal) -> Proposal {
    fn union<T: Clone + PartialEq>(first: &[T], second: Vec<T>) -> Vec<T> {
        let new = second.into_iter().filter(|it| !first.contains(it));
        first.iter().cloned().chain(new).collect()
    }
    Proposal {
        title: format!("{}, then {}", first.title, second.title),
        moves: union(&first.moves, second.moves),
        code: second.code,
        assumptions: union(&first.assumptions, second.assumptions),
    }
}
