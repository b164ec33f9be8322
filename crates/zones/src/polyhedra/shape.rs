//! A convex polyhedron over some clocks, whose faces may be open.
//!
//! It is a cone with two more coordinates (Bagnara, Hill and Zaffanella, "Not necessarily closed convex polyhedra and
//! the double description method"). A generator with no scale is a direction; one with a scale is a point, which
//! belongs to the polyhedron if it has a margin and otherwise only to its closure. A strict constraint needs the margin.

use super::cone::{Cone, TooHard, Vector, dot, primitive};
use crate::Constraint;

pub const SCALE: usize = 0;
pub const MARGIN: usize = 1;
pub const FIRST_CLOCK: usize = 2;

/// A stored polyhedron: its numbers of clocks and generators, then the clocks, generators and constraints.
#[derive(Clone, Copy)]
pub struct Shape<'s> {
    pub clocks: &'s [i64],
    generators: &'s [i64],
    constraints: &'s [i64],
}

/// The constraint over these clocks, unless it speaks of another.
pub fn row(clocks: &[i64], Constraint { left, right, bound }: Constraint) -> Option<Vector> {
    let mut row = vec![0; FIRST_CLOCK + clocks.len()];
    (row[SCALE], row[MARGIN]) = (bound.value(), -i64::from(bound.is_strict()));
    for (clock, sign) in [(left, -1), (right, 1)].into_iter().filter(|&(clock, _)| clock != 0) {
        row[FIRST_CLOCK + clocks.binary_search(&clock.into()).ok()?] += sign;
    }
    Some(row)
}

/// The constraint's value at the generator, leaving the margin out.
fn slack(constraint: &[i64], generator: &[i64]) -> i128 {
    dot(&constraint[FIRST_CLOCK..], &generator[FIRST_CLOCK..]) + dot(&constraint[..MARGIN], &generator[..MARGIN])
}

impl<'s> Shape<'s> {
    pub fn read(words: &'s [u64]) -> Self {
        let (clocks, rest) = bytemuck::cast_slice::<u64, i64>(&words[2..]).split_at(words[0] as usize);
        let (generators, constraints) = rest.split_at(words[1] as usize * (FIRST_CLOCK + clocks.len()));
        Self { clocks, generators, constraints }
    }

    fn dimension(self) -> usize {
        FIRST_CLOCK + self.clocks.len()
    }

    pub fn generators(self) -> impl Iterator<Item = &'s [i64]> + Clone {
        self.generators.chunks(self.dimension())
    }

    pub fn cone(self) -> Cone {
        Cone::described(
            self.dimension(),
            self.generators(),
            &self.constraints.chunks(self.dimension()).collect::<Vec<_>>(),
        )
    }

    pub fn meets(self, constraint: Constraint) -> bool {
        let Some(row) = row(self.clocks, constraint) else { return true };
        let is_inside =
            |generator: &[i64]| slack(&row, generator) >= i128::from(row[MARGIN] < 0 || generator[MARGIN] == 0);
        self.generators().any(is_inside)
    }

    pub fn is_inside(self, other: Self) -> bool {
        let holds = |row: &[i64]| {
            self.generators().all(|own| slack(row, own) >= i128::from(row[MARGIN] < 0 && own[MARGIN] > 0))
        };
        self.clocks == other.clocks && other.constraints.chunks(other.dimension()).all(holds)
    }
}

/// A polyhedron being built.
pub struct Draft {
    pub cone: Cone,
    constraints: Vec<Vector>,
}

impl Draft {
    /// The convex hull of the generators.
    pub fn hull(dimension: usize, mut generators: Vec<Vector>) -> Result<Self, TooHard> {
        generators.sort_unstable();
        generators.dedup();
        let mut dual = Cone::everything(dimension);
        generators.iter().try_for_each(|generator| dual.cut(generator).map(drop))?;

        let mut draft = Self { cone: Cone::everything(dimension), constraints: Vec::new() };
        draft.cone.work = dual.work;
        for line in &dual.lines {
            draft.cut(line.clone())?;
            draft.cut(line.iter().map(|value| -value).collect())?;
        }
        for (scale, margin) in [(0, 1), (1, -1)] {
            let mut bound = vec![0; dimension];
            (bound[SCALE], bound[MARGIN]) = (scale, margin);
            draft.cut(bound)?;
        }
        dual.rays().filter(|facet| facet[MARGIN] == 0).try_for_each(|facet| draft.cut(facet.clone()))?;

        // The margin has facets of its own. Only those that open a face of the closure, not already open, say anything.
        let closure: Vec<&Vector> = generators.iter().filter(|generator| generator[MARGIN] == 0).collect();
        let mut open: Vec<(Vec<bool>, &Vector)> = Vec::new();
        for facet in dual.rays().filter(|facet| facet[MARGIN] < 0) {
            let face: Vec<bool> = closure.iter().map(|generator| dot(facet, generator) == 0).collect();
            let is_within =
                |inner: &[bool], outer: &[bool]| inner.iter().zip(outer).all(|(inner, outer)| inner <= outer);
            let has_point = closure.iter().zip(&face).any(|(generator, &on)| on && generator[SCALE] > 0);
            if has_point && !open.iter().any(|(other, _)| is_within(&face, other)) {
                open.retain(|(other, _)| !is_within(other, &face));
                open.push((face, facet));
            }
        }
        for (_, facet) in open {
            let mut facet =
                primitive(facet.iter().enumerate().map(|(at, &value)| if at == MARGIN { 0 } else { value.into() }))?;
            facet[MARGIN] = -1;
            draft.cut(facet)?;
        }
        Ok(draft)
    }

    pub fn cut(&mut self, constraint: Vector) -> Result<(), TooHard> {
        if self.cone.cut(&constraint)? {
            self.constraints.push(constraint);
        }
        Ok(())
    }

    pub fn write(mut self, clocks: &[i64], words: &mut Vec<u64>) {
        let mut generators: Vec<&Vector> = self.cone.rays().collect();
        generators.sort_unstable();
        self.constraints.sort_unstable();
        words.clear();
        words.extend([clocks.len() as u64, generators.len() as u64]);
        let values = clocks.iter().chain(generators.into_iter().chain(&self.constraints).flatten());
        words.extend(values.map(|&value| value as u64));
    }
}
