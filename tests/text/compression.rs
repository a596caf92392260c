use super::*;

/// Log lines that compress about fourfold.
fn log(seed: u64, lines: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let line = |_| {
        format!(
            "INFO request {} took {} ms\n",
            random.u32(..),
            random.u8(..)
        )
    };
    (0..lines).map(line).collect()
}

#[test]
fn every_codec_is_kept_and_every_member_is_read() {
    for codec in ["gz", "bz2", "zst"] {
        let (scratch, extension) = (Scratch::new(), format!(".{codec}"));
        let members = ["a\n", "", "b"].map(|text| stored(codec, text));
        (scratch.write(format!("in/0{extension}"), stored(codec, "")))
            .write(format!("in/1{extension}"), members.concat())
            .write(format!("in/2{extension}"), stored(codec, "c\n"));
        scratch.ok("-path in -opath out");
        assert_eq!(scratch.ls("out"), [format!("bigfile1{extension}")]);
        assert_eq!(texts(&scratch), ["a\nb\nc\n"]);
        assert_extracts(&scratch);
    }
}

#[test]
fn a_truncated_input_fails_by_name_adds_nothing_and_stays() {
    let scratch = Scratch::new();
    let large = stored("zst", log(1, 120_000));
    (scratch.write("in/1.zst", stored("zst", "a\n")))
        .write("in/2.zst", &large[..large.len() - 1])
        .write("in/3.zst", &large[..99])
        .write("in/4.zst", stored("zst", "b\n"));
    let ran = scratch.run("-path in -opath out -size 100k --sources delete");
    ran.exits(1).says("2.zst").says("3.zst").says("cut short");
    assert_eq!(texts(&scratch).concat(), "a\nb\n");
    assert_eq!(scratch.ls("in"), ["2.zst", "3.zst"]);
}

#[test]
fn outputs_are_filled_by_compressed_size() {
    let scratch = Scratch::new();
    let logs = Vec::from_iter((0..300).map(|seed| log(seed, 100)));
    for (index, text) in logs.iter().enumerate() {
        scratch.write(format!("in/{index}.log.gz"), stored("gz", text));
    }
    for codec in ["gzip:1", "zstd", "bzip2", "none"] {
        scratch.ok(&format!(
            "-path in -opath out -size 50k --overwrite --compress {codec}"
        ));
        let sizes = Vec::from_iter(outputs(&scratch).into_iter().map(|(size, _)| size));
        let (last, full) = sizes.split_last().unwrap();
        let is_full = |size| (46_080..=51_200).contains(size);
        assert!(
            *last <= 51_200 && full.len() > 2 && full.iter().all(is_full),
            "{codec} {sizes:?}"
        );
        assert!(texts(&scratch).concat() == logs.concat());
    }
}

#[test]
fn a_compressed_file_over_the_cap_is_cut_at_line_ends() {
    let (scratch, text) = (Scratch::new(), log(1, 100_000));
    scratch.write("in/a.log.gz", stored("gz", &text));
    scratch.ok("-path in -opath out -size 200k");
    let outputs = outputs(&scratch);
    assert!(
        outputs
            .iter()
            .all(|(size, text)| *size <= 204_800 && text.ends_with('\n'))
    );
    assert!(texts(&scratch).concat() == text);
    assert_extracts(&scratch);
}

#[test]
fn a_member_appended_later_is_packed_alone() {
    let scratch = Scratch::new();
    scratch.write("in/a.gz", stored("gz", "old\n"));
    scratch.ok("-path in -opath out");
    scratch.append("in/a.gz", stored("gz", "new\n"));
    scratch.ok("-path in -opath out");
    assert_eq!(texts(&scratch), ["old\n", "new\n"]);
    assert_extracts(&scratch);
}

#[test]
fn the_thread_count_does_not_change_the_bytes() {
    let scratch = Scratch::new();
    for seed in 0..6 {
        scratch.write(format!("in/{seed}.log"), log(seed, 4000 << (seed % 5)));
    }
    scratch.ok("-path in -opath one -size 600k --compress gzip --threads 1");
    scratch.ok("-path in -opath many -size 600k --compress gzip --threads 5");
    assert!(scratch.visible("one") == scratch.visible("many"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_expands_a_thousandfold_is_streamed() {
    let scratch = Scratch::new();
    let member = stored("zst", "the same line..\n".repeat(1 << 18));
    scratch.write("in/a.zst", member.repeat(150));
    // 600 MB of content, in 200 MB of heap.
    let script = "ulimit -d 200000; combiner -path in -opath out --threads 2";
    scratch.shell(script).exits(0);
    let counted = scratch.shell("combiner extract out --to - | wc -l");
    assert_eq!(counted.stdout.trim(), (150 << 18).to_string());
}

#[test]
fn zeros_after_gzip_are_padding_and_a_large_window_is_no_damage() {
    let scratch = Scratch::new();
    scratch.write("in/a.gz", [stored("gz", "a\n"), vec![0; 512]].concat());
    // A frame with a window of 2 GB, and one block of one byte.
    scratch.write("in/b.zst", b"\x28\xb5\x2f\xfd\x00\xa8\x09\x00\x00b");
    let ran = scratch.run("-path in -opath out --error-dir bad");
    ran.exits(1).says("window is larger");
    assert_eq!(texts(&scratch), ["a\n"]);
    assert_eq!(scratch.ls("in").len(), 2);
}
