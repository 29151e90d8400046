//! What the search found out, and so what a pass must say that it assumes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use warpsmith_emulator::{Coverage, Location};
use warpsmith_workload::KernelName;

use super::reach::{Reached, unreached_lines};
use crate::case::Inputs;
use crate::compare::gcd;
use crate::judge::{Emulated, Judge};
use crate::oracle::{Change, MadeUp, Role, Seed, Shape, Size, Values};
use crate::plan::LaunchPlan;
use crate::{CandidateBuild, Reason};

/// So many cases run again on a GPU, and with a candidate's own variables kept.
const MOST_KEPT_CASES: usize = 24;
const LARGEST_KEPT_CASE_BYTES: usize = 8 << 20;
/// A candidate whose 32-bit indices are this much larger than the original's has narrowed them.
const NARROWING: u32 = 16;
const MOST_LINES_NAMED: usize = 8;

/// Where the two kernels differ, though the program is not known to go there.
pub(super) enum Limit {
    NotFinite(String),
    NegativeZero(String),
    Aligned(String, u32),
    /// Only the first with each key is kept.
    Other {
        key: String,
        text: String,
    },
}

impl Limit {
    pub(super) fn other(key: &str, text: String) -> Self {
        Self::Other { key: key.to_owned(), text }
    }

    pub(super) fn keyed(self, key: &str) -> Self {
        match self {
            Self::Other { text, .. } => Self::other(key, text),
            other => other,
        }
    }
}

#[derive(Default)]
pub(crate) struct Exploration {
    /// False if the candidate is the original's code, launched alike.
    pub(crate) is_changed: bool,
    /// Whether the candidate keeps a race of the original's.
    pub(crate) races: bool,
    /// Why the candidate does not pass, unless a later case shows it to be wrong outright.
    pub(crate) doubt: Option<Reason>,
    /// Some of the cases that agreed, with the candidate's launch.
    pub(crate) kept: Vec<(Arc<MadeUp>, LaunchPlan)>,
    /// The buffers that the candidate no longer writes.
    pub(crate) dropped: BTreeSet<String>,
    /// Whether some case went to the original's kernels, and whether one that did not gave results.
    has_fallbacks: bool,
    has_own_results: bool,
    cases: usize,
    kinds: BTreeSet<&'static str>,
    /// By the original's symbol.
    instances: BTreeMap<String, Instance>,
    /// In the order of the parameters.
    sizes: Vec<Range>,
    pointers: Vec<String>,
    has_aliases: bool,
    not_finite: BTreeSet<String>,
    negative_zero: BTreeSet<String>,
    aligned: BTreeMap<String, u32>,
    narrowed: BTreeSet<String>,
    /// Buffers whose integers no case changed.
    unvaried: BTreeSet<String>,
    largest_buffer_bytes: usize,
    /// The greatest value that two sizes had reached at once.
    largest_second_size: i64,
    /// The least and the greatest in each buffer that may hold indices.
    indices: BTreeMap<String, [i64; 2]>,
    others: Vec<(String, String)>,
    unreached: Vec<String>,
}

#[derive(Default)]
struct Instance {
    /// The kernels that the original launches, and those of the candidate's own.
    symbols: [BTreeSet<String>; 2],
    reached: Reached,
    /// For both, by buffer.
    widest_accesses: BTreeMap<String, [u32; 2]>,
    has_results: bool,
    has_other_geometry: bool,
    has_other_sizes: bool,
}

/// The values of one size at which the kernels agreed.
struct Range {
    name: String,
    role: Role,
    values: BTreeSet<i64>,
}

impl Exploration {
    /// Notes a recorded launch, with both versions' plans and the candidate's `coverage`.
    pub(super) fn begin(&mut self, seed: &Seed, plans: [&LaunchPlan; 2], coverage: &Coverage) {
        self.has_fallbacks |= plans[1].is_fallback;
        let instance = self.instances.entry(seed.call.symbol.clone()).or_default();
        instance.note_symbols(plans);
        instance.has_other_geometry |= plans[0].geometries() != plans[1].geometries();
        instance.reached.add([&seed.coverage, coverage]);
        let recorded: Vec<i64> = seed.sizes.iter().map(|size| size.recorded).collect();
        self.note_sizes(seed, &recorded);
        self.note_buffers(seed, &seed.inputs);
        self.unvaried.extend(seed.buffers_with_fixed_integers().cloned());
        for (at, pointer) in seed.pointers.iter().enumerate() {
            self.has_aliases |=
                seed.pointers[..at].iter().any(|other| other.buffer == pointer.buffer)
                    || pointer.shares_allocation;
            if !self.pointers.contains(&pointer.name) {
                self.pointers.push(pointer.name.clone());
            }
        }
    }

    pub(super) fn note_agreement(
        &mut self,
        seed: &Seed,
        made: &MadeUp,
        plan: &LaunchPlan,
        emulated: &Emulated,
    ) {
        (self.cases, self.races) = (self.cases + 1, self.races || emulated.races);
        self.dropped.extend(emulated.dropped.iter().cloned());
        self.has_fallbacks |= plan.is_fallback;
        self.has_own_results |=
            !plan.is_fallback && made.case.reference.is_whole && made.case.has_results();
        // The original's kernels are right at any size.
        if !plan.is_fallback {
            self.note_sizes(seed, &made.recipe.sizes);
        }
        self.note_buffers(seed, &made.case.inputs);
        for change in &made.recipe.changes {
            self.kinds.extend(kind_of(change, seed));
            if let Change::Integers { buffer, shape: Shape::Runs(longest) } = *change
                && seed.arrays[buffer].holds_offsets()
            {
                self.range(format!("the rows of {}", seed.inputs.names[buffer]), Role::Extent)
                    .extend([0, 1, longest as i64]);
            }
        }
        self.kinds.extend(seed.is_resized(&made.recipe.sizes).then_some("sizes"));
        self.kinds
            .extend((!Values::ORDINARY.contains(&made.recipe.values)).then_some("unusual values"));
        let instance = self.instances.entry(seed.call.symbol.clone()).or_default();
        instance.has_results |= made.case.reference.is_whole && made.case.has_results();
        instance.has_other_geometry |= plan.blocks() != made.case.plan.blocks();
        instance.note_symbols([&made.case.plan, plan]);
        let is_size = |(size, value): (&Size, &i64)| {
            matches!(size.role, Role::Extent | Role::Small) && size.recorded != *value
        };
        instance.has_other_sizes |=
            made.case.has_results() && seed.sizes.iter().zip(&made.recipe.sizes).any(is_size);
        for ((old, new), name) in
            made.coverage.regions.iter().zip(&emulated.coverage.regions).zip(&seed.inputs.names)
        {
            let widest = instance.widest_accesses.entry(name.clone()).or_default();
            *widest =
                [widest[0].max(old.widest_access_bytes), widest[1].max(new.widest_access_bytes)];
            if old.end > 0
                && new.largest_narrow_index / NARROWING > old.largest_narrow_index.max(16)
                && new.largest_narrow_index as usize >= new.end / 32
            {
                self.narrowed.insert(name.clone());
            }
        }
        instance.reached.add([&made.coverage, &emulated.coverage]);
    }

    fn note_buffers(&mut self, seed: &Seed, inputs: &Inputs) {
        let has_indices = seed.arrays.iter().any(|array| array.reach.is_indexed_by_data);
        for ((array, buffer), name) in seed.arrays.iter().zip(&inputs.buffers).zip(&inputs.names) {
            let indices = array.integers.as_ref().filter(|it| {
                has_indices && it.high > 1 && !array.holds_offsets() && !array.contents.is_written
            });
            if let Some([low, high]) = indices.and_then(|it| it.range_in(&buffer.bytes)) {
                let known = self.indices.entry(name.clone()).or_insert([low, high]);
                *known = [known[0].min(low), known[1].max(high)];
            }
        }
        let lengths = inputs.buffers.iter().map(|buffer| buffer.bytes.len());
        self.largest_buffer_bytes = lengths.fold(self.largest_buffer_bytes, usize::max);
    }

    fn note_sizes(&mut self, seed: &Seed, values: &[i64]) {
        let counts =
            seed.sizes.iter().zip(values).filter(|(size, _)| {
                size.is_binding && matches!(size.role, Role::Extent | Role::Small)
            });
        let mut counts: Vec<i64> = counts.map(|(_, &value)| value).collect();
        counts.sort_unstable();
        if let [.., second, _] = counts[..] {
            self.largest_second_size = self.largest_second_size.max(second);
        }
        for (size, &value) in seed
            .sizes
            .iter()
            .zip(values)
            .filter(|(size, _)| size.role != Role::Follows && size.is_binding)
        {
            self.range(size.name.clone(), size.role).insert(value);
        }
    }

    fn range(&mut self, name: String, role: Role) -> &mut BTreeSet<i64> {
        let at = self.sizes.iter().position(|range| range.name == name).unwrap_or_else(|| {
            self.sizes.push(Range { name, role, values: BTreeSet::new() });
            self.sizes.len() - 1
        });
        &mut self.sizes[at].values
    }

    pub(super) fn keep(&mut self, made: Arc<MadeUp>, plan: LaunchPlan) {
        if self.kept.len() < MOST_KEPT_CASES && made.case.inputs.bytes() <= LARGEST_KEPT_CASE_BYTES
        {
            self.kept.push((made, plan));
        }
    }

    pub(super) fn assume(&mut self, limit: Limit) {
        match limit {
            Limit::NotFinite(name) => drop(self.not_finite.insert(name)),
            Limit::NegativeZero(name) => drop(self.negative_zero.insert(name)),
            Limit::Aligned(name, bytes) => drop(self.aligned.insert(name, bytes)),
            Limit::Other { key, text } => self.assume_once(&key, text),
        }
    }

    pub(crate) fn assume_no_ties(&mut self, label: &str) {
        self.assume(decided_by_rounding(label));
    }

    pub(super) fn assume_once(&mut self, key: &str, text: String) {
        if self.others.iter().all(|(known, _)| known != key) {
            self.others.push((key.to_owned(), text));
        }
    }

    fn accesses(&self, seed: &Seed, buffer: usize) -> [u32; 2] {
        let instance = self.instances.get(&seed.call.symbol);
        instance
            .and_then(|it| it.widest_accesses.get(&seed.inputs.names[buffer]))
            .copied()
            .unwrap_or_default()
    }

    /// The candidate's, in bytes.
    pub(super) fn widest_access(&self, seed: &Seed, buffer: usize) -> u32 {
        self.accesses(seed, buffer)[1]
    }

    /// Whether the candidate needs more alignment than the original, and than the pointer's type has.
    pub(super) fn has_wider_accesses(&self, seed: &Seed, buffer: usize) -> bool {
        let ([old, new], array) = (self.accesses(seed, buffer), &seed.arrays[buffer]);
        array.lead.is_some()
            && array.contents.declared_bytes.is_some_and(|unit| new > old.max(unit as u32))
    }

    pub(crate) fn has_results(&self, symbol: &str) -> bool {
        self.instances.get(symbol).is_some_and(|instance| instance.has_results)
    }

    /// A candidate with a condition has shown nothing until a case meets it, here or `elsewhere`.
    pub(crate) fn require_own_launches(&self, elsewhere: bool) -> Result<(), Reason> {
        if self.has_fallbacks && !self.has_own_results && !elsewhere {
            return Err(Reason::unsupported(
                "no case that could run whole meets the candidate's `// when:`; add a small `--run` that does",
            ));
        }
        Ok(())
    }

    pub(crate) fn needs_finite_data(&self) -> bool {
        !self.not_finite.is_empty()
    }

    pub(crate) fn lack_of_sizes(&self) -> Option<Reason> {
        let changes_work = |it: &Instance| {
            it.has_other_geometry || it.widest_accesses.values().any(|[old, new]| new > old)
        };
        let (symbol, _) =
            self.instances.iter().find(|(_, it)| changes_work(it) && !it.has_other_sizes)?;
        Some(Reason::unsupported(format!(
            "the candidate changes the work of a thread or a block of {}, and agrees at the recorded sizes, but no size could be varied; add a `--run` at other sizes",
            KernelName::of(symbol).plain
        )))
    }

    pub(super) fn name_unreached_lines(
        &mut self,
        judge: &Judge<'_>,
        candidate: &dyn CandidateBuild,
    ) {
        for (version, (build, whose)) in
            [(judge.oracle.original.build, "original"), (candidate.build(), "candidate")]
                .into_iter()
                .enumerate()
        {
            let reached = self.instances.values().flat_map(|it| {
                it.symbols[version].iter().map(|symbol| (symbol, &it.reached.0[version]))
            });
            let lines = unreached_lines(build, reached);
            if !lines.is_empty() {
                let name = |at: &Location| match Path::new(&at.file) {
                    file if file == build.sources.main => at.line.to_string(),
                    file => {
                        format!("{} of {}", at.line, file.file_name().unwrap_or_default().display())
                    }
                };
                let mut names: Vec<String> =
                    lines.iter().take(MOST_LINES_NAMED).map(name).collect();
                names.extend(
                    (lines.len() > MOST_LINES_NAMED)
                        .then(|| format!("{} more", lines.len() - MOST_LINES_NAMED)),
                );
                let noun = if lines.len() == 1 { "line" } else { "lines" };
                self.unreached.push(format!("the {whose}'s code that no case reached, on {noun} {}, never runs or does not matter", listed(&names)));
            }
        }
    }

    pub(crate) fn describe(&self) -> Option<String> {
        let kinds = listed(&Vec::from_iter(self.kinds.iter().map(|kind| (*kind).to_owned())));
        (self.is_changed && !self.kinds.is_empty()).then(|| {
            format!("{} cases that the two kernels' code led to, with other {kinds}", self.cases)
        })
    }

    /// The assumptions that rule out where the two kernels differ.
    pub(crate) fn differences(&self) -> Vec<String> {
        let names = |set: &BTreeSet<String>| listed(&Vec::from_iter(set.iter().cloned()));
        let mut all = Vec::new();
        all.extend(self.others.iter().map(|(_, text)| text.clone()));
        all.extend((!self.dropped.is_empty()).then(|| {
            format!("nothing reads {} after these launches, as nothing did in the recorded runs: the candidate drops the stores there", names(&self.dropped))
        }));
        all.extend((!self.not_finite.is_empty()).then(|| {
            format!(
                "there is no NaN or infinity in {}: there the two kernels differ",
                names(&self.not_finite)
            )
        }));
        all.extend((!self.negative_zero.is_empty()).then(|| {
            format!(
                "there is no -0 in {}: there the two kernels differ",
                names(&self.negative_zero)
            )
        }));
        all.extend((!self.narrowed.is_empty()).then(|| {
            format!("every index into {} is below 2^31: the candidate works it out in 32 bits, and the original in 64", names(&self.narrowed))
        }));
        for bytes in BTreeSet::from_iter(self.aligned.values()) {
            let own: Vec<String> = self
                .aligned
                .iter()
                .filter(|(_, own)| *own == bytes)
                .map(|(name, _)| name.clone())
                .collect();
            all.push(format!("{} must be aligned to {bytes} bytes", listed(&own)));
        }
        all
    }

    pub(crate) fn assumptions(&self) -> Vec<String> {
        if !self.is_changed {
            return Vec::new();
        }
        let (fixed, varied): (Vec<&Range>, Vec<&Range>) =
            self.sizes.iter().partition(|range| range.values.len() == 1);
        let counts =
            varied.iter().filter(|it| matches!(it.role, Role::Extent | Role::Small)).count();
        let is_larger = |range: &&&Range| range.values.last() > Some(&self.largest_second_size);
        let were_large_apart =
            self.largest_second_size > 0 && varied.iter().filter(is_larger).count() > 1;
        let mut varied: Vec<String> = varied
            .into_iter()
            .filter(|range| range.role != Role::Bool)
            .map(Range::describe)
            .collect();
        varied.extend(self.indices.iter().map(|(name, &[low, high])| {
            format!("the values in {name} from {} to {}", grouped(low), grouped(high))
        }));
        // They were not all at their largest together.
        varied.extend(
            were_large_apart.then(|| {
                format!("no two sizes over {} at once", grouped(self.largest_second_size))
            }),
        );
        varied.extend((counts > 1).then(|| {
            format!(
                "no buffer over {} KiB",
                grouped(self.largest_buffer_bytes.div_ceil(1024) as i64)
            )
        }));
        let fixed: Vec<String> = fixed.into_iter().map(Range::describe).collect();
        let mut all = Vec::new();
        all.extend(
            (!varied.is_empty())
                .then(|| format!("the sizes are within what was checked: {}", varied.join("; "))),
        );
        all.extend(
            (!fixed.is_empty())
                .then(|| format!("{}: no other value could be checked", listed(&fixed))),
        );
        all.extend((!self.unvaried.is_empty()).then(|| {
            format!(
                "the integers in {} are like the recorded ones: few others could be checked",
                listed(&Vec::from_iter(self.unvaried.iter().cloned()))
            )
        }));
        all.extend(self.differences());
        all.extend(self.unreached.iter().cloned());
        let overlap = if self.has_aliases {
            "overlap only as in the checked launches"
        } else {
            "do not overlap"
        };
        all.extend(
            (self.pointers.len() > 1).then(|| format!("{} {overlap}", listed(&self.pointers))),
        );
        all
    }
}

impl Instance {
    fn note_symbols(&mut self, plans: [&LaunchPlan; 2]) {
        for (symbols, plan) in self.symbols.iter_mut().zip(plans).filter(|(_, it)| !it.is_fallback)
        {
            symbols.extend(plan.calls().map(|call| call.symbol.clone()));
        }
    }
}

impl Range {
    fn describe(&self) -> String {
        let (name, values) = (&self.name, Vec::from_iter(self.values.iter().copied()));
        match values[..] {
            [only] => format!("{name} stays {}", grouped(only)),
            [least, .., most]
                if matches!(self.role, Role::Extent | Role::Small) && values.len() > 3 =>
            {
                let unit =
                    values.iter().fold(0, |unit, &value| gcd(unit, value.unsigned_abs() as usize));
                let grain = match unit {
                    _ if values.iter().all(|value| value.count_ones() == 1) => {
                        ", in powers of two".to_owned()
                    }
                    0 | 1 => String::new(),
                    _ => format!(", in multiples of {unit}"),
                };
                format!("{name} from {} to {}{grain}", grouped(least), grouped(most))
            }
            _ => format!(
                "{name} = {}",
                values.into_iter().map(grouped).collect::<Vec<_>>().join(" or ")
            ),
        }
    }
}

fn kind_of(change: &Change, seed: &Seed) -> Option<&'static str> {
    Some(match *change {
        Change::Float { .. } | Change::RecordedScalars => "float arguments",
        Change::Floats { .. } => "unusual values",
        Change::Pointer(_) => "null pointers",
        Change::Integers { .. }
        | Change::Keys { .. }
        | Change::Field { .. }
        | Change::Unsorted(_) => "index data",
        Change::Plant { buffer, .. } if seed.arrays[buffer].integers.is_some() => "sentinels",
        Change::Plant { value, .. } if value.is_special() => "infinities and NaNs",
        Change::Plant { .. } | Change::Peak { .. } | Change::Beyond { .. } => "thresholds",
        Change::Misalign(_) => "alignments",
        Change::Table(_) | Change::RecordedGrid => return None,
    })
}

pub(super) fn decided_by_rounding(label: &str) -> Limit {
    Limit::other(
        "rounding",
        format!(
            "no result hangs on rounding or on a tie: with {label} some do, and the two kernels differ there"
        ),
    )
}

/// As in "a, b and c".
#[doc(hidden)]
pub fn listed(words: &[String]) -> String {
    match words {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => words.concat(),
    }
}

/// As in "70,001".
pub(super) fn grouped(value: i64) -> String {
    if value.unsigned_abs() < 1000 {
        value.to_string()
    } else {
        format!("{},{:03}", grouped(value / 1000), value.unsigned_abs() % 1000)
    }
}
