//! Each procedure against a plain reference, on seeded random problems.

mod linear;
mod sat;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

/// One generator per case, with the seed that repeats it.
fn cases(default_count: u64) -> impl Iterator<Item = (u64, ChaCha8Rng)> {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    let first = setting("TICKPROOF_SEED").unwrap_or(1);
    let count = setting("TICKPROOF_CASES").unwrap_or(default_count);
    (first..first + count).map(|seed| (seed, ChaCha8Rng::seed_from_u64(seed)))
}
