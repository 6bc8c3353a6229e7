//! Makes a module of each `rust` block. As doctests they would each be linked apart, and rustdoc
//! would drop their `#[test]` functions unrun.

mod blocks;

fn main() {
    let unrun = blocks::modules("rust,no_run").into_iter();
    let unrun: String = unrun.map(|module| format!("#[allow(dead_code)]\n{module}")).collect();
    blocks::write(blocks::modules("rust").concat() + &unrun);
}
