//! Blocks for kernels that stream through memory: lanes along it, and rows across.

use warpsmith_extractor::syntax::VariableId;

use super::{Domain, Draft};
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::analysis::{Frame, Index};

const BLOCK_THREADS: i64 = 256;

/// A block's threads over one or two indices. The constants are for `x` and `y`.
pub(crate) struct Lanes<'a> {
    pub domain: Domain<'a>,
    pub indices: Vec<Index<'a>>,
    pub threads: Vec<String>,
    defaults: Vec<i64>,
}

impl<'a> Lanes<'a> {
    /// With two indices, a block has `width` threads along the first.
    pub(crate) fn new(
        draft: &'a Draft<'a>,
        frame: &'a Frame<'a>,
        indices: Vec<Index<'a>>,
        width: i64,
    ) -> Attempt<Self> {
        let analysis = draft.analysis;
        let name = |axis: usize| &analysis.kernel[indices[axis].variable].name;
        if indices.len() > 1 && !indices[0].follows_lanes() {
            require!(draft.allows(Move::Interchange), "the lanes do not run along {}", name(0));
            draft.makes(Move::Interchange);
        }
        let domain = Domain::new(draft, frame, &indices)?;
        let (threads, defaults) = if indices.len() == 1 {
            let wishes = ["THREADS", "BLOCK_THREADS", "THREADS_IN_BLOCK"];
            let threads = draft.constant(&wishes, BLOCK_THREADS, "threads in a block");
            draft.tune(&threads, [BLOCK_THREADS / 2, BLOCK_THREADS, BLOCK_THREADS * 2]);
            (vec![threads], vec![BLOCK_THREADS])
        } else {
            let defaults = vec![width, BLOCK_THREADS / width];
            let wishes = [["THREADS_X", "BLOCK_WIDTH"], ["THREADS_Y", "BLOCK_HEIGHT"]];
            let threads = [0, 1].map(|axis| {
                let meaning = format!("threads of a block along {}", name(axis));
                draft.constant(&wishes[axis], defaults[axis], &meaning)
            });
            draft.tune(&threads[1], [defaults[1] / 2, defaults[1]]);
            (threads.to_vec(), defaults)
        };
        Ok(Self { domain, indices, threads, defaults })
    }

    /// Declares the launch, in which a thread takes `count` values along `axis`: a constant, and its
    /// value. Returns the constant for a block's values along that axis.
    pub(crate) fn launch(
        &self,
        draft: &Draft<'a>,
        axis: usize,
        count: (&str, i64),
    ) -> Attempt<String> {
        let span = draft.constant(
            &["SPAN", "BLOCK_SPAN"],
            format!("{} * {}", self.threads[axis], count.0),
            &format!(
                "values of {} in a block",
                draft.analysis.kernel[self.indices[axis].variable].name
            ),
        );
        let block: Vec<&str> = self.threads.iter().map(String::as_str).collect();
        let mut per_block: Vec<_> =
            block.iter().copied().zip(self.defaults.iter().copied()).collect();
        per_block[axis] = (&span, self.defaults[axis] * count.1);
        self.domain.launch(&per_block, &block)?;
        Ok(span)
    }

    /// The values of all indices but the one along `except`, of which a thread has one each.
    pub(crate) fn other_indices(&self, except: usize) -> Vec<(VariableId, String)> {
        let mut given = self.domain.block_indices();
        for axis in (0..self.indices.len()).filter(|&axis| axis != except) {
            let start = self.domain.block_start(axis, &self.threads[axis]);
            given.push((
                self.indices[axis].variable,
                format!("{start} + threadIdx.{}", super::AXES[axis]),
            ));
        }
        given.sort();
        given
    }

    /// What `__launch_bounds__` takes.
    pub(crate) fn bounds(&self) -> String {
        self.threads.join(" * ")
    }
}
