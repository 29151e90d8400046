//! Puts a race into words, with its likely mend.

use super::Report;
use super::conflicts::{Conflict, IS_STRONG, Record, SITE, THREAD};
use crate::Culprit;
use crate::machine::Grid;

pub(super) struct Race {
    pub(super) offset: usize,
    pub(super) current: Record,
    pub(super) conflict: Conflict,
}

/// What the report needs to know of the later access.
pub(super) struct Circumstances {
    pub(super) ordinal: u64,
    pub(super) location: Option<u32>,
    pub(super) is_write: bool,
    /// Whether its block has read a flag or taken a ticket.
    pub(super) follows_poll: bool,
}

impl Race {
    pub(super) fn report(
        &self,
        grid: &Grid,
        now: &Circumstances,
        (byte, place): (String, Culprit),
    ) -> Report {
        let Conflict { earlier, was_write } = self.conflict;
        let verb = |is_write| if is_write { "writes" } else { "reads" };
        let other = if earlier.is_from_other_block(self.current) {
            "another block".to_owned()
        } else if earlier.is_spread() {
            "another thread".to_owned()
        } else {
            let [x, y, z] = grid.thread_index(earlier.get(THREAD) as usize);
            format!("thread ({x}, {y}, {z})")
        };
        let deed = format!(
            "{} {byte} on {}, which {other} {} on {}, {}",
            verb(now.is_write),
            grid.describe_line(now.location),
            verb(was_write),
            grid.describe_line(Some(earlier.get(SITE)).filter(|&site| site != SITE.max())),
            self.cause_and_mend(now),
        );
        let Report { message, culprit } =
            grid.blame(now.ordinal, self.current.get(THREAD) as usize, &deed);
        Report { message, culprit: culprit.at(place) }
    }

    fn cause_and_mend(&self, now: &Circumstances) -> String {
        let (earlier, current) = (self.conflict.earlier, self.current);
        let are_strong = earlier.get(IS_STRONG) & current.get(IS_STRONG) != 0;
        if !earlier.is_from_other_block(current) {
            let barrier =
                if earlier.is_from_same_warp(current) { "__syncwarp" } else { "__syncthreads" };
            let is_one_line = earlier.get(SITE) == current.get(SITE);
            let atomic = if is_one_line { ", or use an atomic if both update it" } else { "" };
            return format!("with no barrier between; put a `{barrier}()` between them{atomic}");
        }
        if are_strong && earlier.has_narrow_scope_with(current) {
            "and an atomic of block scope is not atomic with other blocks; use a device-scope atomic"
        } else if now.follows_poll {
            "and no flag hands it over; put a `__threadfence()` before the flag that this block reads, \
             and a `__syncthreads()` between the flag and other threads' accesses"
        } else {
            "and nothing orders the two; use an atomic if both update it, or else a second launch"
        }
        .to_owned()
    }
}
