//! Properties: the built-in checks by name, and queries in UPPAAL's style.

use ir::Expr;
use syntax::{Diagnostic, Dialect, Domain, ExprKind, Ltl, Name, Parser, Quantifier, Result, Text};

use crate::findings::{CHECKS, Check};
use crate::lower::{Place, Scope, Space};
use crate::system::{Claim, complement_claim};

pub enum Question {
    Check(Check),
    /// The claims hold in every reachable state.
    Always(Vec<Claim>),
    /// Some reachable state breaks the claims.
    Possibly(Vec<Claim>),
    /// Some run meets the formula. That makes the query hold if `is_existential`, and otherwise breaks it.
    Run { formula: Ltl<usize>, atoms: Vec<Expr>, is_existential: bool },
    /// `forall` or `exists` around whole queries.
    Quantified(Quantifier, Vec<(String, Question)>),
}

/// A query before its quantifiers have been spelt out.
enum Query {
    Path { is_existential: bool, is_always: bool, condition: syntax::Expr },
    LeadsTo(syntax::Expr, syntax::Expr),
    Quantified(Quantifier, Name, Domain, Box<Query>),
}

pub fn parse(text: &Text, space: &mut Space) -> Result<Question> {
    let name = text.as_str().trim();
    if let Some((_, check)) = CHECKS.iter().find(|(known, _)| *known == name) {
        return Ok(Question::Check(*check));
    }
    if name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_')) {
        let names = CHECKS.map(|(name, _)| name);
        let unknown = Diagnostic::error(text.whole_span(), format!("there is no check `{name}`")).suggest(name, names);
        return Err(unknown.note(format!("the checks are {}; a query such as `A[] root.count < 3` works too", names.join(", "))));
    }
    let mut parser = Parser::new(text, Dialect::UPPAAL);
    if parser.eat("complements") {
        let groups = parser.whole(|parser| parser.list("(", ")", Parser::name))?;
        return complements(&groups.try_into().map_err(|_| Diagnostic::error(text.whole_span(), "expected two groups of rules"))?, space);
    }
    lower(&parser.whole(query)?, space, &Scope::default())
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
    nodes.into_iter().map(|node| complement_claim(space, groups, node, Check::Query)).collect::<Result<_>>().map(Question::Always)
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
    parser.expect("-->").map_err(|mistake| mistake.help("a query is `A[] p`, `E<> p`, `A<> p`, `E[] p` or `p --> q`"))?;
    Ok(Query::LeadsTo(premise, parser.condition()?))
}

fn lower(query: &Query, space: &mut Space, scope: &Scope) -> Result<Question> {
    Ok(match query {
        Query::Path { is_existential: false, is_always: true, condition } => Question::Always(claims(condition, true, space, scope)?),
        Query::Path { is_existential: true, is_always: false, condition } => Question::Possibly(claims(condition, false, space, scope)?),
        Query::Path { is_existential, condition, .. } => {
            let formula = if *is_existential { Ltl::Atom(0) } else { !Ltl::Atom(0) }.always();
            Question::Run { formula, atoms: vec![space.lower(condition, scope)?], is_existential: *is_existential }
        }
        Query::LeadsTo(premise, conclusion) => Question::Run {
            formula: Ltl::Atom(0).and((!Ltl::Atom(1)).always()).eventually(),
            atoms: vec![space.lower(premise, scope)?, space.lower(conclusion, scope)?],
            is_existential: false,
        },
        Query::Quantified(quantifier, name, domain, inner) => {
            let instances = space.domain(domain, scope)?.into_iter().map(|place| {
                let value = match place {
                    Place::Node(node) => space.tree.path(node),
                    Place::Number(number) => number.to_string(),
                    Place::AboveRoot | Place::Variable(_) => String::new(),
                };
                Ok((format!("{} = {value}", name.text), lower(inner, space, &scope.with(name, place))?))
            });
            Question::Quantified(*quantifier, instances.collect::<Result<_>>()?)
        }
    })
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
    let node = crate::lower::reads([&value]).into_iter().filter_map(|variable| space.slot(variable).node).min().unwrap_or(0);
    let holds = if wanted { value } else { Expr::not(value) };
    Ok(vec![Claim { check: Check::Query, node, holds, only_when_settled: false, is_complement: false, span: condition.span }])
}
