//! Runs a folder of scenarios as tests.
