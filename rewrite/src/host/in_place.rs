//! Edits a launch that keeps its kernel and arguments, and leaves the rest of its text alone.

use std::collections::BTreeMap;

use warpsmith_syntax::tokens::{self, Token, one_line, span, split_list};

use super::binding::Binder;
use super::layout::{insert_before, removals, whole_lines};
use super::shared_limit_call;
use super::site::{Local, Site};
use crate::source::edit::Edit;
use crate::source::scoped::Stem;
use crate::{Refusal, refuse};

/// A longer grid or block gets a variable.
const LONGEST_INLINE_SIZE: usize = 48;

/// `siblings` are other launches that get the same edit, so that a `dim3` which all of them use can change.
/// With `None`, no new variable is shared either.
pub(super) fn edit<'t, 'a>(
    mut binder: Binder<'_, 't, 'a>,
    siblings: Option<&[&Site<'t, 'a>]>,
) -> Result<Vec<Edit>, Refusal> {
    let (place, plan) = (binder.place, binder.plan);
    let (may_share, siblings) = (siblings.is_some(), siblings.unwrap_or_default());
    let (source, site, step) = (place.file.source, &place.sites[0], &plan.steps[0]);
    if site.args.len() > plan.inputs.len()
        || (site.args.len() < plan.inputs.len() && !plan.values.is_empty())
    {
        refuse!("this launch's arguments cannot be matched to the parameters; keep the old launch");
    }
    let appended: String = binder.declare_values()?.iter().map(|it| format!(", {it}")).collect();
    let shared = Vec::from_iter(step.shared.clone());
    let mut changed: BTreeMap<usize, String> = BTreeMap::new();
    for (position, sizes) in [&step.grid, &step.block, &shared].into_iter().enumerate() {
        if !sizes.is_empty() {
            changed.insert(position, binder.translate_all(sizes)?.join(", "));
        }
    }
    binder.clear_buffers()?;
    if let Some(bytes) = changed.get(&2).filter(|_| plan.raises_shared_limit) {
        binder.statements.push(shared_limit_call(&site.callee(), bytes));
    }
    let mut configuration = binder.configuration.clone();
    for (position, old_name) in ["old_grid", "old_block", "old_shared"].into_iter().enumerate() {
        let Some(&old) = site.configuration.get(position) else { continue };
        match (binder.bound.get(old_name), changed.contains_key(&position)) {
            (Some(name), false) => configuration[position] = name.clone(),
            (None, true) if !binder.program.definitions.is_pure(old) => {
                binder.statements.push(format!("(void)({});", one_line(old)))
            }
            _ => {}
        }
    }

    let sites = siblings.iter().copied().chain([site]);
    let parts =
        sites.flat_map(|it| changed.keys().filter_map(|&at| it.configuration.get(at).copied()));
    let dropped: Vec<&[Token<'_>]> = parts.collect();
    let new_code =
        binder.statements.iter().chain(changed.values()).cloned().collect::<Vec<_>>().join(" ");
    let dead = site.dead_locals(&dropped, &new_code, &binder.program.definitions);
    let mut edits = Vec::new();

    configuration
        .resize(configuration.len().max(if shared.is_empty() { 2 } else { 3 }), String::new());
    let needs_statements = !binder.statements.is_empty();
    let mut removed: Vec<&Local<'_, '_>> = dead.iter().collect();
    for (&position, sizes) in changed.iter().rev() {
        let freed = dead.iter().find(|local| local.name == configuration[position]);
        let is_one_size = split_list(&tokens::code(sizes.as_bytes()), false).len() == 1;
        let inline = if is_one_size { sizes.clone() } else { format!("dim3({sizes})") };
        configuration[position] = match freed {
            _ if position == 2 => sizes.clone(),
            Some(local)
                if !needs_statements
                    && site.means_the_same_at(local, sizes, &binder.program.definitions) =>
            {
                removed.retain(|other| other.name != local.name);
                edits.push(Edit {
                    range: span(local.statement),
                    text: local.redeclared(local.name, sizes, is_one_size),
                });
                local.name.to_owned()
            }
            None if !needs_statements
                && may_share
                && sizes.contains('/')
                && let Some((name, edit)) =
                    beside_old_size(&binder, position, sizes, is_one_size) =>
            {
                edits.push(edit);
                name
            }
            _ if inline.len() <= LONGEST_INLINE_SIZE || !site.is_statement() => inline,
            _ => {
                let wish = ["grid", "block"][position];
                let name = freed.map_or_else(|| binder.fresh(wish), |local| local.name.to_owned());
                binder.statements.push(format!("dim3 {name}({sizes});"));
                name
            }
        };
    }
    if !siblings.is_empty() && !binder.statements.is_empty() {
        refuse!("the launches cannot share their sizes");
    }
    if changed.contains_key(&2) && configuration.len() == 3 && configuration[2] == "0" {
        configuration.pop();
    }
    edits.extend(removals(source, removed.iter().map(|local| span(local.statement)).collect()));
    edits.extend(configuration_edits(site, configuration));
    edits.extend(
        binder
            .hoisted_args
            .iter()
            .map(|(&at, name)| Edit { range: span(site.args[at]), text: name.clone() }),
    );
    let appended =
        if site.args.is_empty() { appended.trim_start_matches(", ").to_owned() } else { appended };
    edits.push(Edit::insert(site.function[site.extent.end - 1].start, appended));
    edits.extend(insert_before(source, site, &binder.statements));
    Ok(edits)
}

/// A variable for the new `sizes`, on the line after the one that holds the old ones for other code.
/// Every launch that used that one gets the same edit.
fn beside_old_size(
    binder: &Binder<'_, '_, '_>,
    position: usize,
    sizes: &str,
    is_one_size: bool,
) -> Option<(String, Edit)> {
    let (source, site) = (binder.place.file.source, &binder.place.sites[0]);
    let old = site.locals().into_iter().find(|it| it.name == binder.configuration[position])?;
    let lines = whole_lines(source, span(old.statement));
    let has_room = lines != span(old.statement) && !old.is_assignment() && !site.is_in_macro();
    (has_room && site.means_the_same_at(&old, sizes, &binder.program.definitions)).then_some(())?;
    let is_taken = |name: &str| binder.program.words().any(|word| word == name);
    let name = Stem::of(&binder.plan.generic.name).free_name(old.name, is_taken);
    let indentation = String::from_utf8_lossy(&source[lines.start..old.statement[0].start]);
    let line = format!("{indentation}{}\n", old.redeclared(&name, sizes, is_one_size));
    Some((name, Edit::insert(lines.end, line)))
}

/// The parts between `<<<` and `>>>` that stay keep their text.
fn configuration_edits(site: &Site<'_, '_>, new: Vec<String>) -> Vec<Edit> {
    let old = &site.configuration;
    if old.len() != new.len() {
        let range = span(old[0]).start..span(old[old.len() - 1]).end;
        return vec![Edit { range, text: new.join(", ") }];
    }
    let changed = old.iter().zip(new).filter(|(old, new)| one_line(old) != *new);
    changed.map(|(old, text)| Edit { range: span(old), text }).collect()
}
