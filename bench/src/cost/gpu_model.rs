//! Descriptions of GPUs.

use std::path::Path;
use std::sync::LazyLock;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};
use toml::Table;

use crate::gpu::Card;
use crate::{DeviceInfo, Error};

const FORMAT: i64 = 1;
/// The first is the default, and lends the others the keys that they leave out.
const FILES: [&str; 17] = [
    include_str!("../../gpus/h100.toml"),
    include_str!("../../gpus/h100-pcie.toml"),
    include_str!("../../gpus/h200.toml"),
    include_str!("../../gpus/b200.toml"),
    include_str!("../../gpus/a100.toml"),
    include_str!("../../gpus/a100-40gb.toml"),
    include_str!("../../gpus/a6000.toml"),
    include_str!("../../gpus/a4000.toml"),
    include_str!("../../gpus/a10.toml"),
    include_str!("../../gpus/rtx3080.toml"),
    include_str!("../../gpus/rtx3090.toml"),
    include_str!("../../gpus/rtx4090.toml"),
    include_str!("../../gpus/l4.toml"),
    include_str!("../../gpus/l40s.toml"),
    include_str!("../../gpus/rtx5090.toml"),
    include_str!("../../gpus/t4.toml"),
    include_str!("../../gpus/v100.toml"),
];

/// `docs/cost-model.md` explains each field.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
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
    pub(crate) l1_kib_per_sm: u32,
    pub(crate) load_store_lanes: u32,
    pub(crate) matrix_flops: u32,
    pub(crate) launch_us: f64,
    pub(crate) dispatch_cycles: f64,
    pub(crate) l1_latency_cycles: f64,
    pub(crate) l2_latency_cycles: f64,
    pub(crate) dram_latency_cycles: f64,
    pub(crate) l2_bytes_per_sm_cycle: f64,
    pub(crate) dram_efficiency: f64,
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
    FILES.map(|text| GpuModel::parse(text, "").expect("the built-in files are tested")).into()
});

/// The keys of the built-in GPU `id`, with those that it inherits.
fn built_in_keys(id: &str) -> Option<Table> {
    let tables: Vec<Table> = FILES.iter().filter_map(|text| text.parse().ok()).collect();
    let is_named =
        |table: &&Table| table["id"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(id));
    let own = tables.iter().find(is_named)?;
    let like = own.get("like").and_then(|it| built_in_keys(it.as_str()?));
    let mut keys: Table =
        like.unwrap_or_else(|| tables[0].clone()).into_iter().chain(own.clone()).collect();
    keys.remove("like");
    Some(keys)
}

impl Default for GpuModel {
    fn default() -> Self {
        MODELS[0].clone()
    }
}

impl GpuModel {
    /// `name` is the id of a built-in GPU, or the path of a `.toml` file.
    pub fn named(name: &str) -> Result<Self, Error> {
        let path = Path::new(name);
        if path.extension().is_some_and(|extension| extension == "toml") {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let text = fs::read_to_string(path).map_err(|error| error.to_string());
            return text
                .and_then(|text| Self::parse(&text, &stem))
                .map_err(|why| Error::GpuFile(name.to_owned(), why));
        }
        MODELS.iter().find(|model| model.id.eq_ignore_ascii_case(name)).cloned().ok_or_else(|| {
            let ids: Vec<&str> = MODELS.iter().map(|model| &*model.id).collect();
            Error::UnknownGpu(name.to_owned(), ids.join(", "))
        })
    }

    pub fn of_arch(arch: u32) -> Option<Self> {
        MODELS.iter().find(|model| model.arch == arch).cloned()
    }

    pub(crate) fn parse(text: &str, default_id: &str) -> Result<Self, String> {
        let mut own: Table = text.parse().map_err(|error: toml::de::Error| error.to_string())?;
        if own.remove("format").is_some_and(|format| format.as_integer() != Some(FORMAT)) {
            return Err(format!("this version reads only `format = {FORMAT}`"));
        }
        let like = own.remove("like").unwrap_or_else(|| "h100".into());
        let mut keys = like
            .as_str()
            .and_then(built_in_keys)
            .ok_or(format!("`like` is {like}, which is no built-in GPU"))?;
        for (key, value) in &own {
            let number = value.as_float().or(value.as_integer().map(|number| number as f64));
            let most = if key == "dram_efficiency" { 1.0 } else { 100_000.0 };
            if number.is_some_and(|number| !(0.001..=most).contains(&number)) {
                return Err(format!("`{key}` must be above 0 and at most {most}"));
            }
        }
        keys.remove("format");
        keys.insert("id".into(), default_id.into());
        keys.extend(own);
        let model: Self =
            keys.try_into().map_err(|error| error.to_string().trim().replace('\n', " "))?;
        if ![model.l1_latency_cycles, model.l2_latency_cycles, model.dram_latency_cycles]
            .is_sorted()
        {
            return Err("the latencies must rise from L1 to L2 to DRAM".into());
        }
        Ok(model)
    }

    /// Whether this describes the card. Whole words must match, since a GH200 is no H200.
    pub(crate) fn matches(&self, device: &DeviceInfo) -> bool {
        let words = |text: &str| format!(" {} ", text.replace(|c: char| !c.is_alphanumeric(), " "));
        words(&device.name).contains(&words(&self.name_part)) && device.arch == self.arch
    }

    /// A card that is not listed, or is a part of one, has the limits that its driver gives, and the
    /// rates of the listed one that is most like it.
    pub(crate) fn of_card(device: &DeviceInfo, card: &Card) -> Self {
        if let Some(model) = MODELS.iter().find(|it| it.matches(device) && it.sms == device.sms) {
            return model.clone();
        }
        let unlikeness =
            |it: &&Self| (it.threads_per_sm != card.threads_per_sm, it.arch.abs_diff(device.arch));
        let like = MODELS.iter().min_by_key(unlikeness).cloned().unwrap_or_default();
        let or = |asked: u32, listed: u32| if asked > 0 { asked } else { listed };
        let shared_kib_per_sm = or(card.shared_kib_per_sm, like.shared_kib_per_sm);
        Self {
            id: device.name.clone(),
            arch: device.arch,
            sms: device.sms,
            clock_mhz: or(device.peak_mhz, like.clock_mhz),
            l2_mib: (device.l2_bytes >> 20).max(1) as u32,
            dram_gb_per_s: or(card.dram_gb_per_s, like.dram_gb_per_s),
            fp64_lanes: or(
                like.fp32_lanes.checked_div(card.fp32_per_fp64).unwrap_or(0),
                like.fp64_lanes,
            ),
            threads_per_sm: card.threads_per_sm,
            blocks_per_sm: or(card.blocks_per_sm, like.blocks_per_sm),
            shared_kib_per_sm,
            l1_kib_per_sm: like.l1_kib_per_sm.max(shared_kib_per_sm),
            ..like
        }
    }

    /// The text of a GPU file that describes `device` so.
    pub(crate) fn file_for(&self, device: &DeviceInfo) -> Result<String, Error> {
        let named =
            Self { id: device.name.clone(), name_part: device.name.clone(), ..self.clone() };
        let text = toml::to_string(&named)
            .map_err(|why| why.to_string())
            .map(|keys| format!("format = {FORMAT}\n{keys}"));
        text.and_then(|text| Self::parse(&text, "").map(|_| text)).map_err(|why| {
            Error::Worker(format!(
                "its times make no sense, as when another program uses the card: {why}"
            ))
        })
    }

    /// The card held to another clock. DRAM takes as long to answer, and so another number of cycles.
    #[doc(hidden)]
    pub fn at_clock(self, clock_mhz: u32) -> Self {
        let wait = self.dram_latency_cycles - self.l2_latency_cycles;
        let wait = wait * f64::from(clock_mhz) / f64::from(self.clock_mhz);
        Self { clock_mhz, dram_latency_cycles: self.l2_latency_cycles + wait, ..self }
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

    /// What a copy reaches.
    pub(crate) fn dram_bytes_per_cycle(&self) -> f64 {
        self.dram_efficiency * f64::from(self.dram_gb_per_s) * 1e3 / f64::from(self.clock_mhz)
    }

    pub(crate) fn l2_bytes_per_cycle(&self) -> f64 {
        self.l2_bytes_per_sm_cycle * f64::from(self.sms)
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
        assert!(GpuModel::named("h9000").unwrap_err().to_string().contains("h100, h100-pcie"));
    }

    #[test]
    fn only_the_whole_of_a_listed_card_gets_its_table() {
        let model = |name: &str, arch, sms| {
            let device = DeviceInfo {
                name: name.into(),
                arch,
                sms,
                l2_bytes: 12 << 20,
                is_stand_in: false,
                peak_mhz: 1500,
                used_bytes: 0,
            };
            let card = Card {
                threads_per_sm: 1536,
                blocks_per_sm: 24,
                shared_kib_per_sm: 100,
                dram_gb_per_s: 700,
                fp32_per_fp64: 64,
                ..Card::default()
            };
            GpuModel::of_card(&device, &card)
        };
        assert_eq!(model("Tesla V100-SXM2-32GB", 70, 80).id, "v100");
        assert_eq!(model("NVIDIA L40S", 89, 142).id, "l40s");
        for (name, arch, sms) in [
            ("NVIDIA GH200 480GB", 90, 132),
            ("NVIDIA A100-SXM4-40GB MIG 2g.10gb", 80, 28),
            ("NVIDIA GeForce RTX 5080", 120, 84),
        ] {
            let own = model(name, arch, sms);
            assert_eq!((&*own.id, own.sms, own.l2_mib, own.clock_mhz), (name, sms, 12, 1500));
            assert_eq!(
                (own.threads_per_sm, own.shared_kib_per_sm, own.dram_gb_per_s, own.fp64_lanes),
                (1536, 100, 700, 2)
            );
        }
    }

    #[test]
    fn a_users_file_changes_only_what_it_names() {
        let model = GpuModel::parse("like = 'a6000'\nsms = 72\nlaunch_us = 4", "a10").unwrap();
        assert_eq!((&*model.id, model.arch, model.sms, model.launch_us), ("a10", 86, 72, 4.0));
    }

    #[test]
    fn a_bad_file_is_refused_by_its_key() {
        for (text, expected) in [
            ("sms = 0", "`sms` must be above 0"),
            ("launch_us = nan", "`launch_us` must be above 0"),
            ("dram_efficiency = 90", "at most 1"),
            ("sms = 'many'", "sms"),
            ("cores = 4", "unknown field `cores`"),
            ("like = 'h9000'", "no built-in GPU"),
            ("format = 2", "format = 1"),
            ("l2_latency_cycles = 9000", "must rise"),
            ("sms =", "line 1"),
        ] {
            let why = GpuModel::parse(text, "own").unwrap_err();
            assert!(why.contains(expected), "{text}: {why}");
        }
    }
}
