//! A warp's registers, and which of its lanes are where.

use super::Grid;
use super::async_copy::AsyncCopies;
use super::precise::RowTerms;
use super::probe::Provenance;
use crate::Detail;
use crate::address::{GRID_WORKSPACE, STACK_BASE};
use crate::lanes::{ALL_LANES, Lanes, Mask, WARP_SIZE};
use crate::program::Preset;

pub(super) struct Warp {
    pub(super) number: usize,
    pub(super) rows: Vec<Lanes>,
    /// For each row, which values are undefined. Empty while none is.
    pub(super) taints: Vec<Lanes>,
    /// For each row, if values are followed for coverage.
    pub(super) provenance: Vec<Provenance>,
    /// For each row, in a precise run.
    pub(super) terms: Vec<RowTerms>,
    /// The lanes that have not exited.
    pub(super) live: Mask,
    /// Together with the group that is running, these partition `live`.
    pub(super) groups: Vec<Group>,
    /// For each lane, what its calls have saved.
    pub(super) stacks: Vec<Vec<u32>>,
    pub(super) polling: Polling,
    pub(super) copies: AsyncCopies,
    /// Since its last barrier, the branches that can bypass one, with the lanes that went on and that jumped.
    pub(super) branches: Vec<(usize, [Mask; 2])>,
    /// For each instruction, if the block is watched.
    pub(super) executions: Vec<u64>,
}

/// Lanes that are at the same instruction.
#[derive(Debug, Clone, Copy)]
pub(super) struct Group {
    pub(super) pc: usize,
    pub(super) mask: Mask,
    /// How many calls deep.
    pub(super) depth: u32,
    pub(super) state: State,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Ready,
    /// Seems to wait for another thread, and has let others go first.
    Yielded,
    /// At a shuffle, vote or `__syncwarp` that other lanes have yet to reach.
    AtCollective,
    AtBarrier,
}

impl Warp {
    pub(super) fn new(grid: &Grid, number: usize) -> Self {
        let mut rows = vec![Lanes::default(); grid.program.row_count];
        for (row, &preset) in rows.iter_mut().zip(&grid.program.presets) {
            *row = preset_value(grid, number, preset);
        }
        Self {
            number,
            rows,
            provenance: match grid.extras.detail {
                Some(Detail::Values) => Provenance::of_rows(grid),
                _ => Vec::new(),
            },
            terms: vec![
                RowTerms::default();
                if grid.extras.is_precise { grid.program.row_count } else { 0 }
            ],
            live: 0,
            groups: Vec::new(),
            stacks: Vec::new(),
            polling: Polling::default(),
            taints: Vec::new(),
            copies: AsyncCopies::default(),
            branches: Vec::new(),
            executions: Vec::new(),
        }
    }

    pub(super) fn start(&mut self, threads_per_block: usize) {
        self.live = ALL_LANES >> ((self.number + 1) * WARP_SIZE).saturating_sub(threads_per_block);
        self.groups.clear();
        self.groups.push(Group { pc: 0, mask: self.live, depth: 0, state: State::Ready });
        self.stacks.clear();
        self.taints.clear();
        self.copies.clear();
        self.branches.clear();
        self.polling = Polling::default();
    }

    pub(super) fn retire(&mut self) {
        self.live = 0;
        self.groups.clear();
    }

    #[inline(never)]
    pub(super) fn note_branch(&mut self, group: Group, jumping: Mask) {
        let staying = group.mask & !jumping;
        match self.branches.iter_mut().find(|(pc, _)| *pc == group.pc) {
            Some((_, lanes)) => *lanes = [lanes[0] | staying, lanes[1] | jumping],
            None => self.branches.push((group.pc, [staying, jumping])),
        }
    }

    /// Sets lanes aside, with any others that are at the same place.
    pub(super) fn park(&mut self, group: Group) {
        let place = |group: &Group| (group.pc, group.depth, group.state);
        match self.groups.iter_mut().find(|other| place(other) == place(&group)) {
            Some(other) => other.mask |= group.mask,
            None if group.mask != 0 => self.groups.push(group),
            None => {}
        }
    }

    /// Takes the ready group that is furthest behind, with the address at which it meets the next.
    pub(super) fn take_ready(&mut self) -> Option<(Group, usize)> {
        let ready = self.groups.iter().enumerate().filter(|(_, group)| group.state == State::Ready);
        let (index, _) = ready.min_by_key(|(_, group)| (!group.depth, group.pc))?;
        let group = self.groups.swap_remove(index);
        let peers = self
            .groups
            .iter()
            .filter(|other| other.state == State::Ready && other.depth == group.depth);
        Some((group, peers.map(|other| other.pc).min().unwrap_or(usize::MAX)))
    }

    /// Makes the given lanes ready if they are in `state`, `advance` instructions further on.
    pub(super) fn wake(&mut self, state: State, lanes: Mask, advance: usize) {
        while let Some(index) =
            self.groups.iter().position(|group| group.state == state && group.mask & lanes != 0)
        {
            let group = self.groups.swap_remove(index);
            self.park(Group { mask: group.mask & !lanes, ..group });
            self.park(Group {
                pc: group.pc + advance,
                mask: group.mask & lanes,
                state: State::Ready,
                ..group
            });
        }
    }

    pub(super) fn lanes_in(&self, state: State) -> Mask {
        self.groups
            .iter()
            .filter(|group| group.state == state)
            .fold(0, |lanes, group| lanes | group.mask)
    }
}

/// Notices a spin loop by its volatile or atomic reads. Yielding in other loops would be legal, but
/// would break the lockstep that old code relies on.
#[derive(Default)]
pub(super) struct Polling {
    recent: [u32; 4],
    suspicion: u32,
    /// Whether what it waits for may come from another block.
    pub(super) reads_global: bool,
}

impl Polling {
    const PATIENCE: u32 = 1 << 12;

    /// `signature` stands for a read's instruction, addresses and values. One that repeats counts most.
    pub(super) fn note(&mut self, signature: u32, is_global: bool) {
        self.reads_global |= is_global;
        let weight = if self.recent.contains(&signature) { Self::PATIENCE / 32 } else { 1 };
        self.suspicion = self.suspicion.saturating_add(weight);
        self.recent.rotate_right(1);
        self.recent[0] = signature;
    }

    pub(super) fn should_yield(&mut self) -> bool {
        let is_spinning = self.suspicion >= Self::PATIENCE;
        if is_spinning {
            self.suspicion = 0;
        }
        is_spinning
    }
}

fn preset_value(grid: &Grid, warp: usize, preset: Preset) -> Lanes {
    Lanes::splat(match preset {
        Preset::Thread(axis) => {
            return Lanes::from_fn(|lane| grid.thread_index(warp * WARP_SIZE + lane)[axis]);
        }
        Preset::Lane => return Lanes::from_fn(|lane| lane as u32),
        Preset::LaneMask(chosen) => {
            let parts = |own: Mask| [own - 1, own, !(own | (own - 1))].into_iter().zip(chosen);
            return Lanes::from_fn(|lane| {
                parts(1 << lane).map(|(lanes, is_chosen)| lanes * u32::from(is_chosen)).sum()
            });
        }
        Preset::Literal(value) => value,
        Preset::Param(offset) => {
            let word = grid.memory.params.get(offset..).and_then(|bytes| bytes.first_chunk());
            word.copied().map_or(0, u32::from_le_bytes)
        }
        Preset::Variable { index, high } => {
            (grid.memory.variable_addresses[index] >> if high { 32 } else { 0 }) as u32
        }
        Preset::BlockSize(axis) => grid.launch.block[axis],
        Preset::GridSize(axis) => grid.launch.grid[axis],
        Preset::Warp => warp as u32,
        Preset::DynamicSharedBytes => grid.launch.dynamic_shared_bytes,
        Preset::GridWorkspace { high } => {
            let is_cooperative = grid
                .options
                .environment
                .as_ref()
                .is_some_and(|e| e.max_cooperative_blocks.is_some());
            let address = if is_cooperative { GRID_WORKSPACE } else { 0 };
            (address >> if high { 32 } else { 0 }) as u32
        }
        Preset::StackPointer => STACK_BASE,
        Preset::Block(_) | Preset::Carry | Preset::Transfer(_) => 0,
    })
}
