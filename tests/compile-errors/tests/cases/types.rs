// rustc drops a plain `#[test]` outside a test build, so each of these has a matrix.
use chaos_test::{Chaos, chaos_test};

#[chaos_test(matrix(seed = [1]))]
async fn wrong_argument(_url: String) {}

#[chaos_test(matrix(seed = [1]))]
fn wrong_return(_chaos: Chaos) -> bool {
    true
}

#[chaos_test(timeout = 30, matrix(seed = [1]))]
fn wrong_value() {}

fn main() {}
