//! Which other files a file needs: those that define what it names, and the methods that it calls.
//!
//! A re-export alone is no need. An `impl Type` needs the type's file, and a call of one of its
//! methods needs the file of that `impl`. No types are inferred here, so a call on anything but
//! `self` counts only where its name, arguments and visibility leave one method.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::visit::{self, Visit};

use super::index::{Index, Item, Member};
use super::source::{ModulePath, SourceFile, imports, is_for_tests, names_in};

/// The files that are needed, by their places in the list, each with one name that it gives.
pub type Needs = BTreeMap<usize, String>;

/// Methods of std that are called everywhere, so that a call says nothing about ours of that name.
const COMMON_METHODS: &str = "all any as_str clear contains count end extend filter find finish first \
    flush get insert is_empty iter join keys last len lines lock map max min next parse pop push \
    read remove send split start take values write";

pub fn needs_of(file: &SourceFile, index: &Index) -> Needs {
    let mut finder = Finder {
        index,
        module: file.module.clone(),
        own_type: None,
        named: BTreeSet::new(),
        calls: Vec::new(),
        needs: Needs::new(),
    };
    finder.visit_file(&file.code);
    for call in std::mem::take(&mut finder.calls) {
        finder.guess_method(&call);
    }
    finder.needs.remove(&index.file_of(&file.module));
    finder.needs
}

/// A method call whose receiver has no known type.
struct Call {
    name: String,
    /// Unknown inside a macro.
    arguments: Option<usize>,
}

struct Finder<'a> {
    index: &'a Index,
    module: ModulePath,
    /// What `Self` is.
    own_type: Option<Item>,
    named: BTreeSet<Item>,
    calls: Vec<Call>,
    needs: Needs,
}

impl Finder<'_> {
    fn need(&mut self, module: &ModulePath, name: String) {
        self.needs.entry(self.index.file_of(module)).or_insert(name);
    }

    fn path(&mut self, path: &[String]) {
        let found = match (path, &self.own_type) {
            ([first, member, ..], Some(own)) if first == "Self" => {
                vec![(own.clone(), Some(member.clone()))]
            }
            _ => self.index.resolve(&self.module, path),
        };
        for (item, member) in found {
            self.need(&item.module, item.name.clone());
            if let Some(name) = member {
                self.member(&item, &name);
            }
            self.named.insert(item);
        }
    }

    fn member(&mut self, owner: &Item, name: &str) {
        let index = self.index;
        for member in index.members.iter().filter(|member| member.name == name) {
            if index.owner(member).as_ref() == Some(owner) {
                self.need(&member.module, format!("{}::{name}", owner.name));
            }
        }
    }

    fn call(&mut self, is_on_self: bool, name: String, arguments: Option<usize>) {
        match self.own_type.clone().filter(|_| is_on_self) {
            Some(own) => self.member(&own, &name),
            None if COMMON_METHODS.split(' ').any(|common| common == name) => {}
            None => self.calls.push(Call { name, arguments }),
        }
    }

    /// Only for an `impl` away from its type. Other methods are too easily taken for std's, and
    /// their file is needed through whatever gave the value.
    fn guess_method(&mut self, call: &Call) {
        let index = self.index;
        let fits = |member: &&Member| {
            member.name == call.name
                && member.arguments.is_some_and(|own| call.arguments.is_none_or(|n| n == own))
                && self.module.starts_with(&member.visible_in)
        };
        let with_owner = |member| Some((member, index.owner(member)?));
        let all: Vec<_> = index.members.iter().filter(fits).filter_map(with_owner).collect();
        let named: Vec<_> = all.iter().filter(|(_, owner)| self.named.contains(owner)).collect();
        let (member, owner) = match (&named[..], &all[..]) {
            ([only], _) => *only,
            ([], [only]) if only.0.module.first() == self.module.first() => only,
            _ => return,
        };
        if member.module != owner.module {
            self.need(&member.module, format!("{}::{}", owner.name, member.name));
        }
    }

    /// A macro's input need not parse, so its paths and calls are picked from the tokens.
    fn tokens(&mut self, stream: TokenStream) {
        let tokens: Vec<_> = stream.into_iter().collect();
        let is = |token: &TokenTree, c| matches!(token, TokenTree::Punct(it) if it.as_char() == c);
        let mut path = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            match (&tokens[..at], token, &tokens[at + 1..]) {
                (_, TokenTree::Group(group), _) => self.tokens(group.stream()),
                ([.., receiver, dot], TokenTree::Ident(name), after)
                    if is(dot, '.') && !is(receiver, '.') =>
                {
                    if let [TokenTree::Group(arguments), ..] = after
                        && arguments.delimiter() == Delimiter::Parenthesis
                    {
                        self.call(receiver.to_string() == "self", name.to_string(), None);
                    }
                }
                (_, TokenTree::Ident(name), after) => {
                    path.push(name.to_string());
                    if !matches!(after, [a, b, TokenTree::Ident(_), ..] if is(a, ':') && is(b, ':'))
                    {
                        self.path(&std::mem::take(&mut path));
                    }
                }
                _ => {}
            }
        }
    }
}

impl Visit<'_> for Finder<'_> {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if matches!(item.vis, syn::Visibility::Inherited) && !is_for_tests(&item.attrs) {
            for import in imports(&item.tree, &[]) {
                self.path(&import.path);
            }
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.path(&names_in(path));
        visit::visit_path(self, path);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        let is_on_self = matches!(&*call.receiver, syn::Expr::Path(it) if it.path.is_ident("self"));
        self.call(is_on_self, call.method.to_string(), Some(call.args.len()));
        visit::visit_expr_method_call(self, call);
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        self.path(&names_in(&invocation.path));
        self.tokens(invocation.tokens.clone());
    }

    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        let own = match &*block.self_ty {
            syn::Type::Path(it) => self.index.resolve(&self.module, &names_in(&it.path)).pop(),
            _ => None,
        };
        let outer = std::mem::replace(&mut self.own_type, own.map(|(item, _)| item));
        if !is_for_tests(&block.attrs) {
            visit::visit_item_impl(self, block);
        }
        self.own_type = outer;
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.content.is_some() && !is_for_tests(&item.attrs) {
            self.module.push(item.ident.to_string());
            visit::visit_item_mod(self, item);
            self.module.pop();
        }
    }

    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
