//! Whether a thread is asleep, and in which system call, as `/proc` tells.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use libc::pid_t;

use super::call::Call;
use super::waits::Wait;

pub(super) struct Thread {
    pub(super) id: pid_t,
    pub(super) process: pid_t,
    /// Its latest wait with a limit, which may be over.
    pub(super) wait: Option<Wait>,
    /// The kernel is about to make that call again, unknown to the program.
    pub(super) restarts_its_wait: bool,
    /// How it was last found asleep.
    pub(super) sleep: Option<Sleep>,
    /// None if the program may not be looked into.
    syscall: Option<File>,
    status: File,
    /// What that file said during `sleep`. Comparing with it is far cheaper than parsing.
    known_status: String,
}

#[derive(Clone, Copy)]
pub(super) struct Sleep {
    /// How often it has left a processor. It has not run for as long as this stays the same.
    pub(super) switches: u64,
    /// None for a main thread that has ended before the others.
    pub(super) call: Option<Call>,
}

pub(super) enum State {
    /// It runs, is about to, is stopped, or waits for a disk.
    Busy,
    /// It has run since the last look.
    FellAsleep,
    StillAsleep,
}

impl Thread {
    /// Also says whether it is traced.
    pub(super) fn open(id: pid_t) -> io::Result<(Self, bool)> {
        let status = File::open(format!("/proc/{id}/task/{id}/status"))?;
        let text = read_status(&status)?;
        let process = number(&text, "\nTgid:\t").ok_or(io::ErrorKind::InvalidData)? as pid_t;
        let is_traced = number(&text, "\nTracerPid:\t") != Some(0);
        let syscall = File::open(format!("/proc/{id}/task/{id}/syscall")).ok();
        let (wait, restarts_its_wait, sleep, known_status) = Default::default();
        Ok((
            Self { id, process, wait, restarts_its_wait, sleep, syscall, status, known_status },
            is_traced,
        ))
    }

    pub(super) fn handles(&self, signal: i32) -> bool {
        let status = read_status(&self.status).unwrap_or_default();
        let handled = field(&status, "\nSigCgt:\t").and_then(|it| u64::from_str_radix(it, 16).ok());
        handled.is_none_or(|mask| mask >> (signal - 1) & 1 == 1)
    }

    /// Its status may say that it sleeps while it still runs, as when it reaps a child. This does not.
    pub(super) fn is_blocked(&self) -> bool {
        self.sleep.is_some_and(|sleep| {
            sleep.call.is_none() || self.read_call(&mut [0; 8]) != Some("running\n")
        })
    }

    fn read_call<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a str> {
        let length = self.syscall.as_ref()?.read_at(buffer, 0).ok()?;
        str::from_utf8(&buffer[..length]).ok()
    }

    pub(super) fn look(&mut self) -> State {
        self.state().unwrap_or(State::Busy)
    }

    fn state(&mut self) -> Option<State> {
        let status = read_status(&self.status).ok()?;
        if status == self.known_status {
            return Some(State::StillAsleep);
        }
        let state = self.parse(&status)?;
        self.known_status = status;
        Some(state)
    }

    fn parse(&mut self, status: &str) -> Option<State> {
        let has_ended = match field(status, "\nState:\t")? {
            "S (sleeping)" => false,
            "Z (zombie)" if self.id == self.process && number(status, "\nThreads:\t")? > 1 => true,
            _ => return None,
        };
        let counts = status.rmatch_indices("ctxt_switches:\t").take(2);
        let switches = counts.filter_map(|(at, name)| number(&status[at..], name)).sum();
        if self.sleep.is_some_and(|sleep| sleep.switches == switches) {
            return Some(State::StillAsleep);
        }
        let mut call = None;
        if !has_ended {
            call = Some(Call::parse(self.read_call(&mut [0; 256])?)?);
        }
        self.wait.take_if(|wait| !call.is_some_and(|call| call.continues(&wait.call)));
        self.sleep = Some(Sleep { switches, call: self.wait.map(|wait| wait.call).or(call) });
        Some(State::FellAsleep)
    }
}

/// All but the first line, which is the thread's name and may hold any bytes.
fn read_status(file: &File) -> io::Result<String> {
    let mut bytes = [0; 8192];
    let length = file.read_at(&mut bytes, 0)?;
    let name_end = bytes.iter().position(|byte| *byte == b'\n').unwrap_or(0);
    str::from_utf8(&bytes[name_end..length]).map(str::to_owned).map_err(io::Error::other)
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.split_once(name)?.1.lines().next()
}

fn number(text: &str, name: &str) -> Option<u64> {
    field(text, name)?.parse().ok()
}
