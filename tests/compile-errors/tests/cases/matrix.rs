use chaos_test::chaos_test;

#[chaos_test(matrix = [1, 2])]
fn not_a_call() {}

#[chaos_test(matrix())]
fn no_axis() {}

#[chaos_test(matrix(seed = []))]
fn empty_axis() {}

#[chaos_test(matrix(seed = 1))]
fn not_a_list() {}

#[chaos_test(matrix(seeds = [1, 2]))]
fn unknown_axis() {}

#[chaos_test(matrix(seed = [a = 1, a = 2]))]
fn repeated_label() {}

#[chaos_test(matrix(target = ["/a/b", "/a-b"]))]
fn names_that_collide() {}

#[chaos_test(seed = 1, matrix(seed = [2, 3]))]
fn fixed_and_varied() {}

fn main() {}
