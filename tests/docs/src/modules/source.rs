//! Reads source files, and spells out the paths in their `use` items.

use std::fs;
use std::path::Path;

const LIBRARY: &str = "../../chaos-test/src";

/// The names from the crate's root down to a module.
pub type ModulePath = Vec<String>;

pub struct SourceFile {
    /// From the crate's `src`, such as `plan/mod.rs`.
    pub name: String,
    pub module: ModulePath,
    pub code: syn::File,
}

impl SourceFile {
    pub fn new(name: &str, text: &str) -> Self {
        let parts = name.trim_end_matches(".rs").split('/');
        let module =
            parts.filter(|part| !["mod", "lib"].contains(part)).map(String::from).collect();
        let code = syn::parse_file(text).unwrap_or_else(|error| panic!("{name}: {error}"));
        Self { name: name.to_owned(), module, code }
    }
}

/// The library's files that are not tests, in the order of their names.
pub fn library() -> Vec<SourceFile> {
    let mut files = files_below("");
    files.sort_by(|one, other| one.name.cmp(&other.name));
    assert!(files.iter().any(|file| file.name == "plan/mod.rs"));
    files
}

fn files_below(folder: &str) -> Vec<SourceFile> {
    let mut files = Vec::new();
    for entry in fs::read_dir(Path::new(LIBRARY).join(folder)).unwrap() {
        let path = entry.unwrap().path();
        let name = format!("{folder}{}", path.file_name().unwrap().display());
        match path.file_stem().and_then(|stem| stem.to_str()) {
            Some("tests" | "testing" | "fuzzing" | "bin") => {}
            _ if path.is_dir() => files.extend(files_below(&format!("{name}/"))),
            _ if name.ends_with(".rs") => {
                files.push(SourceFile::new(&name, &fs::read_to_string(path).unwrap()));
            }
            _ => {}
        }
    }
    files
}

/// `#[cfg(test)]` or `#[cfg(all(test, ..))]`.
pub fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    let lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.filter(|list| list.path.is_ident("cfg")).any(|list| {
        let condition = list.tokens.to_string().replace(' ', "");
        condition == "test" || condition.starts_with("all(test,")
    })
}

pub fn names_in(path: &syn::Path) -> Vec<String> {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

/// One leaf of a `use`.
pub struct Import {
    pub path: Vec<String>,
    /// The name that it brings into scope. A glob has none.
    pub name: Option<String>,
}

pub fn imports(tree: &syn::UseTree, prefix: &[String]) -> Vec<Import> {
    let below = |name: &syn::Ident| match name == "self" && !prefix.is_empty() {
        true => prefix.to_vec(),
        false => [prefix, &[name.to_string()]].concat(),
    };
    match tree {
        syn::UseTree::Path(it) => imports(&it.tree, &below(&it.ident)),
        syn::UseTree::Group(it) => it.items.iter().flat_map(|tree| imports(tree, prefix)).collect(),
        syn::UseTree::Name(it) => {
            vec![Import { path: below(&it.ident), name: below(&it.ident).pop() }]
        }
        syn::UseTree::Rename(it) => {
            vec![Import { path: below(&it.ident), name: Some(it.rename.to_string()) }]
        }
        syn::UseTree::Glob(_) => vec![Import { path: prefix.to_vec(), name: None }],
    }
}
