//! Writes and compiles stand-ins for the functions of NVIDIA's libraries that a program calls.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::Compiler;
use crate::Error;
use crate::process::{child_command, run_tool};

const OBJECT: &str = "warpsmith_libraries.o";
const SOURCE: &str = "warpsmith_libraries.cpp";
const CALLS: &str = include_str!("../../runtime/libraries/calls.h");
const MATRICES: &str = include_str!("../../runtime/libraries/matrices.h");
const BLAS: &str = include_str!("../../runtime/libraries/blas.h");
const BLAS_LT: &str = include_str!("../../runtime/libraries/blas_lt.h");
const RANDOM: &str = include_str!("../../runtime/libraries/random.h");

struct Library {
    /// How the names of its functions start.
    prefix: &'static str,
    headers: &'static [&'static str],
    /// The code that computes some of them.
    code: &'static [&'static str],
}

/// Each comes after those whose code it uses.
const LIBRARIES: [Library; 11] = [
    Library { prefix: "cusolverDn", headers: &["cusolverDn.h"], code: &[] },
    Library { prefix: "cusolverMg", headers: &["cusolverMg.h"], code: &[] },
    Library { prefix: "cusolverRf", headers: &["cusolverRf.h"], code: &[] },
    Library {
        prefix: "cusolver",
        headers: &["cusolverSp.h", "cusolverSp_LOWLEVEL_PREVIEW.h"],
        code: &[],
    },
    Library { prefix: "cublas", headers: &["cublas.h"], code: &[MATRICES, BLAS] },
    Library { prefix: "cublasLt", headers: &["cublasLt.h"], code: &[BLAS_LT] },
    Library { prefix: "cublasXt", headers: &["cublasXt.h"], code: &[] },
    Library { prefix: "curand", headers: &["curand.h"], code: &[RANDOM] },
    Library { prefix: "cusparse", headers: &["cusparse.h"], code: &[] },
    Library { prefix: "cufft", headers: &["cufftXt.h"], code: &[] },
    Library { prefix: "nvtx", headers: &["nvToolsExtCuda.h", "nvToolsExtCudaRt.h"], code: &[] },
];

/// A function of `runtime/libraries/`, and the calls that it computes. `?` is a letter for float or
/// double. Each call's `_64` form goes with it.
const COMPUTED: [(&str, &[&str]); 37] = [
    ("gemm", &["cublas?gemm_v2", "cublasHgemm"]),
    ("gemm_strided", &["cublas?gemmStridedBatched", "cublasHgemmStridedBatched"]),
    ("gemm_batched", &["cublas?gemmBatched", "cublasHgemmBatched"]),
    ("gemm_ex", &["cublasGemmEx", "cublasSgemmEx"]),
    ("gemm_strided_ex", &["cublasGemmStridedBatchedEx"]),
    ("gemm_batched_ex", &["cublasGemmBatchedEx"]),
    ("gemv", &["cublas?gemv_v2"]),
    ("axpy", &["cublas?axpy_v2"]),
    ("axpy_ex", &["cublasAxpyEx"]),
    ("scal", &["cublas?scal_v2"]),
    ("scal_ex", &["cublasScalEx"]),
    ("dot", &["cublas?dot_v2"]),
    ("dot_ex", &["cublasDotEx"]),
    ("nrm2", &["cublas?nrm2_v2"]),
    ("nrm2_ex", &["cublasNrm2Ex"]),
    ("asum", &["cublas?asum_v2"]),
    ("extreme<true>", &["cublasI?amax_v2"]),
    ("extreme<false>", &["cublasI?amin_v2"]),
    ("copy", &["cublas?copy_v2"]),
    ("swap", &["cublas?swap_v2"]),
    ("rot", &["cublas?rot_v2"]),
    (
        "copy_matrix",
        &["cublasSetMatrix", "cublasGetMatrix", "cublasSetMatrixAsync", "cublasGetMatrixAsync"],
    ),
    (
        "copy_vector",
        &["cublasSetVector", "cublasGetVector", "cublasSetVectorAsync", "cublasGetVectorAsync"],
    ),
    ("allocate", &["cublasAlloc"]),
    ("release", &["cublasFree"]),
    ("create_layout", &["cublasLtMatrixLayoutCreate"]),
    ("create_operation", &["cublasLtMatmulDescCreate"]),
    ("set_attribute", &["cublasLtMatrixLayoutSetAttribute", "cublasLtMatmulDescSetAttribute"]),
    ("heuristic", &["cublasLtMatmulAlgoGetHeuristic"]),
    ("matmul", &["cublasLtMatmul"]),
    ("set_generator<SEED>", &["curandSetPseudoRandomGeneratorSeed"]),
    ("set_generator<OFFSET>", &["curandSetGeneratorOffset"]),
    ("random_bits", &["curandGenerate", "curandGenerateLongLong"]),
    ("uniform", &["curandGenerateUniform", "curandGenerateUniformDouble"]),
    ("normal", &["curandGenerateNormal", "curandGenerateNormalDouble"]),
    ("log_normal", &["curandGenerateLogNormal", "curandGenerateLogNormalDouble"]),
    ("poisson", &["curandGeneratePoisson"]),
];

impl Compiler {
    /// Runs `link` in `folder`, and again with stand-ins if it lacks what they can give.
    pub(super) fn link_with_stand_ins(
        &self,
        folder: &Path,
        link: &mut Command,
    ) -> Result<(), Error> {
        let diagnostics = match run_tool(link, self.time_limit()) {
            Err(Error::Compile(diagnostics)) => diagnostics,
            other => return other.map(drop),
        };
        let undefined = diagnostics.undefined_symbols();
        let more = if undefined.contains(&"main") {
            Vec::new()
        } else {
            self.stand_ins(folder, &undefined)?
        };
        if more.is_empty() {
            return Err(Error::Compile(diagnostics));
        }
        run_tool(link.args(more), self.time_limit()).map(drop)
    }

    fn stand_ins(&self, folder: &Path, undefined: &[&str]) -> Result<Vec<String>, Error> {
        let mut arguments = per_thread_aliases(undefined);
        let calls: Vec<&str> = undefined.iter().copied().filter(|it| is_library_call(it)).collect();
        if calls.is_empty() {
            return Ok(arguments);
        }
        fs::write(folder.join(SOURCE), source(&calls))?;
        let mut nvcc = child_command(self.toolchain.tool("nvcc"));
        nvcc.current_dir(folder).env("TMPDIR", folder);
        nvcc.args(self.flags.nvcc_flags.iter().filter(|flag| flag.starts_with("-ccbin=")));
        for dir in &self.flags.include_dirs {
            nvcc.arg("-I").arg(dir);
        }
        nvcc.args(self.toolchain.library_include_flags());
        nvcc.args(["-std=c++17", "-O2", "-w", "-c", SOURCE, "-o", OBJECT]);
        match run_tool(&mut nvcc, self.time_limit()) {
            Ok(_) => arguments.push(OBJECT.to_owned()),
            // The link then names the calls that it lacks.
            Err(Error::Compile(why)) => tracing::debug!(%why, "the stand-ins do not compile"),
            Err(other) => return Err(other),
        }
        Ok(arguments)
    }
}

/// With `-default-stream per-thread`, calls get a suffix and mean another stream by 0.
fn per_thread_aliases(undefined: &[&str]) -> Vec<String> {
    let alias = |symbol: &&str| {
        let plain = symbol.strip_suffix("_ptsz").or_else(|| symbol.strip_suffix("_ptds"))?;
        Some(format!("-Xlinker=--undefined={plain},--defsym={symbol}={plain}"))
    };
    let mut arguments: Vec<String> = undefined.iter().filter_map(alias).collect();
    if !arguments.is_empty() {
        arguments.push("-DWARPSMITH_PER_THREAD_STREAMS".to_owned());
    }
    arguments
}

fn is_library_call(symbol: &str) -> bool {
    // A C++ function, which the linker shows with its parameters, is the program's own.
    let is_c_name = symbol.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_c_name && LIBRARIES.iter().any(|library| symbol.starts_with(library.prefix))
}

fn source(calls: &[&str]) -> String {
    let is_called = |prefix: &str| calls.iter().any(|call| call.starts_with(prefix));
    let mut text = CALLS.to_owned();
    for library in LIBRARIES.iter().filter(|library| is_called(library.prefix)) {
        for &header in library.headers {
            // cublas.h also has the calls of the first API, but clashes with these two's headers.
            let is_second_api =
                header == "cublas.h" && (is_called("cusolver") || is_called("cublasXt"));
            text += &format!("#include <{}>\n", if is_second_api { "cublas_v2.h" } else { header });
        }
        text += &library.code.concat();
    }
    for call in calls {
        text += &match computed_by(call) {
            Some(function) => format!("COMPUTED({call}, {function})\n"),
            None => format!("LOGGED({call})\n"),
        };
    }
    text
}

fn computed_by(call: &str) -> Option<&'static str> {
    let call = call.strip_suffix("_64").unwrap_or(call);
    let is_call = |pattern: &&str| {
        ["S", "D", "s", "d"].iter().any(|letter| pattern.replace('?', letter) == call)
    };
    COMPUTED.iter().find(|(_, calls)| calls.iter().any(is_call)).map(|(function, _)| *function)
}
