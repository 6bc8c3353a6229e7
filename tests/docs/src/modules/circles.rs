//! No two files may need each other, directly or round a circle.
//!
//! A parent and its own children are let off: a circle is allowed if one of its files is the module
//! that holds all the others.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::index::Index;
use super::needs::{Needs, needs_of};
use super::source::{SourceFile, library};

/// The shortest circle through each need, as `a.rs -(B)-> b.rs -(A)-> a.rs`.
fn circles(files: &[SourceFile]) -> BTreeSet<String> {
    let index = Index::of(files);
    let needs: Vec<_> = files.iter().map(|file| needs_of(file, &index)).collect();
    let mut circles = BTreeSet::new();
    for (from, needed) in needs.iter().enumerate() {
        for &to in needed.keys() {
            let (one, other) = (&files[from].module, &files[to].module);
            let parent = &one[..one.iter().zip(other).take_while(|(a, b)| a == b).count()];
            // A way back that leaves the parent is found from the need by which it leaves.
            let is_below = |file: usize| {
                files[file].module.starts_with(parent) && files[file].module != parent
            };
            let Some(mut circle) = shortest_way(&needs, to, from, is_below) else { continue };
            let first = (0..circle.len()).min_by_key(|place| circle[*place]).unwrap();
            circle.rotate_left(first);
            let mut text = files[circle[0]].name.clone();
            for (file, next) in circle.iter().zip(circle.iter().cycle().skip(1)) {
                text += &format!(" -({})-> {}", needs[*file][next], files[*next].name);
            }
            circles.insert(text);
        }
    }
    circles
}

fn shortest_way(
    needs: &[Needs],
    start: usize,
    end: usize,
    may_pass: impl Fn(usize) -> bool,
) -> Option<Vec<usize>> {
    let mut ways = BTreeMap::from([(start, vec![start])]);
    let mut queue = VecDeque::from([start]);
    while let Some(file) = queue.pop_front() {
        if !may_pass(file) {
            continue;
        }
        if file == end {
            return ways.remove(&end);
        }
        for &next in needs[file].keys() {
            if !ways.contains_key(&next) {
                ways.insert(next, [&ways[&file][..], &[next]].concat());
                queue.push_back(next);
            }
        }
    }
    None
}

#[test]
fn no_two_files_need_each_other() {
    let found: Vec<_> = circles(&library()).into_iter().collect();
    assert!(found.is_empty(), "these files need each other:\n{}", found.join("\n"));
}

/// `tree` is a line for each file: its name, a colon and its code.
fn circles_in(tree: &str) -> Vec<String> {
    let files = tree.lines().map(|line| line.trim().split_once(':').unwrap());
    let files: Vec<_> = files.map(|(name, code)| SourceFile::new(name, code)).collect();
    circles(&files).into_iter().collect()
}

#[test]
fn a_need_is_found_however_it_is_written() {
    for code in [
        "use super::b::B;",
        "use crate::m::{b::{self, B as _}};",
        "use super::B;",
        "use super::Renamed;",
        "use crate::B;",
        "use crate::prelude::B;",
        "use super::b; fn f(_: b::B) {}",
        "use super::*; fn f(_: B) {}",
        "use crate::prelude::*; fn f() { B::new(); }",
        "pub use super::B; fn f(_: Vec<B>) {}",
        "fn f() { use super::B; }",
        "fn f() { super::b::B::new(); }",
        "fn f() { assert!(matches!(x, crate::B { .. })); }",
        "mod inner { use super::super::B; }",
        "impl super::B {}",
    ] {
        let found = circles_in(&format!(
            "lib.rs: pub use m::B; pub mod prelude {{ pub use crate::m::*; }}
             m/mod.rs: pub use b::{{B, B as Renamed}}; pub use a::*;
             m/a.rs: pub struct A; {code}
             m/b.rs: pub struct B(super::A);"
        ));
        assert_eq!(found, ["m/a.rs -(B)-> m/b.rs -(A)-> m/a.rs"], "{code}");
    }
}

#[test]
fn what_is_no_need_makes_no_circle() {
    for code in [
        "pub use super::B;",
        "use super::*;",
        "use super::*; struct B; fn f(_: B) {}",
        "use super::*; use other::B; fn f(_: B) {}",
        "use super::Foreign;",
        "#[cfg(test)] mod tests { use crate::m::B; }",
        "#[cfg(all(test, unix))] mod tests { use crate::m::B; }",
        "pub(in crate::m) fn f(b: u8) -> u8 { b }",
    ] {
        let found = circles_in(&format!(
            "m/mod.rs: pub use b::{{B, Foreign}}; pub use a::*;
             m/a.rs: pub struct A; {code}
             m/b.rs: pub struct B(super::A); pub use other::Foreign;"
        ));
        assert_eq!(found, [""; 0], "{code}");
    }
}

#[test]
fn a_circle_cannot_hide_in_the_methods_of_a_parents_type() {
    let siblings = |call: &str| {
        circles_in(&format!(
            "m/mod.rs: pub struct T; pub struct U; impl U {{ pub fn second(&self) {{}} }}
             m/a.rs: use super::T; impl T {{ pub fn first(&self, other: &T) {{ {call}; }} }}
             m/b.rs: impl super::T {{ pub(super) fn second(&self) {{ self.first(self); }} }}"
        ))
    };
    for call in
        ["self.second()", "Self::second(self)", "T::second", "other.second()", "m!(self.second())"]
    {
        assert_eq!(siblings(call), ["m/a.rs -(T::second)-> m/b.rs -(T::first)-> m/a.rs"], "{call}");
    }
    for call in ["self.second", "other.second(1)", "super::U::second", "super::U.second()"] {
        assert_eq!(siblings(call), [""; 0], "{call}");
    }
}

#[test]
fn a_type_that_calls_its_own_method_in_a_sibling_is_a_circle() {
    let found = circles_in(
        "m/a.rs: pub struct A; impl A { fn f(&self) { self.g() } }
         m/b.rs: impl super::a::A { pub fn g(&self) {} }
         m/mod.rs:",
    );
    assert_eq!(found, ["m/a.rs -(A::g)-> m/b.rs -(A)-> m/a.rs"]);
}

#[test]
fn a_long_circle_is_found_and_so_is_a_name_that_a_macro_defines() {
    let found = circles_in(
        "a.rs: use crate::b::B; define!(A);
         b.rs: use crate::c::C; pub struct B;
         c.rs: use crate::a::A; pub struct C;
         lib.rs:",
    );
    assert_eq!(found, ["a.rs -(B)-> b.rs -(C)-> c.rs -(A)-> a.rs"]);
}

#[test]
fn a_parent_is_let_off_only_among_its_own_children() {
    let tree = |outsider: &str| {
        circles_in(&format!(
            "m/mod.rs: pub struct M(a::A, b::deep::D);
             m/a.rs: pub struct A(super::M, crate::x::X);
             m/b/mod.rs:
             m/b/deep.rs: pub struct D(crate::m::M, crate::m::a::A);
             x.rs: pub struct X({outsider});
             lib.rs:"
        ))
    };
    assert_eq!(tree("u8"), [""; 0]);
    assert_eq!(tree("crate::m::M"), ["m/mod.rs -(A)-> m/a.rs -(X)-> x.rs -(M)-> m/mod.rs"]);
}
