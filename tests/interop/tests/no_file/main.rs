//! The official Python SDKs under `--model`, with no file, no key and no network.

#[path = "../explored/offline.rs"]
mod offline;

use std::process::Command;
use std::{env, fs};

use offline::offline;

const SDKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.tools/agents/bin");
const README: &str = include_str!("../../../../README.md");
const AGENT: &str = include_str!("agent.py");

/// The exit status, and all that it printed. `offline` has given this process a folder of its own.
fn chaos_test(arguments: &str, variables: &[(&str, &str)]) -> (Option<i32>, String) {
    assert!(fs::exists(SDKS).unwrap(), "the SDKs are missing: run tests/interop/setup/agents.sh");
    let output = Command::new(env!("CARGO_BIN_EXE_chaos-test-interop"))
        .args(arguments.split(' '))
        .env("PATH", format!("{SDKS}:{}", env::var("PATH").unwrap()))
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_readme_finds_that_the_openai_sdk_accepts_a_cut_stream() {
    offline(|| {
        assert!(README.contains(AGENT));
        fs::write("agent.py", AGENT).unwrap();
        let example = README.split_once("\n$ chaos-test ").unwrap().1.split_once("```").unwrap().0;
        let (arguments, shown) = example.split_once('\n').unwrap();
        assert_eq!(arguments, "explore --model openai -- python agent.py");

        let (status, said) = chaos_test(arguments, &[]);
        assert_eq!(status, Some(1), "{said}");
        assert!(shown.contains("[TRUNCATED_STREAM_ACCEPTED]"));
        // Columns may be wider or narrower, and `...` stands for what the README leaves out.
        let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
        for part in shown.split("...") {
            assert!(words(&said).contains(&words(part)), "no {part:?} in:\n{said}");
        }

        let is_it = |word: &&str| word.ends_with("-truncated_stream_accepted.yaml");
        let saved = said.split_whitespace().find(is_it).unwrap();
        let (status, said) = chaos_test(&format!("run {saved}"), &[]);
        assert!(status == Some(1) && said.contains("Reason: TRUNCATED_STREAM_ACCEPTED"), "{said}");
    });
}

/// A developer's own settings. Nothing listens at that address in the test's namespace.
fn real_settings() -> Vec<(&'static str, &'static str)> {
    let urls = "OPENAI_BASE_URL AZURE_OPENAI_ENDPOINT ANTHROPIC_BASE_URL GOOGLE_GEMINI_BASE_URL \
                GOOGLE_VERTEX_BASE_URL";
    let keys = "OPENAI_API_KEY OPENAI_ADMIN_KEY AZURE_OPENAI_API_KEY ANTHROPIC_API_KEY \
                ANTHROPIC_AUTH_TOKEN GEMINI_API_KEY GOOGLE_API_KEY";
    let mut all = vec![
        ("OPENAI_CUSTOM_HEADERS", "x-gateway-key: REAL"),
        ("ANTHROPIC_CUSTOM_HEADERS", "x-gateway-key: REAL"),
        ("OPENAI_API_TYPE", "azure"),
        ("GOOGLE_GENAI_USE_VERTEXAI", "true"),
        ("GOOGLE_GENAI_USE_ENTERPRISE", "true"),
    ];
    all.extend(urls.split(' ').map(|name| (name, "http://127.0.0.1:1/REAL")));
    all.extend(keys.split(' ').map(|name| (name, "REAL")));
    all
}

#[test]
fn each_sdk_finds_its_model_and_sends_nothing_of_the_real_settings() {
    offline(|| {
        fs::write("sdks.py", include_str!("sdks.py")).unwrap();
        let arguments = "run --model openai --model anthropic --model gemini --fault http_error \
                         -- python sdks.py openai anthropic gemini";
        let (status, said) = chaos_test(arguments, &real_settings());
        assert!(status == Some(0) && said.contains("Result: RECOVERED"), "{said}");
        let answers = said.lines().filter(|line| line.contains("a scripted answer"));
        let with_the_dummy = answers.filter(|line| line.contains("chaos-test-dummy-key"));
        assert_eq!(with_the_dummy.count(), 4, "{said}");
        assert!(!said.contains("REAL"), "{said}");
    });
}

#[test]
fn an_sdk_that_has_no_scripted_model_has_no_key_either() {
    offline(|| {
        fs::write("sdks.py", include_str!("sdks.py")).unwrap();
        for (model, sdk, complaint) in [
            ("gemini", "anthropic", "Could not resolve authentication method"),
            ("gemini", "openai", "Could not resolve authentication method"),
            ("openai", "gemini", "No API key was provided"),
        ] {
            let mut keys = real_settings();
            keys.retain(|(name, value)| *value == "REAL" && !name.starts_with("AZURE"));
            let arguments = format!("run --model {model} -- python sdks.py {sdk}");
            let (status, said) = chaos_test(&arguments, &keys);
            assert!(status == Some(1) && said.contains(complaint), "{said}");
            assert!(said.contains("never called a scripted model"), "{said}");
        }
    });
}
