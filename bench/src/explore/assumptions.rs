//! What the search found out, and so what a pass must say that it assumes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use warpsmith_emulator::{Coverage, Location};
use warpsmith_workload::KernelName;

use super::capacities::{Capacities, loads};
use super::new_tests::DataTests;
use super::quotes::{code_at, quoted};
use super::ranges::Ranges;
use super::reach::{Reached, unreached_lines};
use crate::case::{Build, Call};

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
    ranges: Ranges,
    pointers: Vec<String>,
    has_aliases: bool,
    not_finite: BTreeSet<String>,
    negative_zero: BTreeSet<String>,
    aligned: BTreeMap<String, u32>,
    narrowed: BTreeSet<String>,
    /// Buffers whose integers no case changed.
    unvaried: BTreeSet<String>,
    others: Vec<(String, String)>,
    /// By buffer, how far the data that makes most work was checked.
    costly_data: BTreeMap<String, String>,
    unreached: Vec<String>,
    pub(super) capacities: Capacities,
    data_tests: DataTests,
    new_tests: Option<String>,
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

impl Exploration {
    /// Notes a recorded launch, with both versions' plans and the candidate's `coverage`.
    pub(super) fn begin(&mut self, seed: &Seed, plans: [&LaunchPlan; 2], coverage: &Coverage) {
        self.has_fallbacks |= plans[1].is_fallback;
        let instance = self.instances.entry(seed.call.symbol.clone()).or_default();
        instance.note_symbols(plans);
        instance.has_other_geometry |= plans[0].geometries() != plans[1].geometries();
        instance.reached.add([&seed.coverage, coverage]);
        self.capacities.add(loads([&seed.coverage, coverage]));
        let recorded: Vec<i64> = seed.sizes.iter().map(|size| size.recorded).collect();
        self.ranges.note_sizes(seed, &recorded);
        self.ranges.note_data(seed, &seed.call, &seed.inputs);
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

    /// Another launch of the seed's kernel, which was checked with its recorded inputs.
    pub(super) fn note_recorded(&mut self, seed: &Seed, call: &Call) {
        self.ranges.note_arguments(seed, call);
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
        self.capacities.add(loads([&made.coverage, &emulated.coverage]));
        self.has_fallbacks |= plan.is_fallback;
        self.has_own_results |=
            !plan.is_fallback && made.case.reference.is_whole && made.case.has_results();
        // The original's kernels are right at any size.
        if !plan.is_fallback {
            self.ranges.note_sizes(seed, &made.recipe.sizes);
        }
        self.ranges.note_data(seed, &made.case.call, &made.case.inputs);
        for change in &made.recipe.changes {
            self.kinds.extend(kind_of(change, seed));
            if let Change::Integers { buffer, shape: Shape::Runs(longest) } = *change
                && seed.arrays[buffer].holds_offsets()
            {
                self.ranges
                    .values_of(format!("the rows of {}", seed.inputs.names[buffer]), Role::Extent)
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
            // Lanes past the end may work out an index that they then do not use.
            let used = new.largest_narrow_index.min(new.end.try_into().unwrap_or(u32::MAX));
            if old.end > 0
                && used / NARROWING > old.largest_narrow_index.max(16)
                && used as usize >= new.end / 32
            {
                self.narrowed.insert(name.clone());
            }
        }
        instance.reached.add([&made.coverage, &emulated.coverage]);
        self.data_tests.add([&made.coverage, &emulated.coverage]);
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

    /// Those that name no case count as known.
    pub(super) fn has_assumed(&self, limit: &Limit) -> bool {
        let Limit::Other { key, .. } = limit else { return true };
        self.others.iter().any(|(known, _)| known == key)
    }

    pub(crate) fn assume_no_ties(&mut self, label: &str) {
        self.assume(decided_by_rounding(label));
    }

    pub(super) fn assume_once(&mut self, key: &str, text: String) {
        if self.others.iter().all(|(known, _)| known != key) {
            self.others.push((key.to_owned(), text));
        }
    }

    pub(super) fn note_costly_data(&mut self, buffer: &str, text: String) {
        self.costly_data.entry(buffer.to_owned()).or_insert(text);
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

    /// A pointer that lies in memory cannot be moved, so wider accesses through it met only the recorded alignment.
    pub(super) fn name_fixed_alignments(&mut self, seed: &Seed) {
        let is_wider = |&at: &usize| {
            let [old, new] = self.accesses(seed, at);
            let is_variable = seed.inputs.buffers[at].variable.is_some();
            new > old && old > 0 && !is_variable && seed.pointers.iter().all(|it| it.buffer != at)
        };
        let wider = (0..seed.arrays.len()).filter(is_wider);
        if let Some(bytes) = wider.map(|at| self.widest_access(seed, at)).max() {
            let text = format!(
                "the pointers that the kernel reads from memory are aligned to {bytes} bytes: no others could be checked"
            );
            self.assume_once("stored pointers", text);
        }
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
            "the candidate changes the work of a thread or a block of {} (by another grid or block, or by wider accesses), and agrees at the recorded sizes, but no size could be varied; keep those as they are, or add a `--run` at other sizes",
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
            let place = match version == 1 && candidate.is_tidied_later() {
                true => {
                    quoted(lines.iter().map(|at| code_at(build, at))).map(|it| format!("at {it}"))
                }
                false => numbered(build, Vec::from_iter(&lines)).map(|it| format!("on {it}")),
            };
            self.unreached.extend(place.map(|place| {
                format!("the {whose}'s code that no case reached, {place}, never runs or does not matter")
            }));
        }
    }

    pub(super) fn name_new_tests(&mut self, builds: [&Build; 2]) {
        self.unreached.extend(self.capacities.assumptions(builds));
        self.new_tests = self.data_tests.assumption(builds);
    }

    /// How many cases agreed, if they varied anything.
    pub(crate) fn varied_cases(&self) -> usize {
        if self.is_changed && !self.kinds.is_empty() { self.cases } else { 0 }
    }

    /// The ranges and the kinds of those cases.
    pub(crate) fn describe(&self) -> Vec<String> {
        if self.varied_cases() == 0 {
            return Vec::new();
        }
        let (sizes, mut lines) = (self.ranges.varied_sizes(), Vec::new());
        if !sizes.is_empty() {
            lines.push(format!("sizes: {}", sizes.join("; ")));
        }
        let kinds = self.kinds.iter().filter(|&&kind| kind != "sizes" || sizes.is_empty());
        let kinds: Vec<String> = kinds.map(|&kind| kind.to_owned()).collect();
        if !kinds.is_empty() {
            lines.push(format!("kinds of case: {}", listed(&kinds)));
        }
        lines
    }

    pub(crate) fn size_ranges(&self) -> Vec<(String, String)> {
        self.ranges.by_name()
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
            format!("every index into {} is below 2^31: as compiled, the candidate works it out in 32 bits, and the original in 64", names(&self.narrowed))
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
        let mut all = self.ranges.assumptions();
        all.extend((!self.unvaried.is_empty()).then(|| {
            format!(
                "the integers in {} are like the recorded ones: few others could be checked",
                listed(&Vec::from_iter(self.unvaried.iter().cloned()))
            )
        }));
        all.extend(self.costly_data.values().cloned());
        all.extend(self.differences());
        all.extend(self.unreached.iter().chain(&self.new_tests).cloned());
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

fn kind_of(change: &Change, seed: &Seed) -> Option<&'static str> {
    Some(match *change {
        Change::Float { .. } | Change::RecordedScalars => "float arguments",
        Change::Floats { .. } | Change::Between { .. } => "unusual values",
        Change::Layout { .. }
        | Change::SharedLayout(_)
        | Change::Echo { .. }
        | Change::Complement { .. } => "patterns in the data",
        Change::Keys { .. } if change.is_few_floats(seed) => "patterns in the data",
        Change::Pointer(_) => "null pointers",
        Change::Integers { .. }
        | Change::Keys { .. }
        | Change::Field { .. }
        | Change::Repeats(_)
        | Change::Unsorted(_) => "index data",
        Change::Plant { buffer, .. } if seed.arrays[buffer].integers.is_some() => "sentinels",
        Change::Plant { value, .. } | Change::Peak { value, .. } if value.is_special() => {
            "infinities and NaNs"
        }
        Change::Plant { .. } | Change::Peak { .. } | Change::Beyond { .. } => "thresholds",
        Change::Misalign(_) => "alignments",
        Change::Table(_) | Change::RecordedGrid | Change::Room { .. } => return None,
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

/// As in "lines 3 and 8 of util.cuh".
fn numbered(build: &Build, lines: Vec<&Location>) -> Option<String> {
    let name = |at: &&Location| match Path::new(&at.file) {
        file if file == build.sources.main => at.line.to_string(),
        file => format!("{} of {}", at.line, file.file_name().unwrap_or_default().display()),
    };
    let mut names: Vec<String> = lines.iter().take(MOST_LINES_NAMED).map(name).collect();
    names.extend(
        (lines.len() > MOST_LINES_NAMED)
            .then(|| format!("{} more", lines.len() - MOST_LINES_NAMED)),
    );
    let noun = if lines.len() == 1 { "line" } else { "lines" };
    (!lines.is_empty()).then(|| format!("{noun} {}", listed(&names)))
}
