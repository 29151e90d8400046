//! The facts about each load, store and atomic update.

use super::warp::Requests;
use super::{Analysis, subscripts};
use crate::facts::{Access, Space};
use crate::ir::ValueId;
use crate::memory::{Root, Site};
use crate::symbolic::{Atom, Cond, Kind, Operation, Poly, Variation};

const LARGEST_ALIGNMENT: i128 = 256;

impl Analysis<'_> {
    /// `position` is the site's place in [`crate::memory::Memory::sites`].
    pub(super) fn access(&self, position: usize) -> Access {
        let (model, site) = (self.model, &self.model.memory.sites[position]);
        let place = model.kernel[site.instruction].place;
        let element_bytes = site.width.map_or(1, |width| width.bytes);
        let sized_pointer = site.width.and(site.pointer);
        let mut access = Access {
            line: place.line,
            column: place.column,
            call_line: Some(place.kernel_line).filter(|&line| line != place.line),
            array: site.pointer.map_or("unknown".to_owned(), |pointer| self.wording.array(pointer)),
            kind: site.kind,
            space: site.roots.first().map_or(Space::Global, |&root| model.memory.space(root)),
            index: sized_pointer.and_then(|pointer| self.wording.index(pointer, element_bytes)),
            element_bytes,
            loops: self.listed_nest(site.block),
            alignment_bytes: site.width.map_or(1, |width| width.align),
            dynamic_because: self.dynamic_because(site),
            executions: self.executions(site.block).map(|count| count.round() as u64),
            ..Access::default()
        };
        access.static_address = access.dynamic_because.is_none();
        access.loop_strides = vec![None; access.loops.len()];
        if let Some(pointer) = sized_pointer {
            (access.subscripts, access.row_lengths) = self.dimensions(pointer, &access);
        }
        // A pointer that may lead to either of two arrays has no stride.
        if let Some(offset) = model.offset(site).filter(|_| site.roots.len() == 1) {
            self.add_strides(&mut access, site, &offset);
            self.add_requests(&mut access, site, &offset);
            let symbolic = self.wording.0.offset(&self.wording.0.memory.sites[position]);
            access.affine = access.static_address
                && (is_affine(&offset) && symbolic.as_ref().is_some_and(is_affine));
            access.lane_stride_formula = symbolic.and_then(|offset| {
                let (slope, _) = offset.linear_in(&self.wording.0.index(0), Variation::axis(0))?;
                self.wording.uniform(&slope.divided_exactly(element_bytes.into())?)
            });
        }
        access
    }

    fn dynamic_because(&self, site: &Site) -> Option<String> {
        let Some(offset) = self.model.offset(site) else {
            return Some("is chosen inside a call that cannot be followed".to_owned());
        };
        match site.sole_root() {
            _ if site.roots.contains(&Root::Unknown) => {
                Some("starts from a pointer that is only known at run time".to_owned())
            }
            None => Some("lies in one of several arrays".to_owned()),
            Some(_) => offset.find(&Kind::cause).map(|cause| self.wording.cause(cause)),
        }
    }

    fn add_strides(&self, access: &mut Access, site: &Site, offset: &Poly) {
        let model = self.model;
        let stride = |variable: Kind, along| {
            let (slope, _) = offset.linear_in(&variable, along)?;
            slope.divided_exactly(access.element_bytes.into())?.as_constant()?.try_into().ok()
        };
        let along_axis = |axis| stride(model.index(axis), Variation::axis(axis));
        let (thread_strides, block_strides) =
            ([0, 1, 2].map(along_axis), [3, 4, 5].map(along_axis));
        let nest =
            model.flow.nest(site.block).iter().filter(|&&id| self.listed_loops[id].is_some());
        let levels: Vec<_> = nest.map(|&id| model.level(id)).collect();
        access.loop_strides =
            levels.iter().map(|&it| stride(Kind::Iteration(it), it.variation())).collect();
        (access.thread_strides, access.block_strides) = (thread_strides, block_strides);

        let ignores = |variation| !offset.variation().meets(variation);
        let mut repeating = levels.iter().filter(|level| ignores(level.variation()));
        access.reuse_in_thread = repeating.try_fold(1u64, |all, level| {
            all.checked_mul(model.loops[level.id].most_trips?.try_into().ok()?)
        });
        // Under `if (threadIdx.x == 0)`, the other threads of that axis touch nothing.
        let guard = model.guard(site.block);
        let pinned: Variation = guard
            .conjuncts()
            .iter()
            .filter(|it| matches!(it, Cond::Zero(_)))
            .map(Cond::variation)
            .collect();
        access.reuse_in_block =
            model.extents().filter(|_| access.space != Space::Local).map(|extents| {
                let sharing = (0..3)
                    .map(|axis| (axis, Variation::axis(axis)))
                    .filter(|it| ignores(it.1) && !pinned.meets(it.1));
                sharing.fold(1u64, |all, (axis, _)| all.saturating_mul(extents[axis] as u64))
            });
        if let Some(root @ Root::Argument(_)) = site.sole_root() {
            let address = offset.clone() + model.memory.misalignment(root);
            let proved = 1 << (address.content() | LARGEST_ALIGNMENT).trailing_zeros();
            access.alignment_bytes = access.alignment_bytes.max(proved);
        }
    }

    fn add_requests(&self, access: &mut Access, site: &Site, offset: &Poly) {
        if access.space == Space::Local {
            return;
        }
        let guard = self.model.guard(site.block);
        let Some(requests) = Requests::list(self.model, site, offset, &guard) else { return };
        let element = i128::from(access.element_bytes);
        let stride = requests.lane_stride().filter(|stride| stride % element == 0);
        access.lane_stride = stride.and_then(|stride| (stride / element).try_into().ok());
        match access.space {
            Space::Global => {
                (access.sectors_per_request, access.sectors_per_request_ideal) =
                    requests.sectors(self.model, site, &guard).unzip()
            }
            Space::Shared => access.bank_ways = requests.bank_ways(),
            Space::Local | Space::Constant => {}
        }
    }

    /// Subscripts and row lengths, for declared dimensions and for `i*n + j` alike.
    fn dimensions(&self, pointer: ValueId, access: &Access) -> (Vec<String>, Vec<String>) {
        match self.wording.offset(pointer).divided(access.element_bytes.into()) {
            Ok(index) => subscripts::of(self.wording, &index).unwrap_or_default(),
            Err(_) => (access.index.iter().cloned().collect(), Vec::new()),
        }
    }
}

/// Whether a formula is linear in thread, block and loop indices once a launch is given.
pub(super) fn is_affine(poly: &Poly) -> bool {
    let affine_atom = |atom: &Atom| match atom.kind() {
        _ if atom.variation().meets(Variation::DATA) => false,
        _ if atom.variation().is_uniform() => true,
        Kind::Operation(Operation::Shift | Operation::And, ..) | Kind::Recurrence { .. } => false,
        Kind::Operation(Operation::Min | Operation::Max, a, b) => is_affine(a) && is_affine(b),
        Kind::Operation(_, a, b) => is_affine(a) && is_affine(b) && b.variation().is_uniform(),
        kind => kind.parts().into_iter().all(is_affine),
    };
    poly.terms().all(|(monomial, _)| {
        monomial.iter().all(affine_atom)
            && monomial.iter().filter(|it| !it.variation().is_uniform()).count() <= 1
    })
}
