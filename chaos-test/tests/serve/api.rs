use std::collections::BTreeMap;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::process::Serve;
use crate::support::{Rig, client, connect, passes, program};

type Variables = BTreeMap<String, String>;

fn expand(text: &str, variables: &Variables) -> String {
    variables.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
}

fn fits(found: &Value, wanted: &Value, variables: &mut Variables) -> bool {
    match (found, wanted) {
        (Value::String(found), Value::String(wanted)) => {
            if let Some(name) = wanted.strip_suffix('=') {
                variables.insert(name.to_owned(), found.clone());
                return !found.ends_with(":0");
            }
            let wanted = expand(wanted, variables);
            let rest = wanted
                .split('*')
                .try_fold(found.as_str(), |rest, part| rest.split_once(part).map(|(_, rest)| rest));
            *found == wanted || wanted.contains('*') && rest.is_some()
        }
        (Value::Array(found), Value::Array(wanted)) => {
            found.len() == wanted.len()
                && found.iter().zip(wanted).all(|(found, wanted)| fits(found, wanted, variables))
        }
        (Value::Object(found), Value::Object(wanted)) => {
            found.len() == wanted.len()
                && wanted.iter().all(|(key, wanted)| {
                    found.get(key).is_some_and(|found| fits(found, wanted, variables))
                })
        }
        _ => found == wanted,
    }
}

#[test]
fn the_conversation_replays() {
    let (serve, http) = (Serve::start(program(), &[]), client());
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut variables =
        Variables::from([("$UP".into(), upstream.local_addr().unwrap().to_string())]);
    let parse = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| json!(text.trim()));
    let lines = |mark| {
        include_str!("conversation.txt").lines().filter_map(move |line| line.strip_prefix(mark))
    };
    assert_eq!(lines("> ").count(), lines("< ").count());
    for (request, reply) in lines("> ").zip(lines("< ")) {
        let mut words = request.splitn(3, ' ');
        let method = words.next().unwrap().parse().unwrap();
        let url = format!("{}{}", serve.url, words.next().unwrap());
        let body = expand(words.next().unwrap_or_default(), &variables);
        let response = http.request(method, url).body(body).send().unwrap();
        let (status, text) = (response.status(), response.text().unwrap());
        let same = status.as_str() == &reply[..3]
            && fits(&parse(&text), &parse(&reply[3..]), &mut variables);
        assert!(same, "{request}\n  wanted {reply}\n  got    {status} {text}");
    }
}

#[test]
fn browsers_are_turned_away() {
    let rig = Rig::new();
    let delete = |agent| {
        let request = rig.http.delete(format!("{}/proxies/p", rig.serve.url));
        request.header("user-agent", agent).send().unwrap().status()
    };
    assert_eq!(delete("Mozilla/5.0"), 403);
    assert_eq!(delete("script, like Mozilla/5.0"), 204);
}

#[test]
fn a_config_file_starts_its_proxies() {
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let config = json!([{ "name": "db", "upstream": upstream.local_addr().unwrap() }]);
    std::fs::write(&file, config.to_string()).unwrap();
    let rig = Rig::of(Serve::start(program(), &["--config", file.path().to_str().unwrap()]));
    let proxy = rig.must("GET /proxies/db", Value::Null);
    let client = connect(proxy["listen"].as_str().unwrap().parse().unwrap());
    passes(&client, &upstream.accept().unwrap().0);
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("bad.json"), r#"[{"name":"db"}]"#).unwrap();
    for (args, status, message) in [
        (&["--port", &port][..], 3, "cannot listen on 127.0.0.1:"),
        (&["--port", "0", "--config", "none.json"], 2, "cannot read none.json"),
        (&["--port", "0", "--config", "bad.json"], 2, "field: upstream at proxy 1"),
        // It ends before it serves anyone.
        (&["--port", "0", "--host", "0.0.0.0", "--config", "none.json"], 2, "no authentication"),
    ] {
        let output = program().arg("serve").args(args).current_dir(&folder).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && stderr.contains(message), "{output:?}");
    }
}
