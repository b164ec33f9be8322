//! Queries, alone and in `.q` files.

use syntax::{BinaryOp, Diagnostic, Dialect, Expr, ExprKind, Parser, Quantifier, Result, Text, UnaryOp};
use timed::Extreme;

use super::labels::quoted;
use crate::QueryOrigin;
use crate::ast::{Formula, Query};

pub(crate) fn query(text: &Text) -> Query {
    rest_as_query(&mut Parser::new(text, Dialect::UPPAAL), None)
}

pub(crate) fn query_file(text: &Text) -> Vec<Query> {
    let mut parser = Parser::new(text, Dialect::UPPAAL);
    let mut queries = Vec::new();
    while !parser.at_end() {
        queries.extend(parser.within_line(|parser| saved(parser, None)));
    }
    queries
}

/// A saved query, unless it is blank or a ruler such as `===== Safety =====`.
pub(super) fn saved(parser: &mut Parser, element: Option<usize>) -> Option<Query> {
    let is_ruler = matches!(parser.peek().text, "--" | "==" | "**");
    (!parser.at_end() && !is_ruler).then(|| rest_as_query(parser, element))
}

fn rest_as_query(parser: &mut Parser, element: Option<usize>) -> Query {
    let (mark, start) = (parser.mark(), parser.span());
    let mut words = Vec::new();
    while !parser.at_end() {
        words.push(parser.advance().text);
    }
    let (text, origin) = (parser.quote(mark), QueryOrigin { span: parser.since(start), element, is_broken: false });
    parser.rewind(mark);
    let formula = beyond_symbolic(&words).map_or_else(|| parser.whole(formula), |why| Ok(Formula::Unsupported(why)));
    Query { text, origin, formula }
}

fn beyond_symbolic(words: &[&str]) -> Option<&'static str> {
    const STATISTICAL: &str = "statistical queries are not supported";
    const GAME: &str = "queries about games and strategies are not supported";
    Some(match words {
        ["Pr", "[" | "(", ..] | ["Pmax", ..] | ["E", "[", "<=" | "#", ..] => STATISTICAL,
        ["simulate", next, ..] if *next == "[" || next.parse::<u64>().is_ok() => STATISTICAL,
        ["E", "[", rest @ ..] if rest.windows(4).any(|part| matches!(part, ["]", "(", _, ":"])) => STATISTICAL,
        ["strategy", _, "=", ..] | ["saveStrategy" | "loadStrategy", ..] | ["control_t", "*", ..] => GAME,
        ["minE" | "maxE" | "minPr" | "maxPr", "(" | "[", ..] | ["{", ..] => GAME,
        ["control", ":", ..] | ["E", "<", ">", "control", ":", ..] => GAME,
        [.., before, "under", _] if *before != "." => GAME,
        ["sat", ":", ..] => "scenario queries are not supported",
        _ => return None,
    })
}

fn formula(parser: &mut Parser) -> Result<Formula> {
    if let Some(formula) = marked_formula(parser)? {
        return Ok(formula);
    }
    let expr = parser.temporal_expression()?;
    if parser.eat("-->") {
        Ok(Formula::LeadsTo(expr, parser.temporal_expression()?))
    } else if expr.is_temporal() {
        Ok(Formula::AllRuns(expr))
    } else {
        parser.expect_end()?;
        Err(Diagnostic::error(expr.span, "this does not say when the condition should hold")
            .help("start with `A[]` for always or `E<>` for possibly"))
    }
}

/// A formula that cannot be taken for an expression. If none comes next, nothing is consumed.
fn marked_formula(parser: &mut Parser) -> Result<Option<Formula>> {
    let (mark, start) = (parser.mark(), parser.span());
    let found = match [parser.peek().text, parser.ahead(1).text, parser.ahead(2).text] {
        [path @ ("A" | "E"), "[", "]"] | [path @ ("A" | "E"), "<", ">"] => {
            parser.advance();
            let operator = if parser.advance().text == "[" { UnaryOp::Always } else { UnaryOp::Eventually };
            parser.advance();
            let operand = Box::new(parser.temporal_expression()?);
            Some(over_runs(path, Expr::new(ExprKind::Unary(operator, operand), parser.since(start))))
        }
        [path @ ("A" | "E"), open @ ("(" | "["), _] => {
            parser.advance();
            let inside = parser.between(open, if open == "(" { ")" } else { "]" }, until);
            inside.ok().filter(Expr::is_temporal).map(|expr| over_runs(path, expr))
        }
        [word @ ("sup" | "inf" | "bounds"), ":" | "{", _] => Some(extremes(parser, word)?),
        ["cycle", "(", _] => {
            parser.advance();
            let conditions = parser.list("(", ")", Parser::expression)?;
            (parser.at_end() || parser.at(")")).then_some(Formula::Cycle(conditions))
        }
        ["(", ..] => {
            parser.advance();
            parser.nested(bracketed_formula)?.filter(|_| parser.eat(")"))
        }
        _ => match parser.quantifier()? {
            Some((quantifier @ (Quantifier::Forall | Quantifier::Exists), name, domain)) => parser
                .nested(marked_formula)?
                .map(|inner| Formula::Quantified(quantifier, name, domain, Box::new(inner))),
            _ => None,
        },
    };
    if found.is_none() {
        parser.rewind(mark);
    }
    Ok(found)
}

fn bracketed_formula(parser: &mut Parser) -> Result<Option<Formula>> {
    if let Some(formula) = marked_formula(parser)? {
        return Ok(Some(formula));
    }
    match parser.temporal_expression() {
        Ok(cause) if parser.eat("-->") => Ok(Some(Formula::LeadsTo(cause, parser.temporal_expression()?))),
        _ => Ok(None),
    }
}

/// A temporal expression. In `A[p U q]`, as UPPAAL writes it, `U` binds more weakly than all else.
fn until(parser: &mut Parser) -> Result<Expr> {
    let mark = parser.mark();
    if let Ok(left) = parser.expression()
        && parser.eat("U")
        && let Ok(right) = parser.expression()
        && parser.at("]")
    {
        let span = left.span.to(right.span);
        return Ok(Expr::new(ExprKind::Binary(BinaryOp::Until, Box::new(left), Box::new(right)), span));
    }
    parser.rewind(mark);
    parser.temporal_expression()
}

fn over_runs(path: &str, expr: Expr) -> Formula {
    if path == "A" { Formula::AllRuns(expr) } else { Formula::SomeRun(expr) }
}

fn extremes(parser: &mut Parser, word: &str) -> Result<Formula> {
    parser.advance();
    let filter = parser.at("{").then(|| parser.between("{", "}", Parser::expression)).transpose()?;
    parser.expect(":")?;
    let measures = parser.separated(|parser| quoted(parser, |parser| parser.expression()))?;
    let kind = match word {
        "sup" => Extreme::Sup,
        "inf" => Extreme::Inf,
        _ => Extreme::Bounds,
    };
    Ok(Formula::Extremes(kind, filter, measures))
}
