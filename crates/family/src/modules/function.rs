//! What composing and weaving need to know of a function's definition.

use std::ops::Range;

use syntax::Span;
use tree_sitter::Node;

use super::fragment::{Piece, children, declarators};
use crate::tokens::Tokens;

/// Ranges are in the function's source.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub name_span: Span,
    pub header: Range<usize>,
    pub body: Range<usize>,
    /// `static`, `extern` and `inline`.
    pub storage: Vec<Range<usize>>,
    /// The tokens of its type.
    pub result: Vec<String>,
    /// Each name, and the tokens of its type.
    pub parameters: Vec<(String, Vec<String>)>,
    pub is_variadic: bool,
    /// For an old-style definition: where its list of names is. The types follow that.
    pub old_style: Option<Range<usize>>,
    /// Where it says `original`.
    pub originals: Vec<Range<usize>>,
    pub single_call: Option<SingleCall>,
}

/// The only call of `original`, if it is the first thing that its statement does.
#[derive(Clone, Debug)]
pub struct SingleCall {
    pub statement: Range<usize>,
    pub is_declaration: bool,
    pub call: Range<usize>,
    pub arguments: Vec<Range<usize>>,
}

impl Function {
    pub fn read(piece: Piece<'_>, node: Node<'_>) -> Option<Self> {
        let (chain, body) = (declarators(node.child_by_field_name("declarator")?), node.child_by_field_name("body")?);
        let name = *chain.last().filter(|name| name.kind() == "identifier")?;
        let list =
            chain.iter().rfind(|node| node.kind() == "function_declarator")?.child_by_field_name("parameters")?;
        let storage: Vec<_> =
            children(node).into_iter().filter(|child| child.kind() == "storage_class_specifier").collect();
        let type_of = |range: Range<usize>, holes: &[Range<usize>]| {
            let tokens = Tokens::new(piece.source, piece.whole, range).tokens.into_iter();
            let kept = tokens.filter(|token| !holes.iter().any(|hole| hole.contains(&token.span.range().start)));
            kept.map(|token| token.text.to_string()).collect::<Vec<_>>()
        };
        let (mut parameters, mut is_variadic, mut old_style) = (Vec::new(), false, None);
        for parameter in children(list) {
            match (parameter.kind(), parameter.child_by_field_name("declarator")) {
                ("variadic_parameter", _) => is_variadic = true,
                (_, Some(declarator)) => {
                    let name = declarators(declarator).pop()?;
                    parameters
                        .push((piece.text(name).to_string(), type_of(piece.range(parameter), &[piece.range(name)])));
                }
                _ if piece.text(parameter) == "void" => {}
                _ => {
                    parameters.push((piece.text(parameter).to_string(), Vec::new()));
                    old_style = Some(piece.range(list));
                }
            }
        }
        let tokens = Tokens::new(piece.source, piece.whole, piece.range(body)).tokens;
        let is_call = |three: &&[crate::tokens::Token<'_>]| {
            !matches!(three[0].text, "." | ">" if three[0].span.end == three[1].span.start)
                && three[1].text == "original"
                && three[2].text == "("
        };
        let originals: Vec<_> = tokens.windows(3).filter(is_call).map(|three| three[1].span.range()).collect();
        let holes: Vec<_> = storage.iter().chain([&name, &list]).map(|&node| piece.range(node)).collect();
        let mut function = Self {
            name: piece.text(name).into(),
            name_span: Span::new(piece.source, piece.range(name)),
            header: piece.range(node).start..piece.range(body).start,
            body: piece.range(body),
            storage: holes[..storage.len()].to_vec(),
            result: type_of(piece.range(node).start..piece.range(chain[0]).end, &holes),
            parameters,
            is_variadic,
            old_style,
            originals,
            single_call: None,
        };
        function.single_call = function.find_single_call(piece, body).filter(|_| !body.has_error());
        Some(function)
    }

    pub fn is_void(&self) -> bool {
        self.result.last().is_some_and(|last| last == "void")
    }

    pub fn arguments(&self) -> String {
        self.parameters.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(", ")
    }

    fn find_single_call(&self, piece: Piece<'_>, body: Node<'_>) -> Option<SingleCall> {
        let [word] = &self.originals[..] else { return None };
        let call = body.descendant_for_byte_range(word.start - piece.offset, word.end - piece.offset)?.parent()?;
        let arguments: Vec<_> =
            children(call.child_by_field_name("arguments")?).into_iter().map(|node| piece.range(node)).collect();
        let mut node = call;
        while !node.kind().ends_with("_statement") && node.kind() != "declaration" {
            let parent = node.parent()?;
            let field = |name: &str| parent.child_by_field_name(name);
            let left_is = |kind: &str| field("left").is_some_and(|left| left.kind() == kind);
            let is_lazy = field("operator").is_some_and(|operator| matches!(operator.kind(), "&&" | "||"));
            let comes_first = match parent.kind() {
                "parenthesized_expression"
                | "cast_expression"
                | "unary_expression"
                | "expression_statement"
                | "return_statement" => true,
                "conditional_expression" | "if_statement" => field("condition") == Some(node),
                "binary_expression" => field("left") == Some(node) || left_is("number_literal") && !is_lazy,
                "assignment_expression" => left_is("identifier") && field("operator")?.kind() == "=",
                // The arguments must not mean the new variable.
                "init_declarator" => {
                    let name = piece.text(declarators(parent).pop()?);
                    field("value") == Some(node) && !piece.tokens(piece.range(call)).contains(&name)
                }
                "declaration" => field("declarator") == Some(node) && parent.parent()?.kind() == "compound_statement",
                _ => false,
            };
            node = comes_first.then_some(parent)?;
        }
        // A jump can lead into any statement, but not into an expression or past an array of variable length.
        let mut around = std::iter::successors(Some(node), |node| node.parent())
            .skip(1)
            .take_while(|node| node.kind() != "function_definition");
        let has_array = |block: Node<'_>| {
            children(block).iter().any(|item| item.kind() == "declaration" && piece.text(*item).contains('['))
        };
        let can_enter = around
            .all(|node| (node.kind().ends_with("_statement") || node.kind() == "else_clause") && !has_array(node));
        (can_enter && arguments.len() == self.parameters.len()).then(|| SingleCall {
            statement: piece.range(node),
            is_declaration: node.kind() == "declaration",
            call: piece.range(call),
            arguments,
        })
    }
}
