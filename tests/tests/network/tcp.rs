//! A TCP dependency, where a call is a connection.

use std::io::{self, ErrorKind};

use anyhow::{Result, ensure};
use chaos_test::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::{Instant, sleep, timeout};

use crate::support::{CLOCKS, breaks, echo, server, stalls};

fn experiment(expect: Expect) -> Experiment {
    Experiment::new().upstream(format!("tcp://{}", server(echo))).expect(expect)
}

async fn ping(socket: &mut TcpStream) -> io::Result<()> {
    socket.write_all(b"ping pong").await?;
    let mut reply = [0; 9];
    socket.read_exact(&mut reply).await?;
    assert_eq!(&reply, b"ping pong");
    Ok(())
}

async fn open(chaos: &Chaos) -> io::Result<TcpStream> {
    let mut socket = TcpStream::connect(chaos.addr()).await?;
    ping(&mut socket).await?;
    Ok(socket)
}

/// What `open` meets under one of `breaks()`: a reset, or an orderly close that comes too soon.
fn error_from(fault: &Fault) -> ErrorKind {
    let resets = [Fault::tcp_reset(), Fault::tcp_reset().timeout(millis(10))];
    let is_it =
        |reset: &Fault| [reset, &reset.clone().stream(Direction::Upstream)].contains(&fault);
    if resets.iter().any(is_it) { ErrorKind::ConnectionReset } else { ErrorKind::UnexpectedEof }
}

#[test]
fn a_broken_connection_needs_a_later_one_that_works() {
    for (fault, clock) in breaks().flat_map(|fault| CLOCKS.map(|clock| (fault.clone(), clock))) {
        let error = error_from(&fault);
        let run = |expect| experiment(expect).clock(clock).fault(fault.clone());
        let reconnects = async move |chaos: Chaos| {
            assert_eq!(open(&chaos).await.unwrap_err().kind(), error);
            open(&chaos).await.map(drop)
        };
        run(Expect::recovers()).run(reconnects).unwrap().assert();
        let only_connects = async move |chaos: Chaos| {
            assert_eq!(open(&chaos).await.unwrap_err().kind(), error);
            TcpStream::connect(chaos.addr()).await.map(drop)
        };
        run(Expect::fails_with(Reason::RecoveryNotObserved)).run(only_connects).unwrap().assert();
    }
}

#[test]
fn a_client_that_gives_up_waiting_has_failed() {
    for fault in stalls() {
        for (reconnects, expect) in
            [(true, Expect::recovers()), (false, Expect::fails_with(Reason::RecoveryNotObserved))]
        {
            let workload = async move |chaos: Chaos| {
                assert!(timeout(secs(5), open(&chaos)).await.is_err());
                if reconnects { open(&chaos).await.map(drop) } else { Ok(()) }
            };
            experiment(expect)
                .clock(Clock::Virtual)
                .fault(fault.clone())
                .run(workload)
                .unwrap()
                .assert();
        }
    }
}

#[test]
fn a_client_with_no_timeout_is_caught_in_a_black_hole() {
    let caught = experiment(Expect::fails_with(Reason::NoTimeout)).clock(Clock::Virtual);
    let workload = async |chaos: Chaos| open(&chaos).await.map(drop);
    caught.fault(Fault::tcp_timeout(secs(0))).run(workload).unwrap().assert();
}

#[test]
fn degrading_faults_take_exactly_their_time_and_a_half_close_is_no_failure() {
    for (fault, time) in [
        (Fault::tcp_latency(secs(7)), secs(7)),
        (Fault::tcp_bandwidth(1), secs(2)),
        (Fault::tcp_slicer(500).delay(secs(1)), secs(3)),
        (Fault::tcp_slow_close(secs(9)), secs(9)),
    ] {
        for direction in [Direction::Downstream, Direction::Upstream] {
            let workload = async move |chaos: Chaos| {
                let (mut socket, started) =
                    (TcpStream::connect(chaos.addr()).await?, Instant::now());
                socket.write_all(&[7; 2000]).await?;
                socket.shutdown().await?;
                let mut reply = Vec::new();
                socket.read_to_end(&mut reply).await?;
                ensure!(reply == [7; 2000] && started.elapsed() == time, "{:?}", started.elapsed());
                Ok(())
            };
            let tolerates = experiment(Expect::tolerates()).clock(Clock::Virtual);
            tolerates.fault(fault.clone().stream(direction)).run(workload).unwrap().assert();
        }
    }
}

#[test]
fn jitter_follows_the_seed() {
    let delays = |seed| {
        let (sender, receiver) = std::sync::mpsc::channel();
        let workload = async move |chaos: Chaos| -> Result<()> {
            for _ in 0..3 {
                let started = Instant::now();
                open(&chaos).await?;
                sender.send(started.elapsed())?;
            }
            Ok(())
        };
        let jittery =
            experiment(Expect::tolerates()).fault(Fault::tcp_latency(secs(10)).jitter(secs(5)));
        jittery.schedule(1..).seed(seed).clock(Clock::Virtual).run(workload).unwrap().assert();
        receiver.try_iter().collect::<Vec<_>>()
    };
    let first = delays(1);
    assert!(first[0] != first[1] && first.iter().all(|delay| (secs(5)..=secs(15)).contains(delay)));
    assert!(first == delays(1) && first != delays(2));
}

#[test]
fn an_injected_rule_counts_open_connections_oldest_first_and_ends_with_its_guard() {
    let workload = async |chaos: Chaos| {
        drop(open(&chaos).await?);
        let mut pool = [open(&chaos).await?, open(&chaos).await?, open(&chaos).await?];
        let guard = chaos.inject(Rule::new(Fault::tcp_reset()).schedule(2..));
        ping(&mut pool[0]).await?;
        assert_eq!(ping(&mut pool[1]).await.unwrap_err().kind(), ErrorKind::ConnectionReset);
        assert_eq!(open(&chaos).await.unwrap_err().kind(), ErrorKind::ConnectionReset);
        drop(guard);
        ping(&mut pool[2]).await?;
        open(&chaos).await.map(drop)
    };
    experiment(Expect::recovers()).run(workload).unwrap().assert();
}

#[test]
fn a_connection_that_was_open_all_along_is_no_reconnection() {
    let workload = async |chaos: Chaos| {
        let mut pool = [open(&chaos).await?, open(&chaos).await?];
        let _first = chaos.inject(Rule::new(Fault::tcp_reset()));
        assert_eq!(ping(&mut pool[0]).await.unwrap_err().kind(), ErrorKind::ConnectionReset);
        ping(&mut pool[1]).await
    };
    experiment(Expect::fails_with(Reason::RecoveryNotObserved)).run(workload).unwrap().assert();
}

#[test]
fn an_outage_drops_open_connections_and_refuses_new_ones() {
    let outage = Rule::new(Fault::tcp_down()).schedule(Schedule::during(secs(10)..secs(40)));
    let workload = async |chaos: Chaos| {
        let (mut socket, started) = (open(&chaos).await?, Instant::now());
        assert_eq!((socket.read(&mut [0]).await?, started.elapsed()), (0, secs(10)));
        while let Err(error) = open(&chaos).await {
            assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
            sleep(secs(7)).await;
        }
        assert_eq!(started.elapsed(), secs(45));
        io::Result::Ok(())
    };
    experiment(Expect::recovers())
        .clock(Clock::Virtual)
        .rule(outage)
        .run(workload)
        .unwrap()
        .assert();
}

#[test]
fn an_injected_outage_starts_and_ends_with_its_guard() {
    for clock in CLOCKS {
        let workload = async |chaos: Chaos| {
            let _idle = open(&chaos).await?;
            let outage = Schedule::during(secs(0)..secs(3600));
            let guard = chaos.inject(Rule::new(Fault::tcp_down()).schedule(outage));
            assert_eq!(open(&chaos).await.unwrap_err().kind(), ErrorKind::ConnectionRefused);
            drop(guard);
            open(&chaos).await.map(drop)
        };
        experiment(Expect::recovers()).clock(clock).run(workload).unwrap().assert();
    }
}

#[test]
fn a_fault_that_never_bites_was_not_triggered() {
    let unreached = experiment(Expect::fails_with(Reason::FaultNotTriggered));
    let workload = async |chaos: Chaos| open(&chaos).await.map(drop);
    unreached.fault(Fault::tcp_limit_data(1000)).run(workload).unwrap().assert();
}

#[test]
fn a_dry_run_breaks_nothing() {
    let outage = Rule::new(Fault::tcp_down()).schedule(Schedule::during(secs(0)..secs(60)));
    let rehearsal =
        experiment(Expect::survives()).dry_run(true).fault(Fault::tcp_reset()).rule(outage);
    let workload = async |chaos: Chaos| open(&chaos).await.and(open(&chaos).await).map(drop);
    rehearsal.run(workload).unwrap().assert();
}

#[test]
fn a_rule_keeps_to_its_dependency() {
    let tcp = |name| Dependency::new(name).upstream(format!("tcp://{}", server(echo)));
    let rule = Rule::new(Fault::tcp_reset()).target(Target::any().dependency("db"));
    let workload = async |chaos: Chaos| {
        let reach = async |name| ping(&mut TcpStream::connect(chaos.addr_of(name)).await?).await;
        reach("cache").await?;
        assert_eq!(reach("db").await.unwrap_err().kind(), ErrorKind::ConnectionReset);
        reach("cache").await
    };
    let both = Experiment::new().dependency(tcp("db")).dependency(tcp("cache")).rule(rule);
    both.expect(Expect::fails_with(Reason::RecoveryNotObserved)).run(workload).unwrap().assert();
}

#[test]
fn an_upstream_that_refuses_or_vanishes_reaches_the_client_and_opens_no_chain() {
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    // Closing with unread input resets.
    let vanishing = server(|socket| socket.peek(&mut [0]).map(drop));
    for address in [not_listening.local_addr().unwrap().to_string(), vanishing] {
        let workload = async |chaos: Chaos| {
            assert_eq!(open(&chaos).await.unwrap_err().kind(), ErrorKind::ConnectionReset);
        };
        Experiment::new().upstream(format!("tcp://{address}")).run(workload).unwrap().assert();
    }
}

#[test]
fn the_virtual_clock_waits_for_a_server_that_thinks() {
    let thinking = server(|socket| {
        socket.peek(&mut [0])?;
        std::thread::sleep(millis(30));
        echo(socket)
    });
    let workload = async |chaos: Chaos| -> Result<()> {
        let mut socket = timeout(millis(1), open(&chaos)).await??;
        sleep(secs(3600)).await;
        Ok(timeout(millis(1), ping(&mut socket)).await??)
    };
    let experiment = Experiment::new().upstream(format!("tcp://{thinking}"));
    experiment.clock(Clock::Virtual).run(workload).unwrap().assert();
}

#[test]
fn a_client_that_gives_up_at_once_has_failed_too_however_long_it_runs_on() {
    let workload = async |chaos: Chaos| {
        assert!(timeout(millis(5), open(&chaos)).await.is_err());
        sleep(secs(60)).await;
    };
    let caught = experiment(Expect::fails_with(Reason::RecoveryNotObserved)).clock(Clock::Virtual);
    caught.fault(Fault::tcp_latency(secs(5))).run(workload).unwrap().assert();
}

#[test]
fn a_reconnection_that_is_greeted_and_then_reset_is_no_recovery() {
    let rude = server(|mut socket| {
        io::Write::write_all(&mut socket, b"hello")?;
        // A close with unread bytes is a reset.
        socket.peek(&mut [0]).map(drop)
    });
    let caught = Experiment::new().upstream(format!("tcp://{rude}")).fault(Fault::tcp_reset());
    let report = caught.run(async |chaos: Chaos| {
        for _ in 0..2 {
            let mut socket = TcpStream::connect(chaos.addr()).await?;
            if socket.read_exact(&mut [0; 5]).await.is_ok() {
                socket.write_all(b"?").await?;
                assert_eq!(socket.read_u8().await.unwrap_err().kind(), ErrorKind::ConnectionReset);
            }
        }
        io::Result::Ok(())
    });
    assert_eq!(report.unwrap().reason(), Reason::RecoveryNotObserved);
}
