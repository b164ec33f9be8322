//! Turns what is known into outcomes.

use engine::{Automaton, Control};
use outcome::{Outcome, Verdict};
use syntax::{Quantifier, Sources};

use crate::Options;
use crate::decide::{Knowledge, decide, is_searchable};
use crate::findings::{Check, Checks, Evidence, Need, Witness};
use crate::query::Question;
use crate::replay::{quote, replay};
use crate::system::System;
use crate::temporal::{Found, Runs};

const TOO_LARGE: &str = "the tree is too large to search every state of; try a smaller one of the same node types";

pub struct Judge<'a> {
    pub system: &'a mut System,
    pub sources: &'a Sources,
    pub options: Options,
    pub control: &'a Control,
}

fn verdict(verdict: Verdict, notes: Vec<String>) -> Outcome {
    Outcome { verdict, notes, ..Outcome::default() }
}

fn unknown(reason: impl ToString) -> Outcome {
    Outcome { reason: Some(reason.to_string()), ..Outcome::default() }
}

fn opposite(mut outcome: Outcome) -> Outcome {
    outcome.verdict = match outcome.verdict {
        Verdict::Holds => Verdict::Violated,
        Verdict::Violated => Verdict::Holds,
        other => other,
    };
    outcome
}

impl Judge<'_> {
    /// `built_in` is what is known of the built-in checks that were asked for.
    pub fn answer(&mut self, question: &Question, built_in: &Knowledge) -> Outcome {
        match question {
            Question::Check(check) => self.outcome(*check, built_in),
            Question::Always(claims) | Question::Possibly(claims) => {
                self.system.set_query(claims.clone());
                let knowledge = decide(self.system, Checks::default().with(Check::Query), self.options, self.control);
                let outcome = self.outcome(Check::Query, &knowledge);
                if matches!(question, Question::Always(_)) { outcome } else { opposite(outcome) }
            }
            Question::Run { formula, atoms, is_existential } => {
                let outcome = self.no_run(formula, atoms);
                if *is_existential { opposite(outcome) } else { outcome }
            }
            Question::Quantified(quantifier, instances) => {
                let (deciding, otherwise) = match quantifier {
                    Quantifier::Forall => (Verdict::Violated, Verdict::Holds),
                    _ => (Verdict::Holds, Verdict::Violated),
                };
                let mut whole = verdict(otherwise, Vec::new());
                for (name, instance) in instances {
                    let mut part = self.answer(instance, built_in);
                    part.states += whole.states;
                    whole.states = part.states;
                    if part.verdict != otherwise {
                        part.notes.insert(0, format!("For {name}."));
                        whole = part;
                        if whole.verdict == deciding || self.control.poll().is_err() {
                            break;
                        }
                    }
                }
                whole
            }
        }
    }

    fn no_run(&self, formula: &syntax::Ltl<usize>, atoms: &[ir::Expr]) -> Outcome {
        let Some(automaton) = Automaton::new(formula).ok().filter(|_| is_searchable(self.system, self.options)) else {
            return unknown(TOO_LARGE);
        };
        let runs = Runs { system: self.system, atoms, simultaneous: self.options.simultaneous };
        let (found, states) = runs.find(&automaton, self.control);
        let outcome = match found {
            Found::None => verdict(Verdict::Holds, Vec::new()),
            Found::Run(witness) => self.replayed(Verdict::Violated, &witness),
            Found::Undefined => unknown("some step divides by zero or never ends; check `terminates` to see it"),
            Found::Limit(limit) => unknown(limit),
        };
        Outcome { states, ..outcome }
    }

    fn replayed(&self, verdict: Verdict, witness: &Witness) -> Outcome {
        match replay(self.system, self.sources, witness) {
            Some(trace) => Outcome { verdict, reason: trace.ending.clone().filter(|_| verdict == Verdict::Error), trace: Some(trace), ..Outcome::default() },
            None if matches!(witness.evidence, Evidence::Cascade) => unknown("`on` rules set each other off more than 1000 times in one step"),
            None => unknown("a run that seemed to break this could not be replayed, which is a bug in Tickproof"),
        }
    }

    fn outcome(&self, check: Check, knowledge: &Knowledge) -> Outcome {
        let open = || match (knowledge.broken.get(&Check::Defined), knowledge.limit) {
            (Some(witness), _) => self.replayed(Verdict::Error, witness),
            (None, Some(limit)) => unknown(limit),
            (None, None) => unknown(format!("neither a proof by induction nor a run that breaks it was found, and {TOO_LARGE}")),
        };
        let mut outcome = match knowledge.broken.get(&check) {
            _ if check == Check::NoRedundantRule => self.redundancy(knowledge).unwrap_or_else(open),
            Some(witness) => self.replayed(Verdict::Violated, witness),
            None if knowledge.holds(check) => verdict(Verdict::Holds, self.grounds(check, knowledge)),
            None => open(),
        };
        if outcome.verdict == Verdict::Holds && check != Check::InRange && knowledge.broken.contains_key(&Check::InRange) {
            outcome.assumptions.push("A run ends where it would write a value out of range.".into());
        }
        Outcome { states: knowledge.states, ..outcome }
    }

    fn grounds(&self, check: Check, knowledge: &Knowledge) -> Vec<String> {
        let space = &self.system.space;
        if matches!(check, Check::Invariants | Check::Complements) && self.system.claims.iter().all(|claim| claim.check != check) {
            return vec!["The file declares none.".into()];
        } else if !knowledge.for_every_tree.has(check) {
            return knowledge.by_induction.has(check).then(|| "Proved by induction, for this tree.".into()).into_iter().collect();
        }
        let name = |kind: &usize| space.spec.kinds[*kind].name.text.as_str();
        let nesting = space.tree.nesting().into_iter().filter(|(_, children)| !children.is_empty());
        let nesting: Vec<_> = nesting.map(|(kind, children)| format!("{} holds {}", name(&kind), children.iter().map(name).collect::<Vec<_>>().join(" and "))).collect();
        (!nesting.is_empty()).then(|| format!("Proved for every tree in which {}.", nesting.join(", and "))).into_iter().collect()
    }

    fn redundancy(&self, knowledge: &Knowledge) -> Option<Outcome> {
        // Where every order ends alike, a rule that is never the only one to fire makes no difference.
        let premises = [Check::InRange, Check::Terminates, Check::Confluent];
        let order_is_irrelevant = premises.iter().all(|&check| knowledge.holds(check));
        let order_matters = premises.iter().any(|check| knowledge.broken.contains_key(check));
        let (mut notes, mut are_all_needed) = (Vec::new(), true);
        for (rule, &(least, most)) in self.system.space.spec.rules.iter().zip(&knowledge.needs) {
            are_all_needed &= least == Need::Essential || least == Need::Accompanied && order_matters;
            let finding = match most {
                Need::Dead => "is dead: it never changes anything",
                Need::Matched => "is implied: whenever it may fire, other enabled rules make the same changes",
                Need::Accompanied if order_is_irrelevant => "is implied: the other rules lead to the same settled states without it",
                _ => continue,
            };
            notes.push(format!("{}: `{}` {finding}.", self.sources.position(rule.span), quote(self.sources, rule.span)));
        }
        if notes.is_empty() { are_all_needed.then(|| verdict(Verdict::Holds, notes)) } else { Some(verdict(Verdict::Violated, notes)) }
    }
}
