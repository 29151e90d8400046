//! Recognizes the statements that only wait for the device, or ask it for errors.

use std::collections::HashSet;

use warpsmith_syntax::tokens::{Kind, Token, closing, one_line};

use super::purity::{Definitions, body};

const WAITS: [&str; 3] =
    ["cudaDeviceSynchronize", "cudaThreadSynchronize", "cudaStreamSynchronize"];
/// The last is from the toolkit's samples.
const QUERIES: [&str; 3] = ["cudaGetLastError", "cudaPeekAtLastError", "getLastCudaError"];
const STATUS_TYPES: [&str; 2] = ["cudaError_t", "cudaError"];
const CONDITIONALS: [&str; 6] = ["if", "ifdef", "ifndef", "elif", "else", "endif"];
/// What code needs to report an error and stop.
const REPORTING_WORDS: &str = "if else do while return throw const auto void bool char int \
    unsigned static_cast true false NULL nullptr assert abort exit EXIT_FAILURE printf fprintf \
    puts fputs fflush stdout stderr std cout cerr endl string to_string runtime_error __FILE__ \
    __LINE__ __func__ __FUNCTION__ __VA_ARGS__ cudaSuccess cudaGetErrorString cudaGetErrorName \
    cudaDeviceReset checkCudaErrors";

/// Judges the statements of one function.
pub(super) struct Checks<'d, 'a> {
    definitions: &'d Definitions<'a>,
    /// The function's variables that hold an error code.
    statuses: HashSet<&'a str>,
    /// The only stream that a check may wait for.
    stream: String,
}

impl<'d, 'a> Checks<'d, 'a> {
    pub(super) fn new(
        definitions: &'d Definitions<'a>,
        function: &[Token<'a>],
        stream: String,
    ) -> Self {
        Self { definitions, statuses: declared_as(&STATUS_TYPES, function).collect(), stream }
    }

    /// A check names none of the program's variables, so it can neither see nor change them.
    pub(super) fn is_check(&self, statement: &[Token<'a>]) -> bool {
        let asks = |token: &Token<'a>| {
            token.is_any(&WAITS) || token.is_any(&QUERIES) || self.statuses.contains(token.text)
        };
        self.definitions.reached(statement).into_iter().flatten().any(asks)
            && self.names_only(statement, &self.statuses, &mut HashSet::new())
    }

    pub(super) fn waits(&self, statement: &[Token<'a>]) -> bool {
        self.definitions.reached(statement).into_iter().flatten().any(|it| it.is_any(&WAITS))
    }

    fn names_only(
        &self,
        tokens: &[Token<'a>],
        own: &HashSet<&'a str>,
        seen: &mut HashSet<&'a str>,
    ) -> bool {
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            if token.is("cudaStreamSynchronize") {
                let Some(close) = closing(tokens, at + 1).filter(|&close| close > at + 1) else {
                    return false;
                };
                if one_line(&tokens[at + 2..close]) != self.stream {
                    return false;
                }
                at = close;
            } else if token.is_word() && !own.contains(token.text) {
                if !self.is_harmless(token, own, seen) {
                    return false;
                }
            } else if token.kind == Kind::Directive
                && !token.directive_parts().first().is_some_and(|it| it.is_any(&CONDITIONALS))
            {
                return false;
            }
            at += 1;
        }
        true
    }

    fn is_harmless(
        &self,
        word: &Token<'a>,
        outer: &HashSet<&'a str>,
        seen: &mut HashSet<&'a str>,
    ) -> bool {
        let (macros, functions) =
            (self.definitions.macros(word.text), self.definitions.functions(word.text));
        if macros.is_empty() && functions.is_empty() {
            return word.is_any(&WAITS)
                || word.is_any(&QUERIES)
                || word.is_any(&STATUS_TYPES)
                || REPORTING_WORDS.split(' ').any(|known| word.is(known));
        }
        if !seen.insert(word.text) {
            return true;
        }
        let macros =
            macros.iter().map(|it| (&it.tokens[..it.head], &it.tokens[it.head..], outer.clone()));
        let functions = functions.iter().map(|it| {
            let head = &it[..it.len() - body(it).len()];
            (head, body(it), HashSet::new())
        });
        macros.chain(functions).all(|(head, body, mut own)| {
            let parameters = head.windows(2).filter(|pair| pair[1].is_any(&[",", ")", "="]));
            own.extend(parameters.map(|pair| pair[0].text));
            own.extend(declared_as(&["cudaError_t", "cudaError", "auto", "int"], body));
            self.names_only(body, &own, seen)
        })
    }
}

fn declared_as<'a>(types: &[&str], tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    let declarations = tokens.windows(2).filter(|pair| pair[0].is_any(types) && pair[1].is_word());
    declarations.map(|pair| pair[1].text)
}
