//! Builds the IR from clang's tree.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use warpsmith_extractor::facts::{self, KernelFacts};
use warpsmith_extractor::syntax::{
    self, Definition, Expression, ExpressionKind, Preprocessed, Span, Statement, StatementKind,
    Storage, TypeKind, VariableId, text::identifiers,
};
use warpsmith_extractor::{ArgValue, Callees, LaunchValues, Request};
use warpsmith_syntax::tokens::{self, closing};

use super::expr::Spelling;
use super::kernel::Text;
use super::print::{head_shape, shape};
use super::stmt::Written;
use super::variable::Variable;
use super::words::Words;
use super::{Effects, Expr, Kernel, Kind, Op, Setting, Space, Stmt, Var, unfold};
use crate::builtin::Attempt;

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
        has_fixed_block: bool,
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
        let setting = Setting {
            name: self.facts.name.clone(),
            is_template: tree.is_template,
            recorded: recorded.clone(),
            has_fixed_block,
            takes_conditions,
            old_grid: Setting::old_sizes("old_grid", recorded.grid),
            old_block: Setting::old_sizes("old_block", recorded.block),
            taken,
            words: named.map(str::to_owned).collect(),
            text: text_around(tree, &parameters),
            parameters,
        };
        Ok(Kernel::new(setting, body))
    }

    /// For analysis only. `None` if several functions have that name, or it is a member or a library's.
    pub(crate) fn helper(&self, name: &str) -> Option<Rc<Helper>> {
        let read = || {
            let symbol = self.callees.only_symbol(name)?;
            let definition = Definition::read(self.request, name, symbol, self.callees).ok()?;
            let mut lowering = Lowering::new(self, &definition, &[]).ok()?;
            Some(Rc::new(Helper { parameters: lowering.scope.clone(), body: lowering.body() }))
        };
        self.helpers.borrow_mut().entry(name.to_owned()).or_insert_with(read).clone()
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

    /// The statements of a block, or a lone one whose comments start at `from`.
    fn branch(&mut self, statement: &Statement, from: usize) -> Vec<Stmt> {
        let (span, in_scope) = (statement.span, self.scope.len());
        self.depth += 1;
        let list = match &statement.kind {
            StatementKind::Block(inner) if self.is_braced(statement) => {
                let inner: Vec<&Statement> = inner.iter().collect();
                self.list(&inner, Span { start: span.start + 1, end: span.end - 1 })
            }
            _ => self.list(&[statement], Span { start: from.min(span.start), end: span.end }),
        };
        self.depth -= 1;
        self.scope.truncate(in_scope);
        list
    }

    fn is_braced(&self, statement: &Statement) -> bool {
        statement.is_exact && self.tree.text(statement.span).starts_with('{')
    }

    fn list(&mut self, statements: &[&Statement], within: Span) -> Vec<Stmt> {
        let (mut list, mut done) = (Vec::<Stmt>::new(), within.start);
        for (span, members) in self.items(statements, within) {
            let above = self.notes(Span { start: done, end: span.start }, list.last_mut());
            let mut parts = match members[..] {
                [only] if only.is_exact && !self.is_cut(only, span) => self.statement(only, span),
                _ => vec![self.sealed(&members, span)],
            };
            self.remember(&mut parts, span);
            if let Some(first) = parts.first_mut() {
                first.above = above;
            }
            list.extend(parts);
            done = span.end;
        }
        let above = self.notes(Span { start: done, end: within.end }, list.last_mut());
        if above.iter().any(|line| !line.is_empty()) {
            let last = Stmt::new(Kind::Sealed { words: Vec::new(), inner: Vec::new() });
            list.push(Stmt { above, ..last });
        }
        list
    }

    /// Stretches of text that do not overlap, each with its statements. One macro or `#if` may hold several.
    fn items<'s>(
        &self,
        statements: &[&'s Statement],
        within: Span,
    ) -> Vec<(Span, Vec<&'s Statement>)> {
        let mut spans: Vec<(Span, Vec<&Statement>)> =
            statements.iter().map(|&it| (self.without_pragmas(it.span), vec![it])).collect();
        let own = self.conditionals.iter().filter(|it| within.contains(**it));
        spans.extend(own.map(|&span| (span, Vec::new())));
        spans.sort_by_key(|(span, _)| span.start);
        let mut items: Vec<(Span, Vec<&Statement>)> = Vec::new();
        for (span, members) in spans {
            match items.last_mut().filter(|(last, _)| last.overlaps(span)) {
                Some((last, earlier)) => {
                    last.end = last.end.max(span.end);
                    earlier.extend(members);
                }
                None => items.push((span, members)),
            }
        }
        items
    }

    /// Whether an `#if` in `span` lies in none of the statement's blocks.
    fn is_cut(&self, statement: &Statement, span: Span) -> bool {
        let blocks: Vec<&Statement> =
            statement.statements().into_iter().filter(|it| self.is_braced(it)).collect();
        let mut own = self.conditionals.iter().filter(|it| span.contains(**it));
        own.any(|&conditional| !blocks.iter().any(|block| block.span.contains(conditional)))
    }

    fn without_pragmas(&self, span: Span) -> Span {
        let text = self.tree.text(span);
        if !text.starts_with('#') {
            return span;
        }
        let code = tokens::code(text.as_bytes());
        let first = code.iter().find(|token| token.kind != tokens::Kind::Directive);
        Span { start: span.start + first.map_or(0, |token| token.start), ..span }
    }

    /// The whole lines of `gap`. What stands on its first line belongs to the statement before.
    fn notes(&self, gap: Span, before: Option<&mut Stmt>) -> Vec<String> {
        let mut lines: Vec<&str> = self.tree.text(gap).split('\n').collect();
        let opens_comment = lines[0].matches("/*").count() > lines[0].matches("*/").count();
        if lines[0].trim().is_empty() {
            lines.remove(0);
        } else if let Some(before) = before.filter(|_| !opens_comment) {
            lines.remove(0).clone_into(&mut before.beside);
        }
        if lines.last().is_some_and(|last| last.trim().is_empty()) {
            lines.pop();
        }
        lines.into_iter().map(str::to_owned).collect()
    }

    fn remember(&self, parts: &mut [Stmt], span: Span) {
        let (text, count) = (self.tree.text(span), parts.len());
        for (position, stmt) in parts.iter_mut().enumerate() {
            let has_head = matches!(
                stmt.kind,
                Kind::If { .. } | Kind::For { .. } | Kind::While { tests_last: false, .. }
            );
            stmt.line = self.tree.line_of(span.start);
            stmt.written = Some(Rc::new(Written {
                text: text.to_owned(),
                shape: shape(stmt),
                head: text[..if has_head { head_length(text) } else { 0 }].to_owned(),
                head_shape: head_shape(stmt),
                indentation: indentation(&self.tree.source, span.start).to_owned(),
                depth: self.depth,
                part: (position, count),
            }));
        }
    }

    fn sealed(&mut self, members: &[&Statement], span: Span) -> Stmt {
        let text = self.tree.text(span);
        let mut inner: Vec<Stmt> = members.iter().flat_map(|it| self.unspelled(it)).collect();
        let is_unknown = |it: &Statement| matches!(it.kind, StatementKind::Unknown(_));
        if members.iter().flat_map(|it| it.statements()).any(is_unknown)
            || self.conditionals.iter().any(|it| span.contains(*it))
        {
            inner.extend(self.words().statements(text));
        }
        Stmt::new(Kind::Sealed { words: self.words().split(text), inner })
    }

    /// What a statement does, with no regard to its text.
    fn unspelled(&mut self, statement: &Statement) -> Vec<Stmt> {
        let mut kinds = self.kinds(statement, |this, branch, _| this.unspelled(branch));
        if let StatementKind::Block(inner) = &statement.kind {
            kinds = vec![Kind::Block(inner.iter().flat_map(|it| self.unspelled(it)).collect())];
        }
        kinds.into_iter().map(Stmt::new).collect()
    }

    fn statement(&mut self, statement: &Statement, span: Span) -> Vec<Stmt> {
        let is_plain = |(id, _): &(VariableId, _)| !self.variables[id.0].specifiers.is_empty();
        let kinds = match &statement.kind {
            StatementKind::Block(_) if self.is_braced(statement) => {
                vec![Kind::Block(self.branch(statement, span.start))]
            }
            StatementKind::Declaration(declared) if !declared.iter().all(is_plain) => Vec::new(),
            _ => self.kinds(statement, Self::branch),
        };
        if kinds.is_empty() {
            return vec![self.sealed(&[statement], span)];
        }
        kinds.into_iter().map(Stmt::new).collect()
    }

    /// Nothing for a block, or for what is not understood.
    fn kinds(
        &mut self,
        statement: &Statement,
        branch: fn(&mut Self, &Statement, usize) -> Vec<Stmt>,
    ) -> Vec<Kind> {
        let span = self.without_pragmas(statement.span);
        let after_head = span.start + head_length(self.tree.text(span));
        vec![match &statement.kind {
            StatementKind::Declaration(declared) => {
                let mut kinds = Vec::new();
                for (id, value) in declared {
                    let var = self.variables[id.0].clone();
                    // A default constructor's range is the variable's name.
                    let is_written = |it: &&Expression| {
                        self.tree.text(it.span) != var.name && var.space != Space::Shared
                    };
                    let value = value.as_ref().filter(is_written).map(|it| self.expr(it));
                    self.scope.push(var.clone());
                    kinds.push(Kind::Declare(var, value));
                }
                return kinds;
            }
            StatementKind::Expression(expression) if self.is_barrier(expression) => Kind::Barrier,
            StatementKind::Expression(expression) => Kind::Eval(self.expr(expression)),
            StatementKind::If { condition, then, otherwise } => Kind::If {
                test: self.expr(condition),
                then: branch(self, then, after_head),
                otherwise: match otherwise {
                    Some(otherwise) => branch(self, otherwise, otherwise.span.start),
                    None => Vec::new(),
                },
            },
            StatementKind::For(parts) => {
                let in_scope = self.scope.len();
                let kind = Kind::For {
                    start: parts.start.iter().flat_map(|it| self.unspelled(it)).collect(),
                    test: parts.condition.as_ref().map(|it| self.expr(it)),
                    step: parts.step.as_ref().map(|it| self.expr(it)),
                    body: branch(self, &parts.body, after_head),
                };
                self.scope.truncate(in_scope);
                kind
            }
            StatementKind::While { condition, body } => {
                let tests_last = condition.span.start > body.span.start;
                Kind::While {
                    test: self.expr(condition),
                    body: branch(self, body, after_head),
                    tests_last,
                }
            }
            StatementKind::Return => {
                Kind::Return(self.definition.returned.get(&span.start).map(|it| self.expr(it)))
            }
            StatementKind::Break => Kind::Break,
            StatementKind::Continue => Kind::Continue,
            StatementKind::Block(_) | StatementKind::Unknown(_) => return Vec::new(),
        }]
    }

    /// `__syncthreads()`, or with cooperative groups `block.sync()` or `sync(block)`.
    fn is_barrier(&self, node: &Expression) -> bool {
        let is_block =
            |name: &str| self.scope.iter().any(|it| it.name == name && it.is_thread_block());
        match Vec::from_iter(identifiers(self.tree.text(node.span)))[..] {
            [block, "sync"] | [.., "sync", block] if is_block(block) => true,
            _ => matches!(&node.kind, ExpressionKind::Call { name, .. } if name == "__syncthreads"),
        }
    }

    fn expr(&self, node: &Expression) -> Expr {
        let text = self.tree.text(node.span);
        let op = match &node.kind {
            ExpressionKind::Integer { value, .. } => Op::Int(*value),
            ExpressionKind::Literal { is_zero } => {
                Op::Literal { text: text.into(), is_zero: *is_zero }
            }
            ExpressionKind::Variable(id) => Op::Var(self.variables[id.0].clone()),
            ExpressionKind::Builtin(builtin, axis) => Op::Builtin(*builtin, *axis),
            ExpressionKind::Unary(operator) => Op::Unary(operator),
            ExpressionKind::Binary(operator) => Op::Binary(operator),
            ExpressionKind::Assign(operator) => Op::Assign(*operator),
            ExpressionKind::Increment(by) => {
                Op::Increment { by: *by, is_postfix: !text.starts_with(['+', '-']) }
            }
            ExpressionKind::Conditional => Op::Conditional,
            ExpressionKind::Index => Op::Index,
            ExpressionKind::Dereference => Op::Deref,
            ExpressionKind::AddressOf => Op::AddressOf,
            ExpressionKind::Member(field) => Op::Member(field.clone()),
            ExpressionKind::Cast => Op::Cast(node.ty.name.clone()),
            ExpressionKind::Call { name, is_pure: true } => {
                Op::Call(name.clone(), Effects::empty())
            }
            ExpressionKind::Call { name, .. } => {
                Op::Call(name.clone(), self.reader.callees.effects(name).unwrap_or(Effects::all()))
            }
            ExpressionKind::Unknown(_) => {
                return Expr { ty: node.ty.clone(), ..self.words().opaque(text) };
            }
        };
        let args = node.operands.iter().map(|it| self.expr(it)).collect();
        let is_enclosed = node.parenthesized == Some(node.span);
        let sealed = || Spelling::Sealed { words: self.words().split(text), is_enclosed };
        let spelling = match self.texts_between(node) {
            // `sizeof(x)` names a variable that is no operand.
            Some(_) if matches!(op, Op::Literal { .. }) && text.starts_with("sizeof") => sealed(),
            Some(texts) => Spelling::Written(texts.into()),
            None if node.is_exact => sealed(),
            None => Spelling::Generated,
        };
        let ty = match &op {
            Op::Var(var) if var.ty.is_array() => var.ty.clone(),
            _ => node.ty.clone(),
        };
        Expr { op, args, ty, spelling }
    }

    /// `None` if a macro writes some of the operands.
    fn texts_between(&self, node: &Expression) -> Option<Vec<String>> {
        if is_implied(node) {
            return Some(vec![String::new(); 2]);
        }
        let (mut texts, mut done) = (Vec::new(), node.span.start);
        for operand in &node.operands {
            let spelled = if is_implied(operand) { &operand.operands[0] } else { operand };
            if !spelled.is_exact || operand.span.start < done || operand.span.end > node.span.end {
                return None;
            }
            texts.push(self.tree.text(Span { start: done, end: operand.span.start }).to_owned());
            done = operand.span.end;
        }
        texts.push(self.tree.text(Span { start: done, end: node.span.end }).to_owned());
        let first = identifiers(&texts[0]).next().filter(|word| texts[0].starts_with(word));
        let is_macro = first.is_some_and(|word| self.reader.preprocessed.macros.contains_key(word));
        (node.is_exact && (node.operands.is_empty() || !is_macro)).then_some(texts)
    }
}

/// Templates get their dynamic shared memory from a helper, as in `T* cells = SharedMemory<T>();`. Such a
/// pointer is read as the `extern` array that it stands for.
fn dynamic_shared_pointers(tree: &syntax::Kernel, callees: &Callees) -> Vec<VariableId> {
    let declared = tree.body.children().into_iter().filter_map(|it| match &it.kind {
        StatementKind::Declaration(declared) if declared.len() == 1 => {
            Some((declared[0].0, declared[0].1.as_ref()?))
        }
        _ => None,
    });
    let nodes = tree.body.expressions();
    let is_one = |(id, value): &(VariableId, &Expression)| {
        let ExpressionKind::Call { name, .. } = &value.kind else { return false };
        let moves = |node: &&Expression| {
            matches!(node.kind, ExpressionKind::Assign(_) | ExpressionKind::Increment(_))
                && node.operands[0].as_variable() == Some(*id)
        };
        tree[*id].ty.kind == TypeKind::Pointer
            && callees.effects(name).is_some_and(|it| it.contains(Effects::SHARED))
            && value.nodes().iter().all(|it| it.as_variable().is_none())
            && !nodes.iter().any(moves)
    };
    declared.filter(is_one).map(|(id, _)| id).collect()
}

/// The dereference in `->`, or passing by reference.
fn is_implied(node: &Expression) -> bool {
    node.ty.name.is_empty() && matches!(&node.operands[..], [only] if only.span == node.span)
}

fn variable(
    tree: &syntax::Kernel,
    id: VariableId,
    arg: Option<&ArgValue>,
    facts: &KernelFacts,
) -> Variable {
    let own = &tree[id];
    let (mut specifiers, mut prefix, mut suffix) = Default::default();
    if let Some(declarator) = own.declarator {
        let rest = tree.text(Span { start: declarator.name.end, end: tree.span.end });
        let rest = &rest[..rest.find(';').map_or(rest.len(), |end| end + 1)];
        let code = tokens::code(rest.as_bytes());
        let mut next = 0;
        while code.get(next).is_some_and(|token| token.is("[")) {
            next = closing(&code, next).map_or(code.len(), |close| close + 1);
        }
        let ends_plainly = code.get(next).is_some_and(|it| it.is_any(&["=", ",", ";"]));
        if ends_plainly || own.storage == Storage::Parameter {
            specifiers = tree.text(declarator.specifiers).to_owned();
            prefix = tree.text(declarator.prefix).to_owned();
            suffix = rest[..tokens::span(&code[..next]).end].to_owned();
        }
    }
    // A second declarator has no space of its own before it.
    let prefix: String = if String::is_empty(&prefix) { " ".to_owned() } else { prefix };
    let is_shared = identifiers(&specifiers).any(|word| word == "__shared__")
        || facts.accesses.iter().any(|it| it.space == facts::Space::Shared && it.array == own.name);
    let (space, value) = match own.storage {
        Storage::Parameter => (Space::Parameter, arg.and_then(|arg| integer(arg, own.ty.kind))),
        Storage::Local => (Space::Register, None),
        Storage::Memory if is_shared => (Space::Shared, None),
        Storage::Memory => (Space::Global, None),
        Storage::Constant(value) => (Space::Constant, value),
    };
    Variable {
        name: own.name.clone(),
        ty: own.ty.clone(),
        space,
        specifiers,
        prefix,
        suffix,
        value,
    }
}

fn integer(arg: &ArgValue, kind: TypeKind) -> Option<i64> {
    let (ArgValue::Bytes(bytes), TypeKind::Integer { is_signed, .. }) = (arg, kind) else {
        return None;
    };
    let is_negative = is_signed && *bytes.last()? >= 0x80;
    let mut all = [if is_negative { 0xff } else { 0 }; 8];
    all.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(i64::from_le_bytes(all))
}

fn conditionals(tree: &syntax::Kernel) -> Attempt<Vec<Span>> {
    let base = tree.body.span.start;
    let (mut found, mut depth, mut start, mut has_code) = (Vec::new(), 0, 0, false);
    for token in tokens::code(tree.text(tree.body.span).as_bytes()) {
        match token.directive_parts().first().map(|word| word.text) {
            None => has_code = true,
            Some("if" | "ifdef" | "ifndef") => {
                if depth == 0 {
                    (start, has_code) = (token.start, false);
                }
                depth += 1;
            }
            Some("endif") => {
                depth -= 1;
                if depth == 0 && has_code {
                    found.push(Span { start: base + start, end: base + token.end });
                }
            }
            Some("else" | "elif" | "pragma") => {}
            Some(other) => decline!("line {} holds a `#{other}`", tree.line_of(base + token.start)),
        }
    }
    Ok(found)
}

/// Of `for (…)`, `if (…)`, `while (…)` or `do`.
fn head_length(statement: &str) -> usize {
    let code = tokens::code(statement.as_bytes());
    let has_parenthesis = code.get(1).is_some_and(|token| token.is("("));
    let last = if has_parenthesis { closing(&code, 1) } else { Some(0) };
    last.and_then(|last| code.get(last)).map_or(0, |token| token.end)
}

/// The white space that starts the line that holds `offset`.
fn indentation(source: &str, offset: usize) -> &str {
    let line = &source[tokens::line_start(source.as_bytes(), offset)..offset];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn text_around(tree: &syntax::Kernel, parameters: &[Var]) -> Text {
    let (list, outer) = (tree.parameter_list, indentation(&tree.source, tree.span.start));
    let offset = |(position, var): (usize, &Var)| {
        let name = tree.variables[position].declarator?.name;
        Some((var.clone(), name.start.checked_sub(list.start).filter(|_| list.contains(name))?))
    };
    let children = tree.body.children();
    let mut inner = children.iter().map(|it| indentation(&tree.source, it.span.start));
    let unit = inner.find_map(|inner| inner.strip_prefix(outer).filter(|unit| !unit.is_empty()));
    let mut blocks = tree.body.statements().into_iter().skip(1);
    let brace =
        blocks.find(|it| tree.text(it.span).starts_with('{')).unwrap_or(&tree.body).span.start;
    Text {
        head: tree.text(Span { start: tree.span.start, end: list.start }).to_owned(),
        launch_bounds: tree.launch_bounds.map(|span| tree.text(span).to_owned()),
        parameters: tree.text(list).to_owned(),
        name_offsets: BTreeMap::from_iter(parameters.iter().enumerate().filter_map(offset)),
        opening: tree.text(Span { start: list.end, end: tree.body.span.start + 1 }).to_owned(),
        indentation: outer.to_owned(),
        unit: unit.unwrap_or("    ").to_owned(),
        has_braces_on_own_line: tree.source[..brace].trim_end_matches([' ', '\t']).ends_with('\n'),
    }
}
