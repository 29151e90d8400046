//! Reads text that clang's tree does not explain, by its tokens: which variables it names, and the most
//! that it may do.

use std::collections::{HashMap, HashSet};

use warpsmith_extractor::Callees;
use warpsmith_extractor::syntax::text::identifiers;
use warpsmith_syntax::tokens::{self, Token};

use super::expr::{Spelling, Word};
use super::{BOOL, Builtin, Effects, Expr, Kind, Op, Stmt, Var};

pub(super) struct Words<'a> {
    /// The variables in scope, the innermost last.
    pub(super) scope: &'a [Var],
    pub(super) callees: &'a Callees,
    pub(super) macros: &'a HashMap<String, Vec<String>>,
}

impl Words<'_> {
    pub(super) fn split(&self, text: &str) -> Vec<Word> {
        let code = tokens::code(text.as_bytes());
        let (mut words, mut done) = (Vec::new(), 0);
        for (at, token) in code.iter().enumerate() {
            if let Some((name, last)) = self.name_at(&code, at) {
                words.extend([Word::Text(text[done..token.start].to_owned()), Word::Name(name)]);
                done = code[last].end;
            }
        }
        words.push(Word::Text(text[done..].to_owned()));
        words
    }

    pub(super) fn opaque(&self, text: &str) -> Expr {
        let code = tokens::code(text.as_bytes());
        let effects = self.effects(&code);
        let may_change_any = effects.contains(Effects::WRITES_ARGUMENTS)
            || code.iter().any(|token| self.macros.contains_key(token.text));
        let mut names = Vec::new();
        for at in 0..code.len() {
            let Some((name, _)) = self.name_at(&code, at) else { continue };
            let next = |ahead: usize| code.get(at + ahead).map_or("", |token| token.text);
            let before = at.checked_sub(1).map_or("", |before| code[before].text);
            let is_argument = ["(", ","].contains(&before) && [")", ","].contains(&next(1));
            let is_changed = ["=", "++", "--", "<<=", ">>=", ".", "(", "["].contains(&next(1))
                || next(2) == "=" && ![")", "]"].contains(&next(1))
                || ["&", "++", "--"].contains(&before)
                || is_argument && may_change_any;
            let is_subscripted_pointer =
                next(1) == "[" && name.as_var().is_some_and(|it| it.is_pointer());
            names.push(if is_changed && !is_subscripted_pointer { name.address() } else { name });
        }
        let effects =
            effects | Effects::READS_ARGUMENTS | Effects::WRITES_ARGUMENTS | Effects::PARTIAL;
        let spelling = Spelling::Sealed { words: self.split(text), is_enclosed: true };
        Expr { spelling, ..Expr::new(Op::Opaque(effects), names, &BOOL) }
    }

    /// Statements that do the most that `text` may.
    pub(super) fn statements(&self, text: &str) -> Vec<Stmt> {
        let code = tokens::code(text.as_bytes());
        let has = |words: &[&str]| code.iter().any(|token| token.is_any(words));
        let names_a_type =
            |it: &Token<'_>| it.is_any(&["typedef", "using", "namespace", "static_assert"]);
        if code.first().is_some_and(names_a_type) {
            return Vec::new();
        }
        let jumps = [
            (has(&["return", "goto"]), Kind::Return(None)),
            (has(&["continue"]), Kind::Continue),
            (has(&["break"]) && !has(&["switch"]), Kind::Break),
        ];
        let jumps = jumps.into_iter().filter(|(is_there, _)| *is_there);
        vec![Stmt::when(self.opaque(text), jumps.map(|(_, jump)| Stmt::new(jump)).collect())]
    }

    /// The variable or builtin that starts at a token, and the position of its last token.
    fn name_at(&self, code: &[Token<'_>], at: usize) -> Option<(Expr, usize)> {
        if !code[at].is_word() || at > 0 && code[at - 1].is_any(&[".", "->", "::"]) {
            return None;
        }
        if let Some(var) = self.scope.iter().rev().find(|var| code[at].is(&var.name)) {
            return Some((var.into(), at));
        }
        let builtin = Builtin::ALL.into_iter().find(|builtin| code[at].is(builtin.name()))?;
        let axis = ["x", "y", "z"]
            .iter()
            .position(|axis| code.get(at + 2).is_some_and(|it| it.is(axis)))?;
        Some((Expr::builtin(builtin, axis), at + 2))
    }

    fn effects(&self, code: &[Token<'_>]) -> Effects {
        let mut effects = Effects::empty();
        if code.iter().any(|token| token.is_any(&["asm", "__asm__", "__asm"])) {
            effects |= Effects::WRITES_ARGUMENTS;
            let has = |part: &str| code.iter().any(|token| token.text.contains(part));
            if ["[", "%%", "sync", "bar", "fence", "%c", "%l", "%t", "%n"].into_iter().any(has) {
                effects = Effects::all();
            }
        }
        let mut pending: Vec<(&str, bool)> = code.iter().map(|it| (it.text, false)).collect();
        let mut seen = HashSet::new();
        while let Some((word, is_hidden)) = pending.pop() {
            if !seen.insert((word, is_hidden)) {
                continue;
            }
            let definitions = self.macros.get(word).into_iter().flatten();
            pending.extend(definitions.flat_map(|it| identifiers(it)).map(|word| (word, true)));
            effects |= match self.callees.effects(word) {
                Some(known) => known,
                // An inactive branch may call what this build does not.
                None if word.starts_with("atomic") => Effects::ATOMIC,
                None if word.starts_with("__") && word.contains("sync") => Effects::WARP,
                None if is_hidden && Builtin::ALL.iter().any(|it| it.name() == word) => {
                    Effects::POSITION
                }
                None => Effects::empty(),
            };
        }
        effects
    }
}
