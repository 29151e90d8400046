//! The imitated device. As on a real one, a fault shows later and then poisons every call.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use warpsmith_emulator::{End, FaultKind, Launch, Module, Options, Region};

use crate::role;

const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
/// A launch past this counts as endless.
const INSTRUCTION_LIMIT: u64 = 100_000_000;
const FIRST_ADDRESS: u64 = 0x7000_0000_0000;
const ALLOCATION_SPACING: u64 = 1 << 32;

#[repr(i32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    InvalidValue = 1,
    OutOfMemory = 2,
    NoDevice = 100,
    NoBinaryForGpu = 209,
    InvalidPtx = 218,
    UnsupportedPtxVersion = 222,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
    MisalignedAddress = 716,
    LaunchFailed = 719,
}

impl From<Result<(), Status>> for Status {
    fn from(result: Result<(), Status>) -> Self {
        result.err().unwrap_or(Self::Success)
    }
}

/// Handles are positions in these lists, from 1.
#[derive(Default)]
pub(crate) struct State {
    allocations: Vec<Allocation>,
    modules: Vec<Module>,
    functions: Vec<(usize, String)>,
    /// By function, where a program has asked for more than the default.
    dynamic_shared_bytes: HashMap<usize, u32>,
    events: Vec<u64>,
    /// Warp instructions so far, which stand for nanoseconds.
    clock: u64,
    is_hung: bool,
    fault: Option<Status>,
}

struct Allocation {
    address: u64,
    bytes: Vec<u8>,
    /// A variable's module and symbol.
    variable: Option<(usize, String)>,
}

pub(crate) fn with_state<T>(
    work: impl FnOnce(&mut State) -> Result<T, Status>,
) -> Result<T, Status> {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    let mut state = STATE.lock().map_err(|_| Status::LaunchFailed)?;
    state.fault.map_or_else(|| work(&mut state), Err)
}

pub(crate) fn total_bytes() -> usize {
    role::number("memory_kib", 4 << 20) << 10
}

/// Why the played driver would not compile `ptx`, with what its compiler would say.
pub(crate) fn refusal(ptx: &str) -> Option<(Status, String)> {
    let number = |directive: &str| -> Option<usize> {
        ptx.lines().find_map(|line| line.strip_prefix(directive))?.replace('.', "").parse().ok()
    };
    let (version, target) = (number(".version ")?, number(".target sm_")?);
    let driver = role::number("driver", 13000);
    if version > (driver / 1000 - 4) * 10 + driver % 1000 / 10 {
        return Some((Status::UnsupportedPtxVersion, "Unsupported .version".into()));
    }
    let lacks_it = target > role::number("arch", 90)
        || role::number("lacks_loads", 0) == 1 && ptx.contains("ld.global.f32");
    lacks_it
        .then(|| (Status::InvalidPtx, "ptxas application ptx input; fatal: not supported".into()))
}

impl State {
    pub(crate) fn free_bytes(&self) -> usize {
        total_bytes().saturating_sub(self.allocations.iter().map(|it| it.bytes.len()).sum())
    }

    pub(crate) fn allocate_uninitialized(&mut self, bytes: usize) -> Result<u64, Status> {
        if bytes > self.free_bytes() {
            return Err(Status::OutOfMemory);
        }
        Ok(self.allocate(vec![0xA5; bytes], None))
    }

    pub(crate) fn allow_dynamic_shared(
        &mut self,
        function: usize,
        bytes: u32,
    ) -> Result<(), Status> {
        self.dynamic_shared_bytes.insert(function, bytes);
        Ok(())
    }

    fn allocate(&mut self, bytes: Vec<u8>, variable: Option<(usize, String)>) -> u64 {
        let address =
            self.allocations.last().map_or(FIRST_ADDRESS, |last| last.address + ALLOCATION_SPACING);
        self.allocations.push(Allocation { address, bytes, variable });
        address
    }

    pub(crate) fn free(&mut self, address: u64) -> Result<(), Status> {
        let position = self.allocations.iter().position(|allocation| allocation.address == address);
        position.map(|position| drop(self.allocations.remove(position))).ok_or(Status::InvalidValue)
    }

    pub(crate) fn bytes(&mut self, address: u64, count: usize) -> Result<&mut [u8], Status> {
        let owner = self.allocations.iter_mut().rfind(|allocation| allocation.address <= address);
        let range = owner.and_then(|owner| {
            owner.bytes.get_mut((address - owner.address) as usize..)?.get_mut(..count)
        });
        range.ok_or(Status::InvalidValue)
    }

    pub(crate) fn load(&mut self, ptx: &str) -> Result<usize, Status> {
        let (module, handle) =
            (Module::parse(ptx).map_err(|_| Status::InvalidPtx)?, self.modules.len() + 1);
        for variable in module.variables() {
            let mut bytes = variable.initializer.clone();
            bytes.resize(variable.size, 0);
            self.allocate(bytes, Some((handle, variable.symbol.clone())));
        }
        self.modules.push(module);
        Ok(handle)
    }

    pub(crate) fn function(&mut self, module: usize, symbol: &str) -> Result<usize, Status> {
        self.modules[module - 1].kernel(symbol).ok_or(Status::NotFound)?;
        self.functions.push((module, symbol.to_owned()));
        Ok(self.functions.len())
    }

    pub(crate) fn variable(&self, module: usize, symbol: &str) -> Result<u64, Status> {
        let wanted = Some((module, symbol.to_owned()));
        self.allocations
            .iter()
            .find(|allocation| allocation.variable == wanted)
            .map(|found| found.address)
            .ok_or(Status::NotFound)
    }

    pub(crate) fn parameter_sizes(&self, function: usize) -> Result<Vec<usize>, Status> {
        let (module, symbol) = &self.functions[function - 1];
        let kernel = self.modules[module - 1].kernel(symbol).ok_or(Status::NotFound)?;
        Ok(kernel.params.iter().map(|param| param.size).collect())
    }

    pub(crate) fn launch(&mut self, function: usize, launch: &Launch) -> Result<(), Status> {
        let (handle, symbol) = &self.functions[function - 1];
        let module = &self.modules[handle - 1];
        let kernel = module.kernel(symbol).ok_or(Status::NotFound)?;
        let usual = DEFAULT_SHARED_BYTES.saturating_sub(kernel.static_shared_bytes);
        if launch.dynamic_shared_bytes > *self.dynamic_shared_bytes.get(&function).unwrap_or(&usual)
        {
            return Err(Status::InvalidValue);
        }
        let mut memory = Vec::new();
        for Allocation { address, bytes, variable } in &mut self.allocations {
            let symbol =
                variable.clone().filter(|(owner, _)| owner == handle).map(|(_, symbol)| symbol);
            memory.push(Region { address: *address, bytes, name: String::new(), symbol });
        }
        let options = Options { instruction_limit: Some(INSTRUCTION_LIMIT), ..Options::default() };
        let outcome = warpsmith_emulator::run(module, kernel, launch, &mut memory, &options);
        self.clock += 1 + outcome.warp_instructions;
        match outcome.faults.last().map(|fault| fault.kind) {
            _ if outcome.end == End::Completed => {}
            Some(FaultKind::Timeout) => self.is_hung = true,
            Some(FaultKind::OutOfBounds) => self.fault = Some(Status::IllegalAddress),
            Some(FaultKind::Misaligned) => self.fault = Some(Status::MisalignedAddress),
            _ => self.fault = Some(Status::LaunchFailed),
        }
        Ok(())
    }

    pub(crate) fn finished(&self) -> Result<(), Status> {
        if self.is_hung { Err(Status::NotReady) } else { Ok(()) }
    }

    pub(crate) fn new_event(&mut self) -> usize {
        self.events.push(0);
        self.events.len()
    }

    pub(crate) fn record(&mut self, event: usize) -> Result<(), Status> {
        *self.events.get_mut(event - 1).ok_or(Status::InvalidValue)? = self.clock;
        Ok(())
    }

    pub(crate) fn elapsed_ms(&self, start: usize, stop: usize) -> Result<f32, Status> {
        self.finished().map(|()| (self.events[stop - 1] - self.events[start - 1]) as f32 / 1e6)
    }
}
