//! Applies the other transformations to a kernel whose loops have first been rearranged, or that was opened to them.
//!
//! Each rearrangement is compiled and analyzed afresh, so what follows rests on facts about the
//! code that it changes, and knows nothing of what came before.

use warpsmith_extractor::syntax::Kernel;
use warpsmith_extractor::{LaunchValues, Program, Request};

use super::{Found, Named, Proposal, Rewritten, Subject, Surroundings};
use crate::Base;
use crate::program::HostGrids;

/// Each step costs two runs of clang.
const MAX_STEPS: usize = 3;
const MOST_AFTER_OPENING: usize = 4;
const PATTERNS_WITH_OWN_LAUNCH: [&str; 4] =
    ["transpose", "spread-reduction", "shared-tiles", "register-tiles"];

/// A proposal, and the file with it in the kernel's place.
pub(super) struct Rearranged {
    proposal: Named,
    request: Request,
}

pub(super) struct Opened {
    pub(super) version: Rearranged,
    /// The recorded launch as it would now be, if that has changed.
    pub(super) launch: Option<LaunchValues>,
}

impl Rearranged {
    pub(super) fn of(request: &Request, kernel: &Kernel, named: &Named) -> Self {
        let mut source = kernel.source.clone();
        source.replace_range(kernel.span.start..kernel.span.end, named.proposal.code.trim_end());
        let mut request = request.clone();
        request.edited.insert(kernel.file.clone(), source.into_bytes());
        Self { proposal: named.clone(), request }
    }
}

/// The proposals that start with `first`: each further rearrangement, and then all that apply to the last.
pub(super) fn propose(
    subject: &Subject<'_>,
    surroundings: &Surroundings<'_>,
    first: Option<Rearranged>,
) -> Vec<Named> {
    let Some(Rearranged { proposal: mut so_far, mut request }) = first else { return Vec::new() };
    let mut proposals = Vec::new();
    for step in 1..=MAX_STEPS {
        let Ok(program) = Program::compile(&request) else { break };
        let Some(facts) = &program.analyze(&subject.facts.symbol, Some(subject.launch)) else {
            break;
        };
        match surroundings.rewrite(
            &Subject { request: &request, facts, ..*subject },
            &program,
            false,
        ) {
            Ok(Rewritten { rearranged: Some(next), .. }) if step < MAX_STEPS => {
                (so_far, request) = (joined(&so_far, next.proposal), next.request);
                proposals.push(so_far.clone());
            }
            Ok(Rewritten { found, .. }) => {
                proposals.extend(found.proposals.into_iter().map(|last| joined(&so_far, last)));
                break;
            }
            Err(_) => break,
        }
    }
    proposals
}

/// Those that did not apply to the `plain` kernel.
pub(super) fn propose_after_opening(
    subject: &Subject<'_>,
    surroundings: &Surroundings<'_>,
    Opened { version, launch }: Opened,
    plain: &Found,
) -> Vec<Named> {
    let mut proposals = match &launch {
        Some(launch) => with_new_launch(&Subject { launch, ..*subject }, surroundings, version),
        None => propose(subject, surroundings, Some(version)),
    };
    proposals.retain(|it| plain.proposals.iter().all(|known| last_step(known) != last_step(it)));
    // The simplest come first, and seldom make up for what was given up.
    proposals.split_off(proposals.len().saturating_sub(MOST_AFTER_OPENING))
}

fn with_new_launch(
    subject: &Subject<'_>,
    surroundings: &Surroundings<'_>,
    version: Rearranged,
) -> Vec<Named> {
    let Some(base) = Base::of(&version.proposal.proposal.code) else { return Vec::new() };
    // The new grid is written from the guard, whatever the host's was.
    let surroundings = &Surroundings { grids: &HostGrids::default(), ..*surroundings };
    let against_original = |mut named: Named| {
        PATTERNS_WITH_OWN_LAUNCH.contains(&last_step(&named)).then_some(())?;
        named.proposal.code = base.then(&named.proposal.code)?;
        Some(named)
    };
    propose(subject, surroundings, Some(version)).into_iter().filter_map(against_original).collect()
}

fn last_step(named: &Named) -> &str {
    named.recipe.rsplit('+').next().unwrap_or_default()
}

fn joined(first: &Named, second: Named) -> Named {
    fn union<T: Clone + PartialEq>(first: &[T], second: Vec<T>) -> Vec<T> {
        let new = second.into_iter().filter(|it| !first.contains(it));
        first.iter().cloned().chain(new).collect()
    }
    let recipe = format!("{}+{}", first.recipe, second.recipe);
    let (first, second) = (&first.proposal, second.proposal);
    let proposal = Proposal {
        title: format!("{}, then {}", first.title, second.title),
        moves: union(&first.moves, second.moves),
        code: second.code,
        assumptions: union(&first.assumptions, second.assumptions),
    };
    Named::new(&recipe, proposal)
}
