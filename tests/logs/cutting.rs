//! Files over the cap.

use crate::*;

fn outputs(s: &Scratch) -> Vec<String> {
    (1..=s.ls("out").len())
        .map(|n| s.read(format!("out/bigfile{n}")))
        .collect()
}

#[test]
fn a_log_is_cut_between_its_entries() {
    let entry = |n: usize| {
        let frames = "\tat a.B.c(B.java:1)\n".repeat(n % 40);
        format!("2027-01-04 10:00:00 ERROR {n}\njava.io.IOException: no\n{frames}")
    };
    for (entries, size) in [(300, "2k"), (9000, "1500k")] {
        let s = Scratch::new();
        s.write("log/a.log", String::from_iter((0..entries).map(entry)));
        s.ok(&format!("{ALL} -size {size}"));
        let outputs = outputs(&s);
        assert!(outputs.len() > 2 && outputs.iter().all(|output| output.starts_with("2027")));
        assert_eq!(outputs.concat(), s.read("log/a.log"));
    }
}

#[test]
fn a_trace_that_is_longer_than_the_cap_is_cut_at_a_line() {
    let s = Scratch::new();
    s.write(
        "log/a.log",
        "ERROR\n".to_owned() + &"\tat a.B.c(B.java:1)\n".repeat(200),
    );
    s.ok(&format!("{ALL} -size 1k"));
    assert_eq!(outputs(&s).concat(), s.read("log/a.log"));
}

#[test]
fn files_that_are_cut_fill_every_output_but_the_last() {
    for (cap, line) in [(10_000, 20), (3_000_000, 100)] {
        let s = Scratch::new();
        for (file, tenths) in [3, 13, 21, 11, 16, 12].into_iter().enumerate() {
            let row = |n| format!("{file} {n:0width$}\n", width = line - 3);
            s.write(
                format!("log/part-{file}"),
                String::from_iter((0..cap * tenths / 10 / line).map(row)),
            );
        }
        let job = format!("{ALL} -size {cap}b");
        s.ok(&format!("{job} --dry-run")).says("8 outputs");
        s.ok(&job).says("8 outputs");
        assert!(
            outputs(&s)[..7]
                .iter()
                .all(|output| (cap * 95 / 100..=cap).contains(&output.len()))
        );
        s.ok("extract out --to back");
        assert_eq!(s.tree("back"), s.tree("log"));
    }
}
