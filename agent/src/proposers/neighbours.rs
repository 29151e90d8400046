//! Finds the launches just before and after a kernel's, and describes those that it could be fused with.

use warpsmith_project::{Original, Selection};
use warpsmith_prompts::Plans;
use warpsmith_rewrite::{
    ActiveCode, Files, KernelSource, Move, consecutive_launches, definitions_used_by,
};
use warpsmith_workload::{KernelName, LaunchRecord};

use super::brief::{MAX_DEFINITION_BYTES, launches};

const MOST_ON_EACH_SIDE: usize = 3;

/// The prompt has the `known` definitions already.
pub(super) fn neighbours(
    original: Original<'_>,
    selection: &Selection,
    active: &ActiveCode,
    only: &[Move],
    known: &str,
) -> Plans {
    let (files, mut plans) = (&original.project.build.sources.files, Plans::default());
    let run = original.recordings.first().map_or(&[][..], |it| &it.launches);
    // The last launch is past any warm-up.
    let own = run.iter().rposition(|it| *it.symbol == *selection.symbols[0]);
    let Some(own) = own.filter(|_| Move::Fuse.is_allowed_by(only)) else { return plans };
    let (mut chain, mut same_arguments) = (own..own + 1, Vec::new());
    for is_after in [true, false] {
        for _ in 0..MOST_ON_EACH_SIDE {
            let longer = match is_after {
                true => chain.start..chain.end + 1,
                false => chain.start.wrapping_sub(1)..chain.end,
            };
            let Some(names) = run.get(longer.clone()).and_then(distinct_names) else { break };
            match consecutive_launches(files, &names) {
                Ok(found) => {
                    (chain, same_arguments, plans.chain) = (longer, found.same_arguments, names)
                }
                Err(why) => {
                    plans.obstacles.push(format!("{why}."));
                    break;
                }
            }
        }
    }
    let sources: Vec<KernelSource> =
        plans.chain.iter().filter_map(|name| KernelSource::find(files, name, None).ok()).collect();
    for (source, record) in sources.iter().zip(&run[chain]) {
        if source.name != selection.source.name {
            plans.code = with_kernel(&plans.code, source, &active.files, known);
            plans.launches.extend(launches(
                source,
                &[record.symbol.to_string()],
                original.recordings,
                &active.files,
            ));
        }
    }
    plans.launches.extend(shared_arguments(&sources, &same_arguments));
    plans
}

fn distinct_names(launches: &[LaunchRecord]) -> Option<Vec<String>> {
    let names: Vec<String> = launches.iter().map(|it| KernelName::of(&it.symbol).plain).collect();
    (0..names.len()).all(|at| !names[..at].contains(&names[at])).then_some(names)
}

/// `code`, then `kernel` and those of its definitions that are new.
fn with_kernel(code: &str, kernel: &KernelSource, files: &Files, known: &str) -> String {
    let definitions = definitions_used_by(files, kernel, MAX_DEFINITION_BYTES / MOST_ON_EACH_SIDE);
    let is_new = !known.contains(&definitions) && !code.contains(&definitions);
    let parts = [code, if is_new { &definitions } else { "" }, &kernel.text];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// A sentence for each set of parameters that get one argument.
fn shared_arguments(kernels: &[KernelSource], pairs: &[[usize; 2]]) -> Vec<String> {
    let names: Vec<String> = kernels
        .iter()
        .flat_map(|kernel| {
            kernel.parameters.iter().map(|it| format!("`{}.{}`", kernel.name, it.name))
        })
        .collect();
    let sentence = |first: usize| {
        let others: Vec<&str> =
            pairs.iter().filter(|it| it[0] == first).map(|it| &*names[it[1]]).collect();
        let is_first = !others.is_empty() && pairs.iter().all(|it| it[1] != first);
        is_first.then(|| {
            format!("{} gets the same argument as {}.", names[first], others.join(" and "))
        })
    };
    (0..names.len()).filter_map(sentence).collect()
}
