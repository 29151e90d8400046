//! Right and faulty rewrites of the kernels in `tests/corpus/`, and seeded mutants of the right ones.
//! `docs/maintainers/checking.md` describes the files.

use std::collections::HashMap;
use std::{env, fs};

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use crate::support::{Folder, repository};

const MUTANTS_OF_EACH: usize = 3;
const ANY_FAULT: &str = "mismatch out_of_bounds misaligned race barrier uninitialized timeout";

/// Old text, new text, and the kinds of failure that the change can cause.
const MUTATIONS: &[(&str, &str, &str)] = &[
    ("__syncthreads();", ";", "race uninitialized"),
    ("__syncwarp();", ";", "race uninitialized"),
    ("__syncthreads();", "if (threadIdx.x % 2) __syncthreads();", "barrier"),
    (" < ", " <= ", "mismatch out_of_bounds race uninitialized"),
    (" >= ", " > ", "mismatch out_of_bounds race uninitialized"),
    (" && ", " || ", ANY_FAULT),
    (" + ", " - ", ANY_FAULT),
    (" - ", " + ", ANY_FAULT),
    (" * ", " + ", ANY_FAULT),
    (" += ", " = ", "mismatch race timeout"),
    (" = 0", " = 1", "mismatch out_of_bounds uninitialized"),
    (" : 0", " : 1", "mismatch out_of_bounds misaligned"),
    ("threadIdx.x", "threadIdx.y", ANY_FAULT),
];

const HOST: &str = "#include <cuda_fp16.h>\n#include <cuda_pipeline.h>\n#include \"example.h\"
float* floats(int count) { return random_array(count); }
int* integers(int count) {
    float* values = random_array(count);
    for (int i = 0; i < count; i++) ((int*)values)[i] = 100 * values[i];
    return (int*)values;
}\n";

macro_rules! families {
    ($($name:ident),*) => { $(#[test] fn $name() { judge(stringify!($name)); })* };
}

families!(integers, product, rows, softmax, stencil, stream, total, transpose);

#[derive(Clone)]
struct Version {
    name: String,
    /// `pass`, or the kinds of failure that it may have.
    kinds: String,
    launch: String,
    body: String,
}

fn judge(family: &str) {
    let text = fs::read_to_string(repository(&format!("tests/corpus/{family}.kernels"))).unwrap();
    let mut sections = text.split("\n\n");
    let head = sections.next().unwrap();
    let original = version(sections.next().unwrap());
    let written: Vec<Version> = sections.map(version).collect();
    let right = written.iter().filter(|version| version.kinds == "pass");
    let mutants: Vec<Version> = right.flat_map(mutants).collect();
    let all = [&written[..], &mutants].concat();

    let folder = Folder::new();
    folder.write("original.cu", program(head, &vec![original; all.len()]));
    folder.write("candidate.cu", program(head, &all));
    let checked = folder.json("check original.cu candidate.cu --budget 2", 1);
    let kernels = checked["kernels"].as_array().unwrap();
    assert_eq!(kernels.len(), all.len(), "{checked:#}");

    let harmless = fs::read_to_string(repository("tests/corpus/harmless.txt")).unwrap();
    let harmless: HashMap<_, _> = harmless.lines().filter_map(|it| it.split_once("  # ")).collect();
    let mut surprises = String::new();
    for (version, kernel) in all.iter().zip(kernels) {
        let name = format!("{family}: {}", version.name);
        let found = kernel["reason"]["kind"].as_str().unwrap_or("pass");
        println!("{found:<14}{name}");
        let kinds = if harmless.contains_key(&*name) { "pass" } else { &version.kinds };
        if !kinds.split(' ').any(|kind| kind == found) {
            surprises +=
                &format!("{name}  # {found}, not {kinds}: {}\n", kernel["reason"]["message"]);
        }
    }
    assert!(surprises.is_empty(), "{surprises}");
}

/// From `// KIND: NAME <<<LAUNCH>>>` and the lines below it.
fn version(section: &str) -> Version {
    let (head, body) = section.trim_start_matches("// ").split_once('\n').unwrap();
    let (title, launch) = head.split_at(head.find("<<<").unwrap());
    let (kind, name) = title.trim().split_once(": ").unwrap_or_default();
    let kinds = if kind == "right" { "pass" } else { kind };
    Version { name: name.into(), kinds: kinds.into(), launch: launch.into(), body: body.into() }
}

fn mutants(right: &Version) -> Vec<Version> {
    let mut all = Vec::new();
    for (old, new, kinds) in MUTATIONS {
        for (nth, (at, _)) in right.body.match_indices(old).enumerate() {
            let mut body = right.body.clone();
            body.replace_range(at..at + old.len(), new);
            let name = format!("{}: `{}` {} to `{}`", right.name, old.trim(), nth + 1, new.trim());
            all.push(Version { name, kinds: (*kinds).into(), body, ..right.clone() });
        }
    }
    if env::var_os("WARPSMITH_ALL_MUTANTS").is_none() {
        all.shuffle(&mut SmallRng::seed_from_u64(right.body.len() as u64));
        all.truncate(MUTANTS_OF_EACH);
    }
    all
}

/// One kernel for each version, with buffers of its own.
fn program(head: &str, versions: &[Version]) -> String {
    let field =
        |name: &str| head.split_once(&format!("// {name}: ")).unwrap().1.lines().next().unwrap();
    let [sizes, args, parameters] = ["sizes", "args", "parameters"].map(field);
    let (mut kernels, mut launches) = (String::new(), String::new());
    for (number, Version { launch, body, .. }) in versions.iter().enumerate() {
        kernels += &format!("__global__ void kernel{number}({parameters}) {{\n{body}\n}}\n");
        launches += &format!("    kernel{number}{launch}({args});\n");
    }
    format!("{HOST}{kernels}int main() {{\n    int {sizes};\n{launches}}}\n")
}
