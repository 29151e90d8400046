//! Says at which sizes a kernel was timed.

use warpsmith_rewrite::Parameter;
use warpsmith_workload::{LaunchRecord, Recording};

use crate::project::Project;
use crate::selection::Selection;

const MOST_SIZES_NAMED: usize = 8;
const INTEGER_WORDS: [&str; 7] =
    ["int", "long", "short", "unsigned", "uint", "size_t", "ptrdiff_t"];

impl Project {
    /// As in "20 launches with n = 4096, step from 0 to 19".
    #[doc(hidden)]
    pub fn timed_launches(&self, kernel: &Selection, recordings: &[Recording]) -> Option<String> {
        let is_own = |it: &&LaunchRecord| kernel.symbols.iter().any(|own| **own == *it.symbol);
        let mut runs =
            recordings.iter().map(|it| Vec::from_iter(it.launches.iter().filter(is_own)));
        let launches = runs.find(|launches| !launches.is_empty())?;

        let mut sizes = Vec::new();
        for (at, parameter) in kernel.source.parameters.iter().enumerate() {
            if is_integer(parameter) && sizes.len() < MOST_SIZES_NAMED {
                let values =
                    launches.iter().filter_map(|it| integer(it.launch.args.get(at)?, parameter));
                sizes.extend(range(&parameter.name, values));
            }
        }
        if sizes.is_empty() {
            let threads = |it: &&LaunchRecord| {
                it.launch
                    .grid
                    .iter()
                    .chain(&it.launch.block)
                    .map(|&size| i128::from(size))
                    .product()
            };
            sizes.extend(range("threads", launches.iter().map(threads)));
        }
        let noun = if launches.len() == 1 { "launch" } else { "launches" };
        Some(format!("{} {noun} with {}", launches.len(), sizes.join(", ")))
    }
}

fn is_integer(Parameter { name, type_text, .. }: &Parameter) -> bool {
    let is_sized =
        |word: &str| word.trim_start_matches('u').starts_with("int") && word.ends_with("_t");
    let mut words = type_text.split([' ', ':']);
    !name.is_empty()
        && !type_text.contains(['*', '&', '[', '<'])
        && words.any(|word| INTEGER_WORDS.contains(&word) || is_sized(word))
}

fn integer(bytes: &[u8], parameter: &Parameter) -> Option<i128> {
    let is_unsigned =
        ["unsigned", "uint", "size_t"].iter().any(|it| parameter.type_text.contains(it));
    let is_negative = !is_unsigned && *bytes.last()? >= 0x80;
    let mut wide = [if is_negative { 0xff } else { 0 }; 16];
    wide.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(i128::from_le_bytes(wide))
}

fn range(name: &str, values: impl Iterator<Item = i128> + Clone) -> Option<String> {
    let (least, most) = (values.clone().min()?, values.max()?);
    Some(if least == most {
        format!("{name} = {least}")
    } else {
        format!("{name} from {least} to {most}")
    })
}
