//! An imitation of the parts of `libcuda.so` that the GPU worker calls, over the emulator. Its device
//! has "stand-in" in its name, which keeps its made-up timings from being shown as measured.
//!
//! Every function takes the pointers that the driver API's manual gives its namesake.
#![allow(non_snake_case, clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]

mod state;

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::slice;

use state::{Status, with_state};
use warpsmith_emulator::Launch;

const NAME: &CStr = c"warpsmith stand-in driver";

macro_rules! succeed {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() -> Status {
            Status::Success
        }
    )*};
}
succeed!(
    cuInit,
    cuCtxSetCurrent,
    cuDevicePrimaryCtxRelease_v2,
    cuFuncSetAttribute,
    cuEventDestroy_v2,
    cuModuleUnload
);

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
    cuDeviceGet() -> c_int = Ok(0);
    cuDevicePrimaryCtxRetain() -> usize = Ok(1);
    cuCtxGetCurrent() -> usize = Ok(1);
    cuDeviceGetAttribute(attribute: c_int) -> c_int = Ok(attribute_value(attribute));
    cuMemAlloc_v2(bytes: usize) -> u64 = with_state(|state| Ok(state.allocate(vec![0xA5; bytes], None)));
    cuMemAllocAsync(bytes: usize) -> u64 = with_state(|state| Ok(state.allocate(vec![0xA5; bytes], None)));
    cuModuleLoadData(image: *const c_char) -> usize = with_state(|state| state.load(&unsafe { text(image) }));
    cuModuleGetFunction(module: usize, name: *const c_char) -> usize = with_state(|state| state.function(module, &unsafe { text(name) }));
    cuModuleGetGlobal_v2(_bytes: *mut usize, module: usize, name: *const c_char) -> u64 = with_state(|state| state.variable(module, &unsafe { text(name) }));
    cuEventCreate() -> usize = with_state(|state| Ok(state.new_event()));
    cuEventElapsedTime(start: usize, stop: usize) -> f32 = with_state(|state| state.elapsed_ms(start, stop));
}

fn attribute_value(attribute: c_int) -> c_int {
    match attribute {
        16 => 132,     // multiprocessors
        38 => 1 << 16, // bytes of L2
        75 => 9,       // major compute capability
        _ => 0,
    }
}

unsafe fn text(pointer: *const c_char) -> String {
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetName(name: *mut c_char, room: c_int) -> Status {
    unsafe { name.copy_from(NAME.as_ptr(), (NAME.count_bytes() + 1).min(room as usize)) };
    Status::Success
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) -> Status {
    for bytes in [free, total] {
        unsafe { bytes.write(1 << 32) };
    }
    Status::Success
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
