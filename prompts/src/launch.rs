//! A launch as a prompt shows it. The mock server gets only the prompt, so it is also read back.

use std::fmt;

#[derive(Debug, Clone, PartialEq)]
pub struct ShownLaunch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Each parameter's name and value.
    pub args: Vec<(String, ShownValue)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ShownValue {
    Pointer {
        offset_bytes: u64,
        buffer_bytes: u64,
    },
    /// Apart from other numbers, so that 0.1 is not shown with a double's digits.
    Float(f32),
    Number(f64),
    /// A struct or a vector, which is only named.
    Opaque,
}

impl ShownLaunch {
    /// An item of [`Request::launches`](crate::Request), for the first of `count` launches.
    pub fn sentence(&self, kernel: &str, count: usize) -> String {
        let times = if count > 1 { format!("{count} times, first ") } else { String::new() };
        format!("`{kernel}` is launched {times}with {self}.")
    }

    /// The inverse of `Display`, but that a `Float` comes back as a `Number`.
    pub(crate) fn read(text: &str) -> Option<Self> {
        let (grid, rest) = text.strip_prefix("grid [")?.split_once("], block [")?;
        let (block, args) = rest.split_once("], ")?;
        let args = args.split_terminator(", ").map(|arg| match arg.split_once(" = ") {
            Some((name, value)) => Some((name.to_owned(), read_value(value)?)),
            None => Some((arg.to_owned(), ShownValue::Opaque)),
        });
        Some(Self {
            grid: read_sizes(grid)?,
            block: read_sizes(block)?,
            args: args.collect::<Option<_>>()?,
        })
    }
}

impl fmt::Display for ShownLaunch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arg = |(name, value): &(String, ShownValue)| match *value {
            ShownValue::Pointer { offset_bytes: 0, buffer_bytes } => {
                format!("{name} = a buffer of {buffer_bytes} bytes")
            }
            ShownValue::Pointer { offset_bytes, buffer_bytes } => {
                format!("{name} = byte {offset_bytes} of a buffer of {buffer_bytes}")
            }
            ShownValue::Float(value) => format!("{name} = {value}"),
            ShownValue::Number(value) => format!("{name} = {value}"),
            ShownValue::Opaque => name.clone(),
        };
        let args: Vec<String> = self.args.iter().map(arg).collect();
        write!(f, "grid {:?}, block {:?}, {}", self.grid, self.block, args.join(", "))
    }
}

fn read_sizes(text: &str) -> Option<[u32; 3]> {
    let sizes: Vec<u32> = text.split(", ").map(|it| it.parse().ok()).collect::<Option<_>>()?;
    sizes.try_into().ok()
}

fn read_value(text: &str) -> Option<ShownValue> {
    let (offset, bytes) = match text.split(' ').collect::<Vec<_>>()[..] {
        [number] => return number.parse().ok().map(ShownValue::Number),
        ["a", "buffer", "of", bytes, "bytes"] => ("0", bytes),
        ["byte", offset, "of", "a", "buffer", "of", bytes] => (offset, bytes),
        _ => return None,
    };
    Some(ShownValue::Pointer {
        offset_bytes: offset.parse().ok()?,
        buffer_bytes: bytes.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Request, Shown, Templates, Version};

    #[test]
    fn a_launch_is_read_back_from_the_prompt_that_shows_it() {
        let args = [
            ("a", ShownValue::Pointer { offset_bytes: 0, buffer_bytes: 64 }),
            ("b", ShownValue::Pointer { offset_bytes: 8, buffer_bytes: 32 }),
            ("shape", ShownValue::Opaque),
            ("scale", ShownValue::Number(-0.25)),
        ];
        for count in [0, args.len()] {
            let args = args[..count].iter().map(|&(name, value)| (name.to_owned(), value));
            let launch = ShownLaunch { grid: [4, 2, 1], block: [32, 1, 1], args: args.collect() };
            let request = Request {
                original: Version { code: "__global__ void k() {}".into(), ..Version::default() },
                launches: vec![launch.sentence("k<float, 2>", count)],
                ..Request::default()
            };
            let prompt = &request.prompts(&Templates::default()).unwrap()[0];
            assert_eq!(Shown::read(&prompt.user).unwrap().first_launch(), Some(launch));
        }
    }
}
