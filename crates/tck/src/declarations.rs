//! Processes, events, variables, locations, edges and synchronisations.

use std::collections::{HashMap, HashSet};

use syntax::{Diagnostic, Diagnostics, Name, Result, SourceId, Span};
use timed::{Participant, SyncVector, Urgency};
use uppaal::ast::{self, BaseType, Declaration, Dimension, Initialiser, Model, Sync, Template};

use crate::lines::{Field, Line, lines};
use crate::programs::{self, Scalars, number};

const FORMS: [(&str, &str); 8] = [
    ("system", "system:name"),
    ("process", "process:name"),
    ("event", "event:name"),
    ("clock", "clock:size:name"),
    ("int", "int:size:min:max:initial:name"),
    ("location", "location:process:name{attributes}"),
    ("edge", "edge:process:source:target:event{attributes}"),
    ("sync", "sync:process@event:process@event"),
];

/// The names of one kind, each with its number and where it is declared.
struct Numbering<'a> {
    kind: &'static str,
    numbers: HashMap<&'a str, (usize, Span)>,
}

impl<'a> Numbering<'a> {
    fn new(kind: &'static str) -> Self {
        Numbering { kind, numbers: HashMap::new() }
    }

    fn declare(&mut self, field: Field<'a>) -> Result<Name> {
        let name = field.name()?;
        if let Some(&(_, earlier)) = self.numbers.get(field.text) {
            let error = Diagnostic::error(field.span, format!("{} `{}` is declared twice", self.kind, field.text));
            return Err(error.label(earlier, "first declared here"));
        }
        self.numbers.insert(field.text, (self.numbers.len(), field.span));
        Ok(name)
    }

    fn find(&self, Field { text, span }: Field) -> Result<usize> {
        let unknown =
            || Diagnostic::error(span, format!("unknown {} `{text}`", self.kind)).suggest(text, self.numbers.keys());
        self.numbers.get(text).map(|&(number, _)| number).ok_or_else(unknown)
    }
}

struct Reader<'a> {
    model: Model,
    templates: Vec<Template>,
    processes: Numbering<'a>,
    events: Numbering<'a>,
    /// For each process.
    locations: Vec<Numbering<'a>>,
    scalars: Scalars<'a>,
    diagnostics: Diagnostics,
}

pub(crate) fn model(source: SourceId, text: &str) -> std::result::Result<Model, Diagnostics> {
    let mut diagnostics = Diagnostics::default();
    let lines = lines(source, text, &mut diagnostics);
    if lines.first().is_none_or(|line| line.fields[0].text != "system") {
        let span = lines.first().map_or(Span::new(source, 0..0), |line| line.span);
        diagnostics.push(Diagnostic::error(span, "the first declaration must be `system:name`"));
    }
    let mut reader = Reader {
        model: Model { ranges_disable: true, ..Model::default() },
        templates: Vec::new(),
        processes: Numbering::new("process"),
        events: Numbering::new("event"),
        locations: Vec::new(),
        scalars: Scalars::new(&lines),
        diagnostics,
    };
    for (index, line) in lines.iter().enumerate() {
        let result = reader.declaration(line, index == 0);
        reader.diagnostics.keep(result);
    }
    let Reader { mut model, mut templates, mut diagnostics, .. } = reader;
    if templates.is_empty() && !diagnostics.has_errors() {
        diagnostics.push(Diagnostic::error(lines[0].span, "this system has no process"));
    }
    let participants = model.vectors.iter().flat_map(|vector| &vector.participants);
    let synchronous: HashSet<_> = participants.map(|one| (one.process, one.event)).collect();
    for (process, template) in templates.iter_mut().enumerate() {
        for sync in template.edges.iter_mut().map(|edge| &mut edge.sync.syntax) {
            if matches!(sync, Sync::Event(event) if !synchronous.contains(&(process, *event))) {
                *sync = Sync::Internal;
            }
        }
    }
    model.system = vec![templates.iter().map(|template| template.name.clone()).collect()];
    model.declarations.extend(templates.into_iter().map(Declaration::Template));
    model.warnings = diagnostics.clone();
    diagnostics.finish(model)
}

impl<'a> Reader<'a> {
    fn declaration(&mut self, line: &Line<'a>, is_first: bool) -> Result<()> {
        let kind = line.fields[0];
        match (kind.text, &line.fields[1..]) {
            ("system", [name]) if is_first => name.name().map(drop),
            ("system", [_]) => {
                Err(Diagnostic::error(line.span, "`system` must be the first declaration, and the only one"))
            }
            ("process", &[name]) => {
                let name = self.processes.declare(name)?;
                let (parameters, declarations) = (Vec::new(), Vec::new());
                self.templates.push(Template {
                    spans: None,
                    name,
                    parameters,
                    declarations,
                    locations: vec![],
                    initial: vec![],
                    edges: vec![],
                });
                self.locations.push(Numbering::new("location"));
                Ok(())
            }
            ("event", &[name]) => self.events.declare(name).map(drop),
            ("clock", &[size, name]) => {
                self.variable(BaseType::Named(Name { text: "clock".into(), span: kind.span }), size, name, None)
            }
            ("int", &[size, min, max, initial, name]) => {
                let literal = |field: Field| field.integer().map(|value| number(value.into(), field.span));
                let range = BaseType::Range(Box::new(literal(min)?), Box::new(literal(max)?));
                self.variable(range, size, name, Some(Initialiser::Fill(literal(initial)?)))
            }
            ("location", &[process, name]) => self.location(self.processes.find(process)?, name, line),
            ("edge", &[process, source, target, event]) => {
                self.edge(self.processes.find(process)?, [source, target, event], line)
            }
            ("sync", constraints @ [_, ..]) => self.synchronisation(constraints),
            _ => Err(match FORMS.iter().find(|(known, _)| *known == kind.text) {
                Some((_, form)) => Diagnostic::error(line.span, format!("expected `{form}`")),
                None => kind.expected("a declaration").suggest(kind.text, FORMS.map(|(known, _)| known)),
            }),
        }
    }

    fn variable(&mut self, base: BaseType, size: Field, name: Field, initialiser: Option<Initialiser>) -> Result<()> {
        let length = size.integer()?;
        let is_array = length != 1 || self.scalars.is_indexed(name.text);
        let dimensions = is_array.then(|| Dimension::Expr(number(length.into(), size.span))).into_iter().collect();
        let ty = ast::Type { qualifiers: ast::Qualifiers::default(), base, span: name.span };
        let declarators = vec![ast::Declarator { name: name.name()?, dimensions, initialiser }];
        self.model.declarations.push(Declaration::Variables(ast::Variables { ty, declarators }));
        Ok(())
    }

    fn location(&mut self, process: usize, name: Field<'a>, line: &Line) -> Result<()> {
        let mut location = ast::Location::new(self.locations[process].declare(name)?);
        let number = self.templates[process].locations.len();
        for &(key, value) in &line.attributes {
            match key.text {
                "initial" if self.templates[process].initial.contains(&number) => {}
                "initial" => self.templates[process].initial.push(number),
                "committed" => location.urgency = Urgency::Committed,
                "urgent" => location.urgency = location.urgency.max(Urgency::Urgent),
                "labels" => {
                    let labels = value.split(',').into_iter().filter(|label| !label.text.is_empty());
                    location.labels.extend(labels.map(|label| label.text.to_string()));
                }
                "invariant" => {
                    location.invariant.extend(self.diagnostics.keep(programs::formula(value, &self.scalars)).flatten())
                }
                _ => self.unknown_attribute(key, &["initial", "committed", "urgent", "labels", "invariant"]),
            }
        }
        self.templates[process].locations.push(location);
        Ok(())
    }

    fn edge(&mut self, process: usize, [source, target, event]: [Field; 3], line: &Line) -> Result<()> {
        let (source, target) = (self.locations[process].find(source)?, self.locations[process].find(target)?);
        let sync = ast::Quoted { syntax: Sync::Event(self.events.find(event)? as u32), text: event.text.into() };
        let mut edge = ast::Edge { source, target, sync, span: line.span, ..ast::Edge::default() };
        let (mut guards, mut updates) = (Vec::new(), Vec::new());
        for &(key, value) in &line.attributes {
            let quoted = value.text.split_whitespace().collect::<Vec<_>>().join(" ");
            match key.text {
                "provided" => {
                    edge.guard.syntax.extend(self.diagnostics.keep(programs::formula(value, &self.scalars)).flatten());
                    guards.push(quoted);
                }
                "do" => {
                    edge.update.syntax.extend(self.diagnostics.keep(programs::statements(value, &self.scalars)));
                    updates.push(quoted);
                }
                _ => self.unknown_attribute(key, &["provided", "do"]),
            }
        }
        (edge.guard.text, edge.update.text) = (guards.join(" && "), updates.join("; "));
        self.templates[process].edges.push(edge);
        Ok(())
    }

    /// Other tools add attributes of their own, so the format lets any through.
    fn unknown_attribute(&mut self, key: Field, known: &[&str]) {
        let warning = Diagnostic::warning(key.span, format!("the attribute `{}` is ignored", key.text));
        self.diagnostics.push(warning.suggest(key.text, known));
    }

    fn synchronisation(&mut self, constraints: &[Field]) -> Result<()> {
        let mut participants: Vec<Participant> = Vec::new();
        for &constraint in constraints {
            let weak = constraint.strip_suffix('?');
            let [process, event] = weak.unwrap_or(constraint).split('@')[..] else {
                return Err(constraint.expected("`process@event`"));
            };
            let (process, event) = (self.processes.find(process)?, self.events.find(event)? as u32);
            if participants.iter().any(|other| other.process == process) {
                return Err(Diagnostic::error(constraint.span, "this process takes part twice"));
            }
            participants.push(Participant { process, event, weak: weak.is_some() });
        }
        // As in TChecker, a process that synchronises with nobody moves alone.
        if participants.len() > 1 {
            self.model.vectors.push(SyncVector { participants });
        }
        Ok(())
    }
}
