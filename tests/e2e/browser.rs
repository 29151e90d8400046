//! Headless Chromium, through WebDriver.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use reqwest::blocking::Client;
use serde_json::{Value, json};

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
pub(crate) const ENTER: &str = "\u{e007}";
/// It would set the page's title if it ran.
pub(crate) const HOSTILE: &str = "<img src=x onerror=document.title='ran'>";

pub(crate) struct Browser {
    driver: Child,
    session: String,
}

pub(crate) fn client() -> Client {
    Client::builder().no_proxy().timeout(None).build().unwrap()
}

impl Browser {
    pub(crate) fn open(url: &str) -> Self {
        let mut driver =
            Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")))
            .unwrap();
        let mut browser = Self { driver, session: format!("http://127.0.0.1:{port}/session") };
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--window-size=1366,768",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let started = browser.post(
            "",
            json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": args}}}}),
        );
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser.post("/timeouts", json!({"implicit": 60_000}));
        browser.go(url);
        browser
    }

    pub(crate) fn go(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    #[track_caller]
    pub(crate) fn click(&self, xpath: &str) {
        self.post(&format!("/element/{}/click", self.find(xpath)), json!({}));
    }

    #[track_caller]
    pub(crate) fn press(&self, xpath: &str, keys: &str) {
        self.post(&format!("/element/{}/value", self.find(xpath)), json!({"text": keys}));
    }

    /// Waits for the element, and checks what it shows, and that no hostile text became markup.
    #[track_caller]
    pub(crate) fn shows(&self, xpath: &str, words: &[&str]) {
        let script = "return [arguments[0].innerText, document.images.length, document.title]";
        let seen = self.post(
            "/execute/sync",
            json!({"script": script, "args": [{ELEMENT: self.find(xpath)}]}),
        );
        assert!(seen[1] == 0 && seen[2] != "ran", "{seen}");
        let text = seen[0].as_str().unwrap();
        words.iter().for_each(|word| assert!(text.contains(word), "no {word} in {text}"));
    }

    #[track_caller]
    fn find(&self, xpath: &str) -> String {
        self.post("/element", json!({"using": "xpath", "value": xpath}))[ELEMENT]
            .as_str()
            .unwrap()
            .to_owned()
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let mut answer: Value = client()
            .post(format!("{}{path}", self.session))
            .json(&body)
            .send()
            .unwrap()
            .json()
            .unwrap();
        assert!(answer["value"]["error"].is_null(), "{body}: {}", answer["value"]["message"]);
        answer["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = client().delete(&self.session).send();
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}
