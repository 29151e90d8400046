//! Runs one block through the rest of a kernel with symbols for its data, to see where one value of each
//! thread goes. It is a reduction if all that is ever made of those values is one fold of them all, and a
//! scan if each thread also gets the fold of those up to its own.

mod evaluate;

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_extractor::syntax::TypeKind;

use crate::builtin::ir::{Body, Expr, Fold, Group, Kind, NodeId, Op, Reader, Space, Stmt, Var};
use crate::builtin::primitives::reduction::value::{Members, Value};
use crate::builtin::study::{Study, chosen_extreme, fold_of_call};

const MAX_STATEMENTS: usize = 20_000;
const MAX_CALL_DEPTH: usize = 4;
const WARP: usize = 32;
/// Keeps the rows of a shared array apart, whatever their length.
const ROW: i64 = 1 << 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Total(Group),
    /// Of a block, and its total too.
    Prefixes,
}

/// Whose values a thread has, folded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Portion {
    All,
    UpToOwn,
    BeforeOwn,
}

/// A place where a result goes into other code.
pub(super) struct Use {
    pub(super) statement: NodeId,
    pub(super) spelled: Expr,
    pub(super) portion: Portion,
}

#[derive(Default)]
struct Found {
    /// The statements that only build the total.
    steps: BTreeSet<NodeId>,
    uses: Vec<Use>,
    overwritten: BTreeSet<Var>,
    total: Option<Box<Members>>,
}

pub(super) struct Reduction {
    pub(super) steps: BTreeSet<NodeId>,
    pub(super) uses: Vec<Use>,
    pub(super) overwritten: BTreeSet<Var>,
    pub(super) fold: Fold,
    pub(super) limit: Option<Expr>,
}

impl Reduction {
    pub(super) fn is_extreme(&self) -> bool {
        matches!(self.fold, Fold::Max | Fold::Min)
    }
}

/// `input` is a variable, or each thread's own element of a shared array. A fold of 32 counts as one over a warp,
/// so for that group the kernel must have no shared memory.
pub(super) fn run(
    study: &Study,
    reader: &Reader<'_>,
    (block, wanted): ([i64; 3], Wanted),
    rest: &[Stmt],
    input: &Expr,
) -> Option<Reduction> {
    let threads = block.iter().product::<i64>() as usize;
    let mut machine = Machine {
        study,
        reader,
        block,
        threads,
        wanted,
        registers: BTreeMap::new(),
        shared: BTreeMap::new(),
        found: Found::default(),
        current: rest.first()?.id,
        fuel: MAX_STATEMENTS,
        frames: Vec::new(),
        is_unsure: false,
    };
    let all: Vec<usize> = (0..threads).collect();
    match input.as_var() {
        Some(var) => drop(
            machine.registers.insert(var.clone(), all.iter().map(|&it| Value::Input(it)).collect()),
        ),
        None => {
            for (thread, address) in machine.address(input, &all)?.into_iter().enumerate() {
                let Value::Pointer(array, at) = address else { return None };
                let earlier = machine.shared.insert((array, at), Value::Input(thread).passed());
                earlier.is_none().then_some(())?;
            }
        }
    }
    machine.list(rest, &mut all.clone())?;
    let Found { steps, uses, overwritten, total } = machine.found;
    let is_both = uses.iter().any(|it| steps.contains(&it.statement));
    let total = total.filter(|_| !is_both)?;
    Some(Reduction { steps, uses, overwritten, fold: total.fold?, limit: total.limit })
}

/// Values come in the order of the active threads. `None` means that this is no reduction.
struct Machine<'a> {
    study: &'a Study,
    reader: &'a Reader<'a>,
    block: [i64; 3],
    threads: usize,
    wanted: Wanted,
    registers: BTreeMap<Var, Vec<Value>>,
    shared: BTreeMap<(Var, i64), Value>,
    found: Found,
    /// The kernel's own statement that is running.
    current: NodeId,
    fuel: usize,
    /// What each thread has returned from each helper that is running.
    frames: Vec<Vec<Value>>,
    /// Whether data decides if the code runs.
    is_unsure: bool,
}

impl Machine<'_> {
    /// Threads that return leave `active`.
    fn list(&mut self, list: &[Stmt], active: &mut Vec<usize>) -> Option<()> {
        for stmt in list {
            if active.is_empty() {
                break;
            }
            self.fuel = self.fuel.checked_sub(1)?;
            if self.frames.is_empty() {
                self.current = stmt.id;
            }
            self.statement(stmt, active)?;
        }
        Some(())
    }

    fn statement(&mut self, stmt: &Stmt, active: &mut Vec<usize>) -> Option<()> {
        if self.frames.is_empty() && !stmt.bodies().is_empty() && !self.is_involved(stmt) {
            self.forget(stmt);
            return Some(());
        }
        match &stmt.kind {
            Kind::Declare(var, Some(value)) if var.space == Space::Register => {
                self.registers.remove(var);
                let values = self.eval(value, active)?;
                self.store(&var.into(), value, values, active)?;
            }
            Kind::Eval(expr) => {
                let values = self.eval(expr, active)?;
                if values.iter().any(Value::is_derived) && self.frames.is_empty() {
                    self.found.steps.insert(self.current);
                }
            }
            Kind::Reduce { value, .. } => drop(self.plain(value, active)?),
            Kind::Block(inner) | Kind::Sealed { inner, .. } => self.list(inner, active)?,
            Kind::If { test, then, otherwise } => self.branch(test, [then, otherwise], active)?,
            Kind::For { start, test, step, body } => {
                self.list(start, active)?;
                self.repeat(stmt, test.as_ref()?, step.as_ref(), body, active)?;
            }
            Kind::While { test, body, tests_last: false } => {
                self.repeat(stmt, test, None, body, active)?
            }
            Kind::Return(value) => {
                if let Some(value) = value {
                    (!self.is_unsure).then_some(())?;
                    for (&thread, value) in active.iter().zip(self.eval(value, active)?) {
                        self.frames.last_mut()?[thread] = value;
                    }
                }
                active.retain(|_| self.is_unsure);
            }
            Kind::Break | Kind::Continue => self.is_unsure.then_some(())?,
            Kind::While { .. } => return None,
            Kind::Declare(..) | Kind::Barrier => {}
        }
        Some(())
    }

    fn is_involved(&self, stmt: &Stmt) -> bool {
        let holds_input = |var: &Var| {
            let values = self.registers.get(var).into_iter().flatten();
            values.into_iter().any(|it| it.is_derived() || matches!(it, Value::Input(_)))
        };
        let own = self.study.footprint(stmt.alone());
        stmt.alone().nodes().iter().filter_map(|it| it.as_var()).any(holds_input)
            || own.accesses.iter().filter_map(|it| it.root.shared()).any(|it| self.is_used(it))
    }

    fn is_used(&self, array: &Var) -> bool {
        self.shared.iter().any(|((own, _), value)| own == array && value.is_derived())
    }

    fn forget(&mut self, stmt: &Stmt) {
        for var in self.study.footprint(stmt.alone()).written {
            let values =
                self.registers.entry(var).or_insert_with(|| vec![Value::Other; self.threads]);
            values.iter_mut().filter(|it| !it.is_derived()).for_each(|it| *it = Value::Other);
        }
    }

    fn branch(
        &mut self,
        test: &Expr,
        branches: [&[Stmt]; 2],
        active: &mut Vec<usize>,
    ) -> Option<()> {
        let id = self.current;
        // `if (a > b) b = a;` folds.
        if let ([Stmt { kind: Kind::Eval(assignment), .. }], []) = (branches[0], branches[1])
            && let (Op::Assign(None), [target, term]) = assignment.parts()
            && let Some(fold) = chosen_extreme(test, term, target)
        {
            let values = self.fold(fold, target, term, active)?;
            return self.store(target, assignment, values, active);
        }
        let tests = self.plain(test, active)?;
        let was_unsure = self.is_unsure;
        self.is_unsure |= tests.iter().any(|it| it.int().is_none());
        let mut going_on = BTreeSet::new();
        for (branch, holds) in branches.into_iter().zip([true, false]) {
            let takes =
                |(_, test): &(&usize, &Value)| test.int().is_none_or(|it| (it != 0) == holds);
            let mut own: Vec<usize> =
                active.iter().zip(&tests).filter(takes).map(|it| *it.0).collect();
            self.list(branch, &mut own)?;
            going_on.extend(own);
        }
        (self.is_unsure, self.current, *active) = (was_unsure, id, going_on.into_iter().collect());
        Some(())
    }

    fn repeat(
        &mut self,
        whole: &Stmt,
        test: &Expr,
        step: Option<&Expr>,
        body: &[Stmt],
        active: &[usize],
    ) -> Option<()> {
        let (id, mut running) = (self.current, active.to_vec());
        let may_leave = self.study.footprint(body).jumps();
        while !running.is_empty() {
            self.current = id;
            self.fuel = self.fuel.checked_sub(1)?;
            let tests = self.plain(test, &running)?;
            if may_leave || tests.iter().any(|it| it.int().is_none()) {
                self.forget(whole);
                let was_unsure = std::mem::replace(&mut self.is_unsure, true);
                self.list(body, &mut running)?;
                self.is_unsure = was_unsure;
                break;
            }
            running = running
                .iter()
                .zip(tests)
                .filter(|(_, it)| it.int() != Some(0))
                .map(|it| *it.0)
                .collect();
            self.list(body, &mut running)?;
            self.current = id;
            step.map_or(Some(Vec::new()), |step| self.plain(step, &running))?;
        }
        Some(())
    }

    /// The values of an expression that goes into something other than a fold. It may be the total.
    fn plain(&mut self, expr: &Expr, active: &[usize]) -> Option<Vec<Value>> {
        let values = self.eval(expr, active)?;
        let values = self.used(expr, values, active);
        (!values.iter().any(Value::is_derived)).then_some(values)
    }

    /// Notes a use if every thread has a result, which is then like any other data.
    fn used(&mut self, expr: &Expr, values: Vec<Value>, active: &[usize]) -> Vec<Value> {
        let members =
            values.iter().rev().find_map(Value::members).filter(|_| self.frames.is_empty());
        let Some((members, portion)) =
            members.and_then(|it| Some((it, self.portion(&values, active)?)))
        else {
            let own = |value| if let Value::Input(_) = value { Value::Other } else { value };
            return values.into_iter().map(own).collect();
        };
        let is_other_portion =
            |it: &Use| it.statement == self.current && it.spelled == *expr && it.portion != portion;
        if self.found.total.as_ref().is_some_and(|known| known.fold != members.fold)
            || self.found.uses.iter().any(is_other_portion)
        {
            return vec![Value::Junk; values.len()];
        }
        self.found.total = Some(Box::new(members.clone()));
        self.found.uses.push(Use { statement: self.current, spelled: expr.clone(), portion });
        vec![Value::Other; values.len()]
    }

    fn portion(&self, values: &[Value], active: &[usize]) -> Option<Portion> {
        let have = |count: usize| {
            values.iter().all(|it| it.members().is_some_and(|it| it.count() == count))
        };
        let have_first = |more: usize| {
            values.iter().zip(active).all(|(value, thread)| value.is_sum_of_first(thread + more))
        };
        match self.wanted {
            Wanted::Total(Group::Warp) => have(WARP).then_some(Portion::All),
            _ if have(self.threads) => Some(Portion::All),
            // A step of the scan looks like a use too, as long as only a few threads take it.
            Wanted::Prefixes if active.last() != Some(&(self.threads - 1)) => None,
            Wanted::Prefixes if have_first(1) => Some(Portion::UpToOwn),
            Wanted::Prefixes if have_first(0) => Some(Portion::BeforeOwn),
            _ => None,
        }
    }

    fn is_shared(&self, place: &Expr) -> bool {
        self.study.object(place).iter().any(|root| root.shared().is_some())
    }

    /// `Other` for what is not in shared memory.
    fn address(&mut self, place: &Expr, active: &[usize]) -> Option<Vec<Value>> {
        let addresses = match place.parts() {
            (Op::Var(var), _) if var.space == Space::Shared => {
                vec![Value::Pointer(var.clone(), 0); active.len()]
            }
            (Op::Deref, [pointer]) => self.plain(pointer, active)?,
            (Op::Index, [whole, index]) => {
                let scale = if place.ty.is_array() { ROW } else { 1 };
                let moved = |(start, index)| match (start, index) {
                    (Value::Pointer(array, at), Value::Int(index)) => {
                        Value::Pointer(array, at + index * scale)
                    }
                    _ => Value::Other,
                };
                self.plain(whole, active)?
                    .into_iter()
                    .zip(self.plain(index, active)?)
                    .map(moved)
                    .collect()
            }
            (_, parts) => {
                self.other(parts, active, |_| None)?.iter().map(|_| Value::Other).collect()
            }
        };
        let is_lost = addresses.iter().any(|it| matches!(it, Value::Other));
        let roots = self.study.object(place);
        (!is_lost || !roots.iter().filter_map(|it| it.shared()).any(|it| self.is_used(it)))
            .then_some(addresses)
    }

    /// `source` is the expression that the values came from.
    fn store(
        &mut self,
        target: &Expr,
        source: &Expr,
        mut values: Vec<Value>,
        active: &[usize],
    ) -> Option<()> {
        let register =
            target.as_var().filter(|it| matches!(it.space, Space::Register | Space::Parameter));
        let addresses = if register.is_some() { Vec::new() } else { self.address(target, active)? };
        let is_shared = addresses.iter().any(|it| matches!(it, Value::Pointer(..)));
        let is_copy = matches!(source.op, Op::Var(_) | Op::Index | Op::Call(..))
            && !self.found.steps.contains(&self.current);
        let is_fold_call = matches!(&source.op, Op::Call(name, _) if fold_of_call(name).is_some());
        if !is_shared && (register.is_none() || is_copy && !is_fold_call) {
            values = self.used(source, values, active);
        }
        let is_step =
            values.iter().any(|it| it.is_derived() || is_shared && matches!(it, Value::Input(_)));
        if is_step {
            let is_same_type =
                target.ty.kind == source.ty.kind || source.ty.kind == TypeKind::Other;
            (!self.is_unsure && (is_shared || register.is_some()) && is_same_type).then_some(())?;
            values = values.into_iter().map(Value::stored_by_step).collect();
            if self.frames.is_empty() {
                self.found.steps.insert(self.current);
                self.found.overwritten.extend(register.cloned());
            }
        } else if !self.frames.is_empty() && register.is_none() && !is_shared {
            return None;
        }
        let is_unsure = self.is_unsure;
        let set = |old: &mut Value, new: Value| {
            let is_own = matches!(new, Value::Input(_));
            *old = match (is_unsure, old.is_derived()) {
                (true, true) => Value::Junk,
                _ if is_unsure || is_own => Value::Other,
                _ => new,
            };
        };
        if let Some(var) = register {
            let all = self
                .registers
                .entry(var.clone())
                .or_insert_with(|| vec![Value::Other; self.threads]);
            active.iter().zip(values).for_each(|(&thread, value)| set(&mut all[thread], value));
            return Some(());
        }
        for (address, value) in addresses.into_iter().zip(values) {
            if let Value::Pointer(array, at) = address {
                self.found
                    .overwritten
                    .extend(Some(array.clone()).filter(|_| is_step && self.frames.is_empty()));
                set(self.shared.entry((array, at)).or_insert(Value::Other), value);
            }
        }
        Some(())
    }
}
