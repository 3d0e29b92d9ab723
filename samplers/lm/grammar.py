"""Which tokens may extend a word in a slot. It may allow too many, as finished words are checked again."""

import re
from collections import defaultdict
from functools import lru_cache

import regex

from samplers.lm.pieces import Pieces
from samplers.lm.space import LONGEST_OPEN_WORD, OPEN_WORD, Space
from samplers.lm.token_sets import TokenSet

Options = tuple[TokenSet, str | None]  # the tokens that may follow, and the word if it may end here
NOTHING = TokenSet()
HALF_CHARACTER = "\ufffd"  # what a byte-level token decodes to until the rest of its character arrives
_RUNS = re.compile(r"\w+")


def _shape(text: str) -> str:
    """Each run of word characters as one letter of its first one's case. The pattern can tell no more."""
    return _RUNS.sub(lambda run: "a" if run.group()[0].islower() else "A", text)


@lru_cache(maxsize=4)
def _tokens_by_shape(pieces: Pieces, first: bool) -> dict[str, list[int]]:
    shapes = defaultdict(list)
    for token, text in enumerate(pieces.first_texts if first else pieces.later_texts):
        if token not in pieces.special:
            shapes[_shape(text)].append(token)
    return shapes


class Grammar:
    def __init__(self, pieces: Pieces, space: Space) -> None:
        pieces.check_spelling(space)
        self.pieces, self.space = pieces, space
        self._patterns = [self._pattern(slot) for slot in range(len(space.slots))]
        tries: dict[tuple[bool, object], dict[tuple[int, ...], Options] | None] = {}
        self._tries = []
        for i, slot in enumerate(space.slots):
            if (key := (space.opens_text(i), slot)) not in tries:
                tries[key] = self._trie(i)
            self._tries.append(tries[key])
        self._following = lru_cache(maxsize=1024)(self._tokens_after)

    def _pattern(self, slot: int) -> str:
        lead = "" if self.space.opens_text(slot) else " "
        capital = "(?!a)" if slot == 0 and self.pieces.cased else ""
        return f"{lead}{capital}{OPEN_WORD}(?:{'|'.join(map(re.escape, self.space.slots[slot].marks))})"

    def _trie(self, slot: int) -> dict[tuple[int, ...], Options] | None:
        choices = self.space.choices(slot)
        if choices is None:
            return None
        words = dict(zip(map(tuple, self.pieces.ids(choices, self.space.opens_text(slot))), choices))
        following: dict[tuple[int, ...], set[int]] = defaultdict(set, {ids: set() for ids in words})
        for ids in words:
            for length, token in enumerate(ids):
                following[ids[:length]].add(token)
        return {ids: (TokenSet(tokens), words.get(ids)) for ids, tokens in following.items()}

    def _tokens_after(self, pattern: str, shape: str, first: bool) -> TokenSet:
        compiled, whole = regex.compile(pattern), shape.rstrip(HALF_CHARACTER)
        allowed: list[int] = []
        for token_shape, tokens in _tokens_by_shape(self.pieces, first).items():
            if whole != shape:
                fits = token_shape.startswith(HALF_CHARACTER) and HALF_CHARACTER not in whole
            else:
                fits = compiled.fullmatch((shape + token_shape).partition(HALF_CHARACTER)[0], partial=True)
            if fits and (token_shape or first):
                allowed += tokens
        return TokenSet(allowed)

    def options(self, slot: int, ids: tuple[int, ...]) -> Options:
        trie, first = self._tries[slot], self.space.opens_text(slot)
        if trie is not None:
            return trie.get(ids, (NOTHING, None))
        text = self.pieces.text(ids, first) if ids else ""
        word = text if first else text[1:]
        longest = LONGEST_OPEN_WORD + max(map(len, self.space.slots[slot].marks))
        if len(word.rstrip(HALF_CHARACTER)) > longest or len(ids) > 4 * longest:
            return NOTHING, None
        ends = self.space.fits(slot, word, self.pieces.cased) and self.pieces.word(word, first).ids == ids
        return self._following(self._patterns[slot], _shape(text), first and not ids), word if ends else None
