//! Makes a module of each `rust,ignore` block of the docs, for `tests/guides/`.

#[path = "../docs/blocks.rs"]
mod blocks;

/// The address that a guide gives, and the function that starts a server in its place.
const SERVERS: [(&str, &str); 3] = [
    ("tcp://127.0.0.1:5432", "postgres"),
    ("tcp://127.0.0.1:6379", "redis"),
    ("http://127.0.0.1:50051", "grpc"),
];

fn main() {
    let modules = blocks::modules("rust,ignore").concat();
    let mut code = modules.replace("{\n#[chaos_test(", "{\nuse super::*;\n#[chaos_test(");
    for (address, server) in SERVERS {
        code = code.replace(&format!("{address:?}"), &format!("{server}_url()"));
    }
    assert!(!code.contains("upstream = \""), "a guide names a server that no test starts");
    blocks::write(code);
}
