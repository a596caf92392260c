"""Joined Parquet columns have the right rows, statistics and page indexes, whatever their pages."""

import random

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyarrow import parquet as pq
from records import outputs

FLAT = ["id", "small", "unsigned", "single", "double", "text", "long", "bytes", "rare"]


def table(rng, start, rows):
    def column(make, kind, nulls=0.1):
        values = [None if rng.random() < nulls else make() for _ in range(rows)]
        return pa.array(values, kind)

    def words():
        return [rng.choice([None, "a", "bb"]) for _ in range(rng.choice([0, 1, 9]))]

    return pa.table(
        {
            "id": range(start, start + rows),
            "small": column(lambda: rng.randint(-100, 100), pa.int8()),
            "unsigned": column(lambda: rng.getrandbits(32), pa.uint32()),
            "single": column(lambda: rng.randint(-99, 99) / 4, pa.float32()),
            "double": column(lambda: rng.gauss(0, 1e9), pa.float64(), nulls=0),
            # So many distinct values that the dictionary gives way to plain pages.
            "text": column(lambda: f"é{rng.randrange(60_000):030}", pa.string()),
            "long": column(lambda: "ж" * 40 + rng.choice("aя~"), pa.string()),
            "bytes": column(lambda: rng.randbytes(rng.randrange(3)), pa.binary()),
            "rare": column(lambda: start, pa.int64(), nulls=0 if start == 0 else 1),
            "list": column(words, pa.list_(pa.string())),
        }
    )


@pytest.mark.parametrize("seed", range(3))
def test_pages_of_any_shape_join(combiner, spark, tmp_path, seed):
    rng, tables, start = random.Random(seed), [], 0
    (tmp_path / "in").mkdir()
    for index in range(16):
        tables.append(table(rng, start, rng.choice([1, 7, 900, 9000, 15_000])))
        start += len(tables[-1])
        pq.write_table(
            tables[-1],
            tmp_path / "in" / f"{index:02}.parquet",
            use_dictionary=rng.random() < 0.7,
            dictionary_pagesize_limit=rng.choice([500, 1 << 20]),
            data_page_size=rng.choice([200, 1 << 20]),
            data_page_version=rng.choice(["1.0", "2.0"]),
        )
    combiner("-path", tmp_path / "in", "-opath", tmp_path / "out")
    [output] = outputs(tmp_path / "out")
    whole, file = pa.concat_tables(tables), pq.ParquetFile(output)
    assert file.read().sort_by("id").equals(whole)
    by_duckdb = duckdb.read_parquet(str(output)).order("id").to_arrow_table()
    assert by_duckdb.cast(whole.schema).equals(whole)

    assert file.num_row_groups < 4
    for group in range(file.num_row_groups):
        rows = file.read_row_group(group)
        for index, name in enumerate(FLAT):
            stated = file.metadata.row_group(group).column(index).statistics
            found = pc.min_max(rows[name]).as_py()
            assert stated.null_count == rows[name].null_count, name
            if name != "long":
                assert (stated.min, stated.max) == (found["min"], found["max"]), name
            elif stated.has_min_max:
                assert stated.min <= found["min"] and found["max"] <= stated.max

    # Spark skips pages by their indexes, and then lines the columns up by their offsets.
    before, after = (
        spark.read.parquet(str(path)) for path in [tmp_path / "in", output]
    )
    for where in [
        f"id between {start // 2} and {start // 2 + 40}",
        f"id >= {start - 3}",
        "rare is not null and id < 50",
        "rare is null and double < -3e9",
        f"text = '{pc.max(whole['text'])}'",
        f"long = '{'ж' * 40}я' and id < 300",
    ]:
        expected = before.where(where).orderBy("id").collect()
        assert after.where(where).orderBy("id").collect() == expected, where


@pytest.mark.parametrize("kind", ["structs", "map", "lists"])
def test_damaged_levels_never_reach_a_neighbours_rows(combiner, tmp_path, kind):
    def rows(file):
        pairs = [
            [(f"k{j}", file * 99 + n + j) for j in range(n % 3)] for n in range(12)
        ]
        if kind == "lists":
            return pa.table({"l": [[[n] * (n % 3) for _, n in row] for row in pairs]})
        pair = pa.struct([("key", pa.string()), ("value", pa.int32())])
        types = {"structs": pa.list_(pair), "map": pa.map_(pa.string(), pa.int32())}
        return pa.table({"l": pa.array(pairs, types[kind])})

    def stored(file):
        sink = pa.BufferOutputStream()
        pq.write_table(rows(file), sink, compression="none", write_statistics=False)
        return sink.getvalue().to_pybytes()

    files = [stored(file) for file in range(3)]
    group = pq.read_metadata(pa.BufferReader(files[1])).row_group(0)
    levels = group.column(group.num_columns - 1).data_page_offset + 17
    for flip in range(24 * 8):
        damaged = bytearray(files[1])
        damaged[levels + flip // 8] ^= 1 << flip % 8
        folder = tmp_path / "in" / f"flip={flip}"
        folder.mkdir(parents=True)
        for index, content in enumerate([files[0], damaged, files[2]]):
            (folder / f"{index}.parquet").write_bytes(content)
    combiner("-path", tmp_path / "in", "-a", "-opath", tmp_path / "out", status=1)
    for flip in range(24 * 8):
        [output] = outputs(tmp_path / "out" / f"flip={flip}")
        found = pq.ParquetFile(output).read().to_pylist()
        assert found[:12] + found[-12:] == rows(0).to_pylist() + rows(2).to_pylist()
