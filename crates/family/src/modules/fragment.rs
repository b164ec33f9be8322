//! One feature's part of a C file, as the elements that composition matches.

use std::ops::Range;

use syntax::{SourceId, Span};
use tree_sitter::{Node, Parser, Tree};

use super::function::Function;
use crate::tokens::Tokens;

pub fn parse_c(text: &str) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_c::LANGUAGE.into()).expect("the grammar fits the library");
    parser.parse(text, None).expect("nothing cancels the parse")
}

#[derive(Clone, Debug)]
pub struct Element {
    pub span: Span,
    /// Its tokens, for telling whether another feature has it too. `None` if it could not be parsed.
    pub key: Option<String>,
    /// The variables, types and members that it defines.
    pub names: Vec<String>,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Function(Box<Function>),
    /// `close` is the offset of its closing brace.
    Struct {
        name: String,
        members: Vec<Element>,
        close: usize,
    },
    Type,
    Directive,
    Other,
}

/// A piece of a source, parsed by itself.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub source: SourceId,
    /// The whole source.
    pub whole: &'a str,
    pub offset: usize,
}

impl<'a> Piece<'a> {
    pub fn range(&self, node: Node<'_>) -> Range<usize> {
        self.offset + node.start_byte()..self.offset + node.end_byte()
    }

    pub fn text(&self, node: Node<'_>) -> &'a str {
        &self.whole[self.range(node)]
    }

    pub fn tokens(&self, range: Range<usize>) -> Vec<&'a str> {
        Tokens::new(self.source, self.whole, range).tokens.into_iter().map(|token| token.text).collect()
    }
}

pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

/// The declarators from this one inwards, down to the name.
pub fn declarators(outer: Node<'_>) -> Vec<Node<'_>> {
    let inner = |node: &Node<'_>| matches!(node.kind(), "parenthesized_declarator" | "attributed_declarator");
    std::iter::successors(Some(outer), |node| {
        if inner(node) { node.named_child(0) } else { node.child_by_field_name("declarator") }
    })
    .collect()
}

/// The elements in a range of a source, and the macro of the include guard around them.
pub fn elements(source: SourceId, whole: &str, range: Range<usize>) -> (Vec<Element>, Option<String>) {
    let (piece, tree) = (Piece { source, whole, offset: range.start }, parse_c(&whole[range]));
    let (mut parent, mut guard, mut start) = (tree.root_node(), None, 0);
    if let [block] = children(parent)[..]
        && piece.text(block).starts_with("#ifndef")
        && block.child_by_field_name("alternative").is_none()
        && let [name, define, ..] = children(block)[..]
        && piece.tokens(piece.range(define)) == ["#", "define", piece.text(name)]
    {
        (parent, guard, start) = (block, Some(piece.text(name).to_string()), define.end_byte());
    }
    let mut elements: Vec<Element> = Vec::new();
    for node in parent.children(&mut parent.walk()).filter(|node| node.start_byte() >= start && node.kind() != "#endif")
    {
        match elements.last_mut() {
            Some(last) if node.kind() == ";" => last.span.end = piece.range(node).end as u32,
            _ => elements.push(element(piece, node)),
        }
    }
    (elements, guard)
}

fn element(piece: Piece<'_>, node: Node<'_>) -> Element {
    let range = piece.range(node);
    let tokens = piece.tokens(range.clone());
    let mut names = Vec::new();
    if matches!(node.kind(), "declaration" | "type_definition" | "field_declaration")
        && tokens.first() != Some(&"extern")
    {
        for outer in node.children_by_field_name("declarator", &mut node.walk()) {
            match declarators(outer)[..] {
                [.., function, _] if function.kind() == "function_declarator" && node.kind() == "declaration" => {}
                [.., name] => names.push(piece.text(name).to_string()),
                [] => {}
            }
        }
    }
    let ty = if node.kind().ends_with("_specifier") { Some(node) } else { node.child_by_field_name("type") };
    let body = ty.filter(|ty| ty.kind().ends_with("_specifier")).and_then(|ty| ty.child_by_field_name("body"));
    let tag = ty.and_then(|ty| ty.child_by_field_name("name")).map(|name| piece.text(name).to_string());
    let is_struct = ty.is_some_and(|ty| ty.kind() == "struct_specifier") && node.kind() != "field_declaration";
    let kind = match (node.kind(), body) {
        ("function_definition", _) => {
            Function::read(piece, node).map_or(Kind::Other, |function| Kind::Function(function.into()))
        }
        (_, Some(body)) if is_struct && let Some(name) = tag.clone().or(names.first().cloned()) => {
            let members = children(body).into_iter().map(|member| element(piece, member)).collect();
            Kind::Struct { name, members, close: piece.range(body).end - 1 }
        }
        (_, Some(body)) => {
            let constants = children(body).into_iter().filter_map(|constant| constant.child_by_field_name("name"));
            names.extend(tag.into_iter().chain(constants.map(|name| piece.text(name).to_string())));
            Kind::Type
        }
        ("type_definition", _) => Kind::Type,
        ("preproc_include" | "preproc_def" | "preproc_function_def", _) => Kind::Directive,
        _ => Kind::Other,
    };
    let is_repeatable = node.is_error() || !node.is_named() || matches!(node.kind(), "comment" | "preproc_call");
    Element { span: Span::new(piece.source, range), key: (!is_repeatable).then(|| tokens.join(" ")), names, kind }
}
