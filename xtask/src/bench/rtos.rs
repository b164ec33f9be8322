//! The kernel model with abstract tasks, and concrete task sets.

use super::Bench;
use crate::Result;
use crate::table::{Table, costs};

/// Each task waits for its own event, works, and sets the next one's.
fn ring(tasks: usize) -> String {
    let events: Vec<String> = (0..tasks).map(|index| format!("e{index}")).collect();
    let first = "task t0 priority 1 period 1000 { run [1, 2]; set_event(e1); wait_event(e0); }\n";
    let task = |index: usize| {
        let body = format!("wait_event(e{index}); deadline 100 {{ run [1, 3]; }} set_event(e{});", (index + 1) % tasks);
        format!("task t{index} priority {} {{ loop {{ {body} }} }}\n", 1 + index % 7)
    };
    format!("kernel_time [0, 1];\nevent {};\n{first}{}", events.join(", "), (1..tasks).map(task).collect::<String>())
}

pub fn run(bench: &Bench) -> Result {
    let table = Table::start("Task sets and the kernel, all threads", &["Input", "States", "Wall", "CPU", "Memory"]);
    for config in ["4-1-2-2", "5-1-2-2"].into_iter().filter(|config| bench.wants(config)) {
        let answer = bench.answer(bench.tickproof().args(["kernel", "--config", config]), "holds")?;
        table.row([format!("kernel {config}"), answer.states().to_string()].into_iter().chain(costs(&answer.run)));
    }
    let generated = bench.scratch.join("ring.rtos");
    std::fs::write(&generated, ring(50))?;
    let sets = [("50 tasks and 50 events", generated), ("pump", bench.root.join("examples/pump-controller.rtos"))];
    for (name, file) in sets.into_iter().filter(|(name, _)| bench.wants(name)) {
        let answer = bench.check(&file, &[], "holds")?;
        table.row([name.to_owned(), answer.states().to_string()].into_iter().chain(costs(&answer.run)));
    }
    Ok(())
}
