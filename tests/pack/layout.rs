//! Which file goes where, and how files join.

use crate::*;

#[test]
fn files_keep_natural_order() {
    let s = Scratch::new();
    let order = [
        "a",
        "b/1",
        "b/part-2",
        "b/part-10",
        "c",
        "d9/x",
        "d10/x",
        "e",
    ];
    for name in order {
        s.write(format!("in/{name}"), format!("{name}\n"));
    }
    s.ok("-path in -opath out -a");
    assert_eq!(s.read("out/bigfile1"), order.join("\n") + "\n");
}

#[test]
fn order_across_outputs_gives_way_only_to_save_an_output() {
    let s = Scratch::new();
    for (name, size) in [("a", 60), ("b", 60), ("c", 40), ("d", 40)] {
        s.write(format!("in/{name}"), name.repeat(size - 1) + "\n");
    }
    s.ok("-path in -opath tight -size 100b").says("2 outputs");
    s.ok("-path in -opath ordered -size 100b --ordered")
        .says("3 outputs");
    let joined: Vec<u8> = s.visible("ordered").into_values().flatten().collect();
    assert!(joined.iter().filter(|&&byte| byte != b'\n').is_sorted());
}

#[test]
fn files_that_fit_exactly_fit_and_terminators_never_break_the_cap() {
    for (ending, sizes) in [("\n", [65536, 1024]), ("x", [64575, 2050])] {
        let s = Scratch::new();
        for file in 0..65 {
            s.write(format!("in/{file}"), "x".repeat(1023) + ending);
        }
        s.ok("-path in -opath out -size 64k");
        assert_eq!(
            s.visible("out").values().map(Vec::len).collect::<Vec<_>>(),
            sizes
        );
    }
}

#[test]
fn the_thread_count_does_not_change_a_byte() {
    let (s, mut rng) = (Scratch::new(), fastrand::Rng::with_seed(1));
    for file in 0..300 {
        let text = numbered_lines(file, rng.usize(1..4000));
        s.write(format!("in/{file}"), &text[..text.len() - rng.usize(0..2)]);
    }
    for flags in ["-size 40k", "-size 3", "-size 200k --compress zstd"] {
        let outputs = [1, 3, 16].map(|threads| {
            s.shell("rm -rf out").exits(0);
            s.ok(&format!("-path in -opath out {flags} --threads {threads}"));
            s.visible("out")
        });
        assert!(
            outputs[0] == outputs[1] && outputs[1] == outputs[2],
            "{flags}"
        );
    }
}

#[test]
fn partitions_are_mirrored_unless_told_otherwise() {
    let s = with_files(&[
        ("in/x/a", "a\n"),
        ("in/dt=1/y/b", "b\n"),
        ("in/t/dt=1/h=2/c", "c\n"),
    ]);
    for (out, flag, outputs) in [
        (
            "p",
            "",
            &["bigfile1", "dt=1/bigfile1", "t/dt=1/h=2/bigfile1"][..],
        ),
        (
            "k",
            "--keep-dirs",
            &["dt=1/y/bigfile1", "t/dt=1/h=2/bigfile1", "x/bigfile1"],
        ),
        ("f", "--flatten", &["bigfile1"]),
    ] {
        s.ok(&format!("-path in -opath {out} -a {flag}"));
        assert_eq!(s.visible(out).keys().collect::<Vec<_>>(), outputs);
    }
}

#[test]
fn group_by_names_outputs_by_the_capture() {
    let s = with_files(&[
        ("in/web-1", "w1\n"),
        ("in/db-1", "d\n"),
        ("in/web-2", "w2\n"),
        ("in/odd", "o\n"),
    ]);
    s.ok(r"-path in -opath out --group-by (\w+)-\d")
        .says("does not match")
        .says("in/odd");
    assert_eq!(s.ls("out"), ["db-bigfile1", "web-bigfile1"]);
    assert_eq!(s.read("out/web-bigfile1"), "w1\nw2\n");
}

#[test]
fn a_missing_terminator_is_added_in_the_files_own_kind() {
    let s = with_files(&[
        ("in/1", "a\nb"),
        ("in/2", "c\r\nd"),
        ("in/3", ""),
        ("in/4", "e\n"),
        ("in/5", "f"),
    ]);
    s.ok("-path in -opath out");
    assert_eq!(s.read("out/bigfile1"), "a\nb\nc\r\nd\r\ne\nf\n");
    s.ok("-path in -opath raw --format raw");
    assert_eq!(s.read("raw/bigfile1"), "a\nbc\r\nde\nf");
}

#[test]
fn binary_files_are_joined_as_they_are_apart_from_text_and_fill_their_outputs() {
    let s = Scratch::new();
    for file in 0..40 {
        s.write(
            format!("in/{file}"),
            if file % 2 == 0 { "\0bin" } else { "txt\n" },
        );
    }
    s.ok("-path in -opath out -size 40b");
    let mut outputs: Vec<_> = s.visible("out").into_values().collect();
    outputs.sort();
    let [binary, text] = ["\0bin", "txt\n"].map(|content| content.repeat(10).into_bytes());
    assert_eq!(outputs, [binary.clone(), binary, text.clone(), text]);
}

#[test]
fn a_file_over_the_cap_is_dealt_with_as_asked() {
    let s = with_files(&[("in/small", "small\n")]);
    let big = numbered_lines("big", 400_000);
    s.write("in/big", &big);
    s.ok("-path in -opath split -size 1")
        .says("1 file larger than -size cut");
    let outputs = s.visible("split");
    assert_eq!(outputs.len(), big.len().div_ceil(1 << 20));
    assert!(
        outputs
            .values()
            .all(|part| part.len() <= 1 << 20 && part.ends_with(b"\n"))
    );
    assert_eq!(
        outputs.into_values().flatten().collect::<Vec<_>>(),
        (big.clone() + "small\n").as_bytes()
    );

    s.ok("-path in -opath alone -size 1 --oversize alone");
    assert_eq!(
        [s.read("alone/bigfile1"), s.read("alone/bigfile2")],
        [&big, "small\n"]
    );
    s.ok("-path in -opath skip -size 1 --oversize skip")
        .says("in/big");
    s.run("-path in -opath fail -size 1 --oversize fail")
        .exits(1)
        .says("in/big");
    assert_eq!([s.lines("skip"), s.lines("fail")], [["small"], ["small"]]);
}

#[test]
fn what_cannot_be_cut_fails_by_name_and_adds_nothing() {
    let s = with_files(&[
        ("in/a", "a\n"),
        ("in/z", "z\n"),
        ("in/exact", &"e".repeat(100)),
    ]);
    s.write("in/binary", "\0\n".repeat(100));
    s.write(
        "in/line",
        numbered_lines("early", 50) + &"x".repeat(101) + "\n",
    );
    let ran = s
        .run("-path in -opath out -size 100b --json")
        .exits(1)
        .says("in/binary")
        .says("in/line");
    assert_eq!(ran.json()["packed"], 3);
    assert_eq!(s.lines("out"), ["a", &"e".repeat(100), "z"]);
    assert_no_litter(&s);
}
