//! `gives_up_with` on a function. Commands are in the command line's tests.

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, virtually};

#[test]
fn a_functions_error_is_exit_code_1_and_never_a_crash() -> anyhow::Result<()> {
    let run = |expect| {
        virtually().fault(Fault::http_reset()).expect(expect).run(Policy::attempts(1).workload())
    };
    run(Expect::gives_up().no_crash().gives_up_with([1, 2]))?.assert();
    assert_findings(&run(Expect::gives_up().gives_up_with([2]))?, &[Reason::WorkloadCrashed]);
    for codes in [vec![], vec![0], vec![256]] {
        let error = run(Expect::gives_up().gives_up_with(codes)).unwrap_err();
        crate::assert_says(error, "gives_up_with");
    }
    Ok(())
}
