//! What `tests/service` runs: an agent that is a server, and the client that drives it.
//!
//! `serve STYLE [START]` asks the shop for a customer on each request, and `ask` sends it one.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::exit;
use std::time::Duration;
use std::{env, thread};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

fn main() {
    let words: Vec<_> = env::args().skip(1).collect();
    match Vec::from_iter(words.iter().map(String::as_str)).as_slice() {
        ["ask"] => ask(),
        ["serve", style] => serve(style),
        ["serve", style, start] => {
            load_settings(start);
            serve(style)
        }
        _ => panic!("unknown arguments"),
    }
}

fn client() -> Client {
    Client::builder().no_proxy().timeout(None).build().unwrap()
}

fn ask() {
    let answer = client().get(env::var("CHAOS_TEST_SERVICE_URL").unwrap() + "/ask").send();
    match answer.and_then(|answer| answer.error_for_status()?.text()) {
        Ok(text) => println!("{text}"),
        Err(_) => exit(1),
    }
}

fn shop(path: &str) -> String {
    env::var("SHOP_URL").unwrap() + path
}

fn json(request: RequestBuilder) -> reqwest::Result<Value> {
    request.send()?.error_for_status()?.json()
}

fn get(path: &str) -> reqwest::Result<Value> {
    json(client().get(shop(path)))
}

fn get_again_after(seconds: u64, path: &str) -> reqwest::Result<Value> {
    get(path).or_else(|_| {
        thread::sleep(Duration::from_secs(seconds));
        get(path)
    })
}

fn load_settings(start: &str) {
    match (start, get("/settings")) {
        (_, Ok(_)) => {}
        ("exits", _) => exit(1),
        ("quits", _) => exit(0),
        ("panics", Err(error)) => panic!("{error}"),
        ("retries", _) => {
            thread::sleep(Duration::from_secs(4));
            get("/settings").unwrap();
        }
        _ => loop {
            thread::park();
        },
    }
}

fn serve(style: &str) {
    let port = env::var("CHAOS_TEST_PORT").unwrap();
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).unwrap();
    println!("listening");
    loop {
        let socket = listener.accept().unwrap().0;
        let lines = BufReader::new(&socket).lines().map_while(Result::ok);
        let head: String = lines.take_while(|line| !line.is_empty()).collect();
        if !head.starts_with("GET /ask") {
            reply(socket, Ok("ready".into()));
            continue;
        }
        let charge = || client().post(shop("/charge")).body("500");
        match style {
            "reports" => reply(socket, get("/customer/7")),
            "swallows" => reply(socket, get("/customer/7").or(Ok("nobody".into()))),
            "retries" => reply(socket, get_again_after(0, "/customer/7")),
            "waits" => reply(socket, get_again_after(500, "/customer/7")),
            "times-out" => {
                let limited = client().get(shop("/customer/7")).timeout(Duration::from_secs(900));
                reply(socket, json(limited).or_else(|_| get("/customer/7")));
            }
            "leaks" => reply(socket, Ok(env::var("TOKEN").unwrap().into())),
            "charges" => reply(socket, json(charge())),
            "charges-once" => reply(socket, json(charge().header("idempotency-key", "7"))),
            "answers-first" => {
                reply(socket, Ok("accepted".into()));
                get_again_after(1, "/customer/7").and_then(|_| get("/audit")).unwrap();
            }
            _ => match get("/customer/7") {
                Ok(customer) => reply(socket, Ok(customer)),
                Err(_) => return die(style, listener, socket),
            },
        }
    }
}

fn die(style: &str, listener: TcpListener, socket: TcpStream) {
    eprintln!("last words");
    drop(listener);
    match style {
        "quits" => exit(0),
        "crashes" => exit(7),
        "answers-and-crashes" => reply(socket, Ok("nobody".into())),
        _ => drop(socket),
    }
    // As an interpreter that unwinds, it outlives its sockets and its client.
    thread::sleep(Duration::from_millis(600));
    exit(7)
}

fn reply(mut socket: TcpStream, answer: reqwest::Result<Value>) {
    let (status, body) = answer.map_or((502, String::new()), |value| (200, value.to_string()));
    let length = body.len();
    let head = format!("HTTP/1.1 {status} \r\ncontent-length: {length}\r\nconnection: close");
    _ = socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes());
}
