//! Finds the array elements that can live in a register while a loop updates them.

use warpsmith_extractor::syntax::{Statement, StatementKind};

use crate::builtin::Attempt;
use crate::builtin::analysis::{Analysis, Cell, Frame, is_loop};

pub(super) struct Accumulator<'a> {
    pub cell: Cell<'a>,
    pub in_loop: &'a Statement,
    pub first: &'a Statement,
    pub last: &'a Statement,
    /// The statement whose body is just the loop, without braces.
    pub unbraced_parent: Option<&'a Statement>,
}

/// Each element is taken at the outermost loop that allows it.
pub(super) fn check<'a>(analysis: &Analysis<'a>) -> Attempt<Vec<Accumulator<'a>>> {
    let mut found: Vec<Accumulator<'a>> = Vec::new();
    let mut refusal = None;
    for parent in analysis.kernel.body.statements() {
        let is_block = matches!(parent.kind, StatementKind::Block(_));
        let children = parent.children();
        for (position, &in_loop) in children.iter().enumerate().filter(|(_, child)| is_loop(child))
        {
            let (steps, position) = if is_block {
                (&children[..], position)
            } else {
                (&children[position..=position], 0)
            };
            for cell in analysis.cells(steps, position) {
                match cell {
                    Ok(cell) if !found.iter().any(|other| share_text(&other.cell, &cell)) => {
                        let (first, last) = (steps[cell.first], steps[cell.last]);
                        let unbraced_parent = (!is_block).then_some(parent);
                        found.push(Accumulator { cell, in_loop, first, last, unbraced_parent });
                    }
                    Ok(_) => {}
                    Err(why) => refusal = Some(why),
                }
            }
        }
    }
    if found.is_empty() {
        return Err(refusal.unwrap_or_else(|| "no loop stores to memory".to_owned()));
    }
    if let Ok(frame) = Frame::of(analysis) {
        for Accumulator { cell, .. } in &mut found {
            cell.needs_trips.retain(|counted| !frame.implies_trips(analysis, counted));
        }
    }
    Ok(found)
}

fn share_text(a: &Cell<'_>, b: &Cell<'_>) -> bool {
    a.occurrences.iter().any(|&one| b.occurrences.iter().any(|&other| std::ptr::eq(one, other)))
}
