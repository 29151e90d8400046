//! The pages of `serve`, used in a browser. One build and one browser serve all the steps.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};
use warpsmith_workload::Toolchain;

use crate::browser::{Browser, ENTER, HOSTILE};
use crate::remarks::{HEAVY, LOOPS, client, get, project};
use crate::support::{Folder, Mock};

const PRAGMA: &str = "#include <library.h>
void each(int);
int main(int n, char**) {
#pragma clang loop vectorize(enable)
    for (int i = 0; i < n; i++) each(i);
    return from_library();
}
";
const LIBRARY: &str = "int far_away();\ninline int from_library() { return far_away() + 1; }";
const GENERATED: &str = "void each(int);
#line 500
int main() { each(1); }
#line 1 \"grammar.y\"
void rule() { each(2); }
";
const OLD_KERNELS: &str = "__global__ void plain(int* a) { *a = 1; }\n__global__ void dropped() {}";
const ONE_REMARK: &str = "remarks?q=reorder";

struct Site {
    folder: Folder,
    server: Mock,
    browser: Browser,
}

#[test]
fn the_site_can_be_clicked_through() {
    let folder = built_twice();
    // Nothing listens here until Explain has been tried.
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let serve = format!("serve --baseline old --endpoint http://127.0.0.1:{port}/v1");
    let server = Mock::of(folder.command(&serve));
    let site = Site { browser: Browser::open(&server.url), folder, server };

    site.overview_starts_with_the_project_and_says_what_it_lacks();
    site.every_count_opens_as_many_remarks();
    site.remarks_are_found_as_they_are_shown();
    site.compare_shows_each_kind_of_change();
    site.sessions_are_followed();
    site.no_link_is_dead();
    site.no_exported_link_is_dead();
    site.tables_are_legible_in_a_narrow_window();
    site.explain_answers_or_says_why_not(port);
}

/// A project whose first build is kept in `old`.
fn built_twice() -> Folder {
    let (folder, outside) = (project(), Folder::new());
    let compile = |line: &str| assert_eq!(folder.run(&format!("cc {line}")).status, 0, "{line}");
    let nvcc = Toolchain::find().unwrap().tool("nvcc");
    let kernels = format!("{} -arch=sm_103 -maxrregcount=32 -cubin k.cu", nvcc.display());
    folder.write(&hostile_file(), LOOPS.replace("NOTE", HOSTILE));
    folder.write("k.cu", OLD_KERNELS);
    folder.write("before.cpp", GENERATED);
    compile(&format!("clang++-22 -O2 -ffast-math -c \"{}\" -o out.o", hostile_file()));
    compile("clang++-22 -O2 -c before.cpp");
    compile(&kernels);
    folder.tool("cp", &["-r", ".warpsmith", "old"]);

    fs::rename(folder.path("before.cpp"), folder.path("after.cpp")).unwrap();
    folder.write("k.cu", HEAVY);
    folder.write("pragma.cpp", PRAGMA);
    folder.write("other.cpp", "int other() { return 1; }");
    outside.write("library.h", LIBRARY);
    let [root, headers] = [&folder, &outside].map(|it| it.path("").display().to_string());
    compile(&format!("clang++-22 -O2 -c \"{}\" -o out.o", hostile_file()));
    compile("clang++-22 -O2 -c after.cpp");
    compile(&format!(
        "clang++-22 -O2 -I {headers} -ffile-prefix-map={root}=/src/ -c {root}pragma.cpp"
    ));
    compile("g++ -c other.cpp");
    compile(&kernels);
    folder.write(".warpsmith/remarks/files/cut.cpp.json", "{\"format\": 1, \"sour");
    folder
}

fn hostile_file() -> String {
    format!("{HOSTILE}.cpp")
}

impl Site {
    fn overview_starts_with_the_project_and_says_what_it_lacks(&self) {
        let browser = self.open("");
        browser.shows("//h2", &["the project's code"]);
        browser.shows("//table", &["NoDefinition", "-flto", "FailedRequestedVectorization"]);
        browser.shows("//*[@id='functions']", &["sum(float*, int)", &hostile_file()]);
        let mains = "//*[@id='functions']//tr[td[1][normalize-space()='main']]";
        browser.shows(&format!("{mains}[td/a='after.cpp']"), &["1"]);
        browser.shows(&format!("{mains}[td/a='pragma.cpp']"), &["main"]);
        browser.shows("//*[@class='notice']", &["cut.cpp.json"]);
        browser.shows("//*[@id='entries']", &["g++ gives warpsmith no remarks"]);
        browser.shows("//*[@id='deleted']", &["before.cpp"]);
        assert_eq!(get(&self.server, "remarks?file=before.cpp")["total"], 0);
    }

    fn every_count_opens_as_many_remarks(&self) {
        let script = "return [...document.querySelectorAll('main a[href^=\"/remarks\"]')]
            .map(link => [parseInt(link.textContent), link.search]).filter(it => it[0])";
        for (page, least) in [("", 30), ("compare", 5)] {
            self.open(page);
            let counts: Vec<(usize, String)> =
                serde_json::from_value(self.evaluate(script)).unwrap();
            assert!(counts.len() >= least, "{counts:?}");
            for (count, query) in counts {
                assert_eq!(
                    get(&self.server, &format!("remarks{query}"))["total"],
                    count,
                    "{query}"
                );
            }
        }
        // The form keeps a filter that a link set.
        self.open("").click("//details/preceding-sibling::p[1]/a[contains(., 'missed')]");
        self.browser.press("//input[@name='q']", &format!("inlined{ENTER}"));
        self.browser.shows("//main[form/input/@value='inlined'][h1='1 remark']", &["library.h:2"]);
    }

    fn remarks_are_found_as_they_are_shown(&self) {
        let browser = self.open("remarks");
        browser.press("//input[@name='q']", &format!("sum(float*, int) REORDER{ENTER}"));
        browser.shows("//main[h1='1 remark']", &["another order"]);
        browser.click("//td/a");
        let comment = format!("// {HOSTILE}");
        browser.shows("//div[@class='code']", &[&comment, "elsewhere(float*) will not be inlined"]);

        self.open("remarks?pass=loop-vectorize&file=pragma.cpp&page=99");
        browser.shows("//table", &["call instruction cannot be vectorized", "no vector form"]);
        assert_eq!(
            self.evaluate("return [...document.querySelectorAll('option')].every(it => it.text)"),
            true
        );
        self.open("source?file=after.cpp").shows("//*[@id='line-500']", &["past the end"]);
    }

    fn compare_shows_each_kind_of_change(&self) {
        let browser = self.open("compare");
        browser.shows("//tr[contains(., 'Vectorized')]", &["1 → 0"]);
        browser.shows("//tr[td='added'][td[contains(@class, 'fail')]]", &["near(float*)"]);
        browser.shows("//tr[td='removed']", &["dropped()"]);
        browser.shows("//tr[contains(td, 'new signature')]", &["plain(float*)", "was plain(int*)"]);
        self.open("kernels").shows("//tr[2]", &["near(float*)", "sm_103", "100%"]);
    }

    /// Each page is opened before the change that it must show.
    fn sessions_are_followed(&self) {
        let browser = self.open("sessions");
        browser.shows("//table", &["There is none yet"]);
        self.folder.json("init row_sums.cuh", 0);
        self.folder.write("reply", "No code.");
        let reply = self.folder.path("reply");
        let model = Mock::with(&["--script", &reply.to_string_lossy(), "--faults", "bad-key"]);
        let options = format!("--endpoint {} --max-candidates 1", model.url);
        self.folder.json(&format!("optimize row_sums.cuh --no-builtin {options} --out live"), 2);
        browser.shows("//tr[td/a='live'][td/b='failed']", &["refused the key"]);
        browser.click("//a[.='live']");
        browser.shows("//pre", &["refused the key"]);

        self.folder.json(&format!("resume live {options}"), 0);
        browser.shows("//main[p/a='Open the report']", &["Unchanged"]);
        // This is how a session, such as one that is resumed again, holds its folder.
        let running = fs::File::open(self.folder.path("live")).unwrap();
        running.lock().unwrap();
        browser.shows("//main[p[starts-with(., 'Running')]]", &["the earlier run's report"]);
        running.unlock().unwrap();
        browser.click("//a[.='Open the report']");
        browser.shows("//*[@id='source']/..", &["row_sums"]);
    }

    fn no_link_is_dead(&self) {
        let pages = crawl("/", |address| {
            let response =
                client().get(format!("{}{}", self.server.url, &address[1..])).send().unwrap();
            assert_eq!(response.status(), 200, "{address}");
            response.text().unwrap()
        });
        assert!(pages.contains("/source?file=pragma.cpp") && pages.contains("/report?name=live"));
        self.open("remarks?q=rule()").shows("//td[not(a)]", &["grammar.y:1"]);
    }

    fn no_exported_link_is_dead(&self) {
        self.folder.json("serve --baseline old --export site", 0);
        let pages = crawl("index.html", |name| self.folder.read(&format!("site/{name}")));
        assert_eq!(pages.len(), fs::read_dir(self.folder.path("site")).unwrap().count());
        self.browser.go(&format!("file://{}", self.folder.path("site/index.html").display()));
        self.browser.click("//td/a[.='pragma.cpp']");
        self.browser.shows("//div[@class='code']", &["loop not vectorized"]);
    }

    fn tables_are_legible_in_a_narrow_window(&self) {
        let Browser { client, runtime, .. } = &self.browser;
        runtime.block_on(client.set_window_size(700, 900)).unwrap();
        let script = "const page = document.documentElement;
            const cramped = [...document.querySelectorAll('td, th')].filter(cell =>
                cell.innerText.trim().length > 7 && cell.clientWidth < 50);
            return [innerWidth, page.scrollWidth - page.clientWidth, cramped.map(it => it.innerText)]";
        for page in ["", "remarks", "kernels", "compare", "sessions"] {
            self.open(page);
            assert_eq!(self.evaluate(script), json!([700, 0, []]), "/{page}");
        }
    }

    fn explain_answers_or_says_why_not(&self, port: u16) {
        self.open(ONE_REMARK);
        let down = self.explain();
        assert!(down.starts_with("No explanation") && down.contains(&port.to_string()), "{down}");

        // The page stays open while an earlier file of the store gains remarks.
        let id = get(&self.server, ONE_REMARK)["remarks"][0]["id"].take();
        self.folder.write("0.cpp", GENERATED);
        self.folder.run("cc clang++-22 -O2 -c 0.cpp");
        fs::create_dir(self.folder.path("answers")).unwrap();
        (0..4).for_each(|number| self.folder.write(&format!("answers/{number}"), HOSTILE));
        let faults = "none,none,bad-key,inline-reasoning,truncated,only-reasoning";
        let mock = format!("mock-llm --port {port} --script answers --faults {faults}");
        let _model = Mock::of(self.folder.command(&mock));
        let request = client().post(format!("{}api/explain?id={id}", self.server.url));
        let explained: Value = request.send().unwrap().json().unwrap();
        assert_eq!(explained["remark"]["name"], "CantReorderFPOps", "{explained}");

        let whole = self.explain();
        self.browser.shows("//pre", &[HOSTILE]);
        assert!(self.explain().contains("refused the key"));
        assert_eq!(self.explain(), whole, "inline reasoning is left out");
        let truncated = self.explain();
        assert!(truncated.contains(HOSTILE) && truncated != whole, "no notice in {truncated}");
        let empty = self.explain();
        assert!(empty.starts_with("No explanation"), "{empty}");
    }

    /// Presses the page's Explain button, and gives what then stands under the remark.
    fn explain(&self) -> String {
        let read = "document.querySelector('.explanation').innerText";
        let waiting = self
            .evaluate(&format!("document.querySelector('.explain button').click(); return {read}"));
        assert!(waiting.as_str().unwrap().starts_with("Asking the model"), "{waiting}");
        self.browser.shows("//*[@class='explanation'][@aria-busy='false']", &[]);
        self.evaluate(&format!("return {read}")).as_str().unwrap().to_owned()
    }

    fn open(&self, page: &str) -> &Browser {
        self.browser.go(&format!("{}{page}", self.server.url));
        &self.browser
    }

    fn evaluate(&self, script: &str) -> Value {
        let Browser { client, runtime, .. } = &self.browser;
        runtime.block_on(client.execute(script, Vec::new())).unwrap()
    }
}

/// Reads every page that links lead to, and gives their addresses.
fn crawl(start: &str, read: impl Fn(&str) -> String) -> BTreeSet<String> {
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![start.to_owned()]);
    while let Some(address) = waiting.pop() {
        if address.is_empty() || !seen.insert(address.clone()) {
            continue;
        }
        for link in read(&address).split("<a href=\"").skip(1) {
            let link = link.replace("&#x2f;", "/").replace("&amp;", "&");
            waiting.extend(link.split(['"', '#']).next().map(str::to_owned));
        }
    }
    seen
}
