//! Read-only views of LLVM values, for what inkwell's wrappers leave out or panic on: constant
//! expressions, metadata operands, switch cases and debug records.
//!
//! Every handle borrows from a live module, and each method checks the class of its value before
//! it calls a function that LLVM defines for that class only.

use std::ffi::c_char;
use std::marker::PhantomData;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMTypeRef, LLVMValueRef};
use inkwell::llvm_sys::target::{LLVMABISizeOfType, LLVMOffsetOfElement, LLVMStoreSizeOfType};
use inkwell::llvm_sys::{
    LLVMAtomicRMWBinOp, LLVMIntPredicate, LLVMOpcode, LLVMRealPredicate, LLVMTypeKind,
};
use inkwell::targets::TargetData;
use inkwell::values::AsValueRef;

use crate::ir::Type;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Node<'m>(pub(super) LLVMValueRef, PhantomData<&'m ()>);

#[derive(Clone, Copy)]
pub(super) struct NodeType<'m>(LLVMTypeRef, PhantomData<&'m ()>);

/// Defines a method that answers `None` unless the value is of the class that `$is_a` tests for.
macro_rules! for_class {
    ($name:ident -> $answer:ty, $is_a:ident, |$raw:ident| $read:expr) => {
        pub(super) fn $name(self) -> Option<$answer> {
            let $raw = self.0;
            // SAFETY: the value is live, and is of the class that the read needs.
            unsafe { if $is_a($raw).is_null() { None } else { Some($read) } }
        }
    };
}

/// Copies a string that LLVM returns as a pointer and a length.
///
/// # Safety
/// `read` must return null, or a pointer to as many bytes as it stores in its argument.
pub(super) unsafe fn text<L: Default + TryInto<usize>>(
    read: impl FnOnce(&mut L) -> *const c_char,
) -> String {
    let mut length = L::default();
    let start = read(&mut length);
    if start.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    let bytes = unsafe { std::slice::from_raw_parts(start.cast(), length.try_into().unwrap_or(0)) };
    String::from_utf8_lossy(bytes).into_owned()
}

impl<'m> Node<'m> {
    pub(super) fn of(value: impl AsValueRef + 'm) -> Self {
        Self(value.as_value_ref(), PhantomData)
    }

    /// # Safety
    /// `raw` must be a value of a module that lives for `'m`.
    pub(super) unsafe fn from_raw(raw: LLVMValueRef) -> Self {
        Self(raw, PhantomData)
    }

    pub(super) fn name(self) -> String {
        // SAFETY: any value may be asked for its name.
        unsafe { text(|length| LLVMGetValueName2(self.0, length)) }
    }

    pub(super) fn ty(self) -> NodeType<'m> {
        // SAFETY: any value has a type.
        NodeType(unsafe { LLVMTypeOf(self.0) }, PhantomData)
    }

    /// Of an instruction or a constant expression.
    pub(super) fn opcode(self) -> Option<LLVMOpcode> {
        self.instruction_opcode().or(self.constant_opcode())
    }

    pub(super) fn operands(self) -> Vec<Self> {
        self.user_operands().unwrap_or_default()
    }

    pub(super) fn is_undefined(self) -> bool {
        // SAFETY: any value may be asked.
        unsafe { LLVMIsUndef(self.0) != 0 }
    }

    /// A constant as LLVM prints it, after its type. `None` for what is undefined or a null pointer.
    pub(super) fn literal(self) -> Option<String> {
        if self.function_name().is_some() {
            return Some(self.name());
        }
        // SAFETY: any value may be asked what it is, and the printed text is ours to free.
        unsafe {
            if LLVMIsAConstant(self.0).is_null()
                || self.is_undefined()
                || !LLVMIsAConstantPointerNull(self.0).is_null()
            {
                return None;
            }
            let printed = LLVMPrintValueToString(self.0);
            let text = std::ffi::CStr::from_ptr(printed).to_string_lossy().into_owned();
            LLVMDisposeMessage(printed);
            Some(text.split_once(' ')?.1.to_owned())
        }
    }

    /// For a `getelementptr`: the type that its first index steps over.
    pub(super) fn indexed_type(self) -> Option<NodeType<'m>> {
        (self.opcode()? == LLVMOpcode::LLVMGetElementPtr)
            // SAFETY: the opcode was checked.
            .then(|| NodeType(unsafe { LLVMGetGEPSourceElementType(self.0) }, PhantomData))
    }

    /// For an `insertvalue` or an `extractvalue`: the field's number at each level.
    pub(super) fn field_path(self) -> Option<Vec<u32>> {
        use LLVMOpcode::{LLVMExtractValue, LLVMInsertValue};
        // SAFETY: the opcode is checked first, and both have at least one index.
        matches!(self.instruction_opcode()?, LLVMExtractValue | LLVMInsertValue).then(|| unsafe {
            let count = LLVMGetNumIndices(self.0) as usize;
            std::slice::from_raw_parts(LLVMGetIndices(self.0), count).to_vec()
        })
    }

    pub(super) fn integer(self) -> Option<i128> {
        match self.ty().scalar()? {
            Type::Int(1) => self.signed_constant().map(|bit| i128::from(bit != 0)),
            Type::Int(..=64) => self.signed_constant().map(i128::from),
            _ => None,
        }
    }

    pub(super) fn alignment(self) -> u32 {
        self.load_alignment().or(self.store_alignment()).unwrap_or(1)
    }

    for_class!(instruction_opcode -> LLVMOpcode, LLVMIsAInstruction, |raw| LLVMGetInstructionOpcode(raw));
    for_class!(constant_opcode -> LLVMOpcode, LLVMIsAConstantExpr, |raw| LLVMGetConstOpcode(raw));
    for_class!(signed_constant -> i64, LLVMIsAConstantInt, |raw| LLVMConstIntGetSExtValue(raw));
    for_class!(float -> f64, LLVMIsAConstantFP, |raw| LLVMConstRealGetDouble(raw, &mut 0));
    for_class!(load_alignment -> u32, LLVMIsALoadInst, |raw| LLVMGetAlignment(raw));
    for_class!(store_alignment -> u32, LLVMIsAStoreInst, |raw| LLVMGetAlignment(raw));
    for_class!(int_predicate -> LLVMIntPredicate, LLVMIsAICmpInst, |raw| LLVMGetICmpPredicate(raw));
    for_class!(float_predicate -> LLVMRealPredicate, LLVMIsAFCmpInst, |raw| LLVMGetFCmpPredicate(raw));
    for_class!(atomic_operation -> LLVMAtomicRMWBinOp, LLVMIsAAtomicRMWInst, |raw| LLVMGetAtomicRMWBinOp(raw));
    for_class!(function_name -> String, LLVMIsAFunction, |raw| Self::from_raw(raw).name());
    for_class!(assembly -> String, LLVMIsAInlineAsm, |raw| {
        text(|length| LLVMGetInlineAsmAsmString(raw, length))
    });
    for_class!(allocated_type -> NodeType<'m>, LLVMIsAAllocaInst, |raw| {
        NodeType(LLVMGetAllocatedType(raw), PhantomData)
    });
    for_class!(global_type -> NodeType<'m>, LLVMIsAGlobalVariable, |raw| {
        NodeType(LLVMGlobalGetValueType(raw), PhantomData)
    });
    for_class!(global_address_space -> u32, LLVMIsAGlobalVariable, |raw| {
        LLVMGetPointerAddressSpace(LLVMTypeOf(raw))
    });
    for_class!(user_operands -> Vec<Self>, LLVMIsAUser, |raw| {
        let count = LLVMGetNumOperands(raw).unsigned_abs();
        (0..count).map(|index| Self::from_raw(LLVMGetOperand(raw, index))).collect()
    });
    for_class!(incoming_blocks -> Vec<Self>, LLVMIsAPHINode, |raw| {
        let block = |index| LLVMBasicBlockAsValue(LLVMGetIncomingBlock(raw, index));
        (0..LLVMCountIncoming(raw)).map(|index| Self::from_raw(block(index))).collect()
    });
    for_class!(successors -> Vec<Self>, LLVMIsATerminatorInst, |raw| {
        let block = |index| LLVMBasicBlockAsValue(LLVMGetSuccessor(raw, index));
        (0..LLVMGetNumSuccessors(raw)).map(|index| Self::from_raw(block(index))).collect()
    });
    for_class!(case_values -> Vec<Self>, LLVMIsASwitchInst, |raw| {
        let cases = 1..LLVMGetNumSuccessors(raw);
        cases.map(|index| Self::from_raw(LLVMGetSwitchCaseValue(raw, index))).collect()
    });
    for_class!(parent_block -> Self, LLVMIsAInstruction, |raw| {
        Self::from_raw(LLVMBasicBlockAsValue(LLVMGetInstructionParent(raw)))
    });
}

impl<'m> NodeType<'m> {
    fn kind(self) -> LLVMTypeKind {
        // SAFETY: the type is live.
        unsafe { LLVMGetTypeKind(self.0) }
    }

    pub(super) fn scalar(self) -> Option<Type> {
        use LLVMTypeKind::*;
        Some(match self.kind() {
            // SAFETY: the kind was checked.
            LLVMIntegerTypeKind => Type::Int(unsafe { LLVMGetIntTypeWidth(self.0) }),
            LLVMHalfTypeKind | LLVMBFloatTypeKind => Type::Float(16),
            LLVMFloatTypeKind => Type::Float(32),
            LLVMDoubleTypeKind => Type::Float(64),
            LLVMPointerTypeKind => Type::Pointer,
            LLVMVoidTypeKind => Type::Void,
            _ => return None,
        })
    }

    /// The distance between neighbours in an array; 0 for a type without a size.
    pub(super) fn bytes(self, layout: &TargetData) -> u64 {
        // SAFETY: only a sized type is measured.
        unsafe {
            if LLVMTypeIsSized(self.0) == 0 {
                0
            } else {
                LLVMABISizeOfType(layout.as_mut_ptr(), self.0)
            }
        }
    }

    /// The bytes that a load or a store of this type touches.
    pub(super) fn stored_bytes(self, layout: &TargetData) -> u64 {
        // SAFETY: only a sized type is measured.
        unsafe {
            if LLVMTypeIsSized(self.0) == 0 {
                0
            } else {
                LLVMStoreSizeOfType(layout.as_mut_ptr(), self.0)
            }
        }
    }

    /// Of an array or a vector.
    pub(super) fn element(self) -> Option<Self> {
        matches!(self.kind(), LLVMTypeKind::LLVMArrayTypeKind | LLVMTypeKind::LLVMVectorTypeKind)
            // SAFETY: the kind was checked.
            .then(|| Self(unsafe { LLVMGetElementType(self.0) }, PhantomData))
    }

    /// The type and byte offset of a struct's field.
    pub(super) fn field(self, index: u32, layout: &TargetData) -> Option<(Self, u64)> {
        // SAFETY: the kind and the index are checked first.
        unsafe {
            let exists = self.kind() == LLVMTypeKind::LLVMStructTypeKind
                && index < LLVMCountStructElementTypes(self.0);
            exists.then(|| {
                let field = Self(LLVMStructGetTypeAtIndex(self.0, index), PhantomData);
                (field, LLVMOffsetOfElement(layout.as_mut_ptr(), self.0, index))
            })
        }
    }
}
