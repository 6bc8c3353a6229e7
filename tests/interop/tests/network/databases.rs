use std::time::Duration;

use anyhow::{Result, bail, ensure};
use chaos_test::prelude::*;
use deadpool_postgres::{Manager, Pool};
use redis::aio::{ConnectionLike, ConnectionManager, ConnectionManagerConfig};
use redis::{AsyncConnectionConfig, Client};
use tokio_postgres::NoTls;

use crate::servers::Database;

/// Each ends a connection at its next query, or sooner.
fn breaks() -> [Fault; 5] {
    [
        Fault::tcp_reset(),
        Fault::tcp_reset().stream(Direction::Upstream),
        Fault::tcp_limit_data(3),
        Fault::tcp_timeout(millis(30)),
        Fault::tcp_down(),
    ]
}

/// Queries, has the connection broken, and then tries the query up to `attempts` times.
async fn query_across_a_break(
    chaos: &Chaos,
    fault: Fault,
    attempts: u32,
    mut query: impl AsyncFnMut() -> Result<()>,
) -> Result<()> {
    query().await?;
    let _broken = chaos.inject(Rule::new(fault));
    for _ in 0..attempts {
        if query().await.is_ok() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    bail!("the database is gone")
}

fn judged(
    database: &Database,
    workload: impl AsyncFn(Chaos) -> Result<()> + Send + Sync + 'static,
) -> (Verdict, Reason) {
    let report = Experiment::new().upstream(&database.url).run(workload).unwrap();
    println!("{report}");
    (report.verdict(), report.reason())
}

const RECOVERED: (Verdict, Reason) = (Verdict::Recovered, Reason::RecoveryObserved);

fn postgres_config(chaos: &Chaos) -> tokio_postgres::Config {
    let mut config = tokio_postgres::Config::new();
    config.hostaddr(chaos.addr().ip()).port(chaos.addr().port()).user("test").dbname("postgres");
    config
}

async fn select(client: &tokio_postgres::Client) -> Result<()> {
    let sum: i32 = client.query_one("SELECT 2 + $1::int", &[&3]).await?.get(0);
    ensure!(sum == 5);
    Ok(())
}

async fn postgres_client(chaos: &Chaos) -> Result<tokio_postgres::Client> {
    let (client, connection) = postgres_config(chaos).connect(NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

#[test]
fn a_postgres_pool_recovers() {
    let database = Database::postgres();
    for fault in breaks() {
        let workload = async move |chaos: Chaos| {
            let pool = Pool::builder(Manager::new(postgres_config(&chaos), NoTls)).build()?;
            let query = async || select(&**pool.get().await?).await;
            query_across_a_break(&chaos, fault.clone(), 50, query).await
        };
        assert_eq!(judged(&database, workload), RECOVERED);
    }
}

#[test]
fn a_lone_postgres_client_fails_even_if_it_hides_the_error() {
    let database = Database::postgres();
    for fault in breaks() {
        for (hides, reason) in
            [(false, Reason::WorkloadFailed), (true, Reason::RecoveryNotObserved)]
        {
            let fault = fault.clone();
            let workload = async move |chaos: Chaos| {
                let client = postgres_client(&chaos).await?;
                let query = async || select(&client).await;
                let outcome = query_across_a_break(&chaos, fault.clone(), 3, query).await;
                if hides { Ok(()) } else { outcome }
            };
            assert_eq!(judged(&database, workload), (Verdict::Failed, reason));
        }
    }
}

#[test]
fn postgres_tolerates_a_slow_network_and_its_goodbye_is_no_failure() {
    let database = Database::postgres();
    for direction in [Direction::Downstream, Direction::Upstream] {
        let experiment = (Experiment::new().upstream(&database.url).expect(Expect::tolerates()))
            .rule(Rule::new(Fault::tcp_latency(millis(10)).stream(direction)))
            .rule(Rule::new(Fault::tcp_slicer(3).stream(direction)));
        let workload = async |chaos: Chaos| {
            let (client, connection) = postgres_config(&chaos).connect(NoTls).await?;
            let (selected, closed) = tokio::join!(async move { select(&client).await }, connection);
            selected.and(Ok(closed?))
        };
        experiment.run(workload).unwrap().assert();
    }
}

async fn echo(connection: &mut impl ConnectionLike) -> Result<()> {
    let reply: String = redis::cmd("ECHO").arg("hello").query_async(connection).await?;
    ensure!(reply == "hello");
    Ok(())
}

fn redis_client(chaos: &Chaos) -> Result<Client> {
    Ok(Client::open(format!("redis://{}", chaos.addr()))?)
}

#[test]
fn a_redis_connection_manager_recovers() {
    let database = Database::redis();
    for fault in breaks() {
        let workload = async move |chaos: Chaos| {
            let patient = ConnectionManagerConfig::new()
                .set_response_timeout(None)
                .set_connection_timeout(None);
            let mut manager =
                ConnectionManager::new_with_config(redis_client(&chaos)?, patient).await?;
            query_across_a_break(&chaos, fault.clone(), 50, async || echo(&mut manager).await).await
        };
        assert_eq!(judged(&database, workload), RECOVERED);
    }
}

#[test]
fn a_lone_redis_connection_fails() {
    let database = Database::redis();
    for fault in breaks() {
        let workload = async move |chaos: Chaos| {
            let patient = AsyncConnectionConfig::new()
                .set_response_timeout(None)
                .set_connection_timeout(None);
            let client = redis_client(&chaos)?;
            let mut connection =
                client.get_multiplexed_async_connection_with_config(&patient).await?;
            query_across_a_break(&chaos, fault.clone(), 3, async || echo(&mut connection).await)
                .await
        };
        assert_eq!(judged(&database, workload), (Verdict::Failed, Reason::WorkloadFailed));
    }
}
