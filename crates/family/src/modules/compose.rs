//! Superimposing the features' parts of one file.

use std::collections::{HashMap, HashSet};

use syntax::{Diagnostic, Result, Span};

use super::fragment::{Element, Kind};
use super::function::{Function, SingleCall};
use super::writer::{Edit, Writer};
use super::{Fragment, LACKS, Modules, Presence, Spec};
use crate::tokens::words;

/// An element of the composed file. A structure has the members of later features with it.
struct Item<'a> {
    layer: usize,
    element: &'a Element,
    members: Vec<&'a Element>,
}

/// One file of one composition.
pub struct Composition<'a> {
    pub modules: &'a Modules,
    /// Per layer.
    pub presence: &'a [Presence],
    pub spec: Option<&'a Spec>,
    pub writer: Writer<'a>,
}

impl<'a> Composition<'a> {
    /// Each definition of a function stays at its own feature's place, after what that feature declares for it.
    /// Returns the last definition of each function that has events, and the name that it got.
    pub fn write(&mut self, fragments: &[&'a Fragment]) -> Result<Vec<(&'a Function, String)>> {
        let items = merge(fragments);
        let mut chains: HashMap<&str, Vec<(usize, &Function)>> = HashMap::new();
        for item in &items {
            if let Kind::Function(function) = &item.element.kind {
                let chain = chains.entry(&function.name).or_default();
                if let Some((_, other)) = chain.last().filter(|(layer, _)| *layer == item.layer) {
                    return Err(Diagnostic::error(
                        function.name_span,
                        format!("this feature defines `{}` twice", function.name),
                    )
                    .label(other.name_span, "first here"));
                }
                chain.push((item.layer, function));
            }
        }
        let mut advised = Vec::new();
        for item in &items {
            let function = match &item.element.kind {
                Kind::Function(function) => function,
                Kind::Struct { name, close, .. } => {
                    self.structure(item, name, *close);
                    continue;
                }
                _ => {
                    self.writer.copy(item.element.span);
                    continue;
                }
            };
            let chain = &chains[&*function.name];
            let has_events =
                self.spec.is_some_and(|spec| spec.events.iter().any(|event| event.function == function.name));
            let position = chain.iter().position(|(layer, _)| *layer == item.layer).expect("it is in its chain");
            if position == 0 && (chain.len() > 1 || has_events) {
                self.writer.declare(function);
            }
            let replaces = |(layer, later): &(usize, &Function)| {
                self.presence[*layer] == Presence::Always && later.originals.is_empty()
            };
            if chain[position + 1..].iter().any(replaces) {
                continue;
            }
            let inner = |layer: usize| format!("{}__wrappee__{}", function.name, self.modules.layers[layer].identifier);
            let is_last = position + 1 == chain.len();
            let name = if is_last && !has_events { function.name.clone() } else { inner(item.layer) };
            let earlier = position.checked_sub(1).map(|before| inner(chain[before].0));
            self.function(item.layer, function, &name, earlier.as_deref())?;
            advised.extend((is_last && has_events).then_some((&**function, name)));
        }
        Ok(advised)
    }

    fn structure(&mut self, item: &Item<'_>, name: &str, close: usize) {
        let shadows = self
            .spec
            .iter()
            .flat_map(|spec| &spec.shadows)
            .filter(|(shadowed, ..)| shadowed == name || item.element.names.contains(shadowed));
        let added: Vec<_> =
            item.members.iter().map(|member| member.span).chain(shadows.map(|&(_, _, members)| members)).collect();
        let span = item.element.span;
        if added.is_empty() {
            return self.writer.copy(span);
        }
        self.writer.copy(Span { end: close as u32, ..span });
        added
            .into_iter()
            .for_each(|member| self.writer.at(member, &format!("    {}", self.writer.sources.snippet(member))));
        self.writer.copy(Span { start: close as u32, ..span });
    }

    /// `earlier` is the name of the definition that this one refines.
    fn function(&mut self, layer: usize, function: &Function, name: &str, earlier: Option<&str>) -> Result<()> {
        let source = function.name_span.source;
        if let (Some(call), None) = (function.originals.first(), earlier) {
            return Err(Diagnostic::error(
                Span::new(source, call.clone()),
                format!("no earlier feature defines `{}` in this file", function.name),
            ));
        } else if function.is_variadic && earlier.is_some() && self.presence[layer] == Presence::Maybe {
            return Err(Diagnostic::error(
                function.name_span,
                "an optional feature cannot refine a function that takes any number of arguments",
            ));
        }
        let (flag, opening) = (self.modules.flag(layer), function.body.start + 1..function.body.start + 1);
        let mut edits: Vec<Edit> =
            function.originals.iter().map(|word| (word.clone(), earlier.unwrap_or("").into())).collect();
        let mut role = None;
        match (self.presence[layer], earlier, &function.single_call) {
            (Presence::Always | Presence::Never, ..) => {}
            (Presence::Maybe, None, _) => edits.push((opening, format!(" if (!{flag}) {LACKS}();"))),
            (Presence::Maybe, Some(earlier), Some(call)) => edits = self.share_call(function, call, &flag, earlier),
            (Presence::Maybe, Some(_), None) => {
                role = Some(format!("{}__role__{}", function.name, self.modules.layers[layer].identifier))
            }
        }
        let body = self.writer.edited(Span::new(source, function.body.clone()), edits);
        let header = self.writer.header(function, role.as_deref().unwrap_or(name));
        self.writer.at(function.start(), &(header + &body));
        if let (Some(role), Some(earlier)) = (role, earlier) {
            self.writer.at(function.start(), &self.writer.header(function, name));
            let choice = format!("{{ if ({flag}) {} else {} }}", function.forward(&role), function.forward(earlier));
            self.writer.at(function.start(), &choice);
        }
        self.writer.text.push('\n');
        Ok(())
    }

    /// With or without the feature, the earlier definition is called from one place. Products then have the same
    /// return addresses on their stacks, and share the states inside it.
    fn share_call(&self, function: &Function, single: &SingleCall, flag: &str, earlier: &str) -> Vec<Edit> {
        let text = |range: &std::ops::Range<usize>| {
            self.writer.sources.snippet(Span::new(function.name_span.source, range.clone()))
        };
        let (mut opening, mut before, mut passed) = (String::new(), String::new(), Vec::new());
        for ((name, _), argument) in function.parameters.iter().zip(&single.arguments) {
            opening += &format!(" __typeof__(((void)0, {name})) {name}__passed = {name};");
            before += &format!("{name}__passed = {}; ", text(argument));
            passed.push(format!("{name}__passed"));
        }
        let call = format!("{earlier}({})", passed.join(", "));
        let (store, result) = if function.is_void() { ("", "") } else { ("original__result = ", "original__result") };
        if !function.is_void() {
            opening += &format!(" __typeof__({call}) {result};");
        }
        opening += &format!(" if (!{flag}) goto original__call;");
        before += &format!("original__call: {store}{call}; if (!{flag}) return {result}; ");
        let kept_lines = text(&single.call).matches('\n').count().saturating_sub(before.matches('\n').count());
        let (open, close) = if single.is_declaration { ("", "") } else { ("{ ", " }") };
        let at = |offset: usize| offset..offset;
        vec![
            (at(function.body.start + 1), opening),
            (at(single.statement.start), format!("{open}{before}")),
            (
                single.call.clone(),
                format!("{}{}", if function.is_void() { "(void)0" } else { result }, "\n".repeat(kept_lines)),
            ),
            (at(single.statement.end), close.into()),
        ]
    }
}

fn merge<'a>(fragments: &[&'a Fragment]) -> Vec<Item<'a>> {
    let (mut items, mut keys) = (Vec::<Item<'a>>::new(), HashSet::new());
    for fragment in fragments {
        for element in &fragment.elements {
            let item = Item { layer: fragment.layer, element, members: Vec::new() };
            let is_same = |name: &str, item: &Item<'_>| matches!(&item.element.kind, Kind::Struct { name: other, .. } if other == name);
            match &element.kind {
                Kind::Function(_) => items.push(item),
                Kind::Struct { name, members, .. }
                    if let Some(at) = items.iter().position(|item| is_same(name, item)) =>
                {
                    extend(&mut items, at, members, fragment.layer);
                }
                _ if element.key.as_ref().is_some_and(|key| keys.contains(key)) => {}
                _ => items.push(item),
            }
        }
        keys.extend(fragment.elements.iter().filter_map(|element| element.key.as_ref()));
    }
    items
}

/// Adds members to a structure, and brings the later types and macros that they may need before it.
fn extend<'a>(items: &mut Vec<Item<'a>>, at: usize, members: &'a [Element], layer: usize) {
    let Kind::Struct { members: first, name: own, .. } = &items[at].element.kind else { return };
    let is_new = |member: &&Element| {
        member.key.is_none() || first.iter().chain(items[at].members.iter().copied()).all(|old| old.key != member.key)
    };
    let added: Vec<_> = members.iter().filter(is_new).collect();
    // What is only pointed to can come later, unless it is a typedef.
    let needs = |element: &'a Element| {
        let tokens: Vec<_> = element.key.as_deref().unwrap_or("").split(' ').collect();
        let is_pointee = |at: usize| at > 0 && tokens[at - 1] == "struct" && tokens.get(at + 1) == Some(&"*");
        (0..tokens.len()).filter(|&at| !is_pointee(at)).flat_map(|at| words(tokens[at])).collect::<Vec<_>>()
    };
    let mut needed: HashSet<_> = added.iter().flat_map(|member| needs(member)).filter(|word| word != own).collect();
    items[at].members.extend(added);
    let mut moved = Vec::new();
    for index in (at + 1..items.len()).rev() {
        let element = items[index].element;
        let is_named = element.names.iter().any(|name| needed.contains(&**name));
        let is_needed = match (&element.kind, &needs(element)[..]) {
            (Kind::Directive, ["define", name, ..]) => needed.contains(name),
            (Kind::Directive, _) => items[index].layer == layer,
            (Kind::Struct { name, .. }, _) => is_named || needed.contains(&**name),
            (Kind::Type, _) => is_named,
            _ => false,
        };
        if is_needed {
            needed.extend(needs(element));
            moved.push(items.remove(index));
        }
    }
    items.splice(at..at, moved.into_iter().rev());
}
