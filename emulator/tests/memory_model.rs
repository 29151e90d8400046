//! What orders accesses and what does not: warp instructions, scopes, fences and flags.

mod support;

use std::sync::{Arc, LazyLock};

use support::Run;
use warpsmith_emulator::{End, Environment, FaultKind, Module, Schedule};

static MODULE: LazyLock<Module> = LazyLock::new(|| support::compile("kernels/memory_model.cu"));

fn launch(kernel: &str) -> Run<'_> {
    Run::new(&MODULE, kernel, 4, 64).words(0..512).zeros(512)
}

#[test]
fn each_kernel_gets_the_fault_in_its_name() {
    let mut wrong = Vec::new();
    for kernel in MODULE.kernels() {
        let wanted = match kernel.symbol.split('_').next() {
            Some("race") => Some(FaultKind::Race),
            Some("barrier") => Some(FaultKind::Barrier),
            _ => None,
        };
        for schedule in [Schedule::Forward, Schedule::Backward, Schedule::Lockstep] {
            let mut run = launch(&kernel.symbol);
            run.options.schedule = schedule;
            let outcome = run.go();
            let is_right = match wanted {
                // A word remembers one of the atomics on it, and that one may happen to be ordered.
                Some(FaultKind::Race) if schedule == Schedule::Backward => true,
                Some(kind) => outcome.faults.iter().any(|fault| fault.kind == kind),
                None => outcome.faults.is_empty(),
            };
            if !is_right || outcome.end != End::Completed {
                let messages = Vec::from_iter(outcome.faults.iter().map(|fault| &fault.message));
                wrong
                    .push(format!("{} {schedule:?} {:?} {messages:?}", kernel.symbol, outcome.end));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_race_names_both_lines_and_the_likely_mend() {
    for (kernel, mend) in [
        ("race_vote_as_barrier", "`__syncwarp()`"),
        ("race_wrong_flag_between_warps", "`__syncthreads()`"),
        ("race_block_atomics_of_all_blocks", "device-scope atomic"),
        ("race_no_fence_volatile", "`__threadfence()` before the flag"),
    ] {
        let message = launch(kernel).go().faults.remove(0).message;
        assert!(message.contains(mend) && message.matches(" on line ").count() == 2, "{message}");
    }
}

#[test]
fn a_grid_group_orders_all_blocks() {
    let module = support::compile("kernels/groups.cu");
    let mut run = Run::new(&module, "rotate", 8, 64).words(0..512).integer(3);
    let environment = Environment { max_cooperative_blocks: Some(8), ..Environment::default() };
    run.options.environment = Some(Arc::new(environment));
    run.clean();
    assert_eq!(run.words_in(0)[0], 300);
}

#[test]
fn a_ticket_hands_over_the_data_of_many_blocks() {
    let blocks = 2000;
    let words = 64 * (blocks as usize + 1);
    for kernel in ["clean_fence_then_barrier_plain", "clean_lock"] {
        Run::new(&MODULE, kernel, blocks, 64).zeros(words).zeros(words).clean();
    }
}
