//! Finds the file that defines a name, through imports, re-exports and globs.

use std::collections::{BTreeMap, BTreeSet};

use syn::visit::{self, Visit};

use super::source::{Import, ModulePath, SourceFile, imports, is_for_tests, names_in};

/// A type, function, trait or constant, by where it is defined.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    pub module: ModulePath,
    pub name: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Meaning {
    Module(ModulePath),
    /// With the associated name that follows it in the path, as `new` in `Plan::new`.
    Item(Item, Option<String>),
}

/// A function or constant in an `impl Type`.
pub struct Member {
    pub name: String,
    /// The module of the `impl`, and the type as it is written there.
    pub module: ModulePath,
    written_type: Vec<String>,
    /// How many arguments follow `self`, if it is a method.
    pub arguments: Option<usize>,
    /// The module within which it can be used.
    pub visible_in: ModulePath,
}

#[derive(Default)]
struct Scope {
    file: usize,
    items: BTreeSet<String>,
    imports: Vec<Import>,
}

#[derive(Default)]
pub struct Index {
    scopes: BTreeMap<ModulePath, Scope>,
    pub members: Vec<Member>,
}

impl Index {
    pub fn of(files: &[SourceFile]) -> Self {
        let mut index = Self::default();
        for (file, source) in files.iter().enumerate() {
            let mut reader = Reader { index: &mut index, file, module: source.module.clone() };
            reader.read(&source.code.items);
        }
        index
    }

    pub fn file_of(&self, module: &ModulePath) -> usize {
        self.scopes[module].file
    }

    /// The crate's own items that a path may mean, each with the associated name that follows it.
    pub fn resolve(&self, from: &ModulePath, path: &[String]) -> Vec<(Item, Option<String>)> {
        let item = |meaning| match meaning {
            Meaning::Item(item, member) => Some((item, member)),
            Meaning::Module(_) => None,
        };
        self.follow(from, path, &mut Vec::new()).into_iter().filter_map(item).collect()
    }

    pub fn owner(&self, member: &Member) -> Option<Item> {
        self.resolve(&member.module, &member.written_type).pop().map(|(item, _)| item)
    }

    /// `open` holds the look-ups in progress, since globs can import each other.
    fn follow(&self, from: &ModulePath, path: &[String], open: &mut Vec<Item>) -> Vec<Meaning> {
        let mut meanings = vec![Meaning::Module(from.clone())];
        for (place, name) in path.iter().enumerate() {
            let step = |meaning| match (meaning, name.as_str()) {
                (Meaning::Item(item, member), _) => {
                    vec![Meaning::Item(item, member.or(Some(name.clone())))]
                }
                (_, "crate") => vec![Meaning::Module(Vec::new())],
                (module, "self") => vec![module],
                (Meaning::Module(module), "super") => {
                    Vec::from_iter(module.split_last().map(|(_, up)| Meaning::Module(up.to_vec())))
                }
                (Meaning::Module(module), _) => {
                    let item = Item { module, name: name.clone() };
                    let found = self.look_up(&item, open);
                    // A name that is asked of a module and not found there comes from a macro.
                    let scope = self.scopes.get(&item.module).filter(|_| place > 0);
                    let names = |import: &Import| import.name.as_ref() == Some(name);
                    match scope.is_some_and(|it| found.is_empty() && !it.imports.iter().any(names))
                    {
                        true => vec![Meaning::Item(item, None)],
                        false => found,
                    }
                }
            };
            meanings = meanings.into_iter().flat_map(step).collect();
        }
        meanings
    }

    fn look_up(&self, wanted: &Item, open: &mut Vec<Item>) -> Vec<Meaning> {
        let Item { module, name } = wanted;
        let mut found = Vec::new();
        let child = [&module[..], std::slice::from_ref(name)].concat();
        if self.scopes.contains_key(&child) {
            found.push(Meaning::Module(child));
        }
        let Some(scope) = self.scopes.get(module) else { return found };
        if scope.items.contains(name) {
            found.push(Meaning::Item(wanted.clone(), None));
        }
        if open.contains(wanted) {
            return found;
        }
        open.push(wanted.clone());
        let named = scope.imports.iter().filter(|import| import.name.as_ref() == Some(name));
        let is_shadowed = !found.is_empty() || named.clone().next().is_some();
        for import in named {
            found.extend(self.follow(module, &import.path, open));
        }
        for glob in scope.imports.iter().filter(|import| import.name.is_none() && !is_shadowed) {
            for meaning in self.follow(module, &glob.path, open) {
                if let Meaning::Module(module) = meaning {
                    found.extend(self.look_up(&Item { module, name: name.clone() }, open));
                }
            }
        }
        open.pop();
        found
    }
}

/// Adds one module's names to the index. What a function's body declares counts as the module's.
struct Reader<'a> {
    index: &'a mut Index,
    file: usize,
    module: ModulePath,
}

impl Reader<'_> {
    fn read(&mut self, items: &[syn::Item]) {
        self.scope().file = self.file;
        for item in items {
            self.visit_item(item);
        }
    }

    fn scope(&mut self) -> &mut Scope {
        self.index.scopes.entry(self.module.clone()).or_default()
    }

    fn visible_in(&self, visibility: &syn::Visibility) -> ModulePath {
        let mut module = self.module.clone();
        match visibility {
            syn::Visibility::Inherited => {}
            syn::Visibility::Public(_) => module.clear(),
            syn::Visibility::Restricted(restricted) => {
                for name in names_in(&restricted.path) {
                    match name.as_str() {
                        "crate" => module.clear(),
                        "super" => drop(module.pop()),
                        "self" => {}
                        _ => module.push(name),
                    }
                }
            }
        }
        module
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_item(&mut self, item: &syn::Item) {
        let name = match item {
            syn::Item::Const(it) => Some(&it.ident),
            syn::Item::Enum(it) => Some(&it.ident),
            syn::Item::Fn(it) => Some(&it.sig.ident),
            syn::Item::Macro(it) => it.ident.as_ref(),
            syn::Item::Static(it) => Some(&it.ident),
            syn::Item::Struct(it) => Some(&it.ident),
            syn::Item::Trait(it) => Some(&it.ident),
            syn::Item::Type(it) => Some(&it.ident),
            _ => None,
        };
        self.scope().items.extend(name.map(ToString::to_string));
        visit::visit_item(self, item);
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.scope().imports.extend(imports(&item.tree, &[]));
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if let Some((_, items)) = item.content.as_ref().filter(|_| !is_for_tests(&item.attrs)) {
            self.module.push(item.ident.to_string());
            self.read(items);
            self.module.pop();
        }
    }

    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        visit::visit_item_impl(self, block);
        let (syn::Type::Path(owner), None) = (&*block.self_ty, &block.trait_) else { return };
        for item in &block.items {
            let (name, visibility, arguments) = match item {
                syn::ImplItem::Const(it) => (&it.ident, &it.vis, None),
                syn::ImplItem::Fn(it) => {
                    (&it.sig.ident, &it.vis, it.sig.receiver().map(|_| it.sig.inputs.len() - 1))
                }
                _ => continue,
            };
            let member = Member {
                name: name.to_string(),
                module: self.module.clone(),
                written_type: names_in(&owner.path),
                arguments,
                visible_in: self.visible_in(visibility),
            };
            self.index.members.push(member);
        }
    }
}
