//! A session as one HTML page that works offline, and a local site over remarks and sessions.

mod answer;
mod diff;
mod figures;
mod highlight;
mod listing;
mod plot;
mod released;
mod session;
mod site;
mod templates;

#[doc(hidden)]
pub use answer::{Answer, KernelTable, Limit, NextStep, PatchChoice, describe_times, quoted};
pub use minijinja::Error;
pub use plot::speedup_plot;
pub use released::render;
pub use session::render_session;
pub use site::{Explainer, Server, Site, SiteError};
