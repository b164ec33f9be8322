//! The system line: templates and their instances become processes.

use std::collections::{HashMap, HashSet};

use ir::{Evaluator, Expr, Layout, Range, Storage};
use syntax::{Diagnostic, Name};

use super::declare::contents_place;
use super::frame::Frame;
use super::places::{Leaf, Place};
use super::scope::{Symbol, View};
use super::types::{Qualified, Type, count};
use super::values::{Int, Value};
use super::{Builder, Lowered};
use crate::ast::{self, Declaration};

/// Instances of instances go no deeper.
const MAX_INSTANCE_DEPTH: usize = 100;

/// The processes that one name on the system line makes.
pub(super) struct Family {
    pub first: usize,
    /// The values of its free parameters. The last varies fastest.
    pub parameters: Vec<Range>,
}

pub(super) struct Current<'a> {
    pub name: String,
    pub template: &'a str,
}

#[derive(Default)]
pub(super) struct System<'a> {
    templates: HashMap<&'a str, (&'a Name, &'a Declaration)>,
    /// `None` if it could not be instantiated.
    pub families: HashMap<&'a str, Option<Family>>,
    /// The process and location of each place that carries a label.
    pub labels: HashMap<&'a str, Vec<(usize, usize)>>,
    /// The process being instantiated.
    pub current: Option<Current<'a>>,
    /// The overridden constants that are global, which local ones of the same name leave alone.
    pub global_constants: HashSet<&'a str>,
    /// The priority of each channel that is given one.
    channel_priorities: Option<HashMap<usize, i32>>,
    pub in_query: bool,
    /// Constants decide that the current code never runs.
    pub in_dead_code: bool,
    /// What the current query depends on that symbolic states leave out.
    pub query_obstacle: Option<&'static str>,
}

impl<'a> System<'a> {
    pub fn names_for_queries(&self) -> impl Iterator<Item = &'a str> {
        self.families.keys().chain(self.labels.keys()).copied().filter(|_| self.in_query)
    }
}

fn parameters_of(declaration: &Declaration) -> &[ast::Parameter] {
    match declaration {
        Declaration::Template(template) => &template.parameters,
        Declaration::Instance(instance) => &instance.parameters,
        _ => &[],
    }
}

/// An argument of a template: a variable for a reference, and otherwise an early value.
enum Argument {
    Reference(Place, syntax::Span),
    Value(Value, syntax::Span),
}

impl<'a> Builder<'a> {
    pub(super) fn whole_system(&mut self, model: &'a ast::Model) {
        self.declarations(&model.declarations);
        _ = self.run_start_functions();
        for (priority, group) in model.system.iter().enumerate() {
            for name in group {
                let family = self.family(name, priority as i32).ok();
                if self.system.families.insert(&name.text, family).is_some() {
                    _ = self.fail::<()>(name.span, format!("`{}` is on the system line twice", name.text));
                }
            }
        }
        if let (Some(name), []) = (model.system.iter().flatten().next(), &self.network.processes[..])
            && !self.diagnostics.has_errors()
        {
            _ = self.fail::<()>(name.span, "the system has no process: the range of a parameter is empty");
        }
        if let Some(priorities) = self.system.channel_priorities.take() {
            for (index, channel) in self.network.channels.iter_mut().enumerate() {
                channel.priority = priorities.get(&index).copied().unwrap_or(self.network.internal_priority);
            }
        }
        for (name, _, _) in self.overrides.clone().into_iter().filter(|(_, _, taken)| !taken) {
            let is_taken_later = self.overrides.iter().any(|(other, _, taken)| *other == name && *taken);
            if !is_taken_later {
                let error = Diagnostic::plain(format!("cannot set `{name}`: the model has no such constant number"));
                self.report(error.suggest(name, self.names.constants()));
            }
        }
    }

    pub(super) fn declare_template(&mut self, name: &'a Name, declaration: &'a Declaration) -> Lowered<()> {
        if let Some((earlier, _)) = self.system.templates.insert(&name.text, (name, declaration)) {
            self.declared_twice(name, earlier.span);
        }
        Ok(())
    }

    pub(super) fn channel_priorities(&mut self, groups: &'a [Vec<Option<syntax::Expr>>]) -> Lowered<()> {
        let mut priorities = self.system.channel_priorities.take().unwrap_or_default();
        let is_second = !priorities.is_empty();
        for (priority, item) in
            (0..).zip(groups).flat_map(|(priority, group)| group.iter().map(move |item| (priority, item)))
        {
            let Some(expr) = item else {
                self.network.internal_priority = priority;
                continue;
            };
            if is_second {
                return self.fail(expr.span, "the priorities of channels are declared twice");
            }
            let place = self.fixed_place(expr, |builder| builder.place(expr))?;
            let (&[Leaf::Channels(first)], Some(offset)) = (&place.leaves[..], place.offset.as_constant()) else {
                return self.fail(expr.span, format!("expected a channel, found {}", place.ty.describe()));
            };
            let size = place.ty.leaves()[0].1 as usize;
            priorities.extend((0..size).map(|index| (first + offset as usize * size + index, priority)));
        }
        self.system.channel_priorities = Some(priorities);
        Ok(())
    }

    /// A place whose indices must be constants.
    fn fixed_place(&mut self, expr: &syntax::Expr, find: impl FnOnce(&mut Self) -> Lowered<Place>) -> Lowered<Place> {
        let (place, frame) = self.in_frame(Frame { unrolls: true, ..Frame::default() }, find);
        if frame.facts.reads_state || frame.facts.writes_state.is_some() {
            return self.fail(expr.span, "the indices here must be constants");
        }
        let place = place?;
        Ok(Place { offset: Expr::Constant(self.evaluate(&frame, place.offset.clone(), expr.span)?), ..place })
    }

    fn template_named(&mut self, name: &Name) -> Lowered<&'a Declaration> {
        if let Some((_, declaration)) = self.system.templates.get(name.text.as_str()) {
            return Ok(declaration);
        }
        let error = Diagnostic::error(name.span, format!("unknown template `{}`", name.text));
        Err(self.report(error.suggest(&name.text, self.system.templates.keys())))
    }

    fn family(&mut self, name: &'a Name, priority: i32) -> Lowered<Family> {
        let declaration = self.template_named(name)?;
        let mut family = Family { first: self.network.processes.len(), parameters: Vec::new() };
        for parameter in parameters_of(declaration) {
            let range = match self.resolve_perhaps_empty(&parameter.ty)?.ty {
                Type::Bounded(range) if range != super::types::INT32 => Some(range),
                Type::Bool => Some(Range::BOOLEAN),
                _ => None,
            };
            let Some(range) = range.filter(|_| !parameter.reference && parameter.declarator.dimensions.is_empty())
            else {
                let free = &parameter.declarator.name;
                let error =
                    Diagnostic::error(name.span, format!("`{}` needs an argument for `{}`", name.text, free.text))
                        .label(free.span, "only a value with a range such as `int[0, 3]` can be left open");
                return Err(self.report(error.help(format!("list an instance instead: `P = {}(...);`", name.text))));
            };
            family.parameters.push(range);
        }
        let size = family.parameters.iter().fold(1u64, |size, range| size.saturating_mul(count(*range)));
        self.spend(size.saturating_mul(256), name.span)?;
        for number in 0..size {
            let mut rest = number;
            let mut digit = |range: &Range| {
                let digit = rest % count(*range);
                rest /= count(*range);
                range.min + digit as i64
            };
            let mut values: Vec<_> = family.parameters.iter().rev().map(&mut digit).collect();
            values.reverse();
            let listed: Vec<_> = values.iter().map(i64::to_string).collect();
            let full_name =
                if values.is_empty() { name.text.clone() } else { format!("{}({})", name.text, listed.join(",")) };
            let arguments =
                values.into_iter().map(|value| Argument::Value(Value::Int(Int::constant(value)), name.span));
            let result = self.instantiate(declaration, arguments.collect(), full_name, priority);
            (self.names.view, self.system.current, self.context) = (View::default(), None, String::new());
            result?;
        }
        Ok(family)
    }

    fn instantiate(
        &mut self,
        mut declaration: &'a Declaration,
        mut arguments: Vec<Argument>,
        name: String,
        priority: i32,
    ) -> Lowered<()> {
        for _ in 0..MAX_INSTANCE_DEPTH {
            let Declaration::Instance(instance) = declaration else { break };
            self.names.view = View::default();
            for (parameter, argument) in instance.parameters.iter().zip(arguments) {
                let mut declared = self.parameter_type(parameter)?;
                declared.constant |= !parameter.reference;
                let place = self.bind(parameter, declared, argument)?;
                self.names.view.bindings.push((&parameter.declarator.name.text, Symbol::Place(place)));
            }
            declaration = self.template_named(&instance.template)?;
            arguments = self.arguments(instance, parameters_of(declaration))?;
        }
        let template = match declaration {
            Declaration::Template(template) => template,
            Declaration::Instance(instance) => return self.fail(instance.name.span, "this is an instance of itself"),
            _ => return Ok(()),
        };
        self.context = format!("in template `{}`", template.name.text);
        self.system.current = Some(Current { name: name.clone(), template: &template.name.text });
        self.names.enter_process();
        for (parameter, argument) in template.parameters.iter().zip(arguments) {
            let name = &parameter.declarator.name;
            let place = self.parameter_type(parameter).and_then(|mut declared| {
                declared.constant |= self.hindsight.fixed_parameters.contains(&name.span);
                self.bind(parameter, declared, argument)
            });
            for leaf in place
                .iter()
                .filter(|place| place.writable && !parameter.reference)
                .flat_map(|place| place.leaves.iter())
            {
                match leaf {
                    Leaf::Variable(variable) => _ = self.usage.parameters.insert(*variable, name.span),
                    _ => _ = self.usage.assigned_parameters.insert(name.span),
                }
            }
            self.define(name, place.map(Symbol::Place));
        }
        self.declarations(&template.declarations);
        _ = self.run_start_functions();
        self.automaton(template, name, priority);
        Ok(())
    }

    fn arguments(&mut self, instance: &'a ast::Instance, parameters: &'a [ast::Parameter]) -> Lowered<Vec<Argument>> {
        if matches!(self.system.templates.get(instance.template.text.as_str()), Some((_, Declaration::Chart(_)))) {
            return Ok(Vec::new());
        }
        self.check_arity(&instance.template.text, parameters.len(), instance.arguments.len(), instance.template.span)?;
        let argument = |(expr, parameter): (&'a syntax::Expr, &ast::Parameter)| {
            if parameter.reference && (super::calls::is_place(expr) || !parameter.ty.qualifiers.constant) {
                self.fixed_place(expr, |builder| builder.place(expr)).map(|place| Argument::Reference(place, expr.span))
            } else {
                self.early_value(expr, true).map(|value| Argument::Value(value, expr.span))
            }
        };
        instance.arguments.iter().zip(parameters).map(argument).collect()
    }

    fn bind(&mut self, parameter: &'a ast::Parameter, declared: Qualified, argument: Argument) -> Lowered<Place> {
        let name = &parameter.declarator.name;
        match argument {
            Argument::Reference(place, span) => {
                self.check_reference(&place, &declared, true, span)?;
                Ok(Place { writable: !declared.constant, ty: declared.ty, ..place })
            }
            Argument::Value(value, span) => {
                let mut contents = self.blank_contents(&declared.ty, span)?;
                self.put(&contents_place(&name.text, &declared.ty), value, span, &mut contents)?;
                self.allocate(&Name { text: name.text.clone(), span }, &declared, contents)
            }
        }
    }

    /// Applies the functions that UPPAAL calls before a run to the initial values.
    fn run_start_functions(&mut self) -> Lowered<()> {
        for name in ["__ON_CONSTRUCT__", "__ON_BEGIN__"] {
            let own = self
                .names
                .view
                .process
                .map_or_else(|| self.lookup(name), |process| self.names.in_process(process, name));
            let Some(Symbol::Function(function)) = own else { continue };
            let span = self.code.declared_at(function);
            let (result, frame) = self.in_frame(Frame::default(), |builder| builder.call_function(function, &[], span));
            result?;
            self.depend_on(&frame);
            let call = self.seal(&frame, Expr::FALSE);
            let layout = Layout::new(&self.network.program);
            let (mut evaluator, mut state) =
                (Evaluator::new(&self.network.program, &layout), layout.initial().to_vec());
            let (result, sets_clocks) = (evaluator.value(&call, &mut state), !evaluator.events().is_empty());
            match result {
                Err(fault) if frame.facts.continuous.is_none() => return self.fail(span, self.describe_fault(fault)),
                _ if sets_clocks => self.obstruct(span, "clocks that are set before the run"),
                _ => {}
            }
            for &id in &frame.facts.written {
                let variable = &mut self.network.program.variables[id.index()];
                for (index, value) in
                    variable.initial.iter_mut().enumerate().filter(|_| variable.storage == Storage::State)
                {
                    *value = layout.get(&state, id, index);
                }
            }
        }
        Ok(())
    }
}
