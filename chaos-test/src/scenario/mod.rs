//! Scenario files. This is the only module that knows YAML.
