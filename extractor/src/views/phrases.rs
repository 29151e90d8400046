//! One line of text for each kind of fact.

use crate::facts::*;

impl Access {
    /// As the source would have it: `A[row*n + k]`.
    pub fn text(&self) -> String {
        format!("{}[{}]", self.array, self.index.as_deref().unwrap_or("?"))
    }

    /// For ranking: how often it runs, or without a launch, a hundred times for each loop.
    pub(crate) fn weight(&self) -> f64 {
        self.executions.map_or(100f64.powi(self.loops.len() as i32), |count| count as f64)
    }

    pub(super) fn phrase(&self) -> String {
        let mut notes = Vec::new();
        let stride = self.lane_stride.map(|it| it.to_string()).or(self.lane_stride_formula.clone());
        notes.extend(
            stride
                .filter(|_| self.space != Space::Local)
                .map(|stride| format!("lane stride {stride}")),
        );
        notes.extend(self.sectors_per_request.zip(self.sectors_per_request_ideal).map(
            |(sectors, ideal)| match sectors > ideal {
                true => format!("{sectors} sectors/request (ideal {ideal})"),
                false => format!("{}/request", counted(sectors.into(), "sector")),
            },
        ));
        notes.extend(self.bank_ways.map(|ways| {
            if ways > 1 {
                format!("{ways}-way bank conflict")
            } else {
                "no bank conflict".to_owned()
            }
        }));
        if self.space == Space::Global {
            notes.extend(
                self.reuse_in_thread
                    .filter(|&it| it > 1)
                    .map(|it| format!("repeated {it}x by a thread")),
            );
            notes.extend(
                self.reuse_in_block
                    .filter(|&it| it > 1)
                    .map(|it| format!("shared by {it} threads")),
            );
        }
        notes.extend(self.dynamic_because.as_ref().map(|why| format!("address {why}")));
        let head = format!("{} {} {}", word(&self.space), word(&self.kind), self.text());
        if notes.is_empty() { head } else { format!("{head}: {}", notes.join(", ")) }
    }
}

impl Loop {
    pub(super) fn phrase(&self) -> String {
        let mut head = self.var.as_ref().map_or("loop".to_owned(), |var| format!("loop {var}"));
        for (word, part) in [("from", &self.lower), ("to", &self.upper), ("step", &self.step)] {
            head.extend(
                part.as_ref()
                    .filter(|part| (word, part.as_str()) != ("step", "1"))
                    .map(|part| format!(" {word} {part}")),
            );
        }
        let mut notes = Vec::new();
        notes.extend(
            self.trip_count
                .map(|trips| counted(trips, "trip"))
                .or(self.trip_count_max.map(|most| format!("up to {}", counted(most, "trip")))),
        );
        notes.extend(
            (self.shape != LoopShape::Counted).then(|| word(&self.shape).replace('_', "-")),
        );
        notes.extend(self.early_exit.then(|| "may exit early".to_owned()));
        let carried = self.carried.join(", ");
        notes.push(match self.carries {
            Carries::None if self.parallel => "parallel".to_owned(),
            Carries::None => "carries nothing".to_owned(),
            Carries::Reduction => format!("reduction into {carried}"),
            Carries::Dependence => format!("carries {carried}"),
            Carries::Unknown => format!("may carry {carried}"),
        });
        format!("{head}: {}", notes.join(", "))
    }
}

impl Dependence {
    /// Whether it says more than program order and the line about its loop do.
    pub(super) fn is_notable(&self) -> bool {
        let fixed_distance = self.distance.iter().any(|it| it.is_some_and(|it| it != 0));
        match self.ordered_by {
            Order::Program => fixed_distance && !self.reduction,
            Order::Barrier => self.kind == DependenceKind::Raw,
            Order::Atomic => false,
            Order::Nothing | Order::Unknown => true,
        }
    }

    pub(super) fn phrase(&self) -> String {
        let mut text = format!(
            "{} on {}, line {} -> {}",
            word(&self.kind),
            self.array,
            self.from_line,
            self.to_line
        );
        if !self.distance.is_empty() && !self.between_threads {
            let entry =
                |(distance, direction): (&Option<i64>, &Direction)| match (distance, direction) {
                    (Some(distance), _) => distance.to_string(),
                    (_, Direction::Positive) => ">0".to_owned(),
                    (_, Direction::Negative) => "<0".to_owned(),
                    _ => "*".to_owned(),
                };
            text += &format!(
                ", distance ({})",
                self.distance.iter().zip(&self.direction).map(entry).collect::<Vec<_>>().join(", ")
            );
        }
        text += match self.ordered_by {
            Order::Program => "",
            Order::Barrier => ", between threads, ordered by a barrier",
            Order::Atomic => ", between threads, atomic",
            Order::Nothing => ", between threads, unordered",
            Order::Unknown => ", between threads, perhaps unordered",
        };
        text.extend(self.cause.as_ref().map(|cause| format!(" (possible: {cause})")));
        text
    }
}

impl Hint {
    pub(super) fn phrase(&self) -> String {
        let verdict = match self.legal {
            Some(true) => "Legal",
            Some(false) => "Not legal",
            None => "Unproved",
        };
        let saves = self.saves_bytes.filter(|&bytes| bytes > 0).map(|it| match self.kind {
            HintKind::Pad => format!(" Saves about {} of shared-memory traffic.", bytes(it)),
            _ => format!(" Saves about {} of the sectors asked for.", bytes(it)),
        });
        format!(
            "{} (line {}): {}. {verdict}: {}.{}",
            word(&self.kind),
            self.line,
            self.why,
            self.legality,
            saves.unwrap_or_default()
        )
    }
}

impl KernelFacts {
    /// The lines about the kernel as a whole.
    pub(super) fn overview(&self) -> Vec<String> {
        let summary = &self.summary;
        let axis = |axis: &Axis| {
            let extent = axis.extent.map(|extent| format!(" < {extent}")).unwrap_or_default();
            let role = if axis.used { axis.var.as_deref() } else { Some("unused") };
            format!(
                "{}{extent}{}",
                axis.name,
                role.map(|role| format!(" ({role})")).unwrap_or_default()
            )
        };
        let axes: Vec<_> = self.axes.iter().map(axis).collect();
        let mut lines =
            Vec::from_iter((!axes.is_empty()).then(|| format!("threads: {}", axes.join(", "))));
        let mut traits = vec![
            match self.thread_safety {
                ThreadSafety::Safe => "no races",
                ThreadSafety::Race => "threads race",
                ThreadSafety::Unknown => "races not ruled out",
            }
            .to_owned(),
            format!("{} of {} addresses static", summary.static_addresses, self.accesses.len()),
        ];
        traits.extend(
            (summary.static_shared_bytes > 0)
                .then(|| format!("{} shared", bytes(summary.static_shared_bytes))),
        );
        traits.extend(
            (!summary.barriers.is_empty())
                .then(|| counted(summary.barriers.len() as u64, "barrier")),
        );
        lines.push(traits.join(", "));
        if let (Some(flops), Some(moved), Some(distinct)) =
            (summary.flops, summary.global_bytes, summary.footprint_bytes)
        {
            let intensity = summary
                .arithmetic_intensity
                .zip(summary.peak_arithmetic_intensity)
                .filter(|_| flops > 0);
            let intensity =
                intensity.map(|(now, best)| format!("; {now:.2} flop/byte, at best {best:.2}"));
            let in_sectors =
                self.sector_bytes().filter(|&all| all > moved.saturating_add(moved / 8));
            lines.push(format!(
                "global traffic {}{} over {} of data{}",
                bytes(moved),
                in_sectors
                    .map(|all| format!(" ({} in whole sectors)", bytes(all)))
                    .unwrap_or_default(),
                bytes(distinct),
                intensity.unwrap_or_default()
            ));
        }
        lines
    }

    /// What the global accesses whose sectors are known ask for, before any cache.
    pub(crate) fn sector_bytes(&self) -> Option<u64> {
        let global = self.accesses.iter().filter(|access| access.space == Space::Global);
        // A request is 32 executions, and a sector 32 bytes.
        let each =
            global.filter_map(|it| it.executions?.checked_mul(it.sectors_per_request?.into()));
        each.reduce(u64::saturating_add)
    }
}

/// An enum's name in the JSON.
fn word(value: &impl serde::Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|it| it.as_str().map(str::to_owned))
        .unwrap_or_default()
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn bytes(count: u64) -> String {
    let units = ["B", "KiB", "MiB", "GiB", "TiB"];
    match (count.max(1).ilog2() as usize / 10).min(units.len() - 1) {
        0 => format!("{count} B"),
        power => format!("{:.1} {}", count as f64 / (1u64 << (10 * power)) as f64, units[power]),
    }
}
