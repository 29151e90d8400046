//! Finds the longest chain of launches around the kernel's own that can be fused.

use warpsmith_extractor::syntax::Definition;
use warpsmith_extractor::{LaunchValues, Program};

use super::primitives::axes::Threads;
use super::recipes::{Context, elementwise, fuse_launches};
use super::{Attempt, Host, Proposal, Subject, Surroundings, ir};
use crate::program::HostGrids;
use crate::{KernelSource, consecutive_launches};

/// A launch of another kernel in the recorded run.
#[doc(hidden)]
#[derive(Debug, Clone)]
pub struct Neighbour {
    pub name: String,
    pub symbol: String,
    pub launch: LaunchValues,
}

pub(super) fn fuse(
    subject: &Subject<'_>,
    program: &Program,
    host: Host<'_>,
    surroundings: &Surroundings<'_>,
) -> Attempt<Proposal> {
    require!(host.takes_plans, "a spec launches the kernel");
    let read = |Neighbour { name, symbol, launch }: &Neighbour| -> Attempt<Threads> {
        let source = KernelSource::find(host.files, name, None).map_err(|refusal| refusal.0)?;
        let Some(facts) = &program.analyze(symbol, Some(launch)) else {
            decline!("{name} is in another unit")
        };
        let callees = program.callees(symbol).map_err(|error| error.to_string())?;
        let definition = Definition::read(subject.request, name, symbol, &callees)
            .map_err(|error| error.to_string())?;
        let grids = &HostGrids::of(host.files, &source);
        let reader = ir::Reader::new(subject.request, facts, &callees, surroundings.preprocessed);
        let kernel = reader.kernel(&definition, launch, grids, true)?;
        elementwise(kernel, &Context { facts, grids, only: subject.only })
            .map_err(|why| format!("in {name}, {why}"))
    };
    let context = &Context { facts: subject.facts, grids: surroundings.grids, only: subject.only };
    let (mut chain, mut outcome) =
        (Vec::new(), Err("no other kernel is launched just before or after".to_owned()));
    let mut names = vec![subject.facts.name.clone()];
    for (neighbours, is_after) in [(host.after, true), (host.before, false)] {
        for neighbour in neighbours {
            // A plan can replace each kernel only once.
            if names.contains(&neighbour.name) {
                break;
            }
            let (mut longer_names, at) = (names.clone(), if is_after { names.len() } else { 0 });
            longer_names.insert(at, neighbour.name.clone());
            // The host code is the quickest to rule a chain out.
            let longer = consecutive_launches(host.files, &longer_names)
                .map_err(|refusal| refusal.0)
                .and_then(|_| {
                    if chain.is_empty() {
                        let (name, symbol) =
                            (subject.facts.name.clone(), subject.facts.symbol.clone());
                        chain.push(read(&Neighbour {
                            name,
                            symbol,
                            launch: subject.launch.clone(),
                        })?);
                    }
                    let mut longer = chain.clone();
                    longer.insert(at, read(neighbour)?);
                    Ok((fuse_launches(&longer, host.files, context)?, longer))
                });
            match longer {
                Ok((proposal, longer)) => {
                    (outcome, chain, names) = (Ok(proposal), longer, longer_names)
                }
                Err(why) => {
                    outcome = outcome.or(Err(why));
                    break;
                }
            }
        }
    }
    outcome
}
