//! The bodies of functions.

use syntax::{Diagnostic, Expr, Parser, Result};

use super::Reader;
use super::declarations::{at_type, new_name, semicolon, ty, typedef, variables};
use crate::ast::{Loop, Statement};

fn expressions_before(parser: &mut Parser, end: &str) -> Result<Vec<Expr>> {
    let expressions = if parser.at(end) { Vec::new() } else { parser.separated(Parser::expression)? };
    parser.expect(end).map(|_| expressions)
}

fn ended(parser: &mut Parser, statement: Statement) -> Result<Statement> {
    semicolon(parser).map(|()| statement)
}

impl Reader {
    pub(super) fn block(&mut self, parser: &mut Parser) -> Result<Vec<Statement>> {
        parser.expect("{")?;
        let mut statements = Vec::new();
        while !parser.at("}") && !parser.at_end() {
            let mark = parser.mark();
            match self.statement(parser) {
                Ok(statement) => statements.push(*statement),
                Err(error) => {
                    self.report(error);
                    if !parser.at("}") {
                        parser.recover(mark);
                    }
                    while parser.at("else") {
                        parser.recover(parser.mark());
                    }
                }
            }
        }
        parser.expect("}").map(|_| statements)
    }

    fn statement(&mut self, parser: &mut Parser) -> Result<Box<Statement>> {
        parser.nested(|parser| self.plain_statement(parser)).map(Box::new)
    }

    fn plain_statement(&mut self, parser: &mut Parser) -> Result<Statement> {
        let condition = |parser: &mut Parser| parser.between("(", ")", Parser::expression);
        let mark = parser.mark();
        let first = parser.advance();
        match first.text {
            ";" => Ok(Statement::Block(Vec::new())),
            "if" => {
                let (condition, then) = (condition(parser)?, self.statement(parser)?);
                Ok(Statement::If(condition, then, parser.eat("else").then(|| self.statement(parser)).transpose()?))
            }
            "while" => {
                let condition = Some(condition(parser)?);
                Ok(Statement::Loop(Loop { condition, tests_first: true, body: self.statement(parser)?, step: vec![] }))
            }
            "do" => {
                let body = self.statement(parser)?;
                parser.expect("while")?;
                let condition = Some(condition(parser)?);
                ended(parser, Statement::Loop(Loop { condition, tests_first: false, body, step: vec![] }))
            }
            "for" => self.for_loop(parser),
            "return" => {
                let value = (!parser.at(";")).then(|| parser.expression()).transpose()?;
                ended(parser, Statement::Return(first.span, value))
            }
            "break" => ended(parser, Statement::Break(first.span)),
            "continue" => ended(parser, Statement::Continue(first.span)),
            "assert" => parser.expression().and_then(|claim| ended(parser, Statement::Assert(claim))),
            "typedef" => typedef(parser).map(Statement::Typedef),
            "switch" if parser.at("(") => Err(Diagnostic::error(first.span, "there is no `switch`").help("use `if`")),
            _ => {
                parser.rewind(mark);
                if parser.at("{") { self.block(parser).map(Statement::Block) } else { simple_statement(parser) }
            }
        }
    }

    fn for_loop(&mut self, parser: &mut Parser) -> Result<Statement> {
        parser.expect("(")?;
        if parser.ahead(1).text == ":" {
            let name = new_name(parser)?;
            parser.advance();
            let ty = ty(parser)?;
            parser.expect(")")?;
            return Ok(Statement::ForEach(name, ty, self.statement(parser)?));
        }
        let mut statements = if at_type(parser) {
            vec![simple_statement(parser)?]
        } else {
            expressions_before(parser, ";")?.into_iter().map(Statement::Expression).collect()
        };
        let condition = (!parser.at(";")).then(|| parser.expression()).transpose()?;
        parser.expect(";")?;
        let step = expressions_before(parser, ")")?;
        statements.push(Statement::Loop(Loop { condition, tests_first: true, body: self.statement(parser)?, step }));
        Ok(Statement::Block(statements))
    }
}

fn simple_statement(parser: &mut Parser) -> Result<Statement> {
    if at_type(parser) {
        let ty = ty(parser)?;
        return variables(parser, ty).map(Statement::Variables);
    }
    let expr = parser.expression()?;
    ended(parser, Statement::Expression(expr))
}
