//! What worked for each kind of bottleneck, kept on this machine from one session to the next.
//!
//! A step's title and code are shown only within its own project. Elsewhere it is told in the fixed words
//! of this file.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use warpsmith_project::Selection;
use warpsmith_prompts::Lesson;
use warpsmith_session::{Attempt, Summary, digest, write_whole};

const FORMAT: u32 = 1;
const MOST_STEPS: usize = 200;
const MOST_SHOWN: usize = 2;
const LONGEST_CODE_SHOWN: usize = 3000;

/// Each trait of a kernel, and the parts of words by which it shows.
const TRAITS: [(&str, &[&str]); 12] = [
    ("shared memory", &["__shared__"]),
    ("barriers", &["__syncthreads", ".sync()"]),
    ("warp shuffles", &["__shfl", "__reduce_"]),
    ("warp votes", &["__ballot", "__match_any"]),
    ("atomics", &["atomic"]),
    ("wide loads and stores", &["float4", "int4", "double2", "float2", "half2", "alignas("]),
    ("unrolled loops", &["#pragma unroll"]),
    ("loops", &["for (", "for(", "while"]),
    ("a new grid or block", &["// grid:", "// block:"]),
    ("a second pass over scratch memory", &["// scratch:"]),
    ("fusion with the launches around it", &["// replaces:"]),
    ("a fast path for the usual sizes", &["// when:"]),
];

#[derive(Serialize, Deserialize)]
struct Step {
    format: u32,
    /// The digests of its project's folder, and of the kernel that it started from.
    project: String,
    kernel: String,
    bottleneck: String,
    /// The original's, and those that the step brought.
    traits: Vec<String>,
    added: Vec<String>,
    speedup: String,
    title: String,
    code: String,
}

/// A folder with a file for each step, so that sessions can share it without a lock.
pub(crate) struct Memory<'a>(pub(crate) &'a Path);

impl Memory<'_> {
    /// Keeps the winner of each kernel that was improved.
    pub(crate) fn keep(&self, selections: &[Selection], summary: &Summary) -> io::Result<()> {
        for winner in summary.kernels.iter().filter_map(|it| summary.candidates.get(it.best? - 1)) {
            if let Some(selection) = selections.iter().find(|it| it.source.name == winner.kernel) {
                self.keep_step(selection, winner)?;
            }
        }
        Ok(())
    }

    fn keep_step(&self, selection: &Selection, winner: &Attempt) -> io::Result<()> {
        let (Some(estimate), Some(speedup)) = (&selection.estimate, &winner.judgement.speedup)
        else {
            return Ok(());
        };
        let traits = traits_of(&selection.source.text);
        let step = Step {
            format: FORMAT,
            project: project_of(selection),
            kernel: digest(selection.source.text.as_bytes()),
            bottleneck: estimate.bottleneck.clone(),
            added: traits_of(&winner.code).into_iter().filter(|it| !traits.contains(it)).collect(),
            traits,
            speedup: speedup.to_string(),
            title: winner.title.clone(),
            code: winner.code.clone(),
        };
        fs::create_dir_all(self.0)?;
        let name = format!("{}-{}.json", &step.project[..12], &step.kernel[..12]);
        write_whole(&self.0.join(name), &serde_json::to_vec_pretty(&step)?)?;
        self.newest_first().iter().skip(MOST_STEPS).try_for_each(fs::remove_file)
    }

    /// The steps of other kernels with this one's bottleneck, the most alike first.
    pub(crate) fn lessons(&self, selection: &Selection) -> Vec<Lesson> {
        let Some(estimate) = &selection.estimate else { return Vec::new() };
        let (text, project) = (&selection.source.text, project_of(selection));
        let (kernel, traits) = (digest(text.as_bytes()), traits_of(text));
        let read = |path: &PathBuf| serde_json::from_slice::<Step>(&fs::read(path).ok()?).ok();
        let mut steps: Vec<Step> = self.newest_first().iter().filter_map(read).collect();
        steps.retain(|step| {
            step.format == FORMAT
                && step.bottleneck == estimate.bottleneck
                && step.kernel != kernel
                && (step.project == project || !step.added.is_empty())
        });
        steps.sort_by_key(|step| {
            let differs = |name: &&str| has(&traits, name) != has(&step.traits, name);
            (TRAITS.iter().map(|it| it.0).filter(differs).count(), step.project != project)
        });
        steps.iter().take(MOST_SHOWN).map(|step| step.lesson(step.project == project)).collect()
    }

    fn newest_first(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.0).into_iter().flatten().flatten();
        let mut files: Vec<_> = entries
            .filter(|entry| entry.path().extension().is_some_and(|it| it == "json"))
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
            .collect();
        files.sort();
        files.into_iter().rev().map(|(_, path)| path).collect()
    }
}

impl Step {
    fn lesson(&self, is_own_project: bool) -> Lesson {
        let (Self { bottleneck, speedup, .. }, mut lesson) = (self, Lesson::default());
        if is_own_project {
            lesson.text = format!(
                "A kernel of this project was limited by {bottleneck} too. This gave {speedup}: {}",
                self.title
            );
            if self.code.len() <= LONGEST_CODE_SHOWN {
                lesson.code.clone_from(&self.code);
            }
        } else {
            lesson.text = format!(
                "A kernel elsewhere was limited by {bottleneck} too. It gained {speedup}, with {}.",
                self.added.join(", ")
            );
        }
        lesson
    }
}

fn traits_of(code: &str) -> Vec<String> {
    let shown = TRAITS.iter().filter(|(_, signs)| signs.iter().any(|sign| code.contains(sign)));
    shown.map(|(name, _)| (*name).to_owned()).collect()
}

fn has(traits: &[String], name: &str) -> bool {
    traits.iter().any(|own| own == name)
}

/// The kernel's repository, or else its folder. A home folder under git is no project.
fn project_of(selection: &Selection) -> String {
    let folder = selection.source.file.parent().unwrap_or(Path::new("/"));
    let home = std::env::home_dir();
    let mut above = folder.ancestors().take_while(|it| Some(*it) != home.as_deref());
    let root = above.find(|it| it.join(".git").exists()).unwrap_or(folder);
    digest(root.as_os_str().as_encoded_bytes())
}
