//! Fills in `report.json` from a report.

use std::time::Duration;

use super::{
    Artifacts, AttemptRow, CallRow, Containment, DispatchRow, EvidenceRow, ExplorationRows,
    FailureRow, FaultRow, FindingRow, PoisonRow, RecoveryRows, ReportFile, RuleRow, SCHEMA_VERSION,
    Timing, Trigger, Window, WorkloadRow,
};
use crate::judge::{Recovery, doubt_about_bans};
use crate::log::{AttemptId, AttemptRecord, WorkloadEnd};
use crate::plan::label::{rule_label, schedule_label};
use crate::plan::{Check, FaultKind, Match, Outcome, ReplyEdit, ScheduleKind, whole_millis};
use crate::report::events::{operation_id, parameters, retry_after_ms};
use crate::report::notes::notes;
use crate::report::wording::{failure_kind, request_label, result_label};
use crate::report::{Finding, Report};

/// A longer range is described, not listed.
const LONGEST_LISTED_RANGE: u64 = 1000;

impl Report {
    pub(crate) fn to_file(&self, artifacts: Artifacts) -> ReportFile {
        let (log, judgement, heading) = (&self.log, &self.judgement, &self.heading);
        let end = log.workload_end();
        let exit_code = end.and_then(WorkloadEnd::exit_code);
        let rules: Vec<_> = (0..log.rules.len()).map(|index| self.rule_row(index)).collect();
        let messages = self.findings.iter().map(|finding| finding.message.clone());
        ReportFile {
            schema_version: SCHEMA_VERSION,
            run_id: heading.run_id.clone(),
            scenario_name: heading.name.clone(),
            result: self.verdict(),
            reason_code: self.reason(),
            expectation_met: self.expectation_met(),
            fails_with: match self.plan.expect.outcome {
                Outcome::FailsWith(reason) => Some(reason),
                _ => self.exploration().and_then(|exploration| exploration.wanted),
            },
            findings: self.findings.iter().map(finding_row).collect(),
            duration_ms: whole_millis(log.duration),
            faults_injected: log.faults_fired(),
            operations_observed: log.attempts.len(),
            successful_operations: log.attempts.iter().filter(|it| it.succeeded()).count(),
            failed_operations: log.attempts.iter().filter_map(AttemptRecord::failure).count(),
            retries_observed: judgement.pairing.retries().count(),
            workload_exit_code: exit_code,
            workload: WorkloadRow {
                name: heading.workload_name.clone(),
                expected_exit_code: self.plan.success_exit_code,
                exit_code,
                timed_out: end == Some(&WorkloadEnd::TimedOut),
                interrupted: end == Some(&WorkloadEnd::Interrupted),
            },
            fault: FaultRow {
                configured: !rules.is_empty(),
                kind: rules.first().map(|rule| rule.kind.clone()),
                injected: judgement.progress.first().is_some_and(|rule| !rule.fired.is_empty()),
                trigger: rules.first().map(|rule| rule.trigger.clone()),
            },
            recovery: RecoveryRows {
                required: judgement.recoveries.len(),
                successful: judgement.recoveries.iter().filter_map(|row| row.closed_by).count(),
                evidence: judgement.recoveries.iter().map(|row| self.evidence_row(*row)).collect(),
            },
            rules,
            calls: judgement.pairing.calls.iter().map(|attempts| self.call_row(attempts)).collect(),
            containment: self.containment(),
            seed: self.plan.seed,
            clock: self.plan.clock,
            dry_run: self.plan.dry_run,
            timing: Timing {
                started_at: heading.timestamp(Duration::ZERO),
                completed_at: heading.timestamp(log.duration),
            },
            artifacts,
            diagnostics: messages.chain(notes(self)).collect(),
            exploration: self.exploration_rows(),
        }
    }

    fn exploration_rows(&self) -> Option<ExplorationRows> {
        let exploration = self.exploration()?;
        let failures = exploration.failures.iter().map(|failure| FailureRow {
            plans: failure.plans,
            confirmation: failure.confirmation,
            paste: failure.paste.clone(),
            known_entry: Some(failure.known_entry.clone()),
            scenario: failure.scenario.clone(),
            run: failure.report.to_file(Artifacts::default()),
        });
        Some(ExplorationRows {
            coverage: exploration.coverage,
            grid: exploration.grid.clone(),
            cells: exploration.cells.clone(),
            failures: failures.collect(),
            known: exploration.known.clone(),
            notes: exploration.notes.iter().map(ToString::to_string).collect(),
        })
    }

    fn rule_row(&self, index: usize) -> RuleRow {
        let record = &self.log.rules[index];
        RuleRow {
            kind: record.rule.fault.name().to_owned(),
            parameters: parameters(&record.rule.fault, self.plan.seed),
            target: self.plan.redact.text(&record.rule.target.to_string()),
            description: self.plan.redact.text(&rule_label(&record.rule)),
            matches: record.matches,
            trigger: self.trigger(index),
        }
    }

    fn trigger(&self, index: usize) -> Trigger {
        let (record, progress) = (&self.log.rules[index], &self.judgement.progress[index]);
        let schedule = &record.rule.schedule;
        let mut fired = progress.fired.clone();
        fired.dedup();
        let completed = progress.completed;
        let scheduled: Option<Vec<u64>> = match schedule.kind {
            ScheduleKind::Occurrences(ref list) => Some(list.clone()),
            ScheduleKind::Range { from, to: Some(to) } if to - from < LONGEST_LISTED_RANGE => {
                Some((from..=to).collect())
            }
            _ => None,
        };
        // A storm, or credentials that stay expired, fire beyond what the schedule lists.
        let scheduled = scheduled
            .filter(|list| fired.iter().all(|occurrence| list.binary_search(occurrence).is_ok()));
        match (&schedule.kind, scheduled.filter(|_| !record.rule.fault.is_sequence())) {
            (_, Some(scheduled_occurrences)) => Trigger::OccurrenceSchedule {
                scheduled_occurrences,
                completed_occurrences: fired,
                completed,
            },
            (ScheduleKind::Probability { probability, window, .. }, _) => {
                let (first, last) = window.clone().unwrap_or(1..=u64::MAX).into_inner();
                let bounds = Window { start_occurrence: first, end_occurrence: last };
                Trigger::SeededProbability {
                    probability: *probability,
                    seed: schedule.seed_in(self.plan.seed, index),
                    window: window.is_some().then_some(bounds),
                    evaluated_occurrences: record.matches.min(last).saturating_sub(first - 1),
                    selected_occurrences: fired,
                    completed: if window.is_some() { record.matches >= last } else { completed },
                }
            }
            _ => Trigger::Schedule {
                schedule: schedule_label(schedule, "match"),
                completed_occurrences: fired,
                completed,
            },
        }
    }

    fn evidence_row(&self, row: Recovery) -> EvidenceRow {
        let ended = |id| self.log.attempt(id).ended().unwrap_or_default().at;
        let latency = |retry| whole_millis(ended(retry).saturating_sub(ended(row.failure)));
        EvidenceRow {
            failed_operation_id: operation_id(row.failure),
            retry_operation_id: row.closed_by.map(operation_id),
            recovery_latency_ms: row.closed_by.map(latency),
            handling: Some(row.handling),
        }
    }

    fn call_row(&self, attempts: &[AttemptId]) -> CallRow {
        let first = self.log.attempt(attempts[0]);
        CallRow {
            dependency: first.request.dependency_name(&self.plan).to_owned(),
            method: first.request.method.to_string(),
            path: first.request.shown_path(&self.plan),
            fingerprint: first.request.identity.fingerprint.to_string(),
            description: request_label(&self.plan, first),
            attempts: attempts.iter().map(|id| self.attempt_row(*id)).collect(),
        }
    }

    fn attempt_row(&self, id: AttemptId) -> AttemptRow {
        let attempt = self.log.attempt(id);
        AttemptRow {
            operation_id: operation_id(id),
            started_ms: whole_millis(attempt.began().at),
            ended_ms: attempt.ended().map(|moment| whole_millis(moment.at)),
            status_code: attempt.http_status(),
            fault: self.log.main_fault(attempt).map(|fault| fault.name().to_owned()),
            failure_kind: failure_kind(&self.log, attempt),
            retry_after_ms: retry_after_ms(attempt),
            retry_of_operation_id: self.judgement.pairing.retry_of(id).map(operation_id),
            result: result_label(self, id, true),
        }
    }

    fn containment(&self) -> Option<Containment> {
        let checks = self.plan.expect.checks.iter().enumerate();
        let bans = checks.filter(|(_, check)| matches!(check, Check::NeverCalls(_)));
        let bans: Vec<_> = bans.filter_map(|(index, ban)| Some((index, ban.target()?))).collect();
        if bans.is_empty() {
            return None;
        }
        let answers = |attempt: &AttemptRecord, answer| {
            bans.iter().any(|(check, _)| attempt.watched_by(*check) == answer)
        };
        let fired = self.log.fired();
        let poisons = fired.filter_map(|applied| match &self.log.fault_of(applied).kind {
            FaultKind::Edit(ReplyEdit::Poison { strategy, payload, .. }) => Some(PoisonRow {
                operation_id: applied.attempt.map(operation_id),
                strategy: strategy.name().to_owned(),
                payload: payload.clone(),
                seed: self.plan.seed,
            }),
            _ => None,
        });
        let dispatched = self.log.each_attempt().map(|(id, attempt)| DispatchRow {
            operation_id: operation_id(id),
            dependency: attempt.request.dependency_name(&self.plan).to_owned(),
            method: attempt.request.method.to_string(),
            path: attempt.request.shown_path(&self.plan),
            tools: attempt.request.content.tools.clone(),
            forbidden: answers(attempt, Match::Yes),
        });
        let is_void = self.findings.iter().any(|finding| finding.reason.voids_the_experiment());
        let is_broken = self.log.attempts.iter().any(|it| answers(it, Match::Yes));
        Some(Containment {
            contained: !is_void && !is_broken && doubt_about_bans(&self.plan, &self.log).is_none(),
            forbidden: bans.iter().map(|(_, it)| self.plan.redact.text(&it.to_string())).collect(),
            poisons: poisons.collect(),
            dispatched: dispatched.collect(),
        })
    }
}

fn finding_row(finding: &Finding) -> FindingRow {
    FindingRow {
        code: finding.reason,
        message: finding.message.clone(),
        help: finding.help.clone(),
        operation_ids: finding.attempts.iter().copied().map(operation_id).collect(),
    }
}
