//! Splits a file into declarations: `kind:field:field{key:value : key:value}`.

use syntax::{Diagnostic, Diagnostics, Name, Result, SourceId, Span, Text};

/// A piece of the file, without the blanks around it.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub text: &'a str,
    pub span: Span,
}

impl<'a> Field<'a> {
    fn part(self, range: std::ops::Range<usize>) -> Field<'a> {
        let padded = &self.text[range.clone()];
        let (text, start) = (padded.trim(), self.span.start as usize + range.end - padded.trim_start().len());
        Field { text, span: Span::new(self.span.source, start..start + text.len()) }
    }

    pub fn split(self, separator: char) -> Vec<Field<'a>> {
        let mut start = 0;
        let next = |piece: &str| {
            start += piece.len() + 1;
            self.part(start - piece.len() - 1..start - 1)
        };
        self.text.split(separator).map(next).collect()
    }

    pub fn strip_suffix(self, suffix: char) -> Option<Field<'a>> {
        self.text.strip_suffix(suffix).map(|rest| self.part(0..rest.len()))
    }

    pub fn to_text(self) -> Text<'a> {
        Text::new(self.span.source, self.span.start as usize, self.text)
    }

    pub fn name(self) -> Result<Name> {
        let is_name = self.text.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && self.text.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.'));
        if is_name { Ok(Name { text: self.text.into(), span: self.span }) } else { Err(self.expected("a name")) }
    }

    pub fn integer(self) -> Result<i32> {
        self.text.parse().map_err(|_| self.expected("a whole number of 32 bits"))
    }

    pub fn expected(self, what: &str) -> Diagnostic {
        let found = if self.text.is_empty() { "nothing".into() } else { format!("`{}`", self.text) };
        Diagnostic::error(self.span, format!("expected {what}, found {found}"))
    }
}

pub(crate) struct Line<'a> {
    /// The kind comes first.
    pub fields: Vec<Field<'a>>,
    pub attributes: Vec<(Field<'a>, Field<'a>)>,
    pub span: Span,
}

pub(crate) fn lines<'a>(source: SourceId, text: &'a str, errors: &mut Diagnostics) -> Vec<Line<'a>> {
    let file = Field { text, span: Span::new(source, 0..text.len()) };
    let find = |from: usize, marks: &[char]| text[from..].find(marks).map_or(text.len(), |at| from + at);
    let (mut lines, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let mut end = find(at, &['{', '#', '\n', '\r']);
        let head = file.part(at..end);
        let mut attributes = Vec::new();
        if text[end..].starts_with('{') {
            let (open, close) = (end, find(end + 1, &['{', '}']));
            if text[close..].starts_with('}') {
                attributes = errors.keep(pairs(file.part(open + 1..close))).unwrap_or_default();
                end = find(close, &['#', '\n', '\r']);
                let rest = file.part(close + 1..end);
                if !rest.text.is_empty() {
                    errors.push(rest.expected("the end of the line"));
                }
            } else {
                errors.push(Diagnostic::error(Span::new(source, open..open + 1), "this `{` is never closed"));
            }
        }
        if !head.text.is_empty() || !attributes.is_empty() {
            lines.push(Line { fields: head.split(':'), attributes, span: head.span });
        }
        at = find(end, &['\n', '\r']) + 1;
    }
    lines
}

fn pairs(attributes: Field<'_>) -> Result<Vec<(Field<'_>, Field<'_>)>> {
    if attributes.text.is_empty() {
        return Ok(Vec::new());
    }
    let pair = |pair: &[_]| match *pair {
        [key, value] => Field::name(key).map(|_| (key, value)),
        _ => Err(Diagnostic::error(pair[0].span, "an attribute is a key, `:` and a value, which may be empty")),
    };
    attributes.split(':').chunks(2).map(pair).collect()
}
