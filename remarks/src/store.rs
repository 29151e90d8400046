//! The folder of entries, which mirrors the project.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::{Entry, Error};

const FORMAT: u32 = 1;
const OWN_FOLDER: &str = ".warpsmith";
const DEFAULT_FOLDER: &str = ".warpsmith/remarks";
const INDEX: &str = "store.json";
const PARTS: [&str; 3] = ["files", "outside", "imports"];

#[derive(Debug, Clone)]
pub struct Store {
    pub folder: PathBuf,
    /// The project's own folder.
    pub root: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    contents: T,
}

#[derive(Serialize, Deserialize)]
struct Index {
    root: PathBuf,
}

impl Store {
    /// The store of the project that holds the folder `inside`. It need not exist yet.
    pub fn of_project(
        inside: &Path,
        folder: Option<&Path>,
        root: Option<&Path>,
    ) -> Result<Self, Error> {
        let resolved = |path: &Path| path.canonicalize().map_err(Error::file(path));
        let chosen = |given: Option<&Path>, variable: &str| {
            given
                .map(Path::to_owned)
                .or(env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from))
        };
        let root = match chosen(root, "WARPSMITH_ROOT") {
            Some(root) => resolved(&root)?,
            None => project_root(&resolved(inside)?).to_owned(),
        };
        Ok(Self {
            folder: chosen(folder, "WARPSMITH_STORE").unwrap_or(root.join(DEFAULT_FOLDER)),
            root,
        })
    }

    /// `path` is a store, or a folder of a project.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let own = path.join(INDEX).exists().then_some(path);
        let store = Self::of_project(path, own, None)?;
        // A store in its usual place moves with its project.
        if !store.exists()
            || store.folder.ends_with(DEFAULT_FOLDER) && store.folder.starts_with(&store.root)
        {
            return Ok(store);
        }
        Ok(Self { root: read::<Index>(&store.folder.join(INDEX))?.root, ..store })
    }

    pub fn exists(&self) -> bool {
        self.folder.join(INDEX).exists()
    }

    /// Replaces the entry of its source. Paths in it are taken from the current folder.
    pub fn save(&self, mut entry: Entry) -> Result<(), Error> {
        let mut known: HashMap<String, String> = HashMap::new();
        for remark in entry.remarks.iter_mut().filter(|it| !it.file.is_empty()) {
            let file = std::mem::take(&mut remark.file);
            remark.file =
                known.entry(file).or_insert_with_key(|file| self.name_of(Path::new(file))).clone();
        }
        entry.source = self.name_of(Path::new(&entry.source));
        let [files, outside, _] = PARTS;
        let part = if entry.source.starts_with('/') { outside } else { files };
        self.write(part, &entry)
    }

    /// Replaces an earlier import of the same file. A bare file name is matched to a compiled source.
    pub fn import(&self, mut entry: Entry) -> Result<(), Error> {
        let compiled = self.entries()?;
        for remark in entry.remarks.iter_mut().filter(|it| !it.file.is_empty()) {
            let named: Vec<_> = compiled
                .iter()
                .filter(|it| Path::new(&it.source).ends_with(&remark.file))
                .collect();
            remark.file = match named[..] {
                [only] => only.source.clone(),
                _ => self.name_of(Path::new(&remark.file)),
            };
        }
        entry.source = self.name_of(Path::new(&entry.source));
        self.write(PARTS[2], &entry)
    }

    /// In order of source.
    pub fn entries(&self) -> Result<Vec<Entry>, Error> {
        self.files().collect::<Vec<_>>().par_iter().map(|file| read(file.path())).collect()
    }

    /// Changes whenever an entry does.
    pub fn stamp(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for file in self.files() {
            (file.path(), file.metadata().ok().and_then(|it| it.modified().ok())).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// What entries call the file at `path`.
    pub fn name_of(&self, path: &Path) -> String {
        let absolute = || std::path::absolute(path).unwrap_or_default();
        let path = path.canonicalize().unwrap_or_else(|_| absolute());
        path.strip_prefix(&self.root).unwrap_or(&path).to_string_lossy().into_owned()
    }

    fn files(&self) -> impl Iterator<Item = DirEntry> {
        let walk =
            |part| WalkDir::new(self.folder.join(part)).sort_by_file_name().into_iter().flatten();
        let is_entry = |it: &DirEntry| {
            it.file_type().is_file() && it.path().extension().is_some_and(|it| it == "json")
        };
        PARTS.into_iter().flat_map(walk).filter(is_entry)
    }

    fn write(&self, part: &str, entry: &Entry) -> Result<(), Error> {
        let name = format!("{}.json", entry.source);
        let inside = Path::new(&name).components().filter(|it| matches!(it, Component::Normal(_)));
        write(&self.folder.join(part).join(inside.collect::<PathBuf>()), entry)?;
        if self.exists() {
            Ok(())
        } else {
            write(&self.folder.join(INDEX), Index { root: self.root.clone() })
        }
    }
}

/// The nearest folder that is marked as a project's, or else the outermost with a build file.
fn project_root(inside: &Path) -> &Path {
    let holds = |folder: &Path, names: &[&str]| names.iter().any(|name| folder.join(name).exists());
    let marked =
        inside.ancestors().find(|folder| holds(folder, &[OWN_FOLDER, ".git", "warpsmith.toml"]));
    let built = inside
        .ancestors()
        .filter(|folder| holds(folder, &["CMakeLists.txt", "Makefile", "meson.build"]));
    marked.or(built.last()).unwrap_or(inside)
}

/// Whole or not at all, so that compiles can run side by side.
fn write(path: &Path, contents: impl Serialize) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        draft.write_all(&serde_json::to_vec(&Versioned { format: FORMAT, contents })?)?;
        Ok(draft.persist(path).map(drop)?)
    };
    write().map_err(Error::file(path))
}

fn read<T: for<'a> Deserialize<'a>>(path: &Path) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let text = fs::read_to_string(path).map_err(Error::file(path))?;
    let unreadable = |why: String| Error::Format { path: path.to_owned(), why };
    let Version { format } =
        serde_json::from_str(&text).map_err(|it| unreadable(it.to_string()))?;
    if format != FORMAT {
        return Err(unreadable(format!(
            "it has format {format}, and this warpsmith reads {FORMAT}"
        )));
    }
    serde_json::from_str(&text).map_err(|it| unreadable(it.to_string()))
}
