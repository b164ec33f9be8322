//! Bounds narrowed to a vector lane.

use crate::Bound;
use fearless_simd::prelude::*;

/// Arithmetic on lanes saturates. A bound that does not fit becomes a looser one, so a zone can only grow.
pub trait Lane: bytemuck::Pod + Ord + Send + Sync + std::fmt::Debug {
    const NONE: Self;
    const LOWEST: Self;

    fn narrow(value: i64) -> Self;
    fn wide(self) -> i64;

    #[inline(always)]
    fn of(bound: Bound) -> Self {
        Self::narrow(bound.0)
    }

    #[inline(always)]
    fn bound(self) -> Bound {
        if self == Self::NONE { Bound::NONE } else { Bound(self.wide()) }
    }
}

macro_rules! lane {
    ($($lane:ty)*) => {$(
        impl Lane for $lane {
            const NONE: Self = Self::MAX;
            const LOWEST: Self = Self::MIN;

            #[inline(always)]
            fn narrow(value: i64) -> Self {
                value.clamp(Self::MIN.into(), Self::MAX.into()) as Self
            }

            #[inline(always)]
            fn wide(self) -> i64 {
                self.into()
            }
        }
    )*};
}

lane!(i16 i32 i64);

/// A vector of bounds.
pub trait Bounds<S: Simd>: SimdInt<S, Element: Lane> {
    #[inline(always)]
    fn all(simd: S, value: i64) -> Self {
        Self::splat(simd, Self::Element::narrow(value))
    }

    #[inline(always)]
    fn none(simd: S) -> Self {
        Self::splat(simd, Self::Element::NONE)
    }

    /// The sums of bounds, lane by lane.
    #[inline(always)]
    fn plus(self, simd: S, other: Self) -> Self {
        let one = Self::all(simd, 1);
        let sum = (self & (other | !one)).saturating_add(other & !one);
        self.max(other).simd_eq(Self::none(simd)).select(Self::none(simd), sum)
    }
}

impl<S: Simd, V: SimdInt<S, Element: Lane>> Bounds<S> for V {}
