//! Properties: the built-in checks by name, and queries in UPPAAL's style.

use ir::Expr;
use syntax::{Diagnostic, Dialect, Domain, ExprKind, Name, Parser, Quantifier, Result, Span, Text};

use crate::findings::{CHECKS, Check};
use crate::lower::{Place, Scope, Space, reads};
use crate::system::{Claim, complement_claim};

pub enum Question {
    Check(Check),
    /// The claims hold in every reachable state.
    Always(Vec<Claim>),
    /// Some reachable state breaks the claims.
    Possibly(Vec<Claim>),
    /// Every run gives all these responses.
    Responds(Vec<Response>),
    /// Some run fails to give one.
    MayNotRespond(Vec<Response>),
    /// `forall` or `exists` around whole queries.
    Quantified(Quantifier, Vec<(String, Question)>),
}

/// `premise --> conclusion`, or without a premise, `A<> conclusion`.
pub struct Response {
    pub premise: Option<Expr>,
    pub conclusion: Expr,
    /// What it asks of settled states, where the user may stay for ever.
    pub claim: Claim,
    /// The values of the quantifiers around it.
    pub bindings: Vec<String>,
}

/// A query before its quantifiers have been spelt out.
enum Query {
    Path { is_existential: bool, is_always: bool, condition: syntax::Expr },
    LeadsTo(syntax::Expr, syntax::Expr),
    Quantified(Quantifier, Name, Domain, Box<Query>),
}

pub fn parse(text: &Text, space: &mut Space) -> Result<Question> {
    let (name, whole) = (text.as_str().trim(), text.span(0..text.as_str().len()));
    if let Some((_, check)) = CHECKS.iter().find(|(known, _)| *known == name) {
        return Ok(Question::Check(*check));
    }
    if name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_')) {
        let names = CHECKS.map(|(name, _)| name);
        let unknown = Diagnostic::error(whole, format!("there is no check `{name}`")).suggest(name, names);
        return Err(unknown
            .note(format!("the checks are {}; a query such as `A[] root.count < 3` works too", names.join(", "))));
    }
    let mut parser = Parser::new(text, Dialect::UPPAAL);
    if parser.eat("complements") {
        let groups = parser.whole(|parser| parser.list("(", ")", Parser::name))?;
        return complements(
            &groups.try_into().map_err(|_| Diagnostic::error(whole, "expected two groups of rules"))?,
            space,
        );
    }
    lower(&parser.whole(query)?, space, &Scope::default())
}

/// The lines of a query file that hold something.
pub fn lines<'a>(file: &'a Text) -> Vec<Text<'a>> {
    let (mut parser, mut lines) = (Parser::new(file, Dialect::UPPAAL), Vec::new());
    while !parser.at_end() {
        let start = parser.span();
        parser.recover_at_line(parser.mark());
        let span = parser.since(start);
        lines.push(Text::new(span.source, span.start as usize, &file.as_str()[span.range()]));
    }
    lines
}

fn complements(groups: &[Name; 2], space: &mut Space) -> Result<Question> {
    let spec = space.spec.clone();
    let has_group = |kind: usize| {
        let mut names = spec.kinds[kind].members.rules.iter().filter_map(|&rule| spec.rules[rule].group.as_ref());
        names.any(|name| groups.iter().any(|group| group.text == name.text))
    };
    let mut nodes: Vec<_> = space.tree.ids().filter(|&node| has_group(space.tree.nodes[node].kind)).collect();
    if nodes.is_empty() {
        // For the message about the missing group.
        nodes.push(0);
    }
    nodes
        .into_iter()
        .map(|node| complement_claim(space, groups, node, Check::Query))
        .collect::<Result<_>>()
        .map(Question::Always)
}

fn query(parser: &mut Parser) -> Result<Query> {
    for (letter, is_existential) in [("A", false), ("E", true)] {
        for ([open, close], is_always) in [(["[", "]"], true), (["<", ">"], false)] {
            if parser.eat_all(&[letter, open, close]) {
                return Ok(Query::Path { is_existential, is_always, condition: parser.condition()? });
            }
        }
    }
    let start = parser.mark();
    if let Some((quantifier @ (Quantifier::Forall | Quantifier::Exists), name, domain)) = parser.quantifier()? {
        return Ok(Query::Quantified(quantifier, name, domain, Box::new(parser.nested(query)?)));
    }
    parser.rewind(start);
    if let Ok(inner) = parser.between("(", ")", |parser| parser.nested(query)) {
        return Ok(inner);
    }
    parser.rewind(start);
    let premise = parser.condition()?;
    parser
        .expect("-->")
        .map_err(|mistake| mistake.help("a query is `A[] p`, `E<> p`, `A<> p`, `E[] p` or `p --> q`"))?;
    Ok(Query::LeadsTo(premise, parser.condition()?))
}

fn lower(query: &Query, space: &mut Space, scope: &Scope) -> Result<Question> {
    Ok(match query {
        Query::Path { is_existential: false, is_always: true, condition } => {
            Question::Always(claims(condition, true, space, scope)?)
        }
        Query::Path { is_existential: true, is_always: false, condition } => {
            Question::Possibly(claims(condition, false, space, scope)?)
        }
        Query::Path { is_existential: false, condition, .. } => {
            Question::Responds(response(None, space.lower(condition, scope)?, condition.span, space))
        }
        Query::Path { condition, .. } => {
            Question::MayNotRespond(response(None, Expr::not(space.lower(condition, scope)?), condition.span, space))
        }
        Query::LeadsTo(premise, conclusion) => {
            let span = premise.span.to(conclusion.span);
            Question::Responds(response(
                Some(space.lower(premise, scope)?),
                space.lower(conclusion, scope)?,
                span,
                space,
            ))
        }
        Query::Quantified(quantifier, name, domain, inner) => {
            let instances = space.domain(domain, scope)?.into_iter().map(|place| {
                let value = match place {
                    Place::Node(node) => space.tree.path(node),
                    Place::Number(number) => number.to_string(),
                    Place::AboveRoot | Place::Variable(_) => String::new(),
                };
                Ok((format!("{} = {value}", name.text), lower(inner, space, &scope.with(name, place))?))
            });
            merge(*quantifier, instances.collect::<Result<_>>()?)
        }
    })
}

/// Joins the instances of a quantifier where it can, so that they share their proofs and searches.
fn merge(quantifier: Quantifier, instances: Vec<(String, Question)>) -> Question {
    let mut merged = match (quantifier, instances.first()) {
        (Quantifier::Forall, Some((_, Question::Always(_)))) => Question::Always(Vec::new()),
        (Quantifier::Exists, Some((_, Question::Possibly(_)))) => Question::Possibly(Vec::new()),
        (Quantifier::Forall, Some((_, Question::Responds(_)))) => Question::Responds(Vec::new()),
        (Quantifier::Exists, Some((_, Question::MayNotRespond(_)))) => Question::MayNotRespond(Vec::new()),
        _ => return Question::Quantified(quantifier, instances),
    };
    if instances.iter().any(|(_, instance)| std::mem::discriminant(instance) != std::mem::discriminant(&merged)) {
        return Question::Quantified(quantifier, instances);
    }
    for (binding, instance) in instances {
        match (&mut merged, instance) {
            (Question::Always(all) | Question::Possibly(all), Question::Always(some) | Question::Possibly(some)) => {
                all.extend(some)
            }
            (
                Question::Responds(all) | Question::MayNotRespond(all),
                Question::Responds(mut some) | Question::MayNotRespond(mut some),
            ) => {
                some.iter_mut().for_each(|response| response.bindings.insert(0, binding.clone()));
                all.extend(some);
            }
            _ => unreachable!("the instances are all of one sort"),
        }
    }
    merged
}

fn claim(holds: Expr, only_when_settled: bool, span: Span, space: &Space) -> Claim {
    let node = reads([&holds]).into_iter().filter_map(|variable| space.slot(variable).node).min().unwrap_or(0);
    Claim { check: Check::Query, node, holds, only_when_settled, is_complement: false, span }
}

fn response(premise: Option<Expr>, conclusion: Expr, span: Span, space: &Space) -> Vec<Response> {
    let holds = Expr::or(premise.clone().map_or(Expr::FALSE, Expr::not), conclusion.clone());
    vec![Response { premise, conclusion, claim: claim(holds, true, span, space), bindings: Vec::new() }]
}

/// Claims that together say that `condition` has the value `wanted`. Outer quantifiers are split into a claim per
/// node, so that each is proved and watched on its own.
fn claims(condition: &syntax::Expr, wanted: bool, space: &mut Space, scope: &Scope) -> Result<Vec<Claim>> {
    let splits = if wanted { Quantifier::Forall } else { Quantifier::Exists };
    if let ExprKind::Quantified { quantifier, variable, domain, body } = &condition.kind
        && *quantifier == splits
        && scope.bindings.len() < 2
    {
        let mut all = Vec::new();
        for place in space.domain(domain, scope)? {
            all.extend(claims(body, wanted, space, &scope.with(variable, place))?);
        }
        return Ok(all);
    }
    let value = space.lower(condition, scope)?;
    Ok(vec![claim(if wanted { value } else { Expr::not(value) }, false, condition.span, space)])
}
