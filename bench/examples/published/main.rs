//! Holds the cost model to published measurements. `scripts/benchmark-cost-model` fetches them and runs this.
//!
//!     published profile DATA NAME      samples a HeCBench program's kernels, or `dedispersion`, into DATA/profiles
//!     published score DATA PART [SVG]  compares the `fitted` part or the one set `aside`, and plots it

mod dedispersion;
mod hecbench;
mod plot;
mod profiled;
mod score;

use std::path::Path;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    match &Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["profile", data, "dedispersion"] => dedispersion::profile(Path::new(data)),
        ["profile", data, name] => hecbench::profile(Path::new(data), name),
        ["score", data, part @ ("fitted" | "aside"), plot @ ..] => {
            let (data, is_aside) = (Path::new(data), *part == "aside");
            let kernels = hecbench::compared(data, is_aside)?;
            let configurations = dedispersion::compared(data, is_aside)?;
            let table = score::table(kernels.iter().chain(&configurations));
            fs::write(data.join(format!("{part}.tsv")), table)?;
            score::print(&kernels, &configurations);
            hecbench::print_counters(data, &kernels)?;
            plot.iter().try_for_each(|file| plot::draw(Path::new(file), &kernels))
        }
        _ => {
            Err("usage: published profile DATA NAME | published score DATA fitted|aside [SVG]"
                .into())
        }
    }
}
