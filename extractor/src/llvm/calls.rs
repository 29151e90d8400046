//! What the calls that remain after inlining mean: intrinsics, the math library and assembly.

use crate::ir::{Binary, Builtin, Effect, Op, Width};

/// `None` for a call that only informs the optimizer. `width` is that of the call's result.
pub(super) fn function(name: &str, takes_pointers: bool, width: Width) -> Option<Op> {
    let call = |effect| Op::Call { name: name.to_owned(), effect };
    if let Some(intrinsic) = name.strip_prefix("llvm.nvvm.") {
        return Some(nvvm(intrinsic, takes_pointers, width).unwrap_or_else(call));
    }
    if let Some(intrinsic) = name.strip_prefix("llvm.") {
        return Some(match intrinsic.split('.').next().unwrap_or_default() {
            "lifetime" | "assume" | "dbg" | "experimental" | "invariant" => return None,
            "memcpy" | "memmove" | "memset" => Op::Copy,
            "stacksave" | "stackrestore" | "trap" => call(Effect::Unpredictable),
            _ if takes_pointers => call(Effect::WritesArguments),
            stem => arithmetic(stem).map_or_else(|| call(Effect::Pure), Op::Binary),
        });
    }
    Some(match name.strip_prefix("__nv_") {
        Some(_) if takes_pointers => call(Effect::WritesArguments),
        Some(stem) => arithmetic(stem).map_or_else(|| call(Effect::Pure), Op::Binary),
        None if matches!(name, "vprintf" | "__assertfail" | "malloc" | "free") => {
            call(Effect::Unpredictable)
        }
        None => call(Effect::Anything),
    })
}

/// `width` is that of the result, or of the last operand if there is no result.
pub(super) fn assembly(text: &str, pointer_comes_first: bool, operands: usize, width: Width) -> Op {
    let text = text.trim_start_matches(|c: char| c == '{' || c.is_whitespace());
    let mentions = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let plain_access = pointer_comes_first && text.matches(';').count() <= 1 && !text.contains('+');
    let effect = match text.split('.').next() {
        Some("ld") if plain_access && operands == 1 => return Op::Load(width),
        Some("st") if plain_access && operands == 2 => return Op::Store(width),
        Some("atom" | "red") if plain_access => return Op::Atomic { width, combines: None },
        _ if mentions(&["tex.", "tld4.", "suld."]) => Effect::Unpredictable,
        _ if text.contains('[') => Effect::Anything,
        _ if mentions(&["shfl.", "vote.", "match.", "redux.", "mma.", "bar.", "barrier."]) => {
            Effect::Warp
        }
        _ if mentions(&["%", "activemask", ".cc", "addc", "subc", "madc"]) => Effect::Unpredictable,
        _ => Effect::Pure,
    };
    Op::Call { name: "asm".to_owned(), effect }
}

fn nvvm(name: &str, takes_pointers: bool, width: Width) -> Result<Op, Effect> {
    if let Some(register) = name.strip_prefix("read.ptx.sreg.") {
        return special_register(register).ok_or(Effect::Unpredictable);
    }
    let whole_block = name.starts_with("barrier0")
        || name.starts_with("barrier.cta.") && name.ends_with(".all") && !name.contains("arrive");
    match name.split('.').next().unwrap_or_default() {
        _ if whole_block => Ok(Op::Barrier),
        "ldg" | "ldu" => Ok(Op::Load(width)),
        "atomic" => {
            Ok(Op::Atomic { width, combines: name.contains(".add.").then_some(Binary::Add) })
        }
        "wmma" | "ldmatrix" if name.contains("ld") || name.contains(".load.") => {
            Err(Effect::ReadsArguments)
        }
        "isspacep" => Err(Effect::Unpredictable),
        _ if takes_pointers => Err(Effect::WritesArguments),
        "shfl" | "vote" | "match" | "redux" | "bar" | "barrier" | "wmma" | "mma" => {
            Err(Effect::Warp)
        }
        "sust" => Err(Effect::Anything),
        "tex" | "tld4" | "suld" | "activemask" | "membar" | "fence" => Err(Effect::Unpredictable),
        _ => Err(Effect::Pure),
    }
}

fn special_register(register: &str) -> Option<Op> {
    let (vector, axis) = match register.split_once('.') {
        None if register == "warpsize" => return Some(Op::Int(32)),
        None if register == "laneid" => return Some(Op::Builtin(Builtin::Lane)),
        parts => parts?,
    };
    let axis = ["x", "y", "z"].iter().position(|&name| name == axis)?;
    Some(Op::Builtin(match vector {
        "tid" => Builtin::ThreadIdx(axis),
        "ctaid" => Builtin::BlockIdx(axis),
        "ntid" => Builtin::BlockDim(axis),
        "nctaid" => Builtin::GridDim(axis),
        _ => return None,
    }))
}

fn arithmetic(stem: &str) -> Option<Binary> {
    Some(match stem {
        "min" | "llmin" | "smin" | "fmin" | "fminf" | "minnum" => Binary::Min { signed: true },
        "max" | "llmax" | "smax" | "fmax" | "fmaxf" | "maxnum" => Binary::Max { signed: true },
        "umin" | "ullmin" => Binary::Min { signed: false },
        "umax" | "ullmax" => Binary::Max { signed: false },
        "mul24" | "umul24" | "fmul_rn" | "dmul_rn" => Binary::Mul,
        "fadd_rn" | "dadd_rn" => Binary::Add,
        _ => return None,
    })
}
