//! How a buffer's length follows from the sizes, guessed from the one length that was recorded.

use super::sizes::{Role, Size};

const MOST_FACTORS: usize = 5;
const MOST_FORMULAS: usize = 64;

/// Sizes by position, the one that divides their product, and what is added.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Formula {
    pub(super) factors: Vec<usize>,
    divisor: Option<usize>,
    pub(super) extra: i64,
}

/// All that give so many `elements` at the recorded sizes. A grid's size is a factor only of what has no
/// other formula, as the blocks' partial sums have not.
pub(super) fn formulas_for(sizes: &[Size], elements: i64) -> Vec<Formula> {
    let mut formulas = Vec::new();
    for with_geometry in [false, true].into_iter().filter(|_| elements >= 2) {
        let is_factor = |&at: &usize| {
            let size = &sizes[at];
            size.recorded > 1
                && !size.role.is_flag()
                && (with_geometry || size.role != Role::Follows || !size.is_geometry())
        };
        let choices: Vec<usize> = (0..sizes.len()).filter(is_factor).collect();
        add_products(&mut formulas, sizes, &choices, elements, &mut Vec::new());
        let one_less = choices.iter().filter(|&&at| sizes[at].recorded == elements - 1);
        formulas.extend(one_less.map(|&at| Formula { factors: vec![at], divisor: None, extra: 1 }));
        if !formulas.is_empty() {
            add_quotients(&mut formulas, sizes, &choices, elements);
            break;
        }
    }
    formulas
}

/// Among round sizes, a product can be chance where the buffer has an element for each group of rows.
fn add_quotients(formulas: &mut Vec<Formula>, sizes: &[Size], choices: &[usize], elements: i64) {
    if formulas.iter().any(|it| it.factors.len() == 1) {
        return;
    }
    for (&whole, &part) in choices.iter().flat_map(|a| choices.iter().map(move |b| (a, b))) {
        if sizes[part].recorded.checked_mul(elements) == Some(sizes[whole].recorded) {
            formulas.push(Formula { factors: vec![whole], divisor: Some(part), extra: 0 });
        }
    }
}

fn add_products(
    formulas: &mut Vec<Formula>,
    sizes: &[Size],
    choices: &[usize],
    rest: i64,
    factors: &mut Vec<usize>,
) {
    if rest == 1 && formulas.len() < MOST_FORMULAS {
        formulas.push(Formula { factors: factors.clone(), divisor: None, extra: 0 });
    }
    if factors.len() == MOST_FACTORS {
        return;
    }
    for (place, &at) in choices.iter().enumerate() {
        // A size is seldom more than a cube's side.
        if rest % sizes[at].recorded == 0 && factors.iter().filter(|&&it| it == at).count() < 3 {
            factors.push(at);
            add_products(formulas, sizes, &choices[place..], rest / sizes[at].recorded, factors);
            factors.pop();
        }
    }
}

/// The bytes that each formula gives at other `values` of the sizes, ascending. A size that was 1 may be
/// a factor of any.
pub(super) fn lengths_by(
    formulas: &[Formula],
    element_bytes: usize,
    sizes: &[Size],
    values: &[i64],
) -> Vec<usize> {
    let product = |formula: &Formula| {
        let factors = formula.factors.iter();
        let whole = factors.fold(1_i64, |product, &at| product.saturating_mul(values[at]));
        let divisor = formula.divisor.map_or(1, |at| values[at].max(1));
        (whole.saturating_add(divisor - 1) / divisor).saturating_add(formula.extra)
    };
    let bytes = |it: &Formula| (product(it).max(1) as usize).saturating_mul(element_bytes);
    let mut lengths: Vec<usize> = formulas.iter().map(bytes).collect();
    for (_, &value) in
        sizes.iter().zip(values).filter(|(size, value)| size.recorded == 1 && **value > 1)
    {
        lengths.extend(lengths.clone().into_iter().map(|it| it.saturating_mul(value as usize)));
    }
    lengths.sort_unstable();
    lengths.dedup();
    lengths
}
