//! Bugs in connecting and in sending, which take a client that holds its own socket.

use chaos_test::prelude::*;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

use crate::Twin::{self, Buggy};
use crate::client::*;
use crate::{found_unaided, only_a_shop};

struct Connection(BufReader<TcpStream>);

impl Connection {
    async fn open(chaos: &Chaos) -> std::io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        // The kernel would otherwise take in several megabytes that nobody reads.
        socket.set_send_buffer_size(64 << 10)?;
        Ok(Self(BufReader::new(socket.connect(chaos.addr()).await?)))
    }

    async fn send(&mut self, bytes: impl AsRef<[u8]>) -> Tried<()> {
        Ok(self.0.write_all(bytes.as_ref()).await?)
    }

    /// None for a 100.
    async fn response(&mut self) -> Tried<Option<String>> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if timeout(TIMEOUT, self.0.read_line(&mut head)).await?? == 0 {
                return Err(Failure::transient("the server hung up"));
            }
        }
        let header = |name| head.lines().find_map(|line| line.strip_prefix(name));
        let mut body = vec![0; header("content-length: ").map_or(Ok(0), str::parse)?];
        timeout(TIMEOUT, self.0.read_exact(&mut body)).await??;
        match head[9..12].parse()? {
            100 => Ok(None),
            200 => Ok(Some(serde_json::from_slice::<Value>(&body)?.to_string())),
            status => Err(Failure::of_status(status, header("retry-after: "), String::new())),
        }
    }

    async fn final_response(&mut self) -> Tried<String> {
        self.response().await?.ok_or_else(|| Failure::transient("a 100 came unasked"))
    }

    async fn look_up(mut self) -> Tried<String> {
        self.send("GET /customers/7 HTTP/1.1\r\nhost: shop\r\n\r\n").await?;
        self.final_response().await
    }
}

/// As `timeout`, but the buggy twin has none.
async fn limit<T>(twin: Twin, work: impl Future<Output = T>) -> Tried<T> {
    Ok(if twin == Buggy { work.await } else { timeout(TIMEOUT, work).await? })
}

#[test]
#[cfg(target_os = "linux")]
fn there_is_no_timeout_for_connecting() {
    let client = async |chaos: Chaos, twin: Twin| {
        retry(async || limit(twin, Connection::open(&chaos)).await??.look_up().await).await
    };
    found_unaided(only_a_shop, client, Reason::NoTimeout, "tcp_connect_hang");
}

#[test]
fn a_refused_connection_is_not_retried() {
    let client = async |chaos: Chaos, twin: Twin| {
        retry(async || match timeout(TIMEOUT, Connection::open(&chaos)).await? {
            Err(refused) if twin == Buggy => Err(Failure::permanent(refused)),
            connection => connection?.look_up().await,
        })
        .await
    };
    found_unaided(only_a_shop, client, Reason::WorkloadFailed, "tcp_down");
}

#[test]
fn there_is_no_timeout_for_writing() {
    const SIZE: usize = 1 << 20;
    let client = async |chaos: Chaos, twin: Twin| {
        let head = format!("PUT /files/a HTTP/1.1\r\nhost: shop\r\ncontent-length: {SIZE}\r\n\r\n");
        retry(async || {
            let mut connection = timeout(TIMEOUT, Connection::open(&chaos)).await??;
            connection.send(&head).await?;
            limit(twin, connection.send(vec![0; SIZE])).await??;
            connection.final_response().await
        })
        .await
    };
    found_unaided(only_a_shop, client, Reason::NoTimeout, "tcp_bandwidth(0)");
}

#[test]
fn a_refusal_is_taken_for_100_continue() {
    let client = async |chaos: Chaos, twin: Twin| {
        retry(async || {
            let mut connection = timeout(TIMEOUT, Connection::open(&chaos)).await??;
            let fields = "host: shop\r\nexpect: 100-continue\r\ncontent-length: 3";
            connection.send(format!("PUT /files/a HTTP/1.1\r\n{fields}\r\n\r\n")).await?;
            let first = connection.response().await;
            if twin != Buggy
                && let Some(answer) = first?
            {
                return Ok(answer);
            }
            connection.send("tea").await?;
            connection.final_response().await
        })
        .await
    };
    found_unaided(only_a_shop, client, Reason::RetriedPermanentError, "after_upload(0)");
}
