//! The spans in which an agent runs its tools, and whether it then tells the model what failed.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::{ChainEnd, Evidence, Handling};
use crate::log::{AttemptId, AttemptRecord, Log, Token, ToolResult};
use crate::plan::Dialect;

pub(in crate::judge) struct ToolTurns<'a> {
    /// In the order of their ends.
    turns: Vec<Turn<'a>>,
}

struct Turn<'a> {
    /// From the request whose reply called the tools to the first that brings their results.
    ticks: Range<u64>,
    request: AttemptId,
    history: Token,
    results: &'a [ToolResult],
    /// For each result, whether it tells of a failure, and whether an MCP call has claimed it.
    says_so: Vec<bool>,
    claimed: Vec<bool>,
    /// A result speaks of the call itself, which it does not with no fault.
    corrects_the_call: bool,
}

impl<'a> ToolTurns<'a> {
    pub(in crate::judge) fn new(evidence: Evidence<'a>) -> Self {
        let mut usual: HashMap<(Option<Token>, &str), Vec<&ToolResult>> = HashMap::new();
        for turn in evidence.baseline.map(|baseline| turns(baseline.log)).unwrap_or_default() {
            for result in turn.results {
                usual.entry((Some(turn.history), &result.tool)).or_default().push(result);
                usual.entry((None, &result.tool)).or_default().push(result);
            }
        }
        let mut turns = turns(evidence.log);
        for turn in &mut turns {
            // The same tool's result at the same point, or else at any.
            let usual = |result: &'a ToolResult| {
                let at = |history| usual.get(&(history, &*result.tool));
                at(Some(turn.history)).or(at(None)).map_or(&[][..], Vec::as_slice)
            };
            let says_so = |result: &'a ToolResult| {
                let usual = usual(result);
                let is_new = |sign| usual.iter().all(|it| !it.failure_signs.contains(sign));
                let repeats = turn.results.iter().filter(|it| it.text == result.text).count();
                let usual_repeats = usual.iter().filter(|it| it.text == result.text).count();
                result.failure_signs.iter().any(is_new)
                    || result.is_flagged && repeats > usual_repeats
            };
            turn.says_so = turn.results.iter().map(says_so).collect();
            turn.corrects_the_call = turn.results.iter().any(|result| {
                result.speaks_of_the_call && !usual(result).iter().any(|it| it.speaks_of_the_call)
            });
        }
        Self { turns }
    }

    /// Notes whether a failure was reported to the model, or hidden from it.
    pub(super) fn follow(
        &mut self,
        first: &AttemptRecord,
        failed: &AttemptRecord,
        end: &mut ChainEnd,
    ) {
        // A retry that the server left without a result has ended, though it has not failed.
        let ended = failed.ended().map(|ended| ended.tick);
        let Some(from) = failed.retryable_from().or(ended) else { return };
        let later = self.turns.partition_point(|turn| turn.ticks.end < from);
        for turn in
            self.turns[later..].iter_mut().filter(|turn| turn.ticks.start < failed.began().tick)
        {
            if turn.tells_of(&failed.request.content.tools) {
                (end.handling, end.by, end.hidden_in) =
                    (Handling::Reported, Some(turn.request), None);
                return;
            }
            // A model call on the side, such as one for a title, is no tool's.
            // Nor is a call that had begun to fail before the turn.
            if !matches!(failed.request.dialect, Dialect::Model(_))
                && turn.ticks.start < first.began().tick
            {
                end.hidden_in.get_or_insert(turn.request);
            }
        }
    }

    /// The same for a model's reply that asked for a call which cannot be made.
    pub(super) fn follow_a_spoilt_call(&mut self, reply: &AttemptRecord, end: &mut ChainEnd) {
        let turn = self.turns.iter_mut().find(|turn| turn.ticks.start == reply.began().tick);
        match turn.map(|turn| (turn.corrects_the_call || turn.tells_of(&[]), turn.request)) {
            Some((true, request)) => (end.handling, end.by) = (Handling::Reported, Some(request)),
            Some((false, request)) => end.hidden_in = Some(request),
            None => {}
        }
    }

    /// The history that this request brings, if no result in it claims a success.
    pub(in crate::judge) fn failed_throughout(&self, request: AttemptId) -> Option<Token> {
        let turn = self.turns.iter().find(|turn| turn.request == request)?;
        turn.says_so.iter().all(|says_so| *says_so).then_some(turn.history)
    }

    /// The spans of the baseline's turns for which this run has a result that tells of a failure.
    pub(in crate::judge) fn failed_among(&self, baseline: &Log) -> Vec<Range<u64>> {
        let failed = self.turns.iter().filter(|turn| turn.says_so.contains(&true));
        let failed: HashSet<_> = failed.map(|turn| turn.history).collect();
        let usual = turns(baseline).into_iter().filter(|turn| failed.contains(&turn.history));
        usual.map(|turn| turn.ticks).collect()
    }
}

impl Turn<'_> {
    /// Each call of these MCP tools needs a result of its own. For any other call one is enough,
    /// since the wire does not show which tool made it.
    fn tells_of(&mut self, mcp_tools: &[String]) -> bool {
        let has_a_result = |tool: &String| {
            // Frameworks put the server's name before a tool's, or wrap it in a tool of their own.
            let named = |is_it: &dyn Fn(&str) -> bool| {
                let all = (0..self.results.len()).filter(|at| is_it(&self.results[*at].tool));
                Some(Vec::from_iter(all)).filter(|found| !found.is_empty())
            };
            let own = named(&|name| name == tool)
                .or(named(&|name| name.ends_with(tool)))
                .or(named(&|_| true));
            let free = own.into_iter().flatten().find(|at| self.says_so[*at] && !self.claimed[*at]);
            let Some(at) = free else { return false };
            self.claimed[at] = true;
            true
        };
        self.says_so.contains(&true) && mcp_tools.iter().all(has_a_result)
    }
}

fn turns(log: &Log) -> Vec<Turn<'_>> {
    let (mut turns, mut seen) = (Vec::new(), HashSet::new());
    let (mut last_asked, mut last_began) = (HashMap::new(), None);
    for (request, attempt) in log.each_attempt() {
        let Some(conversation) = &attempt.request.content.conversation else { continue };
        let (history, results, began) =
            (conversation.history, &conversation.results[..], attempt.began().tick);
        // If the history was trimmed, or is kept on the server, the request before must do.
        let asked = conversation
            .called_at
            .or(conversation.last_asked())
            .and_then(|asked| last_asked.get(&asked).copied());
        let start = asked.or(last_began).filter(|_| !results.is_empty());
        // A retry brings the same results again.
        let texts = Vec::from_iter(results.iter().map(|result| result.text));
        if let Some(start) =
            start.filter(|start| seen.insert((history, texts, asked.map(|_| *start))))
        {
            turns.push(Turn {
                ticks: start..began,
                request,
                history,
                results,
                says_so: Vec::new(),
                claimed: vec![false; results.len()],
                corrects_the_call: false,
            });
        }
        last_asked.insert(history, began);
        last_began = Some(began);
    }
    turns.sort_by_key(|turn| turn.ticks.end);
    turns
}
