"""Which sentences may be drawn: the word count, the template, and the set that free words come from."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from samplers.errors import InputError
from samplers.streams import Array

DEFAULT_WORDS = 7
MOST_WORDS = 10_000
LONGEST_OPEN_WORD = 24
OPEN_WORD = r"""[$("“]?\w+(?:[-'’./&:,]\w+)*['’%)"”]?"""
END_MARKS = (".", "?", "!")
INNER_MARKS = ("", ",", ";", ":")
_OPEN = re.compile(OPEN_WORD)
_ENDING = re.compile(r"""[.?!…。]+["”’')]*$""")


@dataclass(frozen=True)
class Slot:
    """What stands between two spaces: a word (None if free), then one of `marks`."""

    word: str | None
    marks: tuple[str, ...]


def _slot(item: str, last: bool, is_open: bool) -> Slot:
    ending = _ENDING.search(item) if last else re.search(r"(?<=^_)[,;:.?!]+$", item)
    word, mark = (item[: ending.start()], ending.group()) if ending else (item, "")
    if word != "_" and re.search(r"(?<![^\W_])_|_(?![^\W_])", word):
        raise InputError(f"In the template, {item!r} is unclear: write each free word as one _ between spaces.")
    marks: tuple[str, ...] = (mark,)
    if last and not mark:
        marks = END_MARKS if is_open else (".",)
    elif is_open and word == "_" and not mark:
        marks = INNER_MARKS
    return Slot(None if word == "_" else word, marks)


def split_words(sentence: str) -> list[str]:
    """Split at white space. An end mark that stands alone joins the last word."""
    words = sentence.split()
    if len(words) > 1 and _ENDING.match(words[-1]):
        words[-2:] = ["".join(words[-2:])]
    return words


@dataclass(frozen=True)
class Space:
    """A state holds one string per slot. With no lexicon, free words are open, or else single tokens."""

    slots: tuple[Slot, ...]
    lexicon: tuple[str, ...] = ()
    is_open: bool = False
    before: str = ""
    after: str = ""

    @staticmethod
    def of(
        words: int | None = None,
        template: str | None = None,
        lexicon: Sequence[str] | None = None,
        is_open: bool = False,
        before: str = "",
        after: str = "",
    ) -> Space:
        if words is not None and not 1 <= words <= MOST_WORDS:
            raise InputError(f"words must be from 1 to what the model takes, not {words}.")
        items = ["_"] * (words or DEFAULT_WORDS) if template is None else split_words(template)
        if words is not None and words != len(items):
            raise InputError(f"The template has {len(items)} words, but words={words}.")
        if lexicon is not None and not lexicon:
            raise InputError("The lexicon is empty.")
        for word in lexicon or ():
            if word.split() != [word]:
                raise InputError(f"The lexicon entry {word!r} is not one word.")
        is_open = is_open and lexicon is None
        slots = tuple(_slot(item, i == len(items) - 1, is_open) for i, item in enumerate(items))
        if all(slot.word is not None for slot in slots):
            raise InputError("The template has no free word. Mark each with _, as in 'The _ _ _.'")
        return Space(slots, tuple(dict.fromkeys(lexicon or ())), is_open, before.strip(), after.strip())

    def opened(self) -> Space:
        """The same template with open words. Its end mark stays fixed."""
        slots = [Slot(None, INNER_MARKS) if slot == Slot(None, ("",)) else slot for slot in self.slots]
        return Space(tuple(slots), (), True, self.before, self.after)

    @property
    def free(self) -> list[int]:
        return [i for i, slot in enumerate(self.slots) if slot.word is None or len(slot.marks) > 1]

    @property
    def dtype(self) -> str:
        longest = max(len(word) for word in [*self.lexicon, *(slot.word or "" for slot in self.slots)])
        return f"U{max(longest, 48) + max(len(mark) for slot in self.slots for mark in slot.marks)}"

    def opens_text(self, slot: int) -> bool:
        """Whether no space comes before this slot, which gives its word other tokens in many models."""
        return slot == 0 and not self.before

    def split(self, slot: int, text: str) -> tuple[str, str] | None:
        """`text` as a word and one of the slot's marks."""
        for mark in reversed(self.slots[slot].marks):
            if text.endswith(mark):
                return text.removesuffix(mark), mark
        return None

    def choices(self, slot: int) -> list[str] | None:
        """All that can stand in a slot, if it is fixed or takes words from a lexicon."""
        word, marks = self.slots[slot].word, self.slots[slot].marks
        return [w + mark for w in (self.lexicon if word is None else [word]) for mark in marks] or None

    def fits(self, slot: int, text: str, cased: bool) -> bool:
        """Whether `text` may stand in a slot. Being one token is for the masked model to add."""
        parts = self.split(slot, text)
        if parts is None:
            return False
        word, fixed = parts[0], self.slots[slot].word
        if fixed is not None or self.lexicon:
            return word in (self.lexicon if fixed is None else [fixed])
        if slot == 0 and cased and word[:1].islower():
            return False
        return not self.is_open or (len(word) <= LONGEST_OPEN_WORD and _OPEN.fullmatch(word) is not None)

    def sentences(self, most: int) -> Array | None:
        """Every sentence as a state, or None if there are more than `most`."""
        choices = [self.choices(slot) or [] for slot in range(len(self.slots))]
        return np.array(list(product(*choices)), self.dtype) if 0 < math.prod(map(len, choices)) <= most else None
