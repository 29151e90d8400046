//! Descriptions of GPUs.

use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::{DeviceInfo, Error};

#[derive(Debug, Clone, Deserialize)]
pub struct GpuModel {
    pub id: String,
    #[serde(rename = "match")]
    name_part: String,
    pub arch: u32,
    pub sms: u32,
    pub clock_mhz: u32,
    pub l2_mib: u32,
    pub dram_gb_per_s: u32,
    pub fp32_lanes: u32,
    pub fp64_lanes: u32,
    pub threads_per_sm: u32,
    pub blocks_per_sm: u32,
    pub shared_kib_per_sm: u32,
}

/// Where a kernel stands under the FP32 roofline, if each byte crosses the memory bus once.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Roofline {
    pub flop_per_byte: f64,
    pub ridge_flop_per_byte: f64,
    /// `memory` or `compute`.
    pub bound: &'static str,
    pub attainable_gflop_per_s: f64,
}

impl fmt::Display for Roofline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { flop_per_byte, ridge_flop_per_byte, bound, attainable_gflop_per_s } = self;
        write!(
            f,
            "roofline: {flop_per_byte:.2} flop/byte against a ridge of {ridge_flop_per_byte:.1}, "
        )?;
        write!(f, "so at best {bound}-bound, at {attainable_gflop_per_s:.0} GFLOP/s")
    }
}

static MODELS: LazyLock<Vec<GpuModel>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        gpu: Vec<GpuModel>,
    }
    toml::from_str::<File>(include_str!("../gpus.toml")).expect("gpus.toml is tested").gpu
});

impl Default for GpuModel {
    fn default() -> Self {
        MODELS[0].clone()
    }
}

impl GpuModel {
    pub fn named(id: &str) -> Result<Self, Error> {
        MODELS.iter().find(|model| model.id.eq_ignore_ascii_case(id)).cloned().ok_or_else(|| {
            let ids: Vec<&str> = MODELS.iter().map(|model| &*model.id).collect();
            Error::UnknownGpu(id.to_owned(), ids.join(", "))
        })
    }

    /// A card that is not listed keeps its own name and size, and takes its rates from the listed
    /// one with the nearest architecture.
    pub(crate) fn of_device(device: &DeviceInfo) -> Self {
        if let Some(model) = MODELS.iter().find(|model| device.name.contains(&model.name_part)) {
            return Self { sms: device.sms, ..model.clone() };
        }
        let nearest = MODELS.iter().min_by_key(|model| model.arch.abs_diff(device.arch));
        Self {
            id: device.name.clone(),
            arch: device.arch,
            sms: device.sms,
            ..nearest.cloned().unwrap_or_default()
        }
    }

    /// What a captured program hears about its GPU.
    pub fn device(&self) -> warpsmith_workload::Device {
        warpsmith_workload::Device {
            arch: self.arch,
            sms: self.sms,
            threads_per_sm: self.threads_per_sm,
            shared_bytes_per_sm: self.shared_kib_per_sm << 10,
            l2_bytes: u64::from(self.l2_mib) << 20,
            clock_mhz: self.clock_mhz,
        }
    }

    pub fn roofline(&self, flop_per_byte: f64) -> Roofline {
        let (peak, bandwidth) = (self.fp32_gflop_per_s(), f64::from(self.dram_gb_per_s));
        let ridge_flop_per_byte = peak / bandwidth;
        let bound = if flop_per_byte < ridge_flop_per_byte { "memory" } else { "compute" };
        Roofline {
            flop_per_byte,
            ridge_flop_per_byte,
            bound,
            attainable_gflop_per_s: peak.min(flop_per_byte * bandwidth),
        }
    }

    fn fp32_gflop_per_s(&self) -> f64 {
        2.0 * f64::from(self.sms * self.fp32_lanes) * f64::from(self.clock_mhz) / 1e3
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peak_rates_agree_with_the_data_sheets() {
        for (id, teraflops) in
            [("t4", 8.1), ("a100", 19.5), ("a6000", 38.7), ("rtx4090", 82.6), ("H100", 66.9)]
        {
            assert!(
                (GpuModel::named(id).unwrap().fp32_gflop_per_s() / 1e3 - teraflops).abs() < 0.1,
                "{id}"
            );
        }
        assert!(GpuModel::named("h9000").unwrap_err().to_string().contains("h100, h200"));
    }
}
