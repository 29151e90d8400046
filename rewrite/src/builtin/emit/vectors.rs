//! The helpers through which new code loads and stores neighbouring values at once.

use super::{Code, Draft};

/// The widest load or store.
pub(crate) const VECTOR_BYTES: i64 = 16;

/// As [`Vectors::load_existing`], through CUDA's own `float2` or `float4`.
pub(crate) fn load_floats(draft: &Draft<'_>, width: usize) -> String {
    let ty = format!("float{width}");
    let name = draft.names.global(&[&format!("load_{ty}")]);
    let [to, from, nth, whole, test, exists] =
        ["to", "from", "e", "whole", "Test", "exists"].map(|wish| draft.names.in_helper(&[wish]));
    let mut at_once =
        Code::from_iter([format!("const {ty} {whole} = *reinterpret_cast<const {ty}*>({from});")]);
    for (position, field) in ["x", "y", "z", "w"][..width].iter().enumerate() {
        at_once.line(format!("{to}[{position}] = {whole}.{field};"));
    }
    at_once.line("return;");
    let mut body = Code::default();
    let is_aligned = format!("reinterpret_cast<size_t>({from}) % sizeof({ty}) == 0");
    body.block(format!("if ({exists}({}) && {is_aligned})", width - 1), at_once);
    let each = format!("{to}[{nth}] = {exists}({nth}) ? {from}[{nth}] : 0.0f;");
    body.unrolled(&nth, &width.to_string(), Code::from_iter([each]));
    let mut code = Code::default();
    code.gap()
        .line("// Reads neighbouring values, at once if it can. Those that do not exist are zero.");
    code.line(format!("template <typename {test}>"));
    let head = format!("void {name}(float* {to}, const float* {from}, {test} {exists})");
    code.block(format!("static __device__ __forceinline__ {head}"), body);
    draft.helper(code);
    name
}

/// Declares the vector type at once, and each function when asked for it.
pub(crate) struct Vectors<'a> {
    draft: &'a Draft<'a>,
    /// The constant that holds the number of values in a vector.
    width: String,
    /// `Vector<T>`
    ty: String,
    /// `T`, `to`, `from`, `values` and `e`, unless macros have those names.
    words: [String; 5],
}

impl<'a> Vectors<'a> {
    pub(crate) fn declare(draft: &'a Draft<'a>, width: &str) -> Self {
        let name = draft.names.global(&["Vector", "Packet", "AlignedValues"]);
        let words = ["T", "to", "from", "values", "e"].map(|wish| draft.names.in_helper(&[wish]));
        let [element, _, _, values, _] = &words;
        let mut code = Code::default();
        code.gap();
        let mut size = format!("sizeof({element})");
        if draft.analysis.kernel.is_template {
            code.line("// The lowest bit of the size is a valid alignment for any type.");
            size = format!("({size} & -{size})");
        }
        code.line(format!("template <typename {element}>")).lambda(
            format!("struct alignas({size} * {width}) {name}"),
            Code::from_iter([format!("{element} {values}[{width}];")]),
        );
        draft.helper(code);
        Self { draft, width: width.to_owned(), ty: format!("{name}<{element}>"), words }
    }

    /// `bool (const T* from)`
    pub(crate) fn alignment_test(&self) -> String {
        let [element, _, from, ..] = &self.words;
        let name = self.draft.names.global(&["is_aligned", "is_vector_aligned"]);
        let body = format!("return reinterpret_cast<size_t>({from}) % alignof({}) == 0;", self.ty);
        self.function(format!("bool {name}(const {element}* {from})"), Code::from_iter([body]));
        name
    }

    /// `void (T* to, const T* from, Test exists)`, for any address. The values for which
    /// `exists(position)` holds must come first.
    pub(crate) fn load_existing(&self) -> String {
        let [element, to, from, _, nth] = &self.words;
        let (is_aligned, name) = (self.alignment_test(), self.draft.names.global(&["load_run"]));
        let [test, exists] = ["Test", "exists"].map(|wish| self.draft.names.in_helper(&[wish]));
        let (mut body, mut whole) = (Code::default(), self.load_body());
        whole.line("return;");
        body.block(format!("if ({exists}({} - 1) && {is_aligned}({from}))", self.width), whole);
        let each = format!("{to}[{nth}] = {exists}({nth}) ? {from}[{nth}] : {element}();");
        body.unrolled(nth, &self.width, Code::from_iter([each]));
        let mut code = Code::default();
        code.gap().line(
            "// Reads neighbouring values, at once if it can. Those that do not exist are zero.",
        );
        code.line(format!("template <typename {element}, typename {test}>"));
        let head = self.copy_head(&name, &format!(", {test} {exists}"));
        code.block(format!("static __device__ __forceinline__ {head}"), body);
        self.draft.helper(code);
        name
    }

    fn load_body(&self) -> Code {
        let ([_, to, from, values, nth], ty) = (&self.words, &self.ty);
        let whole = self.draft.names.in_helper(&["whole"]);
        let mut code = Code::from_iter([format!(
            "const {ty} {whole} = *reinterpret_cast<const {ty}*>({from});"
        )]);
        let each = format!("{to}[{nth}] = {whole}.{values}[{nth}];");
        code.unrolled(nth, &self.width, Code::from_iter([each]));
        code
    }

    fn copy_head(&self, name: &str, more: &str) -> String {
        let [element, to, from, ..] = &self.words;
        format!("void {name}({element}* {to}, const {element}* {from}{more})")
    }

    fn function(&self, head: String, body: Code) {
        let mut code = Code::default();
        code.gap();
        code.line(format!("template <typename {}>", self.words[0]));
        code.block(format!("static __device__ __forceinline__ {head}"), body);
        self.draft.helper(code);
    }
}
