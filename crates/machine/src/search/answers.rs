//! Trying, one after the other, every way to settle the unknown bits that a step asks about.

use crate::ternary::ANSWER_FLIP;

/// A guess of more bits than this tries the least and the greatest value, and then gives up.
const MAX_GUESS_BITS: u32 = 12;
/// A split of more bits than this keeps only the leading digits of each value.
pub const MAX_EXACT_BITS: u32 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    Guess,
    Split,
}

/// The answers of the current attempt. A question that is new is answered with zero.
#[derive(Default)]
pub struct Answers {
    questions: Vec<(Question, u64)>,
    /// Each flipped, as the code takes them.
    answers: Vec<i64>,
    asked: usize,
    /// If there are any, a split tries only these.
    samples: Vec<u64>,
}

fn lowest(bits: u64) -> u64 {
    bits & bits.wrapping_neg()
}

impl Answers {
    pub fn sampling(samples: &[u64]) -> Self {
        Self { samples: samples.to_vec(), ..Self::default() }
    }

    /// The answers that the code has not yet taken.
    #[inline]
    pub fn remaining(&self) -> &[i64] {
        &self.answers[self.asked..]
    }

    #[inline]
    pub fn any_asked(&self) -> bool {
        self.asked > 0
    }

    pub fn ask(&mut self, question: Question, bits: u64) -> u64 {
        if self.asked == self.answers.len() {
            self.questions.push((question, bits));
            self.answers.push(ANSWER_FLIP);
        }
        self.asked += 1;
        (self.answers[self.asked - 1] ^ ANSWER_FLIP) as u64
    }

    /// Whether this attempt stands for all the values of a wide guess that were not tried.
    pub fn gave_up(&self) -> bool {
        self.questions[..self.asked].iter().zip(&self.answers).any(|(&(question, bits), answer)| {
            question == Question::Guess
                && bits.count_ones() > MAX_GUESS_BITS
                && (answer ^ ANSWER_FLIP) as u64 == lowest(bits)
        })
    }

    /// Moves to the next attempt, if there is one.
    pub fn advance(&mut self, digits: u32) -> bool {
        self.asked = 0;
        while let (Some(&(question, bits)), Some(answer)) = (self.questions.last(), self.answers.last_mut()) {
            let current = (*answer ^ ANSWER_FLIP) as u64;
            let next = if question == Question::Split && !self.samples.is_empty() {
                self.samples.iter().map(|sample| sample & bits).filter(|&sample| sample > current).min()
            } else {
                next_answer(question, bits, current, digits)
            };
            if let Some(next) = next {
                *answer = next as i64 ^ ANSWER_FLIP;
                return true;
            }
            self.questions.pop();
            self.answers.pop();
        }
        false
    }
}

fn next_answer(question: Question, bits: u64, answer: u64, digits: u32) -> Option<u64> {
    let after = |value: u64| Some(value.wrapping_sub(bits) & bits).filter(|&next| next != 0);
    match question {
        Question::Guess if bits.count_ones() <= MAX_GUESS_BITS => after(answer),
        Question::Guess if answer == 0 => Some(bits),
        Question::Guess => (answer == bits).then_some(lowest(bits)),
        Question::Split => {
            let value = after(answer & 0xffff_ffff | answer >> 32)?;
            Some(value | left_unknown(value, bits, digits) << 32)
        }
    }
}

/// Like a floating-point number, a wide value keeps its sign, its size and some digits. Small values are exact.
fn left_unknown(value: u64, bits: u64, digits: u32) -> u64 {
    let is_negative = value >> bits.ilog2() == 1;
    let magnitude = if is_negative { !value & bits } else { value };
    if bits.count_ones() <= MAX_EXACT_BITS || magnitude == 0 {
        return 0;
    }
    let below_leading = bits & ((1 << magnitude.ilog2()) - 1);
    (0..digits).fold(below_leading, |rest, _| rest.checked_ilog2().map_or(0, |top| rest ^ 1 << top))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_covers_each_value_once() {
        for (bits, digits) in [(0x35, 0), (0xffff, 0), (0xffff, 3), (0x3_dbf6, 2)] {
            let (mut answers, mut cubes) = (Answers::default(), Vec::new());
            while cubes.is_empty() || answers.advance(digits) {
                cubes.push(answers.ask(Question::Split, bits));
            }
            for value in (0..=bits).filter(|value| value & !bits == 0) {
                assert_eq!(cubes.iter().filter(|&&cube| value & !(cube >> 32) == cube & 0xffff_ffff).count(), 1);
            }
        }
    }
}
