use crate::support::{Ran, Sandbox};

fn estimate(label: &str, flags: &str) -> Ran {
    Sandbox::new().run(&Vec::from_iter(["estimate", label].into_iter().chain(flags.split(' '))))
}

#[test]
fn amounts_are_exact() {
    let flags = "--fault rate_limit_storm --retries 3 --calls 1 --cost-per-call-usd 0.04";
    let ran = estimate("no/such \"file\"", flags).exits(0);
    let ran = ran.says("\"baseline_usd\": 0.04,\n  \"extra_usd\": 0.12,\n  \"total_usd\": 0.16,");
    assert_eq!(ran.json()["scenario"], "no/such \"file\"");
    assert_eq!(ran.json()["fault"], "rate_limit_storm");

    let flags = "--fault http_error --retries 2 --calls 3 --cost-per-call-usd 0.1";
    estimate("x", flags)
        .says("\"baseline_usd\": 0.3,\n  \"extra_usd\": 0.6,\n  \"total_usd\": 0.9,");
}

#[test]
fn bad_input_exits_2() {
    for price in ["-0.04", "NaN", "inf", "-inf"] {
        let flags = format!("--fault http_error --cost-per-call-usd {price}");
        estimate("x", &flags).exits(2).complains("finite and not negative");
    }
    estimate("x", "--fault meteor --cost-per-call-usd 1").exits(2).complains("no such fault");
    estimate("x", "--fault cascade --retries -1 --cost-per-call-usd 1")
        .exits(2)
        .complains("--retries");
    let huge = format!("--fault cascade --retries {0} --calls {0} --cost-per-call-usd 9", u64::MAX);
    estimate("x", &huge).exits(2).complains("too large");
}
