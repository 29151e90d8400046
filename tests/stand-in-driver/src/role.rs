//! The driver and the cards that the stand-in plays, from `WARPSMITH_STAND_IN`, as in
//! `name=Tesla V100,arch=70,driver=12020`. With `log=FILE` it writes down what it is asked.

use std::collections::HashMap;
use std::env;
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;

static ROLE: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let text = env::var("WARPSMITH_STAND_IN").unwrap_or_default();
    let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
});

pub(crate) fn number(key: &str, usual: usize) -> usize {
    ROLE.get(key).and_then(|value| value.parse().ok()).unwrap_or(usual)
}

pub(crate) fn name() -> String {
    ROLE.get("name").map_or("warpsmith stand-in driver".into(), |name| format!("{name} stand-in"))
}

/// The numbers of the cards that a program sees.
pub(crate) fn visible_cards() -> Vec<usize> {
    match env::var("CUDA_VISIBLE_DEVICES") {
        Ok(list) => list.split(',').map_while(|it| it.parse().ok()).collect(),
        Err(_) => (0..number("cards", 1)).collect(),
    }
}

/// By the numbers of `CUdevice_attribute`. A card with no name has no limits to tell.
pub(crate) fn attribute(attribute: i32) -> usize {
    let is_named = usize::from(ROLE.contains_key("name"));
    match attribute {
        16 => number("sms", 132),
        38 => 1 << 16, // bytes of L2
        39 => is_named * number("threads", 2048),
        75 => number("arch", 90) / 10,
        76 => number("arch", 90) % 10,
        81 => (is_named * number("shared_kib", 228)) << 10,
        _ => 0,
    }
}

pub(crate) fn log(line: &str) {
    let file = ROLE.get("log").map(|path| File::options().create(true).append(true).open(path));
    if let Some(Ok(mut file)) = file {
        let _ = writeln!(file, "{line}");
    }
}
