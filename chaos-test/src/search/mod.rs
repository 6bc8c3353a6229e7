//! Breaking points and exploration.
