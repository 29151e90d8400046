//! Expressions, how to build them, and how they are spelled.

use std::fmt;
use std::rc::Rc;

use warpsmith_extractor::syntax::{Type, TypeKind};

use super::variable::element_of;
use super::{BOOL, Builtin, Effects, INT, UNSIGNED, Var};

#[derive(Debug, Clone)]
pub(crate) struct Expr {
    pub op: Op,
    pub args: Vec<Expr>,
    /// Before any implicit conversion.
    pub ty: Type,
    pub(super) spelling: Spelling,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Op {
    Int(i64),
    /// Any other value that is fixed when compiling.
    Literal {
        text: String,
        is_zero: bool,
    },
    Var(Var),
    Builtin(Builtin, usize),
    Unary(&'static str),
    Binary(&'static str),
    /// `=`, or with its operator `+=` and the like.
    Assign(Option<&'static str>),
    Increment {
        by: i64,
        is_postfix: bool,
    },
    Conditional,
    Index,
    Deref,
    /// Also passing a variable to a function that may change it.
    AddressOf,
    Member(String),
    /// To the type as it is spelled.
    Cast(String),
    Call(String, Effects),
    /// Code that is not understood. Its operands are the variables that it names.
    Opaque(Effects),
}

#[derive(Debug, Clone)]
pub(super) enum Spelling {
    Generated,
    /// The text before each operand, and after the last.
    Written(Rc<[String]>),
    /// A macro's use, or opaque code: only the variables and builtins in it can be replaced.
    Sealed {
        words: Vec<Word>,
        is_enclosed: bool,
    },
}

#[derive(Debug, Clone)]
pub(crate) enum Word {
    Text(String),
    Name(Expr),
}

const LEVELS: [&[&str]; 12] = [
    &[","],
    &[],
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
const ASSIGNMENT: usize = 1;
const PREFIX: usize = LEVELS.len();
const POSTFIX: usize = PREFIX + 1;

impl Expr {
    pub(crate) fn new(op: Op, args: Vec<Self>, ty: &Type) -> Self {
        Self { op, args, ty: ty.clone(), spelling: Spelling::Generated }
    }

    pub(crate) fn int(value: i64) -> Self {
        Self::new(Op::Int(value), Vec::new(), &INT)
    }

    pub(super) fn named_int(value: i64, name: &str) -> Self {
        Self { spelling: Spelling::Written([name.to_owned()].into()), ..Self::int(value) }
    }

    pub(crate) fn unsigned(value: i64) -> Self {
        Self { ty: UNSIGNED.clone(), ..Self::named_int(value, &format!("{value}u")) }
    }

    pub(crate) fn literal(text: &str, ty: &Type) -> Self {
        Self::new(Op::Literal { text: text.to_owned(), is_zero: false }, Vec::new(), ty)
    }

    pub(crate) fn builtin(builtin: Builtin, axis: usize) -> Self {
        Self::new(Op::Builtin(builtin, axis), Vec::new(), &UNSIGNED)
    }

    pub(crate) fn call(name: &str, effects: Effects, args: Vec<Self>, ty: &Type) -> Self {
        Self::new(Op::Call(name.to_owned(), effects), args, ty)
    }

    pub(crate) fn binary(self, operator: &'static str, right: impl Into<Self>) -> Self {
        let right = right.into();
        let rank = |ty: &Type| match ty.kind {
            TypeKind::Integer { bytes, is_signed } => 2 * bytes + u32::from(!is_signed),
            _ => u32::MAX,
        };
        let is_test = ["<", "<=", ">", ">=", "==", "!=", "&&", "||"].contains(&operator);
        let wider = if rank(&right.ty) > rank(&self.ty) { &right.ty } else { &self.ty };
        let ty = if is_test { BOOL.clone() } else { wider.clone() };
        Self::new(Op::Binary(operator), vec![self, right], &ty)
    }

    pub(crate) fn assign(self, operator: Option<&'static str>, value: Self) -> Self {
        let ty = self.ty.clone();
        Self::new(Op::Assign(operator), vec![self, value], &ty)
    }

    pub(crate) fn at(self, index: impl Into<Self>) -> Self {
        let ty = element_of(&self.ty);
        Self::new(Op::Index, vec![self, index.into()], &ty)
    }

    pub(crate) fn address(mut self) -> Self {
        // `__ldg(p)` reads like `*p`, but has no address.
        if self.op == Op::Deref && !self.is_sealed() {
            return self.args.remove(0);
        }
        let ty = Type::from_name(&format!("{} *", self.ty.name));
        Self::new(Op::AddressOf, vec![self], &ty)
    }

    pub(crate) fn cast(self, spelled: &str, ty: &Type) -> Self {
        Self::new(Op::Cast(spelled.to_owned()), vec![self], ty)
    }

    pub(crate) fn choose(self, yes: Self, no: Self) -> Self {
        let ty = yes.ty.clone();
        Self::new(Op::Conditional, vec![self, yes, no], &ty)
    }

    /// `self / divisor`, rounded up.
    pub(crate) fn divide_up(self, divisor: Self) -> Self {
        if divisor.op == Op::Int(1) {
            return self;
        }
        (self + divisor.clone() - 1) / divisor
    }

    pub(crate) fn negated(self) -> Self {
        const OPPOSITES: [(&str, &str); 4] = [("<", ">="), (">", "<="), ("==", "!="), ("&&", "||")];
        let mut both_ways = OPPOSITES.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        let opposite = both_ways.find(|(own, _)| self.op == Op::Binary(own));
        match (opposite, &self.args[..]) {
            _ if self.is_sealed() => {}
            (Some((_, opposite @ ("&&" | "||"))), [left, right]) => {
                return left.clone().negated().binary(opposite, right.clone().negated());
            }
            // With a NaN, neither a comparison nor its opposite holds.
            (Some((_, opposite)), [left, right])
                if left.ty.is_integer() && right.ty.is_integer() =>
            {
                return left.clone().binary(opposite, right.clone());
            }
            (_, [inner]) if self.op == Op::Unary("!") => return inner.clone(),
            _ => {}
        }
        Self::new(Op::Unary("!"), vec![self], &BOOL)
    }

    /// All of `tests`, or `true` if there are none.
    pub(crate) fn all_of(tests: impl IntoIterator<Item = Self>) -> Self {
        let all = tests.into_iter().reduce(|all, next| all.binary("&&", next));
        all.unwrap_or_else(|| Self::literal("true", &BOOL))
    }

    /// The operands of `a + b + c`, or of a chain of another operator.
    pub(crate) fn chain(&self, operator: &'static str) -> Vec<&Self> {
        match self.op == Op::Binary(operator) {
            true => self.args.iter().flat_map(|it| it.chain(operator)).collect(),
            false => vec![self],
        }
    }

    pub(crate) fn parts(&self) -> (&Op, &[Self]) {
        (&self.op, &self.args)
    }

    pub(crate) fn as_var(&self) -> Option<&Var> {
        match &self.op {
            Op::Var(var) => Some(var),
            _ => None,
        }
    }

    pub(crate) fn is_zero(&self) -> bool {
        match self.parts() {
            (Op::Cast(_), [inner]) => inner.is_zero(),
            (op, _) => matches!(op, Op::Int(0) | Op::Literal { is_zero: true, .. }),
        }
    }

    pub(crate) fn is_generated(&self) -> bool {
        matches!(self.spelling, Spelling::Generated)
    }

    pub(crate) fn is_sealed(&self) -> bool {
        matches!(self.spelling, Spelling::Sealed { .. })
    }

    /// A macro's use as what it stands for, if the macro adds nothing but operators.
    pub(crate) fn written_out(&self) -> Option<Self> {
        fn is_spelled(node: &Expr) -> bool {
            !matches!(node.spelling, Spelling::Generated) || has_only_operators(node)
        }
        fn has_only_operators(node: &Expr) -> bool {
            matches!(node.op, Op::Var(_) | Op::Unary(_) | Op::Binary(_) | Op::Conditional)
                && node.args.iter().all(is_spelled)
        }
        let plain = || Self { spelling: Spelling::Generated, ..self.clone() };
        (self.is_sealed() && has_only_operators(self)).then(plain)
    }

    /// This expression and all within it, parents first.
    pub(crate) fn nodes(&self) -> Vec<&Self> {
        let mut nodes = vec![self];
        let mut done = 0;
        while let Some(&node) = nodes.get(done) {
            nodes.extend(&node.args);
            done += 1;
        }
        nodes
    }

    pub(crate) fn vars(&self) -> impl Iterator<Item = &Var> {
        self.nodes().into_iter().filter_map(Self::as_var)
    }

    /// Puts what `new` gives in the place of each outermost node for which it gives something.
    pub(crate) fn replace(&mut self, new: &mut dyn FnMut(&Self) -> Option<Self>) {
        self.replace_within(new, false);
    }

    pub(crate) fn with(mut self, var: &Var, value: &Self) -> Self {
        self.replace(&mut |node| (node.as_var() == Some(var)).then(|| value.clone()));
        self
    }

    pub(super) fn replace_within(
        &mut self,
        new: &mut dyn FnMut(&Self) -> Option<Self>,
        only_names: bool,
    ) {
        let is_name = matches!(self.op, Op::Var(_) | Op::Builtin(..));
        if (is_name || !only_names)
            && let Some(replacement) = new(self)
        {
            *self = replacement;
            return;
        }
        let only_names = only_names || self.is_sealed();
        if let Spelling::Sealed { words, .. } = &mut self.spelling {
            Word::replace_all(words, new);
        }
        for arg in &mut self.args {
            arg.replace_within(new, only_names);
        }
    }

    /// Without the terms and factors that a substitution made idle: `x + 0 * y` becomes `x`.
    pub(crate) fn simplified(mut self) -> Self {
        if self.is_sealed() {
            return self;
        }
        self.args = self.args.into_iter().map(Self::simplified).collect();
        let is = |it: &Self, value| it.op == Op::Int(value) && it.to_string().len() == 1;
        match self.parts() {
            (Op::Binary("*"), [a, b]) if self.ty.is_integer() && (is(a, 0) || is(b, 0)) => 0.into(),
            (Op::Binary("+" | "-"), [kept, b]) if is(b, 0) => kept.clone(),
            (Op::Binary("-"), [a, b]) if is(a, 1) && is(b, 1) => 0.into(),
            (
                Op::Binary(outer @ ("+" | "-")),
                [Self { op: Op::Binary(inner @ ("+" | "-")), args, .. }, last],
            ) if inner != outer
                && args[1] == *last
                && last.as_var().is_some()
                && args[0].ty.kind == self.ty.kind
                && self.ty.is_integer()
                && !self.args[0].is_sealed() =>
            {
                args[0].clone()
            }
            (Op::Binary("-"), [inner, last]) if let Some(sum) = inner.minus_more(last) => sum,
            (Op::Binary("*" | "/"), [kept, b]) if is(b, 1) => kept.clone(),
            (Op::Binary("+"), [a, kept]) if is(a, 0) => kept.clone(),
            (Op::Binary("*"), [a, kept]) if is(a, 1) => kept.clone(),
            _ => self,
        }
    }

    /// `n - 3` for `n - 1` and 2, if both numbers are written as such.
    fn minus_more(&self, more: &Self) -> Option<Self> {
        let number = |it: &Self| it.to_string().parse::<i64>().ok();
        let (Op::Binary("-"), [whole, first]) = self.parts() else { return None };
        let sum = number(first)?.checked_add(number(more)?)?;
        (self.ty.is_integer() && !self.is_sealed()).then(|| whole.clone().binary("-", sum))
    }

    fn precedence(&self) -> usize {
        let of_operator =
            |operator: &str| LEVELS.iter().position(|level| level.contains(&operator));
        match (&self.op, &self.spelling) {
            (_, Spelling::Written(texts)) if texts.iter().all(String::is_empty) => {
                self.args.first().map_or(POSTFIX, Self::precedence)
            }
            (_, Spelling::Sealed { is_enclosed: true, .. }) => POSTFIX,
            (Op::Binary(operator), _) => of_operator(operator).unwrap_or(0),
            (Op::Assign(_) | Op::Conditional | Op::Opaque(_), _) => ASSIGNMENT,
            (Op::Call(name, _), _) => match (name.strip_prefix("operator"), self.args.len()) {
                (None | Some("()" | "[]" | "->"), _) => POSTFIX,
                (_, 1) => PREFIX,
                (Some(operator), _) => of_operator(operator).unwrap_or(ASSIGNMENT),
            },
            (Op::Unary(_) | Op::Deref | Op::AddressOf | Op::Cast(_), _) => PREFIX,
            (Op::Increment { is_postfix: false, .. } | Op::Int(..0), _) => PREFIX,
            _ => POSTFIX,
        }
    }

    /// The least precedence that the operand at `position` needs to go without parentheses.
    fn needed_at(&self, position: usize) -> usize {
        match (&self.op, position) {
            // Few readers know that a sum binds more tightly than a shift.
            (Op::Binary("<<" | ">>"), _) if !matches!(self.spelling, Spelling::Written(_)) => {
                PREFIX
            }
            // g++ warns of `a || b && c`.
            (Op::Binary("||"), _)
                if !matches!(self.spelling, Spelling::Written(_))
                    && self.args[position].op == Op::Binary("&&") =>
            {
                PREFIX
            }
            (Op::Binary(_), _) => self.precedence() + position,
            (Op::Conditional, 0) => ASSIGNMENT + 1,
            (Op::Assign(_), 0) | (Op::Unary(_) | Op::Deref | Op::AddressOf | Op::Cast(_), _) => {
                PREFIX
            }
            (Op::Index, 0) | (Op::Member(_) | Op::Increment { .. }, _) => POSTFIX,
            (Op::Call(..), _) if self.precedence() < POSTFIX => self.precedence() + position,
            _ => ASSIGNMENT,
        }
    }

    fn generated_texts(&self) -> Vec<String> {
        let owned = |texts: &[&str]| texts.iter().map(|it| (*it).to_owned()).collect();
        match &self.op {
            Op::Int(value) => vec![value.to_string()],
            Op::Literal { text, .. } => vec![text.clone()],
            Op::Var(var) => vec![var.name.clone()],
            Op::Builtin(builtin, axis) => {
                vec![format!("{}.{}", builtin.name(), ["x", "y", "z"][*axis])]
            }
            Op::Unary(operator) => owned(&[operator, ""]),
            Op::Binary(operator) => owned(&["", &format!(" {operator} "), ""]),
            Op::Assign(operator) => owned(&["", &format!(" {}= ", operator.unwrap_or("")), ""]),
            Op::Increment { by, is_postfix } => {
                let sign = if *by > 0 { "++" } else { "--" };
                owned(&if *is_postfix { ["", sign] } else { [sign, ""] })
            }
            Op::Conditional => owned(&["", " ? ", " : ", ""]),
            Op::Index => owned(&["", "[", "]"]),
            Op::Deref => owned(&["*", ""]),
            Op::AddressOf => owned(&["&", ""]),
            Op::Member(field) => owned(&["", &format!(".{field}")]),
            Op::Cast(ty) => owned(&[&format!("({ty})"), ""]),
            Op::Call(name, _) if self.args.is_empty() => vec![format!("{name}()")],
            Op::Call(name, _) => {
                let commas = std::iter::repeat_n(", ".to_owned(), self.args.len() - 1);
                [format!("{name}(")].into_iter().chain(commas).chain([")".to_owned()]).collect()
            }
            Op::Opaque(_) => vec![String::new(); self.args.len() + 1],
        }
    }
}

impl Word {
    pub(super) fn replace_all(words: &mut [Self], new: &mut dyn FnMut(&Expr) -> Option<Expr>) {
        for word in words {
            if let Self::Name(name) = word {
                name.replace_within(new, true);
            }
        }
    }

    pub(super) fn joined(words: &[Self]) -> String {
        let spelled = |word: &Self| match word {
            Self::Text(text) => text.clone(),
            Self::Name(name) if name.precedence() < POSTFIX => format!("({name})"),
            Self::Name(name) => name.to_string(),
        };
        words.iter().map(spelled).collect()
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts = match &self.spelling {
            Spelling::Sealed { words, .. } => return out.write_str(&Word::joined(words)),
            Spelling::Written(texts) => texts.to_vec(),
            Spelling::Generated
                if self.op == Op::Cast("unsigned".into())
                    && self.args[0].to_string().parse::<u32>().is_ok() =>
            {
                return write!(out, "{}u", self.args[0]);
            }
            Spelling::Generated => self.generated_texts(),
        };
        for (position, arg) in self.args.iter().enumerate() {
            let (before, after) = (&texts[position], &texts[position + 1]);
            let is_enclosed =
                before.trim_end().ends_with('(') && after.trim_start().starts_with(')');
            let is_object = [".", "->", "["].iter().any(|start| after.starts_with(start));
            let is_implied = texts.iter().all(String::is_empty);
            let needed = if is_object { POSTFIX } else { self.needed_at(position) };
            match is_enclosed || is_implied || arg.precedence() >= needed {
                true => write!(out, "{before}{arg}")?,
                false => write!(out, "{before}({arg})")?,
            }
        }
        out.write_str(&texts[self.args.len()])
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        let is_known = !matches!(self.op, Op::Opaque(_));
        is_known && self.op == other.op && self.args == other.args
    }
}

impl From<i64> for Expr {
    fn from(value: i64) -> Self {
        Self::int(value)
    }
}

impl From<&Var> for Expr {
    fn from(var: &Var) -> Self {
        Self::new(Op::Var(var.clone()), Vec::new(), &var.ty)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $symbol:literal),*) => {$(
        impl<Right: Into<Expr>> std::ops::$name<Right> for Expr {
            type Output = Self;

            fn $method(self, right: Right) -> Self {
                self.binary($symbol, right).simplified()
            }
        }
    )*};
}

operators!(Add add "+", Sub sub "-", Mul mul "*", Div div "/", Rem rem "%");
