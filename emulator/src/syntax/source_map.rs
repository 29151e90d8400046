//! `.file` and `.loc`: from an instruction to the user's source line.

use std::collections::HashMap;

use crate::Location;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FrameId(u32);

/// File number, line and column.
pub(super) type Position = [u64; 3];

#[derive(Debug, Default)]
pub(crate) struct SourceMap {
    files: HashMap<u64, File>,
    frames: Vec<Frame>,
    /// `inlined_at` names a position, and means the latest `.loc` that had it.
    latest: HashMap<Position, FrameId>,
}

#[derive(Debug)]
struct File {
    path: String,
    is_system: bool,
}

#[derive(Debug)]
struct Frame {
    position: Position,
    caller: Option<FrameId>,
}

impl SourceMap {
    pub(super) fn add_file(&mut self, number: u64, path: &str) {
        self.files
            .insert(number, File { path: path.to_owned(), is_system: is_system_header(path) });
    }

    pub(super) fn add_frame(
        &mut self,
        position: Position,
        inlined_at: Option<Position>,
    ) -> FrameId {
        let caller = inlined_at.map(|at| match self.latest.get(&at) {
            Some(&frame) => frame,
            None => self.add_frame(at, None),
        });
        let id = FrameId(self.frames.len() as u32);
        self.frames.push(Frame { position, caller });
        self.latest.insert(position, id);
        id
    }

    /// The frame's place, then each call that it was inlined through.
    pub(crate) fn positions(&self, frame: FrameId) -> impl Iterator<Item = crate::Position<'_>> {
        let at = |FrameId(index)| &self.frames[index as usize];
        let frames = std::iter::successors(Some(at(frame)), move |frame| frame.caller.map(at));
        frames.filter_map(|&Frame { position: [file, line, column], .. }| {
            let file = &self.files.get(&file).filter(|_| line != 0)?.path;
            Some(crate::Position { file, line: line as u32, column: column as u32 })
        })
    }

    /// The innermost line that is the user's, or else the outermost one.
    pub(crate) fn locate(&self, frame: FrameId) -> Option<Location> {
        let mut found = None;
        let mut next = Some(frame);
        while let Some(FrameId(index)) = next {
            let Frame { position: [file, line, _], caller } = self.frames[index as usize];
            if let Some(file) = self.files.get(&file).filter(|_| line != 0) {
                found = Some((file, line));
                if !file.is_system {
                    break;
                }
            }
            next = caller;
        }
        found.map(|(file, line)| Location { file: file.path.clone(), line: line as u32 })
    }
}

/// PTX does not mark system headers, so they are known by where toolkits and compilers keep them.
fn is_system_header(path: &str) -> bool {
    const PREFIXES: [&str; 4] = ["/usr/include/", "/usr/lib/", "/usr/local/cuda/", "/opt/cuda/"];
    const PARTS: [&str; 7] = [
        "/bin/..//include/",
        "/bin/../include/",
        "-linux/include/",
        "/include/cccl/",
        "/include/c++/",
        "/nvidia/cu13/",
        "/lib/clang/",
    ];
    PREFIXES.iter().any(|prefix| path.starts_with(prefix))
        || PARTS.iter().any(|part| path.contains(part))
}
