//! The GPU that a result is for, and whether it is at hand.

use crate::{DeviceInfo, Error, GpuModel, Worker};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Auto,
    Gpu,
    Emulator,
}

#[derive(Debug, Clone)]
pub struct Target {
    pub model: GpuModel,
    pub gpu: Option<(Worker, DeviceInfo)>,
}

impl Target {
    /// `wanted` is the user's `--gpu`. A card at hand is used unless another was asked for.
    pub fn choose(backend: Backend, wanted: Option<&str>, worker: Worker) -> Result<Self, Error> {
        let wanted = wanted.map(GpuModel::named).transpose()?;
        let without_gpu = Self { model: wanted.clone().unwrap_or_default(), gpu: None };
        if backend == Backend::Emulator {
            return Ok(without_gpu);
        }
        let found = worker.device().and_then(|device| {
            let model = if device.is_stand_in {
                without_gpu.model.clone()
            } else {
                let described = wanted.clone().filter(|wanted| wanted.matches(&device));
                described.unwrap_or_else(|| GpuModel::of_device(&device))
            };
            match wanted.filter(|wanted| wanted.id != model.id) {
                Some(wanted) => Err(Error::NoGpu(format!(
                    "--gpu is {}, and this machine has {}",
                    wanted.id, device.name
                ))),
                None => Ok(Self { model, gpu: Some((worker, device)) }),
            }
        });
        match found {
            Err(error) if backend == Backend::Auto => {
                tracing::info!("{error}; speeds will be estimates");
                Ok(without_gpu)
            }
            other => other,
        }
    }
}
