//! Follows an abstract run with its inputs as variables. Each guess that it made becomes a condition on them.

use std::collections::HashMap;
use std::rc::Rc;

use ir::{BinaryOp, Expr, FunctionId, Program, Statement, Storage, VariableId};
use solve::circuit::{Bit, Circuit, Word, constant_of, word_of};

use crate::firmware::Firmware;
use crate::search::Record;
use crate::ternary::is_plain;

#[derive(Clone)]
pub enum Value {
    Known(i64),
    Bits(Rc<Word>),
}

impl Value {
    fn new(word: Word) -> Self {
        constant_of(&word).map_or_else(|| Self::Bits(Rc::new(word)), Self::Known)
    }

    fn word(&self) -> Word {
        match self {
            Self::Known(value) => word_of(*value),
            Self::Bits(word) => **word,
        }
    }
}

/// Where an unknown bit came into the run: the address of the instruction, and for state at power-on, the cell.
#[derive(Clone, Copy)]
pub struct Source {
    pub pc: u64,
    pub cell: Option<(VariableId, usize)>,
    pub bit: u32,
}

/// How a block is left early. A fault ends the call, as it ended the abstract one.
enum Exit {
    Break,
    Return(Value),
    Fault,
}

pub struct Symbolic<'a> {
    firmware: &'a Firmware,
    program: &'a Program,
    pub circuit: Circuit,
    cells: HashMap<(VariableId, usize), Value>,
    preset: HashMap<(VariableId, usize), u8>,
    /// Every state variable starts with any value, not only those that are undefined at power-on.
    from_anywhere: bool,
    pub sources: HashMap<Bit, Source>,
    /// Each with the index of its step.
    pub conditions: Vec<(usize, Bit)>,
    /// Per step: the value of each `Choose`.
    pub inputs: Vec<Vec<Value>>,
    pub power_on: Vec<(VariableId, usize, Value)>,
    log: std::slice::Iter<'a, [i64; 2]>,
    pc: u64,
}

impl<'a> Symbolic<'a> {
    pub fn new(firmware: &'a Firmware, program: &'a Program, timed: bool) -> Self {
        Self {
            firmware,
            program,
            circuit: Circuit::default(),
            cells: HashMap::from([((firmware.chip.core.timed, 0), Value::Known(timed.into()))]),
            preset: firmware.preset.iter().map(|&(memory, index, byte)| ((memory, index), byte)).collect(),
            from_anywhere: false,
            sources: HashMap::new(),
            conditions: Vec::new(),
            inputs: Vec::new(),
            power_on: Vec::new(),
            log: [].iter(),
            pc: 0,
        }
    }

    /// The truth of plain conditions in any state, with the chip's inputs as locals.
    pub fn anywhere(&mut self, conditions: &[&Expr]) -> Vec<Bit> {
        self.from_anywhere = true;
        let inputs = self.firmware.chip.inputs.iter();
        let locals: Vec<_> = inputs.map(|input| self.fresh(0, (1 << input.bits) - 1, None)).collect();
        conditions.iter().filter_map(|condition| self.truth(condition, &locals).ok()).collect()
    }

    pub fn follow(&mut self, record: &'a Record) {
        (self.log, self.pc) = (record.log.iter(), record.pc);
        self.inputs.push(Vec::new());
        for &(variable, index, ones, settled) in &record.splits {
            let old = self.load(variable, index).word();
            self.require(&old, ones as i64, settled as i64);
            let new =
                std::array::from_fn(
                    |bit| if settled >> bit & 1 == 1 { (ones >> bit & 1 == 1).into() } else { old[bit] },
                );
            self.cells.insert((variable, index), Value::new(new));
        }
        for (function, arguments) in &record.calls {
            _ = self.call(*function, arguments.iter().copied().map(Value::Known).collect());
        }
    }

    pub fn concrete(&self, value: &Value) -> i64 {
        value.word().iter().rev().fold(0, |number, &bit| number << 1 | i64::from(self.circuit.value(bit)))
    }

    fn fresh(&mut self, ones: i64, unknown: i64, cell: Option<(VariableId, usize)>) -> Value {
        let mut word = word_of(ones);
        for bit in (0..64).filter(|bit| unknown >> bit & 1 == 1) {
            word[bit as usize] = self.circuit.input();
            self.sources.insert(word[bit as usize], Source { pc: self.pc, cell, bit });
        }
        Value::new(word)
    }

    fn load(&mut self, id: VariableId, index: usize) -> Value {
        let variable = self.program.variable(id);
        if variable.storage == Storage::Constant {
            return Value::Known(variable.initial[index]);
        }
        if let Some(value) = self.cells.get(&(id, index)) {
            return value.clone();
        }
        let value = match self.preset.get(&(id, index)) {
            _ if self.from_anywhere => self.fresh(0, variable.range.max, None),
            Some(&byte) => Value::Known(byte.into()),
            None if self.firmware.chip.undefined.contains(&id) => {
                let value = self.fresh(0, variable.range.max, Some((id, index)));
                self.power_on.push((id, index, value.clone()));
                value
            }
            None => Value::Known(variable.initial[index]),
        };
        self.cells.insert((id, index), value.clone());
        value
    }

    fn require(&mut self, word: &Word, value: i64, bits: i64) {
        let agree = (0..64)
            .filter(|bit| bits >> bit & 1 == 1)
            .map(|bit| if value >> bit & 1 == 1 { word[bit] } else { !word[bit] });
        let all = agree.fold(Bit::TRUE, |all, bit| self.circuit.and(all, bit));
        self.conditions.extend((all != Bit::TRUE).then_some((self.inputs.len() - 1, all)));
    }

    /// The value that the abstract run settled on.
    fn settle(&mut self, value: &Value) -> Result<i64, Exit> {
        let &[settled, guessed] = self.log.next().ok_or(Exit::Fault)?;
        if guessed != 0 {
            self.require(&value.word(), settled, guessed);
        }
        Ok(settled)
    }

    fn decide(&mut self, expr: &Expr, locals: &[Value]) -> Result<i64, Exit> {
        match expr.as_constant() {
            Some(value) => Ok(value),
            None => self.expr(expr, locals).and_then(|value| self.settle(&value)),
        }
    }

    fn truth(&mut self, condition: &Expr, locals: &[Value]) -> Result<Bit, Exit> {
        Ok(match self.expr(condition, locals)? {
            Value::Known(value) => (value != 0).into(),
            Value::Bits(word) => self.circuit.is_nonzero(&word),
        })
    }

    fn decide_truth(&mut self, condition: &Expr, locals: &[Value]) -> Result<bool, Exit> {
        let truth = self.truth(condition, locals)?;
        let value = truth.as_constant().map_or_else(
            || Value::new(std::array::from_fn(|bit| if bit == 0 { truth } else { Bit::FALSE })),
            |truth| Value::Known(truth.into()),
        );
        Ok(self.settle(&value)? != 0)
    }

    fn element(&self, variable: VariableId, index: i64) -> Result<usize, Exit> {
        if self.program.variable(variable).indices().contains(index) { Ok(index as usize) } else { Err(Exit::Fault) }
    }

    fn call(&mut self, id: FunctionId, mut locals: Vec<Value>) -> Result<Value, Exit> {
        let function = self.program.function(id);
        locals.resize(function.locals as usize, Value::Known(0));
        match self.block(&function.body, &mut locals) {
            Err(Exit::Return(value)) => Ok(value),
            Err(Exit::Fault) => Err(Exit::Fault),
            Ok(()) | Err(Exit::Break) => Ok(Value::Known(0)),
        }
    }

    fn block(&mut self, body: &[Statement], locals: &mut [Value]) -> Result<(), Exit> {
        for statement in body {
            match statement {
                Statement::Set(local, value) => locals[local.index()] = self.expr(value, locals)?,
                Statement::Store { variable, index, value } => {
                    let index = self.decide(index, locals)?;
                    let is_state = self.program.variable(*variable).storage == Storage::State;
                    let value =
                        if is_state { self.expr(value, locals)? } else { Value::Known(self.decide(value, locals)?) };
                    self.cells.insert((*variable, self.element(*variable, index)?), value);
                }
                Statement::If { condition, then, otherwise } => {
                    let side = if self.decide_truth(condition, locals)? { then } else { otherwise };
                    self.block(side, locals)?;
                }
                Statement::Loop(inner) => loop {
                    match self.block(inner, locals) {
                        Err(Exit::Break) => break,
                        other => other?,
                    }
                },
                Statement::Break => return Err(Exit::Break),
                Statement::Return(value) => return Err(Exit::Return(self.expr(value, locals)?)),
                Statement::Evaluate(value) => _ = self.expr(value, locals)?,
                Statement::Emit(words) => words.iter().try_for_each(|word| self.decide(word, locals).map(drop))?,
            }
        }
        Ok(())
    }

    /// Where three-valued execution is coarser than the circuit, every bit of the result is tied to the operands.
    /// Otherwise a wrong guess could have no input to blame.
    fn binary(&mut self, op: BinaryOp, left: &Word, right: &Word) -> Value {
        let mut result = self.circuit.binary(op, left, right);
        let is_coarse = match op {
            BinaryOp::Multiply | BinaryOp::Divide | BinaryOp::Remainder => true,
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => constant_of(right).is_none(),
            _ => false,
        };
        if is_coarse {
            let unknown = left.iter().chain(right).filter(|bit| bit.as_constant().is_none());
            let any = unknown.fold(Bit::FALSE, |any, &bit| self.circuit.or(any, bit));
            let never = self.circuit.and(any, !any);
            result = result.map(|bit| self.circuit.or(bit, never));
        }
        Value::new(result)
    }

    fn expr(&mut self, expr: &Expr, locals: &[Value]) -> Result<Value, Exit> {
        Ok(match expr {
            Expr::Constant(value) => Value::Known(*value),
            Expr::Local(local) => locals[local.index()].clone(),
            Expr::Load(variable, index) => {
                let index = self.decide(index, locals)?;
                self.load(*variable, self.element(*variable, index)?)
            }
            Expr::Unary(op, operand) => match self.expr(operand, locals)? {
                Value::Known(value) => Value::Known(op.apply(value)),
                Value::Bits(word) => Value::new(self.circuit.unary(*op, &word)),
            },
            Expr::Binary(op, left, right) => match (self.expr(left, locals)?, self.expr(right, locals)?) {
                (Value::Known(left), Value::Known(right)) => Value::Known(op.apply(left, right).ok_or(Exit::Fault)?),
                (left, right) => self.binary(*op, &left.word(), &right.word()),
            },
            Expr::Select(condition, then, otherwise) => {
                let merges = is_plain(then) && is_plain(otherwise);
                let truth =
                    if merges { self.truth(condition, locals)? } else { self.decide_truth(condition, locals)?.into() };
                match truth.as_constant() {
                    Some(truth) => self.expr(if truth { then } else { otherwise }, locals)?,
                    None => {
                        let (then, otherwise) = (self.expr(then, locals)?.word(), self.expr(otherwise, locals)?.word());
                        Value::new(self.circuit.select(truth, &then, &otherwise))
                    }
                }
            }
            Expr::Call(function, arguments) if *function == self.firmware.chip.core.known => {
                Value::Known(self.decide(&arguments[0], locals)?)
            }
            Expr::Call(function, arguments) => {
                let arguments =
                    arguments.iter().map(|argument| self.expr(argument, locals)).collect::<Result<_, _>>()?;
                self.call(*function, arguments)?
            }
            Expr::Checked(operand, range, _) => match self.decide(operand, locals)? {
                value if range.contains(value) => Value::Known(value),
                _ => return Err(Exit::Fault),
            },
            Expr::Choose(_) => {
                let &[ones, unknown] = self.log.next().ok_or(Exit::Fault)?;
                let input = self.fresh(ones, unknown, None);
                self.inputs.last_mut().expect("`follow` starts each step").push(input.clone());
                input
            }
        })
    }
}
