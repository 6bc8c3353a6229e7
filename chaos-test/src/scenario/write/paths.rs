//! Rewrites a scenario's paths for another folder.

use std::path::{Component, Path, PathBuf};

use crate::scenario::tree::Node;

pub(in crate::scenario) fn relocate(root: &mut Node, from: &Path, to: &Path) {
    let to = &resolved(to);
    if from == to {
        return;
    }
    let path = |node: &mut Node, key| {
        let old = node.get(key).and_then(Node::scalar).map(Path::new);
        if let Some(old) = old.filter(|old| old.is_relative()) {
            let new = relative(&resolved(&from.join(old)), to);
            node.set(key, None, Node::string(new.to_string_lossy()));
        }
    };
    let program = |node: Option<&mut Node>| {
        let Some(node) = node.filter(|node| node.get("command").is_some()) else { return };
        if node.get("cwd").is_none() {
            node.set("cwd", None, Node::string("."));
        }
        path(node, "cwd");
    };
    let dependency = |node: &mut Node| {
        path(node, "ca_file");
        program(node.get_mut("start"));
        program(Some(node));
        for route in node.get_mut("routes").map_or(&mut [][..], Node::items_mut) {
            path(route, "file");
            for response in route.get_mut("responses").map_or(&mut [][..], Node::items_mut) {
                path(response, "file");
            }
        }
    };
    program(root.get_mut("workload"));
    program(root.get_mut("service"));
    path(root, "recording");
    if let Some(node) = root.get_mut("dependency") {
        dependency(node);
    }
    for named in root.get_mut("dependencies").and_then(Node::entries_mut).into_iter().flatten() {
        dependency(&mut named.value);
    }
}

/// Absolute, with links followed as far as the path exists.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned());
    let real = path.ancestors().find_map(|above| {
        Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?).components().collect())
    });
    real.unwrap_or(path)
}

/// Paths that share only the root have nothing to do with each other, and stay absolute.
fn relative(path: &Path, base: &Path) -> PathBuf {
    let shared: Vec<_> =
        path.components().zip(base.components()).take_while(|(a, b)| a == b).collect();
    if !shared.iter().any(|(part, _)| matches!(part, Component::Normal(_))) {
        return path.to_owned();
    }
    let up = base.components().skip(shared.len()).map(|_| Component::ParentDir);
    let relative: PathBuf = up.chain(path.components().skip(shared.len())).collect();
    if relative.as_os_str().is_empty() { PathBuf::from(".") } else { relative }
}
