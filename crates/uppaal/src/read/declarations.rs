//! Types, variables, functions, instances and the system line.

use syntax::{Diagnostic, Name, Parser, Result, TokenKind};

use super::Reader;
use crate::ast::*;

const QUALIFIERS: [&str; 5] = ["const", "meta", "urgent", "broadcast", "hybrid"];

const KEYWORDS: [&str; 24] = [
    "int", "bool", "clock", "chan", "double", "void", "struct", "typedef", "const", "true", "false", "if", "else",
    "for", "while", "do", "return", "and", "or", "not", "imply", "forall", "exists", "deadlock",
];

/// Whether the word has a meaning of its own somewhere in a model or a query.
pub fn is_reserved(word: &str) -> bool {
    const IN_PLACES: [&str; 27] = [
        "process",
        "state",
        "commit",
        "init",
        "trans",
        "select",
        "guard",
        "sync",
        "assign",
        "system",
        "priority",
        "default",
        "scalar",
        "sum",
        "xor",
        "break",
        "continue",
        "assert",
        "branchpoint",
        "progress",
        "gantt",
        "import",
        "string",
        "A",
        "E",
        "U",
        "id",
    ];
    KEYWORDS.contains(&word) || QUALIFIERS.contains(&word) || IN_PLACES.contains(&word)
}

/// A name that is being declared.
pub(super) fn new_name(parser: &mut Parser) -> Result<Name> {
    if KEYWORDS.contains(&parser.peek().text) {
        return Err(parser.expected("a name").note("this word is reserved"));
    }
    parser.name()
}

/// Whether a declaration of variables comes next, and not an expression.
pub(super) fn at_type(parser: &Parser) -> bool {
    let (first, second) = (parser.peek(), parser.ahead(1));
    let is_operator = |text| matches!(text, "and" | "or" | "not" | "xor" | "imply");
    let two_names = [first, second].iter().all(|token| token.kind == TokenKind::Word && !is_operator(token.text));
    two_names || matches!(first.text, "int" | "struct") || parser.at_all(&["scalar", "["])
}

pub(super) fn ty(parser: &mut Parser) -> Result<Type> {
    let start = parser.span();
    let mut qualifiers = Qualifiers::default();
    while QUALIFIERS.contains(&parser.peek().text) {
        *match parser.advance().text {
            "const" => &mut qualifiers.constant,
            "meta" => &mut qualifiers.meta,
            "urgent" => &mut qualifiers.urgent,
            "broadcast" => &mut qualifiers.broadcast,
            _ => &mut qualifiers.hybrid,
        } = true;
    }
    let base = if parser.eat_all(&["int", "["]) {
        let min = parser.expression()?;
        parser.expect(",")?;
        let max = parser.expression()?;
        parser.expect("]")?;
        BaseType::Range(Box::new(min), Box::new(max))
    } else if parser.at_all(&["scalar", "["]) {
        parser.advance();
        BaseType::Scalar(Box::new(parser.between("[", "]", Parser::expression)?))
    } else if parser.eat("struct") {
        BaseType::Struct(parser.between("{", "}", |parser| parser.nested(fields))?)
    } else {
        BaseType::Named(parser.name().map_err(|_| parser.expected("a type"))?)
    };
    Ok(Type { qualifiers, base, span: parser.since(start) })
}

fn fields(parser: &mut Parser) -> Result<Vec<(Type, Declarator)>> {
    let mut fields = Vec::new();
    while fields.is_empty() || !parser.at("}") {
        let ty = ty(parser)?;
        fields.extend(parser.separated(declarator)?.into_iter().map(|field| (ty.clone(), field)));
        semicolon(parser)?;
    }
    Ok(fields)
}

/// A missing `;` is shown where it belongs, and not at whatever follows on a later line.
pub(super) fn semicolon(parser: &mut Parser) -> Result<()> {
    let mut error = match parser.expect(";") {
        Ok(_) => return Ok(()),
        Err(error) => error,
    };
    if parser.peek().starts_line && parser.mark() > 0 && !matches!(parser.peek().kind, TokenKind::Invalid(_)) {
        parser.rewind(parser.mark() - 1);
        error = Diagnostic::error(parser.advance().span, "expected `;` after this");
    }
    Err(error)
}

fn declarator(parser: &mut Parser) -> Result<Declarator> {
    let name = new_name(parser)?;
    let mut dimensions = Vec::new();
    while parser.at("[") {
        dimensions.push(parser.between("[", "]", |parser| {
            if parser.at_all(&["int", "["]) || parser.at_all(&["scalar", "["]) {
                parser.nested(ty).map(Dimension::Type)
            } else {
                parser.expression().map(Dimension::Expr)
            }
        })?);
        if dimensions.len() > 32 {
            return Err(Diagnostic::error(name.span, "an array has at most 32 dimensions"));
        }
    }
    Ok(Declarator { name, dimensions, initialiser: None })
}

fn initialiser(parser: &mut Parser) -> Result<Initialiser> {
    let start = parser.span();
    if !parser.at("{") {
        return parser.expression().map(Initialiser::Value);
    }
    let items = parser.between("{", "}", |parser| parser.separated(|parser| parser.nested(initialiser)))?;
    Ok(Initialiser::List(parser.since(start), items))
}

/// The names that follow a type, up to the `;`.
pub(super) fn variables(parser: &mut Parser, ty: Type) -> Result<Variables> {
    let declarators = parser.separated(|parser| {
        let mut declarator = declarator(parser)?;
        if parser.eat("=") || parser.eat(":=") {
            declarator.initialiser = Some(initialiser(parser)?);
        }
        Ok(declarator)
    })?;
    semicolon(parser)?;
    Ok(Variables { ty, declarators })
}

pub(super) fn typedef(parser: &mut Parser) -> Result<Variables> {
    let typedef = Variables { ty: ty(parser)?, declarators: parser.separated(declarator)? };
    semicolon(parser).map(|()| typedef)
}

/// The type of an old `const`, which names none.
fn old_constant_type(parser: &mut Parser) -> Result<Type> {
    let span = parser.expect("const")?;
    let base = BaseType::Named(Name { text: "int".into(), span });
    Ok(Type { qualifiers: Qualifiers { constant: true, ..Qualifiers::default() }, base, span })
}

fn old_constants(parser: &mut Parser) -> Result<Variables> {
    let ty = old_constant_type(parser)?;
    let declarators = parser.separated(|parser| {
        let declarator = declarator(parser)?;
        Ok(Declarator { initialiser: Some(initialiser(parser)?), ..declarator })
    })?;
    semicolon(parser).map(|()| Variables { ty, declarators })
}

/// `a, b < c`: groups of rising priority.
fn priority_groups<T>(parser: &mut Parser, item: fn(&mut Parser) -> Result<T>) -> Result<Vec<Vec<T>>> {
    let mut groups = vec![parser.separated(item)?];
    while parser.eat("<") {
        groups.push(parser.separated(item)?);
    }
    semicolon(parser).map(|()| groups)
}

/// Skips `{ ... }`.
fn skip_braces(parser: &mut Parser) -> Result<()> {
    parser.expect("{")?;
    let mut depth = 1;
    while depth > 0 && !parser.at_end() {
        let text = parser.advance().text;
        depth += i32::from(text == "{") - i32::from(text == "}");
    }
    if depth == 0 { Ok(()) } else { Err(parser.expected("`}`")) }
}

fn external_function(parser: &mut Parser) -> Diagnostic {
    let start = parser.advance().span;
    let library = parser.advance().text;
    let mut names = Vec::new();
    let is_block = parser.at("{");
    while !parser.at_end() && !parser.at(if is_block { "}" } else { ";" }) {
        let token = parser.advance();
        if parser.at("(") {
            names.push(format!("`{}`", token.text));
        }
    }
    Diagnostic::error(start, format!("external functions are not supported: {} from {library}", names.join(", ")))
        .note("Tickproof never loads native code that a model names")
        .help("write the function in the model's declarations")
}

impl Reader {
    /// Parameters, without the brackets around them.
    pub(super) fn parameters(&self, parser: &mut Parser) -> Result<Vec<Parameter>> {
        if parser.at(")") || parser.at_end() {
            return Ok(Vec::new());
        }
        if !self.old {
            return parser.separated(|parser| {
                Ok(Parameter { ty: ty(parser)?, reference: parser.eat("&"), declarator: declarator(parser)? })
            });
        }
        let mut parameters = Vec::new();
        while parameters.is_empty() || parser.eat(";") {
            let reference = !parser.at("const");
            let ty = if reference { ty(parser)? } else { old_constant_type(parser)? };
            let declarators = parser.separated(declarator)?.into_iter();
            parameters.extend(declarators.map(|declarator| Parameter { ty: ty.clone(), reference, declarator }));
        }
        Ok(parameters)
    }

    /// Declarations, until `is_over` or the end.
    pub(super) fn declarations(&mut self, parser: &mut Parser, is_over: fn(&Parser) -> bool) -> Vec<Declaration> {
        let mut declarations = Vec::new();
        while !parser.at_end() && !is_over(parser) {
            let mark = parser.mark();
            if parser.eat(";") {
                continue;
            }
            match parser.nested(|parser| self.declaration(parser)) {
                Ok(declaration) => declarations.push(declaration),
                Err(error) => {
                    self.report(error);
                    parser.recover(mark);
                }
            }
        }
        declarations
    }

    fn declaration(&mut self, parser: &mut Parser) -> Result<Declaration> {
        let (first, second) = (parser.peek(), parser.ahead(1));
        match (first.text, second.text) {
            ("import", _) if second.kind == TokenKind::String => Err(external_function(parser)),
            ("dynamic", _) if parser.ahead(2).text == "(" => {
                Err(Diagnostic::error(first.span, "dynamic templates are not supported")
                    .note("they serve statistical queries only"))
            }
            ("before_update" | "after_update", "{") => {
                parser.advance();
                skip_braces(parser)?;
                Ok(Declaration::Unsupported(first.span, "code that runs around every update"))
            }
            ("chan", "priority") if !matches!(parser.ahead(2).text, ";" | "," | "[") => {
                parser.eat_all(&["chan", "priority"]);
                let channel = |parser: &mut Parser| (!parser.eat("default")).then(|| parser.postfix()).transpose();
                priority_groups(parser, channel).map(Declaration::ChannelPriority)
            }
            ("const", _) if self.old => old_constants(parser).map(Declaration::Variables),
            ("process", _) if second.kind == TokenKind::Word => self.template(parser).map(Declaration::Template),
            (_, "=" | ":=" | "(") => self.instance(parser).map(Declaration::Instance),
            _ if parser.eat("typedef") => typedef(parser).map(Declaration::Typedef),
            _ => {
                let ty = ty(parser)?;
                if parser.ahead(1).text != "(" {
                    return variables(parser, ty).map(Declaration::Variables);
                }
                let name = new_name(parser)?;
                let parameters = parser.between("(", ")", |parser| self.parameters(parser))?;
                Ok(Declaration::Function(Function { result: ty, name, parameters, body: self.block(parser)? }))
            }
        }
    }

    fn instance(&mut self, parser: &mut Parser) -> Result<Instance> {
        let name = new_name(parser)?;
        let parameters =
            if parser.at("(") { parser.between("(", ")", |parser| self.parameters(parser))? } else { Vec::new() };
        if !parser.eat(":=") {
            parser.expect("=")?;
        }
        let template = parser.name().map_err(|_| parser.expected("the name of a template"))?;
        let arguments = parser.list("(", ")", Parser::expression)?;
        semicolon(parser).map(|()| Instance { name, parameters, template, arguments })
    }

    /// Declarations, the system line and the blocks that may follow it.
    pub(super) fn system(&mut self, parser: &mut Parser, model: &mut Model) -> Result<()> {
        model.declarations.extend(self.declarations(parser, |parser| parser.at("system")));
        if !parser.eat("system") {
            // An earlier mistake may have swallowed it.
            let missing = parser.expected("the system line").help("list the processes, as in `system P, Q;`");
            return if self.errors.has_errors() { Ok(()) } else { Err(missing) };
        }
        model.system = priority_groups(parser, |parser| parser.name())?;
        // Progress measures only tune UPPAAL's memory, and charts only draw.
        while parser.eat("progress") || parser.eat("gantt") {
            skip_braces(parser)?;
        }
        while parser.eat("query") {
            parser.expect("{")?;
            let mut depth = 0;
            let closes = |&distance: &usize| {
                let token = parser.ahead(distance);
                depth += i32::from(token.text == "{") - i32::from(token.text == "}");
                depth < 0 || token.kind == TokenKind::End
            };
            let length = (0..).find(closes).unwrap_or(0);
            model.queries.extend(parser.within(length, |parser| super::queries::saved(parser, None)));
            parser.expect("}")?;
        }
        parser.expect_end()
    }
}
