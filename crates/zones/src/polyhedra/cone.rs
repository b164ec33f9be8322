//! The double description method: the generators of a cone, kept up to date as constraints are added.
//!
//! By duality the same code finds a cone's constraints from its generators.

pub type Vector = Vec<i64>;

/// Coefficients outgrew 64 bits, or the work outgrew its budget.
#[derive(Clone, Copy, Debug)]
pub struct TooHard;

const MAX_RAYS: usize = 4096;

#[derive(Clone)]
struct Ray {
    vector: Vector,
    /// A bit for each constraint whose boundary it lies on.
    saturates: Vec<u64>,
}

impl Ray {
    fn saturate(&mut self, constraint: usize) {
        self.saturates.resize(self.saturates.len().max(constraint / 64 + 1), 0);
        self.saturates[constraint / 64] |= 1 << (constraint % 64);
    }
}

pub struct Cone {
    dimension: usize,
    pub lines: Vec<Vector>,
    rays: Vec<Ray>,
    constraints: usize,
    /// Roughly, how many multiplications have been made.
    pub work: u64,
}

pub fn dot(first: &[i64], second: &[i64]) -> i128 {
    first.iter().zip(second).fold(0, |sum, (&a, &b)| sum.saturating_add(i128::from(a) * i128::from(b)))
}

fn gcd(mut a: u128, mut b: u128) -> u128 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// The shortest whole vector in the same direction.
pub fn primitive(wide: impl Iterator<Item = i128> + Clone) -> Result<Vector, TooHard> {
    let divisor =
        wide.clone().fold(0, |divisor, value| if divisor == 1 { 1 } else { gcd(divisor, value.unsigned_abs()) });
    let divided = wide.map(|value| if divisor > 1 { value / divisor as i128 } else { value });
    // Half of a word, so that no sum of products overflows.
    divided
        .map(|value| i64::try_from(value).ok().filter(|value| value.unsigned_abs() < 1 << 56).ok_or(TooHard))
        .collect()
}

/// The combination of the two vectors on which a constraint with these products is zero. The first product is positive.
fn cancel(first: (&[i64], i128), second: (&[i64], i128)) -> Result<Vector, TooHard> {
    let [a, b] = [first.1, second.1].map(|product| i64::try_from(product).map(i128::from).map_err(|_| TooHard));
    let (a, b) = (a?, b?);
    primitive(first.0.iter().zip(second.0).map(|(&x, &y)| a * i128::from(y) - b * i128::from(x)))
}

impl Cone {
    pub fn everything(dimension: usize) -> Self {
        let lines = (0..dimension).map(|axis| (0..dimension).map(|at| i64::from(at == axis)).collect()).collect();
        Self { dimension, lines, rays: Vec::new(), constraints: 0, work: 0 }
    }

    /// A cone without lines, whose extreme rays and constraints are both known.
    pub fn described<'v>(dimension: usize, rays: impl Iterator<Item = &'v [i64]>, constraints: &[&[i64]]) -> Self {
        let ray = |vector: &[i64]| {
            let mut ray = Ray { vector: vector.to_vec(), saturates: Vec::new() };
            (0..constraints.len()).filter(|&at| dot(constraints[at], vector) == 0).for_each(|at| ray.saturate(at));
            ray
        };
        let rays: Vec<Ray> = rays.map(ray).collect();
        let work = (rays.len() * constraints.len() * dimension) as u64;
        Self { dimension, lines: Vec::new(), rays, constraints: constraints.len(), work }
    }

    pub fn rays(&self) -> impl Iterator<Item = &Vector> + Clone {
        self.rays.iter().map(|ray| &ray.vector)
    }

    /// Keeps the part where the product with the constraint is not negative, and says whether anything was cut.
    pub fn cut(&mut self, constraint: &[i64]) -> Result<bool, TooHard> {
        self.work += ((self.lines.len() + self.rays.len() + 8) * self.dimension) as u64;
        let products: Vec<i128> = self.rays.iter().map(|ray| dot(constraint, &ray.vector)).collect();
        let crossing = self.lines.iter().position(|line| dot(constraint, line) != 0);
        if crossing.is_none() && products.iter().all(|&product| product >= 0) {
            return Ok(false);
        }
        let number = self.constraints;
        self.constraints += 1;
        match crossing {
            Some(line) => self.halve_line(line, constraint, &products, number)?,
            None => self.cut_rays(&products, number)?,
        }
        Ok(true)
    }

    fn halve_line(&mut self, line: usize, constraint: &[i64], products: &[i128], number: usize) -> Result<(), TooHard> {
        let mut half = Ray { vector: self.lines.remove(line), saturates: Vec::new() };
        if dot(constraint, &half.vector) < 0 {
            half.vector.iter_mut().for_each(|value| *value = -*value);
        }
        let pivot = (&half.vector[..], dot(constraint, &half.vector));
        for line in &mut self.lines {
            let product = dot(constraint, line);
            if product != 0 {
                *line = cancel(pivot, (line, product))?;
            }
        }
        for (ray, &product) in self.rays.iter_mut().zip(products) {
            if product != 0 {
                ray.vector = cancel(pivot, (&ray.vector, product))?;
            }
            ray.saturate(number);
        }
        (0..number).for_each(|earlier| half.saturate(earlier));
        self.rays.push(half);
        Ok(())
    }

    fn cut_rays(&mut self, products: &[i128], number: usize) -> Result<(), TooHard> {
        let side = |sign: i128| (0..products.len()).filter(move |&ray| products[ray].signum() == sign);
        let (mut new, mut common) = (Vec::new(), Vec::new());
        for (inside, outside) in side(1).flat_map(|inside| side(-1).map(move |outside| (inside, outside))) {
            common.clear();
            common.extend(self.rays[inside].saturates.iter().zip(&self.rays[outside].saturates).map(|(a, b)| a & b));
            self.work += 4;
            if common.iter().map(|bits| bits.count_ones() as usize).sum::<usize>() + self.lines.len() + 2
                < self.dimension
            {
                continue;
            }
            // Two rays span an edge unless a third lies on every boundary that both do.
            let shares = |ray: &Ray| {
                common.iter().enumerate().all(|(at, bits)| bits & !ray.saturates.get(at).unwrap_or(&0) == 0)
            };
            self.work += self.rays.len() as u64;
            if self.rays.iter().filter(|ray| shares(ray)).nth(2).is_none() {
                let ends = [inside, outside].map(|ray| (&self.rays[ray].vector[..], products[ray]));
                new.push(Ray { vector: cancel(ends[0], ends[1])?, saturates: common.clone() });
                self.work += 8 * self.dimension as u64;
            }
        }
        side(0).for_each(|ray| self.rays[ray].saturate(number));
        new.iter_mut().for_each(|ray| ray.saturate(number));
        let mut products = products.iter();
        self.rays.retain(|_| products.next().is_some_and(|&product| product >= 0));
        self.rays.append(&mut new);
        if self.rays.len() > MAX_RAYS { Err(TooHard) } else { Ok(()) }
    }
}
