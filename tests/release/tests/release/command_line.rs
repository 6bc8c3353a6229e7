//! Every command and flag, read from `--help`, with its default and the values that it takes.

use crate::support::{Facts, assert_listing_holds, chaos_test, stdout_of};

/// Values at the ends of the flags' ranges, and one of each form that a flag takes.
const PROBES: &str = "0 1 2 256 1024 65535 4294967295 18446744073709551615 0.5 1/1 2/8 1..20 \
                      100ms..5000ms http_error latency word";

#[test]
fn every_command_and_flag_is_unchanged() {
    let mut facts = Facts::new();
    describe(&[], &mut facts);
    assert_listing_holds("command-line.txt", &facts, &Facts::new());
}

fn describe(command: &[&str], facts: &mut Facts) {
    let help = stdout_of(chaos_test().args(command).arg("-h"));
    let name = [&["chaos-test"], command].concat().join(" ");
    for line in section(&help, "Commands:") {
        let subcommand = line.split(' ').next().unwrap();
        facts.insert(format!("{name} {subcommand}"));
        if subcommand != "help" {
            describe(&[command, &[subcommand]].concat(), facts);
        }
    }
    let usage = help.lines().find_map(|line| line.split_once(&format!("Usage: {name}"))).unwrap().1;
    let required: Vec<_> = usage.split_whitespace().filter(|word| !word.starts_with('[')).collect();
    facts.insert(format!("{name} requires only: {}", required.join(" ")).trim_end().to_owned());

    for (index, line) in section(&help, "Arguments:").enumerate() {
        let (form, notes) = line.split_once("  ").unwrap_or((line, ""));
        // An argument that may be left out can still be given.
        for form in [form.to_owned(), form.replace('[', "<").replace(']', ">")] {
            describe_value(&format!("{name} argument {}, {form}", index + 1), notes, facts);
        }
    }
    for line in section(&help, "Options:") {
        let (forms, notes) = line.split_once("  ").unwrap_or((line, ""));
        let long = forms.rsplit(", ").next().unwrap();
        describe_value(&format!("{name} {long}"), notes, facts);
        if long != forms {
            facts.insert(format!("{name} {forms}"));
        }
        if let Some((flag, _)) = long.split_once(' ') {
            let accepted = PROBES.split(' ').filter(|value| accepts(command, flag, value));
            facts.extend(accepted.map(|value| format!("{name} {flag} takes {value}")));
        }
    }
}

fn describe_value(subject: &str, notes: &str, facts: &mut Facts) {
    let note = |label| Some(notes.split_once(label)?.1.split_once(']')?.0);
    facts.insert(format!("{subject} defaults to {}", note("[default: ").unwrap_or("nothing")));
    for value in note("[possible values: ").into_iter().flat_map(|list| list.split(", ")) {
        facts.insert(format!("{subject} takes {value}"));
    }
}

/// clap checks each value as it reads it, and stops at `-h`, so the command itself never runs.
fn accepts(command: &[&str], flag: &str, value: &str) -> bool {
    chaos_test().args(command).args([flag, value, "-h"]).output().unwrap().status.success()
}

fn section<'a>(help: &'a str, heading: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = help.lines().skip_while(move |line| *line != heading).skip(1);
    lines.take_while(|line| !line.is_empty()).map(str::trim)
}

#[test]
fn a_probe_tells_a_valid_value_from_an_invalid_one() {
    assert!(accepts(&["run"], "--jobs", "1"));
    assert!(!accepts(&["run"], "--jobs", "0"));
}
