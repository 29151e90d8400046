//! Gives each part of a flat index an axis of the launch. The divisions go, and the steps that need rows
//! and columns can apply.
//!
//! ```text
//! i = blockIdx.x * blockDim.x + threadIdx.x;      x = blockIdx.x * blockDim.x + threadIdx.x;
//! if (i < c * h * w) {                            y = blockIdx.y * blockDim.y + threadIdx.y;
//!     x = i % w;                                  z = blockIdx.z;
//!     y = i / w % h;                              if (x < w && y < h && z < c) {
//!     z = i / (w * h);                                i = (z * h + y) * w + x;
//! ```

use super::axes::{MAX_GRID_YZ, Threads, at_least_one};
use super::tidy::{drop_tests, remove_dead};
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Expr, INT, Kernel, Kind, Op, Space, Stmt, Var};
use crate::builtin::study::Study;

const BLOCK_THREADS: i64 = 256;
/// A shorter row would leave most lanes idle, or spread them over many rows.
const SHORTEST_ROW: i64 = 16;

/// Factors that the host knows, in no particular order.
#[derive(Clone, Default)]
struct Product(Vec<Expr>);

impl Product {
    fn of(study: &Study, size: &Expr) -> Option<Self> {
        let size = study.resolve(size, &|var| var.space == Space::Register)?;
        study.is_known_to_host(&size).then(|| Self(size.chain("*").into_iter().cloned().collect()))
    }

    fn times(&self, other: &Self) -> Self {
        Self([&self.0[..], &other.0].concat())
    }

    /// `None` unless it has all the factors of `divisor`.
    fn over(&self, divisor: &Self) -> Option<Self> {
        let mut rest = self.0.clone();
        for factor in &divisor.0 {
            rest.remove(rest.iter().position(|own| own == factor)?);
        }
        Some(Self(rest))
    }

    fn equals(&self, other: &Self) -> bool {
        self.over(other).is_some_and(|rest| rest.0.is_empty())
    }

    fn value(&self) -> Expr {
        self.0.iter().cloned().fold(Expr::int(1), |product, factor| product * factor)
    }
}

/// `index % modulus / unit`, where the unit divides the modulus.
#[derive(Clone, Default)]
struct Part {
    unit: Product,
    modulus: Option<Product>,
}

impl Part {
    fn of(study: &Study, index: &Var, expr: &Expr) -> Option<Self> {
        let expr = study.unwrapped(expr);
        let stride = |whole: &Self, divisor| {
            let stride = whole.unit.times(&Product::of(study, divisor)?);
            whole.modulus.iter().all(|it| it.over(&stride).is_some()).then_some(stride)
        };
        match expr.parts() {
            (Op::Var(var), _) if var == index => Some(Self::default()),
            _ if !expr.ty.is_index() => None,
            (Op::Binary("/"), [dividend, divisor]) => {
                let whole = Self::of(study, index, dividend)?;
                Some(Self { unit: stride(&whole, divisor)?, ..whole })
            }
            (Op::Binary("%"), [dividend, divisor]) => {
                let whole = Self::of(study, index, dividend)?;
                Some(Self { modulus: Some(stride(&whole, divisor)?), ..whole })
            }
            // `i - row * width`
            (Op::Binary("-"), [dividend, taken]) => {
                let (whole, mut factors) = (Self::of(study, index, dividend)?, taken.chain("*"));
                let (at, quotient) = factors
                    .iter()
                    .enumerate()
                    .find_map(|(at, it)| Some((at, Self::of(study, index, it)?)))?;
                factors.remove(at);
                let divisor = factors.into_iter().cloned().reduce(|all, next| all * next)?;
                let modulus = stride(&whole, &divisor)?;
                let has_same_top = match (&quotient.modulus, &whole.modulus) {
                    (Some(own), Some(other)) => own.equals(other),
                    (own, other) => own.is_none() && other.is_none(),
                };
                (has_same_top && quotient.unit.equals(&modulus))
                    .then_some(Self { modulus: Some(modulus), ..whole })
            }
            _ => None,
        }
    }
}

/// One of the two or three new indices.
struct Digit {
    var: Var,
    /// By how much the flat index grows with it.
    unit: Product,
    extent: Expr,
}

/// `part` in terms of the digits, the lowest first.
fn spelled(digits: &[Digit], part: &Part) -> Option<Expr> {
    let lowest = digits.iter().rposition(|it| part.unit.over(&it.unit).is_some())?;
    let ends = |digit: &Digit| part.modulus.as_ref().is_some_and(|it| it.equals(&digit.unit));
    let end = digits.iter().position(ends);
    let mut value = Expr::int(0);
    for digit in digits.get(lowest..end.unwrap_or(digits.len()))?.iter().rev() {
        value = value * digit.extent.clone() + &digit.var;
    }
    if let (Some(modulus), None) = (&part.modulus, end) {
        value = value % modulus.over(&digits[lowest].unit)?.value();
    }
    Some(value / part.unit.over(&digits[lowest].unit)?.value())
}

pub(crate) fn unflatten(threads: Threads) -> Attempt<Kernel> {
    let Threads { mut kernel, axes } = threads;
    let [axis] = &axes[..] else { decline!("the threads have several indices already") };
    let (study, old) = (Study::of(&kernel), kernel.clone());
    let part_of = |expr: &Expr| Part::of(&study, &axis.index, expr);
    let divisions: Vec<(&Expr, Part)> = (old.body.nodes().into_iter())
        .filter(|it| matches!(it.op, Op::Binary(_)))
        .filter_map(|it| Some((it, part_of(it)?)))
        .collect();
    let Some((first, _)) = divisions.first() else { decline!("the index is never divided") };
    let Some(total) = Product::of(&study, &axis.extent).filter(|_| axis.is_guarded()) else {
        decline!("no guard says where the index ends")
    };

    let units = units(divisions.iter().map(|it| &it.1), &total);
    let mut digits = Vec::new();
    for (position, unit) in units.iter().enumerate() {
        let next = units.get(position + 1);
        let extent = match next.unwrap_or(&total).over(unit) {
            Some(extent) => extent.value(),
            None => total.value().divide_up(unit.value()),
        };
        let is_digit = |var: &&Var| {
            let part = study.stable_definition(var).filter(|_| var.ty.kind == first.ty.kind);
            part.and_then(part_of).is_some_and(|it| {
                it.unit.equals(unit)
                    && it.modulus.as_ref().unwrap_or(&total).equals(next.unwrap_or(&total))
            })
        };
        // The author's own variable moves to the top, if no other has its name.
        let is_unique = |var: &&Var| old.has_unique_name(var) && old.has_authors_name(var);
        let authors =
            old.body.all().into_iter().filter_map(Stmt::declared).filter(is_unique).find(is_digit);
        let var = authors.cloned().unwrap_or_else(|| {
            let wish = ["column", "row", "plane"][position];
            kernel.local(wish, &format!("const {}", first.ty.name), &first.ty)
        });
        digits.push(Digit { var, unit: unit.clone(), extent });
    }
    let extents = Vec::from_iter(digits.iter().map(|it| study.recorded(&it.extent).unwrap_or(0)));
    require!(digits.len() > 1 && extents[0] >= SHORTEST_ROW, "the rows are very short");

    // The new guard says as much as the old, unless the last digit's extent was rounded up.
    if units.last().is_some_and(|last| total.over(last).is_some()) {
        let is_end = |test: &Expr| {
            let (Op::Binary("<"), [own, bound]) = test.parts() else { return false };
            let Some((part, bound)) = part_of(own).zip(Product::of(&study, bound)) else {
                return false;
            };
            part.modulus.unwrap_or(total.clone()).equals(&part.unit.times(&bound))
        };
        drop_tests(&mut kernel, &is_end);
    }
    let is_digit = |stmt: &Stmt| digits.iter().any(|it| stmt.declared() == Some(&it.var));
    let mut declarations = Vec::new();
    kernel.edit_lists(|list| declarations.extend(list.extract_if(.., |it| is_digit(it))));
    kernel.body.replace(&mut |node| {
        let is_part = matches!(node.op, Op::Binary(_)) || node.as_var() == Some(&axis.index);
        let value = spelled(&digits, &part_of(node).filter(|_| is_part)?)?;
        let keeps_type = value.ty.kind == node.ty.kind || node.as_var().is_some();
        Some(if keeps_type { value } else { value.cast(&node.ty.name, &node.ty) })
    });
    drop_made_up_aliases(&mut kernel, &study);
    bind(&mut kernel, &digits, &extents, declarations)?;
    // An empty batch is the usual way for a grid-stride loop to have nothing to do.
    if let Some(top) = digits.last().filter(|_| axis.may_be_empty) {
        let at = digits.len() - 1;
        kernel.grid[at] = at_least_one(&top.extent).divide_up(kernel.block[at].clone());
    }
    remove_dead(&mut kernel);
    Ok(kernel)
}

/// The units of up to three digits: 1, and the two least by which the kernel divides, each a factor of the next.
fn units<'a>(parts: impl Iterator<Item = &'a Part>, total: &Product) -> Vec<Product> {
    let mut cuts: Vec<&Product> =
        parts.flat_map(|it| it.modulus.iter().chain([&it.unit])).collect();
    cuts.retain(|cut| !cut.equals(total));
    cuts.sort_by_key(|cut| cut.0.len());
    let mut units = vec![Product::default()];
    for cut in cuts {
        let rest = units.last().and_then(|last| cut.over(last));
        if units.len() < 3 && rest.is_some_and(|it| !it.0.is_empty()) {
            units.push(cut.clone());
        }
    }
    units
}

/// The name that a step gave to a quotient says less than the digit which it now equals.
fn drop_made_up_aliases(kernel: &mut Kernel, study: &Study) {
    for stmt in kernel.body.clone().all() {
        if let Kind::Declare(alias, Some(digit)) = &stmt.kind
            && digit.as_var().is_some_and(|it| it.ty.kind == alias.ty.kind && !study.is_changed(it))
            && !kernel.has_authors_name(alias)
            && !study.is_changed(alias)
        {
            kernel.body.substitute(alias, digit);
        }
    }
}

/// `declarations` are the author's, of some of the digits.
fn bind(
    kernel: &mut Kernel,
    digits: &[Digit],
    extents: &[i64],
    declarations: Vec<Stmt>,
) -> Attempt<()> {
    let fitting = |extent: i64| (extent.max(1) as u64).next_power_of_two() as i64;
    let height = (BLOCK_THREADS / fitting(extents[0]).min(32)).min(fitting(extents[1]));
    let block = [(BLOCK_THREADS / height).min(fitting(extents[0])), height, 1];
    (kernel.grid, kernel.block) = ([1, 1, 1].map(Expr::int), block.map(Expr::int));
    let (mut body, mut guard) = (Vec::new(), Vec::new());
    for (axis, Digit { var, extent, .. }) in digits.iter().enumerate() {
        require!(
            axis == 0 || extents[axis] / block[axis] < MAX_GRID_YZ,
            "the grid would be too tall"
        );
        let mut position = Expr::builtin(Builtin::BlockIdx, axis);
        if axis < 2 {
            let [width, thread] =
                [Builtin::BlockDim, Builtin::ThreadIdx].map(|it| Expr::builtin(it, axis));
            if var.ty.bytes() > INT.bytes() {
                position = position.cast(&var.ty.name, &var.ty);
            }
            position = position * width + thread;
        }
        let authors = declarations.iter().find(|it| it.declared() == Some(var));
        let mut declaration = authors.cloned().unwrap_or_else(|| Stmt::declare(var, None));
        declaration.kind = Kind::Declare(var.clone(), Some(position));
        body.push(declaration);
        // A last extent that was rounded up has the old guard, and along `z` needs no other.
        if axis < 2 || extent.op != Op::Binary("/") {
            guard.push(Expr::from(var).binary("<", extent.clone()));
        }
        kernel.grid[axis] = extent.clone().divide_up(block[axis].into());
    }
    let guard = guard.into_iter().reduce(|all, next| all.binary("&&", next));
    body.extend(guard.map(|guard| Stmt::when(guard, std::mem::take(&mut kernel.body))));
    kernel.body = body;
    kernel.renew_launch_bounds();
    Ok(())
}
