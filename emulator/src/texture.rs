//! Texture and surface objects, and what a fetch from one gives.

/// Texels lie in ordinary memory, row after row and then slice after slice.
#[derive(Debug, Clone, PartialEq)]
pub struct Texture {
    pub address: u64,
    /// In texels, each at least 1. The last counts slices, layers or faces.
    pub size: [u32; 3],
    pub row_bytes: u64,
    pub channels: u32,
    /// 1, 2 or 4.
    pub channel_bytes: u32,
    pub kind: ChannelKind,
    pub addressing: [Addressing; 3],
    pub border: [u32; 4],
    pub has_normalized_coordinates: bool,
    pub interpolates: bool,
    /// Whether integers are read as fractions of their range.
    pub reads_fractions: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChannelKind {
    Signed,
    Unsigned,
    Float,
}

/// What lies beyond a texture's edge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Addressing {
    Wrap,
    Clamp,
    Mirror,
    Border,
}

/// The shape that an instruction takes a texture to have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Geometry {
    /// How many coordinates follow the layer.
    pub(crate) axes: usize,
    pub(crate) is_layered: bool,
    pub(crate) is_cube: bool,
}

/// The hardware keeps eight bits of an interpolation's weights.
const WEIGHT_STEPS: f64 = 256.0;

impl Texture {
    pub(crate) fn texel_bytes(&self) -> u64 {
        u64::from(self.channels) * u64::from(self.channel_bytes)
    }

    /// From the first texel to the end of the last.
    pub(crate) fn extent_bytes(&self) -> u64 {
        let [width, height, depth] = self.size.map(u64::from);
        let last_row = (height * depth).saturating_sub(1).saturating_mul(self.row_bytes);
        last_row.saturating_add(width.saturating_mul(self.texel_bytes()))
    }

    pub(crate) fn row_address(&self, y: u64, z: u64) -> u64 {
        self.address + (z * u64::from(self.size[1]) + y) * self.row_bytes
    }

    /// The four channels at a point, and the address of a texel that they come from. `read` gives the
    /// memory from an address to the end of its word.
    pub(crate) fn fetch(
        &self,
        geometry: Geometry,
        mut layer: u32,
        (mut point, is_integer): ([f32; 3], Option<[i32; 3]>),
        read: impl Fn(u64) -> u32,
    ) -> ([u32; 4], Option<u64>) {
        let mut axes = geometry.axes;
        if geometry.is_cube {
            let face;
            (face, point) = cube_face(point);
            (layer, axes) = (layer.min((self.size[2] / 6).saturating_sub(1)) * 6 + face, 2);
        }
        let interpolates = self.interpolates && is_integer.is_none();
        let (mut first, mut weights) = ([0, 0, i64::from(layer.min(self.size[2] - 1))], [0.0; 3]);
        for axis in 0..axes {
            let is_normalized = self.has_normalized_coordinates || geometry.is_cube;
            let at = point[axis] * if is_normalized { self.size[axis] as f32 } else { 1.0 };
            (first[axis], weights[axis]) = match is_integer {
                Some(index) => (index[axis].into(), 0.0),
                None if interpolates => {
                    let at = ((f64::from(at) - 0.5) * WEIGHT_STEPS).round() / WEIGHT_STEPS;
                    (at.floor() as i64, if at.is_finite() { at - at.floor() } else { 0.0 })
                }
                None => (at.floor() as i64, 0.0),
            };
        }
        let texel = |corner: usize| {
            let [x, y, z] = std::array::from_fn(|axis| {
                let index = first[axis].saturating_add((corner >> axis & 1) as i64);
                self.inside(axis, index, geometry.is_cube)
            });
            Some(self.row_address(y?, z?) + x? * self.texel_bytes())
        };
        let channels = |corner| texel(corner).map_or(self.border, |at| self.decode(at, &read));
        if !interpolates {
            return (channels(0), texel(0));
        }
        let mut sums = [0.0; 4];
        for corner in 0..1 << axes {
            let share = |axis: usize| {
                if corner >> axis & 1 == 1 { weights[axis] } else { 1.0 - weights[axis] }
            };
            let weight: f64 = (0..axes).map(share).product();
            if weight != 0.0 {
                for (sum, bits) in sums.iter_mut().zip(channels(corner)) {
                    *sum += weight * f64::from(f32::from_bits(bits));
                }
            }
        }
        (sums.map(|sum| (sum as f32).to_bits()), texel(0))
    }

    /// The texel that stands for `index`; `None` for the border.
    fn inside(&self, axis: usize, index: i64, is_cube: bool) -> Option<u64> {
        let size = i64::from(self.size[axis]);
        let repeats = self.has_normalized_coordinates && !is_cube;
        Some(match self.addressing[axis] {
            _ if (0..size).contains(&index) => index,
            Addressing::Border if !is_cube => return None,
            Addressing::Wrap if repeats => index.rem_euclid(size),
            Addressing::Mirror if repeats => {
                let index = index.rem_euclid(2 * size);
                index.min(2 * size - 1 - index)
            }
            _ => index.clamp(0, size - 1),
        } as u64)
    }

    fn decode(&self, address: u64, read: impl Fn(u64) -> u32) -> [u32; 4] {
        let spare = 32 - 8 * self.channel_bytes;
        let mut channels = [0; 4];
        for (channel, index) in channels.iter_mut().zip(0..self.channels) {
            let raw = read(address + u64::from(index * self.channel_bytes)) << spare;
            let (signed, unsigned) = (raw as i32 >> spare, raw >> spare);
            *channel = match (self.kind, self.reads_fractions && spare > 0) {
                (ChannelKind::Float, _) if spare > 0 => {
                    half::f16::from_bits(unsigned as u16).to_f32().to_bits()
                }
                (ChannelKind::Signed, true) => {
                    (signed as f32 / (i32::MAX >> spare) as f32).max(-1.0).to_bits()
                }
                (ChannelKind::Signed, false) => signed as u32,
                (_, true) => (unsigned as f32 / (u32::MAX >> spare) as f32).to_bits(),
                (_, false) => unsigned,
            };
        }
        channels
    }
}

/// The face that a direction points at, and the normalized point on it.
fn cube_face([x, y, z]: [f32; 3]) -> (u32, [f32; 3]) {
    let (pair, major, s, t) = if x.abs() > y.abs() && x.abs() > z.abs() {
        (0, x, -z * x.signum(), -y)
    } else if y.abs() > z.abs() {
        (1, y, x, z * y.signum())
    } else {
        (2, z, x * z.signum(), -y)
    };
    let onto_face = |side: f32| (side / major.abs() + 1.0) / 2.0;
    (2 * pair + u32::from(major < 0.0), [onto_face(s), onto_face(t), 0.0])
}
