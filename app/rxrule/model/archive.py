"""`Stored` dataclasses as one zip archive of JSON and `.npy` arrays. Nothing in it is pickled, or run when read."""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from dataclasses import fields
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from rxrule.cohort.stored import Stored, require

MANIFEST = "model.json"
LARGEST_UNPACKED = 2**30
LARGEST_ENTRY = 1e201
# A model of over this many bytes shrinks to about a half. One that shrinks this many times is taken for padded.
_SMALL_UNPACKED, _TIGHTEST_PACKING = 2**23, 50


def write_archive(header: Mapping[str, Any], parts: Mapping[str, Stored | None]) -> bytes:
    """The same contents always give the same bytes."""
    members: dict[str, bytes] = {}

    def describe(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            buffer, name = io.BytesIO(), f"{len(members)}.npy"
            np.save(buffer, np.ascontiguousarray(value), allow_pickle=False)
            members[name] = buffer.getvalue()
            return name
        if isinstance(value, Stored):
            own: Any = value
            return {"kind": value.kind} | {field.name: describe(getattr(value, field.name)) for field in fields(own)}
        if isinstance(value, tuple):
            return [describe(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    manifest = json.dumps({**header, "parts": {name: describe(part) for name, part in parts.items()}}, allow_nan=False)
    members = {MANIFEST: manifest.encode(), **members}
    packed = _zipped(members, zipfile.ZIP_DEFLATED)
    # What we write must open, however repetitive it is.
    return _zipped(members, zipfile.ZIP_STORED) if _is_padded(len(packed), sum(map(len, members.values()))) else packed


def _zipped(members: Mapping[str, bytes], compression: int) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression, compresslevel=1)
    return buffer.getvalue()


def _is_padded(packed: int, unpacked: int) -> bool:
    return unpacked > max(_SMALL_UNPACKED, _TIGHTEST_PACKING * packed)


class Archive:
    def __init__(self, content: bytes, largest: float = LARGEST_UNPACKED):
        """`largest` is infinite for what never came from outside, which then need not pass any check on its size."""
        self._zip = zipfile.ZipFile(io.BytesIO(content))
        unpacked = sum(member.file_size for member in self._zip.infolist())
        require(unpacked <= largest, "it unpacks to more than 1 GiB")
        padded = largest < math.inf and _is_padded(len(content), unpacked)
        require(not padded, f"its {len(content):,} bytes unpack to {unpacked:,}, so it has been padded")
        self.header: dict[str, Any] = json.loads(self._read(MANIFEST))
        self._unread = set(self._zip.namelist())

    def part(self, name: str, expected: Any) -> Any:
        """The part, with every field checked against its annotation."""
        return self._build(self.header["parts"].get(name), expected)

    def _read(self, name: str) -> bytes:
        """No more than its header states. `ZipFile.read` would inflate it all, and only then cut it to that size."""
        member = self._zip.getinfo(name)
        # zipfile puts no bound on the output of the other kinds.
        require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "its compression is unknown")
        with self._zip.open(member) as stream:
            return stream.read(member.file_size)

    def _build(self, value: Any, expected: Any) -> Any:
        if isinstance(expected, UnionType):
            return (
                None
                if value is None and type(None) in get_args(expected)
                else self._build(value, get_args(expected)[0])
            )
        if get_origin(expected) is tuple:
            return tuple(self._build(item, get_args(expected)[0]) for item in value)
        if expected in (bool, int, float, str):
            require(type(value) is expected or (expected is float and type(value) is int), "a field has the wrong type")
            return expected(value)
        if isinstance(expected, type) and issubclass(expected, Stored):
            kind: Any = Stored.kinds[value["kind"]]
            require(issubclass(kind, expected), "a part is of the wrong kind")
            hints = get_type_hints(kind)
            # A field that an older format lacks takes its default.
            names = [field.name for field in fields(kind) if field.name in value]
            return kind(**{name: self._build(value[name], hints[name]) for name in names})
        # Each array is read once, or a small file could name one a million times.
        self._unread.remove(value)
        array = np.load(io.BytesIO(self._read(value)), allow_pickle=False)
        element = get_args(expected)[-1]
        require(array.dtype == (get_args(element) or [element])[0], "an array has the wrong type")
        require((np.abs(array) < LARGEST_ENTRY).all(), "an array holds NaN or a number that could overflow")
        return np.ascontiguousarray(array)
