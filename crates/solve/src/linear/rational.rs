//! Exact fractions that stay in machine words until they overflow.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Sub};

use num_rational::BigRational;
use num_traits::ToPrimitive;

/// A fraction in lowest terms. Arithmetic is on references: `&a + &b`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rational(Form);

/// Whatever fits `Small` is `Small`, so that equal numbers compare equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Form {
    /// The denominator is positive.
    Small(i64, i64),
    Big(Box<BigRational>),
}

impl Rational {
    pub const ZERO: Rational = Rational(Form::Small(0, 1));
    pub const ONE: Rational = Rational(Form::Small(1, 1));

    /// # Panics
    /// If the denominator is zero.
    pub fn new(numerator: i64, denominator: i64) -> Rational {
        reduce(numerator.into(), denominator.into())
    }

    pub fn is_zero(&self) -> bool {
        matches!(self.0, Form::Small(0, _))
    }

    pub fn is_positive(&self) -> bool {
        *self > Rational::ZERO
    }

    /// The numerator and the positive denominator, if both fit.
    pub fn to_fraction(&self) -> Option<(i64, i64)> {
        match self.0 {
            Form::Small(numerator, denominator) => Some((numerator, denominator)),
            Form::Big(_) => None,
        }
    }

    pub fn to_big(&self) -> BigRational {
        match &self.0 {
            Form::Small(numerator, denominator) => BigRational::new_raw((*numerator).into(), (*denominator).into()),
            Form::Big(big) => (**big).clone(),
        }
    }

    pub fn ceil(&self) -> Rational {
        self.to_big().ceil().into()
    }

    /// Both operands widened, so that no product of two parts overflows.
    fn small_parts(&self, other: &Rational) -> Option<[i128; 4]> {
        let ((a, b), (c, d)) = (self.to_fraction()?, other.to_fraction()?);
        Some([a, b, c, d].map(i128::from))
    }
}

#[inline]
fn reduce(numerator: i128, denominator: i128) -> Rational {
    if denominator == 1
        && let Ok(integer) = i64::try_from(numerator)
    {
        return integer.into();
    }
    assert!(denominator != 0, "division by zero");
    let (mut divisor, mut rest) = (numerator.abs(), denominator.abs());
    while rest != 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    let divisor = divisor * denominator.signum();
    let (numerator, denominator) = (numerator / divisor, denominator / divisor);
    Rational(match (i64::try_from(numerator), i64::try_from(denominator)) {
        (Ok(numerator), Ok(denominator)) => Form::Small(numerator, denominator),
        _ => Form::Big(Box::new(BigRational::new_raw(numerator.into(), denominator.into()))),
    })
}

impl From<i64> for Rational {
    fn from(integer: i64) -> Rational {
        Rational(Form::Small(integer, 1))
    }
}

impl From<BigRational> for Rational {
    fn from(big: BigRational) -> Rational {
        Rational(match (big.numer().to_i64(), big.denom().to_i64()) {
            (Some(numerator), Some(denominator)) => Form::Small(numerator, denominator),
            _ => Form::Big(Box::new(big)),
        })
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $small:expr) => {
        impl $trait for &Rational {
            type Output = Rational;

            #[inline]
            fn $method(self, other: &Rational) -> Rational {
                match self.small_parts(other) {
                    Some(parts) => $small(parts),
                    None => self.to_big().$method(other.to_big()).into(),
                }
            }
        }
    };
}

operator!(Add, add, |[a, b, c, d]: [i128; 4]| reduce(a * d + c * b, b * d));
operator!(Sub, sub, |[a, b, c, d]: [i128; 4]| reduce(a * d - c * b, b * d));
operator!(Mul, mul, |[a, b, c, d]: [i128; 4]| reduce(a * c, b * d));
operator!(Div, div, |[a, b, c, d]: [i128; 4]| reduce(a * d, b * c));

impl Neg for &Rational {
    type Output = Rational;

    fn neg(self) -> Rational {
        &Rational::ZERO - self
    }
}

impl Ord for Rational {
    fn cmp(&self, other: &Rational) -> Ordering {
        match self.small_parts(other) {
            Some([a, b, c, d]) => (a * d).cmp(&(c * b)),
            None => self.to_big().cmp(&other.to_big()),
        }
    }
}

impl PartialOrd for Rational {
    fn partial_cmp(&self, other: &Rational) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Default for Rational {
    fn default() -> Rational {
        Rational::ZERO
    }
}

/// `3` or `7/2`.
impl fmt::Display for Rational {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.to_big().fmt(formatter)
    }
}
