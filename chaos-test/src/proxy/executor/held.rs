//! Holds a response back from the client while the upstream finishes it.

use std::collections::VecDeque;
use std::future::pending;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::Response;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, SizeHint};

use super::reply_reader::ReplyReader;
use crate::log::AppliedFaultId;
use crate::protocol::facts::RequestInfo;
use crate::proxy::backend::BackendBody;
use crate::proxy::recorder::AttemptGuard;

/// The rest of a longer body waits in the upstream.
const LARGEST_HELD: u64 = 16 * 1024 * 1024;

/// What was read of a body while it was held, and then its rest.
pub(super) struct HeldBody {
    read: VecDeque<Result<Frame<Bytes>, String>>,
    /// The bytes of data in `read`.
    length: u64,
    rest: Option<BackendBody>,
}

impl HeldBody {
    /// Gives the response back after `delay`. With none, it never returns.
    pub(super) async fn hold(
        attempt: &mut AttemptGuard,
        by: AppliedFaultId,
        delay: Option<Duration>,
        info: &RequestInfo,
        response: Response<BackendBody>,
    ) -> Response<BackendBody> {
        let hold = attempt.hold(by, delay);
        let mut reader = ReplyReader::new(info, &response, attempt);
        let (head, body) = response.into_parts();
        let mut held = Self { read: VecDeque::new(), length: 0, rest: Some(body) };
        let read_on = async {
            while let Some(body) = held.rest.as_mut().filter(|_| held.length < LARGEST_HELD) {
                let frame = body.frame().await;
                let data = frame.iter().flatten().find_map(Frame::data_ref);
                reader.read(data, attempt);
                let length = data.map_or(0, Bytes::len) as u64;
                held.rest.take_if(|_| data.is_none());
                if delay.is_some() {
                    held.length += length;
                    held.read.extend(frame);
                }
            }
            pending().await
        };
        tokio::select! { biased; () = read_on => {} () = hold => {} }
        Response::from_parts(head, held.boxed_unsync())
    }
}

impl Body for HeldBody {
    type Data = Bytes;
    type Error = String;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, String>>> {
        match (self.read.pop_front(), &mut self.rest) {
            (None, Some(rest)) => Pin::new(rest).poll_frame(cx),
            (frame, _) => {
                let data = frame.iter().flatten().find_map(Frame::data_ref);
                self.length -= data.map_or(0, Bytes::len) as u64;
                Poll::Ready(frame)
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.read.is_empty() && self.rest.as_ref().is_none_or(Body::is_end_stream)
    }

    /// A length would leave no room for trailers, or for the upstream's own breaking off.
    fn size_hint(&self) -> SizeHint {
        let is_all_data = self.read.back().is_none_or(|it| it.as_ref().is_ok_and(Frame::is_data));
        let rest = self.rest.as_ref().map_or(Some(0), |rest| rest.size_hint().exact());
        let length = rest.filter(|_| is_all_data).map(|rest| rest + self.length);
        length.map(SizeHint::with_exact).unwrap_or_default()
    }
}
