"""Readers get the same rows from packed text, CSV and JSON as from the sources."""

import bz2
import csv
import gzip
import io
import json

import duckdb
import pyarrow
import pyarrow.csv
import pyarrow.json
import pytest

NOTES = ["plain", "a, b", 'say "hi"', "two\nlines", "né 😀"]
ROWS = [(str(n), f"{NOTES[n % 5]} {n}") for n in range(600)]
LINES = [f"line {n} {n * 7919 % 1009:x}" for n in range(60_000)]
HADOOP_CODECS = {
    "gzip": ("GzipCodec", ".gz"),
    "bzip2": ("BZip2Codec", ".bz2"),
    "deflate": ("DefaultCodec", ".deflate"),
    "snappy": ("SnappyCodec", ".snappy"),
    "lz4": ("Lz4Codec", ".lz4"),
}


@pytest.fixture
def src(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def pack(combiner, src, tmp_path):
    def run(*flags):
        combiner("-path", src, "-opath", tmp_path / "out", *flags)
        outputs = (tmp_path / "out").glob("bigfile*")
        return sorted(outputs, key=lambda path: (len(path.name), path.name))

    return run


def table(rows, header=("id", "note"), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows])
    return text.getvalue()


def tuples(rows):
    return sorted(map(tuple, rows))


def names(paths):
    return [str(path) for path in paths]


@pytest.mark.parametrize("codec", ["none", "gzip", "zstd"])
def test_a_table_saved_in_many_ways_reads_as_one(spark, src, pack, codec):
    saved = [
        table(ROWS[:300], lineterminator="\n").encode(),
        table(ROWS[300:350]).encode("utf-8-sig"),
        table(ROWS[350:400]).encode("utf-16"),
        table(ROWS[400:500], ("ID", "Note"), quoting=csv.QUOTE_ALL).rstrip().encode(),
        table([]).encode(),
        b"",
        table(ROWS[500:]).encode(),
    ]
    for index, content in enumerate(saved):
        (src / f"t{index}.csv").write_bytes(content)

    outputs = pack("-size", "1k", "--compress", codec)

    assert len(outputs) > 1
    assert max(path.stat().st_size for path in outputs) <= 1024
    read = spark.read.csv(names(outputs), header=True, multiLine=True, escape='"')
    assert tuples(read.collect()) == sorted(ROWS)
    query = "from read_csv(?, all_varchar = true, header = true)"
    assert tuples(duckdb.execute(query, [names(outputs)]).fetchall()) == sorted(ROWS)
    parse = pyarrow.csv.ParseOptions(newlines_in_values=True)
    read = [pyarrow.csv.read_csv(path, parse_options=parse) for path in outputs]
    notes = pyarrow.concat_tables(read).column(1).to_pylist()
    assert sorted(notes) == sorted(note for _, note in ROWS)


@pytest.mark.parametrize("header", [False, True])
def test_sparks_own_csv_needs_no_flag(spark, src, pack, header):
    rows = [
        (n, ['5"', '{"k":"v","l":1}', "C:\\dir\\", "a\nb"][n % 4]) for n in range(200)
    ]
    values = ", ".join(f"({n}, unhex('{note.encode().hex()}'))" for n, note in rows)
    frame = spark.sql(f"select id, string(note) note from values {values} t(id, note)")
    writer = frame.write.option("maxRecordsPerFile", 25).mode("overwrite")
    writer.csv(str(src), header=header, compression="gzip")

    [output] = pack()

    assert output.name == "bigfile1.csv.gz"
    options = {"schema": "id int, note string", "header": header, "multiLine": True}
    assert tuples(spark.read.csv(str(output), **options).collect()) == rows


def test_json_lines_read_the_same(spark, src, pack):
    lines = [
        json.dumps({"id": key, "note": note}, ensure_ascii=False) for key, note in ROWS
    ]
    (src / "a.json").write_bytes("\n".join(lines[:200]).encode())
    (src / "b.jsonl").write_bytes("\r\n".join(lines[200:400]).encode("utf-8-sig"))
    (src / "c.ndjson").write_bytes("\n".join(lines[400:]).encode("utf-16"))

    [output] = pack()

    assert tuples(spark.read.json(str(output)).collect()) == sorted(ROWS)
    assert duckdb.execute("from read_json(?)", [str(output)]).fetchall() == ROWS
    assert pyarrow.json.read_json(output).num_rows == len(ROWS)


def test_spark_would_lose_joined_documents_so_they_are_left_alone(spark, src, pack):
    for n in range(2):
        (src / f"{n}.json").write_text(json.dumps({"id": n}, indent=2))

    assert pack() == []
    [joined] = pack("--format", "json")

    assert spark.read.json(str(src), multiLine=True).count() == 2
    assert spark.read.json(str(joined), multiLine=True).count() == 1


@pytest.mark.parametrize("codec", HADOOP_CODECS)
def test_hadoop_reads_what_hadoop_wrote_after_packing(spark, fs_text, src, pack, codec):
    java_class, extension = HADOOP_CODECS[codec]
    jvm = spark.sparkContext._jvm
    conf = jvm.org.apache.hadoop.conf.Configuration()
    factory = jvm.org.apache.hadoop.io.compress.CompressionCodecFactory(conf)
    # The last is one write beyond Hadoop's buffer, which makes a block of several chunks.
    for index, part in enumerate([LINES[:10], [], LINES[10:20], LINES[20:]]):
        file = jvm.java.io.FileOutputStream(str(src / f"part-{index}{extension}"))
        stream = factory.getCodecByName(java_class).createOutputStream(file)
        stream.write("\n".join(part).encode())
        stream.close()

    [output] = pack()

    assert output.name == f"bigfile1{extension}"
    assert fs_text(output).decode().splitlines() == LINES
    assert [row.value for row in spark.read.text(str(output)).collect()] == LINES


@pytest.mark.parametrize("codec", [*HADOOP_CODECS, "zstd"])
def test_outputs_of_many_blocks_are_read_to_the_end(spark, fs_text, src, pack, codec):
    text = "".join(f"{line}\n" for line in LINES).encode()
    for index in range(5):
        (src / f"{index}.log").write_bytes(text)

    [output] = pack("--compress", codec)

    assert spark.read.text(str(output)).count() == 5 * len(LINES)
    if codec == "zstd":  # Hadoop's own zstd needs its native library.
        assert pyarrow.input_stream(output).read() == text * 5
    else:
        assert fs_text(output) == text * 5
    if python := {"gzip": gzip, "bzip2": bz2}.get(codec):
        assert python.decompress(output.read_bytes()) == text * 5
