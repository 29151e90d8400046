//! The search's settings, from flags, the environment and `warpsmith.toml` files, in that order.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use anyhow::{Context as _, Result, bail, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::{Host, Url};
use warpsmith_agent::{Asking, Briefing, Extras, Limits};
use warpsmith_endpoint::{Connection, Endpoint};
use warpsmith_prompts::Templates;

const FILE: &str = "warpsmith.toml";
const FORMAT: i64 = 1;

#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[command(next_help_heading = "Model and budgets")]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Settings {
    /// An OpenAI-compatible endpoint; its key comes from OPENAI_API_KEY
    #[arg(long, value_name = "URL", env = "OPENAI_BASE_URL", hide_env_values = true)]
    pub(crate) endpoint: Option<String>,
    /// The model to ask [default: the endpoint's only one]
    #[arg(long, value_name = "NAME", env = "WARPSMITH_MODEL")]
    pub(crate) model: Option<String>,
    /// More fields for each request, as in '{"temperature": 0.7}'
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Map<String, Value>>(text))]
    request_fields: Option<Map<String, Value>>,
    /// The model's window; prompts are shortened to fit
    #[arg(long, value_name = "N")]
    context_tokens: Option<u64>,
    /// How long one reply may take [default: 900]
    #[arg(long, value_name = "SECONDS")]
    reply_seconds: Option<u32>,
    /// Requests at a time, once the model has been right [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    parallel: Option<u8>,
    /// A folder with your own system.md or request.md
    #[arg(long, value_name = "DIR")]
    templates: Option<PathBuf>,
    /// Words of your own for every prompt
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Neither keep what worked, nor show the model what worked on other kernels
    #[arg(long, num_args = 0, default_missing_value = "true")]
    no_memory: Option<bool>,
    /// How many proposals to judge; tuning variants are not counted [default: 12; for eval, 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) max_candidates: Option<u16>,
    /// How many tuning variants to compile for a kernel [default: 32; with a GPU, 64; for eval, 0]
    #[arg(long, value_name = "N")]
    pub(crate) max_variants: Option<usize>,
    /// Stop after this many replies in a row with no gain [default: 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) patience: Option<u16>,
    /// Start no new work after this long
    #[arg(long, value_name = "SECONDS")]
    max_seconds: Option<u32>,
    /// Tokens to spend in all, on prompts and replies
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Money to spend in all, in the unit of --price
    #[arg(long, value_name = "AMOUNT")]
    max_cost: Option<f64>,
    /// The prices of a million prompt tokens and of a million reply tokens
    #[arg(long, value_name = "IN,OUT")]
    price: Option<String>,
    /// Whether only a project's file names the endpoint.
    #[arg(skip)]
    withholds_key: bool,
}

impl Settings {
    pub(crate) fn of_endpoint(endpoint: &Option<String>, model: &Option<String>) -> Self {
        Self { endpoint: endpoint.clone(), model: model.clone(), ..Self::default() }
    }

    /// With what the files add. The project's is the nearest at or above `folder`, or the current one.
    pub(crate) fn resolved(&self, folder: &Path) -> Result<Self> {
        let given =
            Self { endpoint: self.endpoint.clone().filter(|url| !url.is_empty()), ..self.clone() };
        let user =
            Self::read(dirs::config_dir().map(|it| it.join("warpsmith").join(FILE)).as_deref())?;
        let starts = [Path::new(".").join(folder), ".".into()].map(|start| start.canonicalize());
        let mut folders = starts.iter().flatten().flat_map(|start| start.ancestors());
        let path = folders.find_map(|it| Some(it.join(FILE)).filter(|path| path.is_file()));
        let project = Self::read(path.as_deref())?;
        let origin = |settings: &Self| Some(Url::parse(settings.endpoint.as_ref()?).ok()?.origin());
        let withholds_key = given.endpoint.is_none()
            && project.endpoint.is_some()
            && origin(&project) != origin(&user);
        if let Some((url, path)) = project.endpoint.as_ref().zip(path).filter(|_| withholds_key) {
            ensure!(
                is_loopback(url),
                "{} would send your code to {url}; if you trust it, give it with --endpoint",
                path.display()
            );
        }
        Ok(Self { withholds_key, ..given.or(&project)?.or(&user)? })
    }

    /// With `other`'s value wherever this has none.
    pub(crate) fn or(&self, other: &Self) -> Result<Self> {
        let withholds_key = if self.endpoint.is_some() { self } else { other }.withholds_key;
        let (mut merged, other) = (serde_json::to_value(self)?, serde_json::to_value(other)?);
        for (name, value) in
            merged.as_object_mut().into_iter().flatten().filter(|(_, it)| it.is_null())
        {
            *value = other[name].clone();
        }
        Ok(Self { withholds_key, ..serde_json::from_value(merged)? })
    }

    fn read(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path.filter(|path| path.exists()) else { return Ok(Self::default()) };
        let read = || -> Result<Self> {
            let mut table: toml::Table = fs::read_to_string(path)?.parse()?;
            if table.remove("format").is_some_and(|format| format.as_integer() != Some(FORMAT)) {
                bail!("this version reads only `format = {FORMAT}`");
            }
            let settings: Self = table.try_into()?;
            Ok(Self {
                templates: settings.templates.as_ref().map(|it| path.with_file_name("").join(it)),
                ..settings
            })
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// For a session folder: the URL loses any password, and any query but Azure's version.
    pub(crate) fn without_secrets(&self) -> Self {
        let bare = |text: &String| {
            let mut url = Url::parse(text).ok()?;
            let version = url.query_pairs().find(|(name, _)| name == "api-version");
            url.set_query(version.map(|(name, value)| format!("{name}={value}")).as_deref());
            url.set_username("").and(url.set_password(None)).ok().map(|()| url.into())
        };
        Self { endpoint: self.endpoint.as_ref().and_then(bare), ..self.clone() }
    }

    pub(crate) fn connect(&self, key: Option<&str>) -> Result<Option<Endpoint>> {
        let connection = |url: &String| Connection {
            url: url.clone(),
            model: self.model.clone(),
            key: key.filter(|_| !self.withholds_key).map(str::to_owned),
            fields: self.request_fields.clone().unwrap_or_default(),
            reply_limit: Duration::from_secs(self.reply_seconds.unwrap_or(900).into()),
        };
        Ok(self.endpoint.as_ref().map(connection).map(Endpoint::connect).transpose()?)
    }

    pub(crate) fn asking(&self) -> Result<Asking> {
        let mut templates = Templates::default();
        if let Some(folder) = &self.templates {
            let mut found = 0;
            for (name, text) in
                [("system.md", &mut templates.system), ("request.md", &mut templates.request)]
            {
                match fs::read_to_string(folder.join(name)) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    read => {
                        (*text, found) =
                            (read.with_context(|| format!("cannot read {name}"))?, found + 1)
                    }
                }
            }
            ensure!(found > 0, "{} holds neither system.md nor request.md", folder.display());
        }
        Ok(Asking {
            templates,
            note: self.note.clone(),
            briefing: Briefing::Everything,
            parallel: self.parallel.unwrap_or(3).max(1).into(),
            context_tokens: self.context_tokens,
            price: self
                .price
                .as_deref()
                .map(str::parse)
                .transpose()
                .map_err(anyhow::Error::msg)
                .context("--price")?,
        })
    }

    pub(crate) fn extras(&self, assume: &[String]) -> Extras {
        let mut extras = Extras::default();
        extras.assume = assume.to_vec();
        if self.no_memory != Some(true) {
            extras.memory = dirs::state_dir().map(|it| it.join("warpsmith").join("memory"));
        }
        extras
    }

    pub(crate) fn limits<'a>(&self, has_gpu: bool, is_interrupted: &'a AtomicBool) -> Limits<'a> {
        Limits {
            candidates: self.max_candidates.unwrap_or(12).max(1).into(),
            variants: self.max_variants.unwrap_or(if has_gpu { 64 } else { 32 }),
            patience: self.patience.unwrap_or(8).max(1).into(),
            time: self.max_seconds.map(|seconds| Duration::from_secs(seconds.into())),
            tokens: self.max_tokens,
            cost: self.max_cost,
            began: Instant::now(),
            is_interrupted,
        }
    }
}

/// Takes the key out of the environment, so that no child process inherits it.
///
/// # Safety
/// No other thread may exist.
pub(crate) unsafe fn take_key() -> Option<String> {
    let key = env::var("OPENAI_API_KEY").ok();
    // SAFETY: the caller's promise.
    unsafe { env::remove_var("OPENAI_API_KEY") };
    key
}

fn is_loopback(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    })
}
