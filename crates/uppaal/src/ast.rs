//! A model as it was written, whichever format it came in.

use syntax::{Diagnostics, Domain, Expr, Name, Quantifier, Span};
use timed::{Extreme, SyncVector, Urgency};

#[derive(Debug, Default)]
pub struct Model {
    pub declarations: Vec<Declaration>,
    /// The system line, in groups of rising priority.
    pub system: Vec<Vec<Name>>,
    pub queries: Vec<Query>,
    /// See [`timed::Network::vectors`].
    pub vectors: Vec<SyncVector>,
    /// See [`timed::Network::ranges_disable`].
    pub ranges_disable: bool,
    pub warnings: Diagnostics,
}

#[derive(Debug)]
pub enum Declaration {
    Variables(Variables),
    Typedef(Variables),
    Function(Function),
    Template(Template),
    Instance(Instance),
    /// Groups of rising priority. `None` is `default`.
    ChannelPriority(Vec<Vec<Option<Expr>>>),
    /// A live sequence chart, which only scenario queries use.
    Chart(Name),
    /// Something that rules out symbolic queries, with its description.
    Unsupported(Span, &'static str),
}

/// Several names that share a type.
#[derive(Debug)]
pub struct Variables {
    pub ty: Type,
    pub declarators: Vec<Declarator>,
}

#[derive(Clone, Debug)]
pub struct Declarator {
    pub name: Name,
    pub dimensions: Vec<Dimension>,
    pub initialiser: Option<Initialiser>,
}

#[derive(Clone, Debug)]
pub enum Dimension {
    /// A length, or the name of a type.
    Expr(Expr),
    Type(Type),
}

#[derive(Clone, Debug)]
pub enum Initialiser {
    Value(Expr),
    List(Span, Vec<Initialiser>),
    /// The same value for every element.
    Fill(Expr),
}

#[derive(Clone, Debug)]
pub struct Type {
    pub qualifiers: Qualifiers,
    pub base: BaseType,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Qualifiers {
    pub constant: bool,
    pub meta: bool,
    pub urgent: bool,
    pub broadcast: bool,
    pub hybrid: bool,
}

#[derive(Clone, Debug)]
pub enum BaseType {
    /// `int`, `clock` and the like, or a `typedef`.
    Named(Name),
    Range(Box<Expr>, Box<Expr>),
    Scalar(Box<Expr>),
    Struct(Vec<(Type, Declarator)>),
}

#[derive(Debug)]
pub struct Parameter {
    pub ty: Type,
    pub reference: bool,
    pub declarator: Declarator,
}

#[derive(Debug)]
pub struct Function {
    pub result: Type,
    pub name: Name,
    pub parameters: Vec<Parameter>,
    pub body: Vec<Statement>,
}

#[derive(Debug)]
pub enum Statement {
    Variables(Variables),
    Typedef(Variables),
    Block(Vec<Statement>),
    Expression(Expr),
    If(Expr, Box<Statement>, Option<Box<Statement>>),
    Loop(Loop),
    /// `for (name : type) body`
    ForEach(Name, Type, Box<Statement>),
    Return(Span, Option<Expr>),
    Break(Span),
    Continue(Span),
    Assert(Expr),
}

/// `while`, `do` and C's `for`.
#[derive(Debug)]
pub struct Loop {
    pub condition: Option<Expr>,
    pub tests_first: bool,
    pub body: Box<Statement>,
    pub step: Vec<Expr>,
}

#[derive(Debug)]
pub struct Template {
    pub name: Name,
    pub parameters: Vec<Parameter>,
    pub declarations: Vec<Declaration>,
    pub locations: Vec<Location>,
    pub initial: Vec<usize>,
    pub edges: Vec<Edge>,
    /// In the text formats.
    pub spans: Option<TemplateSpans>,
}

/// Where a template and its parts stand, comments included.
#[derive(Clone, Copy, Debug)]
pub struct TemplateSpans {
    pub whole: Span,
    pub parameters: Span,
    pub declarations: Span,
}

#[derive(Debug)]
pub struct Location {
    pub name: Name,
    /// The name is made up, so it cannot clash with another.
    pub anonymous: bool,
    pub branch_point: bool,
    pub urgency: Urgency,
    /// All must hold.
    pub invariant: Vec<Expr>,
    /// Names by which queries can ask for it.
    pub labels: Vec<String>,
    pub position: Option<(i32, i32)>,
}

impl Location {
    pub fn new(name: Name) -> Location {
        Location {
            name,
            anonymous: false,
            branch_point: false,
            urgency: Urgency::Normal,
            invariant: Vec::new(),
            labels: Vec::new(),
            position: None,
        }
    }
}

#[derive(Debug, Default)]
pub struct Edge {
    pub source: usize,
    pub target: usize,
    pub select: Vec<(Name, Type)>,
    /// All must hold.
    pub guard: Quoted<Vec<Expr>>,
    pub sync: Quoted<Sync>,
    pub update: Quoted<Vec<Statement>>,
    pub span: Span,
    pub nails: Vec<(i32, i32)>,
}

/// A part of an edge, with its text for traces.
#[derive(Debug, Default)]
pub struct Quoted<T> {
    pub syntax: T,
    pub text: String,
}

#[derive(Debug, Default)]
pub enum Sync {
    #[default]
    Internal,
    Send(Expr),
    Receive(Expr),
    /// See [`timed::Sync::Event`].
    Event(u32),
}

/// `name(parameters) = template(arguments);`
#[derive(Debug)]
pub struct Instance {
    pub name: Name,
    pub parameters: Vec<Parameter>,
    pub template: Name,
    pub arguments: Vec<Expr>,
}

#[derive(Debug)]
pub struct Query {
    pub text: String,
    pub origin: crate::QueryOrigin,
    pub formula: syntax::Result<Formula>,
}

#[derive(Debug)]
pub enum Formula {
    /// `A` before a temporal expression.
    AllRuns(Expr),
    /// `E` before a temporal expression.
    SomeRun(Expr),
    LeadsTo(Expr, Expr),
    Cycle(Vec<Expr>),
    Extremes(Extreme, Option<Expr>, Vec<Quoted<Expr>>),
    Quantified(Quantifier, Name, Domain, Box<Formula>),
    /// With the reason.
    Unsupported(&'static str),
}
