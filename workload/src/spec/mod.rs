//! `k.warpsmith.toml`: the launch of a kernel whose file has no `main`.

mod expression;
mod instantiate;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::{Element, Error};

const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    #[serde(skip)]
    pub path: PathBuf,
    #[serde(skip)]
    pub text: String,
    #[serde(default, rename = "format")]
    _format: Option<u32>,
    /// With its namespace and template arguments, if it has any.
    pub kernel: String,
    #[serde(default)]
    grid: Vec<Number>,
    #[serde(default)]
    block: Vec<Number>,
    shared: Option<Number>,
    #[serde(default)]
    args: BTreeMap<String, toml::Value>,
    /// Each replaces some of `args`, for one more launch to check.
    #[serde(default)]
    sizes: Vec<BTreeMap<String, toml::Value>>,
    #[serde(default)]
    assume: Conditions,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "expected a condition in quotes, or a list of them")]
enum Conditions {
    One(String),
    Several(Vec<String>),
}

impl Default for Conditions {
    fn default() -> Self {
        Self::Several(Vec::new())
    }
}

/// A kernel parameter as the source declares it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    pub type_text: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "expected a number, or an expression in quotes")]
enum Number {
    Integer(i64),
    Float(f64),
    Expression(String),
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct BufferSpec {
    len: Option<Number>,
    range: Option<[Number; 2]>,
    /// In place of `range`, for offsets: what each element adds to the one before.
    steps: Option<[u32; 2]>,
    file: Option<PathBuf>,
    /// Of a PyTorch accessor.
    shape: Option<Vec<Number>>,
    /// These two are for a struct's field.
    value: Option<Number>,
    align: Option<u8>,
    #[serde(rename = "type")]
    element: Option<Element>,
}

impl Number {
    fn text(&self) -> String {
        match self {
            Self::Integer(value) => value.to_string(),
            Self::Float(value) => value.to_string(),
            Self::Expression(text) => text.clone(),
        }
    }
}

impl Spec {
    /// Where the spec of `source` is, whether or not it exists.
    pub fn path_for(source: &Path) -> PathBuf {
        source.with_extension("warpsmith.toml")
    }

    /// Enough to compile `kernel`, but not to launch it.
    pub fn naming(path: &Path, kernel: &str) -> Self {
        Self { path: path.into(), kernel: kernel.into(), ..Self::default() }
    }

    /// `kernel` without its namespace and template arguments.
    pub fn plain_name(kernel: &str) -> &str {
        kernel.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(kernel).trim()
    }

    /// Fills in what the spec leaves out from the grid, block and shared bytes that `site` gives.
    pub fn complete_geometry(&mut self, site: impl FnOnce() -> Option<[String; 7]>) {
        if let Some(site) = (self.grid.is_empty() || self.block.is_empty()).then(site).flatten() {
            let site = site.map(Number::Expression);
            for (own, sizes) in [(&mut self.grid, &site[..3]), (&mut self.block, &site[3..6])] {
                if own.is_empty() {
                    *own = sizes.to_vec();
                }
            }
            self.shared.get_or_insert(site[6].clone());
        }
    }

    /// What it promises of the kernel's inputs.
    #[doc(hidden)]
    pub fn assumed(&self) -> &[String] {
        match &self.assume {
            Conditions::One(only) => std::slice::from_ref(only),
            Conditions::Several(all) => all,
        }
    }

    /// The spec at each of its sizes, its own first.
    pub fn at_each_size(&self) -> impl Iterator<Item = Self> {
        let resized = |sizes: &BTreeMap<String, toml::Value>| Self {
            args: self.args.clone().into_iter().chain(sizes.clone()).collect(),
            ..self.clone()
        };
        std::iter::once(self.clone()).chain(self.sizes.iter().map(resized))
    }

    /// What `old_grid.x` and the like stand for.
    pub fn geometry_names(&self) -> Vec<(String, String)> {
        let named = |(name, sizes): (&str, &Vec<Number>)| {
            ["x", "y", "z"]
                .iter()
                .enumerate()
                .map(|(at, axis)| {
                    (format!("{name}.{axis}"), sizes.get(at).map_or("1".into(), Number::text))
                })
                .collect::<Vec<_>>()
        };
        [("old_grid", &self.grid), ("old_block", &self.block)].into_iter().flat_map(named).collect()
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let text =
            fs::read_to_string(path).map_err(|cause| Error::Read { path: path.into(), cause })?;
        Self::parse(path, text)
    }

    /// Reads `text` as if it were saved at `path`.
    pub fn parse(path: &Path, text: String) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Version {
            format: Option<u32>,
        }
        let invalid = |message: String| Error::Spec { path: path.into(), message };
        let version: Version = toml::from_str(&text).map_err(|error| invalid(error.to_string()))?;
        if let Some(format) = version.format.filter(|&format| format != FORMAT) {
            return Err(invalid(format!(
                "it has format {format}, and this warpsmith reads format {FORMAT}"
            )));
        }
        let spec: Self = toml::from_str(&text).map_err(|error| invalid(error.to_string()))?;
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_:<>,*- ".contains(c);
        if spec.kernel.is_empty() || !spec.kernel.chars().all(is_in_name) {
            return Err(invalid(format!("{:?} is not the name of a kernel", spec.kernel)));
        }
        Ok(Self { path: path.into(), text, ..spec })
    }

    /// The value of an expression over the spec's integer arguments.
    pub fn evaluate(&self, expression: &str) -> Option<i64> {
        expression::evaluate(expression, &|name| self.integer_arg(name)).ok()
    }

    /// The launch as C++ would write it, for a kernel with these parameters.
    pub fn as_host_code(&self, kernel: &str, parameters: &[String]) -> String {
        let list = |numbers: &[Number]| {
            numbers.iter().map(|it| expression::in_c(&it.text())).collect::<Vec<_>>().join(", ")
        };
        let declared: Vec<String> = parameters.iter().map(|name| format!("long {name}")).collect();
        format!(
            "int main({}) {{ {kernel}<<<dim3({}), dim3({}), {}>>>({}); }}",
            declared.join(", "),
            list(&self.grid),
            list(&self.block),
            list(&[self.shared.clone().unwrap_or(Number::Integer(0))]),
            parameters.join(", ")
        )
    }

    fn integer_arg(&self, name: &str) -> Option<String> {
        match self.args.get(name)? {
            toml::Value::Integer(value) => Some(value.to_string()),
            toml::Value::String(expression) => Some(expression.clone()),
            _ => None,
        }
    }
}
