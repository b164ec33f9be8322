//! The intermediate code's arithmetic, on only as many bits as each value's range needs.

use std::rc::Rc;

use ir::{BinaryOp, Range, UnaryOp};

use super::{Bit, Circuit};

/// Two's complement, lowest bit first. The last bit is the sign, and stands for all higher ones too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    bits: Vec<Bit>,
    range: Range,
    /// The same value as a wide base plus a narrow offset. A counter that moves by small steps keeps its base, so
    /// comparisons before and after share their wide part, and the solver is spared reasoning about long carries.
    parts: Option<Rc<[Word; 2]>>,
}

/// Words of these widths serve as bases. Sums of wider ones might wrap.
const BASE_WIDTHS: std::ops::RangeInclusive<usize> = 8..=48;

fn width(range: Range) -> usize {
    let signed_bits = |value: i64| 65 - (value ^ (value >> 63)).leading_zeros() as usize;
    signed_bits(range.min).max(signed_bits(range.max))
}

impl Word {
    pub fn constant(value: i64) -> Word {
        let range = Range { min: value, max: value };
        Word { bits: (0..width(range)).map(|at| (value >> at & 1 == 1).into()).collect(), range, parts: None }
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.range.as_single()
    }

    pub fn range(&self) -> Range {
        self.range
    }

    /// The value must lie in `range`.
    fn build(range: Range, mut bit: impl FnMut(usize) -> Bit) -> Word {
        let sign = width(range) - 1;
        let bits: Vec<_> =
            (0..=sign).map(|at| if at == sign && range.min >= 0 { Bit::FALSE } else { bit(at) }).collect();
        let word = Word { bits, range, parts: None };
        if word.bits.iter().all(|bit| matches!(*bit, Bit::TRUE | Bit::FALSE)) {
            return Word::constant(word.read(|bit| bit == Bit::TRUE));
        }
        word
    }

    fn base_and_offset(&self) -> Option<[Word; 2]> {
        match &self.parts {
            Some(parts) => Some((**parts).clone()),
            None if self.bits.len() > *BASE_WIDTHS.end() => None,
            None if self.bits.len() < *BASE_WIDTHS.start() => Some([Word::constant(0), self.clone()]),
            None => Some([self.clone(), Word::constant(0)]),
        }
    }

    fn read(&self, is_set: impl Fn(Bit) -> bool) -> i64 {
        (0..64).fold(0, |value, at| value | i64::from(is_set(self.bit(at))) << at)
    }

    fn bit(&self, at: usize) -> Bit {
        self.bits[at.min(self.bits.len() - 1)]
    }

    fn low_bits(&self, count: usize) -> Vec<Bit> {
        (0..count).map(|at| self.bit(at)).collect()
    }
}

impl From<Bit> for Word {
    fn from(bit: Bit) -> Word {
        Word::build(Range { min: 0, max: 1 }, |_| bit)
    }
}

impl Circuit<'_> {
    /// Any value in the range.
    pub fn fresh_word(&mut self, range: Range) -> Word {
        let sign = width(range) - 1;
        let all_patterns = Range { min: if range.min < 0 { -1 << sign } else { 0 }, max: !(-1 << sign) };
        let word = Word::build(all_patterns, |_| self.fresh());
        let fits = self.within(&word, range);
        self.assume(fits);
        Word { range, ..word }
    }

    pub fn word_value(&self, word: &Word) -> i64 {
        word.read(|bit| self.value(bit))
    }

    pub fn is_nonzero(&mut self, word: &Word) -> Bit {
        self.any(word.bits.iter().copied())
    }

    pub fn within(&mut self, word: &Word, range: Range) -> Bit {
        let outside = [self.less(word, &Word::constant(range.min)), self.less(&Word::constant(range.max), word)];
        !self.any(outside)
    }

    /// `a - b` and `d - c`, which compare as `a + c` and `b + d` do.
    fn rebalance(&mut self, left: &Word, right: &Word) -> Option<[Word; 2]> {
        let ([a, c], [b, d]) = (left.base_and_offset()?, right.base_and_offset()?);
        if left.parts.is_none() && right.parts.is_none() {
            return None;
        }
        let bases = if a.bits == b.bits { Word::constant(0) } else { self.plain(BinaryOp::Subtract, &a, &b) };
        Some([bases, self.plain(BinaryOp::Subtract, &d, &c)])
    }

    fn join_parts(&mut self, base: Word, offset: Word, range: Range) -> Word {
        let sum = self.plain(BinaryOp::Add, &base, &offset);
        let is_useful =
            base.as_constant() != Some(0) && offset.as_constant() != Some(0) && base.bits.len() <= *BASE_WIDTHS.end();
        Word { parts: is_useful.then(|| Rc::new([base, offset])), ..Word::build(range, |at| sum.bit(at)) }
    }

    pub fn equal(&mut self, a: &Word, b: &Word) -> Bit {
        if let Some([a, b]) = self.rebalance(a, b) {
            return self.equal(&a, &b);
        }
        (0..a.bits.len().max(b.bits.len())).fold(Bit::TRUE, |same, at| {
            let differs = self.xor(a.bit(at), b.bit(at));
            self.and(same, !differs)
        })
    }

    pub fn less(&mut self, a: &Word, b: &Word) -> Bit {
        if a.range.max < b.range.min || a.range.min >= b.range.max {
            return (a.range.max < b.range.min).into();
        }
        if let Some([a, b]) = self.rebalance(a, b) {
            return self.less(&a, &b);
        }
        let sign = a.bits.len().max(b.bits.len()) - 1;
        (0..=sign).fold(Bit::FALSE, |below, at| {
            let differs = self.xor(a.bit(at), b.bit(at));
            self.select(differs, if at == sign { a.bit(at) } else { b.bit(at) }, below)
        })
    }

    pub fn select_word(&mut self, condition: Bit, then: &Word, otherwise: &Word) -> Word {
        let range = then.range.join(otherwise.range);
        match (condition, then.base_and_offset(), otherwise.base_and_offset()) {
            (Bit::TRUE, ..) => then.clone(),
            (Bit::FALSE, ..) => otherwise.clone(),
            (_, Some([base, a]), Some([other, b])) if base.bits == other.bits && base.as_constant().is_none() => {
                let offset = Word::build(a.range.join(b.range), |at| self.select(condition, a.bit(at), b.bit(at)));
                self.join_parts(base, offset, range)
            }
            _ => Word::build(range, |at| self.select(condition, then.bit(at), otherwise.bit(at))),
        }
    }

    pub fn unary(&mut self, op: UnaryOp, a: &Word) -> Word {
        let range = a.range.unary(op);
        match op {
            UnaryOp::Negate => self.binary(BinaryOp::Subtract, &Word::constant(0), a),
            UnaryOp::Not => (!self.is_nonzero(a)).into(),
            UnaryOp::Complement => Word::build(range, |at| !a.bit(at)),
            UnaryOp::Wrap { bits, signed } => Word::build(range, |at| match at < bits.into() {
                true => a.bit(at),
                false if signed => a.bit(usize::from(bits) - 1),
                false => Bit::FALSE,
            }),
        }
    }

    /// A division by zero gives a value that means nothing.
    pub fn binary(&mut self, op: BinaryOp, a: &Word, b: &Word) -> Word {
        match (op, a.base_and_offset(), b.base_and_offset()) {
            (BinaryOp::Add | BinaryOp::Subtract, Some(left), Some(right)) => {
                let [base, offset] = [0, 1].map(|part| self.plain(op, &left[part], &right[part]));
                self.join_parts(base, offset, a.range.binary(op, b.range))
            }
            _ => self.plain(op, a, b),
        }
    }

    fn plain(&mut self, op: BinaryOp, a: &Word, b: &Word) -> Word {
        let range = a.range.binary(op, b.range);
        let count = width(range);
        let bits = match op {
            BinaryOp::Equal => return self.equal(a, b).into(),
            BinaryOp::NotEqual => return (!self.equal(a, b)).into(),
            BinaryOp::Less => return self.less(a, b).into(),
            BinaryOp::LessEqual => return (!self.less(b, a)).into(),
            BinaryOp::And => (0..count).map(|at| self.and(a.bit(at), b.bit(at))).collect(),
            BinaryOp::Or => (0..count).map(|at| self.or(a.bit(at), b.bit(at))).collect(),
            BinaryOp::Xor => (0..count).map(|at| self.xor(a.bit(at), b.bit(at))).collect(),
            BinaryOp::Add => self.add(&a.low_bits(count), &b.low_bits(count), Bit::FALSE),
            BinaryOp::Subtract => self.add(&a.low_bits(count), &b.low_bits(count), Bit::TRUE),
            BinaryOp::Multiply => (0..count).fold(vec![Bit::FALSE; count], |sum, shift| {
                let shifted = (0..count).map(|at| at.checked_sub(shift).map_or(Bit::FALSE, |at| a.bit(at)));
                let partial: Vec<_> = shifted.map(|bit| self.and(bit, b.bit(shift))).collect();
                self.add(&sum, &partial, Bit::FALSE)
            }),
            BinaryOp::Divide | BinaryOp::Remainder => self.divide(a, b, op == BinaryOp::Remainder),
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => (0..6).fold(a.low_bits(64), |bits, stage| {
                let moved = |at: usize| match op {
                    BinaryOp::ShiftLeft => at.checked_sub(1 << stage).map_or(Bit::FALSE, |at| bits[at]),
                    _ => bits[(at + (1 << stage)).min(63)],
                };
                (0..64).map(|at| self.select(b.bit(stage), moved(at), bits[at])).collect()
            }),
            BinaryOp::Min | BinaryOp::Max => {
                let first = if op == BinaryOp::Min { self.less(a, b) } else { self.less(b, a) };
                self.select_word(first, a, b).bits
            }
        };
        Word::build(range, |at| bits[at.min(bits.len() - 1)])
    }

    /// `a + b`, or `a - b` if `subtract`, on as many bits as they have.
    fn add(&mut self, a: &[Bit], b: &[Bit], subtract: Bit) -> Vec<Bit> {
        let mut carry = subtract;
        let full_adder = |(&a, &b): (&Bit, &Bit)| {
            let b = self.xor(b, subtract);
            let odd = self.xor(a, b);
            let sum = self.xor(odd, carry);
            carry = self.select(odd, carry, a);
            sum
        };
        a.iter().zip(b).map(full_adder).collect()
    }

    /// Long division of the magnitudes.
    fn divide(&mut self, a: &Word, b: &Word, wants_remainder: bool) -> Vec<Bit> {
        let count = a.bits.len().max(b.bits.len()) + 1;
        let zero = vec![Bit::FALSE; count];
        let [dividend, divisor] = [a, b].map(|word| self.add(&zero, &word.low_bits(count), word.bit(count)));
        let (mut quotient, mut remainder) = (zero.clone(), zero.clone());
        for at in (0..count).rev() {
            remainder.rotate_right(1);
            remainder[0] = dividend[at];
            let reduced = self.add(&remainder, &divisor, Bit::TRUE);
            quotient[at] = !reduced[count - 1];
            remainder = (0..count).map(|bit| self.select(quotient[at], reduced[bit], remainder[bit])).collect();
        }
        let signs_differ = self.xor(a.bit(count), b.bit(count));
        if wants_remainder {
            self.add(&zero, &remainder, a.bit(count))
        } else {
            self.add(&zero, &quotient, signs_differ)
        }
    }
}
