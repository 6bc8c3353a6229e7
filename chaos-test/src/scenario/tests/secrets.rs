use proptest::prelude::*;

use super::{error, open};

#[test]
fn no_message_holds_a_secret() {
    for text in [
        "workload: { command: [a], env: { KEY: hunter2 }, cdw: a }",
        "workload: { command: [a], evn: { KEY: hunter2 } }",
        "workload: { command: [a], env: { KEY=hunter2 } }",
        "workload: { command: [a], env: { KEY: a,hunter2 } }",
        "workload: { command: [a], env: [KEY=hunter2] }",
        "workload: { command: [a, --token, hunter2], cdw: a }",
        "workload:\n  command: [a]\n  env:\n  KEY: hunter2",
        "workload:\n  command: [a]\n  env:\n\tKEY: hunter2",
        "workload:\n  command: [a]\n  env:\n    KEY: a\n    KEY: hunter2",
        "workload:\n  command: [a]\n  env:\n    name: a\n    name: hunter2",
        "workload:\n  command: [a]\n  env:\n    KEY: *hunter2",
        "workload:\n  command: [a]\n  env:\n    KEY: !hunter2 a",
        "workload:\n  command: [a]\n  env:\n    KEY: \"hunter2",
        "workload:\n  command: [a]\n  env:\n    KEY: a: hunter2",
        "workload:\n  command: [a]\n  env:\n    A: b\n    KEY hunter2\n    C: d",
        "workload: { command: [a], env: { KEY: hunter2 }",
        "workload: a\nnam: b # was hunter2",
        "workload: a\ndependency: { type: http, base_url: 'ftp://me:hunter2@host' }",
        "workload: a\ndependency: { type: http, base_url: 'http://hunter2@host:port",
        "workload: a\ndependency: { type: http, base_url: 'http://hunter2:x@host",
        "workload: a\ndependency: { type: http, base_url: 'http://host/?key=hunter2' }",
        "workload: a\ndependency: { type: tcp, address: 'me:hunter2@host:1' }",
        "workload: a\ndependency: { type: mock, routes: [{ request: a, json: { token: hunter2 } }] }",
        "workload: a\nfault: { type: http_reset, target: '/a?key=hunter2' }",
        "workload: a\nfault: { type: http_reset, target: { path: a, headers: { key: hunter2 } } }",
        "workload: a\nfault: { type: http_error, status_code: 1, body: hunter2 }",
        "workload: a\nfault: { type: http_error, status_code: 500, headers: { a: \"hunter2\\n\" } }",
        "workload: a\nsame_call: { headers: ['Authorization: hunter2'] }",
        "{ x-env: &e { KEY: hunter2 }, workload: { command: [], env: *e } }",
        "{ workload: { command: [], env: { <<: { KEY: hunter2 }, KEY: b } } }",
        "workload: { command: [] }\nmatrix: { workload.env.KEY: [hunter2] }",
        "workload: { command: [a] }\nmatrix: { workload.env.KEY: [hunter2], seed: [a] }",
        "workload: a\nmatrix: { dependency.base_url: ['http://me:hunter2@host'] }",
        "workload: a\ndependency: { type: http, base_url: 'http://host/a/hunter2', cafile: a }",
        "workload: a\nfault: { type: http_reset, target: /bot1:hunter2/send, schedul: 1 }",
        "{ workload: a, redact: [hunter2], sed: 1 }",
        "KEY=hunter2",
        "hunter2",
    ] {
        let message = error(text);
        assert!(!message.contains("hunter"), "{text}\n{message}");
    }
}

#[test]
fn what_is_not_secret_stays_readable() {
    for (text, line) in [
        (
            "workload: { name: größe, env: { KEY: sécret }, command: [a], cdw: a } # note",
            "workload: { name: größe, env: { KEY: ****** }, command: [*], cdw: * }",
        ),
        (
            "workload: a\ndependency: { type: http, base_url: ftp://me:pw@host/a }",
            "dependency: { type: http, base_url: ftp://*****@host/* }",
        ),
        ("workload: a\nfault:\n\ttype: http_reset\n", "type: http_reset"),
        (
            "workload: a\nfault: { type: http_error, status_code: 503\n",
            "{ type: http_error, status_code: 503",
        ),
    ] {
        let message = error(text);
        assert!(message.contains(line), "{message}");
    }
}

#[test]
fn no_message_holds_a_control_code() {
    for text in [
        "workload: a\nname: \u{1b}[2J",
        "{ workload: a, name: \u{9b}2J\u{202e}, b: c }",
        "workload: a\n\"\\e[2J\": b",
        "workload: a\nsame_call: { ignore: [\"\\e[2J\"] }",
        "workload: a\nmatrix: { seed: { \"\\e[2J\": 1 } }",
    ] {
        let message = error(text);
        assert!(!message.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{message:?}");
    }
}

const SAMPLE: &str = "\
x-base: &base { type: http_error, status_code: 503 }
name: größe
workload:
  command: [python, agent.py]
  env:
    KEY: qqqqqqqqqqqq
dependency:
  type: mock
  routes:
    - request: GET /a
      headers:
        authorization: \"qqqqqqqqqqqq\"
faults:
  - <<: *base
    schedule: [1, 2]
matrix: { seed: [1, 2] }
";

proptest! {
    #![proptest_config(crate::seeded(1000))]

    /// A slip of the hand, anywhere but inside a secret.
    #[test]
    fn a_typo_never_panics_or_shows_a_secret(at in 0..SAMPLE.chars().count(), cut in 0..3usize, typed in "[-:,#&*!|>'\"{}\\[\\] \t\né]{0,2}") {
        let mut text: Vec<_> = SAMPLE.chars().collect();
        let end = (at + cut).min(text.len());
        if text[at.saturating_sub(1)] != 'q' {
            text.splice(at..end, typed.chars());
        }
        let text = String::from_iter(text);
        if let Err(error) = open(&text).and_then(|scenario| scenario.cells()) {
            prop_assert!(!error.to_string().contains("qqq"), "{text}\n{error}");
        }
    }
}
