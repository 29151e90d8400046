//! What a kernel uses but does not define: the values of constants, and whether functions are pure.

use std::collections::HashMap;

use serde_json::Value;
use warpsmith_syntax::Operation;

use super::TypeKind;
use super::dump::{self, Node};
use crate::Request;

/// Each look-up runs clang.
const MAX_LOOKUPS: usize = 12;
const PROBE: &str = "warpsmith_probe";

/// These also count with the suffix `f`.
const PURE_MATH: &str = "abs acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh \
    cospi erf erfc exp exp10 exp2 expm1 fabs fdim fdivide floor fma fmax fmin fmod hypot isfinite \
    isinf isnan labs ldexp lgamma llabs llrint llround log log10 log1p log2 lrint lround max min \
    nearbyint normcdf pow remainder rint round rsqrt signbit sin sinh sinpi sqrt tan tanh tgamma \
    trunc umax umin __cos __exp __exp10 __fdivide __log __log10 __log2 __pow __saturate __sin __tan \
    __brev __clz __clzll __dp4a __ffs __mul24 __popc __popcll __sad __umul24 __usad __hadd __hdiv \
    __hfma __hmax __hmin __hmul __hsub __hadd2 __hfma2 __hmul2 cuCadd cuCmul cuCsub cuCfma cuConj \
    cuCreal cuCimag cuCabs make_cuComplex make_cuFloatComplex make_cuDoubleComplex";
const PURE_PREFIXES: &str = "__fadd_ __fsub_ __fmul_ __fdiv_ __fma_ __fmaf_ __frcp_ __fsqrt_ \
    __dadd_ __dsub_ __dmul_ __ddiv_ __half2 __float2 __double2 __int2 __uint2 __bfloat162 \
    __float_as_ __int_as_ __uint_as_ make_float make_double make_int make_uint make_uchar";
/// What a helper may be made of, besides calls and names. No loops: it has to end on any input.
const PURE_NODES: &str = "CompoundStmt ReturnStmt IfStmt DeclStmt NullStmt BinaryOperator \
    CompoundAssignOperator ConditionalOperator UnaryOperator ParenExpr ImplicitCastExpr \
    CStyleCastExpr CXXStaticCastExpr CXXFunctionalCastExpr IntegerLiteral FloatingLiteral \
    CXXBoolLiteralExpr ConstantExpr MemberExpr InitListExpr ExprWithCleanups \
    MaterializeTemporaryExpr CXXScalarValueInitExpr CallExpr";

pub(super) struct Lookup<'a> {
    request: &'a Request,
    declarations: HashMap<String, Vec<Value>>,
    /// The names being looked up, which ends recursion.
    open: Vec<String>,
}

impl<'a> Lookup<'a> {
    pub(super) fn new(request: &'a Request) -> Self {
        Self { request, declarations: HashMap::new(), open: Vec::new() }
    }

    /// The value of an integer constant, if all constants of that name agree on one.
    pub(super) fn constant(&mut self, name: &str) -> Option<i64> {
        self.visit(name, |this, declarations| {
            let constants = declarations.iter().filter(|declaration| match declaration.kind() {
                "VarDecl" => declaration["type"].string("qualType").starts_with("const "),
                kind => kind == "EnumConstantDecl",
            });
            let mut values = constants.map(|constant| this.evaluate(constant.child(0)));
            let first = values.next()??;
            values.all(|value| value == Some(first)).then_some(first)
        })
    }

    /// Whether every function of that name is pure.
    pub(super) fn is_pure(&mut self, name: &str) -> bool {
        let is_math = |name| PURE_MATH.split(' ').any(|known| known == name);
        if is_math(name)
            || name.strip_suffix('f').is_some_and(is_math)
            || PURE_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
            || ["__builtin_inf", "__builtin_huge_val"].iter().any(|start| name.starts_with(start))
        {
            return true;
        }
        if ["__", "atomic", "printf", "operator"].iter().any(|start| name.starts_with(start)) {
            return false;
        }
        let verdict = self.visit(name, |this, declarations| {
            let functions = declarations.iter().flat_map(|declaration| match declaration.kind() {
                "FunctionTemplateDecl" => declaration.children(),
                _ => std::slice::from_ref(declaration),
            });
            // A template's pattern has no mangled name; its instantiations do.
            let mut defined = functions
                .filter(|node| node.kind() == "FunctionDecl" && node.get("mangledName").is_some())
                .filter_map(|function| Some((function, function.child_of_kind("CompoundStmt")?)))
                .peekable();
            defined.peek()?;
            Some(defined.all(|(function, body)| this.is_pure_function(function, body)))
        });
        verdict == Some(true)
    }

    fn visit<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Self, &[Value]) -> Option<T>,
    ) -> Option<T> {
        if name.is_empty() || name == PROBE || self.open.iter().any(|open| open == name) {
            return None;
        }
        if !self.declarations.contains_key(name) && self.declarations.len() < MAX_LOOKUPS {
            // clang filters by substring, and a short name would match half the standard library.
            let rename = format!("-D{name}={PROBE}");
            let mut found = dump::declarations(self.request, PROBE, &[&rename]).unwrap_or_default();
            found.retain(|declaration| declaration.string("name") == PROBE);
            self.declarations.insert(name.to_owned(), found);
        }
        let declarations = self.declarations.get(name)?.clone();
        self.open.push(name.to_owned());
        let result = read(self, &declarations);
        self.open.pop();
        result
    }

    fn evaluate(&mut self, node: &Value) -> Option<i64> {
        match node.kind() {
            "IntegerLiteral" | "ConstantExpr" => node.string("value").parse().ok(),
            "ImplicitCastExpr" | "ParenExpr" | "InitListExpr" => self.evaluate(node.child(0)),
            "DeclRefExpr" => self.constant(node["referencedDecl"].string("name")),
            "BinaryOperator" => {
                let (left, right) = (self.evaluate(node.child(0))?, self.evaluate(node.child(1))?);
                Operation::binary(node.string("opcode"))?.of_integers(left, right)
            }
            _ => None,
        }
    }

    fn is_pure_function(&mut self, function: &Value, body: &Value) -> bool {
        let parameters = function.children().iter().filter(|node| node.kind() == "ParmVarDecl");
        let mut locals = Vec::new();
        for parameter in parameters {
            let ty = parameter.ty();
            if ty.kind == TypeKind::Reference && !ty.name.starts_with("const ") {
                return false;
            }
            locals.push(parameter.string("id"));
        }
        self.is_pure_code(body, &mut locals)
    }

    fn is_pure_code<'v>(&mut self, node: &'v Value, locals: &mut Vec<&'v str>) -> bool {
        let allowed = match node.kind() {
            "VarDecl" => {
                locals.push(node.string("id"));
                node.get("storageClass").is_none()
            }
            "DeclRefExpr" => {
                let target = &node["referencedDecl"];
                match target.kind() {
                    "FunctionDecl" => return self.is_pure(target.string("name")),
                    "EnumConstantDecl" => true,
                    _ => {
                        locals.contains(&target.string("id")) || node["nonOdrUseReason"].is_string()
                    }
                }
            }
            "CXXConstructExpr" => matches!(node.ty().kind, TypeKind::Toolkit { .. }),
            kind => PURE_NODES.split(' ').any(|known| known == kind),
        };
        let is_data_pointer = node.ty().kind == TypeKind::Pointer
            && !node.string("castKind").contains("Fn")
            && node["castKind"] != "FunctionToPointerDecay";
        allowed
            && !is_data_pointer
            && node.children().iter().all(|child| self.is_pure_code(child, locals))
    }
}
