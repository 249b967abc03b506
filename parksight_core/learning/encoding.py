"""Writes `tf.train.Example` records without TensorFlow.

Importing it in every worker took a quarter of a conversion's time, and its message classes as
much again. The format is a few nested length-prefixed fields.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

import google_crc32c


@lru_cache(maxsize=4096)
def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _int64(number: Integral) -> bytes:
    """Protobuf writes a negative number as its 64-bit two's complement."""
    return _varint(int.from_bytes(struct.pack("<q", number), "little"))


def _field(number: int, content: bytes) -> bytes:
    return b"%c%b%b" % (number << 3 | 2, _varint(len(content)), content)


def _feature(name: str, value: Any) -> bytes:
    """A feature map entry: text, bytes, an integer or a float, or a list of them."""
    values = value if isinstance(value, list) else [value]
    if not values:
        listed = b""
    elif isinstance(values[0], str | bytes):
        texts = (v.encode(errors="replace") if isinstance(v, str) else v for v in values)
        listed = _field(1, b"".join(_field(1, text) for text in texts))
    elif all(isinstance(v, Integral) for v in values):
        listed = _field(3, _field(1, b"".join(map(_int64, values))))
    else:
        listed = _field(2, _field(1, struct.pack(f"<{len(values)}f", *values)))
    return _field(1, _field(1, name.encode()) + _field(2, listed))


_recurring_feature = lru_cache(maxsize=16_384, typed=True)(_feature)


@lru_cache(maxsize=64)
def _bytes_prefix(name: str, length: int) -> bytes:
    entry = _feature(name, bytes(length))
    return entry[: len(entry) - length]


def _column(name: str, values: Sequence[Any]) -> list[bytes]:
    return [
        _bytes_prefix(name, len(value)) + value
        if isinstance(value, bytes)
        else _recurring_feature(name, value)
        for value in values
    ]


def checksum(content: bytes) -> bytes:
    crc = google_crc32c.value(content)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@lru_cache(maxsize=256)
def record_header(length: int) -> bytes:
    packed = struct.pack("<Q", length)
    return packed + checksum(packed)


def encode_records(shared: Mapping[str, Any], **columns: Sequence[Any]) -> bytes:
    """A record for each row of `columns`, all with the `shared` values; or just the one."""
    common = b"".join(_feature(name, value) for name, value in shared.items())
    encoded = [_column(name, values) for name, values in columns.items()]
    rows: Iterable[tuple[bytes, ...]] = zip(*encoded, strict=True) if columns else [()]
    parts: list[bytes] = []
    for row in rows:
        example = _field(1, b"".join((common, *row)))
        parts += record_header(len(example)), example, checksum(example)
    return b"".join(parts)
