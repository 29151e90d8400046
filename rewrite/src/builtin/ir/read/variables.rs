//! Reads declarations.

use warpsmith_extractor::facts::{self, KernelFacts};
use warpsmith_extractor::syntax::{
    self, Expression, ExpressionKind, Span, StatementKind, Storage, TypeKind, VariableId,
    text::identifiers,
};
use warpsmith_extractor::{ArgValue, Callees};
use warpsmith_syntax::tokens::{self, closing};

use crate::builtin::ir::variable::Variable;
use crate::builtin::ir::{Effects, Space};

pub(super) fn variable(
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
        // `int i{0}` says the same as `int i = 0`.
        let ends_plainly = code.get(next).is_some_and(|it| {
            it.is_any(&["=", ",", ";"]) || own.ty.is_number() && it.is_any(&["{", "("])
        });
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

/// Templates get their dynamic shared memory from a helper, as in `T* cells = SharedMemory<T>();`. Such a
/// pointer is read as the `extern` array that it stands for.
pub(super) fn dynamic_shared_pointers(tree: &syntax::Kernel, callees: &Callees) -> Vec<VariableId> {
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
