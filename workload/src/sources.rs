//! A program's own files, held in memory so that edits never touch the user's copy.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::Error;

/// A `.cu` file and the project headers that it includes, by absolute path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sources {
    pub main: PathBuf,
    pub files: BTreeMap<PathBuf, Vec<u8>>,
}

impl Sources {
    /// Reads `file` alone, without its headers.
    pub fn of_main(file: &Path, most_mib: u32) -> Result<Self, Error> {
        let bytes = read_source(file, most_mib)?;
        // Only the folder is resolved: a linked file finds its includes beside the link.
        let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new(".")).canonicalize()?;
        let main = folder.join(file.file_name().unwrap_or_default());
        refuse_shell_characters(&main)?;
        Ok(Self { files: BTreeMap::from([(main.clone(), bytes)]), main })
    }

    pub(crate) fn add(&mut self, file: &Path, most_mib: u32) -> Result<(), Error> {
        self.files.insert(without_dots(file), read_source(file, most_mib)?);
        Ok(())
    }

    /// A copy with `text` after the last line of the main file.
    pub fn with_appended(&self, text: &str) -> Self {
        self.with_appended_to(&self.main, text)
    }

    #[doc(hidden)]
    pub fn with_appended_to(&self, file: &Path, text: &str) -> Self {
        let mut sources = self.clone();
        if !text.is_empty() {
            let own = sources.files.entry(file.to_owned()).or_default();
            own.extend_from_slice(format!("\n{text}\n").as_bytes());
        }
        sources
    }

    /// The text of a line, without its indentation, if `file` is one of the program's own.
    pub fn line(&self, file: &str, line: u32) -> Option<String> {
        let text = String::from_utf8_lossy(self.files.get(&without_dots(Path::new(file)))?);
        Some(text.lines().nth(line.checked_sub(1)? as usize)?.trim().to_owned())
    }

    /// Writes every file under `root`, where relative includes resolve as they do for the user.
    pub(crate) fn write_under(&self, root: &Path) -> io::Result<()> {
        for (path, bytes) in &self.files {
            let copy = mirrored(root, path);
            fs::create_dir_all(copy.parent().unwrap_or(root))?;
            fs::write(copy, bytes)?;
        }
        Ok(())
    }
}

pub(crate) fn mirrored(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// nvcc hands paths to a shell inside double quotes.
pub(crate) fn refuse_shell_characters(path: &Path) -> Result<(), Error> {
    match path.to_string_lossy().chars().find(|c| "$`\"\\\n".contains(*c)) {
        Some(c) => Err(Error::Input(format!(
            "nvcc cannot take a path with {c:?} in it; rename {}",
            path.display()
        ))),
        None => Ok(()),
    }
}

fn read_source(path: &Path, most_mib: u32) -> Result<Vec<u8>, Error> {
    let unreadable = |cause| Error::Read { path: path.to_owned(), cause };
    if fs::metadata(path).map_err(unreadable)?.len() > u64::from(most_mib) << 20 {
        return Err(Error::Input(format!(
            "{} is over the limit of {most_mib} MiB; `--max-source-mib` raises it",
            path.display()
        )));
    }
    let bytes = fs::read(path).map_err(unreadable)?;
    if bytes.contains(&0) {
        let path = path.display();
        return Err(Error::Input(format!("{path} is binary or UTF-16; nvcc needs UTF-8 text")));
    }
    Ok(bytes)
}

/// Resolves `..` by name, as the mirrored tree, which has no links, will.
pub(crate) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}
