//! Seeded random inputs. The driver checks that every one comes back byte for byte.

use fastrand::Rng;

use super::*;

fn spelled(text: &str, random: &mut Rng) -> Vec<u8> {
    match random.u8(..6) {
        0 => utf16(text, Utf16::Le),
        1 => utf16(text, Utf16::Be),
        2 => format!("\u{feff}{text}").into(),
        _ => text.into(),
    }
}

#[test]
fn rows_survive_any_mix_of_line_ends_encodings_and_cuts() {
    let cells = [
        "x", "", "\"a\nb\"", "\"\r\n\"", "\"\"\"\"", "\"a,\r\"", "5\"", "😀",
    ];
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let (mut stored, mut rows) = (Vec::new(), String::new());
        for file in 0..random.usize(1..5) {
            let ends = ["\n", "\r\n", "\r", "\r\r\n"];
            let mut end = if file == 0 {
                "\n"
            } else {
                random.choice(ends).unwrap()
            };
            let mut text = format!("id,note{end}");
            for id in 1..random.usize(2..20) {
                let row = format!("{id},{}", random.choice(cells).unwrap());
                end = if random.u8(..9) == 0 {
                    random.choice(ends).unwrap()
                } else {
                    end
                };
                text += &(row.clone() + end);
                rows += &(row + "\n");
            }
            let text = text
                .strip_suffix(end)
                .filter(|_| random.bool())
                .unwrap_or(&text);
            stored.push(spelled(text, random));
        }
        let files = Vec::from_iter(stored.iter().map(|bytes| ("t.csv", &bytes[..])));
        let options = FormatOptions {
            compress: random
                .choice([Codec::Gzip, Codec::Lz4])
                .filter(|_| seed % 8 == 0),
            ..FormatOptions::default()
        };
        let outputs = pack_with(&files, &options, random.bool().then(|| random.u64(1..60))).texts();
        let bodies = outputs.iter().map(|o| o.strip_prefix("id,note\n").unwrap());
        assert_eq!(String::from_iter(bodies), rows, "seed {seed}");
    }
}

#[test]
fn any_text_is_refused_or_comes_back_exactly() {
    let parts = [
        "a", "b", "1", ",", ";", "\"", "\\", "\n", "\r", " ", "{", "]", "\u{feff}", "\n", "\t",
        "#", "id", "m", "total", "2022", "sep=",
    ];
    let mut packed = 0;
    for seed in 0..3000 {
        let random = &mut Rng::with_seed(seed);
        let stored = [(); 3].map(|()| {
            let text = (0..random.usize(..25)).map(|_| random.choice(parts).unwrap());
            spelled(&String::from_iter(text), random)
        });
        let name = random.choice(["a.csv", "a.tsv", "a.json", "a"]).unwrap();
        let options = FormatOptions {
            header: random.choice([None, Some(false), Some(true)]).unwrap(),
            header_lines: (seed % 7 == 0).then_some(2),
            footer_lines: (seed % 5 == 0).then_some(1),
            ragged: seed % 3 == 0,
            ..FormatOptions::default()
        };
        let files = stored.each_ref().map(|bytes| (name, &bytes[..]));
        packed += pack_with(&files, &options, Some(random.u64(1..30)))
            .outputs
            .len();
    }
    assert!(packed > 3000);
}
