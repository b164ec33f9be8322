//! The products of a family, sorted by their verdicts.

use outcome::{Outcome, Verdict};
use solve::bdd::{Bdd, Diagrams};

#[derive(Clone, Debug, Default)]
pub struct Class {
    pub products: Bdd,
    /// The smallest product that has an outcome of its own.
    pub example: Option<(Vec<bool>, Outcome)>,
}

/// The property holds of the checked products that are in no class.
#[derive(Clone, Debug, Default)]
pub struct Verdicts {
    pub checked: Bdd,
    pub violated: Class,
    pub faulty: Class,
    pub undecided: Class,
    /// The search sees these violate the property, but no real run is known.
    pub suspected: Bdd,
    pub states: u64,
    pub assumptions: Vec<String>,
}

impl Class {
    /// The smallest of these products, if it is smaller than the example.
    pub(super) fn better_example(&self, sets: &Diagrams, products: Bdd) -> Option<Vec<bool>> {
        let size = |product: &[bool]| product.iter().filter(|&&selected| selected).count();
        sets.smallest(products)
            .filter(|smallest| self.example.as_ref().is_none_or(|(known, _)| size(smallest) < size(known)))
    }
}

impl Verdicts {
    pub(super) fn class(&mut self, verdict: Verdict) -> &mut Class {
        match verdict {
            Verdict::Violated => &mut self.violated,
            Verdict::Error => &mut self.faulty,
            _ => &mut self.undecided,
        }
    }

    /// Gives products a verdict. `outcome` is true of each of them, and is called only if it is needed.
    pub fn record(&mut self, sets: &mut Diagrams, products: Bdd, verdict: Verdict, outcome: impl FnOnce() -> Outcome) {
        if verdict != Verdict::Holds {
            let class = self.class(verdict);
            class.products = sets.or(class.products, products);
            if let Some(smallest) = class.better_example(sets, products) {
                class.example = Some((smallest, outcome()));
            }
        }
    }
}
