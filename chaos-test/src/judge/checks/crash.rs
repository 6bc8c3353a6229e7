//! Tells a command that crashed from one that gave up.

use super::Checked;
use crate::judge::{Case, Violation, violation};
use crate::log::{Conclusion, ServiceEnd, WorkloadEnd};
use crate::plan::{Check, Reason};

const PYTHON_ERRORS: &str = "AssertionError AttributeError ImportError IndexError KeyError \
    ModuleNotFoundError NameError NotImplementedError RecursionError StopAsyncIteration StopIteration \
    SyntaxError TypeError UnboundLocalError ZeroDivisionError asyncio.exceptions.CancelledError \
    asyncio.CancelledError concurrent.futures._base.CancelledError";
/// `fetch` fails with a `TypeError` too, so only these messages count.
const NODE_MISTAKES: [&str; 9] = [
    "Cannot read propert",
    "Cannot set propert",
    "Cannot destructure",
    "Cannot convert undefined",
    "Cannot use 'in'",
    "is not a function",
    "is not iterable",
    "is not a constructor",
    "Maximum call stack",
];
const JAVA_ERRORS: [&str; 4] = [
    "NullPointerException",
    "ClassCastException",
    "ArrayIndexOutOfBoundsException",
    "IndexOutOfBoundsException",
];
/// Node's, when a top-level `await` never settles.
const UNSETTLED_AWAIT: i32 = 13;

pub(super) fn no_crash(case: &Case<'_>) -> Checked {
    let (Conclusion::ReportedFailure { .. }, Some(WorkloadEnd::Exited { code, stderr, .. })) =
        (case.conclusion, case.log.workload_end())
    else {
        return Ok(Vec::new());
    };
    let is_declared =
        |check: &Check| matches!(check, Check::GivesUpWith(codes) if codes.contains(code));
    let how = match *code {
        UNSETTLED_AWAIT if !case.plan.expect.has(is_declared) => {
            Some("exit code 13, which Node gives when an await never settles".to_owned())
        }
        _ => programming_error(*code, stderr),
    };
    Ok(Vec::from_iter(how.map(|how| crashed(case, format!("the workload crashed with {how}")))))
}

pub(super) fn gives_up_with(case: &Case<'_>, codes: Vec<i32>) -> Checked {
    let code = case.log.workload_end().and_then(WorkloadEnd::exit_code);
    let is_a_failure = matches!(case.conclusion, Conclusion::ReportedFailure { .. });
    // A cancelled command may end with success, or die of the SIGINT.
    let obeys = |code: i32| case.log.was_cancelled() && matches!(code, 0 | 130);
    let other = code.filter(|code| is_a_failure && !codes.contains(code) && !obeys(*code));
    let message =
        |code| format!("the workload exited with code {code}, and gives up only with {codes:?}");
    Ok(Vec::from_iter(other.map(|code| crashed(case, message(code)))))
}

/// A server should outlive any failure of its dependencies, so this needs no check to ask for it.
pub(in crate::judge) fn service_crash(case: &Case<'_>) -> Option<Violation> {
    let has_succeeded = matches!(case.conclusion, Conclusion::Success { .. });
    let how = match (case.log.service.end.as_ref()?, case.log.workload_end()) {
        (ServiceEnd::Crashed { how }, _) => how.clone(),
        (ServiceEnd::Quit, _) if !has_succeeded => "exited with code 0 during the run".to_owned(),
        (ServiceEnd::GaveUpStarting, Some(WorkloadEnd::Exited { code, stderr, .. })) => {
            format!("crashed with {} before it was ready", programming_error(*code, stderr)?)
        }
        _ => return None,
    };
    let mut found = crashed(case, format!("the service {how}"));
    found.help = vec![
        "a failed dependency should fail the request that needed it, and not the server".to_owned(),
        "its own words are in service.stderr.log".to_owned(),
    ];
    Some(found)
}

fn crashed(case: &Case<'_>, message: String) -> Violation {
    let help = "catch the dependency's failure, and end with an error of your own";
    let failed = case.pairing.open_chains().map(|chain| chain.last());
    violation(Reason::WorkloadCrashed, message, help).at(failed, "led to the crash")
}

/// Only its kind is named, since its message may hold anything.
fn programming_error(code: i32, stderr: &str) -> Option<String> {
    let has_line = |start: &str| stderr.lines().any(|line| line.starts_with(start));
    match code {
        101 if stderr.contains("panicked at") => Some("a Rust panic".to_owned()),
        2 if has_line("panic: ") && has_line("goroutine ") => Some("a Go panic".to_owned()),
        1 if has_line("Node.js v") => node_error(stderr).map(|name| format!("Node's {name}")),
        1 => match stderr.rsplit_once("Exception in thread \"main\" java.lang.") {
            Some((_, rest)) => JAVA_ERRORS
                .iter()
                .find(|name| rest.starts_with(*name))
                .map(|name| format!("Java's {name}")),
            None => python_error(stderr).map(|name| format!("Python's {name}")),
        },
        _ => None,
    }
}

/// Node points a caret at the source of an uncaught error, and then prints the error.
fn node_error(stderr: &str) -> Option<&str> {
    let is_caret =
        |line: &str| line.contains('^') && line.trim_matches([' ', '\t', '^']).is_empty();
    let lines: Vec<_> = stderr.lines().collect();
    let caret = lines.iter().rposition(|line| is_caret(line)).map_or(0, |at| at + 1);
    let is_error = |(name, _): &(&str, &str)| name.ends_with("Error") && !name.contains(' ');
    let (name, message) =
        lines[caret..].iter().filter_map(|line| line.split_once(": ")).find(is_error)?;
    let is_a_mistake = matches!(name, "TypeError" | "RangeError")
        && NODE_MISTAKES.iter().any(|it| message.contains(it));
    (is_a_mistake || name == "ReferenceError").then_some(name)
}

/// An uncaught exception's traceback starts in a module. One that a function caught and logged
/// does not.
fn python_error(stderr: &str) -> Option<&str> {
    // An exception group draws a border to the left of its parts.
    let lines: Vec<_> =
        stderr.lines().map(|line| line.trim_start_matches([' ', '|', '+'])).collect();
    let starts_in_a_module = |pair: &[&str]| {
        pair[0].ends_with("Traceback (most recent call last):")
            && (pair[1].ends_with("in <module>") || pair[1].ends_with("in _run_module_as_main"))
    };
    let start = lines.windows(2).rposition(starts_in_a_module)?;
    let name = |line: &'_ str| {
        let name = line.split(':').next().unwrap_or_default();
        PYTHON_ERRORS.split_whitespace().find(|known| *known == name)
    };
    let found = if lines[start].starts_with("Exception Group") {
        let in_group = stderr.lines().skip(start).take_while(|line| line.starts_with(' ')).count();
        // An exception that led to another is followed by a sentence on that.
        let led_on = |at: usize| {
            lines
                .get(at + 2)
                .is_some_and(|it| it.starts_with("During handling") || it.starts_with("The above"))
        };
        (start..start + in_group).filter(|at| !led_on(*at)).find_map(|at| name(lines[at]))
    } else {
        let mut rest = stderr.lines().skip(start + 1).skip_while(|line| line.starts_with(' '));
        name(rest.next()?)
    };
    found?.rsplit('.').next()
}
