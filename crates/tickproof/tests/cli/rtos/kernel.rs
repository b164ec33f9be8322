//! `tickproof kernel`, and kernels of the user's own.

use serde_json::Value;

use crate::support::{Folder, example};

fn failing(results: &[Value]) -> Vec<&str> {
    results
        .iter()
        .filter(|result| result["verdict"] != "holds")
        .map(|result| result["property"].as_str().unwrap())
        .collect()
}

#[test]
fn every_feature_is_verified_at_its_smallest_covering_configuration() {
    let results = Folder::new().run(["kernel", "--minimal", "--json"]).results().unwrap();
    assert_eq!(failing(&results), [""; 0]);
    let names: Vec<&str> = results.iter().map(|result| result["property"].as_str().unwrap()).collect();
    for expected in ["events at 4-1-0-0", "resources at 3-0-2-2", "the paper's features together, at 4-1-2-2"] {
        assert!(names.contains(&expected), "{names:?}");
    }
}

#[test]
fn one_resource_is_too_few_for_a_deadlock() {
    let results = Folder::new().run(["kernel", "--config", "4-1-1-2", "--json"]).results().unwrap();
    assert_eq!(failing(&results), ["reached: bad composition: tasks are deadlocked"]);
}

/// A file, a piece of it, what replaces that, the extension to verify, and part of the requirement that must break.
const FAULTS: [[&str; 5]; 12] = [
    [
        "os/waiting.xta",
        "_priority[after] >= _priority[task]",
        "_priority[after] <= _priority[task]",
        "",
        "waiting list",
    ],
    ["os/waiting.xta", "    _waits_for[task] = NO_OBJECT;\n", "", "", "waiting list"],
    ["os/waiting.xta", "    _timed[task] = false;\n", "", "", "whose timeout runs"],
    ["os/waiting.xta", "    if (call_timeout != FOREVER) _timed[running] = true;\n", "", "", "something to wake it"],
    ["os/policy.xta", "while (object != NO_OBJECT &&", "while (false &&", "", "nobody waits"],
    ["os/policy.xta", "_count[resource] = heir != IDLE;", "_count[resource] = 0;", "", "has an owner"],
    ["os/policy.xta", "changed = HAS_PROTOCOLS", "changed = false", "inheritance", "those that it blocks"],
    ["os/scheduler.xta", "return COOPERATIVE[_task] ||", "return true ||", "", "most urgent ready task runs"],
    ["os/scheduler.xta", "_priority[_after(before)] > _priority[task]\n", "false\n", "", "ready queue"],
    ["slices/timeout.xta", "        _timer_due = true;\n", "", "", "interrupt coming"],
    [
        "slices/state.xta",
        "running != id && !_waiting[id]; sync _dispatch?; },\n        Running",
        "false; sync _dispatch?; },\n        Running",
        "",
        "task states",
    ],
    ["interface.xta", "_spent >= KERNEL_BEST", "_spent > KERNEL_WORST", "", "never gets stuck"],
];

#[test]
fn each_seeded_fault_breaks_a_requirement() {
    for [file, right, wrong, extension, requirement] in FAULTS {
        let (folder, text) =
            (Folder::new(), std::fs::read_to_string(example(&format!("../crates/rtos/kernel/{file}"))).unwrap());
        assert!(text.contains(right), "{right}");
        std::fs::create_dir_all(folder.path(file).parent().unwrap()).unwrap();
        folder.write(file, text.replacen(right, wrong, 1));
        let feature = ["--feature", extension].into_iter().filter(|_| !extension.is_empty());
        let results = folder
            .run(["kernel", "--config", "3-1-1-1", "--kernel", ".", "--json"].into_iter().chain(feature))
            .results()
            .unwrap();
        let is_caught = |result: &Value| {
            result["verdict"] == "violated"
                && result["trace"].is_object()
                && result["property"].as_str().unwrap().contains(requirement)
        };
        assert!(results.iter().any(is_caught), "{wrong}: {:?}", failing(&results));
    }
}

#[test]
fn a_slice_of_the_users_own_can_be_measured() {
    let (application, kernel) = (example("sensor-node.rtos"), example("energy-kernel"));
    let results = Folder::new()
        .run(["check", &application, "--kernel", &kernel, "-p", "sup: Energy.drawn", "--json"])
        .results()
        .unwrap();
    // Ten rounds of 5 + 30 and four kernel entries, and the first wait for the event.
    assert_eq!(results[0]["value"], 391);
}

const FLUSH: &str = "
const int _OBJECT_OF_FLUSH = EVENT, _TIME_OF_FLUSH = TAKES_NO_TIME;
process Flush() {
    state Idle;
    init Idle;
    trans Idle -> Idle { guard call == CALL_FLUSH; sync _enter?; assign _count[call_object] = 0; };
}";

#[test]
fn a_syscall_of_the_users_own_can_be_called_and_has_its_parameters_checked() {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.path("own/syscalls")).unwrap();
    folder.write("own/syscalls/flush.xta", FLUSH);
    let check = |call: &str| {
        let text = format!("event e; task t priority 1 period 20 {{ set_event(e); {call}; wait_event(e, 7); }}");
        folder
            .run(["check", folder.write("t.rtos", text), "--kernel", "own", "-p", "deadline(t)", "--json"])
            .results()
            .unwrap()
            .remove(0)
    };
    assert_eq!(check("flush(e)")["value"], 7);
    assert_eq!(check("flush(e, 3)")["verdict"], "error");
}
