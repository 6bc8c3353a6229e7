//! Every length of time that the harness chose itself and on which a verdict can depend.
//!
//! Each says why it exists, and what goes wrong if it is shorter or longer. All are real time,
//! unless they say otherwise.
#![cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), allow(dead_code))]

use std::time::Duration;

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

// Reading the log

/// How late a busy machine may let the proxy see a hang-up. Shorter, and a client that left on time
/// is blamed, or its retry is taken for a second caller. Longer, and a late hang-up passes.
pub(crate) const HANG_UP_LAG: Duration = millis(50);

/// The same on the virtual clock, where it only lets a client leave exactly at its limit.
pub(crate) const VIRTUAL_HANG_UP_LAG: Duration = millis(1);

/// Identical requests that begin this close together come from different callers. Shorter, and one
/// is read as a retry of the other. Longer, and a retry after a very short timeout is missed.
pub(crate) const STARTED_TOGETHER: Duration = millis(10);

/// A date or a Unix time this close to a run is taken for its clock. Shorter, and an expiry or a
/// far time zone makes a flake. Longer, and a fixed date is left out of a call's identity.
pub(crate) const NEAR_NOW: Duration = Duration::from_secs(24 * 3600);

/// The same for a time of day with no date. It allows for a reading that was rounded or cached.
pub(crate) const CLOCK_READING_SLACK: Duration = millis(1000);

/// How early a retry may come and still obey a hint, since timers round. Shorter, and an obedient
/// client is blamed. Longer, and a short hint can be ignored.
pub(crate) const HINT_SLACK: Duration = millis(20);

/// The same for a hint that is an HTTP date, which is only good to the second.
pub(crate) const DATE_HINT_SLACK: Duration = millis(1000);

/// A client that leaves a body of stated length after this much silence has met a stalled upstream.
/// Shorter, and one that chose to stop reading has failed. Longer, and a stall counts as a success.
pub(crate) const UPSTREAM_STALL: Duration = millis(100);

/// Calls whose first failures fall within this span failed together. Shorter, and a burst is too
/// small to judge its jitter. Longer, and unrelated calls are blamed for waiting alike.
pub(crate) const FAILED_TOGETHER: Duration = millis(1000);

/// How far two equal waits may seem to differ. Shorter, and a constant wait passes for backoff or
/// jitter. Longer, and an honest policy with short waits is blamed.
pub(crate) const WAIT_NOISE: Duration = millis(4);

/// The same on the virtual clock, whose timers round to the millisecond.
pub(crate) const VIRTUAL_WAIT_NOISE: Duration = millis(1);

/// A wait no longer than this is no wait. Shorter, and a rounded timer passes for backoff. Longer,
/// and a client that did wait is told that it did not.
pub(crate) const NO_WAIT: Duration = millis(2);

/// What each request of a burst can add to the spread of its waits. Shorter, and queueing passes
/// for jitter. Longer, and real jitter is inconclusive.
pub(crate) const QUEUEING: Duration = millis(1);

/// How many late wake-ups of the proxy and the client one wait can hold. Fewer, and a busy machine's
/// noise passes for backoff or jitter. More, and an honest policy is inconclusive there.
pub(crate) const WAKE_UPS_IN_A_WAIT: u32 = 4;

/// In a baseline, identical requests on new connections that follow each other this closely come
/// from different callers. Shorter, and a late thread is blamed. Longer, and a poll passes for one.
pub(crate) const CALLERS_APART: Duration = millis(150);

/// How far from its time in a baseline a repeated call may come and still keep that pace. Shorter, and
/// workers on a busy machine are inconclusive. Longer, and so are those that start close together.
pub(crate) const PACE_SLACK: Duration = millis(75);

/// How long after an MCP session's 404 one of several callers may still send its id. Shorter, and a
/// call that was on its way is blamed. Longer, and a quick client's dead session passes.
pub(crate) const TIME_TO_HEAR_OF_A_404: Duration = millis(250);

// A service's last calls, once the workload has ended

/// How long a service must be silent to be done. Shorter, and what it does after its answer is seen
/// only at times. Longer, and every run is slower.
pub(crate) const SERVICE_QUIET: Duration = millis(250);

/// How long it has to retry a failed call, past any hint. Shorter, and a retry in the background is
/// blamed as a lost call. Longer, and each run that ends in a fallback or a lost call is slower.
pub(crate) const SERVICE_RETRY: Duration = millis(3000);

/// How long its calls may go on with no retry among them. Shorter, and slow work is cut off. Longer,
/// and a service that polls for ever holds up every run.
pub(crate) const LONGEST_SERVICE_WORK: Duration = Duration::from_secs(10);

// Ordering events

/// How long the other connections must be quiet before an injected failure is sent. Shorter, and a
/// concurrent call is read as a retry. Longer, and a failure arrives after a tight timeout.
pub(crate) const SIBLING_LAG: Duration = millis(10);

/// How often that wait starts anew while requests keep coming, with the same trade.
pub(crate) const SIBLING_ROUNDS: usize = 5;

/// The same on the virtual clock, where a round is one turn of the runtime and costs no time.
pub(crate) const VIRTUAL_SIBLING_ROUNDS: usize = 100;

/// Where requests cannot be seen, a client that leaves sooner than this was not waiting. Shorter,
/// and a goodbye under latency is a failure. Longer, and a short timeout goes unnoticed.
pub(crate) const SHORTEST_WAIT: Duration = millis(50);

/// How long a connection that a fault cuts waits for a request that is on its way. Shorter, and the
/// lost call is not logged, so nothing asks for its retry. Longer, and an idle one is cut late.
pub(crate) const TIME_TO_ASK: Duration = millis(250);

/// How long a responder in this process takes to be reached on a new connection. Shorter, and chance
/// decides whether it answers a client that hung up at once. Longer, and each connection is slower.
pub(crate) const TIME_TO_CONNECT: Duration = millis(1);

/// How long `stream_split` pauses inside a character. Shorter, and a client reads both halves at
/// once, which hides its bug. Longer, and a long reply is slow.
pub(crate) const SPLIT_PAUSE: Duration = millis(1);

/// The same for `stdio_split`, where the pieces are few, and nothing but time keeps them apart.
pub(crate) const PIPE_SPLIT_PAUSE: Duration = millis(15);

/// How long the first readiness probe may take, after which each gets twice as long. Shorter, and a
/// slow service is asked more often. Longer, and a probe that was lost uses up the `timeout`.
pub(crate) const FIRST_PROBE_TIMEOUT: Duration = millis(500);

/// How long `Chaos::inject` waits for the proxy to read up to a close. Shorter, and a connection
/// that is closed uses up an occurrence. Longer, and one that is busy delays the caller.
pub(crate) const TIME_TO_READ_A_CLOSE: Duration = millis(100);

/// How often a stalled upload's client, or a hung connect, is looked for. Shorter, and the looking slows the proxy.
/// Longer, and its hang-up is logged late, so that its wait before a retry seems shorter.
pub(crate) const DEPARTURE_CHECK: Duration = millis(25);

/// When that looking ends on the virtual clock, in its time. Shorter, and a long timeout is seen only
/// at teardown. Longer, and a client with no timeout lets the clock run further.
pub(crate) const LONGEST_VIRTUAL_STALL: Duration = Duration::from_secs(3600);

/// How long a peer may go on sending to a closed connection. Shorter, and it sees a reset in place
/// of the close. Longer only keeps the socket open.
pub(crate) const LINGER: Duration = millis(1000);

/// An upload that pauses for this long is sent on as it is. Shorter, and a slow client's call is
/// known only by its start. Longer, and a client that needs the reply to go on waits for it.
pub(crate) const UPLOAD_PAUSE: Duration = millis(500);

/// The same for an upload of stated length, where a pause is more likely a busy machine.
pub(crate) const SIZED_UPLOAD_PAUSE: Duration = millis(3000);

// Holding the virtual clock. If one of these is shorter, the clock jumps while bytes are on their
// way and a timeout fires wrongly. If it is longer, a connection that stays silent slows the test.

/// How long a server may think about a message, or pause a body of unknown length.
pub(crate) const TIME_TO_ANSWER: Duration = millis(250);

/// A model or an MCP server may pause within an answer for the run's timeout divided by this.
pub(crate) const OWED_SHARE_OF_TIMEOUT: u32 = 4;

/// How long a server whose protocol is unknown may pause within an answer, or before its greeting.
pub(crate) const TIME_TO_GO_ON: Duration = millis(25);

/// How long a server may take to answer a request whose upload has not ended.
pub(crate) const TIME_TO_ANSWER_AN_OPEN_UPLOAD: Duration = millis(1000);

/// What a server gets in place of each of those, if its client is a traced program. That one's waits go
/// on in real time meanwhile.
pub(crate) const TIME_TO_ANSWER_A_PROGRAM: Duration = millis(3000);

/// How long a client may leave its socket full.
pub(crate) const TIME_TO_READ: Duration = millis(100);

/// How long a real stdio server has over SIGTERM once its client has killed it. Shorter, and it may
/// leave a lock behind. Longer, and a client that starts the next one at once times out.
pub(crate) const TIME_TO_SHUT_DOWN: Duration = millis(250);

/// How long a stdio server's stand-in process may take to start or to exit.
pub(crate) const TIME_FOR_A_BRIDGE: Duration = millis(10_000);

// The virtual clock for programs

/// How long everything must be asleep after traffic, before the first jump. Shorter, and work that the
/// kernel has put off is jumped over. Longer, and each retry is slower.
pub(crate) const TIME_TO_SETTLE: Duration = millis(1);

/// The longest that the clock's thread sleeps. Shorter, and it slows a program that is at work.
/// Longer, and a short wait that follows a jump ends late.
pub(crate) const LONGEST_TRACER_PAUSE: Duration = millis(2);

/// How many jumps with no traffic always land on the very next timer. Fewer, and a wait that counts its
/// ticks is stretched. More, and a hang of a program that ticks is slower.
pub(crate) const EXACT_JUMPS: u32 = 2000;

/// Further ones do for as long as they have taken less than the run's timeout divided by this. If it is
/// smaller, a program that ticks fast may time out. If it is larger, its counted waits are stretched.
pub(crate) const EXACT_SHARE_OF_TIMEOUT: u32 = 3;

/// In a hang they do only for this much virtual time, which covers the five minutes that Node's `fetch`
/// counts in ticks. Longer, and each hang of a program that ticks fast is slower.
pub(crate) const EXACT_PART_OF_A_HANG: Duration = Duration::from_secs(330);

/// After those, a jump is at least the time since the last traffic divided by this. If it is smaller,
/// a wait ends too late to be judged. If it is larger, an hour takes more jumps.
pub(crate) const STEP_SHARE: u32 = 100;

/// How much virtual time a service that a function drives may skip for a wait that nothing foretold.
/// Shorter, and a long first backoff takes real time. Longer, and one that gave up runs further ahead.
pub(crate) const LONGEST_FIRST_WAIT: Duration = Duration::from_secs(600);

/// A program that has made no call for this much virtual time is stuck, whatever timers it has. Shorter,
/// and one that obeys a long hint is blamed. Longer, and one that ticks for ever is found later.
pub(crate) const LONGEST_SILENCE: Duration = Duration::from_secs(400 * 24 * 3600);

/// The clock jumps no further, since the run's certificates would expire.
pub(crate) const MOST_SKIPPED: Duration = Duration::from_secs(5 * 365 * 24 * 3600);

// Ending a run

/// How long teardown waits for work that is under way. Shorter, and a last request or a fault's
/// effect is missing from the log. Longer, and an upstream that never answers delays the verdict.
pub(crate) const LONGEST_DRAIN: Duration = millis(1500);

/// How long a dependency that broke off its last request or its stdout has to exit. Shorter, and a crash
/// that prints a trace first is missed. Longer, and one that only dropped a connection delays the verdict.
pub(crate) const TIME_TO_DIE: Duration = millis(2000);

/// The turns of the event loop that it takes to accept a connection and read its request. With
/// fewer, a request sent just before the workload's end is missed. More cost next to nothing.
pub(crate) const QUIET_TURNS: usize = 3;

/// How long teardown waits for a thread that has been told to end. It must outlast the drain, or the
/// log is frozen early. Longer, and a thread that is stuck delays the verdict.
pub(crate) const THREAD_GRACE: Duration = millis(2000);

/// A rerun of a plan that hung gets this many times what it took to reach the hang, or a healthy run's
/// time if that is more. Less, and a slow rerun is taken for the same hang.
/// More, and each such failure is reported later.
pub(crate) const RERUN_MARGIN: u32 = 5;
/// What such a rerun gets on top of that, with the same trade.
pub(crate) const LEAST_RERUN_SILENCE: Duration = millis(500);

/// How long a failed exploration's ports are watched for a thread that a run left behind, unless the
/// exploration itself took less. Shorter, and that thread's requests are blamed on other runs.
/// Longer, and each failure is reported later.
pub(crate) const LEFTOVER_WATCH: Duration = millis(1000);

/// How long a cancelled future's tasks are watched once its request has ended. Shorter, and their
/// retry goes unseen. Longer, and each such run is slower.
pub(crate) const TIME_AFTER_CANCEL: Duration = millis(2000);

/// The same on the virtual clock, in its time. Longer, and a heartbeat fills the log.
pub(crate) const VIRTUAL_TIME_AFTER_CANCEL: Duration = Duration::from_secs(60);

/// How long a workload that was told to stop has to drop its future. Shorter, and its destructors
/// run after the verdict. Longer, and a thread that is stuck delays the verdict.
pub(crate) const TIME_TO_STOP: Duration = millis(100);
