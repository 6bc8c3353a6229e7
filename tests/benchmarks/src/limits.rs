//! How soon a scenario file that passes a limit is refused.

use crate::measure::{Targets, interleaved, seconds};
use crate::programs::chaos_test;

fn too_much() -> [(&'static str, String); 6] {
    let level = |n: u32| format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let axis = |n: u32| format!("  params.{n}: [1, 2]\n");
    [
        ("size", "#".repeat(50 << 20)),
        ("nesting", format!("params: {}", "[".repeat(1_000_000))),
        ("aliases", format!("x-0: &a0 a\n{}", (1..40).map(level).collect::<String>())),
        ("values on one line", format!("params: [{}]", "a,".repeat(500_000))),
        ("keys", (0..30_000).map(|n| format!("key_{n}: some longer value\n")).collect()),
        ("matrix cells", format!("matrix:\n{}", (0..99).map(axis).collect::<String>())),
    ]
}

pub fn run(targets: &mut Targets) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("too_much.yaml");
    let refuse = || {
        let output = chaos_test().arg("validate").arg(&file).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("the limit of"), "{output:?}");
    };
    for (name, text) in too_much() {
        std::fs::write(&file, text).unwrap();
        let [took] = interleaved(5, [&mut || seconds(refuse)]);
        targets.report(took <= 1.0, format!("{name}: refused in {took:.2} s (target: 1 s)"));
    }
}
