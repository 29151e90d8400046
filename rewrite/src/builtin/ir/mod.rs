//! One kernel with its launch, as the primitives change it.
//!
//! `read` builds it from clang's tree, and `print` turns it back into a proposal. Each node remembers its
//! text, so what no primitive touched is printed as its author wrote it.

mod accessors;
mod early_exits;
mod expr;
mod fused;
mod kernel;
mod passes;
mod print;
mod read;
mod stmt;
mod unfold;
mod variable;
mod vectors;
mod words;

pub(super) use expr::{Expr, Op};
pub(super) use fused::Inherited;
pub(super) use kernel::{Kernel, RunType, Setting};
pub(super) use passes::FirstPass;
pub(super) use print::WAIT_FOR_EARLIER_CALL;
pub(super) use read::{Helper, Reader};
pub(super) use stmt::{Body, Fold, Group, Kind, NodeId, Stmt};
pub(super) use variable::{BOOL, INT, Space, UNSIGNED, Var, element_of, is_warp_tile};
pub(super) use vectors::cudas_vector;
pub(super) use warpsmith_extractor::Effects;
pub(super) use warpsmith_extractor::syntax::Builtin;
