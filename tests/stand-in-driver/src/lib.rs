//! An imitation of the parts of `libcuda.so` that the GPU worker calls, over the emulator. Its device
//! has "stand-in" in its name, which keeps its made-up timings from being shown as measured.
//!
//! Every function takes the pointers that the driver API's manual gives its namesake.
#![allow(non_snake_case, clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]

mod role;
mod state;

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::slice;

use state::{Status, with_state};
use warpsmith_emulator::Launch;

/// Of `CUjit_option`.
const JIT_MAX_REGISTERS: c_int = 0;
const JIT_ERROR_LOG: c_int = 5;
const JIT_ERROR_LOG_BYTES: c_int = 6;

macro_rules! succeed {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() -> Status {
            Status::Success
        }
    )*};
}
succeed!(cuInit, cuCtxSetCurrent, cuDevicePrimaryCtxRelease_v2, cuEventDestroy_v2, cuModuleUnload);

/// Functions whose only work is to put one value where their first argument points.
macro_rules! give {
    ($($name:ident($($arg:ident: $kind:ty),*) -> $out:ty = $value:expr;)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(out: *mut $out, $($arg: $kind),*) -> Status {
            let value: Result<$out, Status> = $value;
            value.map(|value| unsafe { out.write(value) }).into()
        }
    )*};
}
give! {
    cuDeviceGet() -> c_int = role::visible_cards().first().map(|_| 0).ok_or(Status::NoDevice);
    cuDevicePrimaryCtxRetain() -> usize = Ok(1);
    cuCtxGetCurrent() -> usize = Ok(1);
    cuDeviceGetAttribute(attribute: c_int) -> c_int = Ok(role::attribute(attribute) as c_int);
    cuDriverGetVersion() -> c_int = Ok(role::number("driver", 13000) as c_int);
    cuDeviceGetCount() -> c_int = Ok(role::visible_cards().len() as c_int);
    cuDeviceGetUuid() -> [u8; 16] = Ok((role::visible_cards()[0] as u128).to_be_bytes());
    cuMemAlloc_v2(bytes: usize) -> u64 = with_state(|state| state.allocate_uninitialized(bytes));
    cuMemAllocAsync(bytes: usize) -> u64 = with_state(|state| state.allocate_uninitialized(bytes));
    cuModuleGetFunction(module: usize, name: *const c_char) -> usize = with_state(|state| state.function(module, &unsafe { text(name) }));
    cuModuleGetGlobal_v2(_bytes: *mut usize, module: usize, name: *const c_char) -> u64 = with_state(|state| state.variable(module, &unsafe { text(name) }));
    cuEventCreate() -> usize = with_state(|state| Ok(state.new_event()));
    cuEventElapsedTime(start: usize, stop: usize) -> f32 = with_state(|state| state.elapsed_ms(start, stop));
}

/// The emulator cannot run machine code, so this is as if it were for another card.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleLoadData(_module: *mut usize, image: *const [u8; 4]) -> Status {
    if unsafe { image.read() } == *b"\x7fELF" {
        role::log("machine code");
    }
    Status::NoBinaryForGpu
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleLoadDataEx(
    module: *mut usize,
    image: *const c_char,
    count: c_uint,
    keys: *const c_int,
    values: *const *mut c_char,
) -> Status {
    let keys = unsafe { slice::from_raw_parts(keys, count as usize) };
    let option = |key| keys.iter().position(|&it| it == key).map(|at| unsafe { *values.add(at) });
    if let Some(most) = option(JIT_MAX_REGISTERS) {
        role::log(&format!("at most {} registers", most.addr()));
    }
    let ptx = unsafe { text(image) };
    if let Some((status, complaint)) = state::refusal(&ptx) {
        if let Some((log, room)) = option(JIT_ERROR_LOG).zip(option(JIT_ERROR_LOG_BYTES)) {
            unsafe { log.copy_from(complaint.as_ptr().cast(), complaint.len().min(room.addr())) };
        }
        return status;
    }
    with_state(|state| state.load(&ptx)).map(|handle| unsafe { module.write(handle) }).into()
}

/// The only attribute that is set is the most dynamic shared memory.
#[unsafe(no_mangle)]
pub extern "C" fn cuFuncSetAttribute(function: usize, _attribute: c_int, bytes: c_int) -> Status {
    with_state(|state| state.allow_dynamic_shared(function, bytes as u32)).into()
}

unsafe fn text(pointer: *const c_char) -> String {
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetName(name: *mut c_char, room: c_int) -> Status {
    let own = role::name() + "\0";
    unsafe { name.copy_from(own.as_ptr().cast(), own.len().min(room as usize)) };
    Status::Success
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) -> Status {
    unsafe { total.write(state::total_bytes()) };
    with_state(|state| Ok(state.free_bytes())).map(|bytes| unsafe { free.write(bytes) }).into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuGetErrorString(_error: c_int, text: *mut *const c_char) -> Status {
    unsafe { text.write(c"the stand-in driver reports a fault".as_ptr()) };
    Status::Success
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFree_v2(address: u64) -> Status {
    with_state(|state| state.free(address)).into()
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeAsync(address: u64) -> Status {
    cuMemFree_v2(address)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyHtoD_v2(to: u64, from: *const u8, bytes: usize) -> Status {
    with_state(|state| {
        state
            .bytes(to, bytes)
            .map(|to| to.copy_from_slice(unsafe { slice::from_raw_parts(from, bytes) }))
    })
    .into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyDtoH_v2(to: *mut u8, from: u64, bytes: usize) -> Status {
    with_state(|state| {
        state.bytes(from, bytes).map(|from| unsafe { to.copy_from(from.as_ptr(), bytes) })
    })
    .into()
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize) -> Status {
    with_state(|state| {
        let copied = state.bytes(from, bytes)?.to_vec();
        state.bytes(to, bytes).map(|to| to.copy_from_slice(&copied))
    })
    .into()
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD8Async(to: u64, value: u8, bytes: usize) -> Status {
    with_state(|state| state.bytes(to, bytes).map(|to| to.fill(value))).into()
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventRecord(event: usize) -> Status {
    with_state(|state| state.record(event)).into()
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventQuery() -> Status {
    with_state(|state| state.finished()).into()
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventSynchronize() -> Status {
    cuEventQuery()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuLaunchKernel(
    function: usize,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    dynamic_shared_bytes: c_uint,
    _stream: *mut c_void,
    params: *const *const u8,
) -> Status {
    with_state(|state| {
        let sizes = state.parameter_sizes(function)?.into_iter().enumerate();
        let args = sizes
            .map(|(at, size)| unsafe { slice::from_raw_parts(*params.add(at), size) }.to_vec())
            .collect();
        state.launch(
            function,
            &Launch {
                grid: [grid_x, grid_y, grid_z],
                block: [block_x, block_y, block_z],
                dynamic_shared_bytes,
                args,
            },
        )
    })
    .into()
}
