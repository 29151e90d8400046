//! A proposal, and what has been found out about it so far.

use std::borrow::Borrow;
use std::collections::BTreeSet;

use warpsmith_bench::{Depth, Forecast, Judgement, Reason, ReasonKind, Source, Speedup, Verdict};
use warpsmith_project::{CompiledCandidate, Rewrite};
use warpsmith_session::{Author, Lineage, Trade};

/// A candidate that needs finite data must be this many times as fast as one that does not.
const WORTH_OF_ANY_DATA: f64 = 2.0;

/// The same for one that is faster only at the recorded sizes.
const WORTH_OF_ANY_SIZE: f64 = 1.15;

/// The share of its roofline from which a kernel has nothing left to gain.
pub(crate) const NEAR_ROOFLINE: f64 = 0.85;

pub(crate) type Constants = Vec<(String, i64)>;

/// New device code and its launch comments, in the form of a model's fenced block.
#[derive(Clone)]
pub(crate) struct Proposal {
    pub(crate) author: Author,
    pub(crate) title: String,
    pub(crate) code: String,
    /// What its author takes for granted.
    pub(crate) assumptions: Vec<String>,
    pub(crate) lineage: Lineage,
    /// The constants that the tuner changed.
    pub(crate) tuned: Constants,
    /// Why it is not worth compiling.
    pub(crate) refusal: Option<Reason>,
    /// Whether a model wrote it as it is.
    pub(crate) is_reply: bool,
    /// Whether a built-in rewrite has made constants of the recorded sizes.
    pub(crate) is_specialized: bool,
    /// The names of a reply that the program had taken, and their new ones.
    pub(crate) renamed: Vec<(String, String)>,
}

pub(crate) struct Trial {
    /// A variant has the number of the candidate that it tunes.
    pub(crate) number: usize,
    pub(crate) proposal: Proposal,
    pub(crate) compiled: Option<CompiledCandidate>,
    /// The kernels whose launches it replaces, and its speedup covers.
    pub(crate) replaced: Vec<String>,
    /// Until it is checked, this holds only a forecast of its speed, or why there is none.
    pub(crate) judgement: Judgement,
    pub(crate) checked: Option<Depth>,
    /// The limits of its full check.
    pub(crate) assumptions: Vec<String>,
    /// Whether one of them is that some buffer holds no NaN or infinity.
    pub(crate) needs_finite_data: bool,
    /// The earlier candidate with the same PTX, whose judgement this has.
    pub(crate) same_as: Option<usize>,
    pub(crate) is_best_so_far: bool,
    /// Its forecast, if its check failed.
    pub(crate) forgone: Option<Speedup>,
    /// What it was before a variant took its place, in case that one fails its full check.
    pub(crate) unvaried: Option<Box<Trial>>,
}

/// What the best candidate so far sets for the others.
#[derive(Clone)]
pub(crate) struct Standard {
    replaced: Vec<String>,
    speedup: f64,
    saved_us: f64,
    needs_finite_data: bool,
    is_specialized: bool,
}

impl Proposal {
    pub(crate) fn new(author: Author, title: String, code: String) -> Self {
        Self {
            author,
            title,
            code,
            assumptions: Vec::new(),
            lineage: Lineage::default(),
            tuned: Vec::new(),
            refusal: None,
            is_reply: false,
            is_specialized: false,
            renamed: Vec::new(),
        }
    }

    /// This, after one of its built-in rewrites.
    pub(crate) fn then(&self, rewrite: &Rewrite) -> Self {
        let title = match self.title.trim_end_matches('.') {
            "" => rewrite.title.clone(),
            own => format!("{own}, then {}", rewrite.title),
        };
        let mut assumptions = self.assumptions.clone();
        assumptions.extend(
            rewrite.assumptions.iter().filter(|it| !self.assumptions.contains(it)).cloned(),
        );
        Self {
            assumptions,
            lineage: self.lineage.clone(),
            is_specialized: self.is_specialized || is_specializing(rewrite),
            ..Self::new(self.author, title, rewrite.code.clone())
        }
    }
}

fn is_specializing(rewrite: &Rewrite) -> bool {
    rewrite.recipe.ends_with("specialize")
}

impl Trial {
    pub(crate) fn unchecked(
        number: usize,
        proposal: Proposal,
        compiled: Option<CompiledCandidate>,
        forecast: Result<Forecast, Reason>,
    ) -> Self {
        let judgement = match forecast {
            Ok(Forecast { speedup, estimate }) => Judgement {
                verdict: Verdict::Inconclusive,
                reason: None,
                speedup,
                coverage: Vec::new(),
                estimate,
            },
            Err(reason) => reason.into(),
        };
        Self {
            number,
            proposal,
            replaced: compiled.as_ref().map(CompiledCandidate::replaced).unwrap_or_default(),
            compiled,
            judgement,
            checked: None,
            assumptions: Vec::new(),
            needs_finite_data: false,
            same_as: None,
            is_best_so_far: false,
            forgone: None,
            unvaried: None,
        }
    }

    /// Takes the judgement of an earlier candidate, in place of a check.
    pub(crate) fn repeat(&mut self, number: usize, judgement: &Judgement) {
        self.same_as = Some(number);
        self.compiled = None;
        self.judgement = Judgement { coverage: Vec::new(), ..judgement.clone() };
    }

    /// Whether it is a built-in rewrite that compiled, and has a forecast.
    pub(crate) fn is_ranked_rewrite(&self) -> bool {
        self.proposal.author == Author::Builtin && self.judgement.speedup.is_some()
    }

    /// Leaves it unchecked, and so with no speedup to its name.
    pub(crate) fn pass_over(&mut self) {
        let forecast = self.judgement.speedup.as_ref().map(ToString::to_string).unwrap_or_default();
        let why = format!("not checked, since it ranks too low: {forecast}");
        (self.judgement, self.compiled) = (Reason::new(ReasonKind::Unsupported, why).into(), None);
    }

    /// 0 if it has none.
    pub(crate) fn speedup(&self) -> f64 {
        self.judgement.speedup.as_ref().map_or(0.0, |speedup| speedup.value)
    }

    /// What its speedup would be at its roofline, which no other constants can pass. A measured one has no such bound.
    pub(crate) fn ceiling(&self) -> f64 {
        match (&self.judgement.speedup, &self.judgement.estimate) {
            (Some(speedup), Some(estimate)) if speedup.source == Source::Estimated => {
                speedup.value / estimate.roofline_share.abs()
            }
            _ => f64::INFINITY,
        }
    }

    /// The least of all if it has no speedup.
    pub(crate) fn saved_us(&self) -> f64 {
        self.judgement.speedup.as_ref().map_or(f64::MIN, |it| it.original_us - it.candidate_us)
    }

    /// The speedup at which it would save as much time as `other`, or with none as the original.
    pub(crate) fn speedup_to_match(&self, other: Option<&Standard>) -> f64 {
        match (other, &self.judgement.speedup) {
            (None, _) => 1.0,
            (Some(other), Some(own)) if other.replaced != self.replaced => {
                own.original_us / (own.original_us - other.saved_us).max(0.0)
            }
            (Some(other), _) => other.speedup,
        }
    }

    pub(crate) fn is_rejected(&self) -> bool {
        self.judgement.reason.is_some()
    }

    /// Whether its forecast is enough for a patch.
    pub(crate) fn promises_a_gain(&self) -> bool {
        self.judgement.speedup.as_ref().is_some_and(|own| own.beats(1.0))
    }

    /// Never by a forecast alone.
    pub(crate) fn beats(&self, speedup: f64) -> bool {
        self.checked.is_some()
            && self.judgement.speedup.as_ref().is_some_and(|own| own.beats(speedup))
    }

    /// Whether it seems faster, but by less than the cost model may be wrong.
    pub(crate) fn is_unsure(&self) -> bool {
        self.judgement.speedup.as_ref().is_some_and(|it| it.beats(1.0) && !it.is_sure())
    }

    /// Whether it is to be preferred to the best so far, or with none to the original.
    pub(crate) fn displaces(&self, best: Option<&Standard>) -> bool {
        let speedup = self.speedup_to_match(best);
        self.beats(match (best.map(|it| it.needs_finite_data), self.needs_finite_data) {
            (Some(true), false) => (speedup / WORTH_OF_ANY_DATA).max(1.0),
            (Some(false), true) => speedup * WORTH_OF_ANY_DATA,
            _ if best.is_some_and(|best| self.gains_too_little_by_sizes(best)) => f64::INFINITY,
            _ => speedup,
        })
    }

    /// Whether it is specialized, and leads `other`, which is not, by less than that is worth.
    pub(crate) fn gains_too_little_by_sizes(&self, other: &Standard) -> bool {
        self.proposal.is_specialized
            && !other.is_specialized
            && self.speedup() < WORTH_OF_ANY_SIZE * self.speedup_to_match(Some(other))
    }

    /// What a reviewer has to read: the new lines count first, then the whole length.
    pub(crate) fn size_of_change(&self, original: &str) -> (usize, usize) {
        (Trade::new_lines(original, &self.proposal.code), self.proposal.code.len())
    }

    pub(crate) fn standard(&self) -> Standard {
        Standard {
            replaced: self.replaced.clone(),
            speedup: self.speedup(),
            saved_us: self.saved_us(),
            needs_finite_data: self.needs_finite_data,
            is_specialized: self.proposal.is_specialized,
        }
    }

    /// Whether it is as fast as `other`, as far as its source can tell.
    pub(crate) fn matches(&self, other: &Standard) -> bool {
        self.judgement.speedup.as_ref().is_some_and(|own| {
            own.value * if own.source == Source::Measured { 1.02 } else { 1.05 }
                >= self.speedup_to_match(Some(other))
        })
    }

    /// Takes a check's judgement, whose lines are those of the patched file.
    pub(crate) fn judge(&mut self, mut judgement: Judgement) {
        if let Some(compiled) = &self.compiled {
            judgement.reason =
                judgement.reason.map(|it| compiled.in_own_lines(it, &self.proposal.code));
        }
        if judgement.reason.is_some() && self.judgement.speedup.is_some() {
            self.forgone = self.judgement.speedup.take();
        }
        self.judgement = judgement;
    }

    /// Why it was rejected, with the lines of its code that this is about.
    pub(crate) fn feedback(&self) -> Option<String> {
        let reason = self.judgement.reason.as_ref()?.to_string();
        let number = |part: &str| part.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        let cited: BTreeSet<usize> = reason.split("line ").skip(1).filter_map(number).collect();
        let mut lines = vec![reason.clone()];
        for number in cited {
            let text = self.proposal.code.lines().nth(number.wrapping_sub(1)).map(str::trim);
            let unquoted = text.filter(|text| !reason.contains(text));
            lines.extend(unquoted.map(|text| format!("line {number} is: {text}")));
        }
        lines.extend(self.proposal.renamed.iter().map(|(old, new)| {
            format!(
                "your `{old}` became `{new}`, since the program has its own, which stays as it is"
            )
        }));
        Some(lines.join("\n"))
    }
}

/// Speedups over different launches compare by the time that they save.
pub(crate) fn sort_fastest_first<T: Borrow<Trial>>(trials: &mut [T]) {
    let timed = trials.iter().map(T::borrow).filter(|it| it.judgement.speedup.is_some());
    let is_mixed = timed.clone().zip(timed.skip(1)).any(|(a, b)| a.replaced != b.replaced);
    let gain = if is_mixed { Trial::saved_us } else { Trial::speedup };
    trials.sort_by(|a, b| gain(b.borrow()).total_cmp(&gain(a.borrow())));
}
