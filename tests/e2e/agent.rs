//! Sessions with a model: faults of the endpoint, budgets, settings, replay, resume and evaluation.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::support::{Folder, KEY, Mock, repository, verdicts};

/// Kernels with specs, which need no program built.
fn with_suite() -> Folder {
    let folder = Folder::new();
    folder.copy_from("agent/suite");
    folder
}

fn events(folder: &Folder, session: &str, kind: &str) -> Vec<Value> {
    let journal = std::fs::read_to_string(folder.path(&format!("{session}/journal.jsonl")));
    let journal = journal.unwrap_or_default();
    let events = journal.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    events.filter(|event| event["event"] == kind).collect()
}

fn asking(mock: &Mock, arguments: &str) -> String {
    format!("optimize {arguments} --no-builtin --max-variants 0 --endpoint {}", mock.url)
}

#[test]
fn a_session_outlasts_every_passing_fault_and_ends_with_a_patch() {
    let folder = with_suite();
    let faults = "rate-limit,server-error,gateway,only-reasoning,not-json,disconnect,cut-stream,truncated,\
        stream-error,stall,overflow,no-streams,inline-reasoning,quota";
    let mock = Mock::with(&["--builtin", "--faults", faults]);
    let optimized =
        folder.json(&asking(&mock, "column_mean.cu --reply-seconds 20 --parallel 1 --out out"), 0);
    assert_eq!(verdicts(&optimized), ["compile", "compile", "pass"], "{optimized:#}");
    assert!(optimized["stop_reason"].to_string().contains("the quota is spent"));
    assert!(optimized["spent"]["prompt_tokens"].as_u64() > Some(1000));
    folder.apply(&optimized);
    for file in ["journal.jsonl", "options.json", "evidence.json", "report.html"] {
        assert!(!folder.read(&format!("out/{file}")).contains(KEY));
    }
}

#[test]
fn a_refused_key_or_a_redirect_is_final() {
    let folder = Folder::new();
    for (fault, words) in [("bad-key", "refused the key"), ("redirect", "307")] {
        let mock = Mock::with(&["--faults", fault]);
        assert!(folder.json(&asking(&mock, "gather.cu"), 2)["error"].to_string().contains(words));
    }
}

#[test]
fn a_reply_runs_nothing_and_reads_no_file() {
    let folder = Folder::new();
    folder.write("secret.h", "the secret");
    let secret = folder.path("secret.h").display().to_string();
    let kernel = |body: &str| {
        format!(
            "__global__ void gather(const float* table, const int* index, float* out, int n) {{\n{body}\n}}"
        )
    };
    let before = |text: &str| format!("{text}\n{}", kernel(""));
    let touch = "system(\"touch ran\")";
    let replies = [
        before(&format!("__attribute__((constructor)) void early() {{ {touch}; }}")),
        before(&format!("struct Early {{ Early() {{ {touch}; }} }} early;")),
        before(&format!("const int early = {touch};")),
        before(&format!("constexpr int swap(int x) {{ return x ? {touch} : 0; }}")),
        before(&format!("#define EARLY int early = {touch};\nEARLY")),
        before(&format!("asm(\".incbin \\\"{secret}\\\"\");")),
        before(&format!("#include \"{secret}\"")),
        kernel(&format!("%:include \"{secret}\"")),
        kernel(&format!("#line 1 \"{secret}\"\nerror;")),
        kernel(&format!("_Pragma(\"GCC dependency \\\"{secret}\\\"\")")),
    ];
    let mock = Mock::with_code(&folder, &replies.each_ref().map(String::as_str));
    let optimized = folder.json(&asking(&mock, "gather.cu --patience 10 --out out"), 0);
    assert_eq!(verdicts(&optimized), ["compile"; 10], "{optimized:#}");
    assert!(
        !folder.path("ran").exists() && !folder.read("out/journal.jsonl").contains("the secret")
    );
}

#[test]
fn replay_and_resume_give_the_same_patch_and_no_reply_is_asked_for_twice() {
    let folder = with_suite();
    let arguments = "column_mean.cu --max-candidates 8 --budget 30";
    let first =
        folder.json(&asking(&Mock::with(&["--builtin"]), &format!("{arguments} --out first")), 0);
    assert!(first["candidates"][7]["same_as"].is_u64(), "{first:#}");
    let prompts = events(&folder, "first", "prompt");
    assert!(prompts[1..].windows(2).all(|pair| pair[0]["prompt"] != pair[1]["prompt"]));

    let replay = Mock::with(&["--replay", &folder.path("first").to_string_lossy()]);
    let mut killed =
        folder.command(&asking(&replay, &format!("{arguments} --out again"))).spawn().unwrap();
    while events(&folder, "again", "reply").len() < 2 {
        assert!(killed.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    killed.kill().and_then(|()| killed.wait()).unwrap();
    folder.json("resume again", 0);
    assert_eq!(folder.read("again/best.patch"), folder.read("first/best.patch"));
    assert_eq!(events(&folder, "again", "reply").len(), 8);

    folder.edit("column_mean.cu", "column_mean.cu", &[("= 0;", "= 1;")]);
    assert!(
        folder.json("resume again", 2)["error"].to_string().contains("column_mean.cu has changed")
    );
}

#[test]
fn ctrl_c_leaves_the_best_patch_so_far() {
    let (folder, mock) = (with_suite(), Mock::with(&["--faults", "none,stall,stall,stall"]));
    let mut command = folder.command(&asking(&mock, "column_mean.cu --out out --json"));
    let mut running = command.stdout(Stdio::piped()).spawn().unwrap();
    while events(&folder, "out", "candidate").is_empty() {
        assert!(running.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", running.id())]).status().unwrap();
    let optimized: Value =
        serde_json::from_slice(&running.wait_with_output().unwrap().stdout).unwrap();
    assert!(optimized["stop_reason"].to_string().contains("interrupted"));
    folder.apply(&optimized);
}

#[test]
fn a_projects_settings_set_budgets_but_cannot_send_the_key_or_the_code_away() {
    let folder = Folder::new();
    let mock = Mock::with_code(&folder, &["no", "kernel", "here", "at all"]);
    let settings = "price = '1000,0'\nmax-cost = 3\nnote = 'Mind the gap.'\n";
    folder.write("warpsmith.toml", format!("\u{feff}{settings}endpoint = '{}'\r\n", mock.url));
    let optimized = folder.json("optimize gather.cu --no-builtin --out out", 0);
    assert!(optimized["stop_reason"].to_string().contains("cost budget"), "{optimized:#}");
    assert!(optimized["spent"]["cost"].as_f64() <= Some(3.0));
    assert!(folder.read("out/options.json").contains("\"withholds-key\": true"));

    folder.write("request.md", "{{ note }} {{ kernel_name }}");
    assert_eq!(
        folder.json("optimize gather.cu --no-builtin --dry-run --templates .", 0)["user"],
        "Mind the gap. gather"
    );
    folder.write("warpsmith.toml", "endpoint = 'https://example.invalid/v1'");
    assert!(
        folder.json("optimize gather.cu --dry-run", 2)["error"]
            .to_string()
            .contains("if you trust it")
    );
}

#[test]
fn a_lost_runner_costs_a_retry() {
    let folder = Folder::with_stand_in_driver();
    folder.write("once.sh", "[ -e used ] && exit 255\ntouch used\nhead -n 1 | \"$@\"");
    let checked = folder
        .json("check gather.cu gather.cu --runner 'sh once.sh' --runner false --runner env", 0);
    assert!(
        checked["coverage"].to_string().contains("stand-in driver") && folder.path("used").exists()
    );
}

#[test]
fn eval_runs_offline_and_says_what_it_tests() {
    let folder = with_suite();
    let evaluated = folder
        .json("eval column_mean.cu --arms resampling,builtin --max-candidates 1 --out out", 0);
    assert!(
        evaluated["caveat"].to_string().contains("not a model")
            && evaluated["source"] == "estimated"
    );
    let [model, builtin] = [0, 1].map(|arm| &evaluated["arms"][arm]);
    assert_eq!(model["geometric_mean"], builtin["geometric_mean"]);
    assert!(model["right"] == 1.0 && model["faster"][2] == 1.0 && builtin["spent"]["replies"] == 0);
    assert_eq!(folder.read("out/speedup.svg").matches("<polyline").count(), 2);
}

#[test]
fn an_inbox_is_answered_by_hand_and_replays_until_a_prompt_changes() {
    let folder = with_suite();
    let inbox = folder.path("inbox");
    let evaluate = |mock: &Mock, more: &str| {
        format!(
            "--json eval bias_relu.cu --arms resampling --max-candidates 1 --endpoint {} {more}",
            mock.url
        )
    };
    let mock = Mock::with(&["--inbox", &inbox.to_string_lossy()]);
    let mut running = folder.command(&evaluate(&mock, "")).stdout(Stdio::null()).spawn().unwrap();
    let (prompt, reply) = loop {
        assert!(running.try_wait().unwrap().is_none());
        match warpsmith_endpoint::Inbox::unanswered(&inbox) {
            Some(request) => break request,
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    };
    assert!(prompt.contains(folder.read("bias_relu.cu").lines().last().unwrap()));
    std::fs::write(reply, format!("Unchanged.\n```\n{}```", folder.read("bias_relu.cu"))).unwrap();
    assert!(running.wait().unwrap().success());

    let replay = Mock::with(&["--replay", &inbox.to_string_lossy()]);
    let again = folder.run(&evaluate(&replay, "")).json(0);
    assert!(again["arms"][0]["right"] == 1.0 && again["changed_prompts"] == 0, "{again:#}");
    let changed = folder.run(&evaluate(&replay, "--note other")).json(0);
    assert!(
        changed["changed_prompts"] == 1 && changed["caveat"].to_string().contains("has changed")
    );
}

#[test]
fn stored_model_written_replies_are_right_wherever_their_prompts_are_unchanged() {
    let folder = with_suite();
    let mock =
        Mock::with(&["--replay", &repository("benchmarks/replies/features").to_string_lossy()]);
    let line = "eval gray.cu histogram.cu layer_norm.cu --arms features --max-candidates 1";
    let evaluated = folder.json(&format!("{line} --endpoint {}", mock.url), 0);
    assert!(evaluated["model"].to_string().contains("model-written"));
    for run in evaluated["runs"].as_array().unwrap() {
        assert!(
            run["right_candidates"] == 1 || run["error"].to_string().contains("has changed"),
            "{run:#}"
        );
    }
}
