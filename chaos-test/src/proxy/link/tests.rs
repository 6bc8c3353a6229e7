//! Exact timing and content, on a paused clock. Resets need sockets, and are tested end to end.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::*;
use crate::plan::ConnectionFault::*;
use crate::plan::Direction::{Downstream, Upstream};
use crate::plan::{ConnectionFault, millis, secs};

struct Harness {
    client: DuplexStream,
    server: DuplexStream,
    controls: Controls,
    events: Arc<Mutex<Vec<LinkEvent>>>,
    end: JoinHandle<LinkEnd>,
    started: Instant,
}

fn downstream(id: usize, fault: ConnectionFault) -> Attachment {
    Attachment { id, fault, direction: Downstream, seed: 7 }
}

fn latency(latency: Duration) -> ConnectionFault {
    Latency { latency, jitter: Duration::ZERO }
}

impl Harness {
    fn new(faults: &[ConnectionFault]) -> Self {
        let ((client, near), (far, server)) = (duplex(1 << 16), duplex(1 << 16));
        let (controls, changes) = controls();
        faults.iter().enumerate().for_each(|(id, fault)| controls.attach(downstream(id, *fault)));
        let events = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&events);
        let end = tokio::spawn(async move {
            let mut link = Link::new(
                near,
                far,
                changes,
                RunClock::of_paused(&Handle::current(), Default::default()),
            );
            let end = link.run(|event| seen.lock().unwrap().push(event)).await;
            tokio::spawn(link.close(end));
            end
        });
        Self { client, server, controls, events, end, started: Instant::now() }
    }

    /// Sends that many bytes down and closes. Gives the size and time of each read, the end too.
    async fn download(&mut self, size: usize) -> Vec<(usize, Duration)> {
        let send = async {
            _ = self.server.write_all(&vec![1; size]).await;
            _ = self.server.shutdown().await;
        };
        let receive = async {
            let (mut reads, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
            while !matches!(reads.last(), Some((0, _))) {
                reads.push((self.client.read(&mut buffer).await.unwrap(), self.started.elapsed()));
            }
            reads
        };
        tokio::join!(send, receive).1
    }
}

#[tokio::test(start_paused = true)]
async fn delays_overlap_and_add_up_across_faults() {
    let reads = Harness::new(&[latency(millis(70)), latency(millis(30))]).download(2_000_000).await;
    assert_eq!(reads.iter().map(|(size, _)| size).sum::<usize>(), 2_000_000);
    assert!(reads.iter().all(|(_, at)| *at == millis(100)), "{reads:?}");
}

#[tokio::test(start_paused = true)]
async fn jitter_and_slices_are_pinned_to_the_seed() {
    let mut link = Harness::new(&[Latency { latency: millis(100), jitter: millis(50) }]);
    let mut delays = Vec::new();
    for _ in 0..5 {
        let sent = Instant::now();
        link.server.write_u8(1).await.unwrap();
        link.client.read_u8().await.unwrap();
        delays.push(sent.elapsed().as_millis());
    }
    let slicer = Slicer { average_size: 10, size_variation: 5, delay: millis(10) };
    let reads = Harness::new(&[slicer]).download(50).await;
    let slices: Vec<_> = reads.iter().map(|(size, at)| (*size, at.as_millis())).collect();
    assert_eq!(delays, [63, 115, 100, 73, 107]);
    assert_eq!(slices, [(14, 0), (10, 10), (6, 20), (8, 30), (12, 40), (0, 40)]);
}

#[tokio::test(start_paused = true)]
async fn bandwidth_is_exact_and_idle_time_earns_nothing() {
    for rate in [1, 10, 333, 10_000] {
        let mut link = Harness::new(&[Bandwidth { kilobytes_per_second: rate }]);
        sleep(secs(10)).await;
        let reads = link.download(rate as usize * 1000).await;
        let took = reads.last().unwrap().1 - secs(10);
        assert!((secs(1)..=millis(1001)).contains(&took), "{rate} KB/s took {took:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn pauses_shorter_than_a_timer_tick_hold_on_average() {
    let slicer = Slicer { average_size: 1, size_variation: 0, delay: Duration::from_micros(50) };
    let reads = Harness::new(&[slicer]).download(2001).await;
    assert_eq!(reads.last().unwrap().1, millis(100));
}

#[tokio::test(start_paused = true)]
async fn a_slow_close_delays_only_the_close() {
    let reads = Harness::new(&[SlowClose { delay: secs(3) }]).download(5).await;
    assert_eq!(reads, [(5, secs(0)), (0, secs(3))]);
}

#[tokio::test(start_paused = true)]
async fn a_data_limit_is_exact() {
    for bytes in [0, 1, 65_536, 100_000] {
        let mut link = Harness::new(&[LimitData { bytes }]);
        let reads = link.download(200_000).await;
        assert_eq!(reads.iter().map(|(size, _)| *size as u64).sum::<u64>(), bytes);
        assert_eq!(link.end.await.unwrap(), LinkEnd::Cut(0, CloseKind::Close));
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_drops_data_and_the_close_until_its_time() {
    assert_eq!(Harness::new(&[Timeout { timeout: secs(2) }]).download(5).await, [(0, secs(2))]);
}

#[tokio::test(start_paused = true)]
async fn a_black_hole_closes_when_it_is_removed() {
    let mut link = Harness::new(&[Timeout { timeout: Duration::ZERO }]);
    assert!(timeout(secs(3600), link.download(5)).await.is_err());
    link.controls.detach(0);
    assert_eq!(link.client.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_black_hole_lets_go_of_peers_that_have_both_left() {
    let Harness { mut server, end, .. } = Harness::new(&[Timeout { timeout: Duration::ZERO }]);
    server.write_u8(1).await.unwrap();
    drop(server);
    assert_eq!(timeout(secs(1), end).await.unwrap().unwrap(), LinkEnd::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_reset_counts_from_the_first_data() {
    let mut link = Harness::new(&[Reset { timeout: secs(2) }]);
    sleep(secs(10)).await;
    assert_eq!(link.download(5).await, [(0, secs(12))]);
    assert_eq!(link.end.await.unwrap(), LinkEnd::Cut(0, CloseKind::Reset));
}

#[tokio::test(start_paused = true)]
async fn a_firing_is_told_once_and_before_the_delivery() {
    let slicer = Slicer { average_size: 3, size_variation: 0, delay: secs(1) };
    let mut link = Harness::new(&[slicer]);
    link.download(5).await;
    let expected = [
        LinkEvent::Attached,
        LinkEvent::Received(Downstream, 5),
        LinkEvent::Fired(downstream(0, slicer)),
        LinkEvent::Releasing(Downstream, 3),
        LinkEvent::Delivered(Downstream, 3),
        LinkEvent::Closed(Side::Server),
        LinkEvent::Releasing(Downstream, 2),
        LinkEvent::Delivered(Downstream, 2),
        LinkEvent::Passed(Downstream),
    ];
    assert_eq!(*link.events.lock().unwrap(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_stops_holds_the_writer_back() {
    let stalled = Bandwidth { kilobytes_per_second: 0 };
    for (faults, most) in
        [(&[][..], 1 << 18), (&[stalled], 1 << 18), (&[latency(secs(1))], 5 << 20)]
    {
        let mut link = Harness::new(faults);
        let mut written = 0;
        while let Ok(count) = timeout(secs(60), link.server.write(&[0; 1 << 14])).await {
            written += count.unwrap();
            assert!(written <= most, "{faults:?} took {written} bytes");
        }
    }
}

fn lossless() -> impl Strategy<Value = ConnectionFault> {
    let time = || (0..50_000u64).prop_map(Duration::from_micros);
    prop_oneof![
        (time(), time()).prop_map(|(latency, jitter)| Latency { latency, jitter }),
        prop_oneof![Just(0), 1..5000u64, Just(u64::MAX)]
            .prop_map(|kilobytes_per_second| Bandwidth { kilobytes_per_second }),
        (1..2000u64, 0..2000u64, time()).prop_map(|(average_size, variation, delay)| Slicer {
            average_size,
            size_variation: variation % average_size,
            delay,
        }),
        time().prop_map(|delay| SlowClose { delay }),
    ]
}

/// Writes the bytes in bursts and half-closes, while it reads all that comes back.
async fn exchange(stream: DuplexStream, bytes: &[u8], burst: usize) -> Vec<u8> {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let send = async {
        for piece in bytes.chunks(burst) {
            writer.write_all(piece).await.unwrap();
            sleep(millis(10)).await;
        }
        writer.shutdown().await.unwrap();
    };
    let mut received = Vec::new();
    tokio::join!(send, reader.read_to_end(&mut received)).1.unwrap();
    received
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn lossless_faults_that_come_and_go_deliver_exactly_the_bytes_sent(
        steps in prop::collection::vec((0..30u64, 0..6usize, prop::option::of(lossless())), 1..24),
        sizes in (0..200_000u32, 0..200_000u32),
        burst in 2000..100_000usize,
    ) {
        let pattern = |size: u32, salt: u32| -> Vec<u8> {
            (0..size).map(|at| (at.wrapping_mul(salt) >> 24) as u8).collect()
        };
        let (request, reply) = (pattern(sizes.0, 0x9E37_79B1), pattern(sizes.1, 0x85EB_CA6B));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()?;
        let (at_client, at_server, end) = runtime.block_on(async {
            let Harness { client, server, controls, end, .. } = Harness::new(&[]);
            let meddle = async {
                for (wait, id, fault) in steps {
                    sleep(millis(wait)).await;
                    let direction = [Downstream, Upstream][id % 2];
                    match fault {
                        Some(fault) => controls.attach(Attachment { id, fault, direction, seed: wait }),
                        None => controls.detach(id),
                    }
                }
                sleep(millis(500)).await;
                (0..6).for_each(|id| controls.detach(id));
            };
            let both = async {
                tokio::join!(exchange(client, &request, burst), exchange(server, &reply, burst), meddle)
            };
            let (at_client, at_server, ()) = timeout(secs(3600), both).await.expect("it stalled");
            (at_client, at_server, end.await.unwrap())
        });
        prop_assert!(at_client == reply && at_server == request);
        prop_assert_eq!(end, LinkEnd::Closed);
    }
}
