//! The geometry that a project's host code, or its spec, would launch at other sizes.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use warpsmith_bench::{
    Call, Followed, Host, HostVariable, OtherSize, Promise, Site, SiteFacts, StructLayout,
};
use warpsmith_emulator::{Launch, Param};
use warpsmith_rewrite::{self as rewrite, Files, FittedLaunch, Geometry, LaunchFormulas};
use warpsmith_workload::KernelName;

use crate::project::Project;

/// Structs are found by name alone, so two in different namespaces may seem to hold each other.
const DEEPEST_STRUCT: usize = 4;

pub(crate) struct ProjectHost<'a> {
    project: &'a Project,
    /// By kernel symbol.
    sites: Mutex<HashMap<String, LaunchFormulas>>,
}

impl<'a> ProjectHost<'a> {
    pub(crate) fn of(project: &'a Project) -> Self {
        Self { project, sites: Mutex::default() }
    }

    /// How many places in the source launch the kernel.
    pub(crate) fn site_count(&self, symbol: &str) -> usize {
        self.read_sites(symbol).site_count()
    }

    fn device_code(&self, symbol: &str) -> String {
        let files = &self.project.build.sources.files;
        let code = |source: rewrite::KernelSource| {
            rewrite::definitions_used_by(files, &source, usize::MAX) + "\n" + &source.text
        };
        self.project.source_of(symbol).map(code).unwrap_or_default()
    }

    fn read_sites(&self, symbol: &str) -> LaunchFormulas {
        let mut sources: Vec<&[u8]> =
            self.project.build.sources.files.values().map(Vec::as_slice).collect();
        if self.project.spec.is_none() {
            return LaunchFormulas::of(&sources, sources.len(), &KernelName::of(symbol).plain);
        }
        let parameters = self.project.parameter_names_of(symbol);
        let launches = self.project.launches_of(symbol);
        let host_code: String = launches.map(|it| it.as_host_code("kernel", &parameters)).collect();
        sources.push(host_code.as_bytes());
        LaunchFormulas::of(&sources, 1, "kernel")
    }
}

impl Host for ProjectHost<'_> {
    fn follow(&self, recorded: &Call, args: &[Vec<u8>]) -> Followed {
        let site = self.site(recorded, args.len(), &[]);
        site.map_or(Followed::Unknown, |site| site.follow(&mut args.to_vec(), &[]))
    }

    fn site(&self, recorded: &Call, given: usize, other_sizes: &[i64]) -> Option<Box<dyn Site>> {
        let kernel = self.project.build.module.kernel(&recorded.symbol)?;
        // A buffer that grows moves, which is no change of size.
        let types = KernelName::of(&recorded.symbol).parameter_types;
        let is_integer = |(at, param): (usize, &Param)| {
            !param.is_float && types.get(at).is_none_or(|it| !it.ends_with('*'))
        };
        let are_integers: Vec<bool> = kernel.params.iter().enumerate().map(is_integer).collect();
        let Launch { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared_bytes, ref args } =
            recorded.launch;
        let mut known = self.sites.lock().unwrap_or_else(PoisonError::into_inner);
        let sites = known
            .entry(recorded.symbol.clone())
            .or_insert_with(|| self.read_sites(&recorded.symbol));
        let geometry = [gx, gy, gz, bx, by, bz, dynamic_shared_bytes];
        Some(Box::new(ProjectSite {
            fitted: sites.fitted(geometry, &integers(args, &are_integers), given, other_sizes),
            argument_bytes: args.iter().map(Vec::len).collect(),
            are_integers,
            is_spec: self.project.spec.is_some(),
            device_code: self.device_code(&recorded.symbol),
        }))
    }

    fn promises(&self) -> Vec<Arc<dyn Promise>> {
        self.project.assumed.iter().map(|it| Arc::new(it.clone()) as _).collect()
    }

    fn stored_special_values(&self) -> Vec<f64> {
        rewrite::stored_special_values(&self.project.build.sources.files)
    }

    fn layout(&self, struct_name: &str) -> StructLayout {
        layout_of(&self.project.build.sources.files, struct_name, DEEPEST_STRUCT)
    }
}

fn layout_of(files: &Files, struct_name: &str, depth: usize) -> StructLayout {
    let inner = |type_text: &str| {
        let name = type_text.rsplit([' ', ':']).next().unwrap_or_default();
        layout_of(files, name, depth - 1)
    };
    let declared = (depth > 0).then(|| rewrite::declared_struct(files, struct_name)).flatten();
    let layout = declared
        .and_then(|it| Some(StructLayout::nesting(it.fields, inner).aligned(it.alignment?)));
    layout.unwrap_or_default()
}

struct ProjectSite {
    fitted: FittedLaunch,
    argument_bytes: Vec<usize>,
    are_integers: Vec<bool>,
    is_spec: bool,
    /// The kernel, and the definitions that it uses.
    device_code: String,
}

impl ProjectSite {
    /// Such a constant is varied by building the program again.
    fn is_compiled_in(&self, name: &str) -> bool {
        rewrite::mentions(self.device_code.as_bytes(), name)
    }
}

impl Site for ProjectSite {
    fn facts(&self) -> SiteFacts {
        let (fixed, variables): (Vec<_>, Vec<_>) =
            self.fitted.variables().into_iter().partition(|it| {
                self.is_spec || it.is_fixed && (it.is_in_block || self.is_compiled_in(&it.name))
            });
        let describe = |variable: rewrite::HostVariable| {
            let mut own = HostVariable::default();
            (own.is_input, own.is_in_block, own.is_constant) =
                (variable.is_input, variable.is_in_block, variable.is_fixed);
            (own.name, own.value) = (variable.name, variable.value);
            own
        };
        let mut facts = SiteFacts::default();
        facts.variables = variables.into_iter().map(describe).collect();
        facts.computed_arguments = self.fitted.computed_arguments();
        facts.coupled_arguments = self.fitted.coupled_arguments();
        facts.input_arguments = (0..self.are_integers.len())
            .filter(|&at| !self.is_spec && self.fitted.is_input(at))
            .collect();
        let is_constant = |&at: &usize| {
            self.fitted.constants_passed_as(at).iter().any(|name| self.is_compiled_in(name))
        };
        facts.constant_arguments = (0..self.are_integers.len()).filter(is_constant).collect();
        facts.has_fixed_grid = fixed.iter().any(|it| !it.is_in_block);
        facts.has_fixed_block = fixed.iter().any(|it| it.is_in_block);
        facts
    }

    fn follow(&self, args: &mut [Vec<u8>], others: &[OtherSize]) -> Followed {
        let others: Vec<_> = others
            .iter()
            .map(|it| rewrite::OtherSize::new(it.name.clone(), it.old, it.new).in_field(&it.field))
            .collect();
        let given = integers(args, &self.are_integers);
        let mut corrected = given.clone();
        let followed = self.fitted.follow(&mut corrected, &others);
        let bytes_of =
            |at: usize, value: i64| value.to_le_bytes()[..self.argument_bytes[at].min(8)].to_vec();
        for (at, value) in corrected.iter().enumerate().filter(|(at, value)| **value != given[*at])
        {
            args[at] = bytes_of(at, value.unwrap_or(0));
        }
        let launch = |[gx, gy, gz, bx, by, bz, dynamic_shared_bytes]: Geometry,
                      appended: Vec<i64>| {
            let appended =
                appended.into_iter().zip(args.len()..).map(|(value, at)| bytes_of(at, value));
            let args = args.iter().cloned().chain(appended).collect();
            Launch { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared_bytes, args }
        };
        match followed {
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

fn integers(args: &[Vec<u8>], are_integers: &[bool]) -> Vec<Option<i64>> {
    args.iter()
        .zip(are_integers)
        .map(|(bytes, is_integer)| is_integer.then(|| integer(bytes)))
        .collect()
}

/// A struct stands as a hash, so that a change to it counts.
fn integer(bytes: &[u8]) -> i64 {
    match *bytes {
        [a] => a.into(),
        [a, b] => i16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => i32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.try_into().map(i64::from_le_bytes).unwrap_or_else(|_| {
            let mut hasher = DefaultHasher::new();
            bytes.hash(&mut hasher);
            hasher.finish() as i64
        }),
    }
}
