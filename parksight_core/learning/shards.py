"""Read TFRecord shards without TensorFlow, whose import would outlast most evaluations."""

import struct
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from google.protobuf import descriptor_pb2, message_factory, text_format

from parksight_core.errors import ParksightError
from parksight_core.learning.encoding import checksum, record_header

_HEADER_BYTES, _CHECKSUM_BYTES = 12, 4
# The wire layout of tf.train.Example.
_EXAMPLE = """
name: "example.proto"
message_type { name: "Bytes"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Floats"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Integers"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
message_type { name: "Feature"
  field { name: "bytes" number: 1 type_name: "Bytes" }
  field { name: "floats" number: 2 type_name: "Floats" }
  field { name: "integers" number: 3 type_name: "Integers" } }
message_type { name: "Features"
  field { name: "feature" number: 1 label: LABEL_REPEATED type_name: "FeatureEntry" }
  nested_type { name: "FeatureEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type_name: "Feature" } } }
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
"""


@cache
def _example_class() -> Any:
    file = text_format.Parse(_EXAMPLE, descriptor_pb2.FileDescriptorProto())
    return message_factory.GetMessages([file])["Example"]


class Example:
    """One record. Each method gives a named feature's values."""

    def __init__(self, record: bytes) -> None:
        self._features = _example_class().FromString(record).features.feature

    def strings(self, name: str) -> list[bytes]:
        return self._features[name].bytes.value[:]

    def floats(self, name: str) -> list[float]:
        return self._features[name].floats.value[:]

    def integers(self, name: str) -> list[int]:
        return self._features[name].integers.value[:]

    def string(self, name: str) -> bytes:
        return self._features[name].bytes.value[0]

    def text(self, name: str) -> str:
        return self.string(name).decode()


def _record(header: bytes, file: BinaryIO) -> bytes | None:
    """The record that follows `header`, or None if either fails its checksum."""
    if len(header) < _HEADER_BYTES:
        return None
    (length,) = struct.unpack_from("<Q", header)
    if header != record_header(length):
        return None
    record = file.read(length)
    return record if file.read(_CHECKSUM_BYTES) == checksum(record) else None


def read_examples(shards: Iterable[Path]) -> Iterator[Example]:
    """Every record, in the order written."""
    for path in shards:
        with path.open("rb", buffering=1 << 18) as file:
            while header := file.read(_HEADER_BYTES):
                if (record := _record(header, file)) is None:
                    raise ParksightError(f"{path}: shard damaged; convert again with --force")
                yield Example(record)
