//! The descriptions that are built in: every file under `chips/`, listed by the build script.

use super::parse::Origin;

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/chips.rs"));

pub(super) fn file(name: &str) -> Option<Origin> {
    FILES.iter().find(|(file, _)| *file == name).map(|&(name, text)| Origin::BuiltIn(name, text))
}

pub(super) fn file_names() -> impl Iterator<Item = &'static str> {
    FILES.iter().map(|&(name, _)| name)
}

/// The names of the built-in chips. Files in folders are their shared parts.
pub fn built_in_chips() -> impl Iterator<Item = &'static str> {
    file_names().filter(|name| !name.contains('/')).filter_map(|name| name.strip_suffix(".chip"))
}
