use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use chaos_test::prelude::*;

pub const CLOCKS: [Clock; 2] = [Clock::Real, Clock::Virtual];

/// Serves each connection on a thread of its own, and gives `host:port`.
pub fn server(serve: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || socket.set_nodelay(true).and_then(|()| serve(socket)));
        }
    });
    address
}

pub fn echo(socket: TcpStream) -> io::Result<()> {
    io::copy(&mut &socket, &mut &socket)?;
    socket.shutdown(Shutdown::Write)
}

/// Each transient fault that ends a connection by itself, in each direction.
pub fn breaks() -> impl Iterator<Item = Fault> {
    let faults = [
        Fault::tcp_reset(),
        Fault::tcp_reset().timeout(millis(10)),
        Fault::tcp_limit_data(0),
        Fault::tcp_limit_data(3),
        Fault::tcp_timeout(millis(30)),
    ];
    let both_ways = |fault: Fault| [fault.clone(), fault.stream(Direction::Upstream)];
    faults.into_iter().flat_map(both_ways).chain([Fault::tcp_down()])
}

/// Each fault that keeps a client waiting for longer than it will, in each direction.
pub fn stalls() -> impl Iterator<Item = Fault> {
    let faults =
        [Fault::tcp_timeout(secs(0)), Fault::tcp_latency(secs(600)), Fault::tcp_bandwidth(0)];
    faults.into_iter().flat_map(|fault| [fault.clone(), fault.stream(Direction::Upstream)])
}

/// It never retries by itself.
pub fn client(http2: bool) -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().retry(reqwest::retry::never());
    if http2 { builder.http2_prior_knowledge() } else { builder }.build().unwrap()
}

pub async fn order(
    client: &reqwest::Client,
    chaos: &Chaos,
    item: &'static str,
) -> anyhow::Result<()> {
    let reply = client.post(format!("{}/orders", chaos.url())).body(item).send().await?;
    anyhow::ensure!(reply.error_for_status()?.text().await? == "{}");
    Ok(())
}
