//! Feature models, in the formats that people keep them in.

mod dimacs;
mod featureide;
mod formula;
mod guidsl;
mod kconfig;
mod uvl;

use std::collections::HashMap;
use std::path::Path;

pub use formula::Formula;
use outcome::Group;
use syntax::{Diagnostic, Result, Span};

use crate::Files;

/// Diagrams recurse once per feature.
const MAX_FEATURES: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Feature {
    pub name: String,
    /// It comes earlier.
    pub parent: Option<usize>,
    pub group: Group,
    /// It has no code of its own.
    pub is_abstract: bool,
    pub span: Span,
}

/// A Kconfig symbol that is a number or a string: its name, and its defaults, of which the first that applies counts.
pub type Setting = (String, Vec<(Formula, String)>);

#[derive(Clone, Debug, Default)]
pub struct FeatureModel {
    pub features: Vec<Feature>,
    /// Those of the tree too.
    pub constraints: Vec<(Span, Formula)>,
    pub settings: Vec<Setting>,
    by_name: HashMap<String, usize>,
}

impl FeatureModel {
    /// The file's name tells its format.
    pub fn read(path: &Path, files: &mut dyn Files) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let source = files.read(path)?;
        let text = &files.sources().get(source).text;
        let model = match name.rsplit('.').next() {
            Some("uvl") => uvl::read(source, text),
            Some("xml") => featureide::read(source, text),
            Some("dimacs" | "cnf") => dimacs::read(source, text),
            Some("m") => guidsl::read(source, text),
            _ if name.contains("kconfig") || name == "config.in" => kconfig::read(path, source, files),
            _ => Err(Diagnostic::plain(format!(
                "cannot tell from its name what kind of feature model {} is",
                path.display()
            ))
            .help("the name must end in .uvl, .xml, .dimacs, .cnf or .m, or contain `Kconfig`")),
        }?;
        if model.features.is_empty() {
            return Err(Diagnostic::error(Span::new(source, 0..0), "this model has no features"));
        }
        Ok(model)
    }

    pub fn find(&self, name: &str, span: Span) -> Result<usize> {
        self.by_name.get(name).copied().ok_or_else(|| {
            Diagnostic::error(span, format!("the model has no feature `{name}`")).suggest(name, self.by_name.keys())
        })
    }

    pub(crate) fn add(&mut self, name: &str, span: Span, parent: Option<usize>, is_abstract: bool) -> Result<usize> {
        if let Some(&earlier) = self.by_name.get(name) {
            let error = Diagnostic::error(span, format!("there are two features `{name}`"));
            return Err(error.label(self.features[earlier].span, "the other is here"));
        } else if self.features.len() == MAX_FEATURES {
            return Err(Diagnostic::error(span, format!("a model can have at most {MAX_FEATURES} features")));
        }
        self.by_name.insert(name.into(), self.features.len());
        self.features.push(Feature { name: name.into(), parent, group: Group::Optional, is_abstract, span });
        Ok(self.features.len() - 1)
    }

    fn require(&mut self, root: usize) {
        self.features[root].group = Group::Mandatory;
        self.constraints.push((self.features[root].span, Formula::Feature(root)));
    }

    /// A child needs its parent, and the parent needs from `least` to `most` of these children.
    fn group(&mut self, parent: usize, children: &[usize], (least, most): (usize, usize), span: Span) {
        let group = match least {
            _ if least >= children.len() => Group::Mandatory,
            0 => Group::Optional,
            _ if most == 1 => Group::Alternative,
            _ => Group::Or,
        };
        let (parent, members) = (Formula::Feature(parent), children.iter().map(|&child| Formula::Feature(child)));
        for (&child, member) in children.iter().zip(members.clone()) {
            self.features[child].group = group;
            self.constraints.push((self.features[child].span, member.implies(&parent)));
        }
        if !children.is_empty() {
            self.constraints.push((span, parent.implies(&Formula::Count(least, most, members.collect()))));
        }
    }

    fn child(&mut self, parent: usize, child: usize, is_mandatory: bool) {
        self.group(parent, &[child], (is_mandatory.into(), 1), self.features[child].span);
    }
}

/// The range of each line, without its end.
fn lines(text: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
    text.split_inclusive(['\n', '\r']).scan(0, |start, line| {
        let range = *start..*start + line.trim_end_matches(['\n', '\r']).len();
        *start += line.len();
        Some(range)
    })
}
