//! Makes a launch of one instantiation out of a recorded launch of another.

use std::sync::Arc;

use warpsmith_emulator::Launch;
use warpsmith_rewrite::{InstanceLaunch, template_arguments};
use warpsmith_workload::{Buffer, Element, Fill, KernelName, LaunchRecord, Recording, Sample};

use crate::project::Project;

const MOST_BUFFER_BYTES: usize = 256 << 20;
/// More than any buffer takes.
const MOVED_SPACING: u64 = 1 << 30;

/// The arguments and memory of a recorded launch, fitted to another instantiation.
pub(super) struct Loan {
    args: Vec<Vec<u8>>,
    buffers: Vec<Buffer>,
    moves: Vec<Move>,
    /// The template's integers that differ: the lender's, and the borrower's.
    changes: Vec<(i64, i64)>,
    /// By how much the largest element grew.
    widening: usize,
    /// Whether an argument that equalled a template argument changed along with it.
    pub(super) has_other_sizes: bool,
}

pub(super) struct BorrowedLaunch {
    pub(super) recording: Recording,
    /// Whether some of its geometry could not be read from its own launch site.
    pub(super) is_guess: bool,
    /// Whether the host may keep these integer arguments from it, as a site in a macro always may.
    pub(super) is_guarded: bool,
}

/// A buffer that was converted or grown, and so needs a new address.
struct Move {
    old: Buffer,
    address: u64,
    /// The bytes of an element, before and after.
    element_bytes: (u64, u64),
}

impl Loan {
    /// With buffers of as many elements as recorded, and then with more if the template's integers grow.
    pub(super) fn each(
        lent: &LaunchRecord,
        sample: &Sample,
        symbol: &str,
    ) -> impl Iterator<Item = Self> {
        let [from, to] = [&*lent.symbol, symbol].map(KernelName::of);
        let growth = growth(&changes(&from, &to));
        let growths = [1].into_iter().chain((growth > 1).then_some(growth));
        growths.filter_map(move |growth| Self::new(lent, sample, (&from, &to), growth))
    }

    fn new(
        lent: &LaunchRecord,
        sample: &Sample,
        (from, to): (&KernelName, &KernelName),
        growth: usize,
    ) -> Option<Self> {
        let mut loan = Self {
            args: lent.launch.args.clone(),
            buffers: sample.buffers.clone(),
            moves: Vec::new(),
            changes: changes(from, to),
            widening: 1,
            has_other_sizes: false,
        };
        if [from, to].iter().any(|name| name.parameter_types.len() != loan.args.len()) {
            return None;
        }
        let mut conversions = vec![None; loan.buffers.len()];
        for (position, (old, new)) in
            from.parameter_types.iter().zip(&to.parameter_types).enumerate()
        {
            if !old.contains('*') {
                loan.fit_scalar(position, old, new)?;
            } else if old != new {
                let address = u64::from_le_bytes(loan.args[position][..].try_into().ok()?);
                if let Some(at) = loan.buffers.iter().position(|buffer| buffer.holds(address)) {
                    conversions[at] = Some((Element::of_type(old)?, Element::of_type(new)?));
                }
            }
        }
        for (at, conversion) in conversions.into_iter().enumerate() {
            if loan.buffers[at].variable.is_none() && (conversion.is_some() || growth > 1) {
                loan.fit_buffer(at, conversion, growth)?;
            }
        }
        loan.buffers.sort_by_key(|buffer| buffer.address);
        let mut args = std::mem::take(&mut loan.args);
        for word in args.iter_mut().flat_map(|arg| arg.as_chunks_mut::<8>().0) {
            *word = loan.moved(u64::from_le_bytes(*word)).to_le_bytes();
        }
        Some(Self { args, ..loan })
    }

    fn fit_scalar(&mut self, position: usize, old_type: &str, new_type: &str) -> Option<()> {
        let (Some((old, 1)), Some((new, 1))) =
            (Element::of_type(old_type), Element::of_type(new_type))
        else {
            return (old_type == new_type).then_some(());
        };
        let value = old.read(&self.args[position]);
        let changed = self.changed(value as i64).filter(|_| !old.is_float());
        if old != new || changed.is_some() {
            self.has_other_sizes |= changed.is_some();
            self.args[position] = vec![0; new.bytes()];
            new.write(changed.map_or(value, |changed| changed as f64), &mut self.args[position]);
        }
        Some(())
    }

    /// A conversion has the scalar and the lanes of the old element, and of the new.
    fn fit_buffer(
        &mut self,
        at: usize,
        conversion: Option<((Element, usize), (Element, usize))>,
        growth: usize,
    ) -> Option<()> {
        let ((from, old_lanes), (to, new_lanes)) =
            conversion.unwrap_or(((Element::U8, 1), (Element::U8, 1)));
        let old = self.buffers[at].clone();
        let (scalars, copies) =
            (old.bytes.len() / from.bytes(), growth * new_lanes.div_ceil(old_lanes));
        if (scalars * to.bytes()).checked_mul(copies)? > MOST_BUFFER_BYTES {
            return None;
        }
        let mut bytes = old.bytes.to_vec();
        if from != to {
            bytes = vec![0; scalars * to.bytes()];
            for (new, old) in
                bytes.chunks_exact_mut(to.bytes()).zip(old.bytes.chunks_exact(from.bytes()))
            {
                to.write(from.read(old), new);
            }
        }
        let last = self.buffers.iter().map(|it| it.address + it.bytes.len() as u64).max()?;
        let address = last.next_multiple_of(MOVED_SPACING) + MOVED_SPACING;
        self.buffers[at] =
            Buffer { address, bytes: Arc::new(bytes.repeat(copies)), variable: None };
        let (old_bytes, new_bytes) = (from.bytes() * old_lanes, to.bytes() * new_lanes);
        self.widening = self.widening.max(new_bytes.div_ceil(old_bytes));
        self.moves.push(Move { old, address, element_bytes: (old_bytes as u64, new_bytes as u64) });
        Some(())
    }

    /// What takes the place of a size that equals one of the lender's template arguments.
    fn changed(&self, size: i64) -> Option<i64> {
        self.changes.iter().find(|(old, _)| *old == size).map(|(_, new)| *new)
    }

    fn moved(&self, address: u64) -> u64 {
        self.moves.iter().find(|it| it.old.holds(address)).map_or(address, |it| {
            it.address + (address - it.old.address) / it.element_bytes.0 * it.element_bytes.1
        })
    }

    /// How `project` would launch `symbol`, given that it made the launch `lent`.
    pub(super) fn launch(
        &self,
        project: &Project,
        lent: &LaunchRecord,
        symbol: &str,
    ) -> Option<BorrowedLaunch> {
        let (source, name) = (project.source_of(symbol).ok()?, KernelName::of(symbol));
        let [site, lender_site] = [&name, &KernelName::of(&lent.symbol)].map(|name| {
            InstanceLaunch::of(
                &project.build.sources.files,
                &source,
                &template_arguments(&name.qualified),
            )
        });
        let appended = lent.launch.args.get(self.args.len()..)?;
        let args = [&self.args, appended].concat();
        let integer = |(bytes, type_text): (&Vec<u8>, &String)| match Element::of_type(type_text)? {
            (element, 1) if !element.is_float() && !type_text.contains('*') => {
                Some(element.read(bytes) as i64)
            }
            _ => None,
        };
        let integers: Vec<_> = args.iter().zip(&name.parameter_types).map(integer).collect();
        let read = site.as_ref().map_or([None; 7], |site| site.geometry(&integers));

        let Launch { grid, block, dynamic_shared_bytes, .. } = lent.launch;
        let threads =
            |axis: usize| self.changed(block[axis].into()).map_or(block[axis], |new| new as u32);
        let shared_bytes = dynamic_shared_bytes as usize * self.widening * growth(&self.changes);
        let launch = Launch {
            grid: std::array::from_fn(|axis| read[axis].unwrap_or(grid[axis])),
            block: std::array::from_fn(|axis| read[3 + axis].unwrap_or(threads(axis))),
            dynamic_shared_bytes: read[6].unwrap_or(shared_bytes.try_into().ok()?),
            args,
        };
        let has_lenders_grid = !self.has_other_sizes
            && site.as_ref().zip(lender_site).is_some_and(|(own, other)| own.has_grid_of(&other));
        let to_read = if has_lenders_grid { &read[3..6] } else { &read[..6] };
        let record = LaunchRecord {
            symbol: symbol.into(),
            launch,
            site: lent.site,
            fills: lent.fills.iter().map(|fill| self.moved_fill(fill)).collect(),
        };
        let sample = Sample { launch: 0, buffers: self.buffers.clone(), synthetic: true };
        Some(BorrowedLaunch {
            recording: Recording {
                launches: vec![record],
                samples: vec![sample],
                ..Recording::default()
            },
            is_guess: to_read.contains(&None) || !appended.is_empty(),
            is_guarded: site.map_or(integers.iter().any(Option::is_some), |site| site.is_guarded()),
        })
    }

    /// A fill of a whole buffer stays one.
    fn moved_fill(&self, fill: &Fill) -> Fill {
        let address = self.moved(fill.address);
        let Some(it) = self.moves.iter().find(|it| it.old.holds(fill.address)) else {
            return *fill;
        };
        let grown = self.buffers.iter().find(|buffer| buffer.address == it.address);
        let bytes = match grown.filter(|_| fill.bytes == it.old.bytes.len() as u64) {
            Some(buffer) => buffer.bytes.len() as u64,
            None => fill.bytes / it.element_bytes.0 * it.element_bytes.1,
        };
        Fill { address, bytes, ..*fill }
    }
}

/// Flags are left out: an argument that happens to be 0 or 1 has nothing to do with them.
fn changes(from: &KernelName, to: &KernelName) -> Vec<(i64, i64)> {
    let [old, new] = [from, to].map(|name| template_arguments(&name.qualified));
    let pairs =
        old.iter().zip(&new).filter_map(|(old, new)| old.parse().ok().zip(new.parse().ok()));
    pairs.filter(|&(old, new)| old != new && old > 1 && new > 0).collect()
}

fn growth(changes: &[(i64, i64)]) -> usize {
    let factors = changes.iter().map(|&(old, new)| (new as usize).div_ceil(old as usize));
    factors.fold(1, usize::saturating_mul).min(MOST_BUFFER_BYTES)
}
