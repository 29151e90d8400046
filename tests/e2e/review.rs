//! The report in a browser, and `review` and `apply`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::browser::{Browser, ENTER, HOSTILE};
use crate::support::{Folder, Mock};

const COLUMNS: &str = "#include \"scale.h\"
__global__ void add(const float* a, float* b, int n) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y; // NOTE
    if (x < n && y < n) b[x * n + y] = SCALE * a[x * n + y];
}
";
const SPEC: &str = "kernel = 'add'\ngrid = ['(n + 31) / 32', '(n + 7) / 8']\nblock = [32, 8]
[args]\nn = 1024\na = { len = 'n * n' }\nb = { len = 'n * n' }";

/// A session of three candidates: one that does not compile, a fair one, and the best.
fn session(folder: &Folder, stem: &str) {
    let source = COLUMNS.replace("NOTE", &format!("</pre></script>{HOSTILE} ```"));
    folder.write("scale.h", "#define SCALE 2");
    folder.write(&format!("{stem}.cu"), source);
    folder.write(&format!("{stem}.warpsmith.toml"), SPEC);
    let reply = |(width, index): (u32, &str)| {
        format!(
            "{HOSTILE} @everyone\n```\n// grid: (n + {width} - 1) / {width}, (n + 256 / {width} - 1) / (256 / {width})\n// block: {width}, 256 / {width}
__global__ void add(const float* a, float* b, int n) {{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < n && y < n) b[y * n + x] = SCALE * a[{index}];\n}}\n```"
        )
    };
    fs::create_dir(folder.path("script")).unwrap();
    for (number, each) in
        [(32, "oops"), (4, "y * n + x"), (32, "y * n + x")].into_iter().enumerate()
    {
        folder.write(&format!("script/{number}"), reply(each));
    }
    let mock = Mock::serve(&folder.path("script"));
    let line = format!(
        "optimize \"{stem}.cu\" --no-builtin --max-candidates 3 --out out --endpoint {}",
        mock.url
    );
    assert_eq!(folder.json(&line, 0)["best"], 3);
}

#[test]
fn the_report_can_be_read_and_clicked_through_and_hostile_text_stays_text() {
    let folder = Folder::new();
    session(&folder, HOSTILE);
    let browser = Browser::open(&format!("file://{}", folder.path("out/report.html").display()));
    browser.shows(
        "//main",
        &[
            "estimated for h100",
            "nothing was timed on a GPU",
            "a and b do not overlap",
            &format!("{HOSTILE}.cu"),
        ],
    );
    browser.shows("//td[@class='removed']", &[HOSTILE]);
    browser.click("//nav/a[.='Steps']");
    browser.click("//summary[contains(., 'step 2')]");
    browser.shows("//details[@open]", &["over the step before", "What limited it", "// block: 32"]);
    browser.press("//summary[contains(., 'b[x * n + y]')]", ENTER);
    browser.shows("//div[@class='code']", &["ld.global", "32 sectors"]);
    browser.shows("(//div[@class='access'])[1]", &["128 of 1024 bytes"]);
    browser.shows("(//div[@class='access'])[last()]", &["128 of 128 bytes"]);
    browser.press("//*[@id='candidate-1']/summary", ENTER);
    browser.press("//*[@id='candidate-1']//summary[.='Prompt']", ENTER);
    browser.press("//*[@id='candidate-1']//summary[.='Reply']", ENTER);
    browser.shows(
        "//*[@id='candidate-1']",
        &["\"oops\" is undefined", "Make the kernel `add` faster", "@everyone\n```"],
    );
    browser.click("//*[@id='left']/option[@value='code-1']");
    browser.shows("//*[@id='compared']//td[@class='removed']", &["a[oops]"]);
    browser.shows("//*[@id='compared']//td[@class='added']", &["a[y * n + x]"]);
}

#[test]
fn a_candidate_is_picked_applied_and_undone_unless_a_file_has_changed() {
    let folder = Folder::new();
    session(&folder, "k");
    let original = folder.read("k.cu");
    let shown = folder.run("review out").stdout;
    assert!(
        shown.contains("* #3 pass") && shown.contains("\n+++ b/k.cu") && !shown.contains('\x1b'),
        "{shown}"
    );
    let markdown = folder.run("review out --markdown").stdout;
    assert!(
        markdown.contains("````diff")
            && markdown.contains("\\<img")
            && !markdown.contains("@everyone"),
        "{markdown}"
    );

    folder.write("scale.h", "#define SCALE 3");
    assert!(folder.json("apply out", 2)["error"].to_string().contains("scale.h has changed"));
    folder.write("scale.h", "#define SCALE 2");
    fs::set_permissions(folder.path("k.cu"), fs::Permissions::from_mode(0o640)).unwrap();
    assert_eq!(folder.json("apply out", 0)["files"].as_array().unwrap().len(), 2);
    assert!(folder.read("k.cu").contains("b[y * n + x]"));
    assert_eq!(fs::metadata(folder.path("k.cu")).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(folder.json("review out --pick 2", 2)["error"].to_string().contains("--undo"));
    folder.json("apply out --undo", 0);
    assert_eq!((folder.read("k.cu"), &*folder.read("k.warpsmith.toml")), (original.clone(), SPEC));

    folder.json("review out --pick 1", 1);
    assert_eq!(folder.json("review out --pick 2", 0)["best"], 2);
    let copy = Folder::new();
    folder.tool("cp", &["-r", ".", &copy.path("").to_string_lossy()]);
    copy.json("apply out", 0);
    assert!(
        copy.read("k.warpsmith.toml").contains("block = [4, 64]")
            && folder.read("k.cu") == original
    );
}
