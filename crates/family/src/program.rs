//! Images that stand for sets of products, and building them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use machine::{Chip, Firmware, Flag, Image, Products};
use syntax::{Diagnostic, Result};
use toolchain::Build;

#[derive(Clone)]
pub struct Program {
    pub firmware: Arc<Firmware>,
    pub products: Products,
    /// `None` if the image is that of each of its products.
    pub flags: Option<Vec<Flag>>,
}

/// A chip, and how to compile for it.
pub struct Target {
    pub chip: Chip,
    pub build: Build,
}

impl Target {
    /// Runs [`Build::run`] or [`Build::preprocess`] with some more flags. `what` is for messages.
    pub(crate) fn compile(
        &self,
        stage: fn(&Build, &[&Path]) -> std::result::Result<Vec<u8>, toolchain::Error>,
        sources: &[PathBuf],
        flags: Vec<String>,
        what: &str,
    ) -> Result<Vec<u8>> {
        let build = Build { flags: [flags, self.build.flags.clone()].concat(), ..self.build.clone() };
        stage(&build, &sources.iter().map(PathBuf::as_path).collect::<Vec<_>>()).map_err(|error| {
            let diagnostic = Diagnostic::plain(format!("cannot compile {what} for {}: {error}", self.chip.name));
            match error {
                toolchain::Error::Failed(_, messages) => diagnostic.note(messages),
                _ => diagnostic
                    .help(format!("on Debian: apt install {}", self.chip.settings.compiler_packages.join(" "))),
            }
        })
    }

    pub(crate) fn load(&self, image: &[u8], what: &str) -> Result<Arc<Firmware>> {
        let firmware = Image::from_elf(image).and_then(|image| Firmware::new(self.chip.clone(), image));
        firmware.map_err(|cause| Diagnostic::plain(format!("cannot check {what}: {cause}")))
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The results are in the order of the items.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    const STACK_BYTES: usize = 64 << 20;
    let next = AtomicUsize::new(0);
    let take = || {
        std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .map_while(|at| Some((at, work(items.get(at)?))))
            .collect::<Vec<_>>()
    };
    let mut results = std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, take).ok();
        let helpers: Vec<_> = (1..threads.min(items.len())).filter_map(spawn).collect();
        let mut results = take();
        results.extend(
            helpers
                .into_iter()
                .flat_map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        );
        results
    });
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}
