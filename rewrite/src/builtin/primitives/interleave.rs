//! Moves a parallel loop inward, past every barrier and all control flow that its turns have in common.
//!
//! ```text
//! for (item …) {                          float sum[ITEMS];
//!     float sum = 0;                      for (item …) sum[item] = 0;
//!     for (k …) sum += a[k] * x(item);    for (k …) for (item …) sum[item] += a[k] * x(item);
//! }
//! ```

use std::collections::BTreeMap;

use super::jam::{KEEP_ROLLED, Turns, items_loop};
use super::reduction::{combined, folded_into};
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Effects, Expr, Fold, Kernel, Kind, NodeId, Op, Space, Stmt, Var};
use crate::builtin::study::{Counted, Study, Variance};

#[derive(Default)]
pub(crate) struct Pieces {
    pub(super) loops: Vec<Piece>,
    /// How many of the kernel's loops the turns now go through together.
    pub(super) shared_loops: usize,
}

/// One of the loops that the parallel loop fell into.
pub(super) struct Piece {
    pub(super) id: NodeId,
    pub(super) is_nested: bool,
    pub(super) has_barrier: bool,
}

pub(crate) fn interleave(kernel: &mut Kernel, id: NodeId, turns: Turns) -> Attempt<Pieces> {
    let study = Study::of(kernel);
    let counted = items_loop(&study, kernel, id)?;
    let variance = Variance::of(&study, &counted.body, turns.source(&counted.counter));
    let inside = study.footprint(&counted.body);
    for array in
        inside.accesses.iter().filter_map(|it| it.root.shared()).filter(|it| variance.has(it))
    {
        let is_own = kernel.body.all().iter().any(|it| it.declared() == Some(array));
        let is_static = is_own && !array.has_specifier("extern") && !array.specifiers.is_empty();
        require!(is_static, "the size of the shared array {} is not known here", array.name);
    }
    let mut splitter = Splitter {
        study: &study,
        variance,
        counted: &counted,
        kernel,
        turns,
        pieces: Pieces::default(),
        homes: BTreeMap::new(),
        arrays: BTreeMap::new(),
        outer: inside.carried().cloned().collect(),
    };
    let mut body = splitter.list(&counted.body, false)?;
    if splitter.pieces.loops.len() == 1
        && splitter.pieces.shared_loops == 0
        && !inside.uses_shared()
        && body.len() == 1
    {
        return Ok(Pieces::default());
    }
    splitter.connect(&mut body)?;
    let pieces = splitter.pieces;
    kernel.splice(id, body)?;
    Ok(pieces)
}

struct Splitter<'a> {
    study: &'a Study,
    variance: Variance<'a>,
    counted: &'a Counted,
    kernel: &'a mut Kernel,
    turns: Turns,
    pieces: Pieces,
    /// The piece that declares each variable.
    homes: BTreeMap<Var, NodeId>,
    /// The variables that now have an element for each turn.
    arrays: BTreeMap<Var, Var>,
    /// What the turns fold into, which every turn must do for itself.
    outer: Vec<Var>,
}

impl Splitter<'_> {
    fn list(&mut self, list: &[Stmt], is_nested: bool) -> Attempt<Vec<Stmt>> {
        let (mut done, mut piece) = (Vec::new(), Vec::new());
        for stmt in list {
            if let Some(hoisted) = self.hoisted(stmt, &piece) {
                done.push(hoisted);
            } else if !self.runs_once(stmt) {
                piece.push(stmt.clone());
            } else if let Kind::Reduce { total, value, fold, group } = &stmt.kind
                && !(*fold == Fold::Sum && value.is_zero())
            {
                let own = total.changed(|it| {
                    it.drop_const();
                    it.name = self.kernel.local_name("thread_total");
                });
                let step = if matches!(fold, Fold::Sum | Fold::Or | Fold::Xor) {
                    folded_into(*fold, (&own).into(), value.clone())
                } else {
                    let is_first = Expr::from(&self.counted.counter).binary("==", 0);
                    let next = combined(*fold, (&own).into(), value.clone());
                    Expr::from(&own).assign(None, is_first.choose(value.clone(), next))
                };
                done.push(Stmt::declare(&own, Expr::int(0)));
                piece.push(Stmt::eval(step));
                done.extend(self.close(&mut piece, is_nested)?);
                let (total, fold, group) = (total.clone(), *fold, *group);
                done.push(Stmt::new(Kind::Reduce { total, value: (&own).into(), fold, group }));
            } else {
                done.extend(self.close(&mut piece, is_nested)?);
                let mut stmt = stmt.clone();
                self.pieces.shared_loops += usize::from(stmt.is_loop());
                for body in stmt.bodies_mut() {
                    *body = self.list(body, true)?;
                }
                done.push(stmt);
            }
        }
        done.extend(self.close(&mut piece, is_nested)?);
        Ok(done)
    }

    /// A declaration that can go before the piece that is being gathered.
    fn hoisted(&mut self, stmt: &Stmt, piece: &[Stmt]) -> Option<Stmt> {
        let Kind::Declare(var, value) = &stmt.kind else {
            return stmt.is_inert().then(|| stmt.clone());
        };
        let mut stmt = stmt.clone();
        if var.space == Space::Shared && self.variance.has(var) {
            let array = var.array_of(&self.counted.bound);
            self.arrays.insert(var.clone(), array.clone());
            stmt.kind = Kind::Declare(array, None);
            return Some(stmt);
        }
        let hides = piece.nodes().iter().filter_map(|it| it.as_var()).any(|it| it.name == var.name);
        let is_free = value.as_ref().is_none_or(|it| self.study.is_repeatable(it));
        (self.variance.is_common(&stmt) && is_free && !hides).then_some(stmt)
    }

    fn runs_once(&self, stmt: &Stmt) -> bool {
        let own = self.study.footprint(stmt.alone());
        let is_common = self.variance.is_common(stmt);
        if stmt.bodies().is_empty() {
            return is_common && !own.written.iter().any(|var| self.outer.contains(var));
        }
        let shared =
            own.stores().filter_map(|it| it.root.shared()).filter(|_| self.turns == Turns::Blocks);
        let sets_common = own
            .carried()
            .chain(shared)
            .any(|it| !self.variance.has(it) && !self.outer.contains(it));
        let is_rare = stmt.above.iter().any(|line| line == KEEP_ROLLED);
        let has_work = stmt.alone().all().iter().any(|it| it.is_loop())
            || own.accesses.iter().any(|it| it.root.shared().is_none());
        is_common
            && (own.has(Effects::BARRIER) || own.jumps() || sets_common || has_work && !is_rare)
    }

    fn close(&mut self, piece: &mut Vec<Stmt>, is_nested: bool) -> Attempt<Option<Stmt>> {
        let mut body = std::mem::take(piece);
        let Some(line) = body.first().map(|it| it.line) else { return Ok(None) };
        let own = self.study.footprint(&body);
        require!(!own.jumps(), "some threads leave early, near line {line}");
        let has_barrier = own.has(Effects::BARRIER);
        if has_barrier {
            require!(
                self.turns == Turns::Blocks,
                "not every thread reaches the barrier near line {line}"
            );
            // The next turn may use the same shared memory.
            body.push(Stmt::new(Kind::Barrier));
        }
        let stmt = Stmt::unrolled(&self.counted.counter, &self.counted.bound, body);
        let top = stmt.bodies()[0].iter().flat_map(|it| match &it.kind {
            Kind::Sealed { inner, .. } => &inner[..],
            _ => it.alone(),
        });
        self.homes.extend(top.filter_map(Stmt::declared).map(|var| (var.clone(), stmt.id)));
        self.pieces.loops.push(Piece { id: stmt.id, is_nested, has_barrier });
        Ok(Some(stmt))
    }

    /// Carries values from piece to piece: an index is worked out again, and all else goes in an array.
    fn connect(&mut self, body: &mut Vec<Stmt>) -> Attempt<()> {
        let ids: Vec<NodeId> = self.pieces.loops.iter().map(|it| it.id).collect();
        let mut repeated: BTreeMap<NodeId, Vec<Var>> = BTreeMap::new();
        for &id in &ids {
            let named = body.find(id).map(|it| it.alone().nodes()).unwrap_or_default();
            for var in named.iter().filter_map(|it| it.as_var()) {
                self.provide(var, id, repeated.entry(id).or_default())?;
            }
        }
        let mut failure = None;
        let mut edit = |list: &mut Vec<Stmt>| {
            for at in
                (0..list.len()).rev().filter(|&at| ids.contains(&list[at].id)).collect::<Vec<_>>()
            {
                let again = repeated.remove(&list[at].id).unwrap_or_default();
                match self.finish(&mut list[at], &again) {
                    Ok(declarations) => drop(list.splice(at..at, declarations)),
                    Err(why) => failure = Some(why),
                }
            }
        };
        body.edit_inner_lists(&mut edit);
        edit(body);
        failure.map_or(Ok(()), Err)
    }

    fn provide(&mut self, var: &Var, user: NodeId, repeated: &mut Vec<Var>) -> Attempt<()> {
        let is_near = self.homes.get(var).is_none_or(|&home| home == user);
        if is_near || repeated.contains(var) || self.arrays.contains_key(var) {
            return Ok(());
        }
        let is_cheap = |value: &&Expr| {
            let is_costly = |node: &&Expr| match &node.op {
                Op::Call(name, _) => !["min", "max"].contains(&name.as_str()),
                Op::Index | Op::Deref => !var.is_pointer(),
                op => matches!(op, Op::Binary("/" | "%")),
            };
            (var.ty.is_integer() || var.is_pointer()) && !value.nodes().iter().any(is_costly)
        };
        if let Some(value) = self.study.stable_definition(var).filter(is_cheap) {
            value.vars().try_for_each(|source| self.provide(source, user, repeated))?;
            repeated.push(var.clone());
            return Ok(());
        }
        let is_plain =
            !var.specifiers.is_empty() && !var.is_reference() && !var.suffix.contains("[]");
        require!(is_plain, "{} cannot become an array", var.name);
        let mut own = var.clone();
        if var.has_specifier("auto") {
            let hidden = |it: &Var| self.homes.contains_key(it);
            let value = self.study.initial(var).and_then(|it| self.study.resolve(it, &hidden));
            let Some(value) = value else { decline!("the type of {} cannot be spelled", var.name) };
            let spelled =
                super::spelled_type(self.kernel, &value.with(&self.counted.counter, &0.into()));
            own = var.changed(|it| (it.specifiers, it.prefix) = (spelled, " ".to_owned()));
        }
        self.arrays.insert(var.clone(), own.array_of(&self.counted.bound));
        Ok(())
    }

    /// Gives the declarations that go before the piece.
    fn finish(&self, piece: &mut Stmt, repeated: &[Var]) -> Attempt<Vec<Stmt>> {
        let element = |array: &Var| Expr::from(array).at(&self.counted.counter);
        let mut declarations = Vec::new();
        let mut body: Vec<Stmt> =
            repeated.iter().map(|it| Stmt::declare(it, self.study.initial(it).cloned())).collect();
        for mut stmt in std::mem::take(piece.bodies_mut()[0]) {
            let mut sealed = stmt.fixed_parts().iter().filter_map(Stmt::declared);
            if let Some(var) = sealed.find(|var| self.arrays.contains_key(var)) {
                decline!("{} cannot become an array", var.name);
            }
            let Some(array) = stmt.declared().and_then(|var| self.arrays.get(var)) else {
                body.push(stmt);
                continue;
            };
            let mut start = None;
            match &mut stmt.kind {
                Kind::Reduce { total, .. } => {
                    *total = total.changed(|it| it.name += "_of_item");
                    let keep = Stmt::eval(element(array).assign(None, Expr::from(&*total)));
                    body.extend([stmt, keep]);
                }
                Kind::Declare(var, Some(value)) if var.ty.is_array() => {
                    let is_zero =
                        value.nodes().iter().all(|it| !it.args.is_empty() || it.is_zero());
                    require!(is_zero, "the array {} starts with values of its own", var.name);
                    start = Some(Expr::literal("{}", &array.ty));
                }
                Kind::Declare(_, Some(value)) => {
                    stmt.kind = Kind::Eval(element(array).assign(None, value.clone()));
                    body.push(stmt);
                }
                _ => {}
            }
            declarations.push(Stmt::declare(array, start));
        }
        body.replace(&mut |node| self.arrays.get(node.as_var()?).map(element));
        *piece.bodies_mut()[0] = body;
        piece.kind = piece.alone().duplicate().remove(0).kind;
        Ok(declarations)
    }
}
