//! Prints a team's work, stage by stage.

use warpsmith_extractor::syntax::{
    Expression, ExpressionKind as Kind, Statement, StatementKind, TypeKind,
};

use super::folds::{Fold, Home};
use super::legality::{Plan, Split, Stage, Unordered};
use super::team::Team;
use crate::builtin::Attempt;
use crate::builtin::analysis::{Access, Combine, Frame, assignment, is_loop, is_zero, sequence};
use crate::builtin::emit::{Code, Copier, Draft, ValueType, index_type};

/// Which threads run a piece of code.
#[derive(Clone, Copy, PartialEq)]
enum Runners {
    /// Also those of a column beyond the guard, which have to reach the barriers.
    All,
    InRange,
    First,
}

pub(super) struct Writer<'s, 'a> {
    draft: &'a Draft<'a>,
    frame: &'a Frame<'a>,
    plan: &'s Plan<'a>,
    team: &'s Team<'a>,
    copier: &'s mut Copier<'a>,
    /// The variable that holds the guard, if the work is not already within it.
    in_range: Option<String>,
    /// The registers of the held elements.
    held: Vec<String>,
    unordered: Unordered,
    pieces: Vec<(Runners, Code)>,
}

impl<'s, 'a> Writer<'s, 'a> {
    pub(super) fn new(
        draft: &'a Draft<'a>,
        frame: &'a Frame<'a>,
        plan: &'s Plan<'a>,
        team: &'s Team<'a>,
        copier: &'s mut Copier<'a>,
        in_range: Option<String>,
    ) -> Attempt<Self> {
        let (held, unordered, pieces) = Default::default();
        let mut writer =
            Self { draft, frame, plan, team, copier, in_range, held, unordered, pieces };
        for (at, held) in plan.held.iter().enumerate() {
            let is_sum = |fold: &Fold| {
                fold.combine == Combine::Add && matches!(fold.home, Home::Held(own) if own == at)
            };
            let name =
                writer.name(held.place, plan.splits().flat_map(|it| &it.folds).any(is_sum))?;
            writer.copier.replace(&held.occurrences, &name);
            writer.held.push(name);
        }
        Ok(writer)
    }

    pub(super) fn write(mut self) -> Attempt<Code> {
        let (analysis, plan) = (self.draft.analysis, self.plan);
        for (position, (stage, &step)) in plan.stages.iter().zip(&self.frame.steps).enumerate() {
            match stage {
                Stage::Split(split) => self.split(stage, split, step)?,
                Stage::First => {
                    // A barrier between two such steps would part a variable from its uses.
                    let stages = plan.stages[position..].iter().zip(&self.frame.steps[position..]);
                    let run = stages.take_while(|(it, _)| matches!(it, Stage::First));
                    let accesses: Vec<_> = run.flat_map(|(_, it)| analysis.accesses(it)).collect();
                    self.order(stage, &accesses)?;
                    let code = self.copier.statement(step)?;
                    self.push(Runners::First, code);
                }
                Stage::Everyone => {
                    self.order(stage, &analysis.accesses(step))?;
                    self.everyone(position, step)?;
                }
            }
        }
        for (held, name) in plan.held.iter().zip(self.held.clone()) {
            let store = format!("{} = {name};", self.copier.unreplaced(held.place)?);
            self.push(Runners::First, Code::from_iter([store]));
        }
        let mut code = Code::default();
        for (runners, piece) in self.pieces {
            let is_first = format!("{} == 0", self.team.rank);
            match (runners, &self.in_range) {
                (Runners::First, None) => code.block(format!("if ({is_first})"), piece),
                (Runners::First, Some(guard)) => {
                    code.block(format!("if ({guard} && {is_first})"), piece)
                }
                (Runners::InRange, Some(guard)) => code.block(format!("if ({guard})"), piece),
                _ => code.append(piece),
            };
        }
        Ok(code)
    }

    fn push(&mut self, runners: Runners, code: Code) {
        match self.pieces.last_mut() {
            _ if code.is_empty() => {}
            Some((last, piece)) if *last == runners => _ = piece.append(code),
            _ => self.pieces.push((runners, code)),
        }
    }

    fn order(&mut self, stage: &Stage<'a>, accesses: &[Access<'a>]) -> Attempt<()> {
        if self.unordered.add(self.draft.analysis, self.plan, stage, accesses)? {
            self.push(Runners::All, Code::from_iter([self.team.barrier()]));
        }
        Ok(())
    }

    fn name(&self, place: &'a Expression, is_sum: bool) -> Attempt<String> {
        let array = self.draft.analysis.stem(place)?;
        let own = format!("{array}_{}", if is_sum { "sum" } else { "value" });
        let is_alone = self.plan.splits().map(|split| split.folds.len()).sum::<usize>() == 1;
        let wishes = ["sum", &own];
        Ok(self.draft.names.local(&wishes[usize::from(!(is_sum && is_alone))..]))
    }

    /// Variables must outlive the guard's blocks, so a value that loads is guarded on its own.
    fn everyone(&mut self, position: usize, step: &'a Statement) -> Attempt<()> {
        let kernel = self.draft.analysis.kernel;
        if let Some(at) = self.plan.held.iter().position(|held| held.first == position) {
            let held = &self.plan.held[at];
            let (ty, value) = (ValueType::of(kernel, held.place)?, self.guarded(held.value)?);
            let code =
                self.copier.commented(step, &format!("{} {} = {value};", ty.text, self.held[at]));
            self.push(Runners::All, code);
            return Ok(());
        }
        let values = match (&step.kind, assignment(step)) {
            (StatementKind::Declaration(_), _) => step.own_expressions(),
            (_, Some((_, value))) => vec![value],
            _ => Vec::new(),
        };
        for &value in &values {
            if self.needs_guard(&value.nodes()) && !self.is_definition(value) {
                let text = self.guarded(value)?;
                self.copier.replace(&[value], &text);
            }
        }
        let may_hang = step.statements().into_iter().any(is_loop);
        let is_guarded = values.is_empty() && (may_hang || self.needs_guard(&step.expressions()));
        let code = self.copier.statement(step)?;
        self.push(if is_guarded { Runners::InRange } else { Runners::All }, code);
        Ok(())
    }

    fn is_definition(&self, value: &'a Expression) -> bool {
        let analysis = self.draft.analysis;
        analysis.kernel.variable_ids().any(|id| {
            self.frame.defines(analysis, id)
                && analysis.meaning(id).is_some_and(|it| std::ptr::eq(it, value))
        })
    }

    fn needs_guard(&self, nodes: &[&'a Expression]) -> bool {
        let held = || self.plan.held.iter().flat_map(|held| &held.occurrences);
        let is_risky = |node: &&'a Expression| {
            let mut accesses = self.draft.analysis.accesses_in(node).into_iter();
            accesses.any(|access| !held().any(|it| std::ptr::eq(*it, access.place)))
                && !matches!(node.kind, Kind::AddressOf)
        };
        self.in_range.is_some() && nodes.iter().any(is_risky)
    }

    fn guarded(&mut self, value: &'a Expression) -> Attempt<String> {
        let Some(guard) = self.in_range.clone().filter(|_| self.needs_guard(&value.nodes())) else {
            return self.copier.operand(value, ",");
        };
        let otherwise = match value.ty.kind {
            TypeKind::Pointer => "nullptr".to_owned(),
            _ if value.ty.is_number() || value.ty.name == "bool" => "0".to_owned(),
            _ => ValueType::of(self.draft.analysis.kernel, value)?.zero,
        };
        Ok(format!("{guard} ? {} : {otherwise}", self.copier.operand(value, "||")?))
    }

    fn split(&mut self, stage: &Stage<'a>, split: &Split<'a>, step: &'a Statement) -> Attempt<()> {
        let kernel = self.draft.analysis.kernel;
        self.order(stage, &split.accesses)?;
        let mut in_loop = self.copier.child();
        let mut shares = Vec::new();
        for fold in &split.folds {
            let (total, ty) = match fold.home {
                Home::Variable(id) => {
                    (self.copier.variable(id), ValueType::of_variable(kernel, id))
                }
                Home::Held(at) => (self.held[at].clone(), ValueType::of(kernel, fold.uses[0])),
                Home::Memory(place) => (self.name(place, true)?, ValueType::of(kernel, place)),
            };
            let share = match fold.home {
                Home::Variable(_) | Home::Held(_) if !fold.is_fresh => {
                    self.draft.names.local(&[&format!("{total}_part")])
                }
                _ => total.clone(),
            };
            if !fold.is_fresh {
                let ty = ty?;
                self.push(
                    Runners::All,
                    Code::from_iter([format!("{} {share} = {};", ty.text, ty.zero)]),
                );
                in_loop.replace(&fold.uses, &share);
            }
            shares.push((total, share));
        }
        let code = self.around(&mut in_loop, split, step)?;
        self.copier.absorb(in_loop);
        self.push(Runners::InRange, code);

        for (fold, (total, share)) in split.folds.iter().zip(&shares) {
            let operator = if total == share { "=" } else { "+=" };
            let line = format!("{total} {operator} {};", self.team.combined(fold.combine, share));
            self.push(Runners::All, Code::from_iter([line]));
            if self.team.combines_at_barrier() {
                self.unordered.clear();
            }
        }
        for (fold, (total, _)) in split.folds.iter().zip(&shares) {
            if let Home::Memory(place) = fold.home {
                self.order(
                    &Stage::First,
                    &[Access { place, is_write: true, is_conditional: false }],
                )?;
                let code = self.add_to_memory(split, step, place, total)?;
                self.push(Runners::First, code);
            }
        }
        Ok(())
    }

    /// An element that the original may not touch may not exist.
    fn add_to_memory(
        &mut self,
        split: &Split<'a>,
        step: &'a Statement,
        place: &'a Expression,
        total: &str,
    ) -> Attempt<Code> {
        let (analysis, counted) = (self.draft.analysis, &split.counted);
        let key = analysis.key(place);
        let surely_uses = |statement: &'a Statement| {
            let mut accesses = analysis.accesses(statement).into_iter();
            accesses.any(|access| !access.is_conditional && analysis.key(access.place) == key)
        };
        let in_every_turn = std::ptr::eq(step, counted.statement) && surely_uses(counted.body);
        let add = Code::from_iter([format!("{} += {total};", self.copier.unreplaced(place)?)]);
        let is_fixed = analysis.is_computable(place, &[]);
        if (is_fixed && self.frame.steps.iter().any(|step| surely_uses(step)))
            || (in_every_turn && self.frame.implies_trips(analysis, counted))
        {
            return Ok(add);
        }
        let test = if in_every_turn {
            self.copier.loop_runs(counted, true)?
        } else {
            format!("{total} != 0")
        };
        let mut code = Code::default();
        code.block(format!("if ({test})"), add);
        Ok(code)
    }

    /// `statement`, with the split loop in it dealt out.
    fn around(
        &self,
        copier: &mut Copier<'a>,
        split: &Split<'a>,
        statement: &'a Statement,
    ) -> Attempt<Code> {
        if std::ptr::eq(statement, split.counted.statement) {
            return self.dealt_out(copier, split);
        }
        if !statement.span.contains(split.counted.statement.span) {
            return copier.statement(statement);
        }
        let mut inside = Code::default();
        let body = match &statement.kind {
            StatementKind::For(parts) => &parts.body,
            StatementKind::If { then, .. } => then,
            _ => statement,
        };

        for step in sequence(body) {
            inside.append(self.around(copier, split, step)?);
        }
        copier.with_inside(statement, body, inside)
    }

    fn dealt_out(&self, outer: &mut Copier<'a>, split: &Split<'a>) -> Attempt<Code> {
        let (kernel, counted, team) = (self.draft.analysis.kernel, &split.counted, self.team);
        let mut code = self.draft.comments.above(counted.statement.span);
        let mut copier = outer.child();
        let mut body = Code::default();
        for step in sequence(counted.body) {
            body.append(copier.statement(step)?);
        }
        let counter = copier.variable(counted.counter);
        copier.forget(counted.counter);
        outer.absorb(copier);
        let mut start = team.rank.to_owned();
        if !is_zero(counted.lower) {
            // A negative start would wrap around in 32 bits before it is widened.
            let is_widened = kernel[counted.counter].ty.bytes() > counted.lower.ty.bytes();
            let cast = if is_widened { "(int)" } else { "" };
            start = format!("{} + {cast}{start}", outer.operand(counted.lower, "<<")?);
        }
        let (ty, in_range) =
            (index_type(kernel, counted.counter), outer.within(&counter, counted.limit)?);
        code.line(format!("#pragma unroll {}", team.unroll));
        code.block(
            format!("for ({ty} {counter} = {start}; {in_range}; {counter} += {})", team.size),
            body,
        );
        Ok(code)
    }
}
