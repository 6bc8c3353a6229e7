//! Each top-level module may use only what the table in `docs/development.md` allows.

use std::collections::{BTreeMap, BTreeSet};

use super::source::{SourceFile, imports, library, names_in};

const GUIDE: &str = include_str!("../../../../docs/development.md");

const PURE: [&str; 7] = ["tolerances", "plan", "protocol", "log", "inject", "judge", "report"];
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

/// Every path that is written outside tests, with each `use` spelt out.
#[derive(Default)]
struct Paths(BTreeSet<String>);

impl Paths {
    fn of(code: &syn::File) -> BTreeSet<String> {
        let mut paths = Self::default();
        syn::visit::visit_file(&mut paths, code);
        paths.0
    }
}

impl syn::visit::Visit<'_> for Paths {
    fn visit_use_tree(&mut self, tree: &syn::UseTree) {
        for import in imports(tree, &[]) {
            let glob = if import.name.is_none() { "::*" } else { "" };
            self.0.insert(import.path.join("::") + glob);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = names_in(path);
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
fn offences(file: &SourceFile, exports: &BTreeSet<String>) -> Vec<String> {
    let Some(module) = file.module.first().map(String::as_str) else { return Vec::new() };
    let table = table();
    let allowed = table.get(module).unwrap_or_else(|| panic!("the table lacks `{module}`"));
    let up_to_the_root = "super::".repeat(file.module.len());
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
    let paths = Paths::of(&file.code).into_iter();
    paths.filter(|path| breaks_the_table(path) || is_impure(path) || is_anothers(path)).collect()
}

/// Where the names at the library's root come from.
fn exports() -> BTreeSet<String> {
    let mut root = library().into_iter().find(|file| file.name == "lib.rs").unwrap().code;
    root.items.retain(|item| matches!(item, syn::Item::Use(_)));
    Paths::of(&root)
}

#[test]
fn each_module_uses_only_what_the_table_allows() {
    let (mut broken, exports) = (Vec::new(), exports());
    for file in library() {
        let paths = offences(&file, &exports);
        broken.extend(paths.iter().map(|path| format!("{} uses {path}", file.name)));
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
        assert_eq!(offences(&SourceFile::new(file, code), &exports), [expected]);
    }
}
