//! Finds a kernel in the dump, and lowers its header and its variables.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::Value;

use super::dump::{Extent, Node, Token};
use super::lookup::Lookup;
use super::text::{self, Source};
use super::{
    Declarator, Definition, Expression, Kernel, Span, Storage, SyntaxError, Variable, VariableId,
};
use crate::{Callees, Request};

/// The state of turning one function of the dump into a [`Kernel`].
pub(super) struct Lowering<'a> {
    pub(super) source: Source,
    pub(super) callees: &'a Callees,
    pub(super) returned: HashMap<usize, Expression>,
    lookup: Lookup<'a>,
    variables: Vec<Variable>,
    ids: HashMap<String, VariableId>,
}

pub(super) fn definition(
    request: &Request,
    dump: &[Value],
    name: &str,
    symbol: &str,
    callees: &Callees,
) -> Result<Definition, SyntaxError> {
    let not_written = || SyntaxError::NotWritten(name.to_owned());
    let (function, written) = find(dump, name, symbol).ok_or_else(not_written)?;
    let file = PathBuf::from(written["loc"]["file"].as_str().ok_or_else(not_written)?);
    let source = Source::decode(&request.read(&file).map_err(crate::Error::io(&file))?);

    let name_token = Token::at(&source, &written["loc"]);
    let body = function.child_of_kind("CompoundStmt").ok_or_else(not_written)?;
    if source.slice(name_token.span) != name || Extent::of(&source, body).touches_macro() {
        return Err(not_written());
    }
    let open = text::after(&source.text, name_token.span.end, "(").ok_or_else(not_written)?;
    let close = text::after_closing(&source.text, open - 1).ok_or_else(not_written)?;
    let span = Extent::of(&source, written).span();
    let launch_bounds = function.child_of_kind("CUDALaunchBoundsAttr");
    let launch_bounds = launch_bounds.map(|bounds| Extent::of(&source, bounds).span());

    let mut lowering = Lowering {
        source,
        callees,
        returned: HashMap::new(),
        lookup: Lookup::new(request),
        variables: Vec::new(),
        ids: HashMap::new(),
    };
    for parameter in function.children().iter().filter(|node| node.kind() == "ParmVarDecl") {
        lowering.declare(parameter, Storage::Parameter, None);
    }
    let body = lowering.statement(body);
    let function = Kernel {
        file,
        source: lowering.source.text,
        span,
        parameter_list: Span { start: open, end: close - 1 },
        launch_bounds,
        is_template: written.kind() == "FunctionTemplateDecl",
        variables: lowering.variables,
        body,
    };
    Ok(Definition { function, returned: lowering.returned })
}

/// The function with its types filled in, and the declaration that holds its text.
fn find<'v>(dump: &'v [Value], name: &str, symbol: &str) -> Option<(&'v Value, &'v Value)> {
    let named = || dump.iter().filter(|declaration| declaration["name"] == name);
    let functions: Vec<&Value> = named()
        .flat_map(|declaration| [declaration].into_iter().chain(declaration.children()))
        .filter(|node| node.kind() == "FunctionDecl" && node.get("mangledName").is_some())
        .filter(|node| node.child_of_kind("CompoundStmt").is_some())
        .collect();
    let is_kernel = |node: &&Value| node.child_of_kind("CUDAGlobalAttr").is_some();
    let kernels: Vec<&Value> = functions.iter().copied().filter(is_kernel).collect();
    let function = match (functions.iter().find(|it| it["mangledName"] == symbol), &kernels[..]) {
        // nvcc and clang mangle names with internal linkage differently.
        (Some(&function), _) | (None, &[function]) => function,
        _ => return None,
    };
    let end = |node: &Value| node["range"]["end"]["offset"].as_u64();
    let body_end = end(function.child_of_kind("CompoundStmt")?)?;
    let written = named().find(|declaration| end(declaration) == Some(body_end))?;
    Some((function, written))
}

impl Lowering<'_> {
    /// `previous` is the variable before this one in the same statement, and where that one ends.
    pub(super) fn declare(
        &mut self,
        node: &Value,
        storage: Storage,
        previous: Option<(VariableId, usize)>,
    ) -> VariableId {
        let declarator = self.declarator(node, previous);
        self.add(node, storage, declarator)
    }

    /// The variable that a reference names. One not seen before is declared outside the kernel.
    pub(super) fn resolve(&mut self, reference: &Value) -> VariableId {
        let target = &reference["referencedDecl"];
        if let Some(&id) = self.ids.get(target.string("id")) {
            return id;
        }
        let is_enumerator = target.kind() == "EnumConstantDecl";
        let storage = if is_enumerator || reference["nonOdrUseReason"] == "constant" {
            let is_integer = is_enumerator || target.ty().is_integer();
            Storage::Constant(
                is_integer.then(|| self.lookup.constant(target.string("name"))).flatten(),
            )
        } else {
            Storage::Memory
        };
        self.add(target, storage, None)
    }

    pub(super) fn template_argument(&mut self, parameter: &Value, value: &Value) -> VariableId {
        match self.ids.get(parameter.string("id")) {
            Some(&id) => id,
            None => {
                self.add(parameter, Storage::Constant(value.string("value").parse().ok()), None)
            }
        }
    }

    pub(super) fn name_of(&self, id: VariableId) -> &str {
        &self.variables[id.0].name
    }

    fn add(
        &mut self,
        node: &Value,
        storage: Storage,
        declarator: Option<Declarator>,
    ) -> VariableId {
        let id = VariableId(self.variables.len());
        let name = node.string("name").to_owned();
        self.variables.push(Variable { name, ty: node.ty(), storage, declarator });
        self.ids.insert(node.string("id").to_owned(), id);
        id
    }

    fn declarator(
        &self,
        node: &Value,
        previous: Option<(VariableId, usize)>,
    ) -> Option<Declarator> {
        let name = Token::at(&self.source, &node["loc"]).span;
        if self.source.slice(name) != node.string("name") {
            return None;
        }
        if let Some((previous, end)) = previous {
            let specifiers = self.variables[previous.0].declarator?.specifiers;
            let start =
                text::skip_blank(&self.source.text, text::after(&self.source.text, end, ",")?);
            return Some(Declarator { specifiers, prefix: Span { start, end: name.start }, name });
        }
        let start = Extent::of(&self.source, node).span().start;
        let before = self.source.text.get(start..name.start)?;
        let specifiers = before[..before.find(['*', '&']).unwrap_or(before.len())]
            .trim_end_matches(|c: char| c.is_whitespace() || c == '(');
        let end = start + specifiers.len();
        let prefix = Span { start: end, end: name.start };
        Some(Declarator { specifiers: Span { start, end }, prefix, name })
    }
}
