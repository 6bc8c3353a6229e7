//! Usage: client URL TIMEOUT BACKOFF HINTS, as tests/clock/clients.rs describes. It is linked statically.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::process::ExitCode;
use std::time::Duration;

fn get(address: &str, timeout: Duration) -> io::Result<String> {
    let (mut stream, mut response) = (TcpStream::connect(address)?, String::new());
    stream.set_read_timeout(Some(timeout).filter(|it| !it.is_zero()))?;
    write!(stream, "GET / HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n\r\n")?;
    stream.read_to_string(&mut response).map(|_| response)
}

fn main() -> ExitCode {
    let [_, url, timeout, backoff, hints] = &Vec::from_iter(std::env::args())[..] else { panic!() };
    let seconds = |text: &str| Duration::from_secs_f64(text.parse().unwrap());
    for attempt in 0..5 {
        let response = get(url.trim_start_matches("http://"), seconds(timeout)).unwrap_or_default();
        if response.starts_with("HTTP/1.1 200") {
            return ExitCode::SUCCESS;
        }
        let hint = response.lines().find_map(|line| line.strip_prefix("retry-after: "));
        let hint = hint.filter(|_| hints == "obey");
        std::thread::sleep(hint.map_or(seconds(backoff) * (1 << attempt), seconds));
    }
    ExitCode::FAILURE
}
