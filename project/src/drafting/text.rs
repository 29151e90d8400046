//! A guess as the text of a spec.

use std::fmt;

use super::guesses::{Guess, Slot, Value};

/// Integers so named usually say where each row of a ragged array starts.
const OFFSET_WORDS: [&str; 4] = ["ptr", "offsets", "row_start", "rowstart"];

pub(super) const GUESS_MARK: &str = "# Guessed: ";

/// A spec with a launch for each of `guesses`.
pub(super) fn spec_text(guesses: &[Guess]) -> String {
    let mut text =
        "# A draft. Buffers hold random values; make the guesses match real use.\nformat = 1\n"
            .to_owned();
    for guess in guesses {
        let prefix = if guesses.len() > 1 { "launch." } else { "" };
        text += &Launch { guess, prefix }.to_string();
    }
    text
}

struct Launch<'a> {
    guess: &'a Guess,
    /// Of the names of its tables.
    prefix: &'a str,
}

impl fmt::Display for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { guess, prefix } = self;
        let geometry = guess.geometry().map(|text| number(&text));
        let list = |sizes: &[String]| {
            sizes[..sizes.iter().rposition(|it| it != "1").unwrap_or(0) + 1].join(", ")
        };
        writeln!(f, "{}", if prefix.is_empty() { "" } else { "\n[[launch]]" })?;
        for doubt in guess.doubts() {
            let owner =
                if prefix.is_empty() { String::new() } else { format!("for {}, ", guess.kernel) };
            writeln!(f, "{GUESS_MARK}{owner}{doubt}")?;
        }
        writeln!(
            f,
            "kernel = {:?}\ngrid = [{}]\nblock = [{}]",
            guess.kernel,
            list(&geometry[..3]),
            list(&geometry[3..6])
        )?;
        if geometry[6] != "0" {
            writeln!(f, "shared = {}", geometry[6])?;
        }
        writeln!(f, "\n[{prefix}args]")?;
        for (position, arg) in guess.args.iter().enumerate() {
            let name = if arg.name.is_empty() { position.to_string() } else { arg.name.clone() };
            if !arg.is_struct {
                writeln!(f, "{name} = {}  # {}", guess.value(&arg.slots[0], false), arg.type_text)?;
                continue;
            }
            writeln!(f, "{name} = [  # {}", arg.type_text)?;
            for slot in &arg.slots {
                writeln!(f, "  {},  # {}", guess.value(slot, true), slot.name)?;
            }
            writeln!(f, "]")?;
        }
        let constants =
            guess.constants.iter().filter_map(|(name, element)| Some((name, (*element)?)));
        for (position, (name, element)) in constants.enumerate() {
            if position == 0 {
                writeln!(f, "\n[{prefix}constants]")?;
            }
            let key = if name.contains(':') { format!("{name:?}") } else { name.clone() };
            let range = if element.is_float() { "[-1, 1]" } else { "[1, 4]" };
            writeln!(f, "{key} = {{ range = {range} }}")?;
        }
        Ok(())
    }
}

impl Guess {
    fn value(&self, slot: &Slot, is_field: bool) -> String {
        let (key, value) = match &slot.value {
            Value::Size(size) | Value::Passed(size) => ("value", size.to_string()),
            Value::Fixed(text) => ("value", text.clone()),
            Value::Length(length) | Value::Allocated(length) => ("len", number(length)),
            Value::Shape(dimensions) => ("shape", format!("{:?}", vec![self.size; *dimensions])),
        };
        if !slot.is_pointer && !is_field {
            return value;
        }
        let mut keys = vec![format!("{key} = {value}")];
        if is_field || key == "shape" || slot.element.is_none() {
            let unknown = if slot.is_pointer { "f32" } else { "i32" };
            keys.push(format!(
                "type = {}",
                slot.element.map_or(unknown.into(), |it| serde_json::json!(it))
            ));
        }
        keys.extend(slot.alignment.map(|bytes| format!("align = {bytes}")));
        if slot.holds_indices() {
            let first = self.free_sizes().into_iter().min_by_key(|it| it.2);
            let name = slot.name.to_lowercase();
            keys.push(if OFFSET_WORDS.iter().any(|word| name.contains(word)) {
                "steps = [1, 17]".to_owned()
            } else {
                format!("range = [0, {}]", first.map_or(self.size, |it| it.2.min(self.size)))
            });
        }
        format!("{{ {} }}", keys.join(", "))
    }
}

fn number(text: &str) -> String {
    if text.parse::<i64>().is_ok() { text.to_owned() } else { format!("{text:?}") }
}
