//! Names that say which kernel they belong to, in the style of the name that they replace.

const GENERIC_WORDS: [&str; 12] = [
    "kernel", "kern", "k", "cuda", "cu", "gpu", "device", "naive", "global", "run", "do", "compute",
];
const MOST_WORDS: usize = 2;

/// The telling part of a kernel's name, as words in lower case.
pub(crate) struct Stem {
    words: Vec<String>,
    /// Whether the kernel is named like `layerNorm` or `LayerNorm`.
    is_camel_case: bool,
    is_capitalized: bool,
}

impl Stem {
    pub(crate) fn of(kernel: &str) -> Self {
        let is_telling = |word: &String| {
            !GENERIC_WORDS.contains(&word.trim_end_matches(|c: char| c.is_ascii_digit()))
        };
        let mut words: Vec<String> = Vec::new();
        for word in words_of(kernel).into_iter().filter(is_telling) {
            let word = word.strip_suffix("kernel").unwrap_or(&word);
            match words.last_mut() {
                // One letter says nothing alone, as in `cmpFHd`.
                Some(last) if last.len() == 1 => *last += word,
                _ => words.push(word.to_owned()),
            }
        }
        words.truncate(MOST_WORDS);
        if words.first().is_none_or(|first| first.starts_with(|c: char| c.is_ascii_digit())) {
            words.insert(0, "kernel".to_owned());
        }
        Self {
            words,
            is_camel_case: are_camel_case([kernel].into_iter()),
            is_capitalized: kernel.starts_with(char::is_uppercase),
        }
    }

    pub(crate) fn snake_case(&self) -> String {
        self.words.join("_")
    }

    pub(crate) fn is_in(&self, name: &str) -> bool {
        let (words, own) = (words_of(name), &self.words);
        // `lanes_sum` is generic even beside a kernel called `sum`.
        words.iter().find(|word| *word != "k") == Some(&own[0])
            || own.len() > 1 && words.windows(own.len()).any(|run| run == own)
    }

    /// A helper's `name`, written as the kernel's own is.
    pub(crate) fn in_own_style(&self, name: &str) -> String {
        match (self.is_camel_case && name.starts_with(char::is_lowercase), self.is_capitalized) {
            (true, true) => capitalized(&camel_case(name)),
            (true, false) => camel_case(name),
            (false, _) => name.to_owned(),
        }
    }

    /// `name` with the stem before it, and a number after it if that is needed to make it free.
    pub(crate) fn free_name(&self, name: &str, is_taken: impl Fn(&str) -> bool) -> String {
        let name = name.trim_start_matches('_');
        let first = if self.is_in(name) { name.to_owned() } else { self.before(name) };
        let numbered = (2..).map(|number| format!("{first}_{number}"));
        [first.clone()].into_iter().chain(numbered).find(|it| !is_taken(it)).unwrap_or_default()
    }

    fn before(&self, name: &str) -> String {
        let is_repeated = self.words.len() > 1 && words_of(name).first() == self.words.last();
        let words = &self.words[..self.words.len() - usize::from(is_repeated)];
        let camel: String = words.iter().map(|word| capitalized(word)).collect();
        let starts_upper = |text: &str| text.starts_with(char::is_uppercase);
        match name.strip_prefix('k') {
            Some(rest) if starts_upper(rest) => format!("k{camel}{rest}"),
            _ if !name.contains(char::is_lowercase) => {
                format!("{}_{name}", words.join("_").to_uppercase())
            }
            _ if starts_upper(name) => format!("{camel}{name}"),
            _ if name.contains(char::is_uppercase) || self.is_camel_case && !name.contains('_') => {
                format!("{}{}{}", words[0], &camel[words[0].len()..], capitalized(name))
            }
            _ => format!("{}_{name}", words.join("_")),
        }
    }
}

/// Whether more of the `names` are like `rowCount` than like `row_count`. A prefix such as `d_` is neither.
pub(crate) fn are_camel_case<'a>(names: impl Iterator<Item = &'a str>) -> bool {
    let vote = |name: &str| match name.trim_matches('_').rsplit_once('_') {
        Some((first, _)) if first.len() > 1 => -1,
        _ => i32::from(
            name.contains(char::is_lowercase) && words_of(name).len() > 1 && !name.contains('_'),
        ),
    };
    names.map(vote).sum::<i32>() > 0
}

/// `rowCount` for `row_count`. A name such as `d_out_vec` or `x_i` reads better as it is.
pub(crate) fn camel_case(name: &str) -> String {
    match name.split_once('_') {
        Some((first, rest)) if first.len() > 1 || rest.len() > 1 && !rest.contains('_') => {
            first.to_owned() + &String::from_iter(rest.split('_').map(capitalized))
        }
        _ => name.to_owned(),
    }
}

/// For a kernel that does the work of all: `AddSubKernel` for `AddKernel` and `SubKernel`.
pub(crate) fn joined_name(kernels: &[String]) -> String {
    let all = Vec::from_iter(kernels.iter().map(|it| words_of(it)));
    let shortest = all.iter().map(Vec::len).min().unwrap_or(0);
    let is_common =
        |word: &dyn Fn(&[String]) -> &String| all.iter().all(|it| word(it) == word(&all[0]));
    let head = (0..shortest.saturating_sub(1)).take_while(|&at| is_common(&|it| &it[at])).count();
    let tail = (1..shortest - head).take_while(|&at| is_common(&|it| &it[it.len() - at])).count();
    let own = all.iter().flat_map(|it| &it[head..it.len() - tail]);
    let words = all[0][..head].iter().chain(own).chain(&all[0][all[0].len() - tail..]);
    Stem::of(&kernels[0]).in_own_style(&Vec::from_iter(words.map(String::as_str)).join("_"))
}

fn words_of(name: &str) -> Vec<String> {
    let (mut spaced, mut follows_lower) = (String::new(), false);
    for (at, letter) in name.char_indices() {
        // The last capital of `FFTKernel` starts a word too.
        let starts_word = name[at..].chars().nth(1).is_some_and(char::is_lowercase);
        // The last capital of `AoS` does not, though it follows a small letter.
        let is_lone = name[at..].chars().nth(1).is_none_or(char::is_uppercase)
            && spaced.rsplit('_').next().is_some_and(|word| word.len() == 2)
            && name[at..].chars().nth(2).is_none_or(char::is_lowercase);
        if letter.is_uppercase() && (follows_lower && !is_lone || starts_word) {
            spaced.push('_');
        }
        follows_lower = letter.is_lowercase();
        spaced.push(letter.to_ascii_lowercase());
    }
    spaced.split('_').filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fused_kernel_has_what_its_parts_have_in_common_once() {
        let joined =
            |names: &[&str]| joined_name(&Vec::from_iter(names.iter().map(|it| it.to_string())));
        assert_eq!(joined(&["AddKernel", "SubKernel"]), "AddSubKernel");
        assert_eq!(joined(&["vecAdd", "vecScale", "vecSquare"]), "vecAddScaleSquare");
        assert_eq!(joined(&["mix", "clip_rows"]), "mix_clip_rows");
        assert_eq!(joined(&["step", "step"]), "step_step");
    }

    #[test]
    fn each_style_of_name_is_kept() {
        let stem = Stem::of("layerNorm_forward_kernel1");
        let names = ["THREADS", "kTile", "Vector", "warpSum", "warp_sum", "_lanes", "LAYER_ROWS"];
        assert_eq!(
            names.map(|name| stem.free_name(name, |it| it == "LAYER_ROWS")),
            [
                "LAYER_NORM_THREADS",
                "kLayerNormTile",
                "LayerNormVector",
                "layerNormWarpSum",
                "layer_norm_warp_sum",
                "layer_norm_lanes",
                "LAYER_ROWS_2"
            ]
        );
        assert_eq!(stem.free_name("NORM_ROWS", |_| false), "LAYER_NORM_ROWS");
        assert_eq!(Stem::of("sumArray").free_name("lanes_sum", |_| false), "sum_array_lanes_sum");
        assert_eq!(Stem::of("cmpFHd").free_name("LANES", |_| false), "CMP_FHD_LANES");
        assert_eq!(Stem::of("matveckernel").free_name("LANES", |_| false), "MATVEC_LANES");
        assert_eq!(Stem::of("sumArray").in_own_style("warp_sum"), "warpSum");
        assert_eq!(Stem::of("SumArray").in_own_style("warp_sum"), "WarpSum");
        assert_eq!(Stem::of("AoSKernel").free_name("WARPS", |_| false), "AOS_WARPS");
        assert_eq!(Stem::of("kernel_2").free_name("N", |_| false), "KERNEL_2_N");
    }
}
