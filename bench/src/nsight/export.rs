//! Reads `ncu --csv`: a details page, with a row for each metric, or a raw page, with a column for each.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use csv::StringRecord;
use warpsmith_workload::KernelName;

use super::{METRICS, Metric};
use crate::Error;

const KERNEL_COLUMNS: [&str; 2] = ["Kernel Name", "Function Name"];

#[derive(Debug, Default)]
pub struct Export {
    pub(super) launches: Vec<ProfiledLaunch>,
}

#[derive(Debug)]
pub(super) struct ProfiledLaunch {
    kernel: String,
    /// Grid and block.
    pub(super) geometry: Option<[[u32; 3]; 2]>,
    /// By Nsight's name; times in microseconds and sizes in bytes.
    pub(super) values: HashMap<String, f64>,
}

impl Export {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = std::fs::read(path).map_err(|error| error.to_string());
        let export = bytes.and_then(|bytes| Self::parse(&String::from_utf8_lossy(&bytes)));
        export.map_err(|why| Error::Profile(format!("{}: {why}", path.display())))
    }

    /// Each kernel as Nsight names it, with the mean of each known figure over its launches.
    pub fn by_kernel(&self) -> Vec<(String, Vec<(&'static str, f64)>)> {
        let kernels = BTreeSet::from_iter(self.launches.iter().map(|launch| &launch.kernel));
        let mean = |kernel: &String, metric: &Metric| {
            let own = self.launches.iter().filter(|launch| launch.kernel == *kernel);
            let values: Vec<f64> = own.filter_map(|launch| metric.value_in(launch)).collect();
            (!values.is_empty())
                .then(|| (metric.name, values.iter().sum::<f64>() / values.len() as f64))
        };
        kernels
            .into_iter()
            .map(|kernel| {
                (kernel.clone(), METRICS.iter().filter_map(|it| mean(kernel, it)).collect())
            })
            .collect()
    }

    fn parse(text: &str) -> Result<Self, String> {
        // The program's output and the profiler's log come before the table.
        let is_header = |line: &&str| KERNEL_COLUMNS.iter().any(|column| line.contains(column));
        let table: Vec<&str> = text
            .lines()
            .skip_while(|line| !is_header(line))
            .filter(|line| !line.starts_with("=="))
            .collect();
        let table = table.join("\n");
        let mut reader = csv::ReaderBuilder::new()
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(table.as_bytes());
        let header = reader.headers().map_err(|error| error.to_string())?.clone();
        let column = |name: &str| header.iter().position(|title| title == name);
        let kernel_column = KERNEL_COLUMNS.into_iter().find_map(column).ok_or(
            "it has no \"Kernel Name\" column; export it with `ncu --csv`, as UTF-8 with commas",
        )?;

        let (mut export, mut positions, mut units) =
            (Self::default(), HashMap::new(), StringRecord::new());
        for (number, row) in reader.records().enumerate() {
            let row = row.map_err(|error| error.to_string())?;
            let cell = |name: &str| column(name).and_then(|at| row.get(at)).unwrap_or_default();
            let kernel = row.get(kernel_column).unwrap_or_default();
            if kernel.is_empty() {
                // A raw page gives its units in the row under the header.
                units = if units.iter().all(str::is_empty) { row } else { units };
                continue;
            }
            let id =
                if column("ID").is_some() { cell("ID").to_owned() } else { number.to_string() };
            let position = *positions.entry((id, kernel.to_owned())).or_insert_with(|| {
                let geometry = dimensions(cell("Grid Size"))
                    .zip(dimensions(cell("Block Size")))
                    .map(<[_; 2]>::from);
                export.launches.push(ProfiledLaunch {
                    kernel: kernel.to_owned(),
                    geometry,
                    values: HashMap::new(),
                });
                export.launches.len() - 1
            });
            let in_columns = header
                .iter()
                .zip(&row)
                .enumerate()
                .map(|(at, (name, value))| (name, units.get(at).unwrap_or_default(), value));
            for (name, unit, value) in
                in_columns.chain([(cell("Metric Name"), cell("Metric Unit"), cell("Metric Value"))])
            {
                if METRICS.iter().any(|metric| metric.is_made_of(name))
                    && !["", "n/a"].contains(&value)
                {
                    let is_time = METRICS[0].is_made_of(name);
                    let scaled = number_of(value)
                        .zip(scale_of(unit, is_time))
                        .map(|(value, scale)| value * scale);
                    let unreadable = || {
                        format!(
                            "{name} of {kernel} is \"{value} {unit}\"; numbers must look like 1,234.5, and have Nsight's units"
                        )
                    };
                    export.launches[position]
                        .values
                        .insert(name.to_owned(), scaled.ok_or_else(unreadable)?);
                }
            }
        }
        if export.launches.is_empty() { Err("it holds no launch".into()) } else { Ok(export) }
    }
}

impl ProfiledLaunch {
    /// Nsight shows a mangled name, a plain one, or a signature with casts in its template arguments.
    pub(super) fn is_of(&self, symbol: &str) -> bool {
        let name = KernelName::of(symbol);
        let shown = self
            .kernel
            .trim_start_matches("void ")
            .replace("<unnamed>::", "")
            .replace("(anonymous namespace)::", "");
        let path = shown.split(['<', '(']).next().unwrap_or_default();
        let arguments = |text: &str| {
            let list = text.split_once('<')?.1.split(">(").next()?.trim_end_matches('>');
            let bare = |argument: &str| {
                argument
                    .rsplit(')')
                    .next()
                    .unwrap_or_default()
                    .trim()
                    .trim_end_matches(['u', 'l', 'U', 'L'])
                    .replace("true", "1")
                    .replace("false", "0")
            };
            Some(list.split(',').map(bare).collect::<Vec<_>>())
        };
        let same_arguments = arguments(&shown)
            .zip(arguments(&name.qualified))
            .is_none_or(|(shown, own)| shown == own);
        self.kernel == symbol || (path.rsplit("::").next() == Some(&name.plain) && same_arguments)
    }
}

/// A comma counts only as a thousands separator, so that a decimal comma is refused and not misread.
fn number_of(text: &str) -> Option<f64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_grouped =
        whole.split(',').skip(1).all(|group| group.len() == 3) && !fraction.contains(',');
    text.replace(',', "").parse().ok().filter(|number: &f64| is_grouped && number.is_finite())
}

fn scale_of(unit: &str, is_time: bool) -> Option<f64> {
    match (is_time, unit) {
        (true, "ns" | "nsecond") => Some(1e-3),
        (true, "us" | "usecond") => Some(1.0),
        (true, "ms" | "msecond") => Some(1e3),
        (true, "s" | "second") => Some(1e6),
        (false, "Kbyte") => Some(1e3),
        (false, "Mbyte") => Some(1e6),
        (false, "Gbyte") => Some(1e9),
        (false, "Tbyte") => Some(1e12),
        (false, "" | "byte" | "inst" | "request" | "sector" | "register/thread") => Some(1.0),
        _ => None,
    }
}

/// Reads `(4, 4, 1)`.
fn dimensions(text: &str) -> Option<[u32; 3]> {
    let sizes = text.trim_matches(['(', ')']).split(',').map(|size| size.trim().parse().ok());
    sizes.collect::<Option<Vec<u32>>>()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn duration(value: &str, unit: &str) -> Result<f64, String> {
        let text = format!(
            "\u{FEFF}output\r\n\"ID\",\"Kernel Name\",\"Metric Name\",\"Metric Unit\",\"Metric Value\"\r\n0,k(int),Duration,{unit},\"{value}\"\r\n\r\n"
        );
        Ok(Export::parse(&text)?.launches[0].values["Duration"])
    }

    #[test]
    fn a_decimal_comma_or_an_unknown_unit_is_refused() {
        assert_eq!(duration("1,234.5", "ms"), Ok(1_234_500.0));
        for (value, unit) in [("12,5", "us"), ("1.234,5", "us"), ("12", "cycle"), ("12", "")] {
            assert!(duration(value, unit).unwrap_err().contains("Duration of k(int)"));
        }
    }

    #[test]
    fn shared_wavefronts_are_the_sum_of_their_parts_or_else_nsights_total() {
        let wavefronts = |rows: &[(&str, u32)]| {
            let mut text = "ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n".to_owned();
            for (part, count) in rows {
                text += &format!(
                    "0,k(),l1tex__data_pipe_lsu_wavefronts_mem_shared{part}.sum,,{count}\n"
                );
            }
            let export = Export::parse(&text).unwrap();
            let counter = &export.counters("k", None)[0];
            assert_eq!(export.by_kernel()[0].1, [(counter.name, counter.measured)]);
            counter.measured
        };
        let rows = [("", 900), ("_op_ld", 500), ("_op_st", 60), ("_op_atom", 7)];
        assert_eq!(wavefronts(&rows[1..]), 567.0);
        assert_eq!(wavefronts(&rows), 567.0);
        assert_eq!(wavefronts(&rows[..2]), 900.0);
    }

    #[test]
    fn instantiations_are_told_apart() {
        let is_of = |shown: &str| {
            ProfiledLaunch { kernel: shown.into(), geometry: None, values: HashMap::new() }
                .is_of("_ZN3ops5scaleIfLi4EEEvPKT_m")
        };
        assert!(
            is_of("void ops::scale<float, (int)4>(const T1 *, unsigned long)") && is_of("scale")
        );
        assert!(!is_of("void scale<float, 8>(const T1 *, unsigned long)") && !is_of("rescale"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn thousands_separators_change_nothing(groups in prop::collection::vec(100u32..1000, 1..5)) {
            let groups: Vec<String> = groups.iter().map(u32::to_string).collect();
            prop_assert_eq!(duration(&groups.join(","), "us"), Ok(groups.concat().parse().unwrap()));
        }
    }
}
