//! Prints a kernel as a proposal. A statement that has not changed is copied from the file.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use warpsmith_syntax::tokens;

use super::expr::Word;
use super::kernel::Text;
use super::{Body, Expr, Kernel, Kind, Op, Stmt, Var};
use crate::builtin::Proposal;

/// No statement of a file is this deep, so none keeps its old indentation.
const MOVED_DEPTH: usize = 1 << 16;
const LONGEST_LINE: usize = 100;
/// A line of the helpers that keep values in shared memory.
pub(crate) const WAIT_FOR_EARLIER_CALL: &str =
    "    __syncthreads();  // An earlier call may still be reading.\n";

impl Kernel {
    pub(crate) fn proposal(&self) -> Proposal {
        Proposal {
            title: self.steps.join(", then "),
            moves: self.moves.clone(),
            code: self.with_early_exits().code(),
            assumptions: self.assumptions.clone(),
        }
    }

    /// Launch comments, constants, helpers and the definition.
    pub(crate) fn code(&self) -> String {
        let text = &self.setting.text;
        let (mut launch, definition) = match &self.first_pass {
            Some(first) => first.plan(self),
            None => self.only_launch(),
        };
        let helpers = self.helpers_for(&definition).replace("    ", &text.unit);
        let mut all = format!("{} {helpers}{definition}", launch.join(" "));
        let mut used = Vec::new();
        for it in self.constants.iter().rev() {
            if tokens::mentions(all.as_bytes(), &it.var.name) {
                all.extend(it.formula.iter().map(|formula| format!(" {formula}")));
                used.insert(0, it);
            }
        }
        let mut constants = String::new();
        for it in used {
            let value = it.formula.clone().unwrap_or(it.var.value.unwrap_or_default().into());
            constants += &format!("{} = {value};  // {}\n", it.var.declaration(), it.meaning);
            if it.choices.len() > 1 {
                let choices: Vec<String> = it.choices.iter().map(i64::to_string).collect();
                launch.push(format!("tune: {} = {}", it.var.name, choices.join(", ")));
            }
        }
        let launch: String = launch.iter().map(|line| format!("// {line}\n")).collect();
        let gap = if constants.is_empty() { "" } else { "\n" };
        format!("{launch}{constants}{gap}{helpers}{definition}")
    }

    /// Its launch lines and its definition.
    fn only_launch(&self) -> (Vec<String>, String) {
        let mut head = format!("{}{}", self.head(), self.parameter_list());
        let mut launch = self.launch_lines();
        for (parameter, value) in self.appended.iter().filter(|it| self.body.mentions(&it.0)) {
            let separator = match self.setting.text.parameters.rsplit_once('\n') {
                _ if head.ends_with('(') => String::new(),
                // The author gives each parameter a line.
                Some((_, last)) if !last.contains(',') && !last.trim().is_empty() => {
                    format!(",\n{}", &last[..last.len() - last.trim_start().len()])
                }
                _ => ", ".to_owned(),
            };
            head += &format!("{separator}{}", parameter.declaration());
            launch.push(format!("arg: {} = {value}", parameter.declaration()));
        }
        (launch, self.definition(head, &self.body_with_fixed_version()))
    }

    /// The body as a lambda, which is called with the constants where the arguments equal them.
    fn body_with_fixed_version(&self) -> Vec<Stmt> {
        if self.fixed.is_empty() {
            return self.body.clone();
        }
        let joined = |separator: &str, each: &dyn Fn(&Var, &Expr) -> String| {
            Vec::from_iter(self.fixed.iter().map(|(var, value)| each(var, value))).join(separator)
        };
        let name = self.clone().local_name("run");
        let parameters = joined(", ", &|var, _| format!("const {} {}", var.base_type(), var.name));
        let lambda =
            format!("const auto {name} = [&]({parameters}) {{\n{}}};", self.printed(&self.body));
        let choice = format!(
            "if ({}) {name}({});\nelse {name}({});",
            joined(" && ", &|var, value| format!("{} == {value}", var.name)),
            joined(", ", &|_, value| value.to_string()),
            joined(", ", &|var, _| var.name.clone()),
        );
        let note = "// With constants, the compiler can unroll the short loops and simplify the divisions.";
        vec![Stmt::verbatim(lambda, Vec::new()), Stmt::verbatim(choice, Vec::new()).under(note)]
    }

    /// `head` ends with the last parameter.
    pub(super) fn definition(&self, head: String, body: &[Stmt]) -> String {
        let text = &self.setting.text;
        let mut definition = format!("{head}{}\n", text.opening);
        Printer { text, out: &mut definition }.list(body, 1, &text.indentation);
        definition + &format!("{}}}\n", text.indentation)
    }

    pub(super) fn condition_line(&self) -> Option<String> {
        (!self.conditions.is_empty()).then(|| format!("when: {}", self.conditions.join(" && ")))
    }

    /// `list` as the body of something that is not indented.
    pub(crate) fn printed(&self, list: &[Stmt]) -> String {
        let mut out = String::new();
        Printer { text: &self.setting.text, out: &mut out }.list(list, MOVED_DEPTH, "");
        out
    }

    /// The definitions of those that `definition` or another helper names.
    fn helpers_for(&self, definition: &str) -> String {
        let is_used = |name: &str| {
            let others = self.helpers.values().filter(|(own, _)| own != name).map(|it| &*it.1);
            others.chain([definition]).any(|text| tokens::mentions(text.as_bytes(), name))
        };
        let used = self.helpers.values().filter(|(name, _)| is_used(name));
        let trimmed = |(name, text): &(String, String)| match self.calls_once(name, definition) {
            true => format!("{}\n\n", text.replace(WAIT_FOR_EARLIER_CALL, "")),
            false => format!("{text}\n\n"),
        };
        used.map(trimmed).collect()
    }

    fn calls_once(&self, helper: &str, definition: &str) -> bool {
        let is_repeated = |stmt: &&Stmt| {
            (stmt.is_loop() || matches!(stmt.kind, Kind::Sealed { .. }))
                && tokens::mentions(self.printed(stmt.alone()).as_bytes(), helper)
        };
        tokens::words(&tokens::code(definition.as_bytes())).filter(|it| *it == helper).count() == 1
            && self.first_pass.is_none()
            && !self.body.all().iter().any(is_repeated)
    }

    fn launch_lines(&self) -> Vec<String> {
        if let Some(fusion) = &self.setting.fusion {
            return fusion.launch_lines(self);
        }
        let mut lines = Vec::from_iter(self.condition_line());
        let (setting, recorded) = (&self.setting, self.setting.recorded.block);
        // The launch takes a new constant for its size too, so that the two cannot drift apart.
        let is_old_block = self.block == setting.old_block
            || self.block == recorded.map(|size| Expr::int(size.into()))
                && !(setting.has_fixed_block && self.has_new_name_for_block());
        let parts = [
            ("grid", &self.grid, self.grid == setting.old_grid),
            ("block", &self.block, is_old_block),
        ];
        for (name, sizes, _) in parts.into_iter().filter(|(.., is_old)| !is_old) {
            let axes = 1 + sizes.iter().rposition(|size| size.op != Op::Int(1)).unwrap_or(0);
            let spelled =
                |size: &Expr| tokens::one_line(&tokens::code(size.to_string().as_bytes()));
            let sizes: Vec<String> = sizes[..axes].iter().map(spelled).collect();
            lines.push(format!("{name}: {}", sizes.join(", ")));
        }
        if self.drops_dynamic_shared {
            lines.push("shared: 0".to_owned());
        }
        lines
    }

    fn head(&self) -> String {
        let Text { head, launch_bounds: old, .. } = &self.setting.text;
        let Some(bounds) = &self.launch_bounds else { return head.clone() };
        let new = format!("__launch_bounds__({bounds})");
        match (old, head.rfind(&self.setting.name)) {
            (Some(old), _) => head.replacen(old, &new, 1),
            (None, Some(name)) => format!("{}{new} {}", &head[..name], &head[name..]),
            (None, None) => head.clone(),
        }
    }

    fn parameter_list(&self) -> String {
        let text = &self.setting.text;
        let mut list = text.parameters.clone();
        for (parameter, &at) in text.name_offsets.iter().rev() {
            if self.restricted.contains(parameter) {
                let is_apart = !list[..at].ends_with('*') || list[..at].ends_with(" *");
                let space = if is_apart { "" } else { " " };
                list.insert_str(at, &format!("{space}__restrict__ "));
            } else if self.unrestricted.contains(parameter)
                && let Some(start) = list[..at].rfind("__restrict")
                && !list[start..at].contains(',')
            {
                let word = list[start..at].split_whitespace().next().unwrap_or_default();
                let rest = list[start + word.len()..at].trim_start().len();
                list.replace_range(start..at - rest, "");
            }
        }
        if list.trim() == "void" && !self.appended.is_empty() { String::new() } else { list }
    }
}

impl Stmt {
    /// Whether it is one of the author's, and no longer as it was written.
    pub(crate) fn has_changed(&self) -> bool {
        self.written.as_ref().is_some_and(|it| it.shape != shape(self))
    }

    /// Takes its present form to mean what its text does.
    pub(crate) fn keep_text(&mut self) {
        let present = shape(self);
        if let Some(written) = self.written.as_mut().filter(|it| it.shape != present) {
            Rc::make_mut(written).shape = present;
        }
    }

    /// A simple statement whole, and any other up to its body.
    pub(crate) fn head(&self) -> String {
        head_of(self)
    }
}

struct Printer<'a> {
    text: &'a Text,
    out: &'a mut String,
}

impl Printer<'_> {
    /// `outer` is the indentation of the statement that holds the list.
    fn list(&mut self, mut list: &[Stmt], depth: usize, outer: &str) {
        let usual = format!("{outer}{}", self.text.unit);
        let is_in_place = |stmt: &Stmt| stmt.written.as_ref().is_some_and(|it| it.depth == depth);
        let has_moved = !list.iter().filter(|it| it.written.is_some()).all(is_in_place);
        // A new statement lines up with the author's.
        let authors = list.iter().filter_map(|it| Some(&it.written.as_ref()?.indentation)).next();
        let usual = authors
            .filter(|it| !has_moved && it.starts_with(outer) && *it != outer)
            .map_or(usual, String::clone);
        while let Some(stmt) = list.first() {
            let old = stmt.written.as_ref().map_or("", |it| &it.indentation);
            // A body that shared its head's line has no indentation of its own.
            let is_deeper = old.starts_with(outer) && (depth == 1 || old != outer);
            let keeps_place = !has_moved && is_in_place(stmt) && is_deeper;
            let indentation = if keeps_place { old } else { &usual };
            // A blank line parts a statement from the one before it, if there still is one.
            let is_first = self.out.is_empty() || self.out.ends_with("{\n");
            let is_idle = |line: &&String| is_first && !keeps_place && line.trim().is_empty();
            for line in stmt.above.iter().skip_while(is_idle) {
                let unindented = line.strip_prefix(old).filter(|_| stmt.written.is_some());
                let is_flush = line.starts_with('#')
                    && (self.text.has_flush_pragmas || !line.starts_with("#pragma"));
                match keeps_place && (is_flush || line.starts_with([' ', '\t'])) {
                    true => self.line("", line),
                    false => self.line(indentation, unindented.unwrap_or(line.trim_start())),
                }
            }
            let copied = unchanged_parts(list);
            match &stmt.written {
                Some(written) if copied > 0 => self.moved(&written.text, old, indentation),
                _ => self.statement(stmt, depth, indentation),
            }
            let (done, rest) = list.split_at(copied.max(1));
            if let Some(last) = done.last().filter(|it| !it.beside.is_empty()) {
                self.out.pop();
                *self.out += &format!("{}\n", last.beside);
            }
            list = rest;
        }
    }

    fn statement(&mut self, stmt: &Stmt, depth: usize, indentation: &str) {
        let old = stmt.written.as_ref().map_or("", |it| &it.indentation);
        let written = stmt.written.as_ref().filter(|it| it.head_shape == head_shape(stmt));
        let head = match written.filter(|it| !it.head.is_empty()) {
            Some(written) => written.head.clone(),
            None if matches!(stmt.kind, Kind::If { .. }) => {
                let room = LONGEST_LINE.saturating_sub(indentation.len());
                wrapped(&head_of(stmt), room, &format!("{old}    "))
            }
            None => head_of(stmt),
        };
        let bodies = stmt.bodies();
        let Some(body) = bodies.first() else { return self.moved(&head, old, indentation) };
        if let Kind::If { then, otherwise, .. } = &stmt.kind
            && let [exit @ Stmt { kind: Kind::Return(None) | Kind::Continue, written: None, .. }] =
                &then[..]
            && otherwise.is_empty()
        {
            return self.moved(&format!("{head} {}", head_of(exit)), old, indentation);
        }
        if let Some(text) = without_braces(stmt, &head, &self.text.unit, indentation) {
            return self.moved(&text, old, indentation);
        }
        let opening = match self.text.has_braces_on_own_line {
            true => format!("\n{old}{{"),
            false if written.is_some_and(|it| it.text.starts_with(&format!("{head}{{"))) => {
                "{".to_owned()
            }
            false => " {".to_owned(),
        };
        let first = match &stmt.kind {
            Kind::Block(_) => "{".to_owned(),
            Kind::While { tests_last: true, .. } => format!("do{opening}"),
            _ => format!("{head}{opening}"),
        };
        self.moved(&first, old, indentation);
        self.list(body, depth + 1, indentation);
        if let Some(otherwise) = bodies.get(1).filter(|it| !it.is_empty()) {
            let before = match self.text.has_braces_on_own_line {
                true => format!("\n{old}"),
                false if written.is_some_and(|it| it.text.contains("}else")) => String::new(),
                false => " ".to_owned(),
            };
            if let [next @ Stmt { kind: Kind::If { .. }, .. }] = &otherwise[..]
                && next.above.is_empty()
                && next.line > 0
            {
                let start = self.out.len();
                self.statement(next, depth, indentation);
                let head = self.out.split_off(start);
                let before = before.replace(&format!("\n{old}"), &format!("\n{indentation}"));
                return self
                    .out
                    .push_str(&format!("{indentation}}}{before}else {}", head.trim_start()));
            }
            self.moved(&format!("}}{before}else{opening}"), old, indentation);
            self.list(otherwise, depth + 1, indentation);
        }
        match &stmt.kind {
            Kind::While { tests_last: true, .. } => self.line(indentation, &format!("}} {head};")),
            _ => self.line(indentation, "}"),
        }
    }

    /// Prints text whose later lines were laid out for the indentation `old`.
    fn moved(&mut self, text: &str, old: &str, new: &str) {
        for (number, line) in text.lines().enumerate() {
            match (number, line.strip_prefix(old)) {
                (0, _) => *self.out += &format!("{new}{line}\n"),
                (_, Some(rest)) if !line.is_empty() => *self.out += &format!("{new}{rest}\n"),
                _ => *self.out += &format!("{line}\n"),
            }
        }
    }

    fn line(&mut self, indentation: &str, text: &str) {
        *self.out += &if text.is_empty() { "\n".into() } else { format!("{indentation}{text}\n") };
    }
}

/// A loop or an `if` around one simple statement, if its author gave it no braces. It stays on one line if it was, and fits.
fn without_braces(stmt: &Stmt, head: &str, unit: &str, indentation: &str) -> Option<String> {
    let written = stmt.written.as_ref().filter(|it| !it.text.contains('{'))?;
    let body = match &stmt.kind {
        Kind::If { then, otherwise, .. } if otherwise.is_empty() => then,
        Kind::For { body, .. } => body,
        _ => return None,
    };
    let [only @ Stmt { kind: Kind::Eval(_), .. }] = &body[..] else { return None };
    let inner = head_of(only);
    if !only.above.is_empty() || !only.beside.is_empty() || [head, &inner].concat().contains('\n') {
        return None;
    }
    let fits = indentation.len() + head.len() + inner.len() < LONGEST_LINE;
    Some(match fits && !written.text.contains('\n') {
        true => format!("{head} {inner}"),
        false => format!("{head}\n{}{unit}{inner}", written.indentation),
    })
}

/// `if (a && b)`, with a new line after each outermost `&&` beyond which it would not fit in `room`.
fn wrapped(head: &str, room: usize, indentation: &str) -> String {
    let (mut depth, mut ends) = (0, Vec::new());
    for token in tokens::code(head.as_bytes()) {
        depth += tokens::depth_change(&token);
        ends.extend((depth == 1 && token.is("&&") && !head.contains('\n')).then_some(token.end));
    }
    let (mut lines, mut start, mut last) = (Vec::new(), 0, 0);
    for end in ends.into_iter().chain([head.len()]) {
        if end - start > room && last > start {
            lines.push(head[start..last].trim_start());
            start = last;
        }
        last = end;
    }
    lines.push(head[start..].trim_start());
    lines.join(&format!("\n{indentation}"))
}

/// How many statements at the start of `list` are together one unchanged statement of the file.
fn unchanged_parts(list: &[Stmt]) -> usize {
    let Some((0, count)) = list[0].written.as_ref().map(|it| it.part) else { return 0 };
    let is_part = |(position, stmt): (usize, &Stmt)| {
        let written = stmt.written.as_ref();
        stmt.line == list[0].line
            && written.is_some_and(|it| it.part == (position, count) && it.shape == shape(stmt))
    };
    let is_whole = list.len() >= count && list[..count].iter().enumerate().all(is_part);
    if is_whole { count } else { 0 }
}

fn head_of(stmt: &Stmt) -> String {
    let optional = |expr: &Option<Expr>| expr.as_ref().map_or(String::new(), |it| format!(" {it}"));
    match &stmt.kind {
        Kind::Declare(var, None) => format!("{};", var.declaration()),
        Kind::Declare(var, Some(value)) => format!("{} = {value};", var.declaration()),
        Kind::Eval(expr) => format!("{expr};"),
        Kind::If { test, .. } => format!("if ({test})"),
        Kind::While { test, .. } => format!("while ({test})"),
        Kind::For { start, test, step, .. } => {
            format!("for ({};{};{})", start_of_loop(start), optional(test), optional(step))
        }
        Kind::Block(_) => String::new(),
        Kind::Return(value) => format!("return{};", optional(value)),
        Kind::Break => "break;".to_owned(),
        Kind::Continue => "continue;".to_owned(),
        Kind::Barrier => "__syncthreads();".to_owned(),
        Kind::Reduce { total, value, fold, group } => {
            format!("{} = reduce<{fold:?}, {group:?}>({value});", total.declaration())
        }
        Kind::Sealed { words, .. } => Word::joined(words),
    }
}

fn start_of_loop(start: &[Stmt]) -> String {
    let part = |(position, stmt): (usize, &Stmt)| {
        let whole = head_of(stmt);
        let shared = stmt.declared().filter(|_| position > 0).map_or(0, |it| it.specifiers.len());
        whole[shared..].trim().trim_end_matches(';').to_owned()
    };
    start.iter().enumerate().map(part).collect::<Vec<_>>().join(", ")
}

pub(super) fn head_shape(stmt: &Stmt) -> u64 {
    let mut hasher = DefaultHasher::new();
    head_of(stmt).hash(&mut hasher);
    hasher.finish()
}

/// Changes with anything that would be printed differently.
pub(super) fn shape(stmt: &Stmt) -> u64 {
    let mut hasher = DefaultHasher::new();
    head_of(stmt).hash(&mut hasher);
    for body in stmt.bodies() {
        body.len().hash(&mut hasher);
        body.iter().for_each(|inner| (shape(inner), &inner.above).hash(&mut hasher));
    }
    hasher.finish()
}
