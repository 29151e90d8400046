//! Keeps a session's `report.html` true to what `apply` would write.

use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result};
use warpsmith_session::{Chosen, Evidence, REPORT, Summary, choice, choose, write_whole};

/// Where the search's own report waits during a pick, if it cannot be written again.
const KEPT_REPORT: &str = "changes/report.html";

pub(super) fn write_after_search(summary: &Summary) -> Result<()> {
    // A pick from before a `resume` was made among other candidates.
    if choice(&summary.session)?.is_some() {
        choose(&summary.session, None)?;
    }
    summary.evidence.write(&summary.session)?;
    write(summary)
}

/// Makes `candidate` the choice, or with none the search's winners, and brings the report in line.
pub(super) fn choose_and_write(session: &Path, candidate: Option<usize>) -> Result<()> {
    let was_picked = choice(session)?.is_some();
    choose(session, candidate)?;
    if !Evidence::is_stored(session) {
        let (report, kept) = (session.join(REPORT), session.join(KEPT_REPORT));
        match candidate {
            None if kept.exists() => return rename(&kept, &report),
            None if !was_picked => return Ok(()),
            Some(_) if report.exists() && !was_picked => rename(&report, &kept)?,
            _ => {}
        }
    }
    write(&Chosen::read(session)?.seen_from(session))
}

fn write(summary: &Summary) -> Result<()> {
    let (report, page) = (summary.session.join(REPORT), warpsmith_report::render_session(summary)?);
    write_whole(&report, page.as_bytes())
        .with_context(|| format!("cannot write {}", report.display()))
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).with_context(|| format!("cannot write {}", to.display()))
}
