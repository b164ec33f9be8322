//! What an update surely overwrites, and what it may read first. Loops with known bounds are followed round by round.

use crate::Network;
use ir::{Accesses, Effects, Expr, FunctionId, Program, Range, Statement, VariableId};
use std::collections::{BTreeSet, HashMap};

/// How many statements are followed in one update before giving up on it.
const FUEL: usize = 20_000;

pub struct Summary {
    pub effects: Effects,
    /// The elements whose old value may be read.
    pub exposed: Accesses,
    pub overwritten: BTreeSet<(VariableId, i64)>,
    pub clocks_set: BTreeSet<i64>,
}

pub type Summaries = HashMap<FunctionId, Summary>;

pub fn summarize(network: &Network, program: &Program) -> Summaries {
    let mut summaries = Summaries::new();
    for update in network.edges().filter_map(|edge| edge.update) {
        summaries.entry(update).or_insert_with(|| {
            let effects = program.effects_of_function(update);
            let mut walk = Walk { program, exposed: Accesses::default(), fuel: FUEL };
            let mut known = Known::default();
            walk.call(update, Vec::new(), &mut known);
            if walk.fuel == 0 {
                (walk.exposed, known) = (effects.reads.clone(), Known::default());
            }
            Summary { effects, exposed: walk.exposed, overwritten: known.overwritten, clocks_set: known.clocks_set }
        });
    }
    summaries
}

/// What is true on every way to a point.
#[derive(Clone, Default)]
struct Known {
    locals: Vec<Option<i64>>,
    overwritten: BTreeSet<(VariableId, i64)>,
    clocks_set: BTreeSet<i64>,
}

/// `None` stands for a point that is never reached.
fn meet(first: Option<Known>, second: Option<Known>) -> Option<Known> {
    let (mut first, second) = match (first, second) {
        (Some(first), Some(second)) => (first, second),
        (first, second) => return first.or(second),
    };
    first.locals.iter_mut().zip(second.locals).filter(|(own, other)| *own != other).for_each(|(own, _)| *own = None);
    first.overwritten.retain(|element| second.overwritten.contains(element));
    first.clocks_set.retain(|clock| second.clocks_set.contains(clock));
    Some(first)
}

#[derive(Default)]
struct Exits {
    returned: Option<Known>,
    broken: Option<Known>,
}

struct Walk<'a> {
    program: &'a Program,
    exposed: Accesses,
    fuel: usize,
}

impl Walk<'_> {
    fn call(&mut self, id: FunctionId, mut arguments: Vec<Option<i64>>, known: &mut Known) {
        let function = self.program.function(id);
        arguments.resize(function.locals as usize, Some(0));
        let caller = std::mem::replace(&mut known.locals, arguments);
        let mut exits = Exits::default();
        let end = self.block(&function.body, std::mem::take(known), &mut exits);
        *known = Known { locals: caller, ..meet(meet(end, exits.returned), exits.broken).unwrap_or_default() };
    }

    fn value(&mut self, expr: &Expr, known: &mut Known) -> Option<i64> {
        match expr {
            Expr::Constant(value) => Some(*value),
            Expr::Local(local) => known.locals[local.index()],
            Expr::Load(variable, index) => {
                self.load(*variable, index, known);
                None
            }
            Expr::Unary(op, operand) => self.value(operand, known).map(|value| op.apply(value)),
            Expr::Binary(op, left, right) => {
                let (left, right) = (self.value(left, known), self.value(right, known));
                op.apply(left?, right?)
            }
            Expr::Select(test, then, otherwise) => {
                if let Some(test) = self.value(test, known) {
                    return self.value(if test != 0 { then } else { otherwise }, known);
                }
                for side in [then, otherwise].into_iter().filter(|side| side.as_constant().is_none()) {
                    self.value(side, &mut known.clone());
                }
                None
            }
            Expr::Call(function, arguments) => {
                let arguments = arguments.iter().map(|argument| self.value(argument, known)).collect();
                self.call(*function, arguments, known);
                None
            }
            Expr::Checked(operand, ..) => self.value(operand, known),
            Expr::Choose(_) => None,
        }
    }

    fn load(&mut self, variable: VariableId, index: &Expr, known: &mut Known) {
        let elements = self.value(index, known).map(Range::single).unwrap_or_else(|| {
            self.program.range_of(&index.rewrite(&mut |part| match part {
                Expr::Local(local) => known.locals[local.index()].map_or(part, Expr::Constant),
                other => other,
            }))
        });
        if let Some(elements) = elements.intersect(self.program.variable(variable).indices())
            && !(elements.min..=elements.max).all(|element| known.overwritten.contains(&(variable, element)))
        {
            self.exposed.insert(variable, elements);
        }
    }

    fn block(&mut self, body: &[Statement], known: Known, exits: &mut Exits) -> Option<Known> {
        body.iter().try_fold(known, |known, statement| self.statement(statement, known, exits))
    }

    fn statement(&mut self, statement: &Statement, mut known: Known, exits: &mut Exits) -> Option<Known> {
        self.fuel = self.fuel.checked_sub(1)?;
        match statement {
            Statement::Set(local, value) => known.locals[local.index()] = self.value(value, &mut known),
            Statement::Store { variable, index, value } => {
                let index = self.value(index, &mut known);
                self.value(value, &mut known);
                known.overwritten.extend(index.map(|index| (*variable, index)));
            }
            Statement::If { condition, then, otherwise } => {
                return match self.value(condition, &mut known) {
                    Some(test) => self.block(if test != 0 { then } else { otherwise }, known, exits),
                    None => meet(self.block(then, known.clone(), exits), self.block(otherwise, known, exits)),
                };
            }
            Statement::Loop(body) => return self.repeat(body, known, exits),
            Statement::Break => {
                exits.broken = meet(exits.broken.take(), Some(known));
                return None;
            }
            Statement::Return(value) => {
                self.value(value, &mut known);
                exits.returned = meet(exits.returned.take(), Some(known));
                return None;
            }
            Statement::Evaluate(value) => _ = self.value(value, &mut known),
            Statement::Emit(words) => {
                let [clock, ..] = words.each_ref().map(|word| self.value(word, &mut known));
                known.clocks_set.extend(clock);
            }
        }
        Some(known)
    }

    fn repeat(&mut self, body: &[Statement], mut known: Known, exits: &mut Exits) -> Option<Known> {
        let outer = exits.broken.take();
        loop {
            let before = known.locals.clone();
            let Some(next) = self.block(body, known, exits) else { break };
            known = next;
            if exits.broken.is_some() || known.locals == before {
                // The number of rounds is unknown, so one more stands for all the rest.
                Statement::walk(body, &mut |statement| {
                    if let Statement::Set(local, _) = statement {
                        known.locals[local.index()] = None;
                    }
                });
                self.block(body, known, exits);
                break;
            }
        }
        std::mem::replace(&mut exits.broken, outer)
    }
}
