//! Bit patterns such as `0000 11rd dddd rrrr`.

use ir::{BinaryOp, Expr};
use syntax::{Diagnostic, Result, Span};

const MAX_BITS: usize = 48;

/// An instruction's units in the order they are fetched, the first in the highest bits.
#[derive(Clone, Debug)]
pub struct Encoding {
    pub bytes: u32,
    /// The bits that are fixed, and their values.
    pub mask: u64,
    pub value: u64,
    /// The bits of each letter.
    pub fields: Vec<(char, u64)>,
}

impl Encoding {
    pub(super) fn parse(pattern: &str, span: Span, unit: u32) -> Result<Self> {
        let letters: Vec<char> = pattern.chars().filter(|letter| !letter.is_whitespace()).collect();
        if letters.is_empty() || letters.len() > MAX_BITS || !letters.len().is_multiple_of(8 * unit as usize) {
            return Err(Diagnostic::error(span, format!("this encoding has {} bits", letters.len()))
                .help(format!("it needs a multiple of {}, and at most {MAX_BITS}", 8 * unit)));
        }
        let mut encoding = Self { bytes: letters.len() as u32 / 8, mask: 0, value: 0, fields: Vec::new() };
        for (position, &letter) in letters.iter().rev().enumerate() {
            let bit = 1 << position;
            match letter {
                '0' | '1' => {
                    encoding.mask |= bit;
                    encoding.value |= u64::from(letter == '1') << position;
                }
                '-' => {}
                _ if !letter.is_ascii_alphabetic() => {
                    return Err(Diagnostic::error(span, format!("`{letter}` has no meaning in an encoding"))
                        .help("use `0`, `1`, a letter for an operand, or `-` for a bit that is ignored"));
                }
                _ => match encoding.fields.iter_mut().find(|(name, _)| *name == letter) {
                    Some((_, bits)) => *bits |= bit,
                    None => encoding.fields.push((letter, bit)),
                },
            }
        }
        Ok(encoding)
    }

    /// The mask and value, with the first bit fetched at the top of a word.
    pub(super) fn aligned(&self) -> (u64, u64) {
        (self.mask << (64 - 8 * self.bytes), self.value << (64 - 8 * self.bytes))
    }

    /// An instruction that both match, as long as the longer.
    pub(super) fn overlap(&self, other: &Self) -> Option<u64> {
        let ((mask, value), (other_mask, other_value)) = (self.aligned(), other.aligned());
        let example = (value | other_value) >> (64 - 8 * self.bytes.max(other.bytes));
        ((value ^ other_value) & mask & other_mask == 0).then_some(example)
    }

    pub(super) fn is_special_case_of(&self, other: &Self) -> bool {
        let (mask, other_mask) = (self.aligned().0, other.aligned().0);
        mask != other_mask && other_mask & !mask == 0
    }
}

/// Gathers the given bits of `word` into a number.
pub(super) fn extract(word: &Expr, mut bits: u64) -> Expr {
    let (mut value, mut filled) = (Expr::FALSE, 0);
    while bits != 0 {
        let low = bits.trailing_zeros();
        let ones = (1 << (bits >> low).trailing_ones()) - 1_u64;
        let lowered = Expr::binary(BinaryOp::ShiftRight, word.clone(), i64::from(low - filled).into());
        value =
            Expr::binary(BinaryOp::Or, value, Expr::binary(BinaryOp::And, lowered, ((ones << filled) as i64).into()));
        bits &= !(ones << low);
        filled += ones.count_ones();
    }
    value
}
