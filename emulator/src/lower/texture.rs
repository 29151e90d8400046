//! Lowers texture and surface instructions. Each ends in an ordinary access, which the observers see.

use super::builder::Builder;
use crate::opcode::Opcode;
use crate::program::{Action, MemoryOp, Op, Row, SurfaceEdge, TextureOp, Unit};
use crate::syntax::Operand;
use crate::texture::Geometry;
use crate::types::{Space, Type};

impl Builder<'_, '_> {
    pub(super) fn texture(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<Unit> {
        // No texture has mipmaps, so every level is the first.
        let has_level = opcode.take_any(&["base", "level"]) == Some("level");
        let [Operand::Vector(results), place, rest @ ..] = operands else { return None };
        let geometry = opcode.take_with(geometry)?;
        let (ty, coordinate) = (opcode.take_type()?, opcode.take_type()?);
        let is_plain = matches!(ty, Type::F32 | Type::U32 | Type::Signed(32));
        if !(is_plain
            && opcode.take("v4")
            && results.len() == 4
            && rest.len() == usize::from(has_level))
        {
            return None;
        }
        let uses = self.texture_operands(place, geometry, coordinate)?;
        let defs = self.temporary(7);
        let fetch = TextureOp::Fetch { geometry, is_integer: !coordinate.is_float() };
        self.emit(Op::Texture(fetch), &defs, &uses);
        let mut load = MemoryOp::plain(Action::Load, Space::Global, Type::Unsigned(8), 1, 0);
        load.is_read_only = true;
        let unread = self.temporary(1);
        self.emit_where(defs[2], Op::Memory(load), &unread, &defs[..2])?;
        self.unpack(results, ty, &defs[3..])?;
        Some(Unit::Other)
    }

    pub(super) fn surface(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<Unit> {
        let (action, data, place) = match (opcode.name, operands) {
            ("sust", [place, data]) => (Action::Store, data, place),
            ("suld", [data, place]) => (Action::Load, data, place),
            _ => return None,
        };
        opcode.take_any(&["b"])?;
        opcode.drop_cache_hints();
        opcode.take_any(&["v2", "v4"]);
        let geometry = opcode.take_with(geometry).filter(|geometry| !geometry.is_cube)?;
        let edge = match opcode.take_any(&["trap", "clamp", "zero"])? {
            "trap" => SurfaceEdge::Trap,
            "clamp" => SurfaceEdge::Clamp,
            _ => SurfaceEdge::Zero,
        };
        let (ty, elements) = (opcode.take_scalar_type().filter(|ty| ty.bits() >= 8)?, parts(data));
        let bytes = ty.bytes() * elements.len() as u32;
        if !bytes.is_power_of_two() || bytes > 16 {
            return None;
        }
        let uses = self.texture_operands(place, geometry, Type::U32)?;
        let found = self.temporary(3);
        self.emit(Op::Texture(TextureOp::Locate { geometry, bytes, edge }), &found, &uses);
        let op = Op::Memory(MemoryOp::plain(action, Space::Global, ty, bytes, 0));
        if action == Action::Store {
            let uses = [&found[..2], &self.pack(elements, ty)?].concat();
            self.emit_where(found[2], op, &[], &uses)?;
        } else {
            let (loaded, zero) = (self.temporary(bytes.div_ceil(4) as usize), self.literal(0));
            self.copy(&loaded, &[zero; 4]);
            self.emit_where(found[2], op, &loaded, &found[..2])?;
            self.unpack(elements, ty, &loaded)?;
        }
        Some(Unit::Other)
    }

    /// The handle's two rows, the layer and three coordinates.
    fn texture_operands(
        &mut self,
        place: &Operand,
        geometry: Geometry,
        ty: Type,
    ) -> Option<Vec<Row>> {
        let Operand::Address(inner) = place else { return None };
        let [handle, point] = &inner[..] else { return None };
        let (mut uses, mut point) = (self.source(handle, Type::U64)?, parts(point));
        uses.push(match geometry.is_layered {
            true => self.word(point.split_off_first()?)?,
            false => self.literal(0),
        });
        for coordinate in point.get(..geometry.axes)? {
            uses.push(self.source(coordinate, ty)?[0]);
        }
        uses.resize(6, self.literal(0));
        self.need("textures and surfaces");
        Some(uses)
    }
}

fn parts(operand: &Operand) -> &[Operand] {
    if let Operand::Vector(parts) = operand { parts } else { std::slice::from_ref(operand) }
}

fn geometry(name: &str) -> Option<Geometry> {
    let shape = name.strip_prefix('a').unwrap_or(name);
    let axes = 1 + ["1d", "2d", "3d", "cube"].iter().position(|known| *known == shape)?;
    Some(Geometry { axes: axes.min(3), is_layered: shape != name, is_cube: axes == 4 })
}
