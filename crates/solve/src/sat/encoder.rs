//! Runs code on an unknown state. Both sides of a branch run, each under the condition that it is taken.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use ir::{BinaryOp, Expr, Function, Program, Statement, Storage, VariableId};

use super::{Bit, Circuit, Word};

/// A loop that may go on for longer leaves every later question undecided.
const MAX_ITERATIONS: usize = 32;

type Element = (VariableId, usize);

/// A state, as its differences from the unknown one that the encoder starts with.
#[derive(Clone, Debug, Default)]
pub struct Valuation(BTreeMap<Element, Word>);

/// After a fault, the value, the events and the state mean nothing.
pub struct Execution {
    pub value: Word,
    pub faults: Bit,
    /// Each with the condition that it is emitted.
    pub events: Vec<(Bit, [Word; 3])>,
}

pub struct Encoder<'a> {
    circuit: Circuit<'a>,
    program: &'a Program,
    /// Only the elements that have been looked at, so that a local question stays small in a large program.
    unknowns: BTreeMap<Element, Word>,
}

struct Call<'s> {
    state: &'s mut Valuation,
    locals: Vec<Word>,
    /// Control is here.
    active: Bit,
    /// Control has left the innermost loop.
    broken: Bit,
    execution: Execution,
}

impl Valuation {
    pub fn set(&mut self, variable: VariableId, index: usize, value: Word) {
        self.0.insert((variable, index), value);
    }
}

impl<'a> Encoder<'a> {
    pub fn new(program: &'a Program, should_stop: &'a dyn Fn() -> bool) -> Encoder<'a> {
        Encoder { circuit: Circuit::new(should_stop), program, unknowns: BTreeMap::new() }
    }

    pub fn load(&mut self, state: &Valuation, id: VariableId, index: usize) -> Word {
        let variable = self.program.variable(id);
        match state.0.get(&(id, index)) {
            Some(word) => word.clone(),
            None if variable.storage != Storage::State => Word::constant(variable.initial[index]),
            None => self.unknowns.entry((id, index)).or_insert_with(|| self.circuit.fresh_word(variable.range)).clone(),
        }
    }

    /// The starting state in the solver's latest answer, as far as it matters.
    pub fn witness(&self) -> impl Iterator<Item = (VariableId, usize, i64)> {
        self.unknowns.iter().map(|(&(variable, index), word)| (variable, index, self.circuit.word_value(word)))
    }

    pub fn same_state(&mut self, a: &Valuation, b: &Valuation) -> Bit {
        a.0.keys().chain(b.0.keys()).fold(Bit::TRUE, |same, &(variable, index)| {
            let (in_a, in_b) = (self.load(a, variable, index), self.load(b, variable, index));
            let equal = self.equal(&in_a, &in_b);
            self.and(same, equal)
        })
    }

    /// Whether an expression without locals, effects or faults is nonzero.
    pub fn test(&mut self, expr: &Expr, state: &mut Valuation) -> Bit {
        let value = self.value(expr, &mut Call::new(state, Vec::new(), Bit::TRUE));
        self.is_nonzero(&value)
    }

    /// Runs `function` if `condition` holds, and else leaves the state alone.
    pub fn run(&mut self, function: &Function, arguments: &[Word], condition: Bit, state: &mut Valuation) -> Execution {
        let mut locals = arguments.to_vec();
        locals.resize(function.locals as usize, Word::constant(0));
        let mut call = Call::new(state, locals, condition);
        self.execute(&function.body, &mut call);
        call.execution
    }

    fn require(&mut self, holds: Bit, call: &mut Call) {
        let fails = self.and(call.active, !holds);
        call.execution.faults = self.or(call.execution.faults, fails);
    }

    /// The elements that `index` may name, each with the condition that it does.
    fn elements(&mut self, variable: VariableId, index: &Word, call: &mut Call) -> Vec<(usize, Bit)> {
        let valid = self.program.variable(variable).indices();
        let fits = self.within(index, valid);
        self.require(fits, call);
        let candidates = valid.min.max(index.range().min)..=valid.max.min(index.range().max);
        candidates.map(|at| (at as usize, self.equal(index, &Word::constant(at)))).collect()
    }

    fn value(&mut self, expr: &Expr, call: &mut Call) -> Word {
        match expr {
            Expr::Constant(value) => Word::constant(*value),
            Expr::Local(local) => call.locals[local.index()].clone(),
            Expr::Choose(range) => self.fresh_word(*range),
            Expr::Load(variable, index) => {
                let index = self.value(index, call);
                self.elements(*variable, &index, call).into_iter().fold(Word::constant(0), |rest, (at, chosen)| {
                    let element = self.load(call.state, *variable, at);
                    self.select_word(chosen, &element, &rest)
                })
            }
            Expr::Unary(op, operand) => {
                let operand = self.value(operand, call);
                self.unary(*op, &operand)
            }
            Expr::Binary(op, left, right) => {
                let (left, right) = (self.value(left, call), self.value(right, call));
                if matches!(op, BinaryOp::Divide | BinaryOp::Remainder) {
                    let divisible = self.is_nonzero(&right);
                    self.require(divisible, call);
                }
                self.binary(*op, &left, &right)
            }
            Expr::Select(condition, then, otherwise) => {
                let (condition, outside) = (self.value(condition, call), call.active);
                let condition = self.is_nonzero(&condition);
                let [then, otherwise] = [(condition, then), (!condition, otherwise)].map(|(taken, side)| {
                    call.active = self.and(outside, taken);
                    if taken == Bit::FALSE { Word::constant(0) } else { self.value(side, call) }
                });
                call.active = outside;
                self.select_word(condition, &then, &otherwise)
            }
            Expr::Call(function, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(|argument| self.value(argument, call)).collect();
                let inner = self.run(self.program.function(*function), &arguments, call.active, call.state);
                self.require(!inner.faults, call);
                call.execution.events.extend(inner.events);
                inner.value
            }
            Expr::Checked(operand, range, _) => {
                let operand = self.value(operand, call);
                let fits = self.within(&operand, *range);
                self.require(fits, call);
                operand
            }
        }
    }

    fn execute(&mut self, body: &[Statement], call: &mut Call) {
        for statement in body {
            if call.active == Bit::FALSE {
                return;
            }
            match statement {
                Statement::Set(local, value) => {
                    let value = self.value(value, call);
                    call.locals[local.index()] = self.select_word(call.active, &value, &call.locals[local.index()]);
                }
                Statement::Store { variable, index, value } => {
                    let (index, value) = (self.value(index, call), self.value(value, call));
                    let fits = self.circuit.within(&value, self.program.variable(*variable).range);
                    self.require(fits, call);
                    for (at, chosen) in self.elements(*variable, &index, call) {
                        let (written, old) = (self.and(call.active, chosen), self.load(call.state, *variable, at));
                        call.state.set(*variable, at, self.select_word(written, &value, &old));
                    }
                }
                Statement::If { condition, then, otherwise } => {
                    let (condition, outside) = (self.value(condition, call), call.active);
                    let condition = self.is_nonzero(&condition);
                    let entries = [self.and(outside, condition), self.and(outside, !condition)];
                    let exits = [(entries[0], then), (entries[1], otherwise)].map(|(entry, side)| {
                        call.active = entry;
                        self.execute(side, call);
                        call.active
                    });
                    call.active = if exits == entries { outside } else { self.any(exits) };
                }
                Statement::Loop(body) => self.unroll(body, call),
                Statement::Break => {
                    call.broken = self.or(call.broken, call.active);
                    call.active = Bit::FALSE;
                }
                Statement::Return(value) => {
                    let value = self.value(value, call);
                    call.execution.value = self.select_word(call.active, &value, &call.execution.value);
                    call.active = Bit::FALSE;
                }
                Statement::Evaluate(expr) => drop(self.value(expr, call)),
                Statement::Emit(parts) => {
                    let parts = parts.each_ref().map(|part| self.value(part, call));
                    call.execution.events.push((call.active, parts));
                }
            }
        }
    }

    fn unroll(&mut self, body: &[Statement], call: &mut Call) {
        let outer = std::mem::replace(&mut call.broken, Bit::FALSE);
        for iteration in 0.. {
            match self.can_hold(&[call.active, !call.execution.faults]) {
                Ok(false) => break,
                Ok(true) if iteration < MAX_ITERATIONS => self.execute(body, call),
                _ => {
                    self.circuit.is_incomplete = true;
                    break;
                }
            }
        }
        call.active = std::mem::replace(&mut call.broken, outer);
    }
}

impl<'s> Call<'s> {
    fn new(state: &'s mut Valuation, locals: Vec<Word>, active: Bit) -> Call<'s> {
        let execution = Execution { value: Word::constant(0), faults: Bit::FALSE, events: Vec::new() };
        Call { state, locals, active, broken: Bit::FALSE, execution }
    }
}

impl<'a> Deref for Encoder<'a> {
    type Target = Circuit<'a>;

    fn deref(&self) -> &Circuit<'a> {
        &self.circuit
    }
}

impl DerefMut for Encoder<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.circuit
    }
}
