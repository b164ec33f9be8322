//! Constructors that fold constants. Folding never removes a fault or an effect.

use std::sync::Arc;

use crate::{BinaryOp, Expr, Function, FunctionId, Local, Program, Range, Statement, UnaryOp, Variable, VariableId};

impl UnaryOp {
    #[inline]
    pub fn apply(self, value: i64) -> i64 {
        match self {
            Self::Negate => value.wrapping_neg(),
            Self::Not => i64::from(value == 0),
            Self::Complement => !value,
            Self::Wrap { bits: 0, .. } => 0,
            Self::Wrap { bits: 64.., .. } => value,
            Self::Wrap { bits, signed: true } => (value << (64 - bits)) >> (64 - bits),
            Self::Wrap { bits, signed: false } => value & (u64::MAX >> (64 - bits)) as i64,
        }
    }
}

impl BinaryOp {
    /// `None` for a division by zero.
    #[inline]
    pub fn apply(self, left: i64, right: i64) -> Option<i64> {
        Some(match self {
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide | Self::Remainder if right == 0 => return None,
            Self::Divide => left.wrapping_div(right),
            Self::Remainder => left.wrapping_rem(right),
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::ShiftLeft => left.wrapping_shl(right as u32),
            Self::ShiftRight => left.wrapping_shr(right as u32),
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            Self::Equal => i64::from(left == right),
            Self::NotEqual => i64::from(left != right),
            Self::Less => i64::from(left < right),
            Self::LessEqual => i64::from(left <= right),
        })
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual | Self::Less | Self::LessEqual)
    }
}

impl From<i64> for Expr {
    fn from(value: i64) -> Self {
        Self::Constant(value)
    }
}

impl Expr {
    pub const FALSE: Self = Self::Constant(0);
    pub const TRUE: Self = Self::Constant(1);

    #[inline]
    pub fn as_constant(&self) -> Option<i64> {
        match self {
            Self::Constant(value) => Some(*value),
            _ => None,
        }
    }

    /// See [`Program::load`] for a version that also looks into constant tables.
    pub fn load(variable: VariableId, index: Self) -> Self {
        Self::Load(variable, Arc::new(index))
    }

    pub fn unary(op: UnaryOp, operand: Self) -> Self {
        use BinaryOp::{Equal, Less, LessEqual, NotEqual};
        match (op, &operand) {
            (_, Self::Constant(value)) => Self::Constant(op.apply(*value)),
            (UnaryOp::Not, Self::Unary(UnaryOp::Not, inner)) => Self::truth((**inner).clone()),
            (UnaryOp::Not, Self::Binary(Equal, a, b)) => Self::Binary(NotEqual, a.clone(), b.clone()),
            (UnaryOp::Not, Self::Binary(NotEqual, a, b)) => Self::Binary(Equal, a.clone(), b.clone()),
            // Swapping the operands keeps the order of evaluation only if one is a constant.
            (UnaryOp::Not, Self::Binary(order @ (Less | LessEqual), a, b))
                if a.as_constant().is_some() || b.as_constant().is_some() =>
            {
                Self::Binary(if *order == Less { LessEqual } else { Less }, b.clone(), a.clone())
            }
            (UnaryOp::Wrap { bits: 64.., .. }, _) => operand,
            (UnaryOp::Wrap { .. }, Self::Unary(inner, _)) if *inner == op => operand,
            _ => Self::Unary(op, Arc::new(operand)),
        }
    }

    pub fn binary(op: BinaryOp, left: Self, right: Self) -> Self {
        use BinaryOp::*;
        match (op, left.as_constant(), right.as_constant()) {
            (_, Some(a), Some(b)) if let Some(value) = op.apply(a, b) => Self::Constant(value),
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight, _, Some(0))
            | (Multiply | Divide, _, Some(1))
            | (And, _, Some(-1)) => left,
            (Add | Or | Xor, Some(0), _) | (Multiply, Some(1), _) | (And, Some(-1), _) => right,
            (Multiply | And, _, Some(0)) if left.is_inert() => right,
            (Multiply | And, Some(0), _) if right.is_inert() => left,
            (NotEqual, _, Some(0)) | (Equal, _, Some(1)) if left.is_boolean() => left,
            (Add, _, Some(outer))
                if let Self::Binary(Add, base, inner) = &left
                    && let Some(inner) = inner.as_constant() =>
            {
                Self::binary(Add, (**base).clone(), Self::Constant(inner.wrapping_add(outer)))
            }
            _ => Self::Binary(op, Arc::new(left), Arc::new(right)),
        }
    }

    pub fn select(condition: Self, then: Self, otherwise: Self) -> Self {
        match (condition.as_constant(), then.as_constant(), otherwise.as_constant()) {
            (Some(0), ..) => otherwise,
            (Some(_), ..) => then,
            (_, Some(1), Some(0)) => Self::truth(condition),
            (_, Some(0), Some(1)) => Self::not(condition),
            (_, Some(a), Some(b)) if a == b && condition.is_inert() => then,
            _ => Self::Select(Arc::new(condition), Arc::new(then), Arc::new(otherwise)),
        }
    }

    /// `left && right`, as 0 or 1.
    pub fn and(left: Self, right: Self) -> Self {
        Self::select(left, Self::truth(right), Self::FALSE)
    }

    /// `left || right`, as 0 or 1.
    pub fn or(left: Self, right: Self) -> Self {
        Self::select(left, Self::TRUE, Self::truth(right))
    }

    #[allow(clippy::should_implement_trait, reason = "a constructor beside `and` and `or`")]
    pub fn not(operand: Self) -> Self {
        Self::unary(UnaryOp::Not, operand)
    }

    /// `operand != 0`.
    pub fn truth(operand: Self) -> Self {
        Self::binary(BinaryOp::NotEqual, operand, Self::FALSE)
    }

    pub fn wrap(operand: Self, bits: u8, signed: bool) -> Self {
        Self::unary(UnaryOp::Wrap { bits, signed }, operand)
    }

    pub fn checked(operand: Self, range: Range, code: u32) -> Self {
        let known = match &operand {
            Self::Constant(value) => Range::single(*value),
            Self::Checked(_, inner, _) | Self::Choose(inner) => *inner,
            _ if operand.is_boolean() => Range::BOOLEAN,
            _ => Range::FULL,
        };
        if range.covers(known) { operand } else { Self::Checked(Arc::new(operand), range, code) }
    }

    pub fn call(function: FunctionId, arguments: impl Into<Arc<[Self]>>) -> Self {
        Self::Call(function, arguments.into())
    }

    /// Whether the shape alone shows that the value is 0 or 1.
    pub fn is_boolean(&self) -> bool {
        match self {
            Self::Constant(value) => matches!(value, 0 | 1),
            Self::Unary(op, _) => matches!(op, UnaryOp::Not | UnaryOp::Wrap { bits: 1, signed: false }),
            Self::Binary(op, ..) => op.is_comparison(),
            Self::Select(_, then, otherwise) => then.is_boolean() && otherwise.is_boolean(),
            _ => false,
        }
    }

    /// Whether the shape alone shows that evaluating has no effect and cannot fault.
    pub fn is_inert(&self) -> bool {
        match self {
            Self::Constant(_) | Self::Local(_) => true,
            // Every variable has a first element.
            Self::Load(_, index) => index.as_constant() == Some(0),
            Self::Unary(_, operand) => operand.is_inert(),
            Self::Binary(BinaryOp::Divide | BinaryOp::Remainder, left, right) => {
                right.as_constant().is_some_and(|divisor| divisor != 0) && left.is_inert()
            }
            Self::Binary(_, left, right) => left.is_inert() && right.is_inert(),
            Self::Select(condition, then, otherwise) => condition.is_inert() && then.is_inert() && otherwise.is_inert(),
            Self::Call(..) | Self::Checked(..) | Self::Choose(_) => false,
        }
    }
}

impl Statement {
    /// An `If`, or just the side that a constant condition picks.
    pub fn branch(condition: Expr, then: Vec<Self>, otherwise: Vec<Self>) -> Vec<Self> {
        match condition.as_constant() {
            Some(0) => otherwise,
            Some(_) => then,
            None if then.is_empty() && otherwise.is_empty() && condition.is_inert() => then,
            None => vec![Self::If { condition, then, otherwise }],
        }
    }
}

impl Function {
    /// A function with no parameters and no locals that returns `value`.
    pub fn returning(name: impl Into<String>, value: Expr) -> Self {
        Self { name: name.into(), parameters: 0, locals: 0, body: vec![Statement::Return(value)] }
    }

    pub fn add_local(&mut self) -> Local {
        self.locals += 1;
        Local(self.locals - 1)
    }
}

impl Program {
    /// # Panics
    /// If the variable has no elements.
    pub fn add_variable(&mut self, variable: Variable) -> VariableId {
        assert!(!variable.initial.is_empty(), "variable `{}` has no elements", variable.name);
        self.variables.push(variable);
        VariableId(self.variables.len() as u32 - 1)
    }

    pub fn add_function(&mut self, function: Function) -> FunctionId {
        self.functions.push(function);
        FunctionId(self.functions.len() as u32 - 1)
    }

    #[inline]
    pub fn variable(&self, id: VariableId) -> &Variable {
        &self.variables[id.index()]
    }

    #[inline]
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.index()]
    }

    /// Like [`Expr::load`], but a known element of a constant table becomes its value.
    pub fn load(&self, id: VariableId, index: Expr) -> Expr {
        let variable = self.variable(id);
        if variable.storage == crate::Storage::Constant
            && let Some(&value) = index.as_constant().and_then(|at| variable.initial.get(usize::try_from(at).ok()?))
        {
            return Expr::Constant(value);
        }
        Expr::load(id, index)
    }
}

impl Variable {
    /// The valid indices.
    #[inline]
    pub fn indices(&self) -> Range {
        Range::new(0, self.initial.len() as i64 - 1)
    }
}
