//! The stand-in for UPPAAL's `verifyta`.

use super::assert_contains;
use crate::support::{BINARY, Folder, Run, example};

const MODEL: &str = "
    clock x; int v; chan c;
    process P() { state A { x <= 5 }, B; init A; trans A -> B { select i : int[3,3]; guard x > 4; sync c!; assign v = i; }; }
    process Q() { state A; init A; trans A -> A { guard v > 0; }, A -> A { sync c?; }; }
    system P, Q;";

fn verifyta(folder: &Folder, queries: &str, flags: &[&str]) -> Run {
    folder.run([&["verifyta", folder.write("m.xta", MODEL), folder.write("m.q", queries)], flags].concat())
}

#[test]
fn verdicts_have_verifytas_wording() {
    let queries = "E<> P.B\n\nA[] P.A\nsup: v, x\nPr[<=1](<> P.B)\ninf{P.B}: x";
    let run = verifyta(&Folder::new(), queries, &["-qsC", "-o", "1", "-S2", "--hashtable-size", "27"]);
    let expected = "
Verifying formula 1 at m.q:1
 -- Formula is satisfied.

Verifying formula 2 at m.q:3
 -- Formula is NOT satisfied.

Verifying formula 3 at m.q:4
 -- Formula is satisfied.
sup: 3, ∞:
v <= 3
x < ∞

Verifying formula 4 at m.q:5
 -- Formula is not supported.
 -- Reason: statistical queries are not supported

Verifying formula 5 at m.q:6
 -- Formula is satisfied.
inf: 4:
x > 4
";
    assert_eq!((run.status, run.stdout.as_str(), run.stderr.as_str()), (0, expected, ""));
}

#[test]
fn options_and_statistics_are_shown() {
    let run = Folder::new().run(["verifyta", "-u", &example("train-gate.xml"), "--query-index", "1"]);
    let verdict =
        "Verifying formula 2 at /nta/queries/query[2]/formula\n -- Formula is satisfied.\n -- States stored : ";
    assert_contains(&run.stdout, &["Options for the verification:\n  Generating no trace\n", verdict, " KiB\n"]);
    assert_eq!(run.stdout.matches("Verifying").count(), 1);
}

#[test]
fn errors_fail() {
    let folder = Folder::new();
    assert_ne!(verifyta(&folder, "E<> P.Z", &[]).status, 0);
    let run = verifyta(&folder, "E<> 1 / v == 1", &[]);
    assert!(run.status != 0 && run.stderr.contains("division by zero") && !run.stdout.contains("satisfied"), "{run:?}");
}

#[test]
fn traces_are_text_or_numbers() {
    let folder = Folder::new();
    let run = verifyta(&folder, "A[] P.A", &["-t1"]);
    assert!(run.stdout.ends_with("NOT satisfied.\nShowing counter example.\n"));
    let expected = "
State:\n( P.A Q.A )\nx=0 v=0

Delay: 5

State:\n( P.A Q.A )\nx=5 v=0

Transitions:
  P.A->P.B { x > 4, c!, v = i }
  Q.A->Q.A { 1, c?, 1 }

State:\n( P.B Q.A )\nx=5 v=3
";
    assert_eq!(run.stderr, expected);

    let run = verifyta(&folder, "A[] P.A", &["-t", "0", "-f", "out"]);
    assert_eq!(run.stderr, "Writing counter example to out-1\n");
    let before = "0 0 |.|0 1 0|.|1 0 10|.|0 2 0|.|2 0 10|.|1 2 0|.|2 1 0|.|.|0 |.|";
    let after = "1 0 |.|0 1 -10|.|1 0 10|.|0 2 -10|.|2 0 10|.|1 2 0|.|2 1 0|.|.|3 |.|";
    for name in ["out-1", "out-1.xtr"] {
        let written = std::fs::read_to_string(folder.path(name)).unwrap().replace('\n', "|");
        assert_eq!(written, format!("{before}{after}0 0 3 ; 1 1 ; .|.|"));
    }
}

#[test]
fn compile_only_is_off_when_empty() {
    let folder = Folder::new();
    let run = |value| {
        Run::of(folder.command(BINARY).args(["verifyta", &example("train-gate.xml")]).env("UPPAAL_COMPILE_ONLY", value))
    };
    assert!(run("1").stdout.starts_with("layout\n0:clock:0:#t(0)\n") && !run("1").stdout.contains("Verifying"));
    assert_contains(&run("").stdout, &["Verifying formula 5"]);
}

/// pyuppaal decodes traces with a program of its own, which it has for few platforms.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn pyuppaal_verifies_a_model_and_loads_its_counterexample() {
    const CLIENT: &str = "
import pyuppaal
pyuppaal.set_verifyta_path('./verifyta')
model = pyuppaal.UModel('gate.xml')
model.queries = 'A[] not deadlock'
print(model.verify())
model.queries = 'A[] not (Train(2).OnBridge && Gate.length == 2)'
trace = model.easy_verify()
print('last', trace.states[-1], dict(zip(trace.global_variables[-1].variables_name, trace.global_variables[-1].variables_value)))
print('actions', [transition.sync for transition in trace.transitions])
model.queries = 'E<> Gate.Promised'
print('witness', model.easy_verify().states[-1])
";
    let (folder, project) = (Folder::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    let installed = Run::of(&mut folder.command(format!("{project}/scripts/install-python-peers")));
    assert_eq!(installed.status, 0, "{}", installed.stderr);
    std::os::unix::fs::symlink(BINARY, folder.path("verifyta")).unwrap();
    std::fs::copy(example("train-gate.xml"), folder.path("gate.xml")).unwrap();
    let run = Run::of(folder.command(format!("{project}/target/python/bin/python")).args(["-c", CLIENT]));
    assert_eq!(run.status, 0, "{}", run.stderr);
    let parts =
        ["Formula is satisfied", "'Train(2).OnBridge'", "'Gate.length': '2'", "'announce[id]'", "'Gate.Promised']"];
    assert_contains(&run.stdout, &parts);
}
