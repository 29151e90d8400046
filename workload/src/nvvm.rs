//! Compiles NVVM IR to PTX with the toolkit's libNVVM.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::null_mut;

use libloading::Library;

use crate::{Compiler, Error};

type Program = *mut c_void;
type AddModule = unsafe extern "C" fn(Program, *const u8, usize, *const c_char) -> c_int;
type Size = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type Text = unsafe extern "C" fn(Program, *mut u8) -> c_int;
type Lifetime = unsafe extern "C" fn(*mut Program) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, *const *const c_char) -> c_int;

impl Compiler {
    /// `ir` is text or bitcode in NVIDIA's dialect, which is older than clang's.
    pub fn ptx_from_nvvm(&self, ir: &[u8]) -> Result<String, Error> {
        let root = self.toolchain.root();
        let libdevice = root.join("nvvm/libdevice/libdevice.10.bc");
        let libdevice =
            std::fs::read(&libdevice).map_err(|cause| Error::Read { path: libdevice, cause })?;
        // A toolkit and NVIDIA's wheel keep it in different places.
        let places = ["nvvm/lib64/libnvvm.so.4", "lib/libnvvm.so.4"].map(|place| root.join(place));
        let path =
            places.into_iter().find(|path| path.exists()).unwrap_or(PathBuf::from("libnvvm.so.4"));
        let option = CString::new(format!("-arch=compute_{}", self.arch)).unwrap_or_default();
        // SAFETY: the library is NVIDIA's, and the types above are those of its `nvvm.h`.
        let compiled = unsafe {
            Library::new(path).and_then(|library| compile(&library, ir, &libdevice, &option))
        };
        match compiled.map_err(|cause| Error::Tool {
            tool: "libNVVM".into(),
            cause: std::io::Error::other(cause),
        })? {
            (true, ptx) => Ok(ptx),
            (false, log) => Err(Error::Input(format!(
                "libNVVM takes only NVVM IR, and refuses this: {}",
                log.trim()
            ))),
        }
    }
}

/// Whether it compiled, and then the PTX or the log.
///
/// # Safety
/// `library` must be libNVVM.
unsafe fn compile(
    library: &Library,
    ir: &[u8],
    libdevice: &[u8],
    option: &CString,
) -> Result<(bool, String), libloading::Error> {
    // SAFETY: each buffer is passed with its own length, and outlives the program.
    unsafe {
        let mut program = null_mut();
        let is_compiled = library.get::<Lifetime>("nvvmCreateProgram")?(&mut program) == 0
            && library.get::<AddModule>("nvvmAddModuleToProgram")?(
                program,
                ir.as_ptr(),
                ir.len(),
                c"input".as_ptr(),
            ) == 0
            && library.get::<AddModule>("nvvmLazyAddModuleToProgram")?(
                program,
                libdevice.as_ptr(),
                libdevice.len(),
                c"libdevice".as_ptr(),
            ) == 0
            && library.get::<Compile>("nvvmCompileProgram")?(program, 1, &option.as_ptr()) == 0;
        let (size_of, text_of) = if is_compiled {
            ("nvvmGetCompiledResultSize", "nvvmGetCompiledResult")
        } else {
            ("nvvmGetProgramLogSize", "nvvmGetProgramLog")
        };
        let mut size = 0;
        library.get::<Size>(size_of)?(program, &mut size);
        let mut text = vec![0; size + 1];
        library.get::<Text>(text_of)?(program, text.as_mut_ptr());
        library.get::<Lifetime>("nvvmDestroyProgram")?(&mut program);
        Ok((is_compiled, String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned()))
    }
}
