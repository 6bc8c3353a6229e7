//! Writes the log that a client would leave. No other unit test builds a record itself.

use std::time::Duration;

use http::HeaderMap;
use serde_json::Value;

use crate::log::{
    AppliedFault, AppliedFaultId, Arrival, AttemptEvent, AttemptId, BodyDigest, Failure, Firing,
    Hint, Hold, HoldKind, Identity, KeptBody, KeptQuery, Layer, Log, Method, Moment, Origin, Reach,
    ReplyFacts, RequestFacts, RuleRecord, Token, WorkloadEnd,
};
use crate::plan::{
    Clock, Dialect, Fault, FaultKind, Match, Orphan, Plan, PlannedDependency, Provider,
    RequestView, RetryHint, Rule, SameCall, Transport,
};

pub(crate) fn unavailable() -> Fault {
    Fault::http_error(503)
}

pub(crate) fn throttled(wait: Duration) -> Fault {
    Fault::http_rate_limit(wait).hint(RetryHint::Millis)
}

/// A POST to the first dependency. `target` is a path, with or without a query.
pub(crate) fn request(target: &str) -> Request {
    Request { target: target.to_owned(), ..Request::default() }.dependency(0)
}

#[derive(Clone, Default)]
pub(crate) struct Request {
    target: String,
    headers: HeaderMap,
    body: String,
    broke_off: bool,
    same_call: SameCall,
    record: Record,
}

#[derive(Clone, Default)]
struct Record {
    request: RequestFacts,
    arrival: Arrival,
    watched: Vec<(usize, Match)>,
    reply: Option<ReplyFacts>,
    two_way: bool,
}

impl From<&str> for Request {
    fn from(target: &str) -> Self {
        request(target)
    }
}

impl From<&Request> for Request {
    fn from(request: &Request) -> Self {
        request.clone()
    }
}

impl Request {
    fn with(mut self, change: impl FnOnce(&mut Record)) -> Self {
        change(&mut self.record);
        self
    }

    pub(crate) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.append(name, value.parse().unwrap());
        self
    }

    pub(crate) fn key(self, key: &str) -> Self {
        self.header("idempotency-key", key)
    }

    pub(crate) fn body(self, body: &str) -> Self {
        Self { body: body.to_owned(), ..self }
    }

    /// The body is only the start of what the client meant to send.
    pub(crate) fn broke_off(self) -> Self {
        Self { broke_off: true, ..self }
    }

    pub(crate) fn same_call(self, same_call: SameCall) -> Self {
        Self { same_call, ..self }
    }

    pub(crate) fn dependency(self, index: usize) -> Self {
        self.with(|record| record.request.dependency = Some(index))
    }

    pub(crate) fn dialect(self, dialect: Dialect) -> Self {
        self.with(|record| record.request.dialect = dialect)
    }

    pub(crate) fn for_a_model(self) -> Self {
        self.dialect(Dialect::Model(Provider::OpenAi))
    }

    /// Its connection was accepted at that tick.
    pub(crate) fn connected(self, tick: u64) -> Self {
        self.with(|record| record.arrival.connected = Some(tick))
    }

    pub(crate) fn among_peers(self, peers: usize) -> Self {
        self.with(|record| record.arrival.peers = peers)
    }

    pub(crate) fn on_a_reused_connection(self) -> Self {
        self.with(|record| record.request.reused_connection = true)
    }

    pub(crate) fn over_http2(self) -> Self {
        self.with(|record| record.request.http2 = true)
    }

    /// How it matches the target of the check at that index.
    pub(crate) fn watched(self, check: usize, answer: Match) -> Self {
        self.with(|record| record.watched.push((check, answer)))
    }

    /// A JSON-RPC call with an id.
    pub(crate) fn rpc(self, method: &str) -> Self {
        self.dialect(Dialect::Mcp).with(|record| {
            record.request.content.rpc_method = Some(method.into());
            record.request.content.has_rpc_id = true;
        })
    }

    pub(crate) fn tool(self, name: &str) -> Self {
        self.rpc("tools/call").with(|record| record.request.content.tools.push(name.to_owned()))
    }

    pub(crate) fn session(self, id: &str) -> Self {
        self.with(|record| record.request.content.mcp_session = Some(Token::of(id)))
    }

    pub(crate) fn resumes_from(self, event: &str) -> Self {
        self.with(|record| record.request.content.resumes_from = Some(Token::of(event)))
    }

    pub(crate) fn estimated_tokens(self, count: u64) -> Self {
        self.with(|record| record.request.content.estimated_tokens = count)
    }

    pub(crate) fn compressed(self) -> Self {
        self.with(|record| record.request.content.compressed = true)
    }

    pub(crate) fn orphan(self, orphan: Orphan) -> Self {
        self.with(|record| record.request.content.orphan = Some(orphan))
    }

    pub(crate) fn leaking_an_error_page(self) -> Self {
        self.with(|record| record.request.content.leaks_error_page = true)
    }

    /// Its reply reports this usage.
    pub(crate) fn reported_tokens(self, count: u64) -> Self {
        self.with(|record| record.reply.get_or_insert_default().tokens = Some(count))
    }

    /// Its reply gets as far as this event.
    pub(crate) fn last_event(self, event: &str) -> Self {
        self.with(|record| {
            record.reply.get_or_insert_default().last_event_id = Some(Token::of(event))
        })
    }

    /// Its connection or stream carries something both ways.
    pub(crate) fn two_way(self) -> Self {
        self.with(|record| record.two_way = true)
    }

    pub(crate) fn facts(&self) -> RequestFacts {
        let mut facts = self.record.request.clone().with_headers(&self.headers);
        let mut digest = BodyDigest::new(&self.headers);
        digest.push(self.body.as_bytes());
        if !self.broke_off {
            digest.end();
        }
        let json: Option<Value> = digest.whole().and_then(|body| serde_json::from_slice(body).ok());
        let (path, query) = self.target.split_once('?').unwrap_or((&self.target, ""));
        let (method, headers, body) = ("POST", &self.headers, digest.kept());
        let view = RequestView { method, path, query, headers, body, json: json.as_ref() };
        let dependency = format!("{:?}", facts.dependency);
        facts.identity =
            Identity::of_request(&self.same_call, &dependency, facts.dialect, &view, &digest);
        (facts.method, facts.path) = (Method::Http(http::Method::POST), path.into());
        facts.query = KeptQuery(query.to_owned()).into();
        facts.body = match json {
            Some(_) => KeptBody::Json(self.body.as_bytes().into()),
            None if self.broke_off => KeptBody::Unread,
            None => KeptBody::NotJson,
        };
        facts.with_keys(&view, &self.same_call)
    }
}

/// The upstream's own status, or a fault that fails the attempt.
pub(crate) enum Answer {
    Upstream(u16),
    Injected(Fault),
}

impl From<u16> for Answer {
    fn from(status: u16) -> Self {
        Self::Upstream(status)
    }
}

impl From<Fault> for Answer {
    fn from(fault: Fault) -> Self {
        Self::Injected(fault)
    }
}

/// A run on the virtual clock, with the HTTP dependencies `api` and `llm` and the TCP one `db`.
#[derive(Clone)]
pub(crate) struct Script {
    pub(crate) plan: Plan,
    pub(crate) log: Log,
    pub(crate) now: Moment,
}

impl Script {
    pub(crate) fn new() -> Self {
        let dependencies =
            [("api", Transport::Http), ("llm", Transport::Http), ("db", Transport::Tcp)].map(
                |(name, transport)| PlannedDependency {
                    name: name.to_owned(),
                    transport,
                    host: None,
                    is_real: false,
                },
            );
        let plan =
            Plan { dependencies: dependencies.into(), clock: Clock::Virtual, ..Plan::default() };
        Self { plan, log: Log::default(), now: Moment::default() }
    }

    pub(crate) fn on(clock: Clock) -> Self {
        let mut script = Self::new();
        script.plan.clock = clock;
        script
    }

    pub(crate) fn wait(&mut self, time: Duration) -> &mut Self {
        self.now.at += time;
        self
    }

    pub(crate) fn tick(&mut self) -> Moment {
        self.now.tick += 1;
        self.now
    }

    pub(crate) fn begin(&mut self, request: impl Into<Request>) -> AttemptId {
        let request = request.into();
        let arrival = Arrival { began: self.tick(), ..request.record.arrival };
        let estimated_tokens = request.record.request.content.estimated_tokens;
        let id = self.log.attempts.begin(request.facts(), arrival, request.record.watched);
        if let Some(reply) = request.record.reply {
            self.report(id, AttemptEvent::ReplyRead(ReplyFacts { estimated_tokens, ..reply }));
        }
        self.report(id, AttemptEvent::TwoWay(request.record.two_way));
        id
    }

    pub(crate) fn report(&mut self, id: AttemptId, event: AttemptEvent) -> &mut Self {
        let next = Moment { tick: self.now.tick + 1, ..self.now };
        if self.log.apply(id, event, &|| next) && self.log.attempt(id).ended().is_some() {
            self.now = next;
        }
        self
    }

    pub(crate) fn end(&mut self, id: AttemptId, answer: impl Into<Answer>) -> &mut Self {
        let (status, reach, failure) = match answer.into() {
            Answer::Upstream(status @ ..400) => (Some(status), Reach::Accepted, None),
            Answer::Upstream(status) => {
                let failure = Failure::upstream_error(None);
                (Some(status), Reach::Refused, Some(failure))
            }
            Answer::Injected(fault) => {
                let (status, reach, hint) = on_the_wire(&fault);
                (status, reach, Some(Failure::injected(self.fire(id, fault), hint)))
            }
        };
        if let Some(status) = status {
            self.send_head(id, status);
        }
        self.report(id, AttemptEvent::Reached(reach));
        self.report(id, AttemptEvent::Finished { failure, client_left: false });
        self.report(id, AttemptEvent::Delivered)
    }

    pub(crate) fn send(
        &mut self,
        request: impl Into<Request>,
        answer: impl Into<Answer>,
    ) -> &mut Self {
        let id = self.begin(request);
        self.end(id, answer)
    }

    /// The request goes upstream, and has no answer yet.
    pub(crate) fn forward(&mut self, id: AttemptId) {
        self.report(id, AttemptEvent::Reached(Reach::Sent));
    }

    /// The client is sent a head, and no more yet.
    pub(crate) fn send_head(&mut self, id: AttemptId, status: u16) {
        self.report(id, AttemptEvent::Head { status, origin: Origin::Upstream, body_fault: None });
    }

    /// A fault starts to keep the client waiting.
    pub(crate) fn hold(&mut self, id: AttemptId, fault: Fault) {
        let (by, since) = (self.fire(id, fault), self.tick().tick);
        let kind = match self.log.attempt(id).request.dialect {
            Dialect::Tcp => HoldKind::Bytes { since, head_withheld: false },
            _ => HoldKind::Delay,
        };
        self.report(id, AttemptEvent::Held(Hold { by, kind }));
    }

    pub(crate) fn release(&mut self, id: AttemptId) {
        self.report(id, AttemptEvent::Released(Layer::Request));
        self.report(id, AttemptEvent::Released(Layer::Connection));
    }

    /// A request that meets `http_hang`.
    pub(crate) fn hang(&mut self, request: impl Into<Request>) -> AttemptId {
        let id = self.begin(request);
        self.hold(id, Fault::http_hang());
        id
    }

    /// The proxy sees that the client has gone.
    pub(crate) fn leave(&mut self, id: AttemptId) -> &mut Self {
        self.report(id, AttemptEvent::Dropped)
    }

    /// Ends the workload, and with it each attempt that is still open.
    pub(crate) fn finish(&mut self, end: WorkloadEnd) -> &mut Self {
        self.log.workload = Some((self.tick(), end));
        for id in (0..self.log.attempts.len()).map(AttemptId) {
            self.report(id, AttemptEvent::WorkloadEnded);
        }
        self
    }

    pub(crate) fn add_rule(&mut self, rule: Rule) -> usize {
        self.log.rules.push(RuleRecord { rule, matches: 0 });
        self.log.rules.len() - 1
    }

    /// The rule's next match, which it selects.
    pub(crate) fn select(
        &mut self,
        rule: usize,
        stage: usize,
        id: AttemptId,
        firing: Firing,
    ) -> AppliedFaultId {
        self.log.rules[rule].matches += 1;
        let occurrence = self.log.rules[rule].matches;
        self.log.add_applied_fault(AppliedFault {
            rule,
            occurrence,
            stage,
            attempt: Some(id),
            firing,
        })
    }

    /// Fires a fault, by a rule whose schedule is complete after any number of firings.
    pub(crate) fn fire(&mut self, id: AttemptId, fault: Fault) -> AppliedFaultId {
        let known = self.log.rules.iter().position(|record| record.rule.fault == fault);
        let rule = known.unwrap_or_else(|| self.add_rule(Rule::new(fault).schedule(1..)));
        self.select(rule, 0, id, Firing::Fired)
    }
}

fn on_the_wire(fault: &Fault) -> (Option<u16>, Reach, Option<Hint>) {
    match fault.kind {
        FaultKind::Error { status, .. } | FaultKind::ErrorPage { status, .. } => {
            (Some(status), Reach::NotSent, None)
        }
        FaultKind::RateLimit { retry_after: wait, hint } => {
            (Some(429), Reach::NotSent, Some(Hint { wait, as_date: hint == RetryHint::Date }))
        }
        FaultKind::MalformedJson => (Some(200), Reach::NotSent, None),
        FaultKind::TruncatedBody { .. } | FaultKind::Stream(_) => {
            (Some(200), Reach::Accepted, None)
        }
        FaultKind::LostResponse => (None, Reach::Accepted, None),
        _ => (None, Reach::NotSent, None),
    }
}
