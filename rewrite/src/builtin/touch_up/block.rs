//! Launches a kernel of independent threads in blocks of a better size and shape.

use crate::Move;
use crate::builtin::analysis::{Form, Frame};
use crate::builtin::emit::{AXES, Domain, Draft, Edits, MULTIPROCESSORS, WARP_LANES};
use crate::builtin::{Attempt, Proposal};

const USUAL_THREADS: i64 = 256;

pub(crate) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    // A grid-stride loop stays in the text, where it is right on any grid.
    let draft = draft.without_grid_stride();
    let analysis = draft.analysis;
    let frame = Frame::unsplit(analysis)?;
    let mut indices = frame.indices.clone();
    indices.sort_by_key(|index| index.axis);
    require!(!indices.is_empty(), "the threads have no index");
    for (axis, index) in indices.iter().enumerate() {
        let name = &analysis.kernel[index.variable].name;
        require!(
            index.axis == axis && matches!(index.form, Form::Global { width: None }),
            "{name} takes the block's shape for granted"
        );
        require!(analysis.is_covered(index), "the grid, and no guard, ends {name}");
    }

    // A small launch gets small blocks, so that they reach more multiprocessors.
    let share = (frame.element_count(analysis) / MULTIPROCESSORS).clamp(WARP_LANES, USUAL_THREADS);
    let threads = 1 << share.ilog2();
    let columns = analysis.active_count(&indices[0]).clamp(1, WARP_LANES) as u64;
    let width = columns.next_power_of_two() as i64;
    let shape = if indices.len() == 1 { vec![threads] } else { vec![width, threads / width] };
    let old = analysis.launch.block.map(i64::from);
    let old_threads: i64 = old.iter().product();
    let is_good = old_threads % WARP_LANES == 0
        && (threads / 2..=threads * 2).contains(&old_threads)
        && old[0] * 2 >= width
        && frame.ignored_axes(analysis).is_empty()
        && analysis.parallelized.is_empty();
    require!(!is_good || draft.is_asked_for(Move::Block), "the blocks have a good shape already");

    let domain = Domain::new(&draft, &frame, &indices[..shape.len()])?;
    let mut names = Vec::new();
    for (axis, &size) in shape.iter().enumerate() {
        let letter = AXES[axis].to_uppercase();
        let index = &analysis.kernel[indices[axis].variable].name;
        names.push(draft.constant(
            &[&format!("THREADS_{letter}"), &format!("BLOCK_THREADS_{letter}")],
            size,
            &format!("threads of a block along {index}"),
        ));
    }
    let last = shape[shape.len() - 1];
    let halved = (threads > WARP_LANES).then_some(last / 2);
    draft.tune(&names[shape.len() - 1], [last, last * 2].into_iter().chain(halved));
    let block: Vec<_> = names.iter().map(String::as_str).collect();
    let per_block: Vec<_> = block.iter().copied().zip(shape.iter().copied()).collect();
    domain.launch(&per_block, &block)?;
    let mut edits = Edits::default();
    draft.bound_launch(&mut edits, &names.join(" * "));
    Ok(draft.with_edits("reshape the blocks, and declare their size".to_owned(), edits))
}
