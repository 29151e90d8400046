//! The one thing to do after a session.

use serde::Serialize;
use warpsmith_bench::Bottleneck;
use warpsmith_session::{KernelResult, Summary};

use super::unchanged::fastest_right;
use super::{cut_short, quoted, quoted_word};

/// From this share of its roofline on, a kernel is not worth more work.
const NEAR_THE_ROOFLINE: f64 = 0.85;

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct NextStep {
    /// It leads up to the command.
    pub advice: String,
    pub command: String,
}

impl NextStep {
    pub(super) fn after(summary: &Summary) -> Self {
        let (session, request) = (quoted(&summary.session), &summary.evidence.request);
        if summary.patch.is_some() {
            let advice = "Once you have read the diff and confirmed what it assumes, apply it";
            return Self::new(advice, format!("apply {session}"));
        }
        if cut_short(summary).is_some() && request.can_resume {
            let advice = "The search did not finish. Once the cause is gone, go on with it";
            return Self::new(advice, format!("resume {session}"));
        }
        if let Some((best, _)) =
            fastest_right(summary).filter(|(_, it)| it.beats(1.0) && !it.is_sure())
        {
            let advice = format!(
                "On a machine with a GPU, time candidate {0} (`review --pick {0}` takes it untimed)",
                best.number
            );
            return Self::new(&advice, format!("confirm {session}"));
        }
        let (file, program) = (quoted(&request.file), program(summary));
        match summary.kernels.iter().find(|it| has_room(it)) {
            None if summary.kernels.iter().all(is_too_short) => Self::new(
                "These launches are too small to gain. If your real ones are larger, set their size in the source, or by the program's arguments",
                format!("optimize {file} --run 'ARGS'"),
            ),
            None => Self::new(
                "Little is left to gain here. See where else the program's time goes",
                format!("trace {program}"),
            ),
            Some(kernel) if request.has_model || !request.can_resume => Self::new(
                "To change it by hand, see which lines hold it back",
                format!("analyze {program} --kernel {}", quoted_word(&kernel.name)),
            ),
            Some(_) => Self::new(
                "The built-in rewrites go no further. Let a language model try",
                format!("resume {session} --endpoint URL --model NAME"),
            ),
        }
    }

    fn new(advice: &str, arguments: String) -> Self {
        Self { advice: advice.to_owned(), command: format!("warpsmith {arguments}") }
    }
}

fn has_room(kernel: &KernelResult) -> bool {
    let is_near = kernel.estimate.as_ref().is_some_and(|it| {
        it.roofline_share >= NEAR_THE_ROOFLINE || it.limited_by() == Some(Bottleneck::Dram)
    });
    !is_near && !is_too_short(kernel)
}

fn is_too_short(kernel: &KernelResult) -> bool {
    kernel.estimate.as_ref().is_some_and(|it| it.limited_by() == Some(Bottleneck::Launch))
}

/// The file, with the arguments of the run that was timed.
fn program(summary: &Summary) -> String {
    let request = &summary.evidence.request;
    let file = quoted(&request.file);
    if request.run.is_empty() {
        return file;
    }
    let words: Vec<String> = request.run.iter().map(|word| quoted_word(word)).collect();
    format!("{file} --run={}", quoted_word(&words.join(" ")))
}
