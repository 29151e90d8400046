//! Headless Chromium, through WebDriver.

mod gestures;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use fantoccini::elements::Element;
use fantoccini::wd::{Capabilities, TimeoutConfiguration};
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::json;
use tokio::runtime::Runtime;

pub(crate) const ENTER: &str = "\u{e007}";
/// It would set the page's title if it ran.
pub(crate) const HOSTILE: &str = "<img src=x onerror=document.title='ran'>";

const CHROMIUM_ARGS: [&str; 6] = [
    "--headless",
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--window-size=1366,768",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
const WAIT_FOR_ELEMENT: Duration = Duration::from_secs(60);

pub(crate) struct Browser {
    pub(crate) client: Client,
    pub(crate) runtime: Runtime,
    _driver: Driver,
}

struct Driver(Child);

impl Browser {
    pub(crate) fn open(url: &str) -> Self {
        let (driver, address) = Driver::start();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let options = ("goog:chromeOptions".to_owned(), json!({"args": CHROMIUM_ARGS}));
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(Capabilities::from_iter([options]));
        let client = runtime.block_on(builder.connect(&address)).unwrap();
        let browser = Self { client, runtime, _driver: driver };
        let timeouts = TimeoutConfiguration::new(None, None, Some(WAIT_FOR_ELEMENT));
        browser.runtime.block_on(browser.client.update_timeouts(timeouts)).unwrap();
        browser.go(url);
        browser
    }

    pub(crate) fn go(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
    }

    #[track_caller]
    pub(crate) fn click(&self, xpath: &str) {
        // WebDriver would leave it under the page's bar.
        self.ask_about(xpath, "element.scrollIntoView({ block: 'center' })");
        self.runtime.block_on(self.find(xpath).click()).unwrap();
    }

    #[track_caller]
    pub(crate) fn press(&self, xpath: &str, keys: &str) {
        self.runtime.block_on(self.find(xpath).send_keys(keys)).unwrap();
    }

    /// Waits for the element, and checks what it shows, and that no hostile text became markup.
    #[track_caller]
    pub(crate) fn shows(&self, xpath: &str, words: &[&str]) {
        let script = "return [arguments[0].innerText, document.images.length, document.title]";
        let element = json!(self.find(xpath));
        let seen = self.runtime.block_on(self.client.execute(script, vec![element])).unwrap();
        assert!(seen[1] == 0 && seen[2] != "ran", "{seen}");
        let text = seen[0].as_str().unwrap();
        words.iter().for_each(|word| assert!(text.contains(word), "no {word} in {text}"));
    }

    #[track_caller]
    fn find(&self, xpath: &str) -> Element {
        self.runtime.block_on(self.client.find(Locator::XPath(xpath))).expect(xpath)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(self.client.clone().close());
    }
}

impl Driver {
    /// With the address that it listens on.
    fn start() -> (Self, String) {
        let mut child =
            Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")))
            .unwrap();
        (Self(child), format!("http://127.0.0.1:{port}"))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
