//! Brings the tiles of [`super::registers`] from global memory to shared memory, by way of registers.

use warpsmith_extractor::syntax::Type;

use super::ranges::with_index;
use super::{Operand, Sizes, Tiling};
use crate::Move;
use crate::builtin::ir::{
    BOOL, Body, Builtin, Effects, Expr, INT, Kernel, Kind, Op, Space, Stmt, UNSIGNED, Var,
    cudas_vector,
};
use crate::builtin::study::Study;

pub(super) struct Fetch {
    /// Of the tiles, the registers, and the lambda that fills those.
    pub(super) declarations: Vec<Stmt>,
    /// Moves the registers to the tiles.
    pub(super) stores: Vec<Stmt>,
    lambda: String,
    tiles: Vec<Var>,
    /// Which of a tile's two buffers is in use, if it has two.
    buffer: Option<Var>,
}

/// Writes the code for one operand after another.
struct Writer<'a> {
    tiling: &'a Tiling,
    sizes: &'a Sizes,
    /// The block's first column and row, and the counter's value at the start of the tile.
    starts: &'a [Expr; 2],
    start: &'a Var,
    /// Counts a thread's fetches.
    pass: Var,
    /// A value's place in its tile, in the order of the array's memory.
    at: Var,
    /// Counts the values in a vector.
    nth: Var,
    from: String,
}

impl Fetch {
    pub(super) fn new(
        tiling: &Tiling,
        kernel: &mut Kernel,
        sizes: &Sizes,
        (starts, start): (&[Expr; 2], &Var),
    ) -> Self {
        let mut fetch = Self {
            declarations: Vec::new(),
            stores: Vec::new(),
            lambda: kernel.local_name("fetch"),
            tiles: Vec::new(),
            buffer: sizes.is_doubled.then(|| kernel.local("buffer", "int", &INT)),
        };
        let [pass, nth] = ["pass", "e"].map(|wish| kernel.local(wish, "int", &INT));
        let (at, from) =
            (kernel.local("at", "const unsigned", &UNSIGNED), kernel.local_name("from"));
        let writer = Writer { tiling, sizes, starts, start, pass, at, nth, from };
        let (mut registers, mut loads) = (Vec::new(), Vec::new());
        for (position, operand) in tiling.operands.iter().enumerate() {
            // A warp fills such a tile down its columns, which the padding spreads over the banks.
            let padding = if operand.follows_counter { sizes.run.clone() } else { 0.into() };
            let mut lengths = vec![sizes.depth.clone(), sizes.span[operand.axis].clone() + padding];
            lengths.splice(..0, sizes.is_doubled.then(|| 2.into()));
            let name = tiling.name_for(operand, "tile");
            fetch.tiles.push(operand.element.array(
                kernel,
                &name,
                "__shared__ __align__(16)",
                &lengths,
            ));
            let [declaration, load, store] = writer.operand(kernel, operand, fetch.tile(position));
            registers.push(declaration);
            loads.push(load);
            fetch.stores.push(store);
        }

        let note = "// Each tile has two buffers, so that one barrier per iteration is enough.";
        fetch
            .declarations
            .extend(fetch.buffer.iter().map(|it| Stmt::declare(it, Expr::int(0)).under(note)));
        fetch.declarations.extend(fetch.tiles.iter().map(|tile| Stmt::declare(tile, None)));
        fetch.declarations[0] = fetch.declarations[0].clone().apart();
        let note =
            "// The next tiles wait in registers, so that fetching them overlaps the arithmetic.";
        registers[0] = registers[0].clone().under(note).apart();
        let text = format!(
            "const auto {} = [&]({}) {{\n{}}};",
            fetch.lambda,
            start.declaration(),
            kernel.printed(&loads)
        );
        fetch.declarations.extend(registers.into_iter().chain([Stmt::verbatim(text, loads)]));
        fetch
    }

    /// The buffer that is in use, of the tile for the operand at `position`.
    pub(super) fn tile(&self, position: usize) -> Expr {
        let tile = Expr::from(&self.tiles[position]);
        self.buffer.iter().fold(tile, |tile, buffer| tile.at(buffer))
    }

    /// Fills the registers for the tile that begins at `start`.
    pub(super) fn call(&self, start: Expr) -> Stmt {
        Stmt::eval(Expr::call(&self.lambda, Effects::PARTIAL, vec![start], &BOOL))
    }

    /// What must come between a tile's last use and the next stores.
    pub(super) fn release(&self) -> Stmt {
        match &self.buffer {
            Some(buffer) => Stmt::eval(Expr::from(buffer).assign(Some("^"), 1.into())),
            None => Stmt::new(Kind::Barrier),
        }
    }
}

impl Writer<'_> {
    /// The declaration of an operand's registers, the loop that fills them, and the loop that moves them to `tile`.
    fn operand(&self, kernel: &mut Kernel, operand: &Operand, tile: Expr) -> [Stmt; 3] {
        let Self { tiling, sizes, pass, nth, .. } = self;
        let vector =
            self.lies_in_vectors(operand).then(|| vector_type(kernel, operand, sizes.width));
        let width = Expr::int(if vector.is_some() { sizes.width } else { 1 });
        let passes = sizes.span[operand.axis].clone() * sizes.depth.clone()
            / sizes.threads.clone()
            / width.clone();
        let count = Study::of(kernel).recorded(&passes).unwrap_or(1);
        let wish = tiling.name_for(operand, "loads").to_uppercase();
        let passes = kernel.derived(&wish, passes, count, "loads per thread and tile");
        let name = tiling.name_for(operand, "next");
        let (next, held, load) = match &vector {
            Some((ty, alignment)) => {
                kernel.makes(Move::Vectorize);
                let lengths = [passes.clone(), width.clone()];
                let next = operand.element.array(
                    kernel,
                    &name,
                    &format!("alignas({alignment})"),
                    &lengths,
                );
                let run = Expr::from(&next).at(pass);
                (next, run.clone().at(nth), self.load_vector(operand, &run, (ty, alignment)))
            }
            None => {
                let next = operand.element.array(kernel, &name, "", std::slice::from_ref(&passes));
                let held = Expr::from(&next).at(pass);
                let value = operand.element.or_zero(&tiling.is_read(operand), operand.load.clone());
                (next, held.clone(), vec![Stmt::eval(held.assign(None, value))])
            }
        };

        // Arithmetic on a value as it is fetched would wait for it to arrive.
        let mut value = operand.resolved.clone();
        value.replace(&mut |node| (*node == operand.load).then(|| held.clone()));
        if value != held {
            value = operand.element.or_zero(&tiling.is_read(operand), value);
        }
        let shift = if vector.is_some() { nth.into() } else { Expr::int(0) };
        let [turn, index] = self.coordinates(operand, &shift);
        let mut store = self.placed(
            operand,
            &shift,
            vec![Stmt::eval(tile.at(turn).at(index).assign(None, value))],
        );
        if vector.is_some() {
            store = vec![Stmt::unrolled(nth, &width, store)];
        }
        let each_pass = |code: Vec<Stmt>| {
            let first = (Expr::from(pass) * sizes.threads.clone()
                + Expr::builtin(Builtin::ThreadIdx, 0))
                * width.clone();
            let body = [vec![Stmt::declare(&self.at, first)], code].concat();
            Stmt::unrolled(pass, &passes, body).alone().duplicate().remove(0)
        };
        [
            Stmt::declare(&next, None),
            each_pass(self.placed(operand, &0.into(), load)),
            each_pass(store),
        ]
    }

    /// The turn within the tile and the index within the block, of the value `shift` after the one at `at`.
    fn coordinates(&self, operand: &Operand, shift: &Expr) -> [Expr; 2] {
        let Sizes { depth, slab, .. } = self.sizes;
        let (at, span) = (|| Expr::from(&self.at), || self.sizes.span[operand.axis].clone());
        if !operand.follows_counter {
            return [at() / span(), at() % span() + shift.clone()];
        }
        if depth == slab {
            return [at() % depth.clone() + shift.clone(), at() / depth.clone()];
        }
        // A warp that went further along a row would store to the same few banks.
        let turn =
            at() / (span() * slab.clone()) * slab.clone() + at() % slab.clone() + shift.clone();
        [turn, at() / slab.clone() % span()]
    }

    /// `code` after the index and the counter of that value.
    fn placed(&self, operand: &Operand, shift: &Expr, code: Vec<Stmt>) -> Vec<Stmt> {
        let [turn, index] = self.coordinates(operand, shift);
        let added = |start: Expr, offset: Expr| {
            offset.chain("+").into_iter().cloned().fold(start, |sum, it| sum + it)
        };
        let index = added(self.starts[operand.axis].clone(), index);
        self.tiling.at(&[(operand.axis, index)], added(self.start.into(), turn), code)
    }

    fn along(&self, operand: &Operand) -> &Var {
        if operand.follows_counter {
            &self.tiling.counted.counter
        } else {
            self.tiling.index(operand.axis)
        }
    }

    /// Whether the operand's rows are contiguous in every launch, and aligned in the recorded one.
    fn lies_in_vectors(&self, operand: &Operand) -> bool {
        let (Tiling { study, counted, .. }, along) = (self.tiling, Expr::from(self.along(operand)));
        let Some([index]) =
            study.subscripts(&operand.load).and_then(|it| <[_; 1]>::try_from(it).ok())
        else {
            return false;
        };
        let start = if operand.follows_counter {
            study.polynomial(&counted.first)
        } else {
            Default::default()
        };
        let first = index.clone().plus(&study.polynomial(&along), -1).plus(&start, 1);
        // The address is worked out for rows that do not exist too, so it must not load anything.
        self.sizes.width > 1
            && matches!(operand.load.op, Op::Index | Op::Deref)
            && study.footprint_of(&operand.load).accesses.len() == 1
            && study.slope(&index, &along).and_then(|it| it.as_constant()) == Some(1)
            && study.power_of_two_in(&first) % self.sizes.width == 0
    }

    /// Fills `run` with one load if all its values exist and are aligned, and else one by one.
    fn load_vector(
        &self,
        operand: &Operand,
        run: &Expr,
        (ty, alignment): (&str, &str),
    ) -> Vec<Stmt> {
        let (Tiling { study, domain, .. }, along) = (self.tiling, self.along(operand));
        let named = Expr::from(domain.alias(study, along).unwrap_or(along));
        let tests = self.tiling.is_read(operand);
        let shifted = |by: Expr| {
            Vec::from_iter(
                tests.iter().map(|it| with_index(study, it, along, &(named.clone() + by.clone()))),
            )
        };
        let pointer = Type::from_name(&format!("const {} *", operand.element.ty.name));
        let from = Var::new(
            &self.from,
            &format!("const {}", operand.element.spelled),
            &pointer,
            Space::Register,
        );
        let from = from.changed(|it| it.prefix = "* ".to_owned());

        let size = Type::from_name("unsigned long");
        let is_aligned = (Expr::from(&from).cast("size_t", &size)
            % Expr::literal(alignment, &size))
        .binary("==", 0);
        // What is not an upper limit must hold for the first value.
        let lower_limits = tests.iter().filter(|it| it.op == Op::Binary(">=")).cloned();
        let all_exist =
            lower_limits.chain(shifted((self.sizes.width - 1).into())).chain([is_aligned]);
        let whole = |address: Expr, qualifier: &str| {
            let pointer = address.cast(&format!("{qualifier}{ty}*"), &Type::from_name("Run *"));
            Expr::new(Op::Deref, vec![pointer], &Type::from_name("Run"))
        };
        let at_once =
            Stmt::eval(whole(run.clone(), "").assign(None, whole((&from).into(), "const ")));
        let one =
            operand.element.or_zero(&shifted((&self.nth).into()), Expr::from(&from).at(&self.nth));
        let each = vec![Stmt::eval(run.clone().at(&self.nth).assign(None, one))];
        let otherwise = vec![Stmt::unrolled(&self.nth, &self.sizes.width.into(), each)];
        vec![
            Stmt::declare(&from, operand.load.clone().address()),
            Stmt::new(Kind::If { test: Expr::all_of(all_exist), then: vec![at_once], otherwise }),
        ]
    }
}

/// The type that holds `width` of the operand's values, and its alignment.
fn vector_type(kernel: &mut Kernel, operand: &Operand, width: i64) -> (String, String) {
    if let Some((name, bytes)) = cudas_vector(&operand.element.spelled, width) {
        return (name.to_owned(), bytes.to_string());
    }
    let (run, _) = kernel.run_type(&operand.element.spelled, &width.into());
    (run.clone(), format!("alignof({run})"))
}
