//! The code blocks of the README and the docs, for build scripts.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// Each block that is marked so, as a module that is named for its page and line.
pub fn modules(mark: &str) -> Vec<String> {
    println!("cargo::rerun-if-changed=../../README.md");
    println!("cargo::rerun-if-changed=../../docs");
    let docs = fs::read_dir("../../docs").unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut modules = Vec::new();
    for page in pages.chain([PathBuf::from("../../README.md")]) {
        let name = page.file_stem().unwrap().to_string_lossy().to_lowercase().replace('-', "_");
        let text = fs::read_to_string(&page).unwrap();
        let mut lines = text.lines().zip(1..);
        while let Some((_, number)) = lines.find(|(line, _)| line.strip_prefix("```") == Some(mark))
        {
            let code: Vec<_> =
                lines.by_ref().map(|(line, _)| line).take_while(|line| *line != "```").collect();
            modules.push(format!("mod {name}_line_{number} {{\n{}\n}}\n", code.join("\n")));
        }
    }
    assert!(!modules.is_empty(), "no block is marked `{mark}`");
    modules
}

pub fn write(code: String) {
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("examples.rs"), code).unwrap();
}
