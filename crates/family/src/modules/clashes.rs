//! Finding the features that a flag cannot switch, because their mere presence changes what other code means.

use std::collections::{BTreeSet, HashMap, HashSet};

use syntax::Sources;

use super::Modules;
use super::fragment::Kind;
use crate::tokens::{Tokens, words};

/// Per name: each meaning that a layer gives it.
type Meanings = HashMap<String, Vec<(usize, String)>>;

impl Modules {
    /// The layers that give a name a meaning that another does not, or that define a macro which some `#if` tests.
    pub(super) fn clashing(&self, sources: &Sources) -> BTreeSet<usize> {
        let (mut meanings, mut tested) = (Meanings::new(), HashSet::from(["NDEBUG"]));
        let fragments =
            self.fragments.iter().map(|fragment| (fragment.layer, fragment.source, fragment.guard.as_deref()));
        for (layer, source, guard) in
            fragments.chain(self.specs.iter().map(|spec| (spec.layer, spec.span.source, None)))
        {
            let mut lines = sources.get(source).text.lines();
            while let Some(line) = lines.next() {
                let Some(first) = line.trim_start().strip_prefix('#') else { continue };
                let mut directive = vec![first];
                while directive[directive.len() - 1].ends_with('\\')
                    && let Some(more) = lines.next()
                {
                    directive.push(more);
                }
                match directive.iter().flat_map(|line| words(line)).collect::<Vec<_>>()[..] {
                    [_, name] if Some(name) == guard => {}
                    ["define" | "undef", name, ..] => {
                        meanings.entry(name.into()).or_default().push((layer, directive.concat()))
                    }
                    ["if" | "ifdef" | "ifndef" | "elif", ref names @ ..] => tested.extend(names),
                    _ => {}
                }
            }
        }
        for fragment in &self.fragments {
            let mut add =
                |name: String, meaning: String| meanings.entry(name).or_default().push((fragment.layer, meaning));
            for element in &fragment.elements {
                let key = element.key.as_deref().unwrap_or("");
                let scoped = |name: &str| {
                    if key.starts_with("static ") { format!("{}:{name}", fragment.path) } else { name.into() }
                };
                match &element.kind {
                    Kind::Function(function) => {
                        let types: Vec<_> = function.parameters.iter().map(|(_, ty)| ty).collect();
                        add(scoped(&function.name), format!("{} {:?} {types:?}", fragment.path, function.result));
                    }
                    Kind::Struct { name, members, .. } => {
                        for member in members {
                            member.names.iter().for_each(|field| {
                                add(format!("{name}.{field}"), member.key.clone().unwrap_or_default())
                            });
                        }
                    }
                    _ => element.names.iter().for_each(|name| add(scoped(name), format!("{} {key}", fragment.path))),
                }
            }
        }
        // What a tested macro expands to is tested as well.
        let mut work: Vec<&str> = tested.iter().copied().collect();
        while let Some(name) = work.pop() {
            let inner = meanings.get(name).into_iter().flatten().flat_map(|(_, meaning)| words(meaning));
            work.extend(inner.filter(|word| tested.insert(word)));
        }
        let clashes = |(name, meanings): &(&String, &Vec<(usize, String)>)| {
            tested.contains(&***name)
                || meanings.iter().any(|one| meanings.iter().any(|other| one.0 != other.0 && one.1 != other.1))
        };
        let layers = meanings.iter().filter(clashes).flat_map(|(_, meanings)| meanings.iter().map(|(layer, _)| *layer));
        layers.chain(self.shifting(sources)).collect()
    }

    /// The layers whose members come before others that a later feature may initialise by position.
    fn shifting(&self, sources: &Sources) -> Vec<usize> {
        let mut structures: HashMap<&str, (Vec<usize>, Vec<&str>)> = HashMap::new();
        for (layer, element) in
            self.fragments.iter().flat_map(|fragment| fragment.elements.iter().map(|element| (fragment.layer, element)))
        {
            if let Kind::Struct { name, .. } = &element.kind {
                let (layers, names) = structures.entry(name).or_default();
                layers.push(layer);
                names.extend(element.names.iter().chain([name]).map(String::as_str));
            }
        }
        structures.retain(|_, (layers, _)| layers.len() > 2);
        let mut shifting = Vec::new();
        for fragment in self.fragments.iter().filter(|_| !structures.is_empty()) {
            let text = &sources.get(fragment.source).text;
            let tokens: Vec<_> =
                Tokens::new(fragment.source, text, 0..text.len()).tokens.iter().map(|token| token.text).collect();
            for statement in tokens.split(|token| *token == ";") {
                let fills =
                    statement.windows(3).any(|three| three[..2] == ["=", "{"] && !matches!(three[2], "." | "}"));
                let is_literal = |names: &[&str]| {
                    statement.windows(3).any(|three| names.contains(&three[0]) && three[1..] == [")", "{"])
                };
                for (layers, names) in structures.values().filter(|(layers, _)| fragment.layer > layers[0]) {
                    if is_literal(names) || fills && statement.iter().any(|token| names.contains(token)) {
                        shifting.extend(&layers[1..layers.len() - 1]);
                    }
                }
            }
        }
        shifting
    }
}
