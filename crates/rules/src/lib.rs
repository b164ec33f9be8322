//! Propagation rules on configuration hierarchies. docs/rules.md describes the language and the checks.
//!
//! A file is parsed (`spec`), its tree spelt out (`tree`), and each rule lowered at each node (`lower`, `system`).
//! `decide` then tries induction (`prove`), a search for bugs (`bounded`) and a search of every state (`exhaustive`).
//! Both searches follow propagations with `propagate`, and every run they find goes through `replay`.

mod answer;
mod bounded;
mod culprits;
mod decide;
mod exhaustive;
mod findings;
mod lower;
mod propagate;
mod prove;
mod query;
mod replay;
mod spec;
mod stepper;
mod system;
mod temporal;
mod tree;

use std::time::Instant;

use engine::Control;
use outcome::Outcome;
use syntax::{Diagnostic, Diagnostics, Sources, Text};

use crate::findings::{CHECKS, Check, Checks};
use crate::query::Question;
pub use crate::query::lines as query_lines;
use crate::system::System;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The user may change several inputs at once.
    pub simultaneous: bool,
    pub method: Method,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    #[default]
    Automatic,
    /// Only the search of every state.
    Search,
    /// Only induction, and the bounded search for bugs.
    Induction,
}

/// A file and its properties, read and type-checked.
pub struct Loaded {
    system: System,
    properties: Vec<(String, Question)>,
    pub warnings: Diagnostics,
}

/// With no `properties`, the built-in checks are taken.
pub fn load(file: &Text, properties: &[Text]) -> Result<Loaded, Diagnostics> {
    let mut diagnostics = Diagnostics::default();
    let Some((spec, root)) = spec::parse(file, &mut diagnostics) else { return Err(diagnostics) };
    let mut system = System::new(spec.into(), tree::Tree::new(&root)?)?;
    let (spec, nesting) = (system.space.spec.clone(), system.space.tree.nesting());
    for kind in &spec.kinds {
        if !nesting.keys().any(|&used| spec.kinds[used].name == kind.name) {
            let message = format!("the tree has no `{}`, so its rules are not checked", kind.name.text);
            diagnostics.push(Diagnostic::warning(kind.name.span, message));
        }
    }
    let mut parse =
        |text: &Text| Some((text.as_str().trim().to_owned(), diagnostics.keep(query::parse(text, &mut system.space))?));
    let mut questions: Vec<_> = properties.iter().filter_map(&mut parse).collect();
    if properties.is_empty() {
        let has_complements = system.claims.iter().any(|claim| claim.check == Check::Complements);
        let checks = CHECKS.into_iter().filter(|(_, check)| *check != Check::Complements || has_complements);
        questions.extend(checks.map(|(name, check)| (name.to_owned(), Question::Check(check))));
    }
    if diagnostics.has_errors() {
        Err(diagnostics)
    } else {
        Ok(Loaded { system, properties: questions, warnings: diagnostics })
    }
}

impl Loaded {
    /// Hands `emit` one outcome per property, in order. The built-in checks share their work, and the first is
    /// charged with it.
    pub fn check(&mut self, sources: &Sources, options: Options, control: &Control, mut emit: impl FnMut(Outcome)) {
        let mut start = Instant::now();
        let checks = self
            .properties
            .iter()
            .filter_map(|(_, question)| if let Question::Check(check) = question { Some(*check) } else { None });
        let checks: Checks = checks.collect();
        let mut built_in = decide::decide(&self.system, checks, options, control);
        culprits::list_all(&mut self.system, &mut built_in, checks, options, control, start.elapsed());
        let mut judge = answer::Judge { system: &mut self.system, sources, options, control };
        for (property, question) in &self.properties {
            let outcome = judge.answer(question, &built_in);
            let seconds = std::mem::replace(&mut start, Instant::now()).elapsed().as_secs_f64();
            emit(Outcome { property: property.clone(), discrete_states: outcome.states, seconds, ..outcome });
        }
    }
}
