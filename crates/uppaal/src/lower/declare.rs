//! Declarations outside functions.

use ir::{Range, Storage};
use syntax::{Diagnostic, Name, Span};

use super::places::{Leaf, Place};
use super::scope::Symbol;
use super::types::{Qualified, Type, count};
use super::values::{Int, Value};
use super::{Builder, Lowered};
use crate::ast::{self, Declaration, Initialiser};

/// Zones grow with the square of this.
const MAX_CLOCKS: usize = 4096;

/// For each leaf, the value of each element, if one is given.
pub(super) type Contents = Vec<Vec<Option<Value>>>;

impl<'a> Builder<'a> {
    pub(super) fn declarations(&mut self, declarations: &'a [Declaration]) {
        for declaration in declarations {
            let is_global = self.names.view.process.is_none();
            // Each mistake is reported where it is found, and the next declaration is looked at all the same.
            _ = match declaration {
                Declaration::Variables(variables) => {
                    let base = self.resolve(&variables.ty);
                    self.each_declarator(base, variables, Self::variable)
                }
                Declaration::Typedef(names) => self.typedef(names),
                Declaration::Function(function) => {
                    self.declare_function(function);
                    Ok(())
                }
                Declaration::Unsupported(span, what) => {
                    self.obstruct(*span, what);
                    Ok(())
                }
                Declaration::ChannelPriority(groups) => self.channel_priorities(groups),
                Declaration::Template(ast::Template { name, .. })
                | Declaration::Instance(ast::Instance { name, .. })
                | Declaration::Chart(name) => match is_global {
                    true => self.declare_template(name, declaration),
                    false => self.fail(name.span, "a template cannot be declared or instantiated inside another"),
                },
            };
        }
    }

    pub(super) fn each_declarator(
        &mut self,
        base: Lowered<Qualified>,
        variables: &'a ast::Variables,
        declare: fn(&mut Self, Qualified, &'a ast::Declarator) -> Lowered<Symbol>,
    ) -> Lowered<()> {
        let mut result = Ok(());
        for declarator in &variables.declarators {
            let ty = base.clone().and_then(|base| self.declared_type(base, declarator));
            let symbol = ty.and_then(|ty| declare(self, ty, declarator));
            result = result.and(symbol.as_ref().map(drop).map_err(|reported| *reported));
            self.define(&declarator.name, symbol);
        }
        result
    }

    pub(super) fn declared_type(&mut self, base: Qualified, declarator: &'a ast::Declarator) -> Lowered<Qualified> {
        Ok(Qualified { ty: self.with_dimensions(base.ty, &declarator.dimensions, declarator.name.span)?, ..base })
    }

    pub(super) fn typedef(&mut self, names: &'a ast::Variables) -> Lowered<()> {
        let base = self.resolve_perhaps_empty(&names.ty);
        self.each_declarator(base, names, |_, ty, _| Ok(Symbol::Type(ty)))
    }

    fn variable(&mut self, declared: Qualified, declarator: &'a ast::Declarator) -> Lowered<Symbol> {
        let name = &declarator.name;
        let mut contents = self.blank_contents(&declared.ty, name.span)?;
        let whole = contents_place(&name.text, &declared.ty);
        match (self.overridden(&declared, name), &declarator.initialiser) {
            (Some(value), _) => contents[0][0] = Some(Value::Int(Int::constant(value))),
            (None, Some(initialiser)) => self.gather(whole, initialiser, !declared.constant, &mut contents)?,
            (None, None) if declared.constant => return self.fail(name.span, "a constant needs a value"),
            (None, None) => {}
        }
        self.allocate(name, &declared, contents).map(Symbol::Place)
    }

    fn overridden(&mut self, declared: &Qualified, name: &Name) -> Option<i64> {
        let template = self.system.current.as_ref().map(|current| current.template);
        let names_it = |given: &str| match given.split_once('.') {
            Some((owner, local)) => Some(owner) == template && local == name.text,
            None => given == name.text && (template.is_none() || !self.system.global_constants.contains(given)),
        };
        let can_be_set = declared.constant && (declared.ty.range().is_some() || declared.ty == Type::Double);
        let (given, value, taken) = self.overrides.iter_mut().rfind(|(given, ..)| can_be_set && names_it(given))?;
        *taken = true;
        if template.is_none() {
            self.system.global_constants.insert(given);
        }
        Some(*value)
    }

    pub(super) fn blank_contents(&mut self, ty: &Type, span: Span) -> Lowered<Contents> {
        let leaves = ty.leaves();
        self.spend(leaves.iter().fold(0, |total: u64, (_, size)| total.saturating_add(size.saturating_mul(16))), span)?;
        Ok(leaves.iter().map(|&(_, size)| vec![None; size as usize]).collect())
    }

    /// The elements or fields of a place, which must be as many as a list has items.
    pub(super) fn parts(&mut self, place: Place, items: usize, span: Span) -> Lowered<Vec<Place>> {
        match &place.ty {
            Type::Array(_, indices) if count(*indices) == items as u64 => (indices.min..=indices.max)
                .map(|index| self.element(place.clone(), Int::constant(index), span))
                .collect(),
            Type::Struct(fields) if fields.len() == items => {
                fields.iter().map(|(text, _)| self.field(place.clone(), &Name { text: text.clone(), span })).collect()
            }
            ty => self.fail(span, format!("expected {}, found a list of {items}", ty.describe())),
        }
    }

    fn gather(
        &mut self,
        part: Place,
        initialiser: &'a Initialiser,
        initial: bool,
        contents: &mut Contents,
    ) -> Lowered<()> {
        match initialiser {
            Initialiser::List(span, items) => {
                let parts = self.parts(part, items.len(), *span)?;
                parts.into_iter().zip(items).try_for_each(|(part, item)| self.gather(part, item, initial, contents))
            }
            Initialiser::Value(expr) => {
                let value = self.early_value(expr, initial)?;
                self.put(&part, value, expr.span, contents)
            }
            Initialiser::Fill(expr) => {
                let value = self.early_value(expr, initial)?;
                contents.iter_mut().for_each(|leaf| leaf.fill(Some(value.clone())));
                Ok(())
            }
        }
    }

    /// Puts an early value into the part of the contents that a part of a [`contents_place`] stands for.
    pub(super) fn put(&mut self, part: &Place, value: Value, span: Span, contents: &mut Contents) -> Lowered<()> {
        match (value, &part.leaves[0], part.offset.as_constant()) {
            (Value::Aggregate(source), ..) if source.ty.same_shape(&part.ty) => {
                for (position, leaf) in part.ty.leaves().into_iter().enumerate() {
                    for index in 0..leaf.1 as i64 {
                        let value = self.read(source.scalar(position, leaf, index.into()));
                        self.put(&part.scalar(position, leaf, index.into()), value, span, contents)?;
                    }
                }
                Ok(())
            }
            (value, &Leaf::Constant(position), Some(offset)) if !part.ty.is_aggregate() => {
                let value = match &part.ty {
                    Type::Double | Type::Clock | Type::HybridClock => Value::Real(self.expect_real(value, span)?),
                    Type::String if matches!(value, Value::String) => value,
                    _ if let Value::Real(None) = value => {
                        return self.fail(span, "expected an integer, found a double");
                    }
                    ty if ty.range().is_some() => Value::Int(self.converted(value, ty, span)?),
                    ty => return self.fail(span, format!("expected {}, found {}", ty.describe(), value.describe())),
                };
                contents[position as usize][offset as usize] = Some(value);
                Ok(())
            }
            (value, ..) => self.fail(span, format!("expected {}, found {}", part.ty.describe(), value.describe())),
        }
    }

    /// Adds the variables, clocks and channels of one declaration to the network.
    pub(super) fn allocate(&mut self, name: &Name, declared: &Qualified, contents: Contents) -> Lowered<Place> {
        let full_name = match &self.system.current {
            Some(current) => format!("{}.{}", current.name, name.text),
            None => name.text.clone(),
        };
        let ty = &declared.ty;
        let mut names = if declared.constant { Vec::new() } else { ty.names(vec![full_name.clone()]) }.into_iter();
        let mut leaves = Vec::new();
        for ((leaf, _), values) in ty.leaves().into_iter().zip(contents) {
            let names = names.next().unwrap_or_default();
            let reals =
                || values.iter().map(|value| if let Some(Value::Real(real)) = value { *real } else { Some(0.0) });
            leaves.push(match *leaf {
                Type::Int | Type::Bounded(_) | Type::Bool => {
                    let initial = self.initial_values(name, leaf.range().unwrap_or(Range::BOOLEAN), &values)?;
                    self.integers(&full_name, declared, leaf, initial, names)
                }
                Type::Clock if !self.hindsight.continuous_clocks.contains(&name.span) => {
                    if reals().any(|real| real != Some(0.0)) {
                        self.usage.continuous_clocks.insert(name.span);
                    }
                    self.clocks(names, name.span)?
                }
                Type::Channel { urgent, broadcast } => {
                    let first = self.network.channels.len();
                    let channel = |name| timed::Channel { name, urgent, broadcast, priority: 0 };
                    self.network.channels.extend(names.into_iter().map(channel));
                    Leaf::Channels(first)
                }
                Type::Double if declared.constant => reals()
                    .map(|real| real.map(f64::to_bits))
                    .collect::<Option<_>>()
                    .map_or(Leaf::Ignored, Leaf::Doubles),
                Type::Void => return self.fail(name.span, "a variable cannot be `void`"),
                Type::String => Leaf::Ignored,
                _ => {
                    self.ignored.push(format!("`{full_name}`"));
                    Leaf::Ignored
                }
            });
        }
        Ok(Place::new(&name.text, ty.clone(), leaves, !declared.constant))
    }

    fn initial_values(&mut self, name: &Name, range: Range, values: &[Option<Value>]) -> Lowered<Vec<i64>> {
        let Range { min, max } = range;
        let mut initial = Vec::with_capacity(values.len());
        for value in values {
            let given = if let Some(Value::Int(int)) = value { int.expr.as_constant() } else { None };
            let value = given.unwrap_or(0.clamp(min, max));
            if !range.contains(value) {
                return self
                    .fail(name.span, format!("{value} is outside the range of `{}`, {min} to {max}", name.text));
            }
            if given.is_none() && value != 0 {
                let message = format!("`{}` has no initial value and cannot be 0, so it starts at {value}", name.text);
                self.report(Diagnostic::warning(name.span, message));
            }
            initial.push(value);
        }
        Ok(initial)
    }

    fn integers(
        &mut self,
        name: &str,
        declared: &Qualified,
        leaf: &Type,
        initial: Vec<i64>,
        names: Vec<String>,
    ) -> Leaf {
        if declared.constant && !declared.ty.is_aggregate() {
            return Leaf::Constant(initial[0]);
        }
        let held = initial.iter().map(|&value| Range::single(value)).reduce(Range::join);
        let (storage, range) =
            if declared.constant { (Storage::Constant, held) } else { (Storage::State, leaf.range()) };
        let name = match &names[..] {
            [only] => only.clone(),
            [first, ..] if !first.ends_with(']') => format!("{name}[].{}", first.rsplit('.').next().unwrap_or(first)),
            _ => name.to_string(),
        };
        let variable = ir::Variable { name, storage, range: range.unwrap_or(Range::FULL), initial };
        let variable = self.network.program.add_variable(variable);
        if !declared.constant {
            self.network.shown.push(timed::Shown { variable, names, boolean: *leaf == Type::Bool });
            self.network.meta.extend(declared.meta.then_some(variable));
        }
        Leaf::Variable(variable)
    }

    fn clocks(&mut self, names: Vec<String>, declaration: Span) -> Lowered<Leaf> {
        let first = self.network.clocks.len();
        if first + names.len() > MAX_CLOCKS {
            return self.fail(declaration, format!("a model has at most {MAX_CLOCKS} clocks"));
        }
        self.network.clocks.extend(names);
        self.usage.clocks.resize(self.network.clocks.len(), declaration);
        Ok(Leaf::Clocks(first))
    }
}

/// A place whose leaves are their own positions, so that its parts tell where they lie in [`Contents`].
pub(super) fn contents_place(name: &str, ty: &Type) -> Place {
    let leaves: Vec<_> = (0..ty.leaves().len() as i64).map(Leaf::Constant).collect();
    Place::new(name, ty.clone(), leaves, false)
}
