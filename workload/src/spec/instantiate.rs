//! Turns a spec into the recording that a program would have given.

use std::cell::LazyCell;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use warpsmith_emulator::{Kernel, Launch, Param, Variable};

use super::expression::{Names, evaluate};
use super::{BufferSpec, Number, Parameter, Spec};
use crate::capture::arena::{BASE, slot_bytes};
use crate::{
    Buffer, Compiler, Element, Error, KernelName, LaunchRecord, Recording, Sample, Sources,
};

/// The buffers of a launch, as they are made.
pub(super) struct Memory {
    /// Those of earlier launches come first.
    pub(super) buffers: Vec<Buffer>,
    most_gib: u32,
}

impl Memory {
    fn require_room(&self, bytes: u64) -> Result<(), String> {
        let total = self
            .buffers
            .iter()
            .fold(bytes, |total, it| total.saturating_add(it.bytes.len() as u64));
        let refusal = || {
            format!(
                "the buffers take over {} GiB; `--max-memory-gib` raises that limit",
                self.most_gib
            )
        };
        (total <= u64::from(self.most_gib) << 30).then_some(()).ok_or_else(refusal)
    }

    /// Gives the bytes of a pointer to it.
    pub(super) fn add(&mut self, bytes: Vec<u8>) -> Vec<u8> {
        let address = self.buffers.last().map_or(BASE + slot_bytes(0), |last| {
            last.address + slot_bytes(last.bytes.len() as u64)
        });
        self.buffers.push(Buffer { address, bytes: Arc::new(bytes), variable: None });
        address.to_le_bytes().to_vec()
    }
}

impl Spec {
    /// `kernel` is this spec's kernel as compiled from `sources`, and declares `parameters`.
    pub fn instantiate(
        &self,
        compiler: &Compiler,
        sources: &Sources,
        kernel: &Kernel,
        parameters: &[Parameter],
    ) -> Result<Recording, Error> {
        let mut recording = Recording::default();
        self.launches()[0]
            .add_launch(compiler, sources, &[], kernel, parameters, &mut recording)
            .map_err(|message| Error::Spec { path: self.path.clone(), message })?;
        Ok(recording)
    }

    /// Adds this one launch to `recording`, with buffers of its own. `variables` are the module's.
    #[doc(hidden)]
    pub fn add_launch(
        &self,
        compiler: &Compiler,
        sources: &Sources,
        variables: &[Variable],
        kernel: &Kernel,
        parameters: &[Parameter],
        recording: &mut Recording,
    ) -> Result<(), String> {
        // Preprocessing takes a while, and most specs name no macro.
        let macros = LazyCell::new(|| compiler.macros(sources).unwrap_or_default());
        let names = |name: &str| self.integer_arg(name).or_else(|| macros.get(name).cloned());
        let buffers: Vec<Buffer> =
            recording.samples.iter().flat_map(|it| it.buffers.clone()).collect();
        let first_own = buffers.len();
        let mut memory = Memory { buffers, most_gib: compiler.flags.limits.device_memory_gib };
        let launch = self.launch(kernel, parameters, &names, &mut memory)?;
        self.add_constants(sources, variables, kernel, &names, &mut memory)?;

        let position = recording.launches.len();
        recording.launches.push(LaunchRecord {
            symbol: kernel.symbol.as_str().into(),
            launch,
            site: position as u64,
            fills: Vec::new(),
        });
        let buffers = memory.buffers.split_off(first_own);
        recording.samples.push(Sample { launch: position, buffers, synthetic: false });
        Ok(())
    }

    fn launch(
        &self,
        kernel: &Kernel,
        parameters: &[Parameter],
        names: Names<'_>,
        memory: &mut Memory,
    ) -> Result<Launch, String> {
        if parameters.len() != kernel.params.len() {
            return Err(format!(
                "the parameters of {} cannot be read from its source",
                self.kernel
            ));
        }
        // A parameter with no name goes by its position.
        let keys: Vec<String> = parameters
            .iter()
            .zip(0..)
            .map(|(it, at)| if it.name.is_empty() { format!("{at}") } else { it.name.clone() })
            .collect();
        if let Some(extra) = self.args.keys().find(|name| !keys.contains(name)) {
            return Err(format!("{} has no parameter `{extra}`", self.kernel));
        }
        let (resolved_types, mut args) =
            (KernelName::of(&kernel.symbol).parameter_types, Vec::new());
        for (position, (name, &param)) in keys.iter().zip(&kernel.params).enumerate() {
            let type_text = resolved_types.get(position).unwrap_or(&parameters[position].type_text);
            let value = self.arg(name).ok_or_else(|| format!("[args] lacks `{name}`"))?;
            let bytes = match value {
                toml::Value::Array(fields) => self.fields(fields, param.size, names, memory),
                toml::Value::Table(table) if table.contains_key("shape") => {
                    self.accessor(value, param.size, names, memory)
                }
                _ if type_text.contains('*') => table(value)
                    .and_then(|spec| self.buffer(&spec, type_text, names, (memory, position))),
                _ => scalar(value, type_text, param, names),
            };
            args.push(bytes.map_err(|message| format!("args.{name}: {message}"))?);
        }
        let shared = self.shared.as_ref().map_or(Ok(0), |bytes| bytes.count(names));
        let launch = Launch {
            grid: dimensions(&self.grid, names).map_err(|message| format!("grid: {message}"))?,
            block: dimensions(&self.block, names).map_err(|message| format!("block: {message}"))?,
            dynamic_shared_bytes: shared.map_err(|message| format!("shared: {message}"))?,
            args,
        };
        Ok(launch)
    }

    /// A struct of `size` bytes, laid out as C does.
    pub(super) fn fields(
        &self,
        fields: &[toml::Value],
        size: usize,
        names: Names<'_>,
        memory: &mut Memory,
    ) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        for field in fields {
            let spec = table(field)?;
            let own = match (&spec.value, spec.element) {
                (Some(value), Some(element)) => {
                    let mut own = vec![0; element.bytes()];
                    element.write(value.real(names)?, &mut own);
                    own
                }
                (None, Some(_)) => self.buffer(&spec, "", names, (memory, 100 + bytes.len()))?,
                (_, None) => return Err("each field needs a `type`".into()),
            };
            bytes.resize(
                bytes.len().next_multiple_of(own.len().max(spec.align.unwrap_or(1).into())),
                0,
            );
            bytes.extend(own);
        }
        if bytes.len() > size || size - bytes.len() >= 16 {
            return Err(format!(
                "the fields take {} bytes, and the kernel's parameter {size}",
                bytes.len()
            ));
        }
        bytes.resize(size, 0);
        Ok(bytes)
    }

    /// PyTorch's packed accessor of a dense tensor: a pointer, the sizes and the strides.
    fn accessor(
        &self,
        value: &toml::Value,
        size: usize,
        names: Names<'_>,
        memory: &mut Memory,
    ) -> Result<Vec<u8>, String> {
        let spec = table(value)?;
        let shape: Vec<i64> = spec
            .shape
            .iter()
            .flatten()
            .map(|it| it.count(names).map(i64::from))
            .collect::<Result<_, _>>()?;
        let width = [4, 8].into_iter().find(|width| 8 + 2 * shape.len() * width == size);
        let width =
            width.ok_or("`shape` needs a packed tensor accessor with as many dimensions")?;
        let elements = |from: usize| {
            shape[from..].iter().fold(1i64, |product, &it| product.saturating_mul(it))
        };
        let len = spec.file.is_none().then(|| Number::Integer(elements(0)));
        let seed = 100 + memory.buffers.len();
        let pointer = self.buffer(&BufferSpec { len, ..spec }, "", names, (memory, seed))?;
        let numbers = shape.iter().copied().chain((1..=shape.len()).map(elements));
        Ok(pointer
            .into_iter()
            .chain(numbers.flat_map(|it| it.to_le_bytes().into_iter().take(width)))
            .collect())
    }

    /// Adds it to `memory`, and gives the bytes of a pointer to it.
    pub(super) fn buffer(
        &self,
        spec: &BufferSpec,
        type_text: &str,
        names: Names<'_>,
        (memory, seed): (&mut Memory, usize),
    ) -> Result<Vec<u8>, String> {
        let (element, lanes) = spec.element.map(|e| (e, 1)).or(Element::of_type(type_text)).ok_or_else(|| {
            format!("the elements of `{type_text}` are unknown; add type = \"f32\" or the like, and count `len` in those")
        })?;
        if let Some(values) = &spec.values {
            if spec.len.is_some() || spec.file.is_some() || values.is_empty() {
                return Err("`values` takes at least one number, and no `len` or `file`".into());
            }
            let mut bytes = vec![0; values.len() * element.bytes()];
            for (cell, value) in bytes.chunks_exact_mut(element.bytes()).zip(values) {
                let value = value.real(names)?;
                element.write(value, cell);
                if !element.is_float() && element.read(cell) != value {
                    return Err(format!("{value} does not fit in {element:?}"));
                }
            }
            return Ok(memory.add(bytes));
        }
        let length = match (&spec.file, &spec.len) {
            (Some(file), None) => {
                let path = self.path.with_file_name("").join(file);
                memory.require_room(fs::metadata(&path).map_or(0, |it| it.len()))?;
                return Ok(memory.add(read_npy(&path, element)?));
            }
            (None, Some(length)) => length.count(names)?,
            _ => return Err("give one of `len`, `values` and `file`".into()),
        };
        let size = length as usize * lanes * element.bytes();
        memory.require_room(size as u64)?;
        let (low, high) = match &spec.range {
            Some([low, high]) => (low.real(names)?, high.real(names)?),
            None if element.is_float() => (-1.0, 1.0),
            None => (0.0, 100.0),
        };
        let mut bytes = vec![0; size];
        let (low, high) = spec.steps.map_or((low, high), |[low, high]| (low.into(), high.into()));
        element.fill_uniform(&mut bytes, low, high, seed as u64);
        let mut total = 0.0;
        for cell in bytes.chunks_exact_mut(element.bytes()).take_while(|_| spec.steps.is_some()) {
            let step = element.read(cell);
            element.write(total, cell);
            total += step;
        }
        Ok(memory.add(bytes))
    }
}

impl Number {
    fn integer(&self, names: Names<'_>) -> Result<i64, String> {
        match self {
            Self::Integer(value) => Ok(*value),
            Self::Float(value) => Err(format!("{value:?} is not a whole number")),
            Self::Expression(text) => {
                evaluate(text, names).map_err(|why| format!("in {text:?}, {why}"))
            }
        }
    }

    fn count(&self, names: Names<'_>) -> Result<u32, String> {
        let value = self.integer(names)?;
        value.try_into().map_err(|_| format!("{value} is out of range"))
    }

    fn real(&self, names: Names<'_>) -> Result<f64, String> {
        match self {
            Self::Float(value) => Ok(*value),
            other => Ok(other.integer(names)? as f64),
        }
    }
}

pub(super) fn table(value: &toml::Value) -> Result<BufferSpec, String> {
    if !value.is_table() {
        return Err("a pointer takes { len = \"...\" } or { file = \"...\" }".into());
    }
    value.clone().try_into().map_err(|e: toml::de::Error| e.message().to_owned())
}

pub(super) fn number(value: &toml::Value) -> Result<Number, String> {
    match value {
        toml::Value::Boolean(flag) => Ok(Number::Integer((*flag).into())),
        other => other.clone().try_into().map_err(|e: toml::de::Error| e.message().to_owned()),
    }
}

fn dimensions(numbers: &[Number], names: Names<'_>) -> Result<[u32; 3], String> {
    if !(1..=3).contains(&numbers.len()) {
        return Err("give one to three numbers; they can be left out only where the file's own launch is plain arithmetic on the arguments".into());
    }
    let mut sizes = [1; 3];
    for (size, number) in sizes.iter_mut().zip(numbers) {
        *size = number.count(names)?;
    }
    if sizes.contains(&0) { Err("a size is zero".into()) } else { Ok(sizes) }
}

fn scalar(
    value: &toml::Value,
    type_text: &str,
    param: Param,
    names: Names<'_>,
) -> Result<Vec<u8>, String> {
    let element = Element::of_type(type_text).filter(|&(_, lanes)| lanes == 1).map(|(e, _)| e);
    if element.is_none() && param.size > 8 {
        return Err(format!(
            "give a `{type_text}` as a list of its fields, each with a `type` and a `value` or a `len`"
        ));
    }
    let number = number(value)?;
    let by_size = if param.size == 8 { Element::F64 } else { Element::F32 };
    if let Some(float) = element.filter(|e| e.is_float()).or(param.is_float.then_some(by_size)) {
        let mut bytes = vec![0; float.bytes()];
        float.write(number.real(names)?, &mut bytes);
        return Ok(bytes);
    }
    let integer = number.integer(names)?;
    let bytes = integer.to_le_bytes()[..param.size.min(8)].to_vec();
    if element.is_some_and(|element| element.read(&bytes) != integer as f64) {
        return Err(format!("{integer} does not fit in `{type_text}`"));
    }
    Ok(bytes)
}

fn read_npy(path: &Path, element: Element) -> Result<Vec<u8>, String> {
    let problem = |what: String| format!("{}: {what}", path.display());
    let file = fs::read(path).map_err(|error| problem(error.to_string()))?;
    let mut data = file.as_slice();
    let header = npyz::NpyHeader::from_reader(&mut data).map_err(|e| problem(e.to_string()))?;
    let found = header.dtype().descr();
    let kinds = if element.is_float() { "f" } else { "iub" };
    let fits = |kind| {
        ["<", "|"].iter().any(|order| found == format!("'{order}{kind}{}'", element.bytes()))
    };
    if !kinds.chars().any(fits) || element == Element::Bf16 {
        return Err(problem(format!("it holds {found}, and the kernel takes {element:?}")));
    }
    if header.order() != npyz::Order::C {
        return Err(problem("it is in Fortran order; save numpy.ascontiguousarray of it".into()));
    }
    if data.len() as u64 != header.len() * element.bytes() as u64 {
        return Err(problem("its size does not match its header".into()));
    }
    Ok(data.to_vec())
}
