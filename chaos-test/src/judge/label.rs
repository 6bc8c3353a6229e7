//! A request in words, for findings and timelines alike.

use super::redact::{printable, shortened};
use crate::log::AttemptRecord;
use crate::plan::{Dialect, Plan};

const LONGEST_PATH: usize = 60;

/// `GET /customer/7`, with the dependency's name where there are several.
pub(crate) fn request_label(plan: &Plan, attempt: &AttemptRecord) -> String {
    let request = &attempt.request;
    let path = shortened(request.shown_path(plan), LONGEST_PATH);
    let mut label = match request.dialect {
        Dialect::Tcp => "connection".to_owned(),
        Dialect::Future => format!("call {path}"),
        _ if request.is_over_stdio() => "stdio".to_owned(),
        _ => format!("{} {path}", request.method),
    };
    let content = &request.content;
    for detail in
        content.rpc_method.as_deref().into_iter().chain(content.tools.iter().map(String::as_str))
    {
        label = format!("{label} {detail}");
    }
    let name = request.dependency_name(plan);
    let named = plan.dependencies.len() > 1 && !name.is_empty();
    printable(&if named { format!("{name}: {label}") } else { label })
}
