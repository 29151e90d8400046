//! `warpsmith serve`

use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::json;
use url::Url;
use warpsmith_bench::{GpuModel, Occupancy};
use warpsmith_error::EndpointError;
use warpsmith_remarks::{Kernel, Store};
use warpsmith_report::{Explainer, Server, Site};
use warpsmith_workload::Resources;

use crate::Status;
use crate::args::Serve;
use crate::settings::Settings;
use crate::terminal::Terminal;

const TYPICAL_BLOCK: [u32; 3] = [256, 1, 1];

pub(crate) fn run(args: &Serve, key: Option<&str>, terminal: &Terminal) -> Result<Status> {
    let store = match &args.store {
        Some(path) => store_at(path).context("--store")?,
        None => Store::open(&args.dir)?,
    };
    let baseline = args.baseline.as_deref().map(|path| baseline_at(path, &store));
    let baseline = baseline.transpose().context("--baseline")?;
    let site = Site::new(store, args.dir.clone(), baseline, occupancy)?;
    if let Some(folder) = &args.export {
        site.export(folder).with_context(|| format!("cannot export to {}", folder.display()))?;
        let index = folder.join("index.html");
        terminal.answer(&json!({"index": index}), || format!("{}\n", index.display()));
        return Ok(Status::Done);
    }
    let settings = Settings::of_endpoint(&args.endpoint, &args.model).resolved(&args.dir)?;
    let server = Server::bind(site, args.port, explainer(settings, key)?)
        .with_context(|| format!("cannot listen on port {}", args.port))?;
    let url = server.url()?;
    terminal.answer(&json!({"url": url}), || format!("{url}\n"));
    server.serve()?;
    Ok(Status::Done)
}

fn store_at(path: &Path) -> Result<Store> {
    Store::at(path)?.with_context(|| {
        format!(
            "{} holds no store of remarks; give a project's `.warpsmith` folder or a copy of it, \
             or the folder that `warpsmith cc --store` wrote",
            path.display()
        )
    })
}

fn baseline_at(path: &Path, build: &Store) -> Result<Store> {
    let baseline = store_at(path)?;
    ensure!(
        build.folder.canonicalize().ok() != baseline.folder.canonicalize().ok(),
        "{} is this build's own store; copy it before you rebuild (`cp -r .warpsmith old`), and give the copy",
        path.display()
    );
    Ok(baseline)
}

/// It connects for each question, so an endpoint that is down affects nothing else, and may come back.
fn explainer(settings: Settings, key: Option<&str>) -> Result<Option<Explainer>> {
    let Some(url) = &settings.endpoint else { return Ok(None) };
    if !Url::parse(url).is_ok_and(|it| ["http", "https"].contains(&it.scheme())) {
        bail!(EndpointError::BadUrl(url.clone()));
    }
    let key = key.map(str::to_owned);
    Ok(Some(Box::new(move |remark, excerpt| {
        let ask = || -> Result<String> {
            let endpoint = settings.connect(key.as_deref())?.context("no endpoint is set")?;
            Ok(endpoint.explain(remark, excerpt)?)
        };
        ask().map_err(|error| error.to_string())
    })))
}

fn occupancy(kernel: &Kernel) -> Option<f64> {
    let resources = Resources {
        registers: kernel.registers,
        spill_bytes: kernel.spill_store_bytes,
        shared_bytes: kernel.shared_bytes,
    };
    Some(Occupancy::of(&gpu_with_limits_of(kernel.arch)?, TYPICAL_BLOCK, 0, resources).share)
}

/// For an architecture that no built-in GPU has, a relative's description with its own limits:
/// shared memory as in the toolkit's `cuda_occupancy.h`, and as many threads as ptxas accepts.
fn gpu_with_limits_of(arch: u32) -> Option<GpuModel> {
    let (relative, threads_per_sm, shared_kib_per_sm) = match arch {
        87 => (86, 1536, 164),
        88 => (86, 1536, 100),
        // CUDA 13 renamed sm_101 to sm_110.
        101 | 110 => (100, 1536, 228),
        103 => (100, 2048, 228),
        121 => (120, 1536, 100),
        _ => return GpuModel::of_arch(arch),
    };
    let mut gpu = GpuModel::of_arch(relative)?;
    gpu.threads_per_sm = threads_per_sm;
    gpu.shared_kib_per_sm = shared_kib_per_sm;
    Some(gpu)
}
