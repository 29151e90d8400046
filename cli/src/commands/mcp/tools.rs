//! The tools that `mcp` offers, and the command line that a call stands for.

use anyhow::{Context as _, Result};
use rmcp::model::Tool;
use serde_json::{Map, Value, json};

/// A name, its JSON type (`array` is of strings), its flag, and what it means. With no flag, it is required.
type Argument = (&'static str, &'static str, &'static str, &'static str);

const FILE: Argument = ("file", "string", "", "The path of a .cu file");
const TOLERANCE: Argument =
    ("tolerance", "number", "--tolerance", "A relative error to allow in floats");
const ASSUME: Argument =
    ("assume", "array", "--assume", "Preconditions that limit the checked inputs, such as m <= n");
const SHARED: [Argument; 5] = [
    ("kernel", "string", "--kernel", "Work on this kernel only"),
    (
        "run",
        "array",
        "--run",
        "Command lines for the program; the first is timed, and all are checked",
    ),
    ("include_dirs", "array", "-I", "Folders for the include path"),
    ("defines", "array", "-D", "Macros, as NAME or NAME=VALUE"),
    ("gpu", "string", "--gpu", "The GPU to estimate for, such as h100 or a100"),
];
const OUT: Argument = ("out", "string", "--out", "The session folder");
const JOB: Argument = ("job", "integer", "", "The number that `get_prompt` or `optimize` gave");
/// Each starts a command, and takes the `SHARED` arguments too.
const COMMANDS: [(&str, &str, &[Argument]); 5] = [
    (
        "analyze",
        "Gives each CUDA kernel's loops, memory accesses, dependences and hints. It builds and runs the file's main.",
        &[FILE],
    ),
    (
        "trace",
        "Runs a CUDA program on an emulator, and gives its races, overruns and memory counters by line.",
        &[FILE],
    ),
    (
        "check",
        "Says whether a new version of a CUDA file gives the same results, and its speedup, marked measured or estimated. It runs both files' main.",
        &[
            ("original", "string", "", "The path of the old file"),
            ("candidate", "string", "", "The path of the new file"),
            TOLERANCE,
            ASSUME,
        ],
    ),
    (
        "optimize",
        "Searches for a faster kernel, and gives a checked patch with its assumptions. It changes no source file, and answers within a minute: with the best patch so far, or with the status `running` and a job for `wait`.",
        &[
            FILE,
            TOLERANCE,
            ASSUME,
            OUT,
            ("max_candidates", "integer", "--max-candidates", "How many proposals to judge"),
            (
                "max_seconds",
                "integer",
                "--max-seconds",
                "Start no new work after this long, and answer only when the search has ended",
            ),
        ],
    ),
    (
        "get_prompt",
        "Starts a search in which you propose the kernels. It builds and runs the program once, and gives a job and a prompt with the kernel's facts and the form of a reply. Go on with `submit`.",
        &[FILE, TOLERANCE, ASSUME, OUT],
    ),
];
const ON_A_JOB: [(&str, &str, &[Argument]); 3] = [
    (
        "submit",
        "Checks and times your kernel, or applies the recipes that you name. Gives its verdict and the next prompt, or the patch if the search has ended.",
        &[
            JOB,
            (
                "reply",
                "string",
                "",
                "Your reply to the prompt: the kernel with its launch lines, or a `recipe:` line",
            ),
        ],
    ),
    ("finish", "Ends a job, and gives the checked patch of its best kernel.", &[JOB]),
    ("wait", "Waits for a job whose status was `running`.", &[JOB]),
];

pub(super) fn all() -> Vec<Tool> {
    let commands =
        COMMANDS.map(|(name, text, own)| Tool::new(name, text, schema(&[own, &SHARED].concat())));
    let others = ON_A_JOB.map(|(name, text, own)| Tool::new(name, text, schema(own)));
    commands.into_iter().chain(others).collect()
}

fn schema(own: &[Argument]) -> Map<String, Value> {
    let property = |&(name, kind, _, description): &Argument| {
        let mut property = json!({"type": kind, "description": description});
        if kind == "array" {
            property["items"] = json!({"type": "string"});
        }
        (name.to_owned(), property)
    };
    let properties: Map<_, _> = own.iter().map(property).collect();
    let required: Vec<_> = own.iter().filter(|it| it.2.is_empty()).map(|it| it.0).collect();
    rmcp::model::object(
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}),
    )
}

/// Values are joined to their flags, and a file never starts with `-`, so that none is taken for a flag.
pub(super) fn command_line(tool: &str, mut arguments: Map<String, Value>) -> Result<Vec<String>> {
    let (.., own) = COMMANDS.iter().find(|it| it.0 == tool).context("it starts no command")?;
    let (mut flags, mut files) = (Vec::new(), Vec::new());
    for &(name, _, flag, _) in own.iter().chain(&SHARED) {
        let values = match arguments.remove(name) {
            Some(Value::Array(values)) => values,
            None | Some(Value::Null) => Vec::new(),
            Some(value) => vec![value],
        };
        let mut texts =
            values.iter().map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        if flag.is_empty() {
            let file = texts.next().with_context(|| format!("`{name}` is missing"))?;
            files.push(if file.starts_with('-') { format!("./{file}") } else { file });
        } else {
            flags.extend(texts.map(|text| format!("{flag}={text}")));
        }
    }
    anyhow::ensure!(
        arguments.is_empty(),
        "there is no argument {:?}",
        Vec::from_iter(arguments.keys())
    );
    Ok([flags, files].concat())
}
