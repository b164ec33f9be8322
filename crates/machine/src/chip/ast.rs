//! A chip description as it was written, after includes and templates are expanded.

use syntax::{Expr, Name, Span};

pub(super) type Block = Vec<Statement>;

pub(super) enum Statement {
    Let(Name, Expr),
    If(Expr, Block, Block),
    /// `for name in first..end`, without `end`.
    For(Name, Expr, Expr, Block),
    Return(Expr),
    /// An assignment or a call.
    Effect(Expr),
}

#[derive(Default)]
pub(super) struct Description {
    pub settings: Vec<(Name, Vec<Expr>)>,
    pub definitions: Vec<(Name, Definition)>,
    pub hooks: Vec<(Name, Routine)>,
    pub instructions: Vec<Instruction>,
    pub interrupts: Vec<Interrupt>,
}

pub(super) enum Definition {
    Constant(Expr),
    /// A name for an expression, which properties may use too.
    View(Expr),
    State(State),
    Memory {
        writable: bool,
        length: Expr,
        address: Expr,
    },
    Register(Box<Register>),
    /// `fn name(parameters) = value;`
    Formula(Vec<Name>, Expr),
    Function(Routine),
}

pub(super) struct Routine {
    pub parameters: Vec<Name>,
    pub body: Block,
}

pub(super) struct State {
    pub in_cpu: bool,
    pub length: Option<Expr>,
    pub bits: Expr,
    pub initial: Option<Expr>,
}

#[derive(Default)]
pub(super) struct Register {
    pub bits: Option<Expr>,
    pub address: Option<Expr>,
    pub initial: Option<Expr>,
    /// What it stands for, if it has no storage of its own.
    pub alias: Option<Expr>,
    pub read: Option<Block>,
    pub write: Option<Block>,
}

pub(super) struct Instruction {
    pub text: Vec<Piece>,
    pub pattern: String,
    pub pattern_span: Span,
    /// It may take some of the encodings of a more general instruction.
    pub special: bool,
    pub cycles: Option<Expr>,
    pub body: Block,
}

pub(super) enum Piece {
    Literal(String),
    Operand(Expr, Style),
}

/// How an operand is shown in assembly text.
#[derive(Clone, Copy, Debug)]
pub enum Style {
    Decimal,
    Hexadecimal,
    /// By the name of the register, variable or function there.
    Address,
}

pub(super) struct Interrupt {
    pub name: Name,
    /// `None` for an event, which runs no handler.
    pub number: Option<Expr>,
    pub when: Expr,
    pub due: Option<Expr>,
    pub body: Block,
}
