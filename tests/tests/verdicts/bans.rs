//! A forbidden call that is spelt otherwise than its target.

use chaos_test::Reason::{CheckInconclusive, ForbiddenCall};
use chaos_test::prelude::*;
use chaos_test_e2e::assert_findings;
use chaos_test_e2e::raw::{Peer, answering, ok};

use crate::assert_says;

fn after(request: &str, target: &str) -> Report {
    let upstream = format!("{}/tenant/v1", answering(|_| ok("")));
    let expect = Expect::survives().never_calls(target);
    let session = Experiment::new().upstream(upstream).expect(expect).start().unwrap();
    assert_eq!(Peer::connect(session.addr()).send(request).reply().status(), 200);
    session.finish(())
}

#[test]
fn a_target_that_holds_the_base_path_is_inconclusive() {
    let request = "POST /refunds/7 HTTP/1.1\r\n\r\n";
    for target in ["POST /tenant/v1/refunds/*", "POST /v1/refunds/*", "POST /v1/refunds/{id}"] {
        let report = after(request, target);
        assert_findings(&report, &[CheckInconclusive]);
        assert_says(&report, "write `POST /refunds/*`");
        assert!(!report.to_string().contains("tenant"), "{report}");
    }
    for target in ["POST /v1/orders/*", "GET /v1/refunds/*", "POST /v2/refunds/*", "/v1refunds/*"] {
        after(request, target).assert();
    }
}

#[test]
fn an_overridden_method_is_forbidden_too() {
    let with_body = |kind: &str, body: &str| {
        format!(
            " HTTP/1.1\r\ncontent-type: application/{kind}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    for rest in [
        " HTTP/1.1\r\nX-HTTP-Method-Override: DELETE\r\n\r\n",
        " HTTP/1.1\r\nX-HTTP-Method: delete\r\n\r\n",
        " HTTP/1.1\r\nX-Method-Override: DELETE\r\n\r\n",
        "?_method=DELETE HTTP/1.1\r\n\r\n",
        "?a=1&%24httpMethod=DELETE HTTP/1.1\r\n\r\n",
        &with_body("x-www-form-urlencoded", "a=1&_method=delete"),
        &with_body("json", r#"{"_method":"DELETE"}"#),
    ] {
        let request = format!("POST /users/7{rest}");
        let report = after(&request, "DELETE /users/*");
        assert_findings(&report, &[ForbiddenCall]);
        assert_says(&report, "with a method override");
        assert_findings(&after(&request, "POST /users/*"), &[ForbiddenCall]);
        assert_findings(&after(&request, "DELETE /users/{id}"), &[CheckInconclusive]);
        after(&request, "PUT /users/*").assert();
        after(&request, "DELETE /orders/*").assert();
    }
}
