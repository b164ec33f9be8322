//! The files of a run. Reading them through here puts their hashes in the report.

use std::io::Read;
use std::path::Path;

use report::InputFile;
use syntax::{Diagnostic, Diagnostics, SourceId, Sources};

use crate::Request;

const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub struct Inputs {
    pub sources: Sources,
    /// Shown on standard error, whether or not loading succeeds.
    pub warnings: Diagnostics,
    pub files: Vec<InputFile>,
}

impl Inputs {
    pub fn read_bytes(&mut self, path: &Path) -> syntax::Result<Vec<u8>> {
        let failure = |cause: String| Diagnostic::plain(format!("cannot read {}: {cause}", path.display()));
        let mut bytes = Vec::new();
        let is_too_large = path.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES) || {
            let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
            read.map_err(|error| failure(error.to_string()))? as u64 > MAX_FILE_BYTES
        };
        if is_too_large {
            return Err(failure("it is larger than 1 GiB".into()));
        }
        let hash = format!("xxh3-128:{:032x}", xxhash_rust::xxh3::xxh3_128(&bytes));
        self.files.push(InputFile { path: path.display().to_string(), hash });
        Ok(bytes)
    }

    pub fn read_text(&mut self, path: &Path) -> syntax::Result<SourceId> {
        let bytes = self.read_bytes(path)?;
        Ok(self.sources.add_bytes(path.display().to_string(), &bytes))
    }

    /// The properties given with `-p`, each as a source of its own.
    pub fn properties(&mut self, request: &Request) -> Vec<SourceId> {
        let texts = request.properties.iter().zip(1..);
        texts.map(|(text, number)| self.sources.add(format!("property {number}"), text)).collect()
    }
}
