//! Command workloads and managed dependencies.
