//! Traces some blocks of one launch, and keeps what can be compared.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use warpsmith_emulator::{
    End, FaultKind, Kernel, Launch, Module, Options, Region, Schedule, TracedAccess, TracedKind,
    TracedSpace,
};
use warpsmith_extractor::facts::AccessKind;
use warpsmith_extractor::{ArgValue, LaunchValues};
use warpsmith_rewrite::Parameter;
use warpsmith_workload::stable_name;

use crate::dependences::{self, Seen, Touch};

const MOST_BLOCKS: u64 = 16;
const MOST_WARP_INSTRUCTIONS: u64 = 10_000_000;
/// Shared out among the blocks. Sectors are counted beyond it.
const MOST_TOUCHES: usize = 2_000_000;

pub(crate) struct Subject<'a> {
    pub module: &'a Module,
    pub kernel: &'a Kernel,
    /// Empty if a macro writes the kernel's head.
    pub parameters: Vec<Parameter>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Observation {
    pub symbol: String,
    /// The file that defines the kernel.
    pub file: String,
    pub launch: Launch,
    /// The address and size of each allocation.
    pub buffers: Vec<(u64, u64)>,
    pub is_synthetic: bool,
    /// Whether a limit left some accesses of the sampled blocks out.
    pub is_cut_short: bool,
    /// The names of the pointer parameters, and of the variables that were touched.
    pub array_names: BTreeSet<String>,
    pub sites: Vec<Site>,
    pub dependences: BTreeSet<Seen>,
}

/// One instruction, reached through the same calls, on one array.
#[derive(Serialize, Deserialize)]
pub(crate) struct Site {
    /// The innermost line in the kernel's file, and the line of the kernel's own body; 0 if unknown.
    pub line: u32,
    pub call_line: u32,
    pub kind: AccessKind,
    pub bytes: u32,
    pub is_shared: bool,
    /// What the emulator calls the array.
    pub array: String,
    /// What the source does: a variable's name, or those of the parameters that point into it.
    pub names: BTreeSet<String>,
    /// How many requests touched each number of sectors.
    pub requests_by_sectors: BTreeMap<u32, u64>,
    /// Whether it only ever loads what the warp's access before it stored.
    #[serde(default)]
    pub reads_back: bool,
}

impl Subject<'_> {
    /// Fails with the reason if the launch faults or is not supported.
    pub(crate) fn observe(
        &self,
        launch: &Launch,
        memory: &mut [Region<'_>],
    ) -> Result<Observation, String> {
        let blocks = sample(launch.grid);
        let mut recorder = Recorder::new(self, launch, memory, &blocks);
        let share = |blocks: &[[u32; 3]], schedule, shares: usize| Options {
            blocks: Some(blocks.to_vec()),
            schedule,
            instruction_limit: Some(MOST_WARP_INSTRUCTIONS / shares as u64),
            ..Options::default()
        };
        if !self.trace(launch, memory, &share(&blocks, Schedule::Forward, 1), &mut recorder)? {
            // The first warps used up the limit. Starting over in equal shares is a fairer sample.
            recorder = Recorder::new(self, launch, memory, &blocks);
            recorder.observation.is_cut_short = true;
            for &block in &blocks {
                let options = share(&[block], Schedule::Lockstep, blocks.len());
                self.trace(launch, memory, &options, &mut recorder)?;
            }
        }
        let Recorder { mut observation, touches, .. } = recorder;
        observation.dependences = dependences::among(touches, &observation.sites);
        Ok(observation)
    }

    /// Says whether the blocks ran to their end.
    fn trace(
        &self,
        launch: &Launch,
        memory: &mut [Region<'_>],
        options: &Options,
        recorder: &mut Recorder,
    ) -> Result<bool, String> {
        let hear = &mut |access: &TracedAccess| recorder.hear(access);
        let outcome =
            warpsmith_emulator::trace(self.module, self.kernel, launch, memory, options, hear);
        match (outcome.end, outcome.faults.last()) {
            (End::Unsupported { what, .. }, _) => Err(format!("unsupported: {what}")),
            (End::Faulted, Some(fault)) if fault.kind != FaultKind::Timeout => {
                Err(format!("fault: {}", fault.message))
            }
            (end, _) => Ok(end == End::Completed),
        }
    }
}

impl Observation {
    pub(crate) fn launch_values(&self) -> LaunchValues {
        let value = |arg: &Vec<u8>| {
            let pointer = pointer_in(arg);
            let holds = |&(start, bytes): &(u64, u64)| pointer.wrapping_sub(start) <= bytes;
            match self.buffers.iter().rposition(holds) {
                Some(buffer) => ArgValue::Pointer {
                    buffer,
                    offset_bytes: pointer - self.buffers[buffer].0,
                    buffer_bytes: self.buffers[buffer].1,
                },
                None => ArgValue::Bytes(arg.clone()),
            }
        };
        let Launch { grid, block, ref args, .. } = self.launch;
        LaunchValues { grid, block, args: args.iter().map(value).collect() }
    }
}

struct Recorder<'a> {
    observation: Observation,
    blocks: &'a [[u32; 3]],
    /// The parameters that point into each allocation, by its name.
    pointers: HashMap<String, BTreeSet<String>>,
    /// For each of the emulator's sites, its positions in the observation's.
    known_sites: HashMap<Vec<u32>, Vec<usize>>,
    touches: Vec<Touch>,
    touches_left: Vec<usize>,
    /// For each block and warp whose last access was a store, its first lane and address.
    last_stores: HashMap<(usize, u32), (u32, u64)>,
}

impl<'a> Recorder<'a> {
    fn new(subject: &Subject, launch: &Launch, memory: &[Region], blocks: &'a [[u32; 3]]) -> Self {
        let location = subject.kernel.location.as_ref();
        let mut observation = Observation {
            symbol: subject.kernel.symbol.clone(),
            file: location.map(|at| at.file.clone()).unwrap_or_default(),
            launch: launch.clone(),
            buffers: memory.iter().map(|it| (it.address, it.bytes.len() as u64)).collect(),
            is_synthetic: false,
            is_cut_short: false,
            array_names: BTreeSet::new(),
            sites: Vec::new(),
            dependences: BTreeSet::new(),
        };
        let mut pointers: HashMap<_, BTreeSet<_>> = HashMap::new();
        for (value, Parameter { name, .. }) in
            observation.launch_values().args.iter().zip(&subject.parameters)
        {
            if let &ArgValue::Pointer { buffer, .. } = value {
                pointers.entry(memory[buffer].name.clone()).or_default().insert(name.clone());
                observation.array_names.insert(name.clone());
            }
        }
        let touches_left = vec![MOST_TOUCHES / blocks.len().max(1); blocks.len()];
        let (known_sites, touches, last_stores) = Default::default();
        Self { observation, blocks, pointers, known_sites, touches, touches_left, last_stores }
    }

    fn hear(&mut self, access: &TracedAccess) {
        if matches!(access.space, TracedSpace::Local | TracedSpace::Constant) {
            return;
        }
        let site = self.site(access);
        *self.observation.sites[site].requests_by_sectors.entry(access.sectors).or_default() += 1;
        let block = self.blocks.iter().position(|&it| it == access.block).unwrap_or_default();
        let (warp, first) = ((block, access.warp), access.lanes().next());
        let stored = self.last_stores.remove(&warp);
        self.observation.sites[site].reads_back &= stored.is_some() && stored == first;
        if access.kind == TracedKind::Store {
            self.last_stores.extend(first.map(|first| (warp, first)));
        }
        let Some(left) = self.touches_left[block].checked_sub(access.lanes().count()) else {
            self.observation.is_cut_short = true;
            return;
        };
        self.touches_left[block] = left;
        self.touches.extend(access.lanes().map(|(lane, address)| Touch {
            owner: (access.space == TracedSpace::Shared).then_some(block as u16),
            address,
            site: site as u32,
            block: block as u16,
            thread: (access.warp * 32 + lane) as u16,
            phase: access.phase,
        }));
    }

    fn site(&mut self, access: &TracedAccess) -> usize {
        let Observation { file, sites, array_names, .. } = &mut self.observation;
        let mut known = self.known_sites.get(access.site).into_iter().flatten();
        if let Some(&site) = known.find(|&&site| sites[site].array == access.array) {
            return site;
        }
        let call_line = access.positions.last().map_or(0, |at| at.line);
        let innermost = access.positions.iter().find(|at| at.file == file);
        let mut names = self.pointers.get(access.array).cloned().unwrap_or_default();
        names.extend(stable_name(access.array).rsplit("::").next().map(str::to_owned));
        array_names.extend(names.iter().cloned());
        self.known_sites.entry(access.site.to_vec()).or_default().push(sites.len());
        sites.push(Site {
            line: innermost.map_or(call_line, |at| at.line),
            call_line,
            kind: match access.kind {
                TracedKind::Load => AccessKind::Load,
                TracedKind::Store => AccessKind::Store,
                TracedKind::Atomic => AccessKind::Atomic,
            },
            bytes: access.bytes,
            is_shared: access.space == TracedSpace::Shared,
            array: access.array.to_owned(),
            names,
            requests_by_sectors: BTreeMap::new(),
            reads_back: access.kind == TracedKind::Load,
        });
        sites.len() - 1
    }
}

fn pointer_in(arg: &[u8]) -> u64 {
    arg.try_into().map_or(0, u64::from_le_bytes)
}

/// All of a small grid. Of a large one, a box of neighbours in the middle, and the first and last block.
fn sample(grid: [u32; 3]) -> Vec<[u32; 3]> {
    let count = |sides: [u32; 3]| sides.into_iter().map(u64::from).product::<u64>();
    let mut sides = grid.map(|side| side.min(MOST_BLOCKS as u32));
    while count(sides) > MOST_BLOCKS {
        *sides.iter_mut().max().expect("there are three") -= 1;
    }
    let nth = |n: u32| [n % sides[0], n / sides[0] % sides[1], n / sides[0] / sides[1]];
    let centred = |at: [u32; 3]| [0, 1, 2].map(|axis| at[axis] + (grid[axis] - sides[axis]) / 2);
    let middle = (0..count(sides) as u32).map(nth).map(centred);
    let mut blocks: Vec<_> = middle.collect();
    for corner in [[0; 3], grid.map(|side| side.saturating_sub(1))] {
        if !blocks.contains(&corner) {
            blocks.push(corner);
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_a_small_grid_or_the_middle_and_corners_of_a_large_one() {
        assert_eq!(sample([2, 2, 1]), [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]);
        let large = sample([100, 100, 1]);
        assert_eq!(large[..2], [[48, 48, 0], [49, 48, 0]]);
        assert_eq!(large[15..], [[51, 51, 0], [0, 0, 0], [99, 99, 0]]);
    }
}
