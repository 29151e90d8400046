//! Lines of code that get their indentation and braces only when printed.

use warpsmith_extractor::syntax::{Kernel, StatementKind};

#[derive(Default, Clone)]
pub(crate) struct Code(Vec<Item>);

#[derive(Clone)]
enum Item {
    Line(String),
    /// Dropped at the start and end of a block, and next to another.
    Gap,
    Block {
        head: String,
        body: Code,
        tail: &'static str,
    },
}

impl Code {
    pub(crate) fn line(&mut self, text: impl Into<String>) -> &mut Self {
        self.0.push(Item::Line(text.into()));
        self
    }

    pub(crate) fn gap(&mut self) -> &mut Self {
        self.0.push(Item::Gap);
        self
    }

    pub(crate) fn append(&mut self, other: Self) -> &mut Self {
        self.0.extend(other.0);
        self
    }

    /// `head { body }`, or nothing if there is no body.
    pub(crate) fn block(&mut self, head: impl Into<String>, body: Self) -> &mut Self {
        if !body.is_empty() {
            self.0.push(Item::Block { head: head.into(), body, tail: "" });
        }
        self
    }

    pub(crate) fn lambda(&mut self, head: String, body: Self) -> &mut Self {
        self.0.push(Item::Block { head, body, tail: ";" });
        self
    }

    /// An unrolled loop from zero to `count`.
    pub(crate) fn unrolled(&mut self, counter: &str, count: &str, body: Self) -> &mut Self {
        if !body.is_empty() {
            self.line("#pragma unroll");
        }
        self.block(format!("for (int {counter} = 0; {counter} < {count}; {counter}++)"), body)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().all(|item| matches!(item, Item::Gap))
    }

    pub(super) fn print(&self, style: &Style, indent: &str, out: &mut String) {
        let mut is_first = true;
        let mut wants_gap = false;
        for item in &self.0 {
            if !matches!(item, Item::Gap) && std::mem::take(&mut wants_gap) {
                out.push('\n');
            }
            match item {
                Item::Gap => wants_gap = !is_first,
                Item::Line(text) => {
                    *out += format!("{indent}{text}").trim_end();
                    out.push('\n');
                }
                Item::Block { head, body, tail } => {
                    *out += &format!("{indent}{head}{}\n", style.opening(indent));
                    body.print(style, &format!("{indent}{}", style.unit), out);
                    *out += &format!("{indent}}}{tail}\n");
                }
            }
            is_first &= matches!(item, Item::Gap);
        }
    }
}

impl<T: Into<String>> FromIterator<T> for Code {
    fn from_iter<I: IntoIterator<Item = T>>(lines: I) -> Self {
        Self(lines.into_iter().map(|line| Item::Line(line.into())).collect())
    }
}

/// `value + amount`, as a person would write it.
pub(crate) fn plus(value: &str, amount: i64) -> String {
    match amount {
        0 => value.to_owned(),
        1.. => format!("{value} + {amount}"),
        _ => format!("{value} - {}", amount.unsigned_abs()),
    }
}

/// How the kernel's author lays code out.
pub(crate) struct Style {
    /// One level of indentation.
    pub unit: String,
    has_braces_on_own_line: bool,
}

impl Style {
    pub(super) fn of(kernel: &Kernel) -> Self {
        let outer = indentation(&kernel.source, kernel.span.start);
        let statements = kernel.body.children();
        let mut inner = statements.iter().map(|it| indentation(&kernel.source, it.span.start));
        let unit =
            inner.find_map(|inner| inner.strip_prefix(outer).filter(|unit| !unit.is_empty()));
        let statements = kernel.body.statements();
        let inner_block = statements.iter().skip(1).find(|it| {
            matches!(it.kind, StatementKind::Block(_)) && kernel.text(it.span).starts_with('{')
        });
        let brace = inner_block.map_or(&kernel.body, |block| block).span.start;
        Self {
            unit: unit.unwrap_or("    ").to_owned(),
            has_braces_on_own_line: line_up_to(&kernel.source, brace).trim().is_empty(),
        }
    }

    /// What opens a block after its head.
    pub(crate) fn opening(&self, indent: &str) -> String {
        if self.has_braces_on_own_line { format!("\n{indent}{{") } else { " {".to_owned() }
    }
}

/// The start of the line that holds `offset`, up to there.
pub(super) fn line_up_to(source: &str, offset: usize) -> &str {
    source.get(..offset).and_then(|before| before.rsplit('\n').next()).unwrap_or_default()
}

/// The white space that starts the line that holds `offset`.
pub(super) fn indentation(source: &str, offset: usize) -> &str {
    let line = line_up_to(source, offset);
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The lines of `text`, which starts at `offset`, without the indentation that they have there.
pub(super) fn outdented(source: &str, offset: usize, text: &str) -> Code {
    let indent = indentation(source, offset);
    text.lines().map(|line| line.strip_prefix(indent).unwrap_or(line.trim_start())).collect()
}
