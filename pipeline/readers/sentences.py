"""Sentences and words from files: plain text, a table's column, or CoNLL-U."""

import re

from pipeline.readers.delimited import Sheet
from pipeline.readers.text import kind_of, read_text
from samplers.errors import InputError


def _entries(path: str, text: str, column_names: list[str]) -> list[str]:
    """A line each of plain text; in a CSV or TSV, the column of one of these names."""
    if kind_of(path) not in (".csv", ".tsv"):
        return [line.strip() for line in text.split("\n") if line.strip()]
    sheet = Sheet(path, text, column_names)
    table = sheet.named_columns()
    if table is None:
        raise InputError(f"{path} needs a column named {column_names[0]}. Or save it as .txt, an entry per line.")
    at = next(i for i, name in enumerate(table[0]) if name in column_names)
    return [cells[at] for _, cells in table[1] if cells[at]]


def read_sentences(path: str) -> list[str]:
    text = read_text(path)
    if kind_of(path) in (".conllu", ".conll"):
        sentences = re.findall(r"(?m)^\s*#\s*text\s*=(.*)$", text)
        if not sentences:
            raise InputError(f"{path} has no '# text =' lines.")
    else:
        sentences = _entries(path, text, ["sentence", "text", "sentences"])
    return [" ".join(sentence.split()) for sentence in sentences]


def read_lexicon(path: str) -> list[str]:
    words = _entries(path, read_text(path), ["word", "words", "lexicon"])
    for word in words:
        if len(word.split()) > 1:
            raise InputError(f"{path}: {word!r} is not one word. Put each word on a line of its own, with no title.")
    return words
