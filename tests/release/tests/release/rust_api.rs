//! Every public Rust item, with its signature and the traits that it implements.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{
    Facts, assert_listing_holds, assert_still_hold, cargo, stdout_of, target_directory,
};

/// Traits that the compiler implements and that stable Rust cannot name.
const UNSTABLE_TRAITS: [&str; 3] = ["::Freeze for", "::UnsafeUnpin for", "::TrivialClone for"];

/// One test, since each run of rustdoc writes the same file. The listings with features hold only
/// what those add.
#[test]
fn every_public_item_is_unchanged_under_each_set_of_features() {
    let bare = api(&["--no-default-features"]);
    let default = api(&[]);
    let full = api(&["--features", "scenarios,tls,cli"]);
    let none = Facts::new();
    assert_listing_holds("rust-no-features.txt", &bare, &none);
    assert_listing_holds("rust-default-features.txt", &default, &bare);
    assert_listing_holds("rust-all-features.txt", &full, &bare);
    assert_still_hold(&bare, &default);
    assert_still_hold(&default, &full);
}

/// No signature says that this future is `Send`, but callers spawn it.
#[chaos_test::chaos_test]
async fn a_wrapped_call_can_be_spawned(chaos: chaos_test::Chaos) {
    let call = tokio::spawn(chaos.call("name", async { Ok::<_, ()>(7) }));
    assert_eq!(call.await.unwrap(), Ok(7));
}

fn api(features: &[&str]) -> Facts {
    // Among HTML pages, Cargo could take the docs for fresh and leave an old file in place.
    let target = Path::new(&target_directory()).join("release-guard");
    let json = target.join("doc/chaos_test.json");
    let _ = fs::remove_file(&json);
    stdout_of(
        cargo()
            .env("RUSTDOC", concat!(env!("CARGO_MANIFEST_DIR"), "/rustdoc-json"))
            .args(["rustdoc", "--locked", "-p", "chaos-test", "--lib", "--target-dir"])
            .arg(&target)
            .args(features)
            .args(["--", "-Zunstable-options", "--output-format=json", "--cap-lints=allow"]),
    );
    let items = public_api::Builder::from_rustdoc_json(&json)
        .omit_blanket_impls(true)
        .include_function_parameter_names(false)
        .build()
        .expect("the `public-api` crate reads this toolchain's JSON; change both together");
    let lines = items.items().map(|item| normalised(&item.to_string()));
    let docs = serde_json::from_str(&fs::read_to_string(json).unwrap()).unwrap();
    // A `const fn` is a `fn` too.
    let lines = lines.flat_map(|line| [line.replace("pub const fn", "pub fn"), line]);
    // A variant whose number is written out is the same variant.
    let unnumbered = |line: &str| {
        let (variant, number) = line.rsplit_once(" = ")?;
        number.parse::<u32>().is_ok().then(|| variant.to_owned())
    };
    let lines = lines.flat_map(|line| unnumbered(&line).into_iter().chain([line]));
    lines.filter(|line| is_promised(line)).chain(closed_sets(&docs)).collect()
}

/// Takes out what a user cannot see: private tuple fields, whether a type is spelt `Self`, and the
/// modules of other crates, which may be private. Our own items already have their public paths.
fn normalised(line: &str) -> String {
    let mut line = line.to_owned();
    if let Some((name, fields)) = line.split_once('(')
        && name.contains("pub struct")
        && fields.chars().all(|c| "_, )".contains(c))
    {
        line = name.to_owned();
    }
    let function = line.split_once("fn ").and_then(|(_, rest)| rest.split('(').next());
    let owner = function.and_then(|path| {
        let is_method =
            |at: &usize| path[..*at].matches('<').count() == path[..*at].matches('>').count();
        path.rmatch_indices("::").map(|(at, _)| at).find(is_method).map(|at| &path[..at])
    });
    let is_in_path = |c: char| c.is_alphanumeric() || "_:".contains(c);
    let shortened = |word: &str| {
        let (path, rest) = word.split_at(word.find(|c| !is_in_path(c)).unwrap_or(word.len()));
        let is_module = |part: &&str| part.starts_with(char::is_lowercase);
        let parts: Vec<_> = path.split("::").collect();
        match parts[..] {
            ["Self"] => format!("{}{rest}", owner.unwrap_or("Self")),
            [first, ref modules @ .., last]
                if first != "chaos_test" && modules.iter().all(is_module) =>
            {
                format!("{first}::{last}{rest}")
            }
            _ => word.to_owned(),
        }
    };
    line.split_inclusive(|c| !is_in_path(c)).map(shortened).collect()
}

#[test]
fn spellings_of_the_same_item_are_equal() {
    for (one, other) in [
        ("pub struct chaos_test::A(_, _)", "pub struct chaos_test::A"),
        (
            "pub fn chaos_test::A<E>::f<T: a::B>(self) -> Self",
            "pub fn chaos_test::A<E>::f<T: a::B>(self) -> chaos_test::A<E>",
        ),
        ("impl a::private::B for chaos_test::A", "impl a::B for chaos_test::A"),
    ] {
        assert_eq!(normalised(one), other);
    }
    assert_eq!(
        normalised("pub struct chaos_test::llm::A(pub u8)"),
        "pub struct chaos_test::llm::A(pub u8)"
    );
}

/// That a type lacks an auto trait is no promise, since gaining one breaks nothing.
fn is_promised(line: &str) -> bool {
    let is_negative = line.starts_with("impl") && line.contains(" !");
    !is_negative && !UNSTABLE_TRAITS.iter().any(|name| line.contains(name))
}

/// Where an addition would break a user's code: the variants of an exhaustive enum, the fields of
/// what can be written as a literal, and the items that an implementor of a trait must supply.
fn closed_sets(docs: &Value) -> Facts {
    let item = |id: &Value| &docs["index"][id.to_string()];
    let is_required = |id: &&Value| {
        let inner = &item(id)["inner"];
        let defaults = [&inner["assoc_type"]["type"], &inner["assoc_const"]["value"]];
        inner["function"]["has_body"] != true && defaults.iter().all(|value| value.is_null())
    };
    let mut facts = Facts::new();
    for owner in docs["index"].as_object().unwrap().values() {
        if owner["crate_id"] != 0 || owner["attrs"].to_string().contains("non_exhaustive") {
            continue;
        }
        let inner = &owner["inner"];
        let fields = [&inner["struct"]["kind"]["plain"], &inner["variant"]["kind"]["struct"]];
        let fields = fields.into_iter().find(|kind| kind["has_stripped_fields"] == false);
        let members = fields.map(|kind| &kind["fields"]).into_iter();
        let members = members.chain([&inner["enum"]["variants"], &inner["trait"]["items"]]);
        for ids in members.filter_map(Value::as_array) {
            let name = |id| item(id)["name"].as_str().unwrap();
            let mut names: Vec<_> = ids.iter().filter(is_required).map(name).collect();
            names.sort_unstable();
            let owner = owner["name"].as_str().unwrap();
            facts.insert(format!("{owner} needs exactly: {}", names.join(", ")));
        }
    }
    facts
}
