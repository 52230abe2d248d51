"""A file's SHA-256, kept in its own metadata, so that damage which still parses is noticed."""

import hashlib
import re

from crossnav.errors import CrossnavError

_PREFIX, _DIGITS = b"crossnav-sha256:", 64
_CHECKSUM = re.compile(_PREFIX + b"([0-9a-f]{%d})" % _DIGITS)
CHECKSUM_METADATA = {"checksum": _PREFIX.decode() + "0" * _DIGITS}
"""What a file's metadata must hold for `with_checksum` to fill in."""


def with_checksum(content: bytes) -> bytes:
    """The content with the digest of itself, taken with the digest's own digits as zeros."""
    found = _CHECKSUM.search(content)
    assert found is not None
    before, after = content[: found.start(1)], content[found.end(1) :]
    return before + hashlib.sha256(before + b"0" * _DIGITS + after).hexdigest().encode() + after


def has_checksum(content: bytes) -> bool:
    return _CHECKSUM.search(content) is not None


def verify_checksum(content: bytes, source: object, required: bool) -> None:
    if with_checksum(content) != content if has_checksum(content) else required:
        raise CrossnavError(
            f"{source} is damaged or was edited: it does not match its checksum; copy or export it again."
        )
