//! Names for new variables and constants, which hide nothing and which no macro replaces.

use std::cell::RefCell;
use std::collections::HashSet;

use warpsmith_extractor::syntax::{ExpressionKind, Kernel, Span, TakenNames, text};

pub(crate) struct Names<'a> {
    kernel: &'a Kernel,
    taken: &'a TakenNames,
    /// Those of the whole file, its inactive branches included.
    in_file: HashSet<&'a str>,
    in_kernel: RefCell<HashSet<String>>,
}

impl<'a> Names<'a> {
    pub(super) fn new(kernel: &'a Kernel, taken: &'a TakenNames) -> Self {
        let mut in_kernel: HashSet<String> =
            words(kernel, kernel.span).map(str::to_owned).collect();
        // Macros bring in names that the text lacks.
        in_kernel.extend(kernel.variables.iter().map(|variable| variable.name.clone()));
        for node in kernel.body.expressions() {
            if let ExpressionKind::Call { name, .. } = &node.kind {
                in_kernel.insert(name.clone());
            }
        }
        let in_file = words(kernel, Span { start: 0, end: kernel.source.len() }).collect();
        Self { kernel, taken, in_file, in_kernel: RefCell::new(in_kernel) }
    }

    /// The first of `wishes` that is free within the kernel, or the first with a number added.
    pub(crate) fn local(&self, wishes: &[&str]) -> String {
        self.pick(wishes, |name| self.taken.macros.contains(name))
    }

    /// The same for a name at file scope.
    pub(crate) fn global(&self, wishes: &[&str]) -> String {
        self.pick(wishes, |name| {
            self.taken.identifiers.contains(name) || self.in_file.contains(name)
        })
    }

    /// The same for a name within a helper, which sees nothing of the kernel.
    pub(crate) fn in_helper(&self, wishes: &[&str]) -> String {
        let free = wishes.iter().find(|wish| !self.taken.macros.contains(**wish));
        free.map_or_else(|| self.local(wishes), |wish| (*wish).to_owned())
    }

    /// Whether a variable of the kernel hides the function `name`.
    pub(crate) fn is_variable(&self, name: &str) -> bool {
        self.kernel.variables.iter().any(|variable| variable.name == name)
    }

    fn pick(&self, wishes: &[&str], is_taken: impl Fn(&str) -> bool) -> String {
        let mut used = self.in_kernel.borrow_mut();
        let numbered =
            (2..).map(|number| format!("{}{number}", wishes.first().unwrap_or(&"value")));
        let mut names = wishes.iter().map(|wish| (*wish).to_owned()).chain(numbered);
        let name = names.find(|name| !is_taken(name) && !used.contains(name)).unwrap_or_default();
        used.insert(name.clone());
        name
    }
}

/// The identifiers within `span`, outside comments.
fn words(kernel: &Kernel, span: Span) -> impl Iterator<Item = &str> {
    let comments = text::comments(&kernel.source, span);
    let starts: Vec<_> = [span.start].into_iter().chain(comments.iter().map(|it| it.end)).collect();
    let ends = comments.into_iter().map(|it| it.start).chain([span.end]);
    starts
        .into_iter()
        .zip(ends)
        .flat_map(|(start, end)| text::identifiers(kernel.text(Span { start, end })))
}
