//! Finds a kernel's declarations in source text.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use warpsmith_syntax::tokens::{
    self, Kind, Token, closing, line_number, one_line, span, split_list,
};

use crate::{Files, Refusal, refuse};

const ATTRIBUTES: [&str; 6] = [
    "__launch_bounds__",
    "__attribute__",
    "__cluster_dims__",
    "__maxnreg__",
    "__align__",
    "alignas",
];

/// Whether the parentheses at `open` are an attribute's, or those of a macro that stands for one, as
/// in `void LAUNCH_BOUNDS(256) scale(…)`.
pub(crate) fn is_attribute(tokens: &[Token<'_>], open: usize) -> bool {
    let after = closing(tokens, open).and_then(|close| tokens.get(close + 1));
    let goes_on = after.is_some_and(|it| {
        it.is_word() && !it.is_any(&["noexcept", "requires", "const", "__attribute__"])
    });
    tokens[open - 1].is_any(&ATTRIBUTES) || goes_on && is_macro_name(&tokens[open - 1])
}

fn is_macro_name(token: &Token<'_>) -> bool {
    token.is_word() && !token.text.contains(char::is_lowercase)
}

/// A `__global__` function's definition or prototype.
#[derive(Debug, Clone)]
pub struct KernelSource {
    pub name: String,
    pub file: PathBuf,
    pub first_line: u32,
    pub last_line: u32,
    /// From `template` or the first specifier to the closing brace, with `\n` line ends.
    pub text: String,
    pub parameters: Vec<Parameter>,
    /// `template <...>`, or empty.
    pub template_header: String,
    pub(crate) template_parameters: Vec<Parameter>,
    /// `outer::inner::`, or empty.
    pub(crate) namespaces: String,
    pub(crate) range: Range<usize>,
    /// Between the parentheses.
    pub(crate) parameters_range: Range<usize>,
    pub(crate) is_definition: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parameter {
    /// Empty if it has none.
    pub name: String,
    pub type_text: String,
    /// As written, without a default value.
    pub(crate) declaration: String,
}

impl Parameter {
    /// For a template parameter: whether it stands for a type.
    #[doc(hidden)]
    pub fn is_type(&self) -> bool {
        ["typename", "class"].iter().any(|it| self.type_text.starts_with(it))
    }

    pub(crate) fn is_pointer(&self) -> bool {
        self.bare_type().ends_with('*')
    }

    /// Without qualifiers, and with one space between its tokens.
    pub(crate) fn bare_type(&self) -> String {
        let qualifiers = ["const", "__restrict__", "__restrict", "__grid_constant__"];
        let tokens = tokens::code(self.type_text.as_bytes());
        let kept = tokens.iter().filter(|token| !token.is_any(&qualifiers));
        kept.map(|token| token.text).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn has_type_of(&self, other: &Self) -> bool {
        self.bare_type() == other.bare_type()
    }

    pub(crate) fn named(&self, name: &str) -> Self {
        let own = tokens::code(self.declaration.as_bytes());
        let bounds = own.iter().position(|token| token.is("[")).unwrap_or(own.len());
        let old = own[..bounds].iter().rfind(|token| token.is(&self.name));
        let mut declaration = self.declaration.clone();
        match old {
            Some(old) => declaration.replace_range(old.start..old.end, name),
            None => declaration = format!("{} {name}", self.type_text),
        }
        Self { name: name.to_owned(), type_text: self.type_text.clone(), declaration }
    }
}

impl KernelSource {
    #[doc(hidden)]
    pub fn template_parameters(&self) -> &[Parameter] {
        &self.template_parameters
    }

    /// Every kernel that `files` define in plain text.
    pub fn all(files: &Files) -> Vec<Self> {
        let declared = files.iter().flat_map(|(path, source)| Self::declared_in(path, source));
        declared.filter(|kernel| kernel.is_definition).collect()
    }

    /// The definition of `name`. `place`, a file and line inside it, tells overloads apart.
    pub fn find(files: &Files, name: &str, place: Option<(&Path, u32)>) -> Result<Self, Refusal> {
        let mut found = Self::all(files);
        found.retain(|kernel| kernel.name == name);
        if found.len() > 1
            && let Some((file, line)) = place
        {
            let is_here = |k: &Self| {
                k.file.file_name() == file.file_name()
                    && (k.first_line..=k.last_line).contains(&line)
            };
            found.retain(is_here);
        }
        match found.pop() {
            Some(kernel) if found.is_empty() => Ok(kernel),
            Some(_) => {
                refuse!("{name} is defined more than once, and it is unclear which definition runs")
            }
            None => refuse!(
                "the definition of {name} is not plain text in the program's own files; a macro, a specialization or a library makes it"
            ),
        }
    }

    /// Whether `file` is another unit, in which this kernel's name means a kernel of its own.
    pub(crate) fn is_hidden_in(&self, file: &Path, source: &[u8]) -> bool {
        let is_unit = |file: &Path| file.extension().is_some_and(|extension| extension == "cu");
        let is_namesake = |other: &Self| other.is_definition && other.name == self.name;
        file != self.file
            && is_unit(file)
            && is_unit(&self.file)
            && Self::declared_in(file, source).iter().any(is_namesake)
    }

    /// How many of x, y and z the kernel reads of its thread and block indices. Rows of blocks that it only
    /// lines up, as in `blockIdx.y * gridDim.x`, do not count.
    pub fn axes(&self) -> usize {
        let tokens = tokens::code(self.text.as_bytes());
        (0..tokens.len())
            .filter_map(|at| axis_read_at(&tokens, at))
            .max()
            .map_or(1, |axis| axis + 1)
    }

    /// For each axis, `n` if an index along it is a variable that the kernel tests by `< n` or `>= n`.
    #[doc(hidden)]
    pub fn index_bounds(&self) -> [Option<String>; 3] {
        let tokens = tokens::code(self.text.as_bytes());
        let mut bounds = [None, None, None];
        for statement in tokens.split(|it| it.is(";")) {
            let Some(equals) = statement.iter().rposition(|it| it.is("=")).filter(|&at| at > 0)
            else {
                continue;
            };
            let axes = (equals..statement.len()).filter_map(|at| axis_read_at(statement, at));
            let is_test = |it: &&[Token<'_>]| {
                it[0].is(statement[equals - 1].text)
                    && it[1].is_any(&["<", ">="])
                    && it[3].is_any(&[")", ";", "&&", "||"])
            };
            if let [axis] = Vec::from_iter(BTreeSet::from_iter(axes))[..]
                && let Some(test) = tokens.windows(4).find(is_test)
            {
                bounds[axis].get_or_insert(test[2].text.to_owned());
            }
        }
        bounds
    }

    /// For each template parameter, its name and a likely argument.
    fn guessed_template_arguments(&self) -> Vec<(String, &'static str)> {
        let guess = |parameter: &Parameter| match &*parameter.type_text {
            "typename" | "class"
                if ["ind", "idx", "int", "size"]
                    .iter()
                    .any(|it| parameter.name.to_lowercase().starts_with(it)) =>
            {
                "int"
            }
            "typename" | "class" => "float",
            "bool" => "true",
            _ => "16",
        };
        self.template_parameters
            .iter()
            .map(|parameter| (parameter.name.clone(), guess(parameter)))
            .collect()
    }

    /// With its namespaces, and likely template arguments.
    pub fn guessed_name(&self) -> String {
        let arguments: Vec<&str> =
            self.guessed_template_arguments().into_iter().map(|(_, value)| value).collect();
        let arguments = if arguments.is_empty() {
            String::new()
        } else {
            format!("<{}>", arguments.join(", "))
        };
        format!("{}{}{arguments}", self.namespaces, self.name)
    }

    pub(crate) fn declared_in(path: &Path, source: &[u8]) -> Vec<Self> {
        let tokens = tokens::code(source);
        // For each open brace, the namespace that it opens.
        let (mut scopes, mut found) = (Vec::new(), Vec::new());
        for (at, token) in tokens.iter().enumerate() {
            match token.text {
                "{" => {
                    let head = tokens[..at]
                        .rsplit(|t| !t.is_word() && !t.is("::"))
                        .next()
                        .unwrap_or_default();
                    let name = head
                        .iter()
                        .rposition(|t| t.is("namespace"))
                        .map(|keyword| &head[keyword + 1..]);
                    scopes.push(
                        name.filter(|name| !name.is_empty())
                            .map_or(String::new(), |name| one_line(name) + "::"),
                    );
                }
                "}" => drop(scopes.pop()),
                "__global__" => found.extend(
                    Self::read(path, source, &tokens, at)
                        .map(|kernel| Self { namespaces: scopes.concat(), ..kernel }),
                ),
                _ => {}
            }
        }
        found
    }

    fn read(path: &Path, source: &[u8], tokens: &[Token<'_>], keyword: usize) -> Option<Self> {
        let mut open = keyword + 1;
        while !tokens.get(open)?.is("(") || is_attribute(tokens, open) {
            if tokens[open].is_any(&[";", "{", "<"]) {
                return None;
            }
            open = closing(tokens, open)? + 1;
        }
        let close = closing(tokens, open)?;
        let after = (close + 1..tokens.len()).find(|&at| tokens[at].is_any(&["{", ";"]))?;
        let last = closing(tokens, after)?;
        let (first, template) = declaration_start(tokens, keyword);
        let range = span(&tokens[first..=last]);
        let template_list = template.get(2..template.len().saturating_sub(1)).unwrap_or_default();
        Some(Self {
            name: tokens[open - 1].text.to_owned(),
            file: path.to_owned(),
            first_line: line_number(source, range.start),
            last_line: line_number(source, range.end),
            text: String::from_utf8_lossy(&source[range.clone()]).replace("\r\n", "\n"),
            parameters: parameters(&tokens[open + 1..close]),
            template_header: one_line(template),
            template_parameters: parameters(template_list),
            namespaces: String::new(),
            range,
            parameters_range: tokens[open].end..tokens[close].start,
            is_definition: tokens[after].is("{"),
        })
    }
}

/// The first token of the declaration that holds `keyword`, and its template header.
fn declaration_start<'t, 'a>(tokens: &'t [Token<'a>], keyword: usize) -> (usize, &'t [Token<'a>]) {
    let specifiers =
        ["static", "inline", "extern", "\"C\"", "void", "__noinline__", "__forceinline__"];
    let is_boundary =
        |token: &Token<'_>| token.is_any(&[";", "{", "}"]) || token.kind == Kind::Directive;
    let earliest = tokens[..keyword].iter().rposition(is_boundary).map_or(0, |at| at + 1);
    let head = &tokens[earliest..keyword];
    // Only a template's header shows that a macro belongs to what follows it.
    let (mut at, mut first_before_macros) = (head.len(), None);
    while let Some(last) = head[..at].last() {
        let template = head[..at].iter().rposition(|it| it.is("template"));
        if let Some(template) = template.filter(|_| last.is(">")) {
            return (earliest + template, &head[template..at]);
        }
        let open = (1..at).find(|&open| head[open].is("(") && closing(head, open) == Some(at - 1));
        let word = open.unwrap_or(at) - 1;
        if is_macro_name(&head[word]) {
            first_before_macros.get_or_insert(at);
        } else if !head[word].is_any(&specifiers) && !head[word].is_any(&ATTRIBUTES) {
            break;
        }
        at = word;
    }
    (earliest + first_before_macros.unwrap_or(at), &[])
}

fn parameters(list: &[Token<'_>]) -> Vec<Parameter> {
    if matches!(list, [only] if only.is("void")) {
        return Vec::new();
    }
    let read = |tokens: &[Token<'_>]| {
        let tokens = tokens.split(|token| token.is("=")).next().unwrap_or_default();
        let bounds = tokens.iter().position(|token| token.is("[")).unwrap_or(tokens.len());
        let type_words =
            ["const", "__restrict__", "int", "float", "double", "long", "char", "short"];
        let name = tokens[..bounds].iter().rposition(|t| !t.is(")"));
        let name =
            name.filter(|&at| at > 0 && tokens[at].is_word() && !tokens[at].is_any(&type_words));
        let decayed = if bounds < tokens.len() { "*" } else { "" };
        Parameter {
            name: name.map_or("", |at| tokens[at].text).to_owned(),
            type_text: one_line(&tokens[..name.unwrap_or(bounds)]) + decayed,
            declaration: one_line(tokens),
        }
    };
    split_list(list, true).into_iter().map(read).collect()
}

/// The axis of the thread's or block's index that starts at `at`.
fn axis_read_at(tokens: &[Token<'_>], at: usize) -> Option<usize> {
    let spelled = |range: Range<usize>| {
        tokens.get(range).map(|run| String::from_iter(run.iter().map(|it| it.text)))
    };
    let lines_up = spelled(at..at + 7).is_some_and(|it| it == "blockIdx.y*gridDim.x")
        || spelled(at.saturating_sub(4)..at + 3).is_some_and(|it| it == "gridDim.x*blockIdx.y");
    let axis = tokens
        .get(at + 2)
        .filter(|_| tokens[at].is_any(&["threadIdx", "blockIdx"]) && !lines_up)?;
    "xyz".find(axis.text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(source: &str) -> Files {
        Files::from([("/k.cu".into(), source.into())])
    }

    #[test]
    fn reads_a_template_with_attributes() {
        let source = "SOME_MACRO(x)\n// doc\ntemplate <class T, int N = 4>\nstatic void __global__ __launch_bounds__(N * 32)\n\
                      k(const Pair<T, T>* __restrict__ p, float a[], int) { if (1) { } }\nint after;";
        let kernel = KernelSource::find(&files(source), "k", None).unwrap();
        assert_eq!((kernel.first_line, kernel.last_line), (3, 5));
        assert_eq!(
            kernel.guessed_template_arguments(),
            [("T".into(), "float"), ("N".into(), "16")]
        );
        let parameters: Vec<_> =
            kernel.parameters.iter().map(|p| (&*p.name, &*p.type_text)).collect();
        assert_eq!(
            parameters,
            [("p", "const Pair<T, T>* __restrict__"), ("a", "float*"), ("", "int")]
        );
    }

    #[test]
    fn a_macro_may_stand_for_an_attribute() {
        let read = |source| KernelSource::find(&files(source), "k", None).unwrap();
        for source in [
            "template <class T> __global__ void BOUNDS (64, f(2))\nk(T* x) {}",
            "template <class T>\nC10_LAUNCH_BOUNDS_1(64) __global__ void k(T* x) {}",
            "template <class T> static EXPORT __global__ void k(T* x) {}",
        ] {
            let kernel = read(source);
            assert_eq!((&*kernel.text, &*kernel.template_header), (source, "template <class T>"));
            assert_eq!(kernel.parameters[0].name, "x");
        }
        assert_eq!(read("REGISTER(a)\n__global__ void k() {}").text, "__global__ void k() {}");
        assert!(
            KernelSource::find(&files("__global__ void K(int a) noexcept {}"), "K", None).is_ok()
        );
    }

    #[test]
    fn a_line_tells_overloads_apart_and_a_prototype_is_no_definition() {
        let files = files(
            "__global__ void k(int);\n__global__ void k(int a) {}\n__global__ void k(float b) {}",
        );
        assert!(KernelSource::find(&files, "k", None).is_err());
        let kernel = KernelSource::find(&files, "k", Some((Path::new("/k.cu"), 3))).unwrap();
        assert_eq!(kernel.parameters[0].name, "b");
    }
}
