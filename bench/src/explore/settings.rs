//! The single changes that both kernels have agreed on, from which later cases are put together.

use super::{Agreed, Explorer, Visit};
use crate::oracle::{Change, Recipe, Role, Shape, Values};

#[derive(Clone, PartialEq)]
pub(super) enum Setting {
    /// All sizes, of which only the extents count.
    Extents(Vec<i64>),
    Size {
        at: usize,
        value: i64,
    },
    Values(Values),
    Change(Change),
}

/// What a setting decides. A case has one setting for each.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Extents,
    Size(usize),
    AllFloats,
    AllScalars,
    SharedLayout,
    Scalar(usize),
    Pointer(usize),
    Buffer(usize),
    /// A few values in a buffer, among whatever else it holds.
    Planted(usize),
}

impl Explorer<'_> {
    /// What the cases that passed have set, each with what such a case costs.
    pub(super) fn settings(&self, base: &Visit, usual: &Visit) -> Vec<(Setting, u64)> {
        let mut settings: Vec<(Setting, u64)> = Vec::new();
        let mut add = |setting: Setting, cost: u64| {
            if settings.iter().all(|(known, _)| *known != setting) {
                settings.push((setting, cost));
            }
        };
        let is_extent = |at: usize| self.seed.sizes[at].role == Role::Extent;
        let notable = self.corpus.iter().chain(&self.notable_sizes);
        for visit in notable {
            let sizes = visit.made.recipe.sizes.iter().zip(&base.made.recipe.sizes).enumerate();
            for (at, (&value, _)) in sizes.filter(|(_, (own, usual))| own != usual) {
                if is_extent(at) {
                    add(Setting::Extents(visit.made.recipe.sizes.clone()), visit.cost);
                } else if self.seed.sizes[at].role != Role::Follows
                    && self.seed.sizes[at].is_binding
                {
                    add(Setting::Size { at, value }, usual.cost * visit.cost / base.cost);
                }
            }
        }
        for Agreed { recipe, .. } in &self.agreed {
            if recipe.values != usual.made.recipe.values && recipe.values != Values::Recorded {
                add(Setting::Values(recipe.values), usual.cost);
            }
        }
        for Agreed { recipe, cost, .. } in &self.agreed {
            for &change in recipe.changes.iter().filter(|it| subject_of(**it).is_some()) {
                // Long rows cost what they do at any sizes.
                let is_long = matches!(change, Change::Integers { .. }) && *cost > 2 * base.cost;
                add(Setting::Change(change), if is_long { *cost } else { usual.cost });
            }
        }
        settings
    }

    pub(super) fn clash(&self, a: &Setting, b: &Setting) -> bool {
        let one_way = |a: &Setting, b: &Setting| match (a, b) {
            (
                Setting::Values(_),
                Setting::Change(Change::Floats { .. } | Change::Beyond { .. }),
            ) => true,
            (Setting::Change(Change::RecordedScalars), Setting::Change(Change::Float { .. })) => {
                true
            }
            (Setting::Extents(_) | Setting::Size { .. }, Setting::Change(change)) => {
                self.depends_on_sizes(*change)
            }
            _ => false,
        };
        a.subject() == b.subject() || one_way(a, b) || one_way(b, a)
    }

    /// Whether a change holds indices that were chosen for the sizes of its own case.
    fn depends_on_sizes(&self, change: Change) -> bool {
        match change {
            Change::Integers { shape: Shape::UpTo(_) | Shape::Strided { .. }, .. } => true,
            Change::Plant { buffer, value } => {
                self.seed.arrays[buffer].integers.is_some() && (-1e6..-1.0).contains(&value.get())
            }
            _ => false,
        }
    }

    pub(super) fn applied(&self, mut recipe: Recipe, setting: &Setting) -> Recipe {
        match setting {
            Setting::Extents(sizes) => {
                self.seed.extents().into_iter().for_each(|at| recipe.sizes[at] = sizes[at]);
            }
            Setting::Size { at, value } => recipe.sizes[*at] = *value,
            Setting::Values(values) => recipe.values = *values,
            Setting::Change(change) => return recipe.with(*change),
        }
        recipe
    }
}

impl Setting {
    fn subject(&self) -> Option<Subject> {
        match self {
            Self::Extents(_) => Some(Subject::Extents),
            Self::Size { at, .. } => Some(Subject::Size(*at)),
            Self::Values(_) => Some(Subject::AllFloats),
            Self::Change(change) => subject_of(*change),
        }
    }
}

/// `None` for a change that is not paired.
fn subject_of(change: Change) -> Option<Subject> {
    match change {
        Change::Float { scalar, .. } => Some(Subject::Scalar(scalar)),
        Change::RecordedScalars => Some(Subject::AllScalars),
        Change::SharedLayout(_) => Some(Subject::SharedLayout),
        Change::Pointer(at) => Some(Subject::Pointer(at)),
        Change::Floats { buffer, .. }
        | Change::Between { buffer, .. }
        | Change::Integers { buffer, .. }
        | Change::Field { buffer, .. }
        | Change::Keys { buffer, .. }
        | Change::Echo { buffer, .. }
        | Change::Complement { buffer, .. }
        | Change::Beyond { buffer, .. } => Some(Subject::Buffer(buffer)),
        Change::Plant { buffer, .. } | Change::Peak { buffer, .. } | Change::Unsorted(buffer) => {
            Some(Subject::Planted(buffer))
        }
        Change::Layout { .. }
        | Change::Repeats(_)
        | Change::Misalign(_)
        | Change::Table(_)
        | Change::Room { .. }
        | Change::RecordedGrid => None,
    }
}
