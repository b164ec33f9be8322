//! Syntax trees to a network: names, types and constants are resolved, and everything that computes becomes IR.

mod assign;
mod automata;
mod calls;
mod conditions;
mod declare;
mod frame;
mod operators;
mod places;
mod probes;
mod queries;
mod reals;
mod scope;
mod statements;
mod system;
mod types;
mod values;

use std::collections::{HashMap, HashSet};

use syntax::{Diagnostic, Diagnostics, Sources, Span};
use timed::Network;

use crate::{Loaded, Request, ast};

/// How many expression nodes, array elements and edges a model may expand to.
const MAX_WORK: u64 = 20_000_000;

/// A mistake that is already among the diagnostics.
#[derive(Clone, Copy, Debug)]
struct Reported;

type Lowered<T> = Result<T, Reported>;

/// What only a whole pass over the model can tell. Each is known by the span of its declaration.
#[derive(Clone, Default)]
struct Hindsight {
    /// Value parameters of templates that nothing assigns to, which are therefore constants.
    fixed_parameters: HashSet<Span>,
    /// Clocks that zones cannot follow, which are therefore treated as hybrid.
    continuous_clocks: HashSet<Span>,
}

/// What a pass observes, again by the spans of declarations.
#[derive(Default)]
struct Usage {
    parameters: HashMap<ir::VariableId, Span>,
    assigned_parameters: HashSet<Span>,
    /// Where each clock of the network was declared.
    clocks: Vec<Span>,
    compared_clocks: HashSet<Span>,
    /// With a rate or value that is certainly beyond stopwatches.
    continuous_clocks: HashSet<Span>,
    /// With a rate that may be other than 0 and 1.
    doubtful_clocks: HashSet<Span>,
}

impl Usage {
    fn note_assignable(&mut self, leaf: &places::Leaf) {
        if let places::Leaf::Variable(variable) = leaf {
            self.assigned_parameters.extend(self.parameters.get(variable));
        }
    }
}

impl Hindsight {
    /// Whether there was anything new, so that another pass is needed.
    fn learn(&mut self, usage: &Usage) -> bool {
        let before = self.fixed_parameters.len() + self.continuous_clocks.len();
        self.fixed_parameters.extend(usage.parameters.values().filter(|at| !usage.assigned_parameters.contains(at)));
        self.continuous_clocks.extend(&usage.continuous_clocks);
        self.continuous_clocks.extend(usage.doubtful_clocks.difference(&usage.compared_clocks));
        self.fixed_parameters.len() + self.continuous_clocks.len() > before
    }
}

struct Builder<'a> {
    sources: &'a Sources,
    network: Network,
    diagnostics: Diagnostics,
    /// The template and the edge or location being lowered.
    context: String,
    names: scope::Names<'a>,
    frame: frame::Frame,
    code: calls::Code<'a>,
    system: system::System<'a>,
    /// Each with whether a declaration took it.
    overrides: Vec<(&'a str, i64, bool)>,
    probes: probes::Probes,
    hindsight: Hindsight,
    usage: Usage,
    /// The doubles and hybrid clocks that the network leaves out.
    ignored: Vec<String>,
    /// Why no symbolic query can be answered.
    obstacle: Option<String>,
    work: u64,
}

pub(crate) fn model(sources: &Sources, model: &ast::Model, request: &Request) -> Result<Loaded, Diagnostics> {
    let pass = |hindsight| {
        let mut builder = Builder {
            sources,
            network: Network {
                vectors: model.vectors.clone(),
                ranges_disable: model.ranges_disable,
                ..Network::default()
            },
            diagnostics: model.warnings.clone(),
            context: String::new(),
            names: scope::Names::default(),
            frame: frame::Frame::default(),
            code: calls::Code::default(),
            system: system::System::default(),
            overrides: request.constants.iter().map(|(name, value)| (name.as_str(), *value, false)).collect(),
            probes: probes::Probes::new(request.probes),
            hindsight,
            usage: Usage::default(),
            ignored: Vec::new(),
            obstacle: None,
            work: 0,
        };
        builder.whole_system(model);
        let properties = builder.properties(&model.queries);
        builder.check_uncalled_functions();
        (builder, properties)
    };
    let mut hindsight = Hindsight::default();
    let (mut builder, properties) = loop {
        let (builder, properties) = pass(hindsight.clone());
        if !hindsight.learn(&builder.usage) {
            break (builder, properties);
        }
    };
    builder.note_ignored();
    if builder.diagnostics.has_errors() {
        return Err(builder.diagnostics);
    }
    let (properties, origins) = properties.into_iter().unzip();
    let probes = builder.finish_probes();
    Ok(Loaded {
        network: builder.network,
        properties,
        origins,
        probes,
        obstacle: builder.obstacle,
        warnings: builder.diagnostics,
    })
}

impl Builder<'_> {
    fn report(&mut self, diagnostic: Diagnostic) -> Reported {
        if self.work <= MAX_WORK {
            self.diagnostics.push(if self.context.is_empty() { diagnostic } else { diagnostic.note(&self.context) });
        }
        Reported
    }

    fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Lowered<T> {
        Err(self.report(Diagnostic::error(span, message)))
    }

    /// Counts work before it is done, so that a short text cannot ask for unbounded time or memory.
    fn spend(&mut self, amount: u64, span: Span) -> Lowered<()> {
        let total = self.work.saturating_add(amount);
        if total > MAX_WORK {
            let error = Diagnostic::error(span, "the model is too large once this is expanded");
            self.report(error.note("the limit is 20 million expression nodes and array elements"));
        }
        self.work = total;
        if total > MAX_WORK { Err(Reported) } else { Ok(()) }
    }

    /// Records that the model's behaviour depends on something that zones cannot express.
    fn obstruct(&mut self, span: Span, what: &str) {
        if self.obstacle.is_none() {
            self.obstacle = Some(format!("the model depends on {what} at {}", self.sources.position(span)));
            self.report(Diagnostic::warning(
                span,
                format!("no symbolic query can be answered: the model depends on {what}"),
            ));
        }
    }

    fn note_ignored(&mut self) {
        if !self.ignored.is_empty() && self.obstacle.is_none() {
            let more = self.ignored.len().saturating_sub(8);
            let mut names = self.ignored[..self.ignored.len() - more].join(", ");
            if more > 0 {
                names += &format!(" and {more} more");
            }
            self.network.assumptions.push(format!(
                "Doubles and continuous clocks are left out ({names}): no guard, invariant or integer depends on them."
            ));
        }
    }

    fn place_of(&self, span: Span) -> Option<outcome::Place> {
        Some(outcome::Place { file: self.sources.get(span.source).name.clone(), line: self.sources.line(span) as u32 })
    }
}
