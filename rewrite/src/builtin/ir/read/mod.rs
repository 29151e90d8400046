//! Builds the IR from clang's tree.

mod expressions;
mod layout;
mod statements;
mod variables;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use warpsmith_extractor::facts::KernelFacts;
use warpsmith_extractor::syntax::{self, Definition, Preprocessed, Span, VariableId};
use warpsmith_extractor::{ArgValue, Callees, LaunchValues, Request};
use warpsmith_syntax::tokens::{self};

use crate::Files;
use crate::builtin::Attempt;
use crate::builtin::ir::words::Words;
use crate::builtin::ir::{Body, Expr, Kernel, Kind, Setting, Space, Stmt, Var, accessors, unfold};
use crate::program::HostGrids;
use crate::source::scoped::are_camel_case;
use layout::{conditionals, text_around};
use variables::{dynamic_shared_pointers, variable};
use warpsmith_extractor::syntax::{Storage, Variable};

/// Reading each takes a run of clang.
const MOST_OVERLOADS: usize = 6;

/// A macro may use another that hides a name. Each round runs clang.
const MAX_UNFOLDINGS: usize = 4;

/// Reads one kernel, and on demand the helpers that it calls.
pub(crate) struct Reader<'a> {
    request: &'a Request,
    facts: &'a KernelFacts,
    callees: &'a Callees,
    preprocessed: &'a Preprocessed,
    helpers: RefCell<HashMap<String, Option<Rc<Helper>>>>,
}

pub(crate) struct Helper {
    pub parameters: Vec<Var>,
    pub body: Vec<Stmt>,
    /// Whether its statements would mean the same in the kernel, once its variables have other names.
    pub can_be_copied: bool,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(
        request: &'a Request,
        facts: &'a KernelFacts,
        callees: &'a Callees,
        preprocessed: &'a Preprocessed,
    ) -> Self {
        Self { request, facts, callees, preprocessed, helpers: RefCell::default() }
    }

    /// `first` is the kernel as clang reads it with no macro written out.
    pub(crate) fn kernel(
        &self,
        first: &Definition,
        recorded: &LaunchValues,
        grids: &HostGrids,
        takes_conditions: bool,
    ) -> Attempt<Kernel> {
        let (mut definition, mut request) = (first.clone(), self.request.clone());
        for round in 0.. {
            let tree = &definition.function;
            let starts = unfold::obstacles(tree);
            let Some(&start) = starts.first() else { break };
            require!(
                round < MAX_UNFOLDINGS,
                "macros nest too deeply on line {}",
                tree.line_of(start)
            );
            let text = unfold::unfolded(tree, &starts, &self.preprocessed.macros)?;
            request.edited.insert(tree.file.clone(), text.into_bytes());
            definition =
                Definition::read(&request, &self.facts.name, &self.facts.symbol, self.callees)
                    .map_err(|error| error.to_string())?;
        }
        let mut lowering = Lowering::new(self, &definition, &recorded.args)?;
        let parameters = lowering.scope.clone();
        let body = lowering.body();
        let tree = &definition.function;
        let mut taken = self.preprocessed.names.clone();
        taken
            .identifiers
            .extend(tokens::words(&tokens::code(tree.source.as_bytes())).map(str::to_owned));
        let code = tokens::code(tree.text(tree.span).as_bytes());
        let named = tokens::words(&code).chain(tree.variables.iter().map(|it| it.name.as_str()));
        let is_own = |it: &&Variable| matches!(it.storage, Storage::Parameter | Storage::Local);
        let is_unhidden =
            |name: &String| tree.variables.iter().filter(is_own).all(|it| it.name != *name);
        let mut old_grid = Setting::old_sizes("old_grid", recorded.grid);
        if grids.is_always_a_line() && recorded.grid[1..] == [1, 1] {
            old_grid[1..].fill(Expr::int(1));
        }
        let setting = Setting {
            name: self.facts.name.clone(),
            is_template: tree.is_template,
            recorded: recorded.clone(),
            has_fixed_block: grids.always_has_block(recorded.block),
            block_names: grids.block_names(recorded.block).map(|name| name.filter(is_unhidden)),
            takes_conditions,
            old_grid,
            old_block: Setting::old_sizes("old_block", recorded.block),
            taken,
            words: named.map(str::to_owned).collect(),
            has_camel_case: are_camel_case(
                tree.variables.iter().filter(is_own).map(|it| it.name.as_str()),
            ),
            fusion: None,
            text: text_around(tree, &parameters),
            parameters,
        };
        Ok(Kernel::new(setting, body))
    }

    /// The kernel `first` again, with its structs' accessors written out. `None` if it calls none.
    pub(crate) fn without_accessors(
        &self,
        first: &Definition,
        files: &Files,
    ) -> Option<Definition> {
        let (tree, mut request) = (&first.function, self.request.clone());
        request.edited.insert(tree.file.clone(), accessors::written_out(tree, files)?.into_bytes());
        Definition::read(&request, &self.facts.name, &self.facts.symbol, self.callees).ok()
    }

    /// `None` if several functions have that name, or it is a member or a library's.
    pub(crate) fn helper(&self, name: &str) -> Option<Rc<Helper>> {
        self.definition(name, self.callees.only_symbol(name)?)
    }

    /// The same, or the one overload whose parameters have the types of `args`.
    pub(crate) fn overload(&self, name: &str, args: &[Expr]) -> Option<Rc<Helper>> {
        let symbols = self.callees.symbols(name);
        if !(2..=MOST_OVERLOADS).contains(&symbols.len()) {
            return self.helper(name);
        }
        let fits = |helper: &Rc<Helper>| {
            let is_same = |(parameter, arg): (&Var, &Expr)| {
                parameter.ty.is_number() && parameter.ty.kind == arg.ty.kind
            };
            helper.parameters.len() == args.len() && helper.parameters.iter().zip(args).all(is_same)
        };
        let all: Vec<Rc<Helper>> =
            symbols.iter().map(|it| self.definition(name, it)).collect::<Option<_>>()?;
        let [only] = <[_; 1]>::try_from(Vec::from_iter(all.into_iter().filter(fits))).ok()?;
        Some(only)
    }

    fn definition(&self, name: &str, symbol: &str) -> Option<Rc<Helper>> {
        let read = || {
            let definition = Definition::read(self.request, name, symbol, self.callees).ok()?;
            let mut lowering = Lowering::new(self, &definition, &[]).ok()?;
            let (parameters, body) = (lowering.scope.clone(), lowering.body());
            let tree = &definition.function;
            let is_opaque = |stmt: &&Stmt| match &stmt.kind {
                Kind::Sealed { .. } => !stmt.is_inert(),
                _ => stmt.declared().is_some_and(|var| var.space != Space::Register),
            };
            // A mangled name that is nested belongs to a class or a namespace.
            let can_be_copied = !tree.is_template
                && !symbol.starts_with("_ZN")
                && !tree.file.starts_with(&self.request.cuda_root)
                && unfold::obstacles(tree).is_empty()
                && !body.all().iter().any(is_opaque);
            Some(Rc::new(Helper { parameters, body, can_be_copied }))
        };
        if !self.helpers.borrow().contains_key(symbol) {
            // Reading one may ask for others, or for itself.
            self.helpers.borrow_mut().insert(symbol.to_owned(), None);
            let helper = read();
            self.helpers.borrow_mut().insert(symbol.to_owned(), helper);
        }
        self.helpers.borrow()[symbol].clone()
    }
}

struct Lowering<'a> {
    reader: &'a Reader<'a>,
    definition: &'a Definition,
    tree: &'a syntax::Kernel,
    variables: Vec<Var>,
    scope: Vec<Var>,
    /// The outermost `#if` blocks that hold code.
    conditionals: Vec<Span>,
    depth: usize,
}

impl<'a> Lowering<'a> {
    fn new(reader: &'a Reader<'a>, definition: &'a Definition, args: &[ArgValue]) -> Attempt<Self> {
        let tree = &definition.function;
        let variable = |id: VariableId| Var::from(variable(tree, id, args.get(id.0), reader.facts));
        let mut variables: Vec<Var> = tree.variable_ids().map(variable).collect();
        for id in dynamic_shared_pointers(tree, reader.callees) {
            variables[id.0] = variables[id.0].changed(|it| {
                (it.space, it.specifiers) =
                    (Space::Shared, format!("extern __shared__ {}", it.base_type()));
                it.ty = syntax::Type::from_name(&format!("{}[]", super::element_of(&it.ty).name));
                (it.prefix, it.suffix) = (" ".to_owned(), "[]".to_owned());
            });
        }
        let scope = variables.iter().filter(|it| it.space == Space::Parameter).cloned().collect();
        let conditionals = conditionals(tree)?;
        Ok(Self { reader, definition, tree, variables, scope, conditionals, depth: 0 })
    }

    fn body(&mut self) -> Vec<Stmt> {
        self.branch(&self.tree.body, self.tree.body.span.start)
    }

    fn words(&self) -> Words<'_> {
        Words {
            scope: &self.scope,
            callees: self.reader.callees,
            macros: &self.reader.preprocessed.macros,
        }
    }
}
