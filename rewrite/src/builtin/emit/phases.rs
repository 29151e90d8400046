//! Prints what comes before and after a nest's loop, once barriers separate the three.

use warpsmith_extractor::syntax::{Expression, Statement, StatementKind, VariableId};

use super::{Code, Copier, Draft, ValueType};
use crate::builtin::Attempt;
use crate::builtin::analysis::{Cell, Combine, Frame, Nest, Start, assignment, declared_by};

pub(crate) struct Phases<'a> {
    frame: &'a Frame<'a>,
    nest: &'a Nest<'a>,
    /// The carried variables, then the cells.
    pub registers: Vec<Register<'a>>,
}

/// A value that lives across the barriers.
pub(crate) struct Register<'a> {
    pub name: String,
    pub ty: ValueType,
    /// Its first value, if the caller is to set that when declaring it.
    pub initial: Option<&'a Expression>,
    /// How the code refers to it.
    text: String,
    /// The statement that set `initial`, or declared the variable.
    origin: Option<&'a Statement>,
}

impl<'a> Phases<'a> {
    /// Makes `copier` refer to each register by its name and `subscript`.
    pub(crate) fn new(
        draft: &'a Draft<'a>,
        (frame, nest): (&'a Frame<'a>, &'a Nest<'a>),
        copier: &mut Copier<'a>,
        subscript: &str,
        can_hoist: impl Fn(&'a Expression) -> bool,
    ) -> Attempt<Self> {
        let (analysis, kernel) = (draft.analysis, draft.analysis.kernel);
        let before = &frame.steps[..nest.position];
        let mut registers = Vec::new();
        let mut add = |name: String, ty, first: Option<(&'a Statement, &'a Expression)>| {
            let first = first.filter(|(_, value)| can_hoist(value));
            let (origin, initial) = first.unzip();
            let text = format!("{name}{subscript}");
            registers.push(Register { name, ty, initial, text: text.clone(), origin });
            text
        };
        for &id in &nest.carried {
            let declaration = before.iter().copied().find(|step| declared_by(step).contains(&id));
            let first_use =
                before.iter().copied().find(|step| analysis.is_mentioned_in(id, step.span));
            let assigned = first_use
                .and_then(|step| Some((step, assignment(step).filter(|it| it.0 == id)?.1)));
            let initializer = analysis.usage(id).initializer;
            let first = if initializer.is_some() { declaration.zip(initializer) } else { assigned };
            let text = add(kernel[id].name.clone(), ValueType::of_variable(kernel, id)?, first);
            copier.pin(id);
            if !subscript.is_empty() {
                copier.rename(id, text);
            }
        }
        for cell in &nest.cells {
            let first = match cell.start {
                Start::Assigned(value) => Some((frame.steps[cell.first], value)),
                _ => None,
            };
            let name = cell_name(draft, cell, nest.counted.body, nest.cells.len())?;
            copier
                .replace(&cell.occurrences, &add(name, ValueType::of(kernel, cell.place)?, first));
        }
        nest.loop_definitions.iter().for_each(|&id| copier.float(id));
        Ok(Self { frame, nest, registers })
    }

    /// `text` as the declaration of `register`, with the comments that belong to it.
    pub(crate) fn declaration(
        &self,
        copier: &Copier<'a>,
        register: &Register<'a>,
        text: &str,
    ) -> Code {
        register.origin.map_or(Code::from_iter([text]), |origin| copier.commented(origin, text))
    }

    pub(crate) fn before(&self, copier: &mut Copier<'a>) -> Attempt<Code> {
        let mut code = Code::default();
        for position in 0..=self.nest.position {
            let step = self.frame.steps[position];
            let mut is_printed = position == self.nest.position;
            for (cell, register) in self.cells().filter(|(cell, _)| cell.first == position) {
                if matches!(cell.start, Start::Other) {
                    code.line(format!("{} = {};", register.text, cell_value(copier, cell)?));
                }
            }
            for (cell, register) in self.cells().filter(|(cell, _)| cell.first == position) {
                if !matches!(cell.start, Start::Other) {
                    is_printed = true;
                    if register.initial.is_none() {
                        let text = format!("{} = {};", register.text, cell_value(copier, cell)?);
                        code.append(copier.commented(step, &text));
                    }
                }
            }
            if !is_printed {
                code.append(self.step_before(copier, step)?);
            }
        }
        Ok(code)
    }

    pub(crate) fn after(&self, copier: &mut Copier<'a>) -> Attempt<Code> {
        let mut code = Code::default();
        for position in self.nest.position..self.frame.steps.len() {
            if position > self.nest.position {
                code.append(copier.statement(self.frame.steps[position])?);
            }
            for (cell, register) in self.cells().filter(|(cell, _)| cell.last == position) {
                code.line(format!("{} = {};", copier.unreplaced(cell.place)?, register.text));
            }
        }
        Ok(code)
    }

    /// The tests that the loop does not run, in which case the original touches no cell.
    pub(crate) fn idle_tests(&self, copier: &mut Copier<'a>) -> Attempt<Vec<String>> {
        if self.nest.cells.iter().all(|cell| cell.needs_trips.is_empty()) {
            return Ok(Vec::new());
        }
        Ok(vec![copier.loop_runs(&self.nest.counted, false)?])
    }

    fn step_before(&self, copier: &mut Copier<'a>, step: &'a Statement) -> Attempt<Code> {
        let is_hoisted = |value: &Expression| {
            self.registers
                .iter()
                .any(|it| it.initial.is_some_and(|initial| std::ptr::eq(initial, value)))
        };
        let is_carried = |id: &VariableId| self.nest.carried.contains(id);
        match &step.kind {
            StatementKind::Declaration(declared)
                if declared.iter().any(|(id, _)| is_carried(id)) =>
            {
                let mut code = Code::default();
                for (id, value) in declared {
                    if !is_carried(id) {
                        code.append(copier.declarator(step, *id, value.as_ref())?);
                    } else if let Some(value) = value.as_ref().filter(|value| !is_hoisted(value)) {
                        let text =
                            format!("{} = {};", copier.variable(*id), copier.operand(value, ",")?);
                        code.append(copier.commented(step, &text));
                    }
                }
                Ok(code)
            }
            _ if assignment(step).is_some_and(|(_, value)| is_hoisted(value)) => {
                Ok(Code::default())
            }
            _ => copier.statement(step),
        }
    }

    fn cells(&self) -> impl Iterator<Item = (&'a Cell<'a>, &Register<'a>)> {
        self.nest.cells.iter().zip(&self.registers[self.nest.carried.len()..])
    }
}

/// A name for the register of one of `count` cells, which `body` updates.
pub(crate) fn cell_name<'a>(
    draft: &Draft<'a>,
    cell: &Cell<'a>,
    body: &'a Statement,
    count: usize,
) -> Attempt<String> {
    let analysis = draft.analysis;
    let array = analysis.stem(cell.place)?;
    let mut updates =
        body.statements().into_iter().filter_map(|statement| analysis.update(statement));
    let is_sum = updates.any(|it| {
        it.combine == Combine::Add && analysis.key(it.target) == analysis.key(cell.place)
    });
    let (own, other) =
        (format!("{array}_{}", if is_sum { "sum" } else { "value" }), format!("{array}_acc"));
    Ok(if is_sum && count == 1 {
        draft.names.local(&["sum", "acc", &own])
    } else {
        draft.names.local(&[&own, &other])
    })
}

/// What the register of a cell starts with. Unless the start is `Other`, that includes the work of
/// the cell's first statement.
pub(crate) fn cell_value<'a>(copier: &mut Copier<'a>, cell: &Cell<'a>) -> Attempt<String> {
    match cell.start {
        Start::Assigned(value) => copier.operand(value, ","),
        Start::Updated(operator, value) => Ok(format!(
            "{} {operator} {}",
            copier.unreplaced(cell.place)?,
            copier.operand(value, operator)?
        )),
        Start::Other => copier.unreplaced(cell.place),
    }
}
