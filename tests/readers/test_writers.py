"""Each writer, with each of its codecs and types, reads the same from its files after compaction.

Every table has tiny files, and one whose columns take several pages of the writer's default size.
"""

import datetime as dt
import decimal
import functools
import gzip
import os
import random
import uuid

import duckdb
import fastavro
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import orc
from pyarrow import parquet as pq
from records import SPARK_COLUMNS, compact, data_files

SPANS = [(0, 1), (1, 300), (300, 25_000), (25_000, 25_007), (25_007, 26_000)]
ROWS = SPANS[-1][1]


@functools.cache
def arrow_table():
    noise, ids = random.Random(1), range(ROWS)

    def column(kind, value):
        return pa.array([None if n % 11 == 5 else value(n) for n in ids], kind)

    return pa.table(
        {
            "id": ids,
            "flag": column(pa.bool_(), lambda n: n % 3 == 0),
            "i8": column(pa.int8(), lambda n: n % 256 - 128),
            "i16": column(pa.int16(), lambda n: -n),
            "i32": column(pa.int32(), lambda n: n * 80_000),
            "f32": column(pa.float32(), lambda n: n / 8),
            "f64": column(pa.float64(), lambda n: noise.random()),
            "unique": column(pa.string(), lambda n: "é" + noise.randbytes(30).hex()),
            "repeated": column(pa.string(), lambda n: f"value {n % 400}"),
            "bytes": column(pa.binary(), lambda n: noise.randbytes(n % 9)),
            "day": column(pa.date32(), lambda n: n - 9000),
            "at": column(pa.timestamp("ns"), lambda n: n * 10**13 + 1),
            "small": column(pa.decimal128(7, 2), lambda n: decimal.Decimal(-n) / 4),
            "wide": column(pa.decimal128(30, 2), lambda n: decimal.Decimal(n**5)),
            "list": column(pa.list_(pa.int64()), lambda n: [n, None][: n % 3]),
            "struct": column(
                pa.struct({"a": pa.int64(), "b": pa.list_(pa.string())}),
                lambda n: {"a": n, "b": ["x"] * (n % 3)},
            ),
            "map": column(pa.map_(pa.string(), pa.int64()), lambda n: [("k", n)]),
        }
    )


@functools.cache
def parquet_table():
    """With the types that ORC lacks."""
    table = arrow_table()
    casts = {
        "u16": ("id", pa.uint16()),
        "u64": ("id", pa.uint64()),
        "f16": ("f32", pa.float16()),
        "large": ("repeated", pa.large_string()),
        "view": ("repeated", pa.string_view()),
        "time": ("id", pa.time64("us")),
        "zoned": ("id", pa.timestamp("ms", "Europe/Paris")),
        "span": ("id", pa.duration("s")),
        "huge": ("wide", pa.decimal256(50, 2)),
    }
    for name, (source, kind) in casts.items():
        table = table.append_column(name, table[source].cast(kind))
    extra = {
        "fixed": pa.array([b"%05d" % n for n in range(ROWS)], pa.binary(5)),
        "pair": pa.array([[n, 1] for n in range(ROWS)], pa.list_(pa.int32(), 2)),
        "nothing": pa.nulls(ROWS),
    }
    for name, column in extra.items():
        table = table.append_column(name, column)
    return table


def write_parts(folder, extension, write):
    for index, (start, stop) in enumerate(SPANS):
        write(folder / f"part-{index}{extension}", start, stop)
        os.utime(folder / f"part-{index}{extension}", (0, 0))


def assert_unchanged(combiner, folder, read, equal=lambda a, b: a == b):
    before, size = read(), sum(path.stat().st_size for path in data_files(folder))
    [output] = compact(combiner, folder)
    assert equal(read(), before)
    assert output.stat().st_size < size * 1.3


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"compression": codec}
            for codec in ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]
        ),
        {"data_page_version": "2.0", "write_page_checksum": True},
        {"use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False},
        {"store_decimal_as_integer": True, "store_schema": False},
        {
            "use_dictionary": False,
            "column_encoding": {
                "id": "DELTA_BINARY_PACKED",
                "f64": "BYTE_STREAM_SPLIT",
                "unique": "DELTA_LENGTH_BYTE_ARRAY",
                "repeated": "DELTA_BYTE_ARRAY",
                "flag": "RLE",
            },
        },
    ],
    ids=lambda options: "=".join(map(str, next(iter(options.items())))),
)
def test_pyarrow_parquet(combiner, tmp_path, options):
    def write(path, start, stop):
        pq.write_table(parquet_table()[start:stop], path, **options)

    write_parts(tmp_path, ".parquet", write)
    assert_unchanged(combiner, tmp_path, lambda: pq.read_table(tmp_path))


@pytest.mark.parametrize("version", ["0.11", "0.12"])
@pytest.mark.parametrize("codec", ["uncompressed", "zlib", "snappy", "lz4", "zstd"])
def test_pyarrow_orc(combiner, tmp_path, codec, version):
    def write(path, start, stop):
        options = {"dictionary_key_size_threshold": 0.5, "file_version": version}
        orc.write_table(arrow_table()[start:stop], path, compression=codec, **options)

    def read():
        return pa.concat_tables(map(orc.read_table, data_files(tmp_path)))

    write_parts(tmp_path, ".orc", write)
    assert_unchanged(combiner, tmp_path, read)


@pytest.mark.parametrize("codec", [None, "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_pandas_parquet(combiner, tmp_path, codec):
    ids = pd.Series(range(ROWS))
    levels = pd.CategoricalDtype(["low", "unused", "mid", "high"], ordered=True)
    frame = pd.DataFrame(
        {
            "id": ids,
            "count": ids.astype("Int32").where(ids % 7 > 0),
            "half": (ids / 2).where(ids % 5 > 0),
            "flag": (ids % 2 == 0).astype("boolean"),
            "text": arrow_table()["unique"].to_pandas().astype("string"),
            "at": pd.to_datetime(ids, unit="s", utc=True).dt.tz_convert("Asia/Tokyo"),
            "span": pd.to_timedelta(ids, unit="ms"),
            "month": pd.period_range("2000-01", periods=ROWS, freq="M"),
            "level": pd.Series(
                ["high", "low", "mid", None] * (ROWS // 4), dtype=levels
            ),
        }
    ).set_index("at")

    def write(path, start, stop):
        frame[start:stop].to_parquet(path, compression=codec)

    def equal(after, before):
        pd.testing.assert_frame_equal(after, before)
        return len(after) == ROWS

    write_parts(tmp_path, ".parquet", write)
    assert_unchanged(combiner, tmp_path, lambda: pd.read_parquet(tmp_path), equal)


@pytest.mark.parametrize(
    "codec", ["uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"]
)
def test_polars_parquet(combiner, tmp_path, codec):
    level = pl.when(pl.col("flag")).then(pl.lit("b")).otherwise(pl.lit("a"))
    frame = pl.from_arrow(parquet_table().drop_columns(["huge", "map"])).with_columns(
        category=pl.col("repeated").cast(pl.Categorical),
        level=level.cast(pl.Enum(["b", "unused", "a"])),
    )

    def write(path, start, stop):
        frame[start:stop].write_parquet(path, compression=codec)

    def equal(after, before):
        return after.schema == before.schema and after.equals(before)

    write_parts(tmp_path, ".parquet", write)
    read = functools.partial(pl.read_parquet, tmp_path / "*.parquet")
    assert_unchanged(combiner, tmp_path, read, equal)


@pytest.mark.parametrize("version", ["V1", "V2"])
@pytest.mark.parametrize(
    "codec", ["uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"]
)
def test_duckdb_parquet(combiner, tmp_path, codec, version):
    query = """
        select *, id::ubigint u64, md5(id::text)::uuid as uuid, to_days(id::int) span,
            json_object('a', id) as json, 'b'::enum('b', 'a') as level, id::hugeint i128,
            time '01:02:03' + to_seconds(id) as time
        from part
    """

    def write(path, start, stop):
        database = duckdb.connect().register("part", arrow_table()[start:stop])
        options = f"compression {codec}, parquet_version {version}"
        database.execute(f"copy ({query}) to ? ({options})", [str(path)])

    def read():
        glob = str(tmp_path / "*.parquet")
        found = duckdb.sql("select * from read_parquet(?) order by id", params=[glob])
        return list(map(str, found.types)), found.to_arrow_table()

    write_parts(tmp_path, ".parquet", write)
    assert_unchanged(combiner, tmp_path, read)


@pytest.mark.parametrize(
    "codec", ["null", "deflate", "snappy", "bzip2", "xz", "zstandard", "lz4"]
)
def test_fastavro(combiner, tmp_path, codec):
    def logical(kind, name, **more):
        return {"type": kind, "logicalType": name, **more}

    fields = {
        "id": ("long", lambda n: n),
        "flag": ("boolean", lambda n: n % 2 == 0),
        "f32": ("float", lambda n: n / 8),
        "either": (["null", "double", "string"], lambda n: [None, 0.1, "é"][n % 3]),
        "level": ({"type": "enum", "name": "L", "symbols": ["a", "b"]}, lambda n: "b"),
        "hash": ({"type": "fixed", "name": "H", "size": 5}, lambda n: b"%05d" % n),
        "list": ({"type": "array", "items": "int"}, lambda n: [-n] * (n % 3)),
        "map": ({"type": "map", "values": "bytes"}, lambda n: {"k": b"\xff"}),
        "day": (logical("int", "date"), lambda n: dt.date.fromordinal(n + 1)),
        "at": (logical("long", "timestamp-micros"), lambda n: n * 10**10),
        "uuid": (logical("string", "uuid"), lambda n: uuid.UUID(int=n)),
        "price": (logical("bytes", "decimal", precision=9), decimal.Decimal),
    }
    named = [{"name": name, "type": kind} for name, (kind, _) in fields.items()]

    def write(path, start, stop):
        rows = (
            {name: value(n) for name, (_, value) in fields.items()}
            for n in range(start, min(stop, start + 3000))
        )
        with path.open("wb") as file:
            schema = {"type": "record", "name": "Row", "fields": named}
            fastavro.writer(file, schema, rows, codec=codec)

    def read():
        found = []
        for path in data_files(tmp_path):
            with path.open("rb") as file:
                found += fastavro.reader(file)
        return found

    write_parts(tmp_path, ".avro", write)
    assert_unchanged(combiner, tmp_path, read)


SPARK_CODECS = {
    "parquet": ["none", "snappy", "gzip", "lz4", "lz4_raw", "zstd"],
    "orc": ["none", "snappy", "zlib", "lz4", "zstd"],
    "json": ["none", "gzip", "bzip2", "deflate", "snappy", "lz4"],
    "csv": ["none", "gzip", "bzip2", "deflate", "snappy", "lz4"],
}


@pytest.mark.parametrize(
    ("kind", "codec"),
    [(kind, codec) for kind, codecs in SPARK_CODECS.items() for codec in codecs],
)
def test_spark(combiner, spark, tmp_path, kind, codec):
    columns = [*SPARK_COLUMNS, "sha2(string(id), 256) hash", "concat('a,\"', id) odd"]
    frame = spark.range(0, 22_000, 1, 1).selectExpr(*columns)
    frame = frame.drop("nest") if kind == "csv" else frame
    options = {"compression": codec, "maxRecordsPerFile": 19_000, "header": True}
    frame.write.save(str(tmp_path), kind, "append", **options)
    frame.limit(3).write.save(str(tmp_path), kind, "append", **options)

    def read():
        reader = spark.read.format(kind).option("header", True)
        found = (reader.schema(frame.schema) if kind == "json" else reader).load(
            str(tmp_path)
        )
        digest = "sum(decimal(xxhash64(to_json(struct(*))) % 1000000))"
        return found.schema, found.selectExpr("count(*)", digest).collect()

    assert read()[1][0][0] == 22_003
    assert_unchanged(combiner, tmp_path, read)


def text_frame():
    names = ["id", "flag", "f64", "repeated", "day"]
    odd = ['say "hi"', "a,b", "two\nlines", "", "tab\there"] * (ROWS // 5)
    return pl.from_arrow(arrow_table().select(names)).with_columns(note=pl.Series(odd))


def duckdb_copy(frame, path):
    database = duckdb.connect().register("part", frame.to_arrow())
    database.execute("copy part to ?", [str(path)])


def duckdb_rows(path):
    return duckdb.table_function(
        "read_json" if "json" in path.name else "read_csv", [str(path)]
    ).fetchall()


def pandas_rows(frame):
    return frame.astype(str).fillna("").values.tolist()


def gzip_rows(path):
    return pl.read_csv(gzip.decompress(path.read_bytes()), infer_schema=False).rows()


TEXT_WRITERS = {
    **{
        ("pandas", extension): (
            lambda frame, path: frame.to_pandas().to_csv(path),
            lambda path: pandas_rows(pd.read_csv(path, dtype=str)),
        )
        for extension in [".csv", ".csv.gz", ".csv.bz2"]
    },
    ("pandas", ".tsv"): (
        lambda frame, path: frame.to_pandas().to_csv(path, sep="\t", index=False),
        lambda path: pandas_rows(pd.read_table(path, dtype=str)),
    ),
    ("polars", ".csv"): (
        pl.DataFrame.write_csv,
        lambda path: pl.read_csv(path, infer_schema=False).rows(),
    ),
    ("polars", ".csv.gz"): (
        lambda frame, path: frame.write_csv(path, compression="gzip"),
        gzip_rows,
    ),
    ("polars", ".ndjson"): (
        pl.DataFrame.write_ndjson,
        lambda path: pl.read_ndjson(path).rows(),
    ),
    **{
        ("duckdb", extension): (duckdb_copy, duckdb_rows)
        for extension in [".csv", ".csv.gz", ".csv.zst", ".json", ".json.zst"]
    },
}


@pytest.mark.parametrize(("writer", "extension"), TEXT_WRITERS)
def test_text(combiner, tmp_path, writer, extension):
    (write, rows), frame = TEXT_WRITERS[writer, extension], text_frame()
    write_parts(tmp_path, extension, lambda path, a, b: write(frame[a:b], path))

    def read():
        return [row for path in data_files(tmp_path) for row in rows(path)]

    assert_unchanged(combiner, tmp_path, read)
