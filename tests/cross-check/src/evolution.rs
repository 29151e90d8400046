//! Trip counts by LLVM's scalar evolution, with a launch's sizes and integers written into the IR.

use std::io::Write;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use warpsmith_extractor::{ArgValue, LaunchValues};

/// For each loop of the kernel in `ir`, in source order: its trips, if LLVM finds a constant.
pub(crate) fn trip_counts(ir: &str, launch: &LaunchValues) -> Result<Vec<Option<u64>>> {
    let kernel = ir.lines().skip_while(|line| !is_kernel_head(line));
    let kernel: Vec<_> = kernel.take_while(|&line| line != "}").collect();
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(with_launch(ir, launch).as_bytes())?;
    let output = Command::new("opt-22")
        .args(["-disable-output", "-scalar-evolution-classify-expressions=0"])
        .args(["-passes=print<scalar-evolution>".as_ref(), file.path().as_os_str()])
        .output()
        .context("running opt-22")?;
    let printed = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "opt-22 failed: {printed}");

    let name = kernel.first().and_then(|head| head.split(['@', '(']).nth(1)).unwrap_or_default();
    let mut functions = printed.split("Determining loop execution counts for: @");
    let answers = functions.find(|text| text.lines().next() == Some(name)).unwrap_or_default();
    let trips = |(at, line): (usize, &&str)| {
        let label = line.split_once(':').filter(|_| !line.starts_with(' '))?.0;
        let (_, answer) = answers.split_once(&format!("Loop %{label}: "))?;
        Some(trips(answer, &kernel[at..]))
    };
    Ok(kernel.iter().enumerate().filter_map(trips).collect())
}

/// LLVM counts back edges. That is the number of trips only if the loop ends at a test before its body.
fn trips(answer: &str, from_header: &[&str]) -> Option<u64> {
    let count = |line: &str| line.rsplit_once(" i")?.1.split_once(' ')?.1.parse::<u64>().ok();
    let first = answer.lines().next()?;
    let back_edges = count(first).filter(|_| first.contains("backedge-taken count is i"))?;
    let enters_body = |line: &&&str| {
        line.starts_with("do.body")
            || ["label %for.body", "label %while.body"].iter().any(|it| line.contains(it))
    };
    let tests_first = from_header[0].split(':').next()?.contains(".cond")
        && from_header.iter().find(enters_body).is_some_and(|it| it.contains("br i1"));
    let mut exits = answer.lines().skip(1).take_while(|line| line.contains("exit count for"));
    let ends_there = !first.contains("multiple exits")
        || exits.any(|line| line.contains(".cond") && count(line) == Some(back_edges));
    Some(back_edges + u64::from(!(tests_first && ends_there)))
}

fn is_kernel_head(line: &str) -> bool {
    line.starts_with("define ") && line.contains(" ptx_kernel ")
}

fn with_launch(ir: &str, launch: &LaunchValues) -> String {
    let (mut text, mut definitions) = (String::new(), String::new());
    for line in ir.lines() {
        let mut line = line.to_owned();
        if is_kernel_head(&line) {
            for (name, ty, value) in integer_parameters(&line.clone(), &launch.args) {
                for end in [',', ')'] {
                    line = line.replace(&format!(" {name}{end}"), &format!(" {name}.given{end}"));
                }
                definitions += &format!("  {name} = add {ty} 0, {value}\n");
            }
        }
        for (register, sizes) in [("ntid", launch.block), ("nctaid", launch.grid)] {
            for (axis, size) in ["x", "y", "z"].iter().zip(sizes) {
                if let Some((result, call)) = line.split_once(" = ")
                    && call.contains(&format!(".sreg.{register}.{axis}("))
                {
                    line = format!("{result} = add i32 0, {size}");
                }
            }
        }
        text += &format!("{line}\n");
        if line == "entry:" {
            text += &std::mem::take(&mut definitions);
        }
    }
    text
}

/// The name, type and value of each.
fn integer_parameters<'a>(head: &'a str, args: &[ArgValue]) -> Vec<(&'a str, &'a str, u64)> {
    let list = head.split_once('@').and_then(|it| it.1.split_once('(')).unwrap_or_default().1;
    let mut depth = 0;
    let parameters = list.split(|c| {
        depth += i32::from("({<[".contains(c)) - i32::from(")}>]".contains(c));
        depth < 0 || depth == 0 && c == ','
    });
    let integer = |(parameter, arg): (&'a str, &ArgValue)| {
        let (ty, name) = (parameter.trim().split(' ').next()?, parameter.rsplit(' ').next()?);
        let ArgValue::Bytes(bytes) = arg else { return None };
        let is_named =
            name.starts_with('%') && !name[1..].starts_with(|c: char| c.is_ascii_digit());
        let value = bytes.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        (is_named && ty == format!("i{}", 8 * bytes.len())).then_some((name, ty, value))
    };
    parameters.zip(args).filter_map(integer).collect()
}
