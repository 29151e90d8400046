//! `review` and `apply`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::browser::HOSTILE;
use crate::report::open_report;
use crate::support::{Folder, Mock};

const COLUMNS: &str = "#include \"scale.h\"
__global__ void add(const float* a, float* b, int n) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y; // NOTE
    if (x < n && y < n) b[x * n + y] = SCALE * a[x * n + y];
}
";
const SPEC: &str = "kernel = 'add'\ngrid = ['(n + 31) / 32', '(n + 7) / 8']\nblock = [32, 8]
[args]\nn = 1024\na = { len = 'n * n' }\nb = { len = 'n * n' }";

const SHORT: &str = "if (x < n && y < n) b[y * n + x] = SCALE * a[y * n + x];";
const LONG: &str = "if (x >= n) {
        return;
    }
    if (y >= n) {
        return;
    }
    const float value = a[y * n + x];
    b[y * n + x] = SCALE * value;";

/// A session of three candidates: one that does not compile, a fair short one, and the best.
pub(crate) fn session(folder: &Folder, stem: &str) {
    let source = COLUMNS.replace("NOTE", &format!("</pre></script>{HOSTILE} ```"));
    folder.write("scale.h", "#define SCALE 2");
    folder.write(&format!("{stem}.cu"), source);
    folder.write(&format!("{stem}.warpsmith.toml"), SPEC);
    let reply = |(width, body): (u32, &str)| {
        format!(
            "{HOSTILE} @everyone\n```\n// grid: (n + {width} - 1) / {width}, (n + 256 / {width} - 1) / (256 / {width})\n// block: {width}, 256 / {width}
__global__ void add(const float* a, float* b, int n) {{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    {body}\n}}\n```"
        )
    };
    fs::create_dir(folder.path("script")).unwrap();
    for (number, each) in [(32, "b[x] = a[oops];"), (8, SHORT), (32, LONG)].into_iter().enumerate()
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
fn a_candidate_is_picked_applied_and_undone_unless_a_file_has_changed() {
    let folder = Folder::new();
    session(&folder, "k");
    let original = folder.read("k.cu");
    let shown = folder.run("review out").stdout;
    assert!(
        shown.contains("* #3 pass") && shown.contains("\n+++ b/k.cu") && !shown.contains('\x1b'),
        "{shown}"
    );
    for words in ["1 launch with n = 1024", "* fastest   #3", "review out --pick smallest"] {
        assert!(shown.contains(words), "no {words} in {shown}");
    }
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
    assert_eq!(folder.json("review out --pick smallest", 0)["best"], 2);
    let shown = folder.run("review out --pick 2").stdout;
    assert!(shown.contains("* smallest  #2") && shown.contains("* #2 pass"), "{shown}");
    let browser = open_report(&folder, "out");
    browser.shows("//*[@id='answer']", &["You picked candidate 2", "out/candidate-2/best.patch"]);
    browser.shows("//table[contains(@class, 'patches')]//tr[1]", &["--pick fastest"]);
    browser.shows("//*[@id='candidate-2']/summary", &["chosen"]);
    browser.shows("//*[@id='candidate-1']/summary", &["fail"]);
    browser.shows("//main/div[@class='diff']", &[SHORT]);

    let copy = Folder::new();
    folder.tool("cp", &["-r", ".", &copy.path("").to_string_lossy()]);
    copy.json("apply out", 0);
    assert!(
        copy.read("k.warpsmith.toml").contains("block = [8, 32]")
            && folder.read("k.cu") == original
    );

    assert_eq!(folder.json("review out --pick fastest", 0)["best"], 3);
    assert!(!folder.read("out/report.html").contains("You picked"));
}
