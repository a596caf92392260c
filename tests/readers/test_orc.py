"""Spark and pyarrow get the same rows and statistics from merged ORC as from its sources."""

import random
import re

import pyarrow as pa
import pytest
from pyarrow import orc
from records import SPARK_COLUMNS, assert_spark_agrees, outputs


def statistics(spark, path):
    """Each column's statistics as ORC's Java reader prints them, less what depends on its layout."""
    apache = spark._jvm.org.apache
    options = apache.orc.OrcFile.readerOptions(apache.hadoop.conf.Configuration())
    reader = apache.orc.OrcFile.createReader(apache.hadoop.fs.Path(str(path)), options)
    assert len(reader.getStripeStatistics()) == len(reader.getStripes())
    # Java counts children by the size of its buffers.
    return [
        re.sub(r"(bytesOnDisk|\w+Children): \d+", "", str(of))
        for of in reader.getStatistics()
    ]


def test_sparks_rows_and_statistics_survive(combiner, spark, tmp_path):
    frame = spark.range(0, 3000, 1, 6).selectExpr(*SPARK_COLUMNS)
    frame.write.option("orc.bloom.filter.columns", "id").orc(str(tmp_path / "in"))
    frame.coalesce(1).write.orc(str(tmp_path / "whole"))
    combiner("-path", tmp_path / "in", "-opath", tmp_path / "out")
    [output], [whole] = outputs(tmp_path / "out"), (tmp_path / "whole").glob("*.orc")
    assert output.name == "bigfile1.orc"
    assert_spark_agrees(spark, "orc", tmp_path / "in", tmp_path / "out")
    assert statistics(spark, output) == statistics(spark, whole)


@pytest.mark.parametrize("codec", ["uncompressed", "zlib", "snappy", "lz4", "zstd"])
def test_stripes_are_spread_under_the_cap(combiner, spark, tmp_path, codec):
    noise = random.Random(1)
    whole = pa.table(
        {"id": range(9000), "x": [noise.randbytes(40) for _ in range(9000)]}
    )
    (tmp_path / "in").mkdir()
    for index, part in enumerate(
        [whole[:100], whole[100:8000], whole[:0], whole[8000:]]
    ):
        options = {"compression": codec, "stripe_size": 1, "batch_size": 200}
        orc.write_table(part, tmp_path / "in" / f"{index:06}_0", **options)
    combiner("-size", "200k", "-path", tmp_path / "in", "-opath", tmp_path / "out")
    parts = outputs(tmp_path / "out")
    assert max(part.stat().st_size for part in parts) <= 200 * 1024
    assert pa.concat_tables(map(orc.read_table, parts)).sort_by("id").equals(whole)
    assert spark.read.orc(str(tmp_path / "out")).where("id >= 7990").count() == 1010


def test_hive_acid_files_are_left_alone(combiner, tmp_path):
    names = [
        "operation",
        "originalTransaction",
        "bucket",
        "rowId",
        "currentTransaction",
    ]
    events = pa.table({name: [0] for name in names} | {"row": [{"a": 1}]})
    (tmp_path / "in").mkdir()
    orc.write_table(events, tmp_path / "in" / "bucket_00000")
    done = combiner("-path", tmp_path / "in", "-opath", tmp_path / "out")
    assert "ACID" in done.stdout + done.stderr
    assert outputs(tmp_path / "out") == []
