//! What `tickproof.toml` says.

use std::path::Path;

use clap::Parser;
use serde::Deserialize;
use syntax::{Diagnostic, Diagnostics, SourceId, Sources, Span};
use toml::Spanned;

use crate::Request;
use crate::cli::limits::Limits;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default)]
    check: Vec<WrittenCheck>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenCheck {
    name: Option<String>,
    file: Spanned<String>,
    queries: Option<String>,
    options: Option<Spanned<Words>>,
    #[serde(default)]
    only_listed: bool,
    #[serde(default)]
    property: Vec<Property>,
    #[serde(default)]
    waive: Vec<Waiver>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
pub enum Words {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Property {
    pub formula: String,
    pub name: Option<String>,
    #[serde(alias = "requirement")]
    requirements: Option<Words>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    /// Its formula or its name.
    pub property: Spanned<String>,
    pub finding: Option<String>,
    pub reason: Spanned<String>,
}

/// What may follow `tickproof check` in an entry.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Options {
    #[command(flatten)]
    request: Request,
    #[command(flatten)]
    limits: Limits,
}

/// One of a project's checks.
pub struct Entry {
    pub name: String,
    /// What follows `tickproof check`.
    pub words: Vec<String>,
    pub request: Request,
    pub limits: Limits,
    pub only_listed: bool,
    pub properties: Vec<Property>,
    pub waivers: Vec<Waiver>,
}

impl Property {
    pub fn requirements(&self) -> Vec<String> {
        match &self.requirements {
            None => Vec::new(),
            Some(Words::One(one)) => vec![one.clone()],
            Some(Words::Several(several)) => several.clone(),
        }
    }
}

pub fn parse(sources: &Sources, source: SourceId) -> Result<Vec<Entry>, Diagnostics> {
    let text = &sources.get(source).text;
    let written: Written = toml::from_str(text)
        .map_err(|error| Diagnostic::error(Span::new(source, error.span().unwrap_or(0..0)), error.message().trim()))?;
    let (mut entries, mut diagnostics) = (Vec::<Entry>::new(), Diagnostics::default());
    if written.check.is_empty() {
        diagnostics.push(
            Diagnostic::error(Span::new(source, 0..0), "the project lists no check")
                .help("add a `[[check]]` with its `file`"),
        );
    }
    for check in written.check {
        let span = Span::new(source, check.file.span());
        for waiver in check.waive.iter().filter(|waiver| waiver.reason.get_ref().trim().is_empty()) {
            diagnostics.push(Diagnostic::error(Span::new(source, waiver.reason.span()), "a waiver needs a reason"));
        }
        let Some(entry) = diagnostics.keep(entry(check, source)) else { continue };
        if entries.iter().any(|earlier| earlier.name == entry.name) {
            let error = Diagnostic::error(span, format!("two checks are called `{}`", entry.name));
            diagnostics.push(error.help("give each a `name` of its own"));
        }
        entries.push(entry);
    }
    diagnostics.finish(entries)
}

fn entry(check: WrittenCheck, source: SourceId) -> syntax::Result<Entry> {
    let span = Span::new(source, check.options.as_ref().map_or(check.file.span(), Spanned::span));
    let at_file = |message: &str| Diagnostic::error(Span::new(source, check.file.span()), message);
    if super::is_project(Path::new(check.file.get_ref())) {
        return Err(at_file("a project cannot list another"));
    } else if check.only_listed && check.property.is_empty() {
        return Err(at_file("`only_listed` is set, but no `[[check.property]]` follows"));
    }
    let options = match check.options.map(Spanned::into_inner) {
        None => Vec::new(),
        Some(Words::One(line)) => {
            shlex::split(&line).ok_or_else(|| Diagnostic::error(span, "a quote is never closed"))?
        }
        Some(Words::Several(words)) => words,
    };
    let file = check.file.into_inner();
    let operand = |path: String| if path.starts_with('-') { format!("./{path}") } else { path };
    let words: Vec<_> = [file.clone()].into_iter().chain(check.queries).map(operand).chain(options).collect();
    let Options { request, limits } = Options::try_parse_from(&words).map_err(|error| {
        let text = error.to_string();
        let mut lines =
            text.lines().map(str::trim).take_while(|line| !line.starts_with("Usage:")).filter(|line| !line.is_empty());
        let error = Diagnostic::error(span, lines.next().unwrap_or("").trim_start_matches("error: "));
        lines
            .filter(|line| line.contains("similar") || line.contains("possible"))
            .fold(error, |error, line| error.help(line.trim_start_matches("tip: ")))
    })?;
    let name = check.name.filter(|name| !name.is_empty()).unwrap_or(file);
    Ok(Entry {
        name,
        words,
        request,
        limits,
        only_listed: check.only_listed,
        properties: check.property,
        waivers: check.waive,
    })
}
