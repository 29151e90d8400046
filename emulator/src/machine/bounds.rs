//! Finds the memory that addresses mean, and checks bounds and alignment on the way.

use super::interpret::Running;
use super::{Step, Stop};
use crate::address::{self, LOCAL_WINDOW, SHARED_WINDOW, STACK_BASE};
use crate::lanes::{ALL_LANES, Lanes, Mask, WARP_SIZE, first_lane, join, mask_where};
use crate::observe::{Pattern, Place, shared_array_name};
use crate::program::{Action, Instr, MemoryOp, SharedArray};
use crate::types::Space;
use crate::{Culprit, FaultKind};

/// The low and high word of each lane's address.
pub(super) type Addresses = [Lanes; 2];

impl Running<'_, '_> {
    /// The usual request, resolved from its two ends alone: a whole warp, uniform or consecutive, within
    /// the shared array or the buffer last reached. Anything else is left to [`Self::resolve`].
    #[inline(always)]
    pub(super) fn resolve_regular(
        &mut self,
        instr: &Instr,
        op: &MemoryOp,
    ) -> Option<(Place, Pattern)> {
        let (low, high) =
            (&self.warp.rows[instr.uses[0].index()], &self.warp.rows[instr.uses[1].index()]);
        let (pattern, stride) = if low[0] == low[WARP_SIZE - 1] {
            (Pattern::Uniform, 0)
        } else {
            (Pattern::Consecutive, op.bytes)
        };
        let address = join(low[0], high[0]).wrapping_add_signed(op.offset);
        let extent = stride * (WARP_SIZE as u32 - 1) + op.bytes;
        let wraps = low[0].max(address as u32).checked_add(extent).is_none();
        if wraps || address as u32 & (op.bytes - 1) != 0 || !low.has_stride(stride) {
            return None;
        }
        let (first, buffer, origin) = match op.space {
            Space::Shared => {
                let array =
                    self.grid.program.shared.arrays.get(address::shared_array(address as u32))?;
                let offset = address::shared_offset(address as u32);
                if offset.checked_sub(array.offset)? > self.size_of(array).checked_sub(extent)? {
                    return None;
                }
                self.block.shared.touch();
                (offset, 0, 0)
            }
            Space::Global | Space::Const if high.has_stride(0) => {
                let span = self.block.spans[op.site];
                if address < span.start || address + u64::from(extent) > span.end {
                    return None;
                }
                (
                    address as u32,
                    span.buffer,
                    (address >> 32 << 32).wrapping_sub(span.start & !3) as usize,
                )
            }
            _ => return None,
        };
        let addresses = Lanes::from_fn(|lane| first + lane as u32 * stride);
        Some((Place { space: op.space, mask: ALL_LANES, addresses, buffer, origin }, pattern))
    }

    /// Resolves the first of `lanes`, and all that reach the same memory. In the result, other lanes
    /// repeat the first one's address.
    #[inline(always)]
    pub(super) fn resolve(
        &mut self,
        instr: &Instr,
        op: &MemoryOp,
        addresses: &Addresses,
        lanes: Mask,
    ) -> Step<Place> {
        let [low, high] = addresses;
        let first = first_lane(lanes);
        let space = match (op.space, high[first]) {
            (Space::Generic, SHARED_WINDOW) => Space::Shared,
            (Space::Generic, LOCAL_WINDOW) => Space::Local,
            (Space::Generic, _) => Space::Global,
            (space, _) => space,
        };
        // An access in the shared or local space ignores the high word.
        let mut mask = lanes;
        if !matches!(op.space, Space::Shared | Space::Local) {
            mask &= mask_where(|lane| high[lane] == high[first]);
        }
        let within = |start: u32, end: u64| {
            let Some(slack) = end.checked_sub(u64::from(start) + u64::from(op.bytes)) else {
                return 0;
            };
            mask_where(|lane| {
                (low[lane].wrapping_sub(start) <= slack as u32) & (low[lane] & (op.bytes - 1) == 0)
            })
        };
        let (mut offsets, mut buffer, mut origin) = (*low, 0, 0);
        match space {
            Space::Shared => {
                let mut unplaced = mask;
                while unplaced != 0 {
                    let lane = first_lane(unplaced);
                    let index = address::shared_array(low[lane]);
                    let placed = self.grid.program.shared.arrays.get(index).map_or(0, |array| {
                        let start = address::of_shared(index, array.offset);
                        within(start, u64::from(start) + u64::from(self.size_of(array)))
                    });
                    if placed >> lane & 1 == 0 {
                        return Err(self.bad_access(instr, op, space, lane, low[lane].into()));
                    }
                    unplaced &= !placed;
                }
                self.block.shared.touch();
                offsets = Lanes::from_fn(|lane| address::shared_offset(low[lane]));
            }
            Space::Local => {
                let stack_bytes = self.grid.program.stack_bytes;
                let outside = mask & !within(STACK_BASE, (STACK_BASE + stack_bytes).into());
                if outside != 0 {
                    return Err(self.bad_access(
                        instr,
                        op,
                        space,
                        first_lane(outside),
                        low[first_lane(outside)].into(),
                    ));
                }
                self.block.local.touch();
                let stack =
                    |lane| ((self.warp.number * WARP_SIZE + lane) as u32).wrapping_mul(stack_bytes);
                offsets = Lanes::from_fn(|lane| {
                    low[lane].wrapping_sub(STACK_BASE).wrapping_add(stack(lane))
                });
            }
            _ => {
                let address = join(low[first], high[first]);
                let span = &mut self.block.spans[op.site];
                if !(span.start..span.end).contains(&address) {
                    *span = self.grid.memory.span_at(address).unwrap_or_default();
                }
                let window = join(0, high[first]);
                let start = span.start.saturating_sub(window) as u32;
                mask &= within(start, span.end.saturating_sub(window).min(1 << 32));
                (buffer, origin) = (span.buffer, window.wrapping_sub(span.start & !3) as usize);
                if mask >> first & 1 == 0 {
                    return Err(self.bad_access(instr, op, space, first, address));
                }
            }
        }
        let mut addresses = Lanes::splat(offsets[first]);
        addresses.assign(&offsets, mask);
        Ok(Place { space, mask, addresses, buffer, origin })
    }

    fn size_of(&self, array: &SharedArray) -> u32 {
        array.bytes.unwrap_or(self.grid.launch.dynamic_shared_bytes)
    }

    #[cold]
    fn bad_access(
        &self,
        instr: &Instr,
        op: &MemoryOp,
        space: Space,
        lane: usize,
        address: u64,
    ) -> Box<Stop> {
        let mut culprit = Culprit { address: Some(address as i64), ..Culprit::default() };
        let nearest = match space {
            Space::Shared => {
                let in_block = address::shared_offset(address as u32);
                let array =
                    self.grid.program.shared.arrays.get(address::shared_array(address as u32));
                array.map(|array| {
                    let name = shared_array_name(&array.symbol);
                    let offset = in_block.wrapping_sub(array.offset) as i32;
                    let described = format!("shared `{name}`");
                    (culprit.array, culprit.address) = (Some(name), Some((in_block as i32).into()));
                    (described, offset.into(), self.size_of(array).into())
                })
            }
            Space::Local => {
                let offset = i64::from((address as u32).wrapping_sub(STACK_BASE) as i32);
                culprit.address = Some(offset);
                Some(("its local memory".to_owned(), offset, self.grid.program.stack_bytes.into()))
            }
            _ => self.grid.memory.nearest_span(address).map(|span| {
                let name = culprit.array.insert(self.grid.memory.buffers[span.buffer].name.clone());
                let offset = address.wrapping_sub(span.start) as i64;
                (format!("`{name}`"), offset, (span.end - span.start) as i64)
            }),
        };
        culprit.offset = nearest.as_ref().map(|(_, offset, _)| *offset);
        let verb = match op.action {
            Action::Load => "reads",
            Action::Store => "writes",
            Action::Atomic(_) => "updates",
        };
        let bytes = op.bytes;
        let (kind, place) = match nearest {
            Some((name, offset, size)) if (0..=size - i64::from(bytes)).contains(&offset) => (
                FaultKind::Misaligned,
                format!("byte {offset} of {name}, an address that is no multiple of {bytes}"),
            ),
            Some((name, offset, size)) => {
                (FaultKind::OutOfBounds, format!("byte {offset} of {name}, which has {size} bytes"))
            }
            None if space == Space::Shared => {
                (FaultKind::OutOfBounds, "an address in no shared array".to_owned())
            }
            None => {
                (FaultKind::OutOfBounds, format!("address {address:#x}, which is in no allocation"))
            }
        };
        let mut report = self.blame(lane, &format!("{verb} {bytes} bytes at {place}"));
        report.culprit = report.culprit.at(culprit);
        Stop::Fault { kind, location: instr.location, report }.into()
    }
}
