//! The embedded templates. All escape every value.

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};
use warpsmith_bench::{Speedup, two_digits};

use crate::highlight::highlight;

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../templates/", $name)))),*] };
}

pub(crate) fn environment() -> Result<Environment<'static>, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_auto_escape_callback(|_| AutoEscape::Html);
    templates.add_filter("fixed", |number: f64, places: usize| format!("{number:.places$}"));
    templates.add_filter("rough", two_digits);
    templates.add_filter("figure", |speedup: Serde<Speedup>| speedup.0.figure());
    templates.add_filter("grouped", grouped);
    templates.add_filter("highlighted", |code: &str| Value::from(Serde(highlight(code))));
    templates
        .add_global("style", Value::from_safe_string(include_str!("../assets/style.css").into()));
    let all = embedded!(
        "parts.html",
        "figures.html",
        "report.html",
        "report/answer.html",
        "report/candidates.html",
        "report/change.html",
        "report/code.html",
        "report/source.html",
        "report/speed.html",
        "plot.svg",
        "site/page.html",
        "site/overview.html",
        "site/parts.html",
        "site/remarks.html",
        "site/source.html",
        "site/kernels.html",
        "site/compare.html",
        "site/sessions.html",
        "site/session.html",
        "site/explain.html",
        "site/error.html"
    );
    for (name, text) in all {
        templates.add_template(name, text)?;
    }
    Ok(templates)
}

/// With commas between thousands.
fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
