//! Reads what `LIBOMPTARGET_INFO` makes an OpenMP program print.

use std::collections::BTreeMap;

use regex_lite::Regex;

use crate::{Kind, Remark};

/// A remark for each distinct event at each construct, with its count. Other lines are passed over.
pub fn read_runtime_log(text: &str) -> Vec<Remark> {
    let [construct, copy, launch] = [
        r"(Entering|Exiting|Updating) OpenMP (kernel|data).*? at (.+):(\d+):(\d+)",
        r"Copying data from (host to device|device to host),.* Size=(\d+)(?:, Name=(.*))?",
        r"Launching kernel (\S+) (with .*)",
    ]
    .map(|pattern| Regex::new(pattern).expect("it is tested"));
    let mut place = (String::new(), 0, 0);
    let mut events: BTreeMap<_, (u64, u64)> = BTreeMap::new();
    for (_, line) in text.lines().filter_map(|line| line.split_once("nfo: ")) {
        let (name, function, what, bytes) = if let Some(found) = construct.captures(line) {
            let number = |at: usize| found[at].parse().unwrap_or(0);
            place = (if number(4) == 0 { "" } else { &found[3] }.to_owned(), number(4), number(5));
            let what = if &found[2] == "kernel" { "target" } else { "data" };
            ("Region", String::new(), format!("{} a {what} region", found[1].to_lowercase()), 0)
        } else if let Some(found) = copy.captures(line) {
            let what = format!(
                "copying {} from {}",
                found.get(3).map_or("data", |it| it.as_str()),
                &found[1]
            );
            ("Copy", String::new(), what, found[2].parse().unwrap_or(0))
        } else if let Some(found) = launch.captures(line) {
            ("Launch", found[1].to_owned(), format!("launching {}", &found[2]), 0)
        } else {
            continue;
        };
        let (count, total) = events.entry((place.clone(), name, function, what)).or_default();
        (*count, *total) = (*count + 1, total.saturating_add(bytes));
    }
    let remarks =
        events.into_iter().map(|(((file, line, column), name, function, what), (count, bytes))| {
            let times = if count == 1 { "once".to_owned() } else { format!("{count} times") };
            let size = if bytes > 0 { format!(", {bytes} bytes in all") } else { String::new() };
            let (pass, name, target) = ("libomptarget".into(), name.into(), "device".into());
            let message = format!("{what}: {times}{size}");
            Remark {
                kind: Kind::Runtime,
                pass,
                name,
                file,
                line,
                column,
                function,
                target,
                message,
            }
        });
    remarks.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn repeated_events_are_summed_at_their_construct() {
        let step = "omptarget device 0 info: Entering OpenMP kernel at my sum.c:12:3 with 2 arguments:\r\nstep done\r\n\
            omptarget device 0 info: Copying data from host to device, HstPtr=0x1, TgtPtr=0x2, Size=400, Name=x[0:n]\r\n\
            \"PluginInterface\" device 0 info: Launching kernel k_l12 with 4 blocks and 128 threads in SPMD mode\r\n";
        let remarks = super::read_runtime_log(&step.repeat(3));
        assert!(
            remarks.len() == 3 && remarks.iter().all(|it| it.file == "my sum.c" && it.line == 12)
        );
        assert_eq!(
            remarks[0].message,
            "copying x[0:n] from host to device: 3 times, 1200 bytes in all"
        );
    }
}
