//! Turns loads around in a padded shared tile, so that both loads and stores are coalesced.
//!
//! ```text
//! out[y * m + x] = in[x * n + y];     tile[r][threadIdx.x] = in[(x0 + r) * n + y0 + threadIdx.x];
//!                                     __syncthreads();
//!                                     out[(y0 + r) * m + x0 + threadIdx.x] = tile[threadIdx.x][r];
//! ```

use super::axes::Threads;
use super::domain::Domain;
use super::element::Element;
use super::stage::always_evaluated;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Expr, INT, Kernel, Kind, Stmt, Var};
use crate::builtin::study::Study;

pub(crate) struct Transposition {
    /// Its axes are the one along which the loads are contiguous, and the one for the stores.
    pub threads: Threads,
    loads: Vec<Load>,
}

/// An element of an unchanging array, which every thread in range reads.
struct Load {
    place: Expr,
    resolved: Expr,
    element: Element,
}

impl Transposition {
    pub(crate) fn of(mut threads: Threads) -> Attempt<Self> {
        require!(
            threads.axes.len() > 1,
            "the threads have one index, so they form no rows and columns"
        );
        let (study, typical) = (Study::of(&threads.kernel), threads.typical());
        let whole = study.footprint(&threads.kernel.body);
        require!(!whole.returns, "a thread can return from within a loop or a nested branch");
        let walks_stores = |&axis: &usize| {
            let walks = |place| study.is_contiguous(place, &typical, &threads.axes[axis].index);
            whole.stores().next().is_some() && whole.stores().all(|it| it.place.is_some_and(walks))
        };
        let Some(stored) = (0..threads.axes.len()).find(walks_stores) else {
            decline!("no index walks all the stores element by element")
        };
        let is_across = |&loaded: &usize| !loads_across(&threads, [loaded, stored]).is_empty();
        let Some(loaded) = (0..threads.axes.len()).find(is_across) else {
            decline!("no unchanging array is read across the direction of the stores")
        };
        threads.keep_for_tiles(&[loaded, stored])?;
        Ok(Self { loads: loads_across(&threads, [0, 1]), threads })
    }

    pub(crate) fn elements(&self) -> impl Iterator<Item = &Element> {
        self.loads.iter().map(|load| &load.element)
    }

    pub(crate) fn shared_bytes(&self, side: i64) -> i64 {
        self.elements().map(|it| it.most_bytes * side * (side + 1)).sum()
    }

    /// A block moves a tile of `side` by `side`, `rows` rows at a time.
    pub(crate) fn apply(self, side: &Expr, rows: &Expr) -> Attempt<Kernel> {
        let Self { mut threads, loads } = self;
        let study = Study::of(&threads.kernel);
        let domain = Domain::of(&study, &threads);
        let starts = [threads.bind_tile(0, side)?, threads.bind_tile(1, side)?];
        let Threads { mut kernel, axes } = threads;
        let indices = [&axes[0].index, &axes[1].index];
        let mut tile_for = |load: &Load| {
            let wish = if loads.len() == 1 {
                "tile".to_owned()
            } else {
                format!("{}_tile", load.element.array)
            };
            load.element.array(&mut kernel, &wish, "__shared__", &[side.clone(), side.clone() + 1])
        };
        let tiles: Vec<Var> = loads.iter().map(&mut tile_for).collect();

        let pass = kernel.local("r", "int", &INT);
        let lane = Expr::builtin(Builtin::ThreadIdx, 0);
        let row = Expr::from(&pass) + Expr::builtin(Builtin::ThreadIdx, 1);
        let passes = |along_lanes: usize, code: Vec<Stmt>| {
            let value = |axis: usize| match axis == along_lanes {
                true => starts[axis].clone() + lane.clone(),
                false => starts[axis].clone() + &pass + Expr::builtin(Builtin::ThreadIdx, 1),
            };
            let body = domain.at(&study, &[0, 1].map(|axis| (indices[axis], value(axis))), code);
            let each = Stmt::counted(&pass, [0.into(), side.clone(), rows.clone()], body);
            each.under("#pragma unroll").apart().alone().duplicate()
        };
        let (mut fills, mut steps) = (Vec::new(), domain.steps.clone());
        for (load, tile) in loads.iter().zip(&tiles) {
            let value = load.element.or_zero(&domain.tests, load.resolved.clone());
            fills.push(Stmt::eval(
                Expr::from(tile).at(row.clone()).at(lane.clone()).assign(None, value),
            ));
            let turned = Expr::from(tile).at(lane.clone()).at(row.clone());
            steps.replace(&mut |node| (*node == load.place).then(|| turned.clone()));
        }

        let mut declarations = Vec::from_iter(tiles.iter().map(|tile| Stmt::declare(tile, None)));
        declarations[0].above.push(
            "// The extra column puts the elements of each column in different banks.".to_owned(),
        );
        kernel.body = [
            domain.common_names(&study, &indices),
            declarations,
            passes(0, fills),
            vec![Stmt::new(Kind::Barrier)],
            passes(1, domain.guarded(&domain.tests, steps)),
        ]
        .concat();
        kernel.block = [side.clone(), rows.clone(), 1.into()];
        kernel.assume_all(study.no_overlap());
        Ok(kernel)
    }
}

fn loads_across(threads: &Threads, axes: [usize; 2]) -> Vec<Load> {
    let (study, typical) = (Study::of(&threads.kernel), threads.typical());
    let domain = Domain::of(&study, threads);
    let [loaded, stored] = axes.map(|axis| &threads.axes[axis].index);
    let mut certain = Vec::new();
    for step in domain.steps.iter().filter(|it| !it.is_loop()) {
        step.exprs().into_iter().for_each(|it| always_evaluated(it, &mut certain));
    }
    let mut loads: Vec<Load> = Vec::new();
    for place in study
        .footprint(&domain.steps)
        .accesses
        .iter()
        .filter(|it| !it.is_sealed)
        .filter_map(|it| it.place)
    {
        let is_across = certain.iter().any(|it| std::ptr::eq(*it, place))
            && study.is_repeatable(place)
            && study.is_contiguous(place, &typical, loaded)
            && study.depends_on(place, stored)
            && !study.is_contiguous(place, &typical, stored);
        if is_across
            && loads.iter().all(|known| known.place != *place)
            && let Some(resolved) = domain.resolved(&study, place, None)
            && let Some(element) = Element::of(&threads.kernel, &study, place)
        {
            loads.push(Load { place: place.clone(), resolved, element });
        }
    }
    loads
}
