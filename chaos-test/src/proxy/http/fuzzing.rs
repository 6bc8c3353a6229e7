//! How `crate::fuzzing` reaches this module's private parts.

use std::fmt::Debug;

use http::HeaderMap;

use super::frames::{Protocol, Scanner};
use super::links::Links;
use super::mentions::names;
use super::request_line::LineScanner;
use crate::plan::Upstream;
use crate::proxy::entrance::{Entrance, Root};

/// What hyper would read, and each request's target as it was sent.
pub(crate) fn scan_request_lines(bytes: &[u8], chunk_size: usize) -> (Vec<u8>, Vec<Vec<u8>>) {
    let mut scanner = LineScanner::default();
    let scan = |chunk: &[u8]| scanner.scan(chunk).unwrap_or_else(|| chunk.to_vec());
    let read = bytes.chunks(chunk_size).flat_map(scan).collect();
    (read, scanner.lines.into_iter().map(|line| line.target).collect())
}

/// All that is found in the bytes, as a server's and as a client's.
pub(crate) fn http2_frames(bytes: &[u8], chunk_size: usize) -> impl Debug + PartialEq + use<> {
    let (mut scanner, mut protocol) = (Scanner::default(), Protocol::Unknown(0));
    let (mut frames, mut streams) = (Vec::new(), Vec::new());
    for chunk in bytes.chunks(chunk_size) {
        scanner.scan(chunk, |frame| frames.push(frame));
        protocol.scan_inbound(chunk, |kind, stream| streams.push((kind, stream)));
    }
    (frames, streams)
}

pub(crate) fn rewrite_links(headers: &mut HeaderMap, upstream: &str, proxy: &str) {
    let entrances = &[entrance(upstream, proxy)];
    Links { entrances, dependency: 0, client_host: proxy }.rewrite(headers);
}

pub(crate) fn names_the_upstream(body: &[u8], upstream: &str, proxy: &str) -> bool {
    names(body, &entrance(upstream, proxy))
}

fn entrance(upstream: &str, proxy: &str) -> Entrance {
    let upstream = Upstream::parse(upstream).expect("a URL");
    Entrance::new(0, proxy.parse().expect("an address"), upstream, Root::default())
}
