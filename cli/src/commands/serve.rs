//! `warpsmith serve`

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use warpsmith_bench::{GpuModel, Occupancy};
use warpsmith_remarks::{Kernel, Store};
use warpsmith_report::{Explainer, Server, Site};
use warpsmith_workload::Resources;

use crate::Status;
use crate::args::Serve;
use crate::settings::Settings;
use crate::terminal::Terminal;

const TYPICAL_BLOCK: [u32; 3] = [256, 1, 1];

pub(crate) fn run(args: &Serve, key: Option<&str>, terminal: &Terminal) -> Result<Status> {
    let existing = |path: &Path| {
        let store = Store::open(path)?;
        ensure!(store.exists(), "{} holds no store of remarks", path.display());
        Ok(store)
    };
    let store = args.store.as_deref().map_or_else(|| Ok(Store::open(&args.dir)?), existing)?;
    let site = Site::new(
        store,
        args.dir.clone(),
        args.baseline.as_deref().map(existing).transpose()?,
        occupancy,
    )?;
    if let Some(folder) = &args.export {
        site.export(folder).with_context(|| format!("cannot export to {}", folder.display()))?;
        let index = folder.join("index.html");
        terminal.answer(&json!({"index": index}), || format!("{}\n", index.display()));
        return Ok(Status::Done);
    }
    let endpoint =
        Settings::of_endpoint(&args.endpoint, &args.model).resolved(&args.dir)?.connect(key)?;
    let explainer = endpoint.map(|endpoint| -> Explainer {
        Box::new(move |remark, excerpt| {
            endpoint.explain(remark, excerpt).map_err(|error| error.to_string())
        })
    });
    let server = Server::bind(site, args.port, explainer)
        .with_context(|| format!("cannot listen on port {}", args.port))?;
    let url = server.url()?;
    terminal.answer(&json!({"url": url}), || format!("{url}\n"));
    server.serve()?;
    Ok(Status::Done)
}

fn occupancy(kernel: &Kernel) -> Option<f64> {
    let resources = Resources {
        registers: kernel.registers,
        spill_bytes: kernel.spill_store_bytes,
        shared_bytes: kernel.shared_bytes,
    };
    Some(Occupancy::of(&GpuModel::of_arch(kernel.arch)?, TYPICAL_BLOCK, 0, resources).share)
}
