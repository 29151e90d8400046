//! Hardware counters from Nsight Compute, set beside what the emulator and the cost model predict.

mod export;

use std::path::Path;

use serde::Serialize;
use warpsmith_workload::{Recording, Sample};

use crate::case::{Build, Call, Inputs};
use crate::gpu::Job;
use crate::{Error, Estimate, Worker};
pub use export::Export;

/// One figure: our name for it, Nsight's names, and our prediction.
struct Metric {
    name: &'static str,
    /// The first is the one to ask for. The others are what a details page calls it. Names that are
    /// joined by `+` are added up.
    nsight_names: &'static [&'static str],
    predict: fn(&Estimate) -> f64,
}

impl Metric {
    fn is_made_of(&self, nsight_name: &str) -> bool {
        self.nsight_names.iter().flat_map(|names| names.split('+')).any(|it| it == nsight_name)
    }

    fn value_in(&self, launch: &export::ProfiledLaunch) -> Option<f64> {
        let sum = |names: &&str| names.split('+').map(|name| launch.values.get(name)).sum();
        self.nsight_names.iter().find_map(sum)
    }
}

const METRICS: [Metric; 9] = [
    Metric {
        name: "duration_us",
        nsight_names: &["gpu__time_duration.sum", "Duration"],
        predict: |e| e.estimated_us,
    },
    Metric {
        name: "registers",
        nsight_names: &["launch__registers_per_thread", "Registers Per Thread"],
        predict: |e| e.resources.registers.into(),
    },
    Metric {
        name: "warp_instructions",
        nsight_names: &["smsp__inst_executed.sum", "Executed Instructions"],
        predict: |e| e.counters.issued_instructions as f64,
    },
    Metric {
        name: "global_load_requests",
        nsight_names: &["l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"],
        predict: |e| e.counters.global_load_requests as f64,
    },
    Metric {
        name: "global_load_sectors",
        nsight_names: &["l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"],
        predict: |e| e.counters.global_load_sectors as f64,
    },
    Metric {
        name: "global_store_requests",
        nsight_names: &["l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"],
        predict: |e| e.counters.global_store_requests as f64,
    },
    Metric {
        name: "global_store_sectors",
        nsight_names: &["l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"],
        predict: |e| e.counters.global_store_sectors as f64,
    },
    Metric {
        name: "shared_wavefronts",
        // Nsight's total for shared memory also counts shuffles, and some for each warp that starts.
        // It serves for an export that lacks the parts.
        nsight_names: &[
            "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum\
            +l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum\
            +l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum",
            "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",
        ],
        predict: |e| e.counters.shared_wavefronts_merged as f64,
    },
    Metric {
        name: "dram_bytes",
        nsight_names: &["dram__bytes.sum"],
        predict: |e| e.dram_bytes as f64,
    },
];

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Counter {
    pub name: &'static str,
    pub measured: f64,
    /// `None` if no launch is known, or the profile is of a launch with another grid or block.
    pub predicted: Option<f64>,
}

impl Export {
    /// Profiles one recorded launch by running the GPU worker under `ncu`. Clocks stay as they are.
    pub fn collect(
        ncu: &Path,
        worker: &Worker,
        build: &Build,
        (recording, sample): (&Recording, &Sample),
    ) -> Result<Self, Error> {
        let log =
            tempfile::NamedTempFile::new().map_err(|error| Error::Worker(error.to_string()))?;
        let metrics = Vec::from_iter(METRICS.iter().flat_map(|it| it.nsight_names[0].split('+')));
        let mut args = [
            "--csv",
            "--clock-control",
            "none",
            "--launch-count",
            "1",
            "--metrics",
            &metrics.join(","),
            "--log-file",
        ]
        .map(String::from)
        .to_vec();
        let command = worker
            .local_command()
            .ok_or(Error::Worker("ncu does not work through a runner".into()))?;
        args.push(log.path().to_string_lossy().into_owned());
        args.extend(command.iter().map(|word| word.to_string_lossy().into_owned()));
        let call = Call::from(&recording.launches[sample.launch]);
        let job = Job::single(build, &call, &Inputs::named(&call, sample, &[]));
        let ran = Worker::new(ncu.to_owned(), args).run(&job);
        // ncu's own complaint, such as a lack of permission, says more than the worker's silence.
        Self::read(log.path()).map_err(|unreadable| {
            let text = std::fs::read_to_string(log.path()).unwrap_or_default();
            let complaint = text
                .lines()
                .find_map(|line| line.strip_prefix("==ERROR== "))
                .map(|line| Error::Worker(line.to_owned()));
            complaint.or(ran.err()).unwrap_or(unreadable)
        })
    }

    /// The counters of the kernel with this symbol: of a launch like `estimate`'s if there is one.
    pub fn counters(&self, symbol: &str, estimate: Option<&Estimate>) -> Vec<Counter> {
        let mut launches = self.launches.iter().filter(|launch| launch.is_of(symbol));
        let is_alike = |launch: &&export::ProfiledLaunch| {
            estimate.is_some_and(|e| {
                launch.geometry.is_none_or(|geometry| geometry == [e.grid, e.block])
            })
        };
        let Some(launch) = launches.clone().find(is_alike).or_else(|| launches.next()) else {
            return Vec::new();
        };
        let counter = |metric: &Metric| {
            Some(Counter {
                name: metric.name,
                measured: metric.value_in(launch)?,
                predicted: estimate.filter(|_| is_alike(&launch)).map(metric.predict),
            })
        };
        METRICS.iter().filter_map(counter).collect()
    }
}
