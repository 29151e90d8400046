//! Splits C++ into coloured pieces.

use std::sync::LazyLock;

use regex_lite::Regex;

/// A CSS class, which may be empty, and its text.
pub(crate) type Piece<'a> = (&'static str, &'a str);

const CLASSES: [(&str, &str); 5] = [
    ("comment", r"//[^\n]*|/\*(?s:.*?)\*/"),
    ("literal", r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)+'|\b\d[\w.]*"#),
    (
        "keyword",
        r"#[ \t]*\w+|\b(?:if|else|for|while|do|return|break|continue|switch|case|const|constexpr|static|extern|inline|template|typename|struct|class|namespace|using|typedef|sizeof|\w+_cast)\b",
    ),
    (
        "type",
        r"\b(?:void|auto|bool|unsigned|signed|size_t|dim3|u?int\d+_t|u?(?:char|short|int|long|float|double|half)[1-4]?)\b",
    ),
    ("cuda", r"\b(?:__\w+|threadIdx|blockIdx|blockDim|gridDim)\b"),
];

/// The pieces of each line.
pub(crate) fn highlight(code: &str) -> Vec<Vec<Piece<'_>>> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&CLASSES.map(|(_, pattern)| format!("({pattern})")).join("|"))
            .expect("it is tested")
    });
    let (mut pieces, mut end) = (Vec::new(), 0);
    for found in PATTERN.captures_iter(code) {
        let mut groups = CLASSES.iter().zip(found.iter().skip(1));
        if let Some((class, text)) = groups.find_map(|((class, _), text)| Some((*class, text?))) {
            pieces.extend([("", &code[end..text.start()]), (class, text.as_str())]);
            end = text.end();
        }
    }
    pieces.push(("", &code[end..]));
    let (mut lines, mut line) = (Vec::new(), Vec::new());
    for (class, text) in pieces {
        for part in text.split_inclusive('\n') {
            line.push((class, part.trim_end_matches(['\r', '\n'])));
            if part.ends_with('\n') {
                lines.push(std::mem::take(&mut line));
            }
        }
    }
    lines.extend((!line.is_empty()).then_some(line));
    lines
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_comment_runs_over_lines_and_no_text_is_lost() {
        let code = "int a1 = 1; /* x\r\n\r\n\"é */ for";
        let lines = super::highlight(code);
        let texts: Vec<String> =
            lines.iter().map(|line| line.iter().map(|it| it.1).collect()).collect();
        assert_eq!(texts, Vec::from_iter(code.lines()));
        assert_eq!(lines[2], [("comment", "\"é */"), ("", " "), ("keyword", "for")]);
    }
}
