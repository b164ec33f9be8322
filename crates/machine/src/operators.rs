//! The operators of the shared expression syntax, on 64-bit values.

use ir::{BinaryOp as Ir, Expr};
use syntax::{BinaryOp, Diagnostic, Result, Span, UnaryOp};

fn unsupported(span: Span) -> Diagnostic {
    Diagnostic::error(span, "this operator cannot be used here")
}

pub(crate) fn unary(operator: UnaryOp, span: Span) -> Result<ir::UnaryOp> {
    match operator {
        UnaryOp::Negate => Ok(ir::UnaryOp::Negate),
        UnaryOp::Not => Ok(ir::UnaryOp::Not),
        UnaryOp::Complement => Ok(ir::UnaryOp::Complement),
        _ => Err(unsupported(span)),
    }
}

pub(crate) fn binary(operator: BinaryOp, left: Expr, right: Expr, span: Span) -> Result<Expr> {
    let direct = match operator {
        BinaryOp::And => return Ok(Expr::and(left, right)),
        BinaryOp::Or => return Ok(Expr::or(left, right)),
        BinaryOp::Imply => return Ok(Expr::or(Expr::not(left), right)),
        BinaryOp::Xor => return Ok(Expr::binary(Ir::NotEqual, Expr::truth(left), Expr::truth(right))),
        BinaryOp::Greater => return Ok(Expr::not(Expr::binary(Ir::LessEqual, left, right))),
        BinaryOp::GreaterEqual => return Ok(Expr::not(Expr::binary(Ir::Less, left, right))),
        BinaryOp::Add => Ir::Add,
        BinaryOp::Subtract => Ir::Subtract,
        BinaryOp::Multiply => Ir::Multiply,
        BinaryOp::Divide => Ir::Divide,
        BinaryOp::Remainder => Ir::Remainder,
        BinaryOp::ShiftLeft => Ir::ShiftLeft,
        BinaryOp::ShiftRight => Ir::ShiftRight,
        BinaryOp::BitAnd => Ir::And,
        BinaryOp::BitOr => Ir::Or,
        BinaryOp::BitXor => Ir::Xor,
        BinaryOp::Less => Ir::Less,
        BinaryOp::LessEqual => Ir::LessEqual,
        BinaryOp::Equal => Ir::Equal,
        BinaryOp::NotEqual => Ir::NotEqual,
        _ => return Err(unsupported(span)),
    };
    Ok(Expr::binary(direct, left, right))
}
