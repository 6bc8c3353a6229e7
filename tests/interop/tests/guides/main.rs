//! The docs' `rust,ignore` blocks, with the clients that they leave to the reader.

#[path = "../network/grpc_server.rs"]
mod grpc_server;
#[path = "../network/servers.rs"]
mod servers;

use std::net::SocketAddr;
use std::sync::LazyLock;

use anyhow::Result;
use chaos_test::prelude::*;
use deadpool_postgres::{Manager, Pool};
use redis::AsyncCommands;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::Channel;

use crate::servers::{Database, InProcess};

const INSTALL: &str = "run tests/interop/setup/network.sh";

include!(concat!(env!("OUT_DIR"), "/examples.rs"));

// Each ends with its test's thread.
thread_local! {
    static POSTGRES: Database = Database::postgres();
    static REDIS: Database = Database::redis();
}

fn postgres_url() -> String {
    POSTGRES.with(|database| database.url.clone())
}

fn redis_url() -> String {
    REDIS.with(|database| database.url.clone())
}

fn grpc_url() -> String {
    static SERVER: LazyLock<InProcess> = LazyLock::new(grpc_server::server);
    SERVER.url.clone()
}

async fn retrying<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    for _ in 0..50 {
        if let Ok(value) = attempt().await {
            return Ok(value);
        }
        tokio::time::sleep(millis(5)).await;
    }
    attempt().await
}

struct Store(Pool);

struct Customer {
    name: String,
}

impl Store {
    async fn connect(address: SocketAddr) -> Result<Self> {
        let mut config = tokio_postgres::Config::new();
        config.hostaddr(address.ip()).port(address.port()).user("test").dbname("postgres");
        Ok(Self(Pool::builder(Manager::new(config, tokio_postgres::NoTls)).build()?))
    }

    async fn customer(&self, id: i32) -> Result<Customer> {
        const QUERY: &str = "SELECT name FROM (VALUES (7, 'Ada')) AS t (id, name) WHERE id = $1";
        let row = retrying(async || Ok(self.0.get().await?.query_one(QUERY, &[&id]).await?));
        Ok(Customer { name: row.await?.get(0) })
    }
}

struct Cache(ConnectionManager);

impl Cache {
    async fn connect(address: SocketAddr) -> Result<Self> {
        let client = redis::Client::open(format!("redis://{address}"))?;
        let patient =
            ConnectionManagerConfig::new().set_response_timeout(None).set_connection_timeout(None);
        let connect = || ConnectionManager::new_with_config(client.clone(), patient.clone());
        retrying(async || Ok(connect().await?)).await.map(Self)
    }

    async fn get(&mut self, key: &str) -> Result<Option<String>> {
        retrying(async || Ok(self.0.get(key).await?)).await
    }
}

struct Orders(tonic::client::Grpc<Channel>);

impl Orders {
    async fn connect(url: String) -> Result<Self> {
        Ok(Self(tonic::client::Grpc::new(Channel::from_shared(url)?.connect().await?)))
    }

    async fn get(&mut self, id: u64) -> Result<String> {
        retrying(async || {
            self.0.ready().await?;
            let (request, codec) =
                (tonic::Request::new(id.to_string()), tonic_prost::ProstCodec::default());
            let path = PathAndQuery::from_static("/shop.Orders/Get");
            Ok(self.0.unary(request, path, codec).await?.into_inner())
        })
        .await
    }
}
