//! `k.warpsmith.toml`: the launches of kernels whose file has no `main`.

mod constants;
mod expression;
mod instantiate;
mod launches;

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
    /// With its namespace and template arguments, if it has any. Of several launches, the first's.
    #[serde(default)]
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
    #[serde(default)]
    constants: BTreeMap<String, toml::Value>,
    #[serde(default, rename = "launch")]
    launches: Vec<Spec>,
    /// For one of several launches, the `args` at the top. Its kernel need not take them all.
    #[serde(skip)]
    shared_args: BTreeMap<String, toml::Value>,
    /// The `kernel` at the top, if every launch names another.
    #[serde(skip)]
    #[doc(hidden)]
    pub unlaunched_kernel: Option<String>,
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

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct BufferSpec {
    len: Option<Number>,
    range: Option<[Number; 2]>,
    /// In place of `range`, for offsets: what each element adds to the one before.
    steps: Option<[u32; 2]>,
    file: Option<PathBuf>,
    values: Option<Vec<Number>>,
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
        let resized = |sizes: &BTreeMap<String, toml::Value>| {
            let mut resized = self.clone();
            resized.args.extend(sizes.clone());
            for launch in &mut resized.launches {
                launch.args.retain(|name, _| !sizes.contains_key(name));
                launch.shared_args.extend(sizes.clone());
            }
            resized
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
        let mut spec = Self { path: path.into(), text, ..spec };
        spec.pass_down_to_launches().and_then(|()| spec.check_names()).map_err(invalid)?;
        Ok(spec)
    }

    fn check_names(&self) -> Result<(), String> {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_:<>,*-() ".contains(c);
        for Self { kernel, .. } in self.launches() {
            if kernel.is_empty() {
                return Err("each launch needs a `kernel`".into());
            }
            if !kernel.chars().all(is_in_name) {
                return Err(format!("{kernel:?} is not the name of a kernel"));
            }
        }
        // With one launch, its kernel's parameters tell.
        let is_unknown = |name: &&String| {
            !self.launches.is_empty() && self.launches.iter().all(|it| it.arg(name).is_none())
        };
        match self.sizes.iter().flat_map(BTreeMap::keys).find(is_unknown) {
            Some(name) => Err(format!("`sizes` names `{name}`, which no launch has in its `args`")),
            None => Ok(()),
        }
    }

    /// The value of an expression over the spec's integer arguments.
    pub fn evaluate(&self, expression: &str) -> Option<i64> {
        self.evaluate_with(expression, &|_| None)
    }

    #[doc(hidden)]
    pub fn evaluate_with(
        &self,
        expression: &str,
        macros: &dyn Fn(&str) -> Option<String>,
    ) -> Option<i64> {
        expression::evaluate(expression, &|name| self.integer_arg(name).or_else(|| macros(name)))
            .ok()
    }

    /// An argument as C++ would write it, where that is an expression or a buffer of such a length.
    #[doc(hidden)]
    pub fn argument_as_host_code(&self, name: &str) -> Option<String> {
        let value = self.arg(name)?;
        let length = value.get("len").and_then(toml::Value::as_str);
        length.map(|length| format!("alloc({length})")).or(value.as_str().map(str::to_owned))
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

    fn arg(&self, name: &str) -> Option<&toml::Value> {
        self.args.get(name).or_else(|| self.shared_args.get(name))
    }

    fn integer_arg(&self, name: &str) -> Option<String> {
        match self.arg(name)? {
            toml::Value::Integer(value) => Some(value.to_string()),
            toml::Value::String(expression) => Some(expression.clone()),
            _ => None,
        }
    }
}
