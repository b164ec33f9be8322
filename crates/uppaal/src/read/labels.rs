//! The labels of edges and locations, which `.xml` and `.xta` files share.

use syntax::{Expr, Parser, Result};

use super::declarations::{new_name, ty};
use crate::ast::{Edge, Quoted, Statement, Sync};

#[derive(Clone, Copy)]
pub(super) enum Label {
    Select,
    Guard,
    Sync,
    Update,
}

pub(super) fn quoted<T>(parser: &mut Parser, rule: impl FnOnce(&mut Parser) -> Result<T>) -> Result<Quoted<T>> {
    let mark = parser.mark();
    Ok(Quoted { syntax: rule(parser)?, text: parser.quote(mark) })
}

/// Before version 4, commas joined the parts of guards and invariants.
pub(super) fn conjunction(parser: &mut Parser, old: bool) -> Result<Vec<Expr>> {
    let parts = if old { parser.separated(Parser::expression)? } else { vec![parser.expression()?] };
    if parser.at(",") { Err(parser.expected("an operator").help("join conditions with `&&`")) } else { Ok(parts) }
}

pub(super) fn edge_label(parser: &mut Parser, label: Label, old: bool, edge: &mut Edge) -> Result<()> {
    match label {
        Label::Select => {
            edge.select = parser.separated(|parser| {
                let name = new_name(parser)?;
                parser.expect(":")?;
                Ok((name, ty(parser)?))
            })?;
        }
        Label::Guard => edge.guard = quoted(parser, |parser| conjunction(parser, old))?,
        Label::Sync => edge.sync = quoted(parser, sync)?,
        Label::Update => {
            let assignment = |parser: &mut Parser| parser.expression().map(Statement::Expression);
            edge.update = quoted(parser, |parser| parser.separated(assignment))?;
        }
    }
    Ok(())
}

fn sync(parser: &mut Parser) -> Result<Sync> {
    let channel = parser.postfix()?;
    if parser.eat("!") {
        Ok(Sync::Send(channel))
    } else if parser.eat("?") {
        Ok(Sync::Receive(channel))
    } else {
        Err(parser.expected("`!` or `?`"))
    }
}
