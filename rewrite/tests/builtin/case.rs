//! A test file: kernels, each under comment lines that say how to launch it and what to expect.
//!
//! ```text
//! // sizes: m, n, k                    names for the sizes that the test varies; starts a case
//! // recorded: 512, 256                the sizes that the rewrites see, if not the usual ones
//! // checked: 4099, 3                  more sizes to compare at; may repeat
//! // grid: (n + 15) / 16, m            with `block`, the original launch
//! // args: m, 1.5, float[m * k]        scalars, and buffers with their lengths
//! // instance: <float>                 for a template
//! // only: vectorize, coarsen          the moves allowed, if not all
//! // tolerance: 1e-5                  relative, if results need not be equal
//! // proposes: swap, tile              the first word of the last step in each title
//! // declines: differ between threads  part of a reason; may repeat
//! // contains: a_tile[TILE][TILE]      part of a proposal's code; may repeat
//! // snapshot: pad                     the proposal with this in its title is as in `snapshots/`; may repeat
//! // lacks: __restrict__               part of no proposal's code; may repeat
//! ```
//!
//! A buffer written `float[n] + k` starts `k` elements past an aligned address. A scalar written
//! `count = m * n` names its parameter, which the new launch may then use.

use std::fs;
use std::path::{Path, PathBuf};

pub(crate) struct Case {
    pub(crate) path: PathBuf,
    /// The case's own part of the file.
    pub(crate) source: String,
}

impl Case {
    pub(crate) fn read_all(path: &Path) -> Vec<Self> {
        let text = fs::read_to_string(path).unwrap();
        let case = |part| Self { source: format!("// sizes: {part}"), path: path.to_owned() };
        text.split("// sizes: ").skip(1).map(case).collect()
    }

    pub(crate) fn field(&self, key: &str) -> &str {
        fields(&self.source, key).next().unwrap_or_default()
    }

    pub(crate) fn list(&self, key: &str) -> Vec<&str> {
        self.field(key).split(", ").filter(|item| !item.is_empty()).collect()
    }

    pub(crate) fn name(&self) -> &str {
        let (_, head) = self.source.split_once("__global__").unwrap();
        let mut names = head.split('(').filter_map(|part| part.split_whitespace().last());
        names.find(|name| !name.starts_with("__")).unwrap()
    }

    /// The sizes on each line with this key.
    pub(crate) fn sizes(&self, key: &str) -> Vec<Vec<i32>> {
        let numbers = |line: &str| line.split(", ").map(|size| size.parse().unwrap()).collect();
        fields(&self.source, key).map(numbers).collect()
    }
}

/// The rest of each line that starts with `// key: `.
pub(crate) fn fields<'t>(text: &'t str, key: &str) -> impl Iterator<Item = &'t str> {
    let prefix = format!("// {key}: ");
    text.lines().filter_map(move |line| line.strip_prefix(&prefix))
}
