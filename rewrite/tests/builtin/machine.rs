//! Compiles versions of a kernel side by side, and runs them on the emulator.
//!
//! Launch lines are evaluated by a generated kernel, so they mean what they mean in C++.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use warpsmith_emulator::{End, Kernel, Launch, Module, Options, Region};
use warpsmith_extractor::{ArgValue, LaunchValues};
use warpsmith_workload::Toolchain;

use crate::case::{Case, fields};

const REGION_SPACING: u64 = 1 << 32;
/// Room for a launch's geometry and arguments.
const VALUES: usize = 32;

pub(crate) struct Machine<'a> {
    pub(crate) case: &'a Case,
    pub(crate) module: &'a Module,
}

pub(crate) struct Setup {
    launch: Launch,
    buffers: Vec<Buffer>,
}

struct Buffer {
    /// The parameter that it is passed as.
    position: usize,
    address: u64,
    element: String,
    bytes: Vec<u8>,
}

/// Version 0 of each case is the original, and the others are its proposals.
pub(crate) fn compile(cases: &[(&Case, Vec<String>)]) -> Module {
    let mut unit = fs::read_to_string(&cases[0].0.path).unwrap();
    for (case, proposals) in cases {
        let (name, instance) = (case.name(), case.field("instance"));
        unit += &geometry_kernel(case, 0, "");
        for (code, version) in proposals.iter().zip(1..) {
            let geometry = geometry_kernel(case, version, code);
            let keep = format!("void* kept = (void*){name}{instance};");
            writeln!(unit, "namespace {name}_version{version} {{\n{code}\n{geometry}\n{keep}\n}}")
                .unwrap();
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let (file, ptx) = (folder.path().join("all.cu"), folder.path().join("all.ptx"));
    fs::write(&file, &unit).unwrap();
    let mut nvcc = Command::new(Toolchain::find().unwrap().tool("nvcc"));
    nvcc.args(["-arch=sm_90", "-ptx", "-Werror=all-warnings", "-o"]).arg(&ptx).arg(&file);
    let output = nvcc.output().unwrap();
    assert!(output.status.success(), "{unit}\n{}", String::from_utf8_lossy(&output.stderr));
    Module::parse(&fs::read_to_string(ptx).unwrap()).unwrap()
}

impl Machine<'_> {
    pub(crate) fn kernel(&self, version: usize) -> &Kernel {
        let mangled = |name: &str| format!("{}{name}", name.len());
        let name = self.case.name();
        let start = match version {
            0 => mangled(name),
            _ => mangled(&format!("{name}_version{version}")),
        };
        let is_wanted =
            |it: &&Kernel| it.symbol.trim_start_matches(['_', 'Z', 'N', 'L']).starts_with(&start);
        self.module.kernels().iter().find(is_wanted).unwrap()
    }

    pub(crate) fn set_up(&self, version: usize, sizes: &[i32]) -> Setup {
        let values = self.evaluate(version, sizes);
        let dimensions = |from: usize| [0, 1, 2].map(|axis| values[from + axis] as u32);
        let written = self.case.list("args");
        let (mut args, mut buffers) = (Vec::new(), Vec::new());
        for (position, (param, &value)) in
            self.kernel(version).params.iter().zip(&values[6..]).enumerate()
        {
            if let Some((element, _)) = written.get(position).and_then(|arg| arg.split_once('[')) {
                let shift = contents(element, values[VALUES + 6 + position] as usize, 0).len();
                let address = address(position) + shift as u64;
                let bytes = contents(element, value as usize, position);
                buffers.push(Buffer { position, address, element: element.to_owned(), bytes });
                args.push(address.to_le_bytes().to_vec());
            } else {
                args.push(match (param.is_float, param.size) {
                    (true, 4) => (value as f32).to_le_bytes().to_vec(),
                    (true, _) => value.to_le_bytes().to_vec(),
                    (false, size) => (value as i64).to_le_bytes()[..size].to_vec(),
                });
            }
        }
        let launch =
            Launch { grid: dimensions(0), block: dimensions(3), dynamic_shared_bytes: 0, args };
        Setup { launch, buffers }
    }

    /// Every element of every buffer afterwards, or what went wrong.
    pub(crate) fn run(&self, version: usize, sizes: &[i32]) -> Result<Vec<Vec<f64>>, String> {
        let Setup { launch, mut buffers } = self.set_up(version, sizes);
        let mut regions: Vec<_> =
            buffers.iter_mut().map(|it| region(it.position, it.address, &mut it.bytes)).collect();
        let options = Options { check: true, ..Options::default() };
        let outcome = warpsmith_emulator::run(
            self.module,
            self.kernel(version),
            &launch,
            &mut regions,
            &options,
        );
        if outcome.end != End::Completed || !outcome.faults.is_empty() {
            return Err(format!("{:?}: {:?}", outcome.end, outcome.faults));
        }
        Ok(buffers.iter().map(|it| numbers(&it.element, &it.bytes)).collect())
    }

    fn evaluate(&self, version: usize, sizes: &[i32]) -> Vec<f64> {
        let mut values = vec![0; 8 * 2 * VALUES];
        let mut args = vec![address(0).to_le_bytes().to_vec()];
        args.extend(
            sizes.iter().take(self.case.list("sizes").len()).map(|it| it.to_le_bytes().to_vec()),
        );
        let launch = Launch { grid: [1; 3], block: [1; 3], dynamic_shared_bytes: 0, args };
        let kernel =
            self.module.kernel(&format!("{}_geometry{version}", self.case.name())).unwrap();
        let memory = &mut [region(0, address(0), &mut values)];
        let outcome =
            warpsmith_emulator::run(self.module, kernel, &launch, memory, &Options::default());
        assert_eq!(outcome.end, End::Completed);
        numbers("double", &values)
    }
}

impl Setup {
    pub(crate) fn launch_values(&self) -> LaunchValues {
        let mut args: Vec<_> = self.launch.args.iter().cloned().map(ArgValue::Bytes).collect();
        for Buffer { position, address, bytes, .. } in &self.buffers {
            args[*position] = ArgValue::Pointer {
                buffer: *position,
                offset_bytes: address % REGION_SPACING,
                buffer_bytes: address % REGION_SPACING + bytes.len() as u64,
            };
        }
        LaunchValues { grid: self.launch.grid, block: self.launch.block, args }
    }
}

/// Stores the grid, the block, then each argument's value or length. The buffers' shifts follow.
fn geometry_kernel(case: &Case, version: usize, code: &str) -> String {
    let sizes: String = case.list("sizes").iter().map(|size| format!(", int {size}")).collect();
    let named = case.list("args").into_iter().filter_map(|arg| arg.split_once(" = "));
    let named: String =
        named.map(|(name, value)| format!("[[maybe_unused]] int {name} = {value}; ")).collect();
    let new = |key| fields(code, key).next().map_or(format!("old_{key}"), str::to_owned);
    let length = |arg: &&str| {
        arg.split_once('[').map_or(*arg, |(_, rest)| rest.rsplit_once(']').unwrap().0).to_owned()
    };
    let mut values =
        ["grid", "block"].map(|it| ["x", "y", "z"].map(|axis| format!("{it}.{axis}"))).concat();
    values.extend(case.list("args").iter().map(length));
    values.extend(fields(code, "arg").map(|arg| arg.split_once(" = ").unwrap().1.to_owned()));
    let shifts = case.list("args").into_iter().zip(VALUES + 6..);
    let shifts = shifts.filter_map(|(arg, at)| Some((at, arg.split_once("] + ")?.1.to_owned())));
    let stores: String = values
        .into_iter()
        .enumerate()
        .chain(shifts)
        .map(|(at, value)| format!("values[{at}] = {value}; "))
        .collect();
    format!(
        "extern \"C\" __global__ void {}_geometry{version}(double* values{sizes}) {{ {named}\n\
         [[maybe_unused]] dim3 old_grid({}), old_block({}), grid = dim3({}), block = dim3({});\n{stores}\n}}\n",
        case.name(),
        case.field("grid"),
        case.field("block"),
        new("grid"),
        new("block"),
    )
}

fn address(position: usize) -> u64 {
    (position as u64 + 1) * REGION_SPACING
}

fn region(position: usize, address: u64, bytes: &mut [u8]) -> Region<'_> {
    Region { address, bytes, name: format!("argument {position}"), symbol: None }
}

/// Small whole numbers, whose sums are exact in any order. `ascending` suits CSR row starts, and
/// `index` suits a subscript.
fn contents(element: &str, length: usize, seed: usize) -> Vec<u8> {
    let mut state = seed as u64 + 1;
    let encode = |position: usize| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let value = (state >> 33) as i32 % 15 - 7;
        match element {
            "float" => (value as f32).to_le_bytes().to_vec(),
            "double" => f64::from(value).to_le_bytes().to_vec(),
            "char" => vec![value as u8],
            // These are the bits of 1.0, and of its neighbours.
            "half" => (0x3c00 + 64 * value as i16).to_le_bytes().to_vec(),
            "ascending" => (position as i32 * 40 + value.abs()).to_le_bytes().to_vec(),
            "index" => value.abs().to_le_bytes().to_vec(),
            _ => value.to_le_bytes().to_vec(),
        }
    };
    (0..length).flat_map(encode).collect()
}

fn numbers(element: &str, bytes: &[u8]) -> Vec<f64> {
    match element {
        "float" => bytes.as_chunks().0.iter().map(|it| f32::from_le_bytes(*it).into()).collect(),
        "double" => bytes.as_chunks().0.iter().map(|it| f64::from_le_bytes(*it)).collect(),
        "char" | "half" => bytes.iter().map(|&byte| byte.into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|it| i32::from_le_bytes(*it).into()).collect(),
    }
}
