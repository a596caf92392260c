"""The binary under test, and one Spark session for all tests."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from pyspark.sql import SparkSession


@pytest.fixture(scope="session")
def combiner():
    """Runs the binary: `combiner("-path", src, "-opath", out, status=0)`."""
    binary = Path(os.environ["COMBINER"]).resolve(strict=True)

    def run(*args, status=0):
        command = [binary, *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("spark")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "768m",
        # Short-lived, so starting fast counts for more than peak speed.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        f" -Dderby.stream.error.file={scratch}/derby.log",
        # Hive's own metastore, started only by a test that declares tables.
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:memory:m;create=true",
        "spark.hadoop.hive.exec.scratchdir": str(scratch / "hive"),
        "spark.local.dir": str(scratch),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("ERROR")
    yield session
    session.stop()


@pytest.fixture(scope="session")
def fs_text(spark, tmp_path_factory):
    """What `hadoop fs -text PATH...` prints, run in Spark's JVM."""
    jvm = spark.sparkContext._jvm
    printed = tmp_path_factory.mktemp("fs-text") / "stdout"

    def run(*paths):
        words = ["-text", *(f"file://{path}" for path in paths)]
        argv = spark.sparkContext._gateway.new_array(jvm.java.lang.String, len(words))
        for index, word in enumerate(words):
            argv[index] = word
        stdout, capture = jvm.System.out, jvm.java.io.PrintStream(str(printed))
        jvm.System.setOut(capture)
        try:
            conf = jvm.org.apache.hadoop.conf.Configuration()
            assert jvm.org.apache.hadoop.fs.FsShell(conf).run(argv) == 0
        finally:
            jvm.System.setOut(stdout)
            capture.close()
        return printed.read_bytes()

    return run
