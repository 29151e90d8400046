//! Parses what stands at module scope: variables, function headers and file names.

use super::lexer::{Token, Tokens};
use super::{Declaration, Function, Operand, Relocation, Unit, body};
use crate::ParseError;
use crate::types::{Space, Type};

const MAX_VARIABLE_BYTES: u64 = 1 << 33;
const MAX_ALIGNMENT: u64 = 1 << 16;

pub(crate) fn parse(text: &str) -> Result<Unit, ParseError> {
    let tokens = &mut Tokens::new(text);
    let mut unit = Unit::default();
    if tokens.peek() != Token::Word(".version") {
        return Err(tokens.expected("`.version`"));
    }
    let mut is_extern = false;
    while tokens.peek() != Token::End {
        let Token::Word(word) = tokens.peek() else { return Err(tokens.expected("a directive")) };
        match word {
            ".version" | ".target" => tokens.skip_line(),
            ".address_size" => {
                tokens.advance();
                if tokens.integer()? != 64 {
                    return Err(tokens.error("only 64-bit addresses are supported"));
                }
            }
            ".file" => {
                tokens.advance();
                let number = tokens.integer()?;
                let Token::Text(path) = tokens.peek() else {
                    return Err(tokens.expected("a path"));
                };
                unit.source_map.add_file(number, path);
                tokens.skip_line();
            }
            ".section" => tokens.skip_past('}')?,
            ".pragma" | ".alias" => tokens.skip_past(';')?,
            ".visible" | ".weak" | ".common" | ".extern" => {
                tokens.advance();
            }
            ".entry" | ".func" => {
                let mut function = header(tokens)?;
                if !tokens.eat(';') {
                    body::parse(tokens, &mut function, &mut unit.source_map)?;
                    unit.functions.push(function);
                }
            }
            ".global" | ".const" | ".shared" => {
                let declared = declarations(tokens)?.into_iter();
                unit.variables
                    .extend(declared.map(|variable| Declaration { is_extern, ..variable }));
            }
            _ => return Err(tokens.expected("a directive")),
        }
        is_extern = word == ".extern";
    }
    Ok(unit)
}

fn header(tokens: &mut Tokens) -> Result<Function, ParseError> {
    let mut function = Function { is_kernel: tokens.word()? == ".entry", ..Function::default() };
    function.results = parameters(tokens)?;
    function.name = tokens.word()?.to_owned();
    function.params = parameters(tokens)?;
    while let Token::Word(directive) = tokens.peek() {
        tokens.advance();
        if directive == ".pragma" {
            tokens.skip_past(';')?;
            continue;
        }
        let mut extents = [1u32; 3];
        for extent in &mut extents {
            if matches!(tokens.peek(), Token::Word(word) if !word.starts_with('.')) {
                *extent = tokens.integer()?.try_into().unwrap_or(u32::MAX);
                tokens.eat(',');
            }
        }
        match directive {
            ".maxntid" => function.max_threads = extents.into_iter().reduce(u32::saturating_mul),
            ".minnctapersm" => function.min_blocks = Some(extents[0]),
            ".reqntid" => function.required_block = Some(extents),
            _ => {}
        }
    }
    Ok(function)
}

fn parameters(tokens: &mut Tokens) -> Result<Vec<Declaration>, ParseError> {
    let mut parameters = Vec::new();
    if tokens.eat('(') {
        while !tokens.eat(')') {
            let element = element(tokens)?;
            parameters.push(declarator(tokens, element)?);
            tokens.eat(',');
        }
    }
    Ok(parameters)
}

/// One statement that declares variables or registers, up to its semicolon.
pub(super) fn declarations(tokens: &mut Tokens) -> Result<Vec<Declaration>, ParseError> {
    let element = element(tokens)?;
    let mut declared = vec![declarator(tokens, element.clone())?];
    while tokens.eat(',') {
        declared.push(declarator(tokens, element.clone())?);
    }
    tokens.expect(';')?;
    Ok(declared)
}

/// The directives before a name, as a nameless declaration of one element.
fn element(tokens: &mut Tokens) -> Result<Declaration, ParseError> {
    let (mut space, mut ty, mut align, mut width, mut is_pointer) = (None, None, None, 1, false);
    while let Token::Word(word) = tokens.peek()
        && let Some(directive) = word.strip_prefix('.')
    {
        tokens.advance();
        match directive {
            "align" => {
                let bytes = tokens.integer()?;
                if !bytes.is_power_of_two() || bytes > MAX_ALIGNMENT {
                    return Err(tokens.error(format!("{bytes} is not an alignment")));
                }
                // After `.ptr` it describes what is pointed to.
                align = if is_pointer { align } else { Some(bytes) };
            }
            "attribute" => tokens.skip_past(')')?,
            "ptr" => is_pointer = true,
            "v2" => width = 2,
            "v4" => width = 4,
            "texref" | "samplerref" | "surfref" => ty = Some(Type::U64),
            _ => match (Space::parse(directive), Type::parse(directive)) {
                (Some(named), _) => space = space.or(Some(named)),
                (_, Some(named)) => ty = Some(named),
                _ => return Err(tokens.error(format!("unknown directive `{word}`"))),
            },
        }
    }
    let (Some(space), Some(ty)) = (space, ty) else {
        return Err(tokens.expected("a space and a type"));
    };
    let size = u64::from(ty.bytes()) * width;
    Ok(Declaration {
        name: String::new(),
        space,
        ty,
        register_count: None,
        size,
        align: align.unwrap_or(size),
        is_extern: false,
        initializer: Vec::new(),
        relocations: Vec::new(),
    })
}

fn declarator(tokens: &mut Tokens, mut declared: Declaration) -> Result<Declaration, ParseError> {
    declared.name = tokens.word()?.to_owned();
    if tokens.eat('<') {
        declared.register_count = Some(tokens.integer()?);
        tokens.expect('>')?;
    }
    while tokens.eat('[') {
        let length = if tokens.peek() == Token::Mark(']') { 0 } else { tokens.integer()? };
        declared.size = declared.size.saturating_mul(length);
        tokens.expect(']')?;
    }
    if declared.size > MAX_VARIABLE_BYTES {
        return Err(tokens.error(format!("`{}` is too large", declared.name)));
    }
    if tokens.eat('=') {
        initializer(tokens, &mut declared)?;
        declared.size = declared.size.max(declared.initializer.len() as u64);
    }
    Ok(declared)
}

fn initializer(tokens: &mut Tokens, declared: &mut Declaration) -> Result<(), ParseError> {
    let mut depth = 0usize;
    loop {
        while tokens.eat('{') {
            depth += 1;
        }
        if tokens.peek() != Token::Mark('}') {
            initial_value(tokens, declared)?;
        }
        while depth > 0 && tokens.eat('}') {
            depth -= 1;
        }
        if depth == 0 {
            return Ok(());
        }
        tokens.expect(',')?;
    }
}

/// A literal, `symbol`, `generic(symbol)+4`, or one byte of those as in `0xFF00(symbol)`.
fn initial_value(tokens: &mut Tokens, declared: &mut Declaration) -> Result<(), ParseError> {
    let bytes = declared.ty.bytes().min(8) as usize;
    let mut value = body::atom(tokens)?;
    let byte_mask = match value {
        Operand::Integer(mask) if tokens.eat('(') => {
            value = body::atom(tokens)?;
            Some(mask)
        }
        _ => None,
    };
    if matches!(&value, Operand::Name(name, _) if name == "generic") && tokens.eat('(') {
        let symbol = tokens.word()?.to_owned();
        tokens.expect(')')?;
        value = Operand::Name(symbol, body::addend(tokens)?);
    }
    if byte_mask.is_some() {
        tokens.expect(')')?;
    }
    let shift = byte_mask.map_or(0, |mask| mask.trailing_zeros() % 64);
    let bits = match value {
        Operand::Name(symbol, addend) => {
            let at = declared.initializer.len();
            declared.relocations.push(Relocation { at, bytes, symbol, addend, shift });
            0
        }
        _ => value
            .literal(declared.ty)
            .ok_or_else(|| tokens.error("the initializer has the wrong type"))?,
    };
    declared.initializer.extend(&(bits >> shift).to_le_bytes()[..bytes]);
    Ok(())
}
