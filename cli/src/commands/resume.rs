//! `warpsmith resume`

use std::env;

use anyhow::{Context as _, Result};
use warpsmith_session::stored_options;

use super::optimize::{self, Invocation};
use crate::Status;
use crate::args::Resume;
use crate::terminal::Terminal;

pub(crate) fn run(args: &Resume, key: Option<&str>, terminal: &Terminal) -> Result<Status> {
    let Invocation { folder, mut optimize } = serde_json::from_value(stored_options(&args.dir)?)
        .with_context(|| format!("cannot read the options of {}", args.dir.display()))?;
    let (here, session) = (env::current_dir()?, std::path::absolute(&args.dir)?);
    env::set_current_dir(&folder)
        .with_context(|| format!("the session ran in {}", folder.display()))?;
    if here != folder {
        warpsmith_project::Progress::note(
            terminal,
            &format!("working in {}, as the session did", folder.display()),
        );
    }
    optimize.out = Some(if here == folder { args.dir.clone() } else { session });
    optimize.settings = args.settings.or(&optimize.settings)?;
    optimize::search(&optimize, true, key, terminal)
}
