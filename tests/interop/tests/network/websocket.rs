use anyhow::{Context, Result, ensure};
use chaos_test::prelude::*;
use futures_util::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::{WebSocketStream, accept_async, client_async};

use crate::servers::InProcess;

fn echo_server() -> InProcess {
    InProcess::start(async |listener| {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(async {
                let (writer, reader) = accept_async(socket).await?.split();
                reader.forward(writer).await
            });
        }
    })
}

async fn open(chaos: &Chaos) -> Result<WebSocketStream<TcpStream>> {
    let socket = TcpStream::connect(chaos.addr()).await?;
    socket.set_nodelay(true)?;
    Ok(client_async(format!("ws://{}/chat", chaos.addr()), socket).await?.0)
}

async fn echo(socket: &mut WebSocketStream<TcpStream>, size: usize) -> Result<()> {
    let message = Message::text("x".repeat(size));
    socket.send(message.clone()).await?;
    ensure!(socket.next().await.context("closed")?? == message);
    Ok(())
}

#[test]
fn messages_pass_and_are_slowed_on_either_clock() {
    let server = echo_server();
    for (clock, latency) in [(Clock::Real, millis(20)), (Clock::Virtual, secs(20))] {
        let workload = async move |chaos: Chaos| {
            let mut socket = open(&chaos).await?;
            echo(&mut socket, 1_000_000).await?;
            let _slow = chaos.inject(Rule::new(Fault::tcp_latency(latency)));
            let started = tokio::time::Instant::now();
            echo(&mut socket, 5).await?;
            ensure!(started.elapsed() >= latency);
            Ok(socket.close(None).await?)
        };
        let experiment = Experiment::new().upstream(&server.url).clock(clock);
        experiment.expect(Expect::tolerates()).run(workload).unwrap().assert();
    }
}

#[test]
fn a_broken_socket_must_be_opened_again() {
    let server = echo_server();
    for fault in [
        Fault::tcp_reset(),
        Fault::tcp_down(),
        Fault::tcp_limit_data(2).stream(Direction::Upstream),
    ] {
        for (reopens, expect) in
            [(true, Expect::recovers()), (false, Expect::fails_with(Reason::RecoveryNotObserved))]
        {
            let fault = fault.clone();
            let workload = async move |chaos: Chaos| {
                let mut socket = open(&chaos).await?;
                echo(&mut socket, 5).await?;
                let _broken = chaos.inject(Rule::new(fault.clone()));
                ensure!(echo(&mut socket, 5).await.is_err());
                if reopens { echo(&mut open(&chaos).await?, 5).await } else { Ok(()) }
            };
            Experiment::new().upstream(&server.url).expect(expect).run(workload).unwrap().assert();
        }
    }
}

#[test]
fn the_handshake_is_a_request_like_any_other() {
    let workload = async |chaos: Chaos| {
        ensure!(open(&chaos).await.is_err());
        echo(&mut open(&chaos).await?, 5).await
    };
    let server = echo_server();
    let experiment = Experiment::new().upstream(&server.url).fault(Fault::http_error(503));
    experiment.expect(Expect::recovers()).run(workload).unwrap().assert();
}
