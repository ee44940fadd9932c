"""A small file must not take much memory to open."""

import io
import struct
import tracemalloc
import zipfile

import pytest

import rxrule
from rxrule.model.archive import MANIFEST, Archive, write_archive

PADDING = 2**25


def padded(compression):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        archive.writestr(MANIFEST, b"{}" + b" " * PADDING)
    return buffer.getvalue()


def understated(content):
    return content.replace(struct.pack("<I", PADDING + 2), struct.pack("<I", 2))


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_padded_file_is_refused_without_being_unpacked_whatever_its_headers_say(tmp_path, compression):
    path, content, load = tmp_path / "padded.rxrule", padded(compression), rxrule.load
    for version, words in ((content, "padded"), (understated(content), "damaged")):
        path.write_bytes(version)
        tracemalloc.start()
        try:
            with pytest.raises(rxrule.InputError, match=words):
                load(path)
            assert tracemalloc.get_traced_memory()[1] < PADDING / 4
        finally:
            tracemalloc.stop()


def test_what_was_written_opens_however_repetitive_it_is():
    header = {"text": "a" * 2**24}
    assert Archive(write_archive(header, {})).header == header | {"parts": {}}
