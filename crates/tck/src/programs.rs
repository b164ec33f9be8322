//! The expressions and statements in attributes.
//!
//! They differ from C's: `!` covers a whole comparison, `a < x < b` is two comparisons, `if` makes values, and names
//! have dots.

use std::collections::HashSet;

use syntax::{BinaryOp, Diagnostic, Dialect, Expr, ExprKind, Name, Parser, Result, Span, TokenKind, UnaryOp};
use uppaal::ast::{self, BaseType, Dimension, Initialiser, Statement};

use crate::lines::{Field, Line};

/// A leading zero means nothing, as in UPPAAL.
const DIALECT: Dialect = Dialect { words: false, ..Dialect::UPPAAL };

const KEYWORDS: [&str; 8] = ["if", "then", "else", "end", "while", "do", "local", "nop"];

/// The variables of size 1 that are indexed somewhere. They become arrays, and their plain names mean the one element.
pub(crate) struct Scalars<'a>(HashSet<&'a str>);

impl<'a> Scalars<'a> {
    pub fn new(lines: &[Line<'a>]) -> Self {
        let name_at_end =
            |text: &'a str| text.trim_end().rsplit(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.')).next();
        let values = lines.iter().flat_map(|line| &line.attributes).map(|(_, value)| value.text);
        let indexed: HashSet<_> = values.flat_map(|value| value.rsplit('[').skip(1)).filter_map(name_at_end).collect();
        let of_size_one = lines.iter().filter_map(|line| match &line.fields[..] {
            [kind, size, .., name] if matches!(kind.text, "int" | "clock") && size.integer() == Ok(1) => {
                Some(name.text)
            }
            _ => None,
        });
        Scalars(of_size_one.filter(|name| indexed.contains(name)).collect())
    }

    pub fn is_indexed(&self, name: &str) -> bool {
        self.0.contains(name)
    }
}

pub(crate) fn number(value: i64, span: Span) -> Expr {
    Expr::new(ExprKind::Integer(value), span)
}

/// `None` if the attribute is empty.
pub(crate) fn formula(value: Field, scalars: &Scalars) -> Result<Option<Expr>> {
    let text = value.to_text();
    let mut parser = Parser::new(&text, DIALECT);
    (!parser.at_end()).then(|| parser.whole(|parser| scalars.conjunction(parser))).transpose()
}

pub(crate) fn statements(value: Field, scalars: &Scalars) -> Result<Statement> {
    Parser::new(&value.to_text(), DIALECT).whole(|parser| scalars.sequence(parser))
}

fn binary(parser: &Parser, operator: BinaryOp, left: Expr, right: Expr) -> Result<Expr> {
    let start = left.span;
    parser.node(ExprKind::Binary(operator, Box::new(left), Box::new(right)), start)
}

fn operator(parser: &mut Parser, table: &[(&str, BinaryOp)]) -> Option<BinaryOp> {
    table.iter().find(|(text, _)| parser.eat(text)).map(|&(_, operator)| operator)
}

fn dotted_name(parser: &mut Parser) -> Result<Name> {
    if KEYWORDS.contains(&parser.peek().text) {
        return Err(parser.expected("a name"));
    }
    let mut name = parser.name()?;
    while parser.span().start == name.span.end
        && parser.peek().text.starts_with(|c: char| c == '.' || c == '_' || c.is_alphanumeric())
    {
        let token = parser.advance();
        name = Name { text: name.text + token.text, span: name.span.to(token.span) };
    }
    Ok(name)
}

impl Scalars<'_> {
    fn conjunction(&self, parser: &mut Parser) -> Result<Expr> {
        let mut expr = parser.nested(|parser| self.comparison(parser))?;
        while parser.eat("&&") {
            let next = parser.nested(|parser| self.comparison(parser))?;
            expr = binary(parser, BinaryOp::And, expr, next)?;
        }
        Ok(expr)
    }

    fn comparison(&self, parser: &mut Parser) -> Result<Expr> {
        use BinaryOp::*;
        const RELATIONS: [(&str, BinaryOp); 6] =
            [("<", Less), ("<=", LessEqual), ("==", Equal), ("!=", NotEqual), (">=", GreaterEqual), (">", Greater)];
        let start = parser.span();
        if parser.eat("!") {
            let operand = parser.nested(|parser| self.comparison(parser))?;
            return parser.node(ExprKind::Unary(UnaryOp::Not, Box::new(operand)), start);
        }
        let left = self.sum(parser)?;
        let Some(first) = operator(parser, &RELATIONS) else { return Ok(left) };
        let middle = self.sum(parser)?;
        let Some(second) = operator(parser, &RELATIONS) else { return binary(parser, first, left, middle) };
        if !matches!((first, second), (Less | LessEqual, Less | LessEqual)) {
            return Err(Diagnostic::error(parser.since(start), "only `<` and `<=` can be chained"));
        }
        let right = self.sum(parser)?;
        binary(parser, And, binary(parser, first, left, middle.clone())?, binary(parser, second, middle, right)?)
    }

    fn sum(&self, parser: &mut Parser) -> Result<Expr> {
        let mut expr = self.product(parser)?;
        while let Some(found) =
            operator(parser, &[("+", BinaryOp::Add), ("-", BinaryOp::Subtract), ("--", BinaryOp::Add)])
        {
            let next = self.product(parser)?;
            expr = binary(parser, found, expr, next)?;
        }
        Ok(expr)
    }

    fn product(&self, parser: &mut Parser) -> Result<Expr> {
        const OPERATORS: [(&str, BinaryOp); 3] =
            [("*", BinaryOp::Multiply), ("/", BinaryOp::Divide), ("%", BinaryOp::Remainder)];
        let mut expr = self.term(parser)?;
        while let Some(found) = operator(parser, &OPERATORS) {
            let next = self.term(parser)?;
            expr = binary(parser, found, expr, next)?;
        }
        Ok(expr)
    }

    fn term(&self, parser: &mut Parser) -> Result<Expr> {
        let start = parser.span();
        if parser.eat("-") {
            let operand = parser.nested(|parser| self.term(parser))?;
            return parser.node(ExprKind::Unary(UnaryOp::Negate, Box::new(operand)), start);
        }
        if parser.eat("+") || parser.eat("--") {
            return parser.nested(|parser| self.term(parser));
        }
        if parser.eat_all(&["(", "if"]) {
            let mut part = |end| self.conjunction(parser).and_then(|part| parser.expect(end).map(|_| Box::new(part)));
            let kind = ExprKind::Conditional(part("then")?, part("else")?, part(")")?);
            return parser.node(kind, start);
        }
        match parser.peek().kind {
            TokenKind::Integer(value) => Ok(number(value, parser.advance().span)),
            TokenKind::Word => self.variable(parser),
            _ if parser.at("(") => parser.between("(", ")", |parser| self.conjunction(parser)),
            _ => Err(parser.expected("an expression")),
        }
    }

    fn variable(&self, parser: &mut Parser) -> Result<Expr> {
        let Name { text, span } = dotted_name(parser)?;
        let index = match parser.at("[") {
            true => Some(parser.between("[", "]", |parser| self.conjunction(parser))?),
            false => self.is_indexed(&text).then(|| number(0, span)),
        };
        let name = Expr::new(ExprKind::Name(text), span);
        match index {
            Some(index) => parser.node(ExprKind::Index(Box::new(name), Box::new(index)), span),
            None => Ok(name),
        }
    }

    fn sequence(&self, parser: &mut Parser) -> Result<Statement> {
        let mut statements = Vec::new();
        while !(parser.at_end() || parser.at("end") || parser.at("else")) {
            statements.push(parser.nested(|parser| self.statement(parser))?);
            if !parser.eat(";") {
                break;
            }
        }
        Ok(Statement::Block(statements))
    }

    fn statement(&self, parser: &mut Parser) -> Result<Statement> {
        let start = parser.span();
        if parser.eat("nop") {
            Ok(Statement::Block(Vec::new()))
        } else if parser.eat("if") {
            let condition = self.conjunction(parser)?;
            parser.expect("then")?;
            let then = Box::new(self.sequence(parser)?);
            let otherwise = parser.eat("else").then(|| self.sequence(parser).map(Box::new)).transpose()?;
            parser.expect("end").map(|_| Statement::If(condition, then, otherwise))
        } else if parser.eat("while") {
            let condition = Some(self.conjunction(parser)?);
            let body = Box::new(parser.between("do", "end", |parser| self.sequence(parser))?);
            Ok(Statement::Loop(ast::Loop { condition, tests_first: true, body, step: Vec::new() }))
        } else if parser.eat("local") {
            self.local(parser, start)
        } else {
            let target = Box::new(self.variable(parser)?);
            parser.expect("=")?;
            let value = Box::new(self.conjunction(parser)?);
            parser.node(ExprKind::Assign(None, target, value), start).map(Statement::Expression)
        }
    }

    fn local(&self, parser: &mut Parser, span: Span) -> Result<Statement> {
        let mut declarator = ast::Declarator { name: dotted_name(parser)?, dimensions: Vec::new(), initialiser: None };
        if parser.at("[") {
            declarator.dimensions.push(Dimension::Expr(parser.between("[", "]", |parser| self.conjunction(parser))?));
        } else if parser.eat("=") {
            declarator.initialiser = Some(Initialiser::Value(self.conjunction(parser)?));
        }
        let [min, max] = [i32::MIN, i32::MAX].map(|end| Box::new(number(end.into(), span)));
        let ty = ast::Type { qualifiers: ast::Qualifiers::default(), base: BaseType::Range(min, max), span };
        Ok(Statement::Variables(ast::Variables { ty, declarators: vec![declarator] }))
    }
}
