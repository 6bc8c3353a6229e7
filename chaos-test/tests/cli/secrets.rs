//! What must never reach anything that the harness writes or prints.

use std::path::Path;

use crate::dependencies::served_on;
use crate::support::{Sandbox, against_a_503};

/// Every secret holds `hunter2`.
const LEAKY: &str = r#"
workload:
  command: [bash, agent.sh, 2, "/customer/7?key=hunter2-query"]
  env: { TOKEN: hunter2-header, BODY: '{"card":"hunter2-body"}', OTHER: hunter2-env }
faults:
  - type: http_error
    status_code: 401
    body: hunter2-fault-body
    headers: { x-trace: hunter2-fault-header }
  - type: http_reset
    target: { headers: { x-key: hunter2-target-header }, json: { /card: hunter2-target-json } }
expect: { never_calls: { headers: { authorization: Bearer hunter2-header } } }
"#;

const MOCK: &str = "dependency: { type: mock, routes: [{ request: POST /customer/*, \
                    json: { ssn: hunter2-reply }, headers: { set-cookie: hunter2-cookie } }] }\n";

/// Everything below `folder`, but for the exact copies of the scenarios.
fn written(folder: &Path) -> String {
    let entries = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let text = |path: std::path::PathBuf| match path.is_dir() {
        true => written(&path),
        false => std::fs::read_to_string(path).unwrap(),
    };
    entries.filter(|path| !path.ends_with("scenario.yaml")).map(text).collect()
}

/// All that any command prints or writes about the sandbox's `s.yaml`.
fn everything(sandbox: &Sandbox, status: i32) -> String {
    let mut all = String::new();
    let mut run = |arguments: &[&str]| {
        let mut command = sandbox.command(arguments);
        let output = command.env("INHERITED", "hunter2-parent").output().unwrap();
        all += &String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        output.status.code()
    };
    assert_eq!(
        run(&[
            "run",
            "s.yaml",
            "--junit",
            ".chaos-test/junit.xml",
            "--html",
            ".chaos-test/run.html"
        ]),
        Some(status)
    );
    run(&["run", ".", "--json"]);
    run(&["validate", "."]);
    run(&["breaking-point", "s.yaml", "--param", "seed", "--range", "1..1"]);
    for folder in sandbox.run_folders() {
        assert_eq!(
            run(&[
                "inspect",
                folder.to_str().unwrap(),
                "--html",
                &format!("{}/page.html", folder.display())
            ]),
            Some(0)
        );
    }
    all + &written(&sandbox.path(".chaos-test"))
}

#[test]
fn no_secret_is_printed_or_written() {
    let managed = served_on("${CHAOS_TEST_PORT}")
        .replace("http://", "http://hunter2-user:hunter2-password@")
        .replace("env: {", "env: { KEY: hunter2-dependency-env,")
        .replace("/health", "'/health?key=hunter2-readiness'");
    let managed = format!("{LEAKY}dependency: {managed}\n");
    let cases = [
        (format!("{LEAKY}{MOCK}"), 1, "FORBIDDEN_CALL"),
        (managed.clone(), 1, "DEPENDENCY_READY"),
        (managed.replace("--ignored,", ""), 3, "before it was ready"),
        (LEAKY.replace("[bash,", "[absent,"), 3, "no such program"),
        (LEAKY.replace("OTHER:", "TOKEN:"), 2, "TOKEN"),
        (LEAKY.replace("hunter2-env }", "hunter2-env"), 2, "s.yaml:"),
        (managed.replace("http://", "ftp://"), 2, "base_url"),
    ];
    for (scenario, status, proof) in cases {
        let all = everything(&Sandbox::of(scenario), status);
        assert!(all.contains(proof), "no {proof:?} in:\n{all}");
        assert_eq!(all.lines().find(|line| line.contains("hunter2")), None);
    }
}

#[test]
fn no_text_of_a_user_reaches_the_terminal_as_a_control_code() {
    let hostile = r"\e]0;owned\a\x9b2J\r\u202e";
    let named =
        against_a_503(1).replace("1]", "1, /a%1b%5b2J%c2%9b]") + &format!("name: \"{hostile}\"");
    let cases = [
        (named, 1),
        (format!("workload: {{ command: [\"{hostile}\"] }}"), 3),
        (format!("workload: \"{hostile}\""), 2),
        (format!("\"{hostile}\": 1"), 2),
        (format!("workload: x\nignore: \"{hostile}\""), 0),
        (format!("workload: {{ command: [printf, \"{hostile}\"] }}"), 0),
    ];
    for (scenario, status) in cases {
        let sandbox = Sandbox::of(&scenario).with("\u{1b}[2J.yaml", &scenario);
        let mut printed = Vec::new();
        let mut run = |arguments: &[&str]| {
            // With colour on, nothing strips escapes on the way out.
            let output = sandbox.command(arguments).env("CLICOLOR_FORCE", "1").output().unwrap();
            printed.extend([output.stdout, output.stderr].concat());
            output.status.code()
        };
        assert_eq!(run(&["run", "\u{1b}[2J.yaml"]), Some(status), "{scenario}");
        run(&["run", ".", "--json"]);
        run(&["validate", "."]);
        sandbox
            .run_folders()
            .iter()
            .for_each(|folder| _ = run(&["inspect", folder.to_str().unwrap()]));
        let printed = String::from_utf8(printed).unwrap();
        let styles = [0, 1, 2, 31, 32, 33].map(|code| format!("\u{1b}[{code}m"));
        let plain = styles.iter().fold(printed, |text, style| text.replace(style, ""));
        let is_code = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
        assert!(!plain.contains(is_code), "{plain:?}");
    }
}

#[test]
fn a_changed_output_is_shown_without_the_commands_arguments_and_environment() {
    let script = r#"echo "$1 $OWN"; bash agent.sh 2"#;
    let sandbox = Sandbox::of(format!(
        "workload: {{ command: [sh, -c, '{script}', sh, hush-argument], env: {{ OWN: hush-value }} }}\n\
         fault: {{ type: http_error, status_code: 503 }}\nexpect: {{ matches_baseline: true }}\n"
    ));
    sandbox.run(&["run", "s.yaml", "--junit", "junit.xml"]).exits(1);
    let junit = sandbox.read("junit.xml");
    assert!(junit.contains("*** ***") && !junit.contains("hush"), "{junit}");
}
