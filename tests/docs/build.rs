//! Makes a module of each `rust` block. As doctests they would each be linked apart, and rustdoc
//! would drop their `#[test]` functions unrun.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=../../README.md");
    println!("cargo::rerun-if-changed=../../docs");
    let docs = fs::read_dir("../../docs").unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut modules = String::new();
    for page in pages.chain([PathBuf::from("../../README.md")]) {
        let name = page.file_stem().unwrap().to_string_lossy().to_lowercase().replace('-', "_");
        let text = fs::read_to_string(&page).unwrap();
        let mut lines = text.lines().zip(1..);
        while let Some((_, number)) = lines.find(|(line, _)| *line == "```rust") {
            let code: Vec<_> =
                lines.by_ref().map(|(line, _)| line).take_while(|line| *line != "```").collect();
            writeln!(modules, "mod {name}_line_{number} {{\n{}\n}}", code.join("\n")).unwrap();
        }
    }
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("examples.rs"), modules).unwrap();
}
