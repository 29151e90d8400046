//! `warpsmith eval`

use std::fs;

use anyhow::{Context as _, Result};
use serde_json::json;
use warpsmith_agent::{Arm, ArmResult, Evaluation, Limits, Run, suite_files};
use warpsmith_bench::Source;
use warpsmith_endpoint::{Answers, CHANGED_PROMPT, MockServer};
use warpsmith_project::{Context, Progress};
use warpsmith_session::Attempt;

use super::{compiler, context, interruption};
use crate::Status;
use crate::args::{Eval, Shared};
use crate::terminal::Terminal;

const MOCK_CAVEAT: &str =
    "The replies came from the mock server, so these figures test the harness, not a model.";

/// Many searches run, so each gets only its last line.
struct Quiet;

impl Progress for Quiet {
    fn stage(&self, _: &str) {}
    fn note(&self, _: &str) {}
    fn attempt(&self, _: &Attempt) {}
}

pub(crate) fn run(args: &Eval, key: Option<&str>, terminal: &Terminal) -> Result<Status> {
    let files = suite_files(&args.paths, &args.out)?;
    // Each runner leads in one search at a time, and stands in for the others.
    let runners = &args.shared.runners;
    let jobs = args.jobs.map_or(runners.len().max(1), usize::from);
    let contexts = (0..jobs).map(|job| {
        let first = job % runners.len().max(1);
        let shared = Shared {
            runners: [&runners[first..], &runners[..first]].concat(),
            ..args.shared.clone()
        };
        context(&shared, None, terminal).map(|context| Context { progress: &Quiet, ..context })
    });
    let contexts = contexts.collect::<Result<Vec<_>>>()?;
    let target = &contexts[0].target;

    let arms: Vec<Arm> = Arm::ALL
        .into_iter()
        .filter(|arm| args.arms.is_empty() || args.arms.contains(arm))
        .collect();
    let (mut settings, mut key) = (args.settings.resolved(".".as_ref())?, key);
    if settings.endpoint.is_none() {
        let server = MockServer::bind(
            0,
            Answers::builtin(compiler(&args.shared, None, target.model.arch, terminal)?),
            Vec::new(),
        )?;
        (settings.endpoint, settings.model, key) = (Some(server.url()?), None, None);
        std::thread::spawn(|| server.serve());
    }
    let endpoint = if arms == [Arm::Builtin] { None } else { settings.connect(key)? };
    let is_interrupted = interruption();
    let candidates = settings.max_candidates.unwrap_or(4).max(1).into();
    let limits = Limits {
        candidates,
        variants: settings.max_variants.unwrap_or(0),
        patience: settings.patience.map_or(candidates, usize::from),
        ..settings.limits(target.gpu.is_some(), is_interrupted)
    };
    let evaluation = Evaluation {
        contexts: &contexts,
        files: &files,
        arms: &arms,
        repeats: args.repeats.into(),
        endpoint: endpoint.as_ref(),
        asking: &settings.asking()?,
        limits,
        out: &args.out,
        ended: &|run| terminal.note(&run_line(run)),
    };
    terminal.stage(&format!("running {} searches", files.len() * arms.len() * evaluation.repeats));
    let evaluated = evaluation.run()?;

    let is_real = target.gpu.as_ref().is_some_and(|(_, device)| !device.is_stand_in);
    let is_measured =
        is_real && evaluated.runs.iter().all(|run| run.source != Some(Source::Estimated));
    let source = if is_measured { "measured" } else { "estimated" };
    let title = format!("Geometric mean speedup, {source} for {}", target.model.id);
    let model = endpoint.as_ref().map(|endpoint| endpoint.model());
    let is_mock = model == Some(MockServer::MODEL);
    let is_changed = |run: &&Run| run.error.as_ref().is_some_and(|it| it.contains(CHANGED_PROMPT));
    let changed = evaluated.runs.iter().filter(is_changed).count();
    let caveat = match changed {
        0 => is_mock.then(|| MOCK_CAVEAT.to_owned()),
        _ => Some(format!(
            "In {changed} of {} searches a prompt has changed since the replies were stored. Those ended early, so these figures are too low.",
            evaluated.runs.len()
        )),
    };
    let curves: Vec<_> = evaluated.arms.iter().map(|it| (it.arm.name(), &it.curve[..])).collect();
    let plot = warpsmith_report::speedup_plot(
        &format!("{title}{}", if is_mock { "; the mock, no model" } else { "" }),
        &curves,
    )?;
    let [results_path, plot_path] = ["results.json", "speedup.svg"].map(|name| args.out.join(name));
    let mut document = json!({"source": source, "gpu": target.model.id, "model": model, "caveat": caveat, "changed_prompts": changed,
        "max_candidates": candidates, "arms": evaluated.arms, "runs": evaluated.runs, "plot": plot_path});
    let mut stored = document.clone();
    stored["format"] = 1.into();
    for (path, text) in [(&results_path, format!("{stored:#}\n")), (&plot_path, plot)] {
        fs::create_dir_all(&args.out)
            .and_then(|()| fs::write(path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    document["results"] = json!(results_path);
    terminal.answer(&document, || {
        let rows: String = evaluated.arms.iter().map(row).collect();
        format!(
            "\n{title}, with {candidates} candidates for each of {} kernels:\n\n\
             | arm | right | >1× | >2× | >5× | mean | 95% interval | tokens | seconds |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|\n\
             {rows}\n{}Results: {}\nPlot:    {}\n",
            files.len(),
            caveat.map(|text| format!("{text}\n")).unwrap_or_default(),
            results_path.display(),
            plot_path.display()
        )
    });
    Ok(Status::Done)
}

fn run_line(run: &Run) -> String {
    let result = match (&run.error, run.source) {
        (Some(error), _) => error.lines().next().unwrap_or_default().to_owned(),
        (_, Some(Source::Measured)) => format!("{:.2}× measured", run.speedup),
        (_, Some(Source::Estimated)) => {
            format!("{}× estimated", warpsmith_bench::two_digits(run.speedup))
        }
        (_, None) => "unchanged".to_owned(),
    };
    format!(
        "{}, {}: {result}; {} of {} right",
        run.file.display(),
        run.arm.name(),
        run.right_candidates,
        run.candidates
    )
}

fn row(arm: &ArmResult) -> String {
    let shares =
        [arm.right].into_iter().chain(arm.faster).map(|share| format!("{:.0}% | ", 100.0 * share));
    let interval =
        arm.interval.map(|[low, high]| format!("{low:.2}× to {high:.2}×")).unwrap_or_default();
    let (name, tokens) = (arm.arm.name(), arm.spent.tokens());
    format!(
        "| {name} | {}{:.2}× | {interval} | {tokens} | {:.0} |\n",
        String::from_iter(shares),
        arm.geometric_mean,
        arm.seconds
    )
}
