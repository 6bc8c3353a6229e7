//! `websocket_close`, against a server that is written by hand.

use std::io::{Read, Write};
use std::sync::mpsc;

use chaos_test::prelude::*;
use chaos_test_e2e::raw::{Peer, serve};

use crate::wire::{each_way, fetch, send, shop};
use crate::{CLOCKS, assert_ends};

const HANDSHAKE: &str = "GET /live\nconnection: upgrade\nupgrade: websocket";
/// A message, a ping and a message in two fragments, and then one more message.
const FRAMES: &[u8] = b"\x81\x01a\x89\x00\x01\x01b\x80\x01c\x81\x01d";

fn open(chaos: &Chaos) -> Peer {
    let mut peer = send(chaos, HANDSHAKE, "");
    assert_eq!(peer.head().unwrap().status(), 101);
    peer
}

fn read_every_frame(chaos: &Chaos) {
    let mut frames = [0; FRAMES.len()];
    open(chaos).reader().read_exact(&mut frames).unwrap();
    assert_eq!(frames, FRAMES);
}

/// Gives the report, and how many handshakes reached the server.
fn run(
    clock: Clock,
    fault: Fault,
    client: impl Fn(&Chaos) + Copy + Send + Sync + 'static,
) -> (Report, usize) {
    let (sender, handshakes) = mpsc::channel();
    let server = serve(move |mut peer| {
        if peer.head().is_some() {
            _ = sender.send(());
            let head = b"HTTP/1.1 101 OK\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n";
            _ = peer.socket().write_all(&[head, FRAMES].concat());
            _ = peer.rest();
        }
    });
    let experiment = Experiment::new().upstream(server).clock(clock).fault(fault);
    let report = experiment
        .run(async move |chaos: Chaos| tokio::task::spawn_blocking(move || client(&chaos)).await);
    (report.unwrap(), handshakes.try_iter().count())
}

#[test]
fn the_close_frame_follows_that_many_whole_messages() {
    for clock in CLOCKS {
        for (code, messages, length, close) in [
            (1011, 0, 0, &b"\x88\x02\x03\xf3"[..]),
            (4000, 1, 3, b"\x88\x02\x0f\xa0"),
            (1005, 2, 11, b"\x88\x00"),
            (1006, 3, 14, b""),
        ] {
            let fault = Fault::websocket_close(code).after_messages(messages);
            let (report, handshakes) = run(clock, fault, move |chaos| {
                assert_eq!(open(chaos).rest().unwrap(), [&FRAMES[..length], close].concat());
                read_every_frame(chaos);
            });
            assert_ends(&report, Reason::RecoveryObserved, "");
            assert_eq!(handshakes, 2);
        }
    }
}

#[test]
fn a_client_that_takes_the_close_for_the_end_has_not_recovered() {
    for clock in CLOCKS {
        let (report, _) = run(clock, Fault::websocket_close(1011), |it| drop(open(it).rest()));
        assert_ends(&report, Reason::RecoveryNotObserved, "websocket_close");
    }
}

#[test]
fn it_does_not_apply_if_too_few_messages_come() {
    for clock in CLOCKS {
        let (report, _) =
            run(clock, Fault::websocket_close(1011).after_messages(4), read_every_frame);
        assert_ends(&report, Reason::FaultNotApplicable, "fewer messages");
    }
}

#[test]
fn it_does_not_apply_to_a_handshake_that_is_refused() {
    let runs = each_way(Fault::websocket_close(1011), shop, |chaos| {
        assert_eq!(fetch(chaos, HANDSHAKE).status(), 200);
    });
    runs.cannot_apply("answered 200, not 101").reach(1);
}
