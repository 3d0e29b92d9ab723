"""Files as text."""

import gzip
import hashlib
import unicodedata
import zlib
from pathlib import Path

from samplers.errors import InputError

MOST_CHARACTERS = 500_000_000


def read_text(path: str) -> str:
    opener = gzip.open if path.lower().endswith(".gz") else open
    try:
        with opener(Path(path).expanduser(), "rt", encoding="utf-8-sig") as file:
            pieces, size = [], 0
            while size <= MOST_CHARACTERS and (piece := file.read(2**24)):
                pieces.append(piece)
                size += len(piece)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as CSV UTF-8).") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if size > MOST_CHARACTERS:
        raise InputError(f"{path} is longer than the limit of {MOST_CHARACTERS:,} characters.")
    text = unicodedata.normalize("NFC", "".join(pieces))  # so that labels which look the same are the same
    if not text.strip() or "\0" in text:
        raise InputError(f"{path} is empty, or is not UTF-8 text.")
    return text


def kind_of(path: str) -> str:
    """The file's ending in lower case, less any .gz."""
    return Path(path.lower().removesuffix(".gz")).suffix


def is_file(value: str) -> bool:
    try:
        return Path(value).expanduser().is_file()
    except (OSError, RuntimeError):  # text that is too long, or otherwise unfit, to be a path
        return False


def fingerprint(path: str | None) -> str | None:
    """What a resumed run compares: a file's content, or else the name of what is built in."""
    if path is None or not is_file(path):
        return path
    with Path(path).expanduser().open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()[:16]
