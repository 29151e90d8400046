//! Asks make what it would run, and lets it run none of it.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use crate::process::{child_command, run_tool};
use crate::{Error, Toolchain};

const SHELL: &str = include_str!("shell.sh");
const TIME_LIMIT: Duration = Duration::from_secs(60);

pub(super) struct DryRun {
    pub(super) printed: String,
    /// make's own first error. It may have printed the wanted commands all the same.
    pub(super) complaint: Option<String>,
}

/// With no `goal`, make takes its default one.
pub(super) fn dry_run(makefile: &Path, goal: Option<&OsStr>) -> Result<DryRun, Error> {
    let scratch = tempfile::tempdir()?;
    let shell = scratch.path().join("shell");
    fs::write(&shell, SHELL)?;
    fs::set_permissions(&shell, Permissions::from_mode(0o700))?;

    let mut make = child_command("make");
    make.current_dir(makefile.with_file_name(""));
    make.env_remove("MAKEFLAGS").env_remove("GNUMAKEFLAGS").env_remove("MAKELEVEL");
    // Many Makefiles look for nvcc, and give up without it.
    if let Ok(toolchain) = Toolchain::find() {
        let mut path = std::env::var_os("PATH").unwrap_or_default();
        path.push(":");
        path.push(toolchain.root().join("bin"));
        make.env("PATH", path);
    }
    make.args(["--dry-run", "--always-make", "--keep-going", "--print-directory", "--file"]);
    make.arg(makefile.file_name().unwrap_or_default());
    make.arg(format!("SHELL={}", shell.display().to_string().replace(' ', "\\ ")));
    make.arg("--").args(goal);

    match run_tool(&mut make, TIME_LIMIT) {
        Ok(printed) => Ok(DryRun { printed, complaint: None }),
        Err(Error::Compile(output)) => {
            let error = output.0.lines().find(|line| line.contains("***"));
            let complaint = error.or(output.0.lines().last()).map(str::to_owned);
            Ok(DryRun { printed: output.0, complaint })
        }
        Err(other) => Err(other),
    }
}
