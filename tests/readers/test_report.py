"""Spark runs a report's SQL and queries its tables."""

import zlib

RUN_ID = "it's; a `run` ${x} \\ 100% a=b/../é\n--"
# Spark cannot filter partitions by a value that has both kinds of quote.
PACK_ID = '"packing"'
NAMES = ["plain", "tab\there", "line\nbreak", "quote'\";--", "\\N", "\x01", "日本語"]


def declare(spark, report):
    for script in (report / "sql").iterdir():
        # As a client does, with no regard for quotes.
        for statement in script.read_text().split(";")[:-1]:
            spark.sql(statement)


def test_any_name_and_run_id_stays_data(combiner, spark, tmp_path):
    source, target = tmp_path / "in", tmp_path / "out"
    report = tmp_path / "the report's; $dir"
    source.mkdir()
    for name in NAMES:
        (source / name).write_text(name)
    (target / "plain").mkdir(parents=True)
    flags = ["--report", report, "--report-database", "audit", "--run-id"]
    combiner("copy", "-update", source, target, *flags, RUN_ID, status=1)
    combiner("-path", source, "-opath", tmp_path / "packed", *flags, PACK_ID)
    declare(spark, report)

    def rows(stage, columns, run_id):
        table = spark.table(f"audit.data_copy_stage{stage}")
        return sorted(map(tuple, table[table.run_id == run_id][columns].collect()))

    def crc(name):
        return f"{zlib.crc32(name.encode()):08x}"

    planned = [(f"{source}/{n}", f"{target}/{n}", len(n.encode())) for n in NAMES]
    assert rows(1, ["source", "target", "bytes"], RUN_ID) == sorted(planned)
    copied = [(f"{source}/{name}", "copied", crc(name)) for name in NAMES[1:]]
    failed = (f"{source}/plain", "failed", None)
    assert rows(2, ["source", "status", "crc32"], RUN_ID) == sorted([*copied, failed])
    errors = spark.sql("SELECT error FROM audit.data_copy_stage2 WHERE error > ''")
    assert ["not a regular file" in row.error for row in errors.collect()] == [True]

    assert rows(1, ["source"], PACK_ID) == sorted((f"{source}/{n}",) for n in NAMES)
    output = f"{tmp_path}/packed/bigfile1"
    packed = [(f"{source}/{name}", output, "packed", crc(name)) for name in NAMES]
    assert rows(2, ["source", "target", "status", "crc32"], PACK_ID) == sorted(packed)
