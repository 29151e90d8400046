//! Reads the launches in a reply's host code as launch lines. The host code itself is dropped.

use std::collections::HashMap;
use std::ops::Range;

use warpsmith_syntax::tokens::{self, Token, closing, depth_change, one_line, span, split_list};

use super::Program;
use super::formulas::{LONGEST_EXPRESSION, operand, replaced};
use super::launch_lines::launch_comments;
use super::names::is_in;
use crate::KernelSource;
use crate::host::{Site, is_size_type};
use crate::source::edit::{Edit, edited};
use crate::source::items::{function_name, items};

const DEEPEST_DEFINITION: usize = 8;

pub(super) fn as_launch_lines(code: &str, program: &Program<'_>) -> String {
    let Some((range, function)) = host_code(code, program) else { return code.to_owned() };
    let is_declared = launch_comments(code).iter().any(|it| !["tune", "when"].contains(&&*it.key));
    let lines = match is_declared {
        true => Some(Vec::new()),
        false => Wrapper::read(&tokens::code(function.as_bytes()), code, program),
    };
    let Some(lines) = lines else { return code.to_owned() };
    let mut edit = Edit::erase(code, range);
    edit.text = lines.iter().map(|line| format!("\n// {line}")).collect::<String>() + "\n";
    edited(code, vec![edit])
}

/// Where the one piece of host code with a launch stands, and its text as a function.
fn host_code(code: &str, program: &Program<'_>) -> Option<(Range<usize>, String)> {
    let tokens = tokens::code(code.as_bytes());
    let items = items(&tokens);
    let launches = |item: &[Token<'_>]| {
        item.windows(3).any(|run| run.iter().all(|token| token.is("<")))
            && !item.iter().any(|token| token.is_any(&["__global__", "__device__"]))
            && !is_in(program.files, item)
    };
    let is_function = |item: &[Token<'_>]| item[item.len() - 1].is("}");
    let found: Vec<&[Token<'_>]> = items.iter().copied().filter(|it| launches(it)).collect();
    match found[..] {
        [] => None,
        [only] if is_function(only) => Some((span(only), code[span(only)].to_owned())),
        // Bare statements, below the last function.
        _ => {
            let first = items.iter().rposition(|item| is_function(item))? + 1;
            let range = span(items.get(first)?).start..span(items.last()?).end;
            let function = format!("void launch() {{\n{}\n}}", &code[range.clone()]);
            (range.start <= span(found[0]).start).then_some((range, function))
        }
    }
}

struct Wrapper<'t, 'a> {
    /// The sizes of each local variable: one, or those of a `dim3`. `None` if it changes.
    locals: HashMap<&'a str, Option<Vec<&'t [Token<'a>]>>>,
    /// The kernel's parameter that each variable is passed to.
    passed: HashMap<&'a str, String>,
}

impl<'t, 'a> Wrapper<'t, 'a> {
    /// `None` where it is unclear what is launched.
    fn read(function: &'t [Token<'a>], code: &str, program: &Program<'_>) -> Option<Vec<String>> {
        let defined = KernelSource::declared_in("".as_ref(), code.as_bytes());
        let others = KernelSource::all(program.files);
        // An edited copy of the program's own function also launches kernels that stay as they are.
        let is_copy = crate::source::words::file_scope_names(program.files)
            .contains(function_name(function)?);
        let is_wanted = |name: &str| {
            defined.iter().any(|it| it.name == name)
                || !is_copy && others.iter().any(|it| it.name == name)
        };
        let named = function.iter().filter(|token| token.is_word() && is_wanted(token.text));
        let sites: Vec<(&str, Site<'t, 'a>)> =
            named.filter_map(|it| Some((it.text, Site::at(function, it.start)?))).collect();
        let mut wrapper = Self { locals: locals(function), passed: HashMap::new() };
        let original = program.kernel;
        if let [(name, site)] = &sites[..]
            && let Some(kernel) = defined.iter().find(|it| it.name == *name)
            && kernel.template_parameters.len() == original.template_parameters.len()
            && kernel.parameters.len() == site.args.len()
            && kernel.parameters.len() >= original.parameters.len()
            && kernel.parameters.iter().zip(&original.parameters).all(|(a, b)| a.has_type_of(b))
        {
            return wrapper.lines_in_place(site, kernel, original.parameters.len());
        }
        let is_plain = |site: &Site<'_, '_>| {
            let depth: i32 = function[..site.extent.start].iter().map(depth_change).sum();
            depth == 1 && site.is_unconditional()
        };
        if sites.is_empty() || !sites.iter().all(|(_, site)| is_plain(site)) {
            return None;
        }
        let names = original.parameters.iter().map(|it| &it.name);
        let own =
            names.filter_map(|name| Some((function.iter().find(|it| it.is(name))?.text, name)));
        wrapper.passed.extend(own.map(|(word, name)| (word, name.clone())));
        let mut lines = wrapper.cleared(function, &sites[0].1);
        for (name, site) in &sites {
            lines.push(wrapper.launch_line(name, site)?);
        }
        Some(lines)
    }

    /// The first `kept` parameters are the original's.
    fn lines_in_place(
        &mut self,
        site: &Site<'t, 'a>,
        kernel: &KernelSource,
        kept: usize,
    ) -> Option<Vec<String>> {
        for (arg, parameter) in site.args.iter().zip(&kernel.parameters).take(kept) {
            if let [variable] = arg {
                self.passed.entry(variable.text).or_insert_with(|| parameter.name.clone());
            }
        }
        let mut lines = self.cleared(site.function, site);
        for (key, sizes) in ["grid", "block", "shared"].iter().zip(&site.configuration) {
            let sizes = self.sizes(sizes)?;
            if sizes != "0" {
                lines.push(format!("{key}: {sizes}"));
            }
        }
        for (arg, parameter) in site.args.iter().zip(&kernel.parameters).skip(kept) {
            let (kind, name) = (parameter.bare_type(), &parameter.name);
            lines.push(format!("arg: {kind} {name} = {}", self.resolved(arg, 0)?));
        }
        Some(lines)
    }

    fn launch_line(&self, kernel: &str, site: &Site<'t, 'a>) -> Option<String> {
        let list = |parts: &[&[Token<'_>]]| {
            let parts: Option<Vec<String>> = parts.iter().map(|it| self.resolved(it, 0)).collect();
            Some(parts?.join(", "))
        };
        let mut configuration = Vec::new();
        for (position, part) in site.configuration.iter().take(3).enumerate() {
            let sizes = self.sizes(part)?;
            configuration.push(if position < 2 { format!("dim3({sizes})") } else { sizes });
        }
        let template = match list(&site.template_args)? {
            none if none.is_empty() => none,
            some => format!("<{some}>"),
        };
        let (configuration, args) = (configuration.join(", "), list(&site.args)?);
        Some(format!("launch: {kernel}{template}<<<{configuration}>>>({args})"))
    }

    /// A `// zero:` line for each `cudaMemset` of a parameter before the launch.
    fn cleared(&self, function: &[Token<'_>], site: &Site<'_, '_>) -> Vec<String> {
        let before = &function[..site.extent.start];
        let line = |at: usize| {
            let arguments = split_list(before.get(at + 2..closing(before, at + 1)?)?, false);
            let [[pointer], [zero], bytes, ..] = arguments[..] else { return None };
            let count = replaced(bytes, |rest| {
                rest[0].is("sizeof").then_some(())?;
                Some(("1".to_owned(), closing(rest, 1)? + 1))
            });
            let count = self.resolved(&tokens::code(count.as_bytes()), 0)?;
            let pointer = self.passed.get(pointer.text).filter(|_| zero.is("0"))?;
            Some(format!("zero: {pointer}, {count}"))
        };
        let is_memset = |at: &usize| before[*at].is_any(&["cudaMemset", "cudaMemsetAsync"]);
        (0..before.len()).filter(is_memset).filter_map(line).collect()
    }

    /// A grid or block, with commas between its sizes.
    fn sizes(&self, written: &[Token<'_>]) -> Option<String> {
        let parts = match written {
            [name] if self.is_local(name) => self.locals[name.text].clone()?,
            _ => parts_of(written),
        };
        let sizes: Option<Vec<String>> = parts.iter().map(|it| self.resolved(it, 0)).collect();
        Some(sizes?.join(", "))
    }

    fn is_local(&self, name: &Token<'_>) -> bool {
        self.locals.contains_key(name.text) && !self.passed.contains_key(name.text)
    }

    /// `expression` over the kernel's parameters.
    fn resolved(&self, expression: &[Token<'_>], depth: usize) -> Option<String> {
        let mut is_clear = depth < DEEPEST_DEFINITION;
        let text = replaced(expression, |rest| {
            if !is_clear || !self.is_local(&rest[0]) {
                return Some((self.passed.get(rest[0].text)?.clone(), 1));
            }
            let axis = match rest {
                [_, dot, axis, ..] if dot.is(".") => "xyz".find(axis.text),
                _ => None,
            };
            let value = self.locals[rest[0].text].as_ref().and_then(|sizes| {
                let size = sizes.get(axis.unwrap_or(0));
                size.map_or(Some("1".to_owned()), |size| self.resolved(size, depth + 1))
            });
            is_clear = value.is_some();
            Some((operand(&value?), if axis.is_some() { 3 } else { 1 }))
        });
        (is_clear && text.len() <= LONGEST_EXPRESSION).then_some(text)
    }
}

fn locals<'t, 'a>(function: &'t [Token<'a>]) -> HashMap<&'a str, Option<Vec<&'t [Token<'a>]>>> {
    let mut locals = HashMap::new();
    for start in (1..function.len()).filter(|&at| function[at - 1].is_any(&[";", "{", "}"])) {
        let statement = function[start..].split(|token| token.is(";")).next().unwrap_or_default();
        let is_type = |token: &&Token<'_>| token.is("static") || is_size_type(token.text);
        let type_words = statement.iter().take_while(is_type).count();
        for declarator in split_list(&statement[type_words..], false) {
            let Some((name, rest)) = declarator.split_first().filter(|_| type_words > 0) else {
                continue;
            };
            let sizes = match rest {
                [equals, value @ ..] if equals.is("=") => Some(parts_of(value)),
                [_, list @ .., _] => Some(split_list(list, false)),
                _ => None,
            };
            let changes = |at: &usize| {
                let after =
                    function[at + 1..].iter().skip_while(|it| it.is_any(&[".", "x", "y", "z"]));
                let next = one_line(&Vec::from_iter(after.take(2).copied()));
                let is_set = next.starts_with('=') && !next.starts_with("==")
                    || ["++", "--", "+=", "-=", "*=", "/="].iter().any(|it| next.starts_with(it));
                function[*at].is(name.text) && function[*at].start != name.start && is_set
            };
            let is_fixed = !(0..function.len()).any(|at| changes(&at));
            locals.insert(name.text, sizes.filter(|_| is_fixed));
        }
    }
    locals
}

/// The sizes in `dim3(a, b)` or `{a, b}`, and any other expression whole.
fn parts_of<'t, 'a>(value: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    match value {
        [name, _, list @ .., _] if name.is("dim3") => split_list(list, false),
        [open, list @ .., _] if open.is("{") => split_list(list, false),
        _ => vec![value],
    }
}
