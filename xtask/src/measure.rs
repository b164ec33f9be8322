//! Times one process from start to exit.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::Result;

#[derive(Clone, Debug)]
pub struct Measurement {
    pub wall_seconds: f64,
    /// User and system time, over all threads.
    pub cpu_seconds: f64,
    pub peak_bytes: f64,
    /// `None` if a signal ended the process, as the time limit does.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command` to its end, or for `limit_seconds`.
pub fn measure(command: &mut Command, limit_seconds: u32) -> Result<Measurement> {
    let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    // SAFETY: `alarm` is async-signal-safe, and the timer survives `exec`.
    unsafe {
        command.pre_exec(move || {
            libc::alarm(limit_seconds);
            Ok(())
        });
    }
    let start = Instant::now();
    let child = command.spawn().map_err(|error| format!("cannot run {:?}: {error}", command.get_program()))?;
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, so zeros are a valid value.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    if unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error().into());
    }
    let wall_seconds = start.elapsed().as_secs_f64();
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let memory_unit = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    Ok(Measurement {
        wall_seconds,
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_bytes: usage.ru_maxrss as f64 * memory_unit,
        status: libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status)),
        stdout: read_back(&mut stdout)?,
        stderr: read_back(&mut stderr)?,
    })
}

fn read_back(file: &mut File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
