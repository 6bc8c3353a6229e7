//! The seeded randomness of a fault's delays.

use std::time::Duration;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// The randomness of one selection. It depends on nothing else, so arrival order cannot shift it.
pub(crate) fn random(seed: u64, rule: usize, occurrence: u64) -> ChaCha8Rng {
    let mut key = [0; 32];
    for (part, value) in key.chunks_exact_mut(8).zip([seed, rule as u64, occurrence]) {
        part.copy_from_slice(&value.to_le_bytes());
    }
    ChaCha8Rng::from_seed(key)
}

/// `base`, moved by a whole number of milliseconds up to `jitter` either way.
pub(crate) fn jittered(base: Duration, jitter: Duration, random: &mut ChaCha8Rng) -> Duration {
    let reach = crate::plan::whole_millis(jitter);
    let offset = random.next_u64() % (2 * reach + 1);
    (base + Duration::from_millis(offset)).saturating_sub(Duration::from_millis(reach))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::millis;

    /// Stored seeds must replay in every later release.
    #[test]
    fn golden_vectors() {
        // ChaCha8's published keystream for the all-zero key starts 3e 00 ef 2f 89 5f 40 d6.
        assert_eq!(random(0, 0, 0).next_u64(), 0xd640_5f89_2fef_003e);
        let wait = |seed, rule, n| {
            jittered(millis(500), millis(100), &mut random(seed, rule, n)).as_millis()
        };
        assert_eq!(
            [wait(0, 0, 1), wait(0, 0, 2), wait(0, 1, 1), wait(7, 0, 1)],
            [426, 574, 427, 407]
        );
    }

    #[test]
    fn jitter_fills_its_range_and_never_goes_below_zero() {
        let waits =
            |base| (0..500).map(move |n| jittered(millis(base), millis(3), &mut random(1, 0, n)));
        assert_eq!((waits(10).min(), waits(10).max()), (Some(millis(7)), Some(millis(13))));
        assert_eq!((waits(1).min(), waits(1).max()), (Some(millis(0)), Some(millis(4))));
    }
}
