//! JUnit XML: a suite per check, and a case per property.

use std::io::{self, Write};

use outcome::{Outcome, Verdict};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::{Report, place_of, text, title};

/// XML has no way to write these.
fn legal(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// A property without an answer is an error, so that it cannot pass for a success.
fn element(outcome: &Outcome) -> Option<&'static str> {
    match outcome.verdict {
        _ if outcome.is_waived() => Some("skipped"),
        Verdict::Holds => None,
        Verdict::Violated => Some("failure"),
        Verdict::Error | Verdict::Unknown => Some("error"),
        Verdict::Unsupported => Some("skipped"),
    }
}

fn totals(name: &str, results: &[&Outcome]) -> Vec<(&'static str, String)> {
    let count = |name| results.iter().filter(|outcome| element(outcome) == Some(name)).count().to_string();
    vec![
        ("name", legal(name)),
        ("tests", results.len().to_string()),
        ("failures", count("failure")),
        ("errors", count("error")),
        ("skipped", count("skipped")),
        ("time", format!("{:.3}", results.iter().map(|outcome| outcome.seconds).sum::<f64>())),
    ]
}

fn borrowed<'a>(attributes: &'a [(&'a str, String)]) -> impl Iterator<Item = (&'a str, &'a str)> {
    attributes.iter().map(|(name, value)| (*name, value.as_str()))
}

impl Report {
    pub fn write_junit(&self, out: impl Write) -> io::Result<()> {
        let mut writer = Writer::new_with_indent(out, b' ', 2);
        writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        let all = totals("tickproof", &Vec::from_iter(&self.results));
        writer.create_element("testsuites").with_attributes(borrowed(&all)).write_inner_content(|writer| {
            self.checks.iter().try_for_each(|check| {
                let name = if check.name.is_empty() { &check.file } else { &check.name };
                let results: Vec<_> = self.results.iter().filter(|outcome| outcome.check() == check.name).collect();
                let totals = totals(name, &results);
                let suite = writer.create_element("testsuite").with_attributes(borrowed(&totals));
                suite.write_inner_content(|writer| {
                    results.iter().try_for_each(|outcome| self.write_case(writer, name, outcome))
                })?;
                Ok(())
            })
        })?;
        writeln!(writer.get_mut())
    }

    fn write_case(&self, writer: &mut Writer<impl Write>, suite: &str, outcome: &Outcome) -> io::Result<()> {
        let mut attributes = vec![
            ("name", legal(&title(outcome))),
            ("classname", legal(suite)),
            ("time", format!("{:.3}", outcome.seconds)),
        ];
        if let Some(place) = place_of(outcome) {
            attributes.extend([
                ("file", legal(&self.folder.join(&place.file).to_string_lossy())),
                ("line", place.line.to_string()),
            ]);
        }
        let mut coloured = Vec::new();
        text::write_outcome(&mut coloured, outcome, None)?;
        let details = legal(&anstream::adapter::strip_str(&String::from_utf8_lossy(&coloured)).to_string());
        writer.create_element("testcase").with_attributes(borrowed(&attributes)).write_inner_content(|writer| {
            let inner = match element(outcome) {
                None => writer.create_element("system-out"),
                Some("skipped") => {
                    writer.create_element("skipped").with_attribute(("message", &*legal(&text::gist(outcome))))
                }
                Some(name) => writer
                    .create_element(name)
                    .with_attributes([("message", &*legal(&text::gist(outcome))), ("type", outcome.verdict.name())]),
            };
            inner.write_text_content(BytesText::new(&details)).map(drop)
        })?;
        Ok(())
    }
}
