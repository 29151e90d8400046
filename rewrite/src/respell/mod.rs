//! Turns code as a model writes it into the plain form that a [`Candidate`](crate::Candidate) takes.
//!
//! Nothing here is trusted: the result is vetted like any proposal, and what cannot be respelled is left
//! for that to refuse. Lines keep their numbers, unless one has to be added.

mod directives;
mod formulas;
mod host_launch;
mod launch_lines;
mod names;
mod scopes;

use crate::candidate::MAX_CODE_BYTES;
use crate::{ActiveCode, Files, KernelSource};

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Respelled {
    pub code: String,
    /// Each name that the program had taken, and the one that stands for it.
    pub renamed: Vec<(String, String)>,
}

/// The program that a reply goes into.
struct Program<'a> {
    files: &'a Files,
    active: &'a ActiveCode,
    kernel: &'a KernelSource,
}

pub fn respell(code: &str, files: &Files, active: &ActiveCode, kernel: &KernelSource) -> Respelled {
    let mut code = code.replace("\r\n", "\n");
    if code.len() > MAX_CODE_BYTES {
        return Respelled { code, renamed: Vec::new() };
    }
    let program = &Program { files, active, kernel };
    code = scopes::without_attributes(&code);
    code = scopes::without_blocks(&code);
    code = directives::with_decided_conditions(&code, program);
    code = directives::with_plain_directives(&code, program);
    code = scopes::with_plain_marks(&code, program);
    code = host_launch::as_launch_lines(&code, program);
    code = names::with_the_kernels_name(&code, program);
    code = launch_lines::as_arithmetic(&code, program);
    code = names::without_repeats(&code, program);
    names::with_free_names(&code, program)
}
