//! Parses a function's body: scopes, labels, instructions and their operands.

use std::collections::HashSet;

use super::lexer::{Token, Tokens, parse_integer};
use super::source_map::Position;
use super::{FrameId, Function, Instruction, Operand, SourceMap, Statement, parser};
use crate::ParseError;

const MAX_NESTING: usize = 64;

/// A pair of braces inside a body.
struct Braces {
    first_statement: usize,
    first_declaration: usize,
}

pub(super) fn parse(
    tokens: &mut Tokens,
    function: &mut Function,
    map: &mut SourceMap,
) -> Result<(), ParseError> {
    tokens.expect('{')?;
    let mut scopes = Vec::new();
    let mut closed_scopes = 0;
    let mut frame = None;
    loop {
        match tokens.peek() {
            Token::Mark('{') if scopes.len() < MAX_NESTING => {
                tokens.advance();
                let first_declaration = function.declarations.len();
                scopes
                    .push(Braces { first_statement: function.statements.len(), first_declaration });
            }
            Token::Mark('}') => {
                tokens.advance();
                let Some(scope) = scopes.pop() else { return Ok(()) };
                closed_scopes += 1;
                rename_apart(function, &scope, closed_scopes);
            }
            Token::Mark(';') => {
                tokens.advance();
            }
            Token::Word(".loc") => {
                frame = location(tokens, map)?.or(frame);
                function.frame = function.frame.or(frame);
            }
            Token::Word(".pragma") => {
                tokens.advance();
                if tokens.peek() == Token::Text("nounroll") {
                    function.rolled_loops.push(function.statements.len());
                }
                tokens.skip_past(';')?;
            }
            Token::Word(word) if word.starts_with('.') => {
                function.declarations.extend(parser::declarations(tokens)?);
            }
            _ => function.statements.extend(statement(tokens, frame)?),
        }
    }
}

/// Gives what a scope declares a prefix of its own, so that later stages see one flat namespace.
fn rename_apart(function: &mut Function, scope: &Braces, id: usize) {
    let declarations = &mut function.declarations[scope.first_declaration..];
    let statements = &mut function.statements[scope.first_statement..];
    let (mut names, mut ranges) = (HashSet::new(), Vec::new());
    for declared in declarations.iter_mut() {
        let renamed = format!("{id}@{}", declared.name);
        let name = std::mem::replace(&mut declared.name, renamed);
        match declared.register_count {
            Some(count) => ranges.push((name, count)),
            None => drop(names.insert(name)),
        }
    }
    for statement in statements.iter() {
        if let Statement::Label(name) | Statement::BranchTargets(name, _) = statement {
            names.insert(name.clone());
        }
    }
    let mut rename = |name: &mut String| {
        let in_range = |(prefix, count): &(String, u64)| {
            name.strip_prefix(prefix)
                .and_then(|index| index.parse::<u64>().ok())
                .is_some_and(|index| index < *count)
        };
        if names.contains(name) || ranges.iter().any(in_range) {
            *name = format!("{id}@{name}");
        }
    };
    for statement in statements {
        match statement {
            Statement::Label(name) => rename(name),
            Statement::BranchTargets(name, labels) => {
                labels.iter_mut().chain([name]).for_each(&mut rename)
            }
            Statement::Instruction(Instruction { guard, operands, .. }) => {
                guard.iter_mut().chain(operands).for_each(|operand| operand.rename(&mut rename));
            }
        }
    }
}

/// `None` for line 0, which the compiler gives to code that belongs to no line.
fn location(tokens: &mut Tokens, map: &mut SourceMap) -> Result<Option<FrameId>, ParseError> {
    fn position(tokens: &mut Tokens) -> Result<Position, ParseError> {
        Ok([tokens.integer()?, tokens.integer()?, tokens.integer()?])
    }
    tokens.advance();
    let own = position(tokens)?;
    let mut inlined_at = None;
    while tokens.eat(',') {
        if tokens.word()? == "inlined_at" {
            inlined_at = Some(position(tokens)?);
        } else {
            atom(tokens)?;
        }
    }
    let frame = map.add_frame(own, inlined_at);
    Ok((own[1] != 0 || inlined_at.is_some()).then_some(frame))
}

fn statement(tokens: &mut Tokens, frame: Option<FrameId>) -> Result<Option<Statement>, ParseError> {
    let guard = if tokens.eat('@') { Some(atom(tokens)?) } else { None };
    let mut opcode = tokens.word()?.to_owned();
    if guard.is_none() && tokens.eat(':') {
        return labelled(tokens, opcode);
    }
    while let Token::Word(modifier) = tokens.peek()
        && modifier.starts_with('.')
    {
        opcode.push_str(tokens.word()?);
    }
    let operands = operands(tokens, ';', 0)?;
    Ok(Some(Statement::Instruction(Instruction { guard, opcode, operands, frame })))
}

fn labelled(tokens: &mut Tokens, label: String) -> Result<Option<Statement>, ParseError> {
    match tokens.peek() {
        Token::Word(".callprototype" | ".calltargets") => tokens.skip_past(';').map(|()| None),
        Token::Word(".branchtargets") => {
            tokens.advance();
            let mut targets = Vec::new();
            while !tokens.eat(';') {
                targets.push(tokens.word()?.to_owned());
                tokens.eat(',');
            }
            Ok(Some(Statement::BranchTargets(label, targets)))
        }
        _ => Ok(Some(Statement::Label(label))),
    }
}

fn operands(tokens: &mut Tokens, close: char, depth: usize) -> Result<Vec<Operand>, ParseError> {
    if depth > MAX_NESTING {
        return Err(tokens.error("operands are nested too deeply"));
    }
    let mut parsed = Vec::new();
    while !tokens.eat(close) {
        if !parsed.is_empty() {
            tokens.expect(',')?;
        }
        let operand = if tokens.eat('[') {
            Operand::Address(operands(tokens, ']', depth + 1)?)
        } else if tokens.eat('{') {
            Operand::Vector(operands(tokens, '}', depth + 1)?)
        } else if tokens.eat('(') {
            Operand::List(operands(tokens, ')', depth + 1)?)
        } else {
            atom(tokens)?
        };
        parsed.push(if tokens.eat('|') {
            Operand::Pair(vec![operand, atom(tokens)?])
        } else {
            operand
        });
    }
    Ok(parsed)
}

/// A name or a literal.
pub(super) fn atom(tokens: &mut Tokens) -> Result<Operand, ParseError> {
    if tokens.eat('!') {
        return Ok(Operand::Not(tokens.word()?.to_owned()));
    }
    let negative = tokens.eat('-');
    let word = tokens.word()?;
    if !negative && !word.starts_with(|first: char| first.is_ascii_digit()) {
        return Ok(Operand::Name(word.to_owned(), addend(tokens)?));
    }
    let literal = match word.as_bytes() {
        [b'0', b'f' | b'F', ..] => u32::from_str_radix(&word[2..], 16).ok().map(Operand::F32),
        [b'0', b'd' | b'D', ..] => u64::from_str_radix(&word[2..], 16).ok().map(Operand::F64),
        _ => parse_integer(word)
            .map(|value| Operand::Integer(value as i64))
            .or_else(|| word.parse().ok().map(|value: f64| Operand::F64(value.to_bits()))),
    };
    Ok(match literal.ok_or_else(|| tokens.error(format!("`{word}` is not a number")))? {
        Operand::F32(bits) if negative => Operand::F32(bits ^ 1 << 31),
        Operand::F64(bits) if negative => Operand::F64(bits ^ 1 << 63),
        Operand::Integer(value) => {
            let value = if negative { value.wrapping_neg() } else { value };
            Operand::Integer(value.wrapping_add(addend(tokens)?))
        }
        literal => literal,
    })
}

/// Any terms such as `+4` and `+-4` that follow.
pub(super) fn addend(tokens: &mut Tokens) -> Result<i64, ParseError> {
    let mut sum = 0i64;
    while matches!(tokens.peek(), Token::Mark('+' | '-')) {
        tokens.eat('+');
        let sign = if tokens.eat('-') { -1 } else { 1 };
        sum = sum.wrapping_add((tokens.integer()? as i64).wrapping_mul(sign));
    }
    Ok(sum)
}
