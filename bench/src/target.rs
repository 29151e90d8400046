//! The GPU that a result is for, and whether it is at hand.

use warpsmith_workload::{Compiler, Recording, Toolchain};

use crate::case::Build;
use crate::gpu::{Job, NO_DRIVER};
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
        Ok(Self::choose_and_explain(backend, wanted, worker)?.0)
    }

    /// The same, with why a card that may be at hand is not used.
    #[doc(hidden)]
    pub fn choose_and_explain(
        backend: Backend,
        wanted: Option<&str>,
        worker: Worker,
    ) -> Result<(Self, Option<Error>), Error> {
        let wanted = wanted.map(GpuModel::named).transpose()?;
        let mut target = Self { model: wanted.clone().unwrap_or_default(), gpu: None };
        if backend == Backend::Emulator {
            return Ok((target, None));
        }
        match target.take_card(wanted, worker) {
            Ok(()) if backend == Backend::Auto => {
                target.gpu.iter().for_each(|(worker, _)| worker.make_optional());
                Ok((target, None))
            }
            Ok(()) => Ok((target, None)),
            Err(error) if backend == Backend::Gpu => Err(error),
            Err(Error::NoGpu(why)) if why == NO_DRIVER => Ok((target, None)),
            Err(error) => Ok((target, Some(error))),
        }
    }

    /// A card that cannot be used still gives the model, unless another is `wanted`.
    fn take_card(&mut self, wanted: Option<GpuModel>, worker: Worker) -> Result<(), Error> {
        let (device, card) = worker.card()?;
        match wanted {
            // A stand-in that plays no card in particular serves for any.
            _ if card.threads_per_sm == 0 => {}
            Some(wanted) if wanted.matches(&device) => {}
            Some(wanted) => {
                return Err(Error::NoGpu(format!(
                    "--gpu is {}, and this machine has {}",
                    wanted.id, device.name
                )));
            }
            None => self.model = GpuModel::of_card(&device, &card),
        }
        if let Ok(toolchain) = Toolchain::find()
            && toolchain.nearest_arch(device.arch) > device.arch
        {
            return Err(Error::NoGpu(format!(
                "this nvcc no longer compiles for {} (sm_{}); WARPSMITH_CUDA can name a CUDA 12 toolkit",
                device.name, device.arch
            )));
        }
        self.gpu = Some((worker, device));
        Ok(())
    }

    /// The card, unless it has been given up.
    pub(crate) fn card(&self) -> Option<&(Worker, DeviceInfo)> {
        self.gpu.as_ref().filter(|(worker, _)| worker.why_given_up().is_none())
    }

    /// Whether a card will run the launches of `recordings`. One that is optional is given up if it cannot.
    #[doc(hidden)]
    pub fn will_run(&self, build: &Build, compiler: &Compiler, recordings: &[Recording]) -> bool {
        let Some((worker, _)) = self.card() else { return false };
        let samples = recordings.iter().flat_map(|it| &it.samples);
        let bytes = samples.map(|it| it.buffers.iter().map(|it| it.bytes.len() as u64).sum()).max();
        let mut job = Job::new([build]);
        job.add_machine_code(compiler);
        job.needed_bytes = bytes.unwrap_or(0);
        // A card that is required shows its error when it is used.
        !matches!(worker.run_if_able(&job), Ok(None))
    }
}
