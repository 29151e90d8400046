use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A scratch folder with a copy of the examples and the test kernels.
pub(crate) struct Folder {
    folder: TempDir,
    /// The role that the stand-in driver plays, if commands find it.
    stand_in: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = Self { folder: tempfile::tempdir().unwrap(), stand_in: None };
        ["examples", "tests/kernels", "tests/gpu"]
            .iter()
            .for_each(|source| folder.copy_from(source));
        folder
    }

    pub(crate) fn copy_from(&self, source: &str) {
        let entries = fs::read_dir(repository(source)).unwrap().map(Result::unwrap);
        for entry in entries.filter(|entry| entry.path().is_file()) {
            fs::copy(entry.path(), self.folder.path().join(entry.file_name())).unwrap();
        }
    }

    /// Commands in this folder find the stand-in driver library as `libcuda.so`.
    pub(crate) fn with_stand_in_driver() -> Self {
        let folder = Self { stand_in: Some(String::new()), ..Self::new() };
        let built =
            std::env::current_exe().unwrap().with_file_name("libwarpsmith_stand_in_driver.so");
        fs::copy(built, folder.path("libcuda.so")).unwrap();
        fs::create_dir(folder.path("stubs")).unwrap();
        folder.write("stubs/libcuda.so", "");
        folder
    }

    pub(crate) fn playing(self, role: &str) -> Self {
        Self { stand_in: Some(role.to_owned()), ..self }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Saves `from` as `to` with each (old, new) replaced.
    pub(crate) fn edit(&self, from: &str, to: &str, replacements: &[(&str, &str)]) {
        let replace = |text: String, (old, new): &(&str, &str)| {
            assert!(text.contains(old), "{from} lacks {old}");
            text.replace(old, new)
        };
        self.write(to, replacements.iter().fold(self.read(from), replace));
    }

    /// Only tests with the stand-in driver may see a GPU, so that all give the
    /// same results on a machine that has one.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpsmith"));
        let mut words = shlex::split(line).unwrap();
        // Most of a search's time goes to its check, whose default budget the tests of `check` cover.
        if let Some(at) = words.iter().position(|it| it == "optimize")
            && !line.contains("--budget")
        {
            words.insert(at + 1, "--budget=150".to_owned());
        }
        command.args(words).current_dir(&self.folder);
        command
            .env_remove("OPENAI_BASE_URL")
            .env_remove("WARPSMITH_MODEL")
            .env("XDG_CONFIG_HOME", self.folder.path())
            .env("XDG_STATE_HOME", self.path("state"))
            .env("XDG_CACHE_HOME", self.path("cache"))
            .env("OPENAI_API_KEY", KEY)
            .env("CUDA_VISIBLE_DEVICES", "")
            // Nothing listens there, so a request that takes the proxy fails.
            .env("HTTP_PROXY", "http://127.0.0.1:1")
            .env_remove("NO_PROXY")
            .env_remove("no_proxy");
        if let Some(role) = &self.stand_in {
            // The first is where the toolkit keeps a library that is no driver.
            let folders = std::env::join_paths([self.path("stubs"), self.path("")]).unwrap();
            command
                .env("LD_LIBRARY_PATH", folders)
                .env("WARPSMITH_STAND_IN", role)
                .env_remove("CUDA_VISIBLE_DEVICES");
        }
        command
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran { status: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str, status: i32) -> Value {
        self.run(&format!("--json {line}")).json(status)
    }

    #[track_caller]
    pub(crate) fn apply(&self, optimized: &Value) {
        let patch =
            optimized["patch"].as_str().unwrap_or_else(|| panic!("no patch: {optimized:#}"));
        self.tool("git", &["apply", patch]);
    }

    /// Runs another program here, which must succeed.
    #[track_caller]
    pub(crate) fn tool(&self, program: &str, arguments: &[&str]) {
        let output =
            Command::new(program).args(arguments).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    /// Traces a program that checks itself, and gives the trace.
    #[track_caller]
    pub(crate) fn passes_its_own_check(&self, arguments: &str) -> Value {
        let trace = self.json(&format!("trace {arguments}"), 0);
        assert_eq!(trace["program_exit"], 0, "{trace:#}");
        trace
    }
}

pub(crate) const KEY: &str = "sk-test-0123456789abcdef";

impl Ran {
    #[track_caller]
    pub(crate) fn json(&self, status: i32) -> Value {
        assert_eq!(self.status, status, "{}\n{}", self.stdout, self.stderr);
        let document: Value = serde_json::from_str(&self.stdout).unwrap();
        assert_eq!(document["format"], 1);
        document
    }
}

pub(crate) struct Mock {
    child: Child,
    pub(crate) url: String,
}

impl Mock {
    pub(crate) fn serve(script: &Path) -> Self {
        Self::with(&["--script", &script.to_string_lossy()])
    }

    pub(crate) fn with(arguments: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpsmith"));
        command.arg("mock-llm").args(arguments);
        Self::of(command)
    }

    /// Any server that prints its address first.
    pub(crate) fn of(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, url }
    }

    /// Serves each piece of code as a reply.
    pub(crate) fn with_code(folder: &Folder, codes: &[&str]) -> Self {
        fs::create_dir(folder.path("script")).unwrap();
        for (number, code) in codes.iter().enumerate() {
            folder.write(&format!("script/{number}"), format!("Reply {number}.\n```\n{code}\n```"));
        }
        Self::serve(&folder.path("script"))
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// Each candidate's kind of failure, or `pass`.
pub(crate) fn verdicts(optimized: &Value) -> Vec<&str> {
    let candidates = optimized["candidates"].as_array().unwrap().iter();
    candidates
        .map(|candidate| {
            candidate["reason"]["kind"].as_str().or(candidate["verdict"].as_str()).unwrap()
        })
        .collect()
}
