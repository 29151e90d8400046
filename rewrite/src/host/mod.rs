//! Puts a plan in place of the launches that it replaces. This is the only host code that changes.

mod binding;
mod ceil_div;
mod checks;
mod consecutive;
mod declared;
mod in_place;
mod layout;
mod places;
mod planned;
mod program;
mod purity;
mod site;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use warpsmith_syntax::tokens;

use crate::source::edit::Edit;
use crate::{Candidate, DeclaredLaunch, Files, Refusal, refuse};
use binding::Binder;
pub use consecutive::{ConsecutiveLaunches, consecutive_launches};
use declared::Declared;
pub(crate) use layout::removals;
pub(crate) use places::LaunchSites;
use program::Program;
pub(crate) use site::{INTEGER_WORDS, Site, is_size_type};

const SHARED_LIMIT_ATTRIBUTE: &str = "cudaFuncAttributeMaxDynamicSharedMemorySize";

#[derive(Default)]
pub(crate) struct SiteEdits {
    pub(crate) edits: BTreeMap<PathBuf, Vec<Edit>>,
    /// The grids and blocks of each place, as written.
    pub(crate) geometries: Vec<String>,
    /// The file and first byte of the function around each.
    pub(crate) functions: Vec<(PathBuf, usize)>,
}

pub(crate) fn edit_launch_sites(
    files: &Files,
    candidate: &Candidate,
) -> Result<SiteEdits, Refusal> {
    edit_sites(files, candidate, true).or_else(|_| edit_sites(files, candidate, false))
}

/// With `shares_sizes`, the launches of one function that name the same grid and block keep doing so.
fn edit_sites(
    files: &Files,
    candidate: &Candidate,
    shares_sizes: bool,
) -> Result<SiteEdits, Refusal> {
    let (mut result, plan) = (SiteEdits::default(), &candidate.plan);
    if plan.is_unchanged() {
        return Ok(result);
    }
    let (program, namespaces) = (Program::of(files), &plan.generic.namespaces);
    let own_names = || candidate.items.iter().flat_map(|item| &item.names);
    let reserved: Vec<&str> =
        program.file_scope_names().chain(own_names().map(String::as_str)).collect();
    let mut taken_by_function: HashMap<_, HashSet<String>> = HashMap::new();
    let places = places::places(&program, &plan.replaced)?;
    let mut declared: Vec<Declared<'_, '_, '_>> = Vec::new();
    for place in &places {
        let (first, function) =
            (&place.sites[0], (place.file.path.to_owned(), place.function_start()));
        let taken = taken_by_function.entry(function.clone()).or_insert_with(|| {
            // A macro's arguments can name anything.
            let anywhere = program.words().filter(|_| first.is_in_macro());
            let words = tokens::words(first.function).chain(anywhere).chain(reserved.clone());
            words.map(str::to_owned).collect()
        });
        let edit = |taken: &mut HashSet<String>| {
            let mut binder = Binder::new(&program, place, plan, taken);
            // The new constants stand beside the kernel, in its namespace.
            let visible = own_names().filter(|name| plan.input_named(name).is_none());
            binder.bound.extend(visible.map(|name| (name.clone(), format!("{namespaces}{name}"))));
            let ints =
                candidate.items.iter().filter(|item| item.text.starts_with("constexpr int "));
            binder.new_ints.extend(ints.flat_map(|item| &item.names).map(String::as_str));
            if !plan.is_in_place {
                return planned::edit(binder);
            }
            let siblings = places.iter().filter(|it| it.is_sibling_of(place));
            let siblings = Vec::from_iter(siblings.map(|it| &it.sites[0]));
            in_place::edit(binder, shares_sizes.then_some(&siblings))
        };
        let mut earlier = declared.iter().filter(|it| it.place.is_sibling_of(place));
        let mut edits = match earlier.find_map(|it| it.reused_at(place, &program, edit)) {
            Some(edits) => edits,
            None => {
                let names = taken.clone();
                let edits = edit(taken).map_err(|why| {
                    Refusal(format!("{}: {why}", place.file.line_of(&first.tokens()[0])))
                })?;
                declared.extend(Declared::among(&edits, place, names));
                edits
            }
        };
        if first.is_in_macro() {
            edits.iter_mut().for_each(|edit| edit.text = edit.text.replace('\n', " \\\n"));
        }
        add_once(result.edits.entry(function.0.clone()).or_default(), edits, shares_sizes)?;
        let sizes = place.sites.iter().flat_map(|site| &site.configuration[..2]);
        result.geometries.push(sizes.flat_map(|part| part.iter().map(|it| it.text)).collect());
        result.functions.push(function);
    }
    Ok(result)
}

/// Launches that share a variable must agree on what becomes of it.
fn add_once(known: &mut Vec<Edit>, mut new: Vec<Edit>, shares_sizes: bool) -> Result<(), Refusal> {
    if shares_sizes {
        new.retain(|it| !known.iter().any(|own| own.range == it.range && own.text == it.text));
        let overlaps = |it: &Edit| {
            known.iter().any(|own| {
                own.range == it.range
                    || own.range.start < it.range.end && it.range.start < own.range.end
            })
        };
        if new.iter().any(overlaps) {
            refuse!("the launches need different sizes");
        }
    }
    known.extend(new);
    Ok(())
}

/// A comment that tells whoever launches the kernel from another file how to.
pub(crate) fn describe(launch: &DeclaredLaunch) -> String {
    let mut text = "// Launch this kernel with:\n".to_owned();
    let shared = Vec::from_iter(launch.shared.clone());
    for (what, sizes) in
        [("grid", &launch.grid), ("block", &launch.block), ("shared bytes", &shared)]
    {
        if !sizes.is_empty() {
            text += &format!("//   {what} = {}\n", sizes.join(", "));
        }
    }
    text.extend(launch.args.iter().map(|arg| format!("//   {} = {}\n", arg.name, arg.value)));
    text.extend(launch.zeroed.iter().map(|(pointer, count)| {
        format!("//   the first {count} elements of {pointer} set to zero\n")
    }));
    text
}

fn shared_limit_call(kernel: &str, bytes: &str) -> String {
    format!("cudaFuncSetAttribute({kernel}, {SHARED_LIMIT_ATTRIBUTE}, {bytes});")
}
