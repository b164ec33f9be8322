//! The IR's operators as Cranelift instructions, on 64-bit values.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use cranelift_frontend::FunctionBuilder;
use ir::{BinaryOp, UnaryOp};

pub fn unary(builder: &mut FunctionBuilder<'_>, op: UnaryOp, operand: Value) -> Value {
    match op {
        UnaryOp::Negate => builder.ins().ineg(operand),
        UnaryOp::Complement => builder.ins().bnot(operand),
        UnaryOp::Not => {
            let zero = builder.ins().iconst(I64, 0);
            binary(builder, BinaryOp::Equal, operand, zero)
        }
        UnaryOp::Wrap { bits: bits @ 1..64, signed: true } => {
            let raised = builder.ins().ishl_imm_u(operand, i64::from(64 - bits));
            builder.ins().sshr_imm_u(raised, i64::from(64 - bits))
        }
        UnaryOp::Wrap { .. } => builder.ins().band_imm_s(operand, op.apply(-1)),
    }
}

/// A divisor must be positive.
pub fn binary(builder: &mut FunctionBuilder<'_>, op: BinaryOp, left: Value, right: Value) -> Value {
    let ins = builder.ins();
    let condition = match op {
        BinaryOp::Add => return ins.iadd(left, right),
        BinaryOp::Subtract => return ins.isub(left, right),
        BinaryOp::Multiply => return ins.imul(left, right),
        BinaryOp::Divide => return ins.sdiv(left, right),
        BinaryOp::Remainder => return ins.srem(left, right),
        BinaryOp::And => return ins.band(left, right),
        BinaryOp::Or => return ins.bor(left, right),
        BinaryOp::Xor => return ins.bxor(left, right),
        BinaryOp::ShiftLeft => return ins.ishl(left, right),
        BinaryOp::ShiftRight => return ins.sshr(left, right),
        BinaryOp::Min => return ins.smin(left, right),
        BinaryOp::Max => return ins.smax(left, right),
        BinaryOp::Equal => IntCC::Equal,
        BinaryOp::NotEqual => IntCC::NotEqual,
        BinaryOp::Less => IntCC::SignedLessThan,
        BinaryOp::LessEqual => IntCC::SignedLessThanOrEqual,
    };
    let flag = ins.icmp(condition, left, right);
    builder.ins().uextend(I64, flag)
}
