//! A C file that is already variability-encoded: it sets its own flags, and tests them.

use std::path::Path;
use std::sync::Arc;

use machine::{Firmware, Flag, Products};
use syntax::{Diagnostic, Result, Span};
use toolchain::Build;
use tree_sitter::Node;

use crate::modules::parse_c;
use crate::tokens::is_letter;
use crate::{FeatureModel, Program, Space, Target};

/// The flags are the variables whose names match one of the comma-separated `patterns`, in which `*` is any text.
/// `source` is the file that the image was compiled from, if that is known.
pub fn load(firmware: Arc<Firmware>, patterns: &str, source: Option<(&Path, &Target)>) -> Result<(Space, Program)> {
    if !firmware.chip.interrupts.is_empty() {
        return Err(Diagnostic::plain(format!(
            "--features needs a chip without interrupts, which {} is not",
            firmware.chip.name
        ))
        .help("for real firmware, describe a preprocessor family in family.toml"));
    }
    let preprocess = |(file, target): (&Path, &Target)| {
        target.compile(Build::preprocess, &[file.into()], Vec::new(), &file.display().to_string())
    };
    let text = source.map(preprocess).transpose()?.map(|text| {
        String::from_utf8_lossy(&text).split_inclusive('\n').filter(|line| !line.starts_with('#')).collect::<String>()
    });
    let tree = text.as_deref().map(|text| (parse_c(text), text));

    let (mut model, mut flags) = (FeatureModel::default(), Vec::new());
    for symbol in firmware.image.symbols.iter().filter(|symbol| symbol.is_data) {
        let Some(pattern) = patterns.split(',').map(str::trim).find(|pattern| matches(pattern, &symbol.name)) else {
            continue;
        };
        let is_writable = firmware.chip.memory_at(symbol.address).is_some_and(|(memory, _)| memory.filled.is_none());
        if !is_writable || ![1, 2, 4].contains(&symbol.size) {
            return Err(Diagnostic::plain(format!("`{}` cannot be a flag", symbol.name))
                .note("a flag is an integer of up to 32 bits that is not const"));
        }
        let short = pattern.strip_suffix('*').and_then(|prefix| symbol.name.strip_prefix(prefix));
        let name = short
            .filter(|short| short.starts_with(char::is_alphabetic) && !patterns.contains(','))
            .unwrap_or(&symbol.name);
        let feature =
            model.add(name, Span::default(), None, false).map_err(|error| Diagnostic::plain(error.message))?;
        let only_tested =
            tree.as_ref().is_some_and(|(tree, text)| is_only_tested(tree.root_node(), text, &symbol.name));
        flags.push(Flag { variable: feature, address: symbol.address, bytes: symbol.size, only_tested });
    }
    if flags.is_empty() {
        return Err(Diagnostic::plain(format!("no global variable matches --features `{patterns}`")));
    }
    let space = Space::new(model, &[])?;
    flags.iter_mut().for_each(|flag| flag.variable = space.variable_of[flag.variable]);
    Ok((space, Program { firmware, products: Products::Chosen, flags: Some(flags) }))
}

fn matches(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(rest) = pieces.next().and_then(|first| name.strip_prefix(first)) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)).is_some_and(|rest| rest.ends_with(last))
}

/// Whether each mention of a variable declares it, assigns it, or asks only whether it is zero.
fn is_only_tested(root: Node<'_>, text: &str, name: &str) -> bool {
    let is_whole = |at: &usize| !text[..*at].ends_with(is_letter) && !text[at + name.len()..].starts_with(is_letter);
    text.match_indices(name).map(|(at, _)| at).filter(is_whole).all(|at| {
        let Some(mut node) = root.descendant_for_byte_range(at, at + name.len()) else { return false };
        while let Some(outer) = node.parent().filter(|outer| outer.kind() == "parenthesized_expression") {
            node = outer;
        }
        let Some(parent) = node.parent() else { return false };
        let is = |field: &str| parent.child_by_field_name(field) == Some(node);
        let is_zero =
            |field: &str| parent.child_by_field_name(field).is_some_and(|side| &text[side.byte_range()] == "0");
        match (parent.kind(), parent.child_by_field_name("operator").map_or("", |operator| operator.kind())) {
            ("declaration" | "string_literal", _) | ("unary_expression", "!") | ("binary_expression", "&&" | "||") => {
                true
            }
            ("binary_expression", "==" | "!=") => is_zero("left") || is_zero("right"),
            ("init_declarator", _) => is("declarator"),
            ("assignment_expression", "=") => is("left"),
            ("if_statement" | "while_statement" | "do_statement" | "for_statement" | "conditional_expression", _) => {
                is("condition")
            }
            _ => false,
        }
    })
}
