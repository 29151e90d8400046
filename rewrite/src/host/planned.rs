//! Writes the statements of a plan in place of the launches that it replaces.

use warpsmith_syntax::tokens::{self, Token, one_line, span};

use super::binding::Binder;
use super::consecutive::statements;
use super::layout::{NESTED, as_expression, insert_before, removals};
use super::places::Place;
use super::shared_limit_call;
use crate::candidate::Step;
use crate::candidate::probe::in_angles;
use crate::source::edit::Edit;
use crate::{Refusal, refuse};

/// A longer launch gets its grid from a variable.
const LONGEST_LAUNCH: usize = 88;

pub(super) fn edit(mut binder: Binder<'_, '_, '_>) -> Result<Vec<Edit>, Refusal> {
    let (program, place, plan) = (binder.program, binder.place, binder.plan);
    let (source, last) = (place.file.source, &place.sites[place.sites.len() - 1]);
    if place.sites.len() > 1 && !last.is_statement() {
        refuse!("this launch is part of a larger expression, so no plan can take its place");
    }
    if place.sites.iter().map(|site| site.args.len()).sum::<usize>() != plan.inputs.len() {
        refuse!("this launch leaves arguments to their defaults, so no plan can take its place");
    }
    // The later launches may rely on that wait for work on other streams.
    if place.waits
        && program
            .words()
            .any(|it| it.starts_with("cudaStreamCreate") || it == "cudaStreamPerThread")
    {
        let checks = place.checks.iter().flatten().flat_map(|it| program.definitions.reached(it));
        if checks.flatten().any(|it| it.is_any(&["cudaDeviceSynchronize", "cudaThreadSynchronize"]))
        {
            binder.statements.push("cudaDeviceSynchronize();".into());
        }
    }
    binder.evaluate_once()?;
    let mut condition = plan.when.as_ref().map(|it| binder.translate(it)).transpose()?;
    // A block that is one number has nothing to test along `y` and `z`.
    condition = condition.map(|it| it.replace(" && 1 == 1 && 1 == 1", ""));
    if place.is_indirect {
        let is_ours =
            format!("{} == {}{}", last.kernel, plan.generic.namespaces, plan.generic.name);
        condition = Some(
            condition.map_or(is_ours.clone(), |it| format!("{is_ours} && {}", in_conjunction(it))),
        );
    }
    let (mut lines, fallback) = (std::mem::take(&mut binder.statements), old_launches(&binder));
    write_plan(&mut binder)?;
    match condition {
        None => lines.append(&mut binder.statements),
        Some(condition) => {
            lines.push(format!("if ({condition}) {{"));
            lines.extend(binder.statements.iter().map(|line| format!("{NESTED}{line}")));
            lines.push("} else {".into());
            lines.extend(fallback.iter().map(|line| format!("{NESTED}{line}")));
            lines.push("}".into());
        }
    }
    if !last.is_statement() {
        return Ok(vec![Edit { range: span(last.tokens()), text: as_expression(&lines) }]);
    }
    lines.extend(moved_checks(place));

    let with_end =
        |site: &super::Site<'_, '_>| span(&site.function[site.extent.start..=site.extent.end]);
    let dropped: Vec<&[Token<'_>]> = place.sites.iter().map(|site| site.tokens()).collect();
    let dead = last.dead_locals(&dropped, &lines.join(" "), &program.definitions);
    let mut gone: Vec<_> = place.sites[..place.sites.len() - 1].iter().map(with_end).collect();
    gone.extend(place.checks.iter().flatten().map(|check| span(check)));
    gone.extend(dead.iter().map(|local| span(local.statement)));
    let mut edits = removals(source, gone);
    let text = lines.pop().unwrap_or_default();
    edits.extend(insert_before(source, last, &lines));
    edits.push(Edit { range: with_end(last), text });
    Ok(edits)
}

fn in_conjunction(test: String) -> String {
    if test.contains(['|', '?']) { format!("({test})") } else { test }
}

fn write_plan(binder: &mut Binder<'_, '_, '_>) -> Result<(), Refusal> {
    let (plan, stream) = (binder.plan, binder.stream());
    binder.declare_values()?;
    let mut buffers = Vec::new();
    for scratch in &plan.scratch {
        let kind = binder.translate_type(&scratch.type_text)?;
        let bytes = format!("sizeof({kind}) * {}", binder.factor(&scratch.count)?);
        let name = binder.fresh(&scratch.name);
        binder.statements.push(format!("{kind}* {name} = nullptr;"));
        binder.statements.push(format!("cudaMallocAsync(&{name}, {bytes}, {stream});"));
        if scratch.is_zeroed {
            binder.statements.push(format!("cudaMemsetAsync({name}, 0, {bytes}, {stream});"));
        }
        binder.bound.insert(scratch.name.clone(), name.clone());
        buffers.push(name);
    }
    binder.clear_buffers()?;
    for step in &plan.steps {
        write_launch(binder, step)?;
    }
    binder
        .statements
        .extend(buffers.iter().map(|name| format!("cudaFreeAsync({name}, {stream});")));
    Ok(())
}

fn write_launch(binder: &mut Binder<'_, '_, '_>, step: &Step) -> Result<(), Refusal> {
    let namespaces =
        if step.is_new { &binder.plan.generic.namespaces } else { &step.kernel.namespaces };
    let template_args = binder.translate_template_arguments(&step.template_args)?;
    let kernel = format!("{namespaces}{}{}", step.kernel.name, in_angles(&template_args));
    let mut configuration = Vec::new();
    for (position, sizes) in [&step.grid, &step.block].into_iter().enumerate() {
        configuration.push(match binder.translate_all(sizes)? {
            sizes if sizes.is_empty() => binder.configuration[position].clone(),
            sizes if sizes.len() == 1 => sizes.concat(),
            sizes => format!("dim3({})", sizes.join(", ")),
        });
    }
    let shared = match &step.shared {
        Some(bytes) => binder.translate(bytes)?,
        None => binder.configuration.get(2).map_or("0".into(), String::clone),
    };
    let args = step.args.iter().zip(&step.kernel.parameters);
    let args = args.map(|(arg, parameter)| binder.pass(arg, parameter));
    let args = args.collect::<Result<Vec<_>, _>>()?.join(", ");
    if binder.plan.raises_shared_limit && shared != "0" {
        binder.statements.push(shared_limit_call(&kernel, &shared));
    }
    if shared != "0" || binder.stream() != "0" {
        configuration.push(shared);
    }
    configuration.extend(Some(binder.stream()).filter(|stream| stream != "0"));
    let launch =
        |configuration: &[String]| format!("{kernel}<<<{}>>>({args});", configuration.join(", "));
    if launch(&configuration).len() > LONGEST_LAUNCH
        && tokens::code(configuration[0].as_bytes()).len() > 1
        && !step.grid.is_empty()
    {
        let (sizes, name) = (binder.translate_all(&step.grid)?.join(", "), binder.fresh("grid"));
        binder.statements.push(format!("const dim3 {name}({sizes});"));
        configuration[0] = name;
    }
    binder.statements.push(launch(&configuration));
    Ok(())
}

/// As they were written, but with a variable for each part that has been evaluated already.
fn old_launches(binder: &Binder<'_, '_, '_>) -> Vec<String> {
    let [site] = &binder.place.sites[..] else {
        return binder.place.sites.iter().map(|site| one_line(site.tokens()) + ";").collect();
    };
    let arg = |(at, arg): (usize, &&[Token<'_>])| {
        binder.hoisted_args.get(&at).map_or_else(|| one_line(arg), String::clone)
    };
    let args: Vec<String> = site.args.iter().enumerate().map(arg).collect();
    vec![format!(
        "{}<<<{}>>>({});",
        site.callee(),
        binder.configuration.join(", "),
        args.join(", ")
    )]
}

/// The checks between the old launches go after the new ones, unless the same follow anyway.
fn moved_checks(place: &Place<'_, '_>) -> Vec<String> {
    let last = &place.sites[place.sites.len() - 1];
    let spelled = |group: &[&[Token<'_>]]| Vec::from_iter(group.iter().map(|it| one_line(it)));
    let following = spelled(&statements(&last.function[last.extent.end + 1..]));
    let groups: Vec<Vec<String>> = place.checks.iter().map(|group| spelled(group)).collect();
    let is_needed =
        |at: &usize| !following.starts_with(&groups[*at]) && !groups[..*at].contains(&groups[*at]);
    (0..groups.len()).filter(is_needed).flat_map(|at| groups[at].clone()).collect()
}
