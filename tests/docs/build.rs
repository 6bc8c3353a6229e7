//! Makes a module of each `rust` block. As doctests they would each be linked apart, and rustdoc
//! would drop their `#[test]` functions unrun.

mod blocks;

const IGNORED: &str = "\n#[ignore = \"it is only compiled\"]\n#[chaos_test(";

fn main() {
    let unrun = blocks::modules("rust,no_run").into_iter();
    let unrun: String = unrun
        .map(|module| {
            format!("#[allow(dead_code)]\n{}", module.replace("\n#[chaos_test(", IGNORED))
        })
        .collect();
    blocks::write(blocks::modules("rust").concat() + &unrun);
}
