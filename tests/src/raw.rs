//! HTTP by hand, for seeing and sending exact bytes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use chaos_test::secs;

/// One end of a connection.
pub struct Peer(BufReader<TcpStream>);

/// A request or a response.
#[derive(Debug, PartialEq, Eq)]
pub struct Message {
    /// With its line ends, and without the blank line.
    pub head: String,
    pub body: Vec<u8>,
}

impl Message {
    pub fn status(&self) -> u16 {
        self.head[9..12].parse().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut fields = self.head.lines().filter_map(|line| line.split_once(": "));
        fields.find(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn content_length(&self) -> u64 {
        self.header("content-length").map_or(0, |length| length.parse().unwrap())
    }
}

impl Peer {
    pub fn connect(address: SocketAddr) -> Self {
        Self::new(TcpStream::connect(address).unwrap())
    }

    fn new(stream: TcpStream) -> Self {
        // Only so that a broken test fails instead of hanging.
        stream.set_read_timeout(Some(secs(60))).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn socket(&self) -> &TcpStream {
        self.0.get_ref()
    }

    pub fn reader(&mut self) -> &mut impl BufRead {
        &mut self.0
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
        self
    }

    pub fn get(&mut self, path: &str) -> &mut Self {
        self.send(format!("GET {path} HTTP/1.1\r\nhost: test\r\n\r\n"))
    }

    /// None at a clean close.
    pub fn head(&mut self) -> Option<Message> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut head).ok()? == 0 {
                return None;
            }
        }
        head.truncate(head.len() - 2);
        Some(Message { head, body: Vec::new() })
    }

    /// A head, and as much body as it announces.
    pub fn message(&mut self) -> Option<Message> {
        let mut message = self.head()?;
        if message.header("transfer-encoding").is_some() {
            message.body = std::iter::from_fn(|| self.chunk()).flatten().collect();
        } else {
            self.0.by_ref().take(message.content_length()).read_to_end(&mut message.body).ok()?;
        }
        Some(message)
    }

    pub fn reply(&mut self) -> Message {
        self.message().expect("the connection ended with no reply")
    }

    /// None after the last.
    pub fn chunk(&mut self) -> Option<Vec<u8>> {
        let mut size = String::new();
        self.0.read_line(&mut size).unwrap();
        let mut chunk = vec![0; usize::from_str_radix(size.trim(), 16).unwrap() + 2];
        self.0.read_exact(&mut chunk).unwrap();
        chunk.truncate(chunk.len() - 2);
        (!chunk.is_empty()).then_some(chunk)
    }

    /// Everything up to a clean close.
    pub fn rest(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes).map(|_| bytes)
    }
}

/// Serves each connection on a thread of its own, and gives the server's URL.
pub fn serve(connection: impl Fn(Peer) + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let connection = Arc::new(connection);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let connection = Arc::clone(&connection);
            std::thread::spawn(move || connection(Peer::new(stream)));
        }
    });
    url
}

/// Answers each request with the bytes that `answer` gives.
pub fn answering(answer: impl Fn(Message) -> Vec<u8> + Send + Sync + 'static) -> String {
    serve(move |mut peer| {
        while let Some(request) = peer.message() {
            _ = peer.socket().write_all(&answer(request));
        }
    })
}

/// A 200 with this body.
pub fn ok(body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    [format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

/// Spins until `holds`, for conditions that have nothing to wait on.
#[track_caller]
pub fn until(mut holds: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !holds() {
        assert!(started.elapsed() < secs(60), "the condition never came to hold");
        std::thread::sleep(chaos_test::millis(1));
    }
}
