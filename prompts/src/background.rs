//! What a prompt holds beside its [`Request`](crate::Request).

use serde::Serialize;

/// Templates know it as `background`, and its plans as `plans`.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Background {
    /// `None` where a reply cannot be a plan.
    pub plans: Option<Plans>,
    /// Sentences on the card and the build.
    pub setting: Vec<String>,
    /// The signatures of the project's helpers that the kernel does not use yet.
    pub helpers: Vec<String>,
    /// Sentences on what this kernel's check covers.
    pub checks: Vec<String>,
    /// Those that are legal on the version to build on.
    pub recipes: Vec<Recipe>,
    pub lessons: Vec<Lesson>,
}

/// What a model needs to answer with a plan of several launches.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Plans {
    /// The longest run of launches around the kernel's that may be fused, by name.
    pub chain: Vec<String>,
    /// The code of its other kernels, and of what they use.
    pub code: String,
    /// Sentences on their launches.
    pub launches: Vec<String>,
    /// Why the launch before or after it cannot join.
    pub obstacles: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Recipe {
    pub name: String,
    pub title: String,
    /// Over the original, with its source.
    pub speedup: String,
}

/// A step that worked on another kernel with the same bottleneck.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Lesson {
    pub text: String,
    /// Empty unless it is this project's.
    pub code: String,
}

impl Background {
    /// For a small window. Recipes stay, since a small model does best with them.
    pub(crate) fn shortened(&self) -> Self {
        Self { recipes: self.recipes.clone(), ..Self::default() }
    }
}
