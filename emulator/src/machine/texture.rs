//! Texture fetches, and the addresses of surface accesses.

use std::sync::atomic::Ordering::Relaxed;

use super::Step;
use super::interpret::Running;
use super::memory::Span;
use crate::lanes::{Mask, join, lanes_of};
use crate::program::{Instr, SurfaceEdge, TextureOp};
use crate::{FaultKind, Texture};

impl<'g> Running<'_, 'g> {
    pub(super) fn texture(&mut self, instr: &Instr, op: TextureOp, lanes: Mask) -> Step {
        let mut last = None;
        for lane in lanes_of(lanes) {
            let [low, high, layer, point @ ..]: [u32; 6] =
                std::array::from_fn(|index| self.warp.rows[instr.uses[index].index()][lane]);
            let handle = join(low, high);
            let (texture, span) = match last {
                Some((known, found)) if known == handle => found,
                _ => self.find_texture(instr, lane, handle)?,
            };
            last = Some((handle, (texture, span)));
            let (channels, address) = match op {
                TextureOp::Fetch { geometry, is_integer } => {
                    let buffer = &self.grid.memory.buffers[span.buffer];
                    let read = |address: u64| {
                        let offset = (address - (span.start & !3)) as usize;
                        buffer.words()[offset / 4].load(Relaxed) >> (offset % 4 * 8)
                    };
                    let index = is_integer.then(|| point.map(u32::cast_signed));
                    texture.fetch(geometry, layer, (point.map(f32::from_bits), index), read)
                }
                TextureOp::Locate { geometry, bytes, edge } => {
                    let [x, y, z] = point.map(|index| i64::from(index as i32));
                    let point = [x, y, if geometry.is_layered { layer.into() } else { z }];
                    let address = surface_address(texture, point, bytes, edge);
                    if address.is_none() && edge == SurfaceEdge::Trap {
                        let [x, y, z] = point;
                        let deed = format!(
                            "reaches byte {x} of row {y} of slice {z}, outside its surface"
                        );
                        return Err(self.fault(FaultKind::OutOfBounds, instr, lane, &deed));
                    }
                    ([0; 4], address)
                }
            };
            let at = address.unwrap_or(0);
            let place = [at as u32, (at >> 32) as u32, address.is_some().into()];
            for (def, value) in instr.defs.iter().zip(place.into_iter().chain(channels)) {
                self.warp.rows[def.index()][lane] = value;
            }
        }
        Ok(())
    }

    fn find_texture(&self, instr: &Instr, lane: usize, handle: u64) -> Step<(&'g Texture, Span)> {
        let fault = |deed: String| self.fault(FaultKind::OutOfBounds, instr, lane, &deed);
        let texture = (self.grid.options.environment.as_ref())
            .and_then(|environment| environment.textures.get(&handle))
            .ok_or_else(|| fault(format!("uses {handle:#x}, which is no texture or surface")))?;
        let span = (self.grid.memory.span_at(texture.address))
            .filter(|span| texture.extent_bytes() <= span.end - texture.address)
            .ok_or_else(|| {
                fault("uses a texture or surface whose memory is not allocated".into())
            })?;
        Ok((texture, span))
    }
}

/// The first coordinate counts bytes.
fn surface_address(
    surface: &Texture,
    point: [i64; 3],
    bytes: u32,
    edge: SurfaceEdge,
) -> Option<u64> {
    let [width, height, depth] = surface.size.map(i64::from);
    let last = [width * surface.texel_bytes() as i64 - i64::from(bytes), height - 1, depth - 1];
    let [x, y, z] = std::array::from_fn(|axis| {
        let clamps = edge == SurfaceEdge::Clamp;
        let index = if clamps { point[axis].min(last[axis]).max(0) } else { point[axis] };
        (0..=last[axis]).contains(&index).then_some(index as u64)
    });
    Some(surface.row_address(y?, z?) + x?)
}
