//! Who can reach a bridge, and what is left of it and its server after the run.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use chaos_test::prelude::*;

use crate::project::{Project, Run};
use crate::scripted;

/// The workload leaves its bridge running, and the server ignores the end of its stdin.
fn project(workload_then: &str) -> Project {
    let scenario = r#"
dependencies:
  files: { type: stdio, command: [sh, server.sh] }
workload: { command: [sh, agent.sh, "${CHAOS_TEST_COMMAND_FILES}"] }"#;
    let server = "trap '' TERM HUP; sleep 600 & echo $$ $! >> pids; touch up; wait";
    let agent = format!(
        r#"sleep 600 | setsid "$1" & echo $! >> pids
        until [ -e up ]; do sleep 0.01; done; touch ready; {workload_then}"#
    );
    Project::with(&[("s.yaml", scenario), ("server.sh", server), ("agent.sh", &agent)])
}

fn running(project: &Project) -> usize {
    let is_running = |pid: &&str| {
        fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    };
    fs::read_to_string(project.path("pids")).unwrap().split_whitespace().filter(is_running).count()
}

/// The project's parent is the run's temporary folder.
fn temporary_files(project: &Project) -> Vec<String> {
    let names = project.path("..").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let names = names.map(|name| name.into_string().unwrap());
    names.filter(|name| ![".chaos-test", "my scenarios"].contains(&&**name)).collect()
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn nothing_is_left_of_a_run() {
    let project = project("true");
    let run = Run::of(project.command_line("run").arg(project.path("s.yaml")));
    assert_eq!(run.status, Some(0), "{}", run.text);
    assert_eq!((running(&project), temporary_files(&project)), (0, Vec::new()));
}

#[test]
fn nothing_is_left_of_a_harness_that_is_interrupted_or_killed() {
    for signal in ["TERM", "KILL"] {
        let project = project("sleep 600");
        let mut command = project.command_line("run");
        let mut harness =
            command.arg(project.path("s.yaml")).stdout(Stdio::null()).spawn().unwrap();
        eventually(|| project.path("ready").exists());
        assert_eq!((running(&project), temporary_files(&project).len()), (3, 1));
        Command::new("sh")
            .args(["-c", &format!("kill -s {signal} {}", harness.id())])
            .status()
            .unwrap();
        harness.wait().unwrap();
        eventually(|| running(&project) == 0 && temporary_files(&project).is_empty());
    }
}

#[test]
fn another_user_cannot_reach_the_bridge() {
    const NOBODY: u32 = 65534;
    let report = Experiment::new().dependency(scripted()).run_blocking(|chaos| {
        let command = chaos.command_of("tools");
        let folder = std::path::Path::new(command.get_program()).parent().unwrap();
        let metadata = folder.metadata().unwrap();
        assert_eq!(metadata.permissions().mode() & 0o777, 0o700);
        // Only root can act as someone else.
        if metadata.uid() == 0 {
            let mut look = Command::new("test");
            look.arg("-S").arg(folder.join("socket")).current_dir("/");
            assert!(look.status().unwrap().success());
            assert!(!look.uid(NOBODY).gid(NOBODY).status().unwrap().success());
        }
    });
    report.unwrap().assert();
}

#[test]
fn a_bridge_that_is_started_with_no_environment_still_serves() {
    let report = Experiment::new().dependency(scripted()).run_blocking(|chaos| {
        let mut command = chaos.command_of("tools");
        let ended = command.env_clear().current_dir("/").stdin(Stdio::null()).output().unwrap();
        assert!(ended.status.success() && ended.stdout.is_empty(), "{ended:?}");
    });
    report.unwrap().assert();
}
