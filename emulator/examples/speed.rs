//! Times the emulator on matrix products: `cargo run --release -p warpsmith-emulator --example speed [N]`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use support::Run;
use warpsmith_emulator::Options;

fn main() {
    let n: u32 = std::env::args().nth(1).map_or(512, |n| n.parse().expect("N must be a number"));
    let module = support::compile("kernels/matmul.cu");
    let values = || (0..n * n).map(|index| (index % 7) as f32);
    for kernel in ["naive", "tiled"] {
        for (mode, check, count) in [
            ("plain", false, false),
            ("count", false, true),
            ("check", true, false),
            ("both", true, true),
        ] {
            let mut run = Run::new(&module, kernel, 1, 1)
                .floats(values())
                .floats(values())
                .floats(values())
                .integer(n as i32);
            (run.launch.grid, run.launch.block) =
                ([n.div_ceil(32), n.div_ceil(32), 1], [32, 32, 1]);
            run.options = Options { check, count, ..Options::default() };
            let start = Instant::now();
            let instructions = run.clean().warp_instructions as f64;
            let seconds = start.elapsed().as_secs_f64();
            let (products, instructions) =
                (f64::from(n).powi(3) / seconds / 1e6, instructions / seconds / 1e6);
            println!(
                "{kernel} {mode:5} {seconds:7.3} s {products:6.0} M multiply-adds/s {instructions:5.0} M warp instructions/s"
            );
        }
    }
}
