"""fastavro and Hadoop get the same records from merged Avro as from its sources."""

import os

import fastavro
import pytest
from records import outputs

NODE = {
    "type": "record",
    "name": "a.Node",
    "fields": [{"name": "next", "type": ["null", "Node"]}],
}
FIELDS = [
    {"name": "id", "type": "long"},
    {
        "name": "tags",
        "type": {"type": "map", "values": {"type": "array", "items": "float"}},
    },
    {"name": "hash", "type": {"type": "fixed", "name": "Hash", "size": 2}},
    {"name": "node", "type": NODE},
]


def rows(start, stop):
    chain = {"next": {"next": None}}
    return [
        {"id": n, "tags": {"t": [0.5] * (n % 3)}, "hash": b"ab", "node": chain}
        for n in range(start, stop)
    ]


def write(path, records, fields=FIELDS, doc="", **options):
    path.parent.mkdir(exist_ok=True)
    with path.open("a+b") as file:
        schema = {"type": "record", "name": "Row", "doc": doc, "fields": fields}
        fastavro.writer(file, schema, records, sync_interval=1000, **options)
    os.utime(path, (0, len(path.read_bytes())))


def read(paths):
    found = []
    for path in paths:
        with path.open("rb") as file:
            found += fastavro.reader(file)
    return sorted(found, key=lambda row: row["id"])


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz"])
def test_blocks_are_spread_under_the_cap(combiner, fs_text, tmp_path, codec):
    for index, span in enumerate([(0, 10), (10, 10), (10, 5000), (5000, 5020)]):
        write(
            tmp_path / "in" / f"{index:06}_0",
            rows(*span),
            codec=codec,
            doc=f"take {index}",
        )
    combiner("-size", "8k", "-path", tmp_path / "in", "-opath", tmp_path / "out")
    parts = outputs(tmp_path / "out")
    assert parts[0].name == "bigfile1.avro"
    assert max(part.stat().st_size for part in parts) <= 8192
    assert read(parts) == rows(0, 5020)
    if codec != "xz":  # Which Hadoop's shell lacks.
        assert fs_text(*parts).count(b'"id"') == 5020


def test_another_order_of_fields_is_kept_apart_and_named(combiner, tmp_path):
    write(tmp_path / "in" / "a.avro", rows(0, 5), doc="one")
    write(tmp_path / "in" / "b.avro", rows(5, 10), FIELDS[::-1])
    write(tmp_path / "in" / "c.avro", rows(10, 15), doc="two")
    done = combiner("-path", tmp_path / "in", "-opath", tmp_path / "out")
    assert len(outputs(tmp_path / "out")) == 2
    assert read(outputs(tmp_path / "out")) == rows(0, 15)
    assert "node record, hash fixed" in done.stdout + done.stderr


def test_a_grown_file_has_only_its_new_records_packed(combiner, tmp_path):
    for span in [(0, 300), (300, 500)]:
        write(tmp_path / "in" / "a.avro", rows(*span))
        combiner("-path", tmp_path / "in", "-opath", tmp_path / "out")
    assert read(outputs(tmp_path / "out")) == rows(0, 500)


def test_a_file_with_a_bad_block_is_not_removed(combiner, tmp_path):
    sources = [tmp_path / "in" / f"{name}.avro" for name in "abc"]
    for source in sources:
        write(source, rows(0, 30), codec="deflate")
    content = sources[1].read_bytes()
    sources[1].write_bytes(content[:-60] + b"\xff" * 20 + content[-40:])
    os.utime(sources[1], (0, 0))
    done = combiner("-size", "1", "-path", tmp_path / "in", "--in-place", status=1)
    assert "b.avro" in done.stderr
    assert [source.exists() for source in sources] == [False, True, False]
    assert len(read(outputs(tmp_path / "in"))) == 60


def test_extract_says_that_only_records_were_kept(combiner, tmp_path):
    write(tmp_path / "in" / "a.avro", rows(0, 5))
    combiner("-path", tmp_path / "in", "-opath", tmp_path / "out")
    combiner("verify", tmp_path / "out")
    assert "a.avro" in combiner("ls", tmp_path / "out").stdout
    done = combiner("extract", tmp_path / "out", "--to", tmp_path / "back", status=1)
    assert "--sources move:" in done.stderr
