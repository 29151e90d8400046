//! Builds and runs a program with other values for its size constants.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use warpsmith_error::Error;
use warpsmith_rewrite::with_constants;
use warpsmith_workload::{self as workload, Recording, Spec};

use super::comparison::aside;
use crate::context::Context;
use crate::original::Original;
use crate::project::Project;

/// Constants, each with its new value.
pub(super) type Values = Vec<(String, i64)>;

/// By main file.
type Cache = HashMap<(PathBuf, Values), Result<Arc<Resized>, Failure>>;

/// Those made so far, so that each is made once.
#[derive(Default)]
pub(super) struct ResizedBuilds(Mutex<Cache>);

pub(super) struct Resized {
    context: Context<'static>,
    pub(super) project: Project,
    pub(super) recordings: Vec<Recording>,
}

#[derive(Clone)]
pub(super) enum Failure {
    Build,
    /// What the program did.
    Run(String),
}

impl Resized {
    pub(super) fn as_original(&self) -> Original<'_> {
        Original { context: &self.context, project: &self.project, recordings: &self.recordings }
    }
}

impl ResizedBuilds {
    /// Each of `projects` with these values. Those that are new are compiled in parallel, and run one
    /// after another, as they may write the same files.
    pub(super) fn get(
        &self,
        context: &Context<'_>,
        projects: &[&Project],
        values: &Values,
    ) -> Result<Vec<Result<Arc<Resized>, Failure>>, Error> {
        let cache = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = |project: &Project| (project.build.sources.main.clone(), values.clone());
        let mut new = projects.to_vec();
        new.retain(|project| !cache().contains_key(&key(project)));
        let built: Vec<_> = new.par_iter().map(|project| build(context, project, values)).collect();
        for (old, built) in new.into_iter().zip(built) {
            let resized = built.and_then(|(context, project)| {
                let recordings = project.record(&context)?;
                Ok(Resized { context, project, recordings })
            });
            let resized = match resized {
                Ok(resized) => Ok(Arc::new(resized)),
                Err(Error::Workload(workload::Error::Run(what))) => Err(Failure::Run(what)),
                Err(Error::Workload(_)) => Err(Failure::Build),
                Err(other) => return Err(other),
            };
            cache().insert(key(old), resized);
        }
        Ok(projects.iter().map(|project| cache()[&key(project)].clone()).collect())
    }
}

/// Definitions are edited where they are, since a new `-D N=…` would also reach the toolkit's headers.
fn build(
    context: &Context<'_>,
    project: &Project,
    values: &Values,
) -> Result<(Context<'static>, Project), Error> {
    let mut flags = context.compiler.flags.clone();
    for (name, value) in values {
        let given = flags.defines.iter_mut().filter(|it| it.split('=').next() == Some(name));
        given.for_each(|define| *define = format!("{name}={value}"));
    }
    let mut sources = project.build.sources.clone();
    sources.files.values_mut().for_each(|source| *source = with_constants(source, values));
    // What a spec takes from the file's launch site is read afresh.
    let spec = project.spec.as_ref().map(|spec| Spec::parse(&spec.path, spec.text.clone()));
    let context = aside(context, flags)?;
    let project = project.rebuilt(&context, sources, spec.transpose()?)?;
    Ok((context, project))
}
