//! Interval arithmetic.

use crate::{BinaryOp, Range, UnaryOp};

impl Range {
    pub const FULL: Self = Self::new(i64::MIN, i64::MAX);
    pub const BOOLEAN: Self = Self::new(0, 1);

    #[inline]
    pub const fn new(min: i64, max: i64) -> Self {
        Self { min, max }
    }

    #[inline]
    pub const fn single(value: i64) -> Self {
        Self::new(value, value)
    }

    /// The values of an integer type.
    pub fn of_bits(bits: u8, signed: bool) -> Self {
        match (bits, signed) {
            (0, _) => Self::single(0),
            (64.., _) => Self::FULL,
            (_, true) => Self::new(i64::MIN >> (64 - bits), i64::MAX >> (64 - bits)),
            (_, false) => Self::new(0, (u64::MAX >> (64 - bits)) as i64),
        }
    }

    pub fn as_single(self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }

    #[inline]
    pub fn contains(self, value: i64) -> bool {
        self.min <= value && value <= self.max
    }

    pub fn covers(self, other: Self) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    /// The smallest range that covers both.
    pub fn join(self, other: Self) -> Self {
        Self::new(self.min.min(other.min), self.max.max(other.max))
    }

    pub fn intersect(self, other: Self) -> Option<Self> {
        let both = Self::new(self.min.max(other.min), self.max.min(other.max));
        (both.min <= both.max).then_some(both)
    }

    /// How many bits tell its values apart.
    pub fn bits(self) -> u32 {
        64 - self.max.abs_diff(self.min).leading_zeros()
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        match op {
            _ if let Some(value) = self.as_single() => Self::single(op.apply(value)),
            UnaryOp::Negate => Self::single(0).binary(BinaryOp::Subtract, self),
            UnaryOp::Not => Self::truth(false, !self.contains(0)),
            UnaryOp::Complement => Self::new(!self.max, !self.min),
            UnaryOp::Wrap { bits, signed } => {
                let target = Self::of_bits(bits, signed);
                if target.covers(self) { self } else { target }
            }
        }
    }

    /// The results that do not fault.
    pub fn binary(self, op: BinaryOp, other: Self) -> Self {
        if let (Some(left), Some(right)) = (self.as_single(), other.as_single()) {
            return Self::single(op.apply(left, right).unwrap_or(0));
        }
        let natural = self.min >= 0 && other.min >= 0;
        let plain_shift = Self::new(0, 63).covers(other);
        match op {
            BinaryOp::Add => self.corners(other, |a, b| a + b),
            BinaryOp::Subtract => self.corners(other, |a, b| a - b),
            BinaryOp::Multiply => self.corners(other, |a, b| a * b),
            BinaryOp::Divide => [Self::new(i64::MIN, -1), Self::new(1, i64::MAX)]
                .into_iter()
                .filter_map(|side| Some(self.corners(other.intersect(side)?, |a, b| a / b)))
                .reduce(Self::join)
                .unwrap_or(Self::single(0)),
            BinaryOp::Remainder => {
                let largest = other.min.unsigned_abs().max(other.max.unsigned_abs()).saturating_sub(1) as i64;
                Self::new(self.min.clamp(-largest, 0), self.max.clamp(0, largest))
            }
            BinaryOp::And if natural => Self::new(0, self.max.min(other.max)),
            BinaryOp::And if self.min >= 0 => Self::new(0, self.max),
            BinaryOp::And if other.min >= 0 => Self::new(0, other.max),
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
                let both = self.join(other);
                let bits = 64 - both.max.max(!both.min).leading_zeros() as u8;
                if natural { Self::of_bits(bits, false) } else { Self::of_bits(bits + 1, true) }
            }
            BinaryOp::ShiftLeft if plain_shift => self.corners(other, |a, b| a << b),
            BinaryOp::ShiftLeft => Self::FULL,
            BinaryOp::ShiftRight => self.corners(if plain_shift { other } else { Self::new(0, 63) }, |a, b| a >> b),
            BinaryOp::Min => self.corners(other, i128::min),
            BinaryOp::Max => self.corners(other, i128::max),
            BinaryOp::Equal => Self::truth(false, self.intersect(other).is_none()),
            BinaryOp::NotEqual => Self::truth(self.intersect(other).is_none(), false),
            BinaryOp::Less => Self::truth(self.max < other.min, self.min >= other.max),
            BinaryOp::LessEqual => Self::truth(self.max <= other.min, self.min > other.max),
        }
    }

    fn truth(always: bool, never: bool) -> Self {
        Self::new(i64::from(always), i64::from(!never))
    }

    /// For an operation that is monotonic in each operand. A result that may wrap can be anything.
    fn corners(self, other: Self, op: impl Fn(i128, i128) -> i128) -> Self {
        [(self.min, other.min), (self.min, other.max), (self.max, other.min), (self.max, other.max)]
            .into_iter()
            .map(|(a, b)| i64::try_from(op(a.into(), b.into())).map_or(Self::FULL, Self::single))
            .fold(Self::new(i64::MAX, i64::MIN), Self::join)
    }
}
