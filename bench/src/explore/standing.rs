//! What a difference on a made-up case means: that the candidate is wrong, that it needs an assumption,
//! or nothing, because the case itself was not sound.

use warpsmith_emulator::{Coverage, Source};

use super::assumptions::{Limit, decided_by_rounding, grouped};
use super::{Explorer, Visit};
use crate::ReasonKind;
use crate::case::Geometry;
use crate::judge::{Cause, Difference, PATIENCE};
use crate::oracle::{Case, Change, FloatScalar, Layout, MadeUp, Order, Role, Shape, Size, Values};
use crate::plan::LaunchPlan;

/// How source lines read that test for a special value.
const TESTS: [&str; 8] =
    ["isnan", "isinf", "isfinite", "INFINITY", "CUDART_INF", "infinity()", "HUGE_VAL", "FLT_MAX"];
/// Data that is planted beyond this size, or below its reciprocal, is not taken to occur.
const LARGEST_USUAL_VALUE: f64 = 1e9;
/// Any program may have data up to this size.
pub(super) const LARGEST_ORDINARY_VALUE: f64 = 128.0;
/// Another formula may lose this much on values that were chosen to be awkward.
const AWKWARD_TOLERANCE: f64 = 1e-3;
/// A difference below this share of the results may be one unlucky rounding.
pub(super) const NEAR_MISS: f64 = 1e-2;

pub(super) enum Standing {
    /// With words on the cause, and on the option that would accept it.
    Wrong(String),
    Assumed(Limit),
    /// The verdict is inconclusive.
    Unknown,
    Void,
}

impl Explorer<'_> {
    pub(super) fn standing(
        &self,
        made: &MadeUp,
        plan: &LaunchPlan,
        difference: &Difference,
        coverage: &Coverage,
    ) -> Standing {
        let (case, recipe) = (&made.case, &made.recipe);
        let is_misaligned = |change: &Change| matches!(change, Change::Misalign(_));
        let has_drawn_range = recipe.changes.iter().any(|it| matches!(it, Change::Between { .. }));
        let has_layout = recipe.changes.iter().any(|change| {
            change.is_few_floats(self.seed)
                || matches!(change, Change::Layout { .. } | Change::SharedLayout(_))
        });
        match (difference.cause, self.condition(made)) {
            (Cause::OverBudget, _) => return Standing::Void,
            // Spare blocks of the candidate's may work on padding, where the original's return at once.
            _ if difference.reason.kind == ReasonKind::Timeout && self.has_idle_grid(made) => {
                let text = format!(
                    "the sizes are not far below what the grid covers: with {}, the candidate was stopped after {PATIENCE} times the original's work",
                    case.label
                );
                return Standing::Assumed(Limit::other("idle grid", text));
            }
            // Some range of values costs any other formula a few digits.
            (Cause::Rounding | Cause::Results(..=NEAR_MISS), _) if has_drawn_range => {
                return Standing::Void;
            }
            (Cause::Rounding, _) if has_layout => return Standing::Void,
            // A path for pointers that are not aligned has to be right.
            (_, Some(_))
                if recipe.changes.iter().any(is_misaligned)
                    && difference.reason.kind != ReasonKind::Misaligned => {}
            // A shift or a flag that is out of range gives a wrong number, and no such fault.
            _ if is_unsafe(difference.reason.kind)
                && self.condition_but_for_counts(made).is_none() => {}
            (_, Some(_)) if recipe.special_value().is_none() && self.is_beyond_magnitudes(made) => {
                return Standing::Void;
            }
            (_, Some(limit)) => return Standing::Assumed(limit),
            (_, None) => {}
        }
        match self.doubt_the_launch(made, plan, difference, coverage) {
            Some(Standing::Assumed(_)) if difference.cause == Cause::Rounding => {}
            Some(standing) => return standing,
            None => {}
        }
        let is_awkward = recipe.all_values().any(Values::is_awkward)
            || has_layout
            || recipe.changes.iter().any(|it| {
                matches!(
                    it,
                    Change::Plant { .. }
                        | Change::Peak { .. }
                        | Change::Beyond { .. }
                        | Change::Float { .. }
                )
            });
        match difference.cause {
            Cause::Unknown => Standing::Unknown,
            Cause::Rounding => Standing::Assumed(decided_by_rounding(&case.label)),
            Cause::Results(needed) if is_awkward && needed <= AWKWARD_TOLERANCE => {
                let text = format!(
                    "a small loss of precision does not matter: with {}, results differ by {needed:.0e} of their size",
                    case.label
                );
                Standing::Assumed(Limit::other("precision", text))
            }
            _ => Standing::Wrong(self.hint(made)),
        }
    }

    /// If the case is one that the program is not known to make, the assumption that rules it out.
    pub(super) fn condition(&self, made: &MadeUp) -> Option<Limit> {
        self.condition_but_for_counts(made).or_else(|| {
            let at = (0..self.seed.sizes.len()).find(|&at| self.may_mean_nothing(made, at))?;
            let (name, label) = (&self.seed.sizes[at].name, &made.case.label);
            let value = made.recipe.sizes[at];
            let text = format!("{name} stays below {value}: with {label}, the two kernels differ");
            Some(Limit::other(name, text))
        })
    }

    /// The same, if every size may count something, however large it has grown.
    fn condition_but_for_counts(&self, made: &MadeUp) -> Option<Limit> {
        let (seed, recipe) = (self.seed, &made.recipe);
        let name = |buffer: usize| &seed.inputs.names[buffer];
        let differs = |what: String| {
            Some(Limit::other(
                &what,
                format!("{what}: with {}, the two kernels differ", made.case.label),
            ))
        };
        if let Some((buffer, value)) =
            recipe.special_value().filter(|&(buffer, value)| !self.expects(made, buffer, value))
        {
            return Some(if value == 0.0 {
                Limit::NegativeZero(name(buffer).clone())
            } else {
                Limit::NotFinite(name(buffer).clone())
            });
        }
        if let Some(values) = recipe.all_values().find(|it| Values::RARE.contains(it)) {
            let what = values.label();
            return Some(Limit::other(
                what,
                format!("there are no {what}: there the two kernels differ"),
            ));
        }
        for change in &recipe.changes {
            let is_usual = |value: f64| {
                value == 0.0
                    || !value.is_finite()
                    || (1.0 / LARGEST_USUAL_VALUE..LARGEST_USUAL_VALUE).contains(&value.abs())
            };
            let is_mask = |buffer: usize| {
                seed.arrays[buffer].integers.as_ref().is_some_and(|it| it.low >= 0 && it.high == 1)
            };
            match *change {
                Change::Misalign(buffer) => {
                    return Some(Limit::Aligned(
                        name(buffer).clone(),
                        self.found.widest_access(seed, buffer),
                    ));
                }
                Change::Unsorted(buffer) if seed.arrays[buffer].is_compared_with_data => {
                    return differs(format!("{} is sorted", name(buffer)));
                }
                Change::Layout { buffer, layout: Layout::Faint(_) } => {
                    return differs(format!(
                        "no row of {} is far smaller than the rest",
                        name(buffer)
                    ));
                }
                Change::Repeats(buffer) => {
                    return differs(format!("no row of {} holds a value twice", name(buffer)));
                }
                Change::Float { scalar, .. }
                    if let float = &seed.floats[scalar]
                        && float.may_be_identity
                        && self.candidate_uses(float.position, float.offset) =>
                {
                    return differs(format!("{} stays as it is", float.name));
                }
                Change::Keys { buffer, .. }
                    if seed.arrays[buffer]
                        .integers
                        .as_ref()
                        .is_some_and(|it| it.order == Order::Distinct) =>
                {
                    return differs(format!("{} holds no key twice", name(buffer)));
                }
                Change::Float { scalar, value }
                    if value.get() == 0.0
                        && (recipe.values == Values::Tied
                            || recipe.changes.iter().any(|it| {
                                matches!(it, Change::SharedLayout(_)) || it.is_few_floats(seed)
                            })
                            || !self.is_compared_with_zero(&seed.floats[scalar])) =>
                {
                    return differs(format!("{} is not 0", seed.floats[scalar].name));
                }
                Change::Between { buffer, ends: [low, high] }
                    if !is_ordinary_range(low.get(), high.get()) =>
                {
                    let what = format!(
                        "the values in {} are not like those from {low} to {high}",
                        name(buffer)
                    );
                    return differs(what)
                        .map(|limit| limit.keyed(&format!("range of {}", name(buffer))));
                }
                Change::Table(buffer) => {
                    return Some(Limit::other(
                        name(buffer),
                        format!("{} keeps the contents that it is compiled with", name(buffer)),
                    ));
                }
                Change::Plant { buffer, value }
                | Change::Peak { buffer, value }
                | Change::Beyond { buffer, value }
                    if !is_usual(value.get()) && seed.arrays[buffer].integers.is_none() =>
                {
                    return differs(format!(
                        "{} holds nothing as extreme as {value}",
                        name(buffer)
                    ));
                }
                Change::Integers {
                    buffer,
                    shape:
                        Shape::AnyValue
                        | Shape::Extremes
                        | Shape::UpTo(2..)
                        | Shape::Strided { .. }
                        | Shape::Chains(_),
                } if is_mask(buffer) => {
                    return differs(format!("{} holds only 0 and 1", name(buffer)));
                }
                Change::Plant { buffer, value } | Change::Peak { buffer, value }
                    if is_mask(buffer)
                        && !(0.0..=1.0).contains(&value.get())
                        && value.get() != -1.0 =>
                {
                    return differs(format!("{} holds only 0 and 1", name(buffer)));
                }
                _ => {}
            }
        }
        let mut changed =
            seed.sizes.iter().zip(&recipe.sizes).filter(|(size, value)| size.recorded != **value);
        changed.find_map(|(size, &value)| match size.role {
            Role::Follows => None,
            _ if !size.is_binding => {
                differs(format!("{} stays {}", size.name, grouped(size.recorded)))
            }
            _ if value.count_ones() != 1
                && self.judge.oracle.is_always_power_of_two(seed, size) =>
            {
                differs(format!("{} is a power of two", size.name))
            }
            Role::Small if value == 0 && !self.has_path_for_zero(size) => {
                differs(format!("{} is not 0", size.name))
            }
            _ => None,
        })
    }

    /// Whether a size has grown to a value that the program may never give it.
    pub(super) fn may_mean_nothing(&self, made: &MadeUp, at: usize) -> bool {
        let size = &self.seed.sizes[at];
        let has_grown = |base: &Visit| made.recipe.sizes[at] > base.made.recipe.sizes[at];
        matches!(size.role, Role::Small | Role::Extent)
            && self.base.as_ref().is_some_and(has_grown)
            && self.may_be_no_count(size, made.recipe.sizes[at])
            && self.adds_no_work(made, at)
    }

    /// Whether a size may be a flag, an identity or a shift, to which `value` is too large.
    fn may_be_no_count(&self, size: &Size, value: i64) -> bool {
        let Some(base) = &self.base else { return false };
        let coverages = [&base.made.coverage, &*base.coverage];
        let mut tests = coverages.iter().flat_map(|it| &it.comparisons).filter(|it| it.is_equality);
        let is_flag = tests.any(|it| size.is_at(it.sources[0]) && it.sources[1] == Source::Literal);
        let is_only_added = |coverage: &&Coverage| {
            coverage.scalars.iter().any(|it| size.is_at(it.source) && !it.is_more_than_added)
        };
        size.recorded <= 1 && value > 1 && is_flag
            || size.recorded == 0 && coverages.iter().all(is_only_added)
            || size.recorded < 64 && value >= 32 && value > size.recorded
    }

    /// Whether the candidate alone asks if a size is 0, and so expects that it can be.
    fn has_path_for_zero(&self, size: &Size) -> bool {
        self.zero_tests.iter().any(|&source| size.is_at(source))
            && !tested_for_zero(&self.seed.coverage).any(|source| size.is_at(source))
    }

    /// Whether either kernel expects that a float argument can be 0.
    fn is_compared_with_zero(&self, float: &FloatScalar) -> bool {
        let visits = self.corpus.iter().chain(&self.base);
        visits.flat_map(Visit::tests).any(|test| float.is_at(test.operand) && test.against == 0.0)
    }

    fn candidate_uses(&self, position: usize, offset: usize) -> bool {
        let mut scalars = self.base.iter().flat_map(|base| &base.coverage.scalars);
        scalars.any(|it| matches!(it.source, Source::Parameter { position: at, offset: byte, .. } if (at, byte) == (position, offset)))
    }

    fn adds_no_work(&self, made: &MadeUp, size: usize) -> bool {
        let Some(base) = &self.base else { return false };
        let mut without = made.recipe.clone();
        without.sizes[size] = base.made.recipe.sizes[size];
        let Ok(without) = self.judge.oracle.made(self.seed, &without, 2 * made.cost) else {
            return false;
        };
        let [before, after] = [&without.case, &made.case];
        after.inputs.bytes() == before.inputs.bytes()
            && 20 * after.reference.warp_instructions < 21 * before.reference.warp_instructions
    }

    /// Whether the original tests for this special value, or the program is seen to supply it,
    /// or the buffer is an output that may hold anything.
    fn expects(&self, made: &MadeUp, buffer: usize, value: f64) -> bool {
        let oracle = &self.judge.oracle;
        let sources = &oracle.original.build.sources;
        let is_tested = |comparison: &warpsmith_emulator::Comparison| {
            let line = comparison
                .location
                .as_ref()
                .and_then(|at| sources.line(&at.file, at.line))
                .unwrap_or_default();
            let has_infinite_literal =
                comparison.sources.iter().zip(comparison.ranges).any(|(source, [least, most])| {
                    *source == Source::Literal && least == most && least.abs() > 1e38
                });
            let is_test = comparison.tests_for_nan
                && (line.contains("isnan") || !line.contains("pow"))
                || has_infinite_literal
                    && !comparison.is_extreme
                    && TESTS.iter().any(|it| line.contains(it));
            is_test && made.coverage.steps[comparison.step] & Coverage::NOT_FINITE != 0
        };
        if value == 0.0 {
            return sources.files.values().any(|source| {
                ["signbit", "copysign"]
                    .iter()
                    .any(|it| String::from_utf8_lossy(source).contains(it))
            });
        }
        let is_it = |known: &f64| *known == value || known.is_nan() && value.is_nan();
        !made.case.reference.reads[buffer]
            || oracle.unseen_special_values.iter().any(is_it)
            || self.seed.buffer_holds(buffer, value)
            || made.coverage.comparisons.iter().any(is_tested)
    }

    /// Whether the original was meant for this grid at these sizes.
    fn doubt_the_launch(
        &self,
        made: &MadeUp,
        plan: &LaunchPlan,
        difference: &Difference,
        coverage: &Coverage,
    ) -> Option<Standing> {
        let case = &made.case;
        if matches!(case.origin.geometry, Geometry::Recorded | Geometry::OneLess) {
            return None;
        }
        let grown = || {
            self.seed
                .sizes
                .iter()
                .zip(&made.sizes)
                .filter(|(size, value)| size.role != Role::Follows && **value > size.recorded)
        };
        // Where spare blocks do nothing at the recorded sizes, they must do nothing here.
        let axes: Vec<usize> = (0..3)
            .filter(|&axis| self.seed.call.launch.grid[axis].max(case.call.launch.grid[axis]) > 1)
            .collect();
        let is_guarded = |axis: &usize| {
            self.base.as_ref().is_none_or(|base| self.ignores_spare_blocks(&base.made.case, *axis))
        };
        let has_base = self.base.is_some();
        let is_grid_short = axes
            .iter()
            .any(|axis| has_base && is_guarded(axis) && !self.ignores_spare_blocks(case, *axis));
        let mut ends = made.coverage.regions.iter().zip(&coverage.regions);
        let is_grown = grown().next().is_some();
        let is_same = plan.geometries() == case.plan.geometries();
        // Padding at the end of a buffer is left alone by both kernels, and explains nothing.
        let is_explained = match difference.reason.kind {
            ReasonKind::Mismatch => ends
                .any(|(old, new)| new.end > old.end || is_grown && !is_same && new.end < old.end),
            ReasonKind::Misaligned => false,
            kind if is_unsafe(kind) => false,
            _ => is_grown,
        };
        let is_undone = is_grid_short || made.is_short && is_explained;
        match case.origin.geometry {
            Geometry::Followed if is_grid_short && grown().any(|(size, _)| size.is_input) && self.has_fixed_grid(made) => {
                Some(Standing::Wrong(". The original's grid does not grow with the sizes, so it leaves the rest to another launch".to_owned()))
            }
            Geometry::Followed if is_undone => {
                let text = format!("the sizes are ones that the original's launch covers: with {} it leaves work undone, and the two kernels differ", case.label);
                Some(Standing::Assumed(Limit::other("undone", text)))
            }
            Geometry::Guessed { is_ambiguous } | Geometry::Imposed { is_ambiguous } => {
                let is_sure = is_same || !is_ambiguous || axes.iter().all(|&axis| self.ignores_spare_blocks(case, axis));
                (is_undone || !is_sure).then_some(Standing::Void)
            }
            _ => None,
        }
    }

    /// Whether a case keeps the recorded grid for an extent that is a small part of the recorded one.
    fn has_idle_grid(&self, made: &MadeUp) -> bool {
        let is_shrunk = |at: usize| made.recipe.sizes[at] < self.seed.sizes[at].recorded / 8;
        made.recipe.changes.contains(&Change::RecordedGrid)
            && self.seed.extents().into_iter().any(is_shrunk)
    }

    /// Whether the host launches the same grid for still larger sizes.
    fn has_fixed_grid(&self, made: &MadeUp) -> bool {
        let mut larger = made.recipe.clone();
        self.seed
            .extents()
            .into_iter()
            .for_each(|at| larger.sizes[at] = larger.sizes[at].saturating_mul(8));
        self.seed
            .sized_calls(&larger)
            .first()
            .is_some_and(|plan| plan.call.launch.grid == made.case.call.launch.grid)
    }

    fn ignores_spare_blocks(&self, case: &Case, axis: usize) -> bool {
        case.ignores_spare_blocks(&self.judge.oracle.original, axis)
    }

    fn hint(&self, made: &MadeUp) -> String {
        let (seed, recipe) = (self.seed, &made.recipe);
        let name = |buffer: usize| &seed.inputs.names[buffer];
        let mut floats = seed
            .arrays
            .iter()
            .enumerate()
            .filter(|(_, it)| it.contents.is_read && it.contents.plain_floats().is_some());
        let tied = recipe.changes.iter().find_map(|change| match *change {
            Change::Layout { buffer, layout } if layout.has_ties() => Some(buffer),
            Change::Keys { buffer, .. }
            | Change::Integers {
                buffer,
                shape: Shape::AllEqual | Shape::Runs(_) | Shape::Few | Shape::Alternating,
            } if !seed.arrays[buffer].holds_offsets() => Some(buffer),
            _ => None,
        });
        let tied =
            tied.or(floats.next().map(|(at, _)| at).filter(|_| recipe.values == Values::Tied));
        if let Some((buffer, _)) = recipe.special_value().filter(|(_, value)| !value.is_finite()) {
            format!(
                ". Values that are not finite are the cause; `--assume 'finite({})'` rules them out",
                name(buffer)
            )
        } else if let Some(buffer) = tied {
            format!(
                ". Ties or duplicates are the likely cause; `--assume 'distinct({})'` rules them out",
                name(buffer)
            )
        } else if seed.is_resized(&recipe.sizes) || !recipe.changes.is_empty() {
            ". If such inputs never occur, `--assume` can say so".to_owned()
        } else {
            String::new()
        }
    }
}

/// A fault in how the candidate's threads work together, which no size excuses.
fn is_unsafe(kind: ReasonKind) -> bool {
    matches!(kind, ReasonKind::Race | ReasonKind::Barrier | ReasonKind::Uninitialized)
}

/// Whether any program might have such data: of a moderate size, spread out, and with an `exp` that counts.
fn is_ordinary_range(low: f64, high: f64) -> bool {
    let size = low.abs().max(high.abs());
    (1e-2..=LARGEST_ORDINARY_VALUE).contains(&size) && high - low >= size / 16.0 && high > -8.0
}

pub(super) fn tested_for_zero(coverage: &Coverage) -> impl Iterator<Item = Source> {
    let tests = coverage.comparisons.iter().filter(|it| it.is_equality && !it.is_float);
    tests
        .filter(|it| it.sources[1] == Source::Literal && it.ranges[1] == [0.0; 2])
        .map(|it| it.sources[0])
}
