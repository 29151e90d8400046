//! Source positions, variable names and field names, from LLVM's debug information.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::ptr;

use inkwell::context::ContextRef;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::LLVMMetadataKind::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMMetadataRef, LLVMValueRef};

use super::node::{Node, text};
use crate::ir::Place;

const TAG_ARRAY: u16 = 0x01;
const TAG_MEMBER: u16 = 0x0d;
const TAG_POINTER: u16 = 0x0f;
const TAG_REFERENCE: u16 = 0x10;
const TAG_INHERITANCE: u16 = 0x1c;
/// Among the operands of a variable or a type, those that name other types start here.
const FIRST_TYPE_OPERAND: usize = 3;

/// A metadata node of a live module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Metadata<'m>(LLVMMetadataRef, PhantomData<&'m ()>);

/// Says that a source variable holds a value from here on, or lives at an address.
pub(super) struct Binding<'m> {
    pub value: Node<'m>,
    pub variable: Metadata<'m>,
    /// The inlined call that the variable belongs to.
    pub call: Option<Metadata<'m>>,
}

pub(super) struct DebugInfo<'m> {
    context: LLVMContextRef,
    toolkit: Option<&'m Path>,
    subprogram: Option<Metadata<'m>>,
    files: HashMap<Metadata<'m>, SourceFile>,
    kernel_file: PathBuf,
}

#[derive(Clone, Copy)]
struct SourceFile {
    holds_kernel: bool,
    in_toolkit: bool,
    /// clang makes `threadIdx.x` a call into this file, though it is the caller who reads it.
    holds_builtins: bool,
}

impl<'m> Metadata<'m> {
    fn new(raw: LLVMMetadataRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    fn kind(self) -> LLVMMetadataKind {
        // SAFETY: the node is live.
        unsafe { LLVMGetMetadataKind(self.0) }
    }

    fn is_type(self) -> bool {
        matches!(self.kind(), LLVMDIDerivedTypeMetadataKind | LLVMDICompositeTypeMetadataKind)
    }

    fn location_of(node: Node<'m>) -> Option<Self> {
        node.instruction_opcode()?;
        // SAFETY: the node is an instruction.
        Self::new(unsafe { LLVMInstructionGetDebugLoc(node.0) })
    }

    /// A location, then the calls that it was inlined through, innermost first.
    fn frames(self) -> impl Iterator<Item = Self> {
        let first = matches!(self.kind(), LLVMDILocationMetadataKind).then_some(self);
        // SAFETY: each frame is a location.
        std::iter::successors(first, |at| Self::new(unsafe { LLVMDILocationGetInlinedAt(at.0) }))
    }
}

impl<'m> DebugInfo<'m> {
    pub(super) fn new(
        context: ContextRef<'m>,
        kernel: Node<'m>,
        toolkit: Option<&'m Path>,
    ) -> Self {
        // SAFETY: the node is checked to be a function.
        let subprogram = kernel.function_name().map(|_| unsafe { LLVMGetSubprogram(kernel.0) });
        let subprogram = subprogram.and_then(Metadata::new);
        // SAFETY: a subprogram is a scope.
        let file = subprogram.and_then(|it| Metadata::new(unsafe { LLVMDIScopeGetFile(it.0) }));
        let kernel_file = file.map(file_path).unwrap_or_default();
        Self { context: context.raw(), toolkit, subprogram, files: HashMap::new(), kernel_file }
    }

    pub(super) fn kernel_file(&self) -> &Path {
        &self.kernel_file
    }

    /// The kernel's name, without template arguments, and its line.
    pub(super) fn kernel_name_and_line(&self) -> Option<(String, u32)> {
        let subprogram = self.subprogram?;
        let name = self.first_string(subprogram)?;
        // SAFETY: the node is a subprogram.
        let line = unsafe { LLVMDISubprogramGetLine(subprogram.0) };
        Some((name.split('<').next()?.to_owned(), line))
    }

    pub(super) fn place(&mut self, instruction: Node<'m>) -> Place {
        Metadata::location_of(instruction).map(|at| self.place_of(at)).unwrap_or_default()
    }

    /// For the branch that ends an iteration: the loop's place, and whether it asks to be unrolled.
    pub(super) fn loop_of(&mut self, branch: Node<'m>) -> Option<(Place, bool)> {
        branch.instruction_opcode()?;
        // SAFETY: the node is an instruction, and a null attachment is not converted.
        let attached = unsafe {
            let kind = LLVMGetMDKindIDInContext(self.context, c"llvm.loop".as_ptr(), 9);
            let value = LLVMGetMetadata(branch.0, kind);
            Metadata::new(if value.is_null() {
                ptr::null_mut()
            } else {
                LLVMValueAsMetadata(value)
            })?
        };
        let entries: Vec<_> = self.operands(attached).into_iter().flatten().collect();
        let start = entries.iter().find(|entry| entry.frames().next().is_some())?;
        let unrolled = entries.iter().filter_map(|&entry| self.first_string(entry)).any(|option| {
            option.starts_with("llvm.loop.unroll.") && option != "llvm.loop.unroll.disable"
        });
        Some((self.place_of(*start), unrolled))
    }

    /// The bindings of the user's whole variables that stand just before an instruction.
    pub(super) fn bindings(&mut self, instruction: Node<'m>) -> Vec<Binding<'m>> {
        let mut bindings = Vec::new();
        for (value, variable, at) in records(instruction) {
            if !self.place_of(at).in_toolkit {
                bindings.push(Binding { value, variable, call: at.frames().nth(1) });
            }
        }
        bindings
    }

    /// Whether a value is computed inside an inlined call, and not merely handed to it.
    pub(super) fn computed_in(value: Node<'m>, call: Metadata<'m>) -> bool {
        match Metadata::location_of(value) {
            Some(at) => at.frames().any(|frame| frame == call),
            None => value.incoming_blocks().is_some() || value.allocated_type().is_some(),
        }
    }

    /// The name of a variable, a member or a function.
    pub(super) fn first_string(&self, node: Metadata<'m>) -> Option<String> {
        let mut operands = self.operands(node).into_iter().flatten();
        let string = operands.find(|operand| matches!(operand.kind(), LLVMMDStringMetadataKind))?;
        // SAFETY: the operand is a string.
        Some(unsafe {
            text(|length| LLVMGetMDString(LLVMMetadataAsValue(self.context, string.0), length))
        })
    }

    pub(super) fn global_name(&self, global: Node<'m>) -> Option<String> {
        global.global_type()?;
        let mut count = 0;
        // SAFETY: the node is a global; entries are read below `count`, then freed once.
        let attached: Vec<_> = unsafe {
            let entries = LLVMGlobalCopyAllMetadata(global.0, &mut count);
            let read = |index| Metadata::new(LLVMValueMetadataEntriesGetMetadata(entries, index));
            let attached = (0..count as u32).filter_map(read).collect();
            LLVMDisposeValueMetadataEntries(entries);
            attached
        };
        let expression = attached
            .into_iter()
            .find(|node| matches!(node.kind(), LLVMDIGlobalVariableExpressionMetadataKind))?;
        self.first_string((*self.operands(expression).first()?)?)
    }

    /// The byte offset and path of each field of a struct variable.
    pub(super) fn fields(&self, variable: Metadata<'m>) -> Vec<(i128, String)> {
        let mut fields = Vec::new();
        self.collect_fields(variable, 0, "", 0, &mut fields);
        fields
    }

    fn collect_fields(
        &self,
        typed: Metadata<'m>,
        offset: i128,
        path: &str,
        depth: u32,
        fields: &mut Vec<(i128, String)>,
    ) {
        let Some(members) = self.members(typed).filter(|_| depth < 8) else {
            return fields.push((offset, path.to_owned()));
        };
        for member in members.into_iter().filter(|member| member.is_type()) {
            // SAFETY: the member is a type node.
            let (tag, bits, size) = unsafe {
                let size = LLVMDITypeGetSizeInBits(member.0);
                (LLVMGetDINodeTag(member.0), LLVMDITypeGetOffsetInBits(member.0), size)
            };
            let path = match (tag, self.first_string(member)) {
                (TAG_MEMBER, Some(name)) if size > 0 => format!("{path}.{name}"),
                (TAG_MEMBER | TAG_INHERITANCE, None) => path.to_owned(),
                _ => continue,
            };
            self.collect_fields(member, offset + i128::from(bits / 8), &path, depth + 1, fields);
        }
    }

    /// The members of the struct that a variable or a member holds, behind any typedefs.
    fn members(&self, typed: Metadata<'m>) -> Option<Vec<Metadata<'m>>> {
        let inner = |node| self.operands(node).into_iter().skip(FIRST_TYPE_OPERAND).flatten();
        let mut types = std::iter::successors(Some(typed), |&it| inner(it).find(|it| it.is_type()));
        // SAFETY: every node after the first is a type.
        let tag = |node: Metadata| unsafe { LLVMGetDINodeTag(node.0) };
        let end = types.by_ref().skip(1).take(32).find(|&node| {
            matches!(node.kind(), LLVMDICompositeTypeMetadataKind)
                || matches!(tag(node), TAG_POINTER | TAG_REFERENCE)
        })?;
        if matches!(tag(end), TAG_ARRAY | TAG_POINTER | TAG_REFERENCE) {
            return None;
        }
        let list = inner(end).find(|node| matches!(node.kind(), LLVMMDTupleMetadataKind))?;
        let members: Vec<_> = self.operands(list).into_iter().flatten().collect();
        members.iter().any(|member| member.is_type()).then_some(members)
    }

    fn operands(&self, node: Metadata<'m>) -> Vec<Option<Metadata<'m>>> {
        // SAFETY: only a node with operands is asked for them, into a buffer of their number.
        unsafe {
            let value = LLVMMetadataAsValue(self.context, node.0);
            if LLVMIsAMDNode(value).is_null() || !LLVMIsAValueAsMetadata(value).is_null() {
                return Vec::new();
            }
            let mut operands = vec![ptr::null_mut(); LLVMGetMDNodeNumOperands(value) as usize];
            LLVMGetMDNodeOperands(value, operands.as_mut_ptr());
            let convert = |operand: LLVMValueRef| {
                (!operand.is_null()).then(|| Metadata(LLVMValueAsMetadata(operand), PhantomData))
            };
            operands.into_iter().map(convert).collect()
        }
    }

    fn place_of(&mut self, location: Metadata<'m>) -> Place {
        let mut place = Place::default();
        let mut is_innermost = true;
        for frame in location.frames() {
            // SAFETY: the frame is a location, and a location has a scope.
            let (line, column, file) = unsafe {
                let file = LLVMDIScopeGetFile(LLVMDILocationGetScope(frame.0));
                (LLVMDILocationGetLine(frame.0), LLVMDILocationGetColumn(frame.0), file)
            };
            let Some(file) = Metadata::new(file).map(|file| self.source_file(file)) else {
                continue;
            };
            if !file.holds_builtins && std::mem::take(&mut is_innermost) {
                place.in_toolkit = file.in_toolkit && !file.holds_kernel;
            }
            if file.holds_kernel && place.line == 0 {
                (place.line, place.column) = (line, column);
            }
            place.kernel_line = line;
        }
        if place.line == 0 {
            place.line = place.kernel_line;
        }
        place
    }

    fn source_file(&mut self, file: Metadata<'m>) -> SourceFile {
        *self.files.entry(file).or_insert_with(|| {
            let path = file_path(file);
            let in_toolkit =
                self.toolkit.is_some_and(|root| path.starts_with(root.join("include")))
                    || [
                        "/lib/clang/",
                        "/include/c++/",
                        "/warpsmith/clang-",
                        "/warpsmith/library-headers/",
                    ]
                    .iter()
                    .any(|part| path.to_string_lossy().contains(part));
            let holds_builtins = path.ends_with("__clang_cuda_builtin_vars.h");
            SourceFile { holds_kernel: path == self.kernel_file, in_toolkit, holds_builtins }
        })
    }
}

fn file_path(file: Metadata<'_>) -> PathBuf {
    // SAFETY: callers pass what `LLVMDIScopeGetFile` returned.
    let (directory, name) = unsafe {
        let directory = text(|length| LLVMDIFileGetDirectory(file.0, length));
        (directory, text(|length| LLVMDIFileGetFilename(file.0, length)))
    };
    Path::new(&directory).join(name).components().collect()
}

/// The value, variable and location of each debug record that describes a whole variable.
fn records<'m>(instruction: Node<'m>) -> Vec<(Node<'m>, Metadata<'m>, Metadata<'m>)> {
    let mut found = Vec::new();
    if instruction.instruction_opcode().is_none() {
        return found;
    }
    // SAFETY: the node is an instruction, and labels are not asked for a variable.
    unsafe {
        let context = LLVMGetTypeContext(LLVMTypeOf(instruction.0));
        let mut record = LLVMGetFirstDbgRecord(instruction.0);
        while !record.is_null() {
            if !matches!(
                LLVMDbgRecordGetKind(record),
                inkwell::llvm_sys::LLVMDbgRecordKind::LLVMDbgRecordLabel
            ) && is_whole_variable(context, LLVMDbgVariableRecordGetExpression(record))
                && let value = LLVMDbgVariableRecordGetValue(record, 0)
                && !value.is_null()
                && let Some(variable) = Metadata::new(LLVMDbgVariableRecordGetVariable(record))
                && let Some(at) = Metadata::new(LLVMDbgRecordGetDebugLoc(record))
            {
                found.push((Node::from_raw(value), variable, at));
            }
            record = LLVMGetNextDbgRecord(record);
        }
    }
    found
}

/// Whether a debug expression leaves its value alone, apart from naming an address space.
///
/// # Safety
/// `expression` must be a live node of `context`.
unsafe fn is_whole_variable(context: LLVMContextRef, expression: LLVMMetadataRef) -> bool {
    // SAFETY: the caller's promise; the printed text is ours to free. The C interface has no
    // other way to read an expression.
    unsafe {
        let printed = LLVMPrintValueToString(LLVMMetadataAsValue(context, expression));
        let text = std::ffi::CStr::from_ptr(printed).to_string_lossy();
        let whole = text.ends_with("()") || text.ends_with("DW_OP_xderef)");
        LLVMDisposeMessage(printed);
        whole
    }
}
