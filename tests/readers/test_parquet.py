"""Spark, DuckDB and pyarrow get the same rows from merged Parquet as from its sources."""

import datetime as dt
import decimal
import json
import math
import os
import random

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet as pq
from records import SPARK_COLUMNS, assert_spark_agrees, outputs


def table(start, rows=500):
    ids = range(start, start + rows)
    return pa.table(
        {
            "id": ids,
            "name": [f"é{n % 50}" if n % 7 else None for n in ids],
            "big": pa.array([2**63 + n for n in ids], pa.uint64()),
            "price": pa.array(
                [decimal.Decimal(n - 900) / 4 for n in ids], pa.decimal128(20, 2)
            ),
            "at": pa.array(ids, pa.timestamp("us", "Asia/Tokyo")),
            "kind": pa.array([f"k{n % 3}" for n in ids]).dictionary_encode(),
            "nest": [
                [{"a": n, "b": [None, "x"][: n % 3]}] * (n % 4) or None for n in ids
            ],
            "flag": [n % 2 == 0 for n in ids],
        }
    )


def write(folder, tables, **options):
    folder.mkdir(exist_ok=True)
    for index, one in enumerate(tables):
        pq.write_table(one, folder / f"{index:06}_0", **options)
    return sorted(folder.iterdir())


def read(paths):
    return pa.concat_tables(
        pq.read_table(path, page_checksum_verification=True) for path in paths
    )


def duck(paths, where="true"):
    query = f"select * from read_parquet(?) where {where} order by id"
    return duckdb.sql(query, params=[list(map(str, paths))]).to_arrow_table()


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "snappy", "write_page_index": True},
        {"compression": "gzip", "data_page_version": "2.0"},
        {"compression": "zstd", "use_dictionary": False, "row_group_size": 100},
        {"compression": "brotli"},
        {"compression": "lz4"},
        {
            "compression": "none",
            "use_dictionary": False,
            "use_byte_stream_split": ["id"],
        },
    ],
    ids=lambda options: options["compression"],
)
def test_small_row_groups_become_one_with_the_same_rows(combiner, tmp_path, options):
    sources = write(tmp_path / "in", [table(n * 500) for n in range(5)], **options)
    combiner("-path", tmp_path / "in", "-opath", tmp_path / "out")
    [output] = outputs(tmp_path / "out")
    assert output.name == "bigfile1.parquet"
    assert read([output]).to_pylist() == read(sources).to_pylist()
    assert read([output]).schema.equals(read(sources).schema, check_metadata=True)
    before, after = pq.read_metadata(sources[0]), pq.read_metadata(output)
    assert after.schema.equals(before.schema)
    assert after.num_row_groups == 1
    assert (
        after.row_group(0).column(0).compression
        == before.row_group(0).column(0).compression
    )
    assert after.row_group(0).column(0).statistics.max == 2499
    for where in [
        "id = 1700",
        "name > 'é4'",
        "price < 0",
        f"big > {2**63 + 2400}",
        "name is null",
    ]:
        assert (
            duck([output], where).to_pylist() == duck(sources, where).to_pylist() != []
        )


@pytest.mark.parametrize("calendar", ["CORRECTED", "LEGACY"])
def test_sparks_types_and_calendar_survive(combiner, spark, tmp_path, calendar):
    modes = [
        f"spark.sql.parquet.{kind}RebaseModeInWrite" for kind in ["datetime", "int96"]
    ]
    for mode in modes:
        spark.conf.set(mode, calendar)
    frame = spark.range(0, 3000, 1, 6).selectExpr(
        *SPARK_COLUMNS, "make_ym_interval(1, 2) ym"
    )
    writer = frame.write.option("parquet.bloom.filter.enabled#id", "true")
    writer.option("parquet.enable.dictionary#id", "false").parquet(str(tmp_path / "in"))
    for mode in modes:
        spark.conf.unset(mode)
    combiner("-path", tmp_path / "in", "-opath", tmp_path / "out")
    [output] = outputs(tmp_path / "out")
    assert_spark_agrees(spark, "parquet", tmp_path / "in", tmp_path / "out")
    footer = pq.read_metadata(output)
    assert "INT96" in [column.physical_type for column in footer.schema]
    assert footer.created_by.startswith("parquet-mr")
    assert "PLAIN_DICTIONARY" in footer.row_group(0).column(1).encodings
    probe = "select bloom_filter_excludes from parquet_bloom_probe(?, 'id', ?::bigint)"
    excluded = [
        duckdb.execute(probe, [str(output), n]).fetchall()[0][0] for n in [5, 2999, -7]
    ]
    assert excluded == [False, False, True]


def test_nan_and_zeros_do_not_hide_from_filters(combiner, spark, tmp_path):
    columns = {
        "x": [1.0] * 5000 + [math.nan] * 5000,
        "plus": [0.0] * 10000,
        "minus": [-0.0] * 10000,
    }
    whole = pa.table({"id": range(10000), **columns})
    write(tmp_path / "in", [whole[:5000], whole[5000:]])
    combiner("-path", tmp_path / "in", "-opath", tmp_path / "out")
    [output] = outputs(tmp_path / "out")
    assert duck([output], "x > 5").num_rows == 5000
    assert spark.read.parquet(str(output)).where("x > 5").count() == 5000
    for zeros in [2, 3]:
        bounds = pq.read_metadata(output).row_group(0).column(zeros).statistics
        assert (str(bounds.min), str(bounds.max)) == ("-0.0", "0.0")


def test_large_row_groups_are_copied_with_their_indexes(combiner, spark, tmp_path):
    def large(start):
        ids = pa.array(range(start, start + 1_100_000))
        return pa.table({"id": ids, "twice": ids})

    options = {
        "write_page_index": True,
        "write_page_checksum": True,
        "row_group_size": 2_000_000,
        "sorting_columns": [pq.SortingColumn(0)],
    }
    small = large(-50)[:10]
    sources = write(
        tmp_path / "in", [large(0), small, small, large(2_000_000)], **options
    )
    combiner("-path", tmp_path / "in", "-opath", tmp_path / "out")
    [output] = outputs(tmp_path / "out")
    footer, first = (
        pq.read_metadata(output),
        pq.read_metadata(sources[0]).row_group(0).column(0),
    )
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    assert [group.num_rows for group in groups] == [1_100_000, 20, 1_100_000]
    assert [bool(group.sorting_columns) for group in groups] == [True, False, True]
    assert groups[2].column(1).has_column_index
    end = 4 + first.total_compressed_size
    assert output.read_bytes()[:end] == sources[0].read_bytes()[:end]
    assert read([output]).equals(read(sources))
    found = spark.read.parquet(str(output)).where("id = 2700000").collect()
    assert [tuple(row) for row in found] == [(2_700_000, 2_700_000)]


def test_only_real_differences_keep_files_apart(combiner, tmp_path):
    def noted(rows, **keys):
        index = {"kind": "range", "name": None, "start": 0, "stop": rows, "step": 1}
        notes = {"index_columns": [index], "columns": [], "pandas_version": f"2.{rows}"}
        pandas = json.dumps(notes)
        return table(0, rows).replace_schema_metadata({"pandas": pandas, **keys})

    version = "org.apache.spark.version"
    alike = [noted(rows, **{version: f"3.5.{rows}"}) for rows in [9, 50, 12345]]
    alike.append(alike[0][:0])
    old, other = noted(9, **{version: "2.4.8"}), alike[0].rename_columns({"id": "key"})
    write(tmp_path / "in", [*alike, old, other])
    combiner("-path", tmp_path / "in", "-opath", tmp_path / "out")
    merged = sorted(map(pq.read_table, outputs(tmp_path / "out")), key=len)
    assert list(map(len, merged)) == [9, 9, 9 + 50 + 12345]
    assert merged[2].schema.pandas_metadata["index_columns"] == []


def test_compress_changes_the_codec_or_says_why_not(combiner, tmp_path):
    sources = write(tmp_path / "in", [table(0), table(500)])
    combiner("-path", tmp_path / "in", "-opath", tmp_path / "out", "--compress", "zstd")
    [output] = outputs(tmp_path / "out")
    assert pq.read_metadata(output).row_group(0).column(0).compression == "ZSTD"
    assert read([output]).to_pylist() == read(sources).to_pylist()
    arguments = [
        "-path",
        tmp_path / "in",
        "-opath",
        tmp_path / "no",
        "--compress",
        "bzip2",
    ]
    assert "Parquet has no bzip2" in combiner(*arguments, status=1).stderr


def test_a_file_over_the_cap_is_cut_between_row_groups(combiner, tmp_path):
    noise = random.Random(1)
    whole = pa.table(
        {"id": range(20000), "x": [noise.randbytes(20) for _ in range(20000)]}
    )
    write(tmp_path / "in", [whole], row_group_size=500)
    arguments = ["-size", "64k", "-path", tmp_path / "in", "-opath", tmp_path / "out"]
    combiner(*arguments)
    parts = outputs(tmp_path / "out")
    assert len(parts) > 5
    assert max(part.stat().st_size for part in parts) <= 65536
    assert read(parts).equals(whole)
    parts[2].unlink()
    combiner(*arguments)
    assert read(outputs(tmp_path / "out")).sort_by("id").equals(whole)


def test_in_place_keeps_damaged_files_and_merges_the_rest(combiner, tmp_path):
    days = pa.table({"id": range(900), "day": [dt.date(2020, 1, 1)] * 900})
    sources = write(tmp_path / "in", [days] * 5, write_page_checksum=True)
    cut, altered = sources[1].read_bytes()[:-100], bytearray(sources[3].read_bytes())
    altered[200] ^= 1
    sources[1].write_bytes(cut)
    sources[3].write_bytes(altered)
    for source in sources:
        os.utime(source, (0, 0))
    flags = ["--in-place", "--not-bucketed"]
    done = combiner("-size", "1", "-path", tmp_path / "in", *flags, status=1)
    assert sources[1].name in done.stderr
    assert sources[3].name in done.stderr
    assert [source.exists() for source in sources] == [False, True, False, True, False]
    assert read(outputs(tmp_path / "in")).equals(pa.concat_tables([days] * 3))
