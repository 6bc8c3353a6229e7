//! Copies a request and its response into a recording that is being made.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, UPGRADE};
use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::{Body, Frame, SizeHint};

use crate::plan::Intercepted;
use crate::proxy::backend::{BackendBody, RequestBody, client_host};
use crate::recording::{CallCopy, Capture, Side};

/// Also keeps the request from asking for what a recording could not hold.
pub(super) fn request(capture: &Capture, request: &mut Request<RequestBody>) -> CallCopy {
    let headers = request.headers_mut();
    headers.remove(UPGRADE);
    // A coding that we cannot undo could hide a secret.
    if let Some(codings) = headers.get_mut(ACCEPT_ENCODING).filter(|it| *it != "identity") {
        let takes_gzip = codings.to_str().is_ok_and(|it| it.contains("gzip"));
        *codings = HeaderValue::from_static(if takes_gzip { "gzip" } else { "identity" });
    }
    let target = request.uri().path_and_query().map_or("/", |it| it.as_str());
    let (url, proxy) = match request.extensions().get() {
        Some(Intercepted(origin)) => (format!("{origin}{target}"), None),
        None => (target.to_owned(), client_host(request)),
    };
    let copy = capture.begin(request.method().as_str(), url, request.headers(), proxy);
    let source = std::mem::take(request.body_mut());
    *request.body_mut() = Copied { source, copy: copy.clone(), side: Side::Request }.boxed_unsync();
    copy
}

pub(super) fn response(copy: CallCopy, response: Response<BackendBody>) -> Response<BackendBody> {
    copy.respond(response.status().as_u16(), response.headers());
    if response.body().is_end_stream() {
        copy.end(Side::Response);
    }
    response.map(|source| Copied { source, copy, side: Side::Response }.boxed_unsync())
}

struct Copied<E> {
    source: UnsyncBoxBody<Bytes, E>,
    copy: CallCopy,
    side: Side,
}

impl<E> Body for Copied<E> {
    type Data = Bytes;
    type Error = E;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, E>>> {
        let frame = ready!(Pin::new(&mut self.source).poll_frame(cx));
        match &frame {
            Some(Ok(frame)) => {
                if let Some(data) = frame.data_ref() {
                    self.copy.append(self.side, data);
                }
                if let Some(trailers) = frame.trailers_ref() {
                    self.copy.trailers(self.side, trailers);
                }
            }
            Some(Err(_)) => self.copy.discard(),
            None => {}
        }
        if frame.is_none() || self.source.is_end_stream() {
            self.copy.end(self.side);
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
