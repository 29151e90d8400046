//! Loads a build's code onto the card: the machine code that the user's ptxas made if the driver takes
//! it, and else the PTX, which the driver then compiles.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUjit_option};
use cudarc::driver::{DriverError, result};

const LOG_BYTES: usize = 4096;

/// Unloaded when dropped.
pub(super) struct Module(sys::CUmodule);

#[derive(Clone, Copy)]
pub(super) struct Function(pub(super) sys::CUfunction);

/// With what the driver's compiler said.
pub(super) struct Refusal {
    pub(super) error: DriverError,
    pub(super) log: String,
}

impl Module {
    /// A driver refuses the machine code of a later CUDA, and a card that of another architecture.
    pub(super) fn of_machine_code(cubin: &[u8]) -> Option<Self> {
        // SAFETY: the image is a whole ELF file, and outlives the call.
        unsafe { result::module::load_data(cubin.as_ptr().cast()) }.ok().map(Self)
    }

    /// `driver` is its CUDA version, as 12020.
    pub(super) fn of_ptx(
        ptx: &str,
        driver: u32,
        most_registers: Option<u32>,
    ) -> Result<Self, Refusal> {
        let image = c_string(&for_driver(ptx, driver))
            .map_err(|error| Refusal { error, log: String::new() })?;
        let (mut module, mut log) = (null_mut(), vec![0_u8; LOG_BYTES]);
        // The driver takes a number in the place of a pointer.
        let number = |value: usize| std::ptr::without_provenance_mut::<c_void>(value);
        let mut options = vec![
            (CUjit_option::CU_JIT_ERROR_LOG_BUFFER, log.as_mut_ptr().cast()),
            (CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, number(LOG_BYTES - 1)),
        ];
        options.extend(
            most_registers.map(|most| (CUjit_option::CU_JIT_MAX_REGISTERS, number(most as usize))),
        );
        let (mut keys, mut values): (Vec<_>, Vec<_>) = options.into_iter().unzip();
        // SAFETY: the image is NUL-terminated, both lists have the given length, and the log has its stated room.
        let status = unsafe {
            sys::cuModuleLoadDataEx(
                &mut module,
                image.as_ptr().cast(),
                keys.len() as u32,
                keys.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        status
            .result()
            .map(|()| Self(module))
            .map_err(|error| Refusal { error, log: log.trim().to_owned() })
    }

    pub(super) fn function(
        &self,
        symbol: &str,
        dynamic_shared_bytes: u32,
    ) -> Result<Function, DriverError> {
        // SAFETY: the module is loaded.
        let function = unsafe { result::module::get_function(self.0, c_string(symbol)?) }?;
        // Without this, the static and the dynamic part together must fit in 48 KiB.
        if dynamic_shared_bytes > 0 {
            let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function was just found.
            unsafe {
                result::function::set_function_attribute(
                    function,
                    limit,
                    dynamic_shared_bytes as i32,
                )
            }?;
        }
        Ok(Function(function))
    }

    pub(super) fn variable(&self, symbol: &str) -> Result<u64, DriverError> {
        let (name, mut address, mut bytes) = (c_string(symbol)?, 0, 0);
        // SAFETY: all three pointers are to live locals.
        unsafe { sys::cuModuleGetGlobal_v2(&mut address, &mut bytes, self.0, name.as_ptr()) }
            .result()?;
        Ok(address)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: its functions belong to a stage, which is dropped first.
        let _ = unsafe { result::module::unload(self.0) };
    }
}

fn c_string(text: &str) -> Result<CString, DriverError> {
    CString::new(text).map_err(|_| DriverError(sys::CUresult::CUDA_ERROR_INVALID_VALUE))
}

/// What follows `directive` on the first line that starts with it.
pub(super) fn header<'a>(ptx: &'a str, directive: &str) -> Option<&'a str> {
    ptx.lines().find_map(|line| line.strip_prefix(directive)).map(str::trim)
}

/// `ptx` under a version that the driver reads. It then refuses only the instructions that it lacks.
fn for_driver(ptx: &str, driver: u32) -> String {
    let (major, minor) = (driver / 1000, driver % 1000 / 10);
    // CUDA 12.6 brought no new PTX.
    let newest = (major.saturating_sub(4), minor - u32::from(major == 12 && minor >= 6));
    let stated = header(ptx, ".version").unwrap_or_default();
    let number = stated.split_once('.').and_then(|(a, b)| Some((a.parse().ok()?, b.parse().ok()?)));
    match number {
        Some(number) if number > newest => ptx.replacen(
            &format!("\n.version {stated}"),
            &format!("\n.version {}.{}", newest.0, newest.1),
            1,
        ),
        _ => ptx.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_lowered_to_the_drivers_and_never_raised() {
        for (driver, version) in [
            (11080, "7.8"),
            (12020, "8.2"),
            (12060, "8.5"),
            (12080, "8.7"),
            (13000, "9.0"),
            (13020, "9.0"),
        ] {
            let ptx = for_driver("//\n.version 9.0\n.target sm_80\n", driver);
            assert_eq!(ptx, format!("//\n.version {version}\n.target sm_80\n"));
        }
    }
}
