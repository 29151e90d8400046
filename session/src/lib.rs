//! The session folder: its journal and summary, and applying and undoing its patch.

mod attempt;
mod changes;
mod chosen;
mod event;
mod evidence;
mod evidence_file;
mod files;
mod history;
mod journal;
mod lock;
mod replies;
mod stored;
mod summary;
mod trade;

pub use attempt::{Attempt, Author, Lineage};
pub use changes::{Changes, choice, choose, picked_session};
pub use event::Settings;
pub use evidence::Evidence;
pub use files::write_whole;
pub use replies::Spending;
pub use stored::{StoredSession, stored_options};
pub use summary::{KernelResult, Outcome, Summary};

#[doc(hidden)]
pub use {
    changes::Change,
    chosen::Chosen,
    event::{Entry, Event, Start},
    evidence::{
        AnnotatedKernel, AnnotatedLine, AnnotatedVersion, Exchange, KernelEvidence, Note, Pick,
        Request, Roof, ShownChange, WarpAccess,
    },
    files::{JOURNAL, PATCH, REPORT, digest},
    history::{Exchanges, exchanges, readable_entries, require_unchanged},
    journal::Journal,
    replies::{Completion, Counted},
    trade::{Offer, Trade},
};
