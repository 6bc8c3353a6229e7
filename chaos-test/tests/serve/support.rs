use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::time::Duration;

use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::process::Serve;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn program() -> Command {
    Command::new(env!("CARGO_BIN_EXE_chaos-test"))
}

/// A server with one proxy, `p`, whose upstream is the test itself.
pub struct Rig {
    pub serve: Serve,
    pub http: Client,
    pub upstream: TcpListener,
    pub listen: SocketAddr,
}

impl Rig {
    pub fn new() -> Self {
        Self::of(Serve::start(program(), &[]))
    }

    pub fn of(serve: Serve) -> Self {
        let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
        let (http, listen) = (client(), upstream.local_addr().unwrap());
        let mut rig = Self { serve, http, upstream, listen };
        rig.listen = rig.create(json!({ "name": "p", "upstream": listen }));
        rig
    }

    pub fn call(&self, request: &str, body: Value) -> (u16, Value) {
        let (method, path) = request.split_once(' ').unwrap();
        let url = format!("{}{path}", self.serve.url);
        let response = self.http.request(method.parse().unwrap(), url).json(&body).send().unwrap();
        (response.status().as_u16(), response.json().unwrap_or_default())
    }

    pub fn must(&self, request: &str, body: Value) -> Value {
        let (status, reply) = self.call(request, body);
        assert!(status < 300, "{request}: {status} {reply}");
        reply
    }

    pub fn create(&self, proxy: Value) -> SocketAddr {
        self.must("POST /proxies", proxy)["listen"].as_str().unwrap().parse().unwrap()
    }

    pub fn add(&self, toxic: Value) {
        self.must("POST /proxies/p/toxics", toxic);
    }

    /// The client's and the server's end of a new connection through `p`.
    pub fn connect(&self) -> (TcpStream, TcpStream) {
        (connect(self.listen), patient(self.upstream.accept().unwrap().0))
    }
}

pub fn client() -> Client {
    Client::builder().no_proxy().build().unwrap()
}

pub fn connect(address: SocketAddr) -> TcpStream {
    patient(TcpStream::connect(address).unwrap())
}

fn patient(socket: TcpStream) -> TcpStream {
    // It fails on some systems if the peer has reset the connection already.
    _ = socket.set_read_timeout(Some(PATIENCE));
    socket
}

pub fn passes(mut from: &TcpStream, mut to: &TcpStream) {
    let mut received = [0; 4];
    from.write_all(b"ping").unwrap();
    to.read_exact(&mut received).unwrap();
    assert_eq!(&received, b"ping");
}

/// All that arrives before a clean close, or the error that came instead.
pub fn rest(mut socket: &TcpStream) -> Result<Vec<u8>, io::ErrorKind> {
    let mut bytes = Vec::new();
    socket.read_to_end(&mut bytes).map(|_| bytes).map_err(|error| error.kind())
}

pub const RESET: Result<Vec<u8>, io::ErrorKind> = Err(io::ErrorKind::ConnectionReset);
pub const CLOSED: Result<Vec<u8>, io::ErrorKind> = Ok(Vec::new());

pub fn reset(socket: TcpStream) {
    socket2::SockRef::from(&socket).set_linger(Some(Duration::ZERO)).unwrap();
}

pub fn pattern(size: usize) -> Vec<u8> {
    (0..size).map(|at| (at % 251) as u8).collect()
}
