//! The messages of `runtime/stand_in_runtime.c`.

use std::io::{self, Read, Write};

use crate::Fill;

pub(super) const SOCKET_FD: i32 = 198;
pub(super) const ARENA_FD: i32 = 199;
const MAX_PAYLOAD_BYTES: u64 = 1 << 20;

pub(super) enum Request {
    Hello,
    Allocate { bytes: u64 },
    Release { address: u64 },
    Variable { symbol: String, bytes: u64 },
    Params { symbol: String },
    Launch { symbol: String, geometry: [u32; 7], site: u64, args: Vec<u8> },
    Fill(Fill),
    Unsupported(String),
}

/// The next request, or `None` once the program has gone.
pub(super) fn receive(socket: &mut impl Read) -> io::Result<Option<Request>> {
    let mut header = [[0; 8]; 10];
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
        1 => Request::Allocate { bytes: words[0] },
        2 => Request::Release { address: words[0] },
        3 => Request::Variable { symbol, bytes: words[0] },
        4 => Request::Params { symbol },
        5 => Request::Launch {
            symbol,
            geometry: std::array::from_fn(|i| u32::try_from(words[i]).unwrap_or(u32::MAX)),
            site: words[7],
            args: parts.next().unwrap_or_default().to_vec(),
        },
        6 => Request::Fill(Fill { address: words[0], bytes: words[1], value: words[2] as u8 }),
        7 => Request::Unsupported(symbol),
        _ => return Err(garbled()),
    }))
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
