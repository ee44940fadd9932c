"""From bytes to text."""

import codecs
import re

lazy import chardet

from rxrule.errors import InputError

# The Latin code pages cannot be told apart, so Windows-1252 stands for them all. Those of other scripts are left out:
# a table has too few words to tell them by, and Polish labels were taken for Cyrillic.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
SAMPLE_BYTES = 20_000


def decode(content: bytes, encoding: str | None) -> tuple[str, str] | None:
    """The text and its encoding, which is detected unless given. None if the bytes are not text."""
    # What tells the encoding begins at the first accent, which may be in the last row.
    accent = None if content.isascii() else re.search(rb"[\x80-\xff]", content)
    telling = (accent.start() if accent else 0) + SAMPLE_BYTES
    encoding = encoding or chardet.detect(content, include_encodings=ENCODINGS, max_bytes=telling)["encoding"]
    if encoding is None:
        return None
    try:
        return content.decode(encoding), encoding
    except UnicodeError:
        raise wrong_encoding(encoding) from None


def wrong_encoding(encoding: str) -> InputError:
    message = f'The file\'s text is not {encoding}. Name its own under `encoding`, such as "windows-1250".'
    return InputError(message, field="encoding")


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig")
