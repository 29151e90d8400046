//! A first spec for a kernel, which its author then corrects.

use std::fmt;

use super::Parameter;
use crate::Element;

/// What a kernel's text says about its launch.
#[derive(Debug, Clone)]
pub struct Draft {
    pub kernel: String,
    pub parameters: Vec<Parameter>,
    /// How many of x, y and z it reads of its thread and block indices.
    pub axes: usize,
    /// Whether an index multiplies by an integer parameter, as one into a matrix does.
    pub has_rows: bool,
}

impl fmt::Display for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_size = |p: &&Parameter| {
            !p.is_pointer() && Element::of_type(&p.type_text).is_none_or(|(e, _)| !e.is_float())
        };
        let sizes: Vec<&str> = self.parameters.iter().filter(is_size).map(|p| &*p.name).collect();
        // Every size starts equal, so any of them bounds any axis or buffer.
        let rank = self.axes.clamp(if self.has_rows { 2 } else { 1 }, 3);
        let has_indices =
            self.parameters.iter().any(|p| p.is_pointer() && p.type_text.contains("int"));
        // Random integers may bound a loop, which at a million rows would take hours.
        let size = [if has_indices { "2048" } else { "1_000_000" }, "512", "64"][rank - 1];
        let size_name = |axis: usize| sizes.get(axis).or(sizes.first()).copied().unwrap_or(size);
        let block: &[u32] = [&[256][..], &[16, 16], &[8, 8, 4]][self.axes.clamp(1, 3) - 1];
        let blocks = |(axis, n): (usize, &u32)| format!("({} + {}) / {n}", size_name(axis), n - 1);
        let grid: Vec<String> = block.iter().enumerate().map(blocks).collect();
        let length = (0..rank).map(size_name).collect::<Vec<_>>().join(" * ");

        writeln!(
            f,
            "# A draft: make the launch, the sizes and the lengths match the kernel's real use."
        )?;
        writeln!(
            f,
            "format = 1\nkernel = {:?}\ngrid = {grid:?}\nblock = {block:?}\n\n[args]",
            self.kernel
        )?;
        for parameter in &self.parameters {
            let element = Element::of_type(&parameter.type_text).map(|(element, _)| element);
            let value = match (parameter.is_pointer(), element) {
                (true, Some(Element::I32 | Element::U32 | Element::I64 | Element::U64)) => {
                    format!("{{ len = {length:?}, range = [0, {:?}] }}", size_name(0))
                }
                (true, _) => format!("{{ len = {length:?} }}"),
                (false, Some(element)) if element.is_float() => "1.5".to_owned(),
                (false, _) => size.to_owned(),
            };
            writeln!(f, "{} = {value}  # {}", parameter.name, parameter.type_text)?;
        }
        Ok(())
    }
}
