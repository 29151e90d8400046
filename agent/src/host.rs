//! The geometry that a project's host code, or its spec, would launch at other sizes.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use warpsmith_bench::{Call, Followed, Host};
use warpsmith_emulator::{Launch, Param};
use warpsmith_rewrite::{self as rewrite, Geometry, LiftedLaunches};
use warpsmith_workload::KernelName;

use crate::Project;

pub(crate) struct ProjectHost<'a> {
    project: &'a Project,
    /// By kernel symbol.
    lifted: Mutex<HashMap<String, LiftedLaunches>>,
}

impl<'a> ProjectHost<'a> {
    pub(crate) fn of(project: &'a Project) -> Self {
        Self { project, lifted: Mutex::default() }
    }

    fn lift(&self, symbol: &str) -> LiftedLaunches {
        let mut sources: Vec<&[u8]> =
            self.project.build.sources.files.values().map(Vec::as_slice).collect();
        let Some(spec) = &self.project.spec else {
            return LiftedLaunches::of(&sources, sources.len(), &KernelName::of(symbol).plain);
        };
        let host_code = spec.as_host_code("kernel", &self.project.parameter_names_of(symbol));
        sources.push(host_code.as_bytes());
        LiftedLaunches::of(&sources, 1, "kernel")
    }
}

impl Host for ProjectHost<'_> {
    fn follow(&self, recorded: &Call, args: &[Vec<u8>]) -> Followed {
        let Some(kernel) = self.project.build.module.kernel(&recorded.symbol) else {
            return Followed::Unknown;
        };
        let Launch { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared_bytes, .. } =
            recorded.launch;
        let [mut old, mut new] = [&recorded.launch.args[..], args]
            .map(|args| args.iter().zip(&kernel.params).map(integer).collect::<Vec<_>>());
        // A buffer that grows moves, which is no change of size.
        let types = KernelName::of(&recorded.symbol).parameter_types;
        for ((old, new), _) in
            old.iter_mut().zip(&mut new).zip(types).filter(|(_, ty)| ty.ends_with('*'))
        {
            (*old, *new) = (None, None);
        }
        let launch = |[gx, gy, gz, bx, by, bz, dynamic_shared_bytes]: Geometry,
                      appended: Vec<i64>| {
            let appended = appended.iter().zip(&kernel.params[new.len()..]);
            let appended =
                appended.map(|(value, param)| value.to_le_bytes()[..param.size.min(8)].to_vec());
            let args = args.iter().cloned().chain(appended).collect();
            Launch { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared_bytes, args }
        };
        let mut lifted = self.lifted.lock().unwrap_or_else(PoisonError::into_inner);
        let sites =
            lifted.entry(recorded.symbol.clone()).or_insert_with(|| self.lift(&recorded.symbol));
        match sites.follow([gx, gy, gz, bx, by, bz, dynamic_shared_bytes], &old, &new) {
            rewrite::Followed::Launch(geometry, appended) => {
                Followed::Launch(launch(geometry, appended))
            }
            rewrite::Followed::RoundedDown(geometry, appended) => {
                Followed::RoundedDown(launch(geometry, appended))
            }
            rewrite::Followed::Elsewhere => Followed::Elsewhere,
            rewrite::Followed::Unknown => Followed::Unknown,
        }
    }
}

/// A struct stands as a hash, so that a change to it counts.
fn integer((bytes, param): (&Vec<u8>, &Param)) -> Option<i64> {
    (!param.is_float).then(|| match bytes[..] {
        [a] => a.into(),
        [a, b] => i16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => i32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes[..].try_into().map(i64::from_le_bytes).unwrap_or_else(|_| {
            let mut hasher = DefaultHasher::new();
            bytes.hash(&mut hasher);
            hasher.finish() as i64
        }),
    })
}
