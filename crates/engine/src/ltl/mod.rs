//! Linear temporal logic without "next": the product of a model and a formula's automaton.

mod automaton;
mod formula;

pub use automaton::{Automaton, FormulaTooLarge};

use crate::cycle::find_accepted;
use crate::{Control, Counts, CycleSearch, Inclusion, Infinite, Model, Path, State, Successors, Summary, key_words};

/// Looks for a run that the automaton accepts. A state without successors ends no run: a model whose states can halt
/// makes them repeat.
pub fn find_run<'a, M: Model>(
    model: &M,
    control: &Control,
    automaton: &Automaton,
    how: impl Into<CycleSearch<'a>>,
) -> (Infinite, Counts) {
    let product = Product::new(model, automaton);
    let is_final = |key: &[u64]| automaton.states[product.automaton_state(key)].is_final;
    let (mut found, counts) = find_accepted(&product, control, automaton.sets, how.into(), is_final);
    match &mut found {
        Infinite::Lasso(lasso) => product.project(&mut lasso.states),
        Infinite::Prefix(path) | Infinite::Failure(path) => product.project(path),
        Infinite::None | Infinite::Limit(_) => {}
    }
    (found, counts)
}

/// The automaton's state, after reading the model's, sits in the bits above the model's key.
struct Product<'a, M> {
    model: &'a M,
    automaton: &'a Automaton,
    model_words: usize,
    word: usize,
    shift: usize,
    bits: usize,
}

struct ProductScratch<S> {
    model: S,
    successors: Successors,
    key: Vec<u64>,
}

impl<'a, M: Model> Product<'a, M> {
    fn new(model: &'a M, automaton: &'a Automaton) -> Self {
        let bits = automaton.states.len().next_power_of_two().ilog2().max(1) as usize;
        let free = model.key_bits();
        let start = if free % 64 + bits > 64 { free.next_multiple_of(64) } else { free };
        Self { model, automaton, model_words: key_words(model), word: start / 64, shift: start % 64, bits }
    }

    fn automaton_state(&self, key: &[u64]) -> usize {
        (key[self.word] >> self.shift) as usize
    }

    fn project(&self, path: &mut Path) {
        for state in path {
            state.key[self.word] &= (1 << self.shift) - 1;
            state.key.truncate(self.model_words);
        }
    }

    fn model_state<'s>(&self, buffer: &'s mut [u64], state: State<'s>) -> State<'s> {
        buffer.copy_from_slice(state.key);
        buffer[self.word] &= (1 << self.shift) - 1;
        State { key: &buffer[..self.model_words], region: state.region }
    }

    fn follow(&self, scratch: &mut ProductScratch<M::Scratch>, from: usize, out: &mut Successors) {
        if scratch.successors.take_failure() {
            out.fail();
        }
        for state in scratch.successors.iter() {
            for target in self.automaton.targets(from, self.model.labels(&mut scratch.model, state)) {
                scratch.key[self.word] = 0;
                scratch.key[..self.model_words].copy_from_slice(state.key);
                scratch.key[self.word] |= u64::from(target) << self.shift;
                out.push(&scratch.key, state.region);
            }
        }
        scratch.successors.clear();
    }
}

impl<M: Model> Model for Product<'_, M> {
    type Scratch = ProductScratch<M::Scratch>;

    fn key_bits(&self) -> usize {
        self.word * 64 + self.shift + self.bits
    }

    fn scratch(&self) -> Self::Scratch {
        let successors = Successors::new(self.model_words);
        ProductScratch { model: self.model.scratch(), successors, key: vec![0; self.word + 1] }
    }

    fn initial(&self, scratch: &mut Self::Scratch, out: &mut Successors) {
        self.model.initial(&mut scratch.model, &mut scratch.successors);
        self.follow(scratch, 0, out);
    }

    fn expand(&self, scratch: &mut Self::Scratch, state: State<'_>, out: &mut Successors) {
        self.model.expand(&mut scratch.model, self.model_state(&mut scratch.key, state), &mut scratch.successors);
        self.follow(scratch, self.automaton_state(state.key), out);
    }

    fn labels(&self, _: &mut Self::Scratch, state: State<'_>) -> u64 {
        self.automaton.states[self.automaton_state(state.key)].marks
    }

    fn has_regions(&self) -> bool {
        self.model.has_regions()
    }

    fn compare(&self, scratch: &mut Self::Scratch, new: &[u64], stored: &[u64]) -> Inclusion {
        self.model.compare(&mut scratch.model, new, stored)
    }

    fn summary(&self, scratch: &mut Self::Scratch, region: &[u64]) -> Summary {
        self.model.summary(&mut scratch.model, region)
    }

    fn joins(&self) -> bool {
        self.model.joins()
    }

    fn join(&self, scratch: &mut Self::Scratch, region: &mut Vec<u64>, stored: &[u64]) {
        self.model.join(&mut scratch.model, region, stored);
    }

    fn is_maximal(&self, scratch: &mut Self::Scratch, region: &[u64]) -> bool {
        self.model.is_maximal(&mut scratch.model, region)
    }

    /// The probe keeps to the accepting parts of the automaton once it is in one.
    fn distance(&self, _: &mut Self::Scratch, state: State<'_>) -> u32 {
        u32::from(!self.may_cycle(state.key))
    }

    fn may_cycle(&self, key: &[u64]) -> bool {
        self.automaton.states[self.automaton_state(key)].may_cycle
    }
}
