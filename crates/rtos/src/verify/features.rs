//! The features of the kernel, and the configurations of abstract tasks that exercise them.

use std::fmt;
use std::str::FromStr;

use crate::model::configuration::{Configuration, ObjectEntry, TaskEntry};
use crate::task_set::{Arrival, Interval, ObjectKind, Protocol};

/// Small, and yet such that a timeout can expire in user code, in the kernel and together with another.
pub const KERNEL_TIME: Interval = Interval { least: 0, most: 1 };
pub const RUN_TIME: Interval = Interval { least: 1, most: 2 };
pub const TIMEOUT: i64 = 2;

/// `tasks-events-resources-nesting`, where the tasks include the idle one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub [usize; 4]);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Option<Vec<usize>> = text.split('-').map(|part| part.parse().ok()).collect();
        match numbers.and_then(|numbers| <[usize; 4]>::try_from(numbers).ok()) {
            Some(size @ [2..=32, ..=32, ..=32, ..=32]) if size[2] == 0 || size[3] > 0 => Ok(Self(size)),
            _ => Err(
                "expected TASKS-EVENTS-RESOURCES-NESTING, such as 4-1-2-2: each at most 32, at least 2 tasks with the idle one, and a nesting of at least 1 if there are resources",
            ),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|number| number.to_string()).join("-"))
    }
}

#[derive(Debug)]
pub struct Feature {
    pub name: &'static str,
    pub syscalls: &'static [&'static str],
    /// The least and the greatest size worth trying.
    pub sizes: [Size; 2],
    configure: fn(&mut Configuration),
}

const fn feature(
    name: &'static str,
    syscalls: &'static [&'static str],
    sizes: [[usize; 4]; 2],
    configure: fn(&mut Configuration),
) -> Feature {
    Feature { name, syscalls, sizes: [Size(sizes[0]), Size(sizes[1])], configure }
}

const BARE: [[usize; 4]; 2] = [[2, 0, 0, 0], [4, 0, 0, 0]];
const EVENTS: [[usize; 4]; 2] = [[2, 1, 0, 0], [4, 1, 0, 0]];
const LOCKING: [[usize; 4]; 2] = [[2, 0, 1, 1], [4, 0, 2, 2]];
const LOCKS: &[&str] = &["get_resource", "release_resource", "sleep"];

/// Those of the paper's kernel.
pub static CORE: [Feature; 4] = [
    feature("yield", &["yield"], BARE, |_| {}),
    feature("sleep", &["sleep"], BARE, |_| {}),
    feature("events", &["set_event", "wait_event"], EVENTS, |_| {}),
    feature("resources", LOCKS, LOCKING, |_| {}),
];

pub static EXTENSIONS: [Feature; 14] = [
    feature("blocks", &[], BARE, |all| all.has_blocks = true),
    feature("inheritance", LOCKS, LOCKING, |all| use_protocol(all, Protocol::Inherit)),
    feature("ceilings", LOCKS, LOCKING, |all| use_protocol(all, Protocol::Ceiling)),
    feature("semaphores", &["give", "take"], BARE, |all| add(all, ObjectKind::Semaphore { initial: 0, limit: 2 })),
    feature("queues", &["send", "receive"], BARE, |all| add(all, ObjectKind::Queue { length: 2 })),
    feature("periods", &["wait_release"], BARE, |all| {
        release(all, |period| Arrival::Periodic { period, offset: 0, jitter: 0 })
    }),
    feature("jitter", &["wait_release"], BARE, |all| {
        release(all, |period| Arrival::Periodic { period, offset: 0, jitter: 1 })
    }),
    feature("sporadic", &["wait_release"], BARE, |all| release(all, |gap| Arrival::Sporadic { gap, offset: 0 })),
    feature("edf", &["wait_release"], [[3, 0, 0, 0], BARE[1]], |all| {
        release(all, |period| Arrival::Periodic { period, offset: 0, jitter: 0 });
        all.tasks.iter_mut().for_each(|task| task.priority = 1);
        all.by_deadline = true;
    }),
    feature("round-robin", &["sleep", "set_event", "wait_event"], EVENTS, |all| (all.tick, all.rotates) = (1, true)),
    feature("interrupts", &["wait_release"], BARE, |all| {
        for (task, priority) in all.tasks.iter_mut().rev().zip([33, 32]) {
            let gap = Interval { least: 4, most: 5 };
            (task.arrival, task.priority) = (Arrival::Interrupt { gap, first: Interval { least: 0, ..gap } }, priority);
        }
    }),
    feature("critical", &["enter_critical", "leave_critical", "sleep"], BARE, |_| {}),
    feature("cooperative", &["sleep", "yield"], BARE, |all| {
        rank(all);
        all.tasks[0].is_cooperative = true;
    }),
    feature("freertos", LOCKS, LOCKING, |all| use_protocol(all, Protocol::Inherit)),
];

/// Makes all priorities different, as a chain of inheritance needs.
fn rank(configuration: &mut Configuration) {
    configuration.tasks.iter_mut().zip(1..).for_each(|(task, priority)| task.priority = priority);
}

fn use_protocol(configuration: &mut Configuration, protocol: Protocol) {
    rank(configuration);
    for object in configuration.objects.iter_mut().filter(|object| matches!(object.kind, ObjectKind::Resource(_))) {
        object.kind = ObjectKind::Resource(protocol);
        object.ceiling = if protocol == Protocol::Ceiling { configuration.tasks.len() as i64 } else { 0 };
    }
}

fn add(configuration: &mut Configuration, kind: ObjectKind) {
    configuration.objects.push(ObjectEntry { name: kind.noun().into(), kind, ceiling: 0 });
}

fn release(configuration: &mut Configuration, arrival: fn(i64) -> Arrival) {
    for (task, period) in configuration.tasks.iter_mut().zip((4..).step_by(2)) {
        (task.arrival, task.deadline) = (arrival(period), period);
    }
}

impl Feature {
    pub fn named(name: &str) -> Option<&'static Self> {
        EXTENSIONS.iter().find(|feature| feature.name == name)
    }

    /// The sizes to try, the smallest first.
    pub fn candidates(&self) -> Vec<Size> {
        let [Size(least), Size(most)] = self.sizes;
        let grow = |sizes: Vec<Size>, part: usize| {
            let with = |Size(mut size), value| {
                size[part] = value;
                Size(size)
            };
            sizes.into_iter().flat_map(|size| (least[part]..=most[part]).map(move |value| with(size, value))).collect()
        };
        (0..4).fold(vec![Size(least)], grow)
    }
}

/// The priorities are 1, 2, 2, 3, 4 and so on, so that a list has a head, a tail, and equals between them.
pub fn configuration(
    Size([tasks, events, resources, nesting]): Size,
    features: &[&Feature],
    own_syscalls: &[String],
) -> Configuration {
    let task = |id: usize| TaskEntry {
        priority: if id < 3 { id } else { id - 1 } as i64,
        arrival: Arrival::Once,
        deadline: 0,
        is_cooperative: false,
    };
    let mut syscalls: Vec<String> =
        features.iter().flat_map(|feature| feature.syscalls).map(|&name| name.to_owned()).collect();
    syscalls.extend_from_slice(own_syscalls);
    syscalls.sort_unstable();
    syscalls.dedup();
    let mut configuration = Configuration {
        tasks: (1..tasks).map(task).collect(),
        has_timeouts: syscalls
            .iter()
            .any(|name| crate::kernel::signature(name).is_some_and(|(_, time)| time != crate::kernel::Time::None)),
        syscalls,
        kernel_time: KERNEL_TIME,
        longest_time: TIMEOUT.max(RUN_TIME.most),
        nesting: nesting as i64,
        backlog: 2,
        ..Configuration::default()
    };
    (0..resources).for_each(|_| add(&mut configuration, ObjectKind::Resource(Protocol::Plain)));
    (0..events).for_each(|_| add(&mut configuration, ObjectKind::Event));
    features.iter().for_each(|feature| (feature.configure)(&mut configuration));
    configuration
}
