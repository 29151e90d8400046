//! Reads the kernel back from a prompt of the built-in templates, for the mock server.

use crate::launch::ShownLaunch;
use crate::reply::split_fences;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Shown {
    pub definitions: String,
    pub kernel: String,
    /// Of its first instantiation.
    pub name: String,
    /// That one's launch, from `grid` on.
    pub launch: String,
}

impl Shown {
    pub fn read(prompt: &str) -> Option<Self> {
        let (head, rest) = prompt.split_once("\n## The original\n")?;
        let (prose, blocks) = split_fences(rest);
        let (name, launch) =
            prose.iter().find_map(|line| line.strip_prefix("- `")?.split_once("` is launched "))?;
        let definitions =
            head.split_once("It uses these definitions").map(|(_, text)| split_fences(text).1);
        Some(Self {
            definitions: definitions
                .unwrap_or_default()
                .first()
                .map(|it| it.join("\n"))
                .unwrap_or_default(),
            kernel: blocks.first()?.join("\n"),
            name: name.to_owned(),
            launch: launch.split_once("with ")?.1.to_owned(),
        })
    }

    #[doc(hidden)]
    pub fn first_launch(&self) -> Option<ShownLaunch> {
        ShownLaunch::read(self.launch.strip_suffix('.')?)
    }
}
