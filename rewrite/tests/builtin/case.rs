//! A test file: one kernel, under comment lines that say how to launch it and what to expect.
//!
//! ```text
//! // sizes: m, n, k                    names for the sizes that the test varies
//! // grid: (n + 15) / 16, m            with `block`, the original launch
//! // args: m, 1.5, float[m * k]        scalars, and buffers with their lengths
//! // instance: <float>                 for a template
//! // proposes: swap, tile              the first words of all titles, in order
//! // declines: differ between threads  part of a reason; may repeat
//! // contains: a_tile[TILE][TILE]      part of a proposal's code; may repeat
//! ```

use std::fs;
use std::path::{Path, PathBuf};

pub(crate) struct Case {
    pub(crate) path: PathBuf,
    pub(crate) source: String,
}

impl Case {
    pub(crate) fn read(name: &str) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/builtin/kernels");
        let path = folder.join(name).with_extension("cu");
        Self { source: fs::read_to_string(&path).unwrap(), path }
    }

    pub(crate) fn field(&self, key: &str) -> &str {
        fields(&self.source, key).next().unwrap_or_default()
    }

    pub(crate) fn list(&self, key: &str) -> Vec<&str> {
        self.field(key).split(", ").filter(|item| !item.is_empty()).collect()
    }

    /// The kernel has the file's name.
    pub(crate) fn name(&self) -> &str {
        self.path.file_stem().unwrap().to_str().unwrap()
    }
}

/// The rest of each line that starts with `// key: `.
pub(crate) fn fields<'t>(text: &'t str, key: &str) -> impl Iterator<Item = &'t str> {
    let prefix = format!("// {key}: ");
    text.lines().filter_map(move |line| line.strip_prefix(&prefix))
}
