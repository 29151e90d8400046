//! One thread for each value of the indices, with what its loops accumulate kept in registers.

use crate::Move;
use crate::builtin::analysis::{Cell, Frame, Index, Start, is_loop};
use crate::builtin::emit::{
    AXES, Code, Copier, Domain, Draft, ValueType, WARP_LANES, cell_name, cell_value,
};
use crate::builtin::{Attempt, Proposal};

const THREADS: i64 = 256;

/// The title is left to the caller.
pub(super) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let analysis = draft.analysis;
    let frame = Frame::for_new_launch(analysis)?;
    let accesses = analysis.accesses(&analysis.kernel.body);
    let mut spread = frame.indices.clone();
    // Lanes go along the index that most accesses walk, and a block's rows along the longest other.
    let scattered = |index: &Index<'_>| {
        let moves = accesses
            .iter()
            .filter(|it| frame.indices_in(analysis, it.place).contains(&index.variable));
        moves.filter(|it| !frame.is_contiguous(analysis, it.place, index.variable)).count()
    };
    spread.sort_by_key(|index| (scattered(index), -analysis.active_count(index)));
    spread[1..].sort_by_key(|index| -analysis.active_count(index));
    spread.truncate(2);
    let domain = Domain::new(&draft, &frame, &spread)?;

    let sizes =
        if spread.len() == 1 { vec![THREADS] } else { vec![WARP_LANES, THREADS / WARP_LANES] };
    let wishes = [["BLOCK_X", "BLOCK_WIDTH"], ["BLOCK_Y", "BLOCK_HEIGHT"]];
    let constant = |axis: usize| {
        let meaning =
            format!("values of {} in a block", analysis.kernel[spread[axis].variable].name);
        draft.constant(&wishes[axis], sizes[axis], &meaning)
    };
    let names: Vec<String> = (0..spread.len()).map(constant).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    domain.launch(&Vec::from_iter(names.iter().copied().zip(sizes)), &names)?;

    let mut copier = Copier::of_frame(&draft, &frame);
    let guard = domain.guard(&mut copier)?;
    let work = steps(&draft, &frame, &mut copier)?;
    let own = |axis: usize| {
        let start = domain.block_start(axis, names[axis]);
        (spread[axis].variable, format!("{start} + threadIdx.{}", AXES[axis]))
    };
    let given: Vec<_> = (0..spread.len()).map(own).chain(domain.block_indices()).collect();
    let mut code = copier.declare(&given, |_| true)?;
    code.append(domain.guard_comments()).block(format!("if ({guard})"), work);
    Ok(draft.with_body(String::new(), &names.join(" * "), &code))
}

fn steps<'a>(draft: &'a Draft<'a>, frame: &'a Frame<'a>, copier: &mut Copier<'a>) -> Attempt<Code> {
    let analysis = draft.analysis;
    let mut cells: Vec<(Cell<'a>, String)> = Vec::new();
    let loops = (0..frame.steps.len()).filter(|&at| is_loop(frame.steps[at]));
    for position in loops.filter(|_| draft.allows(Move::Scalar)) {
        let found: Vec<_> = analysis.cells(&frame.steps, position).into_iter().flatten().collect();
        let count = found.len();
        for mut cell in found {
            cell.needs_trips.retain(|counted| !frame.implies_trips(analysis, counted));
            let key = analysis.key(cell.place);
            if cells
                .iter()
                .all(|(other, _)| other.last < cell.first || analysis.key(other.place) != key)
            {
                let name = cell_name(draft, &cell, frame.steps[position], count)?;
                copier.replace(&cell.occurrences, &name);
                draft.makes(Move::Scalar);
                cells.push((cell, name));
            }
        }
    }
    let runs = |copier: &mut Copier<'a>, cell: &Cell<'a>| {
        let tests = cell.needs_trips.iter().map(|counted| copier.loop_runs(counted, true));
        Attempt::Ok(tests.collect::<Attempt<Vec<_>>>()?.join(" && "))
    };
    let mut code = Code::default();
    for (position, &step) in frame.steps.iter().enumerate() {
        let mut starting: Vec<_> =
            cells.iter().filter(|(cell, _)| cell.first == position).collect();
        starting.sort_by_key(|(cell, _)| !matches!(cell.start, Start::Other));
        let mut is_printed = false;
        for (cell, name) in starting {
            let (ty, mut value) =
                (ValueType::of(analysis.kernel, cell.place)?, cell_value(copier, cell)?);
            if !cell.needs_trips.is_empty() {
                value = format!("{} ? {value} : {}", runs(copier, cell)?, ty.zero);
            }
            let text = format!("{} {name} = {value};", ty.text);
            is_printed = !matches!(cell.start, Start::Other);
            code.append(if is_printed {
                copier.commented(step, &text)
            } else {
                Code::from_iter([text])
            });
        }
        if !is_printed {
            code.append(copier.statement(step)?);
        }
        for (cell, name) in cells.iter().filter(|(cell, _)| cell.last == position) {
            let store = Code::from_iter([format!("{} = {name};", copier.unreplaced(cell.place)?)]);
            match runs(copier, cell)?.as_str() {
                "" => code.append(store),
                runs => code.block(format!("if ({runs})"), store),
            };
        }
    }
    Ok(code)
}
