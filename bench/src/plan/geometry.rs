//! The grid and block of a launch at other sizes, given those of the launch that leads its case.

use warpsmith_emulator::Launch;

use crate::Followed;
use crate::case::Geometry;
use crate::oracle::host::{OtherSize, Site};

#[derive(Clone, Copy)]
pub(crate) struct LeadGeometry<'a> {
    pub(crate) recorded: &'a Launch,
    pub(crate) now: &'a Launch,
    pub(crate) source: Geometry,
}

/// What was `recorded` at `site`, with other `args`. `None` if the host's choice is unknown.
pub(crate) fn follow_geometry(
    recorded: &Launch,
    site: Option<&dyn Site>,
    (args, other_sizes): (Vec<Vec<u8>>, &[OtherSize]),
    lead: LeadGeometry<'_>,
) -> Option<Launch> {
    let shape = |launch: &Launch| (launch.grid, launch.block);
    if matches!(lead.source, Geometry::Recorded | Geometry::OneLess) {
        return Some(Launch { args, ..recorded.clone() });
    }
    let is_alike = shape(recorded) == shape(lead.recorded);
    let mut own_args = args.clone();
    let followed = site.map_or(Followed::Unknown, |site| site.follow(&mut own_args, other_sizes));
    // Where the host code would work out other arguments, its grid is for other sizes than these.
    match if own_args == args { followed } else { Followed::Unknown } {
        Followed::Launch(own) if !is_alike || lead.source == Geometry::Followed => {
            Some(Launch { args, ..own })
        }
        Followed::Launch(_) | Followed::Unknown if is_alike => {
            let (grid, block) = shape(lead.now);
            let is_known = recorded.dynamic_shared_bytes == 0 || block == recorded.block;
            is_known.then(|| Launch { grid, block, args, ..recorded.clone() })
        }
        // One block finishes what many began, however many they are.
        Followed::Unknown if recorded.grid == [1; 3] => Some(Launch { args, ..recorded.clone() }),
        _ => None,
    }
}
