//! Every check of Freeconf's rules, on trees of growing size.

use super::Bench;
use crate::Result;
use crate::table::{Table, costs, ratio};

pub fn run(bench: &Bench) -> Result {
    let freeconf = std::fs::read_to_string(bench.root.join("examples/freeconf.rules"))?;
    let (types, _) = freeconf.split_once("\ntree ").ok_or("the example has no tree")?;
    let table = Table::start("Freeconf, all checks", &["Tree", "Wall", "CPU", "Memory", "Against 1,000 keys"]);
    // An invariant bound to the root rules out the proof for every tree, and leaves the one for this tree.
    let variants: [(_, _, &[&str]); 3] =
        [("", "", &[]), (", simultaneous", "", &["--simultaneous"]), (", this tree only", "invariant true;", &[])];
    for (variant, bound, arguments) in variants {
        let mut baseline = None;
        for (keys, groups, keys_per_group) in [("1,000", 5, 10), ("10,000", 25, 20)] {
            let name = format!("{keys} keys{variant}");
            if bench.wants(&name) {
                let page = format!("page[4]: Section {{ group[{groups}]: Section {{ key[{keys_per_group}]: Key; }} }}");
                let file = bench.scratch.join("freeconf.rules");
                std::fs::write(
                    &file,
                    format!("{types}\ntree root: Section {{ {bound} tab[5]: Section {{ {page} }} }}"),
                )?;
                let run = bench.check(&file, arguments, "holds")?.run;
                let growth = ratio(run.cpu_seconds / *baseline.get_or_insert(run.cpu_seconds));
                table.row([name].into_iter().chain(costs(&run)).chain([growth]));
            }
        }
    }
    Ok(())
}
