//! The examples, `--set`, `--coverage` and `simulate`.

use super::assert_contains;
use crate::support::{BINARY, Folder, Run, example};

fn verdicts(run: &Run) -> Vec<String> {
    run.results().unwrap().iter().map(|result| result["verdict"].as_str().unwrap().into()).collect()
}

#[test]
fn the_examples_hold() {
    let folder = Folder::new();
    let run = folder.run(["check", &example("train-gate.xml")]);
    assert_eq!(run.status, 0);
    assert_contains(&run.stdout, &["Train(0): Near -> Halted", "Train(0).waited <= 63", "5 hold"]);
    assert_eq!(folder.run(["check", &example("fischer.xta"), &example("fischer.q")]).status, 0);
    assert_eq!(folder.run(["check", &example("shared-bus.tck"), "-p", "E<> collision"]).status, 0);
    assert_contains(&folder.run(["check", &example("fischer.xta")]).stderr, &["nothing to check"]);
}

#[test]
fn constants_are_set_and_swept() {
    let (folder, model) = (Folder::new(), example("fischer.xta"));
    let check = |options: &[&str]| {
        folder.run([&["check", &model, "-p", "A[] not (Task(1).Critical && Task(2).Critical)"], options].concat())
    };
    assert_eq!(verdicts(&check(&["--json", "--set", "WAIT=1"])), ["violated"]);
    assert_eq!(verdicts(&check(&["--json", "--set", "N=2", "--set", "WAIT=1..3"])), ["violated", "holds", "holds"]);
    assert_contains(
        &check(&["--set", "N=2..3", "--set", "WRITE=2..3"]).stdout,
        &["Sweep", "N = 3, WRITE = 3  violated"],
    );
    assert_contains(&check(&["--set", "WAITT=1"]).stderr, &["cannot set `WAITT`", "did you mean `WAIT`?"]);
    assert_contains(&check(&["--set", "N=0..2"]).stderr, &["is empty", "with N = 0"]);
    assert_eq!(check(&["--set", "owner=1"]).status, 2);

    let local =
        folder.write("m.xta", "const int K = 1; process P() { const int K = 2, L = 3; state A; init A; } system P;");
    let holds = |set, claim| folder.run(["check", local, "--set", set, "-p", claim]).status == 0;
    assert!(
        holds("K=7", "A[] K == 7 && P.K == 2")
            && holds("P.K=7", "A[] K == 1 && P.K == 7")
            && holds("L=7", "A[] P.L == 7")
    );
}

#[test]
fn coverage_lists_what_never_happens() {
    let model = "clock x; int[0,3] i; bool a[2] = { false, true };
        process P() {
            state A { x <= 3 }, B, Lost; init A;
            trans A -> B { select k : int[0,1]; guard k == 1 && (x > 5 || x < 2); },
                A -> Lost { guard x > 3; },
                B -> B { guard i < 2 && (a[i] || i == 0); assign i++; };
        }
        system P;";
    let folder = Folder::new();
    let queries = ["-p", "A[] i == 3 imply false", "-p", "P.Lost --> false", "-p", "A[] P.B imply true"];
    let run = folder.run(["check", folder.write("m.xta", model), "--coverage", "--json"].into_iter().chain(queries));
    assert_eq!(verdicts(&run), ["holds", "holds", "holds", "violated"]);
    let expected = [
        ("location never reached: P.Lost", Some(3)),
        ("edge never taken: P: A -> Lost", Some(5)),
        ("disjunct never true: `x > 5`, in template `P`, on the edge from `A` to `B`", Some(4)),
        ("premise never holds: `i == 3`, in a query", Some(1)),
        ("premise never holds: `P.Lost`, in a query", Some(1)),
    ];
    let results = run.results().unwrap();
    let findings = results[3]["findings"].as_array().unwrap().iter();
    let found: Vec<_> =
        findings.map(|finding| (finding["id"].as_str().unwrap(), finding["place"]["line"].as_u64())).collect();
    assert_eq!(found, expected);
}

#[test]
fn a_seed_decides_a_random_run() {
    let simulate =
        |seed| Folder::new().run(["simulate", &example("train-gate.xml"), "--steps", "30", "--seed", seed]).stdout;
    assert_eq!(simulate("1"), simulate("1"));
    assert_ne!(simulate("1"), simulate("2"));
    assert_contains(&simulate("1"), &["      30  ", "-> OnBridge"]);
}

#[test]
fn a_run_can_be_stepped_by_hand() {
    let folder = Folder::new();
    let model = "clock x; process P() { state A { x < 4 }, B, C; init A; trans A -> B { guard x >= 2; }, A -> C { }; } system P;";
    let input = std::fs::File::open(folder.path(folder.write("keys", "2\nback\n1 1\nhelp\n1 2.5\n"))).unwrap();
    let run = Run::of(folder.command(BINARY).args(["simulate", "-i", folder.write("m.xta", model)]).stdin(input));
    assert_contains(
        &run.stdout,
        &["1  P: A -> B  (after [2, 4))", "P = C", "is possible after [2, 4), not after 1", "wait 5/2", "deadlock"],
    );
    assert_eq!(run.status, 0);
}
