//! The parts of the grammar that UPPAAL's dialect does not exercise.

use crate::{Dialect, Expr, ExprKind, Parser, Sources};

/// The tree in prefix form.
fn show(expr: &Expr) -> String {
    let head = match &expr.kind {
        ExprKind::Integer(value) => return value.to_string(),
        ExprKind::Float(value) => return format!("{value:?}"),
        ExprKind::Name(name) => return name.clone(),
        ExprKind::Unary(operator, _) => format!("{operator:?}"),
        ExprKind::Binary(operator, ..) => format!("{operator:?}"),
        other => format!("{other:?}").split('(').next().unwrap().into(),
    };
    format!("{head}({})", expr.operands().map(show).collect::<Vec<_>>().join(", "))
}

#[track_caller]
fn check(input: &str, expected: &str) {
    let mut sources = Sources::default();
    let id = sources.add("input", input);
    let result = Parser::new(&sources.text(id), Dialect::C).whole(Parser::temporal_expression);
    assert_eq!(result.map_or_else(|error| error.message, |expr| show(&expr)), expected);
}

#[test]
fn literals_are_those_of_c() {
    check(r"f(0xFFul, 0b101, 017, 'A', '\n', '\x7f', 1_000, 1.5e3)", "Call(f, 255, 5, 15, 65, 10, 127, 1000, 1500.0)");
    check("09", "a leading zero makes a number octal, which has no 8 or 9");
    check("99999999999999999999", "this number is too large");
    check("'é'", "expected one ASCII character");
}

#[test]
fn operators_bind_as_in_c() {
    check("a & 1 == b << 2 + ~c", "BitAnd(a, Equal(1, ShiftLeft(b, Add(2, Complement(c)))))");
    check("a = b ? c : d ? e : r[7:4]", "Assign(a, Conditional(b, c, Conditional(d, e, Slice(r, 7, 4))))");
}

#[test]
fn temporal_operators_cover_comparisons_but_not_connectives() {
    check("[]<> a == 1 -> [] !b", "Imply(Always(Eventually(Equal(a, 1))), Always(Not(b)))");
    check("a && b U c U U", "And(a, Until(b, Until(c, U)))");
    check("a -> b -> c", "Imply(a, Imply(b, c))");
    check("[] a > 0 && a < 5", "it is unclear whether the temporal operator reaches past `&&`");
}
