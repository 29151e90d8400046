//! Variables. Two are equal only if they come from one declaration.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use warpsmith_extractor::syntax::{Type, TypeKind};

pub(crate) static BOOL: LazyLock<Type> = LazyLock::new(|| Type::from_name("bool"));
pub(crate) static INT: LazyLock<Type> = LazyLock::new(|| Type::from_name("int"));
pub(crate) static UNSIGNED: LazyLock<Type> = LazyLock::new(|| Type::from_name("unsigned int"));

#[derive(Debug, Clone)]
pub(crate) struct Var {
    id: u64,
    variable: Rc<Variable>,
}

/// Declared as `specifiers prefix name suffix`, as in `const float` `*` `rows` `[4]`.
#[derive(Debug, Clone)]
pub(crate) struct Variable {
    pub name: String,
    pub ty: Type,
    pub space: Space,
    /// Empty if the declaration cannot be written anew.
    pub specifiers: String,
    pub prefix: String,
    pub suffix: String,
    /// Of a constant, or of an integer argument in the recorded launch.
    pub value: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Space {
    Register,
    Parameter,
    Shared,
    /// `__device__`, `__constant__` or `static`.
    Global,
    /// Fixed when compiling: a template argument, an enumerator or a constant at file scope.
    Constant,
    /// A new constant, which the tuner may give another value.
    Tunable,
    /// A size of the old launch, which only the host knows.
    Host,
}

pub(super) fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

impl Var {
    pub(super) fn from(variable: Variable) -> Self {
        Self { id: next_id(), variable: Rc::new(variable) }
    }

    pub(crate) fn new(name: &str, specifiers: &str, ty: &Type, space: Space) -> Self {
        Self::from(Variable {
            name: name.to_owned(),
            ty: ty.clone(),
            space,
            specifiers: specifiers.to_owned(),
            prefix: " ".to_owned(),
            suffix: String::new(),
            value: None,
        })
    }

    /// Another variable, declared like this one but for `change`.
    pub(crate) fn changed(&self, change: impl FnOnce(&mut Variable)) -> Self {
        let mut variable = Variable::clone(&self.variable);
        change(&mut variable);
        Self::from(variable)
    }

    /// An array of `length` of these, which can be assigned to.
    pub(crate) fn array_of(&self, length: &impl ToString) -> Self {
        self.changed(|array| {
            array.drop_const();
            array.suffix = format!("[{}]{}", length.to_string(), array.suffix);
            let name = &self.ty.name;
            let inner = name.find('[').unwrap_or(name.len());
            array.ty = Type::from_name(&format!("{}[]{}", &name[..inner], &name[inner..]));
        })
    }
}

impl Variable {
    pub(crate) fn declaration(&self) -> String {
        format!("{}{}{}{}", self.specifiers, self.prefix, self.name, self.suffix)
    }

    pub(crate) fn has_specifier(&self, word: &str) -> bool {
        self.specifiers.split_whitespace().any(|own| own == word)
    }

    pub(crate) fn is_pointer(&self) -> bool {
        self.ty.kind == TypeKind::Pointer
    }

    pub(crate) fn is_thread_block(&self) -> bool {
        self.ty.name.rsplit("::").next() == Some("thread_block")
    }

    pub(crate) fn is_reference(&self) -> bool {
        self.ty.kind == TypeKind::Reference
    }

    /// The type as its author spells it, without qualifiers, pointers or array lengths.
    pub(crate) fn base_type(&self) -> String {
        let dropped =
            ["const", "constexpr", "volatile", "static", "extern", "register", "__shared__"];
        let words = self.specifiers.split_whitespace().filter(|word| !dropped.contains(word));
        words.collect::<Vec<_>>().join(" ")
    }

    /// What a pointer points to stays `const`.
    pub(crate) fn drop_const(&mut self) {
        match self.prefix.rfind('*') {
            Some(star) => self.prefix = format!("{} ", &self.prefix[..=star]),
            None => {
                let words = self.specifiers.split_whitespace().filter(|word| *word != "const");
                self.specifiers = words.collect::<Vec<_>>().join(" ");
            }
        }
    }
}

/// Whether it is the cooperative group of a whole warp.
pub(crate) fn is_warp_tile(ty: &Type) -> bool {
    let size = ty.name.split_once("thread_block_tile<").map(|(_, arguments)| arguments);
    size.is_some_and(|it| it.split(|c: char| !c.is_ascii_digit()).next() == Some("32"))
}

/// What an array holds, or a pointer points to.
pub(crate) fn element_of(ty: &Type) -> Type {
    let name = &ty.name;
    let element = match (name.find('['), name.find(']'), name.rfind('*')) {
        (Some(open), Some(close), _) if ty.is_array() => {
            format!("{}{}", &name[..open], &name[close + 1..])
        }
        (_, _, Some(star)) => name[..star].to_owned(),
        _ => String::new(),
    };
    Type::from_name(element.trim())
}

impl Deref for Var {
    type Target = Variable;

    fn deref(&self) -> &Variable {
        &self.variable
    }
}

impl PartialEq for Var {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Var {}

impl PartialOrd for Var {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Var {
    fn cmp(&self, other: &Self) -> Ordering {
        self.id.cmp(&other.id)
    }
}

impl Hash for Var {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}
