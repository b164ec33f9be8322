//! AutoFeature specifications.

use std::ops::Range;

use syntax::{Diagnostic, Result, SourceId, Span};

use super::fragment::{Element, elements};
use super::function::Function;
use crate::tokens::{Token, Tokens};

/// Ranges are in the source of `span`.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub name: String,
    pub span: Span,
    /// The position of its feature in the order of composition.
    pub(super) layer: usize,
    /// The preprocessor's lines before it.
    pub(super) preamble: Range<usize>,
    pub(super) introduction: Vec<Element>,
    /// A structure's name, and its new members.
    pub(super) shadows: Vec<(String, Span, Span)>,
    /// It starts in the first.
    pub(super) states: Vec<String>,
    pub(super) events: Vec<Event>,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub is_before: bool,
    /// `None` for every state.
    pub state: Option<String>,
    pub function: String,
    /// From its keyword to the end of its parameters.
    pub span: Span,
    pub result: Binding,
    pub parameters: Vec<Binding>,
    pub guard: Option<Span>,
    pub body: Span,
    /// Each `fail`, and each `--> STATE` with its state.
    pub statements: Vec<(Span, Option<String>)>,
}

/// A name, if it is bound, and the tokens of a type.
pub type Binding = (Option<String>, Vec<String>);

fn texts(tokens: &[Token<'_>]) -> Vec<String> {
    tokens.iter().map(|token| token.text.into()).collect()
}

/// What stands between a pair of brackets, and its span with them.
fn bracketed<'a>(tokens: &mut Tokens<'a>, open: &str, close: &str) -> Result<(Vec<Token<'a>>, Span)> {
    let (start, inner) = (tokens.expect(open)?, tokens.until(&[close])?);
    Ok((inner, start.to(tokens.take().span)))
}

fn word<'a>(tokens: &mut Tokens<'a>) -> Result<Token<'a>> {
    if tokens.peek().is_word() { Ok(tokens.take()) } else { Err(tokens.unexpected("a name")) }
}

impl Spec {
    pub(super) fn read(source: SourceId, text: &str, layer: usize) -> Result<Self> {
        let mut tokens = Tokens::new(source, text, 0..text.len());
        while tokens.at("#") {
            let mut last = tokens.take();
            while !tokens.is_done()
                && (last.text == "\\"
                    || !text[last.span.end as usize..tokens.peek().span.start as usize].contains('\n'))
            {
                last = tokens.take();
            }
        }
        let preamble = 0..tokens.since(Span::default()).end as usize;
        tokens.expect("automaton")?;
        let name = word(&mut tokens)?;
        let mut spec = Self { name: name.text.into(), span: name.span, layer, preamble, ..Self::default() };
        tokens.expect("{")?;
        if tokens.eat("introduction") {
            let (inner, span) = bracketed(&mut tokens, "{", "}")?;
            spec.introduce(Tokens::of(inner, span), span, text)?;
        }
        let mut state = None;
        while !tokens.eat("}") {
            if tokens.peek().is_word() && tokens.peek_at(1).text == ":" {
                let name = tokens.take().text.to_string();
                spec.states.extend((!spec.states.contains(&name)).then(|| name.clone()));
                state = Some(name);
                tokens.take();
            } else {
                spec.events.push(Event::read(&mut tokens, state.clone())?);
            }
        }
        tokens.eat(";");
        tokens.finish().map_err(|error| error.help("give each automaton a file of its own"))?;
        spec.states.sort_by_key(|state| state != "INIT");
        for (span, target) in spec.events.iter().flat_map(|event| &event.statements) {
            if let Some(target) = target.as_ref().filter(|target| !spec.states.contains(target)) {
                return Err(
                    Diagnostic::error(*span, format!("there is no state `{target}`")).suggest(target, &spec.states)
                );
            }
        }
        Ok(spec)
    }

    fn introduce(&mut self, mut tokens: Tokens<'_>, block: Span, text: &str) -> Result<()> {
        let mut start = block.start as usize + 1;
        while !tokens.is_done() {
            let token = tokens.take();
            if token.text == "shadow" && tokens.eat("struct") {
                self.introduction.extend(elements(block.source, text, start..token.span.start as usize).0);
                let (name, (_, members)) = (word(&mut tokens)?, bracketed(&mut tokens, "{", "}")?);
                self.shadows.push((
                    name.text.into(),
                    name.span,
                    Span { start: members.start + 1, end: members.end - 1, ..members },
                ));
                tokens.eat(";");
                start = tokens.since(members).end as usize;
            }
        }
        self.introduction.extend(elements(block.source, text, start..block.end as usize - 1).0);
        Ok(())
    }
}

impl Event {
    fn read(tokens: &mut Tokens<'_>, state: Option<String>) -> Result<Self> {
        let (start, is_before) = (tokens.peek().span, tokens.eat("before"));
        if !is_before && !tokens.eat("after") {
            return Err(tokens.unexpected("`before`, `after`, a state's label or `}`"));
        }
        let head = tokens.until(&["(", "{", "}"])?;
        let (result, function) = match &head[..] {
            [.., equals, _] if equals.text == "=" && is_before => {
                return Err(Diagnostic::error(equals.span, "only `after` can bind a result"));
            }
            [ty @ .., name, equals, function] if equals.text == "=" && !ty.is_empty() => {
                ((Some(name.text.to_string()).filter(|name| name != "_"), texts(ty)), function)
            }
            [ty @ .., function] if function.is_word() && ty.last().is_some_and(|last| last.text != "=") => {
                ((None, texts(ty)), function)
            }
            _ => {
                return Err(Diagnostic::error(
                    tokens.since(start),
                    "expected a type and a function, as in `before void send(m:int)`",
                ));
            }
        };
        if result.0.is_some() && result.1 == ["void"] {
            return Err(Diagnostic::error(tokens.since(start), "a function of type void has no result to bind"));
        }
        tokens.expect("(")?;
        let mut parameters = Vec::new();
        if tokens.peek_at(1).text == ")" {
            tokens.eat("void");
        }
        while !tokens.eat(")") {
            let name = word(tokens)?.text;
            tokens.expect(":").map_err(|error| error.help("write a parameter as `name:type`, or `_:type`"))?;
            let ty = tokens.until(&[")", ","])?;
            if ty.is_empty() {
                return Err(tokens.unexpected("a type"));
            }
            parameters.push(((name != "_").then(|| name.into()), texts(&ty)));
            tokens.eat(",");
        }
        let span = tokens.since(start);
        let guard = if tokens.eat("if") { Some(bracketed(tokens, "(", ")")?.1) } else { None };
        let (inner, body) = bracketed(tokens, "{", "}")?;
        let starts_statement =
            |&at: &usize| at == 0 || matches!(inner[at - 1].text, "{" | "}" | ";" | ")" | ":" | "else" | "do");
        let statements = (0..inner.len()).filter(starts_statement).filter_map(|at| match inner[at..] {
            [fail, end, ..] if (fail.text, end.text) == ("fail", ";") => Some((fail.span, None)),
            [arrow, target, end, ..] if (arrow.text, end.text) == ("-->", ";") => {
                Some((arrow.span.to(target.span), Some(target.text.into())))
            }
            _ => None,
        });
        Ok(Self {
            is_before,
            state,
            function: function.text.into(),
            span,
            result,
            parameters,
            guard,
            body,
            statements: statements.collect(),
        })
    }

    /// Refuses a function that surely has other types. The compiler checks the rest, such as what typedefs stand for.
    pub fn check(&self, function: &Function) -> Result<()> {
        let ours = self.parameters.iter().chain([&self.result]).map(|(_, ty)| ty);
        let theirs = function.parameters.iter().map(|(_, ty)| ty).chain([&function.result]);
        let differ = |(ours, theirs): (&Vec<String>, &Vec<String>)| {
            plain(ours).zip(plain(theirs)).is_some_and(|(ours, theirs)| ours != theirs)
        };
        let problem = if function.is_variadic {
            "takes any number of arguments, so it cannot have events"
        } else if self.parameters.len() != function.parameters.len() {
            "has another number of parameters"
        } else if ours.zip(theirs).any(differ) {
            "has other types"
        } else {
            return Ok(());
        };
        Err(Diagnostic::error(self.span, format!("`{}` {problem}", self.function))
            .label(function.name_span, "it is defined here"))
    }
}

/// One spelling of a type, unless it has a typedef or a declarator with brackets.
fn plain(ty: &[String]) -> Option<Vec<&str>> {
    let mut words = Vec::new();
    for (at, word) in ty.iter().enumerate() {
        match &**word {
            "int" | "signed" | "const" | "volatile" | "restrict" | "register" => {}
            "*" | "void" | "char" | "short" | "long" | "unsigned" | "float" | "double" | "struct" | "union" => {
                words.push(&**word)
            }
            tag if at > 0 && matches!(&*ty[at - 1], "struct" | "union") => words.push(tag),
            _ => return None,
        }
    }
    words.sort_unstable();
    (!ty.is_empty()).then_some(words)
}
