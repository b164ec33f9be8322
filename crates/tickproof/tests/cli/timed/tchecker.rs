//! What TChecker's format has beyond random networks.

use super::expect;

#[test]
fn statements_and_expressions_follow_tchecker() {
    let model = "
        system:s # a comment
        event:e
        int:3:-9:99:1:P.a
        int:1:0:9:0:one
        clock:2:x
        process:P
        location:P:start{initial: : invariant: x[0] <= 4}
        location:P:done{urgent: : labels: done,both}
        location:P:never{labels: never}
        edge:P:start:done:e{provided: 2 < x[0] <= 3 && !one == 1 && P.a[0] :
            do: local i = 0; local t[2];
                while i < 3 do P.a[i] = (if i == 1 then -i else i--5); i = i + 1 end;
                if t[1] then nop else one[0] = 2 end; x[1] = x[0] + one; }
        edge:P:start:never:e{do: one = 10; one = 0}
        process:Q
        location:Q:only{initial: : labels: both}
    ";
    let queries = [
        ("E<> done && P.a[0] == 5 && P.a[1] == -1 && P.a[2] == 7 && one[0] == 2", "holds"),
        ("bounds{P.done}: x[1]", "holds: (4, 5]"),
        ("A[] both && !never", "holds"),
    ];
    expect("m.tck", model, &queries);
    expect("m.tck", format!("\u{feff}{}", model.replace('\n', "\r\n")), &queries);
}

#[test]
fn a_bad_index_is_an_error() {
    let model = "system:s\nevent:e\nint:2:0:5:2:a\nprocess:P\nlocation:P:l{initial:}\nedge:P:l:l:e{do: a[a[0]] = 1}";
    expect("m.tck", model, &[("A[] true", "error: index 2")]);
}
