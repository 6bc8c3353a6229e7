//! Which request or connection gets which fault.
