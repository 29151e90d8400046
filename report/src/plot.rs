//! Speedup against budget, as an SVG picture.

use minijinja::value::Serde;
use minijinja::{Error, context};
use serde::Serialize;

use crate::templates::environment;

const LEFT: f64 = 56.0;
const WIDTH: f64 = 440.0;
const BOTTOM: f64 = 280.0;
const HEIGHT: f64 = 240.0;

#[derive(Serialize)]
struct Line<'a> {
    name: &'a str,
    points: Vec<[f64; 2]>,
}

/// Each curve is a name and the speedup after each candidate. The axis of speedups is logarithmic.
pub fn speedup_plot(title: &str, curves: &[(&str, &[f64])]) -> Result<String, Error> {
    let count = curves.iter().map(|(_, values)| values.len()).max().unwrap_or(0).max(1);
    let highest = curves.iter().flat_map(|(_, values)| *values).fold(2.0, |a: f64, &b| a.max(b));
    let octaves = highest.log2().ceil();
    let round = |value: f64| (10.0 * value).round() / 10.0;
    let x = |candidates: usize| round(LEFT + WIDTH * candidates as f64 / count as f64);
    let y = |speedup: f64| round(BOTTOM - HEIGHT * speedup.max(1.0).log2() / octaves);
    let line = |&(name, values): &(_, &[f64])| {
        let points = [1.0].iter().chain(values).enumerate().map(|(at, &value)| [x(at), y(value)]);
        Line { name, points: points.collect() }
    };
    let lines: Vec<Line<'_>> = curves.iter().map(line).collect();
    let rows: Vec<(u64, f64)> = (0..=octaves.min(40.0) as u32)
        .map(|octave| (1 << octave, y(f64::from(octave).exp2())))
        .collect();
    let columns: Vec<(usize, f64)> =
        (0..=count).step_by(count.div_ceil(12)).map(|at| (at, x(at))).collect();
    let values =
        context! { title, lines => Serde(lines), rows => Serde(rows), columns => Serde(columns) };
    environment()?.get_template("plot.svg")?.render(values)
}
