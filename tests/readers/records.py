"""What the tests of record formats share."""

SPARK_COLUMNS = [
    "id",
    "if(id % 7 = 0, null, concat('é', id % 50)) name",
    "cast(id - 900 as decimal(9, 2)) / 4 price",
    "cast(id as decimal(7, 1)) small",
    "if(id % 1000 = 3, double('nan'), id / 2) half",
    "if(id < 500, timestamp'1000-01-01 01:02:03.456789', timestamp'9999-12-31 23:59:59') at",
    "date_add(date'1000-01-01', int(id) * 200) day",
    "map('k', array(named_struct('a', id, 'b', binary('x')))) nest",
    "id % 2 = 0 flag",
]
FILTERS = [
    "true",
    "id = 2700",
    "name > 'é4'",
    "name is null",
    "price < 0",
    "at < timestamp'1200-01-01'",
    "day = date'1000-01-01'",
]


def outputs(folder):
    """The outputs in a folder, in the order of their numbers."""
    return sorted(folder.glob("bigfile*"), key=lambda path: (len(path.name), path.name))


def assert_spark_agrees(spark, kind, before, after):
    """Spark finds one schema and the same rows in two folders of `SPARK_COLUMNS`."""
    frames = [spark.read.format(kind).load(str(folder)) for folder in [before, after]]
    assert frames[0].schema == frames[1].schema
    for where in FILTERS:
        rows = [
            frame.where(where).selectExpr("to_json(struct(*))").collect()
            for frame in frames
        ]
        assert sorted(rows[0]) == sorted(rows[1]) != [], where


def data_files(folder):
    """The files in a folder that Hadoop would read, by name."""
    return sorted(path for path in folder.iterdir() if path.name[0] not in "._")


def compact(combiner, folder, *flags, status=0):
    """Compacts a folder in place, and returns the files that it then has."""
    combiner("-path", folder, "--in-place", *flags, status=status)
    return data_files(folder)
