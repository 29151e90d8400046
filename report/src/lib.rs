//! A session as one HTML page that works offline, and a local site over remarks and sessions.

mod diff;
mod figures;
mod highlight;
mod plot;
mod session;
mod site;
mod templates;

pub use minijinja::Error;
pub use plot::speedup_plot;
pub use session::render;
pub use site::{Explainer, Server, Site, SiteError};
