//! When each iteration of a loop may run right after the same iteration of the loop before it.
//!
//! It then comes ahead of that loop's later iterations, and must share nothing with them that
//! either changes.

use warpsmith_extractor::syntax::{Statement, StatementKind, VariableId};

use crate::builtin::Attempt;
use crate::builtin::analysis::{
    Access, Analysis, CountedLoop, declared_by, may_jump_out, sequence,
};

pub(super) struct Fusion<'a> {
    pub first: CountedLoop<'a>,
    /// Declarations, which move ahead of the first loop.
    pub between: Vec<&'a Statement>,
    pub second: CountedLoop<'a>,
    pub assumptions: Vec<String>,
}

pub(super) fn check<'a>(analysis: &Analysis<'a>) -> Attempt<Fusion<'a>> {
    let mut refusal = None;
    for block in analysis.kernel.body.statements() {
        let steps = sequence(block);
        for mut fusion in (0..steps.len()).filter_map(|at| pair(analysis, &steps[at..])) {
            match require_legal(analysis, &mut fusion) {
                Ok(()) => return Ok(fusion),
                Err(why) => refusal = refusal.or(Some(why)),
            }
        }
    }
    Err(refusal.unwrap_or_else(|| "no two neighbouring loops share a range and an array".into()))
}

fn pair<'a>(analysis: &Analysis<'a>, steps: &[&'a Statement]) -> Option<Fusion<'a>> {
    let first = analysis.counted_loop(steps[0])?;
    let declares = |step: &&Statement| matches!(step.kind, StatementKind::Declaration(_));
    let between: Vec<_> = steps[1..].iter().copied().take_while(declares).collect();
    let second = analysis.counted_loop(steps.get(between.len() + 1)?)?;
    let range = |it: &CountedLoop<'a>| {
        let ty = &analysis.kernel[it.counter].ty.name;
        (analysis.key(it.lower), analysis.key(it.limit.bound), it.limit.is_inclusive, ty)
    };
    let arrays = |it: &CountedLoop<'a>| -> Vec<_> {
        let accesses = analysis.accesses(it.body).into_iter();
        accesses.filter_map(|access| analysis.array(access.place).ok()).collect()
    };
    let shares_array = arrays(&first).iter().any(|array| arrays(&second).contains(array));
    (range(&first) == range(&second) && shares_array).then_some(Fusion {
        first,
        between,
        second,
        assumptions: Vec::new(),
    })
}

fn require_legal<'a>(analysis: &Analysis<'a>, fusion: &mut Fusion<'a>) -> Attempt<()> {
    let (first, second, kernel) = (fusion.first, fusion.second, analysis.kernel);
    let line = analysis.line(second.statement);
    for counted in [first, second] {
        let name = &kernel[counted.counter].name;
        analysis.require_no_side_effects(counted.statement)?;
        require!(!may_jump_out(counted.body), "a {name} loop has an early exit");
        require!(analysis.is_only_a_counter(counted.counter), "{name} is used outside its loop");
    }
    let mut values = fusion.between.iter().flat_map(|step| step.own_expressions());
    require!(
        values.all(|value| analysis.is_invariant(value, first.statement)),
        "a declaration before line {line} needs the first loop's results"
    );
    for (one, other) in [(first, second), (second, first)] {
        for id in analysis.changed_by(one.body) {
            let is_shared_counter = analysis.is_only_a_counter(id)
                && ![first.counter, second.counter].contains(&id)
                && [first, second].iter().all(|it| !analysis.is_live_into(id, &[it.body]));
            require!(
                is_shared_counter || !analysis.is_mentioned_in(id, other.statement.span),
                "the loop on line {line} and the one before both use {}",
                kernel[id].name
            );
        }
    }
    require_distinct_names(analysis, fusion)?;

    for earlier in analysis.accesses(first.body) {
        for later in analysis.accesses(second.body) {
            let array = analysis.array(earlier.place)?;
            if (earlier.is_write || later.is_write) && analysis.array(later.place)? == array {
                let name = analysis.array_name(&array);
                let Some(is_proved) = stays_behind(analysis, fusion, &earlier, &later) else {
                    decline!("the loop on line {line} needs all of the one before done in {name}");
                };
                fusion.assumptions.extend((!is_proved).then(|| {
                    format!("the rows of {name} do not overlap, as in the recorded launch")
                }));
            }
        }
    }
    Ok(())
}

/// Scopes merge, so no name that one of them declares may be in use in another.
fn require_distinct_names(analysis: &Analysis<'_>, fusion: &Fusion<'_>) -> Attempt<()> {
    let (first, second, kernel) = (fusion.first, fusion.second, analysis.kernel);
    let own =
        |steps: &[&Statement]| steps.iter().flat_map(|it| declared_by(it)).collect::<Vec<_>>();
    let used_in = |region: &Statement| -> Vec<VariableId> {
        let declared = own(&region.statements());
        let is_used =
            |id: &VariableId| declared.contains(id) || analysis.is_mentioned_in(*id, region.span);
        kernel.variable_ids().filter(|id| is_used(id) && *id != second.counter).collect()
    };
    let later = used_in(second.body);
    require!(
        first.counter == second.counter
            || (own(&second.statement.children()).contains(&second.counter)
                && !later.contains(&first.counter)),
        "the two loops count with different variables"
    );
    let clashes = [
        (own(&fusion.between), used_in(first.statement)),
        ([own(&sequence(first.body)), vec![first.counter]].concat(), later),
        (own(&sequence(second.body)), own(&sequence(first.body))),
    ];
    for (declared, used) in clashes {
        for id in declared {
            let name = &kernel[id].name;
            let is_rival = |&other: &VariableId| other != id && kernel[other].name == *name;
            require!(!used.iter().any(is_rival), "two variables are called {name}");
        }
    }
    Ok(())
}

/// `Some` if the second loop comes to each element no sooner than the first. It holds `false` if
/// that rests on a stride that only the recorded launch shows to be other than zero.
fn stays_behind<'a>(
    analysis: &Analysis<'a>,
    fusion: &Fusion<'a>,
    earlier: &Access<'a>,
    later: &Access<'a>,
) -> Option<bool> {
    let walk = |counted: CountedLoop<'a>, access: &Access<'a>| {
        let (step, rest) = analysis.location(access.place)?.split(counted.counter)?;
        let is_steady = [&step, &rest].into_iter().all(|part| {
            [fusion.first, fusion.second].iter().all(|it| analysis.is_steady(part, it.statement))
        });
        (is_steady && !step.is_zero()).then_some((step, rest))
    };
    let ((step, ahead), (other_step, behind)) =
        (walk(fusion.first, earlier)?, walk(fusion.second, later)?);
    let lag = ahead.plus(-1, &behind).multiple_of(&step)?;
    let is_proved = step.is_never_zero();
    let moves = is_proved || analysis.recorded_step(earlier.place, fusion.first.counter)? != 0;
    (step == other_step && lag >= 0 && moves).then_some(is_proved)
}
