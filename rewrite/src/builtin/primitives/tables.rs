//! Copies small lookup tables to shared memory. Lanes that read different entries take turns in
//! constant memory, and ask for a line each in global memory.
//!
//! ```text
//! y[i] = table[x[i] & 255];       __shared__ int shared_table[256];
//!                                 for (entry = threadIdx.x; entry < 256; entry += blockDim.x)
//!                                     shared_table[entry] = table[entry];
//!                                 __syncthreads();
//!                                 y[i] = shared_table[x[i] & 255];
//! ```

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_extractor::syntax::{Type, TypeKind};

use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Expr, INT, Kernel, Kind, Op, Space, Stmt, Var};
use crate::builtin::study::{Source, Study, Variance, index_bound};

/// With more, few blocks would fit on an SM.
const MOST_BYTES: i64 = 16 << 10;

struct Table {
    array: Var,
    element: Type,
    length: i64,
}

/// Gives the tables' names.
pub(crate) fn share_tables(
    kernel: &mut Kernel,
    is_indexed_by_data: impl Fn(&str) -> bool,
) -> Attempt<Vec<String>> {
    let study = Study::of(kernel);
    let variance = Variance::of(&study, &kernel.body, Source::Threads);
    let named = BTreeSet::from_iter(kernel.body.nodes().into_iter().filter_map(Expr::as_var));
    let (mut room, mut tables) = (MOST_BYTES, Vec::new());
    for array in named.into_iter().filter(|it| is_indexed_by_data(&it.name)) {
        if let Some(table) = Table::of(array, &kernel.body, &study, &variance)
            && let Some(bytes) = table.element.bytes().map(|it| i64::from(it) * table.length)
            && bytes <= room
        {
            room -= bytes;
            tables.push(table);
        }
    }
    require!(!tables.is_empty(), "the lanes look nothing up in a small table of known length");

    let entry = kernel.local("entry", "int", &INT);
    let (mut start, mut copies) = (Vec::new(), BTreeMap::<i64, Vec<Stmt>>::new());
    for Table { array, element, length } in &tables {
        let is_spelled = array.is_pointer() && array.prefix.contains('*');
        let spelled = if is_spelled { array.base_type() } else { element.name.clone() };
        let name = kernel.local_name(&format!("shared_{}", array.name));
        let shared = Var::new(&name, &format!("__shared__ {spelled}"), element, Space::Shared);
        let shared = shared.array_of(length);
        kernel.body.substitute(array, &Expr::from(&shared));
        start.push(Stmt::declare(&shared, None));
        let old = Expr::from(array).at(&entry);
        let copy = Stmt::eval(Expr::from(&shared).at(&entry).assign(None, old));
        copies.entry(*length).or_default().push(copy);
        if array.is_pointer() {
            kernel.assume(format!("{} has at least {length} elements", array.name));
            kernel.assume_all(study.no_overlap());
        }
    }
    for (length, body) in copies {
        let (thread, threads) = place_in_block(study.block());
        start.extend(
            Stmt::counted(&entry, [thread, length.into(), threads], body).alone().duplicate(),
        );
    }
    start.push(Stmt::new(Kind::Barrier));
    kernel.body[0] = kernel.body[0].clone().apart();
    kernel.body.splice(0..0, start);
    Ok(tables.into_iter().map(|it| it.array.name.clone()).collect())
}

impl Table {
    /// `None` unless nothing changes `array`, and lanes read different entries of it.
    fn of(array: &Var, body: &[Stmt], study: &Study, variance: &Variance<'_>) -> Option<Self> {
        let nodes = body.nodes();
        let is_lookup = |node: &Expr| node.op == Op::Index && node.args[0].as_var() == Some(array);
        let lookups = Vec::from_iter(nodes.iter().filter(|it| is_lookup(it)));
        let element = lookups.first()?.ty.clone();
        let is_table = element.is_number()
            && !element.is_volatile
            && lookups.iter().any(|it| variance.varies(&it.args[1]))
            && lookups.len() == nodes.iter().filter(|it| it.as_var() == Some(array)).count()
            && !nodes.iter().any(|it| it.op == Op::AddressOf && is_lookup(&it.args[0]))
            && !body.all().iter().any(|it| it.declared() == Some(array))
            && !study.pointee(&array.into()).iter().any(|root| study.is_stored(root));
        let length = match (array.space, array.ty.kind) {
            (Space::Global, TypeKind::Array { length }) => length?,
            (Space::Parameter, TypeKind::Pointer) => {
                let bounds = lookups.iter().map(|it| index_bound(study, &it.args[1]));
                let length = bounds.collect::<Option<Vec<i64>>>()?.into_iter().max()?;
                let (_, offset, bytes) = study.recorded_pointer(array)?;
                let recorded = bytes.saturating_sub(offset) / u64::from(element.bytes()?);
                (length as u64 <= recorded).then_some(length)?
            }
            _ => return None,
        };
        is_table.then(|| Self { array: array.clone(), element, length })
    }
}

/// A thread's number and the threads of its block, along the axes that the `recorded` block has.
fn place_in_block(recorded: [i64; 3]) -> (Expr, Expr) {
    let [mut thread, mut threads] = [0, 1].map(Expr::int);
    for axis in (0..3).rev().filter(|&axis| axis == 0 || recorded[axis] > 1) {
        let size = Expr::builtin(Builtin::BlockDim, axis);
        thread = thread * size.clone() + Expr::builtin(Builtin::ThreadIdx, axis);
        threads = threads * size;
    }
    (thread, threads)
}
