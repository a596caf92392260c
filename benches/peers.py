"""The benchmark's record files, and its peers that live in Python: DuckDB and Spark.

A peer prints the seconds that its job took, without its start-up.
"""

import os
import random
import shutil
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import fastavro
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.orc  # type: ignore[import-untyped]
import pyarrow.parquet  # type: ignore[import-untyped]
from pyspark.sql import SparkSession

ROWS = 1000
# Later files repeat these, since making one takes far longer than packing it.
DIFFERENT_FILES = 5000
Columns = dict[str, list[Any]]


def write_avro(columns: Columns, path: Path) -> None:
    types = ["long", "long", "double", "string"]
    fields = [{"name": n, "type": t} for n, t in zip(columns, types, strict=True)]
    rows = (
        dict(zip(columns, row, strict=True))
        for row in zip(*columns.values(), strict=True)
    )
    with path.open("wb") as file:
        schema = {"type": "record", "name": "row", "fields": fields}
        fastavro.writer(file, schema, rows, codec="deflate")


def write_sequence(columns: Columns, path: Path) -> None:
    def text(value: str) -> bytes:
        return bytes([len(value)]) + value.encode()

    classes = text("org.apache.hadoop.io.LongWritable") + text(
        "org.apache.hadoop.io.Text"
    )
    parts = [b"SEQ\x06", classes, bytes(6), random.randbytes(16)]
    for key, *_, name in zip(*columns.values(), strict=True):
        parts.append(struct.pack(">iiq", 9 + len(name), 8, key) + text(name))
    path.write_bytes(b"".join(parts))


WRITERS: dict[str, Callable[[Columns, Path], None]] = {
    "parquet": lambda columns, path: pyarrow.parquet.write_table(
        pa.table(columns), path
    ),
    "orc": lambda columns, path: pyarrow.orc.write_table(
        pa.table(columns), str(path), compression="zlib"
    ),
    "avro": write_avro,
    "sequence": write_sequence,
}


def generate(kind: str, files: str, schemas: str, directory: str) -> None:
    random.seed(0)
    Path(directory).mkdir()
    names = [f"customer {number}" for number in range(5000)]
    for file in range(int(files)):
        path = Path(directory, f"part-{file}.{kind}")
        if file >= DIFFERENT_FILES:
            shutil.copy(path.with_stem(f"part-{file % DIFFERENT_FILES}"), path)
            continue
        columns: Columns = {
            "id": list(range(file * ROWS, (file + 1) * ROWS)),
            "quantity": random.choices(range(100), k=ROWS),
            "amount": [random.random() * 1000 for _ in range(ROWS)],
            f"name{file % int(schemas)}": random.choices(names, k=ROWS),
        }
        WRITERS[kind](columns, path)


def generate_events(files: str, rows: str, directory: str) -> None:
    """Parquet files of ten columns, whose strings have from 6 to a million values."""
    Path(directory).mkdir()
    count = int(rows)
    query = """
        select i id, hash(i, 1) % 100000 account,
            timestamp '2027-01-01' + to_milliseconds(37 * i) "at",
            hash(i, 3) % 10000000 / 100 amount, hash(i, 4) % 3 = 0 is_new,
            'kind ' || hash(i, 5) % 6 kind, 'city ' || hash(i, 6) % 500 city,
            '/shop/item/' || hash(i, 7) % 20000 page,
            'user ' || hash(i, 8) % 1000000 || '@example.org' mail,
            range((hash(i, 9) % 4)::int).apply(lambda n: (hash(i, n) % 50)::int) tags
        from range(?) rows(i)
    """
    table = pa.table(duckdb.sql(query, params=[int(files) * count]))
    for file in range(int(files)):
        path = Path(directory, f"part-{file}.parquet")
        pyarrow.parquet.write_table(table.slice(file * count, count), path)


def timed(job: Callable[[], object]) -> None:
    start = time.perf_counter()
    job()
    print(f"seconds={time.perf_counter() - start}")


def copy_with_duckdb(directory: str, output: str, union: str = "") -> None:
    connection = duckdb.connect()

    def job() -> None:
        connection.execute(
            "COPY (FROM read_parquet($1, union_by_name = $3)) TO $2",
            [f"{directory}/*", output, bool(union)],
        )
        with Path(output).open("rb") as file:
            os.fsync(file.fileno())

    timed(job)


def scan(directory: str) -> None:
    query = "select max(hash(columns(*))) from read_parquet(?)"
    connection = duckdb.connect()
    timed(lambda: connection.execute(query, [f"{directory}/*.parquet"]).fetchall())


def start_spark() -> SparkSession:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    builder = SparkSession.builder.master("local[*]").config(
        "spark.ui.enabled", "false"
    )
    builder = builder.config("spark.ui.showConsoleProgress", "false")
    spark = builder.config("spark.driver.memory", "4g").getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    spark.range(1000).count()
    return spark


def coalesce(source: str, target: str, kind: str = "text", codec: str = "") -> None:
    spark = start_spark()
    options = {"header": "true"} | ({"compression": codec} if codec else {})

    def job() -> None:
        rows = spark.read.load(source, kind, header=True, recursiveFileLookup=True)
        rows.coalesce(3).write.options(**options).save(target, kind)

    timed(job)


def rewrite(table: str) -> None:
    spark = start_spark()
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")

    def job() -> None:
        rows = spark.read.text(table).repartition("d")
        rows.write.partitionBy("d").mode("overwrite").text(table)

    timed(job)


COMMANDS: dict[str, Callable[..., None]] = {
    "generate": generate,
    "events": generate_events,
    "scan": scan,
    "duckdb": copy_with_duckdb,
    "coalesce": coalesce,
    "rewrite": rewrite,
}

if __name__ == "__main__":
    COMMANDS[sys.argv[1]](*sys.argv[2:])
