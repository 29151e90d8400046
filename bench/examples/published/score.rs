//! How far estimates lie from measurements, alone and as ratios between versions of one kernel.

use std::collections::BTreeSet;

use warpsmith_bench::Estimate;

use crate::profiled::Compared;

/// Two times this far apart have an order, and two this close are a tie.
const APART: f64 = 1.1;
const TIE: f64 = 1.03;

impl Compared {
    /// The factor by which the estimate is off, either way.
    fn error(&self) -> f64 {
        let ratio = self.estimate.estimated_us / self.measured_us;
        ratio.max(ratio.recip())
    }
}

pub(crate) fn quantiles<const N: usize>(mut values: Vec<f64>, shares: [f64; N]) -> [f64; N] {
    values.sort_by(f64::total_cmp);
    shares.map(|share| {
        values.get((share * values.len() as f64) as usize).copied().unwrap_or(f64::NAN)
    })
}

/// A line for each, for a closer look.
pub(crate) fn table<'a>(all: impl Iterator<Item = &'a Compared>) -> String {
    let line = |it: &Compared| {
        let Compared { card, program, name, family, measured_us, estimate, .. } = it;
        let Estimate { estimated_us, bottleneck, dram_bytes, counters, .. } = estimate;
        let instructions = counters.issued_instructions;
        format!(
            "{card}\t{program}\t{name}\t{family}\t{measured_us:.2}\t{estimated_us:.2}\t{bottleneck}\t{dram_bytes}\t{instructions}\n"
        )
    };
    all.map(line).collect()
}

pub(crate) fn print(kernels: &[Compared], configurations: &[Compared]) {
    println!("| times | programs | launches | median error | within 2× |\n|---|--:|--:|--:|--:|");
    for card in BTreeSet::from_iter(kernels.iter().map(|it| it.card)) {
        print_times(card, kernels.iter().filter(|it| it.card == card).collect());
    }
    print_times("HeCBench", kernels.iter().collect());
    print_times("dedispersion", configurations.iter().collect());

    println!(
        "\n| pairs | in order, of those 10% apart | ties with a gain offered | ratios in their range |\n|---|--:|--:|--:|"
    );
    print_pairs("HeCBench", kernels);
    print_pairs("dedispersion", configurations);
}

fn print_times(name: &str, all: Vec<&Compared>) {
    let programs = BTreeSet::from_iter(all.iter().map(|it| &it.program)).len();
    let errors: Vec<f64> = all.iter().map(|it| it.error()).collect();
    let close = 100.0 * errors.iter().filter(|&&it| it <= 2.0).count() as f64 / errors.len() as f64;
    let [median] = quantiles(errors, [0.5]).map(|factor| 100.0 * (factor - 1.0));
    println!("| {name} | {programs} | {} | {median:.1}% | {close:.1}% |", all.len());
}

fn print_pairs(name: &str, all: &[Compared]) {
    // Each has the slower first.
    let mut pairs: Vec<(&Compared, &Compared)> = Vec::new();
    for (at, a) in all.iter().enumerate() {
        let is_version =
            |b: &&Compared| (a.card, &a.program, &a.family) == (b.card, &b.program, &b.family);
        for b in all[at + 1..].iter().filter(is_version) {
            pairs.push(if a.measured_us >= b.measured_us { (a, b) } else { (b, a) });
        }
    }
    let measured = |(slow, fast): &(&Compared, &Compared)| slow.measured_us / fast.measured_us;
    let range = |(old, new): &(&Compared, &Compared)| old.estimate.likely_speedup(&new.estimate);
    let share = |among: &dyn Fn(f64) -> bool, holds: &dyn Fn(&(&Compared, &Compared)) -> bool| {
        let among: Vec<_> = pairs.iter().filter(|pair| among(measured(pair))).collect();
        let count = among.iter().filter(|pair| holds(pair)).count();
        format!("{count} of {} ({:.1}%)", among.len(), 100.0 * count as f64 / among.len() as f64)
    };
    let ordered = share(&|ratio| ratio >= APART, &|(slow, fast)| {
        slow.estimate.estimated_us > fast.estimate.estimated_us
    });
    let offered =
        share(&|ratio| ratio <= TIE, &|&(a, b)| range(&(a, b))[0].max(range(&(b, a))[0]) > 1.02);
    let held =
        share(&|_| true, &|pair| (range(pair)[0]..=range(pair)[1]).contains(&measured(pair)));
    println!("| {name} | {ordered} | {offered} | {held} |");
}
