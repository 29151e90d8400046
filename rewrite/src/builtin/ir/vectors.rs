//! The types in which neighbouring elements move as one.

use super::{Expr, Kernel};

/// An alias is left out, since another build may give it another size.
const ELEMENTS: [(&[&str], i64); 4] = [
    (&["char", "signed char", "unsigned char", "int8_t", "uint8_t"], 1),
    (&["short", "unsigned short", "int16_t", "uint16_t", "half", "__half", "__nv_bfloat16"], 2),
    (&["float", "int", "unsigned", "unsigned int", "int32_t", "uint32_t"], 4),
    (&["double", "long long", "unsigned long long", "int64_t", "uint64_t"], 8),
];

/// CUDA's own type for `count` such elements, and its bytes.
pub(crate) fn cudas_vector(element: &str, count: i64) -> Option<(&'static str, i64)> {
    let (_, size) = ELEMENTS.iter().find(|(names, _)| names.contains(&element))?;
    let name = match (element, size * count) {
        ("float", 16) => "float4",
        ("float", 8) => "float2",
        ("double", 16) => "double2",
        ("int", 16) => "int4",
        ("int", 8) => "int2",
        (_, 16) => "uint4",
        (_, 8) => "uint2",
        (_, 4) if *size == 1 => "uchar4",
        _ => return None,
    };
    Some((name, size * count))
}

impl Kernel {
    /// A type of our own for any elements, such as `Run<T, 4>`, and the name of its array.
    pub(crate) fn run_type(&mut self, element: &str, length: &Expr) -> (String, String) {
        let [ty, count, items] = ["T", "N", "items"].map(|it| self.helper_local(it));
        let size = format!("(sizeof({ty}) * {count} | 16)");
        let name = self.helper("Packed", |name| {
            format!(
                "// Loaded and stored as vectors. The alignment is the largest power of two, up to 16, that divides the size.\n\
                 template <typename {ty}, int {count}>\n\
                 struct alignas({size} & -{size}) {name} {{\n    {ty} {items}[{count}];\n}};"
            )
        });
        (format!("{name}<{element}, {length}>"), items)
    }
}
