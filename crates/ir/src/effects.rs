//! What code may return, read, write and emit, by abstract interpretation over intervals.
//!
//! Variables are taken to hold any value of their declared range; locals are followed through branches and loops.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{BinaryOp, Expr, FunctionId, Local, Program, Range, Statement, Storage, UnaryOp, VariableId};

/// An upper bound on what a piece of code does, calls included.
#[derive(Clone, Debug)]
pub struct Effects {
    /// Of an expression's value, or of what statements return.
    pub range: Range,
    /// Constant tables are left out.
    pub reads: Accesses,
    pub writes: Accesses,
    /// What each variable may be asked to hold, in range or not.
    pub stored: BTreeMap<VariableId, Range>,
    pub events: Vec<[Range; 3]>,
    pub can_fault: bool,
    pub chooses: bool,
}

/// A set of elements of variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accesses(BTreeSet<(VariableId, i64, i64)>);

impl Accesses {
    pub fn insert(&mut self, variable: VariableId, elements: Range) {
        self.0.insert((variable, elements.min, elements.max));
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    /// In order of variable. The ranges of one variable may overlap.
    pub fn iter(&self) -> impl Iterator<Item = (VariableId, Range)> + '_ {
        self.0.iter().map(|&(variable, min, max)| (variable, Range::new(min, max)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn touches(&self, variable: VariableId, elements: Range) -> bool {
        let candidates = self.0.range((variable, i64::MIN, i64::MIN)..=(variable, elements.max, i64::MAX));
        candidates.into_iter().any(|&(_, _, max)| max >= elements.min)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.iter().any(|(variable, elements)| other.touches(variable, elements))
    }
}

impl Program {
    /// Locals may hold anything.
    pub fn effects_of(&self, expr: &Expr) -> Effects {
        let mut analysis = Analysis::new(self);
        let range = analysis.expr(expr, &Locals::default());
        Effects { range, ..analysis.effects }
    }

    /// Locals may hold anything at the start.
    pub fn effects_of_statements(&self, body: &[Statement]) -> Effects {
        let mut analysis = Analysis::new(self);
        let range = analysis.body(body, Locals::default());
        Effects { range, ..analysis.effects }
    }

    /// For any arguments.
    pub fn effects_of_function(&self, id: FunctionId) -> Effects {
        let mut analysis = Analysis::new(self);
        let range = analysis.call(id, vec![Range::FULL; self.function(id).parameters as usize]);
        Effects { range, ..analysis.effects }
    }

    pub fn range_of(&self, expr: &Expr) -> Range {
        self.effects_of(expr).range
    }

    pub fn can_fault(&self, expr: &Expr) -> bool {
        self.effects_of(expr).can_fault
    }
}

/// The range of each local; those past the end may hold anything.
#[derive(Clone, Default, PartialEq)]
struct Locals(Vec<Range>);

impl Locals {
    fn get(&self, local: Local) -> Range {
        self.0.get(local.index()).copied().unwrap_or(Range::FULL)
    }

    fn set(&mut self, local: Local, range: Range) {
        if self.0.len() <= local.index() {
            self.0.resize(local.index() + 1, Range::FULL);
        }
        self.0[local.index()] = range;
    }

    /// `None` stands for code that is never reached.
    fn join(left: Option<Self>, right: Option<Self>) -> Option<Self> {
        match (left, right) {
            (Some(left), Some(right)) => Some(Self(left.0.iter().zip(right.0).map(|(a, b)| a.join(b)).collect())),
            (left, right) => left.or(right),
        }
    }

    /// Gives up on each bound that `next` moves, so that loops settle.
    fn widen(&self, next: &Self) -> Self {
        let widen = |(old, new): (&Range, &Range)| Range {
            min: if new.min < old.min { i64::MIN } else { old.min },
            max: if new.max > old.max { i64::MAX } else { old.max },
        };
        Self(self.0.iter().zip(&next.0).map(widen).collect())
    }
}

#[derive(Default)]
struct Exits {
    returned: Option<Range>,
    broken: Option<Locals>,
}

struct Analysis<'a> {
    program: &'a Program,
    effects: Effects,
    calls: HashMap<(FunctionId, Vec<Range>), Range>,
}

/// After this many distinct calls, arguments are forgotten, so that deep call trees stay cheap.
const PRECISE_CALLS: usize = 512;

impl<'a> Analysis<'a> {
    fn new(program: &'a Program) -> Self {
        let effects = Effects {
            range: Range::FULL,
            reads: Accesses::default(),
            writes: Accesses::default(),
            stored: BTreeMap::new(),
            events: Vec::new(),
            can_fault: false,
            chooses: false,
        };
        Self { program, effects, calls: HashMap::new() }
    }

    /// The part of `value` that is `allowed`; the rest is a fault.
    fn check(&mut self, value: Range, allowed: Range) -> Option<Range> {
        self.effects.can_fault |= !allowed.covers(value);
        value.intersect(allowed)
    }

    fn expr(&mut self, expr: &Expr, locals: &Locals) -> Range {
        match expr {
            Expr::Constant(value) => Range::single(*value),
            Expr::Local(local) => locals.get(*local),
            Expr::Load(id, index) => {
                let variable = self.program.variable(*id);
                let index = self.expr(index, locals);
                let Some(elements) = self.check(index, variable.indices()) else { return variable.range };
                if variable.storage == Storage::Constant {
                    let values = &variable.initial[elements.min as usize..=elements.max as usize];
                    return values
                        .iter()
                        .map(|&value| Range::single(value))
                        .fold(Range::single(values[0]), Range::join);
                }
                self.effects.reads.insert(*id, elements);
                variable.range
            }
            Expr::Unary(op, operand) => self.expr(operand, locals).unary(*op),
            Expr::Binary(op, left, right) => {
                let (left, right) = (self.expr(left, locals), self.expr(right, locals));
                self.effects.can_fault |= matches!(op, BinaryOp::Divide | BinaryOp::Remainder) && right.contains(0);
                left.binary(*op, right)
            }
            Expr::Select(condition, then, otherwise) => {
                let [if_true, if_false] = self.split(condition, locals);
                let then = if_true.map(|locals| self.expr(then, &locals));
                let otherwise = if_false.map(|locals| self.expr(otherwise, &locals));
                then.into_iter().chain(otherwise).reduce(Range::join).unwrap_or(Range::single(0))
            }
            Expr::Call(function, arguments) => {
                let arguments = arguments.iter().map(|argument| self.expr(argument, locals)).collect();
                self.call(*function, arguments)
            }
            Expr::Checked(operand, allowed, _) => {
                let value = self.expr(operand, locals);
                self.check(value, *allowed).unwrap_or(Range::single(allowed.min))
            }
            Expr::Choose(range) => {
                self.effects.chooses = true;
                *range
            }
        }
    }

    /// The locals where the condition is true, and where it is false.
    fn split(&mut self, condition: &Expr, locals: &Locals) -> [Option<Locals>; 2] {
        match condition {
            Expr::Unary(UnaryOp::Not, inner) => {
                let [if_true, if_false] = self.split(inner, locals);
                [if_false, if_true]
            }
            Expr::Binary(op @ (BinaryOp::Less | BinaryOp::LessEqual), left, right) => {
                let (left, right) = ((&**left, self.expr(left, locals)), (&**right, self.expr(right, locals)));
                let gap = i64::from(*op == BinaryOp::Less);
                [ordered(locals, left, right, gap), ordered(locals, right, left, 1 - gap)]
            }
            _ => {
                let value = self.expr(condition, locals);
                [value != Range::single(0), value.contains(0)].map(|possible| possible.then(|| locals.clone()))
            }
        }
    }

    fn call(&mut self, id: FunctionId, mut arguments: Vec<Range>) -> Range {
        if self.calls.len() >= PRECISE_CALLS {
            arguments.fill(Range::FULL);
        }
        let key = (id, arguments);
        if let Some(&range) = self.calls.get(&key) {
            return range;
        }
        let function = self.program.function(id);
        let mut locals = key.1.clone();
        locals.resize(function.locals as usize, Range::single(0));
        let range = self.body(&function.body, Locals(locals));
        self.calls.insert(key, range);
        range
    }

    fn body(&mut self, body: &[Statement], locals: Locals) -> Range {
        let mut exits = Exits::default();
        let falls_off = self.block(body, Some(locals), &mut exits).is_some() || exits.broken.is_some();
        let zero = Range::single(0);
        exits.returned.map_or(zero, |returned| if falls_off { returned.join(zero) } else { returned })
    }

    fn block(&mut self, body: &[Statement], locals: Option<Locals>, exits: &mut Exits) -> Option<Locals> {
        body.iter().try_fold(locals?, |locals, statement| self.statement(statement, locals, exits))
    }

    fn statement(&mut self, statement: &Statement, mut locals: Locals, exits: &mut Exits) -> Option<Locals> {
        match statement {
            Statement::Set(local, value) => {
                let value = self.expr(value, &locals);
                locals.set(*local, value);
            }
            Statement::Store { variable: id, index, value } => {
                let variable = self.program.variable(*id);
                let (index, value) = (self.expr(index, &locals), self.expr(value, &locals));
                self.check(value, variable.range);
                self.effects.stored.entry(*id).and_modify(|range| *range = range.join(value)).or_insert(value);
                if let Some(elements) = self.check(index, variable.indices()) {
                    self.effects.writes.insert(*id, elements);
                }
            }
            Statement::If { condition, then, otherwise } => {
                let [if_true, if_false] = self.split(condition, &locals);
                return Locals::join(self.block(then, if_true, exits), self.block(otherwise, if_false, exits));
            }
            Statement::Loop(body) => {
                self.effects.can_fault = true;
                let outer = exits.broken.take();
                while let Some(next) = self.block(body, Some(locals.clone()), exits) {
                    let widened = locals.widen(&next);
                    if widened == locals {
                        break;
                    }
                    locals = widened;
                }
                return std::mem::replace(&mut exits.broken, outer);
            }
            Statement::Break => {
                exits.broken = Locals::join(exits.broken.take(), Some(locals));
                return None;
            }
            Statement::Return(value) => {
                let value = self.expr(value, &locals);
                exits.returned = Some(exits.returned.map_or(value, |other| other.join(value)));
                return None;
            }
            Statement::Evaluate(value) => _ = self.expr(value, &locals),
            Statement::Emit(words) => {
                let event = words.each_ref().map(|word| self.expr(word, &locals));
                if !self.effects.events.contains(&event) {
                    self.effects.events.push(event);
                }
            }
        }
        Some(locals)
    }
}

/// The locals where `low + gap <= high`.
fn ordered(locals: &Locals, low: (&Expr, Range), high: (&Expr, Range), gap: i64) -> Option<Locals> {
    let low_range = low.1.intersect(Range::new(i64::MIN, high.1.max.checked_sub(gap)?))?;
    let high_range = high.1.intersect(Range::new(low.1.min.checked_add(gap)?, i64::MAX))?;
    let mut locals = locals.clone();
    for (side, range) in [(low.0, low_range), (high.0, high_range)] {
        if let Expr::Local(local) = side {
            locals.set(*local, range);
        }
    }
    Some(locals)
}
