"""The names of `pyspark.serializers`."""

from emberline.api.values.serializers import (
    AutoBatchedSerializer,
    BatchedSerializer,
    CloudPickleSerializer,
    CompressedSerializer,
    CPickleSerializer,
    FramedSerializer,
    MarshalSerializer,
    NoOpSerializer,
    PickleSerializer,
    Serializer,
    UTF8Deserializer,
    read_int,
    read_long,
    write_int,
    write_long,
    write_with_length,
)

__all__ = [
    "AutoBatchedSerializer",
    "BatchedSerializer",
    "CPickleSerializer",
    "CloudPickleSerializer",
    "CompressedSerializer",
    "FramedSerializer",
    "MarshalSerializer",
    "NoOpSerializer",
    "PickleSerializer",
    "Serializer",
    "UTF8Deserializer",
    "read_int",
    "read_long",
    "write_int",
    "write_long",
    "write_with_length",
]
