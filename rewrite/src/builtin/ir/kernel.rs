//! A kernel's body with all that goes around it: its launch, new constants and helpers, and a record of
//! what was done to it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use warpsmith_extractor::LaunchValues;
use warpsmith_extractor::syntax::{TakenNames, Type};
use warpsmith_syntax::tokens;

use super::fused::Fusion;
use super::{Body, Builtin, Expr, FirstPass, INT, NodeId, Op, Space, Stmt, UNSIGNED, Var};
use crate::Move;
use crate::builtin::Attempt;
use crate::source::scoped::camel_case;

#[derive(Clone)]
pub(crate) struct Kernel {
    pub setting: Rc<Setting>,
    pub body: Vec<Stmt>,
    /// As the host computes them.
    pub grid: [Expr; 3],
    pub block: [Expr; 3],
    /// Whether the launch no longer needs dynamic shared memory.
    pub drops_dynamic_shared: bool,
    /// The kernel runs only where all of these hold.
    pub conditions: Vec<String>,
    pub restricted: BTreeSet<Var>,
    /// The pointers that lose the author's `__restrict__`.
    pub unrestricted: BTreeSet<Var>,
    /// Parameters, each with the constant for which the body is compiled a second time.
    pub fixed: Vec<(Var, Expr)>,
    pub launch_bounds: Option<String>,
    /// What each step did, in a few words.
    pub steps: Vec<String>,
    pub moves: Vec<Move>,
    pub assumptions: Vec<String>,
    pub runs: Vec<RunType>,
    /// The names of the shared arrays that have become variables.
    pub former_arrays: Vec<String>,
    pub first_pass: Option<FirstPass>,
    pub(super) constants: Vec<Constant>,
    pub(super) helpers: BTreeMap<String, (String, String)>,
    pub(super) appended: Vec<(Var, Expr)>,
    names: HashSet<String>,
    /// The recorded block's sizes, each once it has a name.
    named_block: [Option<Expr>; 3],
}

/// An instance of the helper type in which neighbouring elements move as one.
#[derive(Clone)]
pub(crate) struct RunType {
    /// Such as `Run<float, ITEMS>`.
    pub spelled: String,
    pub element: String,
    pub length: Expr,
}

impl RunType {
    pub(crate) fn alignment(&self) -> Expr {
        Expr::literal(&format!("alignof({})", self.spelled), &Type::from_name("unsigned long"))
    }
}

/// What no step changes.
#[derive(Clone)]
pub(crate) struct Setting {
    pub name: String,
    pub is_template: bool,
    pub parameters: Vec<Var>,
    pub recorded: LaunchValues,
    /// Whether every launch in the program has the recorded block, by constants.
    pub has_fixed_block: bool,
    /// The constants by which the host names its sizes, where the kernel can name them too.
    pub(super) block_names: [Option<String>; 3],
    /// Whether the host code can choose between two kernels.
    pub takes_conditions: bool,
    pub(super) old_grid: [Expr; 3],
    pub(super) old_block: [Expr; 3],
    pub(super) taken: TakenNames,
    pub(super) words: HashSet<String>,
    /// Whether the author's variables are named like `rowCount`.
    pub(super) has_camel_case: bool,
    pub(super) text: Text,
    /// If it takes the place of several launches.
    pub(super) fusion: Option<Fusion>,
}

/// The definition, but for its statements.
#[derive(Clone)]
pub(super) struct Text {
    /// Up to the parameter list, with its opening parenthesis.
    pub(super) head: String,
    pub(super) launch_bounds: Option<String>,
    pub(super) parameters: String,
    /// Where each parameter's name starts in that.
    pub(super) name_offsets: BTreeMap<Var, usize>,
    /// From the closing parenthesis to the opening brace.
    pub(super) opening: String,
    pub(super) indentation: String,
    /// One level of indentation.
    pub(super) unit: String,
    pub(super) has_braces_on_own_line: bool,
    /// Whether the author starts a `#pragma` in the first column.
    pub(super) has_flush_pragmas: bool,
}

#[derive(Clone)]
pub(super) struct Constant {
    pub(super) var: Var,
    pub(super) meaning: String,
    pub(super) choices: Vec<i64>,
    /// If it follows from other constants.
    pub(super) formula: Option<Expr>,
}

impl Setting {
    pub(crate) fn has_launch_bounds(&self) -> bool {
        self.text.launch_bounds.is_some()
    }

    /// Whether another instantiation may compute with other types.
    pub(crate) fn has_type_parameters(&self) -> bool {
        let names = |word| tokens::mentions(self.text.head.as_bytes(), word);
        self.is_template && ["typename", "class", "auto"].into_iter().any(names)
    }

    pub(crate) fn has_default_arguments(&self) -> bool {
        tokens::code(self.text.parameters.as_bytes()).iter().any(|token| token.is("="))
    }

    /// The namespace of cooperative groups, by its usual alias if the kernel has that.
    pub(crate) fn name_of_groups(&self) -> &'static str {
        let has_alias = ["cg", "tiled_partition"].iter().all(|word| self.words.contains(*word));
        if has_alias { "cg" } else { "cooperative_groups" }
    }

    /// Whether the author's kernel has this word.
    pub(crate) fn mentions(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    pub(crate) fn recorded_block(&self) -> [i64; 3] {
        self.recorded.block.map(i64::from)
    }

    /// Whether the author has a constant for each size of the block.
    pub(crate) fn names_its_block(&self) -> bool {
        let mut sizes = self.recorded.block.iter().zip(&self.block_names);
        self.has_fixed_block && sizes.all(|(&size, name)| size == 1 || name.is_some())
    }

    pub(crate) fn has_macro(&self, name: &str) -> bool {
        self.taken.macros.contains(name)
    }

    pub(super) fn old_sizes(name: &str, recorded: [u32; 3]) -> [Expr; 3] {
        std::array::from_fn(|axis| {
            let name = format!("{name}.{}", ["x", "y", "z"][axis]);
            let size = Var::new(&name, "", &UNSIGNED, Space::Host);
            Expr::from(&size.changed(|size| size.value = Some(recorded[axis].into())))
        })
    }
}

impl Kernel {
    /// Declares the block's present size, if the source declares the old one.
    pub(crate) fn renew_launch_bounds(&mut self) {
        if self.setting.has_launch_bounds() {
            self.launch_bounds = Some(self.threads().to_string());
        }
    }

    pub(super) fn new(setting: Setting, body: Vec<Stmt>) -> Self {
        Self {
            grid: setting.old_grid.clone(),
            block: setting.old_block.clone(),
            setting: Rc::new(setting),
            body,
            drops_dynamic_shared: false,
            conditions: Vec::new(),
            restricted: BTreeSet::new(),
            unrestricted: BTreeSet::new(),
            fixed: Vec::new(),
            launch_bounds: None,
            steps: Vec::new(),
            moves: Vec::new(),
            assumptions: Vec::new(),
            runs: Vec::new(),
            former_arrays: Vec::new(),
            first_pass: None,
            constants: Vec::new(),
            helpers: BTreeMap::new(),
            appended: Vec::new(),
            names: HashSet::new(),
            named_block: Default::default(),
        }
    }

    pub(crate) fn with_body(self, body: Vec<Stmt>) -> Self {
        Self { body, ..self }
    }

    pub(crate) fn record(&mut self, kind: Move, step: impl Into<String>) {
        self.steps.push(step.into());
        self.makes(kind);
    }

    pub(crate) fn makes(&mut self, kind: Move) {
        if !self.moves.contains(&kind) {
            self.moves.push(kind);
        }
    }

    pub(crate) fn assume(&mut self, assumption: String) {
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
    }

    /// A name that hides nothing in the kernel, and that no macro replaces.
    pub(crate) fn local_name(&mut self, wish: &str) -> String {
        let wish = if self.setting.has_camel_case { camel_case(wish) } else { wish.to_owned() };
        self.fresh(&wish, |setting, name| setting.taken.macros.contains(name))
    }

    pub(crate) fn assume_all(&mut self, assumptions: impl IntoIterator<Item = String>) {
        assumptions.into_iter().for_each(|it| self.assume(it));
    }

    pub(crate) fn declared_names(&self) -> Vec<String> {
        let locals = self.body.all().into_iter().filter_map(Stmt::declared);
        locals.chain(&self.setting.parameters).map(|var| var.name.clone()).collect()
    }

    /// Whether no other variable has its name, so that it can move to an outer scope.
    pub(crate) fn has_unique_name(&self, var: &Var) -> bool {
        self.declared_names().iter().filter(|it| **it == var.name).count() == 1
    }

    /// Whether the author chose its name.
    pub(crate) fn has_authors_name(&self, var: &Var) -> bool {
        !self.is_new_name(&var.name)
    }

    pub(crate) fn is_new_name(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// A name within a helper, which sees nothing of the kernel.
    pub(crate) fn helper_local(&self, wish: &str) -> String {
        let is_macro = self.setting.taken.macros.contains(wish);
        format!("{wish}{}", if is_macro { "_" } else { "" })
    }

    /// A name that is free at file scope.
    pub(crate) fn global_name(&mut self, wish: &str) -> String {
        self.fresh(wish, |setting, name| setting.taken.identifiers.contains(name))
    }

    fn fresh(&mut self, wish: &str, is_taken: impl Fn(&Setting, &str) -> bool) -> String {
        let numbered = (2..).map(|number| format!("{wish}{number}"));
        let is_free = |name: &String| {
            !is_taken(&self.setting, name)
                && !self.setting.words.contains(name)
                && !self.names.contains(name)
        };
        let name = [wish.to_owned()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
        self.names.insert(name.clone());
        name
    }

    pub(crate) fn local(&mut self, wish: &str, specifiers: &str, ty: &Type) -> Var {
        Var::new(&self.local_name(wish), specifiers, ty, Space::Register)
    }

    /// A new constant at file scope. With `choices`, the tuner tries those too.
    pub(crate) fn constant(
        &mut self,
        wish: &str,
        value: i64,
        choices: &[i64],
        meaning: &str,
    ) -> Expr {
        let name = self.global_name(wish);
        let space = if choices.len() > 1 { Space::Tunable } else { Space::Constant };
        let var =
            Var::new(&name, "constexpr int", &INT, space).changed(|it| it.value = Some(value));
        let expr = Expr::from(&var);
        self.constants.push(Constant {
            var,
            meaning: meaning.to_owned(),
            choices: choices.to_vec(),
            formula: None,
        });
        expr
    }

    /// A new constant that follows from others, and now has `value`.
    pub(crate) fn derived(&mut self, wish: &str, formula: Expr, value: i64, meaning: &str) -> Expr {
        let var = Var::new(&self.global_name(wish), "constexpr int", &INT, Space::Tunable);
        let (var, meaning) = (var.changed(|it| it.value = Some(value)), meaning.to_owned());
        let expr = Expr::from(&var);
        self.constants.push(Constant { var, meaning, choices: Vec::new(), formula: Some(formula) });
        expr
    }

    /// The values that `var` may get, if it is one of the new constants.
    pub(crate) fn values_of(&self, var: &Var) -> Option<Vec<i64>> {
        let constant = self.constants.iter().find(|it| it.var == *var && it.formula.is_none())?;
        let others = constant.choices.iter().copied().filter(|&it| Some(it) != var.value);
        Some(var.value.into_iter().chain(others).collect())
    }

    pub(crate) fn formula_of(&self, var: &Var) -> Option<&Expr> {
        self.constants.iter().find(|it| it.var == *var)?.formula.as_ref()
    }

    /// Leaves the tuner only the values of the constant `var` that `is_kept`.
    pub(crate) fn narrow_choices(&mut self, var: &Var, is_kept: impl Fn(i64) -> bool) {
        for constant in self.constants.iter_mut().filter(|it| it.var == *var) {
            constant.choices.retain(|&it| is_kept(it) || Some(it) == var.value);
        }
    }

    /// Keeps the tuner from changing the constant `var`, which now means this.
    pub(crate) fn pin(&mut self, var: &Var, meaning: &str) {
        for constant in self.constants.iter_mut().filter(|it| it.var == *var) {
            (constant.choices, constant.meaning) = (Vec::new(), meaning.to_owned());
        }
    }

    /// The name of the helper `wish`, which `define` writes once, given that name.
    pub(crate) fn helper(&mut self, wish: &str, define: impl FnOnce(&str) -> String) -> String {
        if !self.helpers.contains_key(wish) {
            let name = self.global_name(wish);
            let text = define(&name);
            self.helpers.insert(wish.to_owned(), (name, text));
        }
        self.helpers[wish].0.clone()
    }

    /// `value`, which the host computes, as the kernel can name it: as it is, or by a new parameter.
    pub(crate) fn passed(&mut self, wish: &str, value: &Expr, recorded: Option<i64>) -> Expr {
        if value.vars().all(|var| var.space != Space::Host) {
            return value.clone();
        }
        if let Some((known, _)) = self.appended.iter().find(|(_, own)| own == value) {
            return known.into();
        }
        let (spelled, ty) = match value.ty.bytes() {
            Some(8) => ("size_t", &value.ty),
            _ => ("unsigned", &*UNSIGNED),
        };
        let var = Var::new(&self.local_name(wish), spelled, ty, Space::Parameter);
        let var = var.changed(|it| it.value = recorded);
        self.appended.push((var.clone(), value.clone()));
        Expr::from(&var)
    }

    /// Whether it holds only for the old launch's sizes, or must be told them.
    pub(crate) fn needs_old_launch(&self) -> bool {
        !self.conditions.is_empty() || self.has_appended_parameters()
    }

    pub(crate) fn has_appended_parameters(&self) -> bool {
        let in_first_pass = |var| self.first_pass.as_ref().is_some_and(|it| it.body.mentions(var));
        self.appended.iter().any(|(var, _)| self.body.mentions(var) || in_first_pass(var))
    }

    /// The block's sizes, if constants give them.
    pub(crate) fn fixed_block(&self) -> Option<[i64; 3]> {
        let size = |size: &Expr| match &size.op {
            Op::Int(size) => Some(*size),
            Op::Var(var) if var.space == Space::Constant => var.value,
            _ => None,
        };
        Some([size(&self.block[0])?, size(&self.block[1])?, size(&self.block[2])?])
    }

    /// Makes the kernel one for the recorded block alone, unless a step has chosen the block already.
    pub(crate) fn fix_block(&mut self) {
        if !self.has_old_block() {
            return;
        }
        let sizes = [0, 1, 2].map(|axis| self.recorded_block_size(axis));
        if self.setting.has_fixed_block || !self.setting.takes_conditions {
            self.assume_recorded_block();
        } else {
            let tests = self.block.iter().zip(&sizes).map(|(old, size)| format!("{old} == {size}"));
            self.conditions.extend(tests.collect::<Vec<_>>());
        }
        self.block = sizes;
    }

    pub(crate) fn assume_recorded_block(&mut self) {
        let sizes = self.setting.recorded.block;
        let axes = 1 + sizes.iter().rposition(|&size| size > 1).unwrap_or(0);
        let shape: Vec<String> = sizes[..axes].iter().map(u32::to_string).collect();
        self.assume(format!("every launch has blocks of {} threads", shape.join(" × ")));
    }

    /// A number, spelled with the author's name for it or else with a new constant's.
    pub(crate) fn recorded_block_size(&mut self, axis: usize) -> Expr {
        let size = i64::from(self.setting.recorded.block[axis]);
        if let Some(known) = self.named_block[axis].clone().or((size == 1).then(|| 1.into())) {
            return known;
        }
        let name = self.setting.block_names[axis].clone().unwrap_or_else(|| {
            let wish = ["BLOCK_WIDTH", "BLOCK_HEIGHT", "BLOCK_DEPTH"][axis];
            self.constant(wish, size, &[], "the block size that the indices below assume")
                .to_string()
        });
        self.named_block[axis].insert(Expr::named_int(size, &name)).clone()
    }

    pub(super) fn has_new_name_for_block(&self) -> bool {
        let mut names = self.named_block.iter().zip(&self.setting.block_names);
        names.any(|(used, authors)| used.is_some() && authors.is_none())
    }

    /// The axis of the old block that `size` is the host's size of.
    pub(crate) fn old_block_axis(&self, size: &Expr) -> Option<usize> {
        self.setting.old_block.iter().position(|own| own == size)
    }

    pub(crate) fn has_old_block(&self) -> bool {
        self.block == self.setting.old_block
    }

    /// A size of the block, as `blockDim` if the host chooses it.
    pub(crate) fn seen_by_threads(&self, size: Expr) -> Expr {
        self.old_block_axis(&size).map_or(size, |axis| Expr::builtin(Builtin::BlockDim, axis))
    }

    pub(crate) fn reads(&self, builtin: Builtin, axis: usize) -> bool {
        self.body.nodes().iter().any(|node| node.op == Op::Builtin(builtin, axis))
    }

    /// `threadIdx` as one number, which counts the lanes of a warp in turn.
    pub(crate) fn thread_number(&self) -> Expr {
        let mut number = Expr::int(0);
        for axis in (0..3).rev().filter(|&axis| self.block[axis].op != Op::Int(1)) {
            number = number * self.block[axis].clone() + Expr::builtin(Builtin::ThreadIdx, axis);
        }
        number
    }

    pub(crate) fn threads(&self) -> Expr {
        self.block.iter().cloned().fold(Expr::int(1), |product, size| product * size)
    }

    /// Calls `edit` on each list of statements that can be edited, the innermost first.
    pub(crate) fn edit_lists(&mut self, mut edit: impl FnMut(&mut Vec<Stmt>)) {
        self.body.edit_inner_lists(&mut edit);
        edit(&mut self.body);
    }

    pub(crate) fn statement(&self, id: NodeId) -> Attempt<Stmt> {
        self.body
            .find(id)
            .cloned()
            .ok_or_else(|| "an earlier step removed the statement".to_owned())
    }

    /// The statements before `id` in its list, and those after it.
    pub(crate) fn around(&self, id: NodeId) -> Option<(&[Stmt], &[Stmt])> {
        let mut lists = self.body.all().into_iter().flat_map(Stmt::bodies).chain([&self.body]);
        lists.find_map(|list| {
            let at = list.iter().position(|stmt| stmt.id == id)?;
            Some((&list[..at], &list[at + 1..]))
        })
    }

    /// Puts `new` in the place of the statement `id`.
    pub(crate) fn splice(&mut self, id: NodeId, new: Vec<Stmt>) -> Attempt<()> {
        let mut new = Some(new);
        self.edit_lists(|list| {
            if let Some(at) = list.iter().position(|stmt| stmt.id == id)
                && let Some(new) = new.take()
            {
                list.splice(at..=at, new);
            }
        });
        require!(new.is_none(), "a macro or an `#if` holds the statement");
        Ok(())
    }
}
