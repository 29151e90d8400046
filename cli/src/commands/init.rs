//! `warpsmith init`

use std::fs::File;
use std::io::{ErrorKind, Write};

use anyhow::{Context as _, Result, bail};
use serde_json::json;
use warpsmith_agent::{Progress, Project};
use warpsmith_rewrite::KernelSource;
use warpsmith_workload::{Draft, KernelName, Parameter, Spec};

use super::{context, quoted};
use crate::Status;
use crate::args::OneFile;
use crate::terminal::Terminal;

pub(crate) fn run(args: &OneFile, terminal: &Terminal) -> Result<Status> {
    let context = context(&args.shared, terminal)?;
    let project = Project::open_without_launches(&context, &args.file)?;
    let sources = &project.build.sources;
    let mut kernels = KernelSource::all(&sources.files);
    kernels.sort_by_key(|kernel| kernel.file != sources.main);
    let names = kernels.iter().map(|kernel| &*kernel.name).collect::<Vec<_>>().join(", ");
    let wanted = args.shared.kernel.as_deref();
    let plain_name = wanted.and_then(|name| name.split('<').next()?.rsplit("::").next());
    let Some(kernel) =
        kernels.iter().find(|kernel| plain_name.is_none_or(|name| kernel.name == name))
    else {
        match wanted.filter(|_| !kernels.is_empty()) {
            Some(wanted) => bail!("there is no kernel called {wanted}; the file has {names}"),
            None => bail!("{} defines no kernel", args.file.display()),
        }
    };
    if wanted.is_none() && kernels.len() > 1 {
        terminal.note(&format!("taking {}; `--kernel` picks among {names}", kernel.name));
    }

    let path = Spec::path_for(&args.file);
    let mut file = match File::create_new(&path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} exists already; edit it, or delete it first", path.display())
        }
        other => other.with_context(|| format!("cannot write {}", path.display()))?,
    };
    file.write_all(draft(&project, kernel, wanted).to_string().as_bytes())?;
    terminal.answer(&json!({"spec": path, "kernel": kernel.name}), || {
        format!("Wrote {}. Its launch and sizes are guesses: make them match the kernel's real use.\nNext: warpsmith trace {}\n", path.display(), quoted(&args.file))
    });
    Ok(Status::Done)
}

/// Types come from the compiled kernel where there is one, so that typedefs and macros are resolved.
fn draft(project: &Project, kernel: &KernelSource, wanted: Option<&str>) -> Draft {
    let names =
        project.build.module.kernels().iter().map(|compiled| KernelName::of(&compiled.symbol));
    let compiled = names.into_iter().find(|name| name.matches(wanted.unwrap_or(&kernel.name)));
    let guesses = kernel.guessed_template_arguments();
    let type_of = |(position, parameter): (usize, &warpsmith_rewrite::Parameter)| {
        let resolved = compiled.as_ref().and_then(|name| name.parameter_types.get(position));
        let guess = |word: &str| {
            guesses
                .iter()
                .find(|(name, _)| name == word.trim_end_matches('*'))
                .map_or(word.to_owned(), |(name, value)| word.replace(name, value))
        };
        let guessed = || parameter.type_text.split(' ').map(guess).collect::<Vec<_>>().join(" ");
        Parameter {
            name: parameter.name.clone(),
            type_text: resolved.cloned().unwrap_or_else(guessed),
        }
    };
    let parameters = kernel.parameters.iter().enumerate().map(type_of).collect();
    let spelled_out = wanted.filter(|wanted| wanted.contains('<')).map(str::to_owned);
    let name = compiled
        .map(|name| name.qualified)
        .or(spelled_out)
        .unwrap_or_else(|| kernel.guessed_name());
    Draft { kernel: name, parameters, axes: kernel.axes(), has_rows: kernel.has_rows() }
}
