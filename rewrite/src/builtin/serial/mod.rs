//! Speeds up a loop whose iterations have to stay in order, such as a running sum or a sweep.
//!
//! The loop goes in groups of iterations, whose loads are made together. What an iteration takes
//! from the one before stays in a register.

mod ahead;
mod legality;
mod staged;

use warpsmith_extractor::syntax::{Expression, VariableId};

use super::analysis::{Frame, Index, sequence};
use super::emit::{Code, Copier, Domain, Draft, Phases, index_type};
use super::{Attempt, Proposal};
use crate::Move;
use legality::{Plan, Stream};

pub(super) fn propose_ahead(draft: Draft<'_>) -> Attempt<Proposal> {
    let draft = draft.without_grid_stride();
    let frame = Frame::of(draft.analysis)?;
    let plan = legality::check(draft.analysis, &frame)?;
    let streams = plan.streams.iter().filter(|it| it.is_loaded || !it.previous.is_empty());
    ahead::write(Writer::new(&draft, &frame, &plan, streams.collect(), "ahead")?)
}

pub(super) fn propose_staged(draft: Draft<'_>) -> Attempt<Proposal> {
    let draft = draft.without_grid_stride();
    let frame = Frame::of(draft.analysis)?;
    let plan = legality::check(draft.analysis, &frame)?;
    let streams = staged::rows(draft.analysis, &frame, &plan, lead(&frame)?)?;
    staged::write(Writer::new(&draft, &frame, &plan, streams, "tile")?)
}

/// The index that the lanes keep.
fn lead<'a>(frame: &Frame<'a>) -> Attempt<Index<'a>> {
    let lead = frame.indices.iter().copied().max_by_key(Index::follows_lanes);
    lead.ok_or_else(|| "the threads have no index".to_owned())
}

/// What the two forms print alike.
struct Writer<'a> {
    draft: &'a Draft<'a>,
    frame: &'a Frame<'a>,
    plan: &'a Plan<'a>,
    lead: Index<'a>,
    domain: Domain<'a>,
    copier: Copier<'a>,
    phases: Phases<'a>,
    buffers: Vec<Buffer<'a>>,
    /// The counter's value at the start of a group.
    start: String,
    /// The position within a group.
    turn: String,
}

/// Where a stream's elements wait for their turn.
struct Buffer<'a> {
    stream: &'a Stream<'a>,
    name: String,
    /// The register for the last iteration's element.
    previous: Option<String>,
}

impl<'a> Writer<'a> {
    fn new(
        draft: &'a Draft<'a>,
        frame: &'a Frame<'a>,
        plan: &'a Plan<'a>,
        streams: Vec<&'a Stream<'a>>,
        suffix: &str,
    ) -> Attempt<Self> {
        let (analysis, names, lead) = (draft.analysis, &draft.names, lead(frame)?);
        require!(!streams.is_empty(), "the loop loads nothing that could be loaded sooner");
        draft.assume(analysis.assume_no_overlap()?);
        draft.assume(plan.assumptions.clone());
        let mut buffers = Vec::new();
        for stream in streams {
            let stem = analysis.stem(stream.place)?;
            let name = names.local(&[&format!("{stem}_{suffix}"), &format!("{stem}_other")]);
            let is_kept = !stream.previous.is_empty();
            let previous = is_kept.then(|| names.local(&[&format!("{stem}_last")]));
            if is_kept && draft.allows(Move::Scalar) {
                draft.makes(Move::Scalar);
            }
            buffers.push(Buffer { stream, name, previous });
        }
        let mut copier = Copier::of_frame(draft, frame);
        let is_fixed = |value| analysis.is_fixed(value, &[]);
        let phases = Phases::new(draft, (frame, &plan.nest), &mut copier, "", is_fixed)?;
        let counter = &analysis.kernel[plan.nest.counted.counter].name;
        let start = names.local(&[&format!("{counter}_start")]);
        let turn = names.local(&["turn", "step"]);
        let domain = Domain::new(draft, frame, &[lead])?;
        Ok(Self { draft, frame, plan, lead, domain, copier, phases, buffers, start, turn })
    }

    fn counter(&self) -> VariableId {
        self.plan.nest.counted.counter
    }

    fn name(&self, id: VariableId) -> &'a str {
        &self.draft.analysis.kernel[id].name
    }

    /// The declarations of all that lives from one iteration to the next.
    fn registers(&mut self) -> Attempt<Code> {
        let mut code = Code::default();
        for register in &self.phases.registers {
            let value = register.initial.map(|it| self.copier.operand(it, ",")).transpose()?;
            let value = value.unwrap_or_else(|| register.ty.zero.clone());
            let text = format!("{} {} = {value};", register.ty.text, register.name);
            code.append(self.phases.declaration(&self.copier, register, &text));
        }
        for Buffer { stream: Stream { ty, .. }, previous, .. } in &self.buffers {
            code.append(
                previous.iter().map(|it| format!("{} {it} = {};", ty.text, ty.zero)).collect(),
            );
        }
        Ok(code)
    }

    /// What `print` gives, after the declarations that it alone needs.
    fn nested(
        &mut self,
        given: &[(VariableId, String)],
        print: impl FnOnce(&Self, &mut Copier<'a>) -> Attempt<Code>,
    ) -> Attempt<Code> {
        let analysis = self.draft.analysis;
        let mut inner = self.copier.child();
        let code = print(self, &mut inner)?;
        let takes_other_row = given.iter().any(|(id, _)| *id == self.lead.variable);
        let is_local = |id| {
            let is_shared =
                self.frame.defines(analysis, id) || analysis.usage(id).adjustment.is_some();
            !is_shared || (takes_other_row && self.domain.is_per_thread(id))
        };
        let mut whole = inner.declare(given, is_local)?;
        self.copier.absorb(inner);
        whole.append(code);
        Ok(whole)
    }

    /// The steps before the loop, and the loads of what its first iteration takes from memory.
    fn before(&mut self) -> Attempt<Code> {
        let mut code = self.nested(&[], |this, copier| this.phases.before(copier))?;
        if self.buffers.iter().all(|buffer| buffer.previous.is_none()) {
            return Ok(code);
        }
        let counted = &self.plan.nest.counted;
        let first = [(counted.counter, self.copier.operand(counted.lower, ",")?)];
        let loads = self.nested(&first, |this, copier| {
            let kept =
                this.buffers.iter().filter_map(|it| Some((it.previous.as_ref()?, it.stream)));
            kept.map(|(name, it)| Ok(format!("{name} = {};", copier.unreplaced(it.previous[0])?)))
                .collect()
        })?;
        code.block(format!("if ({})", self.copier.loop_runs(counted, true)?), loads);
        Ok(code)
    }

    fn after(&mut self) -> Attempt<Code> {
        self.nested(&[], |this, copier| this.phases.after(copier))
    }

    /// The counter's value at a position in the group.
    fn counter_at(&self, position: &str) -> (VariableId, String) {
        (self.counter(), format!("{} + {position}", self.start))
    }

    fn in_loop(&self, copier: &mut Copier<'a>) -> Attempt<String> {
        let counter = copier.variable(self.counter());
        copier.within(&counter, self.plan.nest.counted.limit)
    }

    /// A group's iterations, with each stream's element at `subscript` in its buffer.
    fn turns(&mut self, size: &str, subscript: &str, stores: bool) -> Attempt<Code> {
        let turn = self.nested(&[self.counter_at(&self.turn)], |this, copier| {
            let mut last = Code::default();
            for Buffer { stream, name, previous } in &this.buffers {
                let element = format!("{name}{subscript}");
                if stores && stream.is_stored {
                    last.line(format!("{} = {element};", copier.unreplaced(stream.place)?));
                }
                copier.replace(&stream.occurrences, &element);
                if let Some(previous) = previous {
                    copier.replace(&stream.previous, previous);
                    last.line(format!("{previous} = {element};"));
                }
            }
            let mut body = copier.statements(&sequence(this.plan.nest.counted.body))?;
            body.append(last);
            let mut code = Code::default();
            code.block(format!("if ({})", this.in_loop(copier)?), body);
            Ok(code)
        })?;
        let mut code = Code::default();
        code.unrolled(&self.turn, size, turn);
        Ok(code)
    }

    /// The loop over groups of `size` iterations, with the original loop's comments.
    fn groups(&mut self, size: &str, body: Code) -> Attempt<Code> {
        let (counted, start) = (&self.plan.nest.counted, &self.start);
        let ty = index_type(self.draft.analysis.kernel, counted.counter);
        let lower = self.copier.operand(counted.lower, ",")?;
        let in_loop = self.copier.within(start, counted.limit)?;
        let mut code = self.draft.comments.above(counted.statement.span);
        code.block(format!("for ({ty} {start} = {lower}; {in_loop}; {start} += {size})"), body);
        Ok(code)
    }

    /// Ends with `work`, after the indices, in blocks of `threads`.
    fn finish(mut self, title: String, threads: &str, work: Code) -> Attempt<Proposal> {
        let (draft, analysis) = (self.draft, self.draft.analysis);
        let own = format!("{} + threadIdx.x", self.domain.block_start(0, threads));
        let given = [vec![(self.lead.variable, own)], self.domain.block_indices()].concat();
        let mut code = self.copier.declare(&given, |_| true)?;
        code.append(self.domain.guard_comments()).append(work);

        // The loads that stay in the loop can then pass its stores.
        let is_buffered = |place: &Expression| {
            let mut all = self.buffers.iter().flat_map(|it| &it.stream.occurrences);
            all.any(|it| std::ptr::eq(*it, place))
        };
        let mut inputs = analysis.accesses(self.plan.nest.counted.body);
        inputs.retain(|access| analysis.is_input(access.place) && !is_buffered(access.place));
        draft
            .restrict(inputs.iter().filter_map(|it| Some(analysis.array(it.place).ok()?.variable)));
        Ok(draft.with_body(title, threads, &code))
    }
}
