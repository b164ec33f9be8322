//! Where each variable lives. State is packed into words, and no element crosses a word.

use crate::{Program, Storage, VariableId};

/// The place of every variable of a program. Bits that no variable uses are zero.
#[derive(Clone, Debug)]
pub struct Layout {
    placements: Vec<Placement>,
    initial: Vec<u64>,
    scratch: Vec<i64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Placement {
    State(Packing),
    /// The index of its first element among the scratch values.
    Scratch(usize),
    Constant,
}

/// Elements follow `first`, `per_word` in each word. An array that spans words starts at bit 0.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    pub first: Field,
    pub per_word: u32,
}

/// One element, stored as its distance from `min`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub word: u32,
    pub shift: u32,
    pub bits: u32,
    pub min: i64,
}

impl Field {
    /// Not yet shifted into place.
    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX.unbounded_shr(64 - self.bits)
    }

    #[inline]
    pub fn get(self, state: &[u64]) -> i64 {
        ((state[self.word as usize] >> self.shift & self.mask()) as i64).wrapping_add(self.min)
    }

    /// `value` must be in the variable's range.
    #[inline]
    pub fn set(self, state: &mut [u64], value: i64) {
        let word = &mut state[self.word as usize];
        *word = *word & !(self.mask() << self.shift) | (value.wrapping_sub(self.min) as u64) << self.shift;
    }
}

impl Packing {
    #[inline]
    pub fn field(self, index: usize) -> Field {
        let index = index as u32;
        let (word, slot) =
            if index < self.per_word { (0, index) } else { (index / self.per_word, index % self.per_word) };
        Field { word: self.first.word + word, shift: self.first.shift + slot * self.first.bits, ..self.first }
    }
}

impl Layout {
    pub fn new(program: &Program) -> Self {
        let mut placements = vec![Placement::Constant; program.variables.len()];
        let mut scratch = Vec::new();
        let mut packed = Vec::new();
        for (index, variable) in program.variables.iter().enumerate() {
            match variable.storage {
                Storage::State => packed.push((index, variable)),
                Storage::Scratch => {
                    placements[index] = Placement::Scratch(scratch.len());
                    scratch.extend(&variable.initial);
                }
                Storage::Constant => {}
            }
        }
        // Largest first, so that small variables fill the gaps.
        packed.sort_by_key(|(_, variable)| std::cmp::Reverse(variable.range.bits() as usize * variable.initial.len()));
        let mut words = Words::default();
        for &(index, variable) in &packed {
            let packing = words.place(variable.range.bits(), variable.initial.len(), variable.range.min);
            placements[index] = Placement::State(packing);
        }
        let mut layout = Self { placements, initial: Vec::new(), scratch };
        let mut initial = vec![0; words.count.max(1) as usize];
        for (index, variable) in packed {
            for (element, &value) in variable.initial.iter().enumerate() {
                layout.set(&mut initial, VariableId(index as u32), element, value);
            }
        }
        layout.initial = initial;
        layout
    }

    /// The length of a state: at least 1.
    #[inline]
    pub fn words(&self) -> usize {
        self.initial.len()
    }

    #[inline]
    pub fn initial(&self) -> &[u64] {
        &self.initial
    }

    #[inline]
    pub fn initial_scratch(&self) -> &[i64] {
        &self.scratch
    }

    #[inline]
    pub fn placement(&self, variable: VariableId) -> Placement {
        self.placements[variable.index()]
    }

    /// # Panics
    /// If the variable is not part of the state.
    #[inline]
    pub fn field(&self, variable: VariableId, index: usize) -> Field {
        match self.placement(variable) {
            Placement::State(packing) => packing.field(index),
            _ => panic!("{variable:?} is not part of the state"),
        }
    }

    #[inline]
    pub fn get(&self, state: &[u64], variable: VariableId, index: usize) -> i64 {
        self.field(variable, index).get(state)
    }

    #[inline]
    pub fn set(&self, state: &mut [u64], variable: VariableId, index: usize, value: i64) {
        self.field(variable, index).set(state, value);
    }
}

/// Best-fit allocation of bits.
struct Words {
    count: u32,
    /// The words that have each number of bits left.
    with_room: [Vec<u32>; 64],
}

impl Default for Words {
    fn default() -> Self {
        Self { count: 0, with_room: std::array::from_fn(|_| Vec::new()) }
    }
}

impl Words {
    fn place(&mut self, bits: u32, length: usize, min: i64) -> Packing {
        if bits == 0 {
            return Packing { first: Field { word: 0, shift: 0, bits, min }, per_word: u32::MAX };
        }
        let per_word = 64 / bits;
        let gap = (bits as usize * length..64).find_map(|room| Some((self.with_room[room].pop()?, 64 - room as u32)));
        let (word, shift) = gap.unwrap_or((self.count, 0));
        let packing = Packing { first: Field { word, shift, bits, min }, per_word };
        let last = packing.field(length - 1);
        self.count = self.count.max(last.word + 1);
        self.with_room[(64 - last.shift - bits) as usize].push(last.word);
        packing
    }
}
