//! The input is a scenario file. It is only read: nothing is run, and no socket is opened.

use super::assert_printable;
use crate::plan::{Check, Expect};
use crate::scenario::Cell;
use crate::scenario::fuzzing::{folder, outer_cells, settings_as_json};

/// A refusal is fit to print, and a cell that is written again reads back to the same plan.
pub fn check(input: &[u8]) {
    match outer_cells(input) {
        Ok(cells) => cells.iter().for_each(survives_writing),
        Err(invalid) => assert_printable(&invalid.to_string()),
    }
}

fn survives_writing(cell: &Cell) {
    assert_printable(&cell.test_name("file"));
    assert_printable(&cell.unknown_workload(&["lookup"]).to_string());

    let expect = cell.expect().cloned().unwrap_or_default();
    let text = cell.standalone(cell.rules(), &expect, &folder());
    let cells = outer_cells(text.as_bytes()).unwrap_or_else(|invalid| panic!("{invalid}\n{text}"));
    let [read] = &cells[..] else { panic!("{} cells in:\n{text}", cells.len()) };
    let read_expect = read.expect().expect("it is always written");

    assert_eq!(read.rules(), cell.rules(), "{text}");
    assert_eq!(format!("{read_expect:?}"), format!("{expect:?}"), "{text}");
    // `Debug` leaves out a target's values.
    let targets = |it: &Expect| Vec::from_iter(it.checks.iter().filter_map(Check::target).cloned());
    assert_eq!(targets(read_expect), targets(&expect), "{text}");
    assert!(read.workload() == cell.workload(), "{text}");
    assert_eq!(settings_as_json(read), settings_as_json(cell), "{text}");
    assert_eq!(read.standalone(read.rules(), read_expect, &folder()), text);
}
