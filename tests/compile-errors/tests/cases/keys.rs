use chaos_test::chaos_test;

#[chaos_test(falut = Fault::http_reset())]
fn unknown_key() {}

#[chaos_test(seed = 1, seed = 2)]
fn repeated_key() {}

#[chaos_test(dry_run)]
fn no_value() {}

#[chaos_test(seed = 1 dry_run = true)]
fn no_comma() {}

#[chaos_test("GET /")]
fn no_key() {}

fn main() {}
