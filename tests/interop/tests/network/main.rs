//! Real databases, gRPC, WebSocket and Toxiproxy clients. `setup/network.sh` installs them.

mod databases;
mod grpc;
mod grpc_server;
#[path = "../../../../chaos-test/tests/serve/process.rs"]
mod process;
mod servers;
mod toxiproxy_clients;
mod websocket;

const INSTALL: &str = "run tests/interop/setup/network.sh";
