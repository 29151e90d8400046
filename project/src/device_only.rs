//! Compiling kernels without the rest of their file, when that needs what is not installed.

use warpsmith_rewrite::{Files, isolate};
use warpsmith_workload::{self as workload, Sources};

use crate::context::Context;
use crate::static_facts::first_error;

/// How errors read when a library is missing, or a name that CUDA has dropped. Any other error is the
/// file's own fault.
const MISSING_IN_NVCC: [&str; 5] =
    ["is undefined", "not a template", "has no member", "must be a namespace", "not declared"];
const MISSING_IN_CLANG: [&str; 5] = [
    "file not found",
    "use of undeclared identifier",
    "unknown type name",
    "no member named",
    "no template named",
];
const PYTORCH_HEADERS: [&str; 4] = ["torch/", "ATen/", "c10/", "THC/"];

#[derive(Debug, Clone)]
pub(crate) struct DeviceOnly {
    pub(crate) kernels: Vec<String>,
    /// Headers that were not found.
    absent: Vec<String>,
    why: String,
}

impl DeviceOnly {
    pub(crate) fn for_absent(absent: Vec<String>) -> Option<Self> {
        let shown = absent[..absent.len().min(4)].join(", ");
        let why = format!("{shown} {} not found", if absent.len() == 1 { "was" } else { "were" });
        (!absent.is_empty()).then_some(Self { kernels: Vec::new(), absent, why })
    }

    /// `None` if the error is the file's own fault.
    pub(crate) fn for_nvcc_error(error: &workload::Error) -> Option<Self> {
        let workload::Error::Compile(diagnostics) = error else { return None };
        let (_, message) = diagnostics
            .errors()
            .next()
            .filter(|(_, message)| MISSING_IN_NVCC.iter().any(|it| message.contains(it)))?;
        Some(Self { kernels: Vec::new(), absent: Vec::new(), why: message.to_owned() })
    }

    /// `None` if the first error is the file's own fault.
    pub(crate) fn for_clang_errors(diagnostics: &str, absent: Vec<String>) -> Option<Self> {
        let why = first_error(diagnostics)?;
        let is_missing = MISSING_IN_CLANG.iter().any(|it| why.contains(it));
        is_missing.then_some(Self { kernels: Vec::new(), absent, why })
    }

    pub(crate) fn of(&self, kernels: Vec<String>) -> Self {
        Self { kernels, ..self.clone() }
    }

    /// False if it does so already.
    pub(crate) fn do_without(&mut self, header: &str) -> bool {
        let is_new = !self.absent.iter().any(|known| known == header);
        if is_new {
            self.absent.push(header.to_owned());
        }
        is_new
    }

    pub(crate) fn applied(
        &self,
        context: &Context<'_>,
        Sources { main, files }: &Sources,
    ) -> Sources {
        let is_pytorch =
            self.absent.iter().any(|name| PYTORCH_HEADERS.iter().any(|it| name.starts_with(it)));
        let stand_in =
            format!("#include \"{}\"", context.compiler.stand_in_header(is_pytorch).display());
        let files: Files = isolate(files, &self.kernels, &self.absent, &stand_in);
        Sources { main: main.clone(), files }
    }

    pub(crate) fn lacks_headers(&self) -> bool {
        !self.absent.is_empty()
    }

    pub(crate) fn cause(&self) -> &str {
        &self.why
    }

    pub(crate) fn assumption(&self) -> String {
        format!(
            "the kernel means the same in your build, and its host code still compiles: here it was compiled alone, since {}",
            self.why
        )
    }
}
