//! A session as one HTML page that works offline.

mod plot;

use minijinja::value::{Serde, Value};
use minijinja::{Environment, UndefinedBehavior, context};
use serde::Serialize;

pub use minijinja::Error;
pub use plot::speedup_plot;

/// `summary` has the fields of `optimize --json`. All of its text, and the patch's, is escaped.
pub fn render(summary: &impl Serialize, patch: &str) -> Result<String, Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("fixed", |number: f64| format!("{number:.2}"));
    let lines: Value =
        patch.lines().map(|text| context! { text, kind => line_kind(text) }).collect();
    let values = context! { session => Value::from(Serde(summary)), lines };
    templates.render_named_str("report.html", include_str!("../templates/report.html"), values)
}

fn line_kind(line: &str) -> &'static str {
    match line.as_bytes() {
        [b'@', ..]
        | [b'-', b'-', b'-', b' ', b'a', b'/', ..]
        | [b'+', b'+', b'+', b' ', b'b', b'/', ..] => "place",
        [b'+', ..] => "added",
        [b'-', ..] => "removed",
        _ => "kept",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn an_estimate_says_so_and_hostile_text_stays_text() {
        let hostile = "</pre><script>alert(1)</script>";
        let speedup = json!({"value": 2.0, "source": "estimated", "gpu": "h100", "device": null, "interval": null, "original_us": 2.0, "candidate_us": 1.0, "warnings": []});
        let candidate = json!({"number": 1, "proposer": "model", "title": hostile, "verdict": "fail", "speedup": null,
            "reason": {"kind": "compile", "message": hostile}, "code": hostile, "fully_checked": false});
        let summary = json!({"kernel": hostile, "speedup": speedup, "assumptions": [hostile], "coverage": [hostile],
            "kernels": [{"best": 1}], "stop_reason": hostile, "declined": [hostile], "candidates": [candidate]});
        let page = super::render(&summary, &format!("+{hostile}")).unwrap();
        assert!(page.contains("2.00× estimated for h100") && !page.contains("measured on"));
        assert!(!page.contains("<script") && page.matches("&lt;script&gt;").count() == 10);
    }
}
