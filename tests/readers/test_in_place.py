"""A Hive-style tree has the same rows in each partition after it is compacted in place."""

import duckdb
import pytest

TABLE = """
    select id, concat('note, ', id) note, concat('2026-01-0', 1 + id % 3) dt, id % 2 shard
    from range({}, {})
"""
FORMATS = {
    "csv": ("csv", {"header": True}),
    "csv.gz": ("csv", {"header": True, "compression": "gzip"}),
    "json": ("json", {}),
    "parquet": ("parquet", {}),
}


def rows(spark, table, extension):
    kind, options = FORMATS[extension]
    columns = ["dt", "shard", "id", "note"]
    in_spark = spark.read.load(str(table), kind, **options).select(columns).collect()
    query = f"select {', '.join(columns)} from read_{kind}(?, hive_partitioning = true)"
    in_duckdb = duckdb.execute(query, [f"{table}/*/*/*.{extension}"]).fetchall()
    return [
        sorted(tuple(map(str, row)) for row in read) for read in (in_spark, in_duckdb)
    ]


@pytest.mark.parametrize("extension", FORMATS)
def test_each_partition_keeps_its_rows_night_after_night(
    combiner, spark, tmp_path, extension
):
    kind, options = FORMATS[extension]
    table = tmp_path / "table"
    for night in range(2):
        writer = spark.sql(TABLE.format(night * 120, night * 120 + 120)).write
        writer.save(
            str(table), kind, "append", ["dt", "shard"], maxRecordsPerFile=5, **options
        )
        before = rows(spark, table, extension)
        assert before[0] == before[1]
        assert len(before[0]) == night * 120 + 120

        combiner("-path", table, "-a", "--in-place")

        assert rows(spark, table, extension) == before
        assert len(list(table.glob(f"*/*/*.{extension}"))) <= 6 * (night + 1)
        assert (table / "_SUCCESS").exists()
