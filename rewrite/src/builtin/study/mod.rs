//! What the primitives need to know about a kernel as it is now. Nothing here changes it.

mod bounds;
mod choice;
mod dependence;
mod folds;
mod footprint;
mod loops;
mod polynomial;
mod values;
mod variance;

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_extractor::ArgValue;

pub(super) use bounds::index_bound;
pub(super) use choice::Choice;
pub(super) use dependence::TurnPair;
pub(super) use folds::{Folded, chosen_extreme, fold_of_call, fold_of_operator};
pub(super) use footprint::{Access, Footprint, Mode, Root};
pub(super) use loops::Counted;
pub(super) use polynomial::Polynomial;
pub(super) use values::{Point, apply};
pub(super) use variance::{Source, Variance};

use super::ir::{Body, Effects, Expr, Kernel, Kind, Op, Space, Var};

/// Definitions may build on each other this deeply, which bounds the size of what they expand to.
const MAX_DEFINITION_DEPTH: usize = 12;

pub(super) struct Study {
    kernel: Kernel,
    /// The first value of each variable that is declared with one.
    initial: BTreeMap<Var, Expr>,
    /// What each pointer or reference may lead to.
    targets: BTreeMap<Var, BTreeSet<Root>>,
    /// The variables that change after their declaration, and the memory that is stored to.
    changed: BTreeSet<Var>,
    stored: BTreeSet<Root>,
    /// The variables that only their loop's head changes.
    counters: BTreeSet<Var>,
}

impl Study {
    pub(super) fn of(kernel: &Kernel) -> Self {
        let mut study = Self {
            kernel: kernel.clone(),
            initial: BTreeMap::new(),
            targets: BTreeMap::new(),
            changed: BTreeSet::new(),
            stored: BTreeSet::new(),
            counters: BTreeSet::new(),
        };
        for stmt in kernel.body.all() {
            if let Kind::Declare(var, Some(value)) = &stmt.kind {
                study.initial.insert(var.clone(), value.clone());
            }
        }
        study.follow_pointers();
        let whole = study.footprint(&kernel.body);
        study.stored = whole.stores().map(|access| access.root.clone()).collect();
        study.changed = whole.written;
        for stmt in kernel.body.all() {
            let Kind::For { start, body, .. } = &stmt.kind else { continue };
            let written = study.footprint(body).written;
            let own =
                start.iter().filter_map(|it| it.declared()).filter(|it| !written.contains(it));
            study.counters.extend(own.cloned());
        }
        study
    }

    fn follow_pointers(&mut self) {
        let mut values: Vec<(Var, Expr)> = self.initial.clone().into_iter().collect();
        for node in self.kernel.body.nodes() {
            if let (Op::Assign(None), [target, value]) = node.parts() {
                let mut object = target;
                while object.op == Op::Index && object.args[0].ty.is_array() {
                    object = &object.args[0];
                }
                values.extend(object.as_var().map(|var| (var.clone(), value.clone())));
            }
        }
        values.retain(|(var, _)| var.is_reference() || var.ty.name.contains('*'));
        for _ in 0..=values.len().min(MAX_DEFINITION_DEPTH) {
            for (var, value) in &values {
                let roots =
                    if var.is_reference() { self.object(value) } else { self.pointee(value) };
                self.targets.entry(var.clone()).or_default().extend(roots);
            }
        }
    }

    pub(super) fn is_changed(&self, var: &Var) -> bool {
        self.changed.contains(var)
    }

    pub(super) fn is_stored(&self, root: &Root) -> bool {
        self.stored.iter().any(|stored| stored.may_overlap(root))
    }

    pub(super) fn initial(&self, var: &Var) -> Option<&Expr> {
        self.initial.get(var)
    }

    /// The value of a scalar or pointer that never changes, if working it out again gives the same.
    pub(super) fn definition(&self, var: &Var) -> Option<&Expr> {
        let is_simple = var.ty.is_number() || var.is_pointer();
        let is_candidate = is_simple && var.space == Space::Register && !self.is_changed(var);
        self.initial.get(var).filter(|value| is_candidate && self.is_repeatable(value))
    }

    /// Whether `expr` changes nothing, and reads no memory that the kernel stores to.
    pub(super) fn is_repeatable(&self, expr: &Expr) -> bool {
        let footprint = self.footprint_of(expr);
        let harmless = Effects::POSITION | Effects::PARTIAL | Effects::READS_ARGUMENTS;
        footprint.written.is_empty()
            && harmless.contains(footprint.effects)
            && footprint
                .accesses
                .iter()
                .all(|it| it.mode == Mode::Read && !self.is_stored(&it.root))
    }

    /// The same as [`Self::definition`], if all that it names also keeps its value wherever it is in scope.
    pub(super) fn stable_definition(&self, var: &Var) -> Option<&Expr> {
        let is_stable = |it: &Var| !self.is_changed(it) || self.counters.contains(it);
        self.definition(var).filter(|value| value.vars().all(is_stable))
    }

    /// `expr` with each variable that `is_hidden` replaced by its definition. `None` if one has none.
    pub(super) fn resolve(&self, expr: &Expr, is_hidden: &dyn Fn(&Var) -> bool) -> Option<Expr> {
        let mut resolved = expr.clone();
        for _ in 0..MAX_DEFINITION_DEPTH {
            if !resolved.vars().any(is_hidden) {
                return Some(resolved);
            }
            let mut is_stuck = resolved.nodes().len() > 400;
            resolved.replace(&mut |node| {
                let var = node.as_var().filter(|var| is_hidden(var))?;
                let value = self.definition(var).map(|value| converted(value, var));
                is_stuck |= value.is_none();
                value
            });
            if is_stuck {
                break;
            }
        }
        None
    }

    /// All the nodes that `expr` is computed from, through the variables that never change.
    pub(super) fn sources<'a>(&'a self, expr: &'a Expr) -> Vec<&'a Expr> {
        let (mut nodes, mut seen, mut done) = (expr.nodes(), BTreeSet::new(), 0);
        while let Some(&node) = nodes.get(done) {
            if let Some(var) =
                node.as_var().filter(|var| seen.insert(*var) && !self.is_changed(var))
            {
                nodes.extend(self.initial(var).into_iter().flat_map(Expr::nodes));
            }
            done += 1;
        }
        nodes
    }

    pub(super) fn depends_on(&self, expr: &Expr, var: &Var) -> bool {
        self.sources(expr).iter().any(|it| it.as_var() == Some(var))
    }

    /// `expr` without the conversions between index types, and the other names, around it.
    pub(super) fn unwrapped<'a>(&'a self, expr: &'a Expr) -> &'a Expr {
        let inner = match expr.parts() {
            (Op::Cast(_), [inner]) => Some(inner),
            (Op::Var(var), _) => self.stable_definition(var),
            _ => None,
        };
        let keeps_value = |inner: &&Expr| expr.ty.is_index() && inner.ty.is_integer();
        inner.filter(keeps_value).map_or(expr, |inner| self.unwrapped(inner))
    }

    /// The assumption that lets code which stores be reordered around code that uses other arrays.
    pub(super) fn no_overlap(&self) -> Option<String> {
        let whole = self.footprint(&self.kernel.body);
        let roots: BTreeSet<&Root> = whole.accesses.iter().map(|access| &access.root).collect();
        let names = |is_output: bool| -> Vec<&str> {
            let chosen = roots.iter().filter(|root| self.stored.contains(root) == is_output);
            chosen.filter_map(|root| root.parameter()).map(|var| var.name.as_str()).collect()
        };
        let is_promised =
            |root: &&Root| root.parameter().is_none_or(|it| it.ty.name.contains("restrict"));
        if roots.iter().all(is_promised) {
            return None;
        }
        match (&names(true)[..], &names(false)[..]) {
            ([], _) | ([_], []) => None,
            (outputs, []) => Some(format!("{} do not overlap", listed(outputs))),
            ([output], inputs) => {
                Some(format!("{output} does not overlap {}", inputs.join(" or ")))
            }
            (outputs, inputs) => Some(format!(
                "{} do not overlap each other or {}",
                listed(outputs),
                inputs.join(" or ")
            )),
        }
    }

    /// How a pointer parameter was passed in the recorded launch: its buffer, offset and the buffer's size.
    pub(super) fn recorded_pointer(&self, parameter: &Var) -> Option<(usize, u64, u64)> {
        let setting = &self.kernel.setting;
        let position = setting.parameters.iter().position(|own| own == parameter)?;
        match setting.recorded.args.get(position)? {
            ArgValue::Pointer { buffer, offset_bytes, buffer_bytes } => {
                Some((*buffer, *offset_bytes, *buffer_bytes))
            }
            ArgValue::Bytes(_) => None,
        }
    }
}

/// `value` as `var` would hold it.
fn converted(value: &Expr, var: &Var) -> Expr {
    if value.ty.kind == var.ty.kind {
        return value.clone();
    }
    let spelled = if var.has_specifier("auto") { var.ty.name.clone() } else { var.base_type() };
    if var.is_pointer() { value.clone() } else { value.clone().cast(&spelled, &var.ty) }
}

/// "a", "a and b", "a, b and c".
pub(super) fn listed(names: &[impl AsRef<str>]) -> String {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    match &names[..] {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}
