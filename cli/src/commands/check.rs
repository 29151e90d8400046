//! `warpsmith check`

use anyhow::Result;
use warpsmith_bench::Verdict;
use warpsmith_project::{Checked, Comparison, Context};

use super::{context, describe_speedup, rules};
use crate::Status;
use crate::args::Check;
use crate::terminal::{Terminal, list, plain, verdict_word};

pub(crate) fn run(args: &Check, terminal: &Terminal) -> Result<Status> {
    let context = Context {
        rules: rules(&args.comparing),
        ..context(&args.shared, Some(&args.original), terminal)?
    };
    let checked: Checked = match Comparison::open(&context, &args.original, &args.candidate)? {
        Ok(comparison) => comparison.assuming(&context, &args.comparing.assume)?.judge(&context)?,
        Err(reason) => reason.into(),
    };
    terminal.answer(&checked, || {
        let detail = match (&checked.reason, &checked.speedup) {
            (Some(reason), _) => plain(&format!("{reason}\n")),
            (None, Some(speedup)) => describe_speedup(speedup),
            (None, None) => "the same results\n".to_owned(),
        };
        let lists = list("Assumes", &checked.assumptions) + &list("Checked", &checked.coverage);
        format!("{}: {detail}{lists}", verdict_word(checked.verdict))
    });
    Ok(match checked.verdict {
        Verdict::Pass => Status::Done,
        Verdict::Fail => Status::Failed,
        Verdict::Inconclusive => Status::Inconclusive,
    })
}
