//! The trade between speed and size: a kernel's fastest patch, and the smallest that gains nearly as much.

use warpsmith_bench::{Speedup, Verdict};

use crate::attempt::Attempt;
use crate::summary::Summary;

/// Of the time that the fastest saves.
const LEAST_SHARE_SAVED: f64 = 0.8;
/// A patch is clearly smaller if it has at most this share of the fastest one's new lines, and this
/// many fewer.
const MOST_SHARE_OF_LINES: f64 = 2.0 / 3.0;
const LEAST_LINES_SPARED: usize = 5;

#[derive(Debug, Clone, Copy)]
pub struct Trade<'a> {
    pub fastest: Offer<'a>,
    pub smallest: Offer<'a>,
}

#[derive(Debug, Clone, Copy)]
pub struct Offer<'a> {
    pub candidate: &'a Attempt,
    pub speedup: &'a Speedup,
    /// Lines of code that the original lacks.
    pub new_lines: usize,
}

impl<'a> Trade<'a> {
    /// One for each kernel that has a clearly smaller patch than its fastest.
    pub fn all(summary: &'a Summary) -> Vec<Self> {
        let pick = summary.evidence.pick.as_ref();
        let winners = pick.map_or_else(|| summary.winners(), |pick| pick.winners.clone());
        winners
            .into_iter()
            .filter_map(|it| Self::against(summary.candidate(it)?, summary))
            .collect()
    }

    /// Whether `other` would be offered beside `fastest`, if it is right. Each comes with its code.
    pub fn would_offer(original: &str, fastest: (&Speedup, &str), other: (&Speedup, &str)) -> bool {
        let original: Vec<&str> = code_lines(original).collect();
        let [fastest, other] =
            [fastest, other].map(|(speedup, code)| (speedup, new_lines(code, &original)));
        is_worth_offering(other, fastest)
    }

    /// How many lines of `code` a reviewer has to read.
    #[doc(hidden)]
    pub fn new_lines(original: &str, code: &str) -> usize {
        new_lines(code, &Vec::from_iter(code_lines(original)))
    }

    /// How much of the fastest one's saving the smallest keeps.
    pub fn share_saved(&self) -> f64 {
        self.smallest.saved_us() / self.fastest.saved_us()
    }

    fn against(winner: &'a Attempt, summary: &'a Summary) -> Option<Self> {
        let originals =
            summary.evidence.of_kernel(&winner.kernel).map_or(&[][..], |it| it.originals());
        let original: Vec<&str> = originals.iter().flat_map(|it| code_lines(&it.code)).collect();
        let fastest = Offer::of(winner, &original)?;
        // Any other launch may belong to another kernel's winner.
        let replaced = winner.fused_kernels();
        let rivals = summary.candidates.iter().filter(|it| {
            it.kernel == winner.kernel && it.fused_kernels().iter().all(|it| replaced.contains(it))
        });
        let offers = rivals.filter_map(|it| Offer::of(it, &original));
        let smallest =
            offers.filter(|it| it.is_worth_offering_beside(&fastest)).min_by(|a, b| {
                a.new_lines.cmp(&b.new_lines).then(b.saved_us().total_cmp(&a.saved_us()))
            })?;
        Some(Self { fastest, smallest })
    }
}

impl<'a> Offer<'a> {
    fn of(candidate: &'a Attempt, original: &[&str]) -> Option<Self> {
        let judgement = &candidate.judgement;
        let speedup = judgement.speedup.as_ref().filter(|_| judgement.verdict == Verdict::Pass)?;
        Some(Self { candidate, speedup, new_lines: new_lines(&candidate.code, original) })
    }

    fn saved_us(&self) -> f64 {
        self.speedup.original_us - self.speedup.candidate_us
    }

    fn is_worth_offering_beside(&self, fastest: &Self) -> bool {
        is_worth_offering((self.speedup, self.new_lines), (fastest.speedup, fastest.new_lines))
    }
}

/// Each comes with its new lines.
fn is_worth_offering(
    (own, lines): (&Speedup, usize),
    (fastest, most_lines): (&Speedup, usize),
) -> bool {
    let saved_us = |speedup: &Speedup| speedup.original_us - speedup.candidate_us;
    own.is_sure()
        && saved_us(own) >= LEAST_SHARE_SAVED * saved_us(fastest)
        && lines as f64 <= MOST_SHARE_OF_LINES * most_lines as f64
        && lines + LEAST_LINES_SPARED <= most_lines
}

/// Each line of `original` accounts for one of `code`, unless the original stays beside it under a condition.
fn new_lines(code: &str, original: &[&str]) -> usize {
    let is_beside = code.lines().any(|line| line.starts_with("// when:"));
    let mut unmatched = if is_beside { Vec::new() } else { original.to_vec() };
    let mut count = 0;
    for line in code_lines(code) {
        match unmatched.iter().position(|old| *old == line) {
            Some(at) => drop(unmatched.swap_remove(at)),
            None => count += 1,
        }
    }
    count
}

fn code_lines(code: &str) -> impl Iterator<Item = &str> {
    code.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The original takes 100 µs, and the first candidate is the winner.
    fn smallest(candidates: &[(usize, f64)]) -> Option<usize> {
        let attempt = |(at, &(lines, us)): (usize, &(usize, f64))| {
            json!({
                "number": at + 1, "kernel": "k", "proposer": "builtin", "title": "", "tuned": [],
                "fully_checked": false, "is_best_so_far": false, "verdict": "pass", "coverage": [],
                "code": "x++;\n// a comment\n".repeat(lines), "assumptions": [], "seconds": 0,
                "speedup": {
                    "value": 100.0 / us, "source": "estimated", "gpu": "h100",
                    "original_us": 100, "candidate_us": us,
                },
            })
        };
        let summary: Summary = serde_json::from_value(json!({
            "outcome": "improved", "kernel": "k", "assumptions": [], "coverage": [],
            "stop_reason": "", "declined": [], "session": "", "seconds": 0,
            "spent": crate::replies::Spending::default(),
            "kernels": [{"name": "k", "outcome": "improved", "best": 1, "stop_reason": ""}],
            "candidates": Value::from_iter(candidates.iter().enumerate().map(attempt)),
        }))
        .unwrap();
        Trade::all(&summary).first().map(|trade| trade.smallest.candidate.number)
    }

    #[test]
    fn the_smallest_keeps_most_of_the_saving_in_clearly_fewer_lines() {
        assert_eq!(smallest(&[(60, 10.0), (30, 12.0), (10, 25.0), (2, 40.0)]), Some(3));
        assert_eq!(smallest(&[(60, 10.0), (10, 25.0), (10, 20.0)]), Some(3));
        assert_eq!(smallest(&[(60, 10.0), (50, 11.0)]), None);
        assert_eq!(smallest(&[(6, 10.0), (3, 11.0)]), None);
    }

    #[test]
    fn lines_that_the_original_has_are_new_only_in_a_second_copy() {
        assert_eq!(new_lines("  a;\n}\n\n}\nb;", &["a;", "}"]), 2);
        assert_eq!(new_lines("// when: n == 8\na;\n}", &["a;", "}"]), 2);
    }
}
