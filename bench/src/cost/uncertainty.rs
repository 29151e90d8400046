//! How far a measured speedup may lie from an estimated one. The figures are fitted so that nine in
//! ten published ratios lie in their range; `docs/maintainers/cost-model.md` has the test.

use super::{Bottleneck, Estimate, GpuModel};

/// Two versions of a kernel share much of their error, which so drops out of their ratio. This share
/// of it remains if they have one bottleneck, and this if they do not.
const REMAINING_ERROR: [f64; 2] = [0.3, 0.55];
/// The further two kernels lie apart, the more of the distance between them can be wrong.
const ERROR_PER_DISTANCE: f64 = 0.18;
/// The architectures of the cards whose timings the model is tested on.
const TESTED_ARCHS: [u32; 3] = [80, 86, 90];

impl Bottleneck {
    /// What about nine in ten estimates with this bottleneck are off by at most, as a logarithm.
    fn error(self) -> f64 {
        match self {
            Self::Dram | Self::Launch => 0.15,
            Self::Uncoalesced
            | Self::GlobalRequests
            | Self::L2Reads
            | Self::L2Writes
            | Self::DramRereads
            | Self::SmallBlocks
            | Self::Dependences
            | Self::LocalMemory
            | Self::ConstantMemory
            | Self::TensorCores => 0.6,
            _ => 0.4,
        }
    }
}

impl Estimate {
    /// The range in which a measurement of `new`'s speedup over this is likely to lie.
    #[doc(hidden)]
    pub fn likely_speedup(&self, new: &Self) -> [f64; 2] {
        let ratio = self.estimated_us / new.estimated_us;
        if ratio == 1.0 && self.counters == new.counters {
            return [ratio; 2];
        }
        let [a, b] =
            [self, new].map(|it| it.limited_by().unwrap_or(Bottleneck::Uncoalesced).error());
        let remaining = REMAINING_ERROR[usize::from(self.bottleneck != new.bottleneck)];
        let error = remaining * a.hypot(b) + ERROR_PER_DISTANCE * ratio.ln().abs();
        [ratio / error.exp(), ratio * error.exp()]
    }

    /// What about this launch on `gpu` lies outside all that the model was tested on.
    pub(crate) fn untested(&self, gpu: &GpuModel) -> Vec<String> {
        let mut parts = Vec::new();
        if !TESTED_ARCHS.contains(&gpu.arch) {
            parts.push(format!("a card of {}'s generation", gpu.id));
        }
        if matches!(self.limited_by(), Some(Bottleneck::TensorCores | Bottleneck::ConstantMemory)) {
            parts.push(format!(
                "a kernel limited by {}",
                self.bottleneck.split(':').next().unwrap_or_default()
            ));
        }
        let warning = |part| {
            format!("the cost model has not been tested on {part}, so the range may be too narrow")
        };
        parts.into_iter().map(warning).collect()
    }
}
