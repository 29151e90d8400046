//! Ctrl-C and requests to end, after which no process and no temporary file is left.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::scratch::Scratch;

static IS_GENTLE: AtomicBool = AtomicBool::new(false);
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Gives the folder that holds all temporary files from now on.
pub(crate) fn watch() -> io::Result<Scratch> {
    let scratch = Scratch::create_in(&std::env::temp_dir())?;
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let folder = scratch.path().to_owned();
    let _ = tempfile::env::override_temp_dir(&folder);
    std::thread::spawn(move || {
        for signal in signals.forever() {
            // Whoever sends another signal will not wait for a search to wind up.
            let may_wind_up = signal == SIGINT && IS_GENTLE.load(Ordering::SeqCst);
            if IS_INTERRUPTED.swap(true, Ordering::SeqCst) || !may_wind_up {
                warpsmith_workload::stop_children();
                let _ = fs::remove_dir_all(&folder);
                std::process::exit(128 + signal);
            }
        }
    });
    Ok(scratch)
}

/// From now on the first Ctrl-C only sets this flag, so that a search can end with what it has.
pub(crate) fn interruption() -> &'static AtomicBool {
    IS_GENTLE.store(true, Ordering::SeqCst);
    &IS_INTERRUPTED
}
