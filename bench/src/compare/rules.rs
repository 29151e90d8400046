//! What the user allows to differ between an original and a candidate.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// A relative error that replaces the one derived from the original's rounding.
    pub tolerance: Option<f64>,
    /// Buffers that hold scratch data.
    pub ignored: Vec<String>,
    pub unordered: Vec<Unordered>,
}

/// Buffers that are appended to together, in any order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unordered {
    pub(crate) names: Vec<String>,
    /// The size of one entry; by default, of what the parameter points to.
    pub(crate) entry_bytes: Option<usize>,
}

impl Rules {
    /// Every buffer that a rule names.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.ignored.iter().chain(self.unordered.iter().flat_map(|group| &group.names))
    }

    pub fn assumptions(&self) -> Vec<String> {
        let tolerance = self.tolerance.map(|error| {
            format!("floats may differ by {error:e} of their size, or of a typical result's")
        });
        let ignored =
            self.ignored.iter().map(|name| format!("nothing reads what is left in {name}"));
        let unordered = self
            .unordered
            .iter()
            .map(|group| format!("the order of entries in {group} does not matter"));
        tolerance.into_iter().chain(ignored).chain(unordered).collect()
    }
}

impl FromStr for Unordered {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let sized = text.rsplit_once(':').filter(|(names, _)| !names.ends_with(':'));
        let (names, bytes) = sized.map_or((text, None), |(names, bytes)| (names, Some(bytes)));
        let size = |bytes: &str| {
            let size = bytes.trim().parse().ok().filter(|&size| size > 0);
            size.ok_or_else(|| format!("`{bytes}` is not the size of an entry in bytes"))
        };
        Ok(Self {
            names: names.split(',').map(|name| name.trim().to_owned()).collect(),
            entry_bytes: bytes.map(size).transpose()?,
        })
    }
}

impl fmt::Display for Unordered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names.join(" and "))
    }
}
