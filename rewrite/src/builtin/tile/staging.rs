//! Brings tiles from global memory to shared memory, by way of registers.

use warpsmith_extractor::syntax::VariableId;

use super::Tiler;
use super::operands::Operand;
use super::registers::Layout;
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::emit::{Code, Copier, Vectors, index_type, load_floats};

pub(super) struct Staging {
    /// Declares the registers, and the function that fills them for the tile at a given start.
    pub declarations: Code,
    pub fetch: String,
    /// Moves the registers to the current buffer.
    pub store: Code,
}

struct Stager<'s, 'a> {
    tiler: &'s Tiler<'a>,
    layout: &'s Layout,
    /// The constant for the values in a vector, and the function that loads one.
    vectors: Option<(String, String)>,
    /// Counts a thread's fetches.
    pass: String,
    /// Counts the values in a vector.
    nth: String,
    /// A value's position in its tile, in the order of the array's memory.
    at: String,
}

pub(super) fn write<'a>(
    tiler: &Tiler<'a>,
    layout: &Layout,
    copier: &mut Copier<'a>,
) -> Attempt<Staging> {
    let Tiler { draft, tiling, .. } = tiler;
    let is_vector = |operand: &Operand<'a>| {
        layout.width > 1
            && draft.allows(Move::Vectorize)
            && lies_in_vectors(tiler, operand, layout.width)
    };
    let vectors = tiling.operands.iter().any(is_vector).then(|| {
        draft.makes(Move::Vectorize);
        let meaning = "neighbouring values that a thread fetches at once";
        let width =
            draft.constant(&["WIDTH", "VECTOR_WIDTH", "FETCH_WIDTH"], layout.width, meaning);
        let mut operands = tiling.operands.iter().filter(|it| is_vector(it));
        let load = match matches!(layout.width, 2 | 4) && operands.all(|it| it.ty.text == "float") {
            true => load_floats(draft, layout.width as usize),
            false => Vectors::declare(draft, &width).load_existing(),
        };
        (width, load)
    });
    let [fetch, pass, nth, at] =
        [["fetch", "fetch_tiles"], ["pass", "turn"], ["e", "part"], ["at", "slot"]]
            .map(|wishes| draft.names.local(&wishes));
    let stager = Stager { tiler, layout, vectors, pass, nth, at };

    let mut declarations = Code::from_iter([
        "// The next tiles wait in registers, so that fetching them overlaps the arithmetic.",
    ]);
    let (mut loads, mut store) = (Code::default(), Code::default());
    for (position, operand) in tiling.operands.iter().enumerate() {
        let [declaration, load, save] = stager.operand(copier, position, is_vector(operand))?;
        declarations.append(declaration);
        loads.append(load);
        store.append(save);
    }
    let ty = index_type(draft.analysis.kernel, tiler.counter());
    declarations.lambda(format!("auto {fetch} = [&]({ty} {})", tiler.tile_start), loads);
    Ok(Staging { declarations, fetch, store })
}

/// Whether the operand's rows are contiguous in every launch, and aligned in the recorded one.
fn lies_in_vectors<'a>(tiler: &Tiler<'a>, operand: &Operand<'a>, width: i64) -> bool {
    let (analysis, counter, load) = (tiler.draft.analysis, tiler.counter(), operand.load);
    let along = if operand.follows_counter { counter } else { tiler.index(operand.axis) };
    let mut free: Vec<_> = tiler.frame.indices.iter().map(|index| index.variable).collect();
    free.push(counter);
    let start =
        analysis.recorded_value(tiler.tiling.nest.counted.lower).filter(|_| along == counter);
    // The address is worked out for rows that do not exist too, so it must not load anything.
    load.operands.iter().all(|part| analysis.is_fixed(part, &[counter]))
        && Copier::in_place(tiler.draft).address(load).is_ok()
        && start.unwrap_or(0) % width == 0
        && analysis.address(load, &free).is_some_and(|address| {
            address.stride(along) == Some(1) && address.is_recorded_multiple(width, along)
        })
}

impl<'a> Stager<'_, 'a> {
    /// The declaration of an operand's registers, the code that fills them, and the code that
    /// stores them.
    fn operand(
        &self,
        copier: &mut Copier<'a>,
        position: usize,
        is_vector: bool,
    ) -> Attempt<[Code; 3]> {
        let Self { tiler, layout, pass, nth, at, .. } = self;
        let operand = &tiler.tiling.operands[position];
        let Layout { threads, depth, slab, .. } = layout;
        let (span, index) = (&layout.span[operand.axis], tiler.index(operand.axis));
        let next = tiler.draft.names.local(&[&format!("{}_next", tiler.stems[position])]);
        let vectors = self.vectors.as_ref().filter(|_| is_vector);

        let turn = format!("{pass} * {threads} + threadIdx.x");
        let (passes, first, dimension, held) = match vectors {
            Some((width, _)) => (
                format!("{span} * {depth} / {threads} / {width}"),
                format!("({turn}) * {width}"),
                format!("[{width}]"),
                format!("{next}[{pass}][{nth}]"),
            ),
            None => (
                format!("{span} * {depth} / {threads}"),
                turn,
                String::new(),
                format!("{next}[{pass}]"),
            ),
        };
        // The position along the counter and along the index, of the value `shift` further on.
        let coordinates = |shift: &str| match (operand.follows_counter, slab) {
            (true, None) => [format!("{at} % {depth}{shift}"), format!("{at} / {depth}")],
            // A warp that went further along a row would store to the same few banks.
            (true, Some(slab)) => [
                format!("{at} / ({span} * {slab}) * {slab} + {at} % {slab}{shift}"),
                format!("{at} / {slab} % {span}"),
            ],
            (false, _) => [format!("{at} / {span}"), format!("{at} % {span}{shift}")],
        };
        let given = |shift: &str| -> [(VariableId, String); 2] {
            let [step, across] = coordinates(shift);
            [
                (index, format!("{} + {across}", layout.first[operand.axis])),
                (tiler.counter(), format!("{} + {step}", tiler.tile_start)),
            ]
        };
        let each_pass = |body: Code| {
            let mut each = Code::from_iter([format!("const unsigned {at} = {first};")]);
            each.append(body);
            let mut code = Code::default();
            code.unrolled(pass, &passes, each);
            code
        };

        let load = self.statement(copier, &given(""), |inner| match vectors {
            Some((_, load)) => {
                let along = if operand.follows_counter { tiler.counter() } else { index };
                let (address, name) = (inner.address(operand.load)?, inner.variable(along));
                let mut shifted = inner.child();
                shifted.rename(along, format!("{name} + {nth}"));
                let exists = tiler.is_read(&mut shifted, operand)?;
                inner.absorb(shifted);
                Ok(format!(
                    "{load}({next}[{pass}], {address}, [&](int {nth}) {{ return {exists}; }});"
                ))
            }
            None => Ok(format!("{held} = {};", tiler.or_zero(inner, operand, operand.load)?)),
        })?;

        let shift = vectors.map_or(String::new(), |_| format!(" + {nth}"));
        let [step, across] = coordinates(&shift);
        let slot = format!("{}[{step}][{across}]", layout.current(&tiler.tiles[position]));
        // Arithmetic on a value as it is fetched would wait for it to arrive.
        let mut store = self.statement(copier, &given(&shift), |inner| {
            if std::ptr::eq(operand.value, operand.load) {
                return Ok(format!("{slot} = {held};"));
            }
            inner.replace(&[operand.load], &held);
            Ok(format!("{slot} = {};", tiler.or_zero(inner, operand, operand.value)?))
        })?;
        if let Some((width, _)) = vectors {
            let each = std::mem::take(&mut store);
            store.unrolled(nth, width, each);
        }
        let declaration = format!("{} {next}[{passes}]{dimension};", operand.ty.text);
        Ok([Code::from_iter([declaration]), each_pass(load), each_pass(store)])
    }

    /// What `print` gives, after the variables that it needs.
    fn statement(
        &self,
        copier: &mut Copier<'a>,
        given: &[(VariableId, String)],
        print: impl FnOnce(&mut Copier<'a>) -> Attempt<String>,
    ) -> Attempt<Code> {
        let mut inner = copier.child();
        let text = print(&mut inner)?;
        let mut code = inner.declare(given, |id| self.tiler.domain.is_per_thread(id))?;
        copier.absorb(inner);
        code.line(text);
        Ok(code)
    }
}
