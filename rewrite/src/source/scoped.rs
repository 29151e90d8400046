//! Names that say which kernel they belong to, in the style of the name that they replace.

const GENERIC_WORDS: [&str; 12] = [
    "kernel", "kern", "k", "cuda", "cu", "gpu", "device", "naive", "global", "run", "do", "compute",
];
const MOST_WORDS: usize = 2;

/// The telling part of a kernel's name, as words in lower case.
pub(crate) struct Stem(Vec<String>);

impl Stem {
    pub(crate) fn of(kernel: &str) -> Self {
        let all = words_of(kernel);
        let is_telling = |word: &&String| {
            !GENERIC_WORDS.contains(&word.trim_end_matches(|c: char| c.is_ascii_digit()))
        };
        let mut words: Vec<String> =
            all.iter().filter(is_telling).take(MOST_WORDS).cloned().collect();
        if words.first().is_none_or(|first| first.starts_with(|c: char| c.is_ascii_digit())) {
            words.insert(0, "kernel".to_owned());
        }
        Self(words)
    }

    pub(crate) fn is_in(&self, name: &str) -> bool {
        let words = words_of(name);
        // `lanes_sum` is generic even beside a kernel called `sum`.
        words.iter().find(|word| *word != "k") == Some(&self.0[0])
            || self.0.len() > 1 && words.windows(self.0.len()).any(|run| run == self.0)
    }

    /// `name` with the stem before it, and a number after it if that is needed to make it free.
    pub(crate) fn free_name(&self, name: &str, is_taken: impl Fn(&str) -> bool) -> String {
        let name = name.trim_start_matches('_');
        let first = if self.is_in(name) { name.to_owned() } else { self.before(name) };
        let numbered = (2..).map(|number| format!("{first}_{number}"));
        [first.clone()].into_iter().chain(numbered).find(|it| !is_taken(it)).unwrap_or_default()
    }

    fn before(&self, name: &str) -> String {
        if let [first, last] = &self.0[..]
            && words_of(name).first() == Some(last)
        {
            return Self(vec![first.clone()]).before(name);
        }
        let camel: String = self.0.iter().map(|word| capitalized(word)).collect();
        let starts_upper = |text: &str| text.starts_with(char::is_uppercase);
        match name.strip_prefix('k') {
            Some(rest) if starts_upper(rest) => format!("k{camel}{rest}"),
            _ if !name.contains(char::is_lowercase) => {
                format!("{}_{name}", self.0.join("_").to_uppercase())
            }
            _ if starts_upper(name) => format!("{camel}{name}"),
            _ if name.contains(char::is_uppercase) => {
                format!("{}{}{}", self.0[0], &camel[self.0[0].len()..], capitalized(name))
            }
            _ => format!("{}_{name}", self.0.join("_")),
        }
    }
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
        assert_eq!(Stem::of("AoSKernel").free_name("WARPS", |_| false), "AOS_WARPS");
        assert_eq!(Stem::of("kernel_2").free_name("N", |_| false), "KERNEL_2_N");
    }
}
