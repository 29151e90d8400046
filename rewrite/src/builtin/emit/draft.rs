//! A proposal under construction.

use std::cell::RefCell;
use std::collections::BTreeSet;

use warpsmith_extractor::syntax::{Span, Statement, Storage, TakenNames, VariableId};

use super::code::{Style, indentation, line_up_to};
use super::comments::Comments;
use super::names::Names;
use super::{Code, Edits};
use crate::Move;
use crate::builtin::Proposal;
use crate::builtin::analysis::Analysis;

pub(crate) struct Draft<'a> {
    pub analysis: &'a Analysis<'a>,
    /// The same kernel with a thread for each turn of its grid-stride loops, if it has any.
    pub unstrided: Option<&'a Analysis<'a>>,
    pub names: Names<'a>,
    pub comments: Comments<'a>,
    pub style: Style,
    taken: &'a TakenNames,
    only: &'a [Move],
    notes: RefCell<Notes>,
}

/// Everything that goes around the kernel.
#[derive(Default)]
struct Notes {
    moves: Vec<Move>,
    geometry: Vec<String>,
    /// The declarations of appended parameters, each with the value passed.
    arguments: Vec<(String, String)>,
    tunings: Vec<String>,
    constants: Code,
    helpers: Code,
    /// What a new body starts with.
    prologue: Code,
    /// Where parameters get a `__restrict__`.
    restricted: Vec<usize>,
    assumptions: Vec<String>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(
        analysis: &'a Analysis<'a>,
        taken: &'a TakenNames,
        main: Move,
        only: &'a [Move],
    ) -> Self {
        let kernel = analysis.kernel;
        let (names, comments) = (Names::new(kernel, taken), Comments::of(kernel));
        let notes = RefCell::new(Notes { moves: vec![main], ..Notes::default() });
        Self {
            analysis,
            unstrided: None,
            names,
            comments,
            style: Style::of(kernel),
            taken,
            only,
            notes,
        }
    }

    /// For a transformation that lays the work over a new grid, and prints a whole new body.
    pub(crate) fn without_grid_stride(self) -> Self {
        Self { analysis: self.unstrided.unwrap_or(self.analysis), ..self }
    }

    /// Goes on with a changed tree, and keeps the moves, the assumptions and the prologue.
    pub(crate) fn successor<'b>(&'b self, analysis: &'b Analysis<'b>) -> Draft<'b> {
        let Notes { moves, assumptions, prologue, .. } = &*self.notes.borrow();
        let (moves, assumptions, prologue) = (moves.clone(), assumptions.clone(), prologue.clone());
        let next = Draft::new(analysis, self.taken, moves[0], self.only);
        next.notes.replace(Notes { moves, assumptions, prologue, ..Notes::default() });
        next
    }

    /// Whether the user lets a proposal make this move beside its main one.
    pub(crate) fn allows(&self, further: Move) -> bool {
        further.is_allowed_by(self.only)
    }

    /// Records a move that [`Self::allows`] has allowed.
    pub(crate) fn makes(&self, further: Move) {
        let moves = &mut self.notes.borrow_mut().moves;
        if !moves.contains(&further) {
            moves.push(further);
        }
    }

    pub(crate) fn launch(&self, grid: &[String], block: &[String]) {
        self.notes.borrow_mut().geometry = vec![
            format!("// grid: {}", grid.join(", ")),
            format!("// block: {}", block.join(", ")),
        ];
    }

    pub(super) fn argument(&self, declaration: String, value: String) {
        self.notes.borrow_mut().arguments.push((declaration, value));
    }

    /// Declares a constant at file scope, and returns its name.
    pub(crate) fn constant(&self, wishes: &[&str], value: impl ToString, meaning: &str) -> String {
        let name = self.names.global(wishes);
        let line = format!("constexpr int {name} = {};  // {meaning}", value.to_string());
        self.notes.borrow_mut().constants.line(line);
        name
    }

    pub(crate) fn tune(&self, constant: &str, choices: impl IntoIterator<Item = i64>) {
        let choices: Vec<String> =
            BTreeSet::from_iter(choices).into_iter().map(|choice| choice.to_string()).collect();
        if choices.len() > 1 {
            self.notes
                .borrow_mut()
                .tunings
                .push(format!("// tune: {constant} = {}", choices.join(", ")));
        }
    }

    /// Adds code between the constants and the kernel.
    pub(crate) fn helper(&self, code: Code) {
        self.notes.borrow_mut().helpers.append(code);
    }

    pub(crate) fn assume(&self, assumptions: impl IntoIterator<Item = String>) {
        for assumption in assumptions {
            let known = &mut self.notes.borrow_mut().assumptions;
            if !known.contains(&assumption) {
                known.push(assumption);
            }
        }
    }

    /// Adds code ahead of whatever body [`Self::with_body`] is given.
    pub(crate) fn prologue(&self, code: Code) {
        self.notes.borrow_mut().prologue.append(code);
    }

    /// Marks those of `pointers` that are plain parameters `__restrict__`, if that move is allowed.
    /// The proposal must assume that the arrays do not overlap. Returns those that it marks.
    pub(crate) fn restrict(
        &self,
        pointers: impl IntoIterator<Item = VariableId>,
    ) -> Vec<VariableId> {
        let mut marked = Vec::new();
        let kernel = self.analysis.kernel;
        for id in pointers.into_iter().filter(|_| self.allows(Move::Restrict)) {
            let Some(declarator) = kernel[id].declarator else { continue };
            let (prefix, at) = (kernel.text(declarator.prefix), declarator.name.start);
            let is_plain = kernel[id].storage == Storage::Parameter
                && prefix.matches('*').count() == 1
                && !kernel[id].ty.name.contains("restrict");
            if is_plain && !self.notes.borrow().restricted.contains(&at) {
                self.notes.borrow_mut().restricted.push(at);
                self.makes(Move::Restrict);
                marked.push(id);
            }
        }
        marked
    }

    /// The white space that starts the line that holds `offset`.
    pub(crate) fn indentation(&self, offset: usize) -> &'a str {
        indentation(&self.analysis.kernel.source, offset)
    }

    /// Adds `__launch_bounds__(bounds)`, in the place of any that the kernel has.
    pub(crate) fn bound_launch(&self, edits: &mut Edits, bounds: &str) {
        let bounds = format!("__launch_bounds__({bounds})");
        match self.analysis.kernel.launch_bounds {
            Some(old) => edits.replace(old, bounds),
            None => self.add_attribute(edits, &bounds),
        }
    }

    /// The text of `code`, to stand where `statement` starts.
    pub(crate) fn in_place_of(&self, statement: &Statement, code: &Code) -> String {
        let mut text = String::new();
        code.print(&self.style, self.statement_indentation(statement), &mut text);
        text.trim().to_owned()
    }

    /// A loop's `#pragma` may stand at the margin, so this looks past it.
    pub(crate) fn statement_indentation(&self, statement: &Statement) -> &'a str {
        let mut text = self.analysis.kernel.text(statement.span);
        while let Some((_, rest)) = text.strip_prefix('#').and_then(|it| it.split_once('\n')) {
            text = rest.trim_start();
        }
        self.indentation(statement.span.end - text.len())
    }

    /// Ends with a new body, which runs in blocks that `__launch_bounds__(bounds)` describes.
    pub(crate) fn with_body(&self, title: String, bounds: &str, body: &Code) -> Proposal {
        let kernel = self.analysis.kernel;
        let mut edits = Edits::default();
        self.bound_launch(&mut edits, bounds);
        let outer = self.indentation(kernel.span.start);
        let mut text = "{\n".to_owned();
        let mut whole = self.notes.borrow().prologue.clone();
        whole.append(body.clone()).print(
            &self.style,
            &format!("{outer}{}", self.style.unit),
            &mut text,
        );
        edits.replace(kernel.body.span, format!("{text}{outer}}}"));
        self.with_edits(title, edits)
    }

    /// Ends with the kernel edited in place.
    pub(crate) fn with_edits(&self, title: String, mut edits: Edits) -> Proposal {
        let kernel = self.analysis.kernel;
        let notes = self.notes.take();
        let mut header = notes.geometry;
        let mut qualifiers = Edits::default();
        for &at in &notes.restricted {
            let space = if kernel.source[..at].ends_with('*') { " " } else { "" };
            qualifiers.insert(at, format!("{space}__restrict__ "));
        }
        let old = &qualifiers.apply(kernel, kernel.parameter_list)[..];
        if notes.arguments.is_empty() {
            edits.replace(kernel.parameter_list, old);
        } else {
            let ends_in_comment = old.trim_end().lines().last().is_some_and(|it| it.contains("//"));
            let old = if ends_in_comment { old } else { old.trim_end() };
            let old = Some(old).filter(|old| !["", "void"].contains(&old.trim_start()));
            let new = notes.arguments.iter().map(|(declaration, _)| declaration.as_str());
            edits.replace(
                kernel.parameter_list,
                old.into_iter().chain(new).collect::<Vec<_>>().join(", "),
            );
        }
        header.extend(
            notes.arguments.iter().map(|(name, value)| format!("// arg: {name} = {value}")),
        );
        header.extend(notes.tunings);

        let mut code: String = header.iter().map(|line| format!("{line}\n")).collect();
        let mut preamble = notes.constants;
        preamble.append(notes.helpers);
        if !preamble.is_empty() {
            preamble.print(&self.style, "", &mut code);
            code.push('\n');
        }
        let definition = edits.apply(kernel, kernel.span);
        code = without_unused_constants(&code, &definition) + &definition;
        code.push('\n');
        Proposal { title, moves: notes.moves, code, assumptions: notes.assumptions }
    }

    /// Puts `attribute` before the kernel's name, and the name on a line of its own.
    fn add_attribute(&self, edits: &mut Edits, attribute: &str) {
        let kernel = self.analysis.kernel;
        let head = kernel.text(Span { start: 0, end: kernel.parameter_list.start - 1 }).trim_end();
        let name =
            head.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_' || c == ':').len();
        let gap = Span { start: head[..name].trim_end().len(), end: name };
        if head[gap.start..gap.end].contains('\n') {
            edits.insert(gap.start, format!(" {attribute}"));
        } else if kernel.text(kernel.parameter_list).contains('\n') {
            // The continuation lines are aligned with the name, which has to stay where it is.
            let global =
                head[kernel.span.start..].find("__global__").map(|at| kernel.span.start + at);
            let indent = self.indentation(name);
            match global.filter(|&at| line_up_to(&kernel.source, at) == indent) {
                Some(at) => edits.insert(at, format!("{attribute}\n{indent}")),
                None => edits.insert(name, format!("{attribute} ")),
            }
        } else {
            edits.replace(gap, format!(" {attribute}\n{}", self.indentation(name)));
        }
    }
}

/// A plan may name a constant that its code then does without, which the compiler warns of.
fn without_unused_constants(preamble: &str, definition: &str) -> String {
    let words = || {
        [preamble, definition]
            .into_iter()
            .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'))
    };
    let is_unused = |line: &str| {
        let name = line.strip_prefix("constexpr int ").and_then(|rest| rest.split(' ').next());
        name.is_some_and(|name| words().filter(|word| *word == name).count() == 1)
    };
    preamble.split_inclusive('\n').filter(|line| !is_unused(line)).collect()
}
