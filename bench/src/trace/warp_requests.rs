//! The addresses that one warp asks for, for people to look at.

use serde::Serialize;
use warpsmith_emulator::{Options, TracedAccess, TracedKind, TracedSpace, shared_array_name};
use warpsmith_workload::{Recording, Sample};

use crate::case::{Build, Call, Inputs};

const INSTRUCTION_LIMIT: u64 = 2_000_000;
const MOST_REQUESTS: usize = 96;
const SECTOR_BYTES: u32 = 32;

#[derive(Debug, Clone, Serialize)]
pub struct WarpRequest {
    /// In the kernel's own body: an access in a device function counts at the call.
    line: u32,
    array: String,
    kind: &'static str,
    space: &'static str,
    /// For each lane.
    bytes: u32,
    /// Each active lane, and its address.
    lanes: Vec<(u32, u64)>,
    /// In sectors of global memory, or in wavefronts of shared memory.
    cost: u32,
    /// What the same bytes would cost side by side.
    ideal_cost: u32,
}

impl Build {
    /// For each line, array and width, the costliest of the fullest requests in the middle block, or
    /// in the first if that one is idle.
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
    let line = access.positions.last().map_or(0, |at| at.line);
    let is_shared = access.space == TracedSpace::Shared;
    let [cost, ideal_cost] =
        if is_shared { access.wavefronts } else { [access.sectors, ideal_sectors(access)] };
    let request = || WarpRequest {
        line,
        array: if is_shared { shared_array_name(access.array) } else { access.array.to_owned() },
        kind,
        space,
        bytes: access.bytes,
        lanes: access.lanes().collect(),
        cost,
        ideal_cost,
    };
    let is_full = requests.len() >= MOST_REQUESTS;
    let known = requests.iter_mut().find(|(symbol, it)| {
        (it.line, it.kind, it.bytes, &**symbol) == (line, kind, access.bytes, access.array)
    });
    match known {
        Some((_, known)) if (access.lanes().count(), cost) > (known.lanes.len(), known.cost) => {
            *known = request();
        }
        None if !is_full => requests.push((access.array.to_owned(), request())),
        _ => {}
    }
}

fn ideal_sectors(access: &TracedAccess<'_>) -> u32 {
    let mut addresses: Vec<u64> = access.lanes().map(|(_, address)| address).collect();
    addresses.sort_unstable();
    addresses.dedup();
    (addresses.len() as u32 * access.bytes).div_ceil(SECTOR_BYTES)
}
