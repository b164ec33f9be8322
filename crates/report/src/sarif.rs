//! SARIF 2.1.0: a rule per property, and a result for each finding or other verdict than `holds`.

use std::collections::HashMap;
use std::io::{self, Write};

use outcome::{Finding, Outcome, Place, Trace, Verdict};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{Report, VERSION, place_of, text, title};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
/// Viewers refuse longer flows. The end of a run is what matters most.
const MOST_FLOW_STEPS: usize = 1000;

struct Log<'a> {
    report: &'a Report,
    lines: HashMap<&'a str, Vec<&'a str>>,
}

/// In SARIF's plain text, square brackets can make a link, and braces a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('{', "{{").replace('}', "}}");
    json!({ "text": if text.contains("](") { text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]") } else { text } })
}

fn rule_id(outcome: &Outcome) -> String {
    [outcome.check(), &outcome.property].join("/").trim_start_matches('/').to_owned()
}

/// The finding that the trace most plainly ends at: the one whose line it names or passes last, or else the first.
fn traced_finding(outcome: &Outcome) -> Option<&Finding> {
    let trace = outcome.trace.as_ref()?;
    let ending = trace.ending.as_deref().unwrap_or("");
    let is_named = |place: &Place| ending.contains(&format!("({}:{})", place.file, place.line));
    let named = outcome.findings.iter().find(|finding| finding.place.as_ref().is_some_and(is_named));
    let mut places = trace.steps.iter().rev().flat_map(|step| &step.actions).filter(|action| action.place.is_some());
    let passed = places.find_map(|action| outcome.findings.iter().find(|finding| finding.place == action.place));
    named.or(passed).or(outcome.findings.first())
}

impl Report {
    pub fn write_sarif(&self, mut out: impl Write) -> io::Result<()> {
        let sources = self.checks.iter().flat_map(|check| &check.drawings.sources);
        let log =
            Log { report: self, lines: sources.map(|(name, text)| (name.as_str(), text.lines().collect())).collect() };
        let mut rules: Vec<Value> = Vec::new();
        for outcome in &self.results {
            let (id, tags) = (rule_id(outcome), outcome.project.iter().flat_map(|listed| &listed.requirements));
            if rules.iter().all(|rule| rule["id"] != id) {
                let tags: std::collections::BTreeSet<_> = tags.collect();
                rules.push(
                    json!({ "id": id, "shortDescription": message(&title(outcome)), "properties": { "tags": tags } }),
                );
            }
        }
        let results: Vec<_> = self.results.iter().flat_map(|outcome| log.results(outcome)).collect();
        let driver = json!({ "name": "Tickproof", "version": VERSION, "rules": rules });
        let document = json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{ "tool": { "driver": driver }, "results": results }],
        });
        serde_json::to_writer(&mut out, &document)?;
        writeln!(out)
    }
}

impl Log<'_> {
    fn results(&self, outcome: &Outcome) -> Vec<Value> {
        match (outcome.verdict, &outcome.findings[..]) {
            (Verdict::Holds, _) => Vec::new(),
            (_, []) => vec![self.result(outcome, None)],
            (_, findings) => findings.iter().map(|finding| self.result(outcome, Some(finding))).collect(),
        }
    }

    fn result(&self, outcome: &Outcome, finding: Option<&Finding>) -> Value {
        let whole_file = self.report.check_of(outcome).map(|check| Place { file: check.file.clone(), line: 1 });
        let place = finding.and_then(|finding| finding.place.as_ref()).or(place_of(outcome)).or(whole_file.as_ref());
        let detail = finding.map_or_else(|| text::gist(outcome), |finding| finding.text.clone());
        let identity = format!("{}/{}", rule_id(outcome), finding.map_or("", |finding| &finding.id));
        let mut result = json!({
            "ruleId": rule_id(outcome),
            "level": if matches!(outcome.verdict, Verdict::Violated | Verdict::Error) { "error" } else { "warning" },
            "message": message(&format!("{}: {detail}", title(outcome))),
            "locations": Vec::from_iter(place.map(|place| self.location(place))),
            "partialFingerprints": { "tickproof/v1": identity },
            "properties": { "verdict": outcome.verdict, "assumptions": outcome.assumptions },
        });
        let is_shown =
            finding.is_none_or(|finding| traced_finding(outcome).is_some_and(|traced| traced.id == finding.id));
        if let Some(flow) = outcome.trace.as_ref().filter(|_| is_shown).and_then(|trace| self.flow(trace)) {
            result["codeFlows"] = json!([flow]);
        }
        let waiver = finding.map_or(outcome.project.as_ref().and_then(|listed| listed.waived.as_ref()), |finding| {
            finding.waived.as_ref()
        });
        if let Some(reason) = waiver {
            result["suppressions"] = json!([{ "kind": "external", "justification": reason }]);
        }
        result
    }

    fn location(&self, place: &Place) -> Value {
        let path = self.report.folder.join(&place.file);
        let here = std::env::current_dir().unwrap_or_default();
        let path = path.strip_prefix(here).or(path.strip_prefix(".")).unwrap_or(&path);
        let uri = format!(
            "{}{}",
            if path.is_absolute() { "file://" } else { "" },
            utf8_percent_encode(&path.to_string_lossy(), ESCAPED)
        );
        let mut region = json!({ "startLine": place.line.max(1) });
        if let Some(line) =
            self.lines.get(place.file.as_str()).and_then(|lines| lines.get(place.line.max(1) as usize - 1))
        {
            region["snippet"] = json!({ "text": line[..line.floor_char_boundary(500)] });
        }
        json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": region } })
    }

    fn flow(&self, trace: &Trace) -> Option<Value> {
        let steps = trace.steps.iter().enumerate().skip(trace.steps.len().saturating_sub(MOST_FLOW_STEPS));
        let actions = steps.flat_map(|(index, step)| step.actions.iter().map(move |action| (index, step, action)));
        let locations = actions.filter_map(|(index, step, action)| {
            let mut location = self.location(action.place.as_ref()?);
            let edge = action.from.iter().chain(&action.to).cloned().collect::<Vec<_>>().join(" -> ");
            let changes = step.changes.iter().map(|change| format!("; {} = {}", change.name, change.value));
            let what = format!("{edge} {}", action.text);
            location["message"] = message(&format!("{}: {}{}", action.actor, what.trim(), changes.collect::<String>()));
            Some(json!({ "location": location, "executionOrder": index }))
        });
        let locations: Vec<_> = locations.collect();
        (!locations.is_empty()).then(|| json!({ "threadFlows": [{ "locations": locations }] }))
    }
}
