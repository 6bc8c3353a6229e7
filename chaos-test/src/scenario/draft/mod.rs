//! The scenario that a command line amounts to when it names no file.
//!
//! It is written as text and then read like any file, so a saved copy cannot behave differently.

mod fault;
mod models;

use std::path::{Path, PathBuf};

use super::source::Source;
use super::tree::Node;
use super::write::{emit, paths};
use super::{Cell, Invalid, Scenario, duration};
use crate::plan::{Clock, Explore};
pub(crate) use models::{base_url_variable, model_types};

/// What a message calls a draft, in place of a path.
pub(crate) const COMMAND_LINE: &str = "the command line";

#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) command: Vec<String>,
    /// The `type` of each scripted model.
    pub(crate) models: Vec<String>,
    pub(crate) recording: Option<PathBuf>,
    pub(crate) allow_network: bool,
    pub(crate) clock: Clock,
    /// A fault's `type`.
    pub(crate) fault: Option<String>,
    /// Only its set, depth, runs, jobs and budget are written.
    pub(crate) explore: Option<Explore>,
    pub(crate) seed: Option<u64>,
    pub(crate) dry_run: bool,
}

impl Draft {
    /// The command runs in the current folder. Each run gets a folder below `runs`, and the copy
    /// in that folder runs from there.
    pub(crate) fn read(&self, runs: &Path) -> Result<Cell, Invalid> {
        let mut root = self.tree();
        let plain = read(&root, runs)?;
        let [rule] = plain.rules() else { return Ok(plain) };
        root.set("expect", None, fault::expectation(&rule.fault));
        read(&root, runs)
    }

    fn tree(&self) -> Node {
        let mut root = Node::map([("name", Node::string(self.name()))]);
        let mut workload =
            Node::map([("command", Node::list(self.command.iter().map(Node::string)))]);
        if !self.models.is_empty() {
            root.set("dependencies", None, models::dependencies(&self.models));
            workload.set("env", None, models::environment(&self.models));
        }
        root.set("workload", None, workload);
        let optional = [
            ("recording", self.recording.as_ref().map(|it| Node::string(it.to_string_lossy()))),
            // A scripted model in a file of the user's own does not confine the command.
            (
                "allow_network",
                (self.allow_network || !self.models.is_empty())
                    .then(|| Node::plain(self.allow_network)),
            ),
            ("clock", (self.clock == Clock::Virtual).then(|| Node::plain("virtual"))),
            ("fault", self.fault.as_deref().map(fault::with_defaults)),
            ("explore", self.explore.as_ref().map(exploration)),
            ("seed", self.seed.map(Node::plain)),
            ("dry_run", self.dry_run.then(|| Node::plain(true))),
        ];
        for (key, value) in optional {
            if let Some(value) = value {
                root.set(key, None, value);
            }
        }
        root
    }

    /// `agent` for `python agent.py`. Any argument that names no file may be a secret.
    fn name(&self) -> String {
        let mut words = self.command.iter().map(Path::new);
        let program = words.next().filter(|it| !it.to_string_lossy().contains([' ', '=']));
        let named = words.find(|word| word.is_file()).or(program).and_then(Path::file_stem);
        named.map_or("command".into(), |stem| stem.to_string_lossy().into_owned())
    }
}

fn exploration(explore: &Explore) -> Node {
    let usual = Explore::standard();
    let mut node = Node::map([("set", Node::string(explore.set.name()))]);
    let numbers = [
        ("depth", explore.depth, usual.depth),
        ("max_runs", explore.max_runs, usual.max_runs),
        ("jobs", explore.jobs, usual.jobs),
    ];
    for (key, given, _) in numbers.into_iter().filter(|(_, given, usual)| given != usual) {
        node.set(key, None, Node::plain(given));
    }
    if let Some(budget) = explore.budget {
        node.set("budget", None, Node::plain(duration::exact(budget)));
    }
    node
}

fn read(root: &Node, runs: &Path) -> Result<Cell, Invalid> {
    let label = Path::new(COMMAND_LINE);
    let here = Path::new(".").canonicalize().map_err(|cause| {
        Invalid::about(label, format!("cannot find the current folder: {cause}"))
    })?;
    // Every run's folder is as deep as this one.
    let copy = text_in(root, &here, &runs.join("run"));
    let source = Source::decode(label, here, emit::document(root).into_bytes())?;
    let source =
        Source { bytes: copy.into_bytes(), draft_runs_folder: Some(runs.to_owned()), ..source };
    Scenario::of(source)?.cell(0)
}

fn text_in(root: &Node, from: &Path, to: &Path) -> String {
    let mut root = root.clone();
    paths::relocate(&mut root, from, to);
    emit::document(&root)
}

impl Cell {
    /// The scenario as a file in `folder`.
    pub(crate) fn text_in(&self, folder: &Path) -> String {
        text_in(&self.root, &self.file.source.folder, folder)
    }

    pub(crate) fn is_a_draft(&self) -> bool {
        self.draft_runs_folder().is_some()
    }

    /// For a draft, whose only files are its copies: the folder that holds its runs' folders.
    pub(crate) fn draft_runs_folder(&self) -> Option<&PathBuf> {
        self.file.source.draft_runs_folder.as_ref()
    }
}
