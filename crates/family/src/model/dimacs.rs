//! Clauses in DIMACS format. A comment `c 3 Name` names variable 3.

use std::collections::HashMap;

use syntax::{Diagnostic, Result, SourceId, Span};

use super::{FeatureModel, Formula, lines};

pub fn read(source: SourceId, text: &str) -> Result<FeatureModel> {
    let (mut model, mut names, mut header) = (FeatureModel::default(), HashMap::new(), None::<(usize, usize, Span)>);
    let (mut clause, mut start) = (Vec::new(), None);
    for range in lines(text) {
        let (words, span): (Vec<_>, _) = (text[range.clone()].split_whitespace().collect(), Span::new(source, range));
        match (&words[..], header) {
            ([], _) => {}
            (["%"], _) => break,
            (["c", number, name @ ..], _)
                if !name.is_empty()
                    && let Ok(number) = number.trim_end_matches('$').parse::<usize>() =>
            {
                names.insert(number, (name.join(" "), span));
            }
            ([first, ..], _) if first.starts_with('c') => {}
            (["p", "cnf", variables, clauses], None)
                if let (Ok(variables), Ok(clauses)) = (variables.parse::<usize>(), clauses.parse::<usize>()) =>
            {
                header = Some((variables, clauses, span));
            }
            (_, None) => return Err(Diagnostic::error(span, "expected `p cnf VARIABLES CLAUSES`")),
            (_, Some((variables, ..))) => {
                for word in words {
                    let literal = word.parse::<isize>().ok().filter(|literal| literal.unsigned_abs() <= variables);
                    let literal = literal.ok_or_else(|| {
                        Diagnostic::error(span, format!("`{word}` is not one of the {variables} variables"))
                    })?;
                    let first = *start.get_or_insert(span);
                    match literal.unsigned_abs().checked_sub(1).map(Formula::Feature) {
                        Some(feature) => clause.push(if literal > 0 { feature } else { !feature }),
                        None => {
                            model.constraints.push((first.to(span), Formula::Any(std::mem::take(&mut clause))));
                            start = None;
                        }
                    }
                }
            }
        }
    }
    model.constraints.extend(start.map(|span| (span, Formula::Any(clause))));
    let Some((variables, clauses, span)) = header else { return Ok(model) };
    if clauses != model.constraints.len() {
        return Err(Diagnostic::error(
            span,
            format!("this announces {clauses} clauses, but the file has {}", model.constraints.len()),
        ));
    }
    for number in 1..=variables {
        let (name, span) = names.remove(&number).unwrap_or_else(|| (format!("x{number}"), span));
        model.add(&name, span, None, false)?;
    }
    Ok(model)
}
