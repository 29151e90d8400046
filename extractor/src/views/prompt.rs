//! The short text that goes into a prompt.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::facts::{Access, Dependence, KernelFacts, Order, Space};

/// Characters for each section. At two and a half a token, the whole stays under 1,000 tokens.
const HINTS_BUDGET: usize = 900;
const LOOPS_BUDGET: usize = 350;
const ACCESSES_BUDGET: usize = 600;
const DEPENDENCES_BUDGET: usize = 200;

impl KernelFacts {
    /// What a model needs most, with the most costly first in each section.
    pub fn prompt_text(&self) -> String {
        let mut text: String = self.overview().iter().map(|line| format!("{line}\n")).collect();

        let hints = self.hints.iter().filter(|hint| hint.legal != Some(false));
        text += &section("Hints", hints.map(|hint| hint.phrase()), HINTS_BUDGET);

        let loops = self
            .loops
            .iter()
            .map(|it| format!("line {}, depth {}: {}", it.line, it.depth, it.phrase()));
        text += &section("Loops", loops, LOOPS_BUDGET);

        let mut accesses: Vec<_> = self.accesses.iter().collect();
        accesses.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
        let accesses =
            accesses.iter().map(|access| format!("line {}: {}", access.line, access.phrase()));
        text += &section("Accesses, costliest first", accesses, ACCESSES_BUDGET);

        let mut dependences: Vec<_> =
            self.dependences.iter().filter(|it| it.is_notable()).collect();
        dependences.sort_by_key(|it| Reverse((it.certain, it.ordered_by == Order::Nothing)));
        text += &section(
            "Dependences",
            dependences.into_iter().map(Dependence::phrase),
            DEPENDENCES_BUDGET,
        );

        text.extend(self.assumptions.first().map(|first| format!("Assumes that {first}.\n")));
        text
    }
}

/// Roughly the memory transactions that an access causes.
fn cost(access: &Access) -> f64 {
    access.weight()
        * match access.space {
            Space::Global => f64::from(access.sectors_per_request.unwrap_or(32)),
            Space::Shared => f64::from(access.bank_ways.unwrap_or(2)),
            Space::Local | Space::Constant => 0.25,
        }
}

/// As many of the lines as fit, without repeats.
fn section(title: &str, lines: impl Iterator<Item = String>, budget: usize) -> String {
    let (mut seen, mut body, mut left_out) = (HashSet::new(), String::new(), 0);
    for line in lines.filter(|line| seen.insert(line.clone())) {
        match left_out == 0 && body.len() + line.len() <= budget {
            true => body += &format!("- {line}\n"),
            false => left_out += 1,
        }
    }
    if left_out > 0 {
        body += &format!("- {left_out} more\n");
    }
    if body.is_empty() { body } else { format!("{title}:\n{body}") }
}
