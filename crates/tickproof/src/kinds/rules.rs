//! Propagation rules: `.rules`.

use std::cell::RefCell;

use engine::Control;
use outcome::Outcome;
use rules::{Method, Options};
use syntax::{Diagnostic, Diagnostics, Sources};

use super::Job;
use crate::{Inputs, Reductions, Request};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Propagation rules")]
pub struct RulesOptions {
    /// Let the user change several inputs at once
    #[arg(long)]
    pub simultaneous: bool,
    /// Never search every state, even of a small tree
    #[arg(long, conflicts_with = "reductions")]
    pub induction: bool,
}

struct RulesJob {
    loaded: RefCell<rules::Loaded>,
    options: Options,
}

pub fn load(request: &Request, inputs: &mut Inputs) -> Result<Box<dyn Job>, Diagnostics> {
    let file = inputs.read_text(&request.file)?;
    let queries = request.queries.as_ref().map(|path| inputs.read_text(path)).transpose()?;
    let given = inputs.properties(request);
    let queries = queries.filter(|_| given.is_empty()).map(|source| inputs.sources.text(source));
    let properties = match &queries {
        Some(queries) => rules::query_lines(queries),
        None => given.iter().map(|&source| inputs.sources.text(source)).collect(),
    };
    if queries.is_some() && properties.is_empty() {
        return Err(Diagnostic::plain("the file of queries holds none").into());
    }
    let mut loaded = rules::load(&inputs.sources.text(file), &properties)?;
    inputs.warnings.extend(std::mem::take(&mut loaded.warnings));
    let method = match request.reductions {
        Reductions::None => Method::Search,
        _ if request.rules.induction => Method::Induction,
        _ => Method::Automatic,
    };
    let options = Options { simultaneous: request.rules.simultaneous, method };
    Ok(Box::new(RulesJob { loaded: loaded.into(), options }))
}

impl Job for RulesJob {
    fn check(&self, sources: &Sources, control: &Control, emit: &mut dyn FnMut(Outcome)) {
        self.loaded.borrow_mut().check(sources, self.options, control, emit);
    }

    fn is_reusable(&self) -> bool {
        true
    }
}
