//! The latest reply on each route, for the faults that give one again.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::Response;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, SizeHint};

use super::BackendBody;
use crate::lock::lock;
use crate::log::Token;
use crate::protocol::sse;
use crate::protocol::transform::media_type;

const LARGEST_KEPT: usize = 4 * 1024 * 1024;
/// The route that has gone longest without a reply makes room for a new one.
const MOST_ROUTES: usize = 64;

/// The oldest comes first.
#[derive(Default)]
pub(in crate::proxy) struct PreviousReplies(Mutex<VecDeque<(Token, SharedCopy)>>);

type SharedCopy = Arc<Mutex<ReplyCopy>>;

struct ReplyCopy {
    /// Its body is None once it is too large.
    response: Response<Option<Vec<u8>>>,
    is_whole: bool,
}

impl PreviousReplies {
    /// Copies a successful reply as it passes.
    pub(in crate::proxy) fn keep(
        &self,
        route: Token,
        response: Response<BackendBody>,
    ) -> Response<BackendBody> {
        if !response.status().is_success() {
            return response;
        }
        let (head, source) = response.into_parts();
        let response = Response::from_parts(head.clone(), Some(Vec::new()));
        let copy = Arc::new(Mutex::new(ReplyCopy { response, is_whole: source.is_end_stream() }));
        let mut replies = lock(&self.0);
        replies.retain(|(other, _)| *other != route);
        replies.push_back((route, Arc::clone(&copy)));
        if replies.len() > MOST_ROUTES {
            replies.pop_front();
        }
        Response::from_parts(head, CopiedBody { source, copy }.boxed_unsync())
    }

    /// A stream counts as far as it has come, since its client may have left at the last event.
    pub(in crate::proxy) fn get(&self, route: Token) -> Result<Response<Bytes>, &'static str> {
        let replies = lock(&self.0);
        let found = replies.iter().find(|(other, _)| *other == route);
        let copy = lock(&found.ok_or("the route has had no reply since the rule began")?.1);
        let is_a_stream = media_type(copy.response.headers()) == sse::MEDIA_TYPE;
        let (head, body) = copy.response.clone().into_parts();
        match body {
            None => Err("the route's previous reply is larger than 4 MiB"),
            Some(_) if !(copy.is_whole || is_a_stream) => {
                Err("the route's previous reply has not ended")
            }
            Some(body) => Ok(Response::from_parts(head, body.into())),
        }
    }
}

struct CopiedBody {
    source: BackendBody,
    copy: SharedCopy,
}

impl Body for CopiedBody {
    type Data = Bytes;
    type Error = String;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, String>>> {
        let frame = ready!(Pin::new(&mut self.source).poll_frame(cx));
        let mut copy = lock(&self.copy);
        copy.is_whole = frame.is_none() || self.source.is_end_stream();
        let body = copy.response.body_mut();
        if let Some((kept, data)) =
            body.as_mut().zip(frame.iter().flatten().find_map(Frame::data_ref))
        {
            kept.extend_from_slice(data);
            body.take_if(|kept| kept.len() > LARGEST_KEPT);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.source.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.source.size_hint()
    }
}
