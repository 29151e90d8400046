//! What version 0.1 exported from this crate under another name.

pub use crate::judge::CandidateBuild as Contender;
pub use crate::oracle::OracleRequest as Scope;
