//! What the targets in `fuzz/` check. It is here because the parsers are private.
