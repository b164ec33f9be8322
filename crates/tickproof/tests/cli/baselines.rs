//! `--baseline`, and the findings that it compares.

use crate::support::{Folder, Run};

fn lamp(limit: u32) -> String {
    format!(
        "clock x; process Lamp() {{ state on {{ x <= {limit} }}, off; init on; trans on -> off {{ }}; }} system Lamp;"
    )
}

fn ids(run: &Run) -> Vec<String> {
    let results = run.results().unwrap_or_else(|| panic!("{run:?}"));
    let findings = results[0]["findings"].as_array().into_iter().flatten();
    let mut ids: Vec<_> = findings.map(|finding| finding["id"].as_str().unwrap().to_owned()).collect();
    ids.sort();
    ids
}

#[track_caller]
fn expect(run: Run, status: i32, lines: &[&str]) {
    let changes = run.stdout.split("Against the baseline").nth(1).unwrap_or_else(|| panic!("{run:?}"));
    assert_eq!((run.status, changes.lines().skip(1).collect::<Vec<_>>()), (status, lines.to_vec()));
}

#[test]
fn only_a_regression_fails() {
    let folder = Folder::new();
    let (safe, bound, broken) = ("-p 'A[] Lamp.on imply x <= 6'", "-p 'sup{Lamp.on}: x'", "-p 'A[] Lamp.on'");
    folder.write("m.xta", lamp(5));
    assert_eq!(folder.line(&format!("check m.xta {safe} {bound} {broken} --save old.json")).status, 1);
    let against =
        |properties: &[&str]| folder.line(&format!("check m.xta --baseline old.json {}", properties.join(" ")));
    expect(against(&[broken, bound, "-p 'A[]  Lamp.on imply x<=6'"]), 0, &[]);
    expect(against(&[safe, bound]), 0, &["changed    A[] Lamp.on: removed; it was `violated`"]);
    expect(against(&[bound, broken]), 1, &["regression A[] Lamp.on imply x <= 6: removed; it was `holds`"]);
    expect(against(&[safe, bound, broken, "-p 'E<> Lamp.off'"]), 0, &["changed    E<> Lamp.off: added: holds"]);
    expect(against(&[safe, bound, broken, "-p 'A[] false'"]), 1, &["regression A[] false: added: violated"]);
    folder.write("m.xta", lamp(6));
    expect(against(&[safe, bound, broken]), 0, &["changed    sup{Lamp.on}: x: x <= 5 -> x <= 6"]);
    folder.write("m.xta", lamp(7));
    let lines =
        ["regression A[] Lamp.on imply x <= 6: holds -> violated", "changed    sup{Lamp.on}: x: x <= 5 -> x <= 7"];
    expect(against(&[safe, bound, broken]), 1, &lines);
}

#[test]
fn a_proof_that_is_lost_is_a_regression() {
    let folder = Folder::new();
    let counters = |top: u32| {
        let edges =
            ["a", "b", "c"].map(|name| format!("s -> s {{ guard {name} < {top}; assign {name}++; }}")).join(",");
        folder.write("m.xta", format!("int a, b, c; process P() {{ state s; init s; trans {edges}; }} system P;"))
    };
    let check = "check m.xta -p 'A[] a + b + c != -1' --reductions none";
    counters(2);
    folder.write("old.json", format!("\u{feff}{}\r\n", folder.line(&format!("{check} --json")).stdout));
    counters(30000);
    expect(
        folder.line(&format!("{check} --time-limit 0.1 --baseline old.json")),
        1,
        &["regression A[] a + b + c != -1: holds -> unknown"],
    );
}

#[test]
fn a_bad_baseline_is_refused_before_the_search() {
    let folder = Folder::new();
    folder.write("m.xta", lamp(5));
    for (text, cause) in [("", "EOF"), ("{\"schema\": 2}", "schema 2"), ("{\"schema\": 1}", "missing field")] {
        folder.write("old.json", text);
        let run = folder.line("check m.xta -p 'A[] true' --baseline old.json");
        assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains(cause), "{run:?}");
    }
}

fn program(start: &str, assertions: &str) -> String {
    format!(
        "#include <assert.h>\n#include <avr/io.h>\n#include <avr/interrupt.h>\n{start}\nvolatile char a;
        int main(void) {{ sei(); for (;;) {{ a = PINB & 7;\n{assertions}\n}} }}"
    )
}

#[test]
fn a_known_assertion_hides_no_new_one() {
    let folder = Folder::new();
    let check = "check a.c --mcu atmega328p -p no-assertion-failure --all-findings";
    folder.write("a.c", program("", "assert(a != 3);\nassert(a < 100);"));
    assert_eq!(ids(&folder.line(&format!("{check} --json --save old.json"))), ["main: assert(a != 3);"]);
    let moved = "\n\nvoid other(void) { PORTC = 1; }\n";
    folder.write("a.c", program(moved, "other();\n  assert(a != 3); // known\nassert(a < 100);"));
    expect(folder.line(&format!("{check} --baseline old.json")), 0, &[]);
    folder.write("a.c", program(moved, "assert(a != 3);\nassert(a < 7);"));
    expect(
        folder.line(&format!("{check} --baseline old.json")),
        1,
        &["regression no-assertion-failure: new finding: main: assert(a < 7);"],
    );
}

#[test]
fn every_bad_interrupt_and_overflow_is_listed() {
    let folder = Folder::new();
    let check = |property| ids(&folder.line(&format!("check a.c --mcu attiny85 -p {property} --all-findings --json")));
    folder.write("a.c", program("", "GIMSK = _BV(INT0) | _BV(PCIE); PCMSK = 1;"));
    assert_eq!(check("no-bad-interrupt"), ["INT0", "PCINT0"]);
    let deep =
        |name| format!("__attribute__((noinline)) void {name}(void) {{ volatile char room[600]; room[599] = 1; }}\n");
    folder.write(
        "a.c",
        program(&(deep("draw") + &deep("print").replace("= 1", "= 2")), "if (a == 1) draw();\nif (a == 2) print();"),
    );
    assert_eq!(check("no-stack-overflow"), ["draw", "print"]);
}

#[test]
fn rules_list_every_culprit_in_small_and_large_trees() {
    let folder = Folder::new();
    for keys in [1, 40] {
        folder.write(
            "a.rules",
            format!(
                "node Key {{ input bool a, b; bool x, y; int[0, 1] m, n;
                    when a -> x = true; when b -> x = false; when a -> y = true; when a && b -> y = false;
                    on a -> m++; on b -> n++;
                    invariant !y; invariant !b; invariant a || !a; }}
                node Root {{}} tree root: Root {{ key[{keys}]: Key; }}"
            ),
        );
        let check = |property| ids(&folder.line(&format!("check a.rules -p {property} --all-findings --json")));
        assert_eq!(check("invariants"), ["Key: !b", "Key: !y"]);
        let conflicts = [
            "Key: when a && b -> y = false and Key: when a -> y = true",
            "Key: when a -> x = true and Key: when b -> x = false",
        ];
        assert_eq!(check("no-conflict"), conflicts);
        assert_eq!(check("in-range"), &["Key.m", "Key.n", "unlisted"][..if keys == 1 { 2 } else { 3 }]);
    }
    folder.line("check a.rules -p in-range --save old.json");
    assert_eq!(folder.line("check a.rules -p in-range --baseline old.json").status, 3);
}

/// A heater that fails where its features, worth 1, 2 and 4, add up to more than `most`.
pub fn write_family(folder: &Folder, most: &str) {
    folder
        .write("family.toml", "model = 'model.uvl'\nfeatures = 'features'\norder = ['Base', 'Fan', 'Boost', 'Turbo']");
    folder.write(
        "model.uvl",
        "features\n\tHeater {abstract}\n\t\tmandatory\n\t\t\tBase\n\t\toptional\n\t\t\tFan\n\t\t\tBoost\n\t\t\tTurbo\n",
    );
    for feature in ["Base", "Fan", "Boost", "Turbo"] {
        std::fs::create_dir_all(folder.path(&format!("features/{feature}"))).unwrap();
    }
    folder.write(
        "features/Base/heater.c",
        "int power(void) { return 0; }\nvoid drive(int watts) {}\nint main(void) { drive(power()); }",
    );
    folder.write(
        "features/Base/Fuse.spec",
        format!("automaton Fuse {{ before void drive(watts:int) {{ if (watts > {most}) {{ fail; }} }} }}"),
    );
    for (feature, watts) in [("Fan", 1), ("Boost", 2), ("Turbo", 4)] {
        folder.write(
            &format!("features/{feature}/heater.c"),
            format!("int power(void) {{ return original() + {watts}; }}"),
        );
    }
}

#[test]
fn a_family_is_compared_and_waived_by_its_failing_products() {
    let folder = Folder::new();
    let project =
        "[[check]]\nfile = 'family.toml'\n[[check.waive]]\nproperty = 'Fuse'\nfinding = 'Turbo'\nreason = 'Not sold.'";
    folder.write("tickproof.toml", project);
    write_family(&folder, "3");
    folder.line("check family.toml --save old.json");
    assert_eq!(folder.line("check").status, 0);
    assert!(folder.line("check").stdout.contains("reused"));
    // The last limit lets as many products fail as before, but others.
    for (most, status, words) in
        [("5", 0, "fewer products fail"), ("2", 1, "products fail that did not"), ("4 || watts == 1", 1, "-> 4 of 8")]
    {
        write_family(&folder, most);
        let run = folder.line("check family.toml --baseline old.json");
        assert!(run.status == status && run.stdout.contains(words), "{run:?}");
        assert_eq!(folder.line("check").status, 1);
    }
}

#[test]
fn a_response_time_that_grows_is_listed_until_it_misses() {
    let folder = Folder::new();
    let against = |cost: u32, option: &str| {
        folder.write("a.rtos", format!("task t priority 1 period 10 deadline 5 {{ run {cost}; }}"));
        folder.line(&format!("check a.rtos {option} old.json"))
    };
    against(3, "--save");
    expect(against(4, "--baseline"), 0, &["changed    deadline(t): worst response time 3 -> worst response time 4"]);
    expect(against(6, "--baseline"), 1, &["regression deadline(t): holds -> violated"]);
}

#[test]
fn an_image_has_the_same_findings_from_any_folder() {
    let folder = Folder::new();
    folder.write("build/src/a.c", program("", "assert(a != 3);"));
    let build = "avr-gcc -mmcu=atmega328p -Os -gdwarf-2 src/a.c -o a.elf";
    assert_eq!(Run::of(folder.command("sh").current_dir(folder.path("build")).args(["-c", build])).status, 0);
    let run = folder.line("check build/a.elf -p no-assertion-failure --all-findings --json");
    assert_eq!(ids(&run), ["main: assert(a != 3);"]);
    assert_eq!(run.results().unwrap()[0]["findings"][0]["place"]["file"], "build/src/a.c");
}
