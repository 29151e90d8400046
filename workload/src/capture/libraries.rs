//! A program's calls of NVIDIA's libraries, as `runtime/libraries/calls.h` reports them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::PoisonError;

use serde::Serialize;

use super::arena::Arena;
use super::copies::words_of;
use crate::Program;

const MAY_BE_WRITTEN: u64 = 1;
const HOLDS_POINTERS: u64 = 2;

/// How often each library function was stood in for. Those that only set up others are left out.
#[doc(hidden)]
#[non_exhaustive]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct LibraryCalls {
    /// Worked out on the host.
    pub computed: BTreeMap<String, u64>,
    /// Not run: what they would have written is as it was.
    pub logged: BTreeMap<String, u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    OnlySetUp,
    Computed,
    Logged,
}

pub(super) struct LibraryCall {
    name: String,
    pub(super) outcome: Outcome,
    /// Each pointer to device memory, and what the call may do with it.
    operands: Vec<(u64, u64)>,
}

impl LibraryCall {
    pub(super) fn parse(symbol: &str, outcome: u64, operands: &[u8]) -> Option<Self> {
        let outcomes = [Outcome::OnlySetUp, Outcome::Computed, Outcome::Logged];
        let words: Vec<u64> = words_of(operands).collect();
        Some(Self {
            name: symbol.replace("_v2", ""),
            outcome: *outcomes.get(outcome as usize)?,
            operands: words.as_chunks().0.iter().map(|&[at, access]| (at, access)).collect(),
        })
    }

    /// The start of each allocation that the call may read.
    pub(super) fn reads(&self, arena: &Arena) -> BTreeSet<u64> {
        self.reached(arena, 0)
    }

    pub(super) fn writes(&self, arena: &Arena) -> BTreeSet<u64> {
        self.reached(arena, MAY_BE_WRITTEN)
    }

    fn reached(&self, arena: &Arena, wanted: u64) -> BTreeSet<u64> {
        let mut allocations = BTreeSet::new();
        for &(address, access) in self.operands.iter().filter(|it| it.1 & wanted == wanted) {
            let Some(start) = arena.owner(address) else { continue };
            allocations.insert(start);
            if access & HOLDS_POINTERS != 0 {
                let pointers = words_of(&arena.get(start).1[(address - start) as usize..]);
                allocations.extend(pointers.filter_map(|pointer| arena.owner(pointer)));
            }
        }
        allocations
    }
}

impl Program {
    /// Those of its latest run.
    #[doc(hidden)]
    pub fn library_calls(&self) -> LibraryCalls {
        self.library_calls.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn keep_library_calls(&self, calls: LibraryCalls) {
        *self.library_calls.lock().unwrap_or_else(PoisonError::into_inner) = calls;
    }
}

impl LibraryCalls {
    pub(super) fn count(&mut self, call: LibraryCall) {
        let counts = match call.outcome {
            Outcome::OnlySetUp => return,
            Outcome::Computed => &mut self.computed,
            Outcome::Logged => &mut self.logged,
        };
        *counts.entry(call.name).or_default() += 1;
    }

    /// For the user; `None` if there were no calls.
    pub fn summary(&self) -> Option<String> {
        let names =
            |counts: &BTreeMap<String, u64>| Vec::from_iter(counts.keys().cloned()).join(", ");
        let mut parts = Vec::new();
        if !self.computed.is_empty() {
            parts.push(format!("computed on the host: {}", names(&self.computed)));
        }
        if !self.logged.is_empty() {
            parts.push(format!(
                "logged but not run, so that later buffers count as synthetic: {}",
                names(&self.logged)
            ));
        }
        (!parts.is_empty())
            .then(|| format!("library calls were stood in for; {}", parts.join("; ")))
    }
}
