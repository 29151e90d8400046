//! Types, classified from the way clang prints them.

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Type {
    /// With typedefs resolved, and without an outer `const` or `volatile` unless it is a pointer.
    pub name: String,
    pub kind: TypeKind,
    pub is_volatile: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TypeKind {
    Integer {
        bytes: u32,
        is_signed: bool,
    },
    Float {
        bytes: u32,
    },
    /// A plain value type of the toolkit, such as `__half` or `float2`.
    Toolkit {
        bytes: u32,
    },
    Pointer,
    Array {
        length: Option<i64>,
    },
    Reference,
    Other,
}

impl Type {
    #[doc(hidden)]
    pub fn from_name(printed: &str) -> Self {
        let is_volatile = super::text::identifiers(printed).any(|word| word == "volatile");
        let declarator = printed.rsplit('>').next().unwrap_or(printed);
        let indirect = if declarator.contains('&') {
            Some(TypeKind::Reference)
        } else if declarator.contains("(*") {
            Some(TypeKind::Pointer)
        } else if let Some((_, rest)) = declarator.split_once('[') {
            let length = rest.split(']').next().and_then(|length| length.parse().ok());
            Some(TypeKind::Array { length })
        } else {
            declarator.contains('*').then_some(TypeKind::Pointer)
        };
        if let Some(kind) = indirect {
            return Self { name: printed.to_owned(), kind, is_volatile };
        }
        let words =
            printed.split(' ').filter(|word| !["const", "volatile", "struct"].contains(word));
        let name = words.collect::<Vec<_>>().join(" ");
        Self { kind: value_kind(&name), name, is_volatile }
    }

    /// The size of a number, or of one of the toolkit's value types.
    pub fn bytes(&self) -> Option<u32> {
        match self.kind {
            TypeKind::Integer { bytes, .. }
            | TypeKind::Float { bytes }
            | TypeKind::Toolkit { bytes } => Some(bytes),
            _ => None,
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.kind, TypeKind::Integer { .. })
    }

    /// An integer of 32 bits or more, which holds an index without wrapping.
    pub fn is_index(&self) -> bool {
        matches!(self.kind, TypeKind::Integer { bytes: 4.., .. })
    }

    pub fn is_number(&self) -> bool {
        matches!(self.kind, TypeKind::Integer { .. } | TypeKind::Float { .. })
    }

    pub fn is_array(&self) -> bool {
        matches!(self.kind, TypeKind::Array { .. })
    }
}

fn value_kind(name: &str) -> TypeKind {
    let unsigned = name.strip_prefix("unsigned ");
    let integer = |bytes| TypeKind::Integer { bytes, is_signed: unsigned.is_none() };
    match unsigned.unwrap_or(name) {
        "bool" | "char" | "signed char" => integer(1),
        "short" => integer(2),
        "int" => integer(4),
        "long" | "long long" => integer(8),
        "float" => TypeKind::Float { bytes: 4 },
        "double" => TypeKind::Float { bytes: 8 },
        "__half" | "__nv_bfloat16" => TypeKind::Toolkit { bytes: 2 },
        // PyTorch's, and the base that they have in our stand-in for its headers.
        "c10::Half"
        | "c10::BFloat16"
        | "at::Half"
        | "at::BFloat16"
        | "c10::Narrow<__half>"
        | "c10::Narrow<__nv_bfloat16>" => TypeKind::Toolkit { bytes: 2 },
        "__half2" | "__nv_bfloat162" => TypeKind::Toolkit { bytes: 4 },
        _ => vector_bytes(name).map_or(TypeKind::Other, |bytes| TypeKind::Toolkit { bytes }),
    }
}

fn vector_bytes(name: &str) -> Option<u32> {
    let lanes = name.chars().last()?.to_digit(5)?;
    let lane_bytes = match name[..name.len() - 1].trim_start_matches('u') {
        "char" => 1,
        "short" => 2,
        "int" | "float" => 4,
        "long" | "longlong" | "double" => 8,
        _ => return None,
    };
    Some(lanes * lane_bytes)
}
