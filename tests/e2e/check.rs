use crate::support::Folder;

/// The verdict, or its kind of failure, on an example with some of its text replaced.
fn verdict(example: &str, run: &str, replacements: &[(&str, &str)]) -> String {
    let folder = Folder::new();
    folder.edit(example, "candidate.cu", replacements);
    let ran = folder.run(&format!("check {example} candidate.cu {run} --json"));
    let checked = ran.json(ran.status);
    let expected_status = ["pass", "fail", "", "inconclusive"]
        .iter()
        .position(|verdict| checked["verdict"] == *verdict);
    assert_eq!(Some(ran.status as usize), expected_status, "{ran:?}");
    checked["reason"]["kind"].as_str().unwrap_or("pass").to_owned()
}

#[test]
fn a_reordered_sum_passes_with_an_estimate_that_says_so() {
    let folder = Folder::new();
    folder.edit(
        "matvec.cu",
        "reversed.cu",
        &[(
            "for (int col = 0; col < cols; col++) {",
            "for (int col = cols - 1; col >= 0; col--) {",
        )],
    );
    let checked = folder.json("check matvec.cu reversed.cu --run '300 1000' --gpu a100", 0);
    assert_eq!([&checked["speedup"]["source"], &checked["speedup"]["gpu"]], ["estimated", "a100"]);
}

#[test]
fn lower_precision_fails() {
    let truncated = "__int_as_float(__float_as_int(x[col]) + 0x1000 & ~0x1FFF);\n    }";
    assert_eq!(
        verdict("matvec.cu", "--run '300 1000'", &[("x[col];\n    }", truncated)]),
        "mismatch"
    );
}

#[test]
fn a_kernel_that_is_right_only_for_the_recorded_values_fails() {
    assert_eq!(
        verdict("elementwise.cu", "--run 1000", &[("= a * x[i]", "= 2.5f * x[i]")]),
        "mismatch"
    );
    assert_eq!(
        verdict(
            "reduction.cu",
            "--run 200",
            &[("atomicAdd(total, partial[0])", "*total = partial[0]")]
        ),
        "mismatch"
    );
}

#[test]
fn a_kernel_that_is_right_only_at_round_or_square_sizes_fails() {
    assert_eq!(verdict("elementwise.cu", "--run 1024", &[("i < n", "true")]), "out_of_bounds");
    assert_ne!(
        verdict("transpose.cu", "--run 128", &[("col * rows + row]", "col * cols + row]")]),
        "pass"
    );
    let in_fours = [
        ("col < cols; col++) {", "col < cols / 4 * 4; col++) {"),
        ("(rows + 255) / 256, 256", "(rows + 63) / 64, 64"),
    ];
    assert_eq!(verdict("matvec.cu", "--run 256", &in_fours), "mismatch");
}

#[test]
fn every_run_is_checked() {
    let small_only = [("out[i] = a", "out[i] = n == 777 ? 0 : a")];
    assert_eq!(verdict("elementwise.cu", "--run 1000 --run 777", &small_only), "mismatch");
}

#[test]
fn a_program_that_breaks_around_a_right_kernel_fails() {
    assert_eq!(
        verdict("stencil.cu", "--run 32", &[("self_check(current", "self_check(next")]),
        "mismatch"
    );
    assert_eq!(
        verdict("shrinking.cu", "", &[("(n - step + 30) / 32", "(n - step) / 32")]),
        "launch"
    );
}

#[test]
fn a_changed_input_fails() {
    assert_eq!(
        verdict(
            "elementwise.cu",
            "--run 1000",
            &[("+ y[i];\n    }", "+ y[i];\n((float*)y)[i] = 0;\n    }")]
        ),
        "mismatch"
    );
}

#[test]
fn a_kernel_that_goes_wrong_only_late_in_the_run_fails() {
    assert_eq!(verdict("shrinking.cu", "", &[("i < n", "i < n && step < n - 2")]), "mismatch");
}

#[test]
fn a_shortcut_at_a_size_too_large_to_emulate_fails() {
    assert_eq!(
        verdict("matmul.cu", "--budget 1", &[("i < k; i++) {", "i < min(k, 400); i++) {")]),
        "mismatch"
    );
}

#[test]
fn a_block_for_each_row_is_no_false_alarm() {
    let by_block = [
        ("blockIdx.x * blockDim.x + threadIdx.x;\n    if (row >= rows) return;", "blockIdx.x;"),
        ("(rows + 255) / 256, 256", "rows, 1"),
    ];
    assert_eq!(verdict("matvec.cu", "--run 100", &by_block), "pass");
}

#[test]
fn pointers_in_buffers_and_module_variables_are_compared() {
    assert_eq!(
        verdict("runtime.cu", "", &[("Factor * job.tables[1][i]", "job.tables[1][i] * Factor")]),
        "pass"
    );
    assert_eq!(
        verdict("runtime.cu", "", &[("last_count = job.count", "last_count = 50")]),
        "mismatch"
    );
}

#[test]
fn what_cannot_be_judged_is_neither_passed_nor_failed() {
    assert_eq!(
        verdict(
            "elementwise.cu",
            "--run 100",
            &[("out[i] = a", "asm volatile(\"barrier.cluster.arrive;\"); out[i] = a")]
        ),
        "unsupported"
    );
    assert_eq!(verdict("stencil.cu", "--run 32", &[("steps = 6", "steps = 4")]), "unsupported");
}

#[test]
fn a_candidate_that_does_not_compile_or_launch_fails() {
    assert_eq!(verdict("elementwise.cu", "--run 100", &[("a * x[i]", "b * x[i]")]), "compile");
    assert_eq!(
        verdict("elementwise.cu", "--run 100", &[("256, 256>>>", "256, 2048>>>")]),
        "launch"
    );
}

#[test]
fn kernels_that_agree_on_the_programs_data_are_told_apart_on_other_data() {
    let folder = Folder::new();
    folder.write("candidate.cu", format!("#define CANDIDATE\n{}", folder.read("subtle.cu")));
    let checked = folder.json("check subtle.cu candidate.cu", 1);
    let kernels = checked["kernels"].as_array().unwrap();
    assert_eq!(kernels.len(), 11);
    for kernel in kernels {
        let is_right = kernel["name"].as_str().unwrap().starts_with("right");
        assert_eq!(
            kernel["verdict"],
            if is_right { "pass" } else { "fail" },
            "{} {}",
            kernel["name"],
            kernel["reason"]
        );
    }
}

#[test]
fn one_odd_launch_among_many_is_checked() {
    assert_eq!(
        verdict(
            "shrinking.cu",
            "",
            &[("(n - step + 30) / 32", "step == 5 ? 1 : (n - step + 30) / 32")]
        ),
        "mismatch"
    );
}

#[test]
fn a_new_variable_moves_nothing_but_other_data_cannot_be_compared() {
    let with_constant = [
        ("// out = a * x + y", "__constant__ float one = 1;"),
        ("+ y[i];\n    }", "+ one * y[i];\n    }"),
    ];
    assert_eq!(verdict("elementwise.cu", "--run 100", &with_constant), "pass");
    assert_eq!(verdict("runtime.cu", "", &[("{5, 6}", "{4, 6}")]), "unsupported");
}

#[test]
fn a_candidates_own_grid_is_followed_to_other_sizes() {
    let with_grid =
        |grid| verdict("elementwise.cu", "--run 1024", &[("(n + 255) / 256, 256", grid)]);
    assert_eq!(with_grid("(n + 63) / 64, 64"), "pass");
    assert_eq!(with_grid("n / 64, 64"), "mismatch");
    assert_eq!(with_grid("min((n + 63) / 64, 16), 64"), "mismatch");
}

#[test]
fn an_original_with_no_guards_is_checked_at_round_sizes() {
    let folder = Folder::new();
    let unguarded =
        [("row < m && col < n", "true"), ("(m + 31) / 32, (n + 31) / 32", "m / 32, n / 32")];
    folder.edit("matmul.cu", "round.cu", &unguarded);
    folder.edit(
        "round.cu",
        "square.cu",
        &[("A[row * k + i] * B[i * n + col];", "A[row * n + i] * B[i * n + col];")],
    );
    let checked = folder.json("check round.cu square.cu --run 192", 1);
    assert!(checked["reason"].to_string().contains("m = 96, n = 96, k = 13"), "{checked:#}");
}

#[test]
fn a_failure_says_where_the_wrong_elements_lie() {
    let folder = Folder::new();
    folder.edit("transpose.cu", "short.cu", &[("col < cols", "col < cols - 1")]);
    let checked = folder.json("check transpose.cu short.cu --run '7 11'", 1);
    assert!(
        checked["reason"].to_string().contains("7 of 77 elements differ: the last row"),
        "{checked:#}"
    );
}

#[test]
fn appends_are_compared_without_order_only_when_the_user_says_so() {
    let reversed = (
        "int i = blockIdx.x * blockDim.x + threadIdx.x;\n    if (i < n && in",
        "int i = n - 1 - (blockIdx.x * blockDim.x + threadIdx.x);\n    if (i >= 0 && in",
    );
    let (kernel, unordered) =
        ("--kernel keep_positive", "--kernel keep_positive --unordered places,values");
    assert_eq!(verdict("appends.cu", kernel, &[reversed]), "unsupported");
    assert_eq!(verdict("appends.cu", unordered, &[reversed]), "pass");
    assert_eq!(
        verdict("appends.cu", unordered, &[("places[slot] = i", "places[slot] = i ^ 1")]),
        "mismatch"
    );
}

#[test]
fn scratch_data_and_fast_intrinsics_need_the_users_leave() {
    let folder = Folder::new();
    folder.edit(
        "appends.cu",
        "k.cu",
        &[("scratch[i] =", "float e ="), ("scratch[i] * scratch[i]", "e * e"), ("expf", "__expf")],
    );
    let check = |options, status| {
        folder.json(&format!("check appends.cu k.cu --kernel squares {options}"), status)
    };
    assert!(check("--tolerance 1e-4", 1)["reason"].to_string().contains("scratch["));
    assert_eq!(check("--ignore scratch", 1)["reason"]["kind"], "mismatch");
    let assumptions = check("--ignore scratch --tolerance 1e-4", 0)["assumptions"].to_string();
    assert!(assumptions.contains("left in scratch") && assumptions.contains("1e-4"));
    assert!(check("--ignore scrach", 2)["error"].to_string().contains("scrach"));
}

#[test]
fn threads_that_repeat_each_other_mean_to_work_once() {
    let folder = Folder::new();
    let check = |edits: &[(&str, &str)], status| {
        folder.edit("appends.cu", "k.cu", edits);
        folder.json("check appends.cu k.cu --kernel add_columns", status)
    };
    assert!(check(&[], 0)["assumptions"].to_string().contains("differ only in threadIdx.y"));
    check(&[("dim3(32, 4)", "32")], 0);
    let four_times =
        [("sums[col] += in[row * n + col]", "atomicAdd(&sums[col], in[row * n + col])")];
    assert_eq!(check(&four_times, 1)["reason"]["kind"], "mismatch");
}
