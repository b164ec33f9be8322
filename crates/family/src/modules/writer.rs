//! C made of pieces of the user's files, which `#line` ties to where they came from.

use std::ops::Range;

use syntax::{Sources, Span};

use super::function::Function;

/// A range of a source, and what to put there.
pub type Edit = (Range<usize>, String);

pub struct Writer<'a> {
    pub sources: &'a Sources,
    pub text: String,
}

impl Writer<'_> {
    /// Writes whole lines that count as starting at `place`.
    pub fn at(&mut self, place: Span, text: &str) {
        let file = self.sources.get(place.source).name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        self.text += &format!("#line {} \"{file}\"\n{}\n", self.sources.line(place), text.trim_end());
    }

    /// Writes lines that all count as the one of `place`.
    pub fn generated(&mut self, place: Span, lines: impl IntoIterator<Item = String>) {
        lines.into_iter().for_each(|line| self.at(place, &line));
    }

    pub fn copy(&mut self, span: Span) {
        self.at(span, self.sources.snippet(span));
    }

    pub fn edited(&self, span: Span, mut edits: Vec<Edit>) -> String {
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let (whole, mut text, mut at) = (&self.sources.get(span.source).text, String::new(), span.start as usize);
        for (range, replacement) in edits {
            text += &whole[at..range.start];
            text += &replacement;
            at = range.end;
        }
        text + &whole[at..span.end as usize]
    }

    /// A function's header under a name. Under any but its own, it is `static`.
    pub fn header(&self, function: &Function, name: &str) -> String {
        let span = Span::new(function.name_span.source, function.header.clone());
        if name == function.name {
            return self.sources.snippet(span).into();
        }
        let removed = function.storage.iter().map(|word| (word.clone(), String::new()));
        format!("static {}", self.edited(span, removed.chain([(function.name_span.range(), name.into())]).collect()))
    }

    pub fn declare(&mut self, function: &Function) {
        let (source, start) = (function.name_span.source, function.header.start);
        let text = match &function.old_style {
            Some(list) => format!("{}();", self.sources.snippet(Span::new(source, start..list.start))),
            None => {
                let header = self.header(function, &function.name);
                format!("{}{};", header.trim_end(), if header.contains("//") { "\n" } else { "" })
            }
        };
        self.at(function.start(), &text);
    }
}

impl Function {
    pub fn start(&self) -> Span {
        Span::new(self.name_span.source, self.header.start..self.header.start)
    }

    /// A statement that calls `callee` with this function's own arguments, and gives its result.
    pub fn forward(&self, callee: &str) -> String {
        format!("{}{callee}({});", if self.is_void() { "" } else { "return " }, self.arguments())
    }
}
