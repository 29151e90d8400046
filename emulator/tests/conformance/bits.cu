#include "harness.cuh"

KERNEL(bits_logic_and_shifts) {
    u16 a = t.a, b = t.b;
    u32 by = t.c & 1 ? t.d : t.d % 70;
    t.put(t.a & t.b), t.put(t.a | t.b), t.put(t.a ^ t.b), t.put(~t.a);
    t.put(t.A & t.B), t.put(t.A | t.B), t.put(t.A ^ t.B), t.put(~t.A);
    OP2("xor.b16", h, "h"(a), "h"(b))
    OP1("not.b16", h, "h"(a))
    OP1("cnot.b32", r, "r"(t.a))
    PTX("lop3.b32 %0, %1, %2, %3, 0xca;", r, "r"(t.a), "r"(t.b), "r"(t.c))
    PTX("lop3.b32 %0, %1, %2, %3, 0x1b;", r, "r"(t.a), "r"(t.b), "r"(t.c))
    OP2("shl.b16", h, "h"(a), "r"(by % 70))
    OP2("shr.u16", h, "h"(a), "r"(by % 70))
    OP2("shr.s16", h, "h"(a), "r"(by % 70))
    OP2("shl.b32", r, "r"(t.a), "r"(by))
    OP2("shr.u32", r, "r"(t.a), "r"(by))
    OP2("shr.s32", r, "r"(t.a), "r"(by))
    OP2("shl.b64", l, "l"(t.A), "r"(by))
    OP2("shr.u64", l, "l"(t.A), "r"(by))
    OP2("shr.s64", l, "l"(t.A), "r"(by))
    OP3("shf.l.wrap.b32", r, "r"(t.a), "r"(t.b), "r"(by))
    OP3("shf.r.wrap.b32", r, "r"(t.a), "r"(t.b), "r"(by))
    OP3("shf.l.clamp.b32", r, "r"(t.a), "r"(t.b), "r"(by))
    OP3("shf.r.clamp.b32", r, "r"(t.a), "r"(t.b), "r"(by))
}

KERNEL(bits_counts) {
    u32 word = int(t.a) >> (t.c & 31);
    u64 wide = i64(t.A) >> (t.c & 63);
    t.put(__popc(word)), t.put(__popcll(wide)), t.put(__clz(word)), t.put(__clzll(wide));
    t.put(__brev(word)), t.put(__brevll(wide)), t.put(__ffs(word)), t.put(__ffsll(wide));
    OP1("bfind.u32", r, "r"(word))
    OP1("bfind.s32", r, "r"(word))
    OP1("bfind.u64", r, "l"(wide))
    OP1("bfind.s64", r, "l"(wide))
    OP1("bfind.shiftamt.u32", r, "r"(word))
    OP1("bfind.shiftamt.s64", r, "l"(wide))
    t.put(__fns(t.a, t.b & 31, int(t.d % 9) - 4));
}

KERNEL(bits_fields) {
    u32 start = t.c % 72, length = t.d % 72;
    OP3("bfe.u32", r, "r"(t.a), "r"(start), "r"(length))
    OP3("bfe.s32", r, "r"(t.a), "r"(start), "r"(length))
    OP3("bfe.u64", l, "l"(t.A), "r"(start), "r"(length))
    OP3("bfe.s64", l, "l"(t.A), "r"(start), "r"(length))
    OP4("bfi.b32", r, "r"(t.a), "r"(t.b), "r"(start), "r"(length))
    OP4("bfi.b64", l, "l"(t.A), "l"(t.B), "r"(start), "r"(length))
    OP2("bmsk.clamp.b32", r, "r"(start), "r"(length))
    OP2("bmsk.wrap.b32", r, "r"(start), "r"(length))
#define PERMUTE(mode) OP3("prmt.b32" mode, r, "r"(t.a), "r"(t.b), "r"(t.c))
    PERMUTE("") PERMUTE(".f4e") PERMUTE(".b4e") PERMUTE(".rc8") PERMUTE(".ecl") PERMUTE(".ecr") PERMUTE(".rc16")
    PTX("{ .reg .b16 p, q, s, u; mov.b64 {p, q, s, u}, %1; mov.b64 %0, {u, p, s, q}; }", l, "l"(t.A))
    PTX("{ .reg .b16 p, q; mov.b32 {p, q}, %1; mov.b32 %0, {q, p}; }", r, "r"(t.a))
    PTX("{ .reg .b32 p, q; mov.b64 {p, q}, %1; mov.b64 %0, {q, p}; }", l, "l"(t.A))
}
