//! `k.warpsmith.toml`: the launch of a kernel whose file has no `main`.

mod draft;
mod expression;
mod instantiate;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::{Element, Error};
pub use draft::Draft;

const FORMAT: u32 = 1;

#[derive(Debug, Clone, Deserialize)]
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
    grid: Vec<Number>,
    block: Vec<Number>,
    shared: Option<Number>,
    #[serde(default)]
    args: BTreeMap<String, toml::Value>,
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
    file: Option<PathBuf>,
    #[serde(rename = "type")]
    element: Option<Element>,
}

impl Parameter {
    fn is_pointer(&self) -> bool {
        self.type_text.contains('*')
    }
}

impl Spec {
    /// Where the spec of `source` is, whether or not it exists.
    pub fn path_for(source: &Path) -> PathBuf {
        source.with_extension("warpsmith.toml")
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
            let text = |number: &Number| match number {
                Number::Integer(value) => value.to_string(),
                Number::Float(value) => value.to_string(),
                Number::Expression(text) => text.clone(),
            };
            numbers.iter().map(text).collect::<Vec<_>>().join(", ")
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
