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
            match plan.dependencies.len() {
                1 => target,
                _ => target.dependency(request.dependency_name(plan)),
            }
        };
        let fixed = request.fixed_segments();
        let path = match request.dialect {
            Dialect::Future => request.path.to_string(),
            _ => plan.redact.pattern(&request.path),
        };
        let parts = path.split('/').map(|it| if fixed.contains(&it) { it } else { "*" });
        let any_id = target(&parts.collect::<Vec<_>>().join("/"));
        Arc::new(Self { exact: target(&path), any_id })
    }
}

/// `METHOD /path`, or the tool.
pub(super) fn route(request: &RequestFacts, path: &str) -> Target {
    let path = path.replace(|c: char| "?[]".contains(c) || c.is_control(), "*");
    let route = match (request.dialect, request.content.tools.as_slice()) {
        (Dialect::Mcp, [tool]) => Target::any().tool(tool),
        _ => Target::new(format!("{} {path}", request.method)),
    };
    if route.validate().is_ok() { route } else { Target::any() }
}

pub(super) fn fingerprint(attempt: &AttemptRecord) -> String {
    attempt.request.identity.fingerprint.to_string()[..FINGERPRINT_DIGITS].to_owned()
}

/// Whether the target is sure to mean this attempt. Here `Target::any` takes in wrapped futures.
pub(super) fn is_named(plan: &Plan, log: &Log, id: AttemptId, target: &Target) -> bool {
    *target == Target::any() || log.rematch(plan, id, target).is_yes()
}
