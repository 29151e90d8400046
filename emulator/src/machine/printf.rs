//! Device `printf` and `assert`.

use std::sync::atomic::Ordering::Relaxed;

use super::interpret::Running;
use super::{Step, Stop};
use crate::FaultKind;
use crate::lanes::{Mask, join, lanes_of};
use crate::program::Instr;
use crate::types::Type;

/// Like the driver's buffer, output is bounded: this much for each resident block.
const MAX_PRINTED_BYTES: usize = 8 << 20;
const MAX_STRING_BYTES: u64 = 1 << 16;
const MAX_WIDTH: usize = 1 << 10;

/// One `%` directive.
#[derive(Default)]
struct Directive {
    flags: String,
    width: usize,
    precision: Option<usize>,
}

impl Running<'_, '_> {
    pub(super) fn printf(&mut self, instr: &Instr, lanes: Mask) -> Step {
        for lane in lanes_of(lanes) {
            let format = self.string(instr, lane, self.pointer(instr, lane, 0))?;
            let (text, count) = self.format(instr, lane, &format)?;
            let findings = &mut self.block.findings;
            if findings.printed_bytes < MAX_PRINTED_BYTES {
                findings.printed_bytes += text.len();
                findings.printed.entry(self.block.ordinal).or_default().push_str(&text);
            }
            instr.defs.iter().for_each(|def| self.warp.rows[def.index()][lane] = count);
        }
        Ok(())
    }

    pub(super) fn assertion_failure(&mut self, instr: &Instr, lane: usize) -> Box<Stop> {
        if let Some(environment) = &self.grid.options.environment {
            environment.has_failed_assertion.store(true, Relaxed);
        }
        match self.string(instr, lane, self.pointer(instr, lane, 0)) {
            Ok(condition) => self.fault(
                FaultKind::Launch,
                instr,
                lane,
                &format!("fails the assertion `{condition}`"),
            ),
            Err(stop) => stop,
        }
    }

    fn pointer(&self, instr: &Instr, lane: usize, index: usize) -> u64 {
        let word = |word: usize| self.warp.rows[instr.uses[2 * index + word].index()][lane];
        join(word(0), word(1))
    }

    fn string(&mut self, instr: &Instr, lane: usize, address: u64) -> Step<String> {
        if address == 0 {
            return Ok("(null)".to_owned());
        }
        let mut bytes = Vec::new();
        for offset in 0..MAX_STRING_BYTES {
            match self.peek(instr, lane, address.wrapping_add(offset), 1)? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The text, and how many arguments it took.
    fn format(&mut self, instr: &Instr, lane: usize, format: &str) -> Step<(String, u32)> {
        let (mut cursor, mut count) = (self.pointer(instr, lane, 1), 0);
        let mut argument = |running: &mut Self, bytes: u32| {
            let address = cursor.wrapping_add(u64::from(bytes) - 1) & !(u64::from(bytes) - 1);
            (cursor, count) = (address.wrapping_add(bytes.into()), count + 1);
            running.peek(instr, lane, address, bytes)
        };
        let (mut text, mut rest) = (String::new(), format);
        while let Some((plain, tail)) = rest.split_once('%') {
            text.push_str(plain);
            rest = tail;
            let mut directive =
                Directive { flags: take(&mut rest, "-+ #0").to_owned(), ..Directive::default() };
            let mut number = |running: &mut Self, rest: &mut &str| match take(rest, "*0123456789") {
                "*" => argument(running, 4).map(|value| value as i32),
                digits => Ok(digits.parse().unwrap_or(0)),
            };
            let width = number(self, &mut rest)?;
            directive.width = (width.unsigned_abs() as usize).min(MAX_WIDTH);
            directive.flags.extend((width < 0).then_some('-'));
            if !take(&mut rest, ".").is_empty() {
                directive.precision =
                    usize::try_from(number(self, &mut rest)?).ok().map(|n| n.min(MAX_WIDTH));
            }
            let bits = match take(&mut rest, "hlzjtL") {
                "" => 32,
                "h" => 16,
                "hh" => 8,
                _ => 64,
            };
            let Some(conversion) = rest.chars().next() else { break };
            rest = &rest[conversion.len_utf8()..];
            text += &match conversion {
                '%' => "%".to_owned(),
                'c' => directive.pad("", &char::from(argument(self, 4)? as u8).to_string(), false),
                'p' => directive.pad("0x", &format!("{:x}", argument(self, 8)?), false),
                's' => {
                    let address = argument(self, 8)?;
                    let string = self.string(instr, lane, address)?;
                    let shown: String =
                        string.chars().take(directive.precision.unwrap_or(usize::MAX)).collect();
                    directive.pad("", &shown, false)
                }
                'd' | 'i' | 'u' | 'o' | 'x' | 'X' => {
                    directive.integer(conversion, argument(self, bits.max(32) / 8)?, bits)
                }
                'f' | 'F' | 'e' | 'E' | 'g' | 'G' => {
                    directive.float(conversion, f64::from_bits(argument(self, 8)?))
                }
                _ => {
                    let what = format!("the printf conversion `%{conversion}`");
                    return Err(Stop::Unsupported { what, location: instr.location }.into());
                }
            };
        }
        Ok((text + rest, count))
    }
}

/// Takes the leading characters that are among `wanted`.
fn take<'a>(text: &mut &'a str, wanted: &str) -> &'a str {
    let (taken, rest) =
        text.split_at(text.find(|character| !wanted.contains(character)).unwrap_or(text.len()));
    *text = rest;
    taken
}

impl Directive {
    fn sign(&self, is_negative: bool) -> &'static str {
        let asked = ["+", " "].into_iter().find(|sign| self.flags.contains(sign));
        if is_negative { "-" } else { asked.unwrap_or("") }
    }

    fn pad(&self, prefix: &str, body: &str, may_use_zeros: bool) -> String {
        let missing = self.width.saturating_sub(prefix.len() + body.len());
        if self.flags.contains('-') {
            format!("{prefix}{body}{}", " ".repeat(missing))
        } else if may_use_zeros && self.flags.contains('0') {
            format!("{prefix}{}{body}", "0".repeat(missing))
        } else {
            format!("{}{prefix}{body}", " ".repeat(missing))
        }
    }

    fn integer(&self, conversion: char, value: u64, bits: u32) -> String {
        let (signed, value) =
            (Type::Signed(bits).extend(value) as i64, Type::Unsigned(bits).extend(value));
        let marked = |prefix| if self.flags.contains('#') && value != 0 { prefix } else { "" };
        let (prefix, digits) = match conversion {
            'u' => ("", value.to_string()),
            'o' => (marked("0"), format!("{value:o}")),
            'x' => (marked("0x"), format!("{value:x}")),
            'X' => (marked("0X"), format!("{value:X}")),
            _ => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
        };
        self.pad(
            prefix,
            &format!("{digits:0>width$}", width = self.precision.unwrap_or(1)),
            self.precision.is_none(),
        )
    }

    fn float(&self, conversion: char, value: f64) -> String {
        let (magnitude, precision) = (value.abs(), self.precision.unwrap_or(6));
        let scientific = |decimals: usize| {
            let text = format!("{magnitude:.decimals$e}");
            let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
            (mantissa.to_owned(), exponent.parse::<i32>().unwrap_or(0))
        };
        let body = match conversion.to_ascii_lowercase() {
            _ if !value.is_finite() => if value.is_nan() { "nan" } else { "inf" }.to_owned(),
            'f' => format!("{magnitude:.precision$}"),
            'e' => {
                let (mantissa, exponent) = scientific(precision);
                format!("{mantissa}e{exponent:+03}")
            }
            _ => {
                let trim = |text: String| match text.contains('.') && !self.flags.contains('#') {
                    true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
                    false => text,
                };
                let decimals = precision.saturating_sub(1);
                match scientific(decimals) {
                    (_, exponent) if (-4..=decimals as i32).contains(&exponent) => {
                        trim(format!("{magnitude:.*}", (decimals as i32 - exponent) as usize))
                    }
                    (mantissa, exponent) => format!("{}e{exponent:+03}", trim(mantissa)),
                }
            }
        };
        let body = if conversion.is_ascii_uppercase() { body.to_ascii_uppercase() } else { body };
        self.pad(self.sign(value.is_sign_negative()), &body, value.is_finite())
    }
}
