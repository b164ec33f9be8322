//! `--watch`: checks again when a file changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use report::Report;

use super::check::{self, Manner};
use super::limits::is_interrupted;
use super::outputs::folder_of;
use super::{BAD_INPUT, Failure, project, tell};
use crate::Request;

const PERIOD: Duration = Duration::from_millis(200);
/// Of each folder, no more entries are looked at.
const MOST_ENTRIES: usize = 20_000;
/// What inputs include, beside more files of their own kinds.
const INCLUDED: [&str; 13] = ["q", "h", "hpp", "cpp", "inc", "s", "ld", "chip", "csv", "spec", "uvl", "dimacs", "toml"];

type Stamps = BTreeMap<PathBuf, (SystemTime, u64)>;

/// The files in a folder and below it, apart from hidden ones and what package managers keep.
pub fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !(name.starts_with('.') || name == "node_modules" || entry.path().join("CACHEDIR.TAG").exists())
    };
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_wanted).flatten();
    entries.take(MOST_ENTRIES).map(walkdir::DirEntry::into_path).filter(|path| path.is_file())
}

/// Folders are watched whole, since a compiler may include anything in them, and an input that is refused names nothing.
fn stamps(roots: &[PathBuf], outputs: &[&Path]) -> Stamps {
    let is_relevant = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        roots.contains(path) || crate::kinds::is_known(path) || INCLUDED.contains(&extension.as_str())
    };
    let outputs: Vec<_> = outputs.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let stamp = |path: PathBuf| {
        let (path, file) = (path.canonicalize().ok()?, path.metadata().ok()?);
        Some((path, (file.modified().ok()?, file.len()))).filter(|(path, _)| !outputs.contains(path))
    };
    roots.iter().flat_map(|root| files_in(root)).filter(is_relevant).filter_map(stamp).collect()
}

/// The file's folder, the other inputs, and whatever the commands name, such as a folder after `-I`.
fn roots(request: &Request, report: &Report) -> Vec<PathBuf> {
    let file = if project::is_project(&request.file) { project::locate(&request.file) } else { request.file.clone() };
    let words = report.checks.iter().flat_map(|check| check.command.split([' ', '\'', '"', '=']));
    let named = words.map(|word| word.trim_start_matches("-I")).filter(|word| !word.is_empty());
    let others =
        report.inputs.iter().map(|input| input.path.as_str()).chain(named).map(|path| report.folder.join(path));
    [folder_of(&file).to_owned()].into_iter().chain(request.queries.clone()).chain(others).collect()
}

pub fn repeat(request: &Request, manner: &Manner) -> Result<u8, Failure> {
    let (mut report, outputs) = (Report::default(), manner.outputs.paths());
    loop {
        let before = stamps(&roots(request, &report), &outputs);
        let status = check::once(request, manner, &mut report).unwrap_or_else(|failure| {
            tell(&failure.render());
            BAD_INPUT
        });
        // What was saved during the check counts as a change.
        let roots = roots(request, &report);
        let mut checked = stamps(&roots, &outputs);
        checked.extend(before);
        tell("\nWatching for changes; Ctrl-C ends.\n");
        let mut last = checked.clone();
        loop {
            if is_interrupted() {
                return Ok(status);
            }
            std::thread::sleep(PERIOD);
            // An editor may take several writes to save, so the files have to stand still for a period.
            let now = stamps(&roots, &outputs);
            if now == std::mem::replace(&mut last, now.clone()) && now != checked {
                break;
            }
        }
    }
}
