//! Turns a spec into the recording that a program would have given.

use std::cell::LazyCell;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use warpsmith_emulator::{Kernel, Launch, Param};

use super::expression::{Names, evaluate};
use super::{BufferSpec, Number, Parameter, Spec};
use crate::capture::arena::{BASE, slot_bytes};
use crate::{
    Buffer, Compiler, Element, Error, KernelName, LaunchRecord, Recording, Sample, Sources,
};

const MAX_BUFFER_BYTES: usize = 4 << 30;

impl Spec {
    /// `kernel` is this spec's kernel as compiled from `sources`, and declares `parameters`.
    pub fn instantiate(
        &self,
        compiler: &Compiler,
        sources: &Sources,
        kernel: &Kernel,
        parameters: &[Parameter],
    ) -> Result<Recording, Error> {
        // Preprocessing takes a while, and most specs name no macro.
        let macros = LazyCell::new(|| compiler.macros(sources).unwrap_or_default());
        let names = |name: &str| self.integer_arg(name).or_else(|| macros.get(name).cloned());
        let (launch, buffers) = self
            .launch(kernel, parameters, &names)
            .map_err(|message| Error::Spec { path: self.path.clone(), message })?;
        let record = LaunchRecord {
            symbol: kernel.symbol.as_str().into(),
            launch,
            site: 0,
            fills: Vec::new(),
        };
        let sample = Sample { launch: 0, buffers, synthetic: false };
        Ok(Recording { launches: vec![record], samples: vec![sample], ..Recording::default() })
    }

    fn launch(
        &self,
        kernel: &Kernel,
        parameters: &[Parameter],
        names: Names<'_>,
    ) -> Result<(Launch, Vec<Buffer>), String> {
        if parameters.len() != kernel.params.len() {
            return Err(format!(
                "the parameters of {} cannot be read from its source",
                self.kernel
            ));
        }
        if let Some(extra) =
            self.args.keys().find(|name| parameters.iter().all(|p| p.name != **name))
        {
            return Err(format!("{} has no parameter `{extra}`", self.kernel));
        }
        let resolved_types = KernelName::of(&kernel.symbol).parameter_types;
        let (mut args, mut buffers) = (Vec::new(), Vec::new());
        let mut address = BASE + slot_bytes(0);
        for (position, (parameter, &param)) in parameters.iter().zip(&kernel.params).enumerate() {
            let name = &parameter.name;
            let type_text = resolved_types.get(position).unwrap_or(&parameter.type_text);
            let value = self.args.get(name).ok_or_else(|| format!("[args] lacks `{name}`"))?;
            let in_arg = |message: String| format!("args.{name}: {message}");
            if type_text.contains('*') {
                let bytes =
                    self.buffer(value, type_text, names, position as u64).map_err(in_arg)?;
                args.push(address.to_le_bytes().to_vec());
                let slot = slot_bytes(bytes.len() as u64);
                buffers.push(Buffer { address, bytes: Arc::new(bytes), variable: None });
                address += slot;
            } else {
                args.push(scalar(value, type_text, param, names).map_err(in_arg)?);
            }
        }
        let shared = self.shared.as_ref().map_or(Ok(0), |bytes| bytes.count(names));
        let launch = Launch {
            grid: dimensions(&self.grid, names).map_err(|message| format!("grid: {message}"))?,
            block: dimensions(&self.block, names).map_err(|message| format!("block: {message}"))?,
            dynamic_shared_bytes: shared.map_err(|message| format!("shared: {message}"))?,
            args,
        };
        Ok((launch, buffers))
    }

    fn buffer(
        &self,
        value: &toml::Value,
        type_text: &str,
        names: Names<'_>,
        seed: u64,
    ) -> Result<Vec<u8>, String> {
        if !value.is_table() {
            return Err("a pointer takes { len = \"...\" } or { file = \"...\" }".into());
        }
        let spec: BufferSpec = value.clone().try_into().map_err(|e| e.message().to_owned())?;
        let (element, lanes) = spec.element.map(|e| (e, 1)).or(Element::of_type(type_text)).ok_or_else(|| {
            format!("the elements of `{type_text}` are unknown; add type = \"f32\" or the like, and count `len` in those")
        })?;
        let length = match (&spec.file, &spec.len) {
            (Some(file), None) => {
                return read_npy(&self.path.with_file_name("").join(file), element);
            }
            (None, Some(length)) => length.count(names)?,
            _ => return Err("give one of `len` and `file`".into()),
        };
        let size = length as usize * lanes * element.bytes();
        if size > MAX_BUFFER_BYTES {
            return Err(format!(
                "{size} bytes is over the limit of {} GiB",
                MAX_BUFFER_BYTES >> 30
            ));
        }
        let (low, high) = match &spec.range {
            Some([low, high]) => (low.real(names)?, high.real(names)?),
            None if element.is_float() => (-1.0, 1.0),
            None => (0.0, 100.0),
        };
        let mut bytes = vec![0; size];
        element.fill_uniform(&mut bytes, low, high, seed);
        Ok(bytes)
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

fn dimensions(numbers: &[Number], names: Names<'_>) -> Result<[u32; 3], String> {
    if !(1..=3).contains(&numbers.len()) {
        return Err("give one to three numbers".into());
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
        return Err(format!("a spec cannot give a `{type_text}`; launch the kernel from a `main`"));
    }
    let number = match value {
        toml::Value::Boolean(flag) => Number::Integer((*flag).into()),
        other => other.clone().try_into().map_err(|e: toml::de::Error| e.message().to_owned())?,
    };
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
