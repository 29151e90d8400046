//! Lets a launch use the variables that were declared for an earlier one, where it would need the same.

use std::collections::HashSet;

use warpsmith_syntax::tokens::{self, Token, depth_change, one_line, span};

use super::places::Place;
use super::program::Program;
use super::site::is_size_type;
use crate::Refusal;
use crate::source::branches::keyword;
use crate::source::edit::Edit;

/// The new declarations before one launch.
pub(super) struct Declared<'p, 't, 'a> {
    pub(super) place: &'p Place<'t, 'a>,
    text: String,
    /// The names that were taken before them.
    taken: HashSet<String>,
}

impl<'p, 't, 'a> Declared<'p, 't, 'a> {
    /// `None` unless `edits` put declarations, and nothing else, into the block of the launch.
    pub(super) fn among(
        edits: &[Edit],
        place: &'p Place<'t, 'a>,
        taken: HashSet<String>,
    ) -> Option<Self> {
        let code = tokens::code(edits[inserted_at(edits, place)?].text.as_bytes());
        let are_declarations = statements(&code).all(|it| it[0].is_any(&["const", "dim3"]));
        (are_declarations && place.sites[0].is_in_block()).then(|| Self {
            place,
            text: one_line(&code),
            taken,
        })
    }

    /// The edits of a `later` launch without its own declarations, if these serve.
    pub(super) fn reused_at(
        &self,
        later: &Place<'t, 'a>,
        program: &Program<'a>,
        edit: impl Fn(&mut HashSet<String>) -> Result<Vec<Edit>, Refusal>,
    ) -> Option<Vec<Edit>> {
        let (own, site) = (&self.place.sites[0], &later.sites[0]);
        let between = site.function.get(own.extent.start..site.extent.start)?;
        let mut depths = between.iter().scan(0, |depth, token| {
            *depth += depth_change(token);
            Some(*depth)
        });
        let count = |is_wanted: fn(&str) -> bool| {
            between.iter().filter(|it| is_wanted(keyword(it))).count()
        };
        // An `#if` that opens and closes between the two hides neither.
        let is_in_scope = depths.all(|it| it >= 0)
            && count(|it| it.starts_with("el") || it == "endif")
                <= count(|it| it.starts_with("if"));
        (is_in_scope && site.is_in_block()).then_some(())?;

        let mut edits = edit(&mut self.taken.clone()).ok()?;
        let repeated = edits.remove(inserted_at(&edits, later)?);
        let code = tokens::code(repeated.text.as_bytes());
        let keeps_value = |statement: &[Token<'_>]| {
            let name = statement.iter().take_while(|it| is_size_type(it.text)).count();
            let value = match statement.get(name + 1..).unwrap_or_default() {
                [equals, value @ ..] if equals.is("=") => value,
                list => list,
            };
            program.definitions.is_pure(value)
                && site.means_the_same_from(
                    own.tokens()[0].start,
                    &one_line(value),
                    &program.definitions,
                )
        };
        (one_line(&code) == self.text && statements(&code).all(keeps_value)).then_some(edits)
    }
}

/// Which of `edits` inserts statements before the launch.
fn inserted_at(edits: &[Edit], place: &Place<'_, '_>) -> Option<usize> {
    let start = span(place.sites[0].tokens()).start;
    edits.iter().position(|it| it.range == (start..start))
}

fn statements<'t, 'a>(code: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    code.split(|it| it.is(";")).filter(|it| it.len() > 2)
}
