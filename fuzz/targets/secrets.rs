#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| chaos_test::fuzzing::secrets::check(input));
