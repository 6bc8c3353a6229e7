/// Each mistake is reported at the user's own token, and says what is valid.
#[test]
fn each_mistake_has_its_pinned_error() {
    trybuild::TestCases::new().compile_fail("tests/cases/*.rs");
}
