//! What a reply can say in place of code: the recipes to apply, or that it has nothing more.

use crate::reply::without_reasoning;

/// The whole of a reply that ends the search for its kernel.
pub const DONE: &str = "DONE";
const MOST_RECIPES: usize = 4;

pub fn is_done(text: &str) -> bool {
    without_reasoning(text).trim().trim_end_matches('.') == DONE
}

/// The names on its `recipe:` lines, in order.
pub fn named_recipes(text: &str) -> Vec<String> {
    let names_on = |line: &str| {
        let (key, list) = line.split_once(':')?;
        let key = key.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        let first_word =
            |part: &str| words(part).find(|word| *word != "then").map(str::to_lowercase);
        ["recipe", "recipes"]
            .contains(&&*key)
            .then(|| Vec::from_iter(list.split(',').filter_map(first_word)))
    };
    without_reasoning(text).lines().filter_map(names_on).flatten().take(MOST_RECIPES).collect()
}

/// The first of `known` that it names at all. Small models do not keep to the form.
pub fn mentioned_recipe<'a>(text: &str, known: &[&'a str]) -> Option<&'a str> {
    let is_known = |word: &str| known.iter().copied().find(|name| name.eq_ignore_ascii_case(word));
    words(without_reasoning(text)).find_map(is_known)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"-+_".contains(c)).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recipes_are_read_as_models_write_them() {
        let text = "recipe: draft</think>Tile.\n```\n// recipe: swap-axes, then `Vectorize` (wide)\n```\n**Recipe:** pad";
        assert_eq!(named_recipes(text), ["swap-axes", "vectorize", "pad"]);
        assert_eq!(
            mentioned_recipe("Padding? No: Coarsen it.", &["pad", "coarsen"]),
            Some("coarsen")
        );
        assert!(is_done("hm</think>\nDONE.\n") && !is_done("DONE: see below"));
    }
}
