//! Carries the bytes of one connection, through its faults.
