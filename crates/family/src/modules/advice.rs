//! Weaving a specification's events round the outermost definitions of their functions.

use syntax::Span;

use super::fragment::Kind;
use super::function::Function;
use super::spec::{Binding, Event, Spec};
use super::writer::Writer;

/// What `fail` calls.
pub const FAIL: &str = "__automaton_fail";
/// Each file with events repeats the specification's definitions, and the linker keeps one.
const SHARED: &str = "__attribute__((weak))";

fn spelt(ty: &[String]) -> String {
    ty.join(" ")
}

fn parameter((name, ty): &Binding) -> Option<String> {
    let has_brackets = ty.iter().any(|token| token == "(" || token == "[");
    name.as_ref().map(|name| {
        if has_brackets { format!("__typeof__({}) {name}", spelt(ty)) } else { format!("{} {name}", spelt(ty)) }
    })
}

fn list(items: impl Iterator<Item = String>, if_empty: &str) -> String {
    Some(items.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty()).unwrap_or(if_empty.into())
}

impl Spec {
    /// `advised` are a file's functions with events, each with the name of its last definition.
    pub(super) fn weave(&self, writer: &mut Writer<'_>, advised: &[(&Function, String)]) {
        writer.text += &format!("\n/* automaton {} */\n", self.name);
        writer.copy(Span::new(self.span.source, self.preamble.clone()));
        writer.at(self.span, &format!("{SHARED} void {FAIL}(void) {{ __builtin_abort(); }}"));
        if !self.states.is_empty() {
            let states = list(self.states.iter().map(|state| self.member(state)), "");
            writer.at(self.span, &format!("enum {0} {{ {states} }}; {SHARED} enum {0} {0};", self.member("state")));
        }
        for element in &self.introduction {
            let text = writer.sources.snippet(element.span);
            let is_definition = matches!(element.kind, Kind::Function(_))
                || !element.names.is_empty()
                    && element.key.as_ref().is_some_and(|key| !key.starts_with("typedef") && !key.ends_with('}'));
            writer.at(
                element.span,
                &if is_definition {
                    format!("{SHARED} {}", text.strip_prefix("static ").unwrap_or(text))
                } else {
                    text.into()
                },
            );
        }
        for (function, inner) in advised {
            let events: Vec<_> =
                self.events.iter().zip(1..).filter(|(event, _)| event.function == function.name).collect();
            events.iter().for_each(|&(event, number)| self.action(writer, event, number));
            self.wrapper(writer, function, inner, &events);
        }
    }

    fn member(&self, name: &str) -> String {
        format!("{}__{name}", self.name)
    }

    fn action(&self, writer: &mut Writer<'_>, event: &Event, number: usize) {
        let (function, types) = (&event.function, list(event.parameters.iter().map(|(_, ty)| spelt(ty)), "void"));
        let is_same =
            format!("__builtin_types_compatible_p(__typeof__({function}), {} ({types}))", spelt(&event.result.1));
        let parameters = list(event.parameters.iter().chain([&event.result]).filter_map(parameter), "void");
        writer.generated(
            event.span,
            [
                format!("_Static_assert({is_same}, \"{function} has other types\");"),
                format!("static void {}({parameters}) {{", self.member(&format!("event{number}"))),
            ],
        );
        if let Some(guard) = event.guard {
            writer.at(guard, &format!("    if {}", writer.sources.snippet(guard)));
        }
        let edits = event.statements.iter().map(|(span, target)| {
            (
                span.range(),
                target
                    .as_ref()
                    .map_or(format!("{FAIL}()"), |state| format!("{} = {}", self.member("state"), self.member(state))),
            )
        });
        writer.at(event.body, &format!("    {}\n}}", writer.edited(event.body, edits.collect())));
    }

    /// One call fires the events of the state that it began in.
    fn wrapper(&self, writer: &mut Writer<'_>, function: &Function, inner: &str, events: &[(&Event, usize)]) {
        let (began, result) = (self.member("began"), self.member("result"));
        writer.at(function.start(), &writer.header(function, &function.name));
        let remembers = events.iter().any(|(event, _)| event.state.is_some());
        writer.at(
            function.start(),
            &if remembers { format!("{{   int {began} = {};", self.member("state")) } else { "{".into() },
        );
        let fire = |writer: &mut Writer<'_>, is_before: bool| {
            for (event, number) in events.iter().filter(|(event, _)| event.is_before == is_before) {
                let values = function.parameters.iter().map(|(name, _)| name).chain([&result]);
                let bound =
                    event.parameters.iter().chain([&event.result]).zip(values).filter(|((name, _), _)| name.is_some());
                let test = event
                    .state
                    .as_ref()
                    .map_or(String::new(), |state| format!("if ({began} == {}) ", self.member(state)));
                let call = format!(
                    "{}({});",
                    self.member(&format!("event{number}")),
                    list(bound.map(|(_, value)| value.clone()), "")
                );
                writer.at(event.span, &format!("    {test}{call}"));
            }
        };
        fire(writer, true);
        let call = format!("{inner}({})", function.arguments());
        writer.at(
            function.start(),
            &if function.is_void() {
                format!("    {call};")
            } else {
                format!("    __typeof__({call}) {result} = {call};")
            },
        );
        fire(writer, false);
        writer.at(function.start(), &if function.is_void() { "}".into() } else { format!("    return {result};\n}}") });
    }
}
