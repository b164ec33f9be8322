//! Text to syntax trees.

mod declarations;
mod labels;
mod queries;
mod statements;
mod xml;
mod xta;

pub use declarations::is_reserved;
pub(crate) use queries::{query, query_file};
use syntax::{Diagnostic, Diagnostics, Dialect, Parser, SourceId, Sources};

use crate::Format;
use crate::ast::{Declaration, Model};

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

/// Declarations in the `.xta` syntax, without a system line. Every template in them is part of the system, in order.
pub(crate) fn parts(sources: &Sources, parts: &[SourceId]) -> Result<Model, Diagnostics> {
    let mut reader = Reader { old: false, errors: Diagnostics::default(), context: String::new() };
    let mut model = Model::default();
    for &part in parts {
        model
            .declarations
            .extend(reader.declarations(&mut Parser::new(&sources.text(part), Dialect::UPPAAL), |_| false));
    }
    let name = |declaration: &Declaration| {
        if let Declaration::Template(template) = declaration { Some(template.name.clone()) } else { None }
    };
    model.system = vec![model.declarations.iter().filter_map(name).collect()];
    reader.errors.finish(model)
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
