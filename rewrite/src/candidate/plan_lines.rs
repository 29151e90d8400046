//! The comment lines in which a proposal declares a plan of launches, as they are written.

use warpsmith_syntax::tokens::{self, Kind, Token, closing, one_line, split_list};

use super::launch::{INTEGER_TYPES, expression, sizes};
use crate::{Refusal, refuse};

pub(super) const KEYS: [&str; 4] = ["launch", "scratch", "replaces", "when"];
const MOST_LINES_OF_A_KIND: usize = 16;

/// Every string is a name or a checked expression.
#[derive(Debug, Clone, Default)]
pub(super) struct PlanLines {
    pub(super) launches: Vec<LaunchLine>,
    pub(super) scratch: Vec<Scratch>,
    pub(super) replaces: Vec<String>,
    /// All must hold.
    pub(super) conditions: Vec<String>,
}

#[derive(Debug, Clone)]
pub(super) struct LaunchLine {
    pub(super) kernel: String,
    pub(super) template_args: Vec<String>,
    pub(super) grid: Vec<String>,
    pub(super) block: Vec<String>,
    pub(super) shared: Option<String>,
    pub(super) args: Vec<String>,
}

/// Device memory that lasts for one run of a plan.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Scratch {
    pub name: String,
    pub is_zeroed: bool,
    pub(crate) type_text: String,
    pub(crate) count: String,
}

impl PlanLines {
    /// Takes in the line `// key: tokens`, and returns whether it was part of a plan. These keys
    /// also start sentences, and a sentence is left alone.
    pub(super) fn read(&mut self, key: &str, tokens: &[Token<'_>]) -> Result<bool, Refusal> {
        let has = |text: &str| tokens.iter().any(|token| token.is(text));
        let is_sentence = tokens
            .windows(2)
            .any(|pair| pair.iter().all(|it| it.is_word() && !it.is_any(&INTEGER_TYPES)));
        match (key, tokens) {
            (_, []) => return Ok(false),
            (_, [word]) if word.is_any(&["none", "unchanged", "same", "always"]) => {}
            ("launch", _) if run_of_three(tokens, "<").is_some() => {
                self.launches.push(launch(tokens)?);
            }
            ("scratch", _) if has("[") => self.scratch.push(scratch(tokens)?),
            ("replaces", _) if !is_sentence => self.replaces.extend(kernel_names(tokens)?),
            ("when", _) if !is_sentence => self.conditions.push(condition(tokens)?),
            _ => return Ok(false),
        }
        let counts =
            [self.launches.len(), self.scratch.len(), self.replaces.len(), self.conditions.len()];
        if counts.iter().any(|&count| count > MOST_LINES_OF_A_KIND) {
            refuse!("a plan has at most {MOST_LINES_OF_A_KIND} entries under `// {key}:`");
        }
        Ok(true)
    }
}

fn run_of_three(tokens: &[Token<'_>], text: &str) -> Option<usize> {
    tokens.windows(3).rposition(|run| run.iter().all(|token| token.is(text)))
}

fn launch(tokens: &[Token<'_>]) -> Result<LaunchLine, Refusal> {
    let malformed = || {
        Refusal(
            "write a launch as `// launch: NAME<<<GRID, BLOCK[, SHARED]>>>(ARGUMENTS)`, on one line and with no stream"
                .into(),
        )
    };
    let tokens = match tokens {
        [call @ .., end] if end.is(";") => call,
        all => all,
    };
    let open = run_of_three(tokens, "<").ok_or_else(malformed)?;
    let close = run_of_three(tokens, ">").filter(|&at| at > open + 3).ok_or_else(malformed)?;
    let (name, template_args) = match &tokens[..open] {
        [name] => (name, Vec::new()),
        [name, less, list @ .., more] if less.is("<") && more.is(">") => {
            (name, split_list(list, false))
        }
        _ => return Err(malformed()),
    };
    let args = match &tokens[close + 3..] {
        call @ [open, args @ .., _] if open.is("(") && closing(call, 0) == Some(call.len() - 1) => {
            split_list(args, false)
        }
        _ => return Err(malformed()),
    };
    let (grid, block, shared) = match split_list(&tokens[open + 3..close], false)[..] {
        [grid, block] => (grid, block, None),
        [grid, block, shared] => (grid, block, Some(expression(shared)?)),
        _ => return Err(malformed()),
    };
    if template_args.iter().copied().flatten().any(|token| token.is_any(&["<", ">"])) {
        refuse!("a launch's template arguments are types and arithmetic, with no `<` or `>`");
    }
    Ok(LaunchLine {
        kernel: name.text.to_owned(),
        template_args: template_args.into_iter().map(expression).collect::<Result<_, _>>()?,
        grid: sizes(grid)?,
        block: sizes(block)?,
        shared: shared.filter(|bytes| bytes != "0"),
        args: args.into_iter().map(expression).collect::<Result<_, _>>()?,
    })
}

fn scratch(tokens: &[Token<'_>]) -> Result<Scratch, Refusal> {
    let tokens = tokens.split(|token| token.is(";")).next().unwrap_or_default();
    let open = tokens.iter().position(|token| token.is("[")).unwrap_or(0);
    if let [kind @ .., name] = &tokens[..open]
        && !kind.is_empty()
        && tokens[..open].iter().all(|it| it.is_word() && !it.is("const") || it.is("::"))
        && let Some(close) = closing(tokens, open).filter(|&close| tokens[close].is("]"))
        && let ending @ ("" | "=0") = &*one_line(&tokens[close + 1..]).replace(' ', "")
    {
        return Ok(Scratch {
            name: name.text.to_owned(),
            is_zeroed: !ending.is_empty(),
            type_text: one_line(kind),
            count: expression(&tokens[open + 1..close])?,
        });
    }
    refuse!(
        "write each buffer on its own line, as `// scratch: TYPE NAME[COUNT]`, with `= 0` after it for zeros"
    )
}

fn kernel_names(tokens: &[Token<'_>]) -> Result<Vec<String>, Refusal> {
    let name = |tokens: &[Token<'_>]| match tokens {
        [name] if name.is_word() => Ok(name.text.to_owned()),
        _ => {
            refuse!("write the kernels to replace as `// replaces: FIRST, SECOND`, by plain names")
        }
    };
    split_list(tokens, false).into_iter().map(name).collect()
}

/// With each `aligned(x, 16)` written out.
fn condition(tokens: &[Token<'_>]) -> Result<String, Refusal> {
    let (mut text, mut at) = (String::new(), 0);
    while let Some(token) = tokens.get(at) {
        if at > 0 && tokens[at - 1].end != token.start {
            text.push(' ');
        }
        if !token.is("aligned") || !tokens.get(at + 1).is_some_and(|next| next.is("(")) {
            text += token.text;
            at += 1;
            continue;
        }
        let close = closing(tokens, at + 1).unwrap_or(at + 2);
        let [pointer, bytes] = split_list(&tokens[at + 2..close], false)[..] else {
            refuse!("write a test of alignment as `aligned(POINTER, BYTES)`");
        };
        let (pointer, bytes) = (operand(&expression(pointer)?), operand(&expression(bytes)?));
        let test = format!("(size_t){pointer} % {bytes} == 0");
        let neighbours = tokens[..at].last().into_iter().chain(tokens.get(close + 1));
        let is_bare = neighbours.into_iter().all(|it| it.is_any(&["&&", "||"]));
        text += &if is_bare { test } else { format!("({test})") };
        at = close + 1;
    }
    expression(&tokens::code(text.as_bytes()))
}

/// `expression`, in parentheses unless it is one name or number.
pub(super) fn operand(expression: &str) -> String {
    let is_plain = |it: &Token<'_>| it.is_word() || it.kind == Kind::Number || it.is(".");
    if tokens::code(expression.as_bytes()).iter().all(is_plain) {
        expression.to_owned()
    } else {
        format!("({expression})")
    }
}
