"""Hadoop reads merged SequenceFiles, and the members of both containers."""

import random
import shutil

import pytest
from records import outputs

NAMES = ["a.xml", "empty", "sub/b c+%41.png", "sub/deep/é日本😀.parquet", "k=v/x.gz"]


def write(spark, path, numbers, kind, codec):
    hadoop = spark._jvm.org.apache.hadoop
    conf, text = hadoop.conf.Configuration(), hadoop.io.Text
    conf.setInt("io.seqfile.compress.blocksize", 2000)
    codec = getattr(hadoop.io.compress, codec)()
    codec.setConf(conf)
    disk = hadoop.fs.FileSystem.getLocal(conf).getRawFileSystem()
    how, of = hadoop.io.SequenceFile.CompressionType.valueOf(kind), text().getClass()
    writer = hadoop.io.SequenceFile.createWriter(
        disk, conf, hadoop.fs.Path(str(path)), of, of, how, codec
    )
    for n in numbers:
        writer.append(text(str(n)), text(random.Random(n).randbytes(150).hex()))
    writer.close()


@pytest.mark.parametrize(
    ("kind", "codec"),
    [("NONE", "DefaultCodec"), ("RECORD", "BZip2Codec"), ("BLOCK", "SnappyCodec")],
)
def test_merged_files_stay_splittable_under_the_cap(
    combiner, spark, fs_text, tmp_path, kind, codec
):
    sources = [tmp_path / "in" / f"part-{index}" for index in range(4)]
    for source, numbers in zip(sources, [range(5), [], range(5, 200), range(200, 210)]):
        write(spark, source, numbers, kind, codec)
    combiner("-size", "24k", "-path", tmp_path / "in", "-opath", tmp_path / "out")
    parts = outputs(tmp_path / "out")
    assert parts[0].name == "bigfile1.seq"
    assert max(part.stat().st_size for part in parts) <= 24 * 1024
    assert sorted(fs_text(*parts).splitlines()) == sorted(
        fs_text(*sources).splitlines()
    )
    text = spark._jvm.org.apache.hadoop.io.Text().getClass()
    assert spark._jsc.sequenceFile(str(tmp_path / "out"), text, text, 7).count() == 210


@pytest.fixture
def members(tmp_path):
    noise = random.Random(1)
    files = {name: noise.randbytes(0 if name == "empty" else 30_000) for name in NAMES}
    for name, content in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(content)
    return files


def tree(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


# Hadoop reads Zstandard only through a native library, which Spark's wheel lacks.
@pytest.mark.parametrize("codec", ["none", "deflate", "gzip", "bzip2", "snappy", "lz4"])
def test_a_sequence_container_holds_each_file_by_name(
    combiner, spark, tmp_path, members, codec
):
    paths = ["-a", "-path", tmp_path / "in", "-opath", tmp_path / "out"]
    combiner("-size", "64k", *paths, "--format", "sequence", "--compress", codec)
    parts = list((tmp_path / "out").rglob("bigfile*.seq"))
    assert max(part.stat().st_size for part in parts) <= 65536
    records = spark.sparkContext.sequenceFile(",".join(map(str, parts))).collect()
    assert {name: bytes(content) for name, content in records} == members
    combiner("verify", tmp_path / "out")
    combiner("extract", tmp_path / "out", "--to", tmp_path / "back")
    assert tree(tmp_path / "back") == members


def archived(spark, archive):
    """Every file that Hadoop lists in an archive, with what it reads from it."""
    hadoop = spark._jvm.org.apache.hadoop
    root = hadoop.fs.Path(f"har://{archive}")
    disk = hadoop.fs.FileSystem.newInstance(root.toUri(), hadoop.conf.Configuration())
    listing, found = disk.listFiles(root, True), {}
    while listing.hasNext():
        path = listing.next().getPath()
        name = path.toUri().getPath().removeprefix(f"{archive}/")
        found[name] = bytes(disk.open(path).readAllBytes())
    return found


def test_hadoop_reads_an_archive_that_later_runs_add_to(
    combiner, spark, tmp_path, members
):
    archive = tmp_path / "out.har"
    arguments = ["-size", "64k", "-a", "-path", tmp_path / "in", "-opath", archive]
    combiner(*arguments, "--format", "har")
    assert archived(spark, archive) == members
    assert max(part.stat().st_size for part in outputs(archive)) <= 65536
    combiner("verify", archive)
    combiner("extract", archive, "--to", tmp_path / "back")
    assert tree(tmp_path / "back") == members

    members |= {"new": b"later", "a.xml": members["a.xml"] + b" and more"}
    for name in ["new", "a.xml"]:
        (tmp_path / "in" / name).write_bytes(members[name])
    combiner(*arguments, "--format", "har")
    assert archived(spark, shutil.copytree(archive, tmp_path / "second.har")) == members

    (archive / "_index").unlink()
    combiner(*arguments, "--format", "har")
    assert archived(spark, shutil.copytree(archive, tmp_path / "third.har")) == members


def test_an_archive_keeps_every_removed_file_that_had_one_name(
    combiner, spark, tmp_path
):
    (tmp_path / "in").mkdir()
    paths = ["-path", tmp_path / "in", "-opath", tmp_path / "out"]
    for day in [b"Monday", b"Tuesday"]:
        (tmp_path / "in" / "report").write_bytes(day)
        combiner(*paths, "--format", "har", "--sources", "delete")
        assert tree(tmp_path / "in") == {}
    found = archived(spark, tmp_path / "out" / "bigfile.har")
    assert found == {"report": b"Tuesday", "report.~1~": b"Monday"}
    combiner("verify", tmp_path / "out")


def test_a_name_that_would_break_an_archives_listing_fails(
    combiner, spark, tmp_path, members
):
    (tmp_path / "in" / "at 12:00").write_bytes(b"noon")
    arguments = [
        "-a",
        "-path",
        tmp_path / "in",
        "-opath",
        tmp_path / "out.har",
        "--format",
        "har",
    ]
    assert "at 12:00" in combiner(*arguments, status=1).stderr
    assert archived(spark, tmp_path / "out.har") == members


def test_a_member_that_holds_the_sync_marker_goes_to_another_output(
    combiner, spark, tmp_path
):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a").write_bytes(bytes(3 << 20))
    for out in [tmp_path / "first", tmp_path / "second"]:
        combiner("-path", tmp_path / "in", "-opath", out, "--format", "sequence")
        shutil.copy(tmp_path / "first" / "bigfile1.seq", tmp_path / "in" / "b")
    assert len(outputs(out)) == 2
    assert sorted(
        spark.sparkContext.sequenceFile(str(out), minSplits=9).keys().collect()
    ) == ["a", "b"]
