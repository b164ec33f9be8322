//! Text-format declarations as an `.xml` file that UPPAAL's editor shows legibly.
//!
//! A template's locations stand in a column, in the order declared. Each edge has a row of its own, for its labels, in
//! the space below its source; so no label ever overlaps another.

use std::fmt::Write;

use syntax::{SourceId, Sources, Span};
use timed::Urgency;

use crate::ast::{Declaration, Edge, Model, Template, TemplateSpans};

const LINE: i32 = 17;
/// From the column of locations to the labels.
const INDENT: i32 = 68;

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub(crate) fn xml(sources: &Sources, parts: &[SourceId], model: &Model, queries: &[(String, String)]) -> String {
    let templates = model.declarations.iter().filter_map(|declaration| match declaration {
        Declaration::Template(template) => Some((template, template.spans?)),
        _ => None,
    });
    let mut globals = String::new();
    for &part in parts {
        let (text, mut from) = (&sources.get(part).text, 0);
        for (_, spans) in templates.clone().filter(|(_, spans)| spans.whole.source == part) {
            globals += &text[from..spans.whole.range().start];
            from = spans.whole.range().end;
        }
        globals += text[from..].trim_end();
        globals += "\n\n";
    }
    let mut out = format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<nta>\n<declaration>{}</declaration>\n",
        escaped(&globals)
    );
    let mut first_id = 0;
    for (template, spans) in templates.clone() {
        Writer { sources, out: &mut out, first_id }.template(template, spans).expect("a string takes any text");
        first_id += template.locations.len();
    }
    let names: Vec<&str> = templates.map(|(template, _)| &template.name.text[..]).collect();
    out += &format!("<system>system {};</system>\n<queries>\n", names.join(",\n    "));
    for (formula, comment) in queries {
        out +=
            &format!("<query><formula>{}</formula><comment>{}</comment></query>\n", escaped(formula), escaped(comment));
    }
    out + "</queries>\n</nta>\n"
}

struct Writer<'w> {
    sources: &'w Sources,
    out: &'w mut String,
    first_id: usize,
}

impl Writer<'_> {
    fn text(&self, span: Span) -> String {
        self.sources.snippet(span).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn labels(&self, edge: &Edge) -> Vec<(&'static str, String)> {
        let select: Vec<String> =
            edge.select.iter().map(|(name, ty)| format!("{} : {}", name.text, self.text(ty.span))).collect();
        let labels = [
            ("select", select.join(", ")),
            ("guard", edge.guard.text.clone()),
            ("synchronisation", edge.sync.text.clone()),
            ("assignment", edge.update.text.clone()),
        ];
        labels.into_iter().filter(|(_, text)| !text.is_empty()).collect()
    }

    fn label(&mut self, kind: &str, (x, y): (i32, i32), text: &str) -> std::fmt::Result {
        write!(self.out, "<label kind=\"{kind}\" x=\"{x}\" y=\"{y}\">{}</label>", escaped(text))
    }

    fn template(&mut self, template: &Template, spans: TemplateSpans) -> std::fmt::Result {
        let parameters = self.text(spans.parameters);
        let parameters = parameters.strip_prefix('(').and_then(|inside| inside.strip_suffix(')')).unwrap_or_default();
        writeln!(self.out, "<template>\n<name>{}</name>", escaped(&template.name.text))?;
        writeln!(self.out, "<parameter>{}</parameter>", escaped(parameters))?;
        writeln!(self.out, "<declaration>{}</declaration>", escaped(self.sources.snippet(spans.declarations).trim()))?;

        let (mut tops, mut rows, mut y) = (Vec::new(), vec![0; template.edges.len()], 0);
        for (index, location) in template.locations.iter().enumerate() {
            tops.push(y);
            write!(self.out, "<location id=\"id{}\" x=\"0\" y=\"{y}\">", self.first_id + index)?;
            write!(self.out, "<name x=\"{LINE}\" y=\"{}\">{}</name>", y - 2 * LINE, escaped(&location.name.text))?;
            if let Some((first, last)) = location.invariant.first().zip(location.invariant.last()) {
                self.label("invariant", (LINE + LINE / 2, y - LINE), &self.text(first.span.to(last.span)))?;
            }
            let urgency = [(Urgency::Urgent, "<urgent/>"), (Urgency::Committed, "<committed/>")];
            writeln!(
                self.out,
                "{}</location>",
                urgency.iter().find(|own| own.0 == location.urgency).map_or("", |own| own.1)
            )?;
            y += LINE;
            for (row, edge) in rows.iter_mut().zip(&template.edges).filter(|(_, edge)| edge.source == index) {
                *row = y;
                y += LINE * (self.labels(edge).len().max(1) as i32 + 1);
            }
            y += 3 * LINE;
        }
        writeln!(self.out, "<init ref=\"id{}\"/>", self.first_id + template.initial[0])?;

        let mut detours = 0;
        for (edge, row) in template.edges.iter().zip(rows) {
            let (source, target) = (self.first_id + edge.source, self.first_id + edge.target);
            write!(self.out, "<transition><source ref=\"id{source}\"/><target ref=\"id{target}\"/>")?;
            let labels = self.labels(edge);
            for (line, (kind, text)) in (0..).zip(&labels) {
                self.label(kind, (INDENT + LINE / 2, row + line * LINE), text)?;
            }
            let bottom = row + LINE * labels.len().max(1) as i32;
            let mut nails = vec![(INDENT, row), (INDENT, bottom)];
            // Only an edge to the next location, or a loop, can go straight there without crossing one.
            if !(source..=source + 1).contains(&target) {
                detours += 1;
                nails.extend([bottom, tops[edge.target]].map(|y| (-LINE * (1 + detours), y)));
            }
            nails.iter().try_for_each(|(x, y)| write!(self.out, "<nail x=\"{x}\" y=\"{y}\"/>"))?;
            writeln!(self.out, "</transition>")?;
        }
        writeln!(self.out, "</template>")
    }
}
