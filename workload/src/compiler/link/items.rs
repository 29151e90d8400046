//! Splits one unit's PTX into what stands at its top level.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// `.version`, `.target` or `.address_size`.
    Header,
    Prototype,
    Variable,
    Function,
    /// `.file`, `.section` and the like.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Linkage {
    Private,
    Visible,
    Weak,
    Extern,
}

#[derive(Debug)]
pub(super) struct Item<'a> {
    pub(super) kind: Kind,
    pub(super) linkage: Linkage,
    /// Empty unless it is a function, a prototype or a variable.
    pub(super) name: &'a str,
    /// They join to its text.
    pub(super) tokens: Vec<&'a str>,
}

impl Linkage {
    pub(super) fn directive(self) -> &'static str {
        match self {
            Self::Private => "",
            Self::Visible => ".visible",
            Self::Weak => ".weak",
            Self::Extern => ".extern",
        }
    }
}

impl<'a> Item<'a> {
    pub(super) fn all_in(ptx: &'a str) -> Vec<Self> {
        let mut tokens = tokens(ptx);
        let mut items = Vec::new();
        while let Some(first) = tokens.find(|token| !is_blank(token)) {
            let mut own = vec![first];
            if matches!(first, ".version" | ".target" | ".address_size" | ".file") {
                own.extend(tokens.by_ref().take_while(|token| !token.contains('\n')));
            } else {
                take_statement(&mut tokens, &mut own);
            }
            items.push(Self::of(own));
        }
        items
    }

    pub(super) fn is_definition(&self) -> bool {
        matches!(self.kind, Kind::Function | Kind::Variable) && self.linkage != Linkage::Extern
    }

    fn of(tokens: Vec<&'a str>) -> Self {
        let linkage = match tokens[0] {
            ".visible" => Linkage::Visible,
            ".weak" | ".common" => Linkage::Weak,
            ".extern" => Linkage::Extern,
            _ => Linkage::Private,
        };
        let kind = tokens.iter().find_map(|token| match *token {
            ".version" | ".target" | ".address_size" => Some(Kind::Header),
            ".entry" | ".func" if tokens.last() == Some(&";") => Some(Kind::Prototype),
            ".entry" | ".func" => Some(Kind::Function),
            ".global" | ".const" | ".shared" => Some(Kind::Variable),
            _ => None,
        });
        let kind = kind.unwrap_or(Kind::Other);
        let name = match kind {
            Kind::Header | Kind::Other => "",
            _ => declared_name(&tokens),
        };
        Self { kind, linkage, name, tokens }
    }
}

/// Up to a semicolon, or to the brace that closes a body.
fn take_statement<'a>(tokens: &mut impl Iterator<Item = &'a str>, own: &mut Vec<&'a str>) {
    let (mut depth, mut has_initializer, mut is_inner_pragma) = (0, false, false);
    for token in tokens {
        own.push(token);
        match token {
            "{" => depth += 1,
            "}" if depth == 1 && !has_initializer => return,
            "}" => depth -= 1,
            _ if depth > 0 => {}
            "=" => has_initializer = true,
            ".pragma" => is_inner_pragma = true,
            ";" if is_inner_pragma => is_inner_pragma = false,
            ";" => return,
            _ => {}
        }
    }
}

/// The first name outside parentheses, which hold a function's results.
fn declared_name<'a>(tokens: &[&'a str]) -> &'a str {
    let mut depth = 0;
    for token in tokens {
        match *token {
            "(" => depth += 1,
            ")" => depth -= 1,
            _ if depth == 0
                && token.starts_with(|c: char| c.is_alphabetic() || "_$".contains(c)) =>
            {
                return token;
            }
            _ => {}
        }
    }
    ""
}

pub(super) fn is_blank(token: &str) -> bool {
    token.starts_with(char::is_whitespace) || token.starts_with("//") || token.starts_with("/*")
}

/// Words, strings, comments, runs of blanks and single marks. A dotted opcode is one word.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_alphanumeric() || "_$%.".contains(c);
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let length = if rest.starts_with("//") {
            rest.find('\n')
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment.find("*/").map(|end| end + 4)
        } else if first == '"' {
            rest[1..].find('"').map(|end| end + 2)
        } else if first.is_whitespace() {
            rest.find(|c: char| !c.is_whitespace())
        } else if is_word(first) {
            rest.find(|c| !is_word(c))
        } else {
            Some(first.len_utf8())
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        Some(token)
    })
}
