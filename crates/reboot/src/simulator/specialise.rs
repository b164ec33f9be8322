//! Partial evaluation of one instruction: with its bits and its address known, little of its description is left.
//!
//! An instruction is evaluated once for each way through it, and the ways form a [`Tree`]. Whatever is rare or needs
//! the time of day is refused, and left to the general step.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use ir::{BinaryOp, Expr, Range, Statement, Storage, UnaryOp, VariableId};

use super::board::{Board, Slot, is_bus};

const MAX_FORKS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(i64),
    /// The result of the [`Op`] at this place: an instruction's serial number, and a position on its way.
    Loaded(u32, u32),
    Unary(UnaryOp, Value),
    Binary(BinaryOp, Value, Value),
    Select(Value, Value, Value),
}

/// Some bytes of the state: at an offset, plus so many elements if there is an index.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub offset: u32,
    pub bytes: u8,
    pub index: Option<Value>,
}

#[derive(Clone, Debug)]
pub enum Op {
    Load(Value, Address),
    Table(Value, VariableId, Value),
    Store(Address, Value),
    Event(i64, Value, Value),
}

/// What is known of the state outside memory.
#[derive(Clone, Default)]
pub struct Registers {
    pub values: BTreeMap<u32, Value>,
    /// Those that have yet to be stored, with their sizes, and whether they are elements of an array.
    pub dirty: BTreeMap<u32, (u8, bool)>,
    /// Those whose old value was read.
    pub read: Vec<u32>,
    pub written: Vec<u32>,
    pub wrote_memory: bool,
    facts: Vec<(Value, bool)>,
}

pub struct Finish {
    pub registers: Registers,
    pub pc: Value,
    pub cycles: i64,
}

pub struct Tree {
    pub ops: Vec<Op>,
    pub end: End,
}

pub enum End {
    Fork(Value, Box<[Tree; 2]>),
    Finish(Finish),
    Refused,
}

enum Halt {
    Fork(Value),
    Refuse,
}

type Step<T> = Result<T, Halt>;

pub struct Specialiser<'a> {
    pub board: &'a Board,
    pub nodes: Vec<(Node, Range)>,
    known: HashMap<(Node, Range), Value>,
    /// Refuses nothing on account of time: the result is only looked at.
    is_survey: bool,
    serial: u32,
    forks: usize,
    // The way being followed.
    ops: Vec<Op>,
    registers: Registers,
    decisions: Vec<bool>,
    decided: usize,
    pc: Value,
    cycles: Value,
}

/// Whether evaluating it needlessly is harmless.
fn is_pure(expr: &Expr) -> bool {
    let mut is_pure = true;
    expr.walk(&mut |part| {
        is_pure &= match part {
            Expr::Load(_, index) => index.as_constant().is_some(),
            Expr::Call(..) | Expr::Checked(..) | Expr::Choose(_) => false,
            _ => true,
        }
    });
    is_pure
}

impl<'a> Specialiser<'a> {
    pub fn new(board: &'a Board, is_survey: bool) -> Self {
        Self {
            board,
            nodes: Vec::new(),
            known: HashMap::new(),
            is_survey,
            serial: 0,
            forks: 0,
            ops: Vec::new(),
            registers: Registers::default(),
            decisions: Vec::new(),
            decided: 0,
            pc: Value(0),
            cycles: Value(0),
        }
    }

    pub fn range(&self, value: Value) -> Range {
        self.nodes[value.0 as usize].1
    }

    pub fn as_constant(&self, value: Value) -> Option<i64> {
        self.range(value).as_single()
    }

    fn node(&mut self, node: Node, range: Range) -> Value {
        let key = (range.as_single().map_or(node, Node::Constant), range);
        *self.known.entry(key).or_insert_with(|| {
            self.nodes.push(key);
            Value(self.nodes.len() as u32 - 1)
        })
    }

    pub fn constant(&mut self, value: i64) -> Value {
        self.node(Node::Constant(value), Range::single(value))
    }

    /// Every way through the instruction at an address.
    pub fn instruction(&mut self, address: u64, registers: &Registers) -> Tree {
        (self.serial, self.forks) = (self.serial + 1, 0);
        self.decisions.clear();
        self.explore(address, registers, 0)
    }

    fn explore(&mut self, address: u64, start: &Registers, shared: usize) -> Tree {
        let refused = || Tree { ops: Vec::new(), end: End::Refused };
        let board = self.board;
        let Some(decoded) = board.firmware.instruction_at(address) else { return refused() };
        self.ops.clear();
        (self.registers, self.decided, self.pc) = (start.clone(), 0, self.constant(address as i64));
        let word = self.constant(decoded.word as i64);
        let result = self.call(board.firmware.chip.instructions[decoded.instruction].function, vec![word]);
        let ops = self.ops.split_off(shared);
        match result {
            Ok(cycles) if let Some(cycles) = self.as_constant(cycles) => {
                let finish = Finish { registers: std::mem::take(&mut self.registers), pc: self.pc, cycles };
                Tree { ops, end: End::Finish(finish) }
            }
            Err(Halt::Fork(condition)) if self.forks < MAX_FORKS => {
                self.forks += 1;
                let sides = [true, false].map(|decision| {
                    self.decisions.push(decision);
                    let side = self.explore(address, start, shared + ops.len());
                    self.decisions.pop();
                    side
                });
                if sides.iter().all(|side| matches!(side.end, End::Refused)) {
                    return refused();
                }
                Tree { ops, end: End::Fork(condition, Box::new(sides)) }
            }
            _ => refused(),
        }
    }

    fn truth(&self, condition: Value) -> Option<bool> {
        let range = self.range(condition);
        let fact = || self.registers.facts.iter().find(|(known, _)| *known == condition).map(|fact| fact.1);
        if !range.contains(0) { Some(true) } else { range.as_single().map(|_| false).or_else(fact) }
    }

    fn decide(&mut self, condition: Value) -> Step<bool> {
        if let Some(truth) = self.truth(condition) {
            return Ok(truth);
        }
        let decision = *self.decisions.get(self.decided).ok_or(Halt::Fork(condition))?;
        self.decided += 1;
        self.registers.facts.push((condition, decision));
        Ok(decision)
    }

    fn call(&mut self, function: ir::FunctionId, mut locals: Vec<Value>) -> Step<Value> {
        let function = self.board.program().function(function);
        let zero = self.constant(0);
        locals.resize(function.locals as usize, zero);
        let mut body = &function.body[..];
        if is_bus(function) && self.as_constant(locals[0]).is_none() {
            // A computed address is followed into memory, whose cases come first, but not to each register.
            let memories = self.board.firmware.chip.memories.iter();
            let memories = memories.filter(|memory| function.parameters == 1 || memory.filled.is_none()).count();
            let mut cases = (1..).zip(body).filter(|(_, statement)| matches!(statement, Statement::If { .. }));
            body = &body[..cases.nth(memories.wrapping_sub(1)).map_or(0, |(end, _)| end)];
            return self.block(body, &mut locals)?.ok_or(Halt::Refuse);
        }
        Ok(self.block(body, &mut locals)?.unwrap_or(zero))
    }

    /// `Some` if it returns.
    fn block(&mut self, body: &[Statement], locals: &mut [Value]) -> Step<Option<Value>> {
        for statement in body {
            match statement {
                Statement::Set(local, value) => locals[local.index()] = self.expr(value, locals)?,
                Statement::Store { variable, index, value } => {
                    let (index, value) = (self.expr(index, locals)?, self.expr(value, locals)?);
                    self.store(*variable, index, value)?;
                }
                Statement::If { condition, then, otherwise } => {
                    let condition = self.expr(condition, locals)?;
                    let side = if self.decide(condition)? { then } else { otherwise };
                    if let Some(result) = self.block(side, locals)? {
                        return Ok(Some(result));
                    }
                }
                Statement::Loop(_) | Statement::Break => return Err(Halt::Refuse),
                Statement::Return(value) => return self.expr(value, locals).map(Some),
                Statement::Evaluate(value) => _ = self.expr(value, locals)?,
                Statement::Emit([kind, first, second]) if self.is_survey => {
                    let event = (self.expr(first, locals)?, self.expr(second, locals)?);
                    self.ops.push(Op::Event(kind.as_constant().unwrap_or(-1), event.0, event.1));
                }
                Statement::Emit(_) => {}
            }
        }
        Ok(None)
    }

    fn expr(&mut self, expr: &Expr, locals: &[Value]) -> Step<Value> {
        Ok(match expr {
            Expr::Constant(value) => self.constant(*value),
            Expr::Local(local) => locals[local.index()],
            Expr::Load(variable, index) => {
                let index = self.expr(index, locals)?;
                self.load(*variable, index)?
            }
            Expr::Unary(op, operand) => {
                let operand = self.expr(operand, locals)?;
                let range = self.range(operand);
                match *op {
                    UnaryOp::Wrap { bits, signed } if Range::of_bits(bits, signed).covers(range) => operand,
                    _ => self.node(Node::Unary(*op, operand), range.unary(*op)),
                }
            }
            Expr::Binary(op, left, right) => {
                let (left, right) = (self.expr(left, locals)?, self.expr(right, locals)?);
                if matches!(op, BinaryOp::Divide | BinaryOp::Remainder) && self.range(right).min <= 0 {
                    let zero = self.constant(0);
                    let is_positive = self.binary(BinaryOp::Less, zero, right);
                    self.require(is_positive)?;
                }
                self.binary(*op, left, right)
            }
            Expr::Select(condition, then, otherwise) => {
                let condition = self.expr(condition, locals)?;
                if self.truth(condition).is_some() || !is_pure(then) || !is_pure(otherwise) {
                    let side = if self.decide(condition)? { then } else { otherwise };
                    return self.expr(side, locals);
                }
                let (then, otherwise) = (self.expr(then, locals)?, self.expr(otherwise, locals)?);
                if self.as_constant(otherwise) == Some(0)
                    && [condition, then].iter().all(|&value| Range::BOOLEAN.covers(self.range(value)))
                {
                    return Ok(self.binary(BinaryOp::And, condition, then));
                }
                self.node(Node::Select(condition, then, otherwise), self.range(then).join(self.range(otherwise)))
            }
            Expr::Call(function, arguments) => {
                let arguments = arguments.iter().map(|argument| self.expr(argument, locals)).collect::<Step<_>>()?;
                self.call(*function, arguments)?
            }
            Expr::Checked(operand, range, _) => {
                let operand = self.expr(operand, locals)?;
                return if range.covers(self.range(operand)) { Ok(operand) } else { Err(Halt::Refuse) };
            }
            Expr::Choose(_) => return Err(Halt::Refuse),
        })
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        use BinaryOp::*;
        let range = match (op, self.as_constant(left), self.as_constant(right)) {
            (_, Some(a), Some(b)) if let Some(value) = op.apply(a, b) => Range::single(value),
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight, _, Some(0)) => return left,
            (Add | Or | Xor, Some(0), _) => return right,
            (And | Or, ..) if left == right => return left,
            (And, _, Some(mask))
                if mask & mask.wrapping_add(1) == 0 && Range::new(0, mask.max(0)).covers(self.range(left)) =>
            {
                return left;
            }
            (Add, _, Some(outer))
                if let Node::Binary(Add, base, inner) = self.nodes[left.0 as usize].0
                    && let Some(inner) = self.as_constant(inner) =>
            {
                let sum = self.constant(inner.wrapping_add(outer));
                return self.binary(Add, base, sum);
            }
            _ => self.range(left).binary(op, self.range(right)),
        };
        self.node(Node::Binary(op, left, right), range)
    }

    fn require(&mut self, condition: Value) -> Step<()> {
        if self.decide(condition)? { Ok(()) } else { Err(Halt::Refuse) }
    }

    /// Every computed index passes here, which is what keeps compiled code inside the state and the tables.
    fn check_index(&mut self, variable: VariableId, index: Value) -> Step<()> {
        let valid = self.board.program().variable(variable).indices();
        let (first, last) = (self.constant(valid.min), self.constant(valid.max));
        let bounds = (self.binary(BinaryOp::LessEqual, first, index), self.binary(BinaryOp::LessEqual, index, last));
        let inside = self.binary(BinaryOp::And, bounds.0, bounds.1);
        self.require(inside)
    }

    fn address(&self, slot: Slot, index: Value) -> Address {
        match self.as_constant(index) {
            Some(at) => {
                Address { offset: slot.offset + at as u32 * u32::from(slot.bytes), bytes: slot.bytes, index: None }
            }
            None => Address { offset: slot.offset, bytes: slot.bytes, index: Some(index) },
        }
    }

    fn fresh(&mut self, range: Range) -> Value {
        self.node(Node::Loaded(self.serial, self.ops.len() as u32), range)
    }

    fn load(&mut self, id: VariableId, index: Value) -> Step<Value> {
        let (core, variable) = (self.board.firmware.chip.core, self.board.program().variable(id));
        if id == core.pc || id == core.cycles {
            return Ok(if id == core.pc { self.pc } else { self.cycles });
        }
        self.check_index(id, index)?;
        if variable.storage == Storage::Constant {
            if let Some(at) = self.as_constant(index) {
                return Ok(self.constant(variable.initial[at as usize]));
            }
            let value = self.fresh(variable.range);
            self.ops.push(Op::Table(value, id, index));
            return Ok(value);
        }
        let slot = self.board.slot(id).filter(|slot| self.is_survey || !slot.lags).ok_or(Halt::Refuse)?;
        let address = self.address(slot, index);
        if slot.is_fleeting {
            return Ok(self.constant(0));
        } else if !slot.is_memory && address.index.is_some() {
            return Err(Halt::Refuse);
        } else if let Some(&value) = self.registers.values.get(&address.offset).filter(|_| !slot.is_memory) {
            return Ok(value);
        }
        let value = self.fresh(slot.range);
        self.ops.push(Op::Load(value, address));
        if !slot.is_memory {
            self.registers.values.insert(address.offset, value);
            self.registers.read.push(address.offset);
        }
        Ok(value)
    }

    fn store(&mut self, id: VariableId, index: Value, value: Value) -> Step<()> {
        let core = self.board.firmware.chip.core;
        if id == core.pc || id == core.cycles {
            *(if id == core.pc { &mut self.pc } else { &mut self.cycles }) = value;
            return Ok(());
        }
        self.check_index(id, index)?;
        let slot = self.board.slot(id).ok_or(Halt::Refuse)?;
        let address = self.address(slot, index);
        if slot.is_memory {
            self.ops.push(Op::Store(address, value));
            self.registers.wrote_memory = true;
            return Ok(());
        }
        let is_unchanged = match slot.is_fleeting {
            true => self.as_constant(value) == Some(0),
            false => address.index.is_none() && self.registers.values.get(&address.offset) == Some(&value),
        };
        if is_unchanged {
            return Ok(());
        } else if address.index.is_some() || (slot.steers || slot.is_fleeting) && !self.is_survey {
            return Err(Halt::Refuse);
        }
        self.registers.values.insert(address.offset, value);
        self.registers.written.push(address.offset);
        self.registers.dirty.insert(address.offset, (slot.bytes, self.board.program().variable(id).initial.len() > 1));
        Ok(())
    }
}
