//! The comment lines in which a proposal declares its launch and its tunable constants.

use warpsmith_syntax::integer;
use warpsmith_syntax::tokens::{self, Kind, Token, one_line, split_list};

use super::plan_lines::PlanLines;
use crate::{Refusal, refuse};

const MAX_TUNING_VALUES: usize = 8;
pub(super) const INTEGER_TYPES: [&str; 12] = [
    "int",
    "unsigned",
    "long",
    "short",
    "size_t",
    "int32_t",
    "uint32_t",
    "int64_t",
    "uint64_t",
    "ptrdiff_t",
    "signed",
    "const",
];

/// What changes in the launch. Every string is a checked integer expression.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DeclaredLaunch {
    /// One to three sizes, or none to keep the old ones.
    pub grid: Vec<String>,
    pub block: Vec<String>,
    pub shared: Option<String>,
    pub args: Vec<AppendedArg>,
    /// Pointer parameters to clear first, each with a count of elements.
    pub zeroed: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AppendedArg {
    pub type_text: String,
    pub name: String,
    pub value: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tunable {
    pub name: String,
    pub values: Vec<i64>,
}

impl DeclaredLaunch {
    pub fn is_unchanged(&self) -> bool {
        *self == Self::default()
    }

    /// Takes in one `//` comment, and returns whether it was a declaration. With no `plan`, the
    /// lines of one are prose.
    pub(super) fn read_comment(
        &mut self,
        comment: &str,
        tunables: &mut Vec<Tunable>,
        plan: Option<&mut PlanLines>,
    ) -> Result<bool, Refusal> {
        let Some((key, value)) = comment.strip_prefix("//").and_then(|rest| rest.split_once(':'))
        else {
            return Ok(false);
        };
        let mut tokens = tokens::code(value.as_bytes());
        tokens.retain(|token| !token.is_any(&["{", "}"]));
        // A remark in parentheses at the end is no part of the expression.
        if let Some(open) = tokens.iter().rposition(|token| token.is("(")).filter(|&open| open > 0)
            && tokens::closing(&tokens, open) == Some(tokens.len() - 1)
            && tokens[open..].windows(2).any(|pair| {
                pair[1].is_word()
                    && !pair[1].is_any(&INTEGER_TYPES)
                    && matches!(pair[0].kind, Kind::Word | Kind::Number)
            })
        {
            tokens.truncate(open);
        }
        let list = split_list(&tokens, false);
        match (&*key.trim().to_lowercase(), &list[..]) {
            ("grid" | "block" | "shared" | "zero" | "arg" | "tune", [[word]])
                if word.is_any(&["none", "unchanged", "same"]) => {}
            ("grid", _) => self.grid = sizes(&tokens)?,
            ("block", _) => self.block = sizes(&tokens)?,
            ("shared", [bytes]) => self.shared = Some(expression(bytes)?),
            ("zero", [[pointer], count]) if pointer.is_word() => {
                self.zeroed.push((pointer.text.to_owned(), expression(count)?))
            }
            ("zero", [pointer @ [kernel, dot, name], count])
                if kernel.is_word() && dot.is(".") && name.is_word() =>
            {
                self.zeroed.push((one_line(pointer), expression(count)?))
            }
            ("arg", _) => self.args.push(appended_arg(&tokens)?),
            ("tune", _) => tunables.push(tunable(&tokens)?),
            ("shared", _) => refuse!("write dynamic shared memory as `// shared: BYTES`"),
            ("zero", _) => refuse!("write a buffer to clear as `// zero: POINTER, COUNT`"),
            (key, _) => return plan.map_or(Ok(false), |plan| plan.read(key, &tokens)),
        }
        Ok(true)
    }
}

pub(crate) fn sizes(tokens: &[Token<'_>]) -> Result<Vec<String>, Refusal> {
    // Models also write `dim3(a, b)` and `(a, b)`.
    let bare = if tokens.first().is_some_and(|t| t.is("dim3")) { &tokens[1..] } else { tokens };
    let is_wrapped =
        bare.len() > 2 && bare[0].is("(") && tokens::closing(bare, 0) == Some(bare.len() - 1);
    let list = split_list(if is_wrapped { &bare[1..bare.len() - 1] } else { bare }, false);
    if !(1..=3).contains(&list.len()) {
        refuse!("`// grid:` and `// block:` take one to three sizes, with commas between them");
    }
    list.into_iter().map(expression).collect()
}

fn appended_arg(tokens: &[Token<'_>]) -> Result<AppendedArg, Refusal> {
    let equals = tokens.iter().position(|token| token.is("=")).unwrap_or(0);
    match &tokens[..equals] {
        [kind @ .., name]
            if !kind.is_empty()
                && kind.iter().all(|t| t.is_any(&INTEGER_TYPES))
                && name.is_word() =>
        {
            let type_text = one_line(kind).replace("const", "").trim().to_owned();
            Ok(AppendedArg {
                type_text,
                name: name.text.to_owned(),
                value: expression(&tokens[equals + 1..])?,
            })
        }
        _ => refuse!(
            "write an appended parameter as `// arg: int NAME = EXPRESSION`, with an integer type"
        ),
    }
}

fn tunable(tokens: &[Token<'_>]) -> Result<Tunable, Refusal> {
    if let [name, equals, rest @ ..] = tokens
        && equals.is("=")
        && let Ok(values) = split_list(rest, false)
            .iter()
            .take(MAX_TUNING_VALUES)
            .map(|value| integer(&one_line(value)))
            .collect()
    {
        return Ok(Tunable { name: name.text.to_owned(), values });
    }
    refuse!("write each constant to tune on its own line, as `// tune: NAME = 8, 16, 32`")
}

/// The text of an expression that is safe to run on the host: arithmetic, with no calls or stores.
pub(super) fn expression(tokens: &[Token<'_>]) -> Result<String, Refusal> {
    let operators = [
        "+", "-", "*", "/", "%", "(", ")", "?", ":", "<", ">", "<=", ">=", "==", "!=", "&&", "||",
        "&", "|", "^", "~", "!", ".", ",", "::",
    ];
    let text = one_line(tokens);
    let is_cast_end = |at: usize| at > 0 && tokens[at - 1].is_any(&INTEGER_TYPES);
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        depth += tokens::depth_change(token);
        let before = at.checked_sub(1).map(|at| &tokens[at]);
        let follows_operand = before.is_some_and(|b| {
            matches!(b.kind, Kind::Word | Kind::Number) || (b.is(")") && !is_cast_end(at - 1))
        });
        let is_allowed_call = before.is_some_and(|b| {
            b.is_any(&["min", "max", "sizeof", "ceil", "ceilf"]) || b.is_any(&INTEGER_TYPES)
        });
        let is_allowed = match token.text {
            // `f<T>(x)` is a call, but `a >> (b)` is not.
            "(" if before.is_some_and(|b| b.is(">")) => {
                !tokens[..at].iter().any(|t| t.is("<")) || is_cast_end(at - 1)
            }
            "(" => !follows_operand || is_allowed_call,
            "*" | "&" => follows_operand,
            "new" | "delete" | "throw" => false,
            _ if token.is_word() => {
                !follows_operand
                    || token.is_any(&INTEGER_TYPES)
                    || token.is_any(&["char", "double"])
            }
            _ => token.kind == Kind::Number || token.is_any(&operators),
        };
        if !is_allowed || depth < 0 {
            refuse!(
                "`{text}` is not integer arithmetic: a launch comment holds no words of explanation, and no calls but min, max and sizeof"
            );
        }
    }
    if tokens.is_empty() || depth != 0 {
        refuse!("the launch expression `{text}` is incomplete");
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(comment: &str) -> Result<DeclaredLaunch, Refusal> {
        let mut launch = DeclaredLaunch::default();
        launch.read_comment(comment, &mut Vec::new(), None).map(|_| launch)
    }

    #[test]
    fn reads_the_ways_that_sizes_are_written() {
        for comment in
            ["// grid: (n + 1) / 2, min(m, 4)", "//grid: dim3((n + 1) / 2, min(m, 4)) // why"]
        {
            assert_eq!(read(comment).unwrap().grid, ["(n + 1) / 2", "min(m, 4)"]);
        }
        assert_eq!(
            read("// block: (unsigned int)(p.n * sizeof(T)) >> (1)").unwrap().block.len(),
            1
        );
        assert!(read("// note: grid: 4").unwrap().is_unchanged());
    }

    #[test]
    fn refuses_what_would_run_or_change_something_on_the_host() {
        for value in [
            "system(n)",
            "(abort)()",
            "f<1>(n)",
            "n++",
            "n = 3",
            "n += 3",
            "*p",
            "p[0]",
            "1; exit",
            "1) + (2",
            "32 threads",
            "\"a\"",
            "",
        ] {
            assert!(read(&format!("// grid: {value}")).is_err(), "{value}");
        }
    }
}
