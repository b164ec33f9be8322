//! Text to syntax trees.

mod declarations;
mod labels;
mod queries;
mod statements;
mod xml;
mod xta;

pub(crate) use queries::{query, query_file};
use syntax::{Diagnostic, Diagnostics, SourceId, Sources};

use crate::Format;
use crate::ast::Model;

pub(crate) fn model(sources: &Sources, id: SourceId, format: Format) -> Result<Model, Diagnostics> {
    let read = |old| {
        let mut reader = Reader { old, errors: Diagnostics::default(), context: String::new() };
        let model = match format {
            Format::Xml => reader.xml(sources, id),
            Format::Xta | Format::Ta => reader.xta(&sources.text(id)),
        };
        reader.errors.finish(model)
    };
    // Nothing in a file says which version's syntax it has.
    let old = format == Format::Ta;
    read(old).or_else(|errors| read(!old).map_err(|_| errors))
}

struct Reader {
    /// The syntax before version 4: `const N 5;`, and `;` between parameters.
    old: bool,
    errors: Diagnostics,
    /// Which part of an XML file is being read, since its lines mean little to someone who drew it.
    context: String,
}

impl Reader {
    fn report(&mut self, error: Diagnostic) {
        self.errors.push(if self.context.is_empty() { error } else { error.note(self.context.clone()) });
    }

    fn keep<T>(&mut self, result: syntax::Result<T>) -> Option<T> {
        result.map_err(|error| self.report(error)).ok()
    }
}
