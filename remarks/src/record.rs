//! Reads clang's optimization record. LLVM writes it in one fixed layout of YAML, so it is read
//! by lines: a general YAML parser would take a tenth as long as the compile itself.

use std::borrow::Cow;

use crate::{Kind, Remark};

/// Every document of the record, with its file as the compiler names it.
pub fn read_record(text: &str, target: &str) -> Vec<Remark> {
    let mut remarks: Vec<Remark> = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        if let Some(tag) = rest.strip_prefix("--- !") {
            remarks.push(Remark {
                kind: kind(tag),
                target: target.to_owned(),
                ..Remark::default()
            });
        } else if let Some(remark) = remarks.last_mut() {
            rest = read_field(rest, remark).unwrap_or(rest);
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next);
    }
    remarks.iter_mut().for_each(Remark::fill_in_names);
    remarks
}

fn kind(tag: &str) -> Kind {
    let kinds = [("Passed", Kind::Passed), ("Missed", Kind::Missed), ("Failure", Kind::Failure)];
    kinds.into_iter().find(|(name, _)| tag.starts_with(name)).map_or(Kind::Analysis, |it| it.1)
}

/// Gives the text after the field's value.
fn read_field<'a>(text: &'a str, remark: &mut Remark) -> Option<&'a str> {
    let colon = text.bytes().position(|byte| byte == b':' || byte == b'\n')?;
    let (key, rest) = (&text[..colon], text[colon..].strip_prefix(':')?);
    let field = match key {
        "Pass" => &mut remark.pass,
        "Name" => &mut remark.name,
        "Function" => &mut remark.function,
        "DebugLoc" => return read_place(rest, remark),
        _ if key.starts_with("  - ") => &mut remark.message,
        _ => return None,
    };
    let (value, rest) = scalar(rest, '\n')?;
    field.push_str(&value);
    Some(rest)
}

fn read_place<'a>(text: &'a str, remark: &mut Remark) -> Option<&'a str> {
    let after = |text: &'a str| Some(text.split_once(':')?.1);
    let (file, rest) = scalar(after(text)?, ',')?;
    let (line, rest) = scalar(after(rest)?, ',')?;
    let (column, rest) = scalar(after(rest)?, '}')?;
    (remark.file, remark.line, remark.column) =
        (file.into(), line.parse().ok()?, column.parse().ok()?);
    Some(rest)
}

/// A quoted value, or a plain one up to `end`, and the text after it.
fn scalar(text: &str, end: char) -> Option<(Cow<'_, str>, &str)> {
    let text = text.trim_start_matches(' ');
    if let Some(mut rest) = text.strip_prefix('\'') {
        let (first, after) = rest.split_once('\'')?;
        let mut value = Cow::from(first);
        rest = after;
        while let Some(more) = rest.strip_prefix('\'') {
            let (piece, after) = more.split_once('\'')?;
            value.to_mut().extend(["'", piece]);
            rest = after;
        }
        Some((value, rest))
    } else if let Some(rest) = text.strip_prefix('"') {
        double_quoted(rest).map(|(value, rest)| (value.into(), rest))
    } else if text.starts_with("|\n") {
        let lines =
            || text.split_inclusive('\n').skip(1).take_while(|line| line.starts_with("     "));
        let length: usize = lines().map(str::len).sum();
        Some((lines().map(str::trim_start).collect(), text.get(1 + length..)?))
    } else {
        let (value, rest) = text.split_at(text.find(end)?);
        Some((value.trim_end().into(), rest))
    }
}

fn double_quoted(text: &str) -> Option<(String, &str)> {
    let (mut value, mut characters) = (String::new(), text.chars());
    loop {
        value.push(match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => match characters.next()? {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                letter @ ('x' | 'u' | 'U') => {
                    let count = 2 << "xuU".find(letter)?;
                    let digits: String = characters.by_ref().take(count).collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                other => other,
            },
            other => other,
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn document(file: &str, words: &str) -> String {
        format!(
            "--- !Missed\nPass:            inline\nName:            NoDefinition\n\
             DebugLoc:        {{ File: {file}, \n                   Line: 7, Column: 3 }}\nFunction:        _Z1fv\n\
             Args:\n  - Callee:          g\n    DebugLoc:        {{ File: g.h, Line: 1, Column: 0 }}\n  - String:          {words}\n...\n"
        )
    }

    #[test]
    fn reads_each_style_of_value() {
        let text = document("\"caf\\xE9 \\u4E2D.c\"", "\"\\n\\\"x\"")
            + &document("a.c", "|\n      one\n      two");
        let [first, second] = &read_record(&text, "host")[..] else { panic!() };
        assert_eq!((&*first.file, &*first.message), ("café 中.c", "g\n\"x"));
        assert_eq!((second.line, second.column, &*second.message), (7, 3, "gone\ntwo\n"));
        assert_eq!(
            (second.kind, &*second.pass, &*second.function),
            (Kind::Missed, "inline", "_Z1fv")
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn quoted_text_comes_back_and_a_cut_record_is_no_panic(text in "([a:,}'\"é \n]|\n--- !Passed){0,20}", cut in 0..400usize) {
            let quoted = format!("'{}'", text.replace('\'', "''"));
            let record = document(&quoted, &quoted);
            let remarks = read_record(&record, "host");
            prop_assert_eq!(remarks.len(), 1);
            prop_assert_eq!((&remarks[0].file, &remarks[0].message[1..]), (&text, &*text));
            read_record(&record.chars().take(cut).collect::<String>(), "host");
        }
    }
}
