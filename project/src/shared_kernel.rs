//! Finds the files outside the build that use a kernel. Their launches were never checked and cannot
//! be edited, so such a kernel stays as it is, and the new one gets another name.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};
use warpsmith_rewrite::{Beside, KernelSource, Mentions};
use warpsmith_session::JOURNAL;
use warpsmith_workload::Sources;

const SOURCE_EXTENSIONS: [&str; 12] =
    ["cu", "cuh", "h", "hh", "hpp", "hxx", "inc", "inl", "c", "cc", "cpp", "cxx"];
/// For each folder that is searched.
const MOST_ENTRIES: usize = 50_000;
const MOST_BYTES: u64 = 64 << 20;
const MOST_CALLERS_NAMED: usize = 3;

pub struct SharedKernel {
    pub old_name: String,
    pub beside: Beside,
    callers: Vec<PathBuf>,
}

struct SourceFile<'a> {
    path: PathBuf,
    text: &'a [u8],
    mentions: Mentions,
    is_in_build: bool,
}

impl SharedKernel {
    /// `None` if no file near `sources`, or in their repository, uses `kernel` from outside the build.
    pub fn find(sources: &Sources, kernel: &KernelSource) -> Option<Self> {
        let own: HashSet<PathBuf> = sources.files.keys().map(|path| resolved(path)).collect();
        let mut others = source_files(&searched_folders(sources, kernel));
        others.retain(|(path, _)| !own.contains(path));
        let holds = |text: &[u8], word: &str| String::from_utf8_lossy(text).contains(word);
        if !others.iter().any(|(_, text)| holds(text, &kernel.name)) {
            return None;
        }
        let texts = || sources.files.iter().chain(others.iter().map(|(path, text)| (path, text)));
        let files: Vec<SourceFile<'_>> = texts()
            .map(|(path, text)| SourceFile {
                path: path.clone(),
                text,
                mentions: Mentions::of(text, &kernel.name),
                is_in_build: sources.files.contains_key(path),
            })
            .collect();
        let callers = files.iter().filter(|file| !file.is_in_build && is_caller(file, &files));
        let callers: Vec<&SourceFile<'_>> = callers.collect();
        if callers.is_empty() {
            return None;
        }

        let is_camel_case = !kernel.name.contains('_') && kernel.name.contains(char::is_uppercase);
        let first = kernel.name.clone() + if is_camel_case { "Optimized" } else { "_optimized" };
        let mut names =
            [first.clone()].into_iter().chain((2..).map(|number| format!("{first}{number}")));
        let new_name = names.find(|name| !texts().any(|(_, text)| holds(text, name)))?;
        let seen = callers.iter().flat_map(|caller| with_includes(caller, &files));
        Some(Self {
            old_name: kernel.name.clone(),
            beside: Beside::new(new_name, seen.map(|file| file.text)),
            callers: callers.iter().map(|file| file.path.clone()).collect(),
        })
    }

    /// `name`, such as `ops::scale<float>(float*)`, as it reads for the new kernel.
    pub(crate) fn renamed(&self, name: &str) -> String {
        let (path, rest) = name.split_at(name.find(['<', '(']).unwrap_or(name.len()));
        let namespaces = path.trim_end().strip_suffix(&self.old_name).unwrap_or_default();
        format!("{namespaces}{}{rest}", self.beside.name)
    }

    pub(crate) fn assumption(&self) -> String {
        let current = resolved(Path::new("."));
        let shown =
            |path: &PathBuf| path.strip_prefix(&current).unwrap_or(path).display().to_string();
        let mut callers: Vec<String> =
            self.callers.iter().take(MOST_CALLERS_NAMED).map(shown).collect();
        callers.extend((self.callers.len() > callers.len()).then(|| "others".to_owned()));
        format!(
            "{} stays as it is for {}, whose launches were not checked; the new kernel is {}, and only this build's launches move to it",
            self.old_name,
            callers.join(", "),
            self.beside.name
        )
    }
}

/// A file that has a kernel of that name from elsewhere, as a copy of the program does, is no caller.
fn is_caller(file: &SourceFile<'_>, all: &[SourceFile<'_>]) -> bool {
    if !file.mentions.names || file.mentions.defines {
        return false;
    }
    let seen = with_includes(file, all);
    let sees_ours = seen.iter().any(|it| it.is_in_build && it.mentions.declares);
    let sees_another = seen.iter().any(|it| !it.is_in_build && it.mentions.defines);
    let has_prototype = seen.iter().any(|it| it.mentions.declares);
    sees_ours || !sees_another && (file.mentions.launches || has_prototype)
}

/// Headers are matched by name, and one beside the file that includes it hides the others.
fn with_includes<'a>(
    file: &'a SourceFile<'a>,
    all: &'a [SourceFile<'a>],
) -> Vec<&'a SourceFile<'a>> {
    let (mut seen, mut next) = (vec![file], 0);
    while let Some(&including) = seen.get(next) {
        for name in &including.mentions.includes {
            let beside = all.iter().find(|it| it.path == including.path.with_file_name(name));
            let anywhere = || all.iter().filter(|it| it.path.ends_with(name)).collect();
            for header in beside.map_or_else(anywhere, |header| vec![header]) {
                if seen.iter().all(|known| known.path != header.path) {
                    seen.push(header);
                }
            }
        }
        next += 1;
    }
    seen
}

/// The nearest first.
fn searched_folders(sources: &Sources, kernel: &KernelSource) -> Vec<PathBuf> {
    let [own, main] = [&kernel.file, &sources.main].map(|file| resolved(&file.with_file_name("")));
    let repository = own.ancestors().find(|folder| folder.join(".git").exists());
    let widest = repository.map_or_else(|| resolved(Path::new(".")), Path::to_owned);
    let mut folders = vec![own, main, widest];
    folders.dedup();
    folders
}

fn source_files(folders: &[PathBuf]) -> Vec<(PathBuf, Vec<u8>)> {
    let is_skipped = |entry: &DirEntry| {
        let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
        let is_session = entry.file_type().is_dir() && entry.path().join(JOURNAL).exists();
        entry.depth() > 0 && (is_hidden || is_session)
    };
    let is_source = |path: &Path| {
        path.extension().is_some_and(|own| SOURCE_EXTENSIONS.iter().any(|known| own == *known))
    };
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for folder in folders {
        // A folder's own files come before what lies deeper, in case a limit is reached.
        let walk = WalkDir::new(folder)
            .sort_by_key(|entry| (entry.file_type().is_dir(), entry.file_name().to_owned()));
        let entries = walk.into_iter().filter_entry(|entry| !is_skipped(entry)).take(MOST_ENTRIES);
        let mut bytes_left = MOST_BYTES;
        for entry in entries.flatten().filter(|entry| is_source(entry.path())) {
            let path = resolved(entry.path());
            let size = fs::metadata(&path).ok().filter(|it| it.is_file()).map(|it| it.len());
            if let Some(size) = size.filter(|&size| size <= bytes_left)
                && seen.insert(path.clone())
                && let Ok(text) = fs::read(&path)
            {
                bytes_left -= size;
                files.push((path, text));
            }
        }
    }
    files
}

pub fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
