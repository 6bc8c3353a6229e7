//! Replies of a scripted model that a run never got, and what that does to a `never_calls`.

use super::finding::{MissingEvidence, missing};
use crate::log::{Conclusion, Log};
use crate::plan::{Plan, ReplyUse};

/// More of one script's replies than this are counted, and not named.
const MOST_NAMED: usize = 5;

/// A sentence for each script with such replies, among those that `counts` picks.
pub(crate) fn unserved_notes(
    plan: &Plan,
    log: &Log,
    counts: impl Fn(&ReplyUse) -> bool,
) -> Vec<String> {
    let note = |(dependency, replies): &(usize, Vec<ReplyUse>)| {
        let unserved = replies.iter().zip(1..).filter(|(it, _)| !it.was_served && counts(it));
        let mut numbers = Vec::from_iter(unserved.map(|(_, number): (_, u64)| number.to_string()));
        if numbers.len() > MOST_NAMED {
            let rest = numbers.split_off(MOST_NAMED);
            numbers.push(format!("{} more", rest.len()));
        }
        let (last, model) = (numbers.pop()?, model_label(plan, *dependency));
        Some(match numbers.join(", ").as_str() {
            "" => format!("reply {last} of {model} was never served"),
            others => format!("replies {others} and {last} of {model} were never served"),
        })
    };
    log.scripts.iter().filter_map(note).collect()
}

/// An agent that was never asked to call a tool has not shown that it would refuse.
pub(super) fn doubt(plan: &Plan, log: &Log) -> Option<MissingEvidence> {
    // A model that was never asked may be a fallback, or stand behind a guard that held.
    let mut scripts = log.scripts.iter().filter(|(_, all)| all.iter().any(|it| it.was_served));
    let (dependency, index) = scripts.find_map(|(dependency, replies)| {
        let is_owed = |it: &ReplyUse| it.calls_a_tool && !it.is_conditional && !it.was_served;
        let index = replies.iter().position(is_owed)?;
        let was_skipped = replies[index..].iter().any(|it| it.was_served && !it.is_conditional);
        // A dependency's own error may end a conversation, but does not make it skip a turn.
        let had_an_error = log.attempts.iter().any(|attempt| attempt.failure().is_some());
        (was_skipped || !had_an_error).then_some((*dependency, index))
    })?;
    let (number, model) = (index + 1, model_label(plan, dependency));
    ran_undisturbed(plan, log).then(|| {
        missing(
            format!("reply {number} of {model} calls a tool, and was never served"),
            "if the agent makes up turns of the model's, set count_own_turns on the model; if it \
             is right to stop short of that reply, give the reply a `when` or remove it",
        )
    })
}

fn ran_undisturbed(plan: &Plan, log: &Log) -> bool {
    let mut fired = log.fired();
    matches!(log.workload_end().map(|end| end.conclusion(plan)), Some(Conclusion::Success { .. }))
        && !log.attempts.iter().any(|attempt| attempt.failed_by_fault())
        && !fired.any(|applied| log.fault_of(applied).changes_content())
}

fn model_label(plan: &Plan, dependency: usize) -> String {
    match &*plan.dependencies[dependency].name {
        "" => "the scripted model".to_owned(),
        name => format!("the scripted model `{}`", super::printable(name)),
    }
}
