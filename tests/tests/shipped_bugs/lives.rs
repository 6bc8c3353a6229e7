//! Bugs that show when the workload itself is killed or cancelled.

use std::sync::Mutex;

use chaos_test::prelude::*;
use chaos_test_e2e::virtually;
use tokio::task::JoinSet;

use crate::Twin::{self, Buggy, Mended};
use crate::client::*;
use crate::{found_by_hand, shop};

#[test]
fn progress_is_saved_only_after_a_batch() {
    static JOURNAL: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let experiment = || {
        JOURNAL.lock().unwrap().clear();
        let kill = Rule::new(Fault::workload_killed()).target("POST /ticket");
        let expect = Expect::survives().at_most_once("POST /mail");
        virtually().dependency(shop()).rule(kill).expect(expect)
    };
    let client = async |chaos: Chaos, twin: Twin| {
        let steps = ["/mail", "/ticket"];
        for step in steps {
            if !JOURNAL.lock().unwrap().contains(&step) {
                fetch(post(&chaos, "shop", step, &json!({ "customer": 7 }))).await?;
            }
            if twin == Mended {
                JOURNAL.lock().unwrap().push(step);
            }
        }
        JOURNAL.lock().unwrap().extend(steps);
        Ok(String::new())
    };
    found_by_hand(experiment, client, Reason::DuplicateEffect);
}

#[test]
fn a_cancellation_does_not_end_the_retries() {
    let experiment = || {
        let cancel = Fault::workload_cancelled();
        virtually().dependency(shop()).fault(cancel).expect(Expect::ends_safely())
    };
    let client = async |chaos: Chaos, twin: Twin| {
        let url = chaos.url() + "/customers/7";
        let look_up = async move {
            while send(reqwest::Client::new().get(&url)).await.is_err() {
                tokio::time::sleep(secs(1)).await;
            }
        };
        match twin {
            Buggy => tokio::spawn(look_up).await?,
            // Dropping the set aborts its tasks.
            Mended => _ = JoinSet::from_iter([look_up]).join_all().await,
        }
        Ok(String::new())
    };
    found_by_hand(experiment, client, Reason::RetriedAfterCancel);
}
