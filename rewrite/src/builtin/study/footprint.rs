//! What a piece of code reads, writes and otherwise does.

use std::collections::BTreeSet;

use warpsmith_extractor::syntax::TypeKind;

use super::Study;
use crate::builtin::ir::{Effects, Expr, Group, Kind, Op, Space, Stmt, Var, element_of};

#[derive(Default)]
pub(crate) struct Footprint<'a> {
    /// The thread's own variables that are assigned to, other than where they are declared.
    pub written: BTreeSet<Var>,
    pub declared: BTreeSet<Var>,
    /// In the order of the code.
    pub accesses: Vec<Access<'a>>,
    pub effects: Effects,
    pub returns: bool,
    /// Whether it does so to a loop around it.
    pub breaks: bool,
    pub continues: bool,
}

/// A use of memory that other threads can see.
#[derive(Clone)]
pub(crate) struct Access<'a> {
    pub root: Root,
    /// `None` if it may be anywhere in the root.
    pub place: Option<&'a Expr>,
    pub mode: Mode,
    /// Whether a macro or an `#if` holds it, so that it cannot be replaced.
    pub is_sealed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    Write,
    Update,
    Atomic,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Root {
    /// The variable itself, such as a shared array.
    Object(Var),
    /// What a parameter, or a pointer at file scope, leads to.
    Pointee(Var),
    /// Anywhere in global memory.
    Unknown,
}

impl Root {
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unknown, other) | (other, Self::Unknown) => other.shared().is_none(),
            // All `extern` arrays start at one address.
            (Self::Object(a), Self::Object(b)) if a.has_specifier("extern") => {
                b.has_specifier("extern")
            }
            _ => self == other,
        }
    }

    pub(crate) fn shared(&self) -> Option<&Var> {
        match self {
            Self::Object(var) if var.space == Space::Shared => Some(var),
            _ => None,
        }
    }

    pub(crate) fn parameter(&self) -> Option<&Var> {
        match self {
            Self::Pointee(var) if var.space == Space::Parameter => Some(var),
            _ => None,
        }
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Object(var) | Self::Pointee(var) => &var.name,
            Self::Unknown => "memory",
        }
    }
}

impl<'a> Footprint<'a> {
    pub(crate) fn stores(&self) -> impl Iterator<Item = &Access<'a>> {
        self.accesses.iter().filter(|access| access.mode != Mode::Read)
    }

    pub(crate) fn has(&self, effects: Effects) -> bool {
        self.effects.intersects(effects)
    }

    pub(crate) fn jumps(&self) -> bool {
        self.returns || self.breaks || self.continues
    }

    /// The variables from outside that it changes.
    pub(crate) fn carried(&self) -> impl Iterator<Item = &Var> {
        self.written.difference(&self.declared)
    }

    pub(crate) fn uses_shared(&self) -> bool {
        self.has(Effects::SHARED) || self.accesses.iter().any(|it| it.root.shared().is_some())
    }
}

impl Study {
    pub(crate) fn footprint<'a>(&self, body: &'a [Stmt]) -> Footprint<'a> {
        let mut walk = Walk { study: self, found: Footprint::default(), is_sealed: false };
        walk.list(body);
        walk.found
    }

    pub(crate) fn footprint_of<'a>(&self, expr: &'a Expr) -> Footprint<'a> {
        let mut walk = Walk { study: self, found: Footprint::default(), is_sealed: false };
        walk.expr(expr, Some(Mode::Read));
        walk.found
    }

    /// What holds the place `place`.
    pub(crate) fn object(&self, place: &Expr) -> BTreeSet<Root> {
        match place.parts() {
            (Op::Var(var), _) if var.is_reference() => self.targets_of(var),
            (Op::Var(var), _) => [Root::Object(var.clone())].into(),
            (Op::Member(_), [whole]) => self.object(whole),
            (Op::Index | Op::Deref, [pointer, ..]) => self.pointee(pointer),
            (Op::Conditional, [_, yes, no]) => &self.object(yes) | &self.object(no),
            _ => [Root::Unknown].into(),
        }
    }

    /// What the pointer or array `pointer` leads into.
    pub(crate) fn pointee(&self, pointer: &Expr) -> BTreeSet<Root> {
        let may_point = |it: &&Expr| it.ty.kind == TypeKind::Pointer || it.ty.is_array();
        match pointer.parts() {
            (Op::AddressOf, [place]) => self.object(place),
            _ if pointer.ty.is_array() => self.object(pointer),
            (Op::Var(var), _) => self.targets_of(var),
            (Op::Int(_) | Op::Literal { .. }, _) => BTreeSet::new(),
            (Op::Member(_) | Op::Index, _) => {
                let inside = |holder: Root| match holder {
                    Root::Object(var) if var.space == Space::Parameter => {
                        [Root::Pointee(var)].into()
                    }
                    Root::Object(var) if self.targets.contains_key(&var) => self.targets_of(&var),
                    _ => BTreeSet::from([Root::Unknown]),
                };
                self.object(pointer).into_iter().flat_map(inside).collect()
            }
            (Op::Call(..) | Op::Opaque(_) | Op::Deref, _) => [Root::Unknown].into(),
            (_, parts) if parts.iter().any(|it| may_point(&it)) => {
                parts.iter().filter(may_point).flat_map(|it| self.pointee(it)).collect()
            }
            _ => [Root::Unknown].into(),
        }
    }

    fn targets_of(&self, var: &Var) -> BTreeSet<Root> {
        let mut roots = self.targets.get(var).cloned().unwrap_or_default();
        if var.space != Space::Register {
            // Parameters that got one buffer in the recorded launch count as one.
            let buffer = |it: &Var| self.recorded_pointer(it).map(|(buffer, ..)| buffer);
            let mut parameters = self.kernel.setting.parameters.iter();
            let first = parameters.find(|it| buffer(it).is_some() && buffer(it) == buffer(var));
            roots.insert(Root::Pointee(first.unwrap_or(var).clone()));
        }
        roots
    }
}

/// `&a[i]` for `(unsigned*)&a[i]`, if both point to as many bytes.
fn without_cast(pointer: &Expr) -> &Expr {
    let (Op::Cast(_), [inner]) = pointer.parts() else { return pointer };
    let (Op::AddressOf, [place]) = inner.parts() else { return pointer };
    let bytes = element_of(&pointer.ty).bytes();
    if bytes.is_some() && bytes == place.ty.bytes() { inner } else { pointer }
}

struct Walk<'s, 'a> {
    study: &'s Study,
    found: Footprint<'a>,
    is_sealed: bool,
}

impl<'a> Walk<'_, 'a> {
    fn list(&mut self, list: &'a [Stmt]) {
        for stmt in list {
            let before = (self.is_sealed, self.found.breaks, self.found.continues);
            self.is_sealed |= matches!(stmt.kind, Kind::Sealed { .. });
            self.list(stmt.fixed_parts());
            for expr in stmt.exprs() {
                self.expr(expr, Some(Mode::Read));
            }
            stmt.bodies().into_iter().for_each(|body| self.list(body));
            self.found.declared.extend(stmt.declared().cloned());
            match &stmt.kind {
                Kind::Return(_) => self.found.returns = true,
                Kind::Break => self.found.breaks = true,
                Kind::Continue => self.found.continues = true,
                Kind::Barrier | Kind::Reduce { group: Group::Block, .. } => {
                    self.found.effects |= Effects::BARRIER;
                }
                Kind::Reduce { .. } => self.found.effects |= Effects::WARP,
                Kind::For { .. } | Kind::While { .. } => {
                    (_, self.found.breaks, self.found.continues) = before;
                }
                _ => {}
            }
            self.is_sealed = before.0;
        }
    }

    /// With no `mode`, only the address of `expr` is taken.
    fn expr(&mut self, expr: &'a Expr, mode: Option<Mode>) {
        let was_sealed = self.is_sealed;
        self.is_sealed |= expr.is_sealed();
        match expr.parts() {
            (Op::Assign(operator), [target, value]) => {
                self.expr(value, Some(Mode::Read));
                self.expr(
                    target,
                    Some(if operator.is_some() { Mode::Update } else { Mode::Write }),
                );
            }
            (Op::Increment { .. }, [target]) => self.expr(target, Some(Mode::Update)),
            (Op::AddressOf, [place]) => self.expr(place, None),
            (Op::Call(_, effects) | Op::Opaque(effects), args) => self.call(expr, *effects, args),
            (Op::Var(_) | Op::Member(_) | Op::Index | Op::Deref, parts) => {
                for (position, part) in parts.iter().enumerate() {
                    let is_whole =
                        position == 0 && (part.ty.is_array() || matches!(expr.op, Op::Member(_)));
                    self.expr(part, Some(Mode::Read).filter(|_| !is_whole));
                }
                self.is_sealed = was_sealed;
                if let Some(mode) = mode.filter(|_| !expr.ty.is_array()) {
                    self.touch(expr, mode);
                }
            }
            (_, parts) => parts.iter().for_each(|part| self.expr(part, Some(Mode::Read))),
        }
        self.is_sealed = was_sealed;
    }

    fn touch(&mut self, place: &'a Expr, mode: Mode) {
        let mut whole = place;
        while matches!(whole.op, Op::Member(_))
            || whole.op == Op::Index && whole.args[0].ty.is_array()
        {
            whole = &whole.args[0];
        }
        if matches!(whole.op, Op::Call(..)) && mode == Mode::Read {
            return;
        }
        if place.ty.is_volatile && place.ty.kind != TypeKind::Pointer {
            self.found.effects |= Effects::ORDERED;
        }
        let is_spelled = !whole.as_var().is_some_and(|var| var.is_reference());
        self.record(self.study.object(place), Some(place).filter(|_| is_spelled), mode);
    }

    fn call(&mut self, call: &'a Expr, effects: Effects, args: &'a [Expr]) {
        self.found.effects |= effects;
        let is_atomic = matches!(&call.op, Op::Call(name, _) if name.starts_with("atomic"));
        for arg in args {
            let arg = if is_atomic { without_cast(arg) } else { arg };
            self.expr(arg, Some(Mode::Read));
            let is_address = arg.op == Op::AddressOf;
            if !(is_address || arg.ty.kind == TypeKind::Pointer || arg.ty.is_array()) {
                continue;
            }
            let may_write =
                effects.contains(Effects::WRITES_ARGUMENTS) && !arg.ty.name.starts_with("const ");
            let mode = match (is_atomic, may_write) {
                (true, _) => Mode::Atomic,
                (_, true) => Mode::Update,
                _ => Mode::Read,
            };
            // A struct passed by reference is one element, where a pointer may lead to many.
            let is_one_element = is_address && (is_atomic || arg.ty.name.is_empty());
            self.record(self.study.pointee(arg), arg.args.first().filter(|_| is_one_element), mode);
            if let Some(pointer) =
                arg.args.first().filter(|it| is_address && it.ty.kind == TypeKind::Pointer)
            {
                self.record(self.study.pointee(pointer), None, mode);
            }
        }
        if effects.contains(Effects::WRITES_ELSEWHERE) {
            self.record([Root::Unknown].into(), None, Mode::Update);
        } else if effects.contains(Effects::READS_ELSEWHERE) {
            self.record([Root::Unknown].into(), None, Mode::Read);
        }
    }

    fn record(&mut self, roots: BTreeSet<Root>, place: Option<&'a Expr>, mode: Mode) {
        let place = place.filter(|_| roots.len() == 1);
        for root in roots {
            match &root {
                Root::Object(var) if !matches!(var.space, Space::Shared | Space::Global) => {
                    if mode != Mode::Read {
                        self.found.written.insert(var.clone());
                    }
                }
                _ => self.found.accesses.push(Access {
                    root,
                    place,
                    mode,
                    is_sealed: self.is_sealed,
                }),
            }
        }
    }
}
