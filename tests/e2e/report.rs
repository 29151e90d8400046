//! A session's answer: the report in a browser, and the same words in the terminal.

use serde_json::{Value, json};

use crate::browser::{Browser, ENTER, HOSTILE};
use crate::review::session;
use crate::support::{Folder, Mock};

const SHIFT_TAB: &str = "\u{e008}\u{e004}";
const ANSWER: &str = "//*[@id='answer']";
const CHANGE: &str = "//main/div[@class='diff'][1]";
const MOST_LINES_UNCHANGED: usize = 12;

pub(crate) fn open_report(folder: &Folder, session: &str) -> Browser {
    Browser::open(&report_url(folder, session))
}

fn report_url(folder: &Folder, session: &str) -> String {
    format!("file://{}/report.html", folder.path(session).display())
}

/// Edits a session's summary, and has its report written again.
fn rewrite(folder: &Folder, session: &str, edit: impl FnOnce(&mut Value)) {
    let path = format!("{session}/summary.json");
    let mut summary: Value = serde_json::from_str(&folder.read(&path)).unwrap();
    edit(&mut summary);
    folder.write(&path, summary.to_string());
    folder.json(&format!("review {session} --pick fastest"), 0);
}

#[test]
fn the_report_can_be_read_and_clicked_through_and_hostile_text_stays_text() {
    let folder = Folder::new();
    session(&folder, HOSTILE);
    let browser = open_report(&folder, "out");
    the_first_screen_has_the_answer(&browser);
    a_drag_selects_one_side_of_the_diff(&browser);
    source_memory_and_ptx_agree(&browser);
    candidates_lead_to_each_other(&browser);
    a_comparison_outlives_leaving_the_page(&browser);
    a_narrow_window_has_a_unified_diff(&browser);

    rewrite(&folder, "out", |summary| {
        let candidates = &mut summary["candidates"];
        candidates[0]["reason"] =
            json!({"kind": "race", "line": 5, "message": "it races with line 4"});
        candidates[1]["title"] = json!("swap the axes");
        candidates[2]["title"] = json!("swap the axes, then widen the block");
        candidates[2]["parent"] = Value::Null;
    });
    browser.go(&report_url(&folder, "out"));
    browser.shows("//summary[contains(., 'step 2')]", &["step 2: widen the block."]);
    browser.press("//*[@id='candidate-1']/summary", ENTER);
    browser.shows("//div[@class='row faulty']", &["5", "a[oops]"]);
    browser.click("//pre[@class='reason']/a[.='4']");
    assert!(browser.is_in_view("//*[@id='code-1-4'][contains(., 'int x')]"));
}

fn the_first_screen_has_the_answer(browser: &Browser) {
    browser.shows(ANSWER, &["estimated for h100", "nothing was timed on a GPU", "out/best.patch"]);
    for words in
        ["1 launch with n = 1024", "warpsmith apply out", "--pick smallest", "confirm these"]
    {
        assert!(
            browser.is_in_view(&format!("{ANSWER}//*[contains(text(), '{words}')]")),
            "{words}"
        );
    }
    browser.shows("//*[@id='assumed']", &["a and b do not overlap"]);
    browser.shows(CHANGE, &[&format!("{HOSTILE}.cu")]);
    browser.shows("//div[@class='row removed']", &[HOSTILE]);
}

fn a_drag_selects_one_side_of_the_diff(browser: &Browser) {
    let first = format!("{CHANGE}//*[@class='new']//*[@class='line']");
    let last = format!("({CHANGE}//*[@class='row added']/*[@class='line'])[last()]");
    let selected = browser.drag_over(&first, &last);
    assert!(selected.starts_with("#include \"scale.h\"\n"), "{selected}");
    assert!(selected.contains("    if (y >= n) {\n        return;\n"), "{selected}");
    assert!(!selected.contains("b[x * n + y]"), "{selected}");
}

fn source_memory_and_ptx_agree(browser: &Browser) {
    let cost = "32 sectors where 4 would do";
    browser.shows("(//div[@class='access'])[1]", &["line 4: load of a", cost, "128 of 1024 bytes"]);
    browser.shows("(//div[@class='access'])[last()]", &["128 of 128 bytes"]);
    browser.click("(//div[@class='access'])[1]/a");
    let line = "//details[@open][summary[contains(., 'b[x * n + y]')]]";
    assert!(browser.is_in_view(&format!("{line}/summary[span='4']")));
    browser.shows(line, &["ld.global"]);
    browser.shows(&format!("{line}/following-sibling::div[@class='note costly']"), &[cost]);

    let shows_remarks =
        "return [...element.querySelectorAll('.llvm-remark')].some(it => it.checkVisibility())";
    assert_eq!(browser.ask_about("//main", shows_remarks), false);

    browser.ask_about("//*[@id='source']", "element.scrollIntoView()");
    browser.press("//*[@id='with-remarks']", SHIFT_TAB);
    assert!(browser.is_in_view("//summary[contains(., 'step 2')]"));
}

fn candidates_lead_to_each_other(browser: &Browser) {
    browser.click("//summary[contains(., 'step 2')]");
    let step = "//details[summary[contains(., 'step 2')]]";
    browser.shows(step, &["over the step before", "What limited it", "// block: 32"]);
    browser.click(&format!("{step}//a[.='candidate 3']"));
    browser.click("//*[@id='candidate-3']//a[.='candidate 2']");
    assert!(browser.is_in_view("//*[@id='candidate-2'][@open]/summary"));
    browser
        .shows("//*[@id='candidate-2']", &["It assumes", "do not overlap", "review out --pick 2"]);

    browser.press("//*[@id='candidate-1']/summary", ENTER);
    browser.press("//*[@id='candidate-1']//summary[.='Prompt']", ENTER);
    browser.press("//*[@id='candidate-1']//summary[.='Reply']", ENTER);
    browser.shows(
        "//*[@id='candidate-1']",
        &["\"oops\" is undefined", "Make the kernel `add` faster", "@everyone\n```"],
    );
}

fn a_comparison_outlives_leaving_the_page(browser: &Browser) {
    let row = |kind: &str, code: &str| {
        format!("//*[@id='compared']//*[@class='row {kind}'][contains(., '{code}')]")
    };
    // The original's lines are numbered as in its file.
    browser.shows(&format!("{}/*[@class='number']", row("removed", "b[x * n + y]")), &["4"]);
    browser.click("//*[@id='left']/option[@value='code-1']");
    browser.click("//*[@id='right']/option[@value='code-2']");
    browser.leave_and_come_back();
    browser.shows(&row("removed", "a[oops]"), &["b[x] = a[oops]"]);
    browser.shows(&row("added", "// block"), &["8, 256 / 8"]);
}

fn a_narrow_window_has_a_unified_diff(browser: &Browser) {
    let sides = || {
        let block = format!("{CHANGE}//*[@class='block changed'][*[@class='old']/*]");
        ["old", "new"].map(|side| browser.bounds(&format!("{block}/*[@class='{side}']")))
    };
    let [old, new] = sides();
    assert!(old.right <= new.left, "{old:?} {new:?}");
    browser.narrow_to(800);
    let [old, new] = sides();
    assert!(old.bottom <= new.top && new.right - new.left > 700.0, "{old:?} {new:?}");
}

#[test]
fn an_unchanged_kernel_gets_its_limit_and_one_next_step() {
    let folder = Folder::new();
    folder.write(
        "k.cu",
        "__global__ void hop(const int* next, int* out, int n) {
            int at = threadIdx.x;
            for (int i = 0; i < n; i++) at = next[at];
            out[threadIdx.x] = at;
        }",
    );
    let spec = "kernel = 'hop'\ngrid = [1]\nblock = [32]
        [args]\nn = 500\nnext = { len = '32', range = [0, 32] }\nout = { len = '32' }";
    folder.write("k.warpsmith.toml", spec);
    let shown = folder.run("optimize k.cu --out out").stdout;
    let answer = [
        "no candidate to try",
        "under 1% of its roofline",
        "estimated for h100",
        "too few threads",
        "Use more threads",
        "warpsmith resume out --endpoint URL --model NAME",
    ];
    for shown in [shown, folder.run("review out").stdout] {
        assert!(
            shown.lines().count() <= MOST_LINES_UNCHANGED && !shown.contains("Cannot"),
            "{shown}"
        );
        assert!(answer.iter().all(|words| shown.contains(words)), "{shown}");
    }
    assert!(folder.run("review out -v").stdout.contains("Cannot"));
    let browser = open_report(&folder, "out");
    browser.shows(ANSWER, &answer);
    let page = folder.read("out/report.html");
    assert!(!page.contains("speedup so far") && !page.contains("mark the pointers"));

    // The mock answers the second request with an error.
    let mock = Mock::with_code(&folder, &["__global__ void hop(oops) {}"]);
    let shown = folder.run(&format!("resume out --endpoint {}", mock.url)).stdout;
    assert!(shown.lines().count() <= MOST_LINES_UNCHANGED && shown.contains("410"), "{shown}");
    browser.go(&report_url(&folder, "out"));
    browser.shows(ANSWER, &["The only candidate failed", "ended early: the endpoint answered 410"]);
    assert!(browser.is_in_view("//p[@class='alert']"));
    browser.shows("//div[@class='next']", &["did not finish", "warpsmith resume out"]);
}

/// For a session in `out` of the kernels `first`, `second` and `mark`.
pub(crate) fn assert_shows_several_kernels(folder: &Folder, optimized: &Value) {
    let (browser, shown) = (open_report(folder, "out"), folder.run("review out").stdout);
    browser.shows("//table[contains(@class, 'kernels')]", &["estimated share"]);
    for kernel in optimized["kernels"].as_array().unwrap() {
        let name = kernel["name"].as_str().unwrap();
        let share = kernel["original_us"].as_f64().unwrap()
            / optimized["speedup"]["original_us"].as_f64().unwrap();
        let share = format!("{:.0}%", 100.0 * share);
        let result = if name == "mark" { "unchanged: " } else { "estimated for h100" };
        browser.shows(&format!("{ANSWER}//tr[td='{name}']"), &[&share, result]);
        let row = shown.lines().find(|line| line.starts_with(&format!("  {name}  "))).unwrap();
        assert!(row.contains(&share) && row.contains(result), "{shown}");
        if let Some(best) = kernel["best"].as_u64() {
            browser.click(&format!("{ANSWER}//tr[td='{name}']//a"));
            browser
                .shows(&format!("//*[@id='candidate-{best}'][@open]/summary"), &[name, "chosen"]);
            browser.shows("//main", &[&format!("{name}, step 1"), &format!("After: {name}")]);
        }
    }
}

/// Nothing here was measured. The product calls no time from the stand-in driver a measurement, so
/// this relabels a stand-in session's figures, only to see the page that a GPU would give.
pub(crate) fn assert_shows_stand_in_data_relabelled_as_measured(folder: &Folder, session: &str) {
    let relabel = |holder: &mut Value| {
        if let Some(speedup) = holder["speedup"].as_object_mut() {
            let value = speedup["value"].as_f64().unwrap();
            speedup.remove("likely");
            speedup["source"] = json!("measured");
            speedup["device"] = json!("the stand-in driver");
            speedup["interval"] = json!([0.99 * value, 1.01 * value]);
            speedup["l2"] = json!("flushed");
        }
    };
    let mut figure = String::new();
    rewrite(folder, session, |summary| {
        relabel(summary);
        for list in ["kernels", "candidates"] {
            summary[list].as_array_mut().unwrap().iter_mut().for_each(relabel);
        }
        figure = format!("{:.2}×", summary["speedup"]["value"].as_f64().unwrap());
    });
    let browser = open_report(folder, session);
    let words = [&*figure, "measured on the stand-in driver", "95% interval", "with L2 flushed"];
    browser.shows(ANSWER, &words);
    let shown = folder.run(&format!("review {session}")).stdout;
    assert!(words.iter().all(|it| shown.contains(it)), "{shown}");
    let answer = browser.ask_about(ANSWER, "return element.innerText").to_string();
    assert!(!answer.contains("estimated") && !answer.contains("cost model"), "{answer}");
    browser.shows("//summary[contains(., 'step 1')]", &["measured over the original"]);
    browser.shows("//*[@id='speed']", &["by the cost model"]);
}
