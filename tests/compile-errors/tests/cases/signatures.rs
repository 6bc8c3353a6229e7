use chaos_test::{Chaos, chaos_test};

#[chaos_test]
async fn two_arguments(chaos: Chaos, url: String) {}

#[chaos_test]
async fn by_reference(chaos: &Chaos) {}

#[chaos_test]
fn generic<T>() {}

#[chaos_test]
#[test]
fn already_a_test() {}

#[chaos_test]
struct NotAFunction;

fn main() {}
