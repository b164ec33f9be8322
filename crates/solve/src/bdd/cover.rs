//! A short sum of products for a set, by Minato and Morreale's method.

use super::{Bdd, Diagrams, Literal};

impl Diagrams {
    /// At most `most` terms that are true of `set` and of no other member of `universe`. None of them can be dropped,
    /// nor any literal. The `avoided` variables are left out where that is possible, first things first.
    pub fn cover(&mut self, set: Bdd, universe: Bdd, avoided: &[usize], most: usize) -> Option<Vec<Vec<Literal>>> {
        let (mut inside, mut outside) = (set, self.without(universe, set));
        for &variable in avoided {
            let [wider_inside, wider_outside] =
                [inside, outside].map(|set| self.project(set, |other| other != variable));
            if self.and(wider_inside, wider_outside).is_empty() {
                (inside, outside) = (wider_inside, wider_outside);
            }
        }
        let (mut terms, allowed) = (Vec::new(), self.complement(outside));
        self.add_terms(inside, allowed, &mut Vec::new(), &mut terms, most)?;
        Some(terms)
    }

    /// Returns what the new terms cover, which lies between `lower` and `upper`.
    fn add_terms(
        &mut self,
        lower: Bdd,
        upper: Bdd,
        prefix: &mut Vec<Literal>,
        terms: &mut Vec<Vec<Literal>>,
        most: usize,
    ) -> Option<Bdd> {
        if lower.is_empty() {
            return Some(Bdd::NONE);
        } else if upper == Bdd::ALL || self.is_full {
            terms.push(prefix.clone());
            return (terms.len() <= most && !self.is_full).then_some(Bdd::ALL);
        }
        let top = self.split(lower).0.min(self.split(upper).0);
        let [lower, upper] = [lower, upper].map(|set| <[Bdd; 2]>::from(self.sides(set, top)));
        let (mut covered, mut rest) = ([Bdd::NONE; 2], Bdd::NONE);
        for side in [1, 0] {
            let only_here = self.without(lower[side], upper[1 - side]);
            prefix.push((top, side == 1));
            covered[side] = self.add_terms(only_here, upper[side], prefix, terms, most)?;
            prefix.pop();
            let left = self.without(lower[side], covered[side]);
            rest = self.or(rest, left);
        }
        let both = self.and(upper[0], upper[1]);
        let shared = self.add_terms(rest, both, prefix, terms, most)?;
        let split = self.node(top, covered[0], covered[1]);
        Some(self.or(split, shared))
    }
}
