//! Restates a reason in the line numbers of the proposal, which is what its author and the report have.

use std::path::Path;

use warpsmith_bench::Reason;
use warpsmith_rewrite::lines_from;
use warpsmith_workload::Sources;

/// `sources` hold `code` in the file `home`. A line that is not the proposal's gets its file's name.
pub(super) fn in_own_lines(reason: Reason, code: &str, sources: &Sources, home: &Path) -> Reason {
    let (Some(file), Some(line)) = (&reason.file, reason.line) else { return reason };
    let own = sources.files.get(home).map(|text| lines_from(code, text)).unwrap_or_default();
    let name = Path::new(file).file_name().unwrap_or_default();
    let is_at_home = Some(name) == home.file_name();
    let restated = |line: u32| own.get(&line).copied().filter(|_| is_at_home);

    let mut parts = reason.message.split("line ");
    let mut message = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
        message += &match part[..part.len() - rest.len()].parse().map(|it| (it, restated(it))) {
            Ok((_, Some(own))) => format!("line {own}{rest}"),
            Ok((theirs, None)) => format!("{}:{theirs}{rest}", name.display()),
            Err(_) => format!("line {part}"),
        };
    }
    let line_of_code = restated(line);
    if let Some(text) =
        sources.line(file, line).filter(|it| line_of_code.is_none() && !message.contains(it))
    {
        message += &format!("\n{}:{line} is: {text}", name.display());
    }
    Reason { file: None, line: line_of_code, message, ..reason }
}

#[cfg(test)]
mod tests {
    use warpsmith_bench::ReasonKind;

    use super::*;

    #[test]
    fn both_ends_of_a_race_are_restated() {
        let file = "int a;\nhelper;\n\nvoid k() {\n  first;\n  second;\n}\n";
        let sources =
            Sources { main: "/k.cu".into(), files: [("/k.cu".into(), file.into())].into() };
        let restated = |line, message: &str| {
            let reason = Reason::new(ReasonKind::Race, message);
            let reason = Reason { file: Some("/k.cu".into()), line: Some(line), ..reason };
            let code = "// block: 32\nvoid k() {\nfirst;\nsecond;\n}";
            in_own_lines(reason, code, &sources, "/k.cu".as_ref()).to_string()
        };
        assert_eq!(restated(6, "on line 6 and line 5"), "race at line 4: on line 4 and line 3");
        assert_eq!(restated(2, "on line 2"), "race: on k.cu:2\nk.cu:2 is: helper;");
    }
}
