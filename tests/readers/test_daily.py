"""The same command every day, after Spark's export and under Python's log rotation."""

import logging
import logging.handlers

import pytest


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("partitions", [[], ["shard"]])
def test_the_partner_has_todays_rows(combiner, spark, tmp_path, kind, partitions):
    export, partner = tmp_path / "export", tmp_path / "partner"
    job = ["-size", "4k", "-path", export, "-a", "-opath", partner]

    def rows(path):
        return sorted(spark.read.load(str(path), kind, header=True).collect())

    for day in range(3):
        today = spark.sql(
            f"select id, {day} day, id % 2 shard from range(0, 1000, 1, 4)"
        )
        today.write.save(str(export), kind, "overwrite", partitions, header=True)
        if day > 0:
            assert "--replace" in combiner(*job, status=1).stderr

        combiner(*job, "--replace")

        assert rows(partner) == rows(export)
        assert len(rows(partner)) == 1000
        assert "Nothing new" in combiner(*job, "--replace").stdout


@pytest.mark.parametrize("names", [[], ["-name", "*.log"]])
def test_pythons_rotation_loses_and_doubles_no_line(combiner, tmp_path, names):
    logs, out = tmp_path / "logs", tmp_path / "out"
    logs.mkdir()
    handler = logging.handlers.RotatingFileHandler(
        logs / "app.log", maxBytes=200, backupCount=5
    )
    written = []
    for count in [0, 5, 30, 1, 70, 20]:
        for _ in range(count):
            written.append(f"line {len(written):03}")
            handler.emit(logging.makeLogRecord({"msg": written[-1]}))
        combiner("-path", logs, *names, "-opath", out)
    handler.close()

    outputs = sorted(out.glob("bigfile*"))
    assert [
        line for path in outputs for line in path.read_text().splitlines()
    ] == written
