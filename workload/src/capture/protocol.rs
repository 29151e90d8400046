//! The messages of `runtime/stand_in_runtime.c`.

use std::io::{self, Read, Write};

use warpsmith_emulator::{Addressing, ChannelKind, Texture};

use super::libraries::LibraryCall;
use crate::Fill;

pub(super) const SOCKET_FD: i32 = 198;
pub(super) const ARENA_FD: i32 = 199;
const MAX_PAYLOAD_BYTES: u64 = 1 << 20;
const REQUEST_WORDS: usize = 18;

pub(super) enum Request {
    Hello,
    Allocate {
        bytes: u64,
        is_device_only: bool,
    },
    /// Of an allocation, or of a texture's handle.
    Release {
        address: u64,
    },
    Variable {
        symbol: String,
        bytes: u64,
    },
    Describe {
        symbol: String,
    },
    Launch(LaunchRequest),
    Fill(Fill),
    Unsupported(String),
    Written {
        address: u64,
        bytes: u64,
        rows: u64,
        pitch: u64,
    },
    /// `None` if CUDA would refuse it.
    Texture(Option<Texture>),
    /// A copy starts here.
    Read {
        address: u64,
    },
    LibraryCall(LibraryCall),
}

pub(super) struct LaunchRequest {
    pub(super) symbol: String,
    /// The grid, the block and the bytes of dynamic shared memory.
    pub(super) geometry: [u32; 7],
    pub(super) site: u64,
    pub(super) args: Vec<u8>,
    pub(super) max_dynamic_shared_bytes: u32,
    pub(super) max_cooperative_blocks: Option<u64>,
    pub(super) heap_bytes: u64,
}

/// The next request, or `None` once the program has gone.
pub(super) fn receive(socket: &mut impl Read) -> io::Result<Option<Request>> {
    let mut header = [[0; 8]; 2 + REQUEST_WORDS];
    match socket.read_exact(header.as_flattened_mut()) {
        Err(error) if is_hangup(&error) => return Ok(None),
        other => other?,
    }
    let [op, payload_bytes, words @ ..] = header.map(u64::from_le_bytes);
    let garbled = || io::Error::new(io::ErrorKind::InvalidData, "garbled request");
    if payload_bytes > MAX_PAYLOAD_BYTES {
        return Err(garbled());
    }
    let mut payload = vec![0; payload_bytes as usize];
    socket.read_exact(&mut payload)?;
    let mut parts = payload.splitn(2, |&byte| byte == 0);
    let symbol = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
    Ok(Some(match op {
        0 => Request::Hello,
        1 => Request::Allocate { bytes: words[0], is_device_only: words[1] != 0 },
        2 => Request::Release { address: words[0] },
        3 => Request::Variable { symbol, bytes: words[0] },
        4 => Request::Describe { symbol },
        5 => Request::Launch(LaunchRequest {
            symbol,
            geometry: std::array::from_fn(|i| u32::try_from(words[i]).unwrap_or(u32::MAX)),
            site: words[7],
            args: parts.next().unwrap_or_default().to_vec(),
            max_dynamic_shared_bytes: words[8] as u32,
            max_cooperative_blocks: (words[9] != 0).then_some(words[10]),
            heap_bytes: words[11],
        }),
        6 => Request::Fill(Fill { address: words[0], bytes: words[1], value: words[2] as u8 }),
        7 => Request::Unsupported(symbol),
        8 => {
            Request::Written { address: words[0], bytes: words[1], rows: words[2], pitch: words[3] }
        }
        9 => Request::Texture(texture(words)),
        10 => Request::Read { address: words[0] },
        11 => Request::LibraryCall(
            LibraryCall::parse(&symbol, words[0], parts.next().unwrap_or_default())
                .ok_or_else(garbled)?,
        ),
        _ => return Err(garbled()),
    }))
}

/// The enumerations are in the order of CUDA's own.
fn texture(words: [u64; REQUEST_WORDS]) -> Option<Texture> {
    use Addressing::{Border, Clamp, Mirror, Wrap};
    use ChannelKind::{Float, Signed, Unsigned};
    let size = |axis: usize| u32::try_from(words[1 + axis]).ok().filter(|&size| size > 0);
    let addressing =
        |axis: usize| [Wrap, Clamp, Mirror, Border].get(words[8 + axis] as usize).copied();
    let one_of_1_2_4 = |word: u64| [1, 2, 4].contains(&word).then_some(word as u32);
    Some(Texture {
        address: words[0],
        size: [size(0)?, size(1)?, size(2)?],
        row_bytes: words[4],
        channels: one_of_1_2_4(words[5])?,
        channel_bytes: one_of_1_2_4(words[6])?,
        kind: *[Signed, Unsigned, Float].get(words[7] as usize)?,
        addressing: [addressing(0)?, addressing(1)?, addressing(2)?],
        border: std::array::from_fn(|channel| words[11 + channel] as u32),
        has_normalized_coordinates: words[15] != 0,
        interpolates: words[16] != 0,
        reads_fractions: words[17] != 0,
    })
}

pub(super) fn reply(socket: &mut impl Write, words: &[u64]) -> io::Result<()> {
    let counted = std::iter::once(words.len() as u64).chain(words.iter().copied());
    match socket.write_all(&counted.flat_map(u64::to_le_bytes).collect::<Vec<u8>>()) {
        Err(error) if is_hangup(&error) => Ok(()),
        other => other,
    }
}

fn is_hangup(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe)
}
