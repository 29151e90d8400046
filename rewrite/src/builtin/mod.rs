//! The built-in rewrites.
//!
//! `ir` holds a kernel, `study` answers questions about it, `primitives` change it, and `recipes` chain
//! those. `polish` tidies their result.

/// Ends an [`Attempt`] with a reason.
macro_rules! decline {
    ($($why:tt)+) => { return Err(format!($($why)+)) };
}

macro_rules! require {
    ($condition:expr, $($why:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            decline!($($why)+);
        }
    };
}

mod ir;
mod neighbours;
mod polish;
mod primitives;
mod recipes;
mod study;

use warpsmith_extractor::facts::KernelFacts;
use warpsmith_extractor::syntax::{Definition, Preprocessed};
use warpsmith_extractor::{LaunchValues, Program, Request};

#[doc(hidden)]
pub use neighbours::Neighbour;

use crate::program::HostGrids;
use crate::{Files, KernelSource, Move};

/// A result, or why a transformation does not apply, as the end of a sentence.
type Attempt<T> = Result<T, String>;

/// The kernel to transform.
pub struct Subject<'a> {
    pub request: &'a Request,
    /// The facts at `launch`.
    pub facts: &'a KernelFacts,
    pub launch: &'a LaunchValues,
    /// The moves that proposals may be made of. Empty allows all.
    pub only: &'a [Move],
}

/// One rewritten kernel.
#[derive(Debug, Clone)]
pub struct Proposal {
    /// What was done, in a few words: "tile the k loop through shared memory".
    pub title: String,
    /// The kinds of change that it makes, the main one first.
    pub moves: Vec<Move>,
    /// What a model would put in its fenced block: launch comments, constants, helpers, the kernel.
    pub code: String,
    /// What the rewrite takes for granted, in the user's names.
    pub assumptions: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Proposals {
    /// Simplest first. Each is a rewrite of the original and stands alone.
    pub proposals: Vec<Proposal>,
    /// For each transformation that does not apply, one sentence that says why.
    pub declined: Vec<String>,
}

pub fn propose(subject: &Subject<'_>) -> Proposals {
    let found = match Program::compile(subject.request) {
        Ok(program) => propose_in(subject, &program, None),
        Err(error) => Found::none(subject, &error.to_string()),
    };
    let proposals = found.proposals.into_iter().map(|named| named.proposal).collect();
    Proposals { proposals, declined: found.declined }
}

/// The program that launches the kernel.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub files: &'a Files,
    pub kernel: &'a KernelSource,
    /// Whether its code can be made to choose between two kernels.
    pub takes_plans: bool,
    /// The launches around the kernel's own, the nearest first.
    pub before: &'a [Neighbour],
    pub after: &'a [Neighbour],
}

#[doc(hidden)]
#[derive(Debug, Clone, Default)]
pub struct Found {
    pub proposals: Vec<Named>,
    pub declined: Vec<String>,
}

#[doc(hidden)]
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Named {
    /// The name by which a model asks for it.
    pub recipe: String,
    pub proposal: Proposal,
    /// Those that build on it, which are worth trying only if it turns out best.
    pub follow_ups: Vec<Proposal>,
}

impl Named {
    fn new(recipe: &str, proposal: Proposal) -> Self {
        Self { recipe: recipe.to_owned(), proposal, follow_ups: Vec::new() }
    }
}

impl Found {
    fn none(subject: &Subject<'_>, why: &str) -> Self {
        let declined = vec![format!("Cannot rewrite {}: {why}.", subject.facts.name)];
        Self { proposals: Vec::new(), declined }
    }
}

/// The same for a kernel of `program`. Where the `host`'s grid may stop short of the kernel's guard, the
/// new kernel stops there too.
#[doc(hidden)]
pub fn propose_in(subject: &Subject<'_>, program: &Program, host: Option<Host<'_>>) -> Found {
    try_all(subject, program, host).unwrap_or_else(|why| Found::none(subject, &why))
}

fn try_all(subject: &Subject<'_>, program: &Program, host: Option<Host<'_>>) -> Attempt<Found> {
    let mut preprocessed =
        Preprocessed::read(subject.request).map_err(|error| error.to_string())?;
    // clang may have been shown only the device code.
    for text in host.iter().flat_map(|host| host.files.values()) {
        let code = warpsmith_syntax::tokens::code(text);
        preprocessed
            .names
            .identifiers
            .extend(warpsmith_syntax::tokens::words(&code).map(str::to_owned));
    }
    let surroundings = Surroundings {
        preprocessed: &preprocessed,
        grids: &host.map(|host| HostGrids::of(host.files, host.kernel)).unwrap_or_default(),
        takes_plans: host.is_some_and(|host| host.takes_plans),
    };
    let mut found = surroundings.rewrite(subject, program, host.map(|it| it.files))?;
    if let Some(host) = host.filter(|_| Move::Fuse.is_allowed_by(subject.only)) {
        match neighbours::fuse(subject, program, host, &surroundings) {
            Ok(fused) => found.proposals.push(Named::new("fuse-launches", fused)),
            Err(why) => found.declined.push(format!("Cannot fuse launches: {why}.")),
        }
    }
    Ok(found)
}

/// What is around the kernel in its program.
struct Surroundings<'a> {
    preprocessed: &'a Preprocessed,
    grids: &'a HostGrids,
    takes_plans: bool,
}

impl Surroundings<'_> {
    fn rewrite(
        &self,
        subject: &Subject<'_>,
        program: &Program,
        files: Option<&Files>,
    ) -> Attempt<Found> {
        let (&Subject { request, facts, launch, only }, grids) = (subject, self.grids);
        let callees = program.callees(&facts.symbol).map_err(|error| error.to_string())?;
        let definition = Definition::read(request, &facts.name, &facts.symbol, &callees)
            .map_err(|error| error.to_string())?;
        let reader = ir::Reader::new(request, facts, &callees, self.preprocessed);
        let kernel = reader.kernel(&definition, launch, grids, self.takes_plans)?;
        let tree = &definition.function;
        let own_file = Files::from([(tree.file.clone(), tree.source.clone().into_bytes())]);
        let plain = reader.without_accessors(&definition, files.unwrap_or(&own_file));
        let plain = plain.and_then(|it| reader.kernel(&it, launch, grids, self.takes_plans).ok());
        Ok(recipes::propose_all(kernel, plain, &reader, &recipes::Context { facts, grids, only }))
    }
}
