//! The library's source, held to the table of modules in `docs/development.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const GUIDE: &str = include_str!("../../../docs/development.md");
const SOURCE: &str = "../../chaos-test/src";

const PURE: [&str; 6] = ["plan", "protocol", "log", "inject", "judge", "report"];
const IMPURE: [&str; 13] = [
    "tokio",
    "hyper_util",
    "socket2",
    "wiremock",
    "std::net",
    "std::fs",
    "std::env",
    "std::process",
    "std::thread",
    "std::io::stdout",
    "std::io::stderr",
    "std::time::Instant",
    "SystemTime::now",
];
const ONLY_USERS: [(&str, &str); 2] = [("granit_parser", "scenario"), ("libtest_mimic", "suite")];

/// Each module, with those that it may use, directly or through another.
fn table() -> BTreeMap<&'static str, BTreeSet<&'static str>> {
    let rows = GUIDE.lines().skip_while(|line| !line.starts_with("| Module |")).skip(2);
    let mut table = BTreeMap::<_, BTreeSet<_>>::new();
    for row in rows.take_while(|line| line.starts_with('|')) {
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect();
        let mut allowed = BTreeSet::from([cells[1]]);
        for module in cells[3].split(", ").filter(|module| !module.is_empty()) {
            allowed.extend(table.get(module).expect("a row names only rows above it, so no cycle"));
        }
        table.insert(cells[1], allowed);
    }
    table
}

/// The files that are not tests, from the library's root.
fn files_below(path: &Path) -> Vec<PathBuf> {
    let whole = Path::new(SOURCE).join(path);
    match path.file_stem().and_then(|stem| stem.to_str()) {
        Some("tests" | "testing" | "fuzzing" | "bin" | "lib") => Vec::new(),
        _ if whole.is_dir() => (fs::read_dir(whole).unwrap())
            .flat_map(|entry| files_below(&path.join(entry.unwrap().file_name())))
            .collect(),
        _ => Vec::from_iter(path.extension().filter(|it| *it == "rs").map(|_| path.to_owned())),
    }
}

fn code_of(file: &Path) -> syn::File {
    syn::parse_file(&fs::read_to_string(Path::new(SOURCE).join(file)).unwrap()).unwrap()
}

/// Every path that is written outside tests, with each `use` spelt out.
#[derive(Default)]
struct Paths(BTreeSet<String>);

impl Paths {
    fn of(code: &syn::File) -> BTreeSet<String> {
        let mut paths = Self::default();
        syn::visit::visit_file(&mut paths, code);
        paths.0
    }

    fn add(&mut self, start: &str, tree: &syn::UseTree) {
        match tree {
            syn::UseTree::Path(it) => self.add(&format!("{start}{}::", it.ident), &it.tree),
            syn::UseTree::Group(it) => it.items.iter().for_each(|tree| self.add(start, tree)),
            syn::UseTree::Name(it) => _ = self.0.insert(format!("{start}{}", it.ident)),
            syn::UseTree::Rename(it) => _ = self.0.insert(format!("{start}{}", it.ident)),
            syn::UseTree::Glob(_) => _ = self.0.insert(format!("{start}*")),
        }
    }
}

impl syn::visit::Visit<'_> for Paths {
    fn visit_use_tree(&mut self, tree: &syn::UseTree) {
        self.add("", tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names: Vec<_> = path.segments.iter().map(|part| part.ident.to_string()).collect();
        if names.len() > 1 {
            self.0.insert(names.join("::"));
        }
        syn::visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            syn::visit::visit_item_mod(self, module);
        }
    }
}

fn is_within(path: &str, start: &str) -> bool {
    path.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

/// The paths in this file that break a rule.
fn offences(file: &Path, code: &syn::File, exports: &BTreeSet<String>) -> Vec<String> {
    let name = file.with_extension("");
    let parts: Vec<_> =
        name.iter().filter_map(|it| it.to_str()).filter(|it| *it != "mod").collect();
    let (module, table) = (parts[0], table());
    let allowed = table.get(module).unwrap_or_else(|| panic!("the table lacks `{module}`"));
    let up_to_the_root = "super::".repeat(parts.len());
    let breaks_the_table = |path: &str| {
        let inner = path.strip_prefix("crate::").or(path.strip_prefix(&up_to_the_root));
        inner.is_some_and(|inner| {
            let first = inner.split("::").next().unwrap();
            let export = exports.iter().find(|export| export.ends_with(&format!("::{first}")));
            let origin = export.filter(|_| !table.contains_key(first)).map_or(inner, |it| it);
            !allowed.iter().any(|start| is_within(origin, start))
        })
    };
    let is_impure =
        |path: &str| PURE.contains(&module) && IMPURE.iter().any(|start| is_within(path, start));
    let is_anothers =
        |path: &str| ONLY_USERS.iter().any(|(name, user)| is_within(path, name) && module != *user);
    let paths = Paths::of(code).into_iter();
    paths.filter(|path| breaks_the_table(path) || is_impure(path) || is_anothers(path)).collect()
}

/// Where the names at the library's root come from.
fn exports() -> BTreeSet<String> {
    let mut root = code_of(Path::new("lib.rs"));
    root.items.retain(|item| matches!(item, syn::Item::Use(_)));
    Paths::of(&root)
}

#[test]
fn each_module_uses_only_what_the_table_allows() {
    let (files, exports) = (files_below(Path::new("")), exports());
    assert!(files.contains(&PathBuf::from("plan/mod.rs")));
    let mut broken = Vec::new();
    for file in files {
        let paths = offences(&file, &code_of(&file), &exports);
        broken.extend(paths.iter().map(|path| format!("{} uses {path}", file.display())));
    }
    assert!(broken.is_empty(), "against docs/development.md:\n{}", broken.join("\n"));
}

#[test]
fn a_breach_is_found_however_it_is_written() {
    let exports = exports();
    for (file, code, expected) in [
        ("judge/a.rs", "use crate::{plan::Plan, proxy::Recorder};", "crate::proxy::Recorder"),
        ("judge/a.rs", "use crate::{Chaos, Fault};", "crate::Chaos"),
        ("judge/mod.rs", "fn f(_: super::run::Setup) {}", "super::run::Setup"),
        ("workload/a.rs", "use crate::{proxy::Recorder, tls::Tls};", "crate::proxy::Recorder"),
        ("log/a.rs", "use std::{fs, time::Duration};", "std::fs"),
        ("log/a.rs", "fn f() { SystemTime::now(); }", "SystemTime::now"),
        ("plan/a.rs", "use tokio::time; mod tests { use std::fs; }", "tokio::time"),
        ("cli/a.rs", "use granit_parser::Parser;", "granit_parser::Parser"),
    ] {
        let code = syn::parse_file(code).unwrap();
        assert_eq!(offences(Path::new(file), &code, &exports), [expected]);
    }
}
