//! Turns loads around in a padded shared tile, so that both loads and stores are coalesced.

mod legality;

use super::analysis::{Frame, list};
use super::emit::{Code, Copier, Domain, Draft, SHARED_BYTES};
use super::{Attempt, Proposal};

const SIDES: [i64; 2] = [32, 64];
const ROWS: [i64; 3] = [4, 8, 16];
const DEFAULT_ROWS: i64 = 8;

pub(super) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let draft = draft.without_grid_stride();
    let analysis = draft.analysis;
    let frame = Frame::of(analysis)?;
    let plan = legality::check(analysis, &frame)?;
    draft.assume(analysis.assume_no_overlap()?);
    let domain = Domain::new(&draft, &frame, &plan.indices)?;

    let bytes: i64 = plan.loads.iter().map(|load| load.ty.max_bytes).sum();
    let sides: Vec<i64> =
        SIDES.into_iter().filter(|side| bytes * side * (side + 1) <= SHARED_BYTES).collect();
    require!(!sides.is_empty(), "the tiles would not fit in shared memory");
    // Narrow elements take more of them in flight to keep memory busy.
    let (default_side, default_rows) = match plan.loads.iter().map(|load| load.ty.bytes).sum() {
        ..4_i64 if sides.len() > 1 => (SIDES[1], ROWS[0]),
        _ => (SIDES[0], DEFAULT_ROWS),
    };
    let side = draft.constant(
        &["TILE", "TILE_SIDE", "TILE_EDGE"],
        default_side,
        "rows and columns of a tile",
    );
    let rows =
        draft.constant(&["PASS_ROWS"], default_rows, "rows of a tile that a block moves at once");
    draft.helper(Code::from_iter([format!(
        "static_assert({side} % {rows} == 0, \"a tile takes whole passes\");"
    )]));
    draft.tune(&side, sides);
    draft.tune(&rows, ROWS);
    domain.launch(&[(side.as_str(), default_side); 2], &[&side, &rows])?;

    let mut code = Code::from_iter([
        "// The extra column puts the elements of each column in different banks.",
    ]);
    let (mut arrays, mut tiles) = (Vec::new(), Vec::new());
    for load in &plan.loads {
        let array = analysis.array_name(&analysis.array(load.place)?);
        let own = format!("{}_tile", analysis.stem(load.place)?);
        let tile = draft.names.local(&[if plan.loads.len() == 1 { "tile" } else { &own }, &own]);
        code.line(format!("__shared__ {} {tile}[{side}][{side} + 1];", load.ty.text));
        arrays.push(array);
        tiles.push(tile);
    }

    let mut copier = Copier::of_frame(&draft, &frame);
    let pass = draft.names.local(&["r", "pass", "tile_row"]);
    let row = format!("{pass} + threadIdx.y");
    let passes = format!("for (int {pass} = 0; {pass} < {side}; {pass} += {rows})");
    // In the first half `threadIdx.x` walks the loads' index, and in the second the stores'.
    for half in 0..2 {
        let mut inner = copier.child();
        let guard = domain.guard(&mut inner)?;
        let mut body = Code::default();
        if half == 0 {
            for (load, tile) in plan.loads.iter().zip(&tiles) {
                let value = inner.expression(load.place)?;
                body.line(format!(
                    "{tile}[{row}][threadIdx.x] = ({guard}) ? {value} : {};",
                    load.ty.zero
                ));
            }
        } else {
            for (load, tile) in plan.loads.iter().zip(&tiles) {
                inner.replace(&load.occurrences, &format!("{tile}[threadIdx.x][{row}]"));
            }
            let mut steps = Code::default();
            for step in &frame.steps {
                steps.append(inner.statement(step)?);
            }
            body.append(domain.guard_comments()).block(format!("if ({guard})"), steps);
            code.line("__syncthreads();");
        }
        let mut given = [0, 1].map(|axis| {
            let within = if axis == half { "threadIdx.x" } else { &row };
            (plan.indices[axis].variable, format!("{} + {within}", domain.block_start(axis, &side)))
        });
        given.sort();
        let mut each = inner.declare(&given, |id| domain.is_per_thread(id))?;
        copier.absorb(inner);
        each.append(body);
        code.gap().line("#pragma unroll").block(&passes, each);
    }

    let mut body = copier.declare(&domain.block_indices(), |_| true)?;
    body.gap().append(code);
    let title = format!("transpose {} through a padded shared tile", list(&arrays));
    Ok(draft.with_body(title, &format!("{side} * {rows}"), &body))
}
