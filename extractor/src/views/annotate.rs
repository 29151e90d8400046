//! The terminal view: the source, with the facts under their lines.

use std::collections::BTreeMap;

use crate::facts::KernelFacts;

/// A longer run of lines without facts is left out.
const LONGEST_QUIET_RUN: u32 = 6;
const MOST_DEPENDENCES_A_LINE: usize = 4;

impl KernelFacts {
    /// `source` is the text of [`KernelFacts::file`]. Facts on lines that it lacks are still shown.
    pub fn annotate(&self, source: &str) -> String {
        let source: Vec<&str> = source.lines().collect();
        let line_text =
            |line: u32| (line as usize).checked_sub(1).and_then(|index| source.get(index)).copied();
        let notes = self.notes_by_line();
        let width = notes.keys().last().map_or(1, |last| last.to_string().len());
        let mut text = format!("kernel {} ({}:{})\n", self.name, self.file, self.line);
        text.extend(self.overview().iter().map(|line| format!("  {line}\n")));
        text.push('\n');

        let mut previous: Option<u32> = None;
        for (&line, notes) in &notes {
            let first = previous
                .filter(|previous| line - previous <= LONGEST_QUIET_RUN)
                .map_or(line, |it| it + 1);
            if previous.is_some_and(|previous| previous + 1 < first) {
                text += &format!("{:>width$} :\n", "");
            }
            for (number, code) in
                (first..=line).filter_map(|number| Some((number, line_text(number)?)))
            {
                text += format!("{number:>width$} | {}", code.replace('\t', "    ")).trim_end();
                text.push('\n');
            }
            let code = line_text(line).unwrap_or_default().replace('\t', "    ");
            let indent = &code[..code.len() - code.trim_start().len()];
            text.extend(notes.iter().map(|note| format!("{:>width$} | {indent}^ {note}\n", "")));
            previous = Some(line);
        }

        if !self.hints.is_empty() {
            text += "\nhints:\n";
            text.extend(self.hints.iter().map(|hint| format!("  {}\n", hint.phrase())));
        }
        if !self.assumptions.is_empty() {
            text += "\nassumes:\n";
            text.extend(self.assumptions.iter().map(|assumption| format!("  {assumption}\n")));
        }
        text
    }

    /// Loops, accesses and dependences in words.
    pub fn notes_by_line(&self) -> BTreeMap<u32, Vec<String>> {
        let mut notes = BTreeMap::from([(self.line, Vec::new())]);
        let mut add = |line: u32, note: String| {
            let notes: &mut Vec<String> = notes.entry(line).or_default();
            notes.extend((!notes.contains(&note)).then_some(note));
        };
        let via = |call: Option<u32>| {
            call.map(|line| format!(" (called from line {line})")).unwrap_or_default()
        };
        self.loops.iter().for_each(|it| add(it.line, it.phrase() + &via(it.call_line)));
        self.accesses.iter().for_each(|it| add(it.line, it.phrase() + &via(it.call_line)));
        let mut shown: BTreeMap<u32, usize> = BTreeMap::new();
        for dependence in self.dependences.iter().filter(|it| it.is_notable()) {
            let count = shown.entry(dependence.to_line).or_default();
            *count += 1;
            let note = if *count <= MOST_DEPENDENCES_A_LINE {
                dependence.phrase()
            } else {
                "more dependences are in the JSON".to_owned()
            };
            add(dependence.to_line, note);
        }
        notes
    }
}
