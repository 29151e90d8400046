//! Questions that arise when one thread takes several values of an index.

use warpsmith_extractor::syntax::VariableId;

use super::{Analysis, Form, Frame, Index};
use crate::builtin::Attempt;

impl<'a> Frame<'a> {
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
