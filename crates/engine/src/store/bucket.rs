//! Searches eight slots of a table at once.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU32;

pub const BUCKET: usize = 8;

/// A bit for each slot whose bits outside `mask` are the tag, and a bit for each that is empty.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn scan(bucket: &[AtomicU32; BUCKET], tag: u32, mask: u32) -> (u32, u32) {
    use std::arch::x86_64::*;
    let (low, high): (__m128i, __m128i);
    // SAFETY: the loads stay inside the bucket, and act as eight relaxed atomic loads, which Rust has no vector form
    // for. Every x86-64 processor has SSE2.
    unsafe {
        std::arch::asm!(
            "movdqu {low}, [{bucket}]",
            "movdqu {high}, [{bucket} + 16]",
            bucket = in(reg) bucket,
            low = out(xmm_reg) low,
            high = out(xmm_reg) high,
            options(nostack, readonly, preserves_flags),
        );
        let (tag, mask, zero) = (_mm_set1_epi32(tag as i32), _mm_set1_epi32(mask as i32), _mm_setzero_si128());
        let [low_tag, high_tag] = [low, high].map(|slots| _mm_cmpeq_epi32(_mm_andnot_si128(mask, slots), tag));
        let empty = _mm_packs_epi32(_mm_cmpeq_epi32(low, zero), _mm_cmpeq_epi32(high, zero));
        let bits = _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(low_tag, high_tag), empty)) as u32;
        (bits & 0xff, bits >> 8)
    }
}

/// A bit for each slot whose bits outside `mask` are the tag, and a bit for each that is empty.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub fn scan(bucket: &[AtomicU32; BUCKET], tag: u32, mask: u32) -> (u32, u32) {
    let slots = bucket.iter().rev().map(|slot| slot.load(std::sync::atomic::Ordering::Relaxed));
    slots.fold((0, 0), |(tagged, empty), slot| {
        (tagged << 1 | u32::from(slot & !mask == tag), empty << 1 | u32::from(slot == 0))
    })
}
