//! Small made-up launches, for kernels that no program launches.

use warpsmith_emulator::{Launch, Region};
use warpsmith_extractor::facts::Axis;
use warpsmith_workload::KernelName;

use crate::observation::{Observation, Subject};

/// Pointers lead to the middle, so that halos and negative offsets stay inside.
const BUFFER_BYTES: usize = 4 << 20;
const FIRST_BUFFER: u64 = 0x7000_0000_0000;
const DYNAMIC_SHARED_BYTES: u32 = 16 << 10;
/// What every integer argument is, in turn.
const INTEGERS: [u32; 3] = [256, 40, 2];

/// Of the launches that do not fault, the first that reaches the most instructions.
pub(crate) fn observe(subject: &Subject, axes: &[Axis]) -> Result<Observation, String> {
    let reads = |name: String| axes.iter().any(|axis| axis.used && axis.name == name);
    let [threads, blocks] = ["threadIdx", "blockIdx"]
        .map(|index| ["x", "y", "z"].map(|axis| reads(format!("{index}.{axis}"))));
    let shapes: &[[u32; 3]] = match threads {
        [_, false, false] => &[[128, 1, 1], [32, 1, 1], [16, 1, 1]],
        [_, true, false] => &[[16, 16, 1], [8, 4, 1], [4, 4, 1]],
        [_, _, true] => &[[8, 4, 4], [4, 4, 2]],
    };
    let grid = blocks.map(|is_read| if is_read { 2 } else { 1 });
    let mut failure = String::new();
    for &block in shapes {
        let attempts = INTEGERS.iter().filter_map(|&integer| {
            attempt(subject, grid, block, integer).map_err(|why| failure = why).ok()
        });
        if let Some(best) = attempts.min_by_key(|seen| std::cmp::Reverse(seen.sites.len())) {
            return Ok(Observation { is_synthetic: true, ..best });
        }
    }
    Err(failure)
}

fn attempt(
    subject: &Subject,
    grid: [u32; 3],
    block: [u32; 3],
    integer: u32,
) -> Result<Observation, String> {
    let types = KernelName::of(&subject.kernel.symbol).parameter_types;
    let (mut args, mut buffers) = (Vec::new(), Vec::new());
    for (position, param) in subject.kernel.params.iter().enumerate() {
        // An `extern "C"` name does not give the types.
        let written = subject.parameters.get(position).map(|it| &it.type_text);
        let text = types.get(position).or(written);
        let is_pointer = text.is_none_or(|text| text.contains(['*', '&', '[']));
        args.push(match (param.size, param.is_float) {
            (4, true) => 0.5f32.to_le_bytes().to_vec(),
            (8, true) => 0.5f64.to_le_bytes().to_vec(),
            (8, false) if is_pointer => {
                let address = FIRST_BUFFER + ((position as u64) << 32);
                buffers.push((address, small_integers()));
                (address + BUFFER_BYTES as u64 / 2).to_le_bytes().to_vec()
            }
            (1, _) => vec![1],
            (8, _) => u64::from(integer).to_le_bytes().to_vec(),
            (size, _) => integer.to_le_bytes().into_iter().cycle().take(size).collect(),
        });
    }
    let mut memory: Vec<_> = (buffers.iter_mut())
        .map(|(address, bytes)| Region {
            address: *address,
            bytes,
            name: format!("buffer at {address:#x}"),
            symbol: None,
        })
        .collect();
    let launch = Launch { grid, block, dynamic_shared_bytes: DYNAMIC_SHARED_BYTES, args };
    subject.observe(&launch, &mut memory)
}

/// Words that are in range as indices, and that repeat, so that indirect accesses collide.
fn small_integers() -> Vec<u8> {
    let period: Vec<u8> = (0..64u32).flat_map(|at| (at * at / 3 % 13).to_le_bytes()).collect();
    period.repeat(BUFFER_BYTES / period.len())
}
