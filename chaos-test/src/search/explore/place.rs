//! A call as a person would name it in a target.

use std::sync::Arc;

use crate::log::{AttemptId, AttemptRecord, Log, RequestFacts};
use crate::plan::{Dialect, Plan, Target};

/// Enough that no two calls of one run start with the same digits.
const FINGERPRINT_DIGITS: usize = 12;

/// Two targets for one call. Neither holds a query, a header, a body or a secret in the path.
#[derive(Debug, PartialEq)]
pub(super) struct Place {
    pub(super) exact: Target,
    /// With a `*` for each id in the path.
    pub(super) any_id: Target,
}

impl Place {
    pub(super) fn of(plan: &Plan, attempt: &AttemptRecord) -> Arc<Self> {
        let request = &attempt.request;
        let target = |path: &str| {
            let target = match request.dialect {
                Dialect::Future => return Target::call(path),
                Dialect::Tcp => Target::any(),
                // The path alone would name every tool too.
                Dialect::Mcp if request.content.tools.len() != 1 => {
                    route(request, path).fingerprint(fingerprint(attempt))
                }
                _ => route(request, path),
            };
            on_its_dependency(plan, request, target)
        };
        let path = match request.dialect {
            Dialect::Future => request.path.to_string(),
            _ => plan.redact.pattern(&request.path),
        };
        Arc::new(Self { exact: target(&path), any_id: target(&without_ids(request, &path)) })
    }
}

fn on_its_dependency(plan: &Plan, request: &RequestFacts, target: Target) -> Target {
    match plan.dependencies.len() {
        1 => target,
        _ => target.dependency(request.dependency_name(plan)),
    }
}

fn without_ids(request: &RequestFacts, path: &str) -> String {
    let fixed = request.fixed_segments();
    let parts = path.split('/').map(|it| if fixed.contains(&it) { it } else { "*" });
    parts.collect::<Vec<_>>().join("/")
}

/// The method and the path with any id, which can be matched before the body has come.
pub(super) fn by_head(plan: &Plan, attempt: &AttemptRecord) -> Target {
    let request = &attempt.request;
    let path = without_ids(request, &plan.redact.pattern(&request.path));
    on_its_dependency(plan, request, method_and_path(request, &path))
}

/// `METHOD /path`, or the tool.
pub(super) fn route(request: &RequestFacts, path: &str) -> Target {
    match (request.dialect, request.content.tools.as_slice()) {
        (Dialect::Mcp, [tool]) => or_any(Target::any().tool(tool)),
        _ => method_and_path(request, path),
    }
}

fn method_and_path(request: &RequestFacts, path: &str) -> Target {
    let path = path.replace(|c: char| "?[]".contains(c) || c.is_control(), "*");
    or_any(Target::new(format!("{} {path}", request.method)))
}

fn or_any(target: Target) -> Target {
    if target.validate().is_ok() { target } else { Target::any() }
}

pub(super) fn fingerprint(attempt: &AttemptRecord) -> String {
    attempt.request.identity.fingerprint.to_string()[..FINGERPRINT_DIGITS].to_owned()
}

/// Whether the target is sure to mean this attempt. Here `Target::any` takes in wrapped futures.
pub(super) fn is_named(plan: &Plan, log: &Log, id: AttemptId, target: &Target) -> bool {
    *target == Target::any() || log.rematch(plan, id, target).is_yes()
}
