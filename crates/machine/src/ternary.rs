//! The pass that makes a program three-valued: each bit is 0, 1 or unknown.
//!
//! Every value becomes two words, its known ones and its unknown bits. State variables hold both, the unknown bits
//! above the others. Scratch and constant variables stay known. Variables and functions keep their ids.
//!
//! A value is *decided* where the code needs it known: the condition of a branch, a computed index, a store to a
//! scratch variable, the operands of `Emit` and `Checked`, and the argument of `known`. If it has unknown bits the
//! code emits [`GUESS`] and takes them from a `Choose`. The replay relies on this list, and on the order of evaluation.

use std::collections::HashSet;

use ir::BinaryOp::{self, *};
use ir::{Expr, Function, FunctionId, Local, Program, Range, Statement, Storage, UnaryOp, Variable, VariableId};

use crate::chip::{Chip, event};

/// The unknown bits that the next choice settles.
pub const GUESS: i64 = event::FREE;
/// The bits of an input that the next choice splits. It holds their values, and above bit 32 those left unknown.
pub const SPLIT: i64 = event::FREE + 1;
/// A memory and the index written.
pub const WROTE: i64 = event::FREE + 2;
/// Only when traced: a decided value, and the bits that were guessed.
pub const DECIDED: i64 = event::FREE + 3;
/// Only when traced: an input's known ones and unknown bits.
pub const SAMPLED: i64 = event::FREE + 4;

/// A choice's least value has to stand for "all zero", so answers are given with this bit flipped.
pub const ANSWER_FLIP: i64 = i64::MIN;

pub struct Ternary {
    pub program: Program,
    /// Scratch: the unknown bits of what the last function returned.
    pub returned_unknown: VariableId,
    /// Scratch: the bits of inputs to split as they are read.
    pub split: VariableId,
}

/// Whether evaluating it decides nothing and does nothing, so that both sides of a `?:` can be merged.
pub fn is_plain(expr: &Expr) -> bool {
    let mut plain = true;
    expr.walk(&mut |inner| match inner {
        Expr::Load(_, index) => plain &= index.as_constant().is_some(),
        Expr::Binary(Divide | Remainder, _, divisor) => {
            plain &= divisor.as_constant().is_some_and(|divisor| divisor != 0)
        }
        Expr::Call(..) | Expr::Checked(..) | Expr::Choose(_) => plain = false,
        _ => {}
    });
    plain
}

/// `program` is the chip's, or an extension of it. Functions that no other calls take known arguments, as before.
pub fn transform(chip: &Chip, program: &Program, traced: bool) -> Ternary {
    let mut result = Program { variables: program.variables.clone(), functions: Vec::new() };
    for variable in result.variables.iter_mut().filter(|variable| variable.storage == Storage::State) {
        variable.range = Range::of_bits(2 * variable.range.bits() as u8, false);
    }
    let [returned_unknown, split] = ["returned unknown", "split"].map(|name| {
        result.add_variable(Variable {
            name: name.into(),
            storage: Storage::Scratch,
            range: Range::FULL,
            initial: vec![0],
        })
    });
    let mut called = HashSet::new();
    for function in &program.functions {
        Statement::walk_exprs(&function.body, &mut |expr| {
            if let Expr::Call(callee, _) = expr {
                called.insert(callee.index());
            }
        });
    }
    for (index, function) in program.functions.iter().enumerate() {
        let pass =
            Pass { chip, program, traced, returned_unknown, split, locals: Vec::new(), count: 0, out: Vec::new() };
        result.functions.push(pass.function(function, called.contains(&index)));
    }
    Ternary { program: result, returned_unknown, split }
}

/// No bit is set in both.
#[derive(Clone)]
struct Pair {
    ones: Expr,
    unknown: Expr,
}

impl Pair {
    fn known(ones: Expr) -> Self {
        Self { ones, unknown: Expr::FALSE }
    }

    fn is_known(&self) -> bool {
        self.unknown.as_constant() == Some(0)
    }

    fn possible(&self) -> Expr {
        op(Or, &self.ones, &self.unknown)
    }

    fn map(&self, apply: impl Fn(Expr) -> Expr) -> Self {
        Self { ones: apply(self.ones.clone()), unknown: apply(self.unknown.clone()) }
    }

    /// The least or the greatest value that it may have.
    fn bound(&self, greatest: bool) -> Expr {
        op(Or, &self.ones, &op(And, &self.unknown, &if greatest { i64::MAX } else { i64::MIN }.into()))
    }
}

fn op(op: BinaryOp, left: &Expr, right: &Expr) -> Expr {
    Expr::binary(op, left.clone(), right.clone())
}

fn without(value: &Expr, bits: &Expr) -> Expr {
    op(And, value, &Expr::unary(UnaryOp::Complement, bits.clone()))
}

enum Binding {
    /// Set at most once, so it stands for its value, which is often known to be known.
    Once(Pair),
    Mutable(Local, Local),
}

/// Finds the locals that are set twice, or read where their one `Set` may not have run.
struct Uses {
    in_scope: Vec<bool>,
    mutable: Vec<bool>,
}

impl Uses {
    fn scan(&mut self, body: &[Statement], ever_set: &mut [bool]) {
        for statement in body {
            statement.for_each_operand(|operand| {
                operand.walk(&mut |expr| {
                    if let Expr::Local(local) = expr {
                        self.mutable[local.index()] |= !self.in_scope[local.index()];
                    }
                });
            });
            match statement {
                Statement::Set(local, _) => {
                    self.mutable[local.index()] |= std::mem::replace(&mut ever_set[local.index()], true);
                    self.in_scope[local.index()] = true;
                }
                Statement::If { then, otherwise, .. } => {
                    self.scan(then, ever_set);
                    self.scan(otherwise, ever_set);
                }
                Statement::Loop(inner) => self.scan(inner, ever_set),
                _ => {}
            }
        }
        for statement in body {
            if let Statement::Set(local, _) = statement {
                self.in_scope[local.index()] = false;
            }
        }
    }
}

struct Pass<'a> {
    chip: &'a Chip,
    program: &'a Program,
    traced: bool,
    returned_unknown: VariableId,
    split: VariableId,
    locals: Vec<Binding>,
    count: u32,
    out: Vec<Statement>,
}

impl Pass<'_> {
    fn function(mut self, source: &Function, is_called: bool) -> Function {
        let parameters = source.parameters * if is_called { 2 } else { 1 };
        self.count = parameters;
        let mut uses = Uses {
            in_scope: (0..source.locals).map(|local| local < source.parameters).collect(),
            mutable: vec![false; source.locals as usize],
        };
        uses.scan(&source.body, &mut uses.in_scope.clone());
        for (index, is_mutable) in (0..).zip(uses.mutable) {
            let value = match index < source.parameters {
                true if is_called => {
                    Pair { ones: Expr::Local(Local(2 * index)), unknown: Expr::Local(Local(2 * index + 1)) }
                }
                true => Pair::known(Expr::Local(Local(index))),
                false => Pair::known(Expr::FALSE),
            };
            let binding = if is_mutable {
                Binding::Mutable(self.assign(value.ones), self.assign(value.unknown))
            } else {
                Binding::Once(value)
            };
            self.locals.push(binding);
        }
        source.body.iter().for_each(|statement| self.statement(statement));
        if !matches!(source.body.last(), Some(Statement::Return(_))) {
            self.statement(&Statement::Return(Expr::FALSE));
        }
        Function { name: source.name.clone(), parameters, locals: self.count, body: self.out }
    }

    fn assign(&mut self, value: Expr) -> Local {
        self.count += 1;
        self.out.push(Statement::Set(Local(self.count - 1), value));
        Local(self.count - 1)
    }

    /// Makes a value cheap to repeat.
    fn keep(&mut self, value: Expr) -> Expr {
        if matches!(value, Expr::Constant(_) | Expr::Local(_)) { value } else { Expr::Local(self.assign(value)) }
    }

    fn keep_pair(&mut self, pair: Pair) -> Pair {
        Pair { ones: self.keep(pair.ones), unknown: self.keep(pair.unknown) }
    }

    fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Vec<Statement> {
        let outer = std::mem::take(&mut self.out);
        build(self);
        std::mem::replace(&mut self.out, outer)
    }

    fn block(&mut self, body: &[Statement]) -> Vec<Statement> {
        self.nested(|pass| body.iter().for_each(|statement| pass.statement(statement)))
    }

    fn set_scratch(&mut self, variable: VariableId, value: Expr) {
        self.out.push(Statement::Store { variable, index: Expr::FALSE, value });
    }

    /// Gives `base`. If `bits` has any, it first emits `kind`, and adds the bits of the answer that are `allowed`.
    fn ask(&mut self, kind: i64, bits: &Expr, base: &Expr, allowed: &Expr) -> Expr {
        let answer = self.assign(base.clone());
        let choice = op(Or, base, &op(And, &op(Xor, &Expr::Choose(Range::FULL), &ANSWER_FLIP.into()), allowed));
        let ask = vec![Statement::Emit([kind.into(), bits.clone(), Expr::FALSE]), Statement::Set(answer, choice)];
        self.out.extend(Statement::branch(bits.clone(), ask, Vec::new()));
        Expr::Local(answer)
    }

    fn settle(&mut self, pair: Pair) -> Expr {
        let pair = self.keep_pair(pair);
        let value = if pair.is_known() { pair.ones } else { self.ask(GUESS, &pair.unknown, &pair.ones, &pair.unknown) };
        self.out.extend(self.traced.then(|| Statement::Emit([DECIDED.into(), value.clone(), pair.unknown])));
        value
    }

    fn decide(&mut self, expr: &Expr) -> Expr {
        if expr.as_constant().is_some() {
            return expr.clone();
        }
        let pair = self.expr(expr);
        self.settle(pair)
    }

    fn truth(&mut self, condition: &Expr) -> Pair {
        let pair = self.expr(condition);
        if condition.is_boolean() {
            self.keep_pair(pair)
        } else {
            self.binary(NotEqual, pair, Pair::known(Expr::FALSE))
        }
    }

    fn decide_truth(&mut self, condition: &Expr) -> Expr {
        let truth = self.truth(condition);
        self.settle(truth)
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Set(local, value) => {
                let value = self.expr(value);
                match self.locals[local.index()] {
                    Binding::Once(_) => self.locals[local.index()] = Binding::Once(self.keep_pair(value)),
                    Binding::Mutable(ones, unknown) => {
                        self.out.extend([Statement::Set(ones, value.ones), Statement::Set(unknown, value.unknown)])
                    }
                }
            }
            Statement::Store { variable, index, value } => {
                let index = self.decide(index);
                let target = self.program.variable(*variable);
                let value = if target.storage == Storage::State {
                    let value = self.expr(value);
                    op(Or, &value.ones, &op(ShiftLeft, &value.unknown, &i64::from(target.range.bits()).into()))
                } else {
                    self.decide(value)
                };
                self.out.push(Statement::Store { variable: *variable, index: index.clone(), value });
                if self.chip.memories.iter().any(|memory| memory.variable == *variable) {
                    self.out.push(Statement::Emit([WROTE.into(), i64::from(variable.0).into(), index]));
                }
            }
            Statement::If { condition, then, otherwise } => {
                let branch = Statement::branch(self.decide_truth(condition), self.block(then), self.block(otherwise));
                self.out.extend(branch);
            }
            Statement::Loop(body) => {
                let body = self.block(body);
                self.out.push(Statement::Loop(body));
            }
            Statement::Break => self.out.push(Statement::Break),
            Statement::Return(value) => {
                let value = self.expr(value);
                self.set_scratch(self.returned_unknown, value.unknown);
                self.out.push(Statement::Return(value.ones));
            }
            Statement::Evaluate(value) => _ = self.expr(value),
            Statement::Emit(words) => {
                let words = words.each_ref().map(|word| self.decide(word));
                self.out.push(Statement::Emit(words));
            }
        }
    }

    /// The result reads only locals that are set once, so it can be used later and more than once.
    fn expr(&mut self, expr: &Expr) -> Pair {
        match expr {
            Expr::Constant(_) => Pair::known(expr.clone()),
            Expr::Local(local) => match self.locals[local.index()] {
                Binding::Once(ref pair) => pair.clone(),
                Binding::Mutable(ones, unknown) => Pair {
                    ones: Expr::Local(self.assign(Expr::Local(ones))),
                    unknown: Expr::Local(self.assign(Expr::Local(unknown))),
                },
            },
            Expr::Load(id, index) => {
                let index = self.decide(index);
                let (stored, variable) = (self.keep(Expr::load(*id, index)), self.program.variable(*id));
                if variable.storage != Storage::State {
                    return Pair::known(stored);
                }
                let bits = variable.range.bits() as u8;
                let upper = op(ShiftRight, &stored, &i64::from(bits).into());
                Pair {
                    ones: Expr::wrap(stored, bits, false),
                    unknown: if bits == 32 { Expr::wrap(upper, bits, false) } else { upper },
                }
            }
            Expr::Unary(unary, operand) => {
                let operand = self.expr(operand);
                match unary {
                    _ if operand.is_known() => Pair::known(Expr::unary(*unary, operand.ones)),
                    UnaryOp::Wrap { .. } => operand.map(|word| Expr::unary(*unary, word)),
                    UnaryOp::Negate => self.binary(Subtract, Pair::known(Expr::FALSE), operand),
                    UnaryOp::Not => self.binary(Equal, operand, Pair::known(Expr::FALSE)),
                    UnaryOp::Complement => self.binary(Xor, operand, Pair::known((-1).into())),
                }
            }
            Expr::Binary(binary, left, right) => {
                let (left, right) = (self.expr(left), self.expr(right));
                self.binary(*binary, left, right)
            }
            Expr::Select(condition, then, otherwise) => self.select(condition, then, otherwise),
            Expr::Call(function, arguments) if *function == self.chip.core.known => {
                Pair::known(self.decide(&arguments[0]))
            }
            Expr::Call(function, arguments) => self.call(*function, arguments),
            Expr::Checked(operand, range, code) => {
                let value = self.decide(operand);
                Pair::known(self.keep(Expr::checked(value, *range, *code)))
            }
            Expr::Choose(range) => {
                let split = self.keep(op(And, &Expr::load(self.split, Expr::FALSE), &range.max.into()));
                let answer = self.ask(SPLIT, &split, &Expr::FALSE, &(-1).into());
                let unknown = op(Or, &op(Xor, &split, &range.max.into()), &op(ShiftRight, &answer, &32.into()));
                let input = self.keep_pair(Pair { ones: Expr::wrap(answer, 32, false), unknown });
                self.out.extend(
                    self.traced.then(|| Statement::Emit([SAMPLED.into(), input.ones.clone(), input.unknown.clone()])),
                );
                input
            }
        }
    }

    fn call(&mut self, function: FunctionId, arguments: &[Expr]) -> Pair {
        let pairs = arguments.iter().map(|argument| self.expr(argument));
        let arguments: Vec<Expr> = pairs.flat_map(|pair| [pair.ones, pair.unknown]).collect();
        self.keep_pair(Pair {
            ones: Expr::call(function, arguments),
            unknown: Expr::load(self.returned_unknown, Expr::FALSE),
        })
    }

    /// `truth ? then : 0`, as every `&&` is. Most are false, and cost only the test.
    fn guarded(&mut self, truth: &Pair, then: &Expr) -> Pair {
        let (ones, unknown) = (self.assign(Expr::FALSE), self.assign(Expr::FALSE));
        let mut is_known = truth.is_known();
        let body = self.nested(|pass| {
            let value = pass.expr(then);
            let value = pass.keep_pair(value);
            is_known &= value.is_known();
            pass.out.push(Statement::Set(ones, op(Multiply, &value.ones, &truth.ones)));
            pass.out.push(Statement::Set(unknown, op(Xor, &value.possible(), &Expr::Local(ones))));
        });
        self.out.extend(Statement::branch(truth.possible(), body, Vec::new()));
        Pair { ones: Expr::Local(ones), unknown: if is_known { Expr::FALSE } else { Expr::Local(unknown) } }
    }

    /// Each side that may be taken adds to the bits that may be 1, and to those that may be 0.
    fn select(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Pair {
        let merges = is_plain(then) && is_plain(otherwise);
        let truth = if merges { self.truth(condition) } else { Pair::known(self.decide_truth(condition)) };
        if otherwise.as_constant() == Some(0) {
            return self.guarded(&truth, then);
        }
        let (possible, certain) = (self.assign(Expr::FALSE), self.assign((-1).into()));
        let mut is_known = truth.is_known();
        for (may, side) in [(truth.possible(), then), (Expr::not(truth.ones), otherwise)] {
            let body = self.nested(|pass| {
                let value = pass.expr(side);
                let value = pass.keep_pair(value);
                is_known &= value.is_known();
                pass.out.push(Statement::Set(possible, op(Or, &Expr::Local(possible), &value.possible())));
                pass.out.push(Statement::Set(certain, op(And, &Expr::Local(certain), &value.ones)));
            });
            self.out.extend(Statement::branch(may, body, Vec::new()));
        }
        let ones = Expr::Local(certain);
        if is_known { Pair::known(ones) } else { Pair { unknown: op(Xor, &Expr::Local(possible), &ones), ones } }
    }

    fn binary(&mut self, binary: BinaryOp, left: Pair, right: Pair) -> Pair {
        if left.is_known() && right.is_known() {
            let value = op(binary, &left.ones, &right.ones);
            return Pair::known(if matches!(binary, Divide | Remainder) { self.keep(value) } else { value });
        }
        if right.is_known() && matches!(binary, And | ShiftLeft | ShiftRight) {
            let right = self.keep(right.ones);
            return left.map(|word| Expr::binary(binary, word, right.clone()));
        }
        let (a, b) = (self.keep_pair(left), self.keep_pair(right));
        let either = self.keep(op(Or, &a.unknown, &b.unknown));
        let all_if = |unknown: &Expr| Expr::unary(UnaryOp::Negate, Expr::truth(unknown.clone()));
        let between = |pass: &mut Self, certain: Expr, possible: Expr| {
            let ones = pass.keep(certain);
            Pair { unknown: pass.keep(op(Xor, &possible, &ones)), ones }
        };
        let (value, unknown) = match binary {
            And | Or => return between(self, op(binary, &a.ones, &b.ones), op(binary, &a.possible(), &b.possible())),
            Less | LessEqual => {
                return between(
                    self,
                    op(binary, &a.bound(true), &b.bound(false)),
                    op(binary, &a.bound(false), &b.bound(true)),
                );
            }
            Equal | NotEqual => {
                let differ = self.keep(without(&op(Xor, &a.ones, &b.ones), &either));
                let may_differ = op(Or, &differ, &either);
                let (certain, possible) = if binary == Equal { (may_differ, differ) } else { (differ, may_differ) };
                return between(self, op(binary, &certain, &Expr::FALSE), op(binary, &possible, &Expr::FALSE));
            }
            Xor => (op(Xor, &a.ones, &b.ones), either),
            // A bit of a sum is unknown where the least and the greatest carries differ.
            Add | Subtract => {
                let value = self.keep(op(binary, &a.ones, &b.ones));
                let (most, least) = match binary {
                    Add => (op(Add, &value, &op(Add, &a.unknown, &b.unknown)), value.clone()),
                    _ => (op(Add, &value, &a.unknown), op(Subtract, &value, &b.unknown)),
                };
                (value, op(Or, &op(Xor, &most, &least), &either))
            }
            Multiply => {
                let upwards = op(Or, &either, &Expr::unary(UnaryOp::Negate, either.clone()));
                (
                    op(Multiply, &a.ones, &b.ones),
                    op(And, &upwards, &op(And, &all_if(&a.possible()), &all_if(&b.possible()))),
                )
            }
            ShiftLeft | ShiftRight => {
                (op(binary, &a.ones, &b.ones), op(Or, &op(binary, &a.unknown, &b.ones), &all_if(&b.unknown)))
            }
            Divide | Remainder | Min | Max => {
                (Expr::select(either.clone(), Expr::FALSE, op(binary, &a.ones, &b.ones)), all_if(&either))
            }
        };
        let unknown = self.keep(unknown);
        Pair { ones: self.keep(without(&value, &unknown)), unknown }
    }
}
