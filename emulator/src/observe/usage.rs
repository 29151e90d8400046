//! Notes how each buffer is used.

use super::{Access, Findings, Observer};
use crate::ValueKinds;
use crate::program::Action;
use crate::types::{Space, Type};

pub(super) struct Usage;

impl Observer for Usage {
    fn accessed(&mut self, access: &Access, findings: &mut Findings) {
        if matches!(access.place.space, Space::Shared | Space::Local) {
            return;
        }
        let usage = &mut findings.buffers[access.place.buffer];
        let note = |kinds: &mut ValueKinds| match access.op.ty {
            Type::F32 => kinds.f32 = true,
            Type::F64 => kinds.f64 = true,
            _ => kinds.bits = true,
        };
        match access.op.action {
            Action::Load => note(&mut usage.loaded),
            Action::Store => note(&mut usage.stored),
            Action::Atomic(_) => {
                note(&mut usage.loaded);
                note(&mut usage.stored);
                usage.atomic = true;
            }
        }
    }
}
