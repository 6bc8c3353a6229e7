//! Variables that reach a program as they were typed.

use crate::plan::SERVICE_URL;
use crate::scenario::Cell;
use crate::scenario::problem::Problem;
use crate::scenario::tree::Node;

const PREFIX: &str = "CHAOS_TEST_";
/// A name this few edits from one of ours is a misspelling of it.
const MOST_EDITS: usize = 2;

pub(super) fn unexpanded(cell: &Cell) -> Vec<Problem> {
    let addresses = Vec::from_iter(cell.settings.plan.variables().into_iter().map(|it| it.name));
    let mut slips = Vec::new();
    let service_url = Vec::from_iter(cell.root.get("service").map(|_| SERVICE_URL.to_owned()));
    let with_port = [&[format!("{PREFIX}PORT")], &addresses[..]].concat();
    for (key, known) in [("workload", &addresses), ("service", &with_port)] {
        if let Some(program) = cell.root.get(key) {
            slips.extend(in_program(program, &[&known[..], &service_url].concat()));
        }
    }
    for dependency in cell.dependency_nodes() {
        slips.extend(match dependency.get("start") {
            Some(start) => in_program(start, &with_port),
            None => in_program(dependency, &addresses),
        });
    }
    slips
}

/// `known` has the names that are expanded for this program.
fn in_program(program: &Node, known: &[String]) -> Vec<Problem> {
    let env = program.entries_of("env");
    let is_set = |name: &str| {
        env.iter().any(|entry| &*entry.key == name) || std::env::var_os(name).is_some()
    };
    let mut slips = Vec::new();
    let mut follows_an_option_for_code = false;
    for word in program.items_of("command") {
        let text = word.scalar().unwrap_or_default();
        // A script reads the environment by itself.
        let is_script = follows_an_option_for_code || text.contains(char::is_whitespace);
        follows_an_option_for_code = text.starts_with(['-', '/']) && text.ends_with(['c', 'e']);
        let is_fine = |name: &str| is_script && (is_set(name) || known.iter().any(|it| it == name));
        slips.extend(in_value(word, known, is_fine));
    }
    for value in env.iter().map(|entry| &entry.value) {
        slips.extend(in_value(value, known, |_| false).or_else(|| inherited(value, known)));
    }
    slips
}

fn in_value(node: &Node, known: &[String], is_fine: impl Fn(&str) -> bool) -> Option<Problem> {
    let text = node.scalar()?;
    references(text).find_map(|(name, is_braced)| {
        let edits = |own: &&String| strsim::damerau_levenshtein(own, &name.to_ascii_uppercase());
        let meant = known.iter().min_by_key(edits)?;
        let is_ours = name.starts_with(PREFIX) || edits(&meant) <= MOST_EDITS;
        let is_expanded = is_braced && meant == name;
        (is_ours && !is_expanded && !is_fine(name)).then(|| {
            node.problem(format!("`{name}` is not expanded here"))
                .help(format!("did you mean `${{{meant}}}`?"))
        })
    })
}

/// `KEY: ${KEY}`, which replaces the value that the program would have inherited.
fn inherited(node: &Node, known: &[String]) -> Option<Problem> {
    let name = node.scalar()?.strip_prefix('$')?.trim_matches(['{', '}']);
    let is_variable = name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| in_name(c) && !c.is_ascii_lowercase());
    (is_variable && known.iter().all(|own| own != name)).then(|| {
        node.problem("this variable is not expanded, since no shell is involved")
            .help("leave it out: the program inherits the environment")
    })
}

/// Each name that follows `$`, `{`, `%` or `$(`, and whether it is written `${NAME}`.
fn references(text: &str) -> impl Iterator<Item = (&str, bool)> {
    text.match_indices(['$', '{', '%', '(']).filter_map(|(at, sign)| {
        let (follows_a_dollar, rest) = (text[..at].ends_with('$'), &text[at + 1..]);
        let (name, after) = rest.split_at(rest.find(|c| !in_name(c)).unwrap_or(rest.len()));
        let is_braced = follows_a_dollar && sign == "{" && after.starts_with('}');
        ((1..=64).contains(&name.len()) && (sign != "(" || follows_a_dollar))
            .then_some((name, is_braced))
    })
}

fn in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}
