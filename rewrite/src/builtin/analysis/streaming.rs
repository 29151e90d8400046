//! Questions that arise when one thread takes several values of an index.

use warpsmith_extractor::syntax::VariableId;

use super::{Analysis, Form, Frame, Index};
use crate::builtin::Attempt;

/// Up to this many elements apart, neighbours share their sectors well enough.
const MAX_STREAMING_STRIDE: i64 = 4;

impl<'a> Frame<'a> {
    /// The index that walks the most stores, and then loads, through neighbouring elements.
    pub(crate) fn streaming_index(&self, analysis: &Analysis<'a>) -> Option<Index<'a>> {
        let accesses: Vec<_> = self.steps.iter().flat_map(|step| analysis.accesses(step)).collect();
        let score = |index: &Index<'a>| {
            let walked = accesses.iter().filter(|access| {
                let address = analysis.address(access.place, &[index.variable]);
                let stride = address.and_then(|it| it.stride(index.variable));
                stride.is_some_and(|it| (1..=MAX_STREAMING_STRIDE).contains(&it))
                    || self.is_contiguous(analysis, access.place, index.variable)
            });
            let (stores, loads): (Vec<_>, Vec<_>) = walked.partition(|access| access.is_write);
            (stores.len(), loads.len())
        };
        let best = self.indices.iter().max_by_key(|index| (score(index), index.follows_lanes()));
        best.copied().filter(|index| score(index) != (0, 0))
    }

    /// How many threads do work in the recorded launch, at most.
    pub(crate) fn element_count(&self, analysis: &Analysis<'a>) -> i64 {
        let planes = if self.reads_block_z { analysis.launch.grid[2].into() } else { 1 };
        self.indices
            .iter()
            .fold(planes, |count: i64, it| count.saturating_mul(analysis.active_count(it)))
    }

    /// Whether a thread needs a copy of the variable for each value of `index`.
    pub(crate) fn varies_with(
        &self,
        analysis: &Analysis<'a>,
        id: VariableId,
        index: VariableId,
    ) -> bool {
        let definition = analysis.meaning(id).filter(|_| self.defines(analysis, id));
        let value = definition.or(analysis.usage(id).adjustment.map(|it| it.value));
        id == index
            || self.flat.is_some_and(|flat| flat.variable == id)
            || (self.indices.iter().all(|other| other.variable != id)
                && value.is_none_or(|value| self.indices_in(analysis, value).contains(&index)))
    }

    /// Declines `p += offset` with an offset that depends on `index`, since it would add up.
    pub(crate) fn require_fixed_pointers(
        &self,
        analysis: &Analysis<'a>,
        index: VariableId,
    ) -> Attempt<()> {
        let moves =
            |id| analysis.usage(id).adjustment.is_some() && self.varies_with(analysis, id, index);
        require!(
            !analysis.kernel.variable_ids().any(moves),
            "each thread moves a pointer parameter"
        );
        Ok(())
    }
}

impl Index<'_> {
    /// Whether neighbouring lanes of the original have neighbouring values of it.
    pub(crate) fn follows_lanes(&self) -> bool {
        match self.form {
            Form::Global { .. } | Form::Thread | Form::Part => self.axis == 0,
            Form::Folded { is_quotient, .. } => !is_quotient,
            Form::Block => false,
        }
    }
}
