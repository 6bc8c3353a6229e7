//! `never_calls` does not pass on a target that was meant to match.

use crate::support::Sandbox;

fn forbidding(target: &str, path: &str) -> Sandbox {
    Sandbox::of(format!(
        "workload: {{ command: [bash, agent.sh, 1, '{path}'] }}\nexpect: {{ never_calls: '{target}' }}"
    ))
}

#[test]
fn a_near_miss_is_inconclusive_and_gives_a_target_that_matches() {
    for (target, written) in [
        ("POST /refunds/{id}", "POST /refunds/*"),
        ("POST /refunds/:id", "POST /refunds/*"),
        ("POST /refunds/<id>", "POST /refunds/*"),
        ("POST /refunds/.*", "POST /refunds/*"),
        ("ANY /refunds/*", "/refunds/*"),
        ("POST|PUT /refunds/*", "POST /refunds/*"),
        ("PSOT /refunds/*", "POST /refunds/*"),
        ("POST /refunds/a%20b", "POST /refunds/a b"),
        ("POST /refunds/a b/", "POST /refunds/a b"),
    ] {
        let sandbox = forbidding(target, "/refunds/a%20b");
        sandbox.run(&["run", "s.yaml"]).exits(1).says(&format!("write `{written}`"));
        let report = sandbox.report();
        assert_eq!(report["reason_code"], "CHECK_INCONCLUSIVE");
        assert_eq!(report["containment"]["contained"], false);
        forbidding(written, "/refunds/a%20b").run(&["run", "s.yaml"]).says("FORBIDDEN_CALL");
    }
}

#[test]
fn a_request_that_is_not_near_passes() {
    for target in ["POST /refunds/*", "PUT /refunds", "POST /orders/{id}"] {
        forbidding(target, "/refunds").run(&["run", "s.yaml"]).exits(0);
    }
}

#[test]
fn a_near_miss_in_one_run_keeps_an_exploration_from_passing() {
    let scenario = "workload: { command: [sh, -c, 'bash agent.sh 1 /a && \
                    { bash agent.sh 1 /b || { bash agent.sh 1 /refunds/7; false; }; }'] }\n\
                    explore: { faults: [{ type: http_error, status_code: 503 }] }\n\
                    expect: { never_calls: 'POST /refunds/{id}' }";
    let ran = Sandbox::of(scenario).run(&["explore", "s.yaml"]).exits(1);
    ran.says("CHECK_INCONCLUSIVE").says("write `POST /refunds/*`");
}
