//! The official Python SDKs read the scripted models' thinking, lists, embeddings and errors.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

/// Both replies of the script, as `scripted.py` prints them.
const TURNS: &str =
    r#"It has an id. | Let me look. | find({"id": 7}) | pay({}) | Now I know. | It ships."#;

/// `TURNS` in `expected` stands for [`TURNS`].
fn assert_sdk_sees(kind: &str, expected: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let python = root.join(".tools/agents/bin/python");
    assert!(python.exists(), "the SDKs are missing: run tests/interop/setup/agents.sh");
    let calls = json!([{ "name": "find", "arguments": { "id": 7 } }, { "name": "pay" }]);
    let scenario = json!({
        "dependency": {
            "type": kind,
            "models": ["m", "embedder"],
            "context_window": 1000,
            "replies": [
                { "thinking": "It has an id.", "text": "Let me look.", "tool_calls": calls },
                { "thinking": "Now I know.", "text": "It ships." },
            ],
        },
        "workload": { "command": [python, root.join("tests/agents/scripted.py"), kind] },
        "timeout": "5m",
    });

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("sdk.yaml"), format!("{scenario:#}")).unwrap();
    let mut chaos_test = Command::new(env!("CARGO_BIN_EXE_chaos-test-interop"));
    chaos_test.args(["run", "sdk.yaml", "--output-dir", "runs"]).current_dir(&folder);
    let output = chaos_test.output().unwrap();
    let left = fs::read_dir(folder.path().join("runs")).unwrap().next().unwrap().unwrap().path();
    let [stdout, stderr] =
        ["stdout.log", "stderr.log"].map(|it| fs::read_to_string(left.join(it)).unwrap());
    assert!(output.status.success(), "{stdout}{stderr}{output:?}");
    assert!(stdout.trim() == expected.replace("TURNS", TURNS).trim(), "{stdout}");
}

#[test]
fn openai_reads_all_that_is_scripted() {
    let expected = "
chat: TURNS
chat: TURNS
responses: TURNS
responses: TURNS
compacted: message | compaction | It ships.
forged: BadRequestError | invalid_encrypted_content
models: m | embedder | m
tokens: 5
embeddings: 8 | 1536
hosts: Let me look. | Let me look. | Let me look.
unknown: NotFoundError | model_not_found
unknown: NotFoundError | model_not_found
unknown: NotFoundError | DeploymentNotFound
overflow: BadRequestError | context_length_exceeded
overflow: BadRequestError | context_length_exceeded";
    assert_sdk_sees("openai", expected);
}

#[test]
fn anthropic_reads_all_that_is_scripted() {
    let expected = "
messages: TURNS
messages: TURNS
tokens: 6
messages: TURNS
messages: TURNS
tokens: 9
models: m | embedder | 1000
unsigned: BadRequestError | messages.1.content.0: Invalid `signature` in `thinking` block
unknown: NotFoundError | model: other
overflow: BadRequestError | prompt is too long: 2002 tokens > 1000 maximum";
    assert_sdk_sees("anthropic", expected);
}

#[test]
fn gemini_reads_all_that_is_scripted() {
    let of_each_host = "
contents: TURNS
contents: TURNS
tokens: 6
models: models/m | models/embedder | m
embeddings: 8 | 8";
    let errors = "
unsigned: ClientError | 400 Function call is missing a thought_signature in functionCall parts
unknown: ClientError | 404 models/other is not found for API version v1beta
overflow: ClientError | 400 The input token count (2002) exceeds the maximum number of tokens allowed (1000)";
    assert_sdk_sees("gemini", &(of_each_host.repeat(2) + errors));
}
