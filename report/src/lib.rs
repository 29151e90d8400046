//! A session as one HTML page that works offline, and a local site over remarks and sessions.

mod diff;
mod figures;
mod highlight;
mod plot;
mod released;
mod session;
mod site;
mod templates;

pub use minijinja::Error;
pub use plot::speedup_plot;
pub use released::render;
pub use session::render_session;
pub use site::{Explainer, Server, Site, SiteError};
