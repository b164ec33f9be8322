//! The text formats, `.xta` and `.ta`.

use std::collections::HashMap;

use syntax::{Diagnostic, Dialect, Name, Parser, Result, Text};
use timed::Urgency;

use super::Reader;
use super::declarations::{new_name, semicolon};
use super::labels::{Label, conjunction, edge_label};
use crate::ast::{Edge, Location, Model, Template, TemplateSpans};

const EDGE_LABELS: [(&str, Label); 4] =
    [("select", Label::Select), ("guard", Label::Guard), ("sync", Label::Sync), ("assign", Label::Update)];

/// The index of each location of a template.
type Indices = HashMap<String, usize>;

impl Reader {
    pub(super) fn xta(&mut self, text: &Text) -> Model {
        let mut model = Model::default();
        let result = self.system(&mut Parser::new(text, Dialect::UPPAAL), &mut model);
        self.keep(result);
        model
    }

    pub(super) fn template(&mut self, parser: &mut Parser) -> Result<Template> {
        let start = parser.expect("process")?;
        let name = new_name(parser)?;
        let after_name = parser.span();
        let parameters =
            if parser.at("(") { parser.between("(", ")", |parser| self.parameters(parser))? } else { Vec::new() };
        let brace = parser.expect("{")?;
        let declarations = self.declarations(parser, |parser| parser.at("state") || parser.at("}"));

        let state = parser.expect("state")?;
        let mut locations = parser.separated(|parser| self.location(parser))?;
        semicolon(parser)?;
        if parser.eat("branchpoint") {
            let names = parser.separated(new_name)?.into_iter();
            locations.extend(names.map(|name| Location { branch_point: true, ..Location::new(name) }));
            semicolon(parser)?;
        }
        let indices = locations.iter().enumerate().map(|(index, found)| (found.name.text.clone(), index)).collect();
        while parser.at("commit") || parser.at("urgent") {
            let urgency = if parser.advance().text == "commit" { Urgency::Committed } else { Urgency::Urgent };
            for index in parser.separated(|parser| self.location_index(parser, &indices))? {
                locations[index].urgency = locations[index].urgency.max(urgency);
            }
            semicolon(parser)?;
        }
        parser.expect("init")?;
        let initial = vec![self.location_index(parser, &indices)?];
        semicolon(parser)?;

        let mut edges = Vec::new();
        if parser.eat("trans") {
            let mut source = None;
            edges = parser.separated(|parser| self.edge(parser, &indices, &mut source))?;
            semicolon(parser)?;
        }
        parser.expect("}")?;
        let between = |from: usize, to: syntax::Span| syntax::Span::new(to.source, from..to.range().start);
        let spans = Some(TemplateSpans {
            whole: parser.since(start),
            parameters: between(after_name.range().start, brace),
            declarations: between(brace.range().end, state),
        });
        Ok(Template { name, parameters, declarations, locations, initial, edges, spans })
    }

    fn location(&self, parser: &mut Parser) -> Result<Location> {
        let mut location = Location::new(new_name(parser)?);
        if parser.eat("{") {
            if !parser.at(";") && !parser.at("}") {
                location.invariant = conjunction(parser, self.old)?;
            }
            // The rate of an exponential delay matters to statistical queries only.
            if parser.eat(";") {
                parser.expression()?;
                parser.eat(":").then(|| parser.expression()).transpose()?;
            }
            parser.expect("}")?;
        }
        Ok(location)
    }

    fn location_index(&mut self, parser: &mut Parser, indices: &Indices) -> Result<usize> {
        let Name { text, span } = parser.name()?;
        Ok(indices.get(&text).copied().unwrap_or_else(|| {
            self.report(
                Diagnostic::error(span, format!("there is no location `{text}`")).suggest(&text, indices.keys()),
            );
            0
        }))
    }

    /// An edge that names no source has that of the one before.
    fn edge(&mut self, parser: &mut Parser, indices: &Indices, last_source: &mut Option<usize>) -> Result<Edge> {
        let start = parser.span();
        let source = match *last_source {
            Some(source) if parser.at("->") || parser.at("-") => source,
            _ => self.location_index(parser, indices)?,
        };
        *last_source = Some(source);
        // `-u->` marks an opponent's edge, which matters in games only.
        parser.eat_all(&["-", "u"]);
        parser.expect("->")?;
        let target = self.location_index(parser, indices)?;
        let mut edge = Edge { source, target, span: parser.since(start), ..Edge::default() };
        parser.expect("{")?;
        for (keyword, label) in EDGE_LABELS {
            if parser.eat(keyword) {
                let result = edge_label(parser, label, self.old, &mut edge).and_then(|()| semicolon(parser));
                if self.keep(result).is_none() {
                    while !(parser.at_end() || parser.at("}") || parser.eat(";")) {
                        parser.advance();
                    }
                }
            }
        }
        if parser.eat("probability") {
            parser.expression()?;
            semicolon(parser)?;
        }
        if !parser.eat("}") {
            return Err(parser
                .expected("`}`")
                .note("an edge has `select`, `guard`, `sync` and `assign`, in this order"));
        }
        Ok(edge)
    }
}
