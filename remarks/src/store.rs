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

use crate::calls::{DeviceFunction, Unit};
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

#[derive(Serialize)]
struct StoredUnit<'a> {
    #[serde(flatten)]
    entry: &'a Entry,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    device_functions: &'a [DeviceFunction],
}

/// What is read from a file before it is known to be of our format.
#[derive(Deserialize)]
struct Header {
    format: u32,
    #[serde(default)]
    device_functions: Vec<DeviceFunction>,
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
        let (index, _) = read::<Index>(&store.folder.join(INDEX))?;
        Ok(Self { root: index.root, ..store })
    }

    /// The store that `path` itself is or holds: it may be a project, or a copy of a `.warpsmith`.
    /// Unlike [`Store::open`], this looks in no folder above.
    #[doc(hidden)]
    pub fn at(path: &Path) -> Result<Option<Self>, Error> {
        let path = path.canonicalize().map_err(Error::file(path))?;
        let places = [path.clone(), path.join(DEFAULT_FOLDER), path.join("remarks")];
        places.iter().find(|it| it.join(INDEX).exists()).map(|it| Self::open(it)).transpose()
    }

    pub fn exists(&self) -> bool {
        self.folder.join(INDEX).exists()
    }

    /// Replaces the entry of its source. Paths in it are taken from the current folder.
    pub fn save(&self, entry: Entry) -> Result<(), Error> {
        self.save_unit(entry.into())
    }

    #[doc(hidden)]
    pub fn save_unit(&self, Unit { mut entry, functions }: Unit) -> Result<(), Error> {
        let mut known: HashMap<String, String> = HashMap::new();
        for remark in entry.remarks.iter_mut().filter(|it| !it.file.is_empty()) {
            let file = std::mem::take(&mut remark.file);
            remark.file =
                known.entry(file).or_insert_with_key(|file| self.name_of(Path::new(file))).clone();
        }
        entry.source = self.name_of(Path::new(&entry.source));
        let [files, outside, _] = PARTS;
        let part = if entry.source.starts_with('/') { outside } else { files };
        self.write(part, &entry, &functions)
    }

    /// Replaces an earlier import of the same file. A bare file name is matched to a compiled source.
    pub fn import(&self, mut entry: Entry) -> Result<(), Error> {
        let (compiled, _) = self.readable_units();
        for remark in entry.remarks.iter_mut().filter(|it| !it.file.is_empty()) {
            let named: Vec<_> = compiled
                .iter()
                .map(|unit| &unit.entry)
                .filter(|it| Path::new(&it.source).ends_with(&remark.file))
                .collect();
            remark.file = match named[..] {
                [only] => only.source.clone(),
                _ => self.name_of(Path::new(&remark.file)),
            };
        }
        entry.source = self.name_of(Path::new(&entry.source));
        self.write(PARTS[2], &entry, &[])
    }

    /// In order of source.
    pub fn entries(&self) -> Result<Vec<Entry>, Error> {
        self.units().into_iter().map(|unit| Ok(unit?.entry)).collect()
    }

    /// With why each of the others cannot be read.
    pub(crate) fn readable_units(&self) -> (Vec<Unit>, Vec<String>) {
        let (mut units, mut damaged) = (Vec::new(), Vec::new());
        for unit in self.units() {
            match unit {
                Ok(unit) => units.push(unit),
                Err(error) => damaged.push(error.to_string()),
            }
        }
        (units, damaged)
    }

    fn units(&self) -> Vec<Result<Unit, Error>> {
        let unit = |file: &DirEntry| {
            let (entry, header) = read(file.path())?;
            Ok(Unit { entry, functions: header.device_functions })
        };
        self.files().collect::<Vec<_>>().par_iter().map(unit).collect()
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

    fn write(
        &self,
        part: &str,
        entry: &Entry,
        device_functions: &[DeviceFunction],
    ) -> Result<(), Error> {
        let name = format!("{}.json", entry.source);
        let inside = Path::new(&name).components().filter(|it| matches!(it, Component::Normal(_)));
        let path = self.folder.join(part).join(inside.collect::<PathBuf>());
        write(&path, StoredUnit { entry, device_functions })?;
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

fn read<T: for<'a> Deserialize<'a>>(path: &Path) -> Result<(T, Header), Error> {
    let text = fs::read_to_string(path).map_err(Error::file(path))?;
    let unreadable = |why: String| Error::Format { path: path.to_owned(), why };
    let header: Header = serde_json::from_str(&text).map_err(|it| unreadable(it.to_string()))?;
    if header.format != FORMAT {
        let why = format!("it has format {}, and this warpsmith reads {FORMAT}", header.format);
        return Err(unreadable(why));
    }
    Ok((serde_json::from_str(&text).map_err(|it| unreadable(it.to_string()))?, header))
}
