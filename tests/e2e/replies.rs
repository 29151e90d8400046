//! What a model is told, and what becomes of its replies: spellings, rejections, recipes and the memory.

use serde_json::Value;

use crate::support::{Folder, Mock, verdicts};

const RIGHT: &str = "#include <iostream>
#ifndef THREADS
#define THREADS 256
#endif
__global__ void grow_v2(real* out, const real* in, int n) {
    int i = blockIdx.x * THREADS + threadIdx.x;
    if (i < n) out[i] = __expf(in[i]);
}
void launch(real* o, const real* x, int count) {
    grow_v2<<<(count + THREADS - 1) / THREADS, THREADS>>>(o, x, count);
}";

fn prompt(folder: &Folder, arguments: &str) -> String {
    let shown = folder.json(&format!("optimize --no-builtin --dry-run {arguments}"), 0);
    shown["user"].as_str().unwrap().to_owned()
}

fn optimize(folder: &Folder, mock: &Mock, arguments: &str) -> Value {
    folder
        .json(&format!("optimize --no-builtin --parallel 1 --endpoint {} {arguments}", mock.url), 0)
}

#[test]
fn the_prompt_tells_what_this_build_and_this_run_hold() {
    let folder = Folder::new();
    let text = prompt(&folder, "grow.cu -D WIDE -D TOKEN=secret -- --use_fast_math");
    for part in [
        "typedef double real;",
        "`--use_fast_math`",
        "64 bytes of dynamic shared memory",
        "`out` and `in` point into one buffer",
        "n from 524288 to 1048576",
        "__device__ float warp_total(float x);",
        "- `reshape-blocks`: ",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
    assert!(!text.contains("typedef float") && !text.contains("secret"), "{text}");
}

#[test]
fn a_right_reply_is_taken_as_it_is_spelled_and_a_wrong_one_is_quoted_by_its_own_lines() {
    let folder = Folder::new();
    let [misspelled, overrun] =
        [("__expf", "exq"), ("i < n", "i <= n + 9")].map(|(old, new)| RIGHT.replace(old, new));
    let mock = Mock::with_code(&folder, &[&misspelled, &overrun, RIGHT]);
    let optimized = optimize(
        &folder,
        &mock,
        "grow.cu --max-candidates 3 --max-variants 0 --out out -- --use_fast_math",
    );
    assert_eq!(verdicts(&optimized), ["compile", "out_of_bounds", "pass"], "{optimized:#}");
    assert!(
        [0, 1].iter().all(|&at| optimized["candidates"][at]["reason"]["line"] == 7),
        "{optimized:#}"
    );
    assert!(folder.read("out/journal.jsonl").contains("line 7 is: if (i <= n + 9)"));

    let other = folder.read("grow.cu").replace("grow", "swell");
    std::fs::create_dir(folder.path("elsewhere")).unwrap();
    ["swell.cu", "elsewhere/swell.cu"].iter().for_each(|name| folder.write(name, &other));
    assert!(prompt(&folder, "swell.cu").contains("__expf(in[i])"));
    let abroad = prompt(&folder, "elsewhere/swell.cu");
    assert!(
        abroad.contains("with a new grid or block")
            && !abroad.contains("grow")
            && !abroad.contains("Reply 2")
    );
    assert!(!prompt(&folder, "swell.cu --no-memory").contains("What worked"));
}

#[test]
fn recipes_apply_by_name_and_to_a_models_own_kernel() {
    let folder = Folder::new();
    let own = RIGHT.replace("256", "32").replace("__expf", "expf");
    let mock = Mock::with_code(&folder, &["// recipe: no-such", "// recipe: reshape-blocks"]);
    let named = optimize(&folder, &mock, "grow.cu --max-candidates 2 --max-variants 0");
    assert_eq!(verdicts(&named), ["compile", "pass"], "{named:#}");
    assert!(named["candidates"][0]["reason"]["message"].to_string().contains("these are: "));

    std::fs::remove_dir_all(folder.path("script")).unwrap();
    let mock = Mock::with_code(&folder, &[&own]);
    let built_on = folder.json(
        &format!("optimize grow.cu --max-candidates 1 --max-variants 4 --endpoint {}", mock.url),
        0,
    );
    let title = built_on["candidates"][0]["title"].to_string();
    assert!(title.contains("Reply 0, then ") && built_on["outcome"] == "improved", "{built_on:#}");
}
