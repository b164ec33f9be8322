//! The files of a kernel model: the built-in ones, and those that a user lays over them.

use std::collections::BTreeMap;

use syntax::{Diagnostic, SourceId, Sources, Span};

macro_rules! embedded {
    ($($path:literal)*) => { [$(($path, include_str!(concat!("../kernel/", $path)))),*] };
}

/// Each with its path inside a kernel's folder.
pub const BUILT_IN: &[(&str, &str)] = &embedded![
    "abstract_task.xta"
    "data.xta" "freertos/os/policy.q" "freertos/os/policy.xta" "interface.q" "interface.xta" "os/counters.xta"
    "os/policy.q" "os/policy.xta" "os/scheduler.q" "os/scheduler.xta" "os/timer.q" "os/timer.xta" "os/waiting.q"
    "os/waiting.xta" "slices/block.q" "slices/block.xta" "slices/execution.q" "slices/execution.xta"
    "slices/release.q" "slices/release.xta" "slices/state.q" "slices/state.xta" "slices/tick.q" "slices/tick.xta"
    "slices/timeout.q" "slices/timeout.xta" "syscalls/enter_critical.q" "syscalls/enter_critical.xta"
    "syscalls/get_resource.q" "syscalls/get_resource.xta" "syscalls/give.xta" "syscalls/leave_critical.xta"
    "syscalls/receive.xta" "syscalls/release_resource.xta" "syscalls/send.q" "syscalls/send.xta"
    "syscalls/set_event.xta" "syscalls/sleep.xta" "syscalls/take.xta" "syscalls/wait_event.q"
    "syscalls/wait_event.xta" "syscalls/wait_release.xta" "syscalls/yield.xta"
];

const FREERTOS: &str = "freertos/";
/// What comes before the syscalls, in order.
const FOUNDATION: [&str; 5] = ["data.xta", "os/waiting.xta", "os/policy.xta", "os/counters.xta", "os/timer.xta"];
/// Syscalls that a task's shape implies, and that it cannot make itself.
pub const IMPLICIT_CALLS: [&str; 3] = ["wait_release", "enter_critical", "leave_critical"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Time {
    None,
    Timeout,
    Duration,
}

/// The kind of object and the time that a built-in syscall takes.
pub fn signature(syscall: &str) -> Option<(Option<&'static str>, Time)> {
    Some(match syscall {
        "yield" | "wait_release" | "enter_critical" | "leave_critical" => (None, Time::None),
        "sleep" => (None, Time::Duration),
        "set_event" => (Some("event"), Time::None),
        "wait_event" => (Some("event"), Time::Timeout),
        "get_resource" => (Some("resource"), Time::Timeout),
        "release_resource" => (Some("resource"), Time::None),
        "give" => (Some("semaphore"), Time::None),
        "take" => (Some("semaphore"), Time::Timeout),
        "send" | "receive" => (Some("queue"), Time::Timeout),
        _ => return None,
    })
}

pub fn trespass(span: Span, name: &str) -> Diagnostic {
    Diagnostic::error(span, format!("`{name}` belongs to the kernel"))
        .note("an application must not use names that start with an underscore")
}

/// Files that replace or join the built-in ones.
#[derive(Clone, Debug, Default)]
pub struct Overlay {
    pub name: String,
    /// Each with its path inside the folder, with `/` between its parts.
    pub files: Vec<(String, SourceId)>,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    files: BTreeMap<String, SourceId>,
}

impl Kernel {
    pub fn new(sources: &mut Sources, is_freertos: bool, overlay: Option<&Overlay>) -> Self {
        let built_in = BUILT_IN
            .iter()
            .map(|&(path, text)| (path.to_owned(), sources.add(format!("kernel/{path}"), text)))
            .collect();
        let mut files = BTreeMap::new();
        for layer in [&built_in].into_iter().chain(overlay.map(|overlay| &overlay.files)) {
            files.extend(layer.iter().filter(|(path, _)| !path.starts_with(FREERTOS)).cloned());
            let variants = layer.iter().filter_map(|(path, id)| Some((path.strip_prefix(FREERTOS)?.to_owned(), *id)));
            files.extend(variants.filter(|_| is_freertos));
        }
        let base = if is_freertos { "FreeRTOS" } else { "standard" };
        Self {
            name: overlay
                .map_or_else(|| base.to_owned(), |overlay| format!("{base}, with the files in {}", overlay.name)),
            files,
        }
    }

    pub fn syscalls(&self) -> impl Iterator<Item = &str> {
        self.files.keys().filter_map(|path| path.strip_prefix("syscalls/")?.strip_suffix(".xta"))
    }

    /// The paths of the modules before and after the tables of syscalls. The order is also that of their updates.
    fn paths(&self, syscalls: &[String]) -> [Vec<String>; 2] {
        let before =
            FOUNDATION.map(str::to_owned).into_iter().chain(syscalls.iter().map(|name| format!("syscalls/{name}.xta")));
        let in_folder = |folder: &'static str| {
            self.files.keys().filter(move |path| path.starts_with(folder) && path.ends_with(".xta")).cloned()
        };
        let others = in_folder("os/").filter(|path| !FOUNDATION.contains(&&path[..]));
        [before.collect(), others.chain(in_folder("slices/")).chain(["interface.xta".to_owned()]).collect()]
    }

    pub fn modules(&self, syscalls: &[String]) -> [Vec<SourceId>; 2] {
        self.paths(syscalls).map(|paths| paths.iter().map(|path| self.files[path]).collect())
    }

    pub fn abstract_task(&self) -> SourceId {
        self.files["abstract_task.xta"]
    }

    /// The files of requirements and scenarios that stand beside those modules.
    pub fn query_files(&self, syscalls: &[String]) -> Vec<SourceId> {
        let paths = self.paths(syscalls).concat();
        paths
            .iter()
            .filter_map(|path| self.files.get(&format!("{}.q", path.trim_end_matches(".xta"))).copied())
            .collect()
    }
}
