//! Statements, and ways to walk and edit a list of them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::expr::Word;
use super::variable::{Variable, next_id};
use super::{Expr, INT, Op, Var};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(u64);

#[derive(Debug, Clone)]
pub(crate) struct Stmt {
    pub id: NodeId,
    pub kind: Kind,
    /// In the user's file; 0 for new code.
    pub line: u32,
    /// The comments, pragmas and blank lines before it.
    pub above: Vec<String>,
    /// The comment after it on its last line, with the space before that.
    pub beside: String,
    pub(super) written: Option<Rc<Written>>,
}

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    Declare(Var, Option<Expr>),
    Eval(Expr),
    If {
        test: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    For {
        start: Vec<Stmt>,
        test: Option<Expr>,
        step: Option<Expr>,
        body: Vec<Stmt>,
    },
    While {
        test: Expr,
        body: Vec<Stmt>,
        tests_last: bool,
    },
    Block(Vec<Stmt>),
    Return(Option<Expr>),
    Break,
    Continue,
    Barrier,
    /// Declares `total`, and gives every thread of the group the fold of their values.
    Reduce {
        total: Var,
        value: Expr,
        fold: Fold,
        group: Group,
    },
    /// Text in which only names can be replaced: a macro's statements, an `#if`, a `switch`, assembly.
    /// `inner` says what it does.
    Sealed {
        words: Vec<Word>,
        inner: Vec<Stmt>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fold {
    Sum,
    Max,
    Min,
    And,
    Or,
    Xor,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Group {
    Block,
    Warp,
}

/// How a statement stood in the file. The shapes tell whether it has changed since.
#[derive(Debug, Clone, Default)]
pub(super) struct Written {
    pub(super) text: String,
    pub(super) shape: u64,
    /// Of a loop or an `if`, up to its closing parenthesis.
    pub(super) head: String,
    pub(super) head_shape: u64,
    pub(super) indentation: String,
    pub(super) depth: usize,
    /// For `int a, b;`, which is two statements here: this one's position, and their number.
    pub(super) part: (usize, usize),
}

impl Stmt {
    pub(crate) fn new(kind: Kind) -> Self {
        let (above, beside) = (Vec::new(), String::new());
        Self { id: NodeId(next_id()), kind, line: 0, above, beside, written: None }
    }

    pub(crate) fn declare(var: &Var, value: impl Into<Option<Expr>>) -> Self {
        Self::new(Kind::Declare(var.clone(), value.into()))
    }

    pub(crate) fn eval(expr: Expr) -> Self {
        Self::new(Kind::Eval(expr))
    }

    /// `text` as it is, which does what `inner` does.
    pub(crate) fn verbatim(text: String, inner: Vec<Self>) -> Self {
        Self::new(Kind::Sealed { words: vec![Word::Text(text)], inner })
    }

    pub(crate) fn when(test: Expr, then: Vec<Self>) -> Self {
        Self::new(Kind::If { test, then, otherwise: Vec::new() })
    }

    /// `for (int counter = first; counter < bound; counter += step)`
    pub(crate) fn counted(counter: &Var, [first, bound, step]: [Expr; 3], body: Vec<Self>) -> Self {
        let value = Expr::from(counter);
        let test = Some(value.clone().binary("<", bound));
        let step = Some(match step.op {
            Op::Int(1) => Expr::new(Op::Increment { by: 1, is_postfix: true }, vec![value], &INT),
            _ => value.assign(Some("+"), step),
        });
        Self::new(Kind::For { start: vec![Self::declare(counter, first)], test, step, body })
    }

    pub(crate) fn unrolled(counter: &Var, count: &Expr, body: Vec<Self>) -> Self {
        Self::counted(counter, [0.into(), count.clone(), 1.into()], body).under("#pragma unroll")
    }

    /// With a comment or pragma on the line before.
    pub(crate) fn under(mut self, line: &str) -> Self {
        let is_pragma = |it: &String| it.trim_start().starts_with('#');
        let at = self.above.iter().position(is_pragma).unwrap_or(self.above.len());
        self.above.insert(at, line.to_owned());
        self
    }

    /// After an empty line.
    pub(crate) fn apart(mut self) -> Self {
        if self.above.first().is_none_or(|line| !line.is_empty()) {
            self.above.insert(0, String::new());
        }
        self
    }

    /// The lines above it but for pragmas, for a statement that takes its place.
    pub(crate) fn comments(&self) -> Vec<String> {
        self.above.iter().filter(|line| !line.trim_start().starts_with('#')).cloned().collect()
    }

    pub(crate) fn is_loop(&self) -> bool {
        matches!(self.kind, Kind::For { .. } | Kind::While { .. })
    }

    /// Whether it only names a type or a namespace, or holds a comment.
    pub(crate) fn is_inert(&self) -> bool {
        matches!(&self.kind, Kind::Sealed { inner, .. } if inner.is_empty())
    }

    /// Whether it is text that a step has printed already, in which no name can be replaced.
    pub(crate) fn is_fixed_text(&self) -> bool {
        self.line == 0 && matches!(self.kind, Kind::Sealed { .. }) && !self.is_inert()
    }

    /// The lists directly inside it that can be edited.
    pub(crate) fn bodies_mut(&mut self) -> Vec<&mut Vec<Self>> {
        match &mut self.kind {
            Kind::If { then, otherwise, .. } => vec![then, otherwise],
            Kind::For { body, .. } | Kind::While { body, .. } | Kind::Block(body) => vec![body],
            _ => Vec::new(),
        }
    }

    pub(crate) fn bodies(&self) -> Vec<&Vec<Self>> {
        match &self.kind {
            Kind::If { then, otherwise, .. } => vec![then, otherwise],
            Kind::For { body, .. } | Kind::While { body, .. } | Kind::Block(body) => vec![body],
            _ => Vec::new(),
        }
    }

    /// What is inside it and in none of its bodies: a loop's start, or what sealed text does.
    pub(crate) fn fixed_parts(&self) -> &[Self] {
        match &self.kind {
            Kind::For { start: parts, .. } | Kind::Sealed { inner: parts, .. } => parts,
            _ => &[],
        }
    }

    /// The expressions that belong to no statement inside it.
    pub(crate) fn exprs(&self) -> Vec<&Expr> {
        match &self.kind {
            Kind::Declare(_, value) | Kind::Return(value) => value.iter().collect(),
            Kind::Eval(expr) | Kind::Reduce { value: expr, .. } => vec![expr],
            Kind::If { test, .. } | Kind::While { test, .. } => vec![test],
            Kind::For { test, step, .. } => test.iter().chain(step).collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match &mut self.kind {
            Kind::Declare(_, value) | Kind::Return(value) => value.iter_mut().collect(),
            Kind::Eval(expr) | Kind::Reduce { value: expr, .. } => vec![expr],
            Kind::If { test, .. } | Kind::While { test, .. } => vec![test],
            Kind::For { test, step, .. } => test.iter_mut().chain(step).collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn declared(&self) -> Option<&Var> {
        match &self.kind {
            Kind::Declare(var, _) | Kind::Reduce { total: var, .. } => Some(var),
            _ => None,
        }
    }

    pub(crate) fn alone(&self) -> &[Self] {
        std::slice::from_ref(self)
    }

    /// Visits this statement and all within it, parents first, and says which are sealed.
    fn visit_mut(&mut self, is_sealed: bool, visit: &mut dyn FnMut(&mut Self, bool)) {
        visit(self, is_sealed);
        let seals = is_sealed || matches!(self.kind, Kind::Sealed { .. });
        if let Kind::For { start: parts, .. } | Kind::Sealed { inner: parts, .. } = &mut self.kind {
            parts.iter_mut().for_each(|part| part.visit_mut(seals, visit));
        }
        self.bodies_mut().into_iter().flatten().for_each(|inner| inner.visit_mut(seals, visit));
    }
}

/// What can be done with a list of statements.
pub(crate) trait Body {
    /// All statements at any depth, parents first.
    fn all(&self) -> Vec<&Stmt>;
    /// All expressions and their parts, at any depth.
    fn nodes(&self) -> Vec<&Expr>;
    fn find(&self, id: NodeId) -> Option<&Stmt>;
    fn mentions(&self, var: &Var) -> bool;
    /// As [`Expr::replace`], everywhere.
    fn replace(&mut self, new: &mut dyn FnMut(&Expr) -> Option<Expr>);
    fn substitute(&mut self, var: &Var, value: &Expr);
    /// The same code with its own ids and variables, to stand beside the original.
    fn duplicate(&self) -> Vec<Stmt> {
        self.duplicate_as(&mut |_| {})
    }
    /// The same, with `change` made to each variable that it declares.
    fn duplicate_as(&self, change: &mut dyn FnMut(&mut Variable)) -> Vec<Stmt>;
    /// Calls `edit` on each list within this one that can be edited, the innermost first.
    fn edit_inner_lists(&mut self, edit: &mut dyn FnMut(&mut Vec<Stmt>));
}

impl Body for [Stmt] {
    fn all(&self) -> Vec<&Stmt> {
        let mut found = Vec::new();
        for stmt in self {
            found.push(stmt);
            found.extend(stmt.fixed_parts().all());
            found.extend(stmt.bodies().into_iter().flat_map(|body| body.all()));
        }
        found
    }

    fn nodes(&self) -> Vec<&Expr> {
        self.all().into_iter().flat_map(Stmt::exprs).flat_map(Expr::nodes).collect()
    }

    fn find(&self, id: NodeId) -> Option<&Stmt> {
        self.all().into_iter().find(|stmt| stmt.id == id)
    }

    fn mentions(&self, var: &Var) -> bool {
        self.nodes().iter().any(|node| node.as_var() == Some(var))
    }

    fn replace(&mut self, new: &mut dyn FnMut(&Expr) -> Option<Expr>) {
        for stmt in self {
            stmt.visit_mut(false, &mut |stmt, is_sealed| {
                if let Kind::Sealed { words, .. } = &mut stmt.kind {
                    Word::replace_all(words, new);
                }
                for expr in stmt.exprs_mut() {
                    expr.replace_within(new, is_sealed);
                }
            });
        }
    }

    fn substitute(&mut self, var: &Var, value: &Expr) {
        self.replace(&mut |node| (node.as_var() == Some(var)).then(|| value.clone()));
    }

    fn duplicate_as(&self, change: &mut dyn FnMut(&mut Variable)) -> Vec<Stmt> {
        let (mut copy, mut twins) = (self.to_vec(), BTreeMap::new());
        for stmt in &mut copy {
            stmt.visit_mut(false, &mut |stmt, _| {
                stmt.id = NodeId(next_id());
                if let Kind::Declare(var, _) | Kind::Reduce { total: var, .. } = &mut stmt.kind {
                    *var = twins
                        .entry(var.clone())
                        .or_insert_with(|| var.changed(&mut *change))
                        .clone();
                }
            });
        }
        copy.replace(&mut |node| twins.get(node.as_var()?).map(Expr::from));
        copy
    }

    fn edit_inner_lists(&mut self, edit: &mut dyn FnMut(&mut Vec<Stmt>)) {
        for body in self.iter_mut().flat_map(Stmt::bodies_mut) {
            body.edit_inner_lists(edit);
            edit(body);
        }
    }
}
