//! Which bytes of a parameter a kernel reads. The rest may be a struct's padding.

use std::ops::Range;

/// `None` if the parameter is reached in some other way than by plain loads.
pub fn parameter_bytes_read(ptx: &str, symbol: &str, position: usize) -> Option<Vec<Range<usize>>> {
    let name = format!("{symbol}_param_{position}");
    let body =
        ptx.split_once(&format!(".entry {symbol}("))?.1.split(".entry ").next()?.split_once('{')?.1;
    let mut read = Vec::new();
    for line in body.lines().filter(|line| words(line).any(|word| word == name)) {
        let (opcode, operands) =
            line.trim().strip_prefix("ld.param")?.split_once(char::is_whitespace)?;
        let bytes = opcode.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok()? / 8;
        let (registers, address) = operands.split_once('[')?;
        let start =
            address.split(']').next()?.split_once('+').map_or(Some(0), |it| it.1.parse().ok())?;
        // A vector load may fetch padding along, into a register that nothing uses.
        let is_used = |(_, register): &(usize, &str)| {
            words(body).filter(|word| word == register).nth(1).is_some()
        };
        read.extend(
            words(registers)
                .enumerate()
                .filter(is_used)
                .map(|(at, _)| start + at * bytes..start + (at + 1) * bytes),
        );
    }
    Some(read)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"_%$".contains(c)).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_unused_register_reads_nothing_and_a_taken_address_may_read_all() {
        let ptx = ".entry k(.param .b8 k_param_0[16], .param .b8 k_param_1[16])\n{\n\
            ld.param.v2.u32 {%r1, %r2}, [k_param_0+8];\nld.param.u64 %rd1, [k_param_0];\n\
            mov.b64 %rd2, k_param_1;\nst.u32 [%rd1], %r1;\n}";
        assert_eq!(
            [0, 1].map(|at| super::parameter_bytes_read(ptx, "k", at)),
            [Some(vec![8..12, 0..8]), None]
        );
    }
}
