//! Gives each thread a vector of neighbouring elements, which it loads and stores at once.

mod legality;
mod streams;

use warpsmith_extractor::syntax::VariableId;

use super::analysis::{Analysis, Frame, Index, list};
use super::emit::{Code, Copier, Draft, Lanes, Vectors, WARP_LANES, index_type, plus};
use super::{Attempt, Proposal};
use legality::Vectorization;
use streams::Stream;

/// Fewer rows than this are not worth an axis of the block.
const MIN_ROWS: i64 = 8;

/// The names in the new kernel.
struct Writer<'a> {
    draft: &'a Draft<'a>,
    frame: &'a Frame<'a>,
    plan: &'a Vectorization<'a>,
    lanes: Lanes<'a>,
    /// Values of the index in a thread, and a counter for them.
    width: String,
    nth: String,
    /// The thread's first value of the index.
    first: String,
}

pub(super) fn propose(draft: Draft<'_>) -> Attempt<Proposal> {
    let draft = draft.without_grid_stride();
    let analysis = draft.analysis;
    let frame = Frame::unsplit(analysis)?;
    let plan = legality::check(analysis, &frame)?;
    if plan.streams.needs_distinct_arrays {
        draft.assume(analysis.assume_no_overlap()?);
    }
    let others = frame.indices.iter().filter(|index| index.variable != plan.index.variable);
    let rows = others.filter(|it| analysis.active_count(it) >= MIN_ROWS).min_by_key(|it| it.axis);
    let vectors_in_row = analysis.active_count(&plan.index) / plan.streams.width;
    let lanes = (vectors_in_row.min(WARP_LANES) as u64).next_power_of_two() as i64;
    let indices: Vec<Index> = [plan.index].into_iter().chain(rows.copied()).collect();
    let lanes = Lanes::new(&draft, &frame, indices, lanes)?;

    let name = &analysis.kernel[plan.index.variable].name;
    let meaning = format!("neighbouring values of {name} in a thread");
    let width =
        draft.constant(&["WIDTH", "VECTOR_WIDTH", "VECTOR_LENGTH"], plan.streams.width, &meaning);
    let span = lanes.launch(&draft, 0, (&width, plan.streams.width))?;
    let (nth, first) =
        (draft.names.local(&["e", "nth"]), draft.names.local(&[&format!("first_{name}")]));
    let writer = Writer { draft: &draft, frame: &frame, plan: &plan, lanes, width, nth, first };
    let body = writer.body(&span)?;

    let mut arrays = Vec::new();
    for stream in &plan.streams.vectors {
        let array = analysis.array_name(&analysis.array(stream.anchor)?);
        arrays.extend((!arrays.contains(&array)).then_some(array));
    }
    let title = format!("vectorize the accesses to {}", list(&arrays));
    Ok(draft.with_body(title, &writer.lanes.bounds(), &body))
}

/// Whether vectors apply, and leave no access that differs between neighbours scalar.
pub(super) fn serves_every_access<'a>(analysis: &Analysis<'a>, frame: &Frame<'a>) -> bool {
    legality::check(analysis, frame).is_ok_and(|plan| {
        let is_shared = |place| {
            analysis.is_computable(place, &[]) && !analysis.depends_on(place, plan.index.variable)
        };
        plan.streams.scalars.iter().all(|access| is_shared(access.place))
    })
}

impl<'a> Writer<'a> {
    fn index(&self) -> VariableId {
        self.plan.index.variable
    }

    fn body(&self, span: &str) -> Attempt<Code> {
        let Self { draft, frame, lanes, width, nth, first, .. } = self;
        let (analysis, names) = (draft.analysis, &draft.names);
        let vectors = Vectors::declare(draft, width);
        let is_aligned = vectors.alignment_test();
        let mut copier = Copier::of_frame(draft, frame);
        let (ty, block_start) =
            (index_type(analysis.kernel, self.index()), lanes.domain.block_start(0, span));

        // The addresses of the vectors, in variables that leave the author's names to the loops.
        let mut at_first = copier.child();
        let mut moved = Vec::new();
        for stream in &self.plan.streams.vectors {
            moved.extend(at_first.float_definitions(stream.anchor));
        }
        moved.extend(
            analysis
                .kernel
                .variable_ids()
                .filter(|&id| frame.defines(analysis, id) && self.varies(id)),
        );
        for &id in moved.iter().filter(|&&id| id != self.index()) {
            at_first.rename(id, names.local(&[&format!("first_{}", analysis.kernel[id].name)]));
        }
        at_first.rename(self.index(), first.clone());
        let address = |stream: &Stream<'a>| at_first.address(stream.anchor);
        let addresses =
            self.plan.streams.vectors.iter().map(address).collect::<Attempt<Vec<_>>>()?;
        at_first.variable(self.index());
        let given = [(self.index(), format!("{block_start} + threadIdx.x * {width}"))];
        let mut code = at_first.declare(&given, |id| moved.contains(&id))?;
        copier.absorb(at_first);

        let aligned = names.local(&["aligned", "all_aligned"]);
        let tests: Vec<_> =
            addresses.iter().map(|address| format!("{is_aligned}({address})")).collect();
        let whole = self.whole_guard(&mut copier, &ty, &mut code)?;
        code.joined(&format!("const bool {aligned} = "), &tests, " &&", ";").gap();
        let mut fast = self.vector_path(&mut copier, &vectors, &addresses)?;
        fast.line("return;");
        code.append(lanes.domain.guard_comments());
        code.block(format!("if ({aligned} && {whole})"), fast).gap();

        let value = format!(
            "{aligned} ? {first} + {nth} : {block_start} + {nth} * {} + threadIdx.x",
            lanes.threads[0]
        );
        let each = self.each_value(&mut copier, value, |inner| {
            let (guard, mut code) = (lanes.domain.guard(inner)?, Code::default());
            code.block(format!("if ({guard})"), inner.statements(&frame.steps)?);
            Ok(code)
        })?;
        code.line(
            "// The edges go one by one. So do misaligned arrays, with the threads taking turns.",
        );
        code.line("#pragma unroll 1");
        code.block(format!("for (int {nth} = 0; {nth} < {width}; {nth}++)"), each);

        let mut body = copier.declare(&lanes.other_indices(0), |_| true)?;
        body.append(code);
        Ok(body)
    }

    /// The test that the guard holds for all of the thread's values.
    fn whole_guard(&self, copier: &mut Copier<'a>, ty: &str, code: &mut Code) -> Attempt<String> {
        let name = &self.draft.analysis.kernel[self.index()].name;
        let last = self.draft.names.local(&[&format!("last_{name}")]);
        code.line(format!("const {ty} {last} = {} + ({} - 1);", self.first, self.width));
        let mut inner = copier.child();
        inner.rename(self.index(), last.clone());
        inner.replace(&self.plan.at_first, &self.first);
        inner.replace(&self.plan.at_last, &last);
        let guard = self.lanes.domain.guard(&mut inner)?;
        inner.forget(self.index());
        copier.absorb(inner);
        Ok(guard)
    }

    fn vector_path(
        &self,
        copier: &mut Copier<'a>,
        vectors: &Vectors<'a>,
        addresses: &[String],
    ) -> Attempt<Code> {
        let Self { draft, width, nth, .. } = self;
        let streams = &self.plan.streams.vectors;
        let load =
            if streams.iter().any(|it| it.is_loaded) { vectors.load() } else { String::new() };
        let store =
            if streams.iter().any(|it| it.is_stored) { vectors.store() } else { String::new() };
        let [mut code, mut loads, mut stores] = [(); 3].map(|()| Code::default());
        let mut inner = copier.child();
        for (stream, address) in streams.iter().zip(addresses) {
            let stem = draft.analysis.stem(stream.anchor)?;
            let values = draft.names.local(&[&format!("{stem}_values")]);
            let [before, after] = stream.halo;
            let length = plus(&times(stream.stride, width), before + after);
            code.line(format!("{} {values}[{length}];", stream.ty.text));
            for part in 0..stream.stride {
                let shift =
                    if part == 0 { String::new() } else { format!(" + {}", times(part, width)) };
                let (own, memory) = (plus(&values, before) + &shift, format!("{address}{shift}"));
                if stream.is_loaded {
                    loads.line(format!("{load}({own}, {memory});"));
                }
                if stream.is_stored {
                    stores.line(format!("{store}({memory}, {own});"));
                }
            }
            let edges = (-before..0).map(|at| ((at + before).to_string(), at.to_string()));
            for (own, at) in
                edges.chain((0..after).map(|at| (plus(width, before + at), plus(width, at))))
            {
                loads.line(format!("{values}[{own}] = ({address})[{at}];"));
            }
            for &(place, offset) in &stream.occurrences {
                inner.replace(
                    &[place],
                    &format!("{values}[{}]", plus(&times(stream.stride, nth), before + offset)),
                );
            }
        }
        let value = format!("{} + {nth}", self.first);
        let each =
            self.each_value(&mut inner, value, |inner| inner.statements(&self.frame.steps))?;
        copier.absorb(inner);
        code.append(loads).unrolled(nth, width, each).append(stores);
        Ok(code)
    }

    /// What `print` gives, after the variables that it needs when the index is `value`.
    fn each_value(
        &self,
        copier: &mut Copier<'a>,
        value: String,
        print: impl FnOnce(&mut Copier<'a>) -> Attempt<Code>,
    ) -> Attempt<Code> {
        let mut inner = copier.child();
        let steps = print(&mut inner)?;
        let mut code = inner.declare(&[(self.index(), value)], |id| self.varies(id))?;
        copier.absorb(inner);
        code.append(steps);
        Ok(code)
    }

    fn varies(&self, id: VariableId) -> bool {
        self.frame.varies_with(self.draft.analysis, id, self.index())
    }
}

fn times(factor: i64, value: &str) -> String {
    if factor == 1 { value.to_owned() } else { format!("{factor} * {value}") }
}
