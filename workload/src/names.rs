//! Kernel names as the user writes them, from mangled symbols.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use cpp_demangle::{DemangleOptions, Symbol};
use warpsmith_syntax::tokens::{self, Kind};

/// Between a private symbol and the number of its unit, where two units have the same symbol.
const UNIT_MARK: &str = "$unit_";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KernelName {
    /// `scale`
    pub plain: String,
    /// `ops::scale<float, 4>`, which names the function in C++ at the end of its file.
    pub qualified: String,
    /// With typedefs and template arguments resolved. Empty for an `extern "C"` kernel.
    pub parameter_types: Vec<String>,
}

impl KernelName {
    pub fn of(symbol: &str) -> Self {
        let (symbol, _) = split_unit(symbol);
        let qualified = demangle(symbol, Parameters::Hidden);
        let whole = stable_name(symbol);
        let parameters = whole.strip_prefix(&qualified).and_then(|rest| {
            rest.strip_prefix('(')?.strip_suffix(')').filter(|list| !list.is_empty())
        });
        let last = split_outside_brackets(&qualified, ':').pop().unwrap_or_default();
        Self {
            plain: last.split('<').next().unwrap_or_default().to_owned(),
            parameter_types: parameters.map_or_else(Vec::new, |p| split_outside_brackets(p, ',')),
            qualified,
        }
    }

    /// Whether `--kernel wanted` means this kernel.
    pub fn matches(&self, wanted: &str) -> bool {
        let without_arguments = self.qualified.split('<').next().unwrap_or_default();
        [&self.plain, &self.qualified, without_arguments]
            .iter()
            .any(|name| comparable(name) == comparable(wanted))
    }
}

/// The tokens of a name, with `64`, `64u` and `(unsigned int)64` alike, and so the usual names of each half type.
fn comparable(name: &str) -> Vec<&str> {
    let mut plain = Vec::new();
    for token in tokens::code(name.as_bytes()) {
        let is_number = token.kind == Kind::Number;
        if (is_number || token.is("-"))
            && plain.last() == Some(&")")
            && let Some(cast) = plain.iter().rposition(|text| *text == "(")
        {
            plain.truncate(cast);
        }
        if token.is_any(&["Half", "BFloat16"])
            && let [.., namespace @ ("at" | "torch"), "::"] = &mut plain[..]
        {
            *namespace = "c10";
        }
        plain.push(match token.text {
            number if is_number => number.trim_end_matches(['u', 'U', 'l', 'L']),
            "__half" | "__half2" | "__nv_bfloat16" | "__nv_bfloat162" => &token.text[2..],
            other => other,
        });
    }
    plain
}

/// Merely including CUB or Thrust brings kernels along.
#[doc(hidden)]
pub fn is_from_a_library(symbol: &str) -> bool {
    let name = KernelName::of(symbol).qualified;
    ["cub::", "thrust::"].iter().any(|namespace| name.starts_with(namespace))
}

/// A name that is the same in every build. Symbols in an anonymous namespace hold a hash of the path.
pub fn stable_name(symbol: &str) -> String {
    let (symbol, unit) = split_unit(symbol);
    let name = demangle(symbol, Parameters::Shown);
    match unit {
        Some(unit) => format!("{name} [file {}]", unit.saturating_add(1)),
        None => name,
    }
}

/// The symbol as its own unit has it, and the number of that unit if another has the symbol too.
#[doc(hidden)]
pub fn split_unit(symbol: &str) -> (&str, Option<usize>) {
    match symbol.rsplit_once(UNIT_MARK) {
        Some((own, unit)) => (own, unit.parse().ok()),
        None => (symbol, None),
    }
}

pub(crate) fn in_unit(symbol: &str, unit: usize) -> String {
    format!("{symbol}{UNIT_MARK}{unit}")
}

#[derive(Clone, Copy)]
enum Parameters {
    Hidden,
    Shown,
}

/// A check asks for the same few names in every case, and demangling is slow.
fn demangle(symbol: &str, parameters: Parameters) -> String {
    static KNOWN: Mutex<BTreeMap<String, [String; 2]>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let options = DemangleOptions::new().no_return_type();
    let both = || [options.no_params(), options].map(|it| demangle_with(symbol, it));
    known.entry(symbol.to_owned()).or_insert_with(both)[parameters as usize].clone()
}

fn demangle_with(symbol: &str, options: DemangleOptions) -> String {
    let mangled = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    let name = mangled.and_then(|mangled| mangled.demangle_with_options(&options).ok());
    let name = name.unwrap_or_else(|| symbol.to_owned()).replace("(anonymous namespace)::", "");
    match name.strip_prefix("_INTERNAL_").and_then(|rest| rest.split_once("::")) {
        Some((_hash, rest)) => rest.to_owned(),
        None => name,
    }
}

fn split_outside_brackets(text: &str, separator: char) -> Vec<String> {
    let mut depth = 0;
    let parts = text.split(|c| {
        depth += i32::from("<([".contains(c)) - i32::from(">)]".contains(c));
        c == separator && depth == 0
    });
    parts.map(|part| part.trim().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolves_a_template_in_a_namespace() {
        let name = KernelName::of("_ZN3ops5scaleIfLi4EEEvPKT_m");
        assert_eq!((&*name.plain, &*name.qualified), ("scale", "ops::scale<float, 4>"));
        assert_eq!(name.parameter_types, ["float const*", "unsigned long"]);
        assert!(
            name.matches("scale")
                && name.matches("ops::scale")
                && name.matches("ops::scale<float,4>")
        );
        assert!(!name.matches("ops"));
    }

    #[test]
    fn an_unsigned_argument_matches_however_it_is_written() {
        let name = KernelName::of("_Z1kILj64EEvPf");
        assert!(["k<64>", "k<64u>", "k<(unsigned int)64>", "k"].iter().all(|it| name.matches(it)));
        assert!(!name.matches("k<16>"));
    }

    #[test]
    fn a_half_type_matches_under_its_other_names() {
        let [torch, cuda] = ["_Z1kIN3c104HalfEEvPT_", "_Z1kI6__halfEvPT_"].map(KernelName::of);
        assert!(
            ["k<at::Half>", "k<torch::Half>", "k<c10::Half>"].iter().all(|it| torch.matches(it))
        );
        assert!(
            cuda.matches("k<half>") && cuda.matches("k<__half>") && !cuda.matches("k<at::Half>")
        );
    }

    #[test]
    fn leaves_a_c_name_alone() {
        let name = KernelName::of("f");
        assert_eq!((&*name.plain, name.parameter_types.len()), ("f", 0));
    }

    #[test]
    fn an_anonymous_namespace_does_not_depend_on_the_build() {
        assert_eq!(stable_name("_ZN32_GLOBAL__N__c2de202b_4_a_cu_coef4anonEPf"), "anon(float*)");
    }
}
