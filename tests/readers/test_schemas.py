"""Record files that differ a little share an output, and read as they did before."""

import json
import math
import random

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import orc
from pyarrow import parquet as pq
from records import compact, data_files


def write(folder, tables):
    for index, table in enumerate(tables):
        pq.write_table(table, folder / f"part-{index:03}.parquet")


def write_frames(folder, frames):
    write(folder, [pa.Table.from_pandas(f, preserve_index=False) for f in frames])


def read_frames(folder):
    return [pd.read_parquet(path) for path in data_files(folder)]


def test_categories_do_not_overflow_their_codes(combiner, tmp_path):
    names = [[f"c{file}-{n}" for n in range(20 + file)] for file in range(20)]
    write_frames(tmp_path, [pd.DataFrame({"c": pd.Categorical(n)}) for n in names])
    assert len(compact(combiner, tmp_path)) == 1
    [after] = read_frames(tmp_path)
    assert after.c.dtype == "category"
    assert after.c.tolist() == [name for file in names for name in file]


def test_ordered_categories_keep_their_order(combiner, tmp_path):
    def frame(order):
        return pd.DataFrame({"c": pd.Categorical(["a", "b"], order, ordered=True)})

    write_frames(tmp_path, map(frame, [["b", "x", "a"], ["a", "b"]] * 3))
    before = pd.read_parquet(tmp_path)
    [output] = compact(combiner, tmp_path)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path), before)
    second = pq.ParquetFile(output).read_row_group(1).to_pandas()
    assert second.c.cat.categories.tolist() == ["a", "b"]


def test_strings_that_repeat_within_each_file_stay_small(combiner, tmp_path):
    noise = random.Random(1)

    def table():
        words = [noise.randbytes(100).hex() for _ in range(300)]
        return pa.table({"word": noise.choices(words, k=5000)})

    write(tmp_path, [table() for _ in range(40)])
    before = pq.read_table(tmp_path)
    size = sum(path.stat().st_size for path in data_files(tmp_path))
    [output] = compact(combiner, tmp_path)
    assert output.stat().st_size < size * 1.3
    assert pq.read_table(output).equals(before)


def test_required_optional_and_null_columns_unite(combiner, tmp_path):
    required = pa.schema([pa.field("x", pa.string(), nullable=False)])
    columns = [["a"], [None, "b"], [None, None]]
    tables = [pa.table({"x": column}) for column in columns]
    write(tmp_path, [tables[2], tables[0].cast(required), tables[1]])
    [output] = compact(combiner, tmp_path)
    assert pq.read_table(output).equals(pa.table({"x": [None, None, "a", None, "b"]}))


def test_the_same_columns_from_all_writers_unite(combiner, spark, tmp_path):
    table = pa.table({"id": [1, None], "name": ["é", None], "tags": [[1.5], []]})
    spark.createDataFrame(table).write.parquet(str(tmp_path), "append")
    pq.write_table(table, tmp_path / "arrow.parquet")
    pl.from_arrow(table).write_parquet(tmp_path / "polars.parquet")
    duckdb.from_arrow(table).write_parquet(str(tmp_path / "duck.parquet"))
    [output] = compact(combiner, tmp_path)
    expected = table.to_pylist() * 4
    assert pq.read_table(output).to_pylist() == expected
    assert pl.read_parquet(output).to_dicts() == expected
    assert duckdb.read_parquet(str(output)).to_arrow_table().to_pylist() == expected
    assert [
        row.asDict() for row in spark.read.parquet(str(output)).collect()
    ] == expected


def test_geoparquet_boxes_are_united(combiner, tmp_path):
    def table(box, kind):
        column = {"encoding": "WKB", "bbox": box, "geometry_types": [kind]}
        geo = {"version": "1.0.0", "primary_column": "g", "columns": {"g": column}}
        return pa.table({"g": [b"\1"]}, metadata={"geo": json.dumps(geo)})

    write(tmp_path, [table([0, 5, 1, 6], "Point"), table([-3, 7, 0, 9], "Polygon")])
    [output] = compact(combiner, tmp_path)
    column = json.loads(pq.read_schema(output).metadata[b"geo"])["columns"]["g"]
    assert column["bbox"] == [-3, 5, 1, 9]
    assert column["geometry_types"] == ["Point", "Polygon"]


def test_an_unknown_key_keeps_files_apart_until_it_is_ignored(combiner, tmp_path):
    write(tmp_path, [pa.table({"x": [n]}, metadata={"job": f"{n}"}) for n in range(3)])
    done = combiner("-path", tmp_path, "--in-place")
    assert "--ignore-metadata job" in done.stdout + done.stderr
    assert "not worth" not in (done.stdout + done.stderr).lower()
    [output] = compact(combiner, tmp_path, "--ignore-metadata", "job")
    assert pq.read_table(output).to_pydict() == {"x": [0, 1, 2]}
    assert b"job" not in (pq.read_schema(output).metadata or {})


def test_trinos_query_id_keeps_no_orc_apart(combiner, spark, tmp_path):
    for n in range(3):
        table = pa.table({"x": [n]}, metadata={"presto_query_id": f"2026_{n}"})
        orc.write_table(table, tmp_path / f"{n}.orc")
    assert len(compact(combiner, tmp_path)) == 1
    assert [row.x for row in spark.read.orc(str(tmp_path)).collect()] == [0, 1, 2]


def test_a_nan_hides_no_orc_row_from_a_filter(combiner, spark, tmp_path):
    for index, values in enumerate([[math.nan, 7.0], [1.0, 2.0], [math.nan], [9.0]]):
        orc.write_table(pa.table({"x": values}), tmp_path / f"{index}.orc")

    def counts():
        frame = spark.read.orc(str(tmp_path))
        return [frame.where(where).count() for where in ["x < 3", "x = 9", "x = 1"]]

    before = counts()
    assert len(compact(combiner, tmp_path)) == 1
    assert counts() == before == [2, 1, 1]


def test_old_parquet_readers_can_parse_created_by(combiner, spark, tmp_path):
    write(tmp_path, [pa.table({"x": ["a"]})] * 2)
    [output] = compact(combiner, tmp_path)
    created_by = pq.read_metadata(output).created_by
    version = spark._jvm.org.apache.parquet.VersionParser.parse(created_by)
    assert version.toString().count("appBuildHash=null") == 0


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_a_flipped_bit_spoils_no_other_file(combiner, tmp_path, kind):
    """Without checksums a flip may give other values, but never an output that cannot be read."""
    module, noise = {"parquet": pq, "orc": orc}[kind], random.Random(1)
    names = [f"é{n % 9}" if n % 5 else None for n in range(60)]
    table = pa.table({"id": range(60), "name": names, "list": [[1.5]] * 60})
    codec = {"parquet": "none", "orc": "uncompressed"}[kind]
    module.write_table(table, tmp_path / ".sound", compression=codec)
    sound = (tmp_path / ".sound").read_bytes()
    for trial in range(150):
        flipped = bytearray(sound)
        flipped[noise.randrange(len(sound))] ^= 1 << noise.randrange(8)
        (tmp_path / f"{trial}").mkdir()
        for name, content in zip("abc", [sound, flipped, sound], strict=True):
            (tmp_path / f"{trial}" / f"{name}.{kind}").write_bytes(content)
    combiner("-path", tmp_path, "-a", "--in-place", status=1)
    for trial in range(150):
        [output] = (tmp_path / f"{trial}").glob("bigfile*")
        found = module.read_table(output)
        found.validate(full=True)
        assert found[:60].equals(table), trial
        assert found[len(found) - 60 :].equals(table), trial
        assert len(found) > 120 or (output.parent / f"b.{kind}").exists()


@pytest.mark.parametrize("module", [pq, orc], ids=["parquet", "orc"])
def test_a_string_that_is_not_utf8_stays_out(combiner, tmp_path, module):
    for name, text in [("a", b"ok"), ("b", b"caf\xe9"), ("c", b"fine")]:
        table = pa.table({"s": pa.array([text]).view(pa.string())})
        module.write_table(table, tmp_path / name)
    left, output = compact(combiner, tmp_path, status=1)
    assert left.name == "b"
    assert module.read_table(output).to_pydict() == {"s": ["ok", "fine"]}


def test_categories_without_a_dictionary_do_not_overflow(combiner, tmp_path):
    names = [[f"c{file}-{n}" for n in range(100)] for file in range(3)]
    for index, own in enumerate(names):
        frame = pd.DataFrame({"c": pd.Categorical(own)})
        frame.to_parquet(tmp_path / f"{index}.parquet", use_dictionary=False)
    [output] = compact(combiner, tmp_path)
    found = pq.ParquetFile(output).read()["c"].to_pylist()
    assert found == [name for own in names for name in own]


def test_nested_categories_that_would_overflow_stay_apart(combiner, tmp_path):
    kind = pa.list_(pa.dictionary(pa.int8(), pa.string()))
    lists = [[[f"c{file}-{n}" for n in range(100)]] for file in range(2)]
    write(tmp_path, [pa.table({"c": pa.array(own, kind)}) for own in lists])
    assert len(compact(combiner, tmp_path, status=1)) == 2
