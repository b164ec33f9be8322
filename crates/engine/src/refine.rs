//! The loop around every search on an over-approximation.

use crate::{Control, Limit};

/// What came of searching at one precision and replaying what was found.
pub enum Attempt<Answer, Precision> {
    /// A proof, a replayed run, or the admission that no finer model is known.
    Done(Answer),
    /// The run was spurious. Dropping it would prove nothing, since real runs may have been merged into it, so the
    /// search starts again on a finer model.
    Refine(Precision),
}

pub fn refine<Answer, Precision>(
    control: &Control,
    mut precision: Precision,
    mut attempt: impl FnMut(Precision) -> Attempt<Answer, Precision>,
) -> Result<Answer, Limit> {
    loop {
        control.poll()?;
        match attempt(precision) {
            Attempt::Done(answer) => return Ok(answer),
            Attempt::Refine(finer) => precision = finer,
        }
    }
}
