//! Joins the PTX of a program's units into one module, for the emulator, ptxas and the driver alike.
//! NVIDIA's own linker gives only machine code.

mod items;

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::names::{in_unit, stable_name};
use items::{Item, Kind, Linkage, is_blank};

/// What nvcc puts before a private name in relocatable code, followed by a length and a unit's id.
const STATIC_PREFIX: &str = "__nv_static_";
/// The driver defines these, and all that begin with `__` or `cuda`.
const SYSTEM_CALLS: [&str; 3] = ["vprintf", "malloc", "free"];

/// A unit's own symbols that go by another in the joined module.
pub(super) type Renames = BTreeMap<String, String>;

pub(super) struct Linked {
    pub(super) ptx: String,
    /// For each unit.
    pub(super) renames: Vec<Renames>,
}

/// Whether it calls a device function that it does not define.
pub(super) fn calls_another_unit(ptx: &str) -> bool {
    Item::all_in(ptx).iter().any(|item| {
        let is_system = SYSTEM_CALLS.contains(&item.name)
            || ["__", "cuda"].iter().any(|prefix| item.name.starts_with(prefix));
        item.kind == Kind::Prototype && item.linkage == Linkage::Extern && !is_system
    })
}

pub(super) fn link(units: &[&str]) -> Linked {
    if let [only] = units {
        return Linked { ptx: (*only).to_owned(), renames: vec![Renames::new()] };
    }
    let units: Vec<Vec<Item<'_>>> = units.iter().map(|ptx| Item::all_in(ptx)).collect();
    let renames = renames(&units);
    let shared =
        units.iter().flatten().filter(|it| it.is_definition() && it.linkage != Linkage::Private);
    let defined: HashMap<&str, Linkage> = shared.rev().map(|it| (it.name, it.linkage)).collect();
    let first_files = first_file_numbers(&units);

    let mut ptx = String::new();
    // PTX wants each name declared before its use.
    for kind in [Kind::Header, Kind::Prototype, Kind::Variable, Kind::Function, Kind::Other] {
        let mut written = HashSet::new();
        for (unit, items) in units.iter().enumerate() {
            for item in items.iter().filter(|item| item.kind == kind) {
                let name = renames[unit].get(item.name).map_or(item.name, String::as_str);
                let definition = defined.get(name).filter(|_| item.linkage == Linkage::Extern);
                let is_repeated = match kind {
                    Kind::Header => unit > 0,
                    Kind::Other => false,
                    Kind::Variable if definition.is_some() => true,
                    _ => !written.insert(name),
                };
                if is_repeated {
                    continue;
                }
                let mut tokens = item.tokens.clone();
                if let Some(linkage) = definition {
                    tokens[0] = linkage.directive();
                }
                write_item(&mut ptx, &tokens, unit, &renames[unit], first_files[unit]);
            }
        }
    }
    Linked { ptx, renames }
}

/// A private name is marked with its unit if an earlier unit, or a shared symbol, has it too.
fn renames(units: &[Vec<Item<'_>>]) -> Vec<Renames> {
    let is_private = |item: &&Item<'_>| item.linkage == Linkage::Private;
    let shared = units.iter().flatten().filter(|item| !is_private(item));
    let mut taken: HashSet<String> = shared.map(|item| stable_name(item.name)).collect();
    let mut earlier = HashSet::new();
    let mut all = Vec::new();
    for (unit, items) in units.iter().enumerate() {
        let (mut renames, mut marked) = (Renames::new(), HashSet::new());
        let definitions = || items.iter().filter(|item| item.is_definition());
        for item in definitions().filter(is_private) {
            let name = without_static_prefix(item.name);
            // The compiler's own names come and go with an edit, which must not rename another unit's.
            let is_generated = unit > 0 && (name.starts_with('$') || name.starts_with("__"));
            if is_generated || taken.contains(&stable_name(name)) {
                renames.insert(item.name.to_owned(), in_unit(name, unit));
                marked.insert(item.name);
            } else if name != item.name {
                renames.insert(item.name.to_owned(), name.to_owned());
            }
        }
        // One copy of a template's instance serves all units, unless it uses what is a unit's own.
        while let Some(copy) = definitions().find(|item| {
            earlier.contains(item.name)
                && !marked.contains(item.name)
                && item.tokens.iter().any(|token| marked.contains(token))
        }) {
            renames.insert(copy.name.to_owned(), in_unit(copy.name, unit));
            marked.insert(copy.name);
        }
        taken.extend(definitions().map(|item| stable_name(without_static_prefix(item.name))));
        earlier.extend(definitions().filter(|item| !is_private(item)).map(|item| item.name));
        all.push(renames);
    }
    all
}

/// The prefix holds a hash of the build's folder, and hides the mangled name.
fn without_static_prefix(symbol: &str) -> &str {
    let stripped = || {
        let (length, rest) = symbol.strip_prefix(STATIC_PREFIX)?.split_once('_')?;
        rest.get(length.parse().ok()?..)?.strip_prefix('_')
    };
    stripped().unwrap_or(symbol)
}

/// What to add to each unit's file numbers, so that no two units share one.
fn first_file_numbers(units: &[Vec<Item<'_>>]) -> Vec<u64> {
    let mut next = 0;
    let mut firsts = Vec::new();
    for items in units {
        firsts.push(next);
        let files = items.iter().filter(|item| item.tokens[0] == ".file");
        let numbers = files.filter_map(|item| item.tokens.get(2)?.parse::<u32>().ok());
        next += u64::from(numbers.max().unwrap_or(0));
    }
    firsts
}

fn write_item(ptx: &mut String, tokens: &[&str], unit: usize, renames: &Renames, first_file: u64) {
    let mut previous = "";
    for &token in tokens {
        let follows_file = matches!(previous, ".file" | ".loc" | "inlined_at");
        if let Some(name) = renames.get(token) {
            ptx.push_str(name);
        } else if follows_file && let Ok(number) = token.parse::<u32>() {
            ptx.push_str(&(first_file + u64::from(number)).to_string());
        } else if token.starts_with("$L__info_string") {
            ptx.push_str(&in_unit(token, unit));
        } else {
            ptx.push_str(token);
        }
        if !is_blank(token) {
            previous = token;
        }
    }
    ptx.push('\n');
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use warpsmith_emulator::Module;

    use super::*;

    fn unit(file: &str, own: &str) -> String {
        format!(
            ".version 9.0\n.target sm_90\n.address_size 64\n{own}
            .const .b8 __nv_static_3__id_table[2] = {{1, 2}}; // }}
            .weak .entry same() {{ ret; }}
            .weak .entry reader() {{ .reg .b16 %h; ld.const.u8 %h, [__nv_static_3__id_table+1]; ret; }}
            .entry _Z1kv() .pragma \"nounroll\"; {{\n.loc 1 7 0\nret; }}
            .file 1 \"{file}\"\n"
        )
    }

    #[test]
    fn private_names_stay_apart_and_shared_ones_meet() {
        let caller = unit("a.cu", ".extern .func f();\n.extern .global .u32 count;");
        let callee = unit("b.cu", ".visible .func f() { ret; }\n.visible .global .u32 count;");
        assert!(calls_another_unit(&caller) && !calls_another_unit(&callee));

        let Linked { ptx, renames } = link(&[&caller, &callee]);
        assert!(!ptx.contains(".extern"), "{ptx}");
        assert_eq!(renames[1]["__nv_static_3__id_table"], "table$unit_1");
        let module = Module::parse(&ptx).unwrap();
        let kernels: Vec<&str> = module.kernels().iter().map(|it| &*it.symbol).collect();
        assert_eq!(kernels, ["same", "reader", "_Z1kv", "reader$unit_1", "_Z1kv$unit_1"]);
        assert_eq!(module.kernel("reader$unit_1").unwrap().variables, ["table$unit_1"]);
        let place = module.kernel("_Z1kv$unit_1").unwrap().location.as_ref().unwrap();
        assert_eq!((&*place.file, place.line), ("b.cu", 7));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_links_to_an_end(
            ptx in r#"(\.entry |\.weak |\.extern |\.global |\.file |__nv_static_1_|é|k |9 |[{}();="\n]|/\*|//){0,20}"#
        ) {
            prop_assert_eq!(link(&[&ptx, &ptx]).renames.len(), 2);
        }
    }
}
