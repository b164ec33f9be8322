//! Task sets on a verified kernel model.
//!
//! The kernel is the files under `kernel/`, in UPPAAL's language. A task set becomes a configuration for it and an
//! automaton for each task; the network is then checked like any other.

mod check;
mod kernel;
mod model;
mod property;
mod read;
mod task_set;
mod verify;

use engine::Control;
use outcome::Outcome;
use syntax::{Diagnostic, Diagnostics, SourceId, Sources, Span};

use check::session::{Question, Session};
pub use kernel::{BUILT_IN, Overlay};
pub use model::{named_lines, whole};
use property::Property;
use task_set::TaskSet;
pub use verify::features::{EXTENSIONS, Feature, Size};
pub use verify::{Minimum, Verifier};

/// A task set, its kernel, and what is asked of it.
pub struct Project {
    set: TaskSet,
    kernel: kernel::Kernel,
    has_own_kernel: bool,
    automata: Vec<SourceId>,
    properties: Vec<Property>,
}

/// A file that has been parsed, and may need others.
pub struct Parsed(TaskSet);

pub fn parse(sources: &Sources, file: SourceId) -> Result<Parsed, Diagnostics> {
    read::parse(&sources.text(file)).map(Parsed)
}

impl Parsed {
    /// The paths of the files of automata that it names, each with where it does so.
    pub fn automata(&self) -> &[(String, Span)] {
        &self.0.automata
    }

    /// With no `properties`, the built-in ones and the file's own queries are checked.
    pub fn load(
        self,
        sources: &mut Sources,
        automata: Vec<SourceId>,
        overlay: Option<&Overlay>,
        properties: &[Span],
    ) -> Result<Project, Diagnostics> {
        let (Self(set), mut errors) = (self, Diagnostics::default());
        let kernel = kernel::Kernel::new(sources, set.is_freertos, overlay);
        read::validate(&set, &kernel)?;
        let given: Vec<Property> =
            properties.iter().filter_map(|&span| errors.keep(Property::read(&set, sources, span))).collect();
        let properties = errors.finish(if given.is_empty() { Property::defaults(&set) } else { given })?;
        let written = properties
            .iter()
            .filter_map(|property| if let Property::Query(span) = property { Some(*span) } else { None });
        model::forbid_internals(sources, written.chain(automata.iter().map(|&file| model::whole(sources, file))))?;

        let project = Project { set, kernel, has_own_kernel: overlay.is_some(), automata, properties };
        let questions: Vec<Question> = project.queries().into_iter().map(|(question, _)| question).collect();
        let session = Session::new(sources, &project, &project.set, check::SPARE_JOBS[0], &questions)?;
        let has_flags = ["overloaded", "rejected"]
            .iter()
            .all(|flag| session.network.shown.iter().any(|shown| shown.names == [*flag]));
        if has_flags {
            Ok(project)
        } else {
            Err(Diagnostic::plain("a kernel must declare `overloaded` and `rejected`").into())
        }
    }
}

impl Project {
    /// An outcome for each property, in order.
    pub fn check(&self, sources: &Sources, reductions: bool, control: &Control) -> Vec<Outcome> {
        check::Checker::run(self, sources, reductions, control)
    }

    /// The task whose deadline a property is about, and its shortest deadline with the unit.
    pub fn deadline_of(&self, property: usize) -> Option<(&str, String)> {
        let Property::Deadline(index) = self.properties[property] else { return None };
        let task = &self.set.tasks[index];
        Some((&task.name.text, self.set.show(task.deadline.into_iter().chain(task.block_deadlines()).min()?)))
    }

    /// A time with its unit.
    pub fn show(&self, time: f64) -> String {
        self.set.show(time)
    }

    /// The queries behind the properties, then those for the response times, each with what it is for.
    fn queries(&self) -> Vec<(Question, Option<Property>)> {
        let verdicts =
            self.properties.iter().map(|&property| (check::question(&self.set, property, None), Some(property)));
        let deadlines = self
            .properties
            .iter()
            .filter_map(|property| if let Property::Deadline(task) = property { Some(*task) } else { None });
        let responses = deadlines
            .flat_map(|task| property::responses(&self.set, task))
            .map(|response| (Question::Generated(response.query), None));
        verdicts.chain(responses).collect()
    }

    /// The whole model as an UPPAAL `.xml` file, with the queries.
    pub fn export(&self, sources: &Sources) -> String {
        let mut sources = sources.clone();
        let application =
            model::Application::new(&mut sources, &self.kernel, &self.set, &self.automata, check::SPARE_JOBS[0]);
        let entry = |(question, property): (Question, Option<Property>)| {
            let text = match question {
                Question::Generated(text) => text,
                Question::Written(span) => sources.snippet(span).to_owned(),
            };
            (
                text,
                property
                    .map_or_else(|| "a worst response time".to_owned(), |property| property.name(&self.set, &sources)),
            )
        };
        let queries: Vec<_> = self.queries().into_iter().map(entry).collect();
        uppaal::write_parts(&sources, &application.parts, &queries).expect("the same parts have loaded")
    }
}
