"""Sends seeded random schemas both ways. PySpark and Emberline each run this file: `random_frames.py RESULT [PORT]`.

With a port, real Spark then serves Spark Connect on it until its input ends.
"""

import datetime
import json
import random
import sys
from decimal import Decimal
from zoneinfo import ZoneInfo

from pyspark.sql import Row, SparkSession
from pyspark.sql import types as T

SEEDS = range(24)
ZONES = [None, datetime.UTC, ZoneInfo("Asia/Kolkata")]


def moment(draw, zone=None):
    """One that has a zone may be in the hour that New York's clocks showed twice. For others, Spark's choice varies."""
    seconds = draw.randrange(-(10**9), 4 * 10**9)
    seconds = draw.choice([seconds, 1_604_210_400 + draw.randrange(-4000, 4000)]) if zone is datetime.UTC else seconds
    start = datetime.datetime(1970, 1, 1, tzinfo=zone)
    return start + datetime.timedelta(seconds=seconds, microseconds=draw.choice([0, draw.randrange(10**6)]))


def whole(bits):
    return lambda draw: draw.choice([0, -(1 << bits - 1), (1 << bits - 1) - 1, draw.randrange(-99, 99)])


KEYS = {
    T.StringType(): lambda draw: "".join(draw.choices("ab é\0\n𝄞", k=draw.randrange(5))),
    T.IntegerType(): whole(32),
    T.LongType(): whole(64),
    T.DateType(): lambda draw: moment(draw).date(),
}
SCALARS = KEYS | {
    T.BooleanType(): lambda draw: draw.random() < 0.5,
    T.ByteType(): whole(8),
    T.ShortType(): whole(16),
    T.FloatType(): lambda draw: draw.choice([draw.random(), 1e300, -0.0]),
    T.DoubleType(): lambda draw: draw.choice([draw.gauss(0, 1e9), float("nan"), float("-inf"), 5e-324]),
    T.BinaryType(): lambda draw: draw.choice([bytes, bytearray])(draw.randbytes(draw.randrange(4))),
    T.DecimalType(7, 2): lambda draw: Decimal(draw.randrange(-(10**6), 10**6) * 5).scaleb(-3),
    T.DecimalType(38, 18): lambda draw: Decimal(draw.randrange(10**25)).scaleb(-draw.randrange(6, 22)),
    T.TimestampType(): lambda draw: moment(draw, draw.choice(ZONES)),
    T.TimestampNTZType(): moment,
    T.DayTimeIntervalType(): lambda draw: moment(draw) - moment(draw),
}


def random_type(draw, depth):
    kind = draw.randrange(7) if depth else 6
    if kind == 0:
        return T.ArrayType(random_type(draw, depth - 1), draw.random() < 0.7)
    if kind == 1:
        return T.MapType(draw.choice(list(KEYS)), random_type(draw, depth - 1), draw.random() < 0.7)
    return random_struct(draw, draw.randint(1, 3), depth - 1) if kind == 2 else draw.choice(list(SCALARS))


def random_struct(draw, width, depth):
    return T.StructType([T.StructField(f"f{n}", random_type(draw, depth), draw.random() < 0.7) for n in range(width)])


def random_value(draw, type_, nullable, as_rows):
    """With `as_rows`, the value shows its whole type."""
    if nullable and not as_rows and draw.random() < 0.2:
        return None
    count = draw.randint(as_rows, 3)
    if isinstance(type_, T.ArrayType):
        return [random_value(draw, type_.elementType, type_.containsNull, as_rows) for _ in range(count)]
    if isinstance(type_, T.MapType):
        keys = [KEYS[type_.keyType](draw) for _ in range(count)]
        return {key: random_value(draw, type_.valueType, type_.valueContainsNull, as_rows) for key in keys}
    if isinstance(type_, T.StructType):
        fields = {it.name: random_value(draw, it.dataType, it.nullable, as_rows) for it in type_.fields}
        return Row(**fields) if as_rows else draw.choice([fields, Row(**fields), tuple(fields.values())])
    return SCALARS[type_](draw)


def shown(value):
    """Spark keeps no order among a map's keys."""
    if isinstance(value, dict):
        return sorted([repr(key), shown(item)] for key, item in value.items())
    if isinstance(value, Row):
        return {name: shown(item) for name, item in zip(value.__fields__, value, strict=True)}
    return list(map(shown, value)) if isinstance(value, list) else repr(value)


def frames(spark):
    sc = spark.sparkContext
    for seed in SEEDS:
        draw, inferred = random.Random(seed), seed % 4 == 3
        schema = random_struct(draw, draw.randint(3, 9), 3)
        records = [random_value(draw, schema, False, inferred and not n) for n in range(draw.randint(1, 30))]
        yield seed, spark.createDataFrame(sc.parallelize(records, 2), None if inferred else schema)
    odd = [
        (1, 1.5, "a", True, [1]),
        (2.5, 2, 3, 1, "no"),
        (True, "x", False, None, (2.0, 3)),
        (1 << 70, None, 1.5, 0, [], 9),
    ]
    yield "wrong types after the first", sc.parallelize(odd, 1).toDF()
    unchecked = sc.parallelize([(300, 1 << 40, "é", 7)], 1)
    yield "unverified", spark.createDataFrame(unchecked, "a byte, b int, c binary, d string", verifySchema=False)


def main(result, port=None):
    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    if port:
        builder.config("spark.plugins", "org.apache.spark.sql.connect.SparkConnectPlugin")
        builder.config("spark.connect.grpc.binding.address", "127.0.0.1").config(
            "spark.connect.grpc.binding.port", port
        )
    with builder.getOrCreate() as spark:
        seen = {name: [frame.schema.json(), shown(frame.rdd.collect())] for name, frame in frames(spark)}
        with open(result, "w") as file:
            json.dump(seen, file)
        print("done", flush=True)
        if port:
            sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
