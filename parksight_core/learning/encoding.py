"""Writes `tf.train.Example` records without TensorFlow.

Importing it in every worker took a quarter of a conversion's time, and its message classes as
much again. The format is a few nested length-prefixed fields; `shards` reads it with TensorFlow.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import google_crc32c


@lru_cache(maxsize=4096)
def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, content: bytes) -> bytes:
    return b"%c%b%b" % (number << 3 | 2, _varint(len(content)), content)


def _feature(name: str, value: Any) -> bytes:
    """A feature map entry: text, bytes, a float or an integer from 0 up, or a list of them."""
    values = value if isinstance(value, list) else [value]
    if not values:
        listed = b""
    elif isinstance(values[0], float):
        listed = _field(2, _field(1, struct.pack(f"<{len(values)}f", *values)))
    elif isinstance(values[0], int):
        listed = _field(3, _field(1, b"".join(map(_varint, values))))
    else:
        texts = (v.encode(errors="replace") if isinstance(v, str) else v for v in values)
        listed = _field(1, b"".join(_field(1, text) for text in texts))
    return _field(1, _field(1, name.encode()) + _field(2, listed))


_recurring_feature = lru_cache(maxsize=16_384, typed=True)(_feature)


def _column(name: str, values: Sequence[Any]) -> list[bytes]:
    if values and isinstance(values[0], bytes):  # pixels: all of one length, so of one prefix
        prefix = _feature(name, values[0])[: -len(values[0])]
        return [prefix + value for value in values]
    return [_recurring_feature(name, value) for value in values]


def _checksum(content: bytes) -> bytes:
    crc = google_crc32c.value(content)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@lru_cache(maxsize=256)
def _header(length: int) -> bytes:
    packed = struct.pack("<Q", length)
    return packed + _checksum(packed)


def encode_records(shared: Mapping[str, Any], **columns: Sequence[Any]) -> bytes:
    """A record for each row of `columns`, all with the `shared` values; or just the one.

    A column of bytes must have values of equal length.
    """
    common = b"".join(_feature(name, value) for name, value in shared.items())
    encoded = [_column(name, values) for name, values in columns.items()]
    rows: Iterable[tuple[bytes, ...]] = zip(*encoded, strict=True) if columns else [()]
    parts: list[bytes] = []
    for row in rows:
        example = _field(1, b"".join((common, *row)))
        parts += _header(len(example)), example, _checksum(example)
    return b"".join(parts)
