use serde_json::json;

use crate::support::Folder;

#[test]
fn every_example_passes_its_own_check_at_a_round_and_an_odd_size() {
    let folder = Folder::new();
    for (example, round, odd) in [
        ("matmul", "64", "33 70 19"),
        ("transpose", "64", "45 70"),
        ("stencil", "32", "19 50"),
        ("matvec", "256", "301 77"),
        ("reduction", "1024", "3001"),
        ("elementwise", "1024", "3001"),
    ] {
        folder.passes_its_own_check(&format!("{example}.cu --run '{round}' --run '{odd}'"));
    }
}

#[test]
fn counters_are_those_of_the_access_pattern() {
    let launch = &Folder::new().passes_its_own_check("transpose.cu --run 64")["launches"][0];
    assert_eq!(
        (&launch["kernel"], &launch["grid"], &launch["block"]),
        (&json!("transpose"), &json!([2, 8, 1]), &json!([32, 8, 1]))
    );
    // 128 warps each load 4 sectors of a row, and store to 32 rows.
    for (counter, value) in [
        ("load_requests", 128),
        ("load_sectors", 512),
        ("store_requests", 128),
        ("store_sectors", 4096),
    ] {
        assert_eq!(launch["counters"][format!("global_{counter}")], value);
    }
}

#[test]
fn the_stand_in_runtime_serves_a_real_program_and_keeps_its_output_off_the_json() {
    let ran = Folder::new().run("trace runtime.cu --json");
    assert_eq!(ran.json(0)["program_exit"], 0, "{ran:?}");
    assert!(ran.stderr.contains("all is well"));
}

#[test]
fn faults_come_with_their_line() {
    let folder = Folder::new();
    for (example, old, new, kind, lines) in [
        ("reduction.cu", "        __syncthreads();\n    }", "    }", "race", 14..=17),
        ("elementwise.cu", "i < n", "i <= n", "out_of_bounds", 8..=8),
    ] {
        folder.edit(example, "faulty.cu", &[(old, new)]);
        let fault = &folder.json("trace faulty.cu --run 1000", 1)["faults"][0];
        assert!(
            fault["kind"] == kind && lines.contains(&fault["line"].as_u64().unwrap()),
            "{fault}"
        );
    }
}

#[test]
fn a_long_program_is_logged_and_not_called_right() {
    let trace = Folder::new().json("trace stencil.cu --run 512 --budget 1", 3);
    let launches = trace["launches"].as_array().unwrap();
    assert_eq!(launches.len(), 6);
    assert!(launches[0]["counters"].is_object() && launches[5]["counters"].is_null());
}

#[test]
fn a_drafted_spec_runs_and_is_never_overwritten() {
    let folder = Folder::new();
    std::fs::remove_file(folder.path("gather.warpsmith.toml")).unwrap();
    for file in ["gather.cu", "row_sums.cuh"] {
        folder.json(&format!("init {file}"), 0);
        assert_eq!(
            folder.json(&format!("trace {file}"), 0)["launches"].as_array().unwrap().len(),
            1
        );
    }
    assert!(folder.run("init gather.cu").stderr.contains("exists already"));
}

#[test]
fn a_spec_may_come_from_windows_and_take_its_data_from_numpy() {
    let folder = Folder::new();
    let header = format!("{:<117}\n", "{'descr': '<i4', 'fortran_order': False, 'shape': (2,), }");
    let npy = |last: i32| {
        [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &0_i32.to_le_bytes(), &last.to_le_bytes()]
            .concat()
    };
    let edits = [
        ("100_000", "2"),
        ("{ len = \"n\", range = [0, 4096] }", "{ file = \"index.npy\" }"),
        ("\n", "\r\n"),
        ("format", "\u{FEFF}format"),
    ];
    folder.edit("gather.warpsmith.toml", "gather.warpsmith.toml", &edits);
    folder.write("index.npy", npy(4095));
    folder.json("trace gather.cu", 0);
    folder.write("index.npy", npy(4096));
    assert_eq!(folder.json("trace gather.cu", 1)["faults"][0]["kind"], "out_of_bounds");
}
