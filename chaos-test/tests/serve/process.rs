//! A running `chaos-test serve`. The interop tests and the network benchmark use this file too.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

pub struct Serve {
    pub child: Child,
    /// The API's base URL.
    pub url: String,
}

impl Serve {
    /// Adds `serve --port 0` and `args` to the command, and waits until it is ready.
    pub fn start(mut command: Command, args: &[&str]) -> Self {
        command.args(["serve", "--port", "0"]).args(args).stdout(Stdio::piped());
        let mut serve = Self { child: command.spawn().unwrap(), url: String::new() };
        let mut line = String::new();
        BufReader::new(serve.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        serve.url = line[line.find("http://").expect("serve did not start")..].trim().to_owned();
        serve
    }
}

impl Drop for Serve {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
