//! Inserts and deletes statements so that the code around them keeps its shape.

use std::ops::Range;

use warpsmith_syntax::tokens::{line_start, span};

use super::site::Site;
use crate::source::edit::Edit;

/// Starts a line that stands one level deeper than the launch.
pub(super) const NESTED: char = '\t';

/// Statements between these are one expression.
const LAMBDA_START: &str = "[&] {";
const LAMBDA_END: &str = "}()";

/// `lines` on one line, as an expression that can stand where a launch does.
pub(super) fn as_expression(lines: &[String]) -> String {
    let lines = Vec::from_iter(lines.iter().map(|it| it.trim_start_matches(NESTED)));
    format!("{LAMBDA_START} {} {LAMBDA_END}", lines.join(" "))
}

pub(super) fn insert_before(source: &[u8], site: &Site<'_, '_>, lines: &[String]) -> Vec<Edit> {
    if lines.is_empty() {
        return Vec::new();
    }
    let Range { start, end } = span(site.tokens());
    if !site.is_statement() {
        let opening = format!("{LAMBDA_START} {} ", lines.join(" "));
        return vec![Edit::insert(start, opening), Edit::insert(end, format!("; {LAMBDA_END}"))];
    }
    let line = String::from_utf8_lossy(&source[line_start(source, start)..start]);
    let gap = if line.trim().is_empty() { format!("\n{line}") } else { " ".to_owned() };
    let level = if line.trim().is_empty() { indentation(source, site) } else { String::new() };
    let indented =
        |it: &String| it.strip_prefix(NESTED).map_or(it.clone(), |it| level.clone() + it);
    let statements: String = lines.iter().map(|it| indented(it) + &gap).collect();
    if site.is_in_block() {
        return vec![Edit::insert(start, statements)];
    }
    // Under an `if` or a loop, the launch is indented already, and the braces go where that is.
    let (head, end) = (&site.function[site.extent.start - 1], site.function[site.extent.end].end);
    let head_line = String::from_utf8_lossy(&source[line_start(source, head.start)..head.start]);
    let outer = &head_line[..head_line.len() - head_line.trim_start().len()];
    if line.trim().is_empty() && head.is_any(&[")", "else"]) && outer.len() < line.len() {
        return vec![
            Edit::insert(head.end, " {".into()),
            Edit::insert(start, statements),
            Edit::insert(end, format!("\n{outer}}}")),
        ];
    }
    vec![Edit::insert(start, format!("{{{gap}{statements}")), Edit::insert(end, format!("{gap}}}"))]
}

/// One level, as the function around `site` writes it.
fn indentation(source: &[u8], site: &Site<'_, '_>) -> String {
    let blanks = |at: usize| {
        let line = &source[line_start(source, at)..at];
        String::from_utf8_lossy(&line[..line.len() - line.trim_ascii_start().len()]).into_owned()
    };
    let first = site.function.iter().skip_while(|token| !token.is("{")).nth(1);
    let inner = first.map_or(String::new(), |token| blanks(token.start));
    let level = inner.strip_prefix(&blanks(site.function[0].start)).filter(|it| !it.is_empty());
    level.unwrap_or("    ").to_owned()
}

/// Deletes statements, and one of the two blank lines that a deleted paragraph would leave.
pub(crate) fn removals(source: &[u8], mut statements: Vec<Range<usize>>) -> Vec<Edit> {
    statements.sort_by_key(|range| range.start);
    let lines: Vec<Range<usize>> =
        statements.into_iter().map(|range| whole_lines(source, range)).collect();
    let remove = |run: &[Range<usize>]| {
        let (start, end) = (run[0].start, run[run.len() - 1].end);
        let above = &source[line_start(source, start.saturating_sub(1))..start];
        let below = source[end..].split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        let is_blank = |line: &[u8]| line.ends_with(b"\n") && line.trim_ascii().is_empty();
        let is_first = is_blank(above) || above.trim_ascii().ends_with(b"{");
        let is_paragraph = source[..end].ends_with(b"\n") && is_first && is_blank(below);
        Edit { range: start..end + if is_paragraph { below.len() } else { 0 }, text: String::new() }
    };
    lines.chunk_by(|a, b| a.end == b.start).map(remove).collect()
}

/// `range`, widened to its lines if nothing but a comment shares them.
pub(super) fn whole_lines(source: &[u8], range: Range<usize>) -> Range<usize> {
    let start = line_start(source, range.start);
    let end = source[range.end..]
        .iter()
        .position(|&byte| byte == b'\n')
        .map_or(source.len(), |at| range.end + at + 1);
    let after = source[range.end..end].trim_ascii();
    let is_alone = source[start..range.start].trim_ascii().is_empty()
        && (after.is_empty() || after.starts_with(b"//"));
    if is_alone { start..end } else { range }
}
