//! The imitated device. As on a real one, a fault shows later and then poisons every call.

use std::sync::{LazyLock, Mutex};

use warpsmith_emulator::{End, FaultKind, Launch, Module, Options, Region};

/// A launch past this counts as endless.
const INSTRUCTION_LIMIT: u64 = 100_000_000;
const FIRST_ADDRESS: u64 = 0x7000_0000_0000;
const ALLOCATION_SPACING: u64 = 1 << 32;

#[repr(i32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    InvalidValue = 1,
    InvalidPtx = 218,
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

impl State {
    pub(crate) fn allocate(&mut self, bytes: Vec<u8>, variable: Option<(usize, String)>) -> u64 {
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
        let mut memory = Vec::new();
        for Allocation { address, bytes, variable } in &mut self.allocations {
            let symbol =
                variable.clone().filter(|(owner, _)| owner == handle).map(|(_, symbol)| symbol);
            memory.push(Region { address: *address, bytes, name: String::new(), symbol });
        }
        let options = Options { instruction_limit: Some(INSTRUCTION_LIMIT), ..Options::default() };
        let outcome = warpsmith_emulator::run(
            module,
            module.kernel(symbol).ok_or(Status::NotFound)?,
            launch,
            &mut memory,
            &options,
        );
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
