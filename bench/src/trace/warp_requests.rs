//! The addresses that one warp asks for, for people to look at.

use serde::Serialize;
use warpsmith_emulator::{Options, TracedAccess, TracedKind, TracedSpace, shared_array_name};
use warpsmith_workload::{Recording, Sample};

use crate::case::{Build, Call, Inputs};

const INSTRUCTION_LIMIT: u64 = 2_000_000;
const MOST_REQUESTS: usize = 16;

#[derive(Debug, Clone, Serialize)]
pub struct WarpRequest {
    line: u32,
    array: String,
    kind: &'static str,
    space: &'static str,
    /// For each lane.
    bytes: u32,
    /// Each active lane, and its address.
    lanes: Vec<(u32, u64)>,
}

impl Build {
    /// For each line and array, the first of the fullest requests in the middle block, or in the
    /// first if that one is idle.
    pub fn warp_requests(
        &self,
        (recording, sample): (&Recording, &Sample),
        parameter_names: &[String],
    ) -> Vec<WarpRequest> {
        let call = Call::from(&recording.launches[sample.launch]);
        let inputs = Inputs::named(&call, sample, parameter_names);
        let (Ok(kernel), Ok(mut memory)) = (self.kernel(&call.symbol), inputs.copy_for(&call))
        else {
            return Vec::new();
        };
        let (mut regions, mut requests) = (self.regions(&mut memory, &inputs), Vec::new());
        for block in [call.launch.grid.map(|size| (size - 1) / 2), [0; 3]] {
            if requests.is_empty() {
                let options = Options {
                    blocks: Some(vec![block]),
                    instruction_limit: Some(INSTRUCTION_LIMIT),
                    ..Options::default()
                };
                let mut hear = |access: &TracedAccess<'_>| keep(&mut requests, access);
                warpsmith_emulator::trace(
                    &self.module,
                    kernel,
                    &call.launch,
                    &mut regions,
                    &options,
                    &mut hear,
                );
            }
        }
        requests.sort_by_key(|(_, request)| request.line);
        requests.into_iter().map(|(_, request)| request).collect()
    }
}

/// Each request stands with its array's symbol.
fn keep(requests: &mut Vec<(String, WarpRequest)>, access: &TracedAccess<'_>) {
    let space = match access.space {
        TracedSpace::Global => "global",
        TracedSpace::Shared => "shared",
        TracedSpace::Constant | TracedSpace::Local => return,
    };
    let kind = match access.kind {
        TracedKind::Load => "load",
        TracedKind::Store => "store",
        TracedKind::Atomic => "atomic",
    };
    let line = access.location.map_or(0, |at| at.line);
    let request = || {
        let array = if space == "shared" {
            shared_array_name(access.array)
        } else {
            access.array.to_owned()
        };
        WarpRequest {
            line,
            array,
            kind,
            space,
            bytes: access.bytes,
            lanes: access.lanes().collect(),
        }
    };
    match requests
        .iter()
        .position(|(symbol, it)| (it.line, it.kind, &**symbol) == (line, kind, access.array))
    {
        Some(at) if access.lanes().count() > requests[at].1.lanes.len() => {
            requests[at].1 = request()
        }
        None if requests.len() < MOST_REQUESTS => {
            requests.push((access.array.to_owned(), request()))
        }
        _ => {}
    }
}
