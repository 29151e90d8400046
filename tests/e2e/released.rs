//! The sessions, spec and store of remarks in `tests/released/`, which an earlier release wrote.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use warpsmith_session::{StoredSession, Summary};

use crate::support::{Folder, Mock, repository, verdicts};

fn old_project() -> Folder {
    let folder = Folder::new();
    let root = folder.path("").canonicalize().unwrap();
    copy(&repository("tests/released/0.1"), &root, &root.to_string_lossy());
    fs::rename(root.join("store"), root.join(".warpsmith")).unwrap();
    folder
}

fn copy(from: &Path, to: &Path, root: &str) {
    if from.is_file() {
        return fs::write(to, fs::read_to_string(from).unwrap().replace("/PROJECT", root)).unwrap();
    }
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        copy(&entry.path(), &to.join(entry.file_name()), root);
    }
}

fn journal(folder: &Folder, session: &str) -> Vec<Value> {
    let text = folder.read(&format!("{session}/journal.jsonl"));
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// `new` may have more fields.
#[track_caller]
fn assert_holds_all_of(new: &Value, old: &Value, path: &str) {
    match old {
        Value::Object(fields) => {
            for (name, old) in fields {
                assert_holds_all_of(&new[name], old, &format!("{path}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (at, old) in items.iter().enumerate() {
                assert_holds_all_of(&new[at], old, &format!("{path}[{at}]"));
            }
        }
        // Reading a float may change its last digit.
        Value::Number(number) if number.is_f64() => {
            let (new, old) = (new.as_f64().unwrap(), number.as_f64().unwrap());
            assert!((new - old).abs() <= 1e-12 * old.abs(), "{path}: {new} for {old}");
        }
        _ => assert_eq!(new, old, "{path}"),
    }
}

#[test]
fn every_field_of_a_journal_and_a_summary_is_read() {
    let folder = old_project();
    for session in ["builtin", "model", "interrupted"] {
        let entries = warpsmith_session::readable_entries(&folder.path(session));
        assert_holds_all_of(&json!(entries), &json!(journal(&folder, session)), session);
    }
    for session in ["builtin", "model"] {
        let stored =
            serde_json::from_str(&folder.read(&format!("{session}/summary.json"))).unwrap();
        assert_holds_all_of(&folder.json(&format!("review {session}"), 0), &stored, session);
        assert_eq!(StoredSession::read(&folder.path(session)).unwrap().kernel, "add");
    }
}

#[test]
fn a_patch_is_applied_and_undone() {
    let folder = old_project();
    let original = folder.read("add.cu");
    for session in ["builtin", "model"] {
        folder.json(&format!("apply {session}"), 0);
        assert_eq!(folder.read("add.cu"), folder.read(&format!("{session}/changes/0.after")));
        folder.json(&format!("apply {session} --undo"), 0);
        assert_eq!(folder.read("add.cu"), original);
    }
}

#[test]
fn another_candidate_is_picked_and_gets_its_report() {
    let folder = old_project();
    folder.write("builtin/report.html", "the search's own");
    assert_eq!(folder.json("review builtin --pick 1", 0)["best"], 1);
    assert!(folder.read("builtin/report.html").contains("You picked candidate 1"));
    folder.json("review builtin --pick 2", 0);
    assert_eq!(folder.read("builtin/report.html"), "the search's own");
    assert!(folder.read("builtin/candidate-1/report.html").contains("vectorize the accesses"));
}

#[test]
fn an_interrupted_session_is_resumed_and_asks_only_for_the_reply_that_it_lacks() {
    let folder = old_project();
    assert!(folder.json("review interrupted", 2)["error"].to_string().contains("warpsmith resume"));
    let mock = Mock::serve(&folder.path("replies/2.md"));
    let resumed = folder.json(&format!("resume interrupted --endpoint {}", mock.url), 0);
    assert_eq!(verdicts(&resumed), ["mismatch", "pass"]);
    assert_eq!(folder.read("interrupted/best.patch"), folder.read("model/best.patch"));
    assert!(folder.read("interrupted/report.html").contains("Swap the axes of the store."));
}

#[test]
fn the_site_shows_the_sessions_and_the_remarks() {
    let folder = old_project();
    let server = Mock::of(folder.command("serve"));
    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    let get = |route: &str| -> Value {
        client.get(format!("{}api/{route}", server.url)).send().unwrap().json().unwrap()
    };
    for (name, candidates, has_ended) in
        [("builtin", 2, true), ("model", 2, true), ("interrupted", 1, false)]
    {
        let session = get(&format!("session?name={name}"));
        assert_eq!(session["candidates"].as_array().unwrap().len(), candidates, "{name}");
        assert_eq!(session["end"]["outcome"] == "improved", has_ended, "{name}");
    }
    let stored: Value =
        serde_json::from_str(&folder.read(".warpsmith/remarks/files/sum.cpp.json")).unwrap();
    assert_eq!(get("remarks")["total"], stored["remarks"].as_array().unwrap().len());
}

#[test]
fn a_spec_gives_the_same_launch() {
    let launch = &old_project().json("trace add.cu", 0)["launches"][0];
    assert_eq!((&launch["grid"], &launch["block"]), (&json!([16, 64, 1]), &json!([32, 8, 1])));
}

#[test]
fn the_first_form_of_render_gives_the_same_page() {
    let summary = Summary::read(&old_project().path("model")).unwrap();
    let page = warpsmith_report::render(&summary, &summary.evidence).unwrap();
    assert!(page.contains("Swap the axes of both accesses"));
    assert_eq!(page, warpsmith_report::render_session(&summary).unwrap());
}
