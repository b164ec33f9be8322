//! The shape of the intermediate code.
//!
//! Every value is a 64-bit two's-complement word, and arithmetic wraps. Narrower types live in the variables' declared
//! ranges and in [`UnaryOp::Wrap`]. Operands are evaluated left to right.

use std::sync::Arc;

macro_rules! index {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index!(
    /// An index into [`Program::variables`].
    VariableId
);
index!(
    /// An index into [`Program::functions`].
    FunctionId
);
index!(
    /// A word that belongs to one call of a function. The parameters come first; the others start at zero.
    Local
);

/// Variables and the functions that act on them. Calls never form a cycle.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
}

/// An array of integers; a scalar has one element. Nested arrays and structs are flattened to one variable per leaf.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub storage: Storage,
    pub range: Range,
    /// One value per element.
    pub initial: Vec<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Part of the packed state.
    State,
    /// Private to a thread, outside the state: the arrays of a function, for example.
    Scratch,
    /// A table that is never written.
    Constant,
}

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub min: i64,
    pub max: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    pub parameters: u32,
    /// How many locals there are, parameters included.
    pub locals: u32,
    /// Falling off the end returns zero.
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Constant(i64),
    Local(Local),
    /// An element of a variable. Faults with [`Fault::Index`] if there is none.
    Load(VariableId, Arc<Expr>),
    Unary(UnaryOp, Arc<Expr>),
    Binary(BinaryOp, Arc<Expr>, Arc<Expr>),
    /// `condition ? then : otherwise`. Only the chosen side is evaluated, so this also spells `&&` and `||`.
    Select(Arc<Expr>, Arc<Expr>, Arc<Expr>),
    Call(FunctionId, Arc<[Expr]>),
    /// The operand, if it is in the range. Faults with [`Fault::Check`] and the code if it is not.
    Checked(Arc<Expr>, Range, u32),
    /// Any value in the range, as the caller's list of choices says.
    Choose(Range),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Negate,
    /// 1 for zero, else 0.
    Not,
    Complement,
    /// Keeps the low bits, and extends them with the sign or with zeros.
    Wrap {
        bits: u8,
        signed: bool,
    },
}

/// Comparisons are signed, and give 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    /// Rounds towards zero. Faults with [`Fault::DivisionByZero`].
    Divide,
    /// Takes the sign of the dividend. Faults with [`Fault::DivisionByZero`].
    Remainder,
    And,
    Or,
    Xor,
    /// The amount is taken modulo 64.
    ShiftLeft,
    /// Arithmetic. The amount is taken modulo 64.
    ShiftRight,
    Min,
    Max,
    Equal,
    NotEqual,
    Less,
    LessEqual,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Statement {
    Set(Local, Expr),
    /// Faults with [`Fault::Index`] or [`Fault::Range`].
    Store {
        variable: VariableId,
        index: Expr,
        value: Expr,
    },
    If {
        condition: Expr,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// Repeats until a `Break` or a `Return`. Faults with [`Fault::Endless`] when the caller's fuel runs out.
    Loop(Vec<Statement>),
    /// Leaves the innermost loop.
    Break,
    Return(Expr),
    /// Evaluates for the effects alone.
    Evaluate(Expr),
    /// Appends to the caller's list of events, for effects outside the state's bytes, such as setting a clock.
    Emit([Expr; 3]),
}

/// Why code stopped short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Index {
        variable: VariableId,
        index: i64,
    },
    Range {
        variable: VariableId,
        index: i64,
        value: i64,
    },
    DivisionByZero,
    /// The front end that chose the code knows what it means.
    Check {
        code: u32,
        value: i64,
    },
    Endless,
}
