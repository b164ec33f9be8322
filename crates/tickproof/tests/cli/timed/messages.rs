//! What users are told about their mistakes.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::{assert_contains, one_step};
use crate::support::{Folder, example, setting};

#[track_caller]
fn refused(file: &str, model: impl AsRef<[u8]>, parts: &[&str]) -> String {
    let folder = Folder::new();
    let run = folder.run(["lint", folder.write(file, model)]);
    assert_eq!((run.status, run.stdout.as_str()), (2, ""), "{}", run.stderr);
    assert_contains(&run.stderr, parts);
    run.stderr
}

fn train_gate() -> String {
    std::fs::read_to_string(example("train-gate.xml")).unwrap()
}

#[test]
fn xml_messages_name_the_template_and_the_edge() {
    let model =
        train_gate().replace("x &lt;= BRAKING", "x &lt;= BRAKNIG").replace("&gt; 0", "&gt; 0 &amp;&amp; lenght");
    let expected = r#"error: unknown name `BRAKNIG`
  --> m.xml:52:52
   |
52 |             <label kind="guard" x="400" y="-42">x &lt;= BRAKNIG</label>
   |                                                         ^^^^^^^
   |
   = help: did you mean `BRAKING`?
   = note: in template `Train`, on the edge from `Near` to `Halted`
"#;
    let text = refused(
        "m.xml",
        model,
        &["did you mean `length`?", "in template `Gate`, on the edge from `Open` to `Promised`"],
    );
    let without_columns = |text: &str| text.lines().filter(|line| !line.contains("-->")).take(7).collect::<String>();
    assert_eq!(without_columns(&text), without_columns(expected));
    assert_eq!(text.matches("error:").count(), 2, "each of the four trains has the mistake, which is shown once");
}

#[test]
fn several_syntax_errors_come_in_one_run() {
    let model = "int a\nint b = ;\nvoid f() { if (a b) a = 1; else a = 2; a = = 2; }
        process P() { state A; init Z; trans A -> A { guard a +; assign a = 1 2; }; }\nsystem P;";
    let text = refused(
        "m.xta",
        model,
        &["m.xta:1:5", "expected `;` after this", "expected `)`, found `b`", "no location `Z`"],
    );
    assert_eq!(text.matches("error:").count(), 6, "{text}");
}

#[test]
fn mistakes_of_meaning_are_explained() {
    let cases = [
        ("const int N = 1;", "N = 2", "cannot be assigned to"),
        ("int v, a[v];", "v = 1", "must be known before the model runs"),
        ("int v; int v;", "v = 1", "first declared here"),
        ("int[0,3] v = 4;", "v = 1", "4 is outside the range of `v`"),
        ("int a[2] = { 1, 2, 3 };", "a[0] = 1", "found a list of 3"),
        ("struct { int speed; } s;", "s.sped = 1", "did you mean `speed`?"),
        ("int v; clock x;", "v = x", "found a clock"),
        ("int f(int n) { return f(n); }", "f(1)", "cannot call itself"),
        ("void f(int n) {}", "f()", "takes 1 argument, not 0"),
        ("int v; void unused() { w = 1; }", "v = 1", "unknown name `w`"),
        ("int v; void f(clock x) {}", "v = 1", "write `&x`"),
        ("int v; import \"libm.so\" { double j0(double x); };", "v = 1", "not supported: `j0` from \"libm.so\""),
        ("int v; /* open", "v = 1", "never closed"),
        ("int v = 1 / 0;", "v = 1", "division by zero"),
    ];
    for (declarations, updates, message) in cases {
        refused("m.xta", one_step(declarations, updates), &[message]);
    }
    let edge = |invariant, labels| {
        format!(
            "int v; clock x; process P(int p) {{ state A {{ {invariant} }}; init A; trans A -> A {{ {labels} }}; }} Q = P(1); system Q;"
        )
    };
    refused("m.xta", edge("true", "guard v = 1;"), &["to compare, write `==`"]);
    refused("m.xta", edge("x < 1 || x > 2", ""), &["cannot offer a choice"]);
    refused("m.xta", edge("true", "sync v!;"), &["expected a channel"]);
    refused("m.xta", edge("true", "").replace("system Q", "system P"), &["needs an argument for `p`"]);
    refused("m.xml", train_gate().replace("</template>", "</templat>"), &["not well-formed XML", "m.xml:"]);
    refused(
        "m.xml",
        train_gate().replace("<target ref=\"id2\"/>", "<target ref=\"id99\"/>"),
        &["no location has the id `id99`"],
    );
}

#[test]
fn tchecker_mistakes_are_explained() {
    let model = "system:s\nevent:start\nproces:P\nprocess:P\nint:1:0:5:count\nlocation:P:l{initial: : invariant: 1 +}\nedge:P:l:l:strat";
    refused(
        "m.tck",
        model,
        &["did you mean `process`?", "expected `int:size:min:max:initial:name`", "m.tck:6", "did you mean `start`?"],
    );
    refused("m.tck", "system:s\nprocess:P\nlocation:P:l", &["no initial location"]);
    refused("m.tck", "", &["must be `system:name`"]);
}

#[test]
fn query_mistakes_are_explained() {
    let cases = [
        ("E<> Train(0).OnBrige", "did you mean `OnBridge`?"),
        ("E<> Gat.Open", "did you mean `Gate`?"),
        ("E<> Train(4).Near", "this is 4, not 0 to 3"),
        ("Gate.Open", "start with `A[]`"),
        ("[] Gate.Open && Gate.length == 0", "add parentheses"),
        ("E<> Gate.length++ > 0", "only an update may change"),
    ];
    for (query, message) in cases {
        let run = Folder::new().run(["check", &example("train-gate.xml"), "-p", query]);
        assert_eq!(run.status, 2, "{query}");
        assert_contains(&run.stderr, &[message]);
    }
}

#[test]
fn a_stale_saved_query_does_not_stop_the_others() {
    let folder = Folder::new();
    let model = folder.write("m.xml", train_gate().replace("A[] not deadlock", "A[] Gone.Open"));
    assert_eq!(folder.run(["lint", model]).status, 0);
    let run = folder.run(["check", model, "--json"]);
    let verdicts: Vec<_> = run.results().unwrap().iter().map(|result| result["verdict"].clone()).collect();
    assert_eq!((run.status, &verdicts[..3]), (2, &["holds".into(), "error".into(), "holds".into()][..]));
}

#[test]
fn input_past_a_limit_is_refused() {
    let deep = 100_000;
    refused(
        "m.xta",
        one_step("int v;", &format!("v = {}1{}", "(".repeat(deep), ")".repeat(deep))),
        &["nested more than"],
    );
    refused("m.xta", one_step("int v;", &format!("v = {}1", "1 + ".repeat(deep))), &["chains more than"]);
    refused("m.xta", one_step("int v, a[100000][100000];", "v = 1"), &["too large"]);
    refused("m.xta", one_step("int v; clock x[100000];", "v = 1"), &["at most 4096 clocks"]);
    refused("m.xta", "process P(int[0,99999] a, int[0,99999] b) { state A; init A; } system P;", &["too large"]);
    refused("m.xml", "<nta>".repeat(deep), &["nested more than"]);
}

#[test]
fn damaged_files_get_a_message_or_load() {
    let folder = Folder::new();
    let mut random = ChaCha8Rng::seed_from_u64(setting("TICKPROOF_SEED", 1));
    for name in ["train-gate.xml", "fischer.xta", "watchdog.xta", "shared-bus.tck"]
        .iter()
        .cycle()
        .take(setting("TICKPROOF_CASES", 120) as usize)
    {
        let mut bytes = std::fs::read(example(name)).unwrap();
        let mut piece = || {
            let start = random.random_range(0..bytes.len());
            start..bytes.len().min(start + random.random_range(0..12))
        };
        let (removed, inserted) = (piece(), piece());
        bytes.splice(removed, bytes[inserted].to_vec());
        let run = folder.run(["lint", folder.write(name, &bytes)]);
        let is_explained = run.status == 2 && run.stderr.contains(&format!("--> {name}"));
        assert!(run.status == 0 || is_explained, "{}\n{}", run.stderr, String::from_utf8_lossy(&bytes));
    }
}
